/*
 * The application master of one PG's background work, and the node manager above those of an OSD.
 * A master lives for one job in one interval, and lets its tasks take steps as its grant allows.
 */
#pragma once

#include "osd/ops/pg.h"
#include "osd/recovery/bucket.h"
#include "osd/recovery/capacity.h"

/* One chunk of an object, or one page of keys. Embedded in its task, and zeroed at first. */
struct paced_step {
	void (*resume)(struct paced_step *step); /* must not end the master */
	enum {
		STEP_IS_IDLE,
		STEP_IS_WAITING,
		STEP_IS_RUNNING
	} state;
	resources_t cost;
	uint64_t began_ns;
	TAILQ_ENTRY(paced_step) link;
};

struct master {
	struct pg *pg;
	epoch_t interval;
	uint64_t unanswered_since_ns; /* 0 once a manager has answered a report that names it */
	struct buckets buckets;
	resources_t granted; /* by the resource manager */
	bool unplaced;
	osd_id_t source, slow_source; /* the one that was granted, and one to avoid; or NO_OSD */

	enum job_kind kind;
	enum risk risk;
	enum job_limit limit;
	uint32_t wanted;
	work_t done;
	double bytes_per_op; /* of the recent chunks */
	uint32_t chunks, reported_bytes_per_op;
	TAILQ_HEAD(, paced_step) waiting;
	struct io_timer refilled;
	TAILQ_ENTRY(master) link;
};

struct node_manager {
	struct pg_service *service;
	struct capacity capacity;
	TAILQ_HEAD(, master) masters;
	job_report_list_t finished; /* since the last report */
	resources_t reported_offer;
	struct io_timer report_timer;
	bool report_due;
	uint64_t reported_ns, steered_ns, turned_ns;
	uint32_t reported_jobs;
	uint64_t obeyed, grants_expire_ns;
};

/* master.c */

/* Starts one if the PG has none. */
struct master *master_get(struct pg *pg);
/* Steps that still wait are resumed, to find their work stale. Accepts a PG that has none. */
void master_end(struct pg *pg, bool finished);
void master_set_grant(struct master *master, const resources_t *grant);

/* What to pay ahead for a chunk. An object's first holds little memory, since it may be all. */
resources_t master_chunk_cost(const struct master *master, bool first, uint32_t copies);
void master_note_chunk(struct master *master, uint32_t bytes);
/* The shape to ask for. The mean alone would starve a large chunk that follows small ones. */
uint32_t master_bytes_per_op(const struct master *master);
/* Whether a step of that cost may start now. If not, the PG is woken when it may. */
bool master_admits(struct master *master, const resources_t *cost);
/* Charges a step and counts it as running, whether or not it is admitted. */
void master_force(struct master *master, struct paced_step *step, const resources_t *cost);
/* The same if it is admitted. Otherwise it returns false, and `resume` follows once it runs. */
bool master_request(struct master *master, struct paced_step *step, const resources_t *cost);
/* Ends or withdraws a step, and corrects its charge to what it `used`. */
void master_settle(struct master *master, struct paced_step *step, const resources_t *used);
/* Resumes the steps that are admitted. Returns whether none is left waiting. */
bool master_resume(struct master *master);

/* job.c */

/* Whether there is anything to copy or to remove; whether there is a scrub or a repair. */
bool job_has_work(struct pg *pg);
bool job_has_checks(const struct pg *pg);
/* The report's lists are for free(). */
job_report_t job_describe(struct master *master);

/* node_manager.c */

void node_manager_report_soon(struct node_manager *manager);
