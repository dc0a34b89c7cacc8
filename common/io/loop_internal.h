/* What the parts of the real loop share. Nothing outside this folder includes it. */
#pragma once

#include "common/io/affinity.h"
#include "common/io/loop.h"

/* A descriptor whose edges the loop reports through `socket.ready`. */
struct watch {
	struct io_socket socket;
	int fd;
	/* Unless NULL, it sees the events first, and returns those that are to be reported. */
	unsigned (*filter)(struct watch *watch, unsigned events);
	unsigned events; /* not reported yet; the watch is in `queue` while there are any */
	bool closed;
	struct watch_queue *queue;
	uint64_t queued_in_turn;
	TAILQ_ENTRY(watch) link;
};
TAILQ_HEAD(watch_queue, watch);

/* How a loop waits. Only the ring has `submit` and `flush`. */
struct backend {
	const char *name;
	/* Reports the descriptor's present state, and then its edges. */
	int (*add)(struct loop *loop, struct watch *watch);
	/* Calls loop_retire, now or once the kernel no longer names the watch. */
	void (*remove)(struct loop *loop, struct watch *watch);
	/* Runs without the lock. UINT64_MAX is for ever. */
	void (*wait)(struct loop *loop, uint64_t timeout_ns);
	/* Passes what the wait found to loop_notify. */
	void (*collect)(struct loop *loop);
	void (*submit)(struct loop *loop, struct io_request *request);
	void (*flush)(struct loop *loop);
	void (*destroy)(struct loop *loop);
};

struct loop {
	struct io io;
	struct io_ops ops;
	const struct backend *backend;
	void *backend_state;
	struct watch_queue urgent, ordinary, retired;
	LIST_HEAD(, tcp_socket) sockets;
	struct watch *waker;
	uint64_t turn;
	uint64_t waiting_until_ns;   /* 0 unless a thread is in the wait */
	uint64_t unflushed_since_ns; /* 0 unless disk requests have yet to reach the kernel */
	bool halted;
	struct local_channel *local_channel; /* or NULL */

	/* A client has none of these. */
	void (*halt)(struct loop *loop);
	struct workers *workers;
	struct disks *disks;
	struct fault_injector *injector;
	struct affinity affinity;
};

static inline struct loop *loop_of(struct io *io)
{
	return container_of(io, struct loop, io);
}

/* `open_backend` sets `backend` and `backend_state`, or fails having changed nothing. */
int loop_create(int (*open_backend)(struct loop *loop), struct loop **created);
int epoll_backend_open(struct loop *loop);
int uring_backend_open(struct loop *loop);

/*
 * Makes a watch at the start of `size` zeroed bytes. It takes over `fd`, even on failure. An `fd`
 * of -1 stands for the error in errno, so that the result of a system call can be passed straight.
 */
int loop_watch(struct loop *loop, int fd, size_t size, struct watch **watch);
/* Closes the descriptor. The memory outlives the turn. */
void loop_unwatch(struct watch *watch);
void loop_retire(struct loop *loop, struct watch *watch);
/* Queues events for the next turn that starts. */
void loop_notify(struct watch *watch, unsigned events);
unsigned events_from_poll(unsigned mask);
/* Gives the kernel the disk requests that have waited for a while, or all with `at_once`. */
void loop_hurry(struct loop *loop, bool at_once);

struct tcp_socket {
	struct watch watch;
	addr_t local, peer; /* a listener has no peer */
	int failure;	    /* what every transfer returns, once it is set */
	bool awaits_room;   /* the last send was short, or there was none */
	struct io_timer accept_again;
	struct impairment *impairment;
	LIST_ENTRY(tcp_socket) link;
};

static inline struct tcp_socket *tcp_socket_of(struct io_socket *socket)
{
	return container_of(socket, struct tcp_socket, watch.socket);
}

int tcp_listen(struct io *io, addr_t *addr, struct io_socket **socket);
int tcp_accept(struct io_socket *listener, addr_t *from, struct io_socket **socket);
int tcp_connect(struct io *io, const addr_t *from, const addr_t *to, struct io_socket **socket);
ssize_t tcp_receive(struct io_socket *base, const struct iovec *iov, int count);
ssize_t tcp_send(struct io_socket *base, const struct iovec *iov, int count);
void tcp_tune(struct io_socket *base, struct socket_tuning tuning);
void tcp_close(struct io_socket *base);
unsigned tcp_filter(struct watch *watch, unsigned events);
/* Resets the connection, and tells the socket's user of `failure`. */
void tcp_abort(struct tcp_socket *socket, int failure);

void local_channel_destroy(struct local_channel *channel);

/* Threads that start as they are needed, up to `most`. */
int workers_create(struct loop *loop, int most, struct workers **created);
void workers_add(struct workers *workers, struct io_work *work);
/* Finishes all work first, and calls `done` for it only if `report`. */
void workers_destroy(struct workers *workers, bool report);

struct disk_file {
	struct io_file file;
	int fd;
	bool is_device;
	unsigned users; /* its opener, and requests in flight */
	char path[];
};

static inline struct disk_file *disk_file_of(struct io_file *file)
{
	return container_of(file, struct disk_file, file);
}

/* Adds files to the loop's operations. */
int disks_create(struct loop *loop);
/* The ring's outcome for a request: a count of bytes or a negative errno. */
void disks_complete(struct loop *loop, struct io_request *request, int outcome);
void disks_destroy(struct loop *loop);

int rocksdb_kv_open(struct io *io, const struct kv_config *config, struct kv **kv,
		    struct error *error);

/* Puts itself in front of the loop's socket operations. */
int fault_injector_create(struct loop *loop, const char *path, struct error *error);
void fault_injector_destroy(struct loop *loop);
