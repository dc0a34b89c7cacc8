/*
 * The running daemons of a local cluster. They are known by their command lines, since a pid file
 * may be missing, or name a zombie or a process that has since been given the same number.
 */
#pragma once

#include "client/cli/local.h"

/* For each of the cluster's daemons, a pidfd or -1. */
struct processes {
	int pidfds[MAX_LOCAL_DAEMONS];
};

int processes_find(const struct local_cluster *cluster, struct processes *processes);
void processes_release(struct processes *processes);

#define STOP_PATIENCE_NS SECONDS(10)

int processes_stop_one(const struct local_cluster *cluster, const struct local_daemon *daemon);
/* Stops the OSDs, then the monitors, and waits. One that outstays `patience_ns` is killed. */
int processes_stop(const struct local_cluster *cluster, uint64_t patience_ns);

/* Where this tool is, and so the daemons. Says why it failed, and returns an exit status. */
int folder_of_programs(char folder[PATH_MAX]);
