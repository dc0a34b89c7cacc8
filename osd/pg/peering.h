/*
 * The state machine by which the copies of a PG agree on its log before it serves. Pure: a step
 * takes the map and the time, and appends actions. doc/internals/peering.md has the rules and the
 * reasons.
 *
 * A primary probes and activates itself by message, as it does the others. So each rule is written
 * once, and whatever any copy claims is durable when it is heard.
 */
#pragma once

#include "osd/pg/backfill.h"
#include "osd/pg/choose.h"
#include "osd/pg/copy.h"
#include "osd/pg/intervals.h"
#include "osd/pg/lease.h"

#define PEERING_STATES(X)                                                                       \
	X(STRAY, "stray")     /* not the primary, and not activated by it */                    \
	X(REPLICA, "replica") /* activated, as an acting member or a backfill target */         \
	X(DELETING, "deleting")                                                                 \
	X(GET_INFO, "get_info")                                                                 \
	X(DOWN, "down")		    /* an interval that may have taken writes has no witness */ \
	X(INCOMPLETE, "incomplete") /* no complete copy has the newest log */                   \
	X(WAIT_ACTING, "wait_acting")                                                           \
	X(GET_LOG, "get_log")                                                                   \
	X(WAIT_UP_THRU, "wait_up_thru")                                                         \
	X(ACTIVATING, "activating")                                                             \
	X(PEERED, "peered") /* below min_size: it recovers, and serves nothing */               \
	X(ACTIVE, "active")

enum peering_state {
#define X(name, text) PEERING_##name,
	PEERING_STATES(X)
#undef X
};

const char *peering_state_name(enum peering_state state);

/* An acting member, or one that catches up outside the acting set, as its primary sees it. */
struct pg_member {
	incarnation_t who;
	bool activated;
	eversion_t committed;
	uint64_t unacknowledged;    /* writes that it lacks only as they were in flight, until
				       recovered */
	struct missing_set missing; /* for the primary itself, see its copy */
	struct backfill backfill;
};

struct peering {
	pg_id_t id;
	struct pg_copy copy;
	struct intervals intervals;
	enum peering_state state;
	epoch_t up_from;     /* the incarnation of this OSD that the state belongs to */
	uint64_t far_behind; /* see choose_acting */

	/* The rest is the primary's, and lasts for an interval. */
	uint64_t round;
	epoch_t round_epoch;
	struct probes probes;
	uint64_t promised_until; /* the latest promise to a holder that a probe reported */
	struct prior_set prior;
	osd_id_t authority;
	struct {
		struct pg_member *items; /* the primary first */
		uint32_t count;
	} members;
	incarnation_list_t strays;
	bool keeps_strays; /* even when clean, since they may have blocks that the members have lost
			    */
	bool clean;
	bool wants_pg_temp;
	struct osd_set pg_temp; /* empty to go back to the up set */
};

struct peering_step {
	const osdmap_t *map;
	incarnation_t self; /* up_from is 0 while this OSD serves nothing */
	uint64_t now_ns;
	const struct leases *leases;
	struct pg_actions *out;
};

void peering_init(struct peering *p, pg_id_t id, uint32_t pg_count);
void peering_free(struct peering *p);

/*
 * Acts on the step's map, which `intervals` has reached. `restart` says that the interval is new;
 * a new incarnation of this OSD restarts too. Returns whether it did: then all work under way is
 * void.
 */
bool peering_follow_map(struct peering *p, bool restart, const struct peering_step *step);

/* Takes a message of the present interval from an incarnation that is up. */
void peering_receive(struct peering *p, incarnation_t from, enum message_type type,
		     const void *body, const struct peering_step *step);

/* Answers for a copy, or for NULL if this OSD has none. */
void peering_answer_query(struct peering *p, incarnation_t from, const pg_query_t *query,
			  const struct peering_step *step);

/* No copying is under way: leaves pg_temp or becomes clean, if nothing is left to do. */
void peering_note_recovered(struct peering *p, const struct peering_step *step);

void peering_dismiss_strays(struct peering *p, const struct peering_step *step);

/* Until when a former primary may still serve reads. Nothing may change before then. */
uint64_t peering_prior_readable_until_ub(struct peering *p, const struct peering_step *step);

/* Whom peering waits for, in an array for free(). */
osd_id_list_t peering_blocked_by(const struct peering *p);

static inline bool peering_leads(const struct peering *p)
{
	return p->state >= PEERING_GET_INFO;
}

static inline bool peering_is_done(const struct peering *p)
{
	return p->state >= PEERING_PEERED;
}

/* The primary needs a map that shows its up_thru in this interval. */
bool peering_wants_up_thru(const struct peering *p, const osdmap_t *map);

struct pg_member *peering_member(const struct peering *p, osd_id_t osd);
struct missing_set *peering_missing_of(struct peering *p, struct pg_member *member);
/* Whether an acting member lacks the object, so that a write to it must wait. */
bool peering_is_degraded(struct peering *p, bytes_t object);
