/*
 * A model at work on one DAG. The actor scores each action with the same weights, and a softmax
 * over the legal ones makes the scores into odds.
 *
 * The graph model first embeds each task, as Decima does: from its own features and the sum of its
 * children's messages. Nothing below a waiting task has started, so once per DAG is enough. The
 * actor then also sees the task's embedding, and the mean of those in the slots.
 */
#pragma once

#include "common/plan/model.h"

struct policy {
	const struct model *model;
	const struct dag *dag;
	struct embedding *embeddings; /* of each task, or NULL */
};

/* One step of an episode, and what was learned of it afterwards. */
struct decision {
	struct observation seen;
	uint32_t choice;	/* an index into the actions */
	float odds;		/* of that choice, when it was made */
	float advantage, worth; /* of the choice over the policy's average; of the state */
};

struct objective {
	float clip; /* PPO's: no gain from moving the odds by more than this share. Or 0. */
	float entropy_bonus;
};

void policy_init(struct policy *policy, const struct model *model, const struct environment *env);
void policy_free(struct policy *policy);

void policy_odds(const struct policy *policy, const struct observation *seen, float *odds);
/* The rewards that the critic expects from here on. */
float policy_worth(const struct policy *policy, const struct observation *seen);

/* Returns the loss of an episode's decisions, and adds its gradient to `gradient`. */
double policy_loss(struct policy *policy, const struct decision *decisions, uint32_t count,
		   struct objective objective, float *gradient);

/* Draws an index. The odds need not add up to 1. */
uint32_t draw_by_odds(const float *odds, uint32_t count, struct chance *chance);
