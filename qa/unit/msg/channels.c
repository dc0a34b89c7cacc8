/*
 * One suite for every channel, backend and mode. A reset costs a handshake, so the protocols'
 * thresholds are made small, and resets then come at every byte that either end sends or receives.
 */
#include <netinet/in.h>

#include "common/base/log.h"
#include "common/io/daemon.h"
#include "common/io/loop_internal.h"
#include "common/msg/frame.h"
#include "common/msg/peers.h"
#include "qa/unit/msg/support/pair.h"
#include "qa/unit/unit.h"

enum {
	EAGER_LIMIT = LARGE_DATA_BYTES,
	SMALL_SHORT_BYTES = 32,
	SMALL_EAGER_LIMIT = 64,
	STRIDE = 997
};

/* Each is run in `crc` mode, and then in `secure`. */
static const struct setup {
	const char *backend; /* NULL for the simulated channel */
	bool local;
} setups[] = { { "auto", false }, { "epoll", false }, { "auto", true }, { "epoll", true }, { 0 } };

static const struct setup *setup;
static struct loop *loop;

/* Resets the connection when so many more bytes have passed one end in one direction. */
static struct cut {
	bool armed, at_server, on_send;
	size_t bytes;
} cut;
static struct io_socket *server_socket, *broken_socket;
static struct io_ops plain_ops, cutting_ops;

static void report_hang_up(UNUSED struct io_timer *timer)
{
	broken_socket->ready(broken_socket, IO_READABLE | IO_WRITABLE | IO_HANGUP);
}

static struct io_timer hang_up = { .fire = report_hang_up };

static ssize_t transfer(struct io_socket *socket, const struct iovec *iov, int count, bool sends)
{
	__typeof__(plain_ops.send) plain = sends ? plain_ops.send : plain_ops.receive;
	struct iovec allowed[IOV_MAX];
	size_t length = 0;
	int used = 0;

	if (socket == broken_socket)
		return -ECONNRESET;
	if (!cut.armed || cut.on_send != sends || cut.at_server != (socket == server_socket))
		return plain(socket, iov, count);
	for (; used < count && length < cut.bytes; length += allowed[used++].iov_len)
		allowed[used] = (struct iovec){ iov[used].iov_base,
						MIN(iov[used].iov_len, cut.bytes - length) };

	ssize_t moved = used ? plain(socket, allowed, used) : -ECONNRESET;

	cut.bytes -= MAX(moved, 0);
	if (!cut.bytes) {
		cut.armed = false;
		broken_socket = socket;
		io_timer_start(socket->io, &hang_up, 0);
	}
	return moved;
}

static ssize_t cutting_send(struct io_socket *socket, const struct iovec *iov, int count)
{
	return transfer(socket, iov, count, true);
}

static ssize_t cutting_receive(struct io_socket *socket, const struct iovec *iov, int count)
{
	return transfer(socket, iov, count, false);
}

static int noting_accept(struct io_socket *listener, addr_t *from, struct io_socket **socket)
{
	int err = plain_ops.accept(listener, from, socket);

	if (!err)
		server_socket = *socket;
	return err;
}

static void noting_close(struct io_socket *socket)
{
	if (socket == broken_socket) {
		io_timer_stop(socket->io, &hang_up);
		broken_socket = NULL;
	}
	if (socket == server_socket)
		server_socket = NULL;
	plain_ops.close_socket(socket);
}

static void start_with(int round, uint32_t short_bytes, uint32_t eager_bytes)
{
	addr_t any_port = addr_ipv4(INADDR_LOOPBACK, 0);
	bool secure = round % 2;
	struct options options;
	struct error error;

	setup = &setups[round / 2];
	node_short_bytes = short_bytes;
	node_eager_bytes = eager_bytes;
	log_threshold = LOG_LEVEL_WARN;
	if (setup->backend) {
		options_init(&options);
		ck_assert_int_eq(options_set(&options, "io_backend", setup->backend, NULL), 0);
		options.ms_local_channel = setup->local;
		ck_assert_msg(!loop_create_daemon(&options, &loop, &error), "%s", error.text);
		node_start(&client, loop_io(loop), any_port, secure);
		node_start(&server, loop_io(loop), any_port, secure);
	} else {
		pair_start(secure ? MODES - 1 : 0);
	}
	cutting_ops = plain_ops = *client.io->ops;
	cutting_ops.send = cutting_send;
	cutting_ops.receive = cutting_receive;
	cutting_ops.accept = noting_accept;
	cutting_ops.close_socket = noting_close;
	client.io->ops = server.io->ops = &cutting_ops;
}

static void start(int round)
{
	start_with(round, SHORT_BYTES, EAGER_LIMIT);
}

static void stop(void)
{
	if (!loop) {
		pair_stop();
		return;
	}
	loop_halt(loop);
	messenger_destroy(client.messenger);
	messenger_destroy(server.messenger);
	loop_destroy(loop);
	loop = NULL;
}

static void turn(void)
{
	if (loop)
		loop_turn(loop, NULL);
	else if (!sim_step(sim))
		ck_abort_msg("nothing is left to happen");
}

#define TURN_UNTIL(holds) \
	while (!(holds))  \
	turn()

static void connect_nodes(void)
{
	int family;

	node_connect(&client, &server);
	TURN_UNTIL(server.accepted);
	if (!loop)
		return;
	getsockopt(container_of(server_socket, struct watch, socket)->fd, SOL_SOCKET, SO_DOMAIN,
		   &family, &(socklen_t){ sizeof(family) });
	ck_assert_int_eq(family, setup->local ? AF_UNIX : AF_INET);
}

/* Connections */

START_TEST(every_protocol_flows_both_ways_at_once_until_a_close)
{
	static const size_t sizes[] = { 0, 100, SHORT_BYTES, EAGER_LIMIT };

	start(_i);
	connect_nodes();
	for (size_t i = 0; i < 1000; i++) {
		node_send(&client, 50, i % 500 ? sizes[i % 4] : MIB(2));
		node_send(&server, 50, i % 500 ? sizes[i / 4 % 4] : MIB(2));
	}
	TURN_UNTIL(server.received == client.sent && client.received == server.sent);
	connection_close(server.connection);
	TURN_UNTIL(client.closed);
	ck_assert_int_eq(client.error, -ECONNRESET);
	stop();
}
END_TEST

START_TEST(a_wrong_key_is_refused_with_its_cause)
{
	credential_t credential = credential_for("client.test", CAP_READ);

	start(_i);
	credential.key.data[0] ^= 1;
	node_connect_as(&client, &server, &credential);
	TURN_UNTIL(client.closed);
	ck_assert_int_eq(client.error, -EACCES);
	ck_assert_uint_eq(server.accepted, 0);
	stop();
}
END_TEST

/* Sessions */

static struct peers *client_peers, *server_peers;
static const incarnation_t client_self = { 0, 1 }, server_self = { 1, 1 };

/* Only the client dials, so that the ends keep their roles. */
static const credential_t *ticket(void *owner, UNUSED osd_id_t to)
{
	static credential_t credential;

	credential = credential_for("osd.0", CAP_REPLICATE);
	return owner == &client ? &credential : NULL;
}

static void send_numbered(struct node *from, size_t data_bytes)
{
	struct numbered message = numbered_make(++from->sent, 4, data_bytes);

	peers_send(from == &client ? client_peers : server_peers,
		   from == &client ? server_self : client_self, LANE_DATA, MSG_MON_COMMAND,
		   &message.body, &message.data);
	numbered_free(&message);
}

static void received(void *owner, UNUSED incarnation_t from, UNUSED enum lane lane,
		     struct message *message)
{
	struct node *node = owner;

	numbered_check(message, ++node->received);
	if (node == &server)
		send_numbered(&server, 0);
}

static void refused(UNUSED void *owner, UNUSED incarnation_t peer)
{
	ck_abort_msg("a connection was refused");
}

static void accepted(UNUSED struct node *node, struct connection *connection)
{
	peers_accept(server_peers, connection);
}

static struct peers *join(struct node *node, incarnation_t self, incarnation_t other)
{
	struct peers *peers = peers_create(&(struct peers_config){
		node->io, node->messenger, node, ticket, received, refused, MIB(64) });

	peers_set_self(peers, self);
	peers_set_up(peers, other, node == &client ? &server.addr : &client.addr);
	return peers;
}

static void exchange(size_t data_bytes)
{
	send_numbered(&client, data_bytes);
	TURN_UNTIL(client.received == client.sent);
}

/* Returns the first offset that is past the end of the exchange. */
static size_t sweep(size_t data_bytes, size_t stride, bool at_server, bool on_send)
{
	for (size_t offset = 0;; offset += stride) {
		unsigned before = server.accepted;

		cut = (struct cut){ true, at_server, on_send, offset };
		exchange(data_bytes);
		if (cut.armed) {
			cut.armed = false;
			return offset;
		}
		/* After the last byte of an exchange, only the next one needs a new connection. */
		if (server.accepted == before)
			exchange(0);
		if (server.accepted == before)
			ck_abort_msg("the reset at %zu was not noticed", offset);
	}
}

static void reset_each_protocol(int round, uint32_t short_bytes, uint32_t eager_bytes,
				size_t stride)
{
	const size_t sizes[] = { 1, short_bytes, eager_bytes };

	start_with(round, short_bytes, eager_bytes);
	server.on_accepted = accepted;
	client_peers = join(&client, client_self, server_self);
	server_peers = join(&server, server_self, client_self);
	exchange(0);
	for (const size_t *size = sizes; size < sizes + ARRAY_SIZE(sizes); size++) {
		size_t prefixes = *size == eager_bytes ? 2 * PREFIX_BYTES : PREFIX_BYTES;

		ck_assert_uint_gt(sweep(*size, stride, true, false), prefixes + *size);
		ck_assert_uint_gt(sweep(*size, stride, false, true), prefixes + *size);
	}
	/* The way back: the clearance of a rendezvous, and the answer. */
	ck_assert_uint_gt(sweep(eager_bytes, stride, false, false), 2 * PREFIX_BYTES);
	ck_assert_uint_gt(sweep(eager_bytes, stride, true, true), 2 * PREFIX_BYTES);
	ck_assert_uint_eq(server.received, client.sent);
	peers_destroy(client_peers);
	peers_destroy(server_peers);
	stop();
}

START_TEST(a_reset_at_any_byte_of_any_protocol_loses_and_repeats_nothing)
{
	reset_each_protocol(_i, SMALL_SHORT_BYTES, SMALL_EAGER_LIMIT, 1);
}
END_TEST

START_TEST(nor_do_resets_in_frames_of_several_records)
{
	reset_each_protocol(_i, SHORT_BYTES, 2 * EAGER_LIMIT, STRIDE);
}
END_TEST

UNIT_MAIN_ROUNDS(2 * ARRAY_SIZE(setups), every_protocol_flows_both_ways_at_once_until_a_close,
		 a_wrong_key_is_refused_with_its_cause,
		 a_reset_at_any_byte_of_any_protocol_loses_and_repeats_nothing,
		 nor_do_resets_in_frames_of_several_records)
