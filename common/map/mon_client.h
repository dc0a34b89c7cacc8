/*
 * A session with the leading monitor, for clients and OSDs. It finds the leader and finds it again,
 * follows the maps, holds tickets and resends commands. It belongs to the io's thread.
 */
#pragma once

#include "common/map/osdmap.h"
#include "common/msg/messenger.h"

struct mon_client;

struct mon_client_config {
	struct io *io;
	struct messenger *messenger;
	addr_list_t mons; /* copied */
	struct named_key key;
	guid_t fsid;	    /* another cluster is refused, unless this is zero */
	bool wants_history; /* start from the oldest map that is kept, and skip none that is */

	void *owner;
	/* Optional. A new session began: repeat what the monitors should know. */
	void (*connected)(void *owner);
	/*
	 * Called for each map in turn, which lives until the next. `increment` is the encoded step
	 * from the map before, and is empty for the first map and after a gap.
	 */
	void (*map)(void *owner, const osdmap_t *map, bytes_t increment);
	/* Optional. Follows a run of maps that ends at the leader's newest. */
	void (*caught_up)(void *owner, epoch_t oldest_kept);
	/* Optional, for an OSD. The newest history that it knows, for free(). */
	mon_maps_t *(*recall)(void *owner);
	/* Optional, for an OSD. */
	void (*granted)(void *owner, const node_grants_t *grants);
	/* Optional, for an OSD's part in the tree. The second gets the welcome, and what is not
	 * named above. */
	void (*fill_ping)(void *owner, mon_ping_t *ping);
	void (*heard)(void *owner, const struct message *message);
	/* Optional. Every monitor that answered has refused the key, or is of another cluster. */
	void (*rejected)(void *owner, int error, const char *reason);
};

int mon_client_create(const struct mon_client_config *config, struct mon_client **created);
void mon_client_destroy(struct mon_client *client);

/* Tells it of a map from before a restart, which `recall` knows and whose monitors it asks too. */
void mon_client_remember(struct mon_client *client, const osdmap_t *map);

/* NULL before the first. */
const osdmap_t *mon_client_map(const struct mon_client *client);
const credential_t *mon_client_ticket(const struct mon_client *client, osd_id_t osd);
/* 0 before the first session; the same in every later one. */
uint64_t mon_client_instance(const struct mon_client *client);

/* Since when there has been no session, or 0 during one; and why, monitor by monitor. */
uint64_t mon_client_lost_since(const struct mon_client *client);
void mon_client_explain(const struct mon_client *client, struct error *reason);

/* From `rejected` until the next session. Commands then fail with -EKEYREJECTED. */
bool mon_client_is_rejected(const struct mon_client *client);

/* A further connection, on the data lane, to an OSD that is up or a known monitor; or NULL. */
struct connection *mon_client_dial(const struct mon_client *client, const gauge_end_t *daemon,
				   const struct connection_handlers *handlers, void *owner);

/* Dropped if there is no session. */
void mon_client_send(struct mon_client *client, enum message_type type, const void *body);

/* Now, rather than when it is next due. */
void mon_client_ping(struct mon_client *client);
/* During a session, takes maps that its leader has sent another way. Those that it has are skipped.
 */
void mon_client_take_maps(struct mon_client *client, const mon_maps_t *maps);

/* The caller's, and stays in place with its JSON until `done` or mon_client_cancel. */
struct mon_request {
	bytes_t json;
	void (*done)(struct mon_request *request, const mon_command_reply_t *reply);
	uint64_t tid;
	TAILQ_ENTRY(mon_request) link;
};

void mon_client_command(struct mon_client *client, struct mon_request *request);
void mon_client_cancel(struct mon_client *client, struct mon_request *request);
