#include "osd/ops/status.h"

#include "osd/ops/admission.h"
#include "osd/ops/integrity.h"

osd_id_list_t pg_might_have_unfound(const struct pg *pg)
{
	osd_id_list_t list = intervals_participants(&pg->peering.intervals);
	uint32_t count = 0;

	FOR_EACH(id, list) {
		const osd_info_t *osd = osdmap_osd(pg->service->map, *id);

		if (osd && !osd->up && osd->lost_at < osd->down_at)
			list.items[count++] = *id;
	}
	list.count = count;
	return list;
}

static void wait_for(pg_stat_t *stat, uint32_t state, osd_id_list_t osds)
{
	stat->state |= state;
	FOR_EACH(osd, osds)
		osd_list_add(&stat->blocked_by, *osd);
	free(osds.items);
}

static uint32_t peering_state_bits(enum peering_state state)
{
	switch (state) {
	case PEERING_DOWN:
		return PG_STATE_DOWN;
	case PEERING_INCOMPLETE:
		return PG_STATE_INCOMPLETE;
	case PEERING_ACTIVATING:
		return PG_STATE_ACTIVATING;
	case PEERING_PEERED:
		return PG_STATE_PEERED;
	case PEERING_ACTIVE:
		return PG_STATE_ACTIVE;
	default:
		return PG_STATE_PEERING;
	}
}

static void add_recovery(struct pg *pg, pg_stat_t *stat)
{
	FOR_EACH(member, pg->peering.members) {
		uint64_t missing = peering_missing_of(&pg->peering, member)->count;

		stat->missing += missing;
		/* A copy that is being filled outside the acting set is one more, not one less. */
		if (missing > member->unacknowledged &&
		    osd_set_has(&pg_mapping_of(pg)->acting, member->who.osd))
			stat->state |= PG_STATE_DEGRADED;
		if (member->backfill.phase != BACKFILL_NOT_NEEDED)
			stat->state |= PG_STATE_BACKFILLING;
	}
	if (stat->missing)
		stat->state |= PG_STATE_RECOVERING;
	if (stat->state & (PG_STATE_RECOVERING | PG_STATE_BACKFILLING) &&
	    (pg->recovery.out_of_room || pg->recovery.was_out_of_room)) {
		stat->state |= PG_STATE_TOOFULL;
		osd_list_add(&stat->blocked_by, pg->recovery.too_full);
	}
	stat->unfound = pg->peering.copy.missing.unfound_count;
	if (stat->unfound)
		wait_for(stat, PG_STATE_UNFOUND, pg_might_have_unfound(pg));
}

static void add_lease(struct pg *pg, pg_stat_t *stat)
{
	struct peering_step step = pg_step(pg->service);
	osd_id_list_t lapsed = admission_lapsed_grants(pg, step.now_ns);

	wait_for(stat, lapsed.count ? PG_STATE_LAGGY : 0, lapsed);
	if (peering_prior_readable_until_ub(&pg->peering, &step))
		stat->state |= PG_STATE_WAIT;
	FOR_EACH(holder, pg->peering.copy.history.prior_readable_down_osds)
		osd_list_add(&stat->blocked_by, holder->who.osd);
}

pg_stat_t pg_status(struct pg *pg)
{
	const struct peering *p = &pg->peering;
	const struct pg_mapping *mapping = pg_mapping_of(pg);
	struct store_pg_usage usage = store_pg_usage(pg->stored);
	pg_stat_t stat = {
		.pg = p->id,
		.state = peering_state_bits(p->state) | (p->clean ? PG_STATE_CLEAN : 0),
		.last_epoch_clean =
			p->clean ? pg->service->map->epoch : p->copy.history.last_epoch_clean,
		.last_update = p->copy.log.head,
		.objects = usage.objects,
		.bytes = usage.bytes,
		.blocked_by = peering_blocked_by(p),
	};

	if (mapping->acting.count < mapping->size)
		stat.state |= PG_STATE_UNDERSIZED | PG_STATE_DEGRADED;
	if (!osd_set_equal(&mapping->acting, &mapping->up))
		stat.state |= PG_STATE_REMAPPED;
	if (peering_is_done(p))
		add_recovery(pg, &stat);
	if (p->state == PEERING_ACTIVE)
		add_lease(pg, &stat);
	integrity_describe(pg, &stat);
	return stat;
}
