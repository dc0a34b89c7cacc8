/*
 * Watches and notifies at the primary. A watcher keeps one poll here, which is answered with the
 * next notify, and its next poll proves that the answer came. All of this is dropped with the
 * interval, and built again from the object's record and the clients' resends.
 *
 * A notify ends only when each watcher has received it or is durably out of the record. So a
 * watcher that misses one finds its watch gone, at this primary or at any later one.
 */
#pragma once

#include "osd/ops/request.h"

/*
 * The request has run, and what it saw is stable, so an object's states come here in their order.
 * Returns true if the reply is left to this module.
 */
bool watches_take(struct request *request);
/* Ends the watches of clients that the map blocklists. */
void watches_follow_map(struct pg *pg);
void watches_drop_all(struct pg *pg);
