#include "qa/sim/stage/stage.h"

#include <stdio.h>

#include "common/map/placement.h"
#include "qa/sim/cluster/plain_handshake.h"

#define PATIENCE_NS SECONDS(2)

struct named_key stage_key(const char *entity)
{
	struct named_key key = { 0 };

	snprintf(key.entity, sizeof(key.entity), "%s", entity);
	INVARIANT(!ticket_key(&(secret_t){ 0 }, bytes_of_string(entity), &key.secret));
	return key;
}

/* Daemons */

static void ready(struct daemon_host *host UNUSED)
{
}

static void leave(struct daemon_host *host, const char *failure UNUSED)
{
	container_of(host, struct stage_daemon, host)->exited = true;
}

static void prepare(struct stage *stage, struct stage_daemon *daemon, const char *name)
{
	struct sim_machine *machine = sim_add_machine(stage->sim);
	addr_t addr = sim_addr(machine, DEFAULT_MON_PORT);
	char mon_host[ADDR_TEXT_SIZE], own[ADDR_TEXT_SIZE];

	if (daemon == &stage->mon_daemon)
		stage->mon_addr = addr;

	const char *const settings[][2] = { { "fsid", "57a9e000-0000-4000-8000-000000000001" },
					    { "mon_host", addr_format(&stage->mon_addr, mon_host) },
					    { "public_addr", addr_format(&addr, own) },
					    { "host", name },
					    { "mon_data", "/mon" },
					    { "osd_data", "/osd" },
					    { "osd_size", "16M" },
					    { "osd_journal_size", "128K" },
					    { "osd_memory_target", "1M" } };

	options_init(&daemon->options);
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		INVARIANT(!options_set(&daemon->options, settings[i][0], settings[i][1], NULL));
	daemon->process = sim_spawn(machine, name);
	daemon->host = (struct daemon_host){ .ready = ready, .exit = leave };
}

static struct daemon_setup setup_of(struct stage_daemon *daemon, bool mkfs)
{
	return (struct daemon_setup){ .io = sim_io(daemon->process),
				      .options = &daemon->options,
				      .id = strchr(daemon->options.host, '.') + 1,
				      .mkfs = mkfs,
				      .host = &daemon->host };
}

static void start_monitor(struct stage *stage)
{
	struct named_key keys[] = { stage_key("mon."), stage_key("client.admin"),
				    stage_key("osd.0"), stage_key("osd.1") };

	prepare(stage, &stage->mon_daemon, "mon.a");

	struct daemon_setup setup = setup_of(&stage->mon_daemon, true);

	INVARIANT(!monitor_start(&setup, keys, ARRAY_SIZE(keys), (bytes_t){ 0 }, &plain_handshake,
				 &stage->monitor, NULL));
}

static int start_osd(struct stage *stage, osd_id_t osd, bool mkfs)
{
	struct daemon_setup setup = setup_of(&stage->osd_daemons[osd], mkfs);
	struct named_key key = stage_key(setup.options->host);

	stage->osds[osd] = NULL;
	return osd_start(&setup, &key, &plain_handshake, &stage->osds[osd], NULL);
}

void stage_restart_osd(struct stage *stage, osd_id_t osd)
{
	struct stage_daemon *daemon = &stage->osd_daemons[osd];

	sim_kill(daemon->process);
	if (stage->osds[osd])
		osd_destroy(stage->osds[osd]);
	/* Its writes in flight hold the store's lock. */
	sim_run_for(stage->sim, MILLISECONDS(50));
	daemon->process = sim_spawn(sim_machine_of(daemon->process), daemon->options.host);
	daemon->exited = start_osd(stage, osd, false) != 0;
}

static bool all_are_up(void *context)
{
	const struct stage *stage = context;

	return osdmap_is_up(monitor_map(stage->monitor), 0) &&
	       osdmap_is_up(monitor_map(stage->monitor), 1);
}

static void create_pool(struct stage *stage, const char *name, uint32_t id)
{
	struct sample sample;

	INVARIANT(!guest_order(stage->admin,
			       json_pack("{ss ss si si}", "prefix", "osd pool create", "pool", name,
					 "pg_num", 1, "size", STAGE_OSDS)));
	sample_request(&sample, STEP_WRITE_FULL, id, "");
	INVARIANT(!guest_request(stage->admin, sample.op, sample.data));
}

struct stage *stage_new(void)
{
	struct stage *stage = NEW(struct stage);

	stage->sim = sim_new(1);
	sim_tuning(stage->sim)->straggler_percent = 0;
	start_monitor(stage);
	for (osd_id_t osd = 0; osd < STAGE_OSDS; osd++) {
		prepare(stage, &stage->osd_daemons[osd], osd ? "osd.1" : "osd.0");
		INVARIANT(!start_osd(stage, osd, true));
	}
	INVARIANT(sim_run_until(stage->sim, all_are_up, stage, PATIENCE_NS));
	stage->admin = stage_join(stage, "client.admin");
	create_pool(stage, "data", DATA_POOL);
	create_pool(stage, "other", OTHER_POOL);
	return stage;
}

void stage_free(struct stage *stage)
{
	for (struct guest *guest = stage->guests; guest < stage->guests + stage->guest_count;
	     guest++) {
		sim_kill(guest->process);
		mon_client_destroy(guest->monitor);
		messenger_destroy(guest->messenger);
		free(guest->answer);
		free(guest->reply);
	}
	for (osd_id_t osd = 0; osd < STAGE_OSDS; osd++) {
		sim_kill(stage->osd_daemons[osd].process);
		if (stage->osds[osd])
			osd_destroy(stage->osds[osd]);
	}
	sim_kill(stage->mon_daemon.process);
	monitor_destroy(stage->monitor);
	sim_free(stage->sim);
	free(stage);
}

osd_id_t stage_primary(const struct stage *stage, uint32_t pool)
{
	struct pg_mapping mapping = { 0 };

	pg_mapping_update(&mapping, monitor_map(stage->monitor), (pg_id_t){ pool, 0 });
	return osd_set_primary(&mapping.acting);
}

/* Guests and the monitor */

static void connected(void *guest)
{
	((struct guest *)guest)->sessions++;
}

static void took_map(void *guest UNUSED, const osdmap_t *map UNUSED, bytes_t increment UNUSED)
{
}

static void caught_up(void *guest, epoch_t oldest UNUSED)
{
	((struct guest *)guest)->caught_up = true;
}

static void rejected(void *guest, int error UNUSED, const char *reason UNUSED)
{
	((struct guest *)guest)->rejected = true;
}

static bool has_arrived(void *context)
{
	const struct guest *guest = context;

	return guest->caught_up || guest->rejected;
}

struct guest *stage_join(struct stage *stage, const char *entity)
{
	INVARIANT(stage->guest_count < STAGE_GUESTS);

	struct guest *guest = &stage->guests[stage->guest_count++];

	guest->stage = stage;
	guest->process = sim_spawn(sim_add_machine(stage->sim), entity);

	struct messenger_config messenger = { .io = sim_io(guest->process),
					      .handshake = &plain_handshake };

	INVARIANT(!messenger_create(&messenger, &guest->messenger, NULL));

	struct mon_client_config config = { .io = messenger.io,
					    .messenger = guest->messenger,
					    .mons = { &stage->mon_addr, 1 },
					    .key = stage_key(entity),
					    .owner = guest,
					    .connected = connected,
					    .map = took_map,
					    .caught_up = caught_up,
					    .rejected = rejected };

	INVARIANT(!mon_client_create(&config, &guest->monitor));
	INVARIANT(sim_run_until(stage->sim, has_arrived, guest, PATIENCE_NS));
	return guest;
}

struct guest *stage_invite(struct stage *stage, const char *entity, const char *mon_caps,
			   const char *osd_caps)
{
	struct named_key key = stage_key(entity);
	char text[KEY_TEXT_SIZE];

	INVARIANT(!guest_order(stage->admin,
			       json_pack("{ss ss ss s[ssss]}", "prefix", "auth add", "entity",
					 entity, "key", key_format(&key.secret, text), "caps",
					 "mon", mon_caps, "osd", osd_caps)));
	return stage_join(stage, entity);
}

static void answered(struct mon_request *request, const mon_command_reply_t *answer)
{
	struct guest *guest = container_of(request, struct guest, request);

	free(guest->answer);
	guest->answer = must(codec_clone(&mon_command_reply_codec, answer));
	guest->answered = true;
}

int guest_ask(struct guest *guest, bytes_t json)
{
	guest->request = (struct mon_request){ .json = json, .done = answered };
	guest->answered = false;
	mon_client_command(guest->monitor, &guest->request);
	if (sim_run_until_set(guest->stage->sim, &guest->answered, PATIENCE_NS))
		return guest->answer->result;
	mon_client_cancel(guest->monitor, &guest->request);
	return -ETIMEDOUT;
}

int guest_order(struct guest *guest, json_t *command)
{
	char *json = must(json_dumps(command, JSON_COMPACT));
	int result = guest_ask(guest, bytes_of_string(json));

	json_decref(command);
	free(json);
	return result;
}

/* Guests and OSDs */

static void opened(struct connection *connection)
{
	((struct guest *)connection_owner(connection))->answered = true;
}

static void received(struct connection *connection, struct message *message)
{
	struct guest *guest = connection_owner(connection);
	const osd_op_reply_t *reply = message->body;

	if (message->type != MSG_OSD_OP_REPLY || reply->tid != guest->tid)
		return;
	free(guest->reply);
	guest->reply = must(codec_clone(&osd_op_reply_codec, reply));
	chain_copy_out(&message->data, 0, MIN(message->data.length, sizeof(guest->reply_data)),
		       guest->reply_data);
	guest->answered = true;
}

static void closed(struct connection *connection, int error, const char *reason UNUSED)
{
	struct guest *guest = connection_owner(connection);

	guest->connection = NULL;
	guest->closed_with = error;
	guest->answered = true;
}

int guest_dial(struct guest *guest, osd_id_t osd, const credential_t *ticket)
{
	static const struct connection_handlers handlers = { .opened = opened,
							     .received = received,
							     .closed = closed };
	const osd_info_t *info = osdmap_osd(monitor_map(guest->stage->monitor), osd);

	if (guest->connection)
		connection_close(guest->connection);
	guest->connection = NULL;
	ticket = ticket ? ticket : mon_client_ticket(guest->monitor, osd);
	if (!info || !ticket)
		return -ENOENT;
	guest->answered = false;
	guest->dialled = osd;
	guest->connection = must(messenger_connect(guest->messenger, &info->addr, LANE_DATA, ticket,
						   &handlers, guest));
	if (!sim_run_until_set(guest->stage->sim, &guest->answered, PATIENCE_NS))
		return -ETIMEDOUT;
	return guest->connection ? 0 : guest->closed_with;
}

int guest_request(struct guest *guest, osd_op_t op, bytes_t data)
{
	osd_id_t primary = stage_primary(guest->stage, op.pg.pool);
	struct chain chain = { 0 };

	if ((!guest->connection || guest->dialled != primary) && guest_dial(guest, primary, NULL))
		return -ENOTCONN;
	op.epoch = monitor_map(guest->stage->monitor)->epoch;
	op.tid = op.oldest_tid = ++guest->tid;
	INVARIANT(!data.length || !chain_append_copy(&chain, data.data, data.length));
	connection_send(guest->connection, MSG_OSD_OP, &op, &chain);
	chain_clear(&chain);
	guest->answered = false;
	if (!sim_run_until_set(guest->stage->sim, &guest->answered, PATIENCE_NS))
		return -ETIMEDOUT;
	return guest->connection ? guest->reply->result : -ENOTCONN;
}
