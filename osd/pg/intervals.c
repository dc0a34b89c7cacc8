#include "osd/pg/intervals.h"

/* Judges the interval that ends with `last`, by that map. */
static struct past_interval close_interval(const struct intervals *intervals,
					   const struct pg_mapping *mapping, const osdmap_t *last)
{
	struct past_interval past = { .first = intervals->same_interval_since,
				      .last = last->epoch,
				      .up = mapping->up };

	FOR_EACH(osd, mapping->acting) {
		const osd_info_t *info = osdmap_osd(last, *osd);

		past.acting.items[past.acting.count++] =
			(participant_t){ { *osd, info->up_from }, info->store_id };
	}

	/* A primary activates only after a map has shown its up_thru inside the interval. */
	const osd_info_t *primary = osdmap_osd(last, mapping->acting.items[0]);

	past.maybe_went_rw = mapping->acting.count >= mapping->min_size &&
			     (intervals->began_earlier || primary->up_thru >= past.first);
	return past;
}

bool intervals_advance(struct intervals *intervals, pg_id_t pg, const osdmap_t *previous,
		       const osdmap_t *map)
{
	struct pg_mapping before = intervals->mapping;

	if (!pg_mapping_update(&intervals->mapping, map, pg) && previous)
		return false;
	if (previous) {
		if (before.acting.count)
			APPEND(intervals->past, close_interval(intervals, &before, previous));
		intervals->began_earlier = false;
	} else {
		const pool_info_t *pool = osdmap_pool(map, pg.pool);

		intervals->past.count = 0;
		intervals->began_earlier = pool && pool->created < map->epoch;
	}
	intervals->same_interval_since = map->epoch;
	return true;
}

void intervals_forget_before(struct intervals *intervals, epoch_t epoch)
{
	uint32_t kept = 0;

	FOR_EACH(past, intervals->past)
		if (past->last >= epoch)
			intervals->past.items[kept++] = *past;
	intervals->past.count = kept;
}

void intervals_free(struct intervals *intervals)
{
	free(intervals->past.items);
}

void osd_list_add(osd_id_list_t *list, osd_id_t osd)
{
	FOR_EACH(known, *list)
		if (*known == osd)
			return;
	APPEND(*list, osd);
}

osd_id_list_t intervals_participants(const struct intervals *intervals)
{
	osd_id_list_t list = { 0 };

	FOR_EACH(osd, intervals->mapping.acting)
		osd_list_add(&list, *osd);
	FOR_EACH(osd, intervals->mapping.up)
		osd_list_add(&list, *osd);
	for (uint32_t i = intervals->past.count; i-- > 0;) {
		const struct past_interval *past = &intervals->past.items[i];

		FOR_EACH(member, past->acting)
			osd_list_add(&list, member->who.osd);
		FOR_EACH(osd, past->up)
			osd_list_add(&list, *osd);
	}
	return list;
}

/* A later life of the OSD says nothing of this one unless both needed the same store's lock. */
bool holder_is_gone(const participant_t *holder, const osdmap_t *map)
{
	const osd_info_t *osd = osdmap_past_osd(map, holder->who.osd);

	return osd && osd->store_id == holder->store_id &&
	       (osd->up_from > holder->who.up_from || osd_is_dead(osd));
}

static bool has_witness(const struct past_interval *past, const osdmap_t *map)
{
	FOR_EACH(member, past->acting) {
		const osd_info_t *osd = osdmap_osd(map, member->who.osd);

		if (osd && osd->up && osd->store_id == member->store_id)
			return true;
	}
	return false;
}

static void note_lack_of_witness(struct prior_set *prior, const struct past_interval *past,
				 const osdmap_t *map)
{
	bool written_off = true;

	FOR_EACH(member, past->acting) {
		const osd_info_t *osd = osdmap_past_osd(map, member->who.osd);

		if (osd && osd->lost_at > past->last)
			continue;
		osd_list_add(&prior->blocked_by, member->who.osd);
		written_off = false;
	}
	prior->written_off |= written_off;
}

void prior_set_build(struct prior_set *prior, const struct intervals *intervals,
		     epoch_t last_epoch_started, const osdmap_t *map)
{
	prior->blocked_by.count = prior->holders.count = 0;
	prior->written_off = false;
	FOR_EACH(past, intervals->past) {
		const participant_t *primary = &past->acting.items[0];

		if (!past->maybe_went_rw || past->last < last_epoch_started)
			continue;
		if (!has_witness(past, map))
			note_lack_of_witness(prior, past, map);
		/* One that is still up is probed, and answers only after it has left its interval.
		 */
		if (!osdmap_is_current(map, primary->who) && !holder_is_gone(primary, map))
			APPEND(prior->holders, *primary);
	}
}

void prior_set_free(struct prior_set *prior)
{
	free(prior->blocked_by.items);
	free(prior->holders.items);
}
