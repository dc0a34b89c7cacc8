#include "common/plan/generator.h"
#include "common/plan/planners.h"
#include "common/plan/training.h"
#include "qa/unit/plan/support/verify.h"
#include "qa/unit/unit.h"

static double makespan_by(const char *name, const struct model *model, const struct dag *dag,
			  uint64_t seed)
{
	double *start = PER_TASK(dag, double), makespan;

	planner_solve(planner_find(name), model, dag, seed, 300000, start);
	makespan = verify(dag, start);
	free(start);
	return makespan;
}

static const struct model *shipped_for(const struct planner *planner, struct model *model)
{
	*model = (struct model){ 0 };
	if (planner->learner == LEARNER_COUNT)
		return NULL;
	model_init_shipped(model, planner->learner);
	return model;
}

static double total_with(const char *name, const struct model *model, uint32_t size, int dags)
{
	struct chance chance = { 1000 };
	double total = 0;

	for (int i = 0; i < dags; i++) {
		struct shape shape = shape_draw(size, DISTRIBUTION_UNIFORM, &chance);
		struct dag dag;

		dag_generate(&dag, &shape, &chance);
		total += makespan_by(name, model, &dag, i);
		dag_free(&dag);
	}
	return total;
}

static double total_by(const char *name, uint32_t size, int dags)
{
	struct model model;
	double total = total_with(name, shipped_for(planner_find(name), &model), size, dags);

	model_free(&model);
	return total;
}

START_TEST(every_method_gives_valid_plans_for_any_number_of_resources)
{
	for (const struct planner *planner = planners; planner->name; planner++) {
		struct chance chance = { 5 };
		struct model storage;
		const struct model *model = shipped_for(planner, &storage);

		for (int i = 0; i < (planner->searches_tree ? 8 : 100); i++) {
			struct dag dag;

			odd_dag(&dag, &chance);
			makespan_by(planner->name, model, &dag, i);
			dag_free(&dag);
		}
		model_free(&storage);
	}
}
END_TEST

START_TEST(shipped_weights_beat_tetris_and_search_beats_them)
{
	double tetris = total_by("tetris", 20, 20), ppo = total_by("ppo", 20, 20);
	double spear = total_by("spear", 20, 20), mcts = total_by("mcts", 20, 20);

	ck_assert_double_lt(tetris, 0.9 * total_by("random", 20, 20));
	ck_assert_double_lt(total_by("actor-critic", 20, 20), 0.98 * tetris);
	ck_assert_double_lt(total_by("graph", 20, 20), 0.98 * tetris);
	ck_assert_double_lt(ppo, 0.98 * tetris);
	ck_assert_double_lt(mcts, 0.98 * tetris);
	ck_assert_double_lt(spear, 0.99 * MIN(ppo, mcts));
	ck_assert_double_lt(total_by("default", 20, 20), spear);
}
END_TEST

START_TEST(one_graph_model_serves_ten_times_the_size_that_it_saw)
{
	ck_assert_double_lt(total_by("graph", 500, 4), total_by("tetris", 500, 4));
}
END_TEST

START_TEST(the_default_method_is_no_worse_than_tetris_where_its_budget_buys_nothing)
{
	ck_assert_double_le(total_by("default", 5000, 3), total_by("tetris", 5000, 3));
}
END_TEST

static void count(void *episodes)
{
	++*(int *)episodes;
}

START_TEST(a_short_training_gains_a_tenth)
{
	for (enum learner learner = 0; learner < LEARNER_COUNT; learner++) {
		const char *name = learner_names[learner];
		struct model before, after;
		int episodes = 0;

		train(&before, learner, 3, 0, count, &episodes);
		train(&after, learner, 3, 1200, count, &episodes);
		ck_assert_int_eq(episodes, 1200);
		ck_assert_double_lt(total_with(name, &after, 30, 30),
				    0.9 * total_with(name, &before, 30, 30));
		model_free(&before);
		model_free(&after);
	}
}
END_TEST

/* The first task runs, and leaves (30, 60) of (100, 100). */
static void begin_example(struct dag *dag, struct environment *env)
{
	static const double tasks[][3] = {
		{ 10, 70, 40 }, { 1, 31.432, 1.019 }, { 90, 4.733, 25.308 }, { 2, 15, 1.019 }
	};

	*dag = (struct dag){ 0 };
	dag_add_resource(dag, 100);
	dag_add_resource(dag, 100);
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++) {
		dag_add_task(dag, tasks[i][0]);
		dag_add_demand(dag, 0, tasks[i][1]);
		dag_add_demand(dag, 1, tasks[i][2]);
	}
	seal(dag);
	environment_init(env, dag);
	environment_step(env, 0);
}

START_TEST(each_heuristic_chooses_as_it_is_defined)
{
	struct environment env;
	struct actions actions;
	struct dag dag;

	begin_example(&dag, &env);
	environment_actions(&env, &actions);
	ck_assert_uint_eq(actions.count, 3);
	ck_assert_double_eq_tol(environment_alignment(&env, 2), 0.166047, 1e-6);
	ck_assert_uint_eq(actions.items[choose_shortest(NULL, &env, &actions)], WAIT);
	ck_assert_uint_eq(actions.items[choose_aligned(NULL, &env, &actions)], 1);
	ck_assert_uint_eq(actions.items[choose_aligned_and_short(NULL, &env, &actions)], 2);
	environment_free(&env);
	dag_free(&dag);
}
END_TEST

START_TEST(rewards_add_up_to_the_makespan_and_waiting_is_legal_while_a_task_runs)
{
	struct chance chance = { 6 };

	for (int i = 0; i < 50; i++) {
		struct environment env;
		struct actions actions;
		struct dag dag;
		double rewards = 0;
		int running = 0;

		odd_dag(&dag, &chance);
		environment_init(&env, &dag);
		while (environment_actions(&env, &actions)) {
			uint32_t action = actions.items[chance_below(&chance, actions.count)];

			ck_assert_int_eq(actions.items[actions.count - 1] == WAIT, running > 0);
			running += action == WAIT ? -1 : 1;
			rewards += environment_step(&env, action);
		}
		ck_assert_double_eq_tol(-rewards * env.unit, verify(&dag, env.start), 1e-9);
		environment_free(&env);
		dag_free(&dag);
	}
}
END_TEST

UNIT_MAIN(every_method_gives_valid_plans_for_any_number_of_resources,
	  shipped_weights_beat_tetris_and_search_beats_them,
	  one_graph_model_serves_ten_times_the_size_that_it_saw, a_short_training_gains_a_tenth,
	  the_default_method_is_no_worse_than_tetris_where_its_budget_buys_nothing,
	  each_heuristic_chooses_as_it_is_defined,
	  rewards_add_up_to_the_makespan_and_waiting_is_legal_while_a_task_runs)
