/*
 * Times messages of each size as eager and as rendezvous, between two processes in crc mode. A
 * round is DEPTH messages (1 unless it is given) and a short reply to each.
 */
#include <err.h>
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

#include "common/io/daemon.h"
#include "common/io/loop.h"
#include "common/msg/messenger.h"

enum {
	LARGEST = 4 << 20,
	TRIALS = 5
};

#define TRIAL_NS MILLISECONDS(40)

struct end {
	struct loop *loop;
	struct messenger *messenger;
	struct connection *connection;
	long replies;
	bool closed;
};

static void received(struct connection *connection, struct message *message)
{
	struct end *end = connection_owner(connection);

	if (message->data.length)
		connection_send(connection, message->type, message->body, NULL);
	else
		end->replies++;
}

static void closed(struct connection *connection, UNUSED int error, UNUSED const char *reason)
{
	((struct end *)connection_owner(connection))->closed = true;
}

static const struct connection_handlers handlers = { .received = received, .closed = closed };

static int find_key(UNUSED void *owner, UNUSED const identity_t *identity, UNUSED bytes_t encoded,
		    secret_t *key)
{
	*key = (secret_t){ 0 };
	return 0;
}

static void accepted(void *owner, struct connection *connection)
{
	connection_adopt(connection, &handlers, owner);
}

static void start(struct end *end, uint32_t eager_bytes)
{
	struct messenger_config config = { .settings.eager_bytes = eager_bytes,
					   .credit_bytes = GIB(1) };
	struct error error;

	if (loop_create_client(&end->loop, &error))
		errx(1, "%s", error.text);
	config.io = loop_io(end->loop);
	if (messenger_create(&config, &end->messenger, &error))
		errx(1, "%s", error.text);
}

/* In a process of its own, which ends with its connection. */
static addr_t start_server(uint32_t eager_bytes)
{
	addr_t addr = addr_ipv4(INADDR_LOOPBACK, 0);
	struct end end = { 0 };
	int ends[2];

	if (pipe(ends))
		err(1, "cannot make a pipe");
	if (fork()) {
		close(ends[1]);
		if (read(ends[0], &addr, sizeof(addr)) != sizeof(addr))
			errx(1, "the server did not start");
		return addr;
	}
	daemon_tune_heap();
	start(&end, eager_bytes);
	if (messenger_listen(end.messenger, &addr,
			     &(struct listener_config){ &end, find_key, accepted }, NULL) ||
	    write(ends[1], &addr, sizeof(addr)) != sizeof(addr))
		_exit(1);
	while (!end.closed)
		loop_turn(end.loop, NULL);
	_exit(0);
}

static void connect_to(struct end *end, addr_t addr)
{
	identity_t identity = { .entity = bytes_of_string("client.bench") };
	struct builder encoded = { 0 };

	INVARIANT(!codec_encode(&identity_codec, &identity, &encoded));
	start(end, LARGEST);
	end->connection = must(messenger_connect(
		end->messenger, &addr, LANE_DATA,
		&(credential_t){ .identity = builder_bytes(&encoded) }, &handlers, end));
	builder_free(&encoded);
}

static double microseconds_each(struct end *end, uint32_t length, long depth)
{
	static uint8_t bytes[LARGEST];
	struct chain data = { 1, length, { NULL, memset(bytes, 1, length), length }, NULL };
	struct io *io = loop_io(end->loop);
	uint64_t start_ns = io_now(io);
	long sent = end->replies = 0;

	while (io_now(io) - start_ns < TRIAL_NS) {
		for (long i = 0; i < depth; i++, sent++)
			connection_send(end->connection, MSG_MON_PING, &(mon_ping_t){ 0 }, &data);
		io_run_tasks(io);
		while (end->replies < sent && !end->closed)
			loop_turn(end->loop, NULL);
		if (end->closed)
			errx(1, "the connection failed");
	}
	return (double)(io_now(io) - start_ns) / 1e3 / (double)sent;
}

int main(int argc, char **argv)
{
	long depth = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
	static struct end ends[2];

	if (argc > 2 || depth < 1)
		errx(2, "usage: protocols [DEPTH]");

	addr_t servers[] = { start_server(2 * LARGEST), start_server(KIB(1)) };

	for (int i = 0; i < 2; i++)
		connect_to(&ends[i], servers[i]);
	printf("%9s %10s %14s\n", "bytes", "eager_us", "rendezvous_us");
	for (uint32_t length = KIB(1); length <= LARGEST; length *= 2) {
		double best[2] = { 1e9, 1e9 };

		for (int trial = 0; trial < 2 * TRIALS; trial++) {
			double us = microseconds_each(&ends[trial % 2], length, depth);

			best[trial % 2] = MIN(best[trial % 2], us);
		}
		printf("%9" PRIu32 " %10.1f %14.1f\n", length, best[0], best[1]);
	}
	return 0;
}
