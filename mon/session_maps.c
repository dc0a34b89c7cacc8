/* Sends a session the maps that it lacks, and tickets for the OSDs in them. */
#include <stdio.h>

#include "mon/session.h"

#define MAPS_MESSAGE_BYTES KIB(256)

enum {
	TICKETS_PER_MESSAGE = 512
};

static void issue_ticket(const struct session *session, osd_id_t osd, bytes_t identity,
			 osd_ticket_list_t *tickets)
{
	char entity[ENTITY_NAME_SIZE];
	osd_ticket_t ticket = { osd, { .identity = identity } };

	snprintf(entity, sizeof(entity), "osd.%d", osd);
	const secret_t *secret = state_key(&session->monitor->state, bytes_of_string(entity));

	if (secret && ticket_key(secret, identity, &ticket.credential.key) == 0)
		APPEND(*tickets, ticket);
}

/* A generation's tickets stay valid through the next, so these come well ahead of need. */
void session_send_tickets(struct session *session)
{
	const osdmap_t *map = session->monitor->state.map;
	const key_record_t *key = key_of(session);
	uint32_t generation = map->cluster.ticket_generation;
	struct builder encoded = { 0 };
	mon_tickets_t message = { 0 };

	if (session->ticket_generation != generation || key->since > session->has_tickets)
		session->has_tickets = 0;
	key_encode_identity(key, session->instance, generation, &encoded);
	for (uint32_t osd = 0; osd < map->osds.count; osd++) {
		if (map->osds.items[osd].exists &&
		    session->monitor->leader->osds.items[osd].known_since > session->has_tickets)
			issue_ticket(session, osd, builder_bytes(&encoded), &message.tickets);
		if (message.tickets.count == TICKETS_PER_MESSAGE ||
		    (message.tickets.count && osd + 1 == map->osds.count)) {
			send_to(session, MSG_MON_TICKETS, &message);
			message.tickets.count = 0;
		}
	}
	session->has_tickets = map->epoch;
	session->ticket_generation = generation;
	free(message.tickets.items);
	builder_free(&encoded);
}

void session_send_maps(struct session *session)
{
	const struct state *state = &session->monitor->state;
	mon_maps_t message = { .oldest = state->oldest->epoch, .newest = state->map->epoch };
	struct builder full = { 0 };

	if (session->has_tickets < message.newest)
		session_send_tickets(session);
	if (session->member.has_maps < message.oldest) {
		const osdmap_t *start = session->wants_history ? state->oldest : state->map;

		message.full = must_encode(&osdmap_codec, start, &full);
		session->member.has_maps = start->epoch;
	}
	message.after = session->member.has_maps;
	for (size_t bytes = full.length;
	     session->member.has_maps < message.newest && bytes < MAPS_MESSAGE_BYTES;) {
		bytes_t increment = state_increment(state, ++session->member.has_maps);

		APPEND(message.increments, increment);
		bytes += increment.length;
	}
	send_to(session, MSG_MON_MAPS, &message);
	free(message.increments.items);
	builder_free(&full);
}
