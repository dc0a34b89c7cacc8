/*
 * Lists a range of keys and digests pieces of their objects, while writes go on. The listing is of
 * one place in the log on every copy. So is a piece, unless its object has to be loaded first.
 */
#include <xxhash.h>

#include "common/base/log.h"
#include "common/base/object_key.h"
#include "osd/recovery/tasks.h"

enum {
	MOST_LISTED = 4 * MAX_SCRUB_PIECES
};

struct piece_reader {
	struct scrub_reader *reader;
	struct store_object *object;
	struct store_waiter loaded;
	struct store_query data, omap;
};

struct scrub_reader {
	struct pg_work work;
	pg_scrub_t *request;
	struct stable_waiter applied;
	struct store_query listing;
	uint32_t pending;
	bool index_failed;
	struct builder omap_next;
	scrub_digest_t *digests;
	struct piece_reader pieces[];
};

static void free_reader(struct pg_work *work)
{
	struct scrub_reader *reader = container_of(work, struct scrub_reader, work);

	for (uint32_t i = 0; i < reader->request->pieces.count; i++) {
		store_query_clear(&reader->pieces[i].data);
		store_query_clear(&reader->pieces[i].omap);
	}
	store_query_clear(&reader->listing);
	builder_free(&reader->omap_next);
	free(reader->digests);
	free(reader->request);
	free(reader);
}

static void note_done(struct scrub_reader *reader)
{
	struct pg *pg = reader->work.pg;
	struct pg_service *service = pg->service;

	gauge_note_use(&service->node_manager->capacity.disk);
	if (--reader->pending)
		return;

	pg_scrubbed_t answer = { reader->request->header,
				 reader->request->id,
				 reader->listing.objects,
				 reader->listing.more,
				 { reader->digests, reader->request->pieces.count },
				 builder_bytes(&reader->omap_next) };

	if (reader->index_failed || reader->listing.result) {
		service->fail(service, "the index cannot be read");
	} else if (pg_work_is_stale(&reader->work)) {
		/* The scrub has ended with its interval. */
	} else if (peering_leads(&pg->peering)) {
		scrub_task_receive(pg, service->self, &answer);
	} else {
		peers_send(service->peers, pg_primary(pg), LANE_RECOVERY, MSG_PG_SCRUBBED, &answer,
			   NULL);
	}
	pg_work_end(&reader->work);
}

static uint64_t digest_pairs(uint64_t digest, pair_list_t pairs)
{
	FOR_EACH(pair, pairs) {
		digest = XXH3_64bits_withSeed(pair->key.data, pair->key.length, digest);
		digest = XXH3_64bits_withSeed(pair->value.data, pair->value.length, digest);
	}
	return digest;
}

static scrub_digest_t *digest_of(const struct piece_reader *piece)
{
	return &piece->reader->digests[piece - piece->reader->pieces];
}

static struct gauge *disk_gauge(const struct piece_reader *piece)
{
	return &piece->reader->work.pg->service->node_manager->capacity.disk;
}

static void take_data(struct piece_reader *piece)
{
	scrub_digest_t *digest = digest_of(piece);

	piece->reader->index_failed |= piece->data.result != 0;
	digest->data = piece->data.digest;
	FOR_EACH(damaged, piece->data.damaged)
		digest->damaged = byte_range_join(digest->damaged, *damaged);
}

static void on_data(struct store_query *query)
{
	struct piece_reader *piece = container_of(query, struct piece_reader, data);

	gauge_end(disk_gauge(piece), io_now(piece->reader->work.pg->service->io), query->length);
	take_data(piece);
	note_done(piece->reader);
}

static void take_omap(struct piece_reader *piece)
{
	struct scrub_reader *reader = piece->reader;
	struct store_query *omap = &piece->omap;

	reader->index_failed |= omap->result != 0;
	digest_of(piece)->omap = digest_pairs(omap->more, omap->pairs);
	if (omap->more && omap->pairs.count &&
	    piece == &reader->pieces[reader->request->pieces.count - 1])
		cursor_move_past(&reader->omap_next, omap->pairs.items[omap->pairs.count - 1].key);
	store_query_clear(omap);
}

static void on_omap(struct store_query *query)
{
	struct piece_reader *piece = container_of(query, struct piece_reader, omap);

	take_omap(piece);
	note_done(piece->reader);
}

static void start_queries(struct piece_reader *piece, const scrub_piece_t *wanted)
{
	struct scrub_reader *reader = piece->reader;
	struct pg_service *service = reader->work.pg->service;

	piece->data = (struct store_query){ .kind = STORE_READ,
					    .offset = wanted->data.offset,
					    .length = wanted->data.length,
					    .once = true,
					    .from_disk = true,
					    .salvages = true,
					    .digests = true,
					    .done = on_data };
	piece->omap = (struct store_query){ .kind = STORE_OMAP_SCAN,
					    .start = wanted->omap_from,
					    .max_bytes = wanted->omap_bytes,
					    .done = on_omap };
	if (!wanted->data.length || store_query(service->store, piece->object, &piece->data)) {
		take_data(piece);
	} else {
		gauge_begin(disk_gauge(piece), io_now(service->io));
		reader->pending++;
	}
	if (!wanted->omap_bytes || store_query(service->store, piece->object, &piece->omap))
		take_omap(piece);
	else
		reader->pending++;
}

static void on_loaded(struct store_waiter *loaded)
{
	struct piece_reader *piece = container_of(loaded, struct piece_reader, loaded);
	struct scrub_reader *reader = piece->reader;
	const struct store_object *object = piece->object;

	reader->index_failed |= object->error != 0;
	if (!object->error && object->exists) {
		digest_of(piece)->version = object->version;
		digest_of(piece)->attributes =
			digest_pairs(mix64(object->mtime_ns) + object->size, object->xattrs);
		start_queries(piece, &reader->request->pieces.items[piece - reader->pieces]);
	}
	store_release(reader->work.pg->service->store, piece->object);
	note_done(reader);
}

static void on_listed(struct store_query *listing)
{
	note_done(container_of(listing, struct scrub_reader, listing));
}

static void start_reading(struct stable_waiter *applied)
{
	struct scrub_reader *reader = container_of(applied, struct scrub_reader, applied);
	struct store *store = reader->work.pg->service->store;
	const pg_scrub_t *request = reader->request;

	if (pg_work_is_stale(&reader->work)) {
		pg_work_end(&reader->work);
		return;
	}
	reader->pending = request->pieces.count + 1;
	reader->listing = (struct store_query){ .kind = STORE_LIST,
						.start = request->start,
						.end = request->end,
						.max_entries = MOST_LISTED,
						.done = on_listed };

	bool answered = store_query(store, NULL, &reader->listing);

	INVARIANT(!answered);
	for (uint32_t i = 0; i < request->pieces.count; i++) {
		struct piece_reader *piece = &reader->pieces[i];

		piece->reader = reader;
		piece->loaded.done = on_loaded;
		piece->object = store_hold(store, request->pieces.items[i].object, &piece->loaded);
		if (piece->object->loaded)
			on_loaded(&piece->loaded);
	}
}

static bool is_valid(const struct pg *pg, const pg_scrub_t *request)
{
	FOR_EACH(piece, request->pieces)
		if (piece->object.length > MAX_KEY_BYTES)
			return false;
	return request->pieces.count <= MAX_SCRUB_PIECES && !pg->applied_waiter;
}

void scrub_reader_start(struct pg *pg, const pg_scrub_t *request)
{
	uint32_t count = request->pieces.count;

	if (!is_valid(pg, request)) {
		log_error("pg " PG_FORMAT ": a step of a scrub is malformed",
			  PG_ARG(pg->peering.id));
		return;
	}

	struct scrub_reader *reader =
		must(calloc(1, sizeof(*reader) + count * sizeof(*reader->pieces)));

	pg_work_begin(&reader->work, pg, free_reader);
	reader->request = must(codec_clone(&pg_scrub_codec, request));
	reader->digests = must(calloc(count + 1, sizeof(*reader->digests)));
	reader->applied = (struct stable_waiter){ request->counter, start_reading };
	pg->applied_waiter = &reader->applied;
	pg_call_waiter(&pg->applied_waiter, pg->peering.copy.log.head.counter);
}
