#include "qa/unit/mon/support/rig.h"

#include <check.h>
#include <stdio.h>

#include "qa/unit/mon/support/quoted.h"

static struct named_key key_of(const char *entity)
{
	struct named_key key = { 0 };

	snprintf(key.entity, sizeof(key.entity), "%s", entity);
	snprintf((char *)key.secret.data, sizeof(key.secret.data), "key of %s", entity);
	return key;
}

struct rig *rig_new(int count, uint64_t seed)
{
	struct rig *rig = NEW(struct rig);
	char hosts[MAX_MONS * ADDR_TEXT_SIZE], addr[ADDR_TEXT_SIZE];
	size_t length = 0;

	rig->sim = sim_new(seed);
	rig->count = count;
	for (int rank = 0; rank < count; rank++) {
		rig->monitors[rank].machine = sim_add_machine(rig->sim);
		rig->addrs[rank] = sim_addr(rig->monitors[rank].machine, DEFAULT_MON_PORT);
		length += snprintf(hosts + length, sizeof(hosts) - length, "%s ",
				   addr_format(&rig->addrs[rank], addr));
	}
	options_init(&rig->options);
	ck_assert_int_eq(options_set(&rig->options, "mon_host", hosts, NULL), 0);
	options_set(&rig->options, "fsid", "11111111-2222-3333-4444-555555555555", NULL);
	options_set(&rig->options, "mon_data", "/mon", NULL);
	return rig;
}

struct rig *rig_up(int count, uint64_t seed)
{
	struct rig *rig = rig_new(count, seed);

	for (int rank = 0; rank < count; rank++)
		ck_assert_int_eq(rig_start(rig, rank, true), 0);
	RUN_UNTIL(rig, rig_map(rig)->epoch, SECONDS(1));
	return rig;
}

void rig_free(struct rig *rig)
{
	for (int i = 0; i < rig->party_count; i++)
		party_kill(&rig->parties[i]);
	for (int rank = 0; rank < MAX_MONS; rank++)
		rig_kill(rig, rank);
	sim_free(rig->sim);
	free(rig);
}

static void ready(struct daemon_host *host UNUSED)
{
}

static void leave(struct daemon_host *host, const char *failure)
{
	struct rig_monitor *mon = container_of(host, struct rig_monitor, host);

	mon->exited = true;
	mon->failed = failure;
}

int rig_start_as(struct rig *rig, int rank, const char *id, bool mkfs)
{
	struct rig_monitor *mon = &rig->monitors[rank];
	struct sim_process *process = sim_spawn(mon->machine, id);
	struct daemon_setup setup = { sim_io(process), &rig->options, id, mkfs, &mon->host, NULL };
	struct named_key keys[] = { key_of("mon."),  key_of("client.admin"), key_of("osd.0"),
				    key_of("osd.1"), key_of("osd.2"),	     key_of("osd.3") };

	mon->host = (struct daemon_host){ .ready = ready, .exit = leave };
	int err = monitor_start(&setup, keys, mkfs ? ARRAY_SIZE(keys) : 1, rig->backup, NULL,
				&mon->monitor, &rig->error);

	if (err) {
		ck_assert_uint_eq(sim_open_handles(process), 0);
		sim_kill(process);
		return err;
	}
	mon->process = process;
	mon->exited = mon->failed = false;
	return 0;
}

int rig_start(struct rig *rig, int rank, bool mkfs)
{
	return rig_start_as(rig, rank, (char[]){ (char)('a' + rank), '\0' }, mkfs);
}

void rig_kill(struct rig *rig, int rank)
{
	struct rig_monitor *mon = &rig->monitors[rank];

	if (!mon->monitor)
		return;
	sim_kill(mon->process);
	monitor_destroy(mon->monitor);
	mon->monitor = NULL;
	ck_assert_uint_eq(sim_open_handles(mon->process), 0);
}

void rig_link(struct sim_machine *a, struct sim_machine *b, enum sim_link link)
{
	sim_set_link(a, b, link);
	sim_set_link(b, a, link);
}

int rig_leader(const struct rig *rig)
{
	int leader = NO_RANK;
	uint64_t term = 0;

	for (int rank = 0; rank < MAX_MONS; rank++) {
		const struct monitor *monitor = rig->monitors[rank].monitor;

		if (monitor && raft_leads(monitor_raft(monitor)) &&
		    monitor_raft(monitor)->log.ballot.term > term) {
			leader = rank;
			term = monitor_raft(monitor)->log.ballot.term;
		}
	}
	return leader;
}

const osdmap_t *rig_map(const struct rig *rig)
{
	static const osdmap_t none;
	const osdmap_t *newest = &none;

	for (int rank = 0; rank < MAX_MONS; rank++) {
		const struct monitor *monitor = rig->monitors[rank].monitor;

		if (monitor && monitor_map(monitor)->epoch > newest->epoch)
			newest = monitor_map(monitor);
	}
	return newest;
}

static void connected(void *owner)
{
	((struct party *)owner)->sessions++;
}

static void got_map(void *owner, const osdmap_t *map, bytes_t increment UNUSED)
{
	struct party *party = owner;

	if (!party->maps++)
		party->first_epoch = map->epoch;
	FOR_EACH(info, map->osds)
		if (info->exists && !mon_client_ticket(party->client, info->osd))
			ck_abort_msg("osd.%d is in epoch %u before its ticket came", info->osd,
				     map->epoch);
}

static void caught_up(void *owner, epoch_t oldest UNUSED)
{
	((struct party *)owner)->caught_up = true;
}

static void rejected(void *owner, int error UNUSED, const char *reason UNUSED)
{
	((struct party *)owner)->rejected = true;
}

struct party *rig_join(struct rig *rig, const char *entity, struct sim_machine *machine,
		       bool wants_history)
{
	INVARIANT(rig->party_count < RIG_PARTIES);
	struct party *party = &rig->parties[rig->party_count++];

	party->rig = rig;
	party->process = sim_spawn(machine ? machine : sim_add_machine(rig->sim), entity);
	struct messenger_config messenger = { .io = sim_io(party->process) };

	ck_assert_int_eq(messenger_create(&messenger, &party->messenger, NULL), 0);
	struct mon_client_config config = { .io = messenger.io,
					    .messenger = party->messenger,
					    .mons = { rig->addrs, rig->count },
					    .key = key_of(entity),
					    .wants_history = wants_history,
					    .owner = party,
					    .connected = connected,
					    .map = got_map,
					    .caught_up = caught_up,
					    .rejected = rejected };

	ck_assert_int_eq(mon_client_create(&config, &party->client), 0);
	RUN_UNTIL(rig, party->caught_up || party->rejected, SECONDS(5));
	return party;
}

static bool has_booted(const struct party *party, osd_id_t osd)
{
	const osd_info_t *info = osdmap_osd(mon_client_map(party->client), osd);

	return info && info->boot_nonce == party->boot.boot_nonce;
}

struct party *rig_boot(struct rig *rig, osd_id_t osd, struct sim_machine *machine)
{
	char entity[ENTITY_NAME_SIZE];

	snprintf(entity, sizeof(entity), "osd.%d", osd);
	struct party *party = rig_join(rig, entity, machine, true);

	ck_assert_int_eq(io_open_file(sim_io(party->process), entity, MIB(1), &party->store), 0);
	party->boot = (osd_boot_t){ .epoch = mon_client_map(party->client)->epoch,
				    .boot_nonce = rig->party_count,
				    .lock = party->store->lock,
				    .host = bytes_of_string(sim_name(party->process)),
				    .total_bytes = MIB(1) };
	mon_client_send(party->client, MSG_OSD_BOOT, &party->boot);
	RUN_UNTIL(rig, has_booted(party, osd), SECONDS(1));
	return party;
}

void party_kill(struct party *party)
{
	if (!party->client)
		return;
	sim_kill(party->process);
	mon_client_destroy(party->client);
	messenger_destroy(party->messenger);
	if (party->store)
		io_close_file(party->store);
	free((void *)party->request.json.data);
	json_decref(party->output);
	party->client = NULL;
}

static void answered(struct mon_request *request, const mon_command_reply_t *reply)
{
	struct party *party = container_of(request, struct party, request);

	ck_assert_uint_ge(mon_client_map(party->client)->epoch, reply->epoch);
	party->answered = true;
	party->result = reply->result;
	json_decref(party->output);
	party->output = json_loadb((const char *)reply->output.data, reply->output.length, 0, NULL);
}

void party_ask(struct party *party, const char *json)
{
	free((void *)party->request.json.data);
	party->request =
		(struct mon_request){ .json = bytes_of_string(requote(json)), .done = answered };
	party->answered = false;
	mon_client_command(party->client, &party->request);
}

int party_run(struct party *party, const char *json)
{
	party_ask(party, json);
	RUN_UNTIL(party->rig, party->answered, SECONDS(20));
	return party->result;
}
