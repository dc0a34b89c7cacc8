#include "common/plan/generator.h"

struct shape shape_draw(uint32_t size, enum distribution distribution, struct chance *chance)
{
	static const double alphas[] = { 0.5, 1, 1.5 }, betas[] = { 0, 0.5, 1, 2 };
	struct shape shape = { .size = size, .distribution = distribution };

	shape.max_out = 1 + chance_below(chance, 5);
	shape.alpha = alphas[chance_below(chance, ARRAY_SIZE(alphas))];
	shape.beta = betas[chance_below(chance, ARRAY_SIZE(betas))];
	return shape;
}

/* With four decimals, so that a file is short and holds the DAG exactly. */
static double draw(struct chance *chance, double least, double most)
{
	return round(chance_between(chance, least, most) * 1e4) / 1e4;
}

static void add_task(struct dag *dag, enum distribution distribution, struct chance *chance)
{
	uint32_t main;

	switch (distribution) {
	case DISTRIBUTION_UNIFORM:
		dag_add_task(dag, chance_below(chance, 30));
		dag_add_demand(dag, 0, draw(chance, 25, 50));
		dag_add_demand(dag, 1, draw(chance, 25, 50));
		break;
	case DISTRIBUTION_MIXED:
		main = chance_below(chance, 2);
		dag_add_task(dag, chance_below(chance, 5) ? draw(chance, 10, 30)
							  : draw(chance, 100, 150));
		dag_add_demand(dag, main, draw(chance, 25, 50));
		dag_add_demand(dag, !main, draw(chance, 1, 5));
		break;
	}
}

/* They add up to the size, and some may be 0. */
static uint32_t *draw_widths(const struct shape *shape, uint32_t layers, struct chance *chance)
{
	uint32_t *widths = must(calloc(layers, sizeof(*widths)));
	uint64_t total = 0;

	for (uint32_t i = 0; i < layers; i++) {
		double width = (double)shape->size / layers + shape->beta * chance_normal(chance);

		widths[i] = (uint32_t)fmin(fmax(ceil(width), 0), shape->size);
		total += widths[i];
	}
	while (total != shape->size) {
		uint32_t *width = &widths[chance_below(chance, layers)];
		int change = total < shape->size ? 1 : -(*width > 0);

		*width += change;
		total += change;
	}
	return widths;
}

/* Shuffles the candidates only as far as it takes them. */
static void add_children(struct dag *dag, const struct shape *shape, uint32_t parent,
			 uint32_t *candidates, uint32_t count, struct chance *chance)
{
	uint32_t least = shape->distribution == DISTRIBUTION_UNIFORM;
	uint32_t wanted = least + chance_below(chance, shape->max_out + 1 - least);

	for (uint32_t i = 0; i < wanted && i < count; i++) {
		uint32_t pick = i + chance_below(chance, count - i), child = candidates[pick];

		candidates[pick] = candidates[i];
		candidates[i] = child;
		dag_add_edge(dag, parent, child);
	}
}

void dag_generate(struct dag *dag, const struct shape *shape, struct chance *chance)
{
	uint32_t layers = (uint32_t)fmin(fmax(sqrt(shape->size) / shape->alpha, 1), shape->size);
	uint32_t *widths = draw_widths(shape, layers, chance), *tasks;
	int err;

	*dag = (struct dag){ 0 };
	dag_add_resource(dag, 100);
	dag_add_resource(dag, 100);
	for (uint32_t t = 0; t < shape->size; t++)
		add_task(dag, shape->distribution, chance);
	tasks = PER_TASK(dag, uint32_t);
	for (uint32_t t = 0; t < shape->size; t++)
		tasks[t] = t;
	for (uint32_t layer = 0, parent = 0; layer + 1 < layers; layer++)
		for (uint32_t end = parent + widths[layer]; parent < end; parent++)
			add_children(dag, shape, parent, tasks + end, widths[layer + 1], chance);
	err = dag_seal(dag, NULL);
	INVARIANT(!err);
	free(tasks);
	free(widths);
}
