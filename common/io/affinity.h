/*
 * Some kernels, mostly those of virtual machines, pack threads that wake one another onto one core
 * while another idles. A loop that suffers from this moves itself to the idle core. It keeps to
 * that until it is quiet or starved there, and for ten seconds at most.
 */
#pragma once

#include <sched.h>
#include <stdio.h>

#include "common/base/util.h"

/* Shares of the last period, in percent. */
struct affinity_load {
	unsigned ran, waited; /* the loop's thread: on a core, and for one */
	/* Its core, and the idlest other that it may use. Both are 0 unless they are known. */
	unsigned own_idled, other_idled;
};

enum affinity_step {
	AFFINITY_STAY,
	AFFINITY_MOVE,
	AFFINITY_RELEASE,
};

enum affinity_step affinity_decide(struct affinity_load load);

/* Starts zeroed. All calls come from the loop's thread. */
struct affinity {
	uint64_t sampled_ns, due_ns, ran_ns, waited_ns, bound_ns;
	uint64_t *idle_ticks; /* of each core, if the thread was crowded at the last sample */
	bool is_bound;
	cpu_set_t allowed, bound; /* while it is bound */
};

/* For each turn. It is cheap between samples. */
void affinity_review(struct affinity *affinity, uint64_t now_ns);
/* From the text of /proc/stat: each core's idle time, in CPU_SETSIZE numbers for free(). */
uint64_t *affinity_idle_ticks(FILE *stat);
void affinity_bind(struct affinity *affinity, int core);
/* Gives the thread all its cores back. A new thread inherits them, so this comes before one starts.
 */
void affinity_release(struct affinity *affinity);
void affinity_destroy(struct affinity *affinity);
