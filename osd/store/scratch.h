/* Building runs of bytes, in a daemon that ends when memory runs out. */
#pragma once

#include "common/base/codec.h"

/* For calls that can fail only for want of memory. */
static inline void must_succeed(int err)
{
	if (err)
		out_of_memory();
}

static inline void scratch_append(struct builder *b, bytes_t bytes)
{
	bytes_copy(must(builder_extend(b, bytes.length)), bytes);
}

/* Empties a builder that is used again and again, and lets go of unusually much memory. */
static inline void scratch_reset(struct builder *b)
{
	if (b->capacity > KIB(64))
		builder_free(b);
	b->length = 0;
}

static inline bytes_t scratch_copy(struct arena *arena, bytes_t bytes)
{
	return bytes.length ? bytes_copy(must(arena_alloc(arena, bytes.length)), bytes)
			    : (bytes_t){ 0 };
}

/* Takes bytes from the front of `rest`, unless it is too short. */
static inline bool scratch_take(bytes_t *rest, size_t length, bytes_t *taken)
{
	if (length > rest->length)
		return false;
	*taken = bytes_of(rest->data, length);
	if (length)
		*rest = bytes_of(rest->data + length, rest->length - length);
	return true;
}

/* A frame is a length of 32 bits and so many bytes. */
static inline void frame_append(struct builder *b, bytes_t bytes)
{
	scratch_append(b, bytes_of(&bytes.length, sizeof(bytes.length)));
	scratch_append(b, bytes);
}

static inline bool frame_take(bytes_t *rest, bytes_t *taken)
{
	uint32_t length = 0;

	if (!scratch_take(rest, sizeof(length), taken))
		return false;
	bytes_copy(&length, *taken);
	return scratch_take(rest, length, taken);
}
