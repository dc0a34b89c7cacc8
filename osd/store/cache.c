#include "osd/store/cache.h"

/* A buffer, charged in full for as long as any of its blocks is cached. */
struct cache_item {
	TAILQ_ENTRY(cache_item) link;
	LIST_HEAD(, cache_part) parts;
	struct buf *buf;
	uint64_t charge_bytes; /* 0 if it is pinned */
};

struct cache_part {
	struct range range;
	LIST_ENTRY(cache_part) link;
	struct cache_item *item;
	uint64_t origin; /* the address of `data`, which stays when the range shrinks */
	uint8_t *data;
};

/* With what malloc adds. */
enum {
	ITEM_BYTES = sizeof(struct cache_item) + sizeof(struct buf) + 32,
	PART_BYTES = sizeof(struct cache_part) + 16,
};

static struct cache_part *part_of(const struct range *range)
{
	return container_of(range, struct cache_part, range);
}

static struct range *clone_part(void *context, const struct range *range)
{
	struct cache *cache = context;
	struct cache_part *part = must(malloc(sizeof(*part)));

	*part = *part_of(range);
	LIST_INSERT_HEAD(&part->item->parts, part, link);
	cache->bytes += PART_BYTES;
	return &part->range;
}

static void drop_part(void *context, struct range *range)
{
	struct cache *cache = context;
	struct cache_item *item = part_of(range)->item;

	LIST_REMOVE(part_of(range), link);
	free(part_of(range));
	cache->bytes -= PART_BYTES;
	if (!LIST_EMPTY(&item->parts))
		return;
	if (item->charge_bytes)
		TAILQ_REMOVE(&cache->by_use, item, link);
	cache->bytes -= item->charge_bytes;
	buf_unref(item->buf);
	free(item);
}

void cache_forget(struct cache *cache, struct block_run run)
{
	ranges_erase(&cache->ranges, run.address, run.address + run.count,
		     &(struct range_owner){ cache, clone_part, drop_part });
}

static void evict(struct cache *cache, struct cache_item *item)
{
	struct cache_part *part, *next;

	LIST_FOREACH_SAFE(part, &item->parts, link, next) {
		ranges_remove(&cache->ranges, &part->range);
		drop_part(cache, &part->range);
	}
}

static void shrink(struct cache *cache)
{
	while (cache->bytes > cache->limit_bytes && !TAILQ_EMPTY(&cache->by_use))
		evict(cache, TAILQ_FIRST(&cache->by_use));
}

/* Takes over the caller's reference. */
static void add(struct cache *cache, block_run_list_t runs, struct slice blocks,
		uint64_t charge_bytes)
{
	struct cache_item *item = NEW(struct cache_item);
	struct cache_part guard = { 0 }; /* keeps the item if a run replaces an earlier one */

	item->buf = blocks.buf;
	item->charge_bytes = charge_bytes;
	LIST_INSERT_HEAD(&item->parts, &guard, link);
	FOR_EACH(run, runs) {
		struct cache_part part = {
			.range = { .start = run->address, .end = run->address + run->count },
			.item = item,
			.origin = run->address,
			.data = blocks.data,
		};

		cache_forget(cache, *run);
		ranges_insert(&cache->ranges, clone_part(cache, &part.range));
		blocks.data += (size_t)run->count * BLOCK_BYTES;
	}
	LIST_REMOVE(&guard, link);
	cache->bytes += charge_bytes;
	if (charge_bytes)
		TAILQ_INSERT_TAIL(&cache->by_use, item, link);
	shrink(cache);
}

void cache_init(struct cache *cache, uint64_t limit_bytes)
{
	*cache = (struct cache){ .limit_bytes = limit_bytes,
				 .miss_slots = (uint32_t)(limit_bytes / BLOCK_BYTES) + 1 };
	cache->misses = must(calloc(cache->miss_slots, sizeof(*cache->misses)));
	TAILQ_INIT(&cache->by_use);
}

void cache_set_limit(struct cache *cache, uint64_t limit_bytes)
{
	cache->limit_bytes = limit_bytes;
	shrink(cache);
}

void cache_destroy(struct cache *cache)
{
	ranges_erase(&cache->ranges, 0, UINT64_MAX,
		     &(struct range_owner){ cache, clone_part, drop_part });
	free(cache->misses);
}

static void keep(struct cache *cache, block_run_list_t runs, struct slice blocks, bool may_refer)
{
	uint64_t held_bytes = (uint64_t)blocks.buf->capacity + BLOCK_BYTES; /* if it is aligned */

	if (blocks.length > cache->limit_bytes / 2) {
		FOR_EACH(run, runs)
			cache_forget(cache, *run);
		return;
	}
	if (may_refer && held_bytes <= blocks.length + blocks.length / 4) {
		buf_ref(blocks.buf);
	} else {
		held_bytes = blocks.length;
		blocks.buf = must(buf_new(blocks.length));
		blocks.data = memcpy(blocks.buf->data, blocks.data, blocks.length);
	}
	add(cache, runs, blocks, held_bytes + ITEM_BYTES);
}

#define ONE_RUN(address, blocks) \
	((block_run_list_t){ &(struct block_run){ address, (blocks).length / BLOCK_BYTES }, 1 })

void cache_copy(struct cache *cache, uint64_t address, struct slice blocks)
{
	keep(cache, ONE_RUN(address, blocks), blocks, false);
}

void cache_insert(struct cache *cache, uint64_t address, struct slice blocks)
{
	keep(cache, ONE_RUN(address, blocks), blocks, true);
}

/* Most of what misses in a full cache would be evicted unused, after evicting something else. */
void cache_offer(struct cache *cache, block_run_list_t runs, struct slice blocks)
{
	uint64_t hash = mix64(runs.items->address);
	uint16_t *miss = &cache->misses[(hash >> 16) % cache->miss_slots];

	if (cache->bytes + blocks.length + ITEM_BYTES + PART_BYTES <= cache->limit_bytes ||
	    *miss == (uint16_t)hash)
		keep(cache, runs, blocks, true);
	else
		*miss = (uint16_t)hash;
}

void cache_pin(struct cache *cache, uint64_t address, struct slice blocks)
{
	buf_ref(blocks.buf);
	add(cache, ONE_RUN(address, blocks), blocks, 0);
}

struct slice cache_find(struct cache *cache, uint64_t address, bool only_pinned)
{
	const struct range *range = ranges_from(&cache->ranges, address);

	if (!range || range->start > address)
		return (struct slice){ 0 };

	const struct cache_part *part = part_of(range);
	struct cache_item *item = part->item;

	if (item->charge_bytes && only_pinned)
		return (struct slice){ 0 };
	if (item->charge_bytes) {
		TAILQ_REMOVE(&cache->by_use, item, link);
		TAILQ_INSERT_TAIL(&cache->by_use, item, link);
	}
	return (struct slice){ item->buf, part->data + (address - part->origin) * BLOCK_BYTES,
			       (uint32_t)(range->end - address) * BLOCK_BYTES };
}
