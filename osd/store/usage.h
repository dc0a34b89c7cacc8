/*
 * How many of the index's block maps name each block, while a checkpoint changes that. One bit says
 * that a block is in use and a second that it is shared, so only a third user costs a key.
 */
#pragma once

#include "osd/store/allocator.h"
#include "osd/store/index.h"

/* Starts zeroed but for the first two members. */
struct usage {
	struct index *index;		       /* or NULL, to count from nothing */
	bool may_share;			       /* otherwise a second user is damage */
	struct bitmap_page *pages, *last_page; /* that change */
	struct share *shares;		       /* likewise */
	block_run_list_t released;
};

int usage_count(struct usage *usage, uint64_t address, uint64_t *users);
/* These pass over a hole, and return 0 or the index's error. */
int usage_add(struct usage *usage, uint64_t address);
int usage_drop(struct usage *usage, uint64_t address);

/* Adds the changes to the batch, and completes `released` with the unused ones among `placed`. */
int usage_finish(struct usage *usage, block_run_list_t placed);
void usage_destroy(struct usage *usage);
