/* For the calls that are made of monitor commands. */
#pragma once

#include <jansson.h>

#include "client/rados/librados.h"

/* Takes the request, which is NULL if its texts were not UTF-8. `output` is optional. */
int run_json(rados_t cluster, json_t *request, json_t **output);
/* Of the monitor with this name or rank, by the output of `status`; or -ENOENT. */
int monitor_rank(const json_t *status, const char *name);
