/* A PG's log: its new entries in a layer, and its older ones in chunks in the index. */
#pragma once

#include "osd/store/index.h"
#include "osd/store/layer.h"

void log_delta_append(struct pg_delta *delta, uint64_t counter, bytes_t entry);
void log_delta_trim(struct pg_delta *delta, uint64_t counter);
void log_delta_rewind(struct pg_delta *delta, uint64_t counter);

/* Adds the delta's effect to the index's batch. */
int log_delta_fold(const struct pg_delta *delta, struct index *index);
/* Visits the log as the delta leaves it. An error from `visit` ends it, and is returned. */
int log_delta_visit(const struct pg_delta *delta, struct index *index,
		    int (*visit)(void *context, bytes_t entry), void *context);
