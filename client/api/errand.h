/* A job on the heap that is no plain operation, run at once or behind a completion. */
#pragma once

#include "client/api/call.h"

/* It begins one allocation, which is freed when it is over. */
struct errand {
	struct job job; /* the caller fills in `abort`, and its place in the window */
	void (*start)(struct errand *errand);
	struct completion *completion;
	int result; /* an error here at the start refuses it */
};

/* Takes the errand, or gives -ENOMEM for NULL. Returns its result, or whether it was submitted. */
int errand_run(struct errand *errand, struct engine *engine, struct destination to);
/* Under the io lock. */
void errand_end(struct errand *errand, int result);
