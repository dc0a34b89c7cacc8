/* Watches the monitors: checks Raft's safety, and keeps every map that they commit. */
#pragma once

#include <stdio.h>

#include "qa/sim/cluster/cluster.h"

void maps_watch_monitor(struct node *node);
void maps_free(struct cluster *cluster);

/* The newest that any monitor has committed; epoch 0 before the first. */
const osdmap_t *newest_map(const struct cluster *cluster);
const osdmap_t *map_at(const struct cluster *cluster, epoch_t epoch);
const struct pg_mapping *newest_mapping(const struct cluster *cluster, uint32_t seed);
struct pg_mapping mapping_in(const osdmap_t *map, uint32_t seed);
void print_mapping(FILE *out, const struct pg_mapping *mapping);
node_set nodes_of(const struct osd_set *osds);
