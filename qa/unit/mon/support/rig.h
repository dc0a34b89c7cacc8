/* Whole monitors in the simulator, with parties that have a real session and a scripted mind. */
#pragma once

#include <jansson.h>

#include "common/map/mon_client.h"
#include "mon/inspect.h"
#include "qa/sim/sim.h"

enum {
	NO_RANK = -1,
	RIG_PARTIES = 16
};

struct rig_monitor {
	struct sim_machine *machine;
	struct sim_process *process;
	struct monitor *monitor; /* NULL unless it runs */
	struct daemon_host host;
	bool exited, failed;
};

struct party {
	struct rig *rig;
	struct sim_process *process;
	struct messenger *messenger;
	struct mon_client *client; /* NULL once it is killed */
	struct io_file *store;	   /* an OSD's, which it holds locked */
	osd_boot_t boot;
	bool caught_up, rejected;
	unsigned sessions, maps;
	epoch_t first_epoch;

	struct mon_request request;
	bool answered;
	int result;
	json_t *output;
};

struct rig {
	struct sim *sim;
	struct options options;
	struct error error; /* of the last start */
	bytes_t backup;	    /* for the next mkfs to restore, if any */
	int count;
	addr_t addrs[MAX_MONS];
	struct rig_monitor monitors[MAX_MONS];
	struct party parties[RIG_PARTIES];
	int party_count;
};

/* Runs the simulator until the condition holds, and fails if it does not within the limit. */
#define RUN_UNTIL(rig, condition, limit_ns)                                     \
	for (uint64_t end_ns = sim_now((rig)->sim) + (limit_ns); !(condition);) \
		if (!sim_step((rig)->sim) || sim_now((rig)->sim) > end_ns)      \
	ck_abort_msg("not in time: %s", #condition)

/* No monitor runs yet. */
struct rig *rig_new(int count, uint64_t seed);
/* All monitors run, and one leads. */
struct rig *rig_up(int count, uint64_t seed);
void rig_free(struct rig *rig);

/* Starts a monitor with the given id on the machine of `rank`. */
int rig_start_as(struct rig *rig, int rank, const char *id, bool mkfs);
int rig_start(struct rig *rig, int rank, bool mkfs);
void rig_kill(struct rig *rig, int rank);
void rig_link(struct sim_machine *a, struct sim_machine *b, enum sim_link link);
/* The leader of the highest term, or NO_RANK. */
int rig_leader(const struct rig *rig);
/* The newest that any running monitor has. */
const osdmap_t *rig_map(const struct rig *rig);

/* On a machine of its own, unless one is given. */
struct party *rig_join(struct rig *rig, const char *entity, struct sim_machine *machine,
		       bool wants_history);
/* Returns once the map shows it up. */
struct party *rig_boot(struct rig *rig, osd_id_t osd, struct sim_machine *machine);
void party_kill(struct party *party);
/* The JSON is written with single quotes. party_run also waits, and returns the result. */
void party_ask(struct party *party, const char *json);
int party_run(struct party *party, const char *json);
