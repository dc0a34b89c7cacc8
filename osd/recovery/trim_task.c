/*
 * Deletes, through the log, the clones that no snapshot shows any more. A pass goes over all of a
 * clean PG's keys, and one task takes one page of it.
 *
 * A PG may need that very room to become clean. Then it makes early passes, which take only the
 * clones that every acting copy has. They ask for no grant, since a job without room gets none.
 */
#include "osd/ops/replication.h"
#include "osd/ops/snapshots.h"
#include "osd/recovery/tasks.h"

#define LEAST_REST_NS SECONDS(1)

enum {
	REST_FACTOR = 10,     /* after an early pass, times as long as it took */
	MOST_CLONES = 128,    /* that one task looks at; each counts as a disk operation */
	KEYS_PER_CLONE = 8,   /* that it lists */
	TASKS_PER_SECOND = 10 /* at least, so that a small grant is spent evenly */
};

struct trim_task {
	struct pg_work work;
	struct key_range range;
	struct store_query page;
	uint32_t seen, examined, deleted; /* of the page */
	struct store_object *clone;
	struct store_waiter loaded;
	struct stable_waiter stable;
	struct paced_step step;
	bool is_early;
	struct object *unstable[MOST_CLONES]; /* what an early one has deleted, so recovery waits */
};

static uint64_t removed_snapshots(const struct pg *pg)
{
	return snaps_removed(&osdmap_pool(pg->service->map, pg->peering.id.pool)->snaps);
}

static bool is_short_of_room(const struct pg *pg)
{
	FOR_EACH(member, pg->peering.members)
		if (!pg_service_room(pg->service, member->who.osd).backfill_bytes)
			return true;
	return pg->recovery.out_of_room || pg->recovery.was_out_of_room ||
	       osdmap_pool(pg->service->map, pg->peering.id.pool)->quota.reached;
}

static bool is_wanted_early(const struct pg *pg)
{
	return pg->peering.state == PEERING_ACTIVE && !pg->peering.clean &&
	       MAX(pg->trim.done, pg->trim.early.done) < removed_snapshots(pg) &&
	       io_now(pg->service->io) >= pg->trim.early.not_before_ns && is_short_of_room(pg);
}

bool trim_is_wanted(const struct pg *pg)
{
	return pg->peering.state == PEERING_ACTIVE && pg->peering.clean &&
	       pg->trim.done < removed_snapshots(pg);
}

bool trim_is_due(struct pg *pg)
{
	if (pg->trim.running || !(trim_is_wanted(pg) || is_wanted_early(pg)))
		return false;

	struct peering_step step = pg_step(pg->service);

	return !peering_prior_readable_until_ub(&pg->peering, &step) &&
	       !store_is_busy(pg->service->store);
}

static void free_task(struct pg_work *work)
{
	struct trim_task *task = container_of(work, struct trim_task, work);

	store_query_clear(&task->page);
	free(task);
}

static void end_task(struct trim_task *task)
{
	struct pg *pg = task->work.pg;
	struct pg_service *service = pg->service;

	if (task->clone)
		store_release(service->store, task->clone);
	pg->trim.running = false;
	if (task->is_early) {
		for (uint32_t i = 0; i < task->deleted; i++)
			object_put(task->unstable[i]);
		if (!pg_work_is_stale(&task->work))
			pg_wake_recovery(pg, false);
	} else if (!pg_work_is_stale(&task->work)) {
		struct master *master = master_get(pg);

		master->done.objects += task->deleted;
		master_settle(master, &task->step,
			      &(resources_t){ .of[RESOURCE_DISK_OPS] = MAX(task->examined, 1) });
		pg_wake_recovery(pg, false);
	}
	pg_work_end(&task->work);
}

static struct builder *cursor_of(const struct trim_task *task)
{
	struct pg_trim *trim = &task->work.pg->trim;

	return task->is_early ? &trim->early.cursor : &trim->cursor;
}

static void note_page(struct trim_task *task, bool is_last)
{
	struct pg *pg = task->work.pg;

	pg->trim.passed += task->seen - task->deleted;
	if (is_last) {
		pg->trim.done = pg->trim.begun;
		pg->trim.passed = 0;
		io_defer(pg->service->io, &pg->service->report);
	}
	pg_stage_trim(pg);
	pg_flush(pg, NULL);
}

static void end_early_pass(struct pg *pg)
{
	struct early_trim *early = &pg->trim.early;
	uint64_t now_ns = io_now(pg->service->io);

	early->done = early->begun;
	early->not_before_ns =
		now_ns + MAX(REST_FACTOR * (now_ns - early->began_ns), LEAST_REST_NS);
}

/* The cursor moves only over what can no longer be undone. */
static void move_cursor(struct stable_waiter *stable)
{
	struct trim_task *task = container_of(stable, struct trim_task, stable);
	listed_object_list_t objects = task->page.objects;
	bool is_last = task->seen == objects.count && !task->page.more;

	if (!pg_work_is_stale(&task->work)) {
		cursor_of(task)->length = 0;
		if (!is_last)
			cursor_move_past(cursor_of(task), objects.items[task->seen - 1].key);
		if (!task->is_early)
			note_page(task, is_last);
		else if (is_last)
			end_early_pass(task->work.pg);
	}
	end_task(task);
}

/* The same conditions as for a client's delete. */
static bool is_left_to_recovery(struct pg *pg, bytes_t key)
{
	const struct object *object = object_find(pg, key);

	return (object && object->claim) || peering_is_degraded(&pg->peering, key);
}

static void trim_clone(struct trim_task *task)
{
	struct pg *pg = task->work.pg;
	struct store_object *clone = task->clone;
	log_entry_t entry = { .kind = ENTRY_DELETE,
			      .object = clone->key,
			      .prior_version = clone->version };
	object_change_t change = { .mutations = { &(mutation_t){ .kind = MUTATION_REMOVE }, 1 } };
	bool is_garbage = clone->exists && snapshots_are_gone(pg, clone);

	if (is_garbage && task->is_early && is_left_to_recovery(pg, clone->key)) {
		pg->trim.early.begun = 0;
	} else if (is_garbage) {
		replication_issue(pg, &entry, clone, &change, NULL);
		if (task->is_early) {
			task->unstable[task->deleted] = object_get(pg, clone->key);
			task->unstable[task->deleted]->last_write = entry.version;
		}
		task->deleted++;
	}
	store_release(pg->service->store, clone);
	task->clone = NULL;
	task->examined++;
}

static void trim_page(struct store_waiter *loaded)
{
	struct trim_task *task = container_of(loaded, struct trim_task, loaded);
	struct pg *pg = task->work.pg;

	if (task->page.result)
		pg->service->fail(pg->service, "the index cannot be read");
	if (task->page.result || pg_work_is_stale(&task->work) ||
	    !(task->is_early || pg->peering.clean)) {
		end_task(task);
		return;
	}
	for (; task->seen < task->page.objects.count &&
	       task->examined < task->step.cost.of[RESOURCE_DISK_OPS];
	     task->seen++) {
		bytes_t key = task->page.objects.items[task->seen].key;

		if (object_key_snap(key) == SNAP_HEAD)
			continue;
		if (!task->clone)
			task->clone = store_hold(pg->service->store, key, loaded);
		if (!task->clone->loaded)
			return;
		trim_clone(task);
	}
	task->stable = (struct stable_waiter){ pg->peering.copy.log.head.counter, move_cursor };
	if (pg_stable_version(pg).counter >= task->stable.counter)
		move_cursor(&task->stable);
	else
		pg->stable_waiter = &task->stable;
}

static void on_page(struct store_query *page)
{
	trim_page(&container_of(page, struct trim_task, page)->loaded);
}

/* A listing is never answered at once, so this cannot end the master. */
static void list_page(struct paced_step *step)
{
	struct trim_task *task = container_of(step, struct trim_task, step);
	struct pg *pg = task->work.pg;
	struct pg_trim *trim = &pg->trim;
	const struct builder *cursor = cursor_of(task);

	if (pg_work_is_stale(&task->work)) {
		end_task(task);
		return;
	}
	if (!cursor->length && task->is_early) {
		/* What the primary lacks is not listed, and is left for another pass. */
		trim->early.begun = pg->peering.copy.missing.count ? 0 : removed_snapshots(pg);
		trim->early.began_ns = io_now(pg->service->io);
	} else if (!cursor->length) {
		trim->begun = removed_snapshots(pg);
	}
	task->page = (struct store_query){
		.kind = STORE_LIST,
		.start = cursor->length ? builder_bytes(cursor) : RANGE_START(task->range),
		.end = RANGE_END(task->range),
		.max_entries = KEYS_PER_CLONE * (uint32_t)step->cost.of[RESOURCE_DISK_OPS],
		.done = on_page,
	};

	bool answered = store_query(pg->service->store, NULL, &task->page);

	INVARIANT(!answered);
}

void trim_task_start(struct pg *pg)
{
	struct trim_task *task = NEW(struct trim_task);

	pg_work_begin(&task->work, pg, free_task);
	pg->trim.running = true;
	task->range = pg->peering.copy.range;
	task->loaded.done = trim_page;
	task->step.resume = list_page;
	task->is_early = !pg->peering.clean;
	if (task->is_early) {
		task->step.cost.of[RESOURCE_DISK_OPS] = MOST_CLONES;
		list_page(&task->step);
		return;
	}

	struct master *master = master_get(pg);
	uint64_t clones = master->buckets.grant.of[RESOURCE_DISK_OPS] / TASKS_PER_SECOND;
	resources_t cost = { .of[RESOURCE_DISK_OPS] = MIN(clones + 1, MOST_CLONES) };

	if (master_request(master, &task->step, &cost))
		list_page(&task->step);
}
