/* What the command line says, and the commands that act on it. Each returns its exit status. */
#pragma once

#include "client/rados/librados.h"
#include "common/base/options.h"

enum {
	EXIT_USAGE = 2
};

/* X(name, long form, short form, argument, description). */
/* clang-format off */
#define FLAGS(X) \
	X(MONS, "mons", 0, "N", "how many monitors: 1, 3 or 5 (3)") \
	X(OSDS, "osds", 0, "N", "how many OSDs (3); a larger number than before adds OSDs") \
	X(OSD_SIZE, "osd-size", 0, "SIZE", "the size of each OSD's sparse file (10G, or most of a STORE's file system)") \
	X(TOKEN, "token", 0, "FILE", "where the token is (standard input, or a prompt)") \
	X(DELAY, "delay", 0, "TIME", "how long a `delay` holds traffic back, each way (100ms)") \
	X(PGS, "pgs", 0, "N", "how many placement groups") \
	X(SIZE, "size", 0, "N", "how many copies of each object (3)") \
	X(DOMAIN, "failure-domain", 0, "KIND", "one copy per osd, host or rack (host)") \
	X(TASKS, "tasks", 0, "N", "how many tasks each DAG has (30)") \
	X(DAGS, "dags", 0, "N", "how many DAGs (1)") \
	X(MAX_OUT, "max-out", 0, "N", "the most children of a task (drawn from 1 to 5)") \
	X(ALPHA, "alpha", 0, "NUMBER", "a larger one gives fewer, wider layers (drawn from 0.5 to 1.5)") \
	X(BETA, "beta", 0, "NUMBER", "how much the layers' widths vary (drawn from 0 to 2)") \
	X(DISTRIBUTION, "distribution", 0, "KIND", "uniform or mixed tasks (uniform)") \
	X(METHOD, "method", 0, "NAME", "default, random, sjf, tetris, tetris-time, actor-critic, ppo, graph, mcts or spear") \
	X(WEIGHTS, "weights", 0, "FILE", "use these from `plan train`, not the shipped ones") \
	X(BUDGET, "budget", 0, "N", "the default method's work for each DAG, in millions of steps (11)") \
	X(EPISODES, "episodes", 0, "N", "how many DAGs to learn from (100000)") \
	X(SEED, "seed", 0, "N", "the same seed gives the same result (1)") \
	X(CHART, "chart", 0, "FILE", "draw the plan as a Gantt chart in SVG") \
	X(SNAP, "snap", 0, "NAME", "read the object as this snapshot has it") \
	X(DEEP, "deep", 0, NULL, "also read, verify and compare all data and omap") \
	X(WAIT, "wait", 0, NULL, "return only when it is done") \
	X(DEAD, "dead", 0, NULL, "vouch that the process is gone, so that nobody waits for its lease") \
	X(YES, "yes", 0, NULL, "confirm that data may be lost") \
	X(DRY_RUN, "dry-run", 0, NULL, "change nothing, and show what would move and for how long") \
	X(DETACH, "detach", 0, NULL, "return at once; `moves` shows the progress") \
	X(TIMEOUT, "timeout", 0, "SECONDS", "give up after this long; 0 is never") \
	X(TIME, "time", 0, "TIME", "how long each measurement takes (250ms)") \
	X(EXPIRE, "expire", 0, "SECONDS", "end the fence (3600) or the token (900) after this long") \
	X(OBJECT_SIZE, "object-size", 'b', "SIZE", "the size of each object (4M)") \
	X(DEPTH, "concurrent-ios", 't', "N", "how many requests are in flight (16)") \
	X(NO_CLEANUP, "no-cleanup", 0, NULL, "keep the objects, for `bench seq` and `bench rand`") \
	X(RUN_NAME, "run-name", 0, "NAME", "keep this run's objects apart from those of others") \
	X(WATCH, "watch", 'w', NULL, "show it again every second") \
	X(VERBOSE, "verbose", 'v', NULL, "print each name once it is stored") \
	X(JSON, "json", 0, NULL, "report in JSON") \
	X(CONF, "conf", 'c', "FILE", "the cluster's configuration ($TENURE_CONF, or /etc/tenure/tenure.conf)") \
	X(NAME, "name", 'n', "NAME", "act with the key of client.ID (client.admin)") \
	X(SET, "set", 0, "OPTION=VALUE", "set an option; may be repeated") \
	X(HELP, "help", 'h', NULL, "show this help") \
	X(VERSION, "version", 0, NULL, "show the version")
/* clang-format on */

enum flag {
#define X(name, ...) FLAG_##name,
	FLAGS(X)
#undef X
	FLAG_COUNT
};

struct setting {
	const char *name, *value;
};

struct settings {
	struct setting *items;
	size_t count;
};

struct invocation {
	char **operands;	       /* those after the command's words; NULL follows the last */
	const char *flags[FLAG_COUNT]; /* NULL if absent, "" if it takes no argument */
	struct settings settings;      /* valid names and values */

	/* Opened before a command runs if its row asks for them, and closed after it. */
	rados_t cluster;
	rados_ioctx_t pool;
};

typedef int command_fn(struct invocation *call);

command_fn cluster_up, cluster_start, cluster_down, cluster_fault;
command_fn cluster_rebuild;
command_fn host_init, host_token, host_join, host_ls, host_start, host_stop, host_replace, host_rm;
command_fn host_rebuild;
command_fn mon_ls, mon_rm, mon_rebuild, mon_backup, mon_restore, mon_recover, mon_resume;
command_fn config_ls, config_get, config_set, config_rm;
command_fn pool_create, pool_ls, pool_get, pool_set, pool_rm, pool_dump, pool_restore;
command_fn pool_set_quota, pool_get_quota;
command_fn object_put, object_get, object_ls, object_stat, object_rm;
command_fn folder_import, folder_export;
command_fn run_program, show_manual, show_completion;
command_fn plan_generate, plan_train, plan_solve, plan_compare;
command_fn snap_create, snap_ls, snap_rm, snap_rollback;
command_fn bench_write, bench_sequential, bench_random, bench_cleanup;
command_fn show_log, show_slow, show_why, show_osd_space;
command_fn show_status, show_health, show_space, wait_clean;
command_fn osd_dump, osd_tree, osd_map, osd_down, osd_out, osd_in, osd_lost;
command_fn auth_create, auth_ls, auth_get, auth_caps, auth_rotate, auth_rm;
command_fn osd_reweight, osd_set, osd_unset, osd_ok_to_stop, osd_safe_to_destroy, osd_replace,
	osd_rm;
command_fn osd_drain, balance, osd_clear_exceptions, show_moves;
command_fn bench_net;
command_fn blocklist_add, blocklist_rm, blocklist_ls, blocklist_clear;
command_fn pg_dump, pg_query, pg_list_unfound, pg_mark_unfound_lost;
command_fn pool_scrub, pg_scrub, pg_list_damaged;
command_fn sched_queues, sched_apps, sched_containers, sched_history, sched_show_config;
command_fn sched_set, sched_rm, sched_load, sched_reset, recovery_status;

#define SYSTEM_CONF_DIR "/etc/tenure"
const char *conf_path(const struct invocation *call);

/* Has the open pool read at a snapshot. */
int snap_read_at(struct invocation *call, const char *name);

/* These say what is wrong, and return EXIT_USAGE. A NULL text leaves the result as it is. */
int read_number(const char *what, const char *text, int least, int most, int *number);
int read_time(const char *what, const char *text, uint64_t *ns);
/* Adds --osd-size to the settings. */
int read_osd_size(struct invocation *call);
int require_yes(const struct invocation *call, const char *consequence);
