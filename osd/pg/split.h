/*
 * Dividing a copy when its pool gets more PGs. Each OSD does so by itself, on the map that says so.
 * Every part keeps the parent's log, activation and prior bound, and its past intervals are the
 * parent's, so peering goes on for each as it would have for the whole.
 */
#pragma once

#include "osd/pg/copy.h"

/* Makes an empty copy the child's part of `parent`. */
void split_off(struct pg_copy *child, const struct pg_copy *parent, uint64_t now_ns,
	       struct pg_actions *out);
/* Has the parent keep only what is its own with so many PGs. */
void split_narrow(struct pg_copy *parent, uint32_t pg_count, struct pg_actions *out);
/* Before either: shortens the log, so that the parts together need little more memory. */
void split_prepare(struct pg_copy *parent, uint32_t parts, struct pg_actions *out);
