/* What the log knows of how an object differs from an older version, so that only that is copied.
 */
#pragma once

#include "osd/pg/pg_log.h"

/* For the log entry of a write. */
touched_t touched_by(mutation_list_t mutations);

/* Zeroed, for a whole copy, unless the log has every change from `have` to `need`. */
delta_t delta_between(const struct pg_log *log, eversion_t have, eversion_t need);

/* The first run of changed bytes from `offset` on. An empty one at `size` if there is none. */
struct byte_range delta_next(const delta_t *delta, uint32_t offset, uint32_t size);
