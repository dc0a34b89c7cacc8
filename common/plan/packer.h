/* Turns a list of tasks into a plan, by giving each in turn the earliest time at which it fits. */
#pragma once

#include "common/plan/dag.h"

/* Backward, children come first and time counts from the end of the plan. */
enum direction {
	FORWARD,
	BACKWARD
};

struct packer {
	const struct dag *dag;
	struct timeline *timelines; /* of each resource */
	struct timeline_step *steps;
	double *start, *finish; /* of each task, as last packed */
	uint32_t *scratch;
	uint64_t work; /* done so far, in the units of a budget */
};

void packer_init(struct packer *packer, const struct dag *dag);
void packer_free(struct packer *packer);

/* Returns the makespan. In the list, each task is behind those that it waits for. */
double packer_pack(struct packer *packer, const uint32_t *list, enum direction direction);
/* Makes the list that was just packed into one for the other direction: last to finish first. */
void packer_turn(struct packer *packer, uint32_t *list);
/* Largest key first, and equal ones as they were. */
void packer_sort(struct packer *packer, uint32_t *list, const double *keys);
