#include "qa/unit/mon/support/desk.h"
#include "qa/unit/unit.h"

#define EPOCH (desk->state.map->epoch)

static const pg_id_t pg = { 1, 0 };

static struct desk *desk_with_pool(void)
{
	struct desk *desk = desk_new("abcd");

	ck_assert_int_eq(desk_run(desk, "{'prefix':'osd pool create','pool':'p','pg_num':1}"), 0);
	return desk;
}

static void ask_for_temp(struct desk *desk, osd_id_t osd, struct osd_set *set)
{
	pg_temp_t temp = { pg, { set->items, set->count } };

	draft_alive(&desk->draft, osd,
		    &(osd_alive_t){ .up_from = desk_osd(desk, osd)->up_from,
				    .pg_temps = { &temp, 1 } });
}

START_TEST(a_first_boot_adds_the_osd_with_a_weight_that_is_never_zero)
{
	struct desk *desk = desk_new("a");
	osd_boot_t boot = desk_boot_of(desk, "b", false);

	boot.total_bytes = 1;
	draft_boot(&desk->draft, 5, &boot);
	desk_commit(desk);
	ck_assert(desk_osd(desk, 5)->up && desk_osd(desk, 5)->in);
	ck_assert_uint_eq(desk_osd(desk, 5)->weight, 1);
	ck_assert_uint_eq(desk_osd(desk, 0)->weight, WEIGHT_ONE * 10 / 1024);
	ck_assert_ptr_null(osdmap_osd(desk->state.map, 3));
	desk_free(desk);
}
END_TEST

START_TEST(a_boot_of_an_osd_shown_up_takes_two_epochs_and_proves_no_death)
{
	struct desk *desk = desk_new("a");

	desk_boot(desk, 0, "a");
	ck_assert_uint_eq(desk_osd(desk, 0)->down_at, 2);
	ck_assert_uint_eq(desk_osd(desk, 0)->up_from, 3);
	ck_assert_uint_eq(desk_osd(desk, 0)->dead_epoch, 0);
	desk_free(desk);
}
END_TEST

START_TEST(a_late_repeat_of_a_boot_revives_nothing)
{
	struct desk *desk = desk_new("a");
	osd_boot_t boot = desk_boot_of(desk, "b", false);

	draft_boot(&desk->draft, 1, &boot);
	desk_commit(desk);
	draft_mark_dead(&desk->draft, desk_who(desk, 1));
	desk_commit(desk);
	ck_assert(boot_is_stale(desk->state.map, 1, &boot));
	boot.epoch = EPOCH;
	ck_assert(boot_is_stale(desk->state.map, 1, &boot));
	boot.boot_nonce++;
	ck_assert(!boot_is_stale(desk->state.map, 1, &boot));
	desk_free(desk);
}
END_TEST

START_TEST(death_gives_down_and_dead_in_one_epoch_or_dead_alone)
{
	struct desk *desk = desk_new("ab");

	draft_mark_dead(&desk->draft, desk_who(desk, 0));
	draft_mark_down(&desk->draft, desk_who(desk, 1));
	desk_commit(desk);
	ck_assert(desk_osd(desk, 0)->down_at == 2 && desk_osd(desk, 0)->dead_epoch == 2);
	ck_assert(!osd_is_dead(desk_osd(desk, 1)));

	draft_mark_dead(&desk->draft, desk_who(desk, 1));
	desk_commit(desk);
	ck_assert(desk_osd(desk, 1)->down_at == 2 && desk_osd(desk, 1)->dead_epoch == 3);

	draft_mark_dead(&desk->draft, desk_who(desk, 1));
	ck_assert(!desk_commit(desk));
	desk_free(desk);
}
END_TEST

START_TEST(the_death_of_an_earlier_incarnation_leaves_the_next_alone)
{
	struct desk *desk = desk_new("a");
	incarnation_t earlier = desk_who(desk, 0);

	desk_boot(desk, 0, "a");
	draft_mark_dead(&desk->draft, earlier);
	ck_assert(!desk_commit(desk));
	desk_free(desk);
}
END_TEST

START_TEST(a_death_is_shown_before_the_next_boot_hides_it)
{
	struct desk *desk = desk_new("a");

	draft_mark_down(&desk->draft, desk_who(desk, 0));
	desk_commit(desk);
	osd_boot_t boot = desk_boot_of(desk, "a", true);

	draft_mark_dead(&desk->draft, desk_who(desk, 0));
	draft_boot(&desk->draft, 0, &boot);
	desk_commit(desk);
	ck_assert(osd_is_dead(desk_osd(desk, 0)));
	desk_free(desk);
}
END_TEST

START_TEST(up_thru_rises_to_the_present_epoch_at_most_and_only_while_up)
{
	struct desk *desk = desk_new("ab");
	osd_alive_t alive = { .up_from = 1, .up_thru = 99 };

	draft_mark_down(&desk->draft, desk_who(desk, 1));
	draft_alive(&desk->draft, 0, &alive);
	draft_alive(&desk->draft, 1, &alive);
	desk_commit(desk);
	ck_assert_uint_eq(desk_osd(desk, 0)->up_thru, 1);
	ck_assert_uint_eq(desk_osd(desk, 1)->up_thru, 0);

	alive.up_thru = 1;
	draft_alive(&desk->draft, 0, &alive);
	ck_assert(!desk_commit(desk));
	desk_free(desk);
}
END_TEST

START_TEST(only_the_primary_sets_a_pg_temp_and_its_last_wish_counts)
{
	struct desk *desk = desk_with_pool();
	struct osd_set up = desk_acting(desk, pg), none = { 0 };
	struct osd_set one = { 1, { up.items[2] } }, two = { 2, { up.items[1], up.items[2] } };

	ask_for_temp(desk, up.items[1], &two);
	ck_assert(!desk_commit(desk));

	ask_for_temp(desk, up.items[0], &one);
	ask_for_temp(desk, up.items[0], &two);
	desk_commit(desk);
	struct osd_set acting = desk_acting(desk, pg);

	ck_assert(osd_set_equal(&acting, &two));

	ask_for_temp(desk, up.items[1], &two);
	ck_assert(!desk_commit(desk));
	ask_for_temp(desk, up.items[1], &none);
	desk_commit(desk);
	ck_assert_uint_eq(desk->state.map->pg_temps.count, 0);
	desk_free(desk);
}
END_TEST

START_TEST(a_pg_temp_that_makes_no_sense_is_ignored)
{
	struct desk *desk = desk_with_pool();
	struct osd_set up = desk_acting(desk, pg);
	struct osd_set wishes[] = {
		up, { 2, { 1, 1 } }, { 1, { 77 } }, { 1, { -1 } }, { 4, { 3, 2, 1, 0 } }
	};

	for (size_t i = 0; i < ARRAY_SIZE(wishes); i++) {
		ask_for_temp(desk, up.items[0], &wishes[i]);
		ck_assert(!desk_commit(desk));
	}
	desk_free(desk);
}
END_TEST

START_TEST(a_pg_temp_goes_when_it_equals_up_or_loses_its_osds_or_its_pool)
{
	for (int way = 0; way < 3; way++) {
		struct desk *desk = desk_with_pool();
		struct osd_set up = desk_acting(desk, pg),
			       rest = { 2, { up.items[1], up.items[2] } };

		ask_for_temp(desk, up.items[0], &rest);
		ck_assert(desk_commit(desk));
		if (way == 0)
			draft_mark_down(&desk->draft, desk_who(desk, up.items[0]));
		for (int i = 0; way == 1 && i < 2; i++)
			draft_mark_down(&desk->draft, desk_who(desk, rest.items[i]));
		if (way == 2)
			APPEND(desk->draft.increment.removed_pools, pg.pool);
		desk_commit(desk);
		ck_assert_uint_eq(desk->state.map->pg_temps.count, 0);
		desk_free(desk);
	}
}
END_TEST

START_TEST(labels_are_printable_utf8_of_bounded_length)
{
	char longest[MAX_LABEL_BYTES + 1];

	memset(longest, 'x', sizeof(longest));
	ck_assert(label_is_valid(bytes_of(longest, MAX_LABEL_BYTES)));
	ck_assert(!label_is_valid(bytes_of(longest, MAX_LABEL_BYTES + 1)));
	ck_assert(label_is_valid(bytes_of_string("caf\xc3\xa9 \xc2\xa9")));
	ck_assert(!label_is_valid(bytes_of_string("caf\xe9")));
	ck_assert(!label_is_valid(bytes_of_string("a\nb")));
	ck_assert(!label_is_valid(bytes_of_string("\xc2\x9b")));
	ck_assert_int_eq(boot_check(&(osd_boot_t){ .rack = bytes_of("\0", 1) }, NULL), -EINVAL);
}
END_TEST

UNIT_MAIN(a_first_boot_adds_the_osd_with_a_weight_that_is_never_zero,
	  a_boot_of_an_osd_shown_up_takes_two_epochs_and_proves_no_death,
	  a_late_repeat_of_a_boot_revives_nothing,
	  death_gives_down_and_dead_in_one_epoch_or_dead_alone,
	  the_death_of_an_earlier_incarnation_leaves_the_next_alone,
	  a_death_is_shown_before_the_next_boot_hides_it,
	  up_thru_rises_to_the_present_epoch_at_most_and_only_while_up,
	  only_the_primary_sets_a_pg_temp_and_its_last_wish_counts,
	  a_pg_temp_that_makes_no_sense_is_ignored,
	  a_pg_temp_goes_when_it_equals_up_or_loses_its_osds_or_its_pool,
	  labels_are_printable_utf8_of_bounded_length)
