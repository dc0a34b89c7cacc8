/* One step as it runs, for the files that hold the rows of the table in steps.c. */
#pragma once

#include "common/msg/methods.h"
#include "osd/ops/steps.h"

struct step {
	struct execution *execution;
	const op_step_t *op;
	struct step_state *state;
	uint32_t data_offset;
	step_result_t result;
};

/* steps.c. A step checks all it must before its first mutation, since it may be allowed to fail. */

int step_mutate(struct step *s, mutation_t mutation);
/* The xattr as the earlier steps leave it, or NULL. */
const pair_t *step_xattr(const struct step *s, bytes_t name);
/* Both parts must last as long as the execution. A step can do this once. */
int step_set_xattr(struct step *s, bytes_t name, bytes_t value);
/* Makes what is in its state's `built` the step's result. */
int step_give_built(struct step *s);

/* checksum.c */
int checksum_run(struct step *s);

/* watchers.c */
int watchers_add(struct step *s);
int watchers_remove(struct step *s);

/* methods.c. Returns 0 if the step names a method, under the right code. */
int method_check(const op_step_t *step);
int method_run(struct step *s);

/* Each method. It leaves its output in its state's `built`. */
#define X(class, method, writes) int class##_class_##method(struct step *s, bytes_t input);
METHODS(X)
#undef X
