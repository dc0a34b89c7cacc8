/* The turn of the real loop, whichever backend waits for it. */
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "common/io/loop_internal.h"

/* After this much ordinary work, the rest waits behind the timers and new control traffic. */
static const uint64_t turn_budget_ns = MILLISECONDS(2);
/* After this much, more has often arrived, which can share the turn's sends and its journal write.
 */
static const uint64_t second_look_ns = MICROSECONDS(30);
/* Disk requests ride on the wait's system call, unless that would hold them back longer. */
static const uint64_t flush_patience_ns = MICROSECONDS(30);

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	INVARIANT(clock_gettime(clock, &now) == 0);
	return SECONDS(now.tv_sec) + now.tv_nsec;
}

static uint64_t boot_clock(UNUSED struct io *io)
{
	return read_clock(CLOCK_BOOTTIME);
}

static uint64_t wall_clock(UNUSED struct io *io)
{
	return read_clock(CLOCK_REALTIME);
}

static void kernel_random(UNUSED struct io *io, void *data, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t got = TEMP_FAILURE_RETRY(getrandom((char *)data + done, length - done, 0));

		INVARIANT(got > 0);
		done += got;
	}
}

static void timer_started(struct io *io, uint64_t deadline_ns)
{
	struct loop *loop = loop_of(io);

	if (deadline_ns < loop->waiting_until_ns) {
		loop->waiting_until_ns = 0;
		loop_wake(loop);
	}
}

static const struct io_ops common_ops = {
	.now = boot_clock,
	.wall_clock = wall_clock,
	.random = kernel_random,
	.timer_started = timer_started,
	.listen = tcp_listen,
	.accept = tcp_accept,
	.connect = tcp_connect,
	.receive = tcp_receive,
	.send = tcp_send,
	.tune = tcp_tune,
	.close_socket = tcp_close,
};

int loop_watch(struct loop *loop, int fd, size_t size, struct watch **watch)
{
	if (fd < 0)
		return errno ? -errno : -EBADF;

	struct watch *made = calloc(1, size);
	int err = -ENOMEM;

	if (made) {
		made->socket.io = &loop->io;
		made->fd = fd;
		err = loop->backend->add(loop, made);
	}
	if (err) {
		free(made);
		close(fd);
		return err;
	}
	*watch = made;
	return 0;
}

static unsigned take_events(struct watch *watch)
{
	unsigned events = watch->events;

	if (events)
		TAILQ_REMOVE(watch->queue, watch, link);
	watch->events = 0;
	return events;
}

void loop_unwatch(struct watch *watch)
{
	struct loop *loop = loop_of(watch->socket.io);

	take_events(watch);
	watch->closed = true;
	loop->backend->remove(loop, watch);
	close(watch->fd);
}

/* A thread that is in the wait may already have been handed the watch, so it is freed later. */
void loop_retire(struct loop *loop, struct watch *watch)
{
	TAILQ_INSERT_TAIL(&loop->retired, watch, link);
}

static void free_retired(struct loop *loop)
{
	struct watch *watch, *next;

	TAILQ_FOREACH_SAFE(watch, &loop->retired, link, next)
		free(watch);
	TAILQ_INIT(&loop->retired);
}

void loop_notify(struct watch *watch, unsigned events)
{
	struct loop *loop = loop_of(watch->socket.io);

	if (watch->closed || !events)
		return;
	if (!watch->events) {
		watch->queue = watch->socket.urgent ? &loop->urgent : &loop->ordinary;
		watch->queued_in_turn = loop->turn;
		TAILQ_INSERT_TAIL(watch->queue, watch, link);
	}
	watch->events |= events;
	timer_started(&loop->io, 0);
}

unsigned events_from_poll(unsigned mask)
{
	if (mask & (POLLERR | POLLHUP))
		return IO_READABLE | IO_WRITABLE | IO_HANGUP;
	return (mask & POLLIN ? IO_READABLE : 0) | (mask & POLLOUT ? IO_WRITABLE : 0) |
	       (mask & POLLRDHUP ? IO_READABLE | IO_HANGUP : 0);
}

void loop_hurry(struct loop *loop, bool at_once)
{
	if (loop->unflushed_since_ns &&
	    (at_once || io_now(&loop->io) - loop->unflushed_since_ns > flush_patience_ns))
		loop->backend->flush(loop);
}

/* Reports to the first watch in the queue, unless it joined during this turn. */
static bool report_next(struct loop *loop, struct watch_queue *queue)
{
	struct watch *watch = TAILQ_FIRST(queue);

	if (!watch || watch->queued_in_turn == loop->turn)
		return false;
	loop_hurry(loop, false);

	unsigned events = take_events(watch);

	if (watch->filter)
		events = watch->filter(watch, events);
	if (events && watch->socket.ready)
		watch->socket.ready(&watch->socket, events);
	return true;
}

static void wait_for_events(struct loop *loop, pthread_mutex_t *lock)
{
	uint64_t until_ns = io_next_deadline(&loop->io), timeout_ns = UINT64_MAX;

	if (!TAILQ_EMPTY(&loop->urgent) || !TAILQ_EMPTY(&loop->ordinary) ||
	    !TAILQ_EMPTY(&loop->io.tasks))
		until_ns = 0;
	if (until_ns != UINT64_MAX) {
		uint64_t now_ns = io_now(&loop->io);

		timeout_ns = until_ns > now_ns ? until_ns - now_ns : 0;
	}
	loop->waiting_until_ns = until_ns;
	if (lock)
		pthread_mutex_unlock(lock);
	loop->backend->wait(loop, timeout_ns);
	if (lock)
		pthread_mutex_lock(lock);
	loop->waiting_until_ns = 0;
	loop->backend->collect(loop);
}

static void report_events(struct loop *loop, uint64_t until_ns)
{
	loop->turn++;
	while (report_next(loop, &loop->urgent))
		continue;
	while (report_next(loop, &loop->ordinary) && !TAILQ_EMPTY(&loop->ordinary) &&
	       io_now(&loop->io) < until_ns)
		continue;
}

/* Replies alone are not held back: their client would stand idle, and then this loop would. */
static bool has_gathering_task(const struct loop *loop)
{
	const struct io_task *task;

	TAILQ_FOREACH(task, &loop->io.tasks, link)
		if (task->gathers)
			return true;
	return false;
}

void loop_turn(struct loop *loop, pthread_mutex_t *lock)
{
	INVARIANT(!loop->halted);
	wait_for_events(loop, lock);
	free_retired(loop);

	uint64_t began_ns = io_now(&loop->io);

	report_events(loop, began_ns + turn_budget_ns);

	uint64_t took_ns = io_now(&loop->io) - began_ns;

	if (took_ns > second_look_ns && took_ns < turn_budget_ns / 4 && has_gathering_task(loop)) {
		wait_for_events(loop, NULL);
		report_events(loop, began_ns + turn_budget_ns);
	}
	io_run_timers(&loop->io);
	io_run_tasks(&loop->io);
}

/* Every write is an edge, so the counter is never read. */
void loop_wake(struct loop *loop)
{
	eventfd_write(loop->waker->fd, 1);
}

int loop_create(int (*open_backend)(struct loop *loop), struct loop **created)
{
	struct loop *loop = calloc(1, sizeof(*loop));

	if (!loop)
		return -ENOMEM;
	loop->ops = common_ops;
	TAILQ_INIT(&loop->urgent);
	TAILQ_INIT(&loop->ordinary);
	TAILQ_INIT(&loop->retired);

	int err = open_backend(loop);

	if (err) {
		free(loop);
		return err;
	}
	io_init(&loop->io, &loop->ops, loop->backend->name);
	err = loop_watch(loop, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), sizeof(struct watch),
			 &loop->waker);
	if (err)
		loop_destroy(loop);
	else
		*created = loop;
	return err;
}

int loop_create_client(struct loop **loop, struct error *error)
{
	int err = loop_create(epoll_backend_open, loop);

	return err ? error_set_errno(error, err, "cannot set up epoll") : 0;
}

struct io *loop_io(struct loop *loop)
{
	return &loop->io;
}

void loop_halt(struct loop *loop)
{
	if (loop->halted)
		return;
	loop->halted = true;
	if (loop->halt)
		loop->halt(loop);
}

void loop_destroy(struct loop *loop)
{
	struct tcp_socket *socket;

	loop_halt(loop);
	if (loop->local_channel)
		local_channel_destroy(loop->local_channel);
	while ((socket = LIST_FIRST(&loop->sockets))) {
		/* The tree of timers is left alone, as the owners of others may be gone. */
		socket->accept_again.armed = false;
		tcp_close(&socket->watch.socket);
	}
	if (loop->waker)
		loop_unwatch(loop->waker);
	loop->backend->destroy(loop);
	free_retired(loop);
	free(loop);
}
