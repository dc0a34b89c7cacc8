/* A monitor's end of `bench net`. */
#include <stdio.h>

#include "mon/internal.h"

/* A monitor writes its own ticket. No session can be opened with it, as it names no OSD. */
static struct connection *connect_to_osd(struct monitor *monitor, osd_id_t osd,
					 const struct connection_handlers *handlers)
{
	const osdmap_t *map = monitor->state.map;
	identity_t identity = { .entity = bytes_of_string("mon."),
				.capabilities = CAP_REPLICATE,
				.generation = map->cluster.ticket_generation };
	struct builder encoded = { 0 };
	credential_t ticket = { .identity = must_encode(&identity_codec, &identity, &encoded) };
	struct connection *connection = NULL;
	char entity[ENTITY_NAME_SIZE];

	snprintf(entity, sizeof(entity), "osd.%d", osd);

	const secret_t *secret = state_key(&monitor->state, bytes_of_string(entity));

	if (secret && osdmap_is_up(map, osd) && !ticket_key(secret, ticket.identity, &ticket.key))
		connection =
			messenger_connect(monitor->quorum.messenger, &osdmap_osd(map, osd)->addr,
					  LANE_DATA, &ticket, handlers, &monitor->gauge);
	builder_free(&encoded);
	return connection;
}

struct connection *link_gauge_connect(struct link_gauge *gauge, const gauge_end_t *target,
				      const struct connection_handlers *handlers)
{
	struct monitor *monitor = container_of(gauge, struct monitor, gauge);

	if (target->osd != NO_OSD)
		return connect_to_osd(monitor, target->osd, handlers);
	if (addr_is_listed(monitor->state.map->cluster.mons, &target->monitor))
		return quorum_connect(&monitor->quorum, &target->monitor, handlers, gauge);
	return NULL;
}
