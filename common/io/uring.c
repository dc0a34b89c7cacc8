/* Waiting in io_uring. One system call a turn submits disk requests and finds all events. */
#include <liburing.h>
#include <poll.h>

#include "common/io/loop_internal.h"

enum {
	SUBMISSION_SLOTS = 256,
	COMPLETION_SLOTS = 4096,
	/* The low bit of user data tells a request from a watch. Zero is a cancellation. */
	REQUEST_TAG = 1,
	/* The kernel may stop at about 20 deferred events in one call. */
	FULL_BATCH = 16,
};

struct ring {
	struct io_uring uring;
	unsigned watches;
};

static void collect(struct loop *loop);

static void flush(struct loop *loop)
{
	struct ring *ring = loop->backend_state;

	loop->unflushed_since_ns = 0;
	io_uring_submit(&ring->uring); /* what it leaves behind goes with the next call */
}

static struct io_uring_sqe *next_slot(struct loop *loop)
{
	struct ring *ring = loop->backend_state;
	struct io_uring_sqe *sqe;

	while (!(sqe = io_uring_get_sqe(&ring->uring))) {
		flush(loop);
		collect(loop); /* the kernel may take nothing while completions overflow */
	}
	return sqe;
}

static void arm(struct loop *loop, struct watch *watch)
{
	struct io_uring_sqe *sqe = next_slot(loop);

	io_uring_prep_poll_multishot(sqe, watch->fd, POLLIN | POLLOUT | POLLRDHUP);
	io_uring_sqe_set_data(sqe, watch);
}

static int add(struct loop *loop, struct watch *watch)
{
	struct ring *ring = loop->backend_state;

	ring->watches++;
	arm(loop, watch);
	return 0;
}

/* Unlike POLL_REMOVE, a cancellation cannot lose a race with a wake-up. */
static void remove_watch(struct loop *loop, struct watch *watch)
{
	struct io_uring_sqe *sqe = next_slot(loop);

	io_uring_prep_cancel(sqe, watch, 0);
	io_uring_sqe_set_data(sqe, NULL);
	/* At once: the poll keeps the socket open, and the watch's address may be used again. */
	flush(loop);
}

static void submit(struct loop *loop, struct io_request *request)
{
	struct io_uring_sqe *sqe = next_slot(loop);
	int fd = disk_file_of(request->file)->fd;

	if (request->op == IO_FLUSH)
		io_uring_prep_fsync(sqe, fd, IORING_FSYNC_DATASYNC);
	else if (request->op == IO_READ)
		io_uring_prep_readv(sqe, fd, request->iov, request->iov_count, request->offset);
	else
		io_uring_prep_writev2(sqe, fd, request->iov, request->iov_count, request->offset,
				      request->op == IO_WRITE_DURABLE ? RWF_DSYNC : 0);
	io_uring_sqe_set_data(sqe, (char *)request + REQUEST_TAG);
	if (!loop->unflushed_since_ns)
		loop->unflushed_since_ns = io_now(&loop->io);
}

static void wait_for_completions(struct loop *loop, uint64_t timeout_ns)
{
	struct io_uring *uring = &((struct ring *)loop->backend_state)->uring;
	struct __kernel_timespec timeout = { (int64_t)(timeout_ns / SECONDS(1)),
					     (long long)(timeout_ns % SECONDS(1)) };
	struct io_uring_cqe *first;

	loop->unflushed_since_ns = 0;
	/* A wait that a signal ended, as SIGCONT does, has not looked at the sockets. */
	if (!timeout_ns || io_uring_cq_ready(uring) ||
	    io_uring_submit_and_wait_timeout(
		    uring, &first, 1, timeout_ns == UINT64_MAX ? NULL : &timeout, NULL) == -EINTR)
		io_uring_submit_and_get_events(uring);

	/* After a stall, every socket is heard before a timer judges its silence. */
	for (unsigned seen = 0, ready; (ready = io_uring_cq_ready(uring)) >= seen + FULL_BATCH;) {
		seen = ready;
		io_uring_get_events(uring);
	}
}

static void poll_completed(struct loop *loop, struct watch *watch, int result, bool more)
{
	struct ring *ring = loop->backend_state;

	/* After a failed poll, the user finds the true state by trying. */
	loop_notify(watch, result < 0 ? IO_READABLE | IO_WRITABLE : events_from_poll(result));
	if (more)
		return;
	if (watch->closed) {
		ring->watches--;
		loop_retire(loop, watch);
	} else {
		arm(loop, watch);
	}
}

/* Calls no user, so it is safe at any time. */
static void collect(struct loop *loop)
{
	struct ring *ring = loop->backend_state;
	struct io_uring_cqe *cqe;

	while (io_uring_cq_ready(&ring->uring) && io_uring_peek_cqe(&ring->uring, &cqe) == 0) {
		char *subject = io_uring_cqe_get_data(cqe);
		bool more = cqe->flags & IORING_CQE_F_MORE;
		int result = cqe->res;

		io_uring_cqe_seen(&ring->uring, cqe);
		if ((uintptr_t)subject & REQUEST_TAG)
			disks_complete(loop, (struct io_request *)(subject - REQUEST_TAG), result);
		else if (subject)
			poll_completed(loop, (struct watch *)subject, result, more);
	}
}

static void destroy(struct loop *loop)
{
	struct ring *ring = loop->backend_state;

	while (ring->watches) {
		wait_for_completions(loop, UINT64_MAX);
		collect(loop);
	}
	io_uring_queue_exit(&ring->uring);
	free(ring);
}

/* Takes the best mode that the kernel knows: those of Linux 6.1, of 5.19, or the plain one. */
static int set_up(struct io_uring *uring)
{
	static const unsigned modes[] = { IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN,
					  IORING_SETUP_COOP_TASKRUN, 0 };
	/* The second stands for multishot polls, which came with it in Linux 5.13. */
	const unsigned needed = IORING_FEAT_EXT_ARG | IORING_FEAT_RSRC_TAGS | IORING_FEAT_NODROP;
	int err = -EINVAL;

	for (size_t i = 0; i < ARRAY_SIZE(modes) && err == -EINVAL; i++) {
		struct io_uring_params params = { .flags = modes[i] | IORING_SETUP_CQSIZE,
						  .cq_entries = COMPLETION_SLOTS };

		err = io_uring_queue_init_params(SUBMISSION_SLOTS, uring, &params);
	}
	if (err)
		return err;
	/* A sandbox may allow the set-up and forbid the use. */
	err = (uring->features & needed) == needed ? io_uring_get_events(uring) : -EOPNOTSUPP;
	if (err)
		io_uring_queue_exit(uring);
	return err;
}

int uring_backend_open(struct loop *loop)
{
	static const struct backend backend = {
		.name = "io_uring",
		.add = add,
		.remove = remove_watch,
		.wait = wait_for_completions,
		.collect = collect,
		.submit = submit,
		.flush = flush,
		.destroy = destroy,
	};
	struct ring *ring = NEW(struct ring);
	int err = set_up(&ring->uring);

	if (err) {
		free(ring);
		return err;
	}
	loop->backend = &backend;
	loop->backend_state = ring;
	return 0;
}
