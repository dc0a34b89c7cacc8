/* The weights of a learned policy, and their file. */
#pragma once

#include <stdio.h>

#include "common/base/bytes.h"
#include "common/plan/network.h"
#include "common/plan/observation.h"

enum learner {
	LEARNER_ACTOR_CRITIC,
	LEARNER_PPO,
	LEARNER_GRAPH,
	LEARNER_COUNT
};

enum {
	EMBEDDING = 8 /* numbers that stand for a task and all that follows it */
};

extern const char *const learner_names[LEARNER_COUNT];

struct model {
	enum learner learner;
	/* The actor scores one action, and the critic the state. Only `graph` has the other two. */
	struct network actor, critic, message, node;
	uint32_t size;
	float *weights;
};

/* Returns LEARNER_COUNT for any other name. */
enum learner learner_find(const char *name);

/* Untrained. */
void model_init(struct model *model, enum learner learner, struct chance *chance);
void model_init_shipped(struct model *model, enum learner learner);
void model_free(struct model *model);

/* Leaves nothing to free if it fails. */
int model_read(struct model *model, bytes_t text, struct error *error);
/* The file records the command that made it. */
void model_write(FILE *out, const struct model *model, const char *command);
