/*
 * One simulated cluster: the shipped monitors, OSDs and clients as nodes of a simulated world, with
 * one pool. A random run (chaos.h) or a scenario (scenario.h) drives it. Any failure ends the
 * process, through `fail`.
 */
#pragma once

#include "common/map/placement.h"
#include "mon/inspect.h"
#include "osd/osd.h"
#include "qa/sim/checkers/consensus.h"
#include "qa/sim/cluster/snapshots.h"
#include "qa/sim/sim.h"

enum {
	MAX_NODES = 32,
	POOL_ID = 1
};
#define POOL_NAME "sim"
#define AMPLE_FREE_BYTES GIB(64)

enum node_kind {
	NODE_MON,
	NODE_OSD,
	NODE_CLIENT,
	NODE_OPERATOR, /* a client that no fault ever touches */
	NODE_KINDS
};

/* A bit for each node, by its index. */
typedef uint32_t node_set;

struct node {
	struct cluster *cluster;
	enum node_kind kind;
	int index, id; /* among all nodes; among those of its kind */
	char name[16];
	struct sim_machine *machine;
	struct options options;
	struct named_key key;
	bool formatted;
	bool has_bad_data; /* so fsck passes over its checksums */
	bool full_try;	   /* a client whose writes do not wait for room */
	unsigned decay_percent;
	epoch_t epoch_checked; /* of a monitor */

	/* NULL while it does not run. */
	struct sim_process *process;
	union {
		struct monitor *monitor;
		struct osd *osd;
		struct client *client;
	};
	struct sim_process *last_process; /* whose disk may still be hung */
	struct daemon_host host;
	struct sim_event retry; /* of a start that found the store still locked */
	bool paused, stopping, exiting;
	bool may_fail; /* its disk has misbehaved, so it is allowed to give up */
};

struct cluster_plan {
	unsigned mons, osds, osds_per_machine, clients;
	bool mons_beside_osds; /* on their machines */
	bool tls;
	unsigned pgs, size, min_size;
	unsigned first_pgs; /* if the pool starts with fewer, and is split */
	bool confirm_reads;
	unsigned objects, cell_bytes; /* without a size of cell, each object draws its own */
	struct options options;
};

struct cluster {
	struct sim *sim;
	struct cluster_plan plan;
	struct node nodes[MAX_NODES];
	unsigned node_count;
	node_set of_kind[NODE_KINDS];
	struct node *operator_node;
	addr_t mon_addrs[MAX_MONS];

	struct consensus_checker consensus;
	struct {
		osdmap_t **items; /* from epoch 1 */
		size_t count;
	} maps;
	struct pg_mapping *mappings; /* of each PG in the newest map */
	TAILQ_HEAD(, order) orders;
	struct workload *workload;
	struct watcher *watcher;
	struct coordination *coordination; /* or NULL */
	bool tampered;
	bool others_forfeit; /* as in sim_object, for any object that is not the workload's */
	uint64_t refusals;   /* answers of EIO */
	struct snapshots snapshots;

	/* Optional, for the driver. Follows each turn of a node, once the checkers have seen it. */
	void (*after_turn)(void *driver, struct node *node);
	void *driver;
};

/* Three monitors, three OSDs, two clients, default timers, and stores so small that they wrap. */
void cluster_plan_init(struct cluster_plan *plan);
/* Nothing runs yet but the operator. */
struct cluster *cluster_create(struct sim *sim, const struct cluster_plan *plan);
/* Starts these nodes, creates the pool and waits until it is clean. */
void cluster_boot(struct cluster *cluster, node_set nodes);
/* Fails if a node leaves anything open, or fsck finds anything. */
void cluster_destroy(struct cluster *cluster);

static inline node_set node_bit(const struct node *node)
{
	return (node_set)1 << node->index;
}

static inline struct node *first_node(struct cluster *cluster, node_set nodes)
{
	return nodes ? &cluster->nodes[__builtin_ctz(nodes)] : NULL;
}

#define FOR_EACH_NODE(each, cluster, set)                        \
	for (struct node *each = first_node(cluster, set); each; \
	     each = first_node(cluster, (set) & ~(2 * node_bit(each) - 1)))

/* All but the operator. */
node_set all_nodes(const struct cluster *cluster);
/* With all others on their machines. */
node_set with_neighbours(struct cluster *cluster, node_set nodes);
struct node *osd_node(struct cluster *cluster, osd_id_t osd);
/* The running monitor that leads in the highest term, or NULL. */
struct node *leading_monitor(struct cluster *cluster);

/* Each does nothing to a node that is already so. */
void node_start(struct node *node);
void node_stop(struct node *node);
void node_kill(struct node *node);
/* Kills every node on its machine. */
void node_power_off(struct node *node);
/* Kills an OSD, whose next start is on a new store. */
void node_wipe(struct node *node);
