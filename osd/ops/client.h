/* A client's connection to this OSD, and the budget that its requests draw on. */
#pragma once

#include "osd/ops/pg.h"

/* A request that cannot start keeps credit that another client wants for so long. */
enum {
	STUCK_SECONDS = 3
};

struct client {
	struct pg_service *service;
	struct connection *connection; /* NULL once closed; it is freed with its last request */
	uint64_t instance;
	uint32_t requests, holds;
	uint64_t omap_bytes; /* what its queries under way may come to */
	bool paused;
	uint64_t paused_ns;
	LIST_ENTRY(client) link;
};

struct client *client_adopt(struct pg_service *service, struct connection *connection);
void client_note_closed(struct client *client);
/* The client dials again, and resends. */
void client_close(struct client *client);
void clients_destroy(struct pg_service *service);

/* Keeps it for a later reply, without drawing on its budget. */
struct client *client_hold(struct client *client);
void client_release(struct client *client);
/* For the requests that the OSD makes of itself. It is instance 0, and they have tid 0. */
struct client *client_own(struct pg_service *service);

/* What a request costs in memory. */
uint64_t client_cost(const osd_op_t *op, uint32_t data_length);

/* A client with too many requests here is not read from. Their bytes are bounded by credit. */
void client_charge(struct client *client, uint64_t cost);
void client_refund(struct client *client, uint64_t cost);
/* Closes those that have long been paused. */
void clients_expire(struct pg_service *service);

/* The size of a query's answer is not known until it comes, so its worst case is counted. */
uint64_t client_charge_query(struct client *client, const struct store_object *object,
			     const struct store_query *query);
void client_refund_queries(struct client *client, uint64_t bytes);

/* Whether it has taken enough of its replies to be given more data. */
bool client_keeps_up(const struct client *client);
void client_reply(struct client *client, const osd_op_t *op, osd_op_reply_t reply,
		  const struct chain *data);
