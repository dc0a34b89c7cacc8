/* A request as a job of the engine, run at once or behind a completion. */
#pragma once

#include "client/api/handles.h"
#include "client/api/operation.h"

struct call {
	struct job job;
	struct request request;
	/* Under the io lock, once, even if the request was never sent. Returns the result. */
	int (*deliver)(struct call *call, const osd_op_reply_t *reply, const struct chain *data);
	bool has_mtime;
	int result; /* an error here at the start refuses the request */
	uint64_t version;
};

/* Takes a call with its request and `deliver` filled in, and returns its result. */
int call_run(struct engine *engine, struct call *call);

/* The object of an operation, and how the caller waits. */
struct destination {
	rados_ioctx_t io;
	const char *object;
	bool async;
	rados_completion_t completion;
	const struct timespec *mtime; /* NULL for now */
	bool full_try;
};

/* For functions whose parameters have these names. */
#define SYNC ((struct destination){ .io = io, .object = object })
#define ASYNC                  \
	((struct destination){ \
		.io = io, .object = object, .async = true, .completion = completion })

/*
 * Synchronously, it borrows the operation and returns its result. Otherwise it copies what it
 * needs, and any fault of the operation comes through the completion.
 */
int call_operation(struct destination to, const struct operation *operation);
int call_method(struct destination to, const char *class, const char *method, const char *input,
		size_t length, struct step_output output);
