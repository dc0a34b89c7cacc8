/* Every option, once. The table yields the struct, the parser and the reference page. */
#pragma once

#include "common/base/error.h"

/*
 * X(kind, name, effect, default, least, most, description). The effect is that of `config set`:
 * LIVE, RESTART, or FILE where it is refused. Kinds: `text`; `choice`, a text from the
 * '|'-separated list in `least`; `flag`; `count`; `size` in bytes; `time` in nanoseconds.
 */
/* clang-format off */
#define OPTIONS(X) \
	X(text, fsid, FILE, "", "", "", "The cluster's identity, a UUID.") \
	X(text, mon_host, FILE, "", "", "", "Addresses of monitors. One that answers is enough to find the rest.") \
	X(text, mon_host_file, FILE, "", "", "", "A file in which daemons keep the monitors' present addresses, for every process on their host to try too.") \
	X(text, keyring, FILE, "", "", "", "The file that holds this process's key.") \
	X(text, key, FILE, "", "", "", "A client's key itself, in place of a keyring.") \
	X(text, keyfile, FILE, "", "", "", "A file that holds only a client's key, in place of a keyring.") \
	X(choice, ms_mode, FILE, "secure", "secure|crc", "", "Whether connections to OSDs stay encrypted, or go on in checksummed plain frames once authenticated. If either end asks for `secure`, it is used.") \
	X(size, ms_eager_limit, FILE, "1M", "8K", "128M", "A daemon has larger messages announced, and takes them once it has memory for them. It is rounded down to a power of two.") \
	X(size, ms_send_buffer, FILE, "0", "0", "1G", "The kernel's buffer for sending on each socket, at most `net.core.wmem_max`. 0 lets the kernel tune it.") \
	X(size, ms_receive_buffer, FILE, "0", "0", "1G", "The kernel's buffer for receiving on each socket, at most `net.core.rmem_max`. 0 lets the kernel tune it.") \
	X(count, ms_dscp_control, FILE, "0", "0", "63", "The DSCP mark on leases, maps and reports.") \
	X(count, ms_dscp_client, FILE, "0", "0", "63", "The DSCP mark on requests, replies and replication.") \
	X(count, ms_dscp_recovery, FILE, "0", "0", "63", "The DSCP mark on recovery and other background work.") \
	X(count, ms_max_clients, FILE, "32768", "1", "1000000", "The connections from clients that a daemon keeps. Further ones are turned away.") \
	X(flag, ms_local_channel, FILE, "false", "", "", "Whether processes on one host talk through [shared memory](internals/channels.md), if both have it on. It is faster, and spends more CPU time on waiting.") \
	X(choice, io_backend, FILE, "auto", "auto|io_uring|epoll", "", "How a daemon waits for I/O. `auto` takes epoll where io_uring is forbidden.") \
	X(choice, log_level, LIVE, "info", "error|warn|info|debug", "", "How much a daemon logs.") \
	X(text, log_file, FILE, "", "", "", "Where a daemon logs, instead of standard error.") \
	X(size, log_max_size, LIVE, "64M", "64K", "1T", "The size at which `log_file` is renamed to end in `.1`, in place of the one before.") \
	X(text, pid_file, FILE, "", "", "", "Where a daemon writes its process id.") \
	X(text, fault_file, FILE, "", "", "", "Rules of injected network faults. Only a local cluster sets this.") \
	X(flag, log_to_stderr, FILE, "true", "", "", "Whether the client library says on standard error why a configuration, a connect or an operation failed or stalls.") \
	X(time, client_mount_timeout, FILE, "10s", "0", "1d", "How long a client tries to reach the monitors. 0 is for ever.") \
	X(time, rados_mon_op_timeout, FILE, "30s", "0", "1d", "How long a client waits for a monitor command. 0 is for ever.") \
	X(time, rados_osd_op_timeout, FILE, "0", "0", "1d", "How long a client waits for an operation. 0 is for as long as the monitors can be reached.") \
	X(flag, rados_full_try, FILE, "false", "", "", "Whether a write that has no room fails with `ENOSPC` or `EDQUOT` instead of waiting. The `tenure` tool sets it.") \
	X(text, mon_data, FILE, "", "", "", "A monitor's folder.") \
	X(text, mon_http_addr, FILE, "", "", "", "Where a monitor serves the dashboard and metrics, without authentication: HOST, HOST:PORT or `off`. Unset, it is 127.0.0.1:7380, or any port there if that one is taken.") \
	X(time, mon_election_timeout, RESTART, "1s", "50ms", "60s", "The silence after which monitors look for a new leader.") \
	X(time, mon_osd_down_out_interval, LIVE, "600s", "0", "30d", "How long an OSD is down before its data is placed elsewhere. 0 is never.") \
	X(time, mon_osd_report_timeout, LIVE, "10s", "1s", "1h", "The silence towards the monitors after which an OSD is marked down.") \
	X(time, mon_osd_boot_backoff_max, LIVE, "30s", "0", "1h", "The longest that an OSD which keeps being marked down is held back from rejoining.") \
	X(count, mon_min_osdmap_epochs, LIVE, "500", "1", "100000", "How many maps are kept even if no PG needs them.") \
	X(count, mon_max_pg_per_osd, LIVE, "5000", "1", "100000", "The most PG copies per OSD, on average, that a pool may bring about.") \
	X(count, mon_tree_fanout, RESTART, "16", "2", "256", "With more OSDs than this, maps and reports pass over a tree of OSDs, in which each node has so many children.") \
	X(time, mon_container_term, RESTART, "1s", "10ms", "1h", "How long background work keeps a container before it is shared out anew.") \
	X(text, public_addr, FILE, "", "", "", "The address that a daemon listens on and connects from. Without a port, an OSD takes any free one and a monitor 7300. By default a monitor takes its letter's place in `mon_host`.") \
	X(text, host, FILE, "", "", "", "An OSD's host, for placement. By default the machine's name.") \
	X(text, rack, FILE, "", "", "", "An OSD's rack, for placement.") \
	X(text, osd_data, FILE, "", "", "", "An OSD's folder.") \
	X(size, osd_size, FILE, "10G", "1M", "1024T", "The size of a new OSD's `block` file, which is sparse.") \
	X(size, osd_journal_size, FILE, "0", "0", "4G", "The size of a new OSD's journal. 0 chooses it from the store's size.") \
	X(size, osd_memory_target, RESTART, "1G", "1M", "1T", "The memory that an OSD spends on caches, buffers and its index.") \
	X(time, read_lease_interval, RESTART, "1s", "20ms", "60s", "How long a primary may serve reads after it asked its replicas.") \
	X(time, osd_heartbeat_grace, LIVE, "1750ms", "50ms", "600s", "The silence after which an OSD reports a peer.") \
	X(time, osd_slow_request_time, LIVE, "2s", "1ms", "1h", "How long a request takes before `tenure slow` lists it, and health warns.") \
	X(time, osd_disk_timeout, LIVE, "30s", "100ms", "1h", "How long one disk operation may take before the OSD stops.") \
	X(time, osd_scrub_interval, LIVE, "1d", "0", "365d", "How often a PG's copies are compared by version, size and xattrs. 0 is never.") \
	X(time, osd_deep_scrub_interval, LIVE, "7d", "0", "365d", "How often all of a PG's data and omap is read, verified and compared. 0 is never.") \
	X(flag, osd_scrub_auto_repair, LIVE, "true", "", "", "Whether a scrub repairs what it finds, or only reports it. Reads and recovery always repair.") \
	X(count, osd_min_pg_log_entries, LIVE, "250", "1", "10000", "The length of a clean PG's log.") \
	X(count, osd_max_pg_log_entries, LIVE, "10000", "1", "10000", "The length of a degraded PG's log, if that is longer. A copy that is further behind is backfilled.") \
	X(count, osd_async_recovery_min_cost, RESTART, "100", "0", "1000000", "How many writes or objects a copy must lack to catch up outside the acting set. 0 is never.") \
	X(count, osd_backfill_scan_max, LIVE, "512", "1", "4096", "How many objects a backfill compares at a time.") \
	X(count, osd_recovery_disk_ops, LIVE, "0", "0", "100000000", "The disk operations per second that an OSD offers to background work. 0 is to measure them.") \
	X(size, osd_recovery_disk_bytes, LIVE, "0", "0", "1T", "The disk bytes per second that an OSD offers to background work. 0 is to measure them.") \
	X(size, osd_recovery_network_bytes, LIVE, "0", "0", "1T", "The network bytes per second that an OSD offers to background work. 0 is to measure them.") \
	X(size, osd_recovery_memory, LIVE, "32M", "1M", "64G", "The buffers that an OSD offers to background work.") \
	X(count, osd_recovery_min_ops, LIVE, "100", "1", "100000000", "The operations per second that background work keeps on a busy OSD, and without a resource manager.") \
	X(size, osd_recovery_min_bytes, LIVE, "8M", "4K", "1T", "The bytes per second that background work keeps on a busy OSD, and without a resource manager.") \
	X(time, osd_recovery_client_latency, LIVE, "25ms", "0", "1h", "Background work yields while clients wait longer than this, and than three times as long as they do without it. 0 is never.") \
	X(time, osd_recovery_source_timeout, LIVE, "1s", "1ms", "1h", "How long recovery waits for a chunk before it turns to another copy.") \
	X(size, osd_recovery_max_chunk, RESTART, "1M", "4K", "16M", "The most data in one recovery message.")
/* clang-format on */

#define DEFAULT_CLUSTER_NAME "ceph"

typedef char option_text_t[1024];
typedef char option_choice_t[16];
typedef bool option_flag_t;
typedef uint64_t option_count_t, option_size_t, option_time_t;

enum {
#define X(kind, name, ...) OPTION_INDEX_##name,
	OPTIONS(X)
#undef X
	OPTION_TOTAL
};

/* A value stays until the same source or a later one of these gives another. */
enum option_source {
	SOURCE_FILE,
	SOURCE_ENVIRONMENT,
	SOURCE_PROGRAM
};

/* Plain data, which may be copied. */
struct options {
#define X(kind, name, ...) option_##kind##_t name;
	OPTIONS(X)
#undef X
	uint8_t sources[OPTION_TOTAL];
	bool given[OPTION_TOTAL]; /* by a file */
};

enum option_kind {
	OPTION_text,
	OPTION_choice,
	OPTION_flag,
	OPTION_count,
	OPTION_size,
	OPTION_time
};

enum option_effect {
	EFFECT_LIVE,
	EFFECT_RESTART,
	EFFECT_FILE
};

struct option_row {
	enum option_kind kind;
	enum option_effect effect;
	const char *name, *preset, *least, *most;
	size_t offset, size;
};

extern const struct option_row option_table[OPTION_TOTAL];

/* NULL for an unknown name, with an error that suggests the nearest. */
const struct option_row *option_find(const char *name, struct error *error);

void options_init(struct options *options);

/*
 * In a name, spaces, dashes and underscores are the same. Sizes and times take units; a bare time
 * is in seconds. Returns -ENOENT for an unknown name and -EINVAL for a bad value, changing nothing.
 */
int options_set(struct options *options, const char *name, const char *value, struct error *error);
int options_set_from(struct options *options, enum option_source source, const char *name,
		     const char *value, struct error *error);
/* Whether a name that is not ours looks like one of Ceph's, and not like a slip for one of ours. */
bool option_is_foreign(const char *name);
bool option_is_flag(const char *name);
/* Returns -ENOENT, or -ENAMETOOLONG if `size` is too small. Times are printed in seconds. */
int options_get(const struct options *options, const char *name, char *value, size_t size);

/*
 * Applies the sections [global], [TYPE] and [TYPE.ID] of an INI file for the entity `TYPE.ID`, the
 * later over the earlier. In values, $name is the entity and $dir the file's folder. A bad file
 * changes nothing.
 */
int options_read_file(struct options *options, const char *path, const char *entity,
		      struct error *error);

/*
 * The same for a file that may have been written for Ceph: it passes over whatever a client has no
 * use for. In values, $cluster is `cluster`.
 */
int options_read_client_file(struct options *options, const char *path, const char *entity,
			     const char *cluster, struct error *error);

int parse_size(const char *text, uint64_t *bytes);
int parse_time(const char *text, uint64_t *ns);
