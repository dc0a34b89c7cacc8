#include "osd/ops/read_repair.h"

#include "osd/ops/admission.h"
#include "osd/ops/integrity.h"
#include "osd/ops/request.h"
#include "osd/ops/snapshots.h"

enum {
	MOST_REPAIRS = 16 /* for one request, on a disk that keeps none of them */
};

static void forget_execution(struct request *request)
{
	admission_unpin(request->work.pg->service, request->execution.planned_bytes);
	client_refund_queries(request->client, request->query_cost);
	request->query_cost = 0;
	execution_free(&request->execution);
	memset(request->states, 0, request->op->steps.count * sizeof(*request->states));
	request->execution = (struct execution){ .op = request->op,
						 .input = &request->data,
						 .states = request->states };
	free(request->kept);
	request->kept = NULL;
	request->executed_ns = 0;
	if (request->snaps)
		snapshots_forget_listing(request);
}

/*
 * A read may now see writes that arrived after it. None is its own client's, which waits for the
 * answer before it sends one. A request that has queries in flight must stay first.
 */
static void wait_again(struct request *request)
{
	struct request *first = TAILQ_FIRST(&request->object->queue);

	if (request->waiting)
		return;
	request->waiting = true;
	TAILQ_INSERT_HEAD(&request->work.pg->waiting, request, pg_link);
	if (first && first->queries)
		TAILQ_INSERT_AFTER(&request->object->queue, first, request, object_link);
	else
		TAILQ_INSERT_HEAD(&request->object->queue, request, object_link);
}

static void await_repair(struct request *request, struct object *object, byte_range_t blocks)
{
	struct pg *pg = request->work.pg;

	request->repairs += object->repaired != REPAIR_LACKS_ROOM || !request->repairs;
	request->damaged = object;
	integrity_suspect(pg, object->key, blocks);
	pg_wake_recovery(pg, true);
}

bool read_repair_defers(struct request *request)
{
	struct pg *pg = request->work.pg;
	byte_range_t blocks = { 0 };
	bool failed = request->object->stored->error;

	for (uint32_t i = 0; i < request->op->steps.count; i++) {
		failed |= request->states[i].query.result == -EIO;
		FOR_EACH(damaged, request->states[i].query.damaged)
			blocks = byte_range_join(blocks, *damaged);
	}
	if (!failed)
		return false;

	struct object *object = request->snaps && blocks.length
					? object_find(pg, snapshots_subject(request)->key)
					: request->object;
	bool lost = blocks.length && request->repairs && object->repaired == REPAIR_IMPOSSIBLE;

	if (!lost && blocks.length && request->repairs < MOST_REPAIRS) {
		await_repair(request, object, blocks);
	} else if (!lost && pg_mapping_of(pg)->acting.count > 1) {
		/* This store cannot be trusted any more, so the next primary answers. */
		pg->service->fail(pg->service, blocks.length ? DISK_KEEPS_NO_REPAIR
							     : "the index cannot be read");
		request->damaged = object;
		request->repairs = UINT32_MAX;
	} else {
		request->execution.before.error = -EIO;
		return false;
	}
	forget_execution(request);
	wait_again(request);
	return true;
}

bool read_repair_holds(struct request *request)
{
	const struct object *object = request->damaged;

	if (object->suspect || request->repairs > MOST_REPAIRS ||
	    (object->repaired == REPAIR_LACKS_ROOM && object->lacks_room))
		return true;
	request->damaged = NULL;
	return false;
}
