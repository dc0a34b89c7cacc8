/*
 * Turns the OSDs' reports into the scheduler's nodes and applications, and its containers into
 * grants. Pure, and never stored: a new leader starts empty, and the next reports fill it.
 */
#pragma once

#include "common/map/osdmap.h"
#include "common/sched/sched.h"

enum {
	JOB_HISTORY = 256,
	GRANTS_PER_TURN = 64 /* how many OSDs one turn of the loop should send theirs */
};

extern const char *const job_kind_names[JOB_KINDS];

struct job {
	struct sched_app app;
	job_report_t report; /* without its lists */
	struct managed_node *node;
	uint64_t started_ns;
	uint64_t seen;	  /* the last of its node's reports that named it */
	uint64_t told_in; /* the first grants that show its containers as they are */
	bool listed;
	uint64_t first_plan; /* the number of the first that could know of it */
	uint64_t planned_in; /* and of the last that did, which gave it these two: */
	uint32_t order;
	bool waits_for_room;
	uint64_t fitted_ns; /* when a plan last had room for it */
	TAILQ_ENTRY(job) listed_link;
	UT_hash_handle hh;
};

struct managed_node {
	incarnation_t who;
	resources_t capacity, offered, expected;
	struct job *jobs;	  /* by PG */
	TAILQ_HEAD(, job) listed; /* those that the next grants may have to name */
	work_t left;
	uint32_t limited_by[JOB_LIMITS]; /* how many jobs each holds up */
	uint64_t heard_ns, report_sent_ns, reports, sequence;
	bool owed; /* it is to be sent its grants */
	TAILQ_ENTRY(managed_node) owed_link;
};

struct past_job {
	job_report_t report;
	osd_id_t osd;
	bytes_t *queue;
	uint64_t started_ns, ended_ns;
};

/* The plans of moves, which are numbered from 1. */
struct plan_state {
	uint64_t begun, adopted;
	bool outdated; /* by a new job or map */
	uint64_t begun_ns;
	uint32_t moves;
	double seconds; /* that the last takes */
};

struct resource_manager {
	struct sched *sched;
	uint64_t term_ns;
	struct {
		struct managed_node **items; /* by id, with gaps */
		uint32_t count;
	} nodes;
	TAILQ_HEAD(, managed_node) owed;
	job_grant_list_t grants;
	uint64_t ticked_ns;
	struct plan_state plan;

	struct past_job history[JOB_HISTORY]; /* a ring */
	uint64_t jobs_ended;
	/* All the work that was reported done, now and at two earlier times. */
	work_t done, done_then[2];
	uint64_t copied_bytes; /* what recovery and backfill have done of that */
	uint64_t then_ns[2];
};

/* After `term_ns`, a container is shared out anew. `config` may be NULL. */
void manager_init(struct resource_manager *manager, const sched_config_t *config, uint64_t term_ns,
		  uint64_t now_ns);
/* Ends some jobs, to spread the cost of freeing over turns. Returns whether any are left. */
bool manager_drain(struct resource_manager *manager);
void manager_free(struct resource_manager *manager);

void manager_follow_map(struct resource_manager *manager, const osdmap_t *map);
/* Returns -EINVAL for a report that no OSD should send. */
int manager_report(struct resource_manager *manager, const osdmap_t *map, osd_id_t osd,
		   const node_report_t *report, uint64_t now_ns);
void manager_tick(struct resource_manager *manager, uint64_t now_ns);

/* NULL if the OSD has never reported. */
struct managed_node *manager_node(const struct resource_manager *manager, osd_id_t osd);
uint64_t manager_count_jobs(const struct resource_manager *manager);
/* Whether it is part of a move: a delete, a backfill, or a copy that no PG is short of. */
bool job_follows_plan(const struct job *job);
/* Why the plan of moves has it wait, or NULL. */
const char *job_held_for(const struct resource_manager *manager, const struct job *job);

/* Schedules for a millisecond or two at most. Returns whether more is due. */
bool manager_run(struct resource_manager *manager, uint64_t now_ns);
/* The next OSD that is owed its grants, or NO_OSD. They hold until the next call. */
osd_id_t manager_next_grants(struct resource_manager *manager, node_grants_t *grants);
