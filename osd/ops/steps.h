/*
 * The table of operations on an object. It turns a request's steps into results or mutations, and
 * does no I/O: a step that needs data or omap names a query, which is answered before any step
 * runs. Such steps, and the xattr comparisons, see the object as it was before the request.
 */
#pragma once

#include "common/msg/client_messages.h"
#include "osd/store/store.h"

enum {
	MAX_REPLY_LIST_BYTES = 100 << 20
};

struct step_state {
	struct store_query query;
	void *owner;
	pair_t pair;
	struct builder built; /* what its query, result or mutation points to */
};

struct execution {
	const osd_op_t *op;
	const struct chain *input;
	struct store_object before;
	uint64_t client, wall_clock_ns; /* the client is 0 for the OSD itself */
	uint64_t next_counter;		/* of the log */
	bool blocklisted;
	const struct store_object *restored; /* by a rollback; NULL if its snapshot is gone */
	struct step_state *states;	     /* one for each step, zeroed */

	bool exists; /* after the steps so far */
	uint32_t size;
	uint64_t xattr_bytes, reply_bytes, built_bytes;
	uint64_t planned_bytes; /* of data, over all its queries */

	osd_op_reply_t reply; /* its list is for free(), as is `mutations` */
	mutation_list_t mutations;
	struct chain output; /* what was read, or what the mutations write */
};

/* The OSD keeps things of its own under names that no program can give or see. */
static inline bool xattr_is_hidden(bytes_t name)
{
	return name.length && !name.data[0];
}

enum request_kind {
	REQUEST_READ,
	REQUEST_WRITE,
	REQUEST_LIST,
	REQUEST_COMMAND
};

/* Returns the kind of a request from outside, or -EINVAL or -E2BIG. */
int steps_classify(const osd_op_t *op, uint32_t data_length);
/* The most that a write may add to a store; 0 if it only removes. */
uint64_t steps_growth(const osd_op_t *op);
/* The part of that which goes to the index. */
uint64_t steps_index_growth(const osd_op_t *op);

/* Returns whether that step needs its state's query, and fills it in. */
bool steps_plan(struct execution *execution, uint32_t index);
/* All or nothing: after a failure there are no mutations. */
void steps_run(struct execution *execution, bool writes);
void execution_free(struct execution *execution);
