#include "common/base/log.h"
#include "osd/recovery/mend.h"
#include "osd/recovery/tasks.h"

enum {
	MOST_REPAIRS = 8 /* at a time in one PG, unless requests wait for them */
};

osd_id_list_t recovery_possible_holders(const struct pg *pg)
{
	osd_id_list_t holders = intervals_participants(&pg->peering.intervals);

	FOR_EACH(stray, pg->peering.strays)
		osd_list_add(&holders, stray->osd);
	return holders;
}

static bool is_claimed(struct pg *pg, bytes_t key)
{
	struct object *object = object_find(pg, key);

	return object && object->claim;
}

static bool is_unfound(struct pg *pg, bytes_t key)
{
	struct missing_item *item = missing_find(&pg->peering.copy.missing, key);

	return item && item->unfound;
}

/* The primary may have to pull a suspect first, and that may have to wait. */
static bool can_be_mended(struct pg *pg, const struct object *object)
{
	const struct missing_item *item = missing_find(&pg->peering.copy.missing, object->key);

	return object->suspect && !(item && (item->unfound || object->lacks_room));
}

/* An object that a request waits for is copied at once, and paid for afterwards. */
static void start_urgent(struct pg *pg)
{
	object_tasks_poll(pg);
	for (struct object *object = object_first(pg), *next; object; object = next) {
		object->refs++;
		if (object_is_awaited(object) && !object->claim && !is_unfound(pg, object->key) &&
		    (can_be_mended(pg, object) ||
		     (!object->lacks_room && peering_is_degraded(&pg->peering, object->key))))
			object_task_start(pg, object->key);
		next = object_next(object);
		object_put(object);
	}
}

static void consider(const struct missing_set *set, bytes_t cursor,
		     const struct missing_item **first)
{
	const struct missing_item *item = missing_seek(set, cursor);

	if (item && (!*first || bytes_compare(item->missing.object, (*first)->missing.object) < 0))
		*first = item;
}

/* The first object from the cursor on that some member lacks and no task has, or NULL. */
static const struct missing_item *next_object(struct pg *pg)
{
	struct builder *cursor = &pg->recovery.cursor;

	for (;;) {
		const struct missing_item *first = NULL;

		FOR_EACH(member, pg->peering.members) {
			consider(peering_missing_of(&pg->peering, member), builder_bytes(cursor),
				 &first);
			if (member->backfill.phase == BACKFILL_COPYING)
				consider(&member->backfill.pending, builder_bytes(cursor), &first);
		}
		if (!first || (!is_claimed(pg, first->missing.object) &&
			       !is_unfound(pg, first->missing.object)))
			return first;
		cursor_move_past(cursor, first->missing.object);
	}
}

/* Starts on as many objects as the grant allows. Returns whether that was all of them. */
static bool start_objects(struct pg *pg)
{
	for (const struct missing_item *item; (item = next_object(pg));) {
		struct master *master = master_get(pg);
		resources_t cost = master_chunk_cost(master, true, 1);

		if (!master_admits(master, &cost))
			return false;
		cursor_move_past(&pg->recovery.cursor, item->missing.object);
		object_task_start(pg, item->missing.object);
	}
	return true;
}

/* The first suspect that no task has, unless enough have one. */
static struct object *next_suspect(struct pg *pg)
{
	const struct suspect *suspect;
	uint32_t claimed = 0;

	TAILQ_FOREACH(suspect, &pg->integrity.suspects, link) {
		if (suspect->object->claim && ++claimed == MOST_REPAIRS)
			break;
		if (!suspect->object->claim && can_be_mended(pg, suspect->object))
			return suspect->object;
	}
	return NULL;
}

static void start_repairs(struct pg *pg)
{
	for (struct object *object; (object = next_suspect(pg));) {
		struct master *master = master_get(pg);
		resources_t cost = master_chunk_cost(master, true, 1);

		if (!master_admits(master, &cost))
			return;
		object_task_start(pg, object->key);
	}
}

static void end_job_if_done(struct pg *pg)
{
	const struct master *master = pg->recovery.master;

	if (!master || !LIST_EMPTY(&pg->recovery.tasks) || job_has_work(pg) || job_has_checks(pg) ||
	    pg->trim.running || (master->kind == JOB_TRIM && trim_is_wanted(pg)))
		return;
	if (master->kind == JOB_RECOVERY || master->kind == JOB_BACKFILL)
		log_info("pg " PG_FORMAT " is recovered: %" PRIu64
			 " objects were copied, with %" PRIu64 " bytes",
			 PG_ARG(pg->peering.id), master->done.objects, master->done.bytes);
	master_end(pg, true);
}

static void note_idle(struct pg *pg)
{
	struct pg_service *service = pg->service;
	struct peering_step step = pg_step(service);
	uint32_t unfound = pg->peering.copy.missing.unfound_count;

	peering_note_recovered(&pg->peering, &step);
	pg_flush(pg, NULL);
	pg->recovery.stalled = unfound || pg->recovery.out_of_room;
	FOR_EACH(member, pg->peering.members)
		if (member->backfill.phase != BACKFILL_NOT_NEEDED &&
		    member->backfill.pending.count <= unfound)
			pg->recovery.stalled = false;
	if (pg->peering.clean || pg->peering.wants_pg_temp || unfound)
		io_defer(service->io, &service->report);
}

static void advance_copying(struct pg *pg)
{
	pg->recovery.stalled = false;
	if (!start_objects(pg))
		return;
	/* The primary comes first. */
	if (pg->peering.copy.missing.count == pg->peering.copy.missing.unfound_count)
		FOR_EACH(member, pg->peering.members)
			backfill_task_advance(pg, member);
	if (LIST_EMPTY(&pg->recovery.tasks))
		note_idle(pg);
}

static void advance(struct pg *pg)
{
	struct master *master = pg->recovery.master;
	bool leads = peering_is_done(&pg->peering);

	if (pg->peering.state == PEERING_DELETING && !pg->recovery.removing)
		removal_task_start(pg);
	if (leads)
		integrity_advance(pg);
	if ((master && !master_resume(master)) || !leads)
		return;
	start_repairs(pg);
	if (!pg->peering.clean)
		advance_copying(pg);
	end_job_if_done(pg);
	if (trim_is_due(pg))
		trim_task_start(pg);
	scrub_task_advance(pg);
}

void recovery_run(struct pg_service *service)
{
	struct pg *pg;

	while ((pg = TAILQ_FIRST(&service->recovering))) {
		bool urgent = pg->recovery.urgent;

		TAILQ_REMOVE(&service->recovering, pg, recovery.link);
		pg->recovery.queued = pg->recovery.urgent = false;
		if (urgent && peering_is_done(&pg->peering))
			start_urgent(pg);
		advance(pg);
	}
	io_cancel(service->io, &service->recover);
}

void recovery_drop_all(struct pg *pg)
{
	object_tasks_drop(pg);
	scrub_task_drop(pg);
	integrity_drop(pg);
	master_end(pg, false);
	pg->recovery.cursor.length = pg->trim.early.cursor.length = 0;
	pg->trim.early.done = 0;
	pg->recovery.removing = pg->recovery.stalled = false;
	pg_wake_recovery(pg, false);
}

static void start_over(struct pg *pg)
{
	pg->recovery.cursor.length = 0;
	pg_wake_recovery(pg, true);
	if (pg->recovery.master)
		node_manager_report_soon(pg->service->node_manager);
}

void recovery_note_source(struct pg *pg)
{
	struct missing_set *missing = &pg->peering.copy.missing;

	pg->recovery.sources_changed++;
	if (pg->peering.keeps_strays && peering_is_done(&pg->peering)) {
		pg->integrity.retry_due = true;
		pg_wake_recovery(pg, false);
	}
	if (!missing->unfound_count)
		return;
	MISSING_FOREACH(item, missing)
	missing_set_unfound(missing, item, false);
	start_over(pg);
}

void recovery_follow_map(struct pg *pg)
{
	const osdmap_t *map = pg->service->map;

	if (trim_is_due(pg))
		pg_wake_recovery(pg, false);
	if (!peering_is_done(&pg->peering) ||
	    (!pg->peering.copy.missing.count && !pg->peering.keeps_strays && !job_has_checks(pg)))
		return;

	osd_id_list_t participants = intervals_participants(&pg->peering.intervals);

	FOR_EACH(osd, participants)
		if (osdmap_is_current(map, (incarnation_t){ *osd, map->epoch }))
			recovery_note_source(pg);
	free(participants.items);
	pg_wake_recovery(pg, true);
}

void recovery_retry(struct pg *pg)
{
	if (trim_is_due(pg) || (peering_is_done(&pg->peering) && integrity_scrub_due(pg)))
		pg_wake_recovery(pg, false);
	if (peering_is_done(&pg->peering))
		integrity_review(pg);
	pg->recovery.was_out_of_room = pg->recovery.out_of_room;
	if (!pg->recovery.out_of_room)
		return;
	pg->recovery.out_of_room = false;
	for (struct object *object = object_first(pg); object; object = object_next(object))
		object->lacks_room = false;
	start_over(pg);
}

static void receive_pull(struct pg_service *service, struct pg *pg, incarnation_t from,
			 const pg_pull_t *pull)
{
	if (pg)
		transfer_send(pg, &pull->transfer, (incarnation_list_t){ &from, 1 });
	else
		peers_send(service->peers, from, LANE_RECOVERY, MSG_PG_PUSHED,
			   &(pg_pushed_t){ pull->header, pull->transfer, .result = -ENOENT }, NULL);
}

static void receive_mend(struct pg_service *service, struct pg *pg, incarnation_t from,
			 const pg_mend_t *mend, struct chain *data)
{
	if (pg && pg_has_key(pg, mend->object))
		mend_holder_receive(pg, from, mend, data);
	else
		peers_send(service->peers, from, LANE_RECOVERY, MSG_PG_MENDED,
			   &(pg_mended_t){ mend->header, mend->id, mend->holder, mend->object,
					   -ENOENT, 0 },
			   NULL);
}

void recovery_receive(struct pg_service *service, struct pg *pg, incarnation_t from,
		      struct message *message)
{
	const void *body = message->body;

	if (message->type == MSG_PG_PULL)
		receive_pull(service, pg, from, body);
	else if (message->type == MSG_PG_MEND)
		receive_mend(service, pg, from, body, &message->data);
	if (!pg)
		return;

	bool from_primary = pg->peering.state == PEERING_REPLICA && from.osd == pg_primary(pg).osd;

	if (message->type == MSG_PG_PUSH &&
	    (from_primary || object_task_expects(pg, from, &((const pg_push_t *)body)->transfer)))
		transfer_receive(pg, body, &message->data);
	else if (message->type == MSG_PG_PUSHED)
		object_task_receive_pushed(pg, from, body);
	else if (message->type == MSG_PG_MENDED)
		object_task_receive_mended(pg, from, body, &message->data);
	else if (message->type == MSG_PG_SCRUB && from_primary)
		scrub_reader_start(pg, body);
	else if (message->type == MSG_PG_SCRUBBED)
		scrub_task_receive(pg, from, body);
	else if (message->type == MSG_PG_INTEGRITY &&
		 (from_primary || peering_member(&pg->peering, from.osd)))
		integrity_receive(pg, from, &((const pg_integrity_t *)body)->record);
	else if (message->type == MSG_PG_BACKFILL && from_primary)
		backfill_task_receive(pg, body);
	else if (message->type == MSG_PG_BACKFILLED)
		backfill_task_receive_page(pg, from, body);
}
