/*
 * The seam between logic and the machine: clock, chance, sockets, disk and workers. The real loop
 * (loop.h) and the simulator each supply a `struct io`, and no logic reaches these by another
 * route.
 *
 * One thread at a time owns an io and all that hangs from it. Callbacks come only from its loop,
 * never from inside the call that asked for them. A turn of the loop is: urgent sockets, other
 * sockets and completions, timers, then deferred tasks until none is left.
 *
 * To end a process, its owner first halts the io (loop_halt, or a simulated crash): no callback
 * comes and no memory is touched after that. Each module's destroy function then frees what it has
 * in flight, and still closes its sockets, files and key-value stores.
 */
#pragma once

#include <bsd/sys/queue.h>
#include <bsd/sys/tree.h>
#include <sys/types.h>
#include <sys/uio.h>

#include "common/base/addr.h"
#include "common/base/ids.h"

struct io;
struct kv;
struct kv_config;

/* Timers and tasks start zeroed but for their function, and are embedded in their owner. */
struct io_timer {
	void (*fire)(struct io_timer *timer);
	uint64_t deadline_ns, order;
	bool armed;
	RB_ENTRY(io_timer) node;
};

struct io_task {
	void (*run)(struct io_task *task);
	bool gathers; /* it costs so much that a busy turn first looks for more to give it */
	bool queued;
	TAILQ_ENTRY(io_task) link;
};

/*
 * Sockets never block, and signal edges: `ready` comes again only after a transfer that was short
 * or gave -EAGAIN. After IO_HANGUP, receive until 0 or an error. A failed connect is the error of
 * the first transfer. The backend allocates a socket; its user fills in these members.
 */
enum {
	IO_READABLE = 1,
	IO_WRITABLE = 2,
	IO_HANGUP = 4
};
struct io_socket {
	struct io *io;
	void (*ready)(struct io_socket *socket, unsigned events);
	void *owner;
	bool urgent; /* carries control traffic */
};

/* Zeros leave the kernel's own choices. */
struct socket_tuning {
	uint8_t dscp;
	uint32_t send_buffer_bytes, receive_buffer_bytes;
};

/* A file or device under its exclusive lock. Offsets, lengths and memory are aligned to blocks. */
struct io_file {
	struct io *io;
	uint64_t size;
	lock_site_t lock;
};

enum io_disk_op {
	IO_READ,
	IO_WRITE,	  /* durable after a flush that starts after it completes */
	IO_WRITE_DURABLE, /* durable when it completes; says nothing of other writes */
	IO_FLUSH,
	/*
	 * Backs `length` bytes, which may be 0, of a sparse file that is backed up to there, and
	 * sets `space`. Gives -ENOSPC rather than take the last quarter of the reserve.
	 */
	IO_ALLOCATE,
};

/* The file system under a file. All zeros if there is none, or if it tells no size. */
struct io_space {
	uint64_t held_bytes; /* by the file */
	uint64_t free_bytes;
	uint64_t reserve_bytes; /* to be left free, for databases and logs */
};

/* Stays in place, with its iovecs, until `done`. Requests complete in any order. */
struct io_request {
	enum io_disk_op op;
	uint64_t offset, length; /* the length is the sum of the iovecs, where there are any */
	const struct iovec *iov;
	int iov_count; /* at most IOV_MAX */
	void (*done)(struct io_request *request);
	int result; /* 0 if all of it was done, or a negative errno */
	struct io_space space;
	struct io_file *file;
	TAILQ_ENTRY(io_request) link; /* the backend's */
};

/* `run` may block, on another thread, and `done` follows on the loop. Work runs in any order. */
struct io_work {
	void (*run)(struct io_work *work);
	void (*done)(struct io_work *work);
	TAILQ_ENTRY(io_work) link; /* the backend's */
};

struct io_ops {
	uint64_t (*now)(struct io *io);
	uint64_t (*wall_clock)(struct io *io);
	void (*random)(struct io *io, void *data, size_t length);
	void (*timer_started)(struct io *io, uint64_t deadline_ns); /* may be NULL */

	int (*listen)(struct io *io, addr_t *addr, struct io_socket **socket);
	int (*accept)(struct io_socket *listener, addr_t *from, struct io_socket **socket);
	int (*connect)(struct io *io, const addr_t *from, const addr_t *to,
		       struct io_socket **socket);
	ssize_t (*receive)(struct io_socket *socket, const struct iovec *iov, int count);
	ssize_t (*send)(struct io_socket *socket, const struct iovec *iov, int count);
	void (*tune)(struct io_socket *socket, struct socket_tuning tuning); /* may be NULL */
	void (*close_socket)(struct io_socket *socket);

	int (*open_file)(struct io *io, const char *path, uint64_t create_size,
			 struct io_file **file);
	void (*submit)(struct io_request *request);
	int (*perform)(struct io_request *request);
	void (*close_file)(struct io_file *file);
	int (*probe_lock)(struct io *io, const lock_site_t *site);

	void (*work)(struct io *io, struct io_work *work);
	int (*open_kv)(struct io *io, const struct kv_config *config, struct kv **kv,
		       struct error *error);
};

struct io {
	const struct io_ops *ops;
	const char *backend; /* "io_uring", "epoll" or "simulated" */
	RB_HEAD(io_timers, io_timer) timers;
	TAILQ_HEAD(, io_task) tasks;
	uint64_t timers_started;
	uint64_t turns; /* that have ended, each by running its tasks */
};

/* A fresh reading of a clock that counts through suspend and never goes back. Never 0. */
static inline uint64_t io_now(struct io *io)
{
	return io->ops->now(io);
}

/* Nanoseconds since 1970. It can jump, so it is only for time stamps that people read. */
static inline uint64_t io_wall_clock(struct io *io)
{
	return io->ops->wall_clock(io);
}

/* Good enough for keys. */
static inline void io_random(struct io *io, void *data, size_t length)
{
	io->ops->random(io, data, length);
}

/* Starting an armed timer moves it. Stopping or cancelling an idle one does nothing. */
void io_timer_start(struct io *io, struct io_timer *timer, uint64_t delay_ns);
void io_timer_stop(struct io *io, struct io_timer *timer);
/* Runs the task once at the end of this turn, however often it is asked for: this is batching. */
void io_defer(struct io *io, struct io_task *task);
void io_cancel(struct io *io, struct io_task *task);

/* Port 0 becomes the port that was chosen. */
static inline int io_listen(struct io *io, addr_t *addr, struct io_socket **socket)
{
	return io->ops->listen(io, addr, socket);
}

static inline int io_accept(struct io_socket *listener, addr_t *from, struct io_socket **socket)
{
	return listener->io->ops->accept(listener, from, socket);
}

/* Binds to the IP address of `from`, unless that is NULL. */
static inline int io_connect(struct io *io, const addr_t *from, const addr_t *to,
			     struct io_socket **socket)
{
	return io->ops->connect(io, from, to, socket);
}

static inline ssize_t io_receive(struct io_socket *socket, const struct iovec *iov, int count)
{
	return socket->io->ops->receive(socket, iov, count);
}

static inline ssize_t io_send(struct io_socket *socket, const struct iovec *iov, int count)
{
	return socket->io->ops->send(socket, iov, count);
}

/* Sockets that a listener accepts take after it. */
static inline void io_tune(struct io_socket *socket, struct socket_tuning tuning)
{
	if (socket->io->ops->tune)
		socket->io->ops->tune(socket, tuning);
}

/* Frees the socket. Safe inside any callback, and none comes for it afterwards. */
static inline void io_close_socket(struct io_socket *socket)
{
	socket->io->ops->close_socket(socket);
}

/*
 * With `create_size`, durably makes a sparse file that must not exist yet. Returns -EWOULDBLOCK if
 * the lock is held. It is released only when the file is closed and no write is in flight.
 */
static inline int io_open_file(struct io *io, const char *path, uint64_t create_size,
			       struct io_file **file)
{
	return io->ops->open_file(io, path, create_size, file);
}

static inline void io_submit(struct io_file *file, struct io_request *request)
{
	request->file = file;
	file->io->ops->submit(request);
}

/* Blocks, so it is for start-up and workers. Returns the result and does not call `done`. */
static inline int io_perform(struct io_file *file, struct io_request *request)
{
	request->file = file;
	return file->io->ops->perform(request);
}

static inline void io_close_file(struct io_file *file)
{
	file->io->ops->close_file(file);
}

/*
 * Returns 0 if the lock is free, which proves its last holder dead; -EWOULDBLOCK if it is held;
 * another error if this process cannot tell, as on another machine. It can block on a bad disk.
 */
static inline int io_probe_lock(struct io *io, const lock_site_t *site)
{
	return io->ops->probe_lock(io, site);
}

static inline void io_work(struct io *io, struct io_work *work)
{
	io->ops->work(io, work);
}

/* For backends. */
void io_init(struct io *io, const struct io_ops *ops, const char *backend);
uint64_t io_next_deadline(struct io *io); /* UINT64_MAX if there is none */
void io_run_timers(struct io *io);
void io_run_tasks(struct io *io);
