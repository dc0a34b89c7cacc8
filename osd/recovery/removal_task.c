/* Deletes a copy that nobody needs, a page of objects at a time, and then the PG itself. */
#include "common/base/log.h"
#include "common/base/object_key.h"
#include "osd/recovery/tasks.h"

enum {
	MAX_PAGE_OBJECTS = 256,
	PAGES_PER_SECOND = 10 /* at least, so that a small grant is spent evenly */
};

struct removal_task {
	struct pg_work work;
	struct key_range range;
	struct builder cursor;
	struct store_query page;
	uint32_t removed; /* of the page */
	struct store_object *object;
	struct store_waiter waiter;
	struct paced_step step;
};

static void free_task(struct pg_work *work)
{
	struct removal_task *task = container_of(work, struct removal_task, work);

	store_query_clear(&task->page);
	builder_free(&task->cursor);
	free(task);
}

static void end_task(struct removal_task *task)
{
	struct pg_service *service = task->work.pg->service;

	if (task->object)
		store_release(service->store, task->object);

	pg_work_end(&task->work);
}

static void remove_held(struct removal_task *task)
{
	struct pg *pg = task->work.pg;
	object_change_t change = { .mutations = { &(mutation_t){ .kind = MUTATION_REMOVE }, 1 } };

	store_change(pg->service->store, pg->stored, task->object, &change, &(struct chain){ 0 },
		     false);
	store_commit(pg->service->store, NULL);
	store_release(pg->service->store, task->object);
	task->object = NULL;
	task->removed++;
}

static void list_page(struct store_waiter *waiter);

/* A page waits for the one before, and for checkpoints, or its removals would pile up in memory. */
static void await_journal(struct paced_step *step)
{
	struct removal_task *task = container_of(step, struct removal_task, step);

	task->waiter.done = list_page;
	store_await_relief(task->work.pg->service->store, &task->waiter);
}

static void request_page(struct removal_task *task)
{
	struct master *master = master_get(task->work.pg);
	uint64_t objects = master->buckets.grant.of[RESOURCE_DISK_OPS] / PAGES_PER_SECOND;
	resources_t cost = { .of[RESOURCE_DISK_OPS] = MIN(objects + 1, MAX_PAGE_OBJECTS) };

	master->done.objects += task->removed;
	master_settle(master, &task->step,
		      &(resources_t){ .of[RESOURCE_DISK_OPS] = task->removed });
	if (master_request(master, &task->step, &cost))
		await_journal(&task->step);
}

static void remove_page(struct store_waiter *waiter)
{
	struct removal_task *task = container_of(waiter, struct removal_task, waiter);
	struct pg *pg = task->work.pg;
	listed_object_list_t objects = task->page.objects;

	while (!pg_work_is_stale(&task->work) && !task->page.result &&
	       task->removed < objects.count) {
		waiter->done = remove_page;
		if (!task->object)
			task->object = store_hold(pg->service->store,
						  objects.items[task->removed].key, waiter);
		if (!task->object->loaded)
			return;
		task->page.result = task->object->error;
		if (!task->page.result)
			remove_held(task);
	}
	if (task->page.result)
		pg->service->fail(pg->service, "the index cannot be read");
	if (pg_work_is_stale(&task->work) || task->page.result) {
		end_task(task);
	} else if (task->page.more) {
		bytes_t last = objects.items[objects.count - 1].key;

		task->cursor.length = 0;
		bytes_copy(must(builder_extend(&task->cursor, last.length)), last);
		request_page(task);
	} else {
		log_debug("pg " PG_FORMAT " is removed", PG_ARG(pg->peering.id));
		master_get(pg)->done.objects += task->removed;
		master_end(pg, true);
		pg_remove(pg);
		end_task(task);
	}
}

static void on_page(struct store_query *page)
{
	remove_page(&container_of(page, struct removal_task, page)->waiter);
}

static void list_page(struct store_waiter *waiter)
{
	struct removal_task *task = container_of(waiter, struct removal_task, waiter);

	store_query_clear(&task->page);
	task->removed = 0;
	task->page = (struct store_query){
		.kind = STORE_LIST,
		.start = task->cursor.length ? builder_bytes(&task->cursor)
					     : RANGE_START(task->range),
		.end = RANGE_END(task->range),
		.max_entries = (uint32_t)task->step.cost.of[RESOURCE_DISK_OPS],
		.max_bytes = UINT32_MAX,
		.done = on_page,
	};
	if (store_query(task->work.pg->service->store, NULL, &task->page))
		remove_page(waiter);
}

void removal_task_start(struct pg *pg)
{
	struct removal_task *task = NEW(struct removal_task);

	pg_work_begin(&task->work, pg, free_task);
	pg->recovery.removing = true;

	task->range = pg->peering.copy.range;
	task->step.resume = await_journal;
	request_page(task);
}
