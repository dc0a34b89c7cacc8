/* The real `struct io`. */
#pragma once

#include <pthread.h>

#include "common/base/options.h"
#include "common/io/io.h"

struct loop;

/*
 * A client's loop has sockets and timers only, and starts no thread. It waits in epoll, which lets
 * any of the program's threads take a turn; a ring would tie each socket to one of them.
 */
int loop_create_client(struct loop **loop, struct error *error);

/*
 * From now on, it reaches those on this host that have done the same through shared memory. Once
 * its rings take `most_bytes`, further connections use TCP.
 */
int loop_add_local_channel(struct loop *loop, uint64_t most_bytes, struct error *error);

struct io *loop_io(struct loop *loop);

/*
 * Waits for an event or a timer, then runs one turn. `lock`, unless NULL, guards the io: the caller
 * holds it, and it is released during the wait. One thread at a time takes a turn. Others may use
 * the io under the lock meanwhile, then call io_run_tasks themselves or loop_wake; a timer that
 * they start wakes the loop by itself if it has to.
 */
void loop_turn(struct loop *loop, pthread_mutex_t *lock);
/* Ends the present or the next wait. Safe from any thread, without the lock. */
void loop_wake(struct loop *loop);

/* Waits for disk requests and work under way. No callback comes afterwards. */
void loop_halt(struct loop *loop);
void loop_destroy(struct loop *loop);
