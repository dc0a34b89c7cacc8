#include "mon/blocklist.h"

#include "qa/unit/unit.h"

static osdmap_t *with(osdmap_t *map, uint64_t instance, uint64_t duration_ns)
{
	blocklisting_t entry = { instance, map->epoch + 1, duration_ns };
	osdmap_increment_t increment = { .epoch = entry.since, .blocklist = { &entry, 1 } };
	osdmap_t *next;

	ck_assert_int_eq(osdmap_apply(map, &increment, &next), 0);
	free(map);
	return next;
}

/* The sum of their instances. */
static uint64_t lifted_at(const struct blocklist_deadlines *deadlines, const osdmap_t *map,
			  uint64_t now_ns)
{
	struct draft draft;
	uint64_t sum = 0;

	draft_begin(&draft, map);
	blocklist_expire(deadlines, &draft, now_ns);
	FOR_EACH(entry, draft.increment.blocklist)
		sum += entry->instance;
	draft_free(&draft);
	return sum;
}

START_TEST(a_fence_keeps_its_deadline_through_other_maps_until_it_is_added_again)
{
	struct blocklist_deadlines deadlines = { 0 };
	osdmap_t *map = with(NEW(osdmap_t), 20, 100);

	blocklist_follow_map(&deadlines, map, 1000);
	map = with(map, 1, 100);
	blocklist_follow_map(&deadlines, map, 1050);
	ck_assert_uint_eq(lifted_at(&deadlines, map, 1099), 0);
	ck_assert_uint_eq(lifted_at(&deadlines, map, 1100), 20);
	map = with(map, 20, 100);
	blocklist_follow_map(&deadlines, map, 1090);
	ck_assert_uint_eq(lifted_at(&deadlines, map, 1189), 1);
	ck_assert_uint_eq(lifted_at(&deadlines, map, 1190), 21);
	map = with(map, 20, 0);
	ck_assert(!osdmap_blocklisting(map, 20) && osdmap_blocklisting(map, 1));
	free(deadlines.items);
	free(map);
}
END_TEST

UNIT_MAIN(a_fence_keeps_its_deadline_through_other_maps_until_it_is_added_again)
