#include "osd/ops/integrity.h"

#include "common/base/log.h"
#include "common/base/object_key.h"

/* Suspects */

struct suspect *integrity_suspect(struct pg *pg, bytes_t key, byte_range_t blocks)
{
	struct object *object = object_get(pg, key);
	struct suspect *suspect = object->suspect;

	if (suspect) {
		object_put(object);
	} else {
		suspect = object->suspect = NEW(struct suspect);
		suspect->object = object;
		TAILQ_INSERT_TAIL(&pg->integrity.suspects, suspect, link);
	}
	suspect->blocks = byte_range_join(suspect->blocks, blocks);
	pg_wake_recovery(pg, false);
	return suspect;
}

void integrity_release(struct suspect *suspect)
{
	struct object *object = suspect->object;

	TAILQ_REMOVE(&object->work.pg->integrity.suspects, suspect, link);
	object->suspect = NULL;
	free(suspect);
	object_put(object);
}

/* The record */

static void set_damaged(struct pg *pg, damaged_object_list_t list)
{
	damaged_object_list_t *own = &pg->integrity.record.damaged;

	FOR_EACH(damaged, *own)
		free((void *)damaged->object.data);
	free(own->items);
	*own = list;
	pg->peering.keeps_strays = list.count;
}

static void append_copy(damaged_object_list_t *list, damaged_object_t damaged)
{
	damaged.object = bytes_copy(must(malloc(damaged.object.length + 1)), damaged.object);
	APPEND(*list, damaged);
}

/* It leaves out what is no damage any more. `record` may be the PG's own. */
static void adopt(struct pg *pg, integrity_record_t record)
{
	damaged_object_list_t kept = { 0 };

	FOR_EACH(damaged, record.damaged)
		if (kept.count < MAX_DAMAGED_OBJECTS &&
		    (damaged->blocks.length || damaged->differs))
			append_copy(&kept, *damaged);
	set_damaged(pg, kept);
	record.damaged = kept;
	record.requested = MIN(record.requested, SCRUB_DEEP);
	pg->integrity.record = record;
}

static void stage(struct pg *pg)
{
	actions_edit_record(&pg->service->actions, RECORD_INTEGRITY, (bytes_t){ 0 },
			    &integrity_record_codec, &pg->integrity.record);
}

static void store(struct pg *pg)
{
	stage(pg);
	pg_flush(pg, NULL);
}

static void send_record(struct pg *pg, incarnation_t to)
{
	pg_integrity_t message = { pg_interval_header(pg), pg->integrity.record };

	peers_send(pg->service->peers, to, LANE_DATA, MSG_PG_INTEGRITY, &message, NULL);
}

void integrity_note_change(struct pg *pg)
{
	pg->integrity.changed = true;
	pg_wake_recovery(pg, false);
}

void integrity_count(const struct suspect *suspect, uint32_t errors, uint32_t repaired)
{
	struct pg *pg = suspect->object->work.pg;

	if (suspect->by_scrub) {
		pg->integrity.tally.errors += errors;
		pg->integrity.tally.repaired += repaired;
	}
	pg->integrity.record.repaired += repaired;
	if (repaired)
		integrity_note_change(pg);
}

static damaged_object_t *find(const struct pg *pg, bytes_t key)
{
	FOR_EACH(damaged, pg->integrity.record.damaged)
		if (bytes_equal(damaged->object, key))
			return damaged;
	return NULL;
}

void integrity_note_damaged(struct pg *pg, damaged_object_t damaged)
{
	damaged_object_list_t *list = &pg->integrity.record.damaged;
	damaged_object_t *known = find(pg, damaged.object);
	bool is_news = !known || (damaged.lost && !known->lost);

	if (known) {
		known->version = damaged.version;
		known->blocks = byte_range_join(known->blocks, damaged.blocks);
		known->differs |= damaged.differs;
		known->lost |= damaged.lost;
		known->unconfirmed = false;
	} else if (list->count < MAX_DAMAGED_OBJECTS) {
		append_copy(list, damaged);
	}
	/* The simulator's checks rely on this line, since the record may not outlast the turn. */
	if (is_news)
		log_error("pg " PG_FORMAT ": %s %s", PG_ARG(pg->peering.id),
			  object_key_show(damaged.object).text,
			  damaged.differs ? "has copies that differ"
			  : damaged.lost  ? "has blocks of which no good copy was found"
					  : "has damage that is not repaired");
	pg->peering.keeps_strays = true;
	integrity_note_change(pg);
}

void integrity_note_checked(const struct object *object, byte_range_t checked)
{
	struct pg *pg = object->work.pg;
	damaged_object_t *known = find(pg, object->key);

	if (known) {
		if (byte_range_join(checked, known->blocks).length == checked.length)
			known->blocks.length = known->lost = false;
		known->differs &= object->stored->exists;
		known->version = object->stored->version;
		integrity_note_change(pg);
	}
}

static void forget(struct pg *pg, damaged_object_t *damaged)
{
	damaged->blocks.length = damaged->differs = false;
	integrity_note_change(pg);
}

void integrity_note_write(struct pg *pg, bytes_t key, mutation_list_t mutations)
{
	damaged_object_t *known = find(pg, key);

	FOR_EACH(mutation, mutations)
		if (known && mutation->kind == MUTATION_REMOVE)
			forget(pg, known);
}

void integrity_forget_unconfirmed(struct pg *pg)
{
	FOR_EACH(damaged, pg->integrity.record.damaged)
		if (damaged->unconfirmed)
			forget(pg, damaged);
}

/* A split leaves both of its parts with all of the list. */
static bool is_own(struct pg *pg, damaged_object_t *damaged)
{
	if (!pg_has_key(pg, damaged->object))
		forget(pg, damaged);
	return damaged->blocks.length || damaged->differs;
}

/* Repairs are only tried again if a scrub would have made them. */
static void retry(struct pg *pg, const damaged_object_t *damaged, bool exists)
{
	if (pg->service->options->osd_scrub_auto_repair || !exists)
		integrity_suspect(pg, damaged->object, damaged->blocks);
}

void integrity_review(struct pg *pg)
{
	struct store *store = pg->service->store;

	FOR_EACH(damaged, pg->integrity.record.damaged) {
		if (!is_own(pg, damaged))
			continue;

		struct store_object *object = store_hold(store, damaged->object, NULL);

		bool awaits_room = damaged->blocks.length && !damaged->lost;

		if (object->loaded && !object->error &&
		    (awaits_room || !eversion_equal(object->version, damaged->version)))
			retry(pg, damaged, object->exists);
		store_release(store, object);
	}
}

static void share(struct pg *pg)
{
	struct pg_integrity_state *state = &pg->integrity;
	integrity_record_t *record = &state->record;
	bool is_new = !record->version.counter;

	/* The version of a first record is below that of any which has seen a change. */
	if (is_new) {
		record->scrubbed_ns = record->deep_scrubbed_ns = io_wall_clock(pg->service->io);
		record->version.counter = 1;
	}
	if (state->changed) {
		record->version =
			(eversion_t){ pg->service->map->epoch, record->version.counter + 1 };
		adopt(pg, *record);
		io_defer(pg->service->io, &pg->service->report);
	}
	if (state->changed || is_new)
		store(pg);
	for (uint32_t i = 1; i < pg->peering.members.count; i++)
		send_record(pg, pg->peering.members.items[i].who);
	state->changed = false;
	state->shared = true;
}

void integrity_advance(struct pg *pg)
{
	struct pg_integrity_state *state = &pg->integrity;

	FOR_EACH(damaged, state->record.damaged)
		if ((state->retry_due || !state->shared) && is_own(pg, damaged))
			retry(pg, damaged, true);
	state->retry_due = false;
	if (state->wanted > state->record.requested) {
		state->record.requested = state->wanted;
		state->changed = true;
	}
	if (state->changed || !state->shared)
		share(pg);
	/* They have been asked by now. */
	if (pg->peering.clean && pg->peering.strays.count && TAILQ_EMPTY(&state->suspects)) {
		struct peering_step step = pg_step(pg->service);

		peering_dismiss_strays(&pg->peering, &step);
		pg_flush(pg, NULL);
	}
}

void integrity_receive(struct pg *pg, incarnation_t from, const integrity_record_t *record)
{
	int order = eversion_compare(record->version, pg->integrity.record.version);
	bool leads = peering_leads(&pg->peering);

	if (order < 0 && !leads)
		send_record(pg, from);
	/* What the primary has found meanwhile is worth more. */
	if (order <= 0 || pg->integrity.changed)
		return;
	adopt(pg, *record);
	store(pg);
	pg->integrity.shared = false;
	if (leads)
		pg_wake_recovery(pg, false);
}

void integrity_drop(struct pg *pg)
{
	struct pg_integrity_state *state = &pg->integrity;
	struct suspect *suspect, *next;

	TAILQ_FOREACH_SAFE(suspect, &state->suspects, link, next)
		integrity_release(suspect);
	*state = (struct pg_integrity_state){ .record = state->record };
	TAILQ_INIT(&state->suspects);
}

/* The schedule */

/* A stamp from the future counts by its distance too, so that a wrong clock ends no schedule. */
static bool is_older(const struct pg *pg, enum scrub_depth depth, double intervals)
{
	const struct options *options = pg->service->options;
	const integrity_record_t *record = &pg->integrity.record;
	bool deep = depth == SCRUB_DEEP;
	uint64_t interval_ns =
		deep ? options->osd_deep_scrub_interval : options->osd_scrub_interval;
	uint64_t stamp_ns = deep ? record->deep_scrubbed_ns : record->scrubbed_ns;
	uint64_t now_ns = io_wall_clock(pg->service->io);

	return interval_ns && record->version.counter &&
	       (double)(MAX(now_ns, stamp_ns) - MIN(now_ns, stamp_ns)) >=
		       intervals * (double)interval_ns;
}

enum scrub_depth integrity_scrub_due(const struct pg *pg)
{
	/* Up to a quarter early, so that PGs which were created together drift apart. */
	uint64_t lot = mix64((uint64_t)pg->peering.id.pool << 32 | pg->peering.id.seed) % 256;
	enum scrub_depth depth = SCRUB_DEEP;

	while (depth > pg->integrity.record.requested &&
	       !is_older(pg, depth, 1 - (double)lot / 1024))
		depth--;
	return MAX(depth, pg->integrity.wanted);
}

void integrity_describe(const struct pg *pg, pg_stat_t *stat)
{
	const double overdue_intervals = 1.5;
	const integrity_record_t *record = &pg->integrity.record;
	struct object_name name;

	stat->integrity = (integrity_stat_t){
		.scrubbed_ns = record->scrubbed_ns,
		.deep_scrubbed_ns = record->deep_scrubbed_ns,
		.overdue = is_older(pg, SCRUB_SHALLOW, overdue_intervals),
		.deep_overdue = is_older(pg, SCRUB_DEEP, overdue_intervals),
		.repaired = record->repaired,
		.damaged = record->damaged.count,
	};
	if (record->damaged.count && !object_key_parse(record->damaged.items->object, &name))
		stat->integrity.first_damaged = name.name;
	stat->state |= (pg->integrity.running ? PG_STATE_SCRUBBING : 0) |
		       (pg->integrity.running == SCRUB_DEEP ? PG_STATE_DEEP : 0) |
		       (record->damaged.count ? PG_STATE_INCONSISTENT : 0);
}

void integrity_inherit(struct pg *pg, const struct pg *parent)
{
	adopt(pg, parent->integrity.record);
	pg->integrity.record.repaired = 0;
	stage(pg);
}

int integrity_load(struct pg *pg, bytes_t value, struct arena *arena)
{
	integrity_record_t record;

	if (codec_decode(&integrity_record_codec, value, arena, &record))
		return -EBADMSG;
	adopt(pg, record);
	return 0;
}

void integrity_free(struct pg *pg)
{
	struct suspect *suspect, *next;

	TAILQ_FOREACH_SAFE(suspect, &pg->integrity.suspects, link, next)
		free(suspect);
	set_damaged(pg, (damaged_object_list_t){ 0 });
}
