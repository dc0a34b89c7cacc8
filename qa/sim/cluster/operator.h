/* Commands to the monitors and to PGs, sent as the `tenure` tool would. */
#pragma once

#include <jansson.h>

#include "qa/sim/cluster/cluster.h"

/* These send and do not wait. The run fails if the command is refused. They take the JSON. */
void operator_order(struct cluster *cluster, json_t *command);
void operator_set_pool(struct cluster *cluster, const char *setting, unsigned value);
/* `how` is down, out or in. */
void operator_mark(struct cluster *cluster, const char *how, const struct node *osd);
/* As operator_order, for a command that the cluster's state may not allow. */
void operator_try(struct cluster *cluster, json_t *command);
/* Runs until every order is answered. */
void operator_await(struct cluster *cluster);

/* These run until the answer comes, and return it for json_decref; or NULL if it does not. */
json_t *operator_ask(struct cluster *cluster, const char *prefix, uint64_t limit_ns);
json_t *operator_ask_pg(struct cluster *cluster, uint32_t seed, json_t *command, uint64_t limit_ns);

void operator_free(struct cluster *cluster);
