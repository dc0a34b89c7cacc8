/* What is behind a rados_completion_t. It may outlive the handle that it was used on. */
#pragma once

#include "client/api/engine.h"
#include "client/rados/librados.h"

enum completion_stage {
	COMPLETION_UNUSED,
	COMPLETION_PENDING,
	COMPLETION_COMPLETE,
	COMPLETION_CALLED_BACK
};

struct completion {
	struct callback callback;
	rados_callback_t complete, safe;
	void *argument;
	atomic_uint refs;

	pthread_mutex_t lock;
	pthread_cond_t advanced;
	_Atomic enum completion_stage stage;
	atomic_int result;
	_Atomic uint64_t version;

	unsigned generation;	     /* of forks, when it was submitted */
	const struct engine *engine; /* only to compare with */
	struct job *job;	     /* while it can be cancelled; under that engine's io lock */
};

/* Takes a reference for the operation. -EBUSY if another still has it. */
int completion_begin(struct completion *completion, const struct engine *engine);
/* Undoes that, when the operation was not submitted after all. */
void completion_abandon(struct completion *completion);
/*
 * Gives the callback to run, if there is one. With `in_line` there always is, so that waiting for
 * it waits for the callbacks ahead of it too.
 */
struct callback *completion_end(struct completion *completion, int result, uint64_t version,
				bool in_line);
/* Starts an asynchronous flush, and waits for it and for the callbacks ahead of it. */
int completion_flush(int (*start)(void *handle, rados_completion_t completion), void *handle);
