#include "mon/restore.h"

/*
 * Orders histories. Along one, neither number falls. Monitors that went back in time go on making
 * epochs, and so come to pass an OSD's; but they still lack its pools.
 */
static uint64_t progress(uint32_t last_pool, epoch_t epoch)
{
	return (uint64_t)last_pool << 32 | epoch;
}

static uint64_t progress_of(const osdmap_t *map)
{
	return progress(map->cluster.last_pool, map->epoch);
}

static uint64_t furthest(const struct restore *restore, const osdmap_t *map)
{
	return restore->offer ? restore->offer_progress : progress_of(map);
}

/* Returns whether the OSD should hand its maps back. */
static bool hear(struct restore *restore, const osdmap_t *map, osd_id_t osd,
		 const mon_hello_t *hello)
{
	uint64_t remembered = progress(hello->last_pool, hello->remembered);

	if (remembered <= progress_of(map)) {
		restore->heard[osd / 8] |= 1U << osd % 8;
		restore->witnessed |= remembered > 0;
	}
	return remembered > furthest(restore, map);
}

enum welcome_hindrance restore_judge_hello(struct restore *restore, const struct state *state,
					   osd_id_t osd, const mon_hello_t *hello)
{
	const osdmap_t *map = state->map;

	if (osd == NO_OSD)
		return state->restoring && hello->have > map->epoch ? HINDRANCE_RESTORING
								    : HINDRANCE_NONE;
	if (state->restoring)
		return hear(restore, map, osd, hello) ? HINDRANCE_WANTS_MAPS : HINDRANCE_RESTORING;
	/* The monitors have gone back in time, and by their map the OSD might drop its pools. */
	if (hello->remembered > map->epoch || hello->last_pool > map->cluster.last_pool)
		return HINDRANCE_OUTDATED;
	return restore_disowns(map, hello) ? HINDRANCE_DISOWNED : HINDRANCE_NONE;
}

int restore_take_offer(struct restore *restore, const osdmap_t *map, const mon_maps_t *history)
{
	struct state trial;

	state_init(&trial);
	bool valid = !state_apply(&trial,
				  &(state_change_t){ .history = { (mon_maps_t *)history, 1 } }) &&
		     memcmp(&trial.map->cluster.fsid, &map->cluster.fsid, sizeof(guid_t)) == 0 &&
		     MAX(trial.map->epoch, trial.map->cluster.last_pool) < UINT32_MAX / 2;
	uint64_t offered = progress_of(trial.map);

	state_free(&trial);
	if (!valid)
		return -EBADMSG;
	if (offered <= furthest(restore, map))
		return 0;
	restore->offer_progress = offered;
	free(restore->offer);
	restore->offer = must(codec_clone(&mon_maps_codec, history));
	return 0;
}

bool restore_awaits(const struct restore *restore, const osd_info_t *osd)
{
	return (osd->up || osd->in) && !(restore->heard[osd->osd / 8] & 1U << osd->osd % 8);
}

/* A store may hold ids of pools and snapshots from maps that nobody handed back. */
static void skip_ids(const osdmap_t *map, osdmap_increment_t *step)
{
	step->cluster.last_pool += RESTORE_MARGIN;
	FOR_EACH(pool, map->pools) {
		APPEND(step->pools, *pool);
		step->pools.items[step->pools.count - 1].snaps.seq += RESTORE_MARGIN;
	}
}

static mon_maps_t *with_margin(const struct state *state)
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

/* Whoever restores is given client.admin's key. Without that, any administrator's may be theirs. */
static bool is_way_in(const struct state *state, const key_record_t *key)
{
	const key_record_t *admin = keys_find(state->keys, bytes_of_string("client.admin"));

	return admin && key_is_administrator(admin) ? key == admin : key_is_administrator(key);
}

/* One that has to stay gets a new serial, or the OSDs would refuse its tickets. */
static void end_key(const struct state *state, uint64_t serial, epoch_t epoch,
		    key_record_list_t *edits)
{
	FOR_EACH(key, *state->keys) {
		if (key->serial != serial)
			continue;
		key_record_t edit = { .entity = key->entity };

		if (is_way_in(state, key)) {
			edit = *key;
			edit.serial = mix64(serial + epoch) | 1;
			edit.since = epoch;
		}
		APPEND(*edits, edit);
	}
}

/* The keys are as old as the backup, but the maps name those that have ended since. */
static key_record_list_t revoked_keys(const struct state *state, const mon_maps_t *history)
{
	struct arena *arena = must(arena_new());
	key_record_list_t edits = { 0 };
	osdmap_t *oldest;

	if (history->full.length && !osdmap_decode(history->full, &oldest)) {
		FOR_EACH(revocation, oldest->revocations)
			end_key(state, revocation->serial, history->newest, &edits);
		free(oldest);
	}
	FOR_EACH(encoded, history->increments) {
		osdmap_increment_t increment = { 0 };

		arena_clear(arena);
		if (!codec_decode(&osdmap_increment_codec, *encoded, arena, &increment))
			FOR_EACH(serial, increment.revoked)
				end_key(state, *serial, history->newest, &edits);
	}
	arena_free(arena);
	return edits;
}

void *restore_decide(struct restore *restore, const struct state *state, state_change_t *change)
{
	state_change_t step = { .history = { restore->offer, 1 } };

	/* A command's keys go first, in a change of their own. */
	if (change->key_edits.count ||
	    (!restore->offer && !restore->given_up && !has_heard_enough(restore, state->map)))
		return NULL;
	change->restored = !restore->offer;
	if (change->restored)
		step.history.items = with_margin(state);
	else
		step.key_edits = revoked_keys(state, restore->offer);
	restore->offer = NULL;
	state_change_t *whole = must(codec_clone(&state_change_codec, &step));

	free(step.history.items);
	free(step.key_edits.items);
	change->history = whole->history;
	change->key_edits = whole->key_edits;
	return whole;
}
