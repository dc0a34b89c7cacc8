/* What a write does to an object, as a result: the same on every copy, and it cannot fail. */
#pragma once

#include "common/base/ids.h"

#define PAIR_FIELDS(F, T) \
	F(T, bytes, key)  \
	F(T, bytes, value)
CODEC_STRUCT(pair, PAIR_FIELDS);

#define BYTE_RANGE_FIELDS(F, T) \
	F(T, uint32, offset)    \
	F(T, uint32, length)
CODEC_STRUCT(byte_range, BYTE_RANGE_FIELDS);

/* The least range that covers both. */
static inline byte_range_t byte_range_join(byte_range_t a, byte_range_t b)
{
	if (!a.length || !b.length)
		return a.length ? a : b;

	uint32_t offset = MIN(a.offset, b.offset);

	return (byte_range_t){ offset, MAX(a.offset + a.length, b.offset + b.length) - offset };
}

/* All but MUTATION_REMOVE create the object if it is absent. The numbers are stored. */
enum mutation_kind {
	MUTATION_CREATE,
	MUTATION_REMOVE,   /* with its xattrs and omap */
	MUTATION_WRITE,	   /* the next `length` bytes of the data; the size grows to cover them */
	MUTATION_ZERO,	   /* `offset` and `length`, within the size */
	MUTATION_TRUNCATE, /* the size becomes `offset` */
	MUTATION_SET_XATTRS,
	MUTATION_REMOVE_XATTRS,
	MUTATION_SET_OMAP,
	MUTATION_REMOVE_OMAP,
	MUTATION_REMOVE_OMAP_RANGE, /* from the one pair's key up to, but without, its value */
	MUTATION_CLEAR_OMAP,
	MUTATION_DAMAGE, /* the blocks in `offset` and `length` are lost, and give EIO */
	MUTATION_KINDS,
};

#define MUTATION_FIELDS(F, T) \
	F(T, uint8, kind)     \
	F(T, uint32, offset)  \
	F(T, uint32, length)  \
	F(T, pair_list, pairs)
CODEC_STRUCT(mutation, MUTATION_FIELDS);

/*
 * With a `source`, the object first becomes a copy of the object with that key. Then the mutations
 * apply in order. If the object exists after them, it takes the version and time.
 */
#define OBJECT_CHANGE_FIELDS(F, T)     \
	F(T, eversion, version)        \
	F(T, uint64, mtime_ns)         \
	F(T, mutation_list, mutations) \
	F(T, bytes, source)
CODEC_STRUCT(object_change, OBJECT_CHANGE_FIELDS);

#define LISTED_OBJECT_FIELDS(F, T) \
	F(T, bytes, key)           \
	F(T, eversion, version)
CODEC_STRUCT(listed_object, LISTED_OBJECT_FIELDS);
