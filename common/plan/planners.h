/* Every planner, by name. */
#pragma once

#include "common/plan/player.h"

enum {
	/* The time of a tree search grows with the square of the tasks. */
	TREE_SEARCH_MOST_TASKS = 500
};

struct planner {
	const char *name;
	choose_fn *choose;    /* NULL for the default method, which packs whole lists */
	enum learner learner; /* whose shipped weights it uses, or LEARNER_COUNT */
	bool searches_tree;
};

/* The default is first, and a row without a name last. */
extern const struct planner planners[];

const struct planner *planner_find(const char *name);

/*
 * Fills in a start time for each task. The model is NULL unless the method has a learner, and only
 * the default method has a budget.
 */
void planner_solve(const struct planner *method, const struct model *model, const struct dag *dag,
		   uint64_t seed, uint64_t budget, double *start);
