/* A simulated daemon that answers as a monitor, and keeps what it is sent as an OSD. */
#pragma once

#include "common/msg/messenger.h"
#include "qa/sim/sim.h"
#include "qa/unit/map/support/maps.h"

struct fake {
	struct sim_process *process;
	struct messenger *messenger;
	addr_t addr;
	secret_t secret;
	struct connection *connection; /* the latest */
	size_t connections;

	mon_welcome_t welcome;
	const struct history *history;
	epoch_t sent;

	struct {
		osd_op_t **items;
		uint32_t count;
	} ops;
	struct chain data; /* of the latest */
};

/* Sends the session the maps that it lacks. */
static inline void fake_publish(struct fake *fake)
{
	const osdmap_t *newest = fake->history->newest;
	mon_maps_t maps = { .newest = newest->epoch };
	struct builder full = { 0 };

	if (!fake->sent) {
		codec_encode(&osdmap_codec, newest, &full);
		maps.full = builder_bytes(&full);
		fake->sent = newest->epoch;
	}
	maps.after = fake->sent;
	while (fake->sent < newest->epoch)
		APPEND(maps.increments, builder_bytes(&fake->history->increments[++fake->sent]));
	connection_send(fake->connection, MSG_MON_MAPS, &maps, NULL);
	free(maps.increments.items);
	builder_free(&full);
}

static inline void fake_greet(struct fake *fake, const mon_hello_t *hello)
{
	struct builder identity = { 0 };

	connection_send(fake->connection, MSG_MON_WELCOME, &fake->welcome, NULL);
	if (!fake->welcome.accepted)
		return;
	codec_encode(&identity_codec, &(identity_t){ .entity = bytes_of_string("client.admin") },
		     &identity);
	FOR_EACH(osd, fake->history->newest->osds) {
		osd_ticket_t ticket = { osd->osd, { .identity = builder_bytes(&identity) } };

		connection_send(fake->connection, MSG_MON_TICKETS,
				&(mon_tickets_t){ { &ticket, 1 } }, NULL);
	}
	builder_free(&identity);
	fake->sent = hello->have;
	fake_publish(fake);
}

static inline void fake_received(struct connection *connection, struct message *message)
{
	struct fake *fake = connection_owner(connection);
	const mon_command_t *command = message->body;

	if (message->type == MSG_MON_HELLO) {
		fake->connection = connection;
		fake_greet(fake, message->body);
	} else if (message->type == MSG_MON_PING) {
		connection_send(connection, MSG_MON_PING, message->body, NULL);
	} else if (message->type == MSG_MON_COMMAND) {
		connection_send(
			connection, MSG_MON_COMMAND_REPLY,
			&(mon_command_reply_t){ .tid = command->tid, .output = command->json },
			NULL);
	} else if (message->type == MSG_OSD_OP) {
		APPEND(fake->ops, codec_clone(&osd_op_codec, message->body));
		chain_clear(&fake->data);
		fake->data = message->data;
		message->data = (struct chain){ 0 };
	}
}

static inline void fake_closed(struct connection *connection, int error UNUSED,
			       const char *reason UNUSED)
{
	struct fake *fake = connection_owner(connection);

	if (fake->connection == connection)
		fake->connection = NULL;
}

static inline void fake_accepted(void *owner, struct connection *connection)
{
	static const struct connection_handlers handlers = { .received = fake_received,
							     .closed = fake_closed };
	struct fake *fake = owner;

	fake->connection = connection;
	fake->connections++;
	connection_adopt(connection, &handlers, fake);
}

static inline int fake_find_key(void *owner, const identity_t *identity UNUSED,
				bytes_t encoded UNUSED, secret_t *key)
{
	*key = ((struct fake *)owner)->secret;
	return 0;
}

static inline void fake_start(struct fake *fake, struct sim *sim, const struct history *history)
{
	struct sim_machine *machine = sim_add_machine(sim);
	struct listener_config listener = { fake, fake_find_key, fake_accepted };

	*fake = (struct fake){ .process = sim_spawn(machine, "fake"),
			       .addr = sim_addr(machine, DEFAULT_MON_PORT),
			       .history = history };
	ck_assert_int_eq(messenger_create(&(struct messenger_config){ .io = sim_io(fake->process) },
					  &fake->messenger, NULL),
			 0);
	ck_assert_int_eq(messenger_listen(fake->messenger, &fake->addr, &listener, NULL), 0);
}

static inline void fake_free(struct fake *fake)
{
	sim_kill(fake->process);
	messenger_destroy(fake->messenger);
	FOR_EACH(op, fake->ops)
		free(*op);
	free(fake->ops.items);
	chain_clear(&fake->data);
}
