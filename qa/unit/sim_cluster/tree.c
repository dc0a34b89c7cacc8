/*
 * Maps and reports over the tree, among whole OSDs. What the monitor sends and receives is counted
 * at its sockets. With the argument "thousand", it runs the one test that has so many.
 */
#include <stdio.h>

#include "client/client.h"
#include "common/base/log.h"
#include "mon/inspect.h"
#include "osd/daemon.h"
#include "qa/sim/cluster/plain_handshake.h"
#include "qa/sim/sim.h"
#include "qa/unit/unit.h"

#define FSID "51a11a7e-0000-4000-8000-000000000001"

enum {
	MACHINES = 50,
	SOME = 40,
	SMALL_FANOUT = 4
};

struct member {
	struct options options;
	struct sim_process *process;
	struct osd *osd;
	bool silenced;
};

/* The monitor's sockets through which a text has passed. */
struct tap {
	char text[32];
	struct io_socket **items;
	uint32_t count;
};

static struct sim *sim;
static struct options options;
static struct sim_process *mon_process, *client_process;
static struct monitor *monitor;
static struct client *client;
static struct member *members;
static int member_count;
static struct io_ops plain_ops, tapped_ops;
static struct tap sent, received;

static void note(struct tap *tap, struct io_socket *socket, const struct iovec *iov, int count,
		 ssize_t length)
{
	bool seen = false;

	for (int i = 0; i < count && length > 0 && *tap->text; length -= (ssize_t)iov[i++].iov_len)
		seen |= memmem(iov[i].iov_base, MIN(iov[i].iov_len, (size_t)length), tap->text,
			       strlen(tap->text)) != NULL;
	FOR_EACH(known, *tap)
		seen &= *known != socket;
	if (seen)
		APPEND(*tap, socket);
}

static ssize_t tapped_send(struct io_socket *socket, const struct iovec *iov, int count)
{
	ssize_t length = plain_ops.send(socket, iov, count);

	note(&sent, socket, iov, count, length);
	return length;
}

static ssize_t tapped_receive(struct io_socket *socket, const struct iovec *iov, int count)
{
	ssize_t length = plain_ops.receive(socket, iov, count);

	note(&received, socket, iov, count, length);
	return length;
}

static void on_ready(UNUSED struct daemon_host *host)
{
}

static void on_exit_asked(UNUSED struct daemon_host *host, const char *failure)
{
	ck_abort_msg("a daemon gave up: %s", failure);
}

static struct daemon_host host = { .ready = on_ready, .exit = on_exit_asked };

static void set(struct options *in, const char *name, const char *value)
{
	INVARIANT(options_set(in, name, value, NULL) == 0);
}

static struct named_key key_of(const char *entity)
{
	struct named_key key = { 0 };

	snprintf(key.entity, sizeof(key.entity), "%s", entity);
	memcpy(key.secret.data, key.entity, sizeof(key.secret.data));
	return key;
}

static struct named_key osd_key(int id)
{
	char entity[16];

	snprintf(entity, sizeof(entity), "osd.%d", id);
	return key_of(entity);
}

static void start_monitor(void)
{
	struct named_key *keys = must(calloc(member_count + 2, sizeof(*keys)));
	addr_t addr = sim_addr(sim_machine_of(mon_process), DEFAULT_MON_PORT);
	struct io *io = sim_io(mon_process);
	struct error error;

	addr_format(&addr, options.mon_host);
	tapped_ops = plain_ops = *io->ops;
	tapped_ops.send = tapped_send;
	tapped_ops.receive = tapped_receive;
	io->ops = &tapped_ops;
	keys[0] = key_of("mon.");
	keys[1] = key_of("client.admin");
	for (int id = 0; id < member_count; id++)
		keys[id + 2] = osd_key(id);
	ck_assert_msg(!monitor_start(&(struct daemon_setup){ io, &options, "a", true, &host, NULL },
				     keys, member_count + 2, (bytes_t){ 0 }, &plain_handshake,
				     &monitor, &error),
		      "%s", error.text);
	ck_assert(!client_create(&(struct client_config){ .io = sim_io(client_process),
							  .handshake = &plain_handshake,
							  .mons = { &addr, 1 },
							  .key = keys[1] },
				 &client, &error));
	free(keys);
}

static void start_osd(int id, struct sim_machine *machine)
{
	struct member *member = &members[id];
	struct named_key key = osd_key(id);
	addr_t addr = sim_addr(machine, 0);
	struct error error;

	member->options = options;
	member->process = sim_spawn(machine, key.entity);
	snprintf(member->options.osd_data, sizeof(options.osd_data), "/osd.%d/", id);
	snprintf(member->options.host, sizeof(options.host), "host%d", id % MACHINES);
	*strrchr(addr_format(&addr, member->options.public_addr), ':') = '\0';
	if (osd_start(&(struct daemon_setup){ sim_io(member->process), &member->options,
					      key.entity + strlen("osd."), true, &host, NULL },
		      &key, &plain_handshake, &member->osd, &error))
		ck_abort_msg("%s", error.text);
}

static bool all_are_up_to_date(void)
{
	for (struct member *member = members; member < members + member_count; member++)
		if (!member->silenced &&
		    (!member->osd->service.self.up_from ||
		     member->osd->service.map->epoch != monitor_map(monitor)->epoch))
			return false;
	return true;
}

static bool some_have_the_pool(void)
{
	return osdmap_pool_named(monitor_map(monitor), bytes_of_string(sent.text));
}

static bool all_have_the_pool(void)
{
	for (struct member *member = members; member < members + member_count; member++)
		if (!member->silenced &&
		    !osdmap_pool_named(member->osd->service.map, bytes_of_string(sent.text)))
			return false;
	return true;
}

/* Returns how long it took. */
static uint64_t run_until(bool (*holds)(void), uint64_t limit_ns)
{
	uint64_t began_ns = sim_now(sim);

	while (!holds()) {
		if (sim_now(sim) - began_ns > limit_ns)
			ck_abort_msg("still waiting after %" PRIu64 " ms", limit_ns / 1000000);
		sim_run_for(sim, MILLISECONDS(1));
	}
	return sim_now(sim) - began_ns;
}

/* With a fan-out of 0, the default one. */
static void start(int seed, int osds, uint64_t fanout)
{
	struct sim_machine *machines[MACHINES];

	log_threshold = LOG_LEVEL_ERROR;
	sim = sim_new(seed);
	sim_tuning(sim)->short_transfer_percent = 0; /* or a tap could miss its text */
	options_init(&options);
	set(&options, "fsid", FSID);
	set(&options, "mon_data", "/mon/");
	set(&options, "osd_size", "32M");
	set(&options, "osd_journal_size", "128K");
	set(&options, "osd_memory_target", "1M");
	options.mon_tree_fanout = fanout ? fanout : options.mon_tree_fanout;
	member_count = osds;
	members = must(calloc(osds, sizeof(*members)));
	mon_process = sim_spawn(sim_add_machine(sim), "mon.a");
	client_process = sim_spawn(sim_add_machine(sim), "client");
	start_monitor();
	sim_run_for(sim, SECONDS(2));
	for (int i = 0; i < MACHINES; i++)
		machines[i] = sim_add_machine(sim);
	for (int id = 0; id < osds; id++)
		start_osd(id, machines[id % MACHINES]);
	run_until(all_are_up_to_date, SECONDS(20));
	sim_run_for(sim, MILLISECONDS(50));
}

static void end(void)
{
	for (struct member *member = members; member < members + member_count; member++) {
		sim_kill(member->process);
		osd_destroy(member->osd);
	}
	sim_kill(client_process);
	client_destroy(client);
	sim_kill(mon_process);
	monitor_destroy(monitor);
	sim_free(sim);
	free(members);
	free(sent.items);
	free(received.items);
}

static void on_answer(UNUSED struct mon_request *request, const mon_command_reply_t *reply)
{
	ck_assert_int_eq(reply->result, 0);
}

/* Makes a map that names a new pool. Returns how long after the monitor the last OSD had it. */
static uint64_t spread_a_map(void)
{
	static int pools;
	char json[128];
	struct mon_request request = { .done = on_answer };

	snprintf(sent.text, sizeof(sent.text), "genuine-%d", ++pools);
	sent.count = 0;
	snprintf(json, sizeof(json),
		 "{\"prefix\":\"osd pool create\",\"pool\":\"%s\",\"pg_num\":1}", sent.text);
	request.json = bytes_of_string(json);
	mon_client_command(client_monitor(client), &request);
	run_until(some_have_the_pool, SECONDS(1));

	uint64_t took_ns = run_until(all_have_the_pool, SECONDS(2));

	mon_client_cancel(client_monitor(client), &request);
	return took_ns;
}

/* The client is sent every map too. */
static uint32_t osds_sent_to(void)
{
	return sent.count - 1;
}

static uint32_t most_hops(void)
{
	uint32_t most = 0;

	for (int id = 0; id < member_count; id++)
		most = MAX(most, members[id].osd->relay.hops);
	return most;
}

static struct tree_path ancestors_of(int id)
{
	return tree_ancestors(monitor_map(monitor), options.mon_tree_fanout, id);
}

/* An OSD that the monitor hands a part of the tree to. */
static struct member *a_head(void)
{
	int id = 0;

	while (ancestors_of(id).count < 2)
		id++;
	return &members[ancestors_of(id).items[0]];
}

/* It dies without a word, as with its host's power. */
static void silence(struct member *member)
{
	member->silenced = true;
	sim_pause(member->process);
}

/* Every live OSD must get both kinds through. Returns on how many sockets they came in. */
static uint32_t collect_reports(uint64_t within_ns)
{
	uint64_t(*before)[REPORT_KINDS] = must(calloc(member_count, sizeof(*before)));

	for (int id = 0; id < member_count; id++)
		for (int kind = 0; kind < REPORT_KINDS; kind++)
			before[id][kind] = members[id].osd->relay.streams[kind].sent;
	/* Each report names its OSD's backend. */
	snprintf(received.text, sizeof(received.text), "%s", sim_io(mon_process)->backend);
	received.count = 0;
	sim_run_for(sim, within_ns);
	for (int id = 0; id < member_count; id++)
		for (int kind = 0; kind < REPORT_KINDS && !members[id].silenced; kind++)
			if (monitor_last_report(monitor, id, kind) <= before[id][kind])
				ck_abort_msg("osd.%d's report of kind %d has not come", id, kind);
	free(before);
	return received.count;
}

START_TEST(a_thousand_get_a_map_in_few_hops_and_with_a_tenth_dead)
{
	start(1, 1000, 0);

	uint64_t took_ns = spread_a_map();

	printf("a map reached 1000 OSDs in %u hops and %" PRIu64 " ms; the monitor sent it to %u\n",
	       most_hops(), took_ns / 1000000, osds_sent_to());
	ck_assert_uint_le(most_hops(), 6);
	ck_assert_uint_le(osds_sent_to(), 32);
	silence(a_head());
	for (int dead = 1; dead < 100;) {
		struct member *victim = &members[sim_below(sim, 1000)];

		dead += !victim->silenced;
		silence(victim);
	}
	took_ns = spread_a_map();
	printf("with 100 dead, it reached the rest in %" PRIu64 " ms; the monitor sent it to %u\n",
	       took_ns / 1000000, osds_sent_to());
	ck_assert_uint_le(osds_sent_to(), 32);
	fflush(stdout);
	end();
}
END_TEST

START_TEST(a_small_cluster_talks_to_the_monitor_directly)
{
	start(_i, SMALL_FANOUT, SMALL_FANOUT);
	spread_a_map();
	ck_assert_uint_eq(most_hops(), 0);
	ck_assert_uint_eq(collect_reports(MILLISECONDS(1200)), SMALL_FANOUT);
	end();
}
END_TEST

START_TEST(the_monitor_deals_only_with_the_heads)
{
	start(_i, SOME, SMALL_FANOUT);
	ck_assert_uint_lt(spread_a_map(), MILLISECONDS(50));
	ck_assert_uint_eq(collect_reports(MILLISECONDS(1400)), SMALL_FANOUT);
	ck_assert_uint_eq(osds_sent_to(), SMALL_FANOUT);
	ck_assert_uint_eq(most_hops(), 3);
	end();
}
END_TEST

START_TEST(another_head_takes_the_place_of_a_dead_one)
{
	start(_i, SOME, SMALL_FANOUT);
	silence(a_head());
	ck_assert_uint_lt(spread_a_map(), MILLISECONDS(150));
	ck_assert_uint_eq(osds_sent_to(), SMALL_FANOUT + 1);
	ck_assert_uint_lt(spread_a_map(), MILLISECONDS(50));
	collect_reports(MILLISECONDS(1500));
	end();
}
END_TEST

START_TEST(a_head_that_is_cut_off_from_the_monitor_is_reached_through_another)
{
	start(_i, SOME, SMALL_FANOUT);
	sim_set_link(sim_machine_of(mon_process), sim_machine_of(a_head()->process), SIM_LINK_CUT);
	ck_assert_uint_lt(spread_a_map(), MILLISECONDS(150));
	end();
}
END_TEST

static void (*honest_send)(struct broadcast *broadcast, osd_id_t osd, const tree_maps_t *message);

static void send_forgery(struct broadcast *broadcast, osd_id_t osd, const tree_maps_t *message)
{
	tree_maps_t *forged = must(codec_clone(&tree_maps_codec, message));
	char *name = memmem(forged->maps.data, forged->maps.length, sent.text, strlen(sent.text));

	if (name)
		*name = 'G';
	honest_send(broadcast, osd, forged);
	free(forged);
}

START_TEST(a_relay_can_neither_alter_a_map_nor_keep_it_back)
{
	start(_i, SOME, SMALL_FANOUT);
	honest_send = a_head()->osd->relay.broadcast.send;
	a_head()->osd->relay.broadcast.send = send_forgery;
	ck_assert_uint_lt(spread_a_map(), MILLISECONDS(700));
	ck_assert_uint_eq(osds_sent_to(), SMALL_FANOUT + SOME / SMALL_FANOUT - 1);
	end();
}
END_TEST

START_TEST(a_relay_cannot_make_up_a_report)
{
	start(_i, SOME, SMALL_FANOUT);

	struct osd *head = a_head()->osd;
	osd_id_t self = head->service.self.osd, other = (self + SMALL_FANOUT) % SOME;
	sealed_report_t forged[] = { { other, REPORT_OSD, .sequence = 1000 },
				     { self, REPORT_OSD, .sequence = 1000 },
				     { other, REPORT_KINDS, .sequence = 1000 },
				     { -5, REPORT_OSD, .sequence = 1000 } };
	tree_reports_t body = { { forged, ARRAY_SIZE(forged) } };

	forged[0].tag = tree_tag_report(&head->relay.key, &forged[0]);
	relay_hear_peer(head, other, &(struct message){ .type = MSG_TREE_REPORTS, .body = &body });
	ck_assert_uint_eq(collect_reports(MILLISECONDS(1400)), SMALL_FANOUT);
	ck_assert_uint_lt(monitor_last_report(monitor, other, REPORT_OSD), 1000);
	ck_assert_uint_lt(monitor_last_report(monitor, self, REPORT_OSD), 1000);
	end();
}
END_TEST

static void spoil_reports(void *head, UNUSED struct sim_process *process)
{
	FOR_EACH(report, ((struct osd *)head)->relay.gathered)
		(*report)->sequence = 1000;
}

START_TEST(reports_go_round_a_relay_that_spoils_them)
{
	start(_i, SOME, SMALL_FANOUT);
	sim_watch_turns(sim, spoil_reports, a_head()->osd);
	ck_assert_uint_gt(collect_reports(SECONDS(2)), SMALL_FANOUT);
	for (int id = 0; id < SOME; id++)
		ck_assert_uint_lt(monitor_last_report(monitor, id, REPORT_OSD), 1000);
	end();
}
END_TEST

int main(int argc, char **argv)
{
	const TTest *tests[] = { a_small_cluster_talks_to_the_monitor_directly,
				 the_monitor_deals_only_with_the_heads,
				 another_head_takes_the_place_of_a_dead_one,
				 a_head_that_is_cut_off_from_the_monitor_is_reached_through_another,
				 a_relay_can_neither_alter_a_map_nor_keep_it_back,
				 a_relay_cannot_make_up_a_report,
				 reports_go_round_a_relay_that_spoils_them };

	if (argc > 1 && strcmp(argv[1], "thousand") == 0)
		return unit_run(__FILE__, &a_thousand_get_a_map_in_few_hops_and_with_a_tenth_dead,
				1, 1);
	return unit_run(__FILE__, tests, ARRAY_SIZE(tests), 1);
}
