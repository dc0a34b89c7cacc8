/*
 * Applies the rules of faults.h to a daemon's sockets. Each end holds back what it receives, so a
 * delay between two daemons works in both directions, and one with a client only towards the
 * daemon. A partition loses nothing: as with TCP, a connection that outlasts it goes on.
 */
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/io/faults.h"
#include "common/io/loop_internal.h"

/* Not inotify: a user has only 128 of those, and closing one slows a process's death. */
static const uint64_t look_interval_ns = MILLISECONDS(50);

enum {
	PARCEL_BYTES = 64 << 10,
	MAX_HELD_BYTES = 8 << 20
};

struct fault_injector {
	struct loop *loop;
	struct faults faults;
	struct io_timer look;
	int fd; /* of the file whose rules hold, which it keeps locked */
	struct stat seen;
	char path[];
};

/* The outcome of one receive, on its way. */
struct parcel {
	STAILQ_ENTRY(parcel) link;
	uint64_t due_ns;
	ssize_t result; /* the length, 0 at the end of the stream, or an error */
	size_t taken;
	uint8_t data[];
};

/* A socket has one from the first rule that covers it. */
struct impairment {
	struct tcp_socket *socket;
	enum fault_kind kind;
	uint64_t delay_ns;
	STAILQ_HEAD(, parcel) parcels;
	size_t held_bytes;
	bool ended; /* the last parcel is the end of the stream */
	struct io_timer due;
};

static struct io *io_of(const struct impairment *impairment)
{
	return impairment->socket->watch.socket.io;
}

static bool holds_back(const struct impairment *impairment)
{
	return impairment->kind == FAULT_DELAY || !STAILQ_EMPTY(&impairment->parcels);
}

/* Reports the socket's present state, in place of the edges that a fault has swallowed. */
static void repeat_edges(struct tcp_socket *socket)
{
	struct pollfd state = { .fd = socket->watch.fd, .events = POLLIN | POLLOUT | POLLRDHUP };

	if (poll(&state, 1, 0) > 0)
		loop_notify(&socket->watch, events_from_poll(state.revents));
}

static void take_in(struct impairment *impairment)
{
	while (impairment->kind == FAULT_DELAY && !impairment->ended &&
	       impairment->held_bytes < MAX_HELD_BYTES) {
		uint8_t data[PARCEL_BYTES];
		ssize_t result = tcp_receive(&impairment->socket->watch.socket,
					     &(struct iovec){ data, sizeof(data) }, 1);

		if (result == -EAGAIN)
			break;

		size_t length = MAX(result, 0);
		struct parcel *parcel = must(calloc(1, sizeof(*parcel) + length));

		parcel->due_ns = io_now(io_of(impairment)) + impairment->delay_ns;
		parcel->result = result;
		memcpy(parcel->data, data, length);
		STAILQ_INSERT_TAIL(&impairment->parcels, parcel, link);
		impairment->held_bytes += sizeof(*parcel) + length;
		impairment->ended = result <= 0;
	}
}

static void await_first_parcel(struct impairment *impairment)
{
	const struct parcel *first = STAILQ_FIRST(&impairment->parcels);
	uint64_t now_ns = io_now(io_of(impairment));

	if (first)
		io_timer_start(io_of(impairment), &impairment->due,
			       first->due_ns - MIN(first->due_ns, now_ns));
}

static void first_parcel_due(struct io_timer *timer)
{
	struct impairment *impairment = container_of(timer, struct impairment, due);
	struct io_socket *socket = &impairment->socket->watch.socket;
	const struct parcel *first = STAILQ_FIRST(&impairment->parcels);

	if (first && impairment->kind != FAULT_PARTITION && socket->ready)
		socket->ready(socket, first->result > 0 ? IO_READABLE : IO_READABLE | IO_HANGUP);
}

static void drop_first_parcel(struct impairment *impairment)
{
	struct parcel *first = STAILQ_FIRST(&impairment->parcels);

	STAILQ_REMOVE_HEAD(&impairment->parcels, link);
	impairment->held_bytes -= sizeof(*first) + MAX(first->result, 0);
	free(first);
}

static void drop_parcels(struct impairment *impairment)
{
	struct parcel *parcel, *next;

	STAILQ_FOREACH_SAFE(parcel, &impairment->parcels, link, next)
		free(parcel);
	STAILQ_INIT(&impairment->parcels);
	io_timer_stop(io_of(impairment), &impairment->due);
}

/* Returns the number of bytes that were due and fitted. */
static size_t deliver(struct impairment *impairment, struct iovec to, uint64_t now_ns)
{
	struct parcel *first;
	size_t done = 0;

	while (done < to.iov_len && (first = STAILQ_FIRST(&impairment->parcels)) &&
	       first->due_ns <= now_ns && first->result > 0) {
		size_t length = MIN(to.iov_len - done, first->result - first->taken);

		memcpy((char *)to.iov_base + done, first->data + first->taken, length);
		done += length;
		first->taken += length;
		if (first->taken == (size_t)first->result)
			drop_first_parcel(impairment);
	}
	return done;
}

static ssize_t receive_delayed(struct impairment *impairment, const struct iovec *iov, int count)
{
	uint64_t now_ns = io_now(io_of(impairment));
	const struct parcel *first = STAILQ_FIRST(&impairment->parcels);
	size_t done = 0;

	if (first && first->result <= 0 && first->due_ns <= now_ns)
		return first->result;
	for (int i = 0; i < count; i++)
		done += deliver(impairment, iov[i], now_ns);
	take_in(impairment);
	await_first_parcel(impairment);
	if (!holds_back(impairment))
		repeat_edges(impairment->socket);
	return done ? (ssize_t)done : -EAGAIN;
}

static ssize_t impaired_receive(struct io_socket *socket, const struct iovec *iov, int count)
{
	struct impairment *impairment = tcp_socket_of(socket)->impairment;

	if (impairment && impairment->kind == FAULT_PARTITION)
		return -EAGAIN;
	if (impairment && holds_back(impairment))
		return receive_delayed(impairment, iov, count);
	return tcp_receive(socket, iov, count);
}

static ssize_t impaired_send(struct io_socket *socket, const struct iovec *iov, int count)
{
	const struct impairment *impairment = tcp_socket_of(socket)->impairment;

	if (impairment && impairment->kind == FAULT_PARTITION)
		return -EAGAIN;
	return tcp_send(socket, iov, count);
}

static unsigned impaired_filter(struct watch *watch, unsigned events)
{
	struct impairment *impairment = tcp_socket_of(&watch->socket)->impairment;

	if (impairment->kind == FAULT_PARTITION)
		return 0;
	if (holds_back(impairment)) {
		take_in(impairment);
		await_first_parcel(impairment);
		events &= IO_WRITABLE;
	}
	return tcp_filter(watch, events);
}

static struct impairment *impair(struct tcp_socket *socket)
{
	struct impairment *impairment = NEW(struct impairment);

	impairment->socket = socket;
	impairment->due.fire = first_parcel_due;
	STAILQ_INIT(&impairment->parcels);
	socket->watch.filter = impaired_filter;
	return socket->impairment = impairment;
}

static void release(struct tcp_socket *socket)
{
	if (socket->impairment)
		drop_parcels(socket->impairment);
	free(socket->impairment);
	socket->impairment = NULL;
	socket->watch.filter = tcp_filter;
}

static void apply_rules(const struct faults *faults, struct tcp_socket *socket, int refusal)
{
	const struct fault *fault = faults_between(faults, &socket->local, &socket->peer);

	if (!socket->peer.port || (!fault && !socket->impairment))
		return;
	if (fault && fault->kind == FAULT_REFUSE) {
		release(socket);
		tcp_abort(socket, refusal);
		return;
	}

	struct impairment *impairment = socket->impairment ? socket->impairment : impair(socket);

	impairment->kind = fault ? fault->kind : FAULT_NONE;
	impairment->delay_ns = fault ? MILLISECONDS(fault->delay_ms) : 0;
	socket->awaits_room = true;
	await_first_parcel(impairment);
	repeat_edges(socket);
}

static int impaired_connect(struct io *io, const addr_t *from, const addr_t *to,
			    struct io_socket **socket)
{
	int err = tcp_connect(io, from, to, socket);

	if (!err)
		apply_rules(&loop_of(io)->injector->faults, tcp_socket_of(*socket), -ECONNREFUSED);
	return err;
}

static int impaired_accept(struct io_socket *listener, addr_t *from, struct io_socket **socket)
{
	int err = tcp_accept(listener, from, socket);

	if (!err)
		apply_rules(&loop_of(listener->io)->injector->faults, tcp_socket_of(*socket),
			    -ECONNRESET);
	return err;
}

static void impaired_close(struct io_socket *socket)
{
	release(tcp_socket_of(socket));
	tcp_close(socket);
}

/* A bad file leaves the rules as they were. */
static int follow_file(struct fault_injector *injector, struct error *error)
{
	struct flock whole = { .l_type = F_RDLCK };
	struct faults faults;
	struct tcp_socket *socket;
	int fd = open(injector->path, O_RDONLY | O_CREAT | O_CLOEXEC, 0644);

	if (fd < 0)
		return error_set_errno(error, -errno, "cannot open %s", injector->path);
	fcntl(fd, F_OFD_SETLK, &whole);
	fstat(fd, &injector->seen);

	int err = faults_load(injector->path, &faults, error);

	if (!err) {
		if (faults.count || injector->faults.count)
			log_warn("injected network faults now in force: %d", faults.count);
		injector->faults = faults;
		LIST_FOREACH(socket, &injector->loop->sockets, link)
			apply_rules(&faults, socket, -ECONNRESET);
	}
	if (injector->fd >= 0)
		close(injector->fd);
	injector->fd = fd;
	return err;
}

static bool file_changed(const struct fault_injector *injector)
{
	const struct stat *seen = &injector->seen;
	struct stat now;

	if (stat(injector->path, &now))
		return injector->faults.count > 0;
	return now.st_ino != seen->st_ino || now.st_size != seen->st_size ||
	       now.st_mtim.tv_sec != seen->st_mtim.tv_sec ||
	       now.st_mtim.tv_nsec != seen->st_mtim.tv_nsec;
}

static void look_at_file(struct io_timer *timer)
{
	struct fault_injector *injector = container_of(timer, struct fault_injector, look);
	struct error error;
	bool failed = file_changed(injector) && follow_file(injector, &error);

	if (failed)
		log_warn("%s", error.text);
	io_timer_start(&injector->loop->io, timer, failed ? SECONDS(1) : look_interval_ns);
}

int fault_injector_create(struct loop *loop, const char *path, struct error *error)
{
	struct fault_injector *injector = must(calloc(1, sizeof(*injector) + strlen(path) + 1));

	memcpy(injector->path, path, strlen(path) + 1);
	injector->loop = loop;
	injector->fd = -1;
	injector->look.fire = look_at_file;
	io_timer_start(&loop->io, &injector->look, look_interval_ns);
	loop->injector = injector;
	loop->ops.connect = impaired_connect;
	loop->ops.accept = impaired_accept;
	loop->ops.receive = impaired_receive;
	loop->ops.send = impaired_send;
	loop->ops.close_socket = impaired_close;
	return follow_file(injector, error);
}

void fault_injector_destroy(struct loop *loop)
{
	struct fault_injector *injector = loop->injector;
	struct tcp_socket *socket;

	LIST_FOREACH(socket, &loop->sockets, link)
		release(socket);
	io_timer_stop(&loop->io, &injector->look);
	if (injector->fd >= 0)
		close(injector->fd);
	free(injector);
	loop->injector = NULL;
	loop->ops.connect = tcp_connect;
	loop->ops.accept = tcp_accept;
}
