/* One PG on a few OSDs, with a map that the test edits and messages that it delivers. No I/O. */
#pragma once

#include "osd/pg/peering.h"

enum {
	STORY_OSDS = 5,
	STORY_LEASE_NS = 1000000000
};

struct story_osd {
	struct peering pg;
	struct leases leases;
	struct pg_actions out;
	bool cut_off; /* it sees no map and no message, so it stays as it was */
};

extern struct story_osd osds[STORY_OSDS];
extern uint64_t story_now_ns;

/* OSDs are named by their digits. The PG starts active on `acting`, and the others are down. */
void story_begin(const char *acting, int size, int min_size);
void story_end(void);

/* The next map, for the test to edit. */
osd_info_t *story_info(osd_id_t osd);
/* Publishes a map in which just these are up. The PG is on the first `size`, up to any dash. */
void story_map(const char *up);
/* Delivers messages, and grants up_thru and pg_temp, until nothing more happens. */
void story_settle(void);
/* Delivers messages only. */
void story_deliver(void);

/* Logs a write of an object at these OSDs, the primary first. Returns its version. */
eversion_t story_write(const char *members, const char *object);
struct peering_step story_step(osd_id_t osd);
