#pragma once

#include "common/base/ids.h"

/* Reads what PG_FORMAT prints. */
int pg_id_parse(const char *text, pg_id_t *pg);
