#include "osd/pg/choose.h"

struct probe *probe_of(const struct probes *probes, osd_id_t osd)
{
	FOR_EACH(probe, *probes)
		if (probe->who.osd == osd)
			return probe;
	return NULL;
}

/* A full tie goes to the earlier probe, so the present primary stays and pg_temp settles. */
static bool is_better_authority(const pg_info_t *a, const pg_info_t *b)
{
	int order = eversion_compare(a->last_update, b->last_update);

	if (!order)
		order = eversion_compare(b->log_tail, a->log_tail);
	return order ? order > 0 : !a->missing_count && b->missing_count;
}

const struct probe *choose_authority(const struct probes *probes, epoch_t last_epoch_started)
{
	const struct probe *best = NULL;

	FOR_EACH(probe, *probes)
		if (probe->info->complete)
			last_epoch_started =
				MAX(last_epoch_started, probe->info->last_epoch_started);
	FOR_EACH(probe, *probes) {
		/* An older copy's log can be longer, by entries that a later activation dropped. */
		if (!probe->info->complete || probe->info->last_epoch_started < last_epoch_started)
			continue;
		if (!best || is_better_authority(probe->info, best->info))
			best = probe;
	}
	return best;
}

bool log_reaches(const pg_info_t *copy, eversion_t tail)
{
	return eversion_compare(copy->last_update, tail) >= 0;
}

static bool is_usable(const struct probe *probe, eversion_t tail)
{
	return probe->info->complete && log_reaches(probe->info, tail);
}

/* Writes wait for every member, so one that took part in the latest interval has them all. */
bool copy_is_whole(const pg_info_t *copy, const pg_info_t *authority)
{
	int order = eversion_compare(copy->last_update, authority->last_update);
	bool took_part = MAX(copy->last_epoch_started, copy->last_update.epoch) >=
			 authority->last_epoch_started;

	return copy->complete && !copy->missing_count && (!order || (order < 0 && took_part));
}

struct choice {
	struct osd_set acting;
	uint32_t size;
	eversion_t tail; /* of the primary's log, which the others are brought up from */
	struct osd_set lagging;
	const pg_info_t *whole_by; /* if only whole copies will do, the authority */
};

static bool can_add(const struct choice *choice, const struct probe *probe)
{
	return choice->acting.count < choice->size && is_usable(probe, choice->tail) &&
	       !osd_set_has(&choice->acting, probe->who.osd) &&
	       !osd_set_has(&choice->lagging, probe->who.osd) &&
	       (!choice->whole_by || copy_is_whole(probe->info, choice->whole_by));
}

static void add_usable(struct choice *choice, const struct probes *probes,
		       const struct osd_set *set)
{
	FOR_EACH(osd, *set)
		if (can_add(choice, probe_of(probes, *osd)))
			choice->acting.items[choice->acting.count++] = *osd;
}

static bool add_newest_stray(struct choice *choice, const struct probes *probes)
{
	const struct probe *newest = NULL;

	FOR_EACH(probe, *probes)
		if (can_add(choice, probe) &&
		    (!newest ||
		     eversion_compare(probe->info->last_update, newest->info->last_update) > 0))
			newest = probe;
	if (newest)
		choice->acting.items[choice->acting.count++] = newest->who.osd;
	return newest != NULL;
}

static uint64_t lag_of(const struct probe *probe, const struct probe *authority)
{
	uint64_t head = authority->info->last_update.counter;

	return head - MIN(probe->info->last_update.counter, head) + probe->info->missing_count;
}

/* Measured from the best copy, so that the choice does not depend on who is the primary now. */
static struct osd_set find_lagging(const struct probes *probes, const struct probe *authority,
				   const struct osd_set *up, uint64_t far_behind)
{
	struct osd_set lagging = { 0 };
	uint64_t least = UINT64_MAX;

	FOR_EACH(probe, *probes)
		if (is_usable(probe, authority->info->log_tail))
			least = MIN(least, lag_of(probe, authority));
	FOR_EACH(osd, *up)
		if (far_behind && lag_of(probe_of(probes, *osd), authority) >= least + far_behind)
			lagging.items[lagging.count++] = *osd;
	return lagging;
}

static uint32_t count_whole(const struct probes *probes, const struct probe *authority)
{
	uint32_t count = 0;

	FOR_EACH(probe, *probes)
		count += is_usable(probe, authority->info->log_tail) &&
			 copy_is_whole(probe->info, authority->info);
	return count;
}

struct osd_set choose_acting(const struct probes *probes, const struct probe *authority,
			     const struct pg_mapping *mapping, uint64_t far_behind)
{
	const struct probe *primary = probe_of(probes, osd_set_primary(&mapping->up));
	struct choice choice = { .size = mapping->size, .tail = authority->info->log_tail };

	/* A move must not trade a whole copy for one that has yet to be filled. */
	if (count_whole(probes, authority) >= mapping->size)
		choice.whole_by = authority->info;
	else
		choice.lagging = find_lagging(probes, authority, &mapping->up, far_behind);
	if (!primary || !can_add(&choice, primary))
		primary = authority;
	choice.acting = (struct osd_set){ 1, { primary->who.osd } };
	choice.tail = primary->info->log_tail;
	add_usable(&choice, probes, &mapping->up);
	add_usable(&choice, probes, &mapping->acting);
	while (add_newest_stray(&choice, probes))
		;
	/* Serving at all comes before serving quickly. */
	choice.size = mapping->min_size;
	choice.lagging.count = 0;
	choice.whole_by = NULL;
	add_usable(&choice, probes, &mapping->up);
	return choice.acting;
}
