#include "osd/store/fold.h"

#include "common/base/crc32c.h"
#include "osd/store/log_chunks.h"
#include "osd/store/superblock.h"

void fold_init(struct fold *fold, struct io_file *file, struct kv *kv, const struct layer *layer,
	       uint32_t step_blocks)
{
	*fold = (struct fold){
		.file = file,
		.layer = layer,
		.index = { .kv = kv },
		.staging = must(buf_new_aligned((size_t)step_blocks * BLOCK_BYTES)),
		.staged = must(calloc(step_blocks + 1, sizeof(*fold->staged))),
		.old_block = must(buf_new_aligned(BLOCK_BYTES)),
		.usage = { .index = &fold->index, .may_share = layer->has_copies },
	};
}

void fold_destroy(struct fold *fold)
{
	usage_destroy(&fold->usage);
	index_destroy(&fold->index);
	buf_unref(fold->staging);
	buf_unref(fold->old_block);
	free(fold->staged);
	free(fold->sorted.items);
}

/* Blocks */

/* One block in the making. */
struct composition {
	uint32_t start;
	uint8_t *bytes; /* NULL while it is all zeros */
	bool cache, damaged;
	uint64_t old_address; /* of what `old_block` holds */
};

static void copy_in(struct fold *fold, struct composition *block, uint32_t start, uint32_t end,
		    const uint8_t *from)
{
	if (!block->bytes) {
		INVARIANT(fold->packed < fold->supplied);
		block->bytes = fold->staging->data + (size_t)fold->packed * BLOCK_BYTES;
		if (end - start < BLOCK_BYTES)
			memset(block->bytes, 0, BLOCK_BYTES);
	}
	memcpy(block->bytes + (start - block->start), from, end - start);
}

/* A failure loses the block for good on this OSD, so a passing one must not count. */
static bool read_old_block(struct fold *fold, struct block_ref source)
{
	enum {
		ATTEMPTS = 4
	};
	uint8_t *old = fold->old_block->data;

	for (int i = 0; i < ATTEMPTS; i++)
		if (!disk_transfer(fold->file, IO_READ, source.address * BLOCK_BYTES, old,
				   BLOCK_BYTES) &&
		    crc32c(0, old, BLOCK_BYTES) == source.checksum)
			return true;
	return false;
}

static void copy_from_disk(struct fold *fold, struct composition *block, uint32_t start,
			   uint32_t end, struct block_ref source)
{
	uint8_t *old = fold->old_block->data;

	if (source.address == ADDRESS_HOLE || block->damaged)
		return;
	if (source.address != block->old_address)
		block->damaged = source.address == ADDRESS_DAMAGED || !read_old_block(fold, source);
	block->old_address = source.address;
	if (!block->damaged)
		copy_in(fold, block, start, end, old + (start - block->start));
}

/* What replaces the block `old` at `start`, where `range` is the first extent to reach. */
static struct block_ref compose(struct fold *fold, const struct range *range, uint32_t start,
				struct block_ref old)
{
	struct composition block = { .start = start };
	uint32_t end = MIN(start + BLOCK_BYTES, fold->delta->state.size);

	if (extent_of(range)->kind == EXTENT_PLACED && range->start <= start &&
	    range->end >= start + BLOCK_BYTES)
		return extent_block(extent_of(range), start);
	for (uint32_t at = start, until; at < end; at = until) {
		if (!range || range->start > at) {
			until = range ? (uint32_t)MIN(range->start, end) : end;
			copy_from_disk(fold, &block, at, until, old);
			continue;
		}

		const struct extent *extent = extent_of(range);

		until = (uint32_t)MIN(range->end, end);
		if (extent->kind == EXTENT_MEMORY)
			copy_in(fold, &block, at, until, extent->data + (at - extent->origin));
		else if (extent->kind == EXTENT_PLACED)
			copy_from_disk(fold, &block, at, until, extent_block(extent, at));
		block.damaged |= extent->kind == EXTENT_DAMAGED;
		block.cache |= extent->cache;
		range = until < end ? ranges_next(range) : NULL;
	}
	fold->damaged_blocks += block.damaged;
	if (block.damaged || !block.bytes)
		return (struct block_ref){ block.damaged ? ADDRESS_DAMAGED : ADDRESS_HOLE, 0 };

	struct staged_block *staged = &fold->staged[fold->packed++];

	staged->cache = block.cache;
	return (struct block_ref){ staged->address, crc32c(0, block.bytes, BLOCK_BYTES) };
}

/* Objects */

static int load_map(struct fold *fold, bytes_t key, uint32_t size, uint32_t chunk,
		    struct block_map *map)
{
	if (chunk * CHUNK_BYTES < size)
		return index_get_map(&fold->index, key, chunk, map);
	memset(map, 0, sizeof(*map));
	return 0;
}

static int load_old_map(struct fold *fold, uint32_t chunk, struct block_map *map)
{
	return load_map(fold, fold->delta->listed.key, fold->delta->old_size, chunk, map);
}

static void compose_chunk(struct fold *fold, uint32_t chunk, struct block_map *map)
{
	uint32_t at = chunk * CHUNK_BYTES, end = at + CHUNK_BYTES;
	const struct range *range = ranges_from(&fold->delta->extents, at);

	while (range && range->start < end && at < end) {
		at = MAX(at, (uint32_t)(range->start - range->start % BLOCK_BYTES));

		struct block_ref *block = &map->blocks[at % CHUNK_BYTES / BLOCK_BYTES];

		*block = compose(fold, range, at, *block);
		at += BLOCK_BYTES;
		while (range && range->end <= at)
			range = ranges_next(range);
	}
}

/* The index shows nothing of the batch, so an origin's map is as of the layer's start. */
static int fold_chunk(struct fold *fold, uint32_t chunk)
{
	const struct delta *delta = fold->delta;
	struct block_map old, later_map, *map = chunk ? &later_map : &fold->first_map;
	int err = load_old_map(fold, chunk, &old);
	bool changed = false;

	*map = old;
	if (!err && delta->origin)
		err = load_map(fold, delta->origin_key, delta->state.size, chunk, map);
	if (!err)
		compose_chunk(fold, chunk, map);
	for (int i = 0; i < CHUNK_BLOCKS && !err; i++) {
		if (map->blocks[i].address == old.blocks[i].address)
			continue;
		changed = true;
		err = usage_drop(&fold->usage, old.blocks[i].address);
		if (!err)
			err = usage_add(&fold->usage, map->blocks[i].address);
	}
	if (!chunk)
		fold->has_first_map = true;
	else if (changed)
		index_put_map(&fold->index, delta->listed.key, chunk, map);
	fold->offset = (chunk + 1) * CHUNK_BYTES;
	return err;
}

static int fold_record(struct fold *fold)
{
	const struct delta *delta = fold->delta;
	const struct object_state *state = &delta->state;

	if (!state->exists) {
		if (delta->existed)
			index_delete(&fold->index, index_table(TABLE_OBJECTS), delta->listed.key);
		return 0;
	}

	int err = fold->has_first_map ? 0 : load_old_map(fold, 0, &fold->first_map);
	object_record_t record = {
		.version = state->version,
		.mtime_ns = state->mtime_ns,
		.size = state->size,
		.omap = state->omap,
		.omap_bytes = state->omap_bytes,
		.chunks = bytes_of(state->chunks, howmany(state->size, 8 * CHUNK_BYTES)),
		.first_map = block_map_bytes(&fold->first_map),
	};

	if (state->xattrs)
		record.xattrs = bytes_of(state->xattrs->data, state->xattrs->capacity);
	index_put_record(&fold->index, index_table(TABLE_OBJECTS), delta->listed.key,
			 &object_record_codec, &record);
	return err;
}

static bool put_omap_pair(void *context, bytes_t key, bytes_t value)
{
	struct fold *fold = context;

	index_put(&fold->index, index_section(TABLE_OMAPS, fold->delta->state.omap), key, value);
	return true;
}

/* A copy has a new number, under which all of its keys are written. */
static int fold_omap(struct fold *fold)
{
	const struct delta *delta = fold->delta;

	if (!delta->omap_below || delta->omap_below == delta->state.omap)
		return index_put_overlay(
			&fold->index, index_section(TABLE_OMAPS, delta->state.omap), &delta->omap);

	struct overlay_merge merge = overlay_merge_start(&delta->omap, put_omap_pair, fold);
	int err = index_scan(&fold->index, index_section(TABLE_OMAPS, delta->omap_below), NO_KEY,
			     NO_KEY, overlay_merge_feed, &merge);

	overlay_merge_finish(&merge);
	return err;
}

static int finish_object(struct fold *fold)
{
	const struct delta *delta = fold->delta;
	int err = fold_record(fold);

	if (!err && delta->old_omap && delta->old_omap != delta->state.omap)
		err = index_delete_range(&fold->index, index_section(TABLE_OMAPS, delta->old_omap),
					 NO_KEY, NO_KEY);
	if (!err)
		err = fold_omap(fold);
	fold->folded++;
	fold->offset = 0;
	fold->has_first_map = false;
	return err;
}

/* The next whose map may change, or MAX_CHUNKS. */
static uint32_t next_chunk(const struct fold *fold)
{
	const struct delta *delta = fold->delta;
	const struct range *range = ranges_from(&delta->extents, fold->offset);

	if (delta->origin && fold->offset < MAX(delta->old_size, delta->state.size))
		return fold->offset / CHUNK_BYTES;
	return range ? MAX((uint32_t)range->start, fold->offset) / CHUNK_BYTES : MAX_CHUNKS;
}

int fold_objects(struct fold *fold)
{
	int err = 0;

	if (!fold->sorted.items)
		fold->sorted = layer_sorted_deltas(fold->layer);
	while (fold_has_objects_left(fold) && !err) {
		fold->delta = fold->sorted.items[fold->folded].delta;
		if (fold->folded + 1 < fold->sorted.count)
			prefetch(fold->sorted.items[fold->folded + 1].delta, sizeof(struct delta));

		uint32_t chunk = next_chunk(fold);

		if (chunk == MAX_CHUNKS)
			err = finish_object(fold);
		else if (fold->last_supply || fold->supplied - fold->packed >= CHUNK_BLOCKS)
			err = fold_chunk(fold, chunk);
		else
			break;
	}
	return err;
}

/* PGs, and the rest */

static int fold_pg(struct index *index, const struct pg_delta *delta)
{
	struct prefix records = index_section(TABLE_RECORDS, delta->pg);
	int err;

	if (delta->removed) {
		index_delete(index, index_section(TABLE_PGS, delta->pg), NO_KEY);
		err = index_delete_range(index, records, NO_KEY, NO_KEY);
		return err ? err
			   : index_delete_range(index, index_section(TABLE_LOGS, delta->pg), NO_KEY,
						NO_KEY);
	}
	index_put_record(index, index_section(TABLE_PGS, delta->pg), NO_KEY, &pg_record_codec,
			 &delta->usage);
	err = index_put_overlay(index, records, &delta->records);
	return err ? err : log_delta_fold(delta, index);
}

int fold_finish(struct fold *fold, const checkpoint_record_t *record)
{
	const struct pg_delta *delta;
	int err = 0;

	STAILQ_FOREACH(delta, &fold->layer->pgs, link)
		err = err ? err : fold_pg(&fold->index, delta);
	if (!err)
		err = usage_finish(&fold->usage, fold->layer->placed);
	index_put_record(&fold->index, index_table(TABLE_CHECKPOINT), NO_KEY,
			 &checkpoint_record_codec, record);
	return err;
}
