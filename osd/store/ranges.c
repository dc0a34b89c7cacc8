#include "osd/store/ranges.h"

static int compare_ends(const struct range *a, const struct range *b)
{
	return (a->end > b->end) - (a->end < b->end);
}

RB_GENERATE_INTERNAL(ranges, range, node, compare_ends, UNUSED static)

struct range *ranges_from(const struct ranges *ranges, uint64_t offset)
{
	return RB_NFIND(ranges, (struct ranges *)ranges, &(struct range){ .end = offset + 1 });
}

struct range *ranges_next(const struct range *range)
{
	return RB_NEXT(ranges, NULL, (struct range *)range);
}

void ranges_insert(struct ranges *ranges, struct range *range)
{
	struct range *rival = RB_INSERT(ranges, ranges, range);

	INVARIANT(!rival && range->start < range->end);
}

void ranges_remove(struct ranges *ranges, struct range *range)
{
	RB_REMOVE(ranges, ranges, range);
}

void ranges_erase(struct ranges *ranges, uint64_t start, uint64_t end,
		  const struct range_owner *owner)
{
	struct range *range = ranges_from(ranges, start);

	if (range && range->start < start) {
		struct range *rest = range->end > end ? owner->clone(owner->context, range) : NULL;

		range->end = start;
		if (rest) {
			rest->start = end;
			ranges_insert(ranges, rest);
			return;
		}
		range = ranges_next(range);
	}
	while (range && range->end <= end) {
		struct range *next = ranges_next(range);

		ranges_remove(ranges, range);
		if (owner->drop)
			owner->drop(owner->context, range);
		range = next;
	}
	if (range && range->start < end)
		range->start = end;
}
