#include "mon/restore.h"

/* Returns whether the OSD, which remembers up to that epoch, should hand its maps back. */
static bool hear(struct restore *restore, const osdmap_t *map, osd_id_t osd, epoch_t remembered)
{
	if (remembered <= map->epoch) {
		restore->heard[osd / 8] |= 1U << osd % 8;
		restore->witnessed |= remembered > 0;
	}
	return remembered > MAX(map->epoch, restore->offer ? restore->offer->newest : 0);
}

enum welcome_hindrance restore_judge_hello(struct restore *restore, const struct state *state,
					   osd_id_t osd, const mon_hello_t *hello)
{
	const osdmap_t *map = state->map;

	if (osd == NO_OSD)
		return state->restoring && hello->have > map->epoch ? HINDRANCE_RESTORING
								    : HINDRANCE_NONE;
	if (state->restoring)
		return hear(restore, map, osd, hello->remembered) ? HINDRANCE_WANTS_MAPS
								  : HINDRANCE_RESTORING;
	/* The monitors have gone back in time, and by their map the OSD might drop its pools. */
	if (hello->remembered > map->epoch)
		return HINDRANCE_OUTDATED;
	return restore_disowns(map, hello) ? HINDRANCE_DISOWNED : HINDRANCE_NONE;
}

int restore_take_offer(struct restore *restore, const osdmap_t *map, const mon_maps_t *history)
{
	struct state trial;

	if (history->newest <= MAX(map->epoch, restore->offer ? restore->offer->newest : 0))
		return 0;
	state_init(&trial);
	bool valid = !state_apply(&trial,
				  &(state_change_t){ .history = { (mon_maps_t *)history, 1 } }) &&
		     memcmp(&trial.map->cluster.fsid, &map->cluster.fsid, sizeof(guid_t)) == 0 &&
		     history->newest < UINT32_MAX / 2;

	state_free(&trial);
	if (!valid)
		return -EBADMSG;
	free(restore->offer);
	restore->offer = must(codec_clone(&mon_maps_codec, history));
	return 0;
}

bool restore_awaits(const struct restore *restore, const osd_info_t *osd)
{
	return (osd->up || osd->in) && !(restore->heard[osd->osd / 8] & 1U << osd->osd % 8);
}

/* OSDs that were given up on may return, with ids of pools and snapshots that must stay unused. */
static void skip_ids(const osdmap_t *map, osdmap_increment_t *step)
{
	step->cluster.last_pool += RESTORE_MARGIN;
	FOR_EACH(pool, map->pools) {
		APPEND(step->pools, *pool);
		step->pools.items[step->pools.count - 1].snaps.seq += RESTORE_MARGIN;
	}
}

static mon_maps_t *with_margin(const struct state *state, bool given_up)
{
	osdmap_increment_t step = { .epoch = state->map->epoch, .cluster = state->map->cluster };
	struct builder full = { 0 }, *steps = must(calloc(RESTORE_MARGIN, sizeof(*steps)));
	mon_maps_t history = { .oldest = state->oldest->epoch,
			       .newest = state->map->epoch + RESTORE_MARGIN,
			       .full = must_encode(&osdmap_codec, state->oldest, &full) };

	/* Before the first trim, the oldest is the empty map, which has no encoding. */
	if (!history.oldest)
		history.full = (bytes_t){ 0 };
	FOR_EACH(increment, state->increments)
		APPEND(history.increments, *increment);
	step.cluster.restored_at = state->map->epoch + 1;
	if (given_up)
		skip_ids(state->map, &step);
	for (int i = 0; i < RESTORE_MARGIN; i++) {
		step.epoch++;
		APPEND(history.increments, must_encode(&osdmap_increment_codec, &step, &steps[i]));
		step.pools.count = 0;
	}
	mon_maps_t *whole = must(codec_clone(&mon_maps_codec, &history));

	for (int i = 0; i < RESTORE_MARGIN; i++)
		builder_free(&steps[i]);
	free(steps);
	free(step.pools.items);
	free(history.increments.items);
	builder_free(&full);
	return whole;
}

static bool has_heard_enough(const struct restore *restore, const osdmap_t *map)
{
	FOR_EACH(osd, map->osds)
		if (restore_awaits(restore, osd))
			return false;
	return restore->witnessed;
}

void *restore_decide(struct restore *restore, const struct state *state, state_change_t *change)
{
	mon_maps_t *history = restore->offer;

	restore->offer = NULL;
	if (!history) {
		if (!restore->given_up && !has_heard_enough(restore, state->map))
			return NULL;
		history = with_margin(state, restore->given_up);
		change->restored = true;
	}
	change->history = (mon_maps_list_t){ history, 1 };
	return history;
}
