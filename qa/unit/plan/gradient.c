/* Backpropagation against finite differences, through the actor, the critic and the embeddings. */
#include "common/plan/generator.h"
#include "common/plan/policy.h"
#include "qa/unit/unit.h"

enum {
	TASKS = 7
};

struct lesson {
	struct model model;
	struct dag dag;
	struct environment env;
	struct decision decisions[2 * TASKS];
	uint32_t count;
	struct objective objective;
};

/* The old odds put choices well within the clip, well above it and well below it, in turn. */
static void record(struct lesson *lesson, struct chance *chance)
{
	static const float ratios[] = { 1, 2, 0.5F };
	struct actions actions;
	struct policy policy;

	policy_init(&policy, &lesson->model, &lesson->env);
	for (; environment_actions(&lesson->env, &actions); lesson->count++) {
		struct decision *decision = &lesson->decisions[lesson->count];
		float odds[MOST_ACTIONS];

		observe(&lesson->env, &actions, &decision->seen);
		policy_odds(&policy, &decision->seen, odds);
		decision->choice = chance_below(chance, actions.count);
		decision->odds = odds[decision->choice] / ratios[lesson->count % 3];
		decision->advantage = (float)chance_normal(chance);
		decision->worth = (float)chance_normal(chance) - decision->seen.bound;
		environment_step(&lesson->env, actions.items[decision->choice]);
	}
	policy_free(&policy);
}

static double loss_of(const struct lesson *lesson, float *gradient)
{
	struct policy policy;
	double loss;

	policy_init(&policy, &lesson->model, &lesson->env);
	loss = policy_loss(&policy, lesson->decisions, lesson->count, lesson->objective, gradient);
	policy_free(&policy);
	return loss;
}

static double slope_of(struct lesson *lesson, uint32_t i, float *scratch)
{
	const float step = 0.002F, weight = lesson->model.weights[i];
	double above, below;

	lesson->model.weights[i] = weight + step;
	above = loss_of(lesson, scratch);
	lesson->model.weights[i] = weight - step;
	below = loss_of(lesson, scratch);
	lesson->model.weights[i] = weight;
	return (above - below) / (2 * step);
}

static void check_network(struct lesson *lesson, const struct network *network)
{
	float *gradient = calloc(lesson->model.size, sizeof(float));
	float *scratch = calloc(lesson->model.size, sizeof(float));
	double miss = 0, length = 0;

	loss_of(lesson, gradient);
	for (uint32_t i = network->first_weight; i < network_end(network); i++) {
		double slope = slope_of(lesson, i, scratch);

		miss = hypot(miss, slope - gradient[i]);
		length = hypot(length, slope);
	}
	ck_assert_double_lt(miss, 0.01 * length);
	free(gradient);
	free(scratch);
}

START_TEST(the_gradient_is_the_slope_of_the_loss)
{
	struct shape shape = { TASKS, 2, 0.8, 0, DISTRIBUTION_UNIFORM };
	struct lesson *lesson = NEW(struct lesson);
	struct model *model = &lesson->model;
	struct chance chance = { 8 };

	lesson->objective = (struct objective){ _i == LEARNER_ACTOR_CRITIC ? 0 : 0.2F, 0.3F };
	model_init(model, _i, &chance);
	for (uint32_t i = 0; i < model->size; i++)
		model->weights[i] += (float)(0.3 * chance_normal(&chance));
	dag_generate(&lesson->dag, &shape, &chance);
	environment_init(&lesson->env, &lesson->dag);
	record(lesson, &chance);
	check_network(lesson, &model->actor);
	check_network(lesson, &model->critic);
	if (_i == LEARNER_GRAPH) {
		check_network(lesson, &model->message);
		check_network(lesson, &model->node);
	}
	environment_free(&lesson->env);
	dag_free(&lesson->dag);
	model_free(model);
	free(lesson);
}
END_TEST

UNIT_MAIN_ROUNDS(LEARNER_COUNT, the_gradient_is_the_slope_of_the_loss)
