#include "qa/sim/cluster/blocks.h"

#include "osd/store/internal.h"

uint64_t blocks_uncache(struct store *store, struct store_object *held, uint32_t block)
{
	struct index index = { .kv = store->index.kv };
	struct block_map map;
	int err = index_get_map(&index, held->key, block / CHUNK_BLOCKS, &map);

	index_destroy(&index);
	if (err || object_deltas(store, object_of(held)))
		return 0;

	uint64_t address = map.blocks[block % CHUNK_BLOCKS].address;

	cache_forget(&store->cache, (struct block_run){ address, 1 });
	return address * BLOCK_BYTES;
}
