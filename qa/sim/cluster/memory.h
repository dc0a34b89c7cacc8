/* What an OSD holds for others: requests, held messages, replies and its sessions' logs. */
#pragma once

#include "qa/sim/cluster/cluster.h"

/* After each turn. Fails the run if any of them is over its bound. */
void memory_check(const struct node *node);
/* The credit that clients have, and the replies that they have yet to take. */
uint64_t memory_for_clients(const struct node *node);
/* The credit that other OSDs have, but for the control lane, which is never at rest. */
uint64_t memory_for_peers(const struct node *node);
