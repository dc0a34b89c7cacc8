#include "common/plan/planners.h"

#include "common/plan/plan.h"

const struct planner planners[] = { { "default", NULL, LEARNER_COUNT, false },
				    { "random", choose_by_odds, LEARNER_COUNT, false },
				    { "sjf", choose_shortest, LEARNER_COUNT, false },
				    { "tetris", choose_aligned, LEARNER_COUNT, false },
				    { "tetris-time", choose_aligned_and_short, LEARNER_COUNT,
				      false },
				    { "actor-critic", choose_by_odds, LEARNER_ACTOR_CRITIC, false },
				    { "ppo", choose_by_odds, LEARNER_PPO, false },
				    { "graph", choose_by_odds, LEARNER_GRAPH, false },
				    { "mcts", choose_by_odds, LEARNER_COUNT, true },
				    { "spear", choose_by_odds, LEARNER_PPO, true },
				    { 0 } };

const struct planner *planner_find(const char *name)
{
	for (const struct planner *method = planners; method->name; method++)
		if (strcmp(method->name, name) == 0)
			return method;
	return NULL;
}

void planner_solve(const struct planner *method, const struct model *model, const struct dag *dag,
		   uint64_t seed, uint64_t budget, double *start)
{
	struct policy policy = { 0 };
	struct player player = { method->choose, model ? &policy : NULL, { seed } };
	struct environment env;

	if (!method->choose) {
		plan_default(dag, seed, budget, start);
		return;
	}
	environment_init(&env, dag);
	if (model)
		policy_init(&policy, model, &env);
	if (method->searches_tree)
		play_searching(&player, &env);
	else
		play(&player, &env, NULL);
	memcpy(start, env.start, dag->tasks.count * sizeof(*start));
	policy_free(&policy);
	environment_free(&env);
}
