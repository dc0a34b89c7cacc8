/* A random run: the seed draws a cluster, a workload and a mix of faults. */
#pragma once

#include "qa/sim/sim.h"

void chaos_run(struct sim *sim);
