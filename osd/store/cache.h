/* Verified copies of data blocks, by address. The least recently used go first. */
#pragma once

#include <bsd/sys/queue.h>

#include "common/base/buf.h"
#include "osd/store/allocator.h"
#include "osd/store/ranges.h"

struct cache {
	struct ranges ranges;
	TAILQ_HEAD(, cache_item) by_use;
	uint64_t bytes, limit_bytes;
	uint16_t *misses; /* hashes of about as many recent ones as it holds blocks */
	uint32_t miss_slots;
};

void cache_init(struct cache *cache, uint64_t limit_bytes);
void cache_set_limit(struct cache *cache, uint64_t limit_bytes);
void cache_destroy(struct cache *cache);

/* Keeps whole blocks: by reference, unless that would hold on to a much larger buffer. */
void cache_insert(struct cache *cache, uint64_t address, struct slice blocks);
/* For a read that missed, with the blocks' runs in their order. A full cache waits for a second. */
void cache_offer(struct cache *cache, block_run_list_t runs, struct slice blocks);
void cache_copy(struct cache *cache, uint64_t address, struct slice blocks);
/* Keeps blocks that are not on the disk yet, outside the limit, until they are replaced. */
void cache_pin(struct cache *cache, uint64_t address, struct slice blocks);
void cache_forget(struct cache *cache, struct block_run run);

/* Borrows the block, and as many after it as are adjacent in memory. Empty if it is not there. */
struct slice cache_find(struct cache *cache, uint64_t address, bool only_pinned);
