#include "common/plan/packer.h"
#include "common/plan/plan.h"
#include "qa/unit/plan/support/verify.h"
#include "qa/unit/unit.h"

static double planned(const struct dag *dag, uint64_t budget)
{
	double *start = PER_TASK(dag, double), makespan = plan_default(dag, 1, budget, start);

	ck_assert_double_eq(verify(dag, start), makespan);
	free(start);
	return makespan;
}

START_TEST(plans_are_valid_and_a_budget_never_harms)
{
	struct chance chance = { 1 };

	for (int i = 0; i < 200; i++) {
		struct dag dag;

		odd_dag(&dag, &chance);
		ck_assert_double_le(planned(&dag, 50000), planned(&dag, 0));
		dag_free(&dag);
	}
}
END_TEST

START_TEST(a_seed_decides_the_plan)
{
	struct chance chance = { 2 };

	for (int i = 0; i < 20; i++) {
		double first[64] = { 0 }, second[64] = { 0 };
		struct dag dag;

		odd_dag(&dag, &chance);
		plan_default(&dag, 7, 50000, first);
		plan_default(&dag, 7, 50000, second);
		ck_assert_mem_eq(first, second, sizeof(first));
		dag_free(&dag);
	}
}
END_TEST

START_TEST(search_finds_the_packing_that_longest_first_misses)
{
	static const double durations[] = { 5, 5, 4, 4, 3, 3, 3 };
	struct dag dag = { 0 };

	dag_add_resource(&dag, 3);
	for (size_t i = 0; i < ARRAY_SIZE(durations); i++) {
		dag_add_task(&dag, durations[i]);
		dag_add_demand(&dag, 0, 1);
	}
	seal(&dag);
	ck_assert_double_eq(planned(&dag, 0), 11);
	ck_assert_double_eq(planned(&dag, PLAN_DEFAULT_BUDGET), 9);
	dag_free(&dag);
}
END_TEST

/*
 * Each move is a copy, a switch and a delete. An OSD has a disk, and a network each way. Rates
 * divide capacities, or no plan could come near the lower bound.
 */
static void add_moves(struct dag *dag, uint32_t moves, uint32_t sources, uint32_t osds)
{
	struct chance chance = { 3 };

	for (uint32_t r = 0; r < 3 * osds; r++)
		dag_add_resource(dag, 50 * (2 + chance_below(&chance, 3)));
	while (moves--) {
		uint32_t from = chance_below(&chance, sources), to = chance_below(&chance, osds);
		uint32_t copy = dag_add_task(dag, chance_between(&chance, 10, 100));
		double rate = 25 * (1 + chance_below(&chance, 2));

		dag_add_demand(dag, 3 * from, rate);
		dag_add_demand(dag, 3 * from + 1, rate);
		dag_add_demand(dag, 3 * to, rate);
		dag_add_demand(dag, 3 * to + 2, rate);
		dag_add_edge(dag, copy, dag_add_task(dag, 0.1));
		dag_add_edge(dag, copy + 1, dag_add_task(dag, 2));
		dag_add_demand(dag, 3 * from, 25);
	}
	seal(dag);
}

START_TEST(ten_thousand_moves_end_near_the_lower_bound)
{
	for (uint32_t sources = 1; sources <= 1000; sources *= 1000) {
		struct dag dag = { 0 };

		add_moves(&dag, 10000, sources, 1000);
		ck_assert_double_le(planned(&dag, PLAN_DEFAULT_BUDGET),
				    1.02 * dag_lower_bound(&dag));
		dag_free(&dag);
	}
}
END_TEST

static uint64_t work_to_drain_one_osd(uint32_t moves)
{
	struct dag dag = { 0 };
	struct packer packer;

	add_moves(&dag, moves, 1, 100);
	packer_init(&packer, &dag);
	packer_pack(&packer, dag.order, FORWARD);
	verify(&dag, packer.start);
	packer_free(&packer);
	dag_free(&dag);
	return packer.work;
}

START_TEST(work_grows_with_the_tasks_even_if_all_need_one_resource)
{
	ck_assert_uint_le(work_to_drain_one_osd(20000), 15 * work_to_drain_one_osd(2000));
}
END_TEST

UNIT_MAIN(plans_are_valid_and_a_budget_never_harms, a_seed_decides_the_plan,
	  search_finds_the_packing_that_longest_first_misses,
	  ten_thousand_moves_end_near_the_lower_bound,
	  work_grows_with_the_tasks_even_if_all_need_one_resource)
