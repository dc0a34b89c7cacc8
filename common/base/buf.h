/*
 * Counted buffers, so that object data passes between socket, cache and disk without a copy.
 * Bytes that a second holder can see never change. Counts are atomic; chains are not.
 */
#pragma once

#include <stdatomic.h>

#include "common/base/bytes.h"

enum {
	BLOCK_BYTES = 4096
};

struct buf {
	atomic_uint refs;
	uint32_t capacity;
	uint8_t *data;
};

/* Both return NULL without memory. An aligned buffer is padded to whole blocks, for O_DIRECT. */
struct buf *buf_new(size_t capacity);
struct buf *buf_new_aligned(size_t capacity);
/* Both accept NULL. */
struct buf *buf_ref(struct buf *buf);
void buf_unref(struct buf *buf);
/* Gives the kernel the pages of freed buffers. It takes milliseconds, and is for daemons. */
void buf_trim_heap(void);

/* Part of a buffer. Without `buf`, the memory is static or its owner vouches for its life. */
struct slice {
	struct buf *buf;
	uint8_t *data;
	uint32_t length;
};

/* Slices in order, each holding a reference. It starts zeroed, and may be moved by assignment. */
struct chain {
	uint32_t count, length; /* of slices; of bytes */
	struct slice first;	/* the slice of a chain that never had two */
	struct slice *spilled;
};

static inline const struct slice *chain_slices(const struct chain *chain)
{
	return chain->spilled ? chain->spilled : &chain->first;
}

/* These take references of their own, join adjacent slices, and return 0 or -ENOMEM. */
int chain_append(struct chain *chain, struct slice slice);
int chain_append_range(struct chain *chain, const struct chain *from, size_t offset, size_t length);
int chain_append_copy(struct chain *chain, const void *data, size_t length);
int chain_append_zeros(struct chain *chain, size_t length);

void chain_copy_out(const struct chain *chain, size_t offset, size_t length, void *to);
/* Drops the references and leaves the chain empty. */
void chain_clear(struct chain *chain);
