/*
 * A small, healthy cluster in the simulator, with guests who send it whatever they are told to. It
 * has one monitor, and the pools "data" and "other", each of one PG that every OSD holds.
 */
#pragma once

#include <jansson.h>

#include "common/map/mon_client.h"
#include "mon/inspect.h"
#include "osd/osd.h"
#include "qa/sim/sim.h"

enum {
	STAGE_OSDS = 2,
	STAGE_GUESTS = 16,
	DATA_POOL = 1,
	OTHER_POOL
};

struct stage_daemon {
	struct sim_process *process;
	struct options options;
	struct daemon_host host;
	bool exited;
};

struct guest {
	struct stage *stage;
	struct sim_process *process;
	struct messenger *messenger;
	struct mon_client *monitor;
	unsigned sessions;
	bool caught_up, rejected;

	struct connection *connection; /* to an OSD, while it is open */
	osd_id_t dialled;
	int closed_with;
	uint64_t tid;

	/* The last answers, which stay until the next. */
	bool answered;
	struct mon_request request;
	mon_command_reply_t *answer;
	osd_op_reply_t *reply;
	uint8_t reply_data[8]; /* its beginning */
};

struct stage {
	struct sim *sim;
	addr_t mon_addr;
	struct monitor *monitor;
	struct osd *osds[STAGE_OSDS];
	struct stage_daemon mon_daemon, osd_daemons[STAGE_OSDS];
	struct guest guests[STAGE_GUESTS], *admin;
	unsigned guest_count;
};

/* Always the same, to the byte. */
struct stage *stage_new(void);
void stage_free(struct stage *stage);
void stage_restart_osd(struct stage *stage, osd_id_t osd);
osd_id_t stage_primary(const struct stage *stage, uint32_t pool);
/* The key that the stage gives to that name. */
struct named_key stage_key(const char *entity);

/* Returns once it has a session or is rejected. */
struct guest *stage_join(struct stage *stage, const char *entity);
/* Adds the key first. */
struct guest *stage_invite(struct stage *stage, const char *entity, const char *mon_caps,
			   const char *osd_caps);

/* These wait for the answer and return its result, or -ETIMEDOUT. The second takes the JSON. */
int guest_ask(struct guest *guest, bytes_t json);
int guest_order(struct guest *guest, json_t *command);
/* Fills in the epoch and the tid, and dials the primary if need be. -ENOTCONN if that closes. */
int guest_request(struct guest *guest, osd_op_t op, bytes_t data);

/* With its own ticket, unless one is given. Returns 0 once open, or why it closed. */
int guest_dial(struct guest *guest, osd_id_t osd, const credential_t *ticket);

/* A well-formed request with that one step, for the object "o" in a namespace. */
struct sample {
	osd_op_t op;
	op_step_t step;
	pair_t pair;
	bytes_t data;
	uint8_t key[MAX_KEY_BYTES];
};
void sample_request(struct sample *sample, enum step_code code, uint32_t pool, const char *nspace);
