/*
 * Looks inside the OSDs after each of their turns, and fails the run as soon as an invariant of
 * doc/testing-simulator.md is broken. Its sources see the OSD's structs, so they cannot include the
 * client's, which has some of the same names.
 */
#pragma once

#include "qa/sim/cluster/cluster.h"

struct watcher *watcher_create(struct cluster *cluster);
void watcher_destroy(struct watcher *watcher);

void watcher_osd_started(struct node *node);
/* Its process is destroyed. */
void watcher_osd_ended(struct node *node);
void watcher_check_osd(struct node *node);
void watcher_check_map(struct cluster *cluster);
void watcher_check_trimming(struct cluster *cluster, epoch_t oldest_kept);
/* For a cluster at rest: whether old maps and delivered messages are let go. If not, says why. */
bool watcher_sees_memory_released(struct cluster *cluster, struct error *why);
/* A clock has stood still, so from now on leases prove nothing. */
void watcher_distrust_clocks(struct cluster *cluster);

/* A reply as its client got it. */
struct observed_answer {
	epoch_t epoch; /* of the client's map */
	uint32_t pg_seed;
	bytes_t object;
	request_id_t request;
	bool writes;
	int result;
	uint64_t version;
};
void watcher_check_answer(struct cluster *cluster, const struct observed_answer *answer);
uint64_t watcher_writes_answered(const struct cluster *cluster);
/* Whether every PG has long been clean, so that any one store can go without loss. */
bool watcher_can_spare_a_store(struct cluster *cluster);
