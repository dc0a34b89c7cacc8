/*
 * Sessions between OSDs. Within a lane, messages from one incarnation to another arrive once and
 * in order, over any number of resets, for as long as the map shows both of them up. A lane is
 * connected when it is first used, by either end.
 */
#pragma once

#include "common/msg/messenger.h"

struct peers;

struct peers_config {
	struct io *io;
	struct messenger *messenger;
	void *owner;
	/* NULL if there is none yet; it is asked for again later. */
	const credential_t *(*ticket)(void *owner, osd_id_t osd);
	/* The sender may be an incarnation that is newer than the map. */
	void (*received)(void *owner, incarnation_t from, enum lane lane, struct message *message);
	/* A connect got ECONNREFUSED. After a reset the first one is tried at once. */
	void (*refused)(void *owner, incarnation_t peer);
	/* A session that has more to resend is abandoned, and is stalled for good. 0 is no limit.
	 */
	size_t max_log_bytes;
};

struct peers *peers_create(const struct peers_config *config);
/* Before its messenger is destroyed. */
void peers_destroy(struct peers *peers);

/*
 * Says which incarnation this OSD is; up_from is 0 while it is none. A change ends every session
 * and forgets every peer. A peer that knows of a newer incarnation than this one keeps trying.
 */
void peers_set_self(struct peers *peers, incarnation_t self);
/*
 * Says what the map shows, and is ignored while this OSD is no incarnation. Sessions with older
 * incarnations end, and so do those with a down one.
 */
void peers_set_up(struct peers *peers, incarnation_t who, const addr_t *addr);
void peers_set_down(struct peers *peers, incarnation_t who);

/* Takes over an accepted connection whose identity is an OSD's. */
void peers_accept(struct peers *peers, struct connection *connection);

/*
 * Drops the message unless that incarnation is another OSD's and is, or may be, up. It must be
 * within the messenger's limits. All of these are safe in handlers.
 */
void peers_send(struct peers *peers, incarnation_t to, enum lane lane, enum message_type type,
		const void *body, const struct chain *data);
void peers_send_each(struct peers *peers, incarnation_list_t to, enum lane lane,
		     enum message_type type, const void *body, const struct chain *data);

/* Since when a lane has had something to deliver and made no progress; 0 if it has not. */
uint64_t peers_stalled_since(const struct peers *peers, osd_id_t osd, enum lane lane);
/* The bytes that are kept for resending: on one lane, and over all sessions. */
size_t peers_log_bytes(const struct peers *peers, osd_id_t osd, enum lane lane);
size_t peers_unacknowledged_bytes(const struct peers *peers);
