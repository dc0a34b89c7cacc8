/* Preemption, risk and delay scheduling. */
#include "qa/unit/sched/support/yard.h"

/* Queue a takes all, and then b arrives. */
static struct yard *open_contest(const char *script, resources_t total, resources_t of_a,
				 resources_t of_b)
{
	struct yard *yard = yard_open(script, total);

	yard_add(yard, "a", of_a, MANY);
	yard_run(yard);
	yard_add(yard, "b", of_b, MANY);
	return yard;
}

static void expect_held(const char *script, uint64_t of_b, uint32_t a_holds, uint32_t b_holds)
{
	struct yard *yard = open_contest(script, UNITS(100), UNITS(1), UNITS(of_b));

	yard_run_until(yard, SECONDS(60));
	ck_assert_uint_eq(yard->apps[0].held, a_holds);
	ck_assert_uint_eq(yard->apps[1].held, b_holds);
	yard_close(yard);
}

START_TEST(victims_are_warned_after_the_timeout_and_killed_after_the_warning)
{
	struct yard *yard =
		open_contest("root fair_share_timeout=10", UNITS(100), UNITS(1), UNITS(1));
	struct sched_app *a = &yard->apps[0], *b = &yard->apps[1];

	yard_run_until(yard, MILLISECONDS(9900));
	ck_assert_uint_eq(yard_revoked(a), 0);
	yard_run_until(yard, MILLISECONDS(24900));
	ck_assert(yard_revoked(a) == 50 && a->held == 100);
	yard_run_until(yard, SECONDS(25));
	ck_assert(a->held == 50 && b->held == 50);
	yard_close(yard);
}
END_TEST

START_TEST(preemption_is_off_by_default_and_spares_a_shielded_queue)
{
	expect_held("", 1, 100, 0);
	expect_held("root fair_share_timeout=1; a preemptable=false", 1, 100, 0);
}
END_TEST

START_TEST(the_minimum_share_timeout_wins_only_the_minimum)
{
	expect_held("b minimum=20% min_share_timeout=1", 1, 80, 20);
}
END_TEST

START_TEST(small_victims_make_room_for_a_large_request)
{
	expect_held("root fair_share_timeout=1", 25, 50, 2);
}
END_TEST

START_TEST(room_that_is_freed_bit_by_bit_is_not_granted_back)
{
	struct yard *yard =
		open_contest("root fair_share_timeout=0", UNITS(100), UNITS(1), UNITS(50));

	yard_run_until(yard, 0);
	for (int i = 0; i < 49; i++) {
		sched_release(yard->sched, TAILQ_FIRST(&yard->sched->revoked));
		ck_assert_str_eq(yard_run(yard), "");
	}
	sched_release(yard->sched, TAILQ_FIRST(&yard->sched->revoked));
	ck_assert_str_eq(yard_run(yard), "b");
	yard_close(yard);
}
END_TEST

START_TEST(different_dominant_resources_do_not_preempt_each_other_in_turn)
{
	struct yard *yard =
		open_contest("root fair_share_timeout=1 fair_share_threshold=1",
			     MEMORY_CORES(100, 100), MEMORY_CORES(4, 3), MEMORY_CORES(3, 4));

	yard_run_until(yard, SECONDS(60));

	uint64_t settled = yard->sched->preemptions;

	ck_assert(settled && yard->apps[1].held >= 12);
	yard_run_until(yard, SECONDS(200));
	ck_assert_uint_eq(yard->sched->preemptions, settled);
	yard_close(yard);
}
END_TEST

START_TEST(nothing_is_preempted_on_a_node_that_is_not_busy)
{
	struct yard *yard = yard_open("root fair_share_timeout=0", UNITS(100));

	yard_add(yard, "a", UNITS(1), 80);
	yard_run(yard);
	yard_add(yard, "b", UNITS(30), 1);
	yard_run_until(yard, SECONDS(30));
	ck_assert_uint_eq(yard->sched->preemptions, 0);
	yard_close(yard);
}
END_TEST

START_TEST(room_is_made_on_the_node_that_is_needed_whatever_the_victims_rank)
{
	struct yard *yard = yard_open("root fair_share_timeout=0; a policy=fifo", UNITS(10));
	struct sched_request there = { UNITS(5), .wanted = 1, .node_count = 1, .nodes = { 1 } };
	struct sched_request filler = { UNITS(1), .wanted = 10, .node_count = 1, .nodes = { 1 } };

	sched_set_capacity(yard->sched, 1, &UNITS(10));

	struct sched_app *first = yard_submit(yard, "u", "g", "a", filler);
	struct sched_app *last = yard_add(yard, "a", UNITS(1), 10);

	yard_run(yard);

	struct sched_app *starved = yard_submit(yard, "u", "g", "b", there);

	yard_run_until(yard, SECONDS(20));
	ck_assert(first->held == 5 && last->held == 10 && starved->held == 1);
	yard_close(yard);
}
END_TEST

#define HALVES                                                                                    \
	"- default_policy=capacity capacity_preemption=true; b capacity=50 user_limit_factor=9; " \
	"a capacity=50 user_limit_factor=9"

START_TEST(capacity_is_reclaimed_in_rounds_down_to_a_tolerated_excess)
{
	struct yard *yard = open_contest(HALVES, UNITS(100), UNITS(1), UNITS(1));
	struct sched_app *a = &yard->apps[0];

	yard_run_until(yard, MILLISECONDS(5900));
	ck_assert_uint_eq(yard_revoked(a), 10);
	yard_run_until(yard, SECONDS(6));
	ck_assert_uint_eq(yard_revoked(a), 18);
	yard_run_until(yard, MILLISECONDS(17900));
	ck_assert_uint_eq(a->held, 100);
	yard_run_until(yard, SECONDS(200));
	ck_assert(a->held > 50 && a->held <= 55 && a->held + yard->apps[1].held == 100);
	yard_close(yard);
}
END_TEST

START_TEST(one_round_reclaims_a_tenth_of_the_cluster_at_most)
{
	struct yard *yard = open_contest(HALVES " capacity=10 user_limit_factor=10; b capacity=90",
					 UNITS(100), UNITS(1), UNITS(1));

	yard_run_until(yard, SECONDS(3));
	ck_assert_uint_eq(yard_revoked(&yard->apps[0]), 10);
	yard_close(yard);
}
END_TEST

START_TEST(what_lies_above_the_guarantees_is_rebalanced_too)
{
	struct yard *yard = open_contest(HALVES " capacity=10 user_limit_factor=10; b capacity=10; "
						"idle capacity=80",
					 UNITS(100), UNITS(1), UNITS(1));

	yard_run_until(yard, SECONDS(200));
	ck_assert(yard->apps[0].held == 50 && yard->apps[1].held == 50);
	yard_close(yard);
}
END_TEST

START_TEST(a_last_copy_goes_before_every_weight_and_limit_on_applications)
{
	struct yard *yard = yard_open("a weight=1000; b max_running_apps=1", UNITS(4));
	struct sched_request urgent = { UNITS(1), RISK_ENDANGERED, .wanted = 3 };
	struct sched_app *a = yard_add(yard, "a", UNITS(1), MANY);

	yard_add(yard, "b", UNITS(1), 0);
	yard_run(yard);
	yard_submit(yard, "u", "g", "b", urgent);
	yard_run(yard);
	ck_assert_uint_eq(yard_revoked(a), 1);
	while (a->held)
		sched_release(yard->sched, TAILQ_FIRST(&a->containers));
	ck_assert_str_eq(yard_run(yard), "ccca");
	yard_close(yard);
}
END_TEST

/* Of so many nodes, 1 is on the target's host, 2 in its rack and 3 elsewhere. */
static struct yard *open_racks(const char *script, int nodes, bool rack_is_free)
{
	struct yard *yard = yard_open(script, UNITS(10));
	struct sched_request request = {
		UNITS(10), .wanted = 1, .source_count = 3,
		.sources = { { 1, DISTANCE_HOST }, { 2, DISTANCE_RACK }, { 3, DISTANCE_ANY } }
	};

	for (int node = 1; node < nodes; node++)
		sched_set_capacity(yard->sched, node,
				   &UNITS(node == 1 || (node == 2 && !rack_is_free) ? 1 : 10));
	yard_submit(yard, "u", "g", "", request);
	yard_run(yard);
	return yard;
}

static void expect_source(const char *script, bool rack_is_free, int offers, osd_id_t source)
{
	struct yard *yard = open_racks(script, 10, rack_is_free);

	while (!yard->apps[0].held && offers-- > 0) {
		sched_note_offer(yard->sched);
		yard_run(yard);
	}
	ck_assert(!offers && yard->apps[0].held);
	ck_assert_int_eq(TAILQ_FIRST(&yard->apps[0].containers)->source, source);
	yard_close(yard);
}

START_TEST(missed_offers_relax_locality_a_level_at_a_time)
{
	expect_source("- host_delay=0.5 rack_delay=0.6", true, 6, 2);
	expect_source("- host_delay=0.5 rack_delay=0.6", false, 6 + 7, 3);
	expect_source("- host_delay=0 rack_delay=0", false, 0, 3);
}
END_TEST

static double local_part(const char *script)
{
	enum {
		TRIALS = 2000
	};
	uint64_t draws = 0, local = 0;

	for (int trial = 0; trial < TRIALS; trial++) {
		struct yard *yard = open_racks(script, 50, true);

		while (!yard->apps[0].held) {
			if (mix64(++draws) % 10 == 0)
				sched_set_capacity(yard->sched, 1, &UNITS(10));
			sched_note_offer(yard->sched);
			yard_run(yard);
		}
		local += TAILQ_FIRST(&yard->apps[0].containers)->source == 1;
		sched_finish(yard->sched, &yard->apps[0]);
		sched_destroy(yard->sched);
		free(yard);
	}
	return (double)local / TRIALS;
}

START_TEST(with_a_tenth_of_offers_local_a_short_delay_finds_one)
{
	ck_assert_double_eq_tol(local_part("- host_delay_offers=10"), 0.65, 0.03);
	ck_assert_double_eq_tol(local_part("- host_delay_offers=40"), 0.985, 0.01);
}
END_TEST

UNIT_MAIN(victims_are_warned_after_the_timeout_and_killed_after_the_warning,
	  preemption_is_off_by_default_and_spares_a_shielded_queue,
	  the_minimum_share_timeout_wins_only_the_minimum,
	  small_victims_make_room_for_a_large_request,
	  room_that_is_freed_bit_by_bit_is_not_granted_back,
	  different_dominant_resources_do_not_preempt_each_other_in_turn,
	  nothing_is_preempted_on_a_node_that_is_not_busy,
	  room_is_made_on_the_node_that_is_needed_whatever_the_victims_rank,
	  capacity_is_reclaimed_in_rounds_down_to_a_tolerated_excess,
	  one_round_reclaims_a_tenth_of_the_cluster_at_most,
	  what_lies_above_the_guarantees_is_rebalanced_too,
	  a_last_copy_goes_before_every_weight_and_limit_on_applications,
	  missed_offers_relax_locality_a_level_at_a_time,
	  with_a_tenth_of_offers_local_a_short_delay_finds_one)
