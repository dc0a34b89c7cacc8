/* The insides of a session, for sessions.c, session_maps.c and session_osd.c. */
#pragma once

#include "mon/internal.h"

#define MAX_BACKLOG_BYTES MIB(1)

enum session_stage {
	SESSION_NEW,
	SESSION_GREETED, /* its hello awaits an answer */
	SESSION_OPEN,
	SESSION_TURNED_AWAY,
	SESSION_DISMISSED /* its key is gone; it ends once its last answer has left */
};

struct session {
	struct monitor *monitor;
	struct connection *connection;
	char entity[ENTITY_NAME_SIZE];
	secret_t secret, nonce; /* the key that it proved, and what makes its instance */
	osd_id_t osd;
	enum session_stage stage;
	uint64_t heard_ns, instance, hello_read;
	bool wants_history, busy, is_ordinary;
	struct tree_member member; /* a client is never in the tree, but has maps too */
	epoch_t has_tickets;	   /* up to this epoch */
	mon_hello_t hello;
	uint32_t ticket_generation;
	TAILQ_HEAD(, request) requests;
	uint32_t request_count, request_bytes, service_bytes;
	json_t *service;
	TAILQ_ENTRY(session) link, busy_link;
};

/* NULL once the key that it proved is revoked or replaced. */
static inline const key_record_t *key_of(const struct session *session)
{
	const key_record_t *key =
		keys_find(session->monitor->state.keys, bytes_of_string(session->entity));

	return key && secrets_equal(&key->secret, &session->secret) ? key : NULL;
}

static inline void send_to(struct session *session, enum message_type type, const void *body)
{
	connection_send(session->connection, type, body, NULL);
}

static inline bool has_room(const struct session *session)
{
	return connection_backlog(session->connection) < MAX_BACKLOG_BYTES;
}

void session_expel(struct session *session, const struct error *reason);

void session_send_tickets(struct session *session);
/* One message of those that it lacks. */
void session_send_maps(struct session *session);

/* A relayed report that is bad expels its author. An error is held against the speaker. */
int session_hear_osd(struct session *session, const struct message *message, struct error *error);
int session_hear_history(struct monitor *monitor, const mon_maps_t *history, struct error *error);
/* The leader forgets a session that ends, if it is an OSD's. */
void session_forget_osd(struct session *session);
