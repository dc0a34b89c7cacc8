#include "osd/ops/request.h"

#include "common/base/object_key.h"
#include "osd/ops/access.h"
#include "osd/ops/admission.h"
#include "osd/ops/read_repair.h"
#include "osd/ops/replication.h"
#include "osd/ops/snapshots.h"
#include "osd/ops/watchers.h"
#include "osd/ops/watches.h"

static void free_request(struct pg_work *work)
{
	struct request *request = container_of(work, struct request, work);

	execution_free(&request->execution);
	chain_clear(&request->data);
	snapshots_free(request->snaps);
	free(request->kept);
	free(request->op);
	free(request);
}

struct request *request_of_work(struct pg_work *work)
{
	return work->free == free_request && !pg_work_is_stale(work)
		       ? container_of(work, struct request, work)
		       : NULL;
}

static void stop_waiting(struct request *request)
{
	if (!request->waiting)
		return;
	request->waiting = false;
	TAILQ_REMOVE(&request->work.pg->waiting, request, pg_link);
	if (request->object)
		TAILQ_REMOVE(&request->object->queue, request, object_link);
}

static void stop_being_unstable(struct request *request)
{
	struct pg *pg = request->work.pg;

	if (!request->unstable)
		return;
	request->unstable = false;
	TAILQ_REMOVE(&pg->unstable, request, pg_link);
	pg->service->unstable.bytes -= request->growth.bytes;
	pg->service->unstable.index_bytes -= request->growth.index_bytes;
}

/* With a query in flight, it comes back here when that is answered. */
static void end(struct request *request)
{
	stop_waiting(request);
	stop_being_unstable(request);
	if (request->queries)
		return;
	if (request->snaps)
		snapshots_release(request);
	if (request->object)
		object_put(request->object);
	admission_unpin(request->work.pg->service, request->execution.planned_bytes);
	credit_release(&request->credit);
	client_refund_queries(request->client, request->query_cost);
	client_refund(request->client, request->cost);
	pg_work_end(&request->work);
}

/* Asked as late as can be: a client that has the fence's map may have been served since it arrived.
 */
static bool is_blocklisted(const struct request *request)
{
	return osdmap_blocklisting(request->work.pg->service->map, request->client->instance) !=
	       NULL;
}

static void run_steps(struct request *request)
{
	struct execution *execution = &request->execution;

	execution->client = request->client->instance;
	execution->blocklisted = is_blocklisted(request);
	execution->next_counter = request->work.pg->peering.copy.log.head.counter + 1;
	execution->wall_clock_ns = io_wall_clock(request->work.pg->service->io);
	steps_run(execution, request->kind == REQUEST_WRITE);
}

static void reply_when_ready(struct request *request)
{
	struct pg_service *service = request->work.pg->service;
	struct execution *execution = &request->execution;

	if (request->unstable || request->queries)
		return;
	if (request->kind == REQUEST_READ && read_repair_defers(request))
		return;
	if (request->kind == REQUEST_LIST)
		listing_answer(request);
	else if (!request->answered)
		run_steps(request);

	uint64_t now_ns = io_now(service->io);

	if (request->executed_ns)
		latency_note(&service->latency, now_ns - request->executed_ns);
	stages_note_answer(request, now_ns);
	if (!watches_take(request))
		client_reply(request->client, request->op, execution->reply, &execution->output);
	end(request);
}

/* It has executed. If it saw a change that may yet be undone, it waits for the whole log so far. */
static void finish(struct request *request, bool saw_unstable)
{
	struct pg *pg = request->work.pg;

	stop_waiting(request);
	request->needs_counter = pg->peering.copy.log.head.counter;
	if (saw_unstable && request->needs_counter > pg_stable_version(pg).counter) {
		request->unstable = true;
		request->stages.now = STAGE_COMMIT;
		TAILQ_INSERT_TAIL(&pg->unstable, request, pg_link);
		pg->service->unstable.bytes += request->growth.bytes;
		pg->service->unstable.index_bytes += request->growth.index_bytes;
	}
	reply_when_ready(request);
}

static void answer_write(struct request *request, const dup_t *answer)
{
	request->execution.reply = (osd_op_reply_t){ .result = answer->result,
						     .failed_step = answer->failed_step,
						     .version = answer->object_version,
						     .steps = request->execution.reply.steps };
	request->answered = true;
	chain_clear(&request->execution.output);
	finish(request, true);
}

/* A write that fails is logged too, or its resend might succeed after a later one. */
static void log_write(struct request *request)
{
	struct execution *execution = &request->execution;
	struct object *object = request->object;
	const osd_op_t *op = request->op;
	log_entry_t entry = {
		.kind = !execution->mutations.count ? ENTRY_RESULT
			: execution->exists	    ? ENTRY_MODIFY
						    : ENTRY_DELETE,
		.object = object->key,
		.prior_version =
			execution->before.exists ? execution->before.version : (eversion_t){ 0 },
		.request = { request->client->instance, op->tid },
		.oldest_tid = MIN(op->oldest_tid, op->tid),
		.result = execution->reply.result,
		.failed_step = execution->reply.failed_step,
	};
	object_change_t change = { .mtime_ns = op->mtime_ns, .mutations = execution->mutations };

	if (step_concerns_watches(op->steps.items->code))
		change.mtime_ns = execution->before.mtime_ns;
	if (request->snaps)
		snapshots_issue(request, &entry, &change);
	else
		replication_issue(request->work.pg, &entry, object->stored, &change,
				  &execution->output);
	/* Even a failure holds back later reads: if it is undone, its resend may succeed. */
	object->last_write = entry.version;
	request->leaves_no_watchers = !watchers_record(object->stored->xattrs).length;

	dup_t answer = dup_of_entry(&entry);

	if (entry.kind == ENTRY_RESULT)
		answer.object_version = execution->reply.version;
	answer_write(request, &answer);
}

static void on_query_answered(struct store_query *query)
{
	struct request *request = container_of(query, struct step_state, query)->owner;
	struct object *object = request->object;

	if (--request->queries)
		return;
	if (pg_work_is_stale(&request->work)) {
		end(request);
	} else if (request->kind != REQUEST_WRITE) {
		reply_when_ready(request);
	} else if (!read_repair_defers(request)) {
		object->refs++;
		run_steps(request);
		log_write(request);
		requests_run_object(object);
		object_put(object);
	}
}

void request_resume(struct request *request)
{
	struct object *object = request->object;

	request->queries--;
	if (pg_work_is_stale(&request->work)) {
		end(request);
		return;
	}
	object->refs++;
	requests_run_object(object);
	object_put(object);
}

void request_query(struct request *request, uint32_t index)
{
	struct step_state *state = &request->states[index];
	struct store_object *stored = request->object ? request->object->stored : NULL;

	if (request->snaps)
		stored = snapshots_subject(request);
	state->owner = request;
	state->query.done = on_query_answered;
	if (stored)
		request->query_cost += client_charge_query(request->client, stored, &state->query);
	request->queries += !store_query(request->work.pg->service->store, stored, &state->query);
}

/* Pins the object's state: the queries see it as it is now. */
static void start_steps(struct request *request)
{
	for (uint32_t i = 0; i < request->op->steps.count; i++)
		if (steps_plan(&request->execution, i))
			request_query(request, i);
	admission_pin(request->work.pg->service, request->execution.planned_bytes);
}

static void execute_read(struct request *request)
{
	pair_list_t *xattrs = &request->execution.before.xattrs;
	bool unstable = object_is_unstable(request->object);

	start_steps(request);
	if ((unstable || request->queries) && xattrs->count) {
		request->kept = must(codec_clone(&pair_list_codec, xattrs));
		*xattrs = *(pair_list_t *)request->kept;
	}
	finish(request, unstable);
}

/* It waits for room in its client. Here it would hold up the deletes that make room. */
static void turn_away(struct request *request, int why, bool deferred)
{
	client_reply(request->client, request->op,
		     (osd_op_reply_t){ .result = why, .deferred = deferred }, NULL);
	end(request);
}

static int check_space(struct request *request, store_room_t growth)
{
	int err = admission_check_quota(request);

	if (!err)
		err = admission_check_room(request->work.pg, growth, request->confirm_sequence);
	return err && is_blocklisted(request) ? -EBLOCKLISTED : err;
}

/* Returns false if it must wait. With queries in flight it stays first, so the object stands still.
 */
static bool execute_write(struct request *request)
{
	struct pg *pg = request->work.pg;
	request_id_t id = { request->client->instance, request->op->tid };
	store_room_t growth = admission_growth(request);
	const dup_t *answer;

	switch (dups_check(&pg->peering.copy.dups, id, request->op->oldest_tid,
			   pg->service->crowded_with_answers, &answer)) {
	case DUP_ANSWERED:
		answer_write(request, answer);
		return true;
	case DUP_FINISHED:
		end(request);
		return true;
	case DUP_NO_ROOM:
		admission_block(pg);
		return false;
	case DUP_NEW:
		break;
	}

	int err = check_space(request, growth);

	if (err == -EAGAIN)
		return false;
	if (err && err != -EBLOCKLISTED && !request->op->full_try) {
		turn_away(request, err, true);
		return true;
	}
	if (err) {
		request->execution.reply.result = err;
	} else {
		request->growth = growth;
		start_steps(request);
		if (request->queries || read_repair_defers(request))
			return false;
		run_steps(request);
	}
	log_write(request);
	return true;
}

static bool lacks_copies(const struct request *request)
{
	struct peering *p = &request->work.pg->peering;

	if (missing_find(&p->copy.missing, request->object->key))
		return true;
	/* Even the answer to a resend waits, since it says that every copy has the write. */
	return request->kind == REQUEST_WRITE && peering_is_degraded(p, request->object->key);
}

static bool object_admits(struct request *request)
{
	struct object *object = request->object;
	struct pg *pg = request->work.pg;
	bool writes = request->kind == REQUEST_WRITE;
	bool lacking = lacks_copies(request);

	object_hurry(object, lacking, writes);
	if (lacking || (request->damaged && read_repair_holds(request)))
		return false;
	if (!writes && !(client_keeps_up(request->client) && admission_may_pin(pg->service))) {
		admission_block(pg);
		return false;
	}
	return object->stored->loaded && !(writes && object->claim) && snapshots_admit(request);
}

static bool is_orphan(const struct request *request)
{
	return !request->client->connection && request->client->instance;
}

static bool turns_away(struct request *request)
{
	const osd_op_t *op = request->op;

	if (admission_is_out_of_turn(request)) {
		turn_away(request, -EAGAIN, true);
		return true;
	}
	if (!request->object->lacks_room || !admission_needs_room(request) ||
	    !lacks_copies(request))
		return false;
	/* Its failure cannot be logged, so an earlier attempt could still run. */
	turn_away(request, -ENOSPC, !op->full_try || op->attempt > 1);
	return true;
}

/* Returns whether it has left the queue. */
static bool execute(struct request *request)
{
	struct pg *pg = request->work.pg;
	bool writes = request->kind == REQUEST_WRITE;

	if (request->queries)
		return false;
	if (is_orphan(request)) {
		end(request);
		return true;
	}
	if (!request->object && is_blocklisted(request)) {
		client_reply(request->client, request->op,
			     (osd_op_reply_t){ .result = -EBLOCKLISTED }, NULL);
		end(request);
		return true;
	}
	if (request->kind == REQUEST_COMMAND) {
		writes = pg_command_writes(request);
		if (writes && !admission_check(pg, true, 0))
			return false;
		pg_command_run(request);
		request->answered = true;
		finish(request, writes);
		return true;
	}
	if (pg->peering.state != PEERING_ACTIVE)
		return false;
	if (request->object && turns_away(request))
		return true;
	if ((request->object && !object_admits(request)) ||
	    !admission_check(pg, writes, request->confirm_sequence))
		return false;
	if (request->kind == REQUEST_LIST) {
		listing_start(request);
		finish(request, true);
		return true;
	}
	request->executed_ns = io_now(pg->service->io);
	stages_enter(request, STAGE_DISK, request->executed_ns);
	request->execution.before = *request->object->stored;
	if (request->snaps)
		snapshots_show(request);
	if (writes)
		return execute_write(request);
	execute_read(request);
	return true;
}

static bool try_request(struct request *request)
{
	if (execute(request))
		return true;
	stages_note_waiting(request);
	return false;
}

void requests_run_object(struct object *object)
{
	struct request *first;

	while ((first = TAILQ_FIRST(&object->queue)) && try_request(first))
		;

	/* A clone is used, and written, by the requests of its head. */
	if (object->borrowers) {
		struct object *head = object->head;

		head->refs++;
		requests_run_object(head);
		first = object->borrowers ? TAILQ_FIRST(&head->queue) : NULL;
		object_put(head);
	}

	struct object_claim *claim = object->claim;

	if (claim && !claim->is_granted && object->stored->loaded && !(first && first->queries) &&
	    !object_is_unstable(object)) {
		claim->is_granted = true;
		claim->granted(claim);
	}
}

static bool is_first(const struct request *request)
{
	return !request->object || request == TAILQ_FIRST(&request->object->queue);
}

void requests_wake(struct pg *pg)
{
	struct request *request, *next;

	admission_unblock(pg);
	TAILQ_FOREACH_SAFE(request, &pg->waiting, pg_link, next)
		if (is_first(request))
			try_request(request);
}

void requests_shed(struct pg *pg)
{
	struct request *request, *next;

	TAILQ_FOREACH(request, &pg->waiting, pg_link)
		if (++request->waited_seconds > STUCK_SECONDS && credit_is_wanted(&request->credit))
			client_close(request->client);
	TAILQ_FOREACH_SAFE(request, &pg->waiting, pg_link, next)
		if (is_orphan(request) && !request->queries)
			end(request);
}

void requests_wake_blocked(struct pg_service *service)
{
	uint32_t count = 0;
	struct pg *pg;

	/* One that is still blocked goes to the back, and is not tried twice. */
	TAILQ_FOREACH(pg, &service->blocked, blocked_link)
		count++;
	while (count--)
		requests_wake(TAILQ_FIRST(&service->blocked));
}

void requests_note_stable(struct pg *pg)
{
	uint64_t stable = pg_stable_version(pg).counter;
	struct request *request;

	while ((request = TAILQ_FIRST(&pg->unstable)) && request->needs_counter <= stable) {
		stop_being_unstable(request);
		reply_when_ready(request);
	}
	pg_call_waiter(&pg->stable_waiter, stable);
	/* A claim may wait for this. */
	if (!LIST_EMPTY(&pg->recovery.tasks))
		pg_wake_recovery(pg, true);
	if (pg->blocked)
		requests_wake(pg);
}

static void expire_answers(struct pg *pg, uint64_t now_ns)
{
	struct dups *dups = &pg->peering.copy.dups;
	struct request *request;

	TAILQ_FOREACH(request, &pg->waiting, pg_link)
		dups_refresh(dups, (request_id_t){ request->client->instance, request->op->tid },
			     now_ns);
	dups_expire(dups, now_ns, &pg->service->actions);
	pg_flush(pg, NULL);
}

void requests_expire_answers(struct pg_service *service, uint64_t now_ns)
{
	uint64_t answers = 0;

	PG_FOREACH(pg, service)
	{
		expire_answers(pg, now_ns);
		answers += pg->peering.copy.dups.count;
	}
	service->crowded_with_answers =
		answers * DUP_BYTES >= MAX(service->options->osd_memory_target / 8, MIB(8));
}

static void drop(struct request *request)
{
	stages_note_dropped(request);
	end(request);
}

void requests_drop_all(struct pg *pg)
{
	struct request *request, *next;

	TAILQ_FOREACH_SAFE(request, &pg->waiting, pg_link, next)
		drop(request);
	TAILQ_FOREACH_SAFE(request, &pg->unstable, pg_link, next)
		drop(request);
	watches_drop_all(pg);
	for (struct object *object = object_first(pg); object; object = object_next(object))
		object->last_write = (eversion_t){ 0 };
	pg->last_lost = (eversion_t){ 0 };
	pg_call_waiter(&pg->stable_waiter, UINT64_MAX);
	admission_unblock(pg);
}

/* Returns the kind of request, or why it is refused. */
static int check(const struct client *client, const struct pg *pg, const osd_op_t *op,
		 uint32_t data_length)
{
	int kind = steps_classify(op, data_length);
	struct object_name name = { 0 };

	if (kind == REQUEST_READ || kind == REQUEST_WRITE) {
		int err = object_key_parse(op->object, &name);
		uint32_t seed =
			pg_seed_of_hash(object_key_hash(op->object), pg_mapping_of(pg)->pg_count);

		if (err)
			return err;
		if (name.snap != SNAP_HEAD || !pg_id_equal(op->pg, (pg_id_t){ name.pool, seed }))
			return -EINVAL;
		if ((err = snapshots_check(pg, op, kind == REQUEST_WRITE)))
			return err;
	}

	if (kind < 0 || client == pg->service->own_client)
		return kind;
	return access_allows(connection_identity(client->connection), pg->service->map, op, kind,
			     name.nspace)
		       ? kind
		       : -EPERM;
}

void requests_receive(struct client *client, struct message *message)
{
	const osd_op_t *op = message->body;
	struct chain *data = &message->data;
	struct pg *pg = pg_lookup(client->service, op->pg);

	/* The client has yet to see the map that will make it resend. */
	if (!pg || !peering_leads(&pg->peering) ||
	    op->epoch < pg->peering.intervals.same_interval_since)
		return;

	int kind = check(client, pg, op, data->length);

	if (kind < 0) {
		client_reply(client, op,
			     (osd_op_reply_t){ .result = kind, .failed_step = MAX_STEPS }, NULL);
		return;
	}

	struct request *request =
		must(calloc(1, sizeof(*request) + op->steps.count * sizeof(*request->states)));

	pg_work_begin(&request->work, pg, free_request);
	request->client = client;
	request->cost = client_cost(op, data->length);
	request->credit = credit_move(&message->credit);
	credit_raise(&request->credit, request->cost);
	request->op = must(codec_clone(&osd_op_codec, op));
	request->data = *data;
	request->data_bytes = data->length;
	request->stages.now = STAGE_ORDER;
	request->stages.arrived_ns = request->stages.since_ns = io_now(pg->service->io);
	*data = (struct chain){ 0 };
	request->kind = kind;
	request->confirm_sequence = pg->service->leases.sequence + 1;
	request->execution.op = request->op;
	request->execution.input = &request->data;
	request->execution.states = request->states;
	request->waiting = true;
	TAILQ_INSERT_TAIL(&pg->waiting, request, pg_link);
	if (kind == REQUEST_READ || kind == REQUEST_WRITE) {
		request->object = object_get(pg, op->object);
		TAILQ_INSERT_TAIL(&request->object->queue, request, object_link);
	}
	client_charge(client, request->cost);
	if (is_first(request))
		try_request(request);
}
