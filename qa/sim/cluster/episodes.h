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
	/*
	 * In a reckless run stores are wiped at any time, so data may be destroyed. One OSD may
	 * also be marked lost; as min_size then stays above 1, that never writes off a whole
	 * interval.
	 */
	bool reckless;
	node_set doomed;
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
/* For a primary that backfills: its cursor runs ahead of removals, which then die with it. */
void stage_outrun_writes(struct stage *stage, struct node *victim);
/* Soon gives the pool more PGs, if it began with fewer than planned. */
void stage_split(struct stage *stage);
/* For a reckless run: wipes a store, or marks the doomed OSD lost. */
void stage_destroy(struct stage *stage);
/* Drops the faults that are yet to come. */
void stage_clear(struct stage *stage);
