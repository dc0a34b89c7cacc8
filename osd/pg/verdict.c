#include "osd/pg/verdict.h"

enum aspect {
	ATTRIBUTES,
	OMAP,
	DATA,
	ASPECTS
};

static uint32_t size_of(uint32_t set)
{
	return __builtin_popcount(set);
}

/* Returns who has the commonest version. In a tie the newest wins, so that nothing is deleted. */
static uint32_t agree_on_version(const struct evidence *members, uint32_t count, eversion_t *agreed)
{
	uint32_t best = 0;

	for (uint32_t i = 0; i < count; i++) {
		uint32_t same = 0;

		for (uint32_t j = 0; j < count; j++)
			same |= (uint32_t)eversion_equal(members[i].listed, members[j].listed) << j;
		if (size_of(same) > size_of(best) ||
		    (size_of(same) == size_of(best) &&
		     eversion_compare(members[i].listed, *agreed) > 0)) {
			best = same;
			*agreed = members[i].listed;
		}
	}
	return best;
}

/* A stale copy can be multiplied by backfill, so a majority never takes a copy back in time. */
static bool has_newer(const struct evidence *members, uint32_t count, eversion_t agreed)
{
	for (uint32_t i = 0; i < count && agreed.counter; i++)
		if (eversion_compare(members[i].listed, agreed) > 0)
			return true;
	return false;
}

static uint64_t value_of(const scrub_digest_t *digest, enum aspect aspect)
{
	return aspect == ATTRIBUTES ? digest->attributes
	       : aspect == OMAP	    ? digest->omap
				    : digest->data;
}

/* Only what was read at one version can be compared, and only data that passed its checksums. */
static void vote(struct verdict *verdict, const struct evidence *members, uint32_t count,
		 uint32_t voters, enum aspect aspect)
{
	const scrub_digest_t *first = members[__builtin_ctz(voters)].digest;

	for (uint32_t i = 0; i < count; i++) {
		const scrub_digest_t *digest = members[i].digest;

		if (!(voters >> i & 1))
			continue;
		if (!digest || !eversion_equal(digest->version, first->version))
			return;
		if (aspect == DATA && digest->damaged.length)
			voters &= ~(1U << i);
	}
	for (uint32_t i = 0; i < count; i++) {
		uint32_t same = 0;

		for (uint32_t j = 0; j < count && voters >> i & 1; j++)
			if (voters >> j & 1 && value_of(members[i].digest, aspect) ==
						       value_of(members[j].digest, aspect))
				same |= 1U << j;
		if (2 * size_of(same) > size_of(voters)) {
			verdict->outvoted |= voters & ~same;
			return;
		}
	}
	verdict->tied |= voters != 0;
}

void verdict_weigh(struct verdict *verdict, const struct evidence *members, uint32_t count)
{
	uint32_t all = (1U << count) - 1;
	uint32_t voters = agree_on_version(members, count, &verdict->agreed);

	INVARIANT(voters);
	verdict->outvoted |= all & ~voters;
	for (enum aspect aspect = 0; aspect < ASPECTS; aspect++)
		vote(verdict, members, count, voters, aspect);
	for (uint32_t i = 0; i < count; i++) {
		if (!members[i].digest || !members[i].digest->damaged.length)
			continue;
		verdict->damaged |= 1U << i;
		verdict->blocks = byte_range_join(verdict->blocks, members[i].digest->damaged);
	}
	verdict->tied |= verdict->outvoted == all || has_newer(members, count, verdict->agreed);
	if (verdict->tied)
		verdict->outvoted = 0;
}
