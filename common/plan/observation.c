#include "common/plan/observation.h"

#include <math.h>

/* Into (-1, 1), with `typical` at a half. */
static float squash(double value, double typical)
{
	return (float)(value / (fabs(value) + typical));
}

static const struct dag_task *task_in(const struct environment *env, uint32_t slot)
{
	return &env->dag->tasks.items[environment_task(env, slot)];
}

static double time_to_next_finish(const struct environment *env)
{
	return env->running_count ? env->running[0].finish - env->time : 0;
}

void observe_task(const struct environment *env, uint32_t t, float features[TASK_FEATURES])
{
	const struct dag_task *task = &env->dag->tasks.items[t];
	double largest = 0, sum = 0;

	FOR_EACH(demand, task->demands) {
		largest = MAX(largest, demand->share);
		sum += demand->share;
	}
	features[0] = 3 * squash(task->duration / env->unit, 2) - 1;
	features[1] = 2 * squash(largest - 0.4, 0.2);
	features[2] = 2 * squash(sum / MAX(task->demands.count, 1) - 0.4, 0.2);
	features[3] = squash(task->children.count, 2);
}

/* Both fit alone. Demands are sorted by resource. */
static bool fit_together(const struct environment *env, const struct dag_task *a,
			 const struct dag_task *b)
{
	for (uint32_t i = 0, j = 0; i < a->demands.count && j < b->demands.count;) {
		const struct dag_demand *x = &a->demands.items[i], *y = &b->demands.items[j];

		if (x->resource == y->resource &&
		    x->amount + y->amount > env->resources[x->resource].left)
			return false;
		i += x->resource <= y->resource;
		j += y->resource <= x->resource;
	}
	return true;
}

static uint32_t count_companions(const struct environment *env, const struct actions *actions,
				 uint32_t slot)
{
	uint32_t count = 0;

	FOR_EACH(other, *actions)
		count += *other != WAIT && *other != slot &&
			 fit_together(env, task_in(env, slot), task_in(env, *other));
	return count;
}

/* Whether its finish would make tasks ready, as far as its first few children tell. */
static float unblocking(const struct environment *env, const struct dag_task *task)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < task->children.count && i < SLOTS; i++)
		count += env->blockers[task->children.items[i]] == 1;
	return squash(count, 1);
}

static void observe_start(const struct environment *env, const struct observation *seen,
			  double longest, uint32_t slot, float *features)
{
	const struct dag_task *task = task_in(env, slot);
	double least_left = 1, outlasts = (task->duration - time_to_next_finish(env)) / env->unit;

	FOR_EACH(demand, task->demands) {
		double left = env->resources[demand->resource].left - demand->amount;

		least_left =
			MIN(least_left, left / env->dag->resources.items[demand->resource].limit);
	}
	observe_task(env, environment_task(env, slot), features);
	features += TASK_FEATURES;
	*features++ = 1;
	*features++ = squash((task->path - longest) / env->unit, 2);
	*features++ = squash(task->path / env->unit - seen->bound, 2);
	*features++ = squash((task->path - task->duration) / env->unit, 3);
	*features++ = (float)(3 * least_left - 1);
	*features++ = squash(environment_alignment(env, environment_task(env, slot)), 0.5);
	*features++ = squash(count_companions(env, &seen->actions, slot), 1);
	*features++ = unblocking(env, task);
	*features++ = squash(outlasts, 1);
	*features = squash(fabs(outlasts), 0.2);
}

static void observe_state(const struct environment *env, double longest, struct observation *seen)
{
	double load = MAX(env->busiest_load, 0) / env->unit;
	double path = MAX(longest, env->horizon - env->time) / env->unit;
	float *features = seen->state;

	seen->bound = (float)MAX(load, path);
	*features++ = (float)(2 * env->shares_held / MAX(env->dag->resources.count, 1) - 1);
	*features++ = (float)(2 * environment_busiest_share(env) - 1);
	*features++ = squash(env->running_count, 2);
	*features++ = squash(time_to_next_finish(env) / env->unit, 0.5);
	*features++ = squash(env->readied - env->started, 4);
	*features++ = squash(seen->actions.count - 1, 3);
	*features++ = squash(env->dag->tasks.count - env->readied, 10);
	*features++ = (float)(load / (seen->bound + 0.01));
	*features++ = (float)(path / (seen->bound + 0.01));
	*features = squash(seen->bound, 5);
}

void observe(const struct environment *env, const struct actions *actions, struct observation *seen)
{
	double longest = 0;

	seen->actions = *actions;
	seen->slot_count = environment_slots(env);
	for (uint32_t slot = 0; slot < seen->slot_count; slot++) {
		seen->tasks[slot] = environment_task(env, slot);
		longest = MAX(longest, task_in(env, slot)->path);
	}
	observe_state(env, longest, seen);
	for (uint32_t i = 0; i < actions->count; i++)
		if (actions->items[i] == WAIT)
			memset(seen->of_action[i], 0, sizeof(seen->of_action[i]));
		else
			observe_start(env, seen, longest, actions->items[i], seen->of_action[i]);
}
