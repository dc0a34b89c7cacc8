#include "qa/unit/io/support/rig.h"

#include <check.h>

struct loop *loop;
struct io *io;

void rig_open(int round, const char *fault_file)
{
	struct options options;
	struct error error;

	options_init(&options);
	ck_assert_int_eq(options_set(&options, "io_backend", round ? "epoll" : "auto", NULL), 0);
	ck_assert_int_eq(options_set(&options, "fault_file", fault_file, NULL), 0);
	ck_assert_msg(loop_create_daemon(&options, &loop, &error) == 0, "%s", error.text);
	io = loop_io(loop);
}

void rig_close(void)
{
	loop_destroy(loop);
	loop = NULL;
	io = NULL;
}

void turn_until(const bool *flag)
{
	while (!*flag)
		loop_turn(loop, NULL);
}

static void do_nothing(UNUSED struct io_timer *timer)
{
}

void turn_for(uint64_t duration_ns)
{
	struct io_timer timer = { .fire = do_nothing };

	io_timer_start(io, &timer, duration_ns);
	while (timer.armed)
		loop_turn(loop, NULL);
}

static void note_events(struct io_socket *socket, unsigned events)
{
	((struct end *)socket->owner)->events |= events;
}

void end_take(struct end *end, struct io_socket *socket)
{
	*end = (struct end){ .socket = socket };
	socket->ready = note_events;
	socket->owner = end;
}

void end_await(struct end *end, unsigned events)
{
	while (!(end->events & events))
		loop_turn(loop, NULL);
	end->events &= ~events;
}

void end_listen(struct end *listener, addr_t *addr)
{
	struct io_socket *socket;

	ck_assert_int_eq(io_listen(io, addr, &socket), 0);
	end_take(listener, socket);
}

void end_connect(struct end *end, const addr_t *from, const addr_t *to)
{
	struct io_socket *socket;

	ck_assert_int_eq(io_connect(io, from, to, &socket), 0);
	end_take(end, socket);
}

addr_t end_accept(struct end *end, struct end *listener)
{
	struct io_socket *socket;
	addr_t from;
	int err;

	while ((err = io_accept(listener->socket, &from, &socket)) == -EAGAIN)
		end_await(listener, IO_READABLE);
	ck_assert_int_eq(err, 0);
	end_take(end, socket);
	return from;
}

ssize_t end_send(struct end *end, const void *data, size_t length)
{
	return io_send(end->socket, &(struct iovec){ (void *)data, length }, 1);
}

ssize_t end_receive(struct end *end, void *data, size_t length)
{
	struct iovec halves[] = { { data, length / 2 },
				  { (char *)data + length / 2, length - length / 2 } };

	return io_receive(end->socket, halves, 2);
}

ssize_t end_await_receive(struct end *end, void *data, size_t length)
{
	ssize_t got;

	while ((got = end_receive(end, data, length)) == -EAGAIN)
		end_await(end, IO_READABLE);
	return got;
}

/* After a short transfer it waits for the edge, as io.h allows, so a lost edge hangs it. */
void end_stream(struct end *from, struct end *to, size_t length)
{
	uint8_t *sent = must(malloc(length)), *received = must(malloc(length));
	size_t sent_count = 0, received_count = 0;

	for (size_t i = 0; i < length; i++)
		sent[i] = i % 251;
	from->events |= IO_WRITABLE;
	while (received_count < length) {
		if (from->events & IO_WRITABLE && sent_count < length) {
			ssize_t put = end_send(from, sent + sent_count, length - sent_count);

			ck_assert(put > 0 || put == -EAGAIN);
			sent_count += MAX(put, 0);
			from->events &= ~IO_WRITABLE;
		} else if (to->events & IO_READABLE) {
			ssize_t got =
				end_receive(to, received + received_count, length - received_count);

			ck_assert(got > 0 || got == -EAGAIN);
			received_count += MAX(got, 0);
			to->events &= ~IO_READABLE;
		} else {
			loop_turn(loop, NULL);
		}
	}
	ck_assert(memcmp(sent, received, length) == 0);
	free(sent);
	free(received);
}
