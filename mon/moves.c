#include "mon/moves.h"

#include "common/map/fullness.h"

/* Between plans. It grows with their size, so that planning takes a small part of a core. */
#define LEAST_GAP_NS MILLISECONDS(20)
#define GAP_PER_MOVE_NS MICROSECONDS(500)
/* Rates and room change without a new map. */
#define STALE_AFTER_NS SECONDS(1)
/*
 * A delete is in no report between its switch and its start. After so long a copy that seems not
 * to fit may try, since sizes are estimates, and its target stops it at the mark.
 */
#define ROOM_PATIENCE_NS SECONDS(5)

/* A set while it is being put together. */
struct collector {
	move_set_t set;
	struct arena *arena;
};

int64_t room_of(const struct osd_usage *usage)
{
	uint64_t limit = bytes_until(BACKFILLFULL_PERCENT, 0, MIN(usage->total_bytes, INT64_MAX));

	return usage->reporting ? (int64_t)limit - (int64_t)MIN(usage->used_bytes, INT64_MAX) : -1;
}

static struct collector begin(const struct resource_manager *manager, const struct pg_table *table)
{
	struct collector collector = { .arena = must(arena_new()) };

	for (uint32_t osd = 0; osd < table->osds.count; osd++) {
		const struct managed_node *node = manager_node(manager, (osd_id_t)osd);
		move_osd_t entry = { .room = room_of(&table->osds.items[osd]) };

		/* One that has not reported is taken for fast: it may be no more than new. */
		FOR_EACH_RESOURCE(r)
			entry.rates.of[r] =
				node && node->expected.of[r] ? node->expected.of[r] : MAX_RESOURCE;
		APPEND(collector.set.osds, entry);
	}
	return collector;
}

static move_set_t *finish(struct collector *collector)
{
	move_set_t *set = must(codec_clone(&move_set_codec, &collector->set));

	free(collector->set.osds.items);
	free(collector->set.moves.items);
	arena_free(collector->arena);
	return set;
}

static osd_id_list_t those_not_in(struct collector *collector, const osd_id_t *osds, uint32_t count,
				  const struct osd_set *others)
{
	osd_id_list_t list = { .items = must(arena_alloc(collector->arena,
							 (count + 1) * sizeof(*osds))) };

	for (uint32_t i = 0; i < count; i++)
		if (!osd_set_has(others, osds[i]))
			list.items[list.count++] = osds[i];
	return list;
}

static void add_job(struct collector *collector, const struct job *job,
		    const struct pg_table *table)
{
	const struct pg_record *record = pg_table_find(table, job->report.pg);
	const struct sched_request *request = &job->app.request;
	const work_t *left = &job->report.left;
	const struct osd_set none = { 0 };
	move_t move = { job->report.pg, job->report.risk, .source = job->node->who.osd };

	if (job->report.kind == JOB_REMOVAL) {
		move.sheds = those_not_in(collector, request->nodes, 1, &none);
		move.objects = left->objects;
		if (record && record->stat.objects)
			move.bytes = record->stat.bytes / record->stat.objects * left->objects;
	} else if (record && job_follows_plan(job)) {
		const struct pg_mapping *mapping = &record->mapping;
		bool pulls = request->node_count == 1; /* it is its own target */

		move.targets = those_not_in(collector, request->nodes + !pulls,
					    request->node_count - !pulls, &none);
		move.sheds = those_not_in(collector, mapping->acting.items, mapping->acting.count,
					  &mapping->placed);
		move.objects = record->stat.objects;
		move.bytes = record->stat.bytes;
		move.objects_left = left->objects;
		move.bytes_left = left->bytes;
	} else {
		return;
	}
	APPEND(collector->set.moves, move);
}

/* Of too many jobs, each OSD has its oldest planned. */
move_set_t *moves_under_way(const struct resource_manager *manager, const struct pg_table *table)
{
	struct collector collector = begin(manager, table);
	uint64_t all = MAX(manager_count_jobs(manager), MAX_PLANNED_JOBS);

	FOR_EACH(node, manager->nodes) {
		const struct job *job = *node ? (*node)->jobs : NULL;
		uint64_t most = howmany((uint64_t)HASH_COUNT(job) * MAX_PLANNED_JOBS, all);

		for (; job && most--; job = job->hh.next)
			add_job(&collector, job, table);
	}
	return finish(&collector);
}

move_set_t *moves_towards(const struct resource_manager *manager, const struct pg_table *table,
			  const struct osd_set *placed)
{
	struct collector collector = begin(manager, table);

	FOR_EACH(record, table->pgs) {
		const struct osd_set *from = &record->mapping.acting, *to = placed++;
		const pg_stat_t *stat = &record->stat;

		if (!from->count || osd_set_equal(from, to))
			continue;

		/* As peering chooses: the first that is placed leads, if it has a copy. */
		osd_id_t leader =
			osd_set_primary(osd_set_has(from, osd_set_primary(to)) ? to : from);
		move_t move = { record->pg,
				RISK_MISPLACED,
				leader,
				those_not_in(&collector, to->items, to->count, from),
				those_not_in(&collector, from->items, from->count, to),
				stat->objects,
				stat->bytes,
				stat->objects,
				stat->bytes };

		if (move.targets.count)
			APPEND(collector.set.moves, move);
	}
	return finish(&collector);
}

bool moves_need_plan(const struct resource_manager *manager, uint64_t now_ns)
{
	const struct plan_state *plan = &manager->plan;
	uint64_t age_ns = now_ns - plan->begun_ns;

	/* The first is empty. With it, the manager begins to wait for plans. */
	if (!plan->begun)
		return true;
	return (plan->outdated || (plan->moves && age_ns >= STALE_AFTER_NS)) &&
	       age_ns >= LEAST_GAP_NS + GAP_PER_MOVE_NS * plan->moves;
}

move_set_t *moves_begin_plan(struct resource_manager *manager, const struct pg_table *table,
			     uint64_t now_ns)
{
	move_set_t *set = moves_under_way(manager, table);

	manager->plan.outdated = false;
	manager->plan.begun_ns = now_ns;
	manager->plan.begun++;
	manager->plan.moves = set->moves.count;
	return set;
}

void moves_adopt_plan(struct resource_manager *manager, const move_set_t *set,
		      const struct move_plan *plan)
{
	manager->plan.adopted = manager->plan.begun;
	manager->plan.seconds = plan->makespan;
	for (uint32_t i = 0; i < set->moves.count; i++) {
		const move_t *move = &set->moves.items[i];
		struct job *job;

		HASH_FIND(hh, manager_node(manager, move->source)->jobs, &move->pg,
			  sizeof(move->pg), job);
		if (!job || (job->report.kind == JOB_REMOVAL) != !move->targets.count)
			continue;
		job->order = plan->moves[i].order;
		if (plan->moves[i].fits)
			job->fitted_ns = MAX(job->fitted_ns, manager->plan.begun_ns);
		job->waits_for_room = plan->moves[i].waits ||
				      (!plan->moves[i].fits &&
				       manager->plan.begun_ns < job->fitted_ns + ROOM_PATIENCE_NS);
		job->planned_in = manager->plan.adopted;
	}
}
