/* Takes messages from clients and peers to their PG, once this OSD has the map that they were sent
 * in. */
#include "common/base/log.h"
#include "osd/daemon.h"
#include "osd/ops/replication.h"
#include "osd/ops/request.h"
#include "osd/recovery/recovery.h"

/* After this a client's connection is closed, so that a map that never comes pins no memory. */
#define LONGEST_HOLD_NS SECONDS(30)

/* A sender's epochs only rise, so holding by epoch keeps its order. */
struct held_message {
	epoch_t epoch;
	struct client *client; /* or else a peer: */
	incarnation_t from;
	uint64_t cost, bytes, since_ns;
	struct message message;
	TAILQ_ENTRY(held_message) link;
};

static bool has_map(const struct osd *osd, epoch_t epoch)
{
	return osd->service.map && osd->service.map->epoch >= epoch;
}

/* It keeps its credit, which bounds what is held. */
static struct held_message *hold(struct osd *osd, epoch_t epoch, struct message *message)
{
	struct held_message *held = NEW(struct held_message);

	held->epoch = epoch;
	held->since_ns = io_now(osd->service.io);
	held->message = *message;
	held->message.body = must(codec_clone(message_codec(message->type), message->body));
	held->message.credit = credit_move(&message->credit);
	held->bytes = sizeof(*held) + message->data.length;
	osd->held_bytes += held->bytes;
	message->data = (struct chain){ 0 };
	TAILQ_INSERT_TAIL(&osd->held, held, link);
	return held;
}

static void free_held(struct held_message *held)
{
	free((void *)held->message.body);
	chain_clear(&held->message.data);
	free(held);
}

static void on_client_message(struct connection *connection, struct message *message)
{
	struct client *client = connection_owner(connection);
	struct osd *osd = osd_of(client->service);
	const osd_op_t *op = message->body;

	if (message->type == MSG_GAUGE_ORDER &&
	    connection_identity(connection)->capabilities & CAP_ADMINISTER) {
		if (gauge_take_order(&osd->gauge, connection, message->body))
			client_note_closed(client);
	} else if (message->type != MSG_OSD_OP) {
		log_warn("a client sent %s, so its connection is closed",
			 message_name(message->type));
		client_close(client);
	} else if (has_map(osd, op->epoch)) {
		requests_receive(client, message);
	} else {
		uint64_t cost = client_cost(op, message->data.length);
		struct held_message *held = hold(osd, op->epoch, message);

		held->client = client;
		held->cost = cost;
		credit_raise(&held->message.credit, cost);
		client_charge(client, cost);
	}
}

static void on_client_closed(struct connection *connection, int error, const char *reason)
{
	LOG_AT(error == -EBADMSG || error == -EMSGSIZE ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG,
	       "a client's connection ended: %s", reason);
	client_note_closed(connection_owner(connection));
}

void dispatch_accept(struct osd *osd, struct connection *connection)
{
	static const struct connection_handlers handlers = { .received = on_client_message,
							     .closed = on_client_closed };

	if (connection_identity(connection)->capabilities & CAP_REPLICATE)
		peers_accept(osd->service.peers, connection);
	else
		connection_adopt(connection, &handlers, client_adopt(&osd->service, connection));
}

static void answer_without_copy(struct pg_service *service, incarnation_t from,
				const pg_query_t *query)
{
	struct peering_step step = pg_step(service);

	peering_answer_query(NULL, from, query, &step);
	FOR_EACH(send, service->actions.sends)
		peers_send(service->peers, send->to, LANE_DATA, send->type, send->body, NULL);
	pg_sends_free(&service->actions.sends);
}

static void step_peering(struct pg *pg, incarnation_t from, const struct message *message)
{
	struct pg_service *service = pg->service;
	struct peering_step step = pg_step(service);
	enum peering_state before = pg->peering.state;

	peering_receive(&pg->peering, from, message->type, message->body, &step);
	pg_flush(pg, NULL);
	if (message->type == MSG_PG_STRAY)
		recovery_note_source(pg);
	if (pg->peering.state == before)
		return;
	requests_wake(pg);
	pg_wake_recovery(pg, false);
	io_defer(service->io, &service->report);
}

static void deliver_to_pg(struct pg_service *service, incarnation_t from, struct message *message)
{
	const pg_header_t *header = message->body;
	struct pg *pg = pg_lookup(service, header->pg);

	if (pg && pg_is_past(pg, *header))
		return;
	if (message->type >= MSG_PG_PULL) {
		recovery_receive(service, pg, from, message);
	} else if (!pg) {
		if (message->type == MSG_PG_QUERY)
			answer_without_copy(service, from, message->body);
	} else if (message->type == MSG_PG_WRITE) {
		if (pg->peering.state == PEERING_REPLICA && from.osd == pg_primary(pg).osd)
			replication_receive_write(pg, message);
	} else {
		step_peering(pg, from, message);
	}
}

void dispatch_peer_message(struct pg_service *service, incarnation_t from, struct message *message)
{
	struct osd *osd = osd_of(service);
	bool is_lease = message->type == MSG_PG_LEASE || message->type == MSG_PG_LEASE_ACK;

	if (!service->self.up_from)
		return;

	epoch_t epoch = is_lease ? from.up_from
				 : MAX(from.up_from, ((const pg_header_t *)message->body)->epoch);

	if (!has_map(osd, epoch))
		hold(osd, epoch, message)->from = from;
	else if (!osdmap_is_current(service->map, from))
		return;
	else if (is_lease)
		heartbeat_receive(osd, from, message);
	else if (message->type == MSG_PG_COMMITTED)
		replication_receive_committed(service, from.osd, message->body);
	else
		deliver_to_pg(service, from, message);
}

void dispatch_held(struct osd *osd)
{
	struct held_message *held, *next;

	TAILQ_FOREACH_SAFE(held, &osd->held, link, next) {
		uint64_t longest_ns = credit_is_wanted(&held->message.credit)
					      ? SECONDS(STUCK_SECONDS)
					      : LONGEST_HOLD_NS;

		if (held->client && io_now(osd->service.io) - held->since_ns > longest_ns)
			client_close(held->client);

		/* What was sent to an incarnation is not for the next one. */
		bool wanted = held->client ? held->client->connection != NULL
					   : osd->service.self.up_from != 0;

		if (wanted && !has_map(osd, held->epoch))
			continue;
		TAILQ_REMOVE(&osd->held, held, link);
		if (wanted && held->client)
			requests_receive(held->client, &held->message);
		else if (wanted)
			dispatch_peer_message(&osd->service, held->from, &held->message);
		if (held->client)
			client_refund(held->client, held->cost);
		credit_release(&held->message.credit);
		osd->held_bytes -= held->bytes;
		free_held(held);
	}
}

void dispatch_destroy(struct osd *osd)
{
	struct held_message *held, *next;

	TAILQ_FOREACH_SAFE(held, &osd->held, link, next)
		free_held(held);
}
