/*
 * What a learned policy sees of the environment. Every number is a ratio near [-1, 1], and demands
 * are summed up over resources, so one model serves any units, size and number of resources.
 */
#pragma once

#include "common/plan/environment.h"

enum {
	TASK_FEATURES = 4,
	ACTION_FEATURES = TASK_FEATURES + 10,
	STATE_FEATURES = 10,
};

struct observation {
	float state[STATE_FEATURES];
	float bound; /* of the time that is left, in the unit of rewards */
	uint32_t slot_count, tasks[SLOTS];
	struct actions actions;
	float of_action[MOST_ACTIONS][ACTION_FEATURES]; /* in the order of `actions` */
};

void observe(const struct environment *env, const struct actions *actions,
	     struct observation *seen);
/* What does not change during an episode. */
void observe_task(const struct environment *env, uint32_t task, float features[TASK_FEATURES]);
