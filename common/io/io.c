/* Timers and deferred tasks, which every backend shares. */
#include "common/io/io.h"

/* Timers that are due together fire in the order of their starting, so that a run replays. */
static int timer_compare(const struct io_timer *a, const struct io_timer *b)
{
	if (a->deadline_ns != b->deadline_ns)
		return a->deadline_ns < b->deadline_ns ? -1 : 1;
	return (a->order > b->order) - (a->order < b->order);
}

RB_GENERATE_INTERNAL(io_timers, io_timer, node, timer_compare, UNUSED static)

void io_init(struct io *io, const struct io_ops *ops, const char *backend)
{
	*io = (struct io){ .ops = ops, .backend = backend };
	RB_INIT(&io->timers);
	TAILQ_INIT(&io->tasks);
}

void io_timer_start(struct io *io, struct io_timer *timer, uint64_t delay_ns)
{
	uint64_t now_ns = io_now(io);

	io_timer_stop(io, timer);
	timer->deadline_ns = now_ns + MIN(delay_ns, UINT64_MAX - now_ns);
	timer->order = ++io->timers_started;
	timer->armed = true;
	RB_INSERT(io_timers, &io->timers, timer);
	if (io->ops->timer_started)
		io->ops->timer_started(io, timer->deadline_ns);
}

void io_timer_stop(struct io *io, struct io_timer *timer)
{
	if (!timer->armed)
		return;
	RB_REMOVE(io_timers, &io->timers, timer);
	timer->armed = false;
}

uint64_t io_next_deadline(struct io *io)
{
	const struct io_timer *first = RB_MIN(io_timers, &io->timers);

	return first ? first->deadline_ns : UINT64_MAX;
}

/* A timer that is started meanwhile waits for the next turn, so none can starve the sockets. */
void io_run_timers(struct io *io)
{
	uint64_t now_ns = io_now(io), last_order = io->timers_started;
	struct io_timer *timer;

	while ((timer = RB_MIN(io_timers, &io->timers)) && timer->deadline_ns <= now_ns &&
	       timer->order <= last_order) {
		io_timer_stop(io, timer);
		timer->fire(timer);
	}
}

void io_defer(struct io *io, struct io_task *task)
{
	if (task->queued)
		return;
	task->queued = true;
	TAILQ_INSERT_TAIL(&io->tasks, task, link);
}

void io_cancel(struct io *io, struct io_task *task)
{
	if (!task->queued)
		return;
	TAILQ_REMOVE(&io->tasks, task, link);
	task->queued = false;
}

void io_run_tasks(struct io *io)
{
	struct io_task *task;

	while ((task = TAILQ_FIRST(&io->tasks))) {
		io_cancel(io, task);
		task->run(task);
	}
	io->turns++;
}
