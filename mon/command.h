/* The commands: JSON in and out, from one table. Pure. */
#pragma once

#include <jansson.h>

#include "mon/chronicle.h"
#include "mon/detector.h"
#include "mon/pg_table.h"
#include "mon/raft/raft.h"
#include "mon/resource_manager.h"
#include "mon/restore.h"

enum {
	MAX_COMMAND_BYTES = 256 << 10,
	MAX_JSON_DEPTH = 16
};

/* For json_decref, or NULL. Its length must be bounded already. */
json_t *json_from_peer(bytes_t text, struct error *error);

/* What the leader knows. */
struct cluster_view {
	const struct options *options;
	const struct raft *raft;
	const struct state *state;
	const struct pg_table *pgs;
	struct detector *detector;
	uint64_t now_ns, wall_clock_ns;
	json_t *services; /* what the clients have registered */
	const struct resource_manager *manager;
	const struct chronicle *chronicle;
	const char *dashboard_url;  /* or NULL */
	const key_record_t *caller; /* in the state's table; without one, nothing is allowed */
	secret_t fresh;		    /* random, for new keys */
	struct restore *restore;
	const secret_t *monitors_key;
};

struct command {
	const struct command_kind *kind; /* NULL if it names none */
	json_t *arguments;
	int result;
	struct error status; /* for people, on success too */
	json_t *output;
	key_record_list_t *key_edits; /* that it proposes, if any */
	const raft_member_t *removes; /* the monitor that it proposes to remove, if any */
	bool is_routine;	      /* programs run it all the time, so it would crowd the log */
	void *kept;		      /* memory that its draft borrows, for free() */
	sched_config_t *queues;	      /* the configuration that it proposes, if any */
};

/* A command that is refused here has its result and status already, and running it does nothing. */
void command_parse(struct command *command, bytes_t json);
/* Or the queues: either goes through Raft. */
bool command_changes_map(const struct command *command);
/*
 * Checks the caller's capabilities first. A command that changes the map needs an empty draft, and
 * leaves it so if it fails.
 */
void command_run(struct command *command, const struct cluster_view *view, struct draft *draft);
void command_free(struct command *command);

/* The handlers that only read, in report.c and health.c. */
json_t *report_status(const struct cluster_view *view);
json_t *report_health(const struct cluster_view *view);
json_t *report_osds(const struct cluster_view *view);
/* In UTC, as ISO 8601 has it. Empty for 0. */
struct stamp_text {
	char text[32];
};
struct stamp_text report_stamp(uint64_t wall_clock_ns);

json_t *report_pgs(const struct cluster_view *view);
json_t *report_pool(const pool_info_t *pool);
json_t *report_applications(const pool_info_t *pool);
json_t *report_version(const struct cluster_view *view);
json_t *report_fsid(const struct cluster_view *view);
json_t *report_totals(const struct cluster_view *view);
json_t *report_space(const struct cluster_view *view);
json_t *report_osd_ids(const struct cluster_view *view);
json_t *report_one_osd(const struct cluster_view *view, const osd_info_t *info);
json_t *report_osd_space(const struct cluster_view *view);
/* All that the dashboard and the metrics show. */
json_t *report_overview(const struct cluster_view *view);
json_t *report_tree(const struct cluster_view *view);
json_t *report_services(const struct cluster_view *view);

/* Indexed by `enum failure_domain`. */
extern const char *const failure_domain_names[DOMAIN_OSD + 1];
