/*
 * Lends the single-threaded client to a program's threads. Waking a thread costs about as much as a
 * cached read, so the rules are chosen to wake as few as possible:
 *
 * - Whoever submits a job also sends it, unless many are in flight and replies are flowing. Then it
 *   lingers until half of them do, or for a millisecond, and all are sent together.
 * - A synchronous caller takes the loop's turn if it is free, and so receives its own reply.
 * - Otherwise one of two library threads takes the turns, and runs the callbacks in between.
 * - The other stands by. It looks every few milliseconds whether the loop has been left alone, as
 *   when a callback blocks, and sleeps for good while somebody waits in the loop.
 *
 * The io lock guards the client. The state lock guards queues and roles, is held only briefly, and
 * is taken second. Callbacks run under neither.
 */
#pragma once

#include <pthread.h>

#include "client/api/spares.h"
#include "client/client.h"

struct engine;

struct callback {
	void (*run)(struct callback *callback);
	STAILQ_ENTRY(callback) link;
};

struct job {
	/* Under the io lock. `start` leads to engine_finish now or later, and `abort` now. */
	void (*start)(struct job *job);
	void (*abort)(struct job *job, int error);
	/* For engine_submit: frees the finished job, under the state lock. May give NULL. */
	struct callback *(*complete)(struct job *job);
	bool windowed; /* it counts, with its bytes, against the window */
	bool bulky;    /* it moves so much that batching gains nothing */
	size_t bytes;

	struct engine *engine;
	struct waiter *waiter;
	uint64_t lingers_before; /* the engine's count, at its start */
	TAILQ_ENTRY(job) link;
};

enum {
	WINDOW_JOBS = 1024,
	WINDOW_BYTES = 100 << 20
};

/* Fills in `config.io`. Until engine_start_threads, only engine_run makes the client run. */
int engine_create(struct client_config config, bool local_channel, struct engine **created,
		  struct error *error);
int engine_start_threads(struct engine *engine, struct error *error);
/* Aborts every job, runs the callbacks and ends the threads. Then calls give -ESHUTDOWN. */
void engine_stop(struct engine *engine);
struct engine *engine_ref(struct engine *engine);
void engine_unref(struct engine *engine);
struct spares *engine_spares(struct engine *engine);

/*
 * Both wait for room in the window, except in a callback, and engine_run then for the job. They
 * fail without starting it: with -ESHUTDOWN, or with -ENOTCONN for no engine or in a forked child.
 */
int engine_run(struct engine *engine, struct job *job);
int engine_submit(struct engine *engine, struct job *job);

/* Takes the io lock, with every submitted job started. It fails likewise. */
int engine_enter(struct engine *engine);
void engine_leave(struct engine *engine);

/* Under the io lock. */
struct client *engine_client(const struct engine *engine);
struct io *engine_io(const struct engine *engine);
void engine_finish(struct job *job);
/* Queues a callback that belongs to no job. */
void engine_post(struct engine *engine, struct callback *callback);

/* Whether this thread is in a callback of any engine. */
bool engine_in_callback(void);
/* If it is, has the standby take over at once. */
void engine_will_block(void);

/* Changes in a forked child, where the threads are gone and the locks may be held for ever. */
unsigned fork_generation(void);
bool engine_is_inherited(const struct engine *engine);
