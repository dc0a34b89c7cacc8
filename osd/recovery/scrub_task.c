/*
 * A scrub passes over a PG's keys in steps. For each, the primary lists a page and cuts its objects
 * into pieces that fit the grant; every member digests them; and the primary compares. It blocks no
 * write: what it finds wrong becomes a suspect, and only that object waits for its repair.
 */
#include "common/base/log.h"
#include "common/base/object_key.h"
#include "osd/ops/integrity.h"
#include "osd/pg/verdict.h"
#include "osd/recovery/tasks.h"

#define LEAST_STEP_BYTES KIB(64)
#define MOST_STEP_BYTES MIB(4)

enum {
	STEPS_PER_SECOND = 10 /* at least, so that a small grant is spent evenly */
};

struct scrub {
	struct pg_work work;
	struct key_range range;
	enum {
		SCRUB_RESTS,
		SCRUB_PLANS, /* the store will call back */
		SCRUB_WAITS  /* for the members */
	} phase;
	bool passed_all;

	/* Where the next step begins. Within an object, the cursor is its key. */
	struct builder cursor, omap_from;
	uint32_t offset;
	bool within;
	struct verdict verdict;	  /* on that object so far */
	uint64_t verdict_counter; /* the place in the log that it is about */

	/* The present step. */
	struct store_query page;
	struct store_object *object; /* the next of the page, while it loads */
	struct store_waiter loaded;
	uint64_t bytes, most_bytes;
	bool cuts_data;
	pg_scrub_t request;
	struct builder end;
	pg_scrubbed_t *answers[MAX_POOL_SIZE];
};

static void end_step(struct scrub *scrub)
{
	for (size_t i = 0; i < ARRAY_SIZE(scrub->answers); i++)
		free(scrub->answers[i]);
	memset(scrub->answers, 0, sizeof(scrub->answers));
	store_query_clear(&scrub->page);
	scrub->phase = SCRUB_RESTS;
}

static void free_scrub(struct pg_work *work)
{
	struct scrub *scrub = container_of(work, struct scrub, work);

	end_step(scrub);
	builder_free(&scrub->cursor);
	builder_free(&scrub->omap_from);
	builder_free(&scrub->end);
	free(scrub->request.pieces.items);
	free(scrub);
}

static void set_bytes(struct builder *builder, bytes_t bytes)
{
	builder->length = 0;
	builder_append(builder, bytes.data, bytes.length);
	if (builder->failed)
		out_of_memory();
}

/* Verdicts */

/* Acts on the verdict on the object at the cursor, and leaves that object. */
static void conclude(struct scrub *scrub)
{
	struct pg *pg = scrub->work.pg;
	struct verdict verdict = scrub->verdict;
	bytes_t key = builder_bytes(&scrub->cursor);
	bool repairs = pg->service->options->osd_scrub_auto_repair;
	damaged_object_t damaged = { .object = key,
				     .version = verdict.agreed,
				     .differs = verdict.tied };

	scrub->verdict = (struct verdict){ 0 };
	scrub->within = false;
	scrub->offset = scrub->omap_from.length = 0;
	pg->integrity.tally.objects += verdict.agreed.counter != 0;
	pg->integrity.tally.errors += verdict.tied;
	master_get(pg)->done.objects++;
	if (!repairs) {
		pg->integrity.tally.errors +=
			__builtin_popcount(verdict.outvoted | verdict.damaged);
		damaged.differs |= verdict.outvoted != 0;
		damaged.blocks = verdict.blocks;
	} else if ((verdict.outvoted || verdict.damaged) && pg_has_key(pg, key)) {
		struct suspect *suspect = integrity_suspect(pg, key, verdict.blocks);

		suspect->by_scrub = true;
		suspect->outvoted = verdict.outvoted;
		suspect->agreed = verdict.agreed;
		suspect->counter = scrub->verdict_counter;
	}
	if (damaged.differs || damaged.blocks.length)
		integrity_note_damaged(pg, damaged);
}

/* Goes through the members' listings and the pieces side by side. */
struct merge {
	const struct scrub *scrub;
	uint32_t members, listed[MAX_POOL_SIZE], piece;
	bytes_t key;
	const scrub_piece_t *read; /* of that key, or NULL */
	struct evidence evidence[MAX_POOL_SIZE];
};

/* Returns false at the end of all listings, or of one that was cut short. */
static bool next_key(struct merge *merge, bool *cut_short)
{
	scrub_piece_list_t pieces = merge->scrub->request.pieces;
	const bytes_t *least = NULL;

	for (uint32_t i = 0; i < merge->members; i++) {
		const pg_scrubbed_t *answer = merge->scrub->answers[i];

		if (merge->listed[i] == answer->objects.count) {
			*cut_short |= answer->more;
			continue;
		}

		const bytes_t *key = &answer->objects.items[merge->listed[i]].key;

		if (!least || bytes_compare(*key, *least) < 0)
			least = key;
	}
	if (!least || *cut_short)
		return false;
	merge->key = *least;
	while (merge->piece < pieces.count &&
	       bytes_compare(pieces.items[merge->piece].object, *least) < 0)
		merge->piece++;
	merge->read = merge->piece < pieces.count &&
				      bytes_equal(pieces.items[merge->piece].object, *least)
			      ? &pieces.items[merge->piece]
			      : NULL;
	return true;
}

static void gather_evidence(struct merge *merge)
{
	for (uint32_t i = 0; i < merge->members; i++) {
		const pg_scrubbed_t *answer = merge->scrub->answers[i];
		uint32_t *next = &merge->listed[i];

		merge->evidence[i] = (struct evidence){
			.digest = merge->read ? &answer->digests.items[merge->piece] : NULL
		};
		if (*next < answer->objects.count &&
		    bytes_equal(answer->objects.items[*next].key, merge->key))
			merge->evidence[i].listed = answer->objects.items[(*next)++].version;
	}
}

/* Returns whether the object of the step's last piece has more to read. */
static bool goes_on_within(struct scrub *scrub, const scrub_piece_t *last)
{
	bytes_t omap_next = scrub->answers[0]->omap_next;

	if (!scrub->cuts_data && !omap_next.length)
		return false;
	scrub->within = true;
	scrub->offset = last->data.offset + last->data.length;
	set_bytes(&scrub->omap_from, omap_next);
	return true;
}

static void compare(struct scrub *scrub)
{
	struct merge merge = { .scrub = scrub, .members = scrub->work.pg->peering.members.count };
	bool cut_short = false;

	while (next_key(&merge, &cut_short)) {
		if (scrub->within && !bytes_equal(merge.key, builder_bytes(&scrub->cursor)))
			conclude(scrub);
		set_bytes(&scrub->cursor, merge.key);
		gather_evidence(&merge);
		verdict_weigh(&scrub->verdict, merge.evidence, merge.members);
		scrub->verdict_counter = scrub->request.counter;
		if (merge.read && merge.piece + 1 == scrub->request.pieces.count &&
		    goes_on_within(scrub, merge.read))
			return;
		conclude(scrub);
	}
	if (scrub->within)
		conclude(scrub);
	if (cut_short)
		cursor_move_past(&scrub->cursor, merge.key);
	else
		set_bytes(&scrub->cursor, scrub->request.end);
	scrub->passed_all = bytes_equal(builder_bytes(&scrub->cursor), RANGE_END(scrub->range));
}

void scrub_task_receive(struct pg *pg, incarnation_t from, const pg_scrubbed_t *answer)
{
	struct scrub *scrub = pg->integrity.scrub;
	const struct pg_member *member = peering_member(&pg->peering, from.osd);

	if (!scrub || scrub->phase != SCRUB_WAITS || answer->id != scrub->request.id || !member ||
	    answer->digests.count != scrub->request.pieces.count)
		return;

	pg_scrubbed_t **slot = &scrub->answers[member - pg->peering.members.items];

	free(*slot);
	*slot = must(codec_clone(&pg_scrubbed_codec, answer));
	for (uint32_t i = 0; i < pg->peering.members.count; i++)
		if (!scrub->answers[i])
			return;
	compare(scrub);
	end_step(scrub);
	pg_wake_recovery(pg, false);
}

/* Steps */

/* Adds a piece for the object. Returns whether that is all of it, so that another may follow. */
static bool plan_piece(struct scrub *scrub, bytes_t key)
{
	struct pg *pg = scrub->work.pg;
	struct store_object *object = scrub->object;
	bool resumes = scrub->within && bytes_equal(key, builder_bytes(&scrub->cursor));
	scrub_piece_t piece = { .object = key };
	bool whole = true;

	if (pg->integrity.running == SCRUB_DEEP && !object->error) {
		uint64_t room = roundup(scrub->most_bytes - scrub->bytes, BLOCK_BYTES);
		uint32_t offset =
			resumes ? MIN(scrub->offset, object->size) / BLOCK_BYTES * BLOCK_BYTES : 0;
		uint32_t past_hole = store_skip_hole(pg->service->store, object, offset);
		uint32_t end = MIN(past_hole + room, object->size);

		piece.data = (byte_range_t){ offset, end - offset };
		scrub->bytes += end - past_hole;
		scrub->cuts_data = end < object->size;
		if (!scrub->cuts_data) {
			piece.omap_from =
				resumes ? builder_bytes(&scrub->omap_from) : (bytes_t){ 0 };
			piece.omap_bytes = room;
			scrub->bytes += MIN(object->omap_bytes, room);
		}
		whole = !scrub->cuts_data && object->omap_bytes < room;
	}
	FOR_EACH(xattr, object->xattrs)
		scrub->bytes += (uint64_t)xattr->key.length + xattr->value.length;
	APPEND(scrub->request.pieces, piece);
	return whole;
}

/* It is paid for now that its size is known. */
static void send_step(struct scrub *scrub)
{
	struct pg *pg = scrub->work.pg;
	struct master *master = master_get(pg);
	pg_scrub_t *request = &scrub->request;
	uint32_t count = request->pieces.count;

	if (count < scrub->page.objects.count || scrub->page.more)
		cursor_move_past(&scrub->end, request->pieces.items[count - 1].object);
	else
		set_bytes(&scrub->end, RANGE_END(scrub->range));
	request->header = pg_interval_header(pg);
	request->id = ++pg->service->transfers_started;
	request->counter = pg->peering.copy.log.head.counter;
	request->start = builder_bytes(&scrub->cursor);
	request->end = builder_bytes(&scrub->end);
	scrub->phase = SCRUB_WAITS;
	master->done.bytes += scrub->bytes;
	buckets_charge(
		&master->buckets,
		&(resources_t){ { MAX(count, 1), scrub->bytes, count * sizeof(scrub_digest_t) } },
		1);
	for (uint32_t i = 1; i < pg->peering.members.count; i++)
		peers_send(pg->service->peers, pg->peering.members.items[i].who, LANE_DATA,
			   MSG_PG_SCRUB, request, NULL);
	scrub_reader_start(pg, request);
}

/* Objects are loaded one by one, since their xattrs may be all that fits. */
static void plan_step(struct store_waiter *loaded)
{
	struct scrub *scrub = container_of(loaded, struct scrub, loaded);
	struct pg_service *service = scrub->work.pg->service;
	bool has_room = true;

	if (scrub->page.result) {
		service->fail(service, "the index cannot be read");
		scrub->phase = SCRUB_WAITS;
	}
	if (pg_work_is_stale(&scrub->work)) {
		if (scrub->object)
			store_release(service->store, scrub->object);
		pg_work_end(&scrub->work);
		return;
	}
	while (has_room && scrub->request.pieces.count < scrub->page.objects.count) {
		bytes_t key = scrub->page.objects.items[scrub->request.pieces.count].key;

		if (!scrub->object)
			scrub->object = store_hold(service->store, key, loaded);
		if (!scrub->object->loaded)
			return;
		has_room = plan_piece(scrub, key) && scrub->bytes < scrub->most_bytes;
		store_release(service->store, scrub->object);
		scrub->object = NULL;
	}
	if (!scrub->page.result)
		send_step(scrub);
}

static void on_page(struct store_query *page)
{
	plan_step(&container_of(page, struct scrub, page)->loaded);
}

static void start_step(struct scrub *scrub, const resources_t *grant)
{
	uint64_t bytes =
		MIN(grant->of[RESOURCE_MEMORY], grant->of[RESOURCE_DISK_BYTES] / STEPS_PER_SECOND);
	/* Large objects leave most of a page unused. */
	uint64_t fitting =
		scrub->request.id ? 2 * scrub->request.pieces.count + 8 : MAX_SCRUB_PIECES;

	scrub->phase = SCRUB_PLANS;
	scrub->most_bytes = MIN(MAX(bytes, LEAST_STEP_BYTES), MOST_STEP_BYTES);
	scrub->bytes = scrub->request.pieces.count = 0;
	scrub->cuts_data = false;
	scrub->page = (struct store_query){
		.kind = STORE_LIST,
		.start = builder_bytes(&scrub->cursor),
		.end = RANGE_END(scrub->range),
		.max_entries =
			MIN(MIN(grant->of[RESOURCE_DISK_OPS] / STEPS_PER_SECOND + 1, fitting),
			    MAX_SCRUB_PIECES),
		.done = on_page,
	};

	bool answered = store_query(scrub->work.pg->service->store, NULL, &scrub->page);

	INVARIANT(!answered);
}

/* A whole scrub */

static void begin(struct pg *pg, enum scrub_depth depth)
{
	struct pg_integrity_state *state = &pg->integrity;
	struct scrub *scrub = state->scrub = NEW(struct scrub);

	pg_work_begin(&scrub->work, pg, free_scrub);
	scrub->range = pg->peering.copy.range;
	scrub->loaded.done = plan_step;
	set_bytes(&scrub->cursor, RANGE_START(scrub->range));
	state->running = depth;
	state->wanted = SCRUB_NONE;
	state->tally = (struct scrub_tally){ .number = state->tally.number + 1 };
	FOR_EACH(damaged, state->record.damaged)
		damaged->unconfirmed = true;
	io_defer(pg->service->io, &pg->service->report);
}

static void finish(struct pg *pg)
{
	struct pg_integrity_state *state = &pg->integrity;
	bool deep = state->running == SCRUB_DEEP;

	LOG_AT(state->tally.errors ? LOG_LEVEL_WARN : LOG_LEVEL_INFO,
	       "pg " PG_FORMAT " is %sscrubbed: %" PRIu64 " objects, %" PRIu64 " errors, %" PRIu64
	       " repaired",
	       PG_ARG(pg->peering.id), deep ? "deep-" : "", state->tally.objects,
	       state->tally.errors, state->tally.repaired);
	state->finished[SCRUB_SHALLOW] = state->finished[state->running] = state->tally;
	state->record.scrubbed_ns = io_wall_clock(pg->service->io);
	if (deep) {
		state->record.deep_scrubbed_ns = state->record.scrubbed_ns;
		integrity_forget_unconfirmed(pg);
	}
	if (state->record.requested <= state->running)
		state->record.requested = state->wanted;
	integrity_note_change(pg);
	scrub_task_drop(pg);
}

void scrub_task_advance(struct pg *pg)
{
	struct pg_integrity_state *state = &pg->integrity;

	/* Only whole copies can be compared. */
	if (pg->peering.state != PEERING_ACTIVE || job_has_work(pg) ||
	    !TAILQ_EMPTY(&state->suspects) || pg->peering.members.count > MAX_POOL_SIZE)
		return;
	if (!state->scrub && integrity_scrub_due(pg))
		begin(pg, integrity_scrub_due(pg));
	if (!state->scrub || state->scrub->phase != SCRUB_RESTS)
		return;
	if (state->scrub->passed_all)
		finish(pg);
	else if (master_admits(master_get(pg), &(resources_t){ { 1, BLOCK_BYTES } }))
		start_step(state->scrub, &pg->recovery.master->buckets.grant);
}

void scrub_task_drop(struct pg *pg)
{
	struct scrub *scrub = pg->integrity.scrub;

	pg->integrity.scrub = NULL;
	pg->integrity.running = SCRUB_NONE;
	if (scrub && scrub->phase != SCRUB_PLANS)
		pg_work_end(&scrub->work);
}
