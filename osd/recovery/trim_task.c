/*
 * Deletes, through the log, the clones that no snapshot shows any more. A pass goes over all of a
 * clean PG's keys, and one task takes one page of it.
 */
#include "osd/ops/replication.h"
#include "osd/ops/snapshots.h"
#include "osd/recovery/tasks.h"

enum {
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
};

static uint64_t removed_snapshots(const struct pg *pg)
{
	return snaps_removed(&osdmap_pool(pg->service->map, pg->peering.id.pool)->snaps);
}

static bool may_trim(struct pg *pg)
{
	struct peering_step step = pg_step(pg->service);

	return pg->peering.state == PEERING_ACTIVE && pg->peering.clean &&
	       !peering_prior_readable_until_ub(&pg->peering, &step);
}

bool trim_is_wanted(const struct pg *pg)
{
	return pg->peering.state == PEERING_ACTIVE && pg->peering.clean &&
	       pg->trim.done < removed_snapshots(pg);
}

bool trim_is_due(struct pg *pg)
{
	return trim_is_wanted(pg) && !pg->trim.running && may_trim(pg) &&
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
	if (!pg_work_is_stale(&task->work)) {
		struct master *master = master_get(pg);

		master->done.objects += task->deleted;
		master_settle(master, &task->step,
			      &(resources_t){ .of[RESOURCE_DISK_OPS] = MAX(task->examined, 1) });
		pg_wake_recovery(pg, false);
	}
	pg_work_end(&task->work);
}

/* The cursor moves only over what can no longer be undone. */
static void move_cursor(struct stable_waiter *stable)
{
	struct trim_task *task = container_of(stable, struct trim_task, stable);
	struct pg *pg = task->work.pg;
	listed_object_list_t objects = task->page.objects;

	if (!pg_work_is_stale(&task->work)) {
		pg->trim.cursor.length = 0;
		pg->trim.passed += task->seen - task->deleted;
		if (task->seen < objects.count || task->page.more) {
			bytes_t last = objects.items[task->seen - 1].key;
			uint8_t *cursor = must(builder_extend(&pg->trim.cursor, last.length + 1));

			cursor[bytes_copy(cursor, last).length] = '\0';
		} else {
			pg->trim.done = pg->trim.begun;
			pg->trim.passed = 0;
			io_defer(pg->service->io, &pg->service->report);
		}
		pg_stage_trim(pg);
		pg_flush(pg, NULL);
	}
	end_task(task);
}

static void trim_clone(struct trim_task *task)
{
	struct pg *pg = task->work.pg;
	struct store_object *clone = task->clone;
	log_entry_t entry = { .kind = ENTRY_DELETE,
			      .object = clone->key,
			      .prior_version = clone->version };
	object_change_t change = { .mutations = { &(mutation_t){ .kind = MUTATION_REMOVE }, 1 } };

	if (clone->exists && snapshots_are_gone(pg, clone)) {
		replication_issue(pg, &entry, clone, &change, NULL);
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
	if (task->page.result || pg_work_is_stale(&task->work) || !may_trim(pg)) {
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

	if (pg_work_is_stale(&task->work)) {
		end_task(task);
		return;
	}
	if (!trim->cursor.length)
		trim->begun = removed_snapshots(pg);
	task->page = (struct store_query){
		.kind = STORE_LIST,
		.start = trim->cursor.length ? builder_bytes(&trim->cursor)
					     : RANGE_START(task->range),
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
	struct master *master = master_get(pg);
	uint64_t clones = master->buckets.grant.of[RESOURCE_DISK_OPS] / TASKS_PER_SECOND;
	resources_t cost = { .of[RESOURCE_DISK_OPS] = MIN(clones + 1, MOST_CLONES) };

	pg_work_begin(&task->work, pg, free_task);
	pg->trim.running = true;
	task->range = pg->peering.copy.range;
	task->loaded.done = trim_page;
	task->step.resume = list_page;
	if (master_request(master, &task->step, &cost))
		list_page(&task->step);
}
