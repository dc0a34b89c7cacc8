#include "osd/store/allocator.h"

enum {
	WORD_BITS = 64,
	GROUP_BLOCKS = 4096,
	/* How many groups one search looks into, where it has another way out. */
	SEARCH_GROUPS = 64,
	/* The frontier moves for the sake of long runs until it is this many times what is taken.
	 */
	SPREAD = 2,
};

struct allocator_group {
	uint64_t free[GROUP_BLOCKS / WORD_BITS]; /* only blocks below the frontier */
	uint32_t longest;			 /* no free run is longer */
};

void block_runs_add(block_run_list_t *runs, uint64_t address)
{
	struct block_run *last = runs->count ? &runs->items[runs->count - 1] : NULL;

	if (last && last->address + last->count == address && last->count < GROUP_BLOCKS)
		last->count++;
	else
		APPEND(*runs, (struct block_run){ address, 1 });
}

/* Returns whether all the blocks were in the other state. Changes them only with `apply`. */
static bool flip(struct allocator *allocator, uint64_t start, uint64_t end, bool to_free,
		 bool apply)
{
	for (uint64_t at = start, count; at < end; at += count) {
		struct allocator_group *group = &allocator->groups[at / GROUP_BLOCKS];
		uint64_t *word = &group->free[at % GROUP_BLOCKS / WORD_BITS];

		count = MIN(end - at, WORD_BITS - at % WORD_BITS);

		uint64_t mask = UINT64_MAX >> (WORD_BITS - count) << at % WORD_BITS;

		if ((*word & mask) != (to_free ? 0 : mask))
			return false;
		if (apply)
			*word ^= mask;
		if (apply && to_free)
			group->longest = GROUP_BLOCKS;
	}
	return true;
}

static void advance_frontier(struct allocator *allocator, uint64_t frontier)
{
	size_t count = howmany(frontier, GROUP_BLOCKS);

	if (frontier <= allocator->frontier)
		return;
	if (count > allocator->group_capacity) {
		allocator->group_capacity = count + count / 2;
		allocator->groups = must(reallocarray(allocator->groups, allocator->group_capacity,
						      sizeof(*allocator->groups)));
	}
	while (allocator->group_count < count)
		allocator->groups[allocator->group_count++] = (struct allocator_group){ 0 };
	flip(allocator, allocator->frontier, frontier, true, true);
	allocator->frontier = frontier;
}

void allocator_init(struct allocator *allocator, uint64_t first, uint64_t end, uint64_t frontier)
{
	*allocator = (struct allocator){ .first = first, .end = end, .frontier = first };
	advance_frontier(allocator, MIN(frontier, end));
}

void allocator_destroy(struct allocator *allocator)
{
	free(allocator->groups);
}

bool allocator_claim(struct allocator *allocator, struct block_run run)
{
	if (run.address < allocator->first || run.address > allocator->end ||
	    run.count > allocator->end - run.address)
		return false;

	uint64_t end = run.address + run.count;

	advance_frontier(allocator, end);
	if (!flip(allocator, run.address, end, false, false))
		return false;
	flip(allocator, run.address, end, false, true);
	allocator->taken += run.count;
	return true;
}

void allocator_release(struct allocator *allocator, struct block_run run)
{
	bool was_taken = flip(allocator, run.address, run.address + run.count, true, true);

	INVARIANT(was_taken);
	allocator->taken -= run.count;
}

/* The first block from `at` on that is free, or is not, or else the end of the group. */
static uint32_t seek(const struct allocator_group *group, uint32_t at, bool free)
{
	for (; at < GROUP_BLOCKS; at += WORD_BITS - at % WORD_BITS) {
		uint64_t word = group->free[at / WORD_BITS];
		uint64_t matches = (free ? word : ~word) >> at % WORD_BITS;

		if (matches)
			return at + (uint32_t)__builtin_ctzll(matches);
	}
	return GROUP_BLOCKS;
}

static struct block_run search_group(struct allocator *allocator, size_t index, uint32_t least)
{
	struct allocator_group *group = &allocator->groups[index];
	uint32_t longest = 0;

	for (uint32_t start, end = 0; (start = seek(group, end, true)) < GROUP_BLOCKS;) {
		end = seek(group, start, false);
		if (end - start >= least)
			return (struct block_run){ index * GROUP_BLOCKS + start, end - start };
		longest = MAX(longest, end - start);
	}
	group->longest = longest;
	return (struct block_run){ 0 };
}

/* Goes round the groups, so that it meets each when its holes have had the longest to join. */
static struct block_run search(struct allocator *allocator, uint32_t least)
{
	struct block_run run = { 0 };
	size_t searches = least > 1 ? SEARCH_GROUPS : SIZE_MAX;

	for (size_t left = allocator->group_count; left && searches; left--) {
		if (allocator->groups[allocator->cursor].longest >= least) {
			run = search_group(allocator, allocator->cursor, least);
			if (run.count)
				break;
			searches--;
		}
		if (++allocator->cursor == allocator->group_count)
			allocator->cursor = 0;
	}
	return run;
}

struct block_run allocator_take(struct allocator *allocator, uint32_t wanted, uint32_t least,
				uint64_t limit)
{
	uint64_t frontier = allocator->frontier, fresh = limit > frontier ? limit - frontier : 0;
	bool may_spread = frontier - allocator->first < SPREAD * allocator->taken;
	struct block_run run;

	for (least = MIN(least, wanted);; least = MAX(least / 4, 1U)) {
		run = search(allocator, least);
		if (!run.count && ((fresh && may_spread) || least == 1))
			run = (struct block_run){ frontier, (uint32_t)MIN(fresh, wanted) };
		if (run.count || least == 1)
			break;
	}
	run.count = MIN(run.count, wanted);

	bool claimed = allocator_claim(allocator, run);

	INVARIANT(claimed);
	return run;
}
