#include "osd/ops/client.h"

#include "common/base/object_key.h"

/* Above the library's window, so it only binds a client that ignores that. */
enum {
	MAX_CLIENT_REQUESTS = 4096
};

/* Values can be larger still, but to count on that would leave room for only a few lookups. */
enum {
	LARGE_VALUE_BYTES = 1 << 20
};

struct client *client_adopt(struct pg_service *service, struct connection *connection)
{
	struct client *client = NEW(struct client);

	client->service = service;
	client->connection = connection;
	client->instance = connection_identity(connection)->instance;
	LIST_INSERT_HEAD(&service->clients, client, link);
	return client;
}

static void settle(struct client *client)
{
	if (client->connection && client->paused != (client->requests >= MAX_CLIENT_REQUESTS)) {
		client->paused = !client->paused;
		client->paused_ns = io_now(client->service->io);
		connection_pause(client->connection, client->paused);
	} else if (!client->connection && !client->requests && !client->holds) {
		LIST_REMOVE(client, link);
		free(client);
	}
}

void client_note_closed(struct client *client)
{
	client->connection = NULL;
	settle(client);
}

void client_close(struct client *client)
{
	if (client->connection)
		connection_close(client->connection);
	client_note_closed(client);
}

uint64_t client_charge_query(struct client *client, const struct store_object *object,
			     const struct store_query *query)
{
	uint64_t bytes = MIN(object->omap_bytes, query->max_bytes);

	if (query->kind == STORE_OMAP_GET)
		bytes = MIN(bytes, (uint64_t)query->wanted.count * LARGE_VALUE_BYTES);
	client->omap_bytes += bytes;
	return bytes;
}

static bool may_query(const struct client *client)
{
	return client->omap_bytes < client->service->options->osd_memory_target / 8;
}

void client_refund_queries(struct client *client, uint64_t bytes)
{
	if (bytes && !may_query(client))
		io_defer(client->service->io, &client->service->unblock);
	client->omap_bytes -= bytes;
}

bool client_keeps_up(const struct client *client)
{
	return may_query(client) && connection_has_room(client->connection);
}

struct client *client_hold(struct client *client)
{
	client->holds++;
	return client;
}

void client_release(struct client *client)
{
	client->holds--;
	settle(client);
}

struct client *client_own(struct pg_service *service)
{
	if (!service->own_client) {
		service->own_client = client_hold(NEW(struct client));
		service->own_client->service = service;
		LIST_INSERT_HEAD(&service->clients, service->own_client, link);
	}
	return service->own_client;
}

void clients_destroy(struct pg_service *service)
{
	struct client *client, *next;

	LIST_FOREACH_SAFE(client, &service->clients, link, next)
		free(client);
}

uint64_t client_cost(const osd_op_t *op, uint32_t data_length)
{
	enum {
		STEP_OVERHEAD = 512
	};
	uint64_t cost = (uint64_t)data_length + op->object.length + STEP_OVERHEAD +
			op->snap.snaps.count * sizeof(uint64_t);

	FOR_EACH(step, op->steps) {
		cost += (uint64_t)STEP_OVERHEAD + step->key.length + step->value.length;
		if (step->code == STEP_WRITE_SAME)
			cost += MIN(step->length, MAX_OBJECT_BYTES);
		FOR_EACH(pair, step->pairs)
			cost += sizeof(*pair) + pair->key.length + pair->value.length;
	}
	return cost;
}

void client_charge(struct client *client, uint64_t cost)
{
	client->requests++;
	client->service->request_bytes += cost;
	settle(client);
}

void client_refund(struct client *client, uint64_t cost)
{
	client->requests--;
	client->service->request_bytes -= cost;
	settle(client);
}

void clients_expire(struct pg_service *service)
{
	struct client *client, *next;

	/* A resend that lay unread for long could outlive its answer. */
	LIST_FOREACH_SAFE(client, &service->clients, link, next)
		if (client->paused && client->connection &&
		    io_now(service->io) - client->paused_ns > RESULT_RETENTION_NS / 4)
			client_close(client);
}

void client_reply(struct client *client, const osd_op_t *op, osd_op_reply_t reply,
		  const struct chain *data)
{
	reply.tid = op->tid;
	reply.attempt = op->attempt;
	if (client->connection)
		connection_send(client->connection, MSG_OSD_OP_REPLY, &reply, data);
}
