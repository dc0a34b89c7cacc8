/*
 * Scheduling as a game, for any number of resources. An action starts one of the ready tasks, or
 * waits for the next task to finish. A reward is minus the time that passed, so that an episode's
 * rewards add up to minus its makespan. No step costs more in a larger DAG, but for a logarithm.
 */
#pragma once

#include "common/plan/dag.h"

enum {
	SLOTS = 30, /* only this many ready tasks can be chosen from, the oldest */
	WAIT = SLOTS,
	MOST_ACTIONS = SLOTS + 1,
};

struct running_task {
	double finish;
	uint32_t turn, task;
};

struct resource_state {
	double left;
	uint32_t holders;
};

struct environment {
	const struct dag *dag;
	double unit;	  /* of rewards: the mean duration */
	uint32_t busiest; /* resource */

	double time;
	double *start;	    /* of each task that has started */
	uint32_t *blockers; /* of each task: its unfinished parents */
	struct resource_state *resources;
	/* Tasks as they started, then up to `readied` those that wait, as they became ready. */
	uint32_t *queue, started, readied;
	struct running_task *running; /* a heap: first to finish, then first started */
	uint32_t running_count;

	/* Sums that policies look at. */
	double shares_held;  /* of all resources */
	double busiest_load; /* of the tasks not yet started, and what running ones have yet to do
			      */
	double horizon;	     /* the latest end of a path through a started task */
};

/* An action is a slot or WAIT. Slots come in order, and WAIT last. */
struct actions {
	uint8_t items[MOST_ACTIONS];
	uint32_t count;
};

void environment_init(struct environment *env, const struct dag *dag);
void environment_free(struct environment *env);
/* Both are of the same DAG. */
void environment_copy(struct environment *to, const struct environment *from);

static inline uint32_t environment_slots(const struct environment *env)
{
	return MIN(env->readied - env->started, (uint32_t)SLOTS);
}

static inline uint32_t environment_task(const struct environment *env, uint32_t slot)
{
	return env->queue[env->started + slot];
}

/* The tasks that fit, and WAIT whenever a task runs. Returns false once all have finished. */
bool environment_actions(const struct environment *env, struct actions *actions);
/* Takes one of those actions, and returns its reward. */
double environment_step(struct environment *env, uint32_t action);

/* How much of the busiest resource is held, from 0 to 1. */
double environment_busiest_share(const struct environment *env);
/* Tetris's score for packing: demands times what is left, both as shares of the capacity. */
double environment_alignment(const struct environment *env, uint32_t task);
