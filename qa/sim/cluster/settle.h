/* How every run ends. */
#pragma once

#include "qa/sim/cluster/cluster.h"

/*
 * Ends the faults and the load, and demands that every request is answered, that every PG becomes
 * clean, with equal copies and no strays, and that the histories, with a last read of each object,
 * are linearizable.
 */
void cluster_settle(struct cluster *cluster);
/* Where data may be gone: a PG may instead say that it is down or has unfound objects. */
void cluster_settle_or_stick(struct cluster *cluster);
