/* Accepts sockets, and keeps in bounds the strangers: those that have not yet proved a key. */
#include <stdio.h>

#include "common/base/crc32c.h"
#include "common/base/log.h"
#include "common/msg/connection.h"

enum {
	MAX_STRANGERS = 512,
	ORIGINS = 256, /* classes of IP address */
	ACCEPTS_PER_TURN = 16
};

#define ACCEPT_RETRY_NS MILLISECONDS(100)
#define COMPLAINT_INTERVAL_NS SECONDS(1)

struct listener {
	struct messenger *messenger;
	LIST_ENTRY(listener) link;
	struct listener_config config;
	struct io_socket *socket;
	struct io_timer resume;

	TAILQ_HEAD(, connection) strangers; /* oldest first */
	unsigned stranger_count;
	uint16_t strangers_from[ORIGINS];

	uint64_t next_complaint_ns;
	unsigned withheld_complaints;
};

/* Anyone can cause these, so they must not be able to fill the log. */
static void complain(struct listener *listener, const char *about, const char *cause)
{
	uint64_t now = io_now(listener->socket->io);

	if (now < listener->next_complaint_ns) {
		listener->withheld_complaints++;
		return;
	}
	if (listener->withheld_complaints)
		log_warn("turned away %s: %s (and %u more since the last such line)", about, cause,
			 listener->withheld_complaints);
	else
		log_warn("turned away %s: %s", about, cause);
	listener->withheld_complaints = 0;
	listener->next_complaint_ns = now + COMPLAINT_INTERVAL_NS;
}

static uint16_t *strangers_like(struct listener *listener, const struct connection *connection)
{
	uint32_t origin = crc32c(0, &connection->addr.ip, sizeof(ip_t)) % ORIGINS;

	return &listener->strangers_from[origin];
}

static struct listener *leave_strangers(struct connection *connection)
{
	struct listener *listener = connection->listener;

	TAILQ_REMOVE(&listener->strangers, connection, stranger);
	listener->stranger_count--;
	--*strangers_like(listener, connection);
	connection->listener = NULL;
	return listener;
}

/* A client gets neither a daemon's reserve nor its haste, whatever lane it names. */
int listener_classify(struct connection *connection)
{
	struct messenger *messenger = connection->messenger;
	uint32_t most = messenger->config.settings.max_clients;
	bool is_client =
		bytes_starts_with(connection->identity->entity, bytes_of_string("client."));

	if (is_client && most && messenger->clients >= most)
		return error_set(&connection->cause, -EUSERS,
				 "%" PRIu32 " clients are connected, which is ms_max_clients",
				 most);
	messenger->clients += is_client;
	connection->traffic = is_client ? TRAFFIC_CLIENT : traffic_of_lane(connection->lane);
	connection->socket->urgent = connection->traffic == TRAFFIC_CONTROL;
	connection_mark(connection);
	return 0;
}

void listener_admit(struct connection *connection)
{
	const struct listener_config *config = &leave_strangers(connection)->config;

	config->accepted(config->owner, connection);
	INVARIANT(connection->handlers || connection->state == CONNECTION_CLOSED);
}

/* One that just hangs up is a probe of the port, or a dial that was given up. */
void listener_dismiss(struct connection *connection)
{
	struct listener *listener = leave_strangers(connection);

	if (connection->failure != -ECONNRESET && connection->failure != -EPIPE)
		complain(listener, connection->name, connection->cause.text);
}

static void name_after_identity(struct connection *connection)
{
	bytes_t claimed = connection->identity->entity;
	char entity[ENTITY_NAME_SIZE], addr[ADDR_TEXT_SIZE];

	snprintf(connection->name, sizeof(connection->name), "%s at %s",
		 escape_text(entity, sizeof(entity), claimed.data, claimed.length),
		 addr_format(&connection->addr, addr));
}

/* A ClientHello may offer several identities. The last that is asked about is the one proved. */
int listener_find_key(struct connection *connection, bytes_t encoded, secret_t *key)
{
	const struct listener_config *config = &connection->listener->config;
	struct arena *arena = connection->messenger->arena;
	identity_t identity;

	free(connection->identity);
	connection->identity = NULL;
	if (encoded.length > MAX_IDENTITY_BYTES)
		return -EBADMSG;

	int err = codec_decode(&identity_codec, encoded, arena, &identity);

	arena_clear(arena);
	if (err)
		return err;
	connection->identity = codec_clone(&identity_codec, &identity);
	if (!connection->identity)
		return -ENOMEM;
	name_after_identity(connection);
	return config->find_key(config->owner, connection->identity, encoded, key);
}

/*
 * A flood must not crowd out real handshakes. So the origin with the most strangers loses one: its
 * oldest that has named nobody, or else its oldest.
 */
static void drop_a_stranger(struct listener *listener)
{
	struct connection *connection, *loser = NULL;
	unsigned worst = 0;

	TAILQ_FOREACH(connection, &listener->strangers, stranger) {
		unsigned badness =
			2 * *strangers_like(listener, connection) + !connection->identity;

		if (badness > worst) {
			worst = badness;
			loser = connection;
		}
	}
	INVARIANT(loser);
	connection_fail(loser, error_set(&loser->cause, -EBUSY, "too many handshakes at once"));
}

static int accept_one(struct listener *listener)
{
	struct io_socket *socket;
	addr_t from;
	int err = io_accept(listener->socket, &from, &socket);

	if (err)
		return err;

	struct connection *connection = connection_new(listener->messenger, &from, NULL);

	if (!connection) {
		io_close_socket(socket);
		return -ENOMEM;
	}
	if (listener->stranger_count == MAX_STRANGERS)
		drop_a_stranger(listener);
	connection->listener = listener;
	connection->connected = true;
	connection->metered = listener->messenger->config.credit_bytes != 0;
	TAILQ_INSERT_TAIL(&listener->strangers, connection, stranger);
	listener->stranger_count++;
	++*strangers_like(listener, connection);
	connection_attach(connection, socket);
	return 0;
}

/* After an error, such as a lack of descriptors, the socket will not signal again by itself. */
static void accept_some(struct listener *listener)
{
	struct io *io = listener->socket->io;
	struct error cause;
	int err = 0;

	for (int i = 0; i < ACCEPTS_PER_TURN && (!err || err == -ECONNABORTED); i++)
		err = accept_one(listener);
	if (!err || err == -ECONNABORTED) {
		io_timer_start(io, &listener->resume, 0);
	} else if (err != -EAGAIN) {
		error_set_errno(&cause, err, "cannot accept");
		complain(listener, "a connection", cause.text);
		io_timer_start(io, &listener->resume, ACCEPT_RETRY_NS);
	}
}

static void socket_ready(struct io_socket *socket, UNUSED unsigned events)
{
	struct listener *listener = socket->owner;

	if (!listener->resume.armed)
		accept_some(listener);
}

static void resume(struct io_timer *timer)
{
	accept_some(container_of(timer, struct listener, resume));
}

int messenger_listen(struct messenger *messenger, addr_t *addr,
		     const struct listener_config *config, struct error *error)
{
	struct listener *listener = calloc(1, sizeof(*listener));
	int err = listener ? io_listen(messenger->config.io, addr, &listener->socket) : -ENOMEM;
	char text[ADDR_TEXT_SIZE];

	if (err) {
		free(listener);
		return error_set_errno(error, err, "cannot listen on %s", addr_format(addr, text));
	}
	listener->messenger = messenger;
	listener->config = *config;
	listener->resume.fire = resume;
	listener->socket->ready = socket_ready;
	listener->socket->owner = listener;
	/* The handshake of TCP settles how large a window can be. */
	io_tune(listener->socket,
		(struct socket_tuning){ .receive_buffer_bytes =
						messenger->config.settings.receive_buffer_bytes });
	TAILQ_INIT(&listener->strangers);
	LIST_INSERT_HEAD(&messenger->listeners, listener, link);
	return 0;
}

void listeners_destroy(struct messenger *messenger)
{
	struct listener *listener, *next;

	LIST_FOREACH_SAFE(listener, &messenger->listeners, link, next) {
		io_timer_stop(messenger->config.io, &listener->resume);
		io_close_socket(listener->socket);
		free(listener);
	}
}
