/*
 * Reads an object's data. The call itself settles where each piece comes from, in the layers or in
 * a view that it holds, so no later change can show. Block maps and blocks are fetched afterwards.
 */
#include "common/base/crc32c.h"
#include "osd/store/fetch.h"
#include "osd/store/internal.h"

struct piece {
	enum {
		PIECE_ZERO,
		PIECE_MEMORY,
		PIECE_DAMAGED,	/* within one block */
		PIECE_BLOCK,	/* within one block */
		PIECE_UNMAPPED, /* within one chunk, whose map is not in memory */
	} kind;
	uint32_t offset, length;
	struct block_ref block;
	uint32_t fetched; /* a block's place among all that are fetched */
	struct buf *buf;  /* held by a piece in memory, and by a block once it is fetched */
	uint8_t *data;
};

typedef struct {
	struct piece *items;
	uint32_t count;
} piece_list_t;

struct read {
	struct store *store;
	struct store_query *query;
	struct object *base; /* while planning: whose maps lie below all deltas */
	piece_list_t pieces;
	bool unmapped;
	int result;

	/* Only for a read that has to wait. */
	struct job job;
	struct view *view;
	struct io_work work;
	struct builder key;
	struct {
		struct fetch *items;
		uint32_t count;
	} fetches;
	uint32_t fetching;
};

/* Planning */

static void add_block(struct read *read, uint32_t start, uint32_t end, struct block_ref block)
{
	APPEND(read->pieces,
	       (struct piece){ .kind = block.address == ADDRESS_HOLE	  ? PIECE_ZERO
				       : block.address == ADDRESS_DAMAGED ? PIECE_DAMAGED
									  : PIECE_BLOCK,
			       .offset = start,
			       .length = end - start,
			       .block = block });
}

static uint32_t next_boundary(uint32_t at, uint32_t unit, uint32_t end)
{
	return MIN(at - at % unit + unit, end);
}

/* A range within one chunk, by the stored form of its map. */
static void add_mapped(struct read *read, uint32_t start, uint32_t end, bytes_t map)
{
	for (uint32_t at = start, until; at < end; at = until) {
		size_t place = at % CHUNK_BYTES / BLOCK_BYTES * sizeof(struct block_ref);
		struct block_ref block = { ADDRESS_HOLE, 0 };

		until = end;
		if (place < map.length) {
			memcpy(&block, map.data + place, sizeof(block));
			until = next_boundary(at, BLOCK_BYTES, end);
		}
		add_block(read, at, until, block);
	}
}

static void add_indexed(struct read *read, struct object *object, uint32_t start, uint32_t end)
{
	for (uint32_t at = start, until; at < end; at = until) {
		uint32_t chunk = at / CHUNK_BYTES;
		bytes_t map = { 0 };

		until = next_boundary(at, CHUNK_BYTES, end);
		if (isclr(object->state.chunks, chunk) ||
		    object_map(read->store, read->base, chunk, &map)) {
			add_mapped(read, at, until, map);
		} else {
			read->unmapped = true;
			APPEND(read->pieces, (struct piece){ .kind = PIECE_UNMAPPED,
							     .offset = at,
							     .length = until - at });
		}
	}
}

static void add_extent(struct read *read, const struct extent *extent, uint32_t start, uint32_t end)
{
	switch (extent->kind) {
	case EXTENT_ZERO:
		add_block(read, start, end, (struct block_ref){ ADDRESS_HOLE, 0 });
		break;
	case EXTENT_MEMORY:
		APPEND(read->pieces,
		       (struct piece){ .kind = PIECE_MEMORY,
				       .offset = start,
				       .length = end - start,
				       .buf = buf_ref(extent->buf),
				       .data = extent->data + (start - extent->origin) });
		break;
	case EXTENT_DAMAGED:
	case EXTENT_PLACED:
		for (uint32_t at = start, until; at < end; at = until) {
			until = next_boundary(at, BLOCK_BYTES, end);
			add_block(read, at, until,
				  extent->kind == EXTENT_PLACED
					  ? extent_block(extent, at)
					  : (struct block_ref){ ADDRESS_DAMAGED, 0 });
		}
	}
}

static void add_range(struct read *read, struct object *object, const struct delta *delta,
		      uint32_t start, uint32_t end)
{
	const struct range *range = NULL;

	while (delta && (!(range = ranges_from(&delta->extents, start)) || range->start >= end))
		delta = delta_below(read->store, delta);
	if (!delta) {
		add_indexed(read, object, start, end);
		return;
	}
	for (uint32_t at = start, until; at < end; at = until) {
		if (!range || range->start > at) {
			until = range ? (uint32_t)MIN(range->start, end) : end;
			add_range(read, object, delta_below(read->store, delta), at, until);
		} else {
			until = (uint32_t)MIN(range->end, end);
			add_extent(read, extent_of(range), at, until);
			range = ranges_next(range);
		}
	}
}

/* Takes what it can from the cache, and plans to fetch the other blocks. */
static void plan_fetches(struct read *read)
{
	struct slice cached = { 0 };
	uint64_t cached_address = 0, last_address = ADDRESS_HOLE;
	uint32_t blocks = 0;

	FOR_EACH(piece, read->pieces) {
		uint64_t address = piece->block.address;

		if (piece->kind != PIECE_BLOCK)
			continue;
		if (address - cached_address >= cached.length / BLOCK_BYTES) {
			cached = cache_find(&read->store->cache, address, read->query->from_disk);
			cached_address = address;
		}
		if (cached.length) {
			piece->kind = PIECE_MEMORY;
			piece->buf = buf_ref(cached.buf);
			piece->data = cached.data + (address - cached_address) * BLOCK_BYTES +
				      piece->offset % BLOCK_BYTES;
			continue;
		}
		if (address != last_address) {
			if (blocks % MAX_FETCH_BLOCKS == 0)
				APPEND(read->fetches, (struct fetch){ 0 });
			APPEND(read->fetches.items[blocks / MAX_FETCH_BLOCKS].blocks,
			       (struct fetched_block){ .ref = piece->block });
			blocks++;
		}
		last_address = address;
		piece->fetched = blocks - 1;
	}
}

/* Answering */

static void release_memory(struct read *read)
{
	FOR_EACH(piece, read->pieces)
		buf_unref(piece->buf);
	FOR_EACH(fetch, read->fetches)
		fetch_destroy(fetch);
	free(read->pieces.items);
	free(read->fetches.items);
	builder_free(&read->key);
}

static void list_damage(struct read *read)
{
	byte_range_list_t *damaged = &read->query->damaged;

	FOR_EACH(piece, read->pieces) {
		if (piece->kind != PIECE_DAMAGED)
			continue;

		byte_range_t block = { piece->offset - piece->offset % BLOCK_BYTES, BLOCK_BYTES };
		byte_range_t *last = damaged->count ? &damaged->items[damaged->count - 1] : NULL;

		if (last && last->offset + last->length >= block.offset)
			*last = byte_range_join(*last, block);
		else
			APPEND(*damaged, block);
	}
}

/* A sum over the blocks' checksums, in which a block of zeros counts for nothing, as a hole does.
 */
static uint64_t digest_pieces(const struct read *read)
{
	static const uint8_t zeros[BLOCK_BYTES];
	uint32_t of_zeros = crc32c(0, zeros, BLOCK_BYTES), checksum = 0;
	uint64_t digest = 0;

	FOR_EACH(piece, read->pieces) {
		uint32_t end = piece->offset + piece->length;

		for (uint32_t at = piece->offset, until; at < end; at = until) {
			until = next_boundary(at, BLOCK_BYTES, end);

			bool whole = until - at == BLOCK_BYTES;

			if (whole && piece->kind != PIECE_MEMORY)
				checksum = piece->kind == PIECE_BLOCK ? piece->block.checksum
								      : of_zeros;
			else
				checksum = crc32c(checksum,
						  piece->data ? piece->data + (at - piece->offset)
							      : zeros,
						  until - at);
			if (until % BLOCK_BYTES)
				continue;
			digest +=
				checksum == of_zeros ? 0 : mix64((uint64_t)until << 32 | checksum);
			checksum = 0;
		}
	}
	return digest + checksum;
}

static void answer(struct read *read)
{
	struct store_query *query = read->query;

	query->result = read->result;
	if (!query->result)
		list_damage(read);
	if (query->damaged.count && !query->salvages)
		query->result = -EIO;
	if (!query->result && query->digests)
		query->digest = digest_pieces(read);
	FOR_EACH(piece, read->pieces) {
		if (query->result || query->digests)
			break;
		must_succeed(piece->data ? chain_append(&query->data,
							(struct slice){ piece->buf, piece->data,
									piece->length })
					 : chain_append_zeros(&query->data, piece->length));
	}
	release_memory(read);
}

static void abandon(struct job *job)
{
	struct read *read = container_of(job, struct read, job);

	release_memory(read);
	free(read);
}

static void finish(struct read *read)
{
	struct store_query *query = read->query;

	answer(read);
	job_end(read->store, &read->job);
	view_release(read->store, read->view);
	free(read);
	query->done(query);
}

/* Fetching */

static void settle_pieces(struct read *read)
{
	FOR_EACH(piece, read->pieces) {
		if (piece->kind != PIECE_BLOCK)
			continue;

		const struct fetch *fetch = &read->fetches.items[piece->fetched / MAX_FETCH_BLOCKS];
		size_t slot = piece->fetched % MAX_FETCH_BLOCKS;

		if (fetch->blocks.items[slot].damaged) {
			piece->kind = PIECE_DAMAGED;
			continue;
		}
		piece->buf = buf_ref(fetch->data.buf);
		piece->data = fetch->data.data + slot * BLOCK_BYTES + piece->offset % BLOCK_BYTES;
	}
}

static void fetched(struct fetch *fetch)
{
	struct read *read = fetch->owner;

	if (!read->query->once && !fetch->damaged) {
		block_run_list_t runs = { 0 };

		FOR_EACH(block, fetch->blocks)
			block_runs_add(&runs, block->ref.address);
		cache_offer(&read->store->cache, runs, fetch->data);
		free(runs.items);
	}
	if (--read->fetching)
		return;
	settle_pieces(read);
	finish(read);
}

static void start_fetches(struct read *read)
{
	read->fetching = read->fetches.count;
	FOR_EACH(fetch, read->fetches) {
		fetch->owner = read;
		fetch_start(fetch, read->store->file, fetched);
	}
}

static void load_maps(struct io_work *work)
{
	struct read *read = container_of(work, struct read, work);
	struct index index = { .kv = read->store->index.kv, .snapshot = read->view->snapshot };
	piece_list_t planned = read->pieces;
	struct block_map map = { 0 };
	uint32_t loaded = UINT32_MAX;

	read->pieces = (piece_list_t){ 0 };
	FOR_EACH(piece, planned) {
		uint32_t chunk = piece->offset / CHUNK_BYTES;

		if (piece->kind != PIECE_UNMAPPED) {
			APPEND(read->pieces, *piece);
			continue;
		}
		if (chunk != loaded &&
		    index_get_map(&index, builder_bytes(&read->key), chunk, &map))
			read->result = -EIO;
		loaded = chunk;
		add_mapped(read, piece->offset, piece->offset + piece->length,
			   block_map_bytes(&map));
	}
	free(planned.items);
	index_destroy(&index);
}

static void maps_loaded(struct io_work *work)
{
	struct read *read = container_of(work, struct read, work);

	if (!read->result)
		plan_fetches(read);
	if (read->fetches.count)
		start_fetches(read);
	else
		finish(read);
}

bool read_start(struct store *store, struct object *object, struct store_query *query)
{
	struct read plan = { .store = store, .query = query, .base = object };
	const struct delta *newest = object_deltas(store, object);
	uint32_t start = MIN(query->offset, object->state.size);
	uint32_t end = start + MIN(query->length, object->state.size - start);

	object->was_read |= !query->once;
	for (const struct delta *delta = newest; delta; delta = delta_below(store, delta))
		if (delta->origin)
			plan.base = delta->origin;
	add_range(&plan, object, newest, start, end);
	if (!plan.unmapped)
		plan_fetches(&plan);
	if (!plan.unmapped && !plan.fetches.count) {
		answer(&plan);
		return true;
	}

	struct read *read = must(malloc(sizeof(*read)));

	*read = plan;
	read->view = view_hold(store);
	read->job.abandon = abandon;
	job_begin(store, &read->job);
	if (read->unmapped) {
		scratch_append(&read->key, plan.base->public.key);
		read->work = (struct io_work){ .run = load_maps, .done = maps_loaded };
		io_work(store->io, &read->work);
	} else {
		start_fetches(read);
	}
	return false;
}
