#include "osd/ops/admission.h"

#include "osd/ops/request.h"
#include "osd/ops/snapshots.h"

#define REFUSAL_STANDS_NS SECONDS(60)

enum {
	AMPLE_FACTOR = 64 /* so small a part fits in what a full store has left */
};

void admission_block(struct pg *pg)
{
	if (!pg->blocked)
		TAILQ_INSERT_TAIL(&pg->service->blocked, pg, blocked_link);
	pg->blocked = true;
}

void admission_unblock(struct pg *pg)
{
	if (pg->blocked)
		TAILQ_REMOVE(&pg->service->blocked, pg, blocked_link);
	pg->blocked = false;
	io_timer_stop(pg->service->io, &pg->wait_timer);
}

static bool confirms_reads(const struct pg *pg)
{
	return osdmap_pool(pg->service->map, pg->peering.id.pool)->confirm_reads;
}

/* Asks at once, unless a request that will do is on its way. */
static void want_grant(struct pg_service *service, struct lease_pair *pair, uint64_t sequence)
{
	if (pair->asked_sequence >= sequence)
		return;
	pair->wanted = true;
	io_defer(service->io, &service->renew);
}

/* A grant that was asked for after the read arrived shows, with no clock, that nobody has moved on.
 */
static bool is_confirmed(struct pg *pg, uint64_t sequence)
{
	struct pg_service *service = pg->service;
	bool confirmed = true;

	FOR_EACH(osd, pg_mapping_of(pg)->acting) {
		struct lease_pair *pair = &service->leases.pairs.items[*osd];

		if (*osd != service->self.osd && pair->granted_sequence < sequence) {
			want_grant(service, pair, sequence);
			confirmed = false;
		}
	}
	return confirmed;
}

osd_id_list_t admission_lapsed_grants(const struct pg *pg, uint64_t now_ns)
{
	const struct pg_service *service = pg->service;
	osd_id_list_t lapsed = { 0 };

	FOR_EACH(osd, pg_mapping_of(pg)->acting)
		if (*osd != service->self.osd &&
		    service->leases.pairs.items[*osd].readable_until <= now_ns)
			APPEND(lapsed, *osd);
	return lapsed;
}

static bool is_inside_lease(struct pg *pg, uint64_t now_ns)
{
	struct pg_service *service = pg->service;

	if (now_ns < leases_readable_until(&service->leases, &pg_mapping_of(pg)->acting))
		return true;

	osd_id_list_t lapsed = admission_lapsed_grants(pg, now_ns);

	FOR_EACH(osd, lapsed) {
		struct lease_pair *pair = &service->leases.pairs.items[*osd];

		want_grant(service, pair, pair->granted_sequence + 1);
	}
	free(lapsed.items);
	return false;
}

static void end_wait(struct io_timer *timer)
{
	struct pg *pg = container_of(timer, struct pg, wait_timer);

	requests_wake(pg);
	io_defer(pg->service->io, &pg->service->report);
}

/* Reads need not wait: until something changes, a former primary gives the same answers. */
static bool is_past_prior_bound(struct pg *pg, const struct peering_step *step)
{
	uint64_t bound = peering_prior_readable_until_ub(&pg->peering, step);

	if (!bound)
		return true;
	pg->wait_timer.fire = end_wait;
	io_timer_start(pg->service->io, &pg->wait_timer, bound - step->now_ns);
	return false;
}

/* The requests of a past interval are gone, but what was sent for them is still kept. */
static bool has_room_to_send(const struct pg *pg)
{
	FOR_EACH(member, pg->peering.members)
		if (peers_log_bytes(pg->service->peers, member->who.osd, LANE_DATA) >=
		    pg->service->options->osd_memory_target / 8)
			return false;
	return true;
}

bool admission_check(struct pg *pg, bool writes, uint64_t confirm_sequence)
{
	if (pg->peering.state != PEERING_ACTIVE)
		return false;

	struct peering_step step = pg_step(pg->service);
	bool admitted = confirms_reads(pg) ? writes || is_confirmed(pg, confirm_sequence)
					   : is_inside_lease(pg, step.now_ns);

	if (admitted && writes)
		admitted = is_past_prior_bound(pg, &step) && !store_is_busy(pg->service->store) &&
			   has_room_to_send(pg);
	if (!admitted)
		admission_block(pg);
	return admitted;
}

/* Any OSD may be sending to the same member, so each keeps to an equal part of its room. */
static bool fits(const struct pg_service *service, osd_id_t osd, store_room_t growth)
{
	store_room_t room = pg_service_room(service, osd);

	return growth.bytes * service->up_osds <= room.bytes &&
	       growth.index_bytes * service->up_osds <= room.index_bytes;
}

/* The first member that has no room for it, or NO_OSD. */
static osd_id_t find_too_full(const struct pg *pg, store_room_t growth)
{
	FOR_EACH(member, pg->peering.members)
		if (!fits(pg->service, member->who.osd, growth))
			return member->who.osd;
	return NO_OSD;
}

int admission_check_room(struct pg *pg, store_room_t growth, uint64_t confirm_sequence)
{
	struct pg_service *service = pg->service;
	store_room_t all = { .bytes = growth.bytes + service->unstable.bytes,
			     .index_bytes = growth.index_bytes + service->unstable.index_bytes };
	store_room_t ample = { .bytes = all.bytes * AMPLE_FACTOR,
			       .index_bytes = all.index_bytes * AMPLE_FACTOR };

	if (!growth.bytes || find_too_full(pg, ample) == NO_OSD)
		return 0;
	/* It is close, so it takes figures that are newer than the request. Grants bring them. */
	if (is_confirmed(pg, confirm_sequence)) {
		if (find_too_full(pg, all) == NO_OSD)
			return 0;

		osd_id_t too_full = find_too_full(pg, growth);

		if (too_full != NO_OSD) {
			service->refusal.osd = too_full;
			service->refusal.growth = growth;
			service->refusal.until_ns = io_now(service->io) + REFUSAL_STANDS_NS;
			io_defer(service->io, &service->report);
			return -ENOSPC;
		}
	}
	admission_block(pg);
	return -EAGAIN;
}

/* Whether the step can add to what a quota counts, or to the omap and xattrs, which it does not. */
static bool enlarges(const op_step_t *step, const struct store_object *object)
{
	switch (step->code) {
	case STEP_CREATE:
		return !object->exists;
	case STEP_WRITE:
	case STEP_WRITE_FULL:
		return !object->exists || step->offset + step->data_length > object->size;
	case STEP_WRITE_SAME:
		return !object->exists || step->offset + step->length > object->size;
	case STEP_TRUNCATE:
		return object->exists && step->offset > object->size;
	case STEP_APPEND:
	case STEP_SET_XATTR:
	case STEP_OMAP_SET:
	case STEP_CALL_WRITING:
	case STEP_ROLLBACK:
		return true;
	default:
		return false;
	}
}

store_room_t admission_growth(const struct request *request)
{
	const struct store_object *object = request->object->stored;
	store_room_t growth = { .bytes = steps_growth(request->op),
				.index_bytes = steps_index_growth(request->op) };

	/* Even a write of no bytes makes an object. */
	FOR_EACH(step, request->op->steps)
		if (!growth.bytes && !object->exists && enlarges(step, object))
			growth.bytes = BLOCK_BYTES;
	if (request->snaps)
		snapshots_add_growth(request, &growth);
	return growth;
}

int admission_check_quota(const struct request *request)
{
	const struct pg *pg = request->work.pg;
	const osd_op_t *op = request->op;

	if (!osdmap_pool(pg->service->map, pg->peering.id.pool)->quota.reached ||
	    step_concerns_watches(op->steps.items->code))
		return 0;
	if (request->snaps && snapshots_add_clone(request))
		return -EDQUOT;
	FOR_EACH(step, op->steps)
		if (enlarges(step, request->object->stored))
			return -EDQUOT;
	/* As in librados, an overwrite passes only if it asked to try. */
	return steps_growth(op) && !op->full_try ? -EDQUOT : 0;
}

static bool is_logged(const struct request *request, uint64_t tid)
{
	const dup_t *answer;
	enum dup_verdict verdict =
		dups_check(&request->work.pg->peering.copy.dups,
			   (request_id_t){ request->client->instance, tid }, 0, false, &answer);

	return verdict == DUP_ANSWERED || verdict == DUP_FINISHED;
}

bool admission_needs_room(const struct request *request)
{
	return request->kind == REQUEST_WRITE && steps_growth(request->op) &&
	       !is_logged(request, request->op->tid);
}

bool admission_is_out_of_turn(const struct request *request)
{
	return request->op->after_tid && !is_logged(request, request->op->after_tid);
}

bool admission_refusal_stands(const struct pg_service *service)
{
	return io_now(service->io) < service->refusal.until_ns &&
	       !fits(service, service->refusal.osd, service->refusal.growth);
}

bool admission_may_pin(const struct pg_service *service)
{
	return service->pinned_bytes < service->options->osd_memory_target / 8;
}

void admission_pin(struct pg_service *service, uint64_t bytes)
{
	service->pinned_bytes += bytes;
	if (bytes && !admission_may_pin(service))
		io_defer(service->io, &service->make_room);
}

void admission_unpin(struct pg_service *service, uint64_t bytes)
{
	if (bytes && !admission_may_pin(service))
		io_defer(service->io, &service->unblock);
	service->pinned_bytes -= bytes;
}
