#include "qa/sim/moves/model.h"

#include "common/map/fullness.h"
#include "mon/draft.h"
#include "mon/moves.h"

enum {
	OSDS = 100,
	OSDS_PER_HOST = 4,
	PGS = 2048,
	MOST_CHANGED = 8,
	TICKS_PER_REPORT = 5
};
#define TICK_NS MILLISECONDS(50)
#define TICK_SECONDS 0.05
/* PGs are sized so that the lower bound is about this, which keeps a run short. */
#define BOUND_SECONDS 90
#define GIVE_UP_NS SECONDS(900)

/* A copy from `osd`, or a delete on it. */
struct task {
	uint32_t pg;
	osd_id_t osd;
	struct osd_set targets; /* none for a delete */
	double done;		/* from 0 to 1 */
	resources_t grant;
};

struct osd {
	resources_t capacity;
	double used, total;
	uint64_t obeyed;
	bool has_news;
	struct {
		struct task *items;
		uint32_t count;
	} tasks;
};

struct pg {
	uint64_t objects, bytes;
	struct osd_set holders;
};

struct model {
	uint64_t chance, now_ns;
	osdmap_t *map;
	struct draft draft;
	struct pg_table table;
	struct resource_manager manager;
	struct osd osds[OSDS];
	struct pg pgs[PGS];
	uint32_t tasks;
	struct outcome outcome;
};

static uint64_t between(struct model *model, uint64_t least, uint64_t most)
{
	return least + mix64(++model->chance) % (most - least + 1);
}

static void commit(struct model *model)
{
	osdmap_t *next = NULL;

	if (draft_is_empty(&model->draft))
		return;
	INVARIANT(osdmap_apply(model->map, &model->draft.increment, &next) == 0);
	draft_free(&model->draft);
	free(model->map);
	model->map = next;
	draft_begin(&model->draft, next);
	pg_table_follow(&model->table, next);
	manager_follow_map(&model->manager, next);
}

/* Sizes and each of the rates differ by up to four times, independently. */
static void build_cluster(struct model *model)
{
	static const char hosts[] = "abcdefghijklmnopqrstuvwxyz";

	for (osd_id_t id = 0; id < OSDS; id++) {
		struct osd *osd = &model->osds[id];

		draft_boot(&model->draft, id,
			   &(osd_boot_t){ .host = bytes_of(hosts + id / OSDS_PER_HOST, 1),
					  .total_bytes = GIB(1024) << between(model, 0, 2) });
		osd->capacity =
			(resources_t){ { between(model, 2000, 8000), MIB(between(model, 100, 400)),
					 MIB(between(model, 125, 500)), MIB(32) } };
		osd->total = (double)GIB(4096);
	}
	APPEND(model->draft.increment.pools,
	       (pool_info_t){ 1, bytes_of_string("data"), .pg_count = PGS, .size = 3,
			      .min_size = 2 });
	model->draft.increment.cluster.last_pool = 1;
}

static void fill(struct model *model, uint64_t mean_bytes)
{
	uint64_t object_bytes = KIB(32) << between(model, 0, 7);

	for (uint32_t i = 0; i < PGS; i++) {
		struct pg *pg = &model->pgs[i];
		struct pg_record *record = &model->table.pgs.items[i];

		pg->objects = between(model, mean_bytes / 2, mean_bytes * 3 / 2) / object_bytes;
		pg->bytes = pg->objects * object_bytes;
		pg->holders = record->mapping.placed;
		record->stat = (pg_stat_t){ .objects = pg->objects, .bytes = pg->bytes };
		FOR_EACH(osd, pg->holders)
			model->osds[*osd].used += (double)pg->bytes;
	}
}

static void take_some_out(struct model *model)
{
	for (uint64_t count = between(model, 1, MOST_CHANGED); count--;)
		draft_place(&model->draft, (osd_id_t)between(model, 0, OSDS - 1), false);
}

static resources_t cost_of(const struct pg *pg, const struct task *task)
{
	uint64_t bytes = task->targets.count ? pg->bytes : 0;

	return (resources_t){ { pg->objects, bytes, bytes } };
}

/* A target receives one copy, and the source sends them all. */
static void add_cost(double loads[OSDS][RESOURCES], const struct model *model,
		     const struct task *task, double part)
{
	resources_t cost = cost_of(&model->pgs[task->pg], task);

	for (enum resource r = 0; r < RESOURCE_MEMORY; r++) {
		double amount = (double)cost.of[r] * part;

		loads[task->osd][r] += amount *
				       (r == RESOURCE_NETWORK_BYTES ? task->targets.count : 1) /
				       (double)model->osds[task->osd].capacity.of[r];
		FOR_EACH(osd, task->targets)
			loads[*osd][r] += amount / (double)model->osds[*osd].capacity.of[r];
	}
}

static double busiest(double loads[OSDS][RESOURCES])
{
	double most = 0;

	for (osd_id_t osd = 0; osd < OSDS; osd++)
		FOR_EACH_RESOURCE(r)
			most = MAX(most, loads[osd][r]);
	return most;
}

static double seconds_alone(const struct model *model, const struct task *task)
{
	double loads[OSDS][RESOURCES] = { 0 };

	add_cost(loads, model, task, 1);
	return busiest(loads);
}

static const struct osd_set *placed_of(const struct model *model, uint32_t pg)
{
	return &model->table.pgs.items[pg].mapping.placed;
}

/* Worked out here, and not by the planner that it judges. */
static double lower_bound(const struct model *model)
{
	double loads[OSDS][RESOURCES] = { 0 }, path = 0;

	for (osd_id_t osd = 0; osd < OSDS; osd++) {
		FOR_EACH(copy, model->osds[osd].tasks) {
			add_cost(loads, model, copy, 1);
			FOR_EACH(holder, model->pgs[copy->pg].holders) {
				struct task deletion = { copy->pg, .osd = *holder };

				if (osd_set_has(placed_of(model, copy->pg), *holder))
					continue;
				add_cost(loads, model, &deletion, 1);
				path = MAX(path, seconds_alone(model, copy) +
							 seconds_alone(model, &deletion));
			}
		}
	}
	return MAX(path, busiest(loads));
}

static void add_task(struct model *model, struct task task)
{
	APPEND(model->osds[task.osd].tasks, task);
	model->osds[task.osd].has_news = true;
	model->tasks++;
}

/* As peering does: the holders go on serving, and the first that is placed leads if it is one. */
static void start_copies(struct model *model)
{
	for (uint32_t i = 0; i < PGS; i++) {
		struct osd_set *holders = &model->pgs[i].holders;
		uint32_t leader =
			osd_set_find(holders, placed_of(model, i)->items[0]) % holders->count;
		struct task task = { i, .osd = holders->items[leader] };

		FOR_EACH(osd, *placed_of(model, i))
			if (!osd_set_has(holders, *osd))
				task.targets.items[task.targets.count++] = *osd;
		if (!task.targets.count)
			continue;
		holders->items[leader] = holders->items[0];
		holders->items[0] = task.osd;
		APPEND(model->draft.increment.pg_temps,
		       (pg_temp_t){ { 1, i }, { holders->items, holders->count } });
		add_task(model, task);
	}
	commit(model);
}

static void crowd(struct model *model, uint64_t spare_bytes)
{
	double after[OSDS] = { 0 };

	for (uint32_t i = 0; i < PGS; i++)
		FOR_EACH(osd, *placed_of(model, i))
			after[*osd] += (double)model->pgs[i].bytes;
	for (osd_id_t id = 0; id < OSDS; id++) {
		struct osd *osd = &model->osds[id];

		osd->total = (MAX(after[id], osd->used) + (double)spare_bytes) * 100 /
			     BACKFILLFULL_PERCENT;
		osd->has_news = true;
	}
}

static job_report_t describe(const struct model *model, struct task *task)
{
	const struct pg *pg = &model->pgs[task->pg];
	resources_t cost = cost_of(pg, task);
	work_t all = { pg->objects, cost.of[RESOURCE_DISK_BYTES] };
	work_t done = { (uint64_t)(task->done * (double)all.objects),
			(uint64_t)(task->done * (double)all.bytes) };

	return (job_report_t){ .pg = { 1, task->pg },
			       .interval = task->targets.count ? 1 : 2,
			       .kind = task->targets.count ? JOB_BACKFILL : JOB_REMOVAL,
			       .wanted = MIN(1 + all.objects - done.objects, UINT16_MAX),
			       .bytes_per_op = all.bytes / all.objects,
			       .targets = { task->targets.items, task->targets.count },
			       .done = done,
			       .left = { all.objects - done.objects, all.bytes - done.bytes } };
}

static void report(struct model *model, osd_id_t id)
{
	struct osd *osd = &model->osds[id];
	node_report_t report = { 1,
				 model->now_ns,
				 osd->obeyed,
				 osd->capacity,
				 osd->capacity,
				 .expected = osd->capacity };

	FOR_EACH(task, osd->tasks)
		APPEND(report.jobs, describe(model, task));
	INVARIANT(manager_report(&model->manager, model->map, id, &report, model->now_ns) == 0);
	pg_table_report(&model->table, model->map, id,
			&(osd_report_t){ 1, .total_bytes = (uint64_t)osd->total,
					 .used_bytes = (uint64_t)osd->used });
	free(report.jobs.items);
	osd->has_news = false;
}

static void schedule(struct model *model)
{
	node_grants_t grants;

	while (manager_run(&model->manager, model->now_ns))
		;
	for (osd_id_t id; (id = manager_next_grants(&model->manager, &grants)) != NO_OSD;) {
		model->osds[id].obeyed = grants.sequence;
		FOR_EACH(task, model->osds[id].tasks) {
			task->grant = (resources_t){ 0 };
			FOR_EACH(grant, grants.grants)
				if (grant->pg.seed == task->pg)
					task->grant = grant->amount;
		}
	}
}

static void plan(struct model *model)
{
	struct move_plan plan;

	if (!moves_need_plan(&model->manager, model->now_ns))
		return;

	move_set_t *set = moves_begin_plan(&model->manager, &model->table, model->now_ns);

	moves_plan(set, &plan);
	moves_adopt_plan(&model->manager, set, &plan);
	if (!model->outcome.expected)
		model->outcome.expected = plan.makespan;
	move_plan_free(&plan);
	free(set);
}

/* The part of the task that its grant pays for in a tick. */
static double part_granted(const struct model *model, const struct task *task)
{
	resources_t cost = cost_of(&model->pgs[task->pg], task);
	double part = 1 - task->done;

	cost.of[RESOURCE_NETWORK_BYTES] *= task->targets.count;
	for (enum resource r = 0; r < RESOURCE_MEMORY; r++)
		if (cost.of[r])
			part = MIN(part,
				   (double)task->grant.of[r] * TICK_SECONDS / (double)cost.of[r]);
	return part;
}

static void switch_over(struct model *model, uint32_t pg)
{
	FOR_EACH(osd, model->pgs[pg].holders)
		if (!osd_set_has(placed_of(model, pg), *osd))
			add_task(model, (struct task){ pg, .osd = *osd });
	APPEND(model->draft.increment.pg_temps, (pg_temp_t){ .pg = { 1, pg } });
}

static void advance(struct model *model, struct task *task, double loads[OSDS][RESOURCES])
{
	double part = part_granted(model, task), bytes = part * (double)model->pgs[task->pg].bytes;

	task->done += part;
	add_cost(loads, model, task, part);
	if (!task->targets.count)
		model->osds[task->osd].used -= bytes;
	FOR_EACH(id, task->targets) {
		struct osd *target = &model->osds[*id];
		/* What came since its last report, no plan can know of. A real OSD stops by itself.
		 */
		double unreported = (double)target->capacity.of[RESOURCE_DISK_BYTES] *
				    TICK_SECONDS * TICKS_PER_REPORT;

		target->used += bytes;
		model->outcome.overfilled |=
			target->used - unreported > target->total * BACKFILLFULL_PERCENT / 100;
	}
}

static void work(struct model *model)
{
	double loads[OSDS][RESOURCES] = { 0 };

	for (struct osd *osd = model->osds; osd < model->osds + OSDS; osd++) {
		for (uint32_t i = osd->tasks.count; i--;) {
			struct task *task = &osd->tasks.items[i];

			advance(model, task, loads);
			if (task->done < 1 - 1e-9)
				continue;

			struct task ended = *task;

			*task = osd->tasks.items[--osd->tasks.count];
			osd->has_news = true;
			model->tasks--;
			if (ended.targets.count)
				switch_over(model, ended.pg);
		}
	}
	model->outcome.overcommitted |= busiest(loads) > TICK_SECONDS * 1.001;
}

static void run(struct model *model, bool plans)
{
	uint64_t start_ns = model->now_ns;

	for (uint64_t tick = 0; model->tasks && model->now_ns < GIVE_UP_NS; tick++) {
		if (plans)
			plan(model);
		for (osd_id_t id = 0; id < OSDS; id++) {
			if (!model->osds[id].has_news && (tick + id) % TICKS_PER_REPORT)
				continue;
			report(model, id);
			schedule(model);
		}
		manager_tick(&model->manager, model->now_ns);
		work(model);
		commit(model);
		model->now_ns += TICK_NS;
	}
	model->outcome.seconds = (double)(model->now_ns - start_ns) / SECONDS(1);
}

static void start_manager(struct model *model, enum ordering ordering)
{
	struct config_draft queues;

	config_draft_init(&queues, NULL);
	if (ordering == ORDER_ARRIVAL)
		INVARIANT(!sched_config_set(&queues.config, "default_policy", "fifo",
					    &(struct error){ 0 }));
	manager_init(&model->manager, &queues.config, SECONDS(1), 0);
	config_draft_free(&queues);
}

static struct model *model_new(uint64_t seed, enum change change, enum ordering ordering,
			       uint64_t pg_bytes)
{
	struct model *model = NEW(struct model);

	*model =
		(struct model){ .chance = mix64(seed), .now_ns = SECONDS(1), .map = NEW(osdmap_t) };
	start_manager(model, ordering);
	draft_begin(&model->draft, model->map);
	build_cluster(model);
	if (change != CHANGE_DRAIN)
		take_some_out(model);
	commit(model);
	fill(model, pg_bytes);
	for (osd_id_t id = 0; id < OSDS; id++) {
		report(model, id);
		draft_place(&model->draft, id, true);
	}
	if (change != CHANGE_EXPANSION)
		take_some_out(model);
	commit(model);
	if (change == CHANGE_CROWDED)
		crowd(model, pg_bytes / 2);
	start_copies(model);
	model->outcome.moves = model->tasks;
	model->outcome.lower_bound = lower_bound(model);
	return model;
}

static struct outcome model_end(struct model *model)
{
	struct outcome outcome = model->outcome;

	for (osd_id_t id = 0; id < OSDS; id++)
		free(model->osds[id].tasks.items);
	manager_free(&model->manager);
	pg_table_free(&model->table);
	draft_free(&model->draft);
	free(model->map);
	free(model);
	return outcome;
}

struct outcome model_run(uint64_t seed, enum change change, enum ordering ordering)
{
	double seconds_per_gib = model_end(model_new(seed, change, ordering, GIB(1))).lower_bound;
	struct model *model =
		model_new(seed, change, ordering,
			  (uint64_t)((double)GIB(1) * BOUND_SECONDS / seconds_per_gib));

	run(model, ordering == ORDER_PLANNED);
	return model_end(model);
}
