/* A judge of plans that shares no code with the planners. */
#pragma once

#include "common/plan/chance.h"
#include "common/plan/dag.h"

/* Fails the test unless the plan keeps to every edge and capacity. Returns its makespan. */
double verify(const struct dag *dag, const double *start);

/* Few tasks, any number of resources, fractions, and tasks that take no time or need nothing. */
void odd_dag(struct dag *dag, struct chance *chance);
void seal(struct dag *dag);
