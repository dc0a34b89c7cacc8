/* Stories of failure detection, with OSDs that ping, complain and boot again as real ones do. */
#include "qa/unit/mon/support/desk.h"
#include "qa/unit/unit.h"

#define STEP_NS MILLISECONDS(50)
#define PING_NS MILLISECONDS(250)
#define GRACE_NS MILLISECONDS(1750)

enum {
	MOST = 12
};

struct scene {
	struct desk *desk;
	osd_id_t count;
	const char *hosts;
	bool mute[MOST];	 /* the monitor hears nothing from it */
	bool broken[MOST][MOST]; /* the first accuses the second, once its patience ends */
	uint64_t waited_ns[MOST][MOST];
	uint64_t patience_ns;
	enum failure_kind kind;
	unsigned downs[MOST];
};

static struct scene scene;

static struct desk *begin(const char *hosts)
{
	scene = (struct scene){ .desk = desk_new(hosts),
				.count = (osd_id_t)strlen(hosts),
				.hosts = hosts,
				.patience_ns = GRACE_NS };
	return scene.desk;
}

static void speak(osd_id_t osd)
{
	struct desk *desk = scene.desk;
	osd_failure_t failures[MOST];
	osd_failures_t report = { desk_osd(desk, osd)->up_from, scene.count - 1, { failures, 0 } };

	for (osd_id_t peer = 0; peer < scene.count; peer++)
		if (scene.waited_ns[osd][peer] > scene.patience_ns)
			failures[report.failures.count++] =
				(osd_failure_t){ desk_who(desk, peer), scene.kind };
	detector_heard(&desk->detector, osd, desk->now_ns);
	detector_report(&desk->detector, desk->state.map, osd, &report, desk->now_ns);
	if (!desk_osd(desk, osd)->up) {
		osd_boot_t boot = desk_boot_of(desk, scene.hosts + osd, true);

		detector_boot(&desk->detector, &desk->draft, osd, &boot, desk->now_ns);
	}
}

/* The OSDs speak at different moments, so their reports do not arrive together. */
static void run_for(uint64_t duration_ns)
{
	struct desk *desk = scene.desk;

	for (uint64_t end_ns = desk->now_ns + duration_ns; desk->now_ns < end_ns;) {
		desk->now_ns += STEP_NS;
		for (osd_id_t osd = 0; osd < scene.count; osd++) {
			for (osd_id_t peer = 0; peer < scene.count; peer++) {
				bool fails = scene.broken[osd][peer] && desk_osd(desk, osd)->up &&
					     desk_osd(desk, peer)->up;

				scene.waited_ns[osd][peer] =
					fails ? scene.waited_ns[osd][peer] + STEP_NS : 0;
			}
			if (!scene.mute[osd] && (desk->now_ns + osd * STEP_NS) % PING_NS == 0)
				speak(osd);
		}
		detector_judge(&desk->detector, &desk->draft, desk->now_ns);
		FOR_EACH(info, desk->draft.increment.osds) {
			scene.downs[info->osd] += info->down_at == desk->draft.increment.epoch;
			ck_assert_uint_eq(info->dead_epoch, 0);
		}
		desk_commit(desk);
	}
}

/* Parts the OSDs on the given hosts from all others. */
static void cut_off(const char *hosts, bool they_accuse, bool they_are_accused)
{
	for (osd_id_t in = 0; in < scene.count; in++) {
		for (osd_id_t out = 0; out < scene.count; out++) {
			if (strchr(hosts, scene.hosts[in]) && !strchr(hosts, scene.hosts[out])) {
				scene.broken[in][out] = they_accuse;
				scene.broken[out][in] = they_are_accused;
			}
		}
	}
}

static void repair(void)
{
	memset(scene.broken, 0, sizeof(scene.broken));
}

static void expect_downs_only_on(const char *hosts)
{
	for (osd_id_t osd = 0; osd < scene.count; osd++)
		ck_assert_msg((scene.downs[osd] > 0) == (strchr(hosts, scene.hosts[osd]) != NULL),
			      "osd.%d went down %u times", osd, scene.downs[osd]);
}

static void accuse(osd_id_t reporter, epoch_t up_from, incarnation_t target)
{
	osd_failure_t failure = { target, FAILURE_REFUSED };

	detector_report(&scene.desk->detector, scene.desk->state.map, reporter,
			&(osd_failures_t){ up_from, 0, { &failure, 1 } }, scene.desk->now_ns);
}

static const char *judge(void)
{
	detector_judge(&scene.desk->detector, &scene.desk->draft, scene.desk->now_ns);
	desk_commit(scene.desk);
	return desk_down(scene.desk);
}

START_TEST(a_frozen_osd_goes_down_with_the_first_report)
{
	struct desk *desk = begin("ab");

	scene.mute[1] = true;
	run_for(GRACE_NS);
	ck_assert_str_eq(judge(), "");
	accuse(0, 1, desk_who(desk, 1));
	ck_assert_str_eq(judge(), "1");
	desk_free(desk);
}
END_TEST

START_TEST(refusals_need_a_second_host_or_a_closed_session)
{
	struct desk *desk = begin("aabc");

	accuse(0, 1, desk_who(desk, 3));
	accuse(1, 1, desk_who(desk, 3));
	ck_assert_str_eq(judge(), "");
	accuse(2, 1, desk_who(desk, 3));
	ck_assert_str_eq(judge(), "3");

	accuse(0, 1, desk_who(desk, 2));
	ck_assert_str_eq(judge(), "3");
	detector_session_closed(&desk->detector, 2);
	ck_assert_str_eq(judge(), "2 3");
	ck_assert(!osd_is_dead(desk_osd(desk, 2)) && !osd_is_dead(desk_osd(desk, 3)));
	desk_free(desk);
}
END_TEST

START_TEST(reports_that_are_stale_or_withdrawn_count_for_nothing)
{
	struct desk *desk = begin("abcde");

	desk_boot(desk, 1, "b");
	desk_boot(desk, 4, "e");
	detector_session_closed(&desk->detector, 4);
	incarnation_t target = desk_who(desk, 4);

	accuse(0, 1, (incarnation_t){ 4, 1 });
	accuse(1, 1, target);
	accuse(2, 1, target);
	detector_report(&desk->detector, desk->state.map, 2, &(osd_failures_t){ .up_from = 1 },
			desk->now_ns);
	accuse(3, 1, target);
	desk_run(desk, "{'prefix':'osd down','ids':['3']}");
	ck_assert_str_eq(judge(), "3");
	desk_free(desk);
}
END_TEST

START_TEST(a_new_leader_gives_osds_time_to_find_it)
{
	struct desk *desk = begin("abc");

	detector_free(&desk->detector);
	detector_init(&desk->detector, &desk->options, desk->now_ns);
	detector_session_opened(&desk->detector, 0, desk->now_ns);
	scene.mute[1] = scene.mute[2] = true;
	scene.patience_ns = 0;
	cut_off("a", true, false);
	run_for(SECONDS(2));
	expect_downs_only_on("");
	desk_free(desk);
}
END_TEST

START_TEST(f09_a_newcomer_that_all_refuse_is_the_one_removed)
{
	const char *clusters[] = { "az", "abz", "aabbccz", "abcyz" };

	for (size_t i = 0; i < ARRAY_SIZE(clusters); i++) {
		struct desk *desk = begin(clusters[i]);

		desk_boot(desk, scene.count - 1, "z");
		scene.kind = FAILURE_REFUSED;
		scene.patience_ns = 0;
		cut_off("yz", true, false);
		run_for(SECONDS(20));
		expect_downs_only_on("yz");
		ck_assert(desk_health_says(desk, "OSD_BAD_LINK", "(host z) was marked down"));
		desk_free(desk);
	}
}
END_TEST

START_TEST(f10_only_the_sick_hosts_osds_go_down_whoever_accuses)
{
	for (int way = 1; way <= 3; way++) {
		struct desk *desk = begin("sssaaabbb");

		cut_off("s", way & 1, way & 2);
		run_for(SECONDS(3));
		expect_downs_only_on("s");
		run_for(SECONDS(120));
		expect_downs_only_on("s");
		desk_free(desk);
	}
}
END_TEST

START_TEST(f11_an_isolated_group_backs_off_and_rejoins_after_the_repair)
{
	struct desk *desk = begin("xxyyaabbcc");

	cut_off("xy", true, true);
	run_for(SECONDS(70));
	unsigned downs = scene.downs[0];

	run_for(SECONDS(300));
	expect_downs_only_on("xy");
	ck_assert_uint_le(scene.downs[0] - downs, 10);
	while (desk_osd(desk, 0)->up || !desk_health_says(desk, "OSD_BOOT_HELD", "osd.0 "))
		run_for(SECONDS(1));

	repair();
	run_for(desk->options.mon_osd_boot_backoff_max + SECONDS(1));
	ck_assert_str_eq(desk_down(desk), "");
	desk_free(desk);
}
END_TEST

START_TEST(f12_a_bad_link_is_named_and_always_loses_the_same_end)
{
	const char *clusters[] = { "ab", "abcd" };

	for (size_t i = 0; i < ARRAY_SIZE(clusters); i++) {
		struct desk *desk = begin(clusters[i]);

		scene.kind = FAILURE_STALLED;
		scene.broken[0][1] = scene.broken[1][0] = true;
		run_for(GRACE_NS + SECONDS(1));
		expect_downs_only_on("");
		ck_assert(desk_health_says(desk, "OSD_BAD_LINK",
					   "osd.0 cannot get data through to osd.1"));
		run_for(GRACE_NS);
		ck_assert_uint_eq(scene.downs[0] + scene.downs[1], 1);
		run_for(SECONDS(100));
		ck_assert(!scene.downs[0] != !scene.downs[1]);
		desk_free(desk);
	}
}
END_TEST

START_TEST(the_lone_witness_of_two_failures_is_not_blamed_for_them)
{
	struct desk *desk = begin("abc");

	scene.mute[1] = scene.mute[2] = true;
	scene.patience_ns = 0;
	cut_off("a", true, false);
	run_for(SECONDS(2));
	expect_downs_only_on("bc");
	desk_free(desk);
}
END_TEST

START_TEST(disputes_alone_do_not_take_most_of_the_cluster_down)
{
	struct desk *desk = begin("abcdefghij");

	memset(scene.broken, true, sizeof(scene.broken));
	for (int second = 0; second < 30; second++) {
		unsigned up = 0;

		run_for(SECONDS(1));
		FOR_EACH(info, desk->state.map->osds)
			up += info->up;
		ck_assert_uint_ge(up, 3);
	}
	ck_assert_str_ne(desk_down(desk), "");
	desk_free(desk);
}
END_TEST

/* Makes osd.2 flap until it is held back for the longest. */
static struct desk *begin_with_flapper(void)
{
	struct desk *desk = begin("abc");

	cut_off("c", true, true);
	while (scene.downs[2] < 8)
		run_for(STEP_NS);
	repair();
	run_for(SECONDS(10));
	ck_assert_str_eq(desk_down(desk), "2");
	return desk;
}

START_TEST(a_new_process_is_never_held_back)
{
	struct desk *desk = begin_with_flapper();

	desk_boot(desk, 2, "c");
	ck_assert_str_eq(desk_down(desk), "");
	desk_free(desk);
}
END_TEST

START_TEST(the_return_after_an_operators_down_is_not_held_back)
{
	struct desk *desk = begin_with_flapper();

	run_for(SECONDS(21));
	desk_run(desk, "{'prefix':'osd down','ids':['2']}");
	ck_assert_str_eq(desk_down(desk), "2");
	run_for(PING_NS);
	ck_assert_str_eq(desk_down(desk), "");
	desk_free(desk);
}
END_TEST

START_TEST(staying_up_is_forgiven)
{
	struct desk *desk = begin_with_flapper();

	run_for(SECONDS(300));
	cut_off("c", true, true);
	while (desk_osd(desk, 2)->up)
		run_for(STEP_NS);
	run_for(PING_NS);
	ck_assert_str_eq(desk_down(desk), "");
	desk_free(desk);
}
END_TEST

START_TEST(silence_towards_the_monitors_marks_down_but_slowly_if_most_are_silent)
{
	struct desk *desk = begin("abcd");

	scene.mute[0] = true;
	run_for(SECONDS(9));
	ck_assert_str_eq(desk_down(desk), "");
	run_for(SECONDS(2));
	ck_assert_str_eq(desk_down(desk), "0");

	scene.mute[1] = scene.mute[2] = true;
	run_for(SECONDS(55));
	ck_assert_str_eq(desk_down(desk), "0");
	run_for(SECONDS(10));
	ck_assert_str_eq(desk_down(desk), "0 1 2");
	desk_free(desk);
}
END_TEST

START_TEST(a_long_absence_marks_out_down_to_three_quarters_and_a_boot_undoes_it)
{
	struct desk *desk = begin("abcd");

	desk->options.mon_osd_down_out_interval = SECONDS(60);
	scene.mute[0] = scene.mute[1] = true;
	desk_run(desk, "{'prefix':'osd down','ids':['0','1']}");
	run_for(SECONDS(59));
	ck_assert(desk_osd(desk, 0)->in);
	run_for(SECONDS(5));
	ck_assert(!desk_osd(desk, 0)->in && desk_osd(desk, 1)->in);

	desk_boot(desk, 0, "a");
	ck_assert(desk_osd(desk, 0)->in);
	desk_free(desk);
}
END_TEST

UNIT_MAIN(a_frozen_osd_goes_down_with_the_first_report,
	  refusals_need_a_second_host_or_a_closed_session,
	  reports_that_are_stale_or_withdrawn_count_for_nothing,
	  a_new_leader_gives_osds_time_to_find_it,
	  f09_a_newcomer_that_all_refuse_is_the_one_removed,
	  f10_only_the_sick_hosts_osds_go_down_whoever_accuses,
	  f11_an_isolated_group_backs_off_and_rejoins_after_the_repair,
	  f12_a_bad_link_is_named_and_always_loses_the_same_end,
	  the_lone_witness_of_two_failures_is_not_blamed_for_them,
	  disputes_alone_do_not_take_most_of_the_cluster_down, a_new_process_is_never_held_back,
	  the_return_after_an_operators_down_is_not_held_back, staying_up_is_forgiven,
	  silence_towards_the_monitors_marks_down_but_slowly_if_most_are_silent,
	  a_long_absence_marks_out_down_to_three_quarters_and_a_boot_undoes_it)
