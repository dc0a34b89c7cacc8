/*
 * A client of the cluster over a `struct io`: it follows the map, sends each request to its PG's
 * primary and resends it until it is answered. It belongs to the io's thread. Callbacks come from
 * the loop, never from inside these calls, and may call anything here but client_destroy.
 */
#pragma once

#include "client/request.h"
#include "common/map/mon_client.h"

struct client;

/* With no monitor for this long, a request that has waited as long is given up. */
#define CLIENT_PATIENCE_NS SECONDS(60)
#define CLIENT_SLOW_NS SECONDS(5)

struct client_config {
	struct io *io;
	const struct handshake_ops *handshake; /* NULL for TLS */
	bool secure;
	struct messenger_settings settings;
	addr_list_t mons; /* copied */
	struct named_key key;
	guid_t fsid;		/* or zero for any */
	uint64_t op_timeout_ns; /* or 0 */

	/* These are all optional. */
	void *owner;
	void (*caught_up)(void *owner); /* it has the leader's newest map */
	void (*rejected)(void *owner, int error, const char *reason);
	void (*gave_up)(void *owner, const char *reason); /* requests are failing with -ETIMEDOUT */
	void (*slow)(void *owner, const char *reason);	  /* one has waited for CLIENT_SLOW_NS */
};

int client_create(const struct client_config *config, struct client **created, struct error *error);
/* Forgets the requests in flight without calling them, so free those afterwards. */
void client_destroy(struct client *client);

/* For the map, the instance and monitor commands. */
struct mon_client *client_monitor(const struct client *client);
void client_set_op_timeout(struct client *client, uint64_t timeout_ns);
/* What it tells each leading monitor about itself, or NULL. The JSON is taken, for free(). */
const char *client_service(const struct client *client);
void client_set_service(struct client *client, char *json);
/* That timeout, or without one the patience. */
uint64_t client_patience(const struct client *client);

/*
 * Returns 0, and `done` follows; or -ENOMEM. Requests for one object take effect in the order
 * given. One may be submitted before there is a map, or before the map has its pool.
 */
int client_submit(struct client *client, struct request *request);
/* `done` is not called, and its memory is not touched again. A write may still happen. */
void client_cancel(struct client *client, struct request *request);
