#include "osd/ops/admission.h"

#include "osd/ops/request.h"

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

bool admission_check(struct pg *pg, bool writes, uint64_t confirm_sequence)
{
	if (pg->peering.state != PEERING_ACTIVE)
		return false;

	struct peering_step step = pg_step(pg->service);
	bool admitted = confirms_reads(pg) ? writes || is_confirmed(pg, confirm_sequence)
					   : is_inside_lease(pg, step.now_ns);

	if (admitted && writes)
		admitted = is_past_prior_bound(pg, &step) && !store_is_busy(pg->service->store);
	if (!admitted)
		admission_block(pg);
	return admitted;
}

int admission_check_room(struct pg *pg, uint64_t growth)
{
	uint64_t room = UINT64_MAX;

	if (!growth)
		return 0;
	FOR_EACH(member, pg->peering.members)
		room = MIN(room, pg_service_room(pg->service, member->who.osd));
	if (growth > room)
		return -ENOSPC;
	/* Each member may have as much on its way to it from the others. */
	if (growth + pg->service->unstable_bytes * pg->peering.members.count <= room)
		return 0;
	admission_block(pg);
	return -EAGAIN;
}

bool admission_may_pin(const struct pg_service *service)
{
	return service->pinned_bytes < service->options->osd_memory_target / 8;
}

static void unblock(struct io_task *task)
{
	requests_wake_blocked(container_of(task, struct pg_service, unblock));
}

void admission_unpin(struct pg_service *service, uint64_t bytes)
{
	service->unblock.run = unblock;
	if (bytes && !admission_may_pin(service))
		io_defer(service->io, &service->unblock);
	service->pinned_bytes -= bytes;
}
