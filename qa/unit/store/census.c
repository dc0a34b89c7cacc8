/* An estimate of a PG's counts becomes exact, whatever happens meanwhile. */
#include <stdio.h>

#include "qa/unit/store/support/rig.h"

/* Names that lie in the range, which the store takes for keys. */
static const struct key_range range = { "b0000000", "c0000000" };

static void write_objects(struct rig *rig, char initial, int first, int end)
{
	for (int i = first; i < end; i++) {
		char name[24];

		snprintf(name, sizeof(name), "%c1%d", initial, i);
		rig_change(rig, name, (mutation_t){ .kind = MUTATION_TRUNCATE, .offset = 10 },
			   NULL);
		store_commit(rig->store, NULL);
	}
	rig_commit(rig);
}

START_TEST(an_estimate_becomes_exact_across_changes_and_crashes)
{
	for (int crashes = 0; crashes < 3; crashes++) {
		struct rig *rig = rig_start(rig_new(crashes));
		int count = crashes ? 50 : 5000;

		write_objects(rig, 'a', 0, 7);
		write_objects(rig, 'b', 0, count);
		write_objects(rig, 'c', 0, 7);
		store_pg_estimate(rig->store, rig->pg, range, (struct store_pg_usage){ 0, 999999 });
		rig_change(rig, "b10", (mutation_t){ .kind = MUTATION_REMOVE }, NULL);
		rig_commit(rig);
		ck_assert_uint_eq(store_pg_usage(rig->pg).objects, 0);
		for (int i = 0; i < crashes; i++)
			rig_restart(rig, CRASH_MACHINE);
		write_objects(rig, 'b', count, count + 21);
		rig_settle(rig);
		rig_restart(rig, CRASH_MACHINE);
		ck_assert_uint_eq(store_pg_usage(rig->pg).objects, count + 20);
		ck_assert_uint_eq(store_pg_usage(rig->pg).bytes, 10 * (count + 20));
		rig_free(rig);
	}
}
END_TEST

UNIT_MAIN(an_estimate_becomes_exact_across_changes_and_crashes)
