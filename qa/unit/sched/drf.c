/* The examples of the DRF and hierarchical DRF papers, and of Hadoop's tests. */
#include "qa/unit/sched/support/yard.h"

#define CPU_GPU(cpu, gpu) ((resources_t){ { cpu, gpu } })

START_TEST(dominant_shares_come_out_equal)
{
	struct yard *yard = yard_open("", MEMORY_CORES(18, 9));
	struct sched_app *a = yard_add(yard, "q", MEMORY_CORES(4, 1), MANY);
	struct sched_app *b = yard_add(yard, "q", MEMORY_CORES(1, 3), MANY);

	yard_run(yard);
	ck_assert(a->held == 3 && b->held == 2);
	ck_assert_double_eq_tol(resources_dominant_share(&a->used, &yard->sched->total), 2. / 3,
				1e-9);
	ck_assert_double_eq_tol(resources_dominant_share(&b->used, &yard->sched->total), 2. / 3,
				1e-9);
	ck_assert(resources_equal(&yard->sched->root->contender.used, &MEMORY_CORES(14, 9)));
	yard_close(yard);
}
END_TEST

START_TEST(twice_the_dominant_demand_gets_half_the_containers)
{
	struct yard *yard = yard_open("", MEMORY_CORES(10000, 100));
	struct sched_app *a = yard_add(yard, "a", MEMORY_CORES(300, 2), MANY);
	struct sched_app *b = yard_add(yard, "b", MEMORY_CORES(100, 6), MANY);

	yard_run(yard);
	ck_assert(a->held == 20 && b->held == 10);
	ck_assert_str_eq(yard_reason(a), "osd.0 has no disk_ops to spare");
	yard_close(yard);
}
END_TEST

START_TEST(applications_take_turns_by_share)
{
	struct yard *yard = yard_open("", MEMORY_CORES(8192, 5));

	yard_add(yard, "q", MEMORY_CORES(2048, 1), 2);
	yard_add(yard, "q", MEMORY_CORES(1024, 2), 2);
	ck_assert_str_eq(yard_run(yard), "aba");
	yard_close(yard);
}
END_TEST

START_TEST(queues_take_turns_by_share)
{
	struct yard *yard = yard_open("", MEMORY_CORES(8192, 7));

	yard_add(yard, "q1", MEMORY_CORES(3072, 1), 2);
	yard_add(yard, "q1", MEMORY_CORES(2048, 2), 2);
	yard_add(yard, "q2", MEMORY_CORES(1024, 2), 2);
	ck_assert_str_eq(yard_run(yard), "accb");
	yard_close(yard);
}
END_TEST

static void expect_nested_order(const char *script, const char *order)
{
	struct yard *yard = yard_open(script, MEMORY_CORES(12288, 12));

	yard_add(yard, "q1.s1", MEMORY_CORES(3074, 1), 2);
	yard_add(yard, "q1.s1", MEMORY_CORES(1024, 3), 2);
	yard_add(yard, "q1.s2", MEMORY_CORES(2048, 2), 2);
	yard_add(yard, "q2", MEMORY_CORES(1024, 2), 2);
	ck_assert_str_eq(yard_run(yard), order);
	yard_close(yard);
}

START_TEST(nested_queues_take_turns_and_end_alike_under_both_forms)
{
	expect_nested_order("- default_policy=drf-sum", "addccb");
	expect_nested_order("", "adcdcb");
}
END_TEST

static bool precedes(resources_t total, struct contender a, struct contender b)
{
	struct standing first = standing_of(&a, &total, POLICY_DRF_SUM);
	struct standing second = standing_of(&b, &total, POLICY_DRF_SUM);

	ck_assert_int_eq(standing_compare(&first, &second), -standing_compare(&second, &first));
	return standing_compare(&first, &second) < 0;
}

static struct contender using(uint64_t memory, uint64_t cores)
{
	return (struct contender){ .used = MEMORY_CORES(memory, cores), .weight = 1 };
}

START_TEST(minimums_weights_and_the_cluster_decide_the_order)
{
	struct contender needy = using(2000, 5), heavy = using(3000, 1);

	needy.minimum = MEMORY_CORES(0, 6);
	heavy.weight = 2;
	ck_assert(precedes(MEMORY_CORES(8000, 8), using(4000, 3), using(2000, 5)));
	ck_assert(precedes(MEMORY_CORES(8000, 8), needy, using(4000, 3)));
	ck_assert(precedes(MEMORY_CORES(8000, 8), heavy, using(2000, 1)));
	ck_assert(precedes(MEMORY_CORES(4000, 5), using(1000, 2), using(2000, 1)));
	ck_assert(precedes(MEMORY_CORES(8000, 6), using(2000, 1), using(1000, 2)));
}
END_TEST

static void want(struct yard *yard, struct sched_app *app, uint32_t wanted)
{
	struct sched_request request = app->request;

	request.wanted = wanted;
	sched_submit(yard->sched, app, app->names, &request);
}

static void expect_after_turnover(const char *script, uint32_t of_x, uint32_t of_z)
{
	struct yard *yard = yard_open(script, CPU_GPU(10, 10));
	struct sched_app *x = yard_add(yard, "x", CPU_GPU(0, 1), 5);
	struct sched_app *y = yard_add(yard, "p.y", CPU_GPU(1, 0), MANY);
	struct sched_app *z = yard_add(yard, "p.z", CPU_GPU(0, 1), 5);

	yard_run(yard);
	want(yard, x, MANY);
	want(yard, z, MANY);
	for (int task = 0; task < 5; task++) {
		sched_release(yard->sched, TAILQ_FIRST(&z->containers));
		yard_run(yard);
	}
	ck_assert(x->held == of_x && y->held == 10 && z->held == of_z);
	yard_close(yard);
}

START_TEST(plain_sums_starve_a_leaf_and_the_hierarchical_form_does_not)
{
	expect_after_turnover("- default_policy=drf-sum", 10, 0);
	expect_after_turnover("", 5, 5);
}
END_TEST

START_TEST(a_blocked_sibling_neither_helps_nor_hurts)
{
	struct yard *yard = yard_open("", CPU_GPU(30, 30));
	const char *queues[] = { "a", "b", "p.c", "p.d", "e" };

	for (int i = 0; i < 5; i++)
		yard_add(yard, queues[i], CPU_GPU(i < 3, i >= 3), MANY);
	yard_run(yard);
	for (int i = 0; i < 5; i++)
		ck_assert_uint_eq(yard->apps[i].held, i < 3 ? 10 : 15);
	yard_close(yard);
}
END_TEST

UNIT_MAIN(dominant_shares_come_out_equal, twice_the_dominant_demand_gets_half_the_containers,
	  applications_take_turns_by_share, queues_take_turns_by_share,
	  nested_queues_take_turns_and_end_alike_under_both_forms,
	  minimums_weights_and_the_cluster_decide_the_order,
	  plain_sums_starve_a_leaf_and_the_hierarchical_form_does_not,
	  a_blocked_sibling_neither_helps_nor_hurts)
