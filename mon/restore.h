/*
 * Restored monitors may lack epochs that OSDs have acted on, and must never give those numbers to
 * other maps. So they make no epoch until the OSDs have handed back what they remember. Pure.
 */
#pragma once

#include "mon/state.h"

/* Epochs that change nothing. They outnumber any that were lost, and that nobody remembers. */
enum {
	RESTORE_MARGIN = 1000
};

/* What one leader has heard. It starts zeroed. */
struct restore {
	uint8_t heard[MAX_OSDS / 8]; /* a bit for each OSD that knows nothing newer */
	mon_maps_t *offer;	     /* the newest history that was handed back, for free() */
	uint64_t offer_progress;
	bool witnessed; /* one of those remembers any map at all */
	bool given_up;	/* on those that are awaited */
};

/* Why the leader cannot welcome this client or OSD yet, if there is a reason. */
enum welcome_hindrance restore_judge_hello(struct restore *restore, const struct state *state,
					   osd_id_t osd, const mon_hello_t *hello);
/* Returns -EBADMSG unless it is an unbroken history of this cluster. */
int restore_take_offer(struct restore *restore, const osdmap_t *map, const mon_maps_t *history);
/* Besides these it awaits any witness: every OSD may be younger than the backup. */
bool restore_awaits(const struct restore *restore, const osd_info_t *osd);
/* Puts the next step, if one is due, into `change`. Returns memory that it borrows, for free(). */
void *restore_decide(struct restore *restore, const struct state *state, state_change_t *change);

/* Whether it has a map that the restored monitors did not get back. */
static inline bool restore_disowns(const osdmap_t *newest, const mon_hello_t *hello)
{
	return newest->cluster.restored_at && hello->have >= newest->cluster.restored_at &&
	       hello->restored_at != newest->cluster.restored_at;
}
