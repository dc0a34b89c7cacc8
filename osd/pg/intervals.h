/*
 * A PG's intervals, and what they demand of peering. They follow from the maps alone, and the
 * monitors keep every map since the PG was last clean, so they are neither stored nor sent.
 */
#pragma once

#include "common/map/placement.h"
#include "common/msg/peer_messages.h"

struct past_interval {
	epoch_t first, last;
	bool maybe_went_rw;
	struct osd_set up;
	struct {
		uint32_t count;
		participant_t items[MAX_POOL_SIZE];
	} acting;
};

/* Starts zeroed. */
struct intervals {
	struct pg_mapping mapping;
	epoch_t same_interval_since;
	bool began_earlier; /* the maps that tell when the present interval began are gone */
	struct {
		struct past_interval *items; /* oldest first */
		uint32_t count;
	} past;
};

/*
 * Steps to `map`, and returns whether a new interval begins. `previous` is the map of the epoch
 * before, or NULL to start afresh from the oldest map there is.
 */
bool intervals_advance(struct intervals *intervals, pg_id_t pg, const osdmap_t *previous,
		       const osdmap_t *map);
void intervals_forget_before(struct intervals *intervals, epoch_t epoch);
void intervals_free(struct intervals *intervals);

/* Appends to a list unless it is there. */
void osd_list_add(osd_id_list_t *list, osd_id_t osd);

/* Everybody who may hold a copy, up or down, in an array for free(). */
osd_id_list_t intervals_participants(const struct intervals *intervals);

/* Whether a former primary is known to serve no more, other than by answering a probe. */
bool holder_is_gone(const participant_t *holder, const osdmap_t *map);

/* About the intervals that may have served since `last_epoch_started`. */
struct prior_set {
	osd_id_list_t blocked_by;   /* the members of those that have no witness: the PG is down */
	participant_list_t holders; /* their primaries that may still serve reads */
	bool written_off;	    /* an operator gave up on every member of one */
};

/* A witness is a member that is up and still has the store that it had then. */
void prior_set_build(struct prior_set *prior, const struct intervals *intervals,
		     epoch_t last_epoch_started, const osdmap_t *map);
void prior_set_free(struct prior_set *prior);
