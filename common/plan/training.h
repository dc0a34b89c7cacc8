/*
 * Reinforcement learning on generated DAGs of 10 to 50 tasks, each played once. Actor-critic makes
 * one update from a batch of episodes. PPO, which also trains the graph model, makes several.
 */
#pragma once

#include "common/plan/model.h"

/* Called after each episode. */
typedef void training_progress_fn(void *context);

/* Gives a new model, which the seed and the number of episodes decide. */
void train(struct model *model, enum learner learner, uint64_t seed, uint32_t episodes,
	   training_progress_fn *progress, void *context);
