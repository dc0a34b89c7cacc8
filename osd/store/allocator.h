/* Which blocks of the data area are taken, and which to take next. It does no I/O. */
#pragma once

#include "common/base/util.h"

struct block_run {
	uint64_t address;
	uint32_t count;
};

typedef struct {
	struct block_run *items;
	uint32_t count;
} block_run_list_t;

/* Appends one block, to the last run if it follows that. */
void block_runs_add(block_run_list_t *runs, uint64_t address);

struct allocator {
	uint64_t first, end; /* the addresses of the data area */
	uint64_t frontier;   /* no block from here on was ever taken */
	uint64_t taken;
	struct allocator_group *groups; /* up to the frontier */
	size_t group_count, group_capacity, cursor;
};

void allocator_init(struct allocator *allocator, uint64_t first, uint64_t end, uint64_t frontier);
void allocator_destroy(struct allocator *allocator);

/*
 * Takes up to `wanted` adjacent blocks below `limit`; none if all are taken. Blocks that were used
 * before come first if they make a run of `least`, or if the frontier is far enough out already.
 */
struct block_run allocator_take(struct allocator *allocator, uint32_t wanted, uint32_t least,
				uint64_t limit);
/* Takes the blocks that the disk names. False if one is taken already or is outside the area. */
bool allocator_claim(struct allocator *allocator, struct block_run run);
void allocator_release(struct allocator *allocator, struct block_run run);
