/* A monitor's insides, for checkers. All of it is borrowed until the monitor next runs. */
#pragma once

#include "common/map/osdmap.h"
#include "common/msg/tree_messages.h"
#include "mon/monitor.h"
#include "mon/raft/raft.h"

/* Its `role`, `log.ballot.term` and `commit`; raft_log_entry and raft_log_last read its `log`. */
const struct raft *monitor_raft(const struct monitor *monitor);

/*
 * The newest map that it knows to be committed, which is epoch 0 before the first. After a restart
 * it is an older one until the monitor hears from a leader, and so is `commit`.
 */
const osdmap_t *monitor_map(const struct monitor *monitor);
/* The oldest epoch that it keeps. */
epoch_t monitor_oldest_epoch(const struct monitor *monitor);
/* The encoded step to an epoch after the oldest; empty if it has none. */
bytes_t monitor_increment(const struct monitor *monitor, epoch_t epoch);
/* The sequence of the last report that this leader has taken from an OSD that is up. */
uint64_t monitor_last_report(const struct monitor *monitor, osd_id_t osd, enum report_kind kind);
