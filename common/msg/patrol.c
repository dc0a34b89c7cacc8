/*
 * Keeps one end from pinning the other's memory, by credit that it does not use or by replies that
 * it does not read. Time is counted in rounds, so that a stall of our own is just one of them.
 */
#include "common/base/log.h"
#include "common/msg/connection.h"

enum {
	ROUNDS_PER_SECOND = SECONDS(1) / PATROL_NS,
	CONTENDED_ROUNDS = 2 * ROUNDS_PER_SECOND,
	STALLED_ROUNDS = 30 * ROUNDS_PER_SECOND,
	/* A resend that lay unread for longer could outlive the answer to its first try. */
	UNREAD_ROUNDS = RESULT_RETENTION_NS / 4 / PATROL_NS,
	/* Less than this is no progress, so that a client cannot hold on by a trickle. */
	LEAST_CLIENT_BYTES = 64 << 10
};

/* Replies */

static bool counts_backlog(const struct connection *connection)
{
	return connection->traffic == TRAFFIC_CLIENT && connection->messenger->config.reply_bytes;
}

/* No client counts for more, so one alone never stops the others' replies. */
static uint64_t backlog_limit(const struct connection *connection)
{
	return connection->messenger->config.reply_bytes / 2;
}

static bool are_replies_crowded(const struct messenger *messenger)
{
	return messenger->reply_bytes >= messenger->config.reply_bytes;
}

bool connection_has_room(const struct connection *connection)
{
	return !counts_backlog(connection) ||
	       !(connection->patrol.clogged || are_replies_crowded(connection->messenger));
}

void patrol_count_backlog(struct connection *connection)
{
	struct messenger *messenger = connection->messenger;
	struct patrol *patrol = &connection->patrol;

	if (!counts_backlog(connection))
		return;

	uint64_t pinned = connection_backlog(connection) + connection->out.spent_bytes;
	uint64_t backlog = MIN(pinned, backlog_limit(connection));
	bool had_room = connection_has_room(connection), was_clogged = patrol->clogged;

	messenger->reply_bytes += backlog - patrol->backlog;
	patrol->backlog = backlog;
	patrol->clogged = backlog == backlog_limit(connection);
	if (was_clogged && !patrol->clogged)
		inbound_resume(connection);
	if (!had_room && connection_has_room(connection) && messenger->config.replies_taken)
		io_defer(messenger->config.io, messenger->config.replies_taken);
}

/* Stalls */

/* Other frames are no excuse for a client's not sending the one that it has credit for. */
void patrol_count_read(struct connection *connection, size_t length)
{
	if (connection->traffic != TRAFFIC_CLIENT || inbound_is_in_rendezvous(&connection->in) ||
	    connection->intake.cleared == connection->intake.redeemed)
		connection->patrol.in.bytes += length;
}

/* The other end cannot send before it has heard that it may, nor while we do not read. */
void patrol_count_written(struct connection *connection, size_t length)
{
	connection->patrol.out.bytes += length;
	if (connection->out.told_cleared != connection->intake.cleared ||
	    connection->patrol.clogged)
		connection->patrol.in.bytes += length;
}

/* A round in which it waits for its turn here is not held against it. */
static bool has_stalled(struct connection *connection, enum direction direction, bool is_due,
			bool is_wanted)
{
	struct progress *progress =
		direction == INWARD ? &connection->patrol.in : &connection->patrol.out;
	uint64_t least = connection->traffic == TRAFFIC_CLIENT ? LEAST_CLIENT_BYTES : 1;

	if (!is_due || progress->bytes >= least) {
		*progress = (struct progress){ 0 };
		return false;
	}
	return !connection->places[direction].line &&
	       ++progress->idle_rounds > (is_wanted ? CONTENDED_ROUNDS : STALLED_ROUNDS);
}

static void evict(struct connection *connection, const char *fault)
{
	log_info("closing the connection with %s: %s", connection->name, fault);
	connection_fail(connection, error_set(&connection->cause, -ETIMEDOUT, "%s", fault));
}

/* Returns whether it needs another look. */
static bool inspect(struct connection *connection)
{
	struct patrol *patrol = &connection->patrol;
	const struct intake *intake = &connection->intake;
	bool is_wanted, expects_bytes = intake_expects_bytes(intake, &is_wanted);
	bool waits = intake->frame.waiting || intake->rendezvous.waiting;
	/* A client's frame can wait for ever, behind its own requests. A daemon's waits for our
	 * disk. */
	bool is_our_delay = intake->frame.waiting && connection->traffic != TRAFFIC_CLIENT;

	patrol->waited_rounds = waits ? patrol->waited_rounds + 1 : 0;
	if (has_stalled(connection, INWARD, expects_bytes && !is_our_delay, is_wanted))
		evict(connection, "it does not send what it has announced");
	else if (has_stalled(connection, OUTWARD, patrol->backlog,
			     are_replies_crowded(connection->messenger)))
		evict(connection, "it does not read its replies");
	else if (waits && connection->traffic != TRAFFIC_CLIENT)
		outbound_note(connection, FRAME_BUSY);
	else if (patrol->waited_rounds > UNREAD_ROUNDS)
		evict(connection, "there has long been no memory for its requests");
	return expects_bytes || waits || patrol->backlog;
}

void patrol_round(struct io_timer *timer)
{
	struct messenger *messenger = container_of(timer, struct messenger, patrol);
	struct connection *connection;

	LIST_FOREACH(connection, &messenger->connections, link)
		if (connection->state == CONNECTION_OPEN && inspect(connection))
			patrol_soon(messenger);
}

void patrol_soon(struct messenger *messenger)
{
	if (!messenger->patrol.armed)
		io_timer_start(messenger->config.io, &messenger->patrol, PATROL_NS);
}
