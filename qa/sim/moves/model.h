/*
 * A hundred uneven OSDs under the shipped placement, planner, resource manager and scheduler. The
 * OSDs are a model, since the full simulator has neither so many nor rates: each reports as a node
 * manager does, and its jobs advance exactly as fast as their grants allow.
 */
#pragma once

#include "common/base/util.h"

enum change {
	CHANGE_DRAIN,
	CHANGE_EXPANSION,
	CHANGE_CROWDED, /* both at once, among OSDs with little more room than they end up needing
			 */
	CHANGES
};

enum ordering {
	ORDER_PLANNED,
	ORDER_ARRIVAL, /* no plan, and the fifo policy */
	ORDER_SHARED,  /* no plan, and the default policy: all jobs at once */
	ORDERINGS
};

struct outcome {
	uint32_t moves;
	double seconds, lower_bound;
	double expected;    /* by the first plan */
	bool overfilled;    /* an OSD went past the mark for backfill */
	bool overcommitted; /* an OSD's jobs ran faster than it can */
};

struct outcome model_run(uint64_t seed, enum change change, enum ordering ordering);
