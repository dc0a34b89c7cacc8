/*
 * A stream of bytes through memory that another process shares, and may scribble on at any time.
 * Each end keeps its own position to itself, checks the other's whenever it reads it, and only ever
 * copies bytes in or out. So the worst that the other end can do is to send nonsense.
 */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "common/base/util.h"

enum {
	RING_BYTES = 512 << 10,
	CACHE_LINE_BYTES = 64
};

enum ring_role {
	RING_READER,
	RING_WRITER,
	RING_ROLES
};

/* It starts zeroed. */
struct shared_ring {
	struct {
		alignas(CACHE_LINE_BYTES) _Atomic uint64_t position; /* bytes moved so far */
		alignas(CACHE_LINE_BYTES) atomic_uint sleeps; /* until the other end moves some */
	} ends[RING_ROLES];
	uint8_t bytes[RING_BYTES];
};

struct ring_end {
	struct shared_ring *ring;
	enum ring_role role;
	uint64_t position;
};

/* How many bytes this end could move now, or -EPROTO if the other's position is impossible. */
ssize_t ring_available(const struct ring_end *end);
/* Copies some into or out of the ring, and returns how many, or -EPROTO. */
ssize_t ring_move(struct ring_end *end, void *data, size_t length);

/* Asks to be woken. Look at ring_available afterwards, since the other end may have just moved. */
void ring_sleep(const struct ring_end *end);
/* After a move: whether the other end has asked to be woken since this was last true. */
bool ring_take_sleeper(const struct ring_end *end);

/* The memory of a connection: a ring towards the end that accepted, and one back. */
struct ring_pair {
	struct shared_ring inward, outward;
};

/* Returns a descriptor of memory whose size is sealed, or a negative errno. */
int ring_pair_create(void);
/* Gives -EPROTO for anything that could shrink, or fail a page fault, under the mapping. */
int ring_pair_map(int fd, struct ring_pair **pair);
void ring_pair_unmap(struct ring_pair *pair);
