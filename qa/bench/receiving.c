/*
 * Compares two ways for an io_uring loop to receive from loopback TCP: waiting for readiness and
 * then reading into the final buffer, as the messenger does; and a multishot receive into provided
 * buffers, from which a message has to be copied. Prints the time of a message and its reply.
 */
#include <arpa/inet.h>
#include <err.h>
#include <liburing.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	BUFFERS = 16,
	BUFFER_BYTES = 256 << 10,
	LARGEST = 4 << 20,
	TRIALS = 5
};

static char message[LARGEST], provided[BUFFERS][BUFFER_BYTES];

struct receiver {
	struct io_uring ring;
	struct io_uring_buf_ring *buffers; /* NULL if it waits for readiness */
	int fd;
	bool armed;
};

static void require(bool holds, const char *doing)
{
	if (!holds)
		errx(1, "cannot %s", doing);
}

static void provide(struct receiver *receiver, unsigned id)
{
	io_uring_buf_ring_add(receiver->buffers, provided[id], BUFFER_BYTES, id, BUFFERS - 1, 0);
	io_uring_buf_ring_advance(receiver->buffers, 1);
}

static void provide_all(struct receiver *receiver)
{
	receiver->buffers = aligned_alloc(4096, 4096);
	require(receiver->buffers, "allocate");

	struct io_uring_buf_reg ring = { .ring_addr = (uintptr_t)receiver->buffers,
					 .ring_entries = BUFFERS };

	memset(receiver->buffers, 0, 4096);
	require(!io_uring_register_buf_ring(&receiver->ring, &ring, 0), "provide buffers");
	for (unsigned id = 0; id < BUFFERS; id++)
		provide(receiver, id);
}

struct event {
	int res;
	unsigned flags;
};

static struct event next_event(struct receiver *receiver)
{
	struct io_uring_cqe *cqe;

	if (!receiver->armed) {
		struct io_uring_sqe *sqe = io_uring_get_sqe(&receiver->ring);

		if (receiver->buffers) {
			io_uring_prep_recv_multishot(sqe, receiver->fd, NULL, 0, 0);
			sqe->flags |= IOSQE_BUFFER_SELECT;
			sqe->buf_group = 0;
		} else {
			io_uring_prep_poll_multishot(sqe, receiver->fd, POLLIN);
		}
		io_uring_submit(&receiver->ring);
	}
	require(!io_uring_wait_cqe(&receiver->ring, &cqe), "wait");

	struct event event = { .res = cqe->res, .flags = cqe->flags };

	io_uring_cqe_seen(&receiver->ring, cqe);
	receiver->armed = event.flags & IORING_CQE_F_MORE;
	return event;
}

static void receive(struct receiver *receiver, size_t length)
{
	for (size_t done = 0; done < length;) {
		struct event event = next_event(receiver);
		unsigned id = event.flags >> IORING_CQE_BUFFER_SHIFT;
		ssize_t got = BUFFER_BYTES;

		require(event.res > 0 || event.res == -ENOBUFS, "receive");
		if (receiver->buffers && event.res > 0) {
			memcpy(message + done, provided[id], event.res);
			done += event.res;
			provide(receiver, id);
		}
		while (!receiver->buffers && got == BUFFER_BYTES && done < length) {
			got = recv(receiver->fd, message + done, MIN(length - done, BUFFER_BYTES),
				   MSG_DONTWAIT);
			done += MAX(got, 0);
		}
	}
}

static _Noreturn void serve(int fd, bool multishot, size_t length, int rounds)
{
	struct receiver receiver = { .fd = fd };

	require(!io_uring_queue_init(64, &receiver.ring,
				     IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN),
		"set up io_uring");
	if (multishot)
		provide_all(&receiver);
	while (rounds--) {
		receive(&receiver, length);
		require(write(fd, "", 1) == 1, "reply");
	}
	_exit(0);
}

static double time_rounds(bool multishot, size_t length, int rounds)
{
	struct sockaddr_in addr = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct sockaddr *name = (struct sockaddr *)&addr;
	int listener = socket(AF_INET, SOCK_STREAM, 0), fd = socket(AF_INET, SOCK_STREAM, 0);
	struct timespec start, end;

	require(listener >= 0 && fd >= 0 && !bind(listener, name, sizeof(addr)) &&
			!listen(listener, 1) &&
			!getsockname(listener, name, &(socklen_t){ sizeof(addr) }) &&
			!setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) &&
			!connect(fd, name, sizeof(addr)),
		"connect");
	if (!fork())
		serve(accept(listener, NULL, NULL), multishot, length, rounds + 1);
	close(listener);
	for (int i = 0; i <= rounds; i++) {
		if (i == 1)
			clock_gettime(CLOCK_MONOTONIC, &start);
		require(write(fd, message, length) == (ssize_t)length && read(fd, message, 1) == 1,
			"exchange");
	}
	clock_gettime(CLOCK_MONOTONIC, &end);
	close(fd);
	wait(NULL);
	return ((double)(end.tv_sec - start.tv_sec) * 1e6 +
		(double)(end.tv_nsec - start.tv_nsec) / 1e3) /
	       rounds;
}

int main(void)
{
	printf("%9s %13s %13s\n", "bytes", "readiness_us", "multishot_us");
	for (size_t length = 128; length <= LARGEST; length *= 32) {
		int rounds = (int)MIN(3000, 50 * (size_t)LARGEST / length);
		double best[2] = { 1e9, 1e9 };

		for (int trial = 0; trial < 2 * TRIALS; trial++) {
			double us = time_rounds(trial % 2, length, rounds);

			best[trial % 2] = MIN(best[trial % 2], us);
		}
		printf("%9zu %13.1f %13.1f\n", length, best[0], best[1]);
		fflush(stdout);
	}
	return 0;
}
