/* The shell around a PG's pure logic, and what the PGs of one OSD share. All on the io's thread. */
#pragma once

#include <uthash.h>

#include "common/base/options.h"
#include "common/msg/peers.h"
#include "osd/ops/latency.h"
#include "osd/ops/stages.h"
#include "osd/pg/peering.h"
#include "osd/store/store.h"

struct untold_commits {
	incarnation_t primary;
	pg_committed_t message;
};

struct pg_service {
	struct io *io;
	const struct options *options;
	struct store *store;
	struct peers *peers;
	const osdmap_t *map;
	incarnation_t self; /* the serving gate: up_from is 0 while it is closed */
	struct leases leases;
	store_room_list_t room; /* by OSD: what each last said */
	uint32_t up_osds;
	struct {
		osd_id_t osd;
		store_room_t growth;
		uint64_t until_ns;
	} refusal; /* the last for lack of room */

	struct pg *pgs; /* by id */
	struct pg_actions actions;
	LIST_HEAD(, pg_work) works;
	LIST_HEAD(, client) clients;
	struct client *own_client;
	TAILQ_HEAD(, pg) blocked;    /* PGs whose requests wait for a grant, the store or time */
	TAILQ_HEAD(, pg) recovering; /* PGs that may have background work to start */
	uint64_t request_bytes, notify_bytes;
	store_room_t unstable; /* the growth of the writes in flight */
	uint64_t pinned_bytes; /* data that requests have read, or are reading, and not yet sent */
	struct {
		struct untold_commits *items;
		uint32_t count;
	} untold; /* in this turn */
	struct io_timer tell_commits;
	incarnation_list_t recipients; /* of one write; kept for its memory */
	struct io_task unblock, make_room;
	bool crowded_with_answers;
	struct client_latency latency;
	union activity activity;
	struct slow_requests slow;
	struct node_manager *node_manager;
	uint64_t transfers_started;
	uint64_t pushing_bytes; /* of the objects that recovery is sending */

	/* The OSD above supplies these. */
	struct io_task report, renew, recover;
	void (*deliver)(struct pg_service *service, incarnation_t from, struct message *message);
	void (*report_jobs)(struct pg_service *service, const node_report_t *report);
	void (*fail)(struct pg_service *service, const char *reason);
};

struct pg_recovery {
	bool queued, urgent;
	bool out_of_room;     /* an object was passed over for a full member, so look again later */
	bool was_out_of_room; /* before the present look */
	osd_id_t too_full;    /* the member, if either is set */
	bool stalled;	      /* what is left is unfound, or has no room */
	bool removing;
	struct master *master; /* while it has background work */
	struct builder cursor; /* no missing object below it is left to start */
	uint64_t sources_changed;
	LIST_HEAD(, object_task) tasks;
	TAILQ_ENTRY(pg) link;
};

/* Called once the log is stable up to the counter, or when peering restarts. */
struct stable_waiter {
	uint64_t counter;
	void (*done)(struct stable_waiter *waiter);
};

static inline void pg_call_waiter(struct stable_waiter **slot, uint64_t reached)
{
	struct stable_waiter *waiter = *slot;

	if (!waiter || waiter->counter > reached)
		return;
	*slot = NULL;
	waiter->done(waiter);
}

/* How far this copy is known to be free of the clones of removed snapshots. It is stored. */
struct pg_trim {
	uint64_t done, begun;  /* counts of removed snapshots */
	struct builder cursor; /* of the pass for `begun` */
	uint64_t passed;       /* keys that this process has passed and left, for estimates */
	bool running;
	/* A pass for room, before the PG is clean. It may skip clones, so it is not stored. */
	struct early_trim {
		uint64_t done, begun;
		uint64_t began_ns, not_before_ns;
		struct builder cursor;
	} early;
};

enum scrub_depth {
	SCRUB_NONE,
	SCRUB_SHALLOW,
	SCRUB_DEEP,
	SCRUB_DEPTHS
};

struct scrub_tally {
	uint32_t number;	   /* of the scrub, within its interval */
	uint64_t objects;	   /* clones too */
	uint64_t errors, repaired; /* copies of objects */
};

/* See integrity.h. */
struct pg_integrity_state {
	integrity_record_t record; /* it owns its list and keys */

	/* The rest is the primary's, and lasts for an interval. */
	bool changed, shared; /* the record: since it was stored; with the members, once */
	bool retry_due;	      /* there may be a new source for what is damaged */
	TAILQ_HEAD(, suspect) suspects;
	struct scrub *scrub;
	enum scrub_depth running, wanted;
	struct scrub_tally tally, finished[SCRUB_DEPTHS]; /* the last of at least that depth */
};

struct pg {
	struct peering peering;
	struct pg_service *service;
	struct store_pg *stored; /* NULL once removed; it is freed when its last work ends */
	uint64_t generation;	 /* counts the restarts of peering */
	uint32_t works;
	UT_hash_handle hh;

	RB_HEAD(object_tree, object) objects;
	TAILQ_HEAD(, request) waiting;	/* not executed yet, in order of arrival */
	TAILQ_HEAD(, request) unstable; /* executed, in order of the version that each waits for */
	TAILQ_HEAD(, pg_write_work) unapplied;
	eversion_t
		last_lost; /* the newest ENTRY_LOST of this interval, which no object remembers */
	struct io_timer wait_timer;
	bool blocked;
	TAILQ_ENTRY(pg) blocked_link;

	struct pg_recovery recovery;
	struct pg_trim trim;
	struct stable_waiter *stable_waiter;
	struct stable_waiter *applied_waiter; /* a replica's: for the counter to be in its log */
	struct pg_integrity_state integrity;
};

/*
 * Begins anything of a PG's that outlasts a callback. The store cannot cancel, so work that is
 * under way when peering restarts finds itself stale when it is called back, and just ends.
 */
struct pg_work {
	struct pg *pg;
	uint64_t generation;
	void (*free)(struct pg_work *work); /* its own memory only: it is also called at exit */
	LIST_ENTRY(pg_work) link;
};

void pg_work_begin(struct pg_work *work, struct pg *pg, void (*free)(struct pg_work *work));
void pg_work_end(struct pg_work *work);

static inline bool pg_work_is_stale(const struct pg_work *work)
{
	return work->generation != work->pg->generation;
}

void pg_service_init(struct pg_service *service);
/* After the io has halted and the store is closed. */
void pg_service_destroy(struct pg_service *service);

/* Blocks. */
int pg_load_all(struct pg_service *service, struct error *error);
/* In memory only. */
struct pg *pg_add(struct pg_service *service, pg_id_t id, uint32_t pg_count,
		  struct store_pg *stored);
struct pg *pg_create(struct pg_service *service, pg_id_t id, uint32_t pg_count);
struct pg *pg_lookup(const struct pg_service *service, pg_id_t id);
/* It has no objects left, and the caller has work on it. */
void pg_remove(struct pg *pg);

struct pg_list {
	struct pg **items;
	uint32_t count;
};

/* Its pool has more PGs now. The children, which have yet to learn their intervals, are appended.
 */
void pg_split(struct pg *parent, uint32_t pg_count, struct pg_list *created);

#define PG_FOREACH(pg, service) for (struct pg *pg = (service)->pgs; pg; pg = pg->hh.next)

/* A step of pure logic begins with this and ends with pg_flush. */
struct peering_step pg_step(struct pg_service *service);
/* Moves the edits into the store's open transaction. */
void pg_apply_edits(struct pg *pg, struct pg_actions *actions);
/*
 * Commits the step's edits, together with any change to the store since the last commit, and sends
 * its messages once they are durable. `durable` may be NULL.
 */
void pg_flush(struct pg *pg, struct store_waiter *durable);

static inline const struct pg_mapping *pg_mapping_of(const struct pg *pg)
{
	return &pg->peering.intervals.mapping;
}

/* With the interval's first epoch, so that a member whose map is a little behind need not wait. */
static inline pg_header_t pg_interval_header(const struct pg *pg)
{
	return (pg_header_t){ pg->peering.id, pg->peering.intervals.same_interval_since };
}

/* Whether a message is of an interval that has ended. */
static inline bool pg_is_past(const struct pg *pg, pg_header_t header)
{
	return header.epoch < pg->peering.intervals.same_interval_since;
}

/* Whether these bytes from outside are the key of an object that belongs here. */
bool pg_has_key(const struct pg *pg, bytes_t key);

/* Adds to the step. */
void pg_stage_trim(struct pg *pg);

incarnation_t pg_primary(const struct pg *pg);
/* The newest version that is durable on every member. */
eversion_t pg_stable_version(const struct pg *pg);

/* Has recovery look at the PG in this turn; if urgent, also at the objects that requests wait for.
 */
void pg_wake_recovery(struct pg *pg, bool urgent);

/* The bytes that this OSD can take before it counts as full, and likewise for any OSD. */
store_room_t pg_service_own_room(const struct pg_service *service);
store_room_t pg_service_room(const struct pg_service *service, osd_id_t osd);
void pg_service_note_room(struct pg_service *service, osd_id_t osd, store_room_t room);
/* Takes a finished copy off the room for backfill, until that OSD next tells its own figure. */
void pg_service_use_room(struct pg_service *service, osd_id_t osd, uint64_t bytes);
/* Counts who shares the room, and has the store measure it. For each map, and each second. */
void pg_service_survey(struct pg_service *service);
