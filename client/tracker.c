#include "client/tracker.h"

#include "common/base/crc32c.h"
#include "common/base/object_key.h"

/* A PG that has been used. It stays for as long as its pool, to spare the placement. */
struct target {
	pg_id_t pg;
	struct pg_mapping mapping;
	epoch_t epoch, changed_at; /* of the mapping; of its latest change */
	struct requests requests;  /* in tid order */
	UT_hash_handle hh;
};

/* An object that has requests. */
struct object_queue {
	uint32_t requests, reads_released;
	struct requests held;
	struct requests writes;	     /* all of them, in tid order */
	struct requests out_of_turn; /* deferred until the writes before them are answered */
	UT_hash_handle hh;
	uint8_t key[];
};

void tracker_init(struct tracker *tracker)
{
	*tracker = (struct tracker){ 0 };
	TAILQ_INIT(&tracker->due);
	TAILQ_INIT(&tracker->awaiting_room);
}

#define FREE_TABLE(table)                               \
	do {                                            \
		__typeof__(table) item = (table), next; \
		HASH_CLEAR(hh, table);                  \
		for (; item; item = next) {             \
			next = item->hh.next;           \
			free(item);                     \
		}                                       \
	} while (0)

void tracker_free(struct tracker *tracker)
{
	HASH_CLEAR(hh, tracker->requests);
	FREE_TABLE(tracker->targets);
	FREE_TABLE(tracker->queues);
}

static void clear_due(struct tracker *tracker, struct request *request)
{
	if (request->due)
		TAILQ_REMOVE(&tracker->due, request, link);
	if (request->parked_in)
		TAILQ_REMOVE(request->parked_in, request, link);
	request->due = false;
	request->parked_in = NULL;
}

/* It goes last even if it was due, so that a pass in tid order leaves them in that order. */
static void make_due(struct tracker *tracker, struct request *request)
{
	clear_due(tracker, request);
	if (request->held || (request->osd == NO_OSD && !request->error))
		return;
	request->due = true;
	TAILQ_INSERT_TAIL(&tracker->due, request, link);
}

/* Where a request goes */

static struct target *find_target(struct tracker *tracker, pg_id_t pg)
{
	struct target *target;

	HASH_FIND(hh, tracker->targets, &pg, sizeof(pg), target);
	if (target)
		return target;
	target = calloc(1, sizeof(*target));
	if (!target)
		return NULL;
	target->pg = pg;
	TAILQ_INIT(&target->requests);
	HASH_ADD(hh, tracker->targets, pg, sizeof(pg), target);
	if (target->hh.tbl)
		return target;
	free(target);
	return NULL;
}

static uint32_t seed_of(const struct request *request, const pool_info_t *pool)
{
	if (request->object.length)
		return pg_seed_of_hash(object_key_hash(request->object), pool->pg_count);
	if (request->steps.count && request->steps.items[0].code == STEP_PG_LIST)
		return pg_seed_of_hash(object_key_hash(request->steps.items[0].key),
				       pool->pg_count);
	return request->pg.seed;
}

static void leave_target(struct request *request)
{
	if (request->target && !request->lingers)
		TAILQ_REMOVE(&request->target->requests, request, in_target);
	request->target = NULL;
	request->osd = NO_OSD;
}

/* Pools are numbered in order, so one beyond the last may yet come, and any other is gone. */
static int aim(struct tracker *tracker, struct request *request)
{
	const osdmap_t *map = tracker->map;
	const pool_info_t *pool = osdmap_pool(map, request->pg.pool);

	leave_target(request);
	if (!pool)
		return request->pg.pool > map->cluster.last_pool ? 0 : -ENOENT;

	pg_id_t pg = { pool->id, seed_of(request, pool) };

	if (pg.seed >= pool->pg_count)
		return -ENOENT;

	struct target *target = find_target(tracker, pg);

	if (!target)
		return -ENOMEM;
	if (target->epoch != map->epoch && pg_mapping_update(&target->mapping, map, pg))
		target->changed_at = map->epoch;
	target->epoch = map->epoch;
	if (!request->lingers)
		TAILQ_INSERT_TAIL(&target->requests, request, in_target);
	request->target = target;
	request->osd = osd_set_primary(&target->mapping.acting);
	return 0;
}

static void forget_removed_pools(struct tracker *tracker)
{
	struct target *target, *next;

	HASH_ITER(hh, tracker->targets, target, next) {
		if (!osdmap_pool(tracker->map, target->pg.pool)) {
			/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the table goes last */
			HASH_DEL(tracker->targets, target);
			free(target);
		}
	}
}

void tracker_set_map(struct tracker *tracker, const osdmap_t *map)
{
	/* Over skipped maps the primary may have gone from A to B and back. */
	bool skipped = !tracker->map || map->epoch != tracker->map->epoch + 1;
	bool pool_may_be_gone =
		tracker->map && tracker->map->pools.count + map->cluster.last_pool >
					map->pools.count + tracker->map->cluster.last_pool;

	tracker->map = map;
	for (struct request *request = tracker->requests; request; request = request->hh.next) {
		const struct target *old = request->target;

		if (request->error)
			leave_target(request);
		else
			request->error = aim(tracker, request);
		if (skipped || !old || request->target != old || old->changed_at == map->epoch)
			make_due(tracker, request);
	}
	if (pool_may_be_gone)
		forget_removed_pools(tracker);
}

void tracker_resend(struct tracker *tracker, osd_id_t osd)
{
	for (struct request *request = tracker->requests; request; request = request->hh.next) {
		if (request->sent_to == osd)
			request->sent_to = NO_OSD;
		if (request->osd == osd)
			make_due(tracker, request);
	}
}

/* When a request goes */

static struct object_queue *find_queue(struct tracker *tracker, bytes_t key)
{
	unsigned hash = crc32c(0, key.data, key.length);
	struct object_queue *queue;

	HASH_FIND_BYHASHVALUE(hh, tracker->queues, key.data, key.length, hash, queue);
	if (queue)
		return queue;
	queue = malloc(sizeof(*queue) + key.length);
	if (!queue)
		return NULL;
	*queue = (struct object_queue){ 0 };
	TAILQ_INIT(&queue->held);
	TAILQ_INIT(&queue->writes);
	TAILQ_INIT(&queue->out_of_turn);
	bytes_copy(queue->key, key);
	HASH_ADD_KEYPTR_BYHASHVALUE(hh, tracker->queues, queue->key, key.length, hash, queue);
	if (queue->hh.tbl)
		return queue;
	free(queue);
	return NULL;
}

static bool holds_up_writes(const struct request *request)
{
	return !request->writes && !request->lingers;
}

static void release_held(struct tracker *tracker, struct object_queue *queue)
{
	struct request *request;

	while ((request = TAILQ_FIRST(&queue->held)) &&
	       !(request->writes && queue->reads_released)) {
		TAILQ_REMOVE(&queue->held, request, link);
		request->held = false;
		queue->reads_released += holds_up_writes(request);
		make_due(tracker, request);
	}
}

/* The tid of the latest unanswered write before it on its object, or 0. */
static uint64_t write_before(const struct request *request)
{
	if (!request->queue)
		return 0;

	const struct request *write =
		request->writes ? request : TAILQ_LAST(&request->queue->writes, requests);

	while (write && write->tid >= request->tid)
		write = TAILQ_PREV(write, requests, in_writes);
	return write ? write->tid : 0;
}

static void release_next_in_turn(struct tracker *tracker, struct object_queue *queue)
{
	const struct request *first_write = TAILQ_FIRST(&queue->writes);
	struct request *request, *next;

	TAILQ_FOREACH_SAFE(request, &queue->out_of_turn, link, next)
		if (!first_write || request->tid <= first_write->tid)
			make_due(tracker, request);
}

static void join_queue(struct tracker *tracker, struct request *request)
{
	if (request->writes)
		TAILQ_INSERT_TAIL(&request->queue->writes, request, in_writes);
	request->queue->requests++;
	request->held = true;
	TAILQ_INSERT_TAIL(&request->queue->held, request, link);
	release_held(tracker, request->queue);
}

static void leave_queue(struct tracker *tracker, struct request *request)
{
	struct object_queue *queue = request->queue;

	if (request->held)
		TAILQ_REMOVE(&queue->held, request, link);
	else
		queue->reads_released -= holds_up_writes(request);
	if (request->writes)
		TAILQ_REMOVE(&queue->writes, request, in_writes);
	if (--queue->requests) {
		release_next_in_turn(tracker, queue);
		release_held(tracker, queue);
	} else {
		HASH_DEL(tracker->queues, queue);
		free(queue);
	}
}

static void reset_state(struct request *request, uint64_t tid, uint64_t now_ns)
{
	memset((char *)request + offsetof(struct request, writes), 0,
	       sizeof(*request) - offsetof(struct request, writes));
	request->tid = tid;
	request->submitted_ns = now_ns;
	request->osd = request->sent_to = NO_OSD;
	if (request->object.length)
		request->pg.pool = object_key_pool(request->object);
	FOR_EACH(step, request->steps)
		request->writes |= step->code < STEP_CODES && step_writes(step->code);
	request->lingers = request->steps.count && step_lingers(request->steps.items->code);
}

/* Tids are consecutive, so they are their own hash. */
int tracker_add(struct tracker *tracker, struct request *request, uint64_t now_ns)
{
	reset_state(request, ++tracker->last_tid, now_ns);
	HASH_ADD_BYHASHVALUE(hh, tracker->requests, tid, sizeof(request->tid),
			     (unsigned)request->tid, request);
	if (!request->hh.tbl)
		return -ENOMEM;
	if (request->object.length && !(request->queue = find_queue(tracker, request->object))) {
		HASH_DEL(tracker->requests, request);
		return -ENOMEM;
	}
	if (tracker->map)
		request->error = aim(tracker, request);
	if (request->queue)
		join_queue(tracker, request);
	else
		make_due(tracker, request);
	return 0;
}

void tracker_remove(struct tracker *tracker, struct request *request)
{
	clear_due(tracker, request);
	leave_target(request);
	if (request->queue)
		leave_queue(tracker, request);
	HASH_DEL(tracker->requests, request);
}

struct request *tracker_next(struct tracker *tracker, uint64_t now_ns)
{
	struct request *request = TAILQ_FIRST(&tracker->due);

	if (!request)
		return NULL;
	clear_due(tracker, request);
	/* The OSDs may have forgotten its result by the time it arrives, and would run it again. */
	if (!request->error && request->writes && request->first_sent_ns &&
	    now_ns - request->first_sent_ns > RESULT_RETENTION_NS / 2)
		request->error = -ETIMEDOUT;
	return request;
}

osd_op_t tracker_stamp(struct tracker *tracker, struct request *request, uint64_t now_ns)
{
	const struct target *target = request->target;

	request->attempt++;
	if (!request->first_sent_ns)
		request->first_sent_ns = now_ns;
	request->sent_to = request->osd;
	request->pg = target->pg;
	request->pg_count = target->mapping.pg_count;
	return (osd_op_t){ .epoch = tracker->map->epoch,
			   .tid = request->tid,
			   .oldest_tid = request->lingers ? 0 : TAILQ_FIRST(&target->requests)->tid,
			   .attempt = request->attempt,
			   .pg = request->pg,
			   .object = request->object,
			   .mtime_ns = request->mtime_ns,
			   .steps = request->steps,
			   .snap = request->snap,
			   .after_tid = write_before(request),
			   .full_try = request->full_try };
}

struct request *tracker_match(const struct tracker *tracker, osd_id_t from,
			      const osd_op_reply_t *reply)
{
	struct request *request;

	HASH_FIND_BYHASHVALUE(hh, tracker->requests, &reply->tid, sizeof(reply->tid),
			      (unsigned)reply->tid, request);
	return request && request->sent_to == from && request->attempt == reply->attempt ? request
											 : NULL;
}

void tracker_defer(struct tracker *tracker, struct request *request, int why)
{
	bool has_turn = !write_before(request);

	clear_due(tracker, request);
	request->sent_to = NO_OSD;
	request->first_sent_ns = 0;
	request->deferral = why;
	if (has_turn && why == -EAGAIN) {
		make_due(tracker, request);
		return;
	}
	request->parked_in = has_turn ? &tracker->awaiting_room : &request->queue->out_of_turn;
	TAILQ_INSERT_TAIL(request->parked_in, request, link);
}

void tracker_probe_room(struct tracker *tracker)
{
	if (!TAILQ_EMPTY(&tracker->awaiting_room))
		make_due(tracker, TAILQ_FIRST(&tracker->awaiting_room));
}

/* One at a time, they would never catch up with a program that goes on writing. */
static void resume_pipeline(struct tracker *tracker, struct request *passed)
{
	struct requests *out_of_turn = &passed->queue->out_of_turn;
	const struct request *next = TAILQ_NEXT(passed, in_writes);

	if (next && next->parked_in == out_of_turn)
		while (!TAILQ_EMPTY(out_of_turn))
			make_due(tracker, TAILQ_FIRST(out_of_turn));
}

/* Two for one, so that all soon pass once there is room, and few are sent in vain if not. */
void tracker_finish(struct tracker *tracker, struct request *request)
{
	if (request->deferral == -EAGAIN && request->writes && request->queue)
		resume_pipeline(tracker, request);
	tracker_remove(tracker, request);
	for (int i = 0; i < 2 && request->deferral; i++)
		tracker_probe_room(tracker);
}
