/*
 * Recovers one object, which takes no write meanwhile. If the primary lacks it, it pulls it: a
 * source is anybody whose stored version is the one needed, so they are simply asked in turn. Then
 * it mends it, if it is a suspect, and pushes it to every member that lacks it.
 */
#include "common/base/log.h"
#include "osd/ops/admission.h"
#include "osd/pg/delta.h"
#include "osd/recovery/mend.h"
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
	uint64_t patience_ns;	/* with the present source */
	uint64_t pushing_bytes; /* its part of the service's */
	delta_t delta;
	bool copies_whole; /* a target did not have the base of its delta */
	copy_cursor_t *cursor;
	/* Of the blocks at the cursor: how many sources have them damaged, and what all of those
	 * do. */
	uint32_t refusals;
	byte_range_t damaged;
	uint32_t lost; /* bytes that the next chunk may bring as damaged */
	struct mend mend;
	struct paced_step step;
	LIST_ENTRY(object_task) link;
};

static void free_task(struct pg_work *work)
{
	struct object_task *task = container_of(work, struct object_task, work);

	mend_clear(&task->mend);
	free(task->cursor);
	free(task->peers.items);
	free(task);
}

static struct master *master_of(const struct object_task *task)
{
	return task->work.pg->recovery.master;
}

static struct gauge *network_gauge(const struct object_task *task)
{
	return &task->work.pg->service->node_manager->capacity.network;
}

static uint32_t copies_of(const struct object_task *task)
{
	return task->pulling ? 1 : task->peers.count;
}

/* The chunk has arrived, or is given up. */
static void end_chunk(struct object_task *task, uint64_t bytes)
{
	resources_t used = { { 1, bytes, bytes * copies_of(task) } };

	task->unanswered = 0;
	gauge_end(network_gauge(task), io_now(task->work.pg->service->io),
		  used.of[RESOURCE_NETWORK_BYTES]);
	master_settle(master_of(task), &task->step, &used);
}

static void set_pushing(struct object_task *task, uint64_t bytes)
{
	task->work.pg->service->pushing_bytes += bytes - task->pushing_bytes;
	task->pushing_bytes = bytes;
}

static void end_task(struct object_task *task)
{
	struct pg *pg = task->work.pg;
	struct object *object = task->object;

	if (task->unanswered)
		end_chunk(task, 0);
	master_settle(master_of(task), &task->step, &(resources_t){ 0 });
	set_pushing(task, 0);
	LIST_REMOVE(task, link);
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

/*
 * A full primary pulls what a read waits for. And even a delete needs every member to have the
 * object first, or undoing it could find no copy left. For these a full OSD takes it into its
 * reserve.
 */
static bool takes_reserve(const struct object_task *task)
{
	const struct object *object = task->object;
	const struct request *first =
		TAILQ_FIRST(&(object->borrowers ? object->head : object)->queue);

	return first && (task->pulling || first->kind == REQUEST_WRITE) &&
	       !admission_needs_room(first);
}

static void send_for_chunk(struct paced_step *step)
{
	struct object_task *task = container_of(step, struct object_task, step);
	struct pg *pg = task->work.pg;
	struct pg_service *service = pg->service;
	pg_pull_t pull = { recovery_header(pg),
			   { task->transfer_id, task->object->key, task->version, *task->cursor,
			     (uint32_t)step->cost.of[RESOURCE_MEMORY], task->delta, task->lost,
			     takes_reserve(task) } };

	task->unanswered = copies_of(task);
	gauge_begin(network_gauge(task), io_now(service->io));
	if (!task->pulling)
		transfer_send(pg, &pull.transfer, task->peers);
	else if (source_of(task).osd == service->self.osd)
		transfer_send(pg, &pull.transfer, (incarnation_list_t){ &service->self, 1 });
	else
		peers_send(service->peers, source_of(task), LANE_RECOVERY, MSG_PG_PULL, &pull,
			   NULL);
}

static bool is_awaited(const struct object_task *task)
{
	return object_is_awaited(task->object);
}

/* If it must wait for its grant, it keeps the cursor, so preemption has nothing copied twice. */
static void request_chunk(struct object_task *task)
{
	struct master *master = master_of(task);
	resources_t cost = master_chunk_cost(master, !task->cursor->begun, copies_of(task));

	if (is_awaited(task)) {
		cost.of[RESOURCE_MEMORY] = task->work.pg->service->options->osd_recovery_max_chunk;
		master_force(master, &task->step, &cost);
	}
	if (task->step.state == STEP_IS_RUNNING || master_request(master, &task->step, &cost))
		send_for_chunk(&task->step);
}

static void go_on_from(struct object_task *task, const copy_cursor_t *cursor)
{
	task->refusals = task->lost = 0;
	free(task->cursor);
	task->cursor = must(codec_clone(&copy_cursor_codec, cursor));
	request_chunk(task);
}

/* A new id, so that nothing more is taken from an earlier source. */
static void start_transfer(struct object_task *task)
{
	if (task->unanswered)
		end_chunk(task, 0);
	task->transfer_id = ++task->work.pg->service->transfers_started;
	go_on_from(task, &(copy_cursor_t){ 0 });
}

static delta_t delta_for(const struct object_task *task, const struct missing_set *set)
{
	const struct missing_item *item = missing_find(set, task->object->key);

	if (!item || task->copies_whole)
		return (delta_t){ 0 };
	return delta_between(&task->work.pg->peering.copy.log, item->missing.have, task->version);
}

static bool lacks(const struct pg_member *member, bytes_t key)
{
	return missing_find(&member->missing, key) ||
	       (member->backfill.phase == BACKFILL_COPYING &&
		missing_find(&member->backfill.pending, key));
}

/*
 * Backfill stops first, so that it leaves room for clients' writes, and so does a move that the log
 * serves. The member's figure lacks what is on its way, and any OSD may have as much on its way as
 * this one; parts of objects could fill it. A request is not turned away on that guess.
 */
static bool has_room_for(const struct object *object, const struct pg_member *member)
{
	const struct pg_service *service = object->work.pg->service;
	store_room_t room = pg_service_room(service, member->who.osd);
	uint64_t omap_bytes = store_copy_growth(service->store, object->stored);
	const struct pg_mapping *mapping = pg_mapping_of(object->work.pg);
	bool is_move = mapping->acting.count >= mapping->size &&
		       !osd_set_has(&mapping->acting, member->who.osd);
	bool stops_first = is_move || !missing_find(&member->missing, object->key);
	uint64_t needed = object->stored->size + omap_bytes;

	if (stops_first || !object_is_awaited(object))
		needed += service->pushing_bytes * service->up_osds;
	return needed < (stops_first ? room.backfill_bytes : room.bytes) &&
	       omap_bytes <= room.index_bytes;
}

static void pass_over(struct object_task *task, osd_id_t too_full)
{
	struct pg_recovery *recovery = &task->work.pg->recovery;

	recovery->out_of_room = task->object->lacks_room = true;
	recovery->too_full = too_full;
}

/* Returns whether the task ended. */
static bool stops_pulling_for_room(struct object_task *task)
{
	struct pg *pg = task->work.pg;

	if (!task->version.counter || pg_service_own_room(pg->service).bytes || takes_reserve(task))
		return false;
	pass_over(task, pg->service->self.osd);
	end_task(task);
	return true;
}

static void start_push(struct object_task *task)
{
	struct pg *pg = task->work.pg;
	const struct store_object *stored = task->object->stored;
	osd_id_t too_full = NO_OSD;

	task->pulling = task->object->lacks_room = false;
	task->version = stored->exists ? stored->version : (eversion_t){ 0 };
	task->peers.count = 0;
	set_pushing(task, 0);
	FOR_EACH(member, pg->peering.members) {
		if (!lacks(member, stored->key))
			continue;
		if (stored->exists && !has_room_for(task->object, member) && !takes_reserve(task)) {
			too_full = member->who.osd;
			continue;
		}

		/* A delta goes to one member alone, which can then refuse it and start again. */
		delta_t delta = delta_for(task, &member->missing);

		if (task->peers.count && (delta.base.counter || task->delta.base.counter))
			continue;
		task->delta = delta;
		APPEND(task->peers, member->who);
	}
	if (task->peers.count) {
		set_pushing(task, stored->size + store_copy_growth(pg->service->store, stored));
		start_transfer(task);
		return;
	}
	if (too_full == NO_OSD)
		master_of(task)->done.objects++;
	else
		pass_over(task, too_full);
	end_task(task);
}

/* The blocks exist, so requests and copies wait for them. Returns whether the task ended. */
static bool stops_mending_for_room(struct object_task *task)
{
	if (task->object->repaired != REPAIR_LACKS_ROOM)
		return false;
	pass_over(task, task->work.pg->service->self.osd);
	end_task(task);
	return true;
}

static void push_when_mended(struct mend *mend)
{
	struct object_task *task = container_of(mend, struct object_task, mend);

	if (!stops_mending_for_room(task))
		start_push(task);
}

static void mend_and_push(struct object_task *task)
{
	task->pulling = false;
	if (task->object->suspect)
		mend_start(&task->mend, task->object, push_when_mended);
	else
		start_push(task);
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

/* Makes a source the next to ask, or the last. */
static void move_source(struct object_task *task, osd_id_t osd, bool next)
{
	incarnation_t *all = task->peers.items;
	uint32_t last = task->peers.count - 1;

	for (uint32_t i = 0; i < task->peers.count; i++) {
		incarnation_t source = all[i];

		if (source.osd != osd)
			continue;
		if (next)
			memmove(all + i, all + i + 1, (last - i) * sizeof(*all));
		else
			memmove(all + 1, all, i * sizeof(*all));
		all[next ? last : 0] = source;
		return;
	}
}

static void find_sources(struct object_task *task)
{
	struct pg *pg = task->work.pg;
	osd_id_list_t participants = recovery_possible_holders(pg);

	task->sources_changed = pg->recovery.sources_changed;
	if (!task->version.counter) {
		APPEND(task->peers, pg->service->self);
	} else {
		for (uint32_t i = participants.count; i-- > 0;)
			add_source(task, participants.items[i]);
		move_source(task, master_of(task)->source, true);
		move_source(task, master_of(task)->slow_source, false);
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
		task->delta = delta_for(task, missing);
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

	if (task->object->suspect)
		mend_replace_outvoted(task->object->suspect);

	struct missing_item *item =
		missing_find(&task->work.pg->peering.copy.missing, task->object->key);

	if (task->object->stored->error) {
		service->fail(service, "an object's entry in the index cannot be read");
	} else if (item) {
		task->pulling = true;
		task->version = item->missing.need;
		task->peers.count = 0;
		if (stops_pulling_for_room(task))
			return;
		find_sources(task);
		pull_from_next_source(task);
	} else {
		mend_and_push(task);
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
	struct master *master = master_get(pg);
	resources_t cost = master_chunk_cost(master, true, 1);

	pg_work_begin(&task->work, pg, free_task);
	LIST_INSERT_HEAD(&pg->recovery.tasks, task, link);
	master_force(master, &task->step, &cost);
	task->step.resume = send_for_chunk;
	task->patience_ns = pg->service->options->osd_recovery_source_timeout;
	task->claim.granted = start_copying;
	task->object = object_get(pg, key);
	task->object->claim = &task->claim;
	run_object(task->object);
}

static struct object_task *task_for(struct pg *pg, bytes_t key)
{
	struct object *object = object_find(pg, key);

	return object && object->claim ? container_of(object->claim, struct object_task, claim)
				       : NULL;
}

static struct object_task *task_of(struct pg *pg, const transfer_t *transfer)
{
	struct object_task *task = task_for(pg, transfer->object);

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
		pg_service_use_room(task->work.pg->service, target->osd, task->pushing_bytes);
	}
	/* Another target's window may have opened over it meanwhile. */
	start_push(task);
}

/* No OSD that is up has these blocks. The rest of the object is worth having all the same. */
static void accept_loss(struct object_task *task)
{
	task->lost = task->damaged.length;
	integrity_note_damaged(task->work.pg, (damaged_object_t){ .object = task->object->key,
								  .version = task->version,
								  .blocks = task->damaged,
								  .lost = true });
}

static void push_on_when_mended(struct mend *mend)
{
	struct object_task *task = container_of(mend, struct object_task, mend);

	if (stops_mending_for_room(task))
		return;
	if (task->object->repaired == REPAIR_IMPOSSIBLE)
		accept_loss(task);
	request_chunk(task);
}

/* The copy goes on from its cursor: at the next source, or here once the blocks are repaired. */
static void note_damage(struct object_task *task, byte_range_t damaged)
{
	end_chunk(task, 0);
	integrity_suspect(task->work.pg, task->object->key, damaged);
	if (!task->pulling || !task->refusals++ || damaged.length < task->damaged.length)
		task->damaged = damaged;
	if (!task->pulling) {
		mend_start(&task->mend, task->object, push_on_when_mended);
		return;
	}
	move_source(task, source_of(task).osd, false);
	if (task->refusals >= task->peers.count)
		accept_loss(task);
	request_chunk(task);
}

static void note_failure(struct object_task *task, int error)
{
	struct pg *pg = task->work.pg;

	end_chunk(task, 0);
	if (error == -ESTALE && task->delta.base.counter) {
		task->copies_whole = true;
		task->delta = (delta_t){ 0 };
		start_transfer(task);
		return;
	}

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

static void note_chunk(struct object_task *task, const copy_cursor_t *cursor)
{
	end_chunk(task, cursor->moved);
	master_note_chunk(master_of(task), cursor->moved);
	if (!cursor->finished && task->pulling && stops_pulling_for_room(task))
		return;
	if (!cursor->finished)
		go_on_from(task, cursor);
	else if (task->pulling)
		mend_and_push(task);
	else
		note_pushed(task);
}

/* The other targets go on, since one that has the whole object must not be thought to lack it. */
static void note_no_room(struct object_task *task, osd_id_t osd, const pg_pushed_t *pushed)
{
	if (!task->pulling) {
		pg_service_note_room(task->work.pg->service, osd, pushed->room);
		move_source(task, osd, true);
	}
	if (task->pulling || task->peers.count == 1) {
		pass_over(task, osd);
		end_task(task);
		return;
	}
	task->peers.count--;
	if (!--task->unanswered)
		note_chunk(task, &pushed->transfer.cursor);
}

void object_task_receive_pushed(struct pg *pg, incarnation_t from, const pg_pushed_t *pushed)
{
	struct object_task *task = task_of(pg, &pushed->transfer);

	if (!task || !task->unanswered)
		return;

	bool from_source = task->pulling || from.osd == pg->service->self.osd;

	if (pushed->result == -ENOSPC)
		note_no_room(task, from.osd, pushed);
	else if (pushed->result == -EIO && pushed->damaged.length && from_source)
		note_damage(task, pushed->damaged);
	else if (pushed->result &&
		 (from_source || (pushed->result == -ESTALE && task->delta.base.counter)))
		note_failure(task, pushed->result);
	else if (!pushed->result && !--task->unanswered)
		note_chunk(task, &pushed->transfer.cursor);
}

void object_task_receive_mended(struct pg *pg, incarnation_t from, const pg_mended_t *mended,
				const struct chain *data)
{
	struct object_task *task = task_for(pg, mended->object);

	if (task)
		mend_receive(&task->mend, from, mended, data);
}

/* It stays a source of last resort. Patience doubles, so that slow sources finish too. */
static bool passes_over_slow_source(struct object_task *task)
{
	struct pg_service *service = task->work.pg->service;

	if (!task->unanswered || task->peers.count < 2 ||
	    io_now(service->io) - task->step.began_ns < task->patience_ns)
		return false;
	if (master_of(task)->slow_source != source_of(task).osd)
		log_info("pg " PG_FORMAT ": osd.%d is a slow source, so another is asked",
			 PG_ARG(task->work.pg->peering.id), source_of(task).osd);
	master_of(task)->slow_source = source_of(task).osd;
	move_source(task, source_of(task).osd, false);
	task->patience_ns *= 2;
	return true;
}

void object_tasks_poll(struct pg *pg)
{
	struct object_task *task, *next;

	LIST_FOREACH_SAFE(task, &pg->recovery.tasks, link, next) {
		/* With the last chunk in, the source no longer matters. */
		if (task->pulling && missing_find(&pg->peering.copy.missing, task->object->key) &&
		    (!osdmap_is_current(pg->service->map, source_of(task)) ||
		     passes_over_slow_source(task)))
			pull_from_next_source(task);
		else if (task->mend.object)
			mend_poll(&task->mend);
		else if (!task->claim.is_granted)
			run_object(task->object);
		else if (task->step.state == STEP_IS_WAITING && is_awaited(task))
			request_chunk(task);
	}
}

void object_tasks_drop(struct pg *pg)
{
	struct object_task *task, *next;

	LIST_FOREACH_SAFE(task, &pg->recovery.tasks, link, next)
		end_task(task);
}
