/* The stories that a random run is made of: faults with their aim, and what later undoes them. */
#pragma once

#include "qa/sim/cluster/faults.h"

/* A fault that is yet to come. */
struct cue {
	struct sim_event event;
	struct stage *stage;
	struct fault fault;
	TAILQ_ENTRY(cue) link;
};

struct stage {
	struct cluster *cluster;
	struct sim *sim;
	uint64_t failover_ns; /* about how long it takes to replace a silent primary */
	node_set readers;     /* the clients that never write */
	node_set writers;
	TAILQ_HEAD(, cue) cues;
};

struct episode {
	void (*begin)(struct stage *stage, struct node *victim);
	unsigned weight;
	unsigned victims; /* a bit for each kind of node that it suits */
};

extern const struct episode episodes[];
extern const unsigned episode_count;

struct node *stage_pick(struct stage *stage, node_set nodes);
/*
 * For a settled cluster with one PG. Its only whole copy dies during a backfill and is given up for
 * lost, which leaves the PG incomplete. Nothing is lost, as it returns when the cluster next
 * settles.
 */
void stage_misjudge_loss(struct stage *stage);
/* Drops the faults that are yet to come. */
void stage_clear(struct stage *stage);
