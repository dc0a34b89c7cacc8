#include "common/plan/plan.h"

#include "common/plan/chance.h"
#include "common/plan/packer.h"
#include "common/plan/player.h"

enum {
	MOST_SHIFTS = 6,
	/* Enough for a DAG of a few tasks, on which the whole budget would be wasted. */
	MOVES_PER_PAIR_OF_TASKS = 50,
};

/* The first temperature, as a share of the mean duration. It falls to 0 with the budget. */
#define HEAT 0.1

struct search {
	const struct dag *dag;
	struct packer packer;
	struct chance chance;
	uint64_t budget;
	double bound;
	double *best_start, best;
	uint32_t *best_list;
};

static void copy_list(const struct dag *dag, uint32_t *to, const uint32_t *from)
{
	memcpy(to, from, dag->tasks.count * sizeof(*to));
}

static bool is_optimal(const struct search *search)
{
	return search->best <= search->bound * (1 + 1e-9);
}

static bool is_over(const struct search *search)
{
	return search->packer.work >= search->budget || is_optimal(search);
}

static double pack_forward(struct search *search, const uint32_t *list)
{
	double makespan = packer_pack(&search->packer, list, FORWARD);

	if (makespan < search->best) {
		search->best = makespan;
		copy_list(search->dag, search->best_list, list);
		for (uint32_t t = 0; t < search->dag->tasks.count; t++)
			search->best_start[t] = search->packer.start[t];
	}
	return makespan;
}

/* Packs the best plan against its end and then against its start, until that gains nothing. */
static void improve(struct search *search, uint32_t *list)
{
	double before = INFINITY, after;

	copy_list(search->dag, list, search->best_list);
	after = pack_forward(search, list);
	while (after < before && !is_over(search)) {
		packer_turn(&search->packer, list);
		packer_pack(&search->packer, list, BACKWARD);
		packer_turn(&search->packer, list);
		before = after;
		after = pack_forward(search, list);
	}
}

static void list_by_path(struct search *search, uint32_t *list)
{
	const struct dag *dag = search->dag;
	double *keys = PER_TASK(dag, double);

	for (uint32_t t = 0; t < dag->tasks.count; t++)
		keys[t] = dag->tasks.items[t].path;
	copy_list(dag, list, dag->order);
	packer_sort(&search->packer, list, keys);
	free(keys);
}

/* Where a few of many resources set the pace, their tasks and what those wait for go first. */
static void list_by_bottleneck(struct search *search, uint32_t *list)
{
	const struct dag *dag = search->dag;
	double *keys = PER_TASK(dag, double);

	for (uint32_t i = dag->tasks.count; i--;) {
		const struct dag_task *task = &dag->tasks.items[dag->order[i]];
		double key = task->path;

		FOR_EACH(demand, task->demands)
			key = MAX(key, dag->resources.items[demand->resource].load);
		FOR_EACH(child, task->children)
			key = MAX(key, keys[*child]);
		keys[dag->order[i]] = key;
	}
	list_by_path(search, list);
	packer_sort(&search->packer, list, keys);
	free(keys);
}

/* Where very many tasks share a few resources, tight packing gains more than any path. */
static void list_by_alignment(struct search *search, uint32_t *list)
{
	struct environment env;

	environment_init(&env, search->dag);
	play(&(struct player){ .choose = choose_aligned }, &env, NULL);
	copy_list(search->dag, list, env.queue);
	environment_free(&env);
}

static bool is_among(uint32_t task, const struct dag_neighbours *neighbours)
{
	FOR_EACH(other, *neighbours)
		if (*other == task)
			return true;
	return false;
}

/* Moves one task of a backward list to any place between its children and its parents. */
static void shift(struct search *search, uint32_t *list)
{
	const struct dag_task *tasks = search->dag->tasks.items;
	uint32_t count = search->dag->tasks.count, from = chance_below(&search->chance, count);
	uint32_t task = list[from], first = from, last = from, to;

	while (first > 0 && !is_among(task, &tasks[list[first - 1]].parents))
		first--;
	while (last + 1 < count && !is_among(task, &tasks[list[last + 1]].children))
		last++;
	to = first + chance_below(&search->chance, last - first + 1);
	if (to < from)
		memmove(list + to + 1, list + to, (from - to) * sizeof(*list));
	else
		memmove(list + from, list + from + 1, (to - from) * sizeof(*list));
	list[to] = task;
}

static void anneal(struct search *search, uint32_t *trial)
{
	const struct dag *dag = search->dag;
	struct packer *packer = &search->packer;
	double heat = HEAT * dag_mean_duration(dag), makespan, spent = 0;
	double most_moves = (double)MOVES_PER_PAIR_OF_TASKS * dag->tasks.count * dag->tasks.count;
	uint32_t *list = PER_TASK(dag, uint32_t);

	copy_list(dag, list, search->best_list);
	makespan = packer_pack(packer, list, FORWARD);
	packer_turn(packer, list);
	for (uint64_t move = 1; spent < 1 && !is_over(search); move++) {
		double bearable =
			makespan + heat * (1 - spent) * chance_exponential(&search->chance);
		double result;

		copy_list(dag, trial, list);
		for (uint32_t n = 1 + chance_below(&search->chance, MOST_SHIFTS); n--;)
			shift(search, trial);
		packer_pack(packer, trial, BACKWARD);
		packer_turn(packer, trial);
		result = pack_forward(search, trial);
		if (result <= bearable) {
			makespan = result;
			packer_turn(packer, trial);
			copy_list(dag, list, trial);
		}
		spent = MAX((double)packer->work / (double)search->budget,
			    (double)move / most_moves);
	}
	free(list);
}

double plan_default(const struct dag *dag, uint64_t seed, uint64_t budget, double *start)
{
	static void (*const rules[])(struct search *, uint32_t *) = { list_by_bottleneck,
								      list_by_path,
								      list_by_alignment };
	struct search search = { .dag = dag,
				 .chance = { seed },
				 .budget = budget,
				 .bound = dag_lower_bound(dag),
				 .best_start = start,
				 .best = INFINITY,
				 .best_list = PER_TASK(dag, uint32_t) };
	uint32_t *list = PER_TASK(dag, uint32_t);

	packer_init(&search.packer, dag);
	for (size_t i = 0; i < ARRAY_SIZE(rules) && !is_optimal(&search); i++) {
		rules[i](&search, list);
		pack_forward(&search, list);
	}
	if (!is_over(&search))
		improve(&search, list);
	if (!is_over(&search))
		anneal(&search, list);
	packer_free(&search.packer);
	free(search.best_list);
	free(list);
	return search.best;
}
