/*
 * Reads blocks from anywhere on the disk into one buffer, in the order in which they were added,
 * and checks them. Blocks that are near each other on the disk share a request.
 */
#pragma once

#include "common/io/io.h"
#include "osd/store/format.h"

enum {
	MAX_FETCH_BLOCKS = 1024
};

struct fetched_block {
	struct block_ref ref;
	bool damaged;
};

/* Starts zeroed, and stays in place once it is started. */
struct fetch {
	struct {
		struct fetched_block *items;
		uint32_t count;
	} blocks;
	struct slice data;
	bool damaged; /* any of them */

	void *owner;
	void (*done)(struct fetch *fetch);
	struct io_file *file;
	struct disk_read *reads; /* and after them, the rest of the plan */
	struct buf *gap;	 /* takes the unwanted blocks between wanted ones */
	uint32_t reading;
};

void fetch_start(struct fetch *fetch, struct io_file *file, void (*done)(struct fetch *fetch));
void fetch_destroy(struct fetch *fetch);
