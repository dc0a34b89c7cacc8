/* How every run ends. */
#pragma once

#include "qa/sim/cluster/cluster.h"

/*
 * Ends the faults and the load, and demands that every request is answered, that every PG becomes
 * clean, with equal copies and no strays, and that the histories, with a last read of each object,
 * are linearizable.
 */
void cluster_settle(struct cluster *cluster);
