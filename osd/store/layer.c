#include "osd/store/layer.h"

#include <endian.h>

#include "osd/store/scratch.h"

enum {
	DATA_PAGE_BYTES = 64 << 10
};

struct layer *layer_new(uint64_t number)
{
	struct layer *layer = NEW(struct layer);

	layer->number = number;
	layer->arena = must(arena_new());
	STAILQ_INIT(&layer->pgs);
	return layer;
}

void layer_free(struct layer *layer)
{
	struct pg_delta *pg;

	STAILQ_FOREACH(pg, &layer->pgs, link)
		builder_free(&pg->log);
	FOR_EACH(kept, layer->bufs)
		buf_unref(kept->buf);
	free(layer->bufs.items);
	free(layer->deltas.items);
	free(layer->placed.items);
	arena_free(layer->arena);
	free(layer);
}

void *layer_alloc(struct layer *layer, size_t size)
{
	layer->memory_bytes += size;
	return must(arena_alloc(layer->arena, size));
}

void layer_keep(struct layer *layer, struct buf *buf)
{
	APPEND(layer->bufs, (struct slice){ .buf = buf_ref(buf) });
	layer->memory_bytes += buf->capacity;
}

void layer_add_delta(struct layer *layer, struct delta *delta)
{
	bytes_t key = delta->listed.key;
	uint64_t rank = 0;

	bytes_copy(&rank, bytes_of(key.data, MIN(key.length, sizeof(rank))));
	APPEND(layer->deltas, (struct delta_entry){ be64toh(rank), delta });
	layer->memory_bytes += sizeof(struct delta_entry);
}

const struct overlay *layer_objects(struct layer *layer)
{
	for (; layer->listed_deltas < layer->deltas.count; layer->listed_deltas++)
		overlay_link(&layer->objects,
			     &layer->deltas.items[layer->listed_deltas].delta->listed);
	return &layer->objects;
}

static int compare_deltas(const void *left, const void *right)
{
	const struct delta_entry *a = left, *b = right;

	if (a->rank != b->rank)
		return a->rank < b->rank ? -1 : 1;
	return bytes_compare(a->delta->listed.key, b->delta->listed.key);
}

delta_list_t layer_sorted_deltas(const struct layer *layer)
{
	uint32_t count = layer->deltas.count;
	delta_list_t sorted = { must(calloc(count + 1, sizeof(*sorted.items))), count };

	bytes_copy(sorted.items, bytes_of(layer->deltas.items, count * sizeof(*sorted.items)));
	qsort(sorted.items, count, sizeof(*sorted.items), compare_deltas);
	return sorted;
}

void delta_keep_xattrs(struct delta *delta)
{
	struct layer *layer = delta->layer;
	struct buf *xattrs = delta->state.xattrs;

	if (!xattrs)
		return;
	if (!delta->xattrs_slot) {
		layer_keep(layer, xattrs);
		delta->xattrs_slot = layer->bufs.count;
		return;
	}

	struct slice *kept = &layer->bufs.items[delta->xattrs_slot - 1];
	struct buf *old = kept->buf;

	kept->buf = buf_ref(xattrs);
	layer->memory_bytes = layer->memory_bytes + xattrs->capacity - old->capacity;
	buf_unref(old);
}

void layer_set(struct layer *layer, struct overlay *overlay, bytes_t key, const bytes_t *value)
{
	layer->memory_bytes += sizeof(struct overlay_entry) + key.length;
	if (value) {
		layer->memory_bytes += value->length;
		overlay_put(overlay, layer->arena, key, *value);
	} else {
		overlay_remove(overlay, layer->arena, key);
	}
}

void layer_remove_range(struct layer *layer, struct overlay *overlay, bytes_t start, bytes_t end)
{
	layer->memory_bytes += sizeof(struct overlay_entry) + start.length + end.length;
	overlay_remove_range(overlay, layer->arena, start, end);
}

/* Small data is copied, since a reference would hold on to all of a socket's buffer. */
static struct slice copy_data(struct layer *layer, bytes_t data)
{
	struct slice *spare = &layer->spare;

	if (spare->length < data.length) {
		/* Pages grow with the layer, so that a small one stays small. */
		uint64_t page_bytes = MIN(layer->memory_bytes / 4, (uint64_t)DATA_PAGE_BYTES);
		struct buf *page = must(
			buf_new(MAX(page_bytes - page_bytes % data.length, (uint64_t)data.length)));

		*spare = (struct slice){ page, page->data, page->capacity };
		layer_keep(layer, page);
		layer->data_bytes += page->capacity;
		buf_unref(page);
	}

	struct slice copy = { spare->buf, spare->data, data.length };

	bytes_copy(copy.data, data);
	spare->data += data.length;
	spare->length -= data.length;
	return copy;
}

static struct range *clone_extent(void *layer, const struct range *range)
{
	struct extent *clone = layer_alloc(layer, sizeof(*clone));

	*clone = *extent_of(range);
	return &clone->range;
}

static void put_extent(struct delta *delta, uint32_t start, uint32_t end, struct extent extent)
{
	extent.range = (struct range){ .start = start, .end = end };
	extent.origin = start;
	ranges_erase(&delta->extents, start, end,
		     &(struct range_owner){ delta->layer, clone_extent, NULL });
	ranges_insert(&delta->extents, clone_extent(delta->layer, &extent.range));
	if (start < delta->state.size)
		delta->layer->superseded_blocks +=
			howmany(MIN(end, delta->state.size) - start, BLOCK_BYTES);
}

void delta_write(struct delta *delta, uint32_t offset, bytes_t data, bool cache)
{
	uint32_t end = offset + data.length;
	const struct range *before =
		offset % BLOCK_BYTES ? ranges_from(&delta->extents, offset - 1) : NULL;
	bool shares_block = before && before->start < offset && /* as appends mostly do */
			    extent_of(before)->kind == EXTENT_MEMORY;
	struct slice copy = copy_data(delta->layer, data);

	delta->layer->reserved_blocks +=
		howmany(end, BLOCK_BYTES) - offset / BLOCK_BYTES - shares_block;
	put_extent(delta, offset, end,
		   (struct extent){ .kind = EXTENT_MEMORY,
				    .cache = cache,
				    .buf = copy.buf,
				    .data = copy.data });
}

void delta_place(struct delta *delta, uint32_t offset, const placement_t *placement)
{
	struct block_run run = placement_run(placement);
	uint8_t *checksums = layer_alloc(delta->layer, placement->checksums.length);

	bytes_copy(checksums, placement->checksums);
	APPEND(delta->layer->placed, run);
	put_extent(delta, offset, offset + run.count * BLOCK_BYTES,
		   (struct extent){
			   .kind = EXTENT_PLACED, .data = checksums, .address = run.address });
}

void delta_zero(struct delta *delta, uint32_t start, uint32_t end)
{
	delta->layer->reserved_blocks += (start % BLOCK_BYTES != 0) + (end % BLOCK_BYTES != 0);
	put_extent(delta, start, end, (struct extent){ .kind = EXTENT_ZERO });
}

void delta_damage(struct delta *delta, uint32_t start, uint32_t end)
{
	put_extent(delta, start, end, (struct extent){ .kind = EXTENT_DAMAGED });
}

void delta_copy(struct delta *delta, const struct delta *from)
{
	struct layer *layer = delta->layer;

	RB_INIT(&delta->extents);
	delta->omap = (struct overlay){ 0 };
	if (!from)
		return;
	for (struct range *range = ranges_from(&from->extents, 0); range;
	     range = ranges_next(range))
		ranges_insert(&delta->extents, clone_extent(layer, range));
	for (const struct overlay_entry *gap = overlay_first(&from->omap.gaps); gap;
	     gap = overlay_next(gap))
		layer_remove_range(layer, &delta->omap, gap->key, gap->value);
	for (const struct overlay_entry *entry = overlay_first(&from->omap.entries); entry;
	     entry = overlay_next(entry))
		layer_set(layer, &delta->omap, entry->key, entry->removed ? NULL : &entry->value);
}

uint64_t delta_dirty_blocks(const struct delta *delta)
{
	uint64_t blocks = 0, counted_to = 0;

	for (const struct range *range = ranges_from(&delta->extents, 0); range;
	     range = ranges_next(range)) {
		if (extent_of(range)->kind == EXTENT_MEMORY) {
			uint64_t first = MAX(range->start / BLOCK_BYTES, counted_to);

			counted_to = howmany(range->end, BLOCK_BYTES);
			blocks += counted_to - first;
		} else {
			blocks +=
				(range->start % BLOCK_BYTES != 0) + (range->end % BLOCK_BYTES != 0);
		}
	}
	return blocks;
}

struct block_ref extent_block(const struct extent *extent, uint32_t offset)
{
	uint32_t index = (offset - extent->origin) / BLOCK_BYTES, checksum;

	memcpy(&checksum, extent->data + index * sizeof(checksum), sizeof(checksum));
	return (struct block_ref){ extent->address + index, checksum };
}
