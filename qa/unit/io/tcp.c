#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "qa/unit/io/support/rig.h"
#include "qa/unit/unit.h"

static struct end listener, near, far;
static addr_t addr;
static char byte;

static void listen_on_loopback(int round)
{
	rig_open(round, "");
	addr = addr_ipv4(0x7f000001, 0);
	end_listen(&listener, &addr);
}

static void join(void)
{
	end_connect(&near, NULL, &addr);
	end_accept(&far, &listener);
	end_await(&near, IO_WRITABLE);
}

START_TEST(more_than_the_kernel_buffers_passes_on_edges_alone)
{
	listen_on_loopback(_i);
	join();
	end_stream(&near, &far, MIB(24));
	end_stream(&far, &near, 1);
	rig_close();
}
END_TEST

START_TEST(an_arrival_is_not_news_of_room)
{
	listen_on_loopback(_i);
	join();
	ck_assert_int_eq(end_send(&far, "x", 1), 1);
	end_await(&near, IO_READABLE);
	ck_assert_uint_eq(near.events, 0);
	rig_close();
}
END_TEST

START_TEST(the_last_bytes_come_before_the_end_and_sending_on_raises_no_signal)
{
	ssize_t sent;

	listen_on_loopback(_i);
	join();
	ck_assert_int_eq(end_send(&near, "x", 1), 1);
	io_close_socket(near.socket);
	end_await(&far, IO_HANGUP);
	ck_assert_int_eq(end_receive(&far, &byte, 1), 1);
	ck_assert_int_eq(end_receive(&far, &byte, 1), 0);
	while ((sent = end_send(&far, "y", 1)) > 0)
		turn_for(0);
	ck_assert(sent == -EPIPE || sent == -ECONNRESET);
	rig_close();
}
END_TEST

START_TEST(a_connection_comes_from_the_address_it_was_given)
{
	addr_t source = addr_ipv4(0x7f000207, 1);

	listen_on_loopback(_i);
	end_connect(&near, &source, &addr);

	addr_t seen = end_accept(&far, &listener);

	ck_assert_mem_eq(&seen.ip, &source.ip, sizeof(seen.ip));
	rig_close();
}
END_TEST

START_TEST(ipv6_works_where_the_machine_has_it)
{
	struct io_socket *socket;

	rig_open(_i, "");
	ck_assert_int_eq(addr_parse("::1", 0, &addr, NULL), 0);

	int err = io_listen(io, &addr, &socket);

	ck_assert(!err || err == -EADDRNOTAVAIL || err == -EAFNOSUPPORT);
	if (!err) {
		end_take(&listener, socket);
		end_connect(&near, &addr, &addr);
		end_accept(&far, &listener);
		end_stream(&near, &far, 100);
	}
	rig_close();
}
END_TEST

START_TEST(a_port_is_taken_until_its_listener_closes)
{
	struct io_socket *second;

	listen_on_loopback(_i);
	join();
	ck_assert_int_eq(io_listen(io, &addr, &second), -EADDRINUSE);
	io_close_socket(listener.socket);
	end_listen(&listener, &addr);
	rig_close();
}
END_TEST

START_TEST(a_refusal_is_the_error_of_either_direction)
{
	listen_on_loopback(_i);
	io_close_socket(listener.socket);
	end_connect(&near, NULL, &addr);
	end_await(&near, IO_HANGUP);
	ck_assert_int_eq(end_send(&near, "x", 1), -ECONNREFUSED);
	ck_assert_int_eq(end_receive(&near, &byte, 1), -ECONNREFUSED);
	rig_close();
}
END_TEST

static bool unlucky;

/* Stands in for libc's, to make certain a rare chance: the kernel picks the target's own port. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
int connect(int fd, __CONST_SOCKADDR_ARG to, socklen_t length)
{
	if (unlucky)
		ck_assert_int_eq(bind(fd, to, length), 0);
	unlucky = false;
	return (int)syscall(SYS_connect, fd, to.__sockaddr__, length);
}

START_TEST(a_socket_that_meets_itself_is_refused_and_blocks_no_port)
{
	listen_on_loopback(_i);
	io_close_socket(listener.socket);
	unlucky = true;
	end_connect(&near, NULL, &addr);
	ck_assert(!unlucky);
	ck_assert_int_eq(end_send(&near, "x", 1), -ECONNREFUSED);
	end_await(&near, IO_HANGUP);
	io_close_socket(near.socket);
	turn_for(0);
	end_listen(&listener, &addr);
	rig_close();
}
END_TEST

static void close_both(UNUSED struct io_socket *socket, UNUSED unsigned events)
{
	byte++;
	io_close_socket(near.socket);
	io_close_socket(far.socket);
}

START_TEST(a_socket_closed_in_a_callback_hears_no_more)
{
	listen_on_loopback(_i);
	join();
	near.socket->ready = far.socket->ready = close_both;
	ck_assert(end_send(&near, "x", 1) == 1 && end_send(&far, "x", 1) == 1);
	while (!byte)
		loop_turn(loop, NULL);
	turn_for(0);
	ck_assert_int_eq(byte, 1);
	rig_close();
}
END_TEST

START_TEST(a_caller_waits_out_a_lack_of_descriptors)
{
	struct rlimit usual, none;
	struct io_socket *socket;

	listen_on_loopback(_i);
	end_connect(&near, NULL, &addr);
	end_await(&listener, IO_READABLE);
	getrlimit(RLIMIT_NOFILE, &usual);
	none = (struct rlimit){ 0, usual.rlim_max };
	setrlimit(RLIMIT_NOFILE, &none);

	int err = io_accept(listener.socket, NULL, &socket);

	setrlimit(RLIMIT_NOFILE, &usual);
	ck_assert_int_eq(err, -EAGAIN);
	end_await(&listener, IO_READABLE);
	end_accept(&far, &listener);
	end_stream(&near, &far, 1);
	rig_close();
}
END_TEST

UNIT_MAIN_ROUNDS(2, more_than_the_kernel_buffers_passes_on_edges_alone,
		 an_arrival_is_not_news_of_room,
		 the_last_bytes_come_before_the_end_and_sending_on_raises_no_signal,
		 a_connection_comes_from_the_address_it_was_given,
		 ipv6_works_where_the_machine_has_it, a_port_is_taken_until_its_listener_closes,
		 a_refusal_is_the_error_of_either_direction,
		 a_socket_that_meets_itself_is_refused_and_blocks_no_port,
		 a_socket_closed_in_a_callback_hears_no_more,
		 a_caller_waits_out_a_lack_of_descriptors)
