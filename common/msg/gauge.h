/* Measures a link for an operator, on a connection of its own. For daemons only. */
#pragma once

#include "common/msg/messenger.h"

#define MAX_GAUGE_BYTES MIB(16)
#define MAX_GAUGE_NS SECONDS(10)
/* A run gives up after so long without an answer. */
#define GAUGE_PATIENCE_NS SECONDS(5)

/* Its owner fills in the first members, and zeroes the rest. */
struct link_gauge {
	struct io *io;
	/* Connects as this daemon. Returns NULL unless the target is a daemon of this cluster. */
	struct connection *(*connect)(struct link_gauge *gauge, const gauge_end_t *target,
				      const struct connection_handlers *handlers);

	struct connection *asker;
	struct gauge_run *run;
};

/*
 * Takes over the connection on which an administrator has sent this, and answers on it. Returns
 * false, having answered, if another run is under way.
 */
bool gauge_take_order(struct link_gauge *gauge, struct connection *connection,
		      const gauge_order_t *order);
/* Before its messenger is destroyed. */
void gauge_stop(struct link_gauge *gauge);

/* The other end's whole part. */
void gauge_answer(struct connection *connection, const struct message *probe);
