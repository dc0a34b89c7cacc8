/* Waiting in edge-triggered epoll: for clients, and for daemons where io_uring is forbidden. */
#include <sys/epoll.h>
#include <unistd.h>

#include "common/io/loop_internal.h"

struct poller {
	int fd, found;
	pid_t creator;
	struct epoll_event events[512];
};

/* TCP wakes a waiter for room only after a send has lacked it, so EPOLLOUT costs no wake-ups. */
static int add(struct loop *loop, struct watch *watch)
{
	struct poller *poller = loop->backend_state;
	struct epoll_event event = { EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, { .ptr = watch } };

	return epoll_ctl(poller->fd, EPOLL_CTL_ADD, watch->fd, &event) ? -errno : 0;
}

/*
 * A forked child shares the descriptors and the set. So closing alone would leave the watch in the
 * set, and a child must not take its parent's out.
 */
static void remove_watch(struct loop *loop, struct watch *watch)
{
	struct poller *poller = loop->backend_state;

	if (getpid() == poller->creator)
		epoll_ctl(poller->fd, EPOLL_CTL_DEL, watch->fd, NULL);
	loop_retire(loop, watch);
}

static void wait_for_edges(struct loop *loop, uint64_t timeout_ns)
{
	struct poller *poller = loop->backend_state;
	int timeout_ms = -1;

	if (timeout_ns != UINT64_MAX)
		timeout_ms = (int)howmany(MIN(timeout_ns, SECONDS(3600)), MILLISECONDS(1));
	poller->found =
		epoll_wait(poller->fd, poller->events, ARRAY_SIZE(poller->events), timeout_ms);
	/* SIGCONT ends the wait without a look at the sockets, and timers must not go first. */
	if (poller->found < 0 && errno == EINTR)
		poller->found =
			epoll_wait(poller->fd, poller->events, ARRAY_SIZE(poller->events), 0);
}

static void collect(struct loop *loop)
{
	struct poller *poller = loop->backend_state;

	for (int i = 0; i < poller->found; i++)
		loop_notify(poller->events[i].data.ptr, events_from_poll(poller->events[i].events));
}

static void destroy(struct loop *loop)
{
	struct poller *poller = loop->backend_state;

	close(poller->fd);
	free(poller);
}

int epoll_backend_open(struct loop *loop)
{
	static const struct backend backend = {
		.name = "epoll",
		.add = add,
		.remove = remove_watch,
		.wait = wait_for_edges,
		.collect = collect,
		.destroy = destroy,
	};
	int fd = epoll_create1(EPOLL_CLOEXEC);

	if (fd < 0)
		return -errno;

	struct poller *poller = calloc(1, sizeof(*poller));

	if (!poller) {
		close(fd);
		return -ENOMEM;
	}
	poller->fd = fd;
	poller->creator = getpid();
	loop->backend = &backend;
	loop->backend_state = poller;
	return 0;
}
