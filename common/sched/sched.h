/*
 * Shares the OSDs' capacity for background work among applications, through a tree of queues. Pure:
 * it is told the time, and lists the applications whose containers have changed. Its structs are
 * open for reading. doc/internals/scheduler.md has the design.
 */
#pragma once

#include <bsd/sys/queue.h>
#include <bsd/sys/tree.h>
#include <uthash.h>

#include "common/msg/sched_messages.h"
#include "common/sched/shares.h"

enum {
	MAX_APP_NODES = 2 * MAX_POOL_SIZE,
	MAX_APP_SOURCES = MAX_POOL_SIZE,
	MASTER_MEMORY = 64 << 10 /* what a running application counts against `master_share` */
};

extern const char *const risk_names[RISKS];

enum distance {
	DISTANCE_HOST,
	DISTANCE_RACK,
	DISTANCE_ANY
};

#define SCHED_NAMES_FIELDS(F, T) \
	F(T, bytes, user)        \
	F(T, bytes, group)       \
	F(T, bytes, queue) /* the one that it asks for, if any */
CODEC_STRUCT(sched_names, SCHED_NAMES_FIELDS);

struct sched_source {
	osd_id_t node;
	enum distance distance;
};

/* A container takes `size` on each of `nodes`, and on one of the sources if there are any. */
struct sched_request {
	resources_t size;
	enum risk risk;
	uint32_t wanted; /* containers in all */
	uint32_t node_count, source_count;
	/* Its place in a plan, or 0. Planned ones are served in that order, and not in shares. */
	uint32_t order;
	osd_id_t nodes[MAX_APP_NODES]; /* at least one; no node is named twice here or below */
	struct sched_source sources[MAX_APP_SOURCES];
};

struct sched_part {
	struct sched_container *container;
	struct sched_node *node;
	LIST_ENTRY(sched_part) link;
};

struct sched_container {
	uint64_t id;
	struct sched_app *app;
	resources_t size;
	osd_id_t source; /* or NO_OSD */
	uint64_t granted_ns;
	enum risk risk;	  /* of its application, when it was granted */
	bool revoked;	  /* its holder should release it */
	uint64_t kill_ns; /* or else it is released for it then */
	TAILQ_ENTRY(sched_container) link, revoked_link;
	uint32_t part_count;
	struct sched_part parts[];
};

struct app_rank {
	enum risk risk;
	uint32_t order;
	double share;
	uint64_t arrival;
};

/* The caller's, zeroed at first. It stays in place from sched_submit to sched_finish. */
struct sched_app {
	struct app_rank rank;
	struct sched_lot *lot; /* while it waits for a container */
	uint32_t place;	       /* in its lot */
	enum distance allowed;
	struct sched_request request;

	sched_names_t *names;
	struct sched_user *user; /* NULL if the rules give it no queue */
	const char *rejection;	 /* and then, why */
	uint64_t generation;	 /* of the configuration that placed it */
	bool running;		 /* it is within the limits on running applications */
	bool changed, delayed;
	uint64_t relax_at; /* the offer at which a delayed one settles for more distance */
	uint32_t held;
	resources_t used;
	TAILQ_HEAD(, sched_container) containers;
	TAILQ_ENTRY(sched_app) link, user_link, changed_link, delay_link;
};
TAILQ_HEAD(sched_apps, sched_app);

/* The applications of one user in one leaf. */
struct sched_user {
	struct sched_queue *leaf;
	bytes_t *name;
	uint64_t serial;
	resources_t used;
	bool capped; /* by the user limit, until something is released */
	uint32_t running_count;
	struct sched_apps running, pending;
	struct sched_apps idle; /* they want nothing, so they count against no limit */
	RB_HEAD(lot_tree, sched_lot) open_lots;
	TAILQ_ENTRY(sched_user) link, all_link;
};

struct sched_queue {
	queue_config_t config; /* with the defaults and what it inherits filled in */
	struct sched_queue *parent;
	TAILQ_HEAD(, sched_queue) children;
	TAILQ_HEAD(, sched_user) users;
	bool is_leaf, is_dynamic;
	uint32_t apps, running, containers;

	struct contender contender;
	resources_t maximum, revoked;
	double guarantee, ceiling; /* fractions of the total, under the capacity policy */
	resources_t fair_share, steady_share;
	uint64_t below_minimum_ns, below_share_ns; /* since when, or UNSET */
	double reclaimable;			   /* in this round of capacity preemption */

	/* Derived, and worked out again when `stale`. */
	bool stale, capped;
	int ready_risk; /* the highest of what may fit below it, or -1 if it is blocked */
	struct sched_queue *best;
	struct standing standing;
	uint32_t short_of[RESOURCES]; /* how many of its lots wait for each */

	TAILQ_ENTRY(sched_queue) link;
	UT_hash_handle hh;
};

/* Room that preemption is making, and that only those for whom it is made may take. */
struct sched_claim {
	const struct sched_queue *leaf; /* NULL for none */
	enum risk risk;
	resources_t amount;
	uint64_t until_ns;
};

struct sched_node {
	osd_id_t id;
	resources_t capacity, used, revoked;
	uint32_t held_at[RISKS]; /* containers, by their risk */
	struct sched_claim claim;
	uint32_t apps;		       /* that name it, and their containers */
	LIST_HEAD(, sched_part) parts; /* the youngest first */
	LIST_HEAD(, sched_lot) closed_lots;
	struct {
		struct lot_slot {
			uint64_t tag; /* of its key, so that a search touches no other lot */
			struct sched_lot *lot;
		} * items;
		uint32_t count;
	} lots;
};

struct sched {
	sched_config_t *config;
	struct sched_queue *root, *queues; /* by path; parents come before their children */
	struct {
		struct sched_node **items; /* by id, with gaps */
		uint32_t count;
	} nodes;
	uint32_t live_nodes;
	resources_t total; /* of the nodes that some application names */
	bool total_changed, caps_outdated, may_admit;

	struct sched_apps apps;
	struct sched_apps misplaced; /* still in the queues of an earlier configuration: */
	TAILQ_HEAD(, sched_queue) retired;
	struct sched_apps changed, delayed[DISTANCE_ANY];
	TAILQ_HEAD(, sched_user) users;
	TAILQ_HEAD(, sched_container) revoked;
	struct sched_apps rejected; /* by `user_link` */
	uint32_t rejected_count;
	uint64_t now_ns, reclaimed_ns;
	uint64_t generation, arrivals, offers, grants, preemptions;
};

/* A configuration has passed sched_config_check, or is NULL for the default. It is copied. */
struct sched *sched_create(const sched_config_t *config);
/* Every application has finished. */
void sched_destroy(struct sched *sched);
/* Containers stay. The next runs move the applications to their new queues. */
void sched_configure(struct sched *sched, const sched_config_t *config);

/* Revokes the youngest containers that no longer fit. An OSD that is gone has no capacity. */
void sched_set_capacity(struct sched *sched, osd_id_t id, const resources_t *capacity);
/* A node has reported, which is a missed offer to whoever holds out for a nearer source. */
void sched_note_offer(struct sched *sched);

/* Adds an application or changes what it asks for. Its containers stay. */
void sched_submit(struct sched *sched, struct sched_app *app, const sched_names_t *names,
		  const struct sched_request *request);
void sched_finish(struct sched *sched, struct sched_app *app);
void sched_release(struct sched *sched, struct sched_container *container);

/* Grants what fits, in at most so many steps of about a microsecond. Returns whether more is due.
 */
bool sched_run(struct sched *sched, uint64_t now_ns, uint32_t steps);
/* Works out the fair shares, and preempts. Call it a few times a second. */
void sched_tick(struct sched *sched, uint64_t now_ns);
/* The next application that has gained or lost a container or its queue, or NULL. */
struct sched_app *sched_next_changed(struct sched *sched);

/* The least maximum of its queue and those above, as of the last run. */
resources_t sched_maximum_of(const struct sched_app *app);
/* Waiting will bring it nothing: it has no queue, or needs a node that offers too little. */
bool sched_is_stranded(const struct sched_app *app);
/* Why it gets no further container. No text if it has all that it wants. */
void sched_explain(const struct sched_app *app, struct error *reason);
