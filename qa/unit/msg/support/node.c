#include "qa/unit/msg/support/node.h"

#include <stdio.h>

uint32_t node_eager_bytes = NODE_EAGER_BYTES, node_short_bytes;

static const secret_t node_secret = { { 42 } };

/* Numbered messages */

static void fill(uint8_t *to, size_t length, uint64_t seed)
{
	for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
		uint64_t word = mix64(seed << 40 ^ length << 20 ^ at);

		memcpy(to + at, &word, MIN(sizeof(word), length - at));
	}
}

static uint8_t *filled(size_t length, uint64_t seed)
{
	uint8_t *bytes = must(malloc(length + 1));

	fill(bytes, length, seed);
	return bytes;
}

struct numbered numbered_make(uint64_t number, size_t body_bytes, size_t data_bytes)
{
	struct numbered made = { .body = { number,
					   bytes_of(filled(body_bytes, number), body_bytes) } };
	uint8_t *data = filled(data_bytes, number);

	for (size_t at = 0, step = 5000; at < data_bytes; at += step, step *= 3)
		INVARIANT(!chain_append_copy(&made.data, data + at, MIN(step, data_bytes - at)));
	free(data);
	return made;
}

void numbered_free(struct numbered *numbered)
{
	free((void *)numbered->body.json.data);
	chain_clear(&numbered->data);
}

static bool is_filled(const uint8_t *bytes, size_t length, uint64_t seed)
{
	uint8_t *expected = filled(length, seed);
	bool same = bytes_equal(bytes_of(bytes, length), bytes_of(expected, length));

	free(expected);
	return same;
}

/* Not ck_assert, each success of which is a write to a file. */
void numbered_check(const struct message *message, uint64_t number)
{
	const mon_command_t *body = message->body;
	struct slice data = message->data.first;

	if (message->type != MSG_MON_COMMAND || body->tid != number)
		ck_abort_msg("got message %" PRIu64 " instead of %" PRIu64, body->tid, number);
	if (!is_filled(body->json.data, body->json.length, number) || message->data.count > 1 ||
	    !is_filled(data.data, data.length, number))
		ck_abort_msg("message %" PRIu64 " is damaged", number);
	if (data.buf && data.length >= LARGE_DATA_BYTES && (uintptr_t)data.data % BLOCK_BYTES)
		ck_abort_msg("the data of message %" PRIu64 " is not aligned", number);
}

/* Nodes */

static void opened(struct connection *connection)
{
	struct node *node = connection_owner(connection);

	node->opened++;
}

static void received(struct connection *connection, struct message *message)
{
	struct node *node = connection_owner(connection);

	numbered_check(message, ++node->received);
	if (node->on_received)
		node->on_received(node, message);
}

static void *place_data(struct connection *connection, UNUSED enum message_type type,
			const void *body, UNUSED size_t length)
{
	struct node *node = connection_owner(connection);

	ck_assert_uint_eq(((const mon_command_t *)body)->tid, node->received + 1);
	return node->place;
}

static void closed(struct connection *connection, int error, const char *reason)
{
	struct node *node = connection_owner(connection);

	node->closed++;
	node->error = error;
	snprintf(node->reason, sizeof(node->reason), "%s", reason);
	if (node->connection == connection)
		node->connection = NULL;
}

static const struct connection_handlers handlers = {
	.opened = opened, .received = received, .place_data = place_data, .closed = closed
};

static int find_key(UNUSED void *owner, const identity_t *identity, bytes_t encoded, secret_t *key)
{
	if (bytes_equal(identity->entity, bytes_of_string("client.unknown")))
		return -ENOENT;
	return ticket_key(&node_secret, encoded, key);
}

static void accepted(void *owner, struct connection *connection)
{
	struct node *node = owner;

	node->accepted++;
	if (node->on_accepted) {
		node->on_accepted(node, connection);
	} else {
		node->connection = connection;
		connection_adopt(connection, &handlers, node);
	}
}

void node_start(struct node *node, struct io *io, addr_t addr, bool secure)
{
	struct messenger_config config = { .io = io,
					   .secure = secure,
					   .settings = { .eager_bytes = node_eager_bytes },
					   .short_bytes = node_short_bytes,
					   .credit_bytes = NODE_CREDIT_BYTES };
	struct listener_config listener = { node, find_key, accepted };
	struct error error;

	*node = (struct node){ .io = io, .addr = addr, .lane = LANE_DATA };
	ck_assert_int_eq(messenger_create(&config, &node->messenger, &error), 0);
	ck_assert_int_eq(messenger_listen(node->messenger, &node->addr, &listener, &error), 0);
}

void node_spawn(struct node *node, struct sim_machine *machine, bool secure)
{
	struct sim_process *process = sim_spawn(machine, "node");

	node_start(node, sim_io(process), sim_addr(machine, 7000), secure);
	node->machine = machine;
	node->process = process;
}

void node_kill(struct node *node)
{
	if (!node->messenger)
		return;
	sim_kill(node->process);
	messenger_destroy(node->messenger);
	node->messenger = NULL;
	ck_assert_uint_eq(sim_open_handles(node->process), 0);
}

credential_t credential_for(const char *entity, uint32_t capabilities)
{
	static uint8_t kept[MAX_IDENTITY_BYTES];
	identity_t identity = { .entity = bytes_of_string(entity), .capabilities = capabilities };
	struct builder encoded = { 0 };
	credential_t credential;

	INVARIANT(!codec_encode(&identity_codec, &identity, &encoded));
	credential.identity = bytes_copy(kept, builder_bytes(&encoded));
	builder_free(&encoded);
	INVARIANT(!ticket_key(&node_secret, credential.identity, &credential.key));
	return credential;
}

void node_connect_as(struct node *node, const struct node *to, const credential_t *credential)
{
	node->connection = must(messenger_connect(node->messenger, &to->addr, node->lane,
						  credential, &handlers, node));
}

void node_connect(struct node *node, const struct node *to)
{
	credential_t credential = credential_for("client.test", CAP_READ);

	node_connect_as(node, to, &credential);
}

void node_send(struct node *node, size_t body_bytes, size_t data_bytes)
{
	struct numbered message = numbered_make(++node->sent, body_bytes, data_bytes);

	connection_send(node->connection, MSG_MON_COMMAND, &message.body, &message.data);
	numbered_free(&message);
}
