/* Sockets, by direct system calls that never block. The backends only wait for their edges. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/io/loop_internal.h"

static int set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

static int bind_to(int fd, const addr_t *addr)
{
	struct sockaddr_storage name;
	socklen_t length = addr_to_sockaddr(addr, &name);

	return bind(fd, (struct sockaddr *)&name, length);
}

static addr_t local_addr(int fd)
{
	struct sockaddr_storage name = { 0 };
	socklen_t length = sizeof(name);

	getsockname(fd, (struct sockaddr *)&name, &length);
	return addr_from_sockaddr((struct sockaddr *)&name);
}

/* Closes the descriptor after a call on it has failed, and returns that call's error. */
static int give_up(int fd)
{
	int err = -errno;

	close(fd);
	return err;
}

/* Accepted sockets inherit these options. A peer that vanished is noticed within a minute. */
static int open_socket(const addr_t *addr)
{
	int fd = socket(addr_is_ipv4(addr) ? AF_INET : AF_INET6,
			SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	if (set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1) ||
	    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1) ||
	    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 30) ||
	    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 10) ||
	    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 3))
		return give_up(fd);
	return fd;
}

/* epoll reports room along with every arrival, which is news only to a sender that lacked it. */
unsigned tcp_filter(struct watch *watch, unsigned events)
{
	struct tcp_socket *socket = tcp_socket_of(&watch->socket);

	if (!socket->awaits_room && !(events & IO_HANGUP))
		return events & ~IO_WRITABLE;
	if (events & IO_WRITABLE)
		socket->awaits_room = false;
	return events;
}

static void accept_again(struct io_timer *timer)
{
	loop_notify(&container_of(timer, struct tcp_socket, accept_again)->watch, IO_READABLE);
}

static int adopt(struct io *io, int fd, addr_t peer, struct io_socket **adopted)
{
	struct loop *loop = loop_of(io);
	struct watch *watch;
	int err = loop_watch(loop, fd, sizeof(struct tcp_socket), &watch);

	if (err)
		return err;

	struct tcp_socket *socket = tcp_socket_of(&watch->socket);

	watch->filter = tcp_filter;
	socket->local = local_addr(fd);
	socket->peer = peer;
	socket->awaits_room = true;
	socket->accept_again.fire = accept_again;
	LIST_INSERT_HEAD(&loop->sockets, socket, link);
	*adopted = &watch->socket;
	return 0;
}

int tcp_listen(struct io *io, addr_t *addr, struct io_socket **socket)
{
	int fd = open_socket(addr);

	if (fd < 0)
		return fd;
	if (set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) || bind_to(fd, addr) ||
	    listen(fd, SOMAXCONN))
		return give_up(fd);
	addr->port = local_addr(fd).port;
	return adopt(io, fd, (addr_t){ 0 }, socket);
}

int tcp_accept(struct io_socket *listener, addr_t *from, struct io_socket **socket)
{
	struct tcp_socket *own = tcp_socket_of(listener);
	struct sockaddr_storage name = { 0 };
	int fd, err;

	do {
		socklen_t length = sizeof(name);

		fd = accept4(own->watch.fd, (struct sockaddr *)&name, &length,
			     SOCK_NONBLOCK | SOCK_CLOEXEC);
		err = fd < 0 ? -errno : 0;
	} while (err == -ECONNABORTED || err == -EINTR);

	addr_t peer = addr_from_sockaddr((struct sockaddr *)&name);

	if (!err)
		err = adopt(listener->io, fd, peer, socket);
	if (!err && from)
		*from = peer;
	if (err && err != -EAGAIN) {
		/* Out of descriptors or memory. Callers stay in the backlog, with no new edge. */
		if (own->failure != err)
			log_warn("cannot accept connections for now: %s", strerror(-err));
		own->failure = err;
		io_timer_start(listener->io, &own->accept_again, MILLISECONDS(50));
		return -EAGAIN;
	}
	own->failure = 0;
	return err;
}

void tcp_abort(struct tcp_socket *socket, int failure)
{
	struct sockaddr nowhere = { .sa_family = AF_UNSPEC };

	(void)!connect(socket->watch.fd, &nowhere, sizeof(nowhere));
	socket->failure = failure;
	loop_notify(&socket->watch, IO_READABLE | IO_WRITABLE | IO_HANGUP);
}

int tcp_connect(struct io *io, const addr_t *from, const addr_t *to, struct io_socket **socket)
{
	int fd = open_socket(to);

	if (fd < 0)
		return fd;
	if (from && addr_is_ipv4(from) == addr_is_ipv4(to) &&
	    (set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1) ||
	     bind_to(fd, &(addr_t){ .ip = from->ip })))
		return give_up(fd);

	struct sockaddr_storage name;
	socklen_t length = addr_to_sockaddr(to, &name);
	int failure = connect(fd, (struct sockaddr *)&name, length) ? -errno : 0;
	int err = adopt(io, fd, *to, socket);

	if (err)
		return err;

	struct tcp_socket *made = tcp_socket_of(*socket);

	/* Where nobody listens, the kernel may pick that very port and join the socket to itself.
	 */
	if (addr_equal(&made->local, to))
		tcp_abort(made, -ECONNREFUSED);
	else if (failure && failure != -EINPROGRESS)
		tcp_abort(made, failure == -EAGAIN ? -EADDRNOTAVAIL : failure);
	return 0;
}

/* The kernel tells of a failure only once, and to whichever direction asks first. */
static ssize_t outcome(struct tcp_socket *socket, ssize_t result)
{
	if (result >= 0)
		return result;
	if (errno != EAGAIN && errno != EPIPE)
		socket->failure = -errno;
	return -errno;
}

ssize_t tcp_receive(struct io_socket *base, const struct iovec *iov, int count)
{
	struct tcp_socket *socket = tcp_socket_of(base);
	struct msghdr message = { .msg_iov = (struct iovec *)iov, .msg_iovlen = count };
	int fd = socket->watch.fd;

	if (socket->failure)
		return socket->failure;
	loop_hurry(loop_of(base->io), false);
	return outcome(socket, count == 1 ? recv(fd, iov->iov_base, iov->iov_len, 0)
					  : recvmsg(fd, &message, 0));
}

ssize_t tcp_send(struct io_socket *base, const struct iovec *iov, int count)
{
	struct tcp_socket *socket = tcp_socket_of(base);
	struct msghdr message = { .msg_iov = (struct iovec *)iov, .msg_iovlen = count };
	int fd = socket->watch.fd;
	size_t length = 0;

	if (socket->failure)
		return socket->failure;
	for (int i = 0; i < count; i++)
		length += iov[i].iov_len;
	/* The disk should work while a long send copies. */
	loop_hurry(loop_of(base->io), length >= KIB(64));

	ssize_t sent = outcome(socket, count == 1 ? send(fd, iov->iov_base, length, MSG_NOSIGNAL)
						  : sendmsg(fd, &message, MSG_NOSIGNAL));

	socket->awaits_room = sent != (ssize_t)length;
	return sent;
}

/* The kernel cuts sizes to its limits. Of the two marks, it refuses the one that does not apply. */
void tcp_tune(struct io_socket *base, struct socket_tuning tuning)
{
	int fd = container_of(base, struct watch, socket)->fd;

	if (tuning.dscp) {
		set_option(fd, IPPROTO_IP, IP_TOS, tuning.dscp << 2);
		set_option(fd, IPPROTO_IPV6, IPV6_TCLASS, tuning.dscp << 2);
	}
	if (tuning.send_buffer_bytes)
		set_option(fd, SOL_SOCKET, SO_SNDBUF, (int)tuning.send_buffer_bytes);
	if (tuning.receive_buffer_bytes)
		set_option(fd, SOL_SOCKET, SO_RCVBUF, (int)tuning.receive_buffer_bytes);
}

void tcp_close(struct io_socket *base)
{
	struct tcp_socket *socket = tcp_socket_of(base);

	/* A ring lets go of a descriptor only later, and the port must be free now. */
	if (!socket->peer.port)
		shutdown(socket->watch.fd, SHUT_RDWR);
	io_timer_stop(base->io, &socket->accept_again);
	LIST_REMOVE(socket, link);
	loop_unwatch(&socket->watch);
}
