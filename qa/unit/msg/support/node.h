/* A process with a messenger, which sends numbered messages and checks those that it gets. */
#pragma once

#include <check.h>

#include "common/msg/messenger.h"
#include "qa/sim/sim.h"

/* With UNIT_MAIN_ROUNDS(MODES, ...), the round says which ends ask for `secure`. */
enum {
	MODES = 4,
	NODE_EAGER_BYTES = 256 << 10,
	NODE_CREDIT_BYTES = 32 << 20
};
#define CLIENT_IS_SECURE(round) (((round)&1) != 0)
#define SERVER_IS_SECURE(round) (((round)&2) != 0)

/* For the nodes that start from now on. */
extern uint32_t node_eager_bytes, node_short_bytes;

struct node {
	struct sim_machine *machine;
	struct sim_process *process;
	struct io *io;
	struct messenger *messenger;
	addr_t addr;
	enum lane lane; /* of the connections that it makes */

	struct connection *connection; /* the newest, until it closes */
	unsigned accepted, opened, closed;
	uint64_t sent, received;
	int error;
	char reason[512];

	/* All optional. */
	void (*on_accepted)(struct node *node, struct connection *connection);
	void (*on_received)(struct node *node, struct message *message);
	uint8_t *place;
};

/* Listens at `addr`, where every key is `ticket_key` of the identity but "client.unknown"'s. */
void node_start(struct node *node, struct io *io, addr_t addr, bool secure);
void node_spawn(struct node *node, struct sim_machine *machine, bool secure);
/* For a node that was spawned. Checks that it leaves no socket open. */
void node_kill(struct node *node);

/* The identity is good until the next call. */
credential_t credential_for(const char *entity, uint32_t capabilities);
void node_connect_as(struct node *node, const struct node *to, const credential_t *credential);
void node_connect(struct node *node, const struct node *to);
void node_send(struct node *node, size_t body_bytes, size_t data_bytes);

/* A MSG_MON_COMMAND whose bytes follow from its number. Large data is in several slices. */
struct numbered {
	mon_command_t body;
	struct chain data;
};
struct numbered numbered_make(uint64_t number, size_t body_bytes, size_t data_bytes);
void numbered_free(struct numbered *numbered);
void numbered_check(const struct message *message, uint64_t number);

#define RUN_UNTIL(sim, holds, limit_ns)                                         \
	do {                                                                    \
		uint64_t end_ns = sim_now(sim) + (limit_ns);                    \
		while (!(holds) && sim_now(sim) <= end_ns && sim_step(sim))     \
			continue;                                               \
		ck_assert_msg((holds) && sim_now(sim) <= end_ns, "%s", #holds); \
	} while (0)
#define ASSERT_CONTAINS(text, part) \
	ck_assert_msg(strstr(text, part), "\"%s\" lacks \"%s\"", text, part)
