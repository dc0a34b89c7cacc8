/*
 * The cluster of the targets that need one. Making it costs several times what an input does, so
 * inputs share it in turns. Each of its inputs is kept in the folder $FUZZ_HISTORY, if that is set,
 * and running those in order repeats a finding.
 */
#pragma once

#include "qa/sim/stage/stage.h"

/* The rest of a longer input is passed over: long stories come from the sharing. */
enum {
	MOST_INPUT_ITEMS = 6
};

/* Gives the cluster, and how many inputs it has had. */
struct stage *fuzz_cluster_take(const void *input, unsigned *turn);
/* Checks that the monitor lives, and ends a cluster that is used up or out of service. */
void fuzz_cluster_leave(void);
