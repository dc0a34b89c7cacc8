/* Creating and recognising a `block` file. These calls block. */
#pragma once

#include "osd/store/format.h"
#include "osd/store/store.h"

/* Chooses the layout and the identity of a new store. */
int superblock_plan(const struct store_config *config, superblock_t *superblock,
		    struct error *error);
/* Fills the ring and then writes the superblocks, which makes the file a store. */
int superblock_write(struct io_file *file, const superblock_t *superblock);
/* The number of a copy that is not valid, or -1. */
int superblock_bad_copy(struct io_file *file);
int superblock_rewrite(struct io_file *file, const superblock_t *superblock, uint64_t copy);
/* Refuses a store that is not the one in `config`, with -EXDEV. */
int superblock_read(struct io_file *file, const struct store_config *config,
		    superblock_t *superblock, struct error *error);

/* One blocking read or write of aligned memory. */
int disk_transfer(struct io_file *file, enum io_disk_op op, uint64_t offset, void *data,
		  size_t length);
int disk_flush(struct io_file *file);
