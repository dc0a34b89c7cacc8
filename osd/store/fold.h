/*
 * Folds a sealed layer into blocks to write and one batch for the index. The calls block, and touch
 * nothing that the loop changes, so a worker makes them.
 */
#pragma once

#include "osd/store/layer.h"
#include "osd/store/usage.h"

struct staged_block {
	uint64_t address;
	bool cache;
};

struct fold {
	struct io_file *file;
	const struct layer *layer;
	struct index index;

	/* The caller supplies addresses for each step, and writes the blocks that were packed. */
	struct buf *staging;
	struct staged_block *staged;
	uint32_t supplied, packed;
	bool last_supply;

	delta_list_t sorted; /* from the first step on */
	uint32_t folded;
	const struct delta *delta; /* the next to fold, from `offset` on */
	uint32_t offset;
	struct block_map first_map;
	bool has_first_map;

	struct buf *old_block;
	struct usage usage;
	uint32_t damaged_blocks;
};

void fold_init(struct fold *fold, struct io_file *file, struct kv *kv, const struct layer *layer,
	       uint32_t step_blocks);
void fold_destroy(struct fold *fold);

static inline bool fold_has_objects_left(const struct fold *fold)
{
	return fold->folded < fold->layer->deltas.count;
}

/* Folds objects until all are done, or the supply of addresses might not last another chunk. */
int fold_objects(struct fold *fold);
/* Completes the batch and the released blocks. */
int fold_finish(struct fold *fold, const checkpoint_record_t *record);
