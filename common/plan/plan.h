/*
 * The default planner: list scheduling, forward-backward improvement and annealing. It reads no
 * clock and shares no state, so the same DAG, seed and budget give the same plan, on any thread.
 */
#pragma once

#include "common/plan/dag.h"

/* A unit of budget is a step through a resource's timeline, and takes 6 to 30 ns. */
#define PLAN_DEFAULT_BUDGET UINT64_C(11000000)

/*
 * Fills in a start time for each task of a sealed DAG, and returns the makespan. It stops at the
 * lower bound, or once the budget is spent, with its best plan so far. A budget of 0 still gives
 * the best of three list schedules.
 */
double plan_default(const struct dag *dag, uint64_t seed, uint64_t budget, double *start);
