/* From a new socket to an open connection: runs the handshake, and agrees on what follows it. */
#include "common/msg/connection.h"

enum {
	OLDEST_WIRE_VERSION = 1,
	NEWEST_WIRE_VERSION = 1
};

struct opening {
	struct handshake handshake;
	struct connection *connection;
	credential_t *credential;
	struct io_timer timeout;
	bool started;
	int refusal;	       /* the error that waits for our last bytes to be sent */
	uint32_t used, length; /* of the input */
	uint8_t input[MAX_HANDSHAKE_BYTES];
};

static int find_key(struct handshake *handshake, bytes_t identity, secret_t *key)
{
	struct opening *opening = container_of(handshake, struct opening, handshake);

	return listener_find_key(opening->connection, identity, key);
}

static void time_out(struct io_timer *timer)
{
	struct connection *connection = container_of(timer, struct opening, timeout)->connection;

	if (connection->state == CONNECTION_OPENING)
		connection_fail_errno(connection, -ETIMEDOUT,
				      connection->connected ? "finish the handshake" : "connect");
}

int opening_start(struct connection *connection, const credential_t *credential)
{
	struct opening *opening = calloc(1, sizeof(*opening));

	if (!opening)
		return -ENOMEM;
	connection->opening = opening;
	if (credential) {
		opening->credential = codec_clone(&credential_codec, credential);
		if (!opening->credential)
			return -ENOMEM;
	}
	opening->connection = connection;
	opening->handshake = (struct handshake){
		.credential = opening->credential,
		.find_key = find_key,
		.hello = { [HELLO_OLDEST_VERSION] = OLDEST_WIRE_VERSION,
			   [HELLO_NEWEST_VERSION] = NEWEST_WIRE_VERSION,
			   [HELLO_SECURE] = connection->messenger->config.secure },
		.tls_context = connection->messenger->tls_context,
	};
	opening->timeout.fire = time_out;
	io_timer_start(connection_io(connection), &opening->timeout, HANDSHAKE_TIMEOUT_NS);
	return 0;
}

void opening_end(struct connection *connection)
{
	struct opening *opening = connection->opening;

	if (!opening)
		return;
	io_timer_stop(connection_io(connection), &opening->timeout);
	tls_free(opening->handshake.tls);
	if (opening->credential)
		explicit_bzero(&opening->credential->key, sizeof(secret_t));
	free(opening->credential);
	free(opening);
	connection->opening = NULL;
}

static int agree_on_version(struct connection *connection, const uint8_t *ours,
			    const uint8_t *theirs)
{
	connection->version = MIN(theirs[HELLO_NEWEST_VERSION], ours[HELLO_NEWEST_VERSION]);
	if (connection->version >= MAX(theirs[HELLO_OLDEST_VERSION], ours[HELLO_OLDEST_VERSION]))
		return 0;
	return error_set(&connection->cause, -EPROTONOSUPPORT,
			 "the other end speaks wire versions %d to %d, and this one %d to %d",
			 theirs[HELLO_OLDEST_VERSION], theirs[HELLO_NEWEST_VERSION],
			 ours[HELLO_OLDEST_VERSION], ours[HELLO_NEWEST_VERSION]);
}

static int agree(struct connection *connection, struct handshake *handshake)
{
	const uint8_t *theirs = handshake->peer_hello;
	uint8_t limit = theirs[HELLO_EAGER_LIMIT];
	int err = agree_on_version(connection, handshake->hello, theirs);

	if (err)
		return err;
	if (connection->listener) {
		if (theirs[HELLO_LANE] >= LANES)
			return error_set(&connection->cause, -EPROTO, "unknown lane %d",
					 theirs[HELLO_LANE]);
		connection->lane = theirs[HELLO_LANE];
		if ((err = listener_classify(connection)))
			return err;
	}
	connection->out.eager_bytes = limit && limit < 32 ? 1U << limit : UINT32_MAX;
	if (theirs[HELLO_SECURE] || handshake->hello[HELLO_SECURE]) {
		connection->tls = handshake->tls;
		handshake->tls = NULL;
	}
	return 0;
}

static bytes_t unused_input(const struct opening *opening)
{
	return bytes_of(opening->input + opening->used, opening->length - opening->used);
}

static void become_open(struct connection *connection)
{
	if (intake_start(connection) ||
	    inbound_start(connection, unused_input(connection->opening))) {
		connection_fail_errno(connection, -ENOMEM, "receive");
		return;
	}
	opening_end(connection);
	connection->state = CONNECTION_OPEN;
	io_defer(connection_io(connection), &connection->task);
	if (connection->listener)
		listener_admit(connection);
	else if (connection->handlers->opened)
		connection->handlers->opened(connection);
}

/* A refusal is sent whole before the connection fails, so that the other end learns the cause. */
void opening_flush(struct connection *connection)
{
	outbound_flush(connection);
	if (connection->opening->refusal && !connection->out.handshake.length)
		connection_fail(connection, connection->opening->refusal);
}

static void step(struct connection *connection)
{
	struct opening *opening = connection->opening;
	struct builder *out = &connection->out.handshake;
	bytes_t in = unused_input(opening);
	int err = connection->messenger->config.handshake->step(&opening->handshake, &in, out,
								&connection->cause);

	opening->used = opening->length - in.length;
	if (out->failed) {
		connection_fail_errno(connection, -ENOMEM, "finish the handshake");
		return;
	}
	if (err == -EAGAIN && opening->length == sizeof(opening->input))
		err = error_set(&connection->cause, -EPROTO, "the handshake is too long");
	if (!err)
		err = agree(connection, &opening->handshake);
	if (err != -EAGAIN)
		opening->refusal = err;
	if (err)
		opening_flush(connection);
	else
		become_open(connection);
}

void opening_advance(struct connection *connection)
{
	struct opening *opening = connection->opening;
	uint32_t had = opening->length;

	if (!opening->started) {
		opening->started = true;
		opening->handshake.hello[HELLO_LANE] = connection->lane;
		if (connection->metered)
			opening->handshake.hello[HELLO_EAGER_LIMIT] =
				__builtin_ctz(connection->messenger->config.settings.eager_bytes);
		step(connection);
	}
	while (connection->state == CONNECTION_OPENING && !opening->refusal) {
		struct iovec room = { opening->input + opening->length,
				      sizeof(opening->input) - opening->length };
		size_t length = connection_read(connection, &room, 1);

		if (!length)
			break;
		opening->length += length;
		step(connection);
	}
	if (connection->state == CONNECTION_OPENING && opening->length > had &&
	    connection->handlers && connection->handlers->advanced)
		connection->handlers->advanced(connection);
}
