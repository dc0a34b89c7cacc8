/* The life of a messenger and of its connections. */
#include "common/msg/connection.h"

#include "common/base/log.h"
#include "common/base/options.h"

static bool is_live(const struct connection *connection)
{
	return connection->state == CONNECTION_OPENING || connection->state == CONNECTION_OPEN;
}

/* Lets go of the socket and of every frame, so of all memory that the owner has lent. */
static void shut(struct connection *connection)
{
	connection->state = CONNECTION_CLOSED;
	turn_cancel(connection);
	if (connection->socket)
		io_close_socket(connection->socket);
	connection->socket = NULL;
	outbound_clear(connection);
	intake_end(&connection->intake);
}

static void destroy(struct connection *connection)
{
	shut(connection);
	io_cancel(connection_io(connection), &connection->task);
	opening_end(connection);
	inbound_free(connection);
	connection->messenger->clients -= connection->traffic == TRAFFIC_CLIENT;
	tls_free(connection->tls);
	free(connection->identity);
	LIST_REMOVE(connection, link);
	free(connection);
}

static void report_failure(struct connection *connection)
{
	bool is_garbage = connection->failure == -EBADMSG || connection->failure == -EMSGSIZE;
	struct error reason;

	error_set(&reason, 0, "%s: %s", connection->name, connection->cause.text);
	LOG_AT(is_garbage ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG, "connection with %s", reason.text);
	shut(connection);
	if (connection->handlers)
		connection->handlers->closed(connection, connection->failure, reason.text);
}

static void end_turn(struct io_task *task)
{
	struct connection *connection = container_of(task, struct connection, task);

	if (connection->state == CONNECTION_OPENING)
		opening_flush(connection);
	else
		connection_move(connection, OUTWARD);
	if (connection->state == CONNECTION_FAILED)
		report_failure(connection);
	if (connection->state == CONNECTION_CLOSED)
		destroy(connection);
}

void connection_fail(struct connection *connection, int code)
{
	if (!is_live(connection))
		return;
	connection->state = CONNECTION_FAILED;
	connection->failure = code;
	if (connection->listener)
		listener_dismiss(connection);
	io_defer(connection_io(connection), &connection->task);
}

void connection_fail_errno(struct connection *connection, int code, const char *doing)
{
	if (is_live(connection))
		connection_fail(connection,
				error_set_errno(&connection->cause, code, "cannot %s", doing));
}

void connection_close(struct connection *connection)
{
	shut(connection);
	io_defer(connection_io(connection), &connection->task);
}

/* The socket */

/* Owners read a meaning into these two codes, which an error of the socket must not borrow. */
static void fail_socket(struct connection *connection, int code, const char *doing)
{
	error_set_errno(&connection->cause, code, "cannot %s",
			connection->connected ? doing : "connect");
	if (code == -ECONNREFUSED && connection->connected)
		code = -ECONNRESET;
	connection_fail(connection, code == -EACCES ? -EHOSTUNREACH : code);
}

static size_t total_length(const struct iovec *iov, int count)
{
	size_t length = 0;

	for (int i = 0; i < count; i++)
		length += iov[i].iov_len;
	return length;
}

size_t connection_read(struct connection *connection, const struct iovec *iov, int count)
{
	struct inbound *in = &connection->in;

	if (!in->readable || !is_live(connection))
		return 0;

	ssize_t length = io_receive(connection->socket, iov, count);

	if (length > 0) {
		connection->connected = true;
		patrol_count_read(connection, length);
		in->readable = in->hung_up || (size_t)length == total_length(iov, count);
		return length;
	}
	in->readable = false;
	if (!length)
		connection_fail(connection, error_set(&connection->cause, -ECONNRESET,
						      "the other end closed the connection"));
	else if (length != -EAGAIN)
		fail_socket(connection, (int)length, "receive");
	return 0;
}

size_t connection_write(struct connection *connection, const struct iovec *iov, int count)
{
	if (!connection->out.writable || !is_live(connection))
		return 0;

	ssize_t length = io_send(connection->socket, iov, count);

	connection->out.writable = length == (ssize_t)total_length(iov, count);
	if (length > 0) {
		connection->connected = true;
		patrol_count_written(connection, length);
		return length;
	}
	if (length && length != -EAGAIN)
		fail_socket(connection, (int)length, "send");
	return 0;
}

void connection_move(struct connection *connection, enum direction direction)
{
	if (!is_live(connection) || !turn_begin(connection, direction))
		return;
	if (connection->state == CONNECTION_OPENING && direction == INWARD)
		opening_advance(connection);
	if (connection->state == CONNECTION_OPEN)
		(direction == INWARD ? inbound_receive : outbound_flush)(connection);
}

static void socket_ready(struct io_socket *socket, unsigned events)
{
	struct connection *connection = socket->owner;

	if (events & (IO_WRITABLE | IO_HANGUP) && !connection->out.writable) {
		connection->out.writable = true;
		io_defer(socket->io, &connection->task);
	}
	if (events & IO_HANGUP)
		connection->in.hung_up = true;
	/* Nothing would read on to the end of it. */
	if (events & IO_HANGUP && inbound_is_held(connection))
		connection_fail_errno(connection, -ECONNRESET, "receive");
	if (events & (IO_READABLE | IO_HANGUP)) {
		connection->in.readable = true;
		connection_move(connection, INWARD);
	}
}

struct connection *connection_new(struct messenger *messenger, const addr_t *addr,
				  const credential_t *credential)
{
	struct connection *connection = calloc(1, sizeof(*connection));

	if (!connection)
		return NULL;
	connection->messenger = messenger;
	connection->addr = *addr;
	addr_format(addr, connection->name);
	connection->task.run = end_turn;
	inbound_init(&connection->in);
	STAILQ_INIT(&connection->out.queue);
	LIST_INSERT_HEAD(&messenger->connections, connection, link);
	if (opening_start(connection, credential)) {
		destroy(connection);
		return NULL;
	}
	return connection;
}

void connection_attach(struct connection *connection, struct io_socket *socket)
{
	connection->socket = socket;
	socket->ready = socket_ready;
	socket->owner = connection;
	socket->urgent = !connection->listener && connection->lane == LANE_CONTROL;
	connection->in.readable = connection->out.writable = true;
	turn_wait(connection, INWARD);
}

void connection_mark(struct connection *connection)
{
	const struct messenger_settings *settings = &connection->messenger->config.settings;

	io_tune(connection->socket, (struct socket_tuning){ settings->dscp[connection->lane],
							    settings->send_buffer_bytes,
							    settings->receive_buffer_bytes });
}

/* What owners call */

struct messenger_settings messenger_settings(const struct options *options)
{
	return (struct messenger_settings){
		.eager_bytes = 1U << (63 - __builtin_clzll(options->ms_eager_limit)),
		.send_buffer_bytes = options->ms_send_buffer,
		.receive_buffer_bytes = options->ms_receive_buffer,
		.dscp = { [LANE_CONTROL] = options->ms_dscp_control,
			  [LANE_DATA] = options->ms_dscp_client,
			  [LANE_RECOVERY] = options->ms_dscp_recovery },
		.max_clients = options->ms_max_clients,
	};
}

int messenger_create(const struct messenger_config *config, struct messenger **made,
		     struct error *error)
{
	struct messenger *messenger = malloc(sizeof(*messenger));
	int err = 0;

	if (!messenger)
		return error_set_errno(error, -ENOMEM, "cannot make a messenger");
	memset(messenger, 0, offsetof(struct messenger, record));
	messenger->config = *config;
	if (!config->short_bytes)
		messenger->config.short_bytes = SHORT_BYTES;
	messenger->patrol.fire = patrol_round;
	turns_init(messenger);
	credit_pool_init(&messenger->pool, config->io, config->credit_bytes);
	messenger->arena = arena_new();
	if (!messenger->arena) {
		err = error_set_errno(error, -ENOMEM, "cannot make a messenger");
	} else if (!config->handshake) {
		messenger->config.handshake = &tls_handshake;
		err = tls_context_create(&messenger->tls_context, error);
	}
	if (err)
		messenger_destroy(messenger);
	else
		*made = messenger;
	return err;
}

void messenger_destroy(struct messenger *messenger)
{
	struct connection *connection, *next;

	LIST_FOREACH_SAFE(connection, &messenger->connections, link, next)
		destroy(connection);
	listeners_destroy(messenger);
	credit_pool_destroy(&messenger->pool);
	io_timer_stop(messenger->config.io, &messenger->patrol);
	io_timer_stop(messenger->config.io, &messenger->serve_lines);
	tls_context_destroy(messenger->tls_context);
	builder_free(&messenger->encoding);
	arena_free(messenger->arena);
	free(messenger->spare_batch);
	free(messenger);
}

struct connection *messenger_connect(struct messenger *messenger, const addr_t *addr,
				     enum lane lane, const credential_t *credential,
				     const struct connection_handlers *handlers, void *owner)
{
	struct connection *connection = connection_new(messenger, addr, credential);
	const addr_t *source = &messenger->config.source;
	bool has_source = memcmp(&source->ip, &(ip_t){ 0 }, sizeof(ip_t)) != 0;
	struct io_socket *socket;

	if (!connection)
		return NULL;
	connection->lane = lane;
	connection->traffic = traffic_of_lane(lane);
	connection_adopt(connection, handlers, owner);

	int err = io_connect(messenger->config.io, has_source ? source : NULL, addr, &socket);

	if (err) {
		fail_socket(connection, err, "connect");
	} else {
		connection_attach(connection, socket);
		connection_mark(connection);
	}
	return connection;
}

void connection_adopt(struct connection *connection, const struct connection_handlers *handlers,
		      void *owner)
{
	connection->handlers = handlers;
	connection->owner = owner;
}

void *connection_owner(const struct connection *connection)
{
	return connection->owner;
}

enum lane connection_lane(const struct connection *connection)
{
	return connection->lane;
}

unsigned connection_version(const struct connection *connection)
{
	return connection->version;
}

const identity_t *connection_identity(const struct connection *connection)
{
	return connection->identity;
}

void connection_send(struct connection *connection, enum message_type type, const void *body,
		     const struct chain *data)
{
	struct frame *frame;

	if (!is_live(connection))
		return;

	int err = frame_new(&connection->messenger->encoding, type, body, data, &frame);

	if (err) {
		connection_fail(connection, error_set_errno(&connection->cause, err,
							    "cannot send %s", message_name(type)));
		return;
	}
	message_log("to", connection->name, type, body, frame->prefix.data_length);
	if (connection->traffic == TRAFFIC_CLIENT && !connection->out.writable)
		frame_unpin(frame);
	outbound_queue(connection, frame);
	frame_unref(frame);
}

void connection_pause(struct connection *connection, bool paused)
{
	if (connection->in.paused && !paused)
		inbound_resume(connection);
	connection->in.paused = paused;
}
