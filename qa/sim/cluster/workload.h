/* Sends the clients' requests, and keeps each object's history for the checker. */
#pragma once

#include "qa/sim/cluster/cluster.h"
#include "qa/sim/cluster/requests.h"

/* How a client keeps busy by itself. */
struct habits {
	uint64_t pause_ns; /* between bursts, at most; 0 if it sends nothing unasked */
	unsigned write_percent, list_percent;
	unsigned hot_objects; /* the first so many get most requests */
};

struct workload *workload_create(struct cluster *cluster);
void workload_destroy(struct workload *workload);
void workload_client_started(struct node *client);
/* What it had in flight stays unanswered. */
void workload_client_ended(struct node *client);
/* Each start of a client takes one of a limited number of sessions. */
bool workload_has_spare_sessions(const struct cluster *cluster);

struct sim_object *workload_object(struct cluster *cluster, unsigned index);
void workload_set_habits(struct node *client, struct habits habits);
/* Has each client that has habits send its next burst now, as far as it can to this PG. */
void workload_provoke(struct cluster *cluster, uint32_t pg_seed);
void workload_send(struct node *client, struct sim_object *object, struct model_request request);
/* The operator removes the object by other means. Returns the place of that in its history. */
size_t workload_begin_removal(struct cluster *cluster, struct sim_object *object);

/* The operator has ordered a pool snapshot, which each object takes at some time from now on. */
void workload_begin_snapshot(struct cluster *cluster, unsigned id);

/* The most bytes that one request so far carries, and can read. */
uint64_t workload_largest_request(const struct cluster *cluster);
uint64_t workload_largest_read(const struct cluster *cluster);
/* How long the oldest request of these clients has waited; 0 only if there is none. */
uint64_t workload_longest_wait(struct cluster *cluster, node_set clients);
/* Runs until all are answered. Fails the run, naming one, if they are not. */
void workload_await(struct cluster *cluster, uint64_t limit_ns);
/* Fails the run unless every object's history is linearizable. */
void workload_check(struct cluster *cluster);
