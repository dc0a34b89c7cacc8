/* FIFO, Fair and Capacity, and the rules that place work in their queues. */
#include "qa/unit/sched/support/yard.h"

#define ANY UINT32_MAX
#define CAPACITY_TREE                                                                        \
	"- default_policy=capacity; prod capacity=40; dev capacity=60 maximum_capacity=75; " \
	"dev.science capacity=50; dev.eng capacity=50"

START_TEST(fifo_leaves_later_applications_what_is_left)
{
	struct yard *yard = yard_open("q policy=fifo", UNITS(5));

	yard_add(yard, "q", UNITS(1), 3);
	yard_add(yard, "q", UNITS(1), 3);
	yard_add(yard, "q", UNITS(1), 3);
	ck_assert_str_eq(yard_run(yard), "aaabb");
	yard_close(yard);
}
END_TEST

START_TEST(fair_shares_fill_the_total_within_their_bounds)
{
	static const struct {
		uint64_t total;
		double weights[4];
		uint64_t minimums[4], maximums[4], shares[4];
	} cases[] = {
		{ 40, { 1, 1, 1, 1 }, { 0 }, { 100, 50, 11, 3 }, { 13, 13, 11, 3 } },
		{ 40, { 1, 1, 1, 1 }, { 20, 18, 0, 2 }, { ANY, ANY, ANY, ANY }, { 20, 18, 0, 2 } },
		{ 45, { 2, 1, 1, 0.5 }, { 0 }, { ANY, ANY, ANY, ANY }, { 20, 10, 10, 5 } },
		{ 45, { 2, 1, 1, 0.5 }, { 0 }, { 10, 11, 30, 20 }, { 10, 11, 16, 8 } },
		{ 45,
		  { 2, 1, 1, 0.5 },
		  { 20, 0, 5, 15 },
		  { ANY, ANY, ANY, ANY },
		  { 20, 5, 5, 15 } },
	};

	for (size_t row = 0; row < ARRAY_SIZE(cases); row++) {
		struct fair_claim claims[4];

		for (int i = 0; i < 4; i++)
			claims[i] =
				(struct fair_claim){ cases[row].weights[i], cases[row].minimums[i],
						     cases[row].maximums[i], 0 };
		fair_shares_divide(claims, 4, cases[row].total);
		for (int i = 0; i < 4; i++)
			ck_assert_uint_eq(claims[i].share, cases[row].shares[i]);
	}
}
END_TEST

/* Those with a share of zero are idle. */
static void expect_tree(const char *script, uint32_t prod, uint32_t eng, uint32_t science)
{
	struct yard *yard = yard_open(script, UNITS(100));
	const char *queues[] = { "prod", "dev.eng", "dev.science" };
	uint32_t shares[] = { prod, eng, science }, steady[] = { 40, 30, 30 };
	struct sched_app *apps[3];

	for (int i = 0; i < 3; i++)
		apps[i] = shares[i] ? yard_add(yard, queues[i], UNITS(1), MANY) : NULL;
	yard_run_until(yard, 0);
	for (int i = 0; i < 3; i++) {
		if (!apps[i])
			continue;
		ck_assert_uint_eq(apps[i]->held, shares[i]);
		ck_assert_uint_eq(apps[i]->user->leaf->fair_share.of[RESOURCE_MEMORY], shares[i]);
		ck_assert_uint_eq(apps[i]->user->leaf->steady_share.of[RESOURCE_MEMORY], steady[i]);
	}
	yard_close(yard);
}

START_TEST(idle_queues_leave_their_share_to_their_siblings)
{
	const char *tree = "- default_policy=fair; prod weight=40 policy=fifo; dev weight=60; "
			   "dev.eng; dev.science";

	expect_tree(tree, 40, 30, 30);
	expect_tree(tree, 40, 60, 0);
	expect_tree(tree, 0, 50, 50);
	expect_tree(yard_sample("fair-scheduler.xml"), 40, 60, 0);
	expect_tree(CAPACITY_TREE, 40, 30, 30);
	expect_tree(yard_sample("capacity-scheduler.xml"), 40, 30, 30);
}
END_TEST

START_TEST(minimums_come_first_and_maximums_hold)
{
	struct yard *yard = yard_open("a minimum=70%; b maximum=memory=4; c", UNITS(100));
	struct sched_app *a = yard_add(yard, "a", UNITS(1), MANY);
	struct sched_app *b = yard_add(yard, "b", UNITS(1), MANY);
	struct sched_app *c = yard_add(yard, "c", UNITS(1), MANY);

	yard_run(yard);
	ck_assert(a->held == 70 && b->held == 4 && c->held == 26);
	ck_assert_str_eq(yard_reason(b), "queue root.b is at its maximum");
	yard_close(yard);
}
END_TEST

static struct yard *run_users(const char *script, const char *queue, int users)
{
	struct yard *yard = yard_open(script, UNITS(100));

	for (int i = 0; i < users; i++)
		yard_submit(yard, (char[]){ (char)('a' + i), 0 }, "recovery", queue,
			    (struct sched_request){ .size = UNITS(1), .wanted = MANY });
	yard_run(yard);
	return yard;
}

static void expect_eng(const char *script, int users, uint64_t used)
{
	struct yard *yard = run_users(script, "eng", users);

	ck_assert_uint_eq(yard->sched->root->contender.used.of[RESOURCE_MEMORY], used);
	yard_close(yard);
}

START_TEST(a_queue_borrows_by_the_user_up_to_its_maximum_capacity)
{
	expect_eng(CAPACITY_TREE, 1, 30);
	expect_eng(CAPACITY_TREE, 2, 60);
	expect_eng(CAPACITY_TREE, 3, 75);
	expect_eng(CAPACITY_TREE " user_limit_factor=2", 1, 60);
	expect_eng(CAPACITY_TREE " user_limit_factor=9", 1, 75);
}
END_TEST

START_TEST(users_split_a_queue_down_to_the_minimum_user_limit)
{
	for (int users = 2; users <= 5; users++) {
		struct yard *yard =
			run_users("- default_policy=capacity; q capacity=100 minimum_user_limit=25",
				  "q", users);

		for (int i = 0; i < users; i++)
			ck_assert_uint_eq(yard->apps[i].held, i < 4 ? 100 / MIN(users, 4) : 0);
		yard_close(yard);
	}
}
END_TEST

static void expect_running(const char *script, uint32_t running)
{
	struct yard *yard = yard_open(script, UNITS(100 * MASTER_MEMORY));

	for (int i = 0; i < 60; i++)
		yard_add(yard, "prod", UNITS(1), 1);
	yard_run_until(yard, 0);
	ck_assert_uint_eq(yard->sched->root->containers, running);
	ck_assert(strstr(yard_reason(&yard->apps[running]), "limit of running applications"));
	sched_finish(yard->sched, &yard->apps[0]);
	yard_run(yard);
	ck_assert(yard->apps[running].held && !yard->apps[running + 1].held);
	yard_close(yard);
}

START_TEST(limits_on_running_applications_admit_them_in_order)
{
	expect_running("prod max_running_apps=3", 3);
	expect_running("root max_running_apps=2", 2);
	expect_running("- user_max_running_apps=5", 5);
	expect_running(yard_sample("capacity-scheduler.xml"), 4); /* 10% of its 40 */
	expect_running(yard_sample("fair-scheduler.xml"), 50);	  /* half of its share */
}
END_TEST

static void want(struct yard *yard, struct sched_app *app, uint32_t wanted)
{
	sched_names_t names = { bytes_of_string("pool"), bytes_of_string("recovery"),
				bytes_of_string("q") };
	struct sched_request request = app->request;

	request.wanted = wanted;
	sched_submit(yard->sched, app, &names, &request);
}

START_TEST(an_application_that_wants_nothing_gives_up_its_running_place)
{
	struct yard *yard = yard_open("q max_running_apps=1", UNITS(10));
	struct sched_app *a = yard_add(yard, "q", UNITS(1), 1);
	struct sched_app *b = yard_add(yard, "q", UNITS(1), 1);

	ck_assert_str_eq(yard_run(yard), "a");
	want(yard, a, 0);
	ck_assert_str_eq(yard_run(yard), "b");
	want(yard, a, 2);
	ck_assert_str_eq(yard_run(yard), "");
	sched_finish(yard->sched, b);
	ck_assert_str_eq(yard_run(yard), "a");
	yard_close(yard);
}
END_TEST

START_TEST(nobody_waits_at_a_source_that_has_become_too_small)
{
	struct yard *yard = yard_open("- host_delay=0 rack_delay=0", UNITS(100));

	sched_set_capacity(yard->sched, 1, &UNITS(2));
	sched_set_capacity(yard->sched, 2, &UNITS(2));
	yard_submit(
		yard, "pool", "recovery", "q",
		(struct sched_request){ .size = UNITS(2),
					.wanted = 3,
					.source_count = 2,
					.sources = { { 1, DISTANCE_HOST }, { 2, DISTANCE_ANY } } });
	ck_assert_str_eq(yard_run(yard), "aa");
	sched_set_capacity(yard->sched, 1, &UNITS(1));
	ck_assert_str_eq(yard_run(yard), "");
	sched_set_capacity(yard->sched, 2, &UNITS(4));
	ck_assert_str_eq(yard_run(yard), "a");
	yard_close(yard);
}
END_TEST

static void expect_place(const char *script, const char *user, const char *group, const char *asked,
			 const char *queue)
{
	struct yard *yard = yard_open(script, UNITS(1));
	struct sched_request request = { .size = UNITS(1), .wanted = 1 };

	ck_assert_str_eq(yard_queue_of(yard_submit(yard, user, group, asked, request)), queue);
	ck_assert_uint_eq(yard->sched->rejected_count, !strcmp(queue, "none"));
	yard_close(yard);
}

START_TEST(rules_place_reject_or_pass)
{
	const char *rules = yard_sample("fair-scheduler.xml");

	expect_place(rules, "u", "g", "prod", "root.prod");
	expect_place(rules, "u", "prod", "nosuch", "root.prod");
	expect_place(rules, "u", "science", "", "root.dev.eng");
	expect_place(rules, "u", "g", "dev", "none");
	expect_place("", "a.b", "g", "default", "root.a_dot_b");
	expect_place("", "root", "g", "", "root.root");
	expect_place("", "u", "g", ".q", "none");
	expect_place("", "u", "g", "q.", "none");
	expect_place("- rules=user:nocreate,reject", "u", "g", "", "none");
	expect_place("- rules=primaryGroup:nested", "u", "g", "", "root.g.u");
	expect_place("- rules=secondaryGroupExistingQueue,default", "u", "g", "", "root.default");
	expect_place("misplaced; - rules=secondaryGroupExistingQueue,default", "u", "g", "",
		     "root.misplaced");
	rules = yard_sample("capacity-scheduler.xml");
	expect_place(rules, "u", "removal", "", "root.dev.science");
	expect_place(rules, "u", "backfill", "", "root.dev.eng");
	expect_place(rules, "u", "backfill", "nosuch", "none");
}
END_TEST

START_TEST(work_keeps_its_containers_when_the_queues_change)
{
	struct yard *yard = yard_open("", UNITS(4));
	struct sched_app *app = yard_add(yard, "", UNITS(1), MANY);

	yard_run(yard);
	yard_configure(yard, "- rules=reject");
	yard_configure(yard, "- rules=default=other");
	ck_assert_str_eq(yard_run(yard), "");
	ck_assert_str_eq(yard_queue_of(app), "root.other");
	ck_assert(app->user->leaf->containers == 4 && !yard_revoked(app));
	yard_configure(yard, "- rules=reject");
	yard_run(yard);
	ck_assert_uint_eq(yard_revoked(app), 4);
	yard_close(yard);
}
END_TEST

UNIT_MAIN(fifo_leaves_later_applications_what_is_left,
	  fair_shares_fill_the_total_within_their_bounds,
	  idle_queues_leave_their_share_to_their_siblings, minimums_come_first_and_maximums_hold,
	  a_queue_borrows_by_the_user_up_to_its_maximum_capacity,
	  users_split_a_queue_down_to_the_minimum_user_limit,
	  limits_on_running_applications_admit_them_in_order,
	  an_application_that_wants_nothing_gives_up_its_running_place,
	  nobody_waits_at_a_source_that_has_become_too_small, rules_place_reject_or_pass,
	  work_keeps_its_containers_when_the_queues_change)
