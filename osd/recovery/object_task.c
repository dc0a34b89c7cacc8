/*
 * Recovers one object, which takes no write meanwhile. If the primary lacks it, it pulls it: a
 * source is anybody whose stored version is the one needed, so they are simply asked in turn. Then
 * it pushes it to every member that lacks it.
 */
#include "common/base/log.h"
#include "osd/recovery/tasks.h"

struct object_task {
	struct pg_work work;
	struct object *object;
	struct object_claim claim;
	bool pulling;
	uint64_t transfer_id;
	eversion_t version;
	incarnation_list_t peers; /* the sources yet to ask, last first; or the targets */
	uint32_t unanswered;	  /* targets of the present chunk */
	uint64_t sources_changed;
	LIST_ENTRY(object_task) link;
};

static void free_task(struct pg_work *work)
{
	struct object_task *task = container_of(work, struct object_task, work);

	free(task->peers.items);
	free(task);
}

static void end_task(struct object_task *task)
{
	struct pg *pg = task->work.pg;
	struct object *object = task->object;

	LIST_REMOVE(task, link);
	pg->service->recovery_tasks--;
	object->claim = NULL;
	pg_work_end(&task->work);
	pg_wake_recovery(pg, false);
	requests_run_object(object);
	object_put(object);
}

static incarnation_t source_of(const struct object_task *task)
{
	return task->peers.items[task->peers.count - 1];
}

static void request_chunk(struct object_task *task, copy_cursor_t cursor)
{
	struct pg *pg = task->work.pg;
	struct pg_service *service = pg->service;
	pg_pull_t pull = { recovery_header(pg),
			   { task->transfer_id, task->object->key, task->version, cursor } };

	task->unanswered = task->pulling ? 1 : task->peers.count;
	if (!task->pulling)
		transfer_send(pg, &pull.transfer, task->peers);
	else if (source_of(task).osd == service->self.osd)
		transfer_send(pg, &pull.transfer, (incarnation_list_t){ &service->self, 1 });
	else
		peers_send(service->peers, source_of(task), LANE_RECOVERY, MSG_PG_PULL, &pull,
			   NULL);
}

/* A new id, so that nothing more is taken from an earlier source. */
static void start_transfer(struct object_task *task)
{
	task->transfer_id = ++task->work.pg->service->transfers_started;
	request_chunk(task, (copy_cursor_t){ 0 });
}

static bool lacks(const struct pg_member *member, bytes_t key)
{
	return missing_find(&member->missing, key) ||
	       (member->backfill.phase == BACKFILL_COPYING &&
		missing_find(&member->backfill.pending, key));
}

/*
 * Even a delete needs every member to have the object first, or undoing it could find no copy left.
 * So for that a full member takes the object into its reserve.
 */
static bool is_awaited_to_shrink(const struct object *object)
{
	const struct request *first = TAILQ_FIRST(&object->queue);

	return first && first->kind == REQUEST_WRITE && !steps_growth(first->op);
}

static void start_push(struct object_task *task)
{
	struct pg *pg = task->work.pg;
	const struct store_object *stored = task->object->stored;

	task->pulling = task->object->lacks_room = false;
	task->version = stored->exists ? stored->version : (eversion_t){ 0 };
	task->peers.count = 0;
	FOR_EACH(member, pg->peering.members) {
		if (!lacks(member, stored->key))
			continue;
		APPEND(task->peers, member->who);
		if (stored->exists &&
		    pg_service_room(pg->service, member->who.osd).bytes < stored->size &&
		    !is_awaited_to_shrink(task->object))
			pg->recovery.out_of_room = task->object->lacks_room = true;
	}
	if (task->peers.count && !task->object->lacks_room)
		start_transfer(task);
	else
		end_task(task);
}

static void add_source(struct object_task *task, osd_id_t osd)
{
	const struct pg_service *service = task->work.pg->service;
	const struct pg_member *member = peering_member(&task->work.pg->peering, osd);

	FOR_EACH(known, task->peers)
		if (known->osd == osd)
			return;
	if (osd != service->self.osd && osdmap_is_up(service->map, osd) &&
	    !(member && missing_find(&member->missing, task->object->key)))
		APPEND(task->peers, (incarnation_t){ osd, osdmap_osd(service->map, osd)->up_from });
}

static void find_sources(struct object_task *task)
{
	struct pg *pg = task->work.pg;
	osd_id_list_t participants = intervals_participants(&pg->peering.intervals);

	task->sources_changed = pg->recovery.sources_changed;
	if (!task->version.counter) {
		APPEND(task->peers, pg->service->self);
	} else {
		FOR_EACH(stray, pg->peering.strays)
			osd_list_add(&participants, stray->osd);
		for (uint32_t i = participants.count; i-- > 0;)
			add_source(task, participants.items[i]);
	}
	free(participants.items);
}

static void pull_from_next_source(struct object_task *task)
{
	struct pg *pg = task->work.pg;
	struct missing_set *missing = &pg->peering.copy.missing;

	while (task->peers.count && !osdmap_is_current(pg->service->map, source_of(task)))
		task->peers.count--;
	if (!task->peers.count && task->sources_changed != pg->recovery.sources_changed)
		find_sources(task);
	if (task->peers.count) {
		start_transfer(task);
		return;
	}
	if (!missing->unfound_count)
		log_warn("pg " PG_FORMAT " has unfound objects", PG_ARG(pg->peering.id));
	missing_set_unfound(missing, missing_find(missing, task->object->key), true);
	end_task(task);
}

static void start_copying(struct object_claim *claim)
{
	struct object_task *task = container_of(claim, struct object_task, claim);
	struct pg_service *service = task->work.pg->service;
	struct missing_item *item =
		missing_find(&task->work.pg->peering.copy.missing, task->object->key);

	if (task->object->stored->error) {
		service->fail(service, "an object's entry in the index cannot be read");
	} else if (item) {
		task->pulling = true;
		task->version = item->missing.need;
		task->peers.count = 0;
		find_sources(task);
		pull_from_next_source(task);
	} else {
		start_push(task);
	}
}

static void run_object(struct object *object)
{
	object->refs++;
	requests_run_object(object);
	object_put(object);
}

void object_task_start(struct pg *pg, bytes_t key)
{
	struct object_task *task = NEW(struct object_task);

	pg_work_begin(&task->work, pg, free_task);
	LIST_INSERT_HEAD(&pg->recovery.tasks, task, link);
	pg->service->recovery_tasks++;
	task->claim.granted = start_copying;
	task->object = object_get(pg, key);
	task->object->claim = &task->claim;
	run_object(task->object);
}

static struct object_task *task_of(struct pg *pg, const transfer_t *transfer)
{
	struct object *object = object_find(pg, transfer->object);
	struct object_task *task = object && object->claim
					   ? container_of(object->claim, struct object_task, claim)
					   : NULL;

	return task && task->transfer_id && task->transfer_id == transfer->id ? task : NULL;
}

bool object_task_expects(struct pg *pg, incarnation_t from, const transfer_t *transfer)
{
	const struct object_task *task = task_of(pg, transfer);

	return task && task->pulling && source_of(task).osd == from.osd;
}

static void note_pushed(struct object_task *task)
{
	FOR_EACH(target, task->peers) {
		struct pg_member *member = peering_member(&task->work.pg->peering, target->osd);

		missing_remove(&member->missing, task->object->key);
		missing_remove(&member->backfill.pending, task->object->key);
	}
	/* Another target's window may have opened over it meanwhile. */
	start_push(task);
}

static void note_failure(struct object_task *task, int error)
{
	struct pg *pg = task->work.pg;

	if (task->pulling) {
		task->peers.count--;
		pull_from_next_source(task);
		return;
	}
	log_error("pg " PG_FORMAT ": an object cannot be read here (%s), so another copy is sought",
		  PG_ARG(pg->peering.id), strerrordesc_np(-error));
	copy_note_missing(&pg->peering.copy, task->object->key, task->version,
			  &pg->service->actions);
	pg_flush(pg, NULL);
	start_copying(&task->claim);
}

void object_task_receive_pushed(struct pg *pg, incarnation_t from, const pg_pushed_t *pushed)
{
	struct object_task *task = task_of(pg, &pushed->transfer);

	if (!task || (pushed->result && !task->pulling && from.osd != pg->service->self.osd))
		return;
	if (pushed->result)
		note_failure(task, pushed->result);
	else if (--task->unanswered)
		return;
	else if (!pushed->transfer.cursor.finished)
		request_chunk(task, pushed->transfer.cursor);
	else if (task->pulling)
		start_push(task);
	else
		note_pushed(task);
}

void object_tasks_poll(struct pg *pg)
{
	struct object_task *task, *next;

	LIST_FOREACH_SAFE(task, &pg->recovery.tasks, link, next) {
		/* With the last chunk in, the source no longer matters. */
		if (task->pulling && !osdmap_is_current(pg->service->map, source_of(task)) &&
		    missing_find(&pg->peering.copy.missing, task->object->key))
			pull_from_next_source(task);
		else if (!task->claim.is_granted)
			run_object(task->object);
	}
}

void object_tasks_drop(struct pg *pg)
{
	struct object_task *task, *next;

	LIST_FOREACH_SAFE(task, &pg->recovery.tasks, link, next)
		end_task(task);
}
