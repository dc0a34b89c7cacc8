/*
 * Each end's hello says what it has received, and the other resends from there. An end listens to
 * one connection at a time, so every message that arrives is exactly the next.
 */
#include "common/msg/session.h"

#include "common/base/log.h"

#define FIRST_BACKOFF_NS MILLISECONDS(2)
#define MAX_BACKOFF_NS MILLISECONDS(200)
#define ACKNOWLEDGE_DELAY_NS MILLISECONDS(20)
#define TICK_NS MILLISECONDS(100)

enum {
	/* Counted in ticks and not by the clock, so that a stall of our own is just one of them. */
	MAX_QUIET_TICKS = 15,
	EXCUSED_TICKS = 2 * PATROL_NS / TICK_NS,
	/* So much is acknowledged at once, to free the sender's buffers. */
	MAX_UNTOLD_BYTES = 1 << 20
};

static const struct connection_handlers handlers;

static struct io *io_of(const struct session *session)
{
	return session->peer->peers->config.io;
}

/* Dialling */

static void drop_connection(struct session *session)
{
	if (session->connection)
		connection_close(session->connection);
	session->connection = NULL;
	session->state = SESSION_WAITING;
	io_timer_stop(io_of(session), &session->dial);
	io_timer_stop(io_of(session), &session->acknowledge);
}

/* A connection that opens and soon fails, having carried nothing, does not end the back-off. */
static void dial_again(struct session *session)
{
	struct io *io = io_of(session);

	if (session->state == SESSION_OPEN && io_now(io) - session->opened_ns >= MAX_BACKOFF_NS)
		session->backoff_ns = 0;
	drop_connection(session);
	io_timer_start(io, &session->dial, session->backoff_ns);
	session->backoff_ns = MIN(MAX(2 * session->backoff_ns, FIRST_BACKOFF_NS), MAX_BACKOFF_NS);
}

static void start_watching(struct session *session)
{
	if (!session->watch.armed)
		io_timer_start(io_of(session), &session->watch, TICK_NS);
}

static void use_connection(struct session *session, struct connection *connection)
{
	connection_adopt(connection, &handlers, session);
	connection->out.received = session->received;
	session->connection = connection;
	session->quiet_ticks = session->excused_ticks = session->peer_partial = 0;
	session->amid_frame = false;
}

static void dial(struct io_timer *timer)
{
	struct session *session = container_of(timer, struct session, dial);
	const struct peer *peer = session->peer;
	const struct peers_config *config = &peer->peers->config;

	if (!peer->has_addr)
		return;

	const credential_t *ticket = config->ticket(config->owner, peer->who.osd);

	if (!ticket) {
		dial_again(session);
		return;
	}
	use_connection(session, must(messenger_connect(config->messenger, &peer->addr,
						       session->lane, ticket, &handlers, session)));
	session->connection->metered = config->messenger->config.credit_bytes != 0;
	session->state = SESSION_DIALLING;
	start_watching(session);
}

static void dial_now(struct session *session)
{
	session->state = SESSION_WAITING;
	io_timer_start(io_of(session), &session->dial, 0);
}

void session_learn_addr(struct session *session)
{
	if (session->state == SESSION_WAITING)
		dial_now(session);
}

static void closed(struct connection *connection, int error, UNUSED const char *reason)
{
	struct session *session = connection_owner(connection);
	const struct peers_config *config = &session->peer->peers->config;

	session->connection = NULL;
	dial_again(session);
	if (error == -ECONNREFUSED)
		config->refused(config->owner, session->peer->who);
}

/* Progress */

static void note_progress(struct session *session)
{
	session->quiet_ticks = 0;
	session->stalled_since_ns = STAILQ_EMPTY(&session->kept) ? 0 : io_now(io_of(session));
}

/* Moved forward by however late the tick is, since that time is our own stall. */
uint64_t session_stalled_since(const struct session *session)
{
	if (!session->stalled_since_ns)
		return 0;

	uint64_t now = io_now(io_of(session));
	uint64_t due = MAX(session->watch.deadline_ns, session->stalled_since_ns);

	return session->stalled_since_ns + (now > due ? now - due : 0);
}

/* A wait for credit, at either end, is not the path's fault. It stops the clock without progress.
 */
static bool is_excused(struct session *session)
{
	if (!session->connection || session->state != SESSION_OPEN)
		return false;
	if (!session->excused_ticks)
		return session->connection->intake.frame.waiting;
	session->excused_ticks--;
	return true;
}

/*
 * Gives up a connection that is silent while we wait. If only our direction is cut, the other end
 * hears nothing about what it sends, and gives up instead.
 */
static void watch(struct io_timer *timer)
{
	struct session *session = container_of(timer, struct session, watch);
	bool is_opening = session->connection && session->state != SESSION_OPEN;

	if (!session->stalled_since_ns && !is_opening)
		return;
	session->stalled_since_ns = session_stalled_since(session);
	start_watching(session);
	if (is_excused(session)) {
		session->quiet_ticks = 0;
		session->stalled_since_ns =
			MIN(session->stalled_since_ns + TICK_NS, io_now(io_of(session)));
	} else if (session->connection && ++session->quiet_ticks > MAX_QUIET_TICKS) {
		log_debug("no progress with %s on lane %d", session->peer->name, session->lane);
		session->backoff_ns = 0;
		dial_again(session);
	}
}

/* Acknowledging */

static void acknowledge(struct io_timer *timer)
{
	struct session *session = container_of(timer, struct session, acknowledge);
	struct connection *connection = session->connection;
	const struct outbound *out = &connection->out;
	bool has_news = out->told_received != session->received ||
			out->told_partial != connection->in.partial;

	if (has_news)
		outbound_note(connection, FRAME_NOTE);
}

static void acknowledge_soon(struct session *session)
{
	if (session->untold_bytes >= MAX_UNTOLD_BYTES) {
		session->untold_bytes = 0;
		io_timer_start(io_of(session), &session->acknowledge, 0);
	} else if (!session->acknowledge.armed) {
		io_timer_start(io_of(session), &session->acknowledge, ACKNOWLEDGE_DELAY_NS);
	}
}

static void release_up_to(struct session *session, uint64_t sequence)
{
	for (; session->acknowledged < sequence; session->acknowledged++) {
		struct frame *frame = STAILQ_FIRST(&session->kept);

		STAILQ_REMOVE_HEAD(&session->kept, kept);
		session->kept_bytes -= frame_bytes(frame);
		session->peer->peers->unacknowledged_bytes -= frame_bytes(frame);
		frame_unref(frame);
	}
}

static bool can_acknowledge(const struct session *session, const struct prefix *prefix)
{
	return prefix->received >= session->acknowledged && prefix->received <= session->sent;
}

/*
 * A frame advances if two reports of it differ. One report is not enough: a path that drops large
 * packets lets the start of a frame through on every new connection.
 */
static void take_acknowledgement(struct session *session, const struct prefix *prefix)
{
	if (prefix->received > session->acknowledged) {
		release_up_to(session, prefix->received);
		session->backoff_ns = 0;
		note_progress(session);
	} else if (session->peer_partial && prefix->partial > session->peer_partial) {
		note_progress(session);
	}
	session->peer_partial = prefix->partial;
}

/* While a frame of theirs is under way, their acknowledgements wait behind it. */
static void advanced(struct connection *connection)
{
	struct session *session = connection_owner(connection);

	session->quiet_ticks = 0;
	if (session->state != SESSION_OPEN)
		return;
	if (session->amid_frame)
		note_progress(session);
	session->amid_frame = true;
	acknowledge_soon(session);
}

/* Hellos */

static void send_hello(struct session *session)
{
	const struct peer *peer = session->peer;
	session_hello_t hello = { .from = peer->peers->self,
				  .to = peer->who,
				  .from_nonce = peer->peers->nonce,
				  .to_nonce = peer->nonce,
				  .serial = ++session->serial };

	connection_send(session->connection, MSG_SESSION_HELLO, &hello, NULL);
}

static void opened(struct connection *connection)
{
	struct session *session = connection_owner(connection);

	session->state = SESSION_GREETING;
	session->quiet_ticks = 0;
	send_hello(session);
}

static bool is_same(incarnation_t a, incarnation_t b)
{
	return a.osd == b.osd && a.up_from == b.up_from;
}

static const char *fault_of_hello(const struct session *session, const session_hello_t *hello,
				  const struct prefix *prefix)
{
	const struct peer *peer = session->peer;

	if (session->state == SESSION_ABANDONED)
		return "this end has abandoned the session";
	if (!is_same(hello->from, peer->who) || !is_same(hello->to, peer->peers->self))
		return "it is between other incarnations";
	if (!hello->from_nonce || (peer->nonce && hello->from_nonce != peer->nonce) ||
	    (hello->to_nonce && hello->to_nonce != peer->peers->nonce))
		return "one end has forgotten the session";
	if (hello->serial <= session->peer_serial)
		return "a later hello has overtaken it";
	if (!can_acknowledge(session, prefix))
		return "it acknowledges the wrong messages";
	return NULL;
}

static void resume(struct session *session, const session_hello_t *hello)
{
	struct frame *frame;

	session->state = SESSION_OPEN;
	session->opened_ns = io_now(io_of(session));
	session->peer->nonce = hello->from_nonce;
	session->peer_serial = hello->serial;
	take_acknowledgement(session, &session->connection->in.prefix);
	STAILQ_FOREACH(frame, &session->kept, kept)
		outbound_queue(session->connection, frame);
}

/* If hellos cross, the lower OSD's stands. A dial that has not got that far always gives way. */
const char *session_accept(struct session *session, struct connection *connection,
			   const session_hello_t *hello)
{
	const char *fault = fault_of_hello(session, hello, &connection->in.prefix);

	if (fault)
		return fault;
	if (session->state == SESSION_GREETING && hello->to.osd < hello->from.osd)
		return "it crossed ours";
	drop_connection(session);
	use_connection(session, connection);
	send_hello(session);
	resume(session, hello);
	return NULL;
}

/* Messages */

static void break_off(struct session *session, const char *fault)
{
	log_warn("dropping a connection with %s: %s", session->peer->name, fault);
	dial_again(session);
}

static void take_hello(struct session *session, const struct message *message)
{
	const char *fault =
		message->type == MSG_SESSION_HELLO
			? fault_of_hello(session, message->body, &session->connection->in.prefix)
			: "it did not begin with a hello";

	if (fault)
		break_off(session, fault);
	else
		resume(session, message->body);
}

/* The owner may end the session, so it is called last. */
static void deliver(struct session *session, struct message *message, size_t bytes)
{
	struct outbound *out = &session->connection->out;
	const struct peers_config *config = &session->peer->peers->config;

	if (out->told_received == session->received)
		session->untold_bytes = 0;
	session->untold_bytes += bytes;
	out->received = ++session->received;
	session->backoff_ns = 0;
	acknowledge_soon(session);
	config->received(config->owner, session->peer->who, session->lane, message);
}

static void received(struct connection *connection, struct message *message)
{
	struct session *session = connection_owner(connection);
	const struct prefix *prefix = &connection->in.prefix;

	session->amid_frame = false;
	session->quiet_ticks = 0;
	if (session->state != SESSION_OPEN) {
		take_hello(session, message);
	} else if (!can_acknowledge(session, prefix) || prefix->sequence != session->received + 1) {
		break_off(session, "a message is out of sequence");
	} else {
		take_acknowledgement(session, prefix);
		deliver(session, message, prefix_payload(prefix));
	}
}

static void noted(struct connection *connection)
{
	struct session *session = connection_owner(connection);
	const struct prefix *prefix = &connection->in.prefix;

	session->amid_frame = false;
	session->quiet_ticks = 0;
	if (session->state != SESSION_OPEN)
		return;
	if (prefix->kind == FRAME_BUSY)
		session->excused_ticks = EXCUSED_TICKS;
	if (can_acknowledge(session, prefix))
		take_acknowledgement(session, prefix);
	else
		break_off(session, "it acknowledges the wrong messages");
}

static const struct connection_handlers handlers = {
	.opened = opened,
	.received = received,
	.advanced = advanced,
	.noted = noted,
	.closed = closed,
};

/* Nothing more is sent or taken, so what was delivered is still a prefix of what was sent. */
static void abandon(struct session *session)
{
	log_error("abandoning lane %d with %s, which leaves %zu bytes unacknowledged",
		  session->lane, session->peer->name, session->kept_bytes);
	drop_connection(session);
	release_up_to(session, session->sent);
	session->state = SESSION_ABANDONED;
}

void session_send(struct session *session, struct frame *frame)
{
	size_t most = session->peer->peers->config.max_log_bytes;
	bool was_idle = STAILQ_EMPTY(&session->kept);

	if (session->state == SESSION_ABANDONED) {
		frame_unref(frame);
		return;
	}
	frame->prefix.sequence = ++session->sent;
	session->kept_bytes += frame_bytes(frame);
	STAILQ_INSERT_TAIL(&session->kept, frame, kept);
	session->peer->peers->unacknowledged_bytes += frame_bytes(frame);
	if (was_idle) {
		note_progress(session);
		start_watching(session);
	}
	if (most && session->kept_bytes > most)
		abandon(session);
	else if (session->state == SESSION_OPEN)
		outbound_queue(session->connection, frame);
	else if (session->state == SESSION_UNUSED)
		dial_now(session);
}

void session_init(struct session *session, struct peer *peer, enum lane lane)
{
	*session = (struct session){ .peer = peer,
				     .lane = lane,
				     .dial.fire = dial,
				     .acknowledge.fire = acknowledge,
				     .watch.fire = watch };
	STAILQ_INIT(&session->kept);
}

void session_end(struct session *session)
{
	drop_connection(session);
	io_timer_stop(io_of(session), &session->watch);
	release_up_to(session, session->sent);
}
