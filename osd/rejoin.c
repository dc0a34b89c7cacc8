/*
 * An OSD that was marked down while it ran boots again only once it can reach the peers that it was
 * watching. Otherwise a host with a bad network would return, stall its PGs and leave, for ever.
 */
#include "common/base/log.h"
#include "osd/daemon.h"

#define REDIAL_NS MILLISECONDS(250)
#define PATIENCE_NS SECONDS(5)

enum {
	PROBE_BYTES = 10 << 10 /* more than a jumbo frame */
};

struct greeting {
	struct osd *osd;
	osd_id_t peer;
	enum lane lane;
	struct connection *connection;
	uint64_t dialled_ns;
	LIST_ENTRY(greeting) link;
};

static void drop(struct greeting *greeting)
{
	if (greeting->connection)
		connection_close(greeting->connection);
	LIST_REMOVE(greeting, link);
	free(greeting);
}

/* A handshake would not do: it passes over a path that drops only large packets. */
static void on_echoed(struct connection *connection, UNUSED struct message *message)
{
	struct greeting *greeting = connection_owner(connection);
	struct osd *osd = greeting->osd;

	drop(greeting);
	if (LIST_EMPTY(&osd->greetings))
		osd_announce(osd);
}

static void on_closed(struct connection *connection, UNUSED int error, const char *reason)
{
	struct greeting *greeting = connection_owner(connection);

	log_debug("stays down, since osd.%d cannot be reached: %s", greeting->peer, reason);
	greeting->connection = NULL;
}

void rejoin_begin(struct osd *osd)
{
	for (osd_id_t peer = 0; peer < (osd_id_t)osd->service.leases.pairs.count; peer++) {
		if (!osd->service.leases.pairs.items[peer].watched)
			continue;

		for (enum lane lane = 0; lane < LANES; lane++) {
			struct greeting *greeting = NEW(struct greeting);

			*greeting = (struct greeting){ .osd = osd, .peer = peer, .lane = lane };
			LIST_INSERT_HEAD(&osd->greetings, greeting, link);
		}
	}
}

static void dial(struct greeting *greeting, const credential_t *ticket)
{
	static const struct connection_handlers handlers = { .received = on_echoed,
							     .closed = on_closed };
	struct osd *osd = greeting->osd;
	struct chain data = { 0 };

	if (greeting->connection)
		connection_close(greeting->connection);
	greeting->connection = must(messenger_connect(
		osd->messenger, &osdmap_osd(osd->service.map, greeting->peer)->addr, greeting->lane,
		ticket, &handlers, greeting));
	if (chain_append_zeros(&data, PROBE_BYTES))
		out_of_memory();
	connection_send(greeting->connection, MSG_LINK_PROBE, &(link_probe_t){ greeting->lane },
			&data);
	chain_clear(&data);
}

bool rejoin_is_due(struct osd *osd)
{
	uint64_t now = io_now(osd->service.io);
	struct greeting *greeting, *next;
	bool due = true;

	LIST_FOREACH_SAFE(greeting, &osd->greetings, link, next) {
		const credential_t *ticket = mon_client_ticket(osd->mon, greeting->peer);

		if (!ticket || !osdmap_is_up(osd->service.map, greeting->peer)) {
			drop(greeting);
			continue;
		}
		due = false;
		if (greeting->dialled_ns &&
		    now - greeting->dialled_ns < (greeting->connection ? PATIENCE_NS : REDIAL_NS))
			continue;
		greeting->dialled_ns = now;
		dial(greeting, ticket);
	}
	return due;
}

void rejoin_destroy(struct osd *osd)
{
	struct greeting *greeting, *next;

	LIST_FOREACH_SAFE(greeting, &osd->greetings, link, next)
		drop(greeting);
}
