/* Random layered DAGs on two resources, each of capacity 100. */
#pragma once

#include "common/plan/chance.h"
#include "common/plan/dag.h"

enum distribution {
	/* Whole durations below 30, both demands in [25, 50], and at least one child. */
	DISTRIBUTION_UNIFORM,
	/* A fifth of the tasks are long, each needs little of one resource, and may be childless.
	 */
	DISTRIBUTION_MIXED,
};

struct shape {
	uint32_t size;	  /* in tasks */
	uint32_t max_out; /* the most children of a task */
	double alpha;	  /* there are sqrt(size) / alpha layers */
	double beta;	  /* the standard deviation of their widths */
	enum distribution distribution;
};

/* Draws max_out, alpha and beta from the values that the published benchmark uses. */
struct shape shape_draw(uint32_t size, enum distribution distribution, struct chance *chance);
/* Gives a sealed DAG. Size, max_out and alpha are above 0. */
void dag_generate(struct dag *dag, const struct shape *shape, struct chance *chance);
