/*
 * Clients that watch, notify, lock and are fenced while the faults go on, on objects of their own.
 *
 * C1. A watch that lacks a notify when its sender is answered is over: no later poll succeeds.
 * C2. Once the fencer has read an object, its victim changes it no more.
 * C3. A lock has one holder, and neither taking nor releasing it runs twice.
 */
#pragma once

#include "qa/sim/cluster/cluster.h"

/* Sets `cluster->coordination`, for free(). The others do nothing without it. */
void coordination_begin(struct cluster *cluster, uint64_t pause_ns);
void coordination_client_ended(struct node *client);
/* In a healed cluster: waits for every answer, and makes the last checks. */
void coordination_settle(struct cluster *cluster, uint64_t limit_ns);
/* Fails the run unless this client may have been blocklisted. */
void coordination_check_refusal(const struct node *client);
