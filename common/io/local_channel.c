/*
 * Sockets whose bytes pass through shared memory, in front of the loop's own. A listener also takes
 * calls on a Unix socket that is named after its address, and hands each caller a pair of rings.
 * That socket then only wakes a sleeping end, and tells of a dead one.
 */
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/io/loop_internal.h"
#include "common/io/shared_ring.h"

/* A wake-up costs more than a short exchange, so an end that waits looks for this long first. */
static const uint64_t linger_ns = MICROSECONDS(50);

struct local_channel {
	struct io_ops below;
	LIST_HEAD(, local_socket) sockets;
	LIST_HEAD(, local_listener) listeners;
	uint64_t vacancies; /* for more sockets */
};

struct local_listener {
	struct watch *door;	/* NULL while there is no vacancy, which sends callers to TCP */
	struct tcp_socket *tcp; /* the one that its user has */
	LIST_ENTRY(local_listener) link;
};

struct local_socket {
	struct watch watch;
	struct ring_pair *rings; /* NULL until they have come */
	struct ring_end ends[RING_ROLES];
	bool awaits[RING_ROLES]; /* the last transfer was short, or there was none */
	bool hung_up;
	int failure;
	struct io_timer look;
	uint64_t linger_until_ns;
	LIST_ENTRY(local_socket) link;
};

union descriptor_message {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

static struct local_channel *channel_of(struct io *io)
{
	return loop_of(io)->local_channel;
}

static unsigned filter(struct watch *watch, unsigned events);

/* NULL for one of the loop's own. */
static struct local_socket *local_socket_of(struct io_socket *socket)
{
	struct watch *watch = container_of(socket, struct watch, socket);

	return watch->filter == filter ? container_of(watch, struct local_socket, watch) : NULL;
}

/* Waiting */

static unsigned take_edges(struct local_socket *socket)
{
	static const unsigned edges[] = {
		[RING_READER] = IO_READABLE, [RING_WRITER] = IO_WRITABLE
	};
	unsigned events = 0;

	for (int role = 0; role < RING_ROLES; role++) {
		if (socket->awaits[role] && ring_available(&socket->ends[role])) {
			socket->awaits[role] = false;
			events |= edges[role];
		}
	}
	return events;
}

static void look_soon(struct local_socket *socket)
{
	if (!socket->look.armed && (socket->awaits[RING_READER] || socket->awaits[RING_WRITER]))
		io_timer_start(socket->watch.socket.io, &socket->look, 0);
}

/* Once a turn while it lingers, so that the loop goes on with everything else. */
static void look(struct io_timer *timer)
{
	struct local_socket *socket = container_of(timer, struct local_socket, look);
	struct io_socket *base = &socket->watch.socket;
	bool lingers = io_now(base->io) < socket->linger_until_ns;

	for (int role = 0; role < RING_ROLES && !lingers; role++)
		if (socket->awaits[role])
			ring_sleep(&socket->ends[role]);

	unsigned events = take_edges(socket);

	if (lingers || events)
		look_soon(socket);
	if (events && base->ready)
		base->ready(base, events);
}

static void take_rings(struct local_socket *socket, struct ring_pair *rings, bool accepted)
{
	socket->rings = rings;
	socket->ends[RING_READER] =
		(struct ring_end){ accepted ? &rings->inward : &rings->outward, RING_READER, 0 };
	socket->ends[RING_WRITER] =
		(struct ring_end){ accepted ? &rings->outward : &rings->inward, RING_WRITER, 0 };
}

static int receive_rings(struct local_socket *socket)
{
	union descriptor_message control = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = CMSG_LEN(sizeof(int)) };
	ssize_t length = recvmsg(socket->watch.fd, &message, MSG_CMSG_CLOEXEC);
	struct ring_pair *rings;
	int fd;

	if (length <= 0)
		return length && errno == EAGAIN ? 0 : -ECONNRESET;
	if (control.header.cmsg_type != SCM_RIGHTS ||
	    control.header.cmsg_len != CMSG_LEN(sizeof(fd)))
		return -EPROTO;
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));

	int err = ring_pair_map(fd, &rings);

	close(fd);
	if (!err)
		take_rings(socket, rings, false);
	return err;
}

/* An honest end rings once for each sleep, so one read takes it all. */
static unsigned filter(struct watch *watch, unsigned events)
{
	struct local_socket *socket = container_of(watch, struct local_socket, watch);
	char bells[64];

	if (!socket->rings && !socket->failure)
		socket->failure = receive_rings(socket);
	socket->hung_up |= (events & IO_HANGUP) != 0;
	if (socket->hung_up || socket->failure)
		return IO_READABLE | IO_WRITABLE | IO_HANGUP;
	if (!socket->rings)
		return 0;
	if (events & IO_READABLE)
		(void)!recv(watch->fd, bells, sizeof(bells), 0);
	events = take_edges(socket);
	look_soon(socket);
	return events;
}

/* Transfers */

/* Returns whether all of it was moved. */
static bool move(struct local_socket *socket, enum ring_role role, struct iovec piece,
		 size_t *total)
{
	for (size_t done = 0; done < piece.iov_len;) {
		ssize_t moved = ring_move(&socket->ends[role], (char *)piece.iov_base + done,
					  piece.iov_len - done);

		if (moved <= 0) {
			socket->failure = (int)moved;
			return false;
		}
		done += moved;
		*total += moved;
		if (ring_take_sleeper(&socket->ends[role]))
			send(socket->watch.fd, "", 1, MSG_NOSIGNAL);
	}
	return true;
}

static ssize_t transfer(struct local_socket *socket, enum ring_role role, const struct iovec *iov,
			int count)
{
	struct io_socket *base = &socket->watch.socket;
	size_t total = 0;
	bool whole = true;

	if (socket->failure || !socket->rings)
		return socket->failure ? socket->failure : -EAGAIN;
	if (socket->hung_up && role == RING_WRITER)
		return -EPIPE;
	loop_hurry(loop_of(base->io), false);
	for (int i = 0; i < count && whole; i++)
		whole = move(socket, role, iov[i], &total);
	if (socket->failure)
		return socket->failure;
	socket->awaits[role] = !whole;
	if (total && !base->urgent)
		socket->linger_until_ns = io_now(base->io) + linger_ns;
	look_soon(socket);
	return total || whole || socket->hung_up ? (ssize_t)total : -EAGAIN;
}

static ssize_t local_receive(struct io_socket *base, const struct iovec *iov, int count)
{
	struct local_socket *socket = local_socket_of(base);

	return socket ? transfer(socket, RING_READER, iov, count)
		      : channel_of(base->io)->below.receive(base, iov, count);
}

static ssize_t local_send(struct io_socket *base, const struct iovec *iov, int count)
{
	struct local_socket *socket = local_socket_of(base);

	return socket ? transfer(socket, RING_WRITER, iov, count)
		      : channel_of(base->io)->below.send(base, iov, count);
}

/* Opening and closing */

/* An abstract name, which belongs to the network namespace as the address does. */
static socklen_t name_of(const addr_t *addr, struct sockaddr_un *name)
{
	char text[ADDR_TEXT_SIZE];

	*name = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       snprintf(name->sun_path + 1, sizeof(name->sun_path) - 1, "tenure/%s",
			addr_format(addr, text));
}

static int open_unix_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static unsigned pass_to_tcp(struct watch *door, UNUSED unsigned events)
{
	loop_notify(door->socket.owner, IO_READABLE);
	return 0;
}

static int open_door(struct local_listener *listener)
{
	struct watch *tcp = &listener->tcp->watch;
	struct sockaddr_un name;
	socklen_t length = name_of(&listener->tcp->local, &name);
	int fd = open_unix_socket(), err;

	if (fd >= 0 && (bind(fd, (struct sockaddr *)&name, length) || listen(fd, SOMAXCONN))) {
		err = -errno;
		close(fd);
		return err;
	}
	err = loop_watch(loop_of(tcp->socket.io), fd, sizeof(struct watch), &listener->door);
	if (!err) {
		listener->door->filter = pass_to_tcp;
		listener->door->socket.owner = tcp;
	}
	return err;
}

/* Callers in its backlog are reset. io_uring lets go of a descriptor only later. */
static void close_door(struct local_listener *listener)
{
	if (!listener->door)
		return;
	shutdown(listener->door->fd, SHUT_RDWR);
	loop_unwatch(listener->door);
	listener->door = NULL;
}

/* A door that does not open is tried again at the next change. */
static void set_vacancies(struct local_channel *channel, uint64_t vacancies)
{
	struct local_listener *listener;

	channel->vacancies = vacancies;
	LIST_FOREACH(listener, &channel->listeners, link)
		if (!vacancies)
			close_door(listener);
		else if (!listener->door)
			open_door(listener);
}

static int adopt(struct io *io, int fd, struct local_socket **adopted)
{
	struct watch *watch;
	int err = loop_watch(loop_of(io), fd, sizeof(**adopted), &watch);

	if (err)
		return err;

	struct local_socket *socket = container_of(watch, struct local_socket, watch);

	watch->filter = filter;
	socket->awaits[RING_READER] = socket->awaits[RING_WRITER] = true;
	socket->look.fire = look;
	LIST_INSERT_HEAD(&channel_of(io)->sockets, socket, link);
	set_vacancies(channel_of(io), channel_of(io)->vacancies - 1);
	*adopted = socket;
	return 0;
}

static void close_local(struct local_socket *socket)
{
	struct local_channel *channel = channel_of(socket->watch.socket.io);

	io_timer_stop(socket->watch.socket.io, &socket->look);
	ring_pair_unmap(socket->rings);
	LIST_REMOVE(socket, link);
	loop_unwatch(&socket->watch);
	set_vacancies(channel, channel->vacancies + 1);
}

/* Anybody may take an abstract name, and could then stand between two ends in `crc` mode. */
static bool is_trusted(int fd)
{
	struct ucred peer;
	socklen_t length = sizeof(peer);

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) &&
	       (peer.uid == geteuid() || peer.uid == 0);
}

static int local_connect(struct io *io, const addr_t *from, const addr_t *to,
			 struct io_socket **made)
{
	struct sockaddr_un name;
	socklen_t length = name_of(to, &name);
	struct local_socket *socket;
	int fd = open_unix_socket();

	if (fd < 0)
		return -errno;
	if (!channel_of(io)->vacancies || connect(fd, (struct sockaddr *)&name, length) ||
	    !is_trusted(fd)) {
		close(fd);
		return channel_of(io)->below.connect(io, from, to, made);
	}

	int err = adopt(io, fd, &socket);

	if (!err)
		*made = &socket->watch.socket;
	return err;
}

/* The end that accepts makes the memory, so a daemon never maps what a stranger has made. */
static int send_rings(struct local_socket *socket)
{
	union descriptor_message control = { .header = { .cmsg_len = CMSG_LEN(sizeof(int)),
							 .cmsg_level = SOL_SOCKET,
							 .cmsg_type = SCM_RIGHTS } };
	struct msghdr message = { .msg_iov = &(struct iovec){ "", 1 },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	struct ring_pair *rings;
	int fd = ring_pair_create();

	if (fd < 0)
		return fd;

	int err = ring_pair_map(fd, &rings);

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	if (!err) {
		take_rings(socket, rings, true);
		err = sendmsg(socket->watch.fd, &message, MSG_NOSIGNAL) < 0 ? -errno : 0;
	}
	close(fd);
	return err;
}

static struct local_listener *find_listener(struct io_socket *tcp)
{
	struct local_listener *listener;

	LIST_FOREACH(listener, &channel_of(tcp->io)->listeners, link)
		if (&listener->tcp->watch.socket == tcp)
			break;
	return listener;
}

static int local_accept(struct io_socket *tcp, addr_t *from, struct io_socket **made)
{
	struct local_listener *listener = find_listener(tcp);
	struct local_socket *socket;
	int err = channel_of(tcp->io)->below.accept(tcp, from, made);

	if (err != -EAGAIN || !listener || !listener->door)
		return err;
	err = adopt(tcp->io, accept4(listener->door->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC),
		    &socket);
	if (err) {
		/* Out of descriptors or memory: callers stay in the backlog, with no new edge. */
		if (err != -EAGAIN)
			io_timer_start(tcp->io, &listener->tcp->accept_again, MILLISECONDS(50));
		return -EAGAIN;
	}
	socket->failure = send_rings(socket);
	if (from)
		*from = (addr_t){ .ip = listener->tcp->local.ip };
	*made = &socket->watch.socket;
	return 0;
}

/* Whoever holds the name must not be able to keep a daemon from starting. */
static int local_listen(struct io *io, addr_t *addr, struct io_socket **socket)
{
	struct local_channel *channel = channel_of(io);
	struct local_listener *listener = calloc(1, sizeof(*listener));
	int err = listener ? channel->below.listen(io, addr, socket) : -ENOMEM;

	if (err) {
		free(listener);
		return err;
	}
	listener->tcp = tcp_socket_of(*socket);
	LIST_INSERT_HEAD(&channel->listeners, listener, link);
	if (channel->vacancies && (err = open_door(listener)))
		log_warn("cannot offer shared memory, so only TCP is served: %s", strerror(-err));
	return 0;
}

static void local_tune(struct io_socket *base, struct socket_tuning tuning)
{
	if (!local_socket_of(base))
		channel_of(base->io)->below.tune(base, tuning);
}

static void close_listener(struct local_listener *listener)
{
	LIST_REMOVE(listener, link);
	close_door(listener);
	free(listener);
}

static void local_close(struct io_socket *base)
{
	struct local_socket *socket = local_socket_of(base);
	struct local_listener *listener = find_listener(base);

	if (listener)
		close_listener(listener);
	if (socket)
		close_local(socket);
	else
		channel_of(base->io)->below.close_socket(base);
}

int loop_add_local_channel(struct loop *loop, uint64_t most_bytes, struct error *error)
{
	struct local_channel *channel = calloc(1, sizeof(*channel));

	if (!channel)
		return error_set_errno(error, -ENOMEM, "cannot set up ms_local_channel");
	channel->below = loop->ops;
	channel->vacancies = most_bytes / RING_BYTES / 2;
	loop->local_channel = channel;
	loop->ops.listen = local_listen;
	loop->ops.accept = local_accept;
	loop->ops.connect = local_connect;
	loop->ops.receive = local_receive;
	loop->ops.send = local_send;
	loop->ops.tune = local_tune;
	loop->ops.close_socket = local_close;
	return 0;
}

void local_channel_destroy(struct local_channel *channel)
{
	struct local_listener *listener, *next_listener;
	struct local_socket *socket, *next;

	LIST_FOREACH_SAFE(listener, &channel->listeners, link, next_listener)
		close_listener(listener);
	LIST_FOREACH_SAFE(socket, &channel->sockets, link, next) {
		/* The tree of timers is left alone, as the owners of others may be gone. */
		socket->look.armed = false;
		close_local(socket);
	}
	free(channel);
}
