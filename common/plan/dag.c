#include "common/plan/dag.h"

#include <math.h>

uint32_t dag_add_resource(struct dag *dag, double capacity)
{
	APPEND(dag->resources, (struct dag_resource){ .capacity = capacity });
	return dag->resources.count - 1;
}

uint32_t dag_add_task(struct dag *dag, double duration)
{
	APPEND(dag->tasks, (struct dag_task){ .duration = duration });
	return dag->tasks.count - 1;
}

void dag_add_demand(struct dag *dag, uint32_t resource, double amount)
{
	INVARIANT(dag->tasks.count && resource < dag->resources.count);
	if (amount != 0)
		APPEND(dag->tasks.items[dag->tasks.count - 1].demands,
		       (struct dag_demand){ .resource = resource, .amount = amount });
}

void dag_add_edge(struct dag *dag, uint32_t parent, uint32_t child)
{
	APPEND(dag->edges, (struct dag_edge){ parent, child });
}

/* Large enough for bytes and nanoseconds, and small enough that no sum or product overflows. */
static bool is_amount(double value)
{
	return value >= 0 && value <= 1e18;
}

static int check_resources(struct dag *dag, struct error *error)
{
	for (uint32_t r = 0; r < dag->resources.count; r++) {
		struct dag_resource *resource = &dag->resources.items[r];

		if (!is_amount(resource->capacity) || resource->capacity == 0)
			return error_set(
				error, -EINVAL,
				"the capacity of resource %u must be a number above 0, up to 1e18",
				r);
		resource->limit = resource->capacity + fmin(resource->capacity * 1e-12, 1e-7);
	}
	return 0;
}

static int by_resource(const void *a, const void *b)
{
	const struct dag_demand *x = a, *y = b;

	if (x->resource != y->resource)
		return x->resource < y->resource ? -1 : 1;
	return (x->amount > y->amount) - (x->amount < y->amount);
}

static void merge_demands(struct dag_task *task)
{
	struct dag_demand *items = task->demands.items;
	uint32_t last = 0;

	if (task->demands.count < 2)
		return;
	qsort(items, task->demands.count, sizeof(*items), by_resource);
	for (uint32_t i = 1; i < task->demands.count; i++)
		if (items[i].resource == items[last].resource)
			items[last].amount += items[i].amount;
		else
			items[++last] = items[i];
	task->demands.count = last + 1;
}

static int check_task(struct dag *dag, uint32_t t, struct error *error)
{
	struct dag_task *task = &dag->tasks.items[t];

	if (!is_amount(task->duration))
		return error_set(error, -EINVAL,
				 "the duration of task %u must be a number from 0 to 1e18", t);
	FOR_EACH(demand, task->demands)
		if (!is_amount(demand->amount))
			return error_set(error, -EINVAL,
					 "the demands of task %u must be numbers from 0 to 1e18",
					 t);
	merge_demands(task);
	FOR_EACH(demand, task->demands) {
		struct dag_resource *resource = &dag->resources.items[demand->resource];

		if (demand->amount > resource->limit)
			return error_set(
				error, -EINVAL,
				"task %u needs %.12g of resource %u, whose capacity is %.12g", t,
				demand->amount, demand->resource, resource->capacity);
		demand->share = demand->amount / resource->capacity;
		resource->load += task->duration * demand->amount / resource->capacity;
	}
	return 0;
}

static int link_tasks(struct dag *dag, struct error *error)
{
	struct dag_task *tasks = dag->tasks.items;
	uint32_t *next = must(calloc(2 * (size_t)dag->edges.count + 1, sizeof(*next)));

	dag->neighbours = next;
	FOR_EACH(edge, dag->edges) {
		if (MAX(edge->parent, edge->child) >= dag->tasks.count)
			return error_set(error, -EINVAL,
					 "edge [%u, %u] names a task that is not there",
					 edge->parent, edge->child);
		tasks[edge->parent].children.count++;
		tasks[edge->child].parents.count++;
	}
	FOR_EACH(task, dag->tasks) {
		task->parents.items = next;
		task->children.items = next + task->parents.count;
		next += task->parents.count + task->children.count;
		task->parents.count = task->children.count = 0;
	}
	FOR_EACH(edge, dag->edges) {
		struct dag_task *parent = &tasks[edge->parent], *child = &tasks[edge->child];

		parent->children.items[parent->children.count++] = edge->child;
		child->parents.items[child->parents.count++] = edge->parent;
	}
	return 0;
}

/* Every task that still waits has a parent that does, so walking up from one must come round. */
static uint32_t task_on_cycle(const struct dag *dag, const uint32_t *waiting)
{
	bool *seen = PER_TASK(dag, bool);
	uint32_t t = 0;

	while (!waiting[t])
		t++;
	while (!seen[t]) {
		const uint32_t *parent = dag->tasks.items[t].parents.items;

		seen[t] = true;
		while (!waiting[*parent])
			parent++;
		t = *parent;
	}
	free(seen);
	return t;
}

static int order_tasks(struct dag *dag, struct error *error)
{
	uint32_t *waiting = PER_TASK(dag, uint32_t), count = 0;
	int err = 0;

	dag->order = PER_TASK(dag, uint32_t);
	for (uint32_t t = 0; t < dag->tasks.count; t++) {
		waiting[t] = dag->tasks.items[t].parents.count;
		if (!waiting[t])
			dag->order[count++] = t;
	}
	for (uint32_t i = 0; i < count; i++)
		FOR_EACH(child, dag->tasks.items[dag->order[i]].children)
			if (--waiting[*child] == 0)
				dag->order[count++] = *child;
	if (count < dag->tasks.count)
		err = error_set(error, -EINVAL, "the edges form a cycle through task %u",
				task_on_cycle(dag, waiting));
	free(waiting);
	return err;
}

static void measure_paths(struct dag *dag)
{
	for (uint32_t i = dag->tasks.count; i--;) {
		struct dag_task *task = &dag->tasks.items[dag->order[i]];

		FOR_EACH(child, task->children)
			task->path = MAX(task->path, dag->tasks.items[*child].path);
		task->path += task->duration;
	}
}

int dag_seal(struct dag *dag, struct error *error)
{
	int err = check_resources(dag, error);

	INVARIANT(!dag->neighbours);
	for (uint32_t t = 0; !err && t < dag->tasks.count; t++)
		err = check_task(dag, t, error);
	if (!err)
		err = link_tasks(dag, error);
	if (!err)
		err = order_tasks(dag, error);
	if (!err)
		measure_paths(dag);
	return err;
}

void dag_free(struct dag *dag)
{
	FOR_EACH(task, dag->tasks)
		free(task->demands.items);
	free(dag->tasks.items);
	free(dag->resources.items);
	free(dag->edges.items);
	free(dag->order);
	free(dag->neighbours);
	*dag = (struct dag){ 0 };
}

double dag_lower_bound(const struct dag *dag)
{
	double bound = 0;

	FOR_EACH(task, dag->tasks)
		bound = MAX(bound, task->path);
	FOR_EACH(resource, dag->resources)
		bound = MAX(bound, resource->load);
	return bound;
}

double dag_mean_duration(const struct dag *dag)
{
	double sum = 0;

	FOR_EACH(task, dag->tasks)
		sum += task->duration;
	return sum > 1e-100 ? sum / dag->tasks.count : 1;
}

double dag_makespan(const struct dag *dag, const double *start)
{
	double end = 0;

	for (uint32_t t = 0; t < dag->tasks.count; t++)
		end = MAX(end, start[t] + dag->tasks.items[t].duration);
	return end;
}
