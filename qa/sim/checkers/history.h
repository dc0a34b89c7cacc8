/* What clients asked of one object and were told, and whether any one sequence explains it. */
#pragma once

#include "qa/sim/checkers/model.h"

enum {
	HISTORY_CLIENTS = 64
};
#define NEVER_ANSWERED UINT64_MAX

struct history_op {
	uint32_t client;
	uint64_t sent_ns, answered_ns;
	struct model_request request;
	struct model_answer answer;
};

/* In the order of sending. Grow it with APPEND. */
struct history {
	struct history_op *items;
	size_t count;
};

/*
 * Whether the operations can be put in one order, from an absent object, in which each falls
 * between its sending and its answer, a client's keep their order (but for a read among reads), and
 * the model gives every answer. A write without an answer may be left out, with all that its client
 * sent after it. If there is no such order, `*culprit` is the first answer that the best attempt
 * could not explain.
 */
bool history_is_linearizable(const struct history *history, size_t *culprit);

void history_print_op(FILE *out, const struct history_op *op);
