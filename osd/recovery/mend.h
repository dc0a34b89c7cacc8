/*
 * Repairs the damaged blocks of an object that takes no write meanwhile. Every member reads the
 * suspect's range from its disk, and each block that passes its checksum anywhere is written to the
 * members where it does not. So no copy needs to be good as a whole.
 */
#pragma once

#include "osd/ops/integrity.h"

struct mend_holder {
	incarnation_t who;
	bool is_member; /* the others are only asked for what no member has */
	bool awaited, was_damaged, stays_damaged;
	uint64_t damaged; /* in the present piece */
};

/* Embedded in its task, and zeroed at first. */
struct mend {
	struct object *object; /* NULL unless it is under way */
	void (*done)(struct mend *mend);
	struct {
		struct mend_holder *items;
		uint32_t count;
	} holders;
	byte_range_t range, piece, left;
	bool lost; /* otherwise what is left has found no room */
	enum {
		MEND_ASKS_MEMBERS,
		MEND_ASKS_OTHERS,
		MEND_PATCHES
	} phase;
	uint64_t id;
	struct buf *blocks;
	uint64_t wanting; /* the blocks of the piece that nobody has given yet */
};

/* mend.c, at the primary. The object is a suspect, and `done` may come at once. */

void mend_start(struct mend *mend, struct object *object, void (*done)(struct mend *mend));
void mend_receive(struct mend *mend, incarnation_t from, const pg_mended_t *answer,
		  const struct chain *data);
/* Stops waiting for those that are down. */
void mend_poll(struct mend *mend);
void mend_clear(struct mend *mend);
/*
 * Notes the copies that a scrub has outvoted as missing, so that recovery replaces them. The object
 * is stable.
 */
void mend_replace_outvoted(struct suspect *suspect);

/* mend_holder.c. Each message gets one PG_MENDED, never from inside the call. It takes the data. */

void mend_holder_receive(struct pg *pg, incarnation_t from, const pg_mend_t *request,
			 struct chain *data);

static inline uint64_t mend_blocks_in(byte_range_t piece, byte_range_t part)
{
	uint32_t count = howmany(part.length, BLOCK_BYTES);

	return (count < MEND_BLOCKS ? (UINT64_C(1) << count) - 1 : UINT64_MAX)
	       << (part.offset - piece.offset) / BLOCK_BYTES;
}

/* The bytes of the piece that its block number `index` holds. */
static inline byte_range_t mend_block(byte_range_t piece, uint32_t index)
{
	uint32_t at = index * BLOCK_BYTES;

	return (byte_range_t){ piece.offset + at, MIN(piece.length - at, BLOCK_BYTES) };
}

#define FOR_EACH_BIT(index, set)                                                          \
	for (uint64_t rest = (set), index; rest && (index = __builtin_ctzll(rest), true); \
	     rest &= rest - 1)
