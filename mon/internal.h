/*
 * What the monitor's shell shares: monitor.c follows Raft, sessions.c speaks to clients and OSDs,
 * and leader.c turns what they ask for into changes. Events only take note and defer `step`.
 */
#pragma once

#include "common/msg/gauge.h"
#include "mon/blocklist.h"
#include "mon/command.h"
#include "mon/monitor.h"
#include "mon/planner.h"
#include "mon/prober.h"
#include "mon/quorum.h"
#include "mon/tree_root.h"

struct session;

struct monitor {
	struct io *io;
	const struct options *options;
	struct daemon_host *host;
	struct awake_clock clock;
	struct io_timer tick;
	struct io_task step;
	struct io_timer more_scheduling;
	uint64_t stop_by_ns; /* 0 until it is asked to stop */
	bool ready, has_started, exited;

	struct quorum quorum;
	struct state state;
	uint64_t applied, roster_index;
	uint32_t settings_digest;
	uint64_t log_bytes;	/* applied since the snapshot */
	uint64_t generation_ns; /* when it saw the ticket generation begin */

	TAILQ_HEAD(, session) sessions, busy_sessions;
	uint64_t ordinary_sessions; /* of clients that are not administrators */
	uint64_t service_bytes;	    /* that they have registered */
	struct prober prober;
	struct planner planner;
	const char *dashboard_url;
	struct link_gauge gauge;
	struct leader *leader;	/* NULL unless it leads */
	struct leader *retired; /* what is left of the last, while its jobs are being freed */
	struct io_timer draining;
};

/* What one OSD has asked for, or what is proved of it, and no draft has taken up yet. */
struct osd_wishes {
	epoch_t known_since; /* the first epoch with its present key that this leader saw */
	epoch_t dead;	     /* the up_from of an incarnation that is */
	osd_boot_t *boot;
	struct session *session; /* that it last reported on, while that is open */
	struct {
		osd_alive_t **items;
		uint32_t count;
	} alive;
};

/* Lives for one term. None of it is stored: OSDs repeat themselves to a new leader. */
struct leader {
	struct monitor *monitor;
	uint64_t term;
	uint64_t proposed; /* the index of its last change; it drafts on committed maps only */
	uint64_t swept_ns;
	struct detector detector;
	struct pg_table pgs;
	struct chronicle chronicle;
	struct blocklist_deadlines blocklist;
	struct resource_manager manager;
	struct tree_root tree;
	struct restore restore;
	addr_t voters[MAX_MONS]; /* for a draft to borrow */
	struct {
		struct osd_wishes *items; /* indexed by id */
		uint32_t count;
	} osds;
};

struct leader *leader_create(struct monitor *monitor);
/* Its jobs may be too many for one turn, so later turns free them, or else the second call. */
void leader_destroy(struct leader *leader);
void leader_free_retired(struct monitor *monitor);
void leader_follow_map(struct leader *leader);
/* An OSD with a new key needs new tickets. */
void leader_follow_keys(struct leader *leader, key_record_list_t edits);
struct cluster_view leader_view(struct leader *leader);
void leader_tick(struct leader *leader);
void leader_osd_arrived(struct leader *leader, osd_id_t osd);
void leader_osd_left(struct leader *leader, osd_id_t osd);
void leader_found_dead(struct leader *leader, incarnation_t who);
/* Returns -EINVAL for a message that no OSD should send. */
int leader_receive(struct leader *leader, osd_id_t osd, const struct message *message,
		   struct error *error);
/* Proposes whatever is due, unless a change is still being committed. */
void leader_decide(struct leader *leader);
/* Runs the scheduler for a short while, and sends what it has granted. */
void leader_schedule(struct leader *leader);
/* Returns the answer, for free(); or NULL if the command must be offered again after a commit. */
mon_command_reply_t *leader_run_command(struct leader *leader, request_id_t request,
					const key_record_t *caller, struct command *command);

/* For another monitor's web server. */
void overview_answer(struct monitor *monitor, struct connection *connection);
struct connection *link_gauge_connect(struct link_gauge *gauge, const gauge_end_t *target,
				      const struct connection_handlers *handlers);

void sessions_accept(void *owner, struct connection *connection);
/* Answers, and sends maps, as far as is possible now. */
void sessions_serve(struct monitor *monitor);
/* Drops it if the OSD has no session, or takes nothing. */
void sessions_send_grants(struct monitor *monitor, osd_id_t osd, const node_grants_t *grants);
void sessions_follow_map(struct monitor *monitor);
void sessions_tick(struct monitor *monitor);
/* A list of what the sessions have registered, for json_decref. */
json_t *sessions_services(const struct monitor *monitor);
/* Closes those that a leader welcomed, or else all. */
void sessions_close(struct monitor *monitor, bool all);
