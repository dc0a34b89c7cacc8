/*
 * Large buffers that asynchronous writes have finished with, kept briefly for the next ones. malloc
 * would give them back to the kernel, and faulting them in again costs three times the copy.
 */
#pragma once

#include "common/base/buf.h"
#include "common/io/io.h"

/* Starts zeroed. */
struct spares {
	struct io_timer expiry;
	_Atomic(struct buf *) slots[8];
};

/* Like chain_append_copy, from any thread. */
int spares_append_copy(struct spares *spares, struct chain *chain, bytes_t data);

/* These are for the io's thread. The first also clears the chain. */
void spares_keep(struct spares *spares, struct io *io, struct chain *chain);
void spares_free(struct spares *spares, struct io *io);
