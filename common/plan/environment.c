#include "common/plan/environment.h"

void environment_init(struct environment *env, const struct dag *dag)
{
	*env = (struct environment){ .dag = dag,
				     .unit = dag_mean_duration(dag),
				     .start = PER_TASK(dag, double),
				     .blockers = PER_TASK(dag, uint32_t),
				     .resources = PER_RESOURCE(dag, struct resource_state),
				     .queue = PER_TASK(dag, uint32_t),
				     .running = PER_TASK(dag, struct running_task) };
	for (uint32_t r = 0; r < dag->resources.count; r++) {
		env->resources[r].left = dag->resources.items[r].limit;
		if (dag->resources.items[r].load > env->busiest_load) {
			env->busiest_load = dag->resources.items[r].load;
			env->busiest = r;
		}
	}
	for (uint32_t t = 0; t < dag->tasks.count; t++) {
		env->blockers[t] = dag->tasks.items[t].parents.count;
		if (!env->blockers[t])
			env->queue[env->readied++] = t;
	}
}

void environment_free(struct environment *env)
{
	free(env->start);
	free(env->blockers);
	free(env->resources);
	free(env->queue);
	free(env->running);
}

#define COPY_ARRAY(array, count) \
	to->array = memcpy(own.array, from->array, (count) * sizeof(*own.array))

void environment_copy(struct environment *to, const struct environment *from)
{
	struct environment own = *to;

	*to = *from;
	COPY_ARRAY(start, from->dag->tasks.count);
	COPY_ARRAY(blockers, from->dag->tasks.count);
	COPY_ARRAY(resources, from->dag->resources.count);
	COPY_ARRAY(queue, from->readied);
	COPY_ARRAY(running, from->running_count);
}

static bool fits(const struct environment *env, uint32_t task)
{
	FOR_EACH(demand, env->dag->tasks.items[task].demands)
		if (demand->amount > env->resources[demand->resource].left)
			return false;
	return true;
}

bool environment_actions(const struct environment *env, struct actions *actions)
{
	actions->count = 0;
	for (uint32_t slot = 0; slot < environment_slots(env); slot++)
		if (fits(env, environment_task(env, slot)))
			actions->items[actions->count++] = slot;
	if (env->running_count)
		actions->items[actions->count++] = WAIT;
	return actions->count > 0;
}

static bool ends_before(const struct running_task *a, const struct running_task *b)
{
	return a->finish != b->finish ? a->finish < b->finish : a->turn < b->turn;
}

static void push_running(struct environment *env, struct running_task task)
{
	uint32_t at = env->running_count++;

	for (; at && ends_before(&task, &env->running[(at - 1) / 2]); at = (at - 1) / 2)
		env->running[at] = env->running[(at - 1) / 2];
	env->running[at] = task;
}

static struct running_task pop_running(struct environment *env)
{
	struct running_task *heap = env->running, first = heap[0],
			    last = heap[--env->running_count];
	uint32_t at = 0;

	for (uint32_t child = 1; child < env->running_count; at = child, child = 2 * at + 1) {
		child += child + 1 < env->running_count &&
			 ends_before(&heap[child + 1], &heap[child]);
		if (ends_before(&last, &heap[child]))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	return first;
}

static void start_task(struct environment *env, uint32_t slot)
{
	uint32_t t = environment_task(env, slot), *oldest = env->queue + env->started;
	const struct dag_task *task = &env->dag->tasks.items[t];

	memmove(oldest + 1, oldest, slot * sizeof(*oldest));
	*oldest = t;
	push_running(env, (struct running_task){ env->time + task->duration, env->started++, t });
	env->start[t] = env->time;
	env->horizon = MAX(env->horizon, env->time + task->path);
	FOR_EACH(demand, task->demands) {
		env->resources[demand->resource].left -= demand->amount;
		env->resources[demand->resource].holders++;
		env->shares_held += demand->share;
	}
}

static void finish_task(struct environment *env, const struct dag_task *task)
{
	FOR_EACH(demand, task->demands) {
		struct resource_state *resource = &env->resources[demand->resource];

		/* Rounding must never leave an idle resource too small for a task. */
		resource->left = --resource->holders
					 ? resource->left + demand->amount
					 : env->dag->resources.items[demand->resource].limit;
		env->shares_held -= demand->share;
	}
	FOR_EACH(child, task->children)
		if (--env->blockers[*child] == 0)
			env->queue[env->readied++] = *child;
}

double environment_step(struct environment *env, uint32_t action)
{
	struct running_task first;
	double elapsed;

	if (action != WAIT) {
		start_task(env, action);
		return 0;
	}
	first = pop_running(env);
	elapsed = first.finish - env->time;
	env->time = first.finish;
	env->busiest_load -= elapsed * environment_busiest_share(env);
	finish_task(env, &env->dag->tasks.items[first.task]);
	return -elapsed / env->unit;
}

double environment_busiest_share(const struct environment *env)
{
	if (!env->resources[env->busiest].holders)
		return 0;
	return 1 -
	       env->resources[env->busiest].left / env->dag->resources.items[env->busiest].limit;
}

double environment_alignment(const struct environment *env, uint32_t task)
{
	double sum = 0;

	FOR_EACH(demand, env->dag->tasks.items[task].demands)
		sum += demand->share * env->resources[demand->resource].left /
		       env->dag->resources.items[demand->resource].capacity;
	return sum;
}
