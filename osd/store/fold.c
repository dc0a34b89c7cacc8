#include "osd/store/fold.h"

#include <uthash.h>

#include "common/base/crc32c.h"
#include "osd/store/log_chunks.h"
#include "osd/store/superblock.h"

/* The index's bitmap has the blocks that the index names, and none of a later layer. */
struct bitmap_page {
	uint64_t number;
	uint8_t bits[BITMAP_PAGE_BYTES];
	UT_hash_handle hh;
};

void fold_init(struct fold *fold, struct io_file *file, struct kv *kv, const struct layer *layer,
	       uint32_t step_blocks)
{
	*fold = (struct fold){
		.file = file,
		.layer = layer,
		.index = { .kv = kv },
		.staging = must(buf_new_aligned((size_t)step_blocks * BLOCK_BYTES)),
		.staged = must(calloc(step_blocks + 1, sizeof(*fold->staged))),
		.delta = delta_of(overlay_first(&layer->objects.entries)),
		.old_block = must(buf_new_aligned(BLOCK_BYTES)),
	};
}

void fold_destroy(struct fold *fold)
{
	struct bitmap_page *page = fold->pages;

	HASH_CLEAR(hh, fold->pages);
	for (struct bitmap_page *next; page; page = next) {
		next = page->hh.next;
		free(page);
	}
	index_destroy(&fold->index);
	buf_unref(fold->staging);
	buf_unref(fold->old_block);
	free(fold->staged);
	free(fold->released.items);
}

/* The bitmap */

/* Makes the page of an address `last_page`. */
static int open_page(struct fold *fold, uint64_t address)
{
	uint64_t number = address / BITMAP_PAGE_BLOCKS;
	bytes_t stored;

	if (!fold->last_page || fold->last_page->number != number)
		HASH_FIND(hh, fold->pages, &number, sizeof(number), fold->last_page);
	if (fold->last_page)
		return 0;

	struct bitmap_page *page = NEW(struct bitmap_page);
	int err = index_get(&fold->index, index_section(TABLE_BITMAP, number), NO_KEY, &stored);

	page->number = number;
	HASH_ADD(hh, fold->pages, number, sizeof(page->number), page);
	must(page->hh.tbl);
	fold->last_page = page;
	if (err)
		return err == -ENOENT ? 0 : err;
	if (stored.length != sizeof(page->bits))
		return -EBADMSG;
	bytes_copy(page->bits, stored);
	return 0;
}

static int mark(struct fold *fold, uint64_t address, bool used)
{
	uint32_t bit = address % BITMAP_PAGE_BLOCKS;

	if (address == ADDRESS_HOLE || address == ADDRESS_DAMAGED)
		return 0;

	int err = open_page(fold, address);

	if (err)
		return err;
	if (isclr(fold->last_page->bits, bit) != used)
		return -EBADMSG;
	fold->last_page->bits[bit / 8] ^= 1U << bit % 8;
	if (!used)
		block_runs_add(&fold->released, address);
	return 0;
}

/* Blocks that were placed and then overwritten within the layer never reach the index. */
static int release_unnamed(struct fold *fold, struct block_run run)
{
	for (uint64_t address = run.address; address < run.address + run.count; address++) {
		int err = open_page(fold, address);

		if (err)
			return err;
		if (isclr(fold->last_page->bits, address % BITMAP_PAGE_BLOCKS))
			block_runs_add(&fold->released, address);
	}
	return 0;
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

static int load_map(struct fold *fold, uint32_t chunk, struct block_map *map)
{
	if (chunk * CHUNK_BYTES < fold->delta->old_size)
		return index_get_map(&fold->index, fold->delta->listed.key, chunk, map);
	memset(map, 0, sizeof(*map));
	return 0;
}

static int fold_chunk(struct fold *fold, const struct range *range, uint32_t chunk)
{
	struct block_map later_map, *map = chunk ? &later_map : &fold->first_map;
	uint32_t at = chunk * CHUNK_BYTES, end = at + CHUNK_BYTES;
	int err = load_map(fold, chunk, map);
	bool changed = false;

	while (!err && range && range->start < end && at < end) {
		at = MAX(at, (uint32_t)(range->start - range->start % BLOCK_BYTES));

		struct block_ref *block = &map->blocks[at % CHUNK_BYTES / BLOCK_BYTES];
		struct block_ref old = *block;

		*block = compose(fold, range, at, old);
		changed |= block->address != old.address;
		err = mark(fold, old.address, false);
		if (!err)
			err = mark(fold, block->address, true);
		at += BLOCK_BYTES;
		while (range && range->end <= at)
			range = ranges_next(range);
	}
	if (!chunk)
		fold->has_first_map = true;
	else if (changed)
		index_put_map(&fold->index, fold->delta->listed.key, chunk, map);
	fold->offset = end;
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

	int err = fold->has_first_map ? 0 : load_map(fold, 0, &fold->first_map);
	object_record_t record = {
		.version = state->version,
		.mtime_ns = state->mtime_ns,
		.size = state->size,
		.omap = state->omap,
		.chunks = bytes_of(state->chunks, howmany(state->size, 8 * CHUNK_BYTES)),
		.first_map = block_map_bytes(&fold->first_map),
	};

	if (state->xattrs)
		record.xattrs = bytes_of(state->xattrs->data, state->xattrs->capacity);
	index_put_record(&fold->index, index_table(TABLE_OBJECTS), delta->listed.key,
			 &object_record_codec, &record);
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
		err = index_put_overlay(&fold->index, index_section(TABLE_OMAPS, delta->state.omap),
					&delta->omap);
	fold->delta = delta_of(overlay_next(&delta->listed));
	fold->offset = 0;
	fold->has_first_map = false;
	return err;
}

int fold_objects(struct fold *fold)
{
	int err = 0;

	while (fold->delta && !err) {
		const struct range *range = ranges_from(&fold->delta->extents, fold->offset);

		if (!range)
			err = finish_object(fold);
		else if (fold->last_supply || fold->supplied - fold->packed >= CHUNK_BLOCKS)
			err = fold_chunk(fold, range,
					 MAX((uint32_t)range->start, fold->offset) / CHUNK_BYTES);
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
	FOR_EACH(run, fold->layer->placed)
		err = err ? err : release_unnamed(fold, *run);
	for (const struct bitmap_page *page = fold->pages; page; page = page->hh.next)
		index_put(&fold->index, index_section(TABLE_BITMAP, page->number), NO_KEY,
			  bytes_of(page->bits, sizeof(page->bits)));
	index_put_record(&fold->index, index_table(TABLE_CHECKPOINT), NO_KEY,
			 &checkpoint_record_codec, record);
	return err;
}
