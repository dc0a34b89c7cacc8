/*
 * A planning problem: tasks that hold some of a few resources for a time, and edges that say which
 * must finish before which. Units are the caller's. A task holds its demands over
 * [start, start + duration), so one of no duration holds nothing.
 *
 * A DAG starts zeroed, is filled by dag_add_*, sealed once, and then only read, by any thread.
 */
#pragma once

#include "common/base/error.h"

struct dag_demand {
	uint32_t resource;
	double amount;
	double share; /* of the capacity; set by dag_seal */
};

struct dag_edge {
	uint32_t parent, child;
};

struct dag_neighbours {
	uint32_t *items;
	uint32_t count;
};

struct dag_task {
	double duration;
	struct {
		struct dag_demand *items;
		uint32_t count;
	} demands;

	/* Set by dag_seal. */
	struct dag_neighbours parents, children;
	double path; /* the longest chain of durations that starts with this task */
};

struct dag_resource {
	double capacity;

	/* Set by dag_seal. */
	double limit; /* the capacity, and room for the rounding of sums */
	double load;  /* all its work over its capacity: a time */
};

struct dag {
	struct {
		struct dag_resource *items;
		uint32_t count;
	} resources;
	struct {
		struct dag_task *items;
		uint32_t count;
	} tasks;
	struct {
		struct dag_edge *items;
		uint32_t count;
	} edges;

	/* Set by dag_seal. */
	uint32_t *order; /* the tasks, parents before children */
	uint32_t *neighbours;
};

/* Both return the new number, counted from 0. */
uint32_t dag_add_resource(struct dag *dag, double capacity);
uint32_t dag_add_task(struct dag *dag, double duration);
/* Adds to what the newest task needs. Name only the resources that it touches. */
void dag_add_demand(struct dag *dag, uint32_t resource, double amount);
void dag_add_edge(struct dag *dag, uint32_t parent, uint32_t child);

/* Gives -EINVAL for a cycle, a task larger than the capacity, or a number out of range. */
int dag_seal(struct dag *dag, struct error *error);
void dag_free(struct dag *dag);

/* No plan is shorter: the larger of the critical path and the busiest resource's load. */
double dag_lower_bound(const struct dag *dag);
/* A scale for times: 1 if no task takes any. */
double dag_mean_duration(const struct dag *dag);
double dag_makespan(const struct dag *dag, const double *start);

/* A zeroed array with an element for each task, for free(). */
#define PER_TASK(dag, type) ((type *)must(calloc((dag)->tasks.count + 1, sizeof(type))))
#define PER_RESOURCE(dag, type) ((type *)must(calloc((dag)->resources.count + 1, sizeof(type))))
