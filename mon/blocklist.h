/*
 * When the entries of the blocklist expire. The leader counts each one's duration from when it
 * first saw it, so a wrong wall clock or a new leader can only make a fence last longer. Pure.
 */
#pragma once

#include "mon/draft.h"

struct blocklist_deadline {
	uint64_t instance;
	epoch_t since;
	uint64_t ends_ns;
};

/* In the order of the map's blocklist. */
struct blocklist_deadlines {
	struct blocklist_deadline *items; /* for free() */
	uint32_t count;
};

void blocklist_follow_map(struct blocklist_deadlines *deadlines, const osdmap_t *map,
			  uint64_t now_ns);
/* Removes those whose time is up, unless the draft changes the blocklist already. */
void blocklist_expire(const struct blocklist_deadlines *deadlines, struct draft *draft,
		      uint64_t now_ns);
