#include "common/plan/packer.h"

#include <math.h>

enum {
	/*
	 * A search that has passed PATIENCE full steps goes on from LOOK_BACK steps before the
	 * resource's latest start. So one resource that all tasks need does not make packing
	 * quadratic.
	 */
	PATIENCE = 128,
	LOOK_BACK = 64,
	WORK_PER_TASK = 4,
	SORTED_RUN = 64,
};

/* What is left of a resource, from this time until that of the next step. */
struct timeline_step {
	double time, left;
};

/* The last step never ends and has everything left. Behind it is one at infinity. */
struct timeline {
	struct timeline_step *steps;
	uint32_t count;
	uint32_t found; /* the step in which the last search ended */
	double latest_start;
};

void packer_init(struct packer *packer, const struct dag *dag)
{
	size_t total = 0;

	*packer = (struct packer){ .dag = dag,
				   .timelines = PER_RESOURCE(dag, struct timeline),
				   .start = PER_TASK(dag, double),
				   .finish = PER_TASK(dag, double),
				   .scratch = PER_TASK(dag, uint32_t) };
	FOR_EACH(task, dag->tasks)
		FOR_EACH(demand, task->demands) {
			packer->timelines[demand->resource].count += 2;
			total += 2;
		}
	total += 2 * (size_t)dag->resources.count;
	packer->steps = must(calloc(total + 1, sizeof(*packer->steps)));
	total = 0;
	for (uint32_t r = 0; r < dag->resources.count; r++) {
		packer->timelines[r].steps = packer->steps + total;
		total += packer->timelines[r].count + 2;
	}
}

void packer_free(struct packer *packer)
{
	free(packer->timelines);
	free(packer->steps);
	free(packer->start);
	free(packer->finish);
	free(packer->scratch);
}

static uint32_t step_at(const struct timeline *line, double time)
{
	uint32_t low = 0;

	for (uint32_t span = line->count; span > 1; span -= span / 2)
		low += line->steps[low + span / 2].time <= time ? span / 2 : 0;
	return low;
}

/* The earliest time, not before `time`, from which `amount` is left for `duration`. */
static double search(struct timeline *line, double time, double duration, double amount,
		     uint32_t *passed, uint64_t *work)
{
	const struct timeline_step *steps = line->steps;
	uint32_t at = line->found = step_at(line, time), visited = 1;

	for (; steps[at].time < time + duration; at++, visited++) {
		if (steps[at].left >= amount)
			continue;
		if (++*passed % PATIENCE == 0) {
			uint32_t latest = step_at(line, line->latest_start);

			if (latest > at + LOOK_BACK)
				at = latest - LOOK_BACK;
		}
		line->found = at + 1;
		time = steps[at + 1].time;
	}
	*work += visited;
	return time;
}

/* Makes a step begin at `time`, which lies within step `at`, and returns it. */
static uint32_t split(struct timeline *line, uint32_t at, double time)
{
	struct timeline_step *step = &line->steps[at];

	if (step->time == time)
		return at;
	memmove(step + 1, step, (++line->count - at) * sizeof(*step));
	step[1].time = time;
	return at + 1;
}

static void reserve(struct timeline *line, double start, double finish, double amount)
{
	for (uint32_t at = split(line, line->found, start); line->steps[at].time < finish; at++) {
		if (line->steps[at + 1].time > finish)
			split(line, at, finish);
		line->steps[at].left -= amount;
	}
	line->latest_start = MAX(line->latest_start, start);
}

/* Asks the task's resources in turn, until all of them agree on a time. */
static double place(struct packer *packer, const struct dag_task *task, double time)
{
	uint32_t count = task->demands.count, passed = 0;

	for (uint32_t i = 0, agreed = 0; agreed < count; i = i + 1 < count ? i + 1 : 0) {
		const struct dag_demand *demand = &task->demands.items[i];
		double fits = search(&packer->timelines[demand->resource], time, task->duration,
				     demand->amount, &passed, &packer->work);

		agreed = fits == time ? agreed + 1 : 1;
		time = fits;
	}
	FOR_EACH(demand, task->demands)
		reserve(&packer->timelines[demand->resource], time, time + task->duration,
			demand->amount);
	return time;
}

static void clear(struct packer *packer)
{
	for (uint32_t r = 0; r < packer->dag->resources.count; r++) {
		struct timeline *line = &packer->timelines[r];

		line->steps[0] = (struct timeline_step){ 0, packer->dag->resources.items[r].limit };
		line->steps[1].time = INFINITY;
		line->count = 1;
		line->latest_start = 0;
	}
}

double packer_pack(struct packer *packer, const uint32_t *list, enum direction direction)
{
	const struct dag *dag = packer->dag;
	double makespan = 0;

	clear(packer);
	for (uint32_t i = 0; i < dag->tasks.count; i++) {
		const struct dag_task *task = &dag->tasks.items[list[i]];
		const struct dag_neighbours *before =
			direction == FORWARD ? &task->parents : &task->children;
		double time = 0;

		FOR_EACH(other, *before)
			time = MAX(time, packer->finish[*other]);
		if (task->duration > 0)
			time = place(packer, task, time);
		packer->start[list[i]] = time;
		packer->finish[list[i]] = time + task->duration;
		makespan = MAX(makespan, time + task->duration);
	}
	packer->work += WORK_PER_TASK * (uint64_t)dag->tasks.count + dag->edges.count +
			dag->resources.count;
	return makespan;
}

/* Faster than qsort on the short, nearly sorted lists on which annealing spends its time. */
static void merge_sort(uint32_t *list, uint32_t count, const double *keys, uint32_t *scratch)
{
	uint32_t half = count / 2;

	if (count <= SORTED_RUN) {
		for (uint32_t i = 1; i < count; i++) {
			uint32_t task = list[i], at = i;

			for (; at && keys[list[at - 1]] < keys[task]; at--)
				list[at] = list[at - 1];
			list[at] = task;
		}
		return;
	}
	merge_sort(list, half, keys, scratch);
	merge_sort(list + half, count - half, keys, scratch);
	memcpy(scratch, list, half * sizeof(*list));
	for (uint32_t left = 0, right = half, to = 0; left < half; to++)
		list[to] = right < count && keys[list[right]] > keys[scratch[left]]
				   ? list[right++]
				   : scratch[left++];
}

void packer_sort(struct packer *packer, uint32_t *list, const double *keys)
{
	merge_sort(list, packer->dag->tasks.count, keys, packer->scratch);
}

void packer_turn(struct packer *packer, uint32_t *list)
{
	uint32_t count = packer->dag->tasks.count;

	/* Reversed first, so that tasks that finish together stay behind those they now wait for.
	 */
	for (uint32_t i = 0; i < count / 2; i++) {
		uint32_t task = list[i];

		list[i] = list[count - 1 - i];
		list[count - 1 - i] = task;
	}
	packer_sort(packer, list, packer->finish);
}
