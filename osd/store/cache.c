#include "osd/store/cache.h"

/* A buffer, charged in full for as long as any of its blocks is cached. */
struct cache_item {
	TAILQ_ENTRY(cache_item) link;
	uint64_t address;
	struct slice blocks;
	uint64_t charge_bytes; /* 0 if it is pinned */
	uint32_t parts;
};

struct cache_part {
	struct range range;
	struct cache_item *item;
};

/* With what malloc adds. */
enum {
	ITEM_BYTES = sizeof(struct cache_item) + sizeof(struct buf) + 32,
	PART_BYTES = sizeof(struct cache_part) + 16,
};

static struct cache_item *item_of(const struct range *range)
{
	return container_of(range, struct cache_part, range)->item;
}

static struct range *add_part(struct cache *cache, struct cache_item *item, struct range range)
{
	struct cache_part *part = must(malloc(sizeof(*part)));

	*part = (struct cache_part){ range, item };
	item->parts++;
	cache->bytes += PART_BYTES;
	return &part->range;
}

static struct range *clone_part(void *cache, const struct range *range)
{
	return add_part(cache, item_of(range), *range);
}

static void drop_part(void *context, struct range *range)
{
	struct cache *cache = context;
	struct cache_item *item = item_of(range);

	free(container_of(range, struct cache_part, range));
	cache->bytes -= PART_BYTES;
	if (--item->parts)
		return;
	if (item->charge_bytes)
		TAILQ_REMOVE(&cache->by_use, item, link);
	cache->bytes -= item->charge_bytes;
	buf_unref(item->blocks.buf);
	free(item);
}

static void erase(struct cache *cache, uint64_t start, uint64_t end)
{
	ranges_erase(&cache->ranges, start, end,
		     &(struct range_owner){ cache, clone_part, drop_part });
}

/* Other items may have taken over some of its addresses. */
static void evict(struct cache *cache, struct cache_item *item)
{
	struct range *range = ranges_from(&cache->ranges, item->address);

	for (uint32_t left = item->parts; left;) {
		struct range *next = ranges_next(range);

		if (item_of(range) == item) {
			left--;
			erase(cache, range->start, range->end);
		}
		range = next;
	}
}

static void shrink(struct cache *cache)
{
	while (cache->bytes > cache->limit_bytes && !TAILQ_EMPTY(&cache->by_use))
		evict(cache, TAILQ_FIRST(&cache->by_use));
}

/* Takes over the caller's reference. */
static void add(struct cache *cache, uint64_t address, struct slice blocks, uint64_t charge_bytes)
{
	struct cache_item *item = NEW(struct cache_item);
	struct range range = { .start = address, .end = address + blocks.length / BLOCK_BYTES };

	item->address = address;
	item->blocks = blocks;
	item->charge_bytes = charge_bytes;
	erase(cache, range.start, range.end);
	ranges_insert(&cache->ranges, add_part(cache, item, range));
	cache->bytes += charge_bytes;
	if (charge_bytes)
		TAILQ_INSERT_TAIL(&cache->by_use, item, link);
	shrink(cache);
}

void cache_init(struct cache *cache, uint64_t limit_bytes)
{
	*cache = (struct cache){ .limit_bytes = limit_bytes };
	TAILQ_INIT(&cache->by_use);
}

void cache_set_limit(struct cache *cache, uint64_t limit_bytes)
{
	cache->limit_bytes = limit_bytes;
	shrink(cache);
}

void cache_destroy(struct cache *cache)
{
	erase(cache, 0, UINT64_MAX);
}

static bool is_too_large(const struct cache *cache, struct slice blocks)
{
	return blocks.length > cache->limit_bytes / 2;
}

void cache_copy(struct cache *cache, uint64_t address, struct slice blocks)
{
	if (is_too_large(cache, blocks)) {
		erase(cache, address, address + blocks.length / BLOCK_BYTES);
		return;
	}
	blocks.buf = must(buf_new(blocks.length));
	blocks.data = memcpy(blocks.buf->data, blocks.data, blocks.length);
	add(cache, address, blocks, (uint64_t)blocks.length + ITEM_BYTES);
}

void cache_insert(struct cache *cache, uint64_t address, struct slice blocks)
{
	uint64_t held_bytes = (uint64_t)blocks.buf->capacity + BLOCK_BYTES; /* if it is aligned */

	if (is_too_large(cache, blocks) || held_bytes > blocks.length + blocks.length / 4) {
		cache_copy(cache, address, blocks);
	} else {
		buf_ref(blocks.buf);
		add(cache, address, blocks, held_bytes + ITEM_BYTES);
	}
}

void cache_pin(struct cache *cache, uint64_t address, struct slice blocks)
{
	buf_ref(blocks.buf);
	add(cache, address, blocks, 0);
}

void cache_forget(struct cache *cache, struct block_run run)
{
	erase(cache, run.address, run.address + run.count);
}

struct slice cache_find(struct cache *cache, uint64_t address, bool only_pinned)
{
	const struct range *range = ranges_from(&cache->ranges, address);

	if (!range || range->start > address || (only_pinned && item_of(range)->charge_bytes))
		return (struct slice){ 0 };

	struct cache_item *item = item_of(range);

	if (item->charge_bytes) {
		TAILQ_REMOVE(&cache->by_use, item, link);
		TAILQ_INSERT_TAIL(&cache->by_use, item, link);
	}
	return (struct slice){ item->blocks.buf,
			       item->blocks.data + (address - item->address) * BLOCK_BYTES,
			       (uint32_t)(range->end - address) * BLOCK_BYTES };
}
