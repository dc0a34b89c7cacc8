/* For the calls that are made of monitor commands. */
#pragma once

#include <jansson.h>

#include "client/rados/librados.h"

/* Takes the request, which is NULL if its texts were not UTF-8. `output` is optional. */
int run_json(rados_t cluster, json_t *request, json_t **output);
/*
 * Likewise behind a completion. Unless `number`
 * is NULL, it gets the output's integer `member`.
 */
int run_json_async(rados_t cluster, json_t *request, rados_completion_t completion,
		   const char *member, uint64_t *number);
/* Of the monitor with this name or rank, by the output of `status`; or -ENOENT. */
int monitor_rank(const json_t *status, const char *name);
