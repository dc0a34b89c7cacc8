#include "common/plan/training.h"

#include "common/plan/generator.h"
#include "common/plan/policy.h"

enum {
	LEAST_TASKS = 10,
	MOST_TASKS = 50,
	EPISODES_PER_UPDATE = 16,
	MOST_EPISODES_PER_BATCH = 64,
};

/* The rate and the bonus fall to 0 in the course of training. */
#define LEARNING_RATE 0.006
#define ENTROPY_BONUS 0.01
/* How far an advantage rests on the rewards that followed, rather than on the critic. */
#define LAMBDA 0.9F

static const struct recipe {
	uint32_t episodes_per_batch, epochs;
	float clip;
} actor_critic = { EPISODES_PER_UPDATE, 1, 0 }, ppo = { MOST_EPISODES_PER_BATCH, 2, 0.2F };

struct episode {
	struct dag dag;
	struct environment env;
	struct decision *decisions; /* of the steps that had more than one action */
	uint32_t count;
};

struct trainer {
	struct model *model;
	const struct recipe *recipe;
	struct chance chance;
	double left; /* the share of the training that is still to come */
	struct episode batch[MOST_EPISODES_PER_BATCH];

	/* Adam */
	float *gradient, *mean, *square;
	uint32_t updates;
};

/* Generalised advantage estimation, without discount: all time counts alike in a makespan. */
static void judge(const struct policy *policy, struct episode *episode, const float *rewards)
{
	float next_worth = 0, advantage = 0;

	for (uint32_t i = episode->count; i--;) {
		struct decision *decision = &episode->decisions[i];
		float worth = policy_worth(policy, &decision->seen);

		advantage = rewards[i + 1] + next_worth - worth + LAMBDA * advantage;
		decision->advantage = advantage;
		decision->worth = worth + advantage;
		next_worth = worth;
	}
}

static uint32_t decide(const struct policy *policy, struct episode *episode,
		       const struct actions *actions, struct chance *chance)
{
	struct decision *decision = &episode->decisions[episode->count++];
	float odds[MOST_ACTIONS];

	observe(&episode->env, actions, &decision->seen);
	policy_odds(policy, &decision->seen, odds);
	decision->choice = draw_by_odds(odds, actions->count, chance);
	decision->odds = odds[decision->choice];
	return decision->choice;
}

static void play_episode(struct trainer *trainer, struct episode *episode)
{
	struct chance *chance = &trainer->chance;
	uint32_t size = LEAST_TASKS + chance_below(chance, MOST_TASKS - LEAST_TASKS + 1);
	struct shape shape = shape_draw(
		size, chance_below(chance, 5) ? DISTRIBUTION_UNIFORM : DISTRIBUTION_MIXED, chance);
	float rewards[2 * MOST_TASKS + 1] = { 0 }; /* by the number of decisions before them */
	struct actions actions;
	struct policy policy;

	dag_generate(&episode->dag, &shape, chance);
	environment_init(&episode->env, &episode->dag);
	policy_init(&policy, trainer->model, &episode->env);
	episode->count = 0;
	while (environment_actions(&episode->env, &actions)) {
		uint32_t choice =
			actions.count > 1 ? decide(&policy, episode, &actions, chance) : 0;

		rewards[episode->count] +=
			(float)environment_step(&episode->env, actions.items[choice]);
	}
	judge(&policy, episode, rewards);
	policy_free(&policy);
}

static void adam_step(struct trainer *trainer)
{
	const float keep_mean = 0.9F, keep_square = 0.999F;
	double steps = ++trainer->updates;
	float rate = (float)(LEARNING_RATE * trainer->left * sqrt(1 - pow(keep_square, steps)) /
			     (1 - pow(keep_mean, steps)));

	for (uint32_t i = 0; i < trainer->model->size; i++) {
		float slope = trainer->gradient[i];

		trainer->mean[i] += (1 - keep_mean) * (slope - trainer->mean[i]);
		trainer->square[i] += (1 - keep_square) * (slope * slope - trainer->square[i]);
		trainer->model->weights[i] -=
			rate * trainer->mean[i] / (sqrtf(trainer->square[i]) + 1e-6F);
		trainer->gradient[i] = 0;
	}
}

static void run_epoch(struct trainer *trainer, uint32_t count)
{
	struct objective objective = { trainer->recipe->clip,
				       (float)(ENTROPY_BONUS * trainer->left) };

	for (uint32_t i = 0; i < count; i++) {
		struct episode *episode = &trainer->batch[i];
		struct policy policy;

		policy_init(&policy, trainer->model, &episode->env);
		policy_loss(&policy, episode->decisions, episode->count, objective,
			    trainer->gradient);
		policy_free(&policy);
		if ((i + 1) % EPISODES_PER_UPDATE == 0 || i + 1 == count)
			adam_step(trainer);
	}
}

static void run_batch(struct trainer *trainer, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		play_episode(trainer, &trainer->batch[i]);
	for (uint32_t epoch = 0; epoch < trainer->recipe->epochs; epoch++)
		run_epoch(trainer, count);
	for (uint32_t i = 0; i < count; i++) {
		environment_free(&trainer->batch[i].env);
		dag_free(&trainer->batch[i].dag);
	}
}

void train(struct model *model, enum learner learner, uint64_t seed, uint32_t episodes,
	   training_progress_fn *progress, void *context)
{
	const size_t per_episode = 2 * MOST_TASKS;
	struct decision *decisions =
		must(calloc(MOST_EPISODES_PER_BATCH * per_episode, sizeof(*decisions)));
	struct trainer trainer = { .model = model,
				   .recipe = learner == LEARNER_ACTOR_CRITIC ? &actor_critic : &ppo,
				   .chance = { seed } };

	model_init(model, learner, &trainer.chance);
	trainer.gradient = must(calloc(3 * (size_t)model->size, sizeof(float)));
	trainer.mean = trainer.gradient + model->size;
	trainer.square = trainer.mean + model->size;
	for (uint32_t i = 0; i < MOST_EPISODES_PER_BATCH; i++)
		trainer.batch[i].decisions = decisions + i * per_episode;
	for (uint32_t done = 0; done < episodes;) {
		uint32_t count = MIN(episodes - done, trainer.recipe->episodes_per_batch);

		trainer.left = 1 - (double)done / episodes;
		run_batch(&trainer, count);
		for (uint32_t end = done + count; done < end; done++)
			progress(context);
	}
	free(trainer.gradient);
	free(decisions);
}
