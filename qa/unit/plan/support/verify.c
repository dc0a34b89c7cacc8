#include "qa/unit/plan/support/verify.h"

#include <check.h>

struct change {
	uint32_t resource;
	double time, amount;
};

static int in_order(const void *a, const void *b)
{
	const struct change *x = a, *y = b;

	if (x->resource != y->resource)
		return x->resource < y->resource ? -1 : 1;
	if (x->time != y->time)
		return x->time < y->time ? -1 : 1;
	return (x->amount > y->amount) - (x->amount < y->amount);
}

double verify(const struct dag *dag, const double *start)
{
	struct {
		struct change *items;
		size_t count;
	} changes = { 0 };
	double makespan = 0, used = 0;

	FOR_EACH(edge, dag->edges)
		if (start[edge->child] <
		    start[edge->parent] + dag->tasks.items[edge->parent].duration)
			ck_abort_msg("task %u starts before %u ends", edge->child, edge->parent);
	for (uint32_t t = 0; t < dag->tasks.count; t++) {
		double finish = start[t] + dag->tasks.items[t].duration;

		if (!(start[t] >= 0))
			ck_abort_msg("task %u starts at %g", t, start[t]);
		makespan = MAX(makespan, finish);
		FOR_EACH(demand, dag->tasks.items[t].demands) {
			APPEND(changes,
			       (struct change){ demand->resource, start[t], demand->amount });
			APPEND(changes,
			       (struct change){ demand->resource, finish, -demand->amount });
		}
	}
	if (changes.items)
		qsort(changes.items, changes.count, sizeof(*changes.items), in_order);
	FOR_EACH(change, changes) {
		used += change->amount;
		if (used > dag->resources.items[change->resource].capacity + 1e-6)
			ck_abort_msg("resource %u is overused at %g", change->resource,
				     change->time);
	}
	free(changes.items);
	ck_assert_double_ge(makespan * (1 + 1e-9), dag_lower_bound(dag));
	return makespan;
}

void seal(struct dag *dag)
{
	struct error error;

	ck_assert_msg(dag_seal(dag, &error) == 0, "%s", error.text);
}

void odd_dag(struct dag *dag, struct chance *chance)
{
	uint32_t resources = chance_below(chance, 6), tasks = chance_below(chance, 45);
	uint32_t edges = tasks ? chance_below(chance, 2 * tasks) : 0;

	*dag = (struct dag){ 0 };
	for (uint32_t r = 0; r < resources; r++)
		dag_add_resource(dag, r + 1);
	for (uint32_t t = 0; t < tasks; t++) {
		dag_add_task(dag, chance_below(chance, 8) * 0.7);
		for (uint32_t r = 0; r < resources; r++)
			if (chance_below(chance, 2))
				dag_add_demand(dag, r, (r + 1) * (chance_below(chance, 11) / 10.0));
	}
	while (edges--) {
		uint32_t a = chance_below(chance, tasks), b = chance_below(chance, tasks);

		if (a != b)
			dag_add_edge(dag, MAX(a, b), MIN(a, b));
	}
	seal(dag);
}
