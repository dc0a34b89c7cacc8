/* Sessions between two OSDs. Every message that arrives is checked to be exactly the next. */
#include "common/msg/peers.h"

#include <stdio.h>

#include "common/msg/connection.h"
#include "qa/unit/msg/support/pair.h"
#include "qa/unit/unit.h"

enum {
	MAX_LOG_BYTES = 32 << 20
};

struct osd {
	struct node *node;
	struct peers *peers;
	incarnation_t self, last_sender;
	char entity[16];
	uint32_t capabilities;
	bool lacks_ticket, ends_session_on_receipt;
	credential_t ticket;
	uint64_t sent[LANES], received[LANES];
	unsigned refusals;
	bool keeps;
	struct credit kept[64];
	unsigned kept_count;
};

static struct osd a, b;

static struct osd *other(const struct osd *osd)
{
	return osd == &a ? &b : &a;
}

static const credential_t *ticket(void *owner, UNUSED osd_id_t to)
{
	struct osd *osd = owner;

	osd->ticket = credential_for(osd->entity, osd->capabilities);
	return osd->lacks_ticket ? NULL : &osd->ticket;
}

static void received(void *owner, incarnation_t from, enum lane lane, struct message *message)
{
	struct osd *osd = owner;

	numbered_check(message, ++osd->received[lane]);
	osd->last_sender = from;
	if (osd->keeps)
		osd->kept[osd->kept_count++] = credit_move(&message->credit);
	if (osd->ends_session_on_receipt)
		peers_set_self(osd->peers, (incarnation_t){ osd->self.osd, 0 });
}

static void refused(void *owner, incarnation_t peer)
{
	struct osd *osd = owner;

	ck_assert_int_eq(peer.osd, other(osd)->self.osd);
	osd->refusals++;
}

static void accepted(struct node *node, struct connection *connection)
{
	peers_accept((node == a.node ? &a : &b)->peers, connection);
}

static void boot(struct osd *osd, struct node *node, incarnation_t self)
{
	struct peers_config config = { node->io, node->messenger, osd,		ticket,
				       received, refused,	  MAX_LOG_BYTES };

	*osd = (struct osd){ node, peers_create(&config), self, .capabilities = CAP_REPLICATE };
	snprintf(osd->entity, sizeof(osd->entity), "osd.%d", self.osd);
	node->on_accepted = accepted;
	peers_set_self(osd->peers, self);
}

static void learn_of_other(struct osd *osd)
{
	peers_set_up(osd->peers, other(osd)->self, &other(osd)->node->addr);
}

static void start(int round)
{
	pair_start(round);
	boot(&a, &client, (incarnation_t){ 0, 10 });
	boot(&b, &server, (incarnation_t){ 1, 11 });
	learn_of_other(&a);
	learn_of_other(&b);
}

static void crash(struct osd *osd)
{
	if (osd->peers)
		peers_destroy(osd->peers);
	osd->peers = NULL;
	node_kill(osd->node);
}

static void stop(void)
{
	crash(&a);
	crash(&b);
	pair_stop();
}

static void send_on(struct osd *osd, enum lane lane, size_t data_bytes)
{
	struct numbered message = numbered_make(++osd->sent[lane], 4, data_bytes);

	peers_send(osd->peers, other(osd)->self, lane, MSG_MON_COMMAND, &message.body,
		   &message.data);
	numbered_free(&message);
}

static void send_one(struct osd *osd)
{
	send_on(osd, LANE_DATA, 10);
}

static bool is_settled(void)
{
	return !memcmp(a.sent, b.received, sizeof(a.sent)) &&
	       !memcmp(b.sent, a.received, sizeof(b.sent)) &&
	       !peers_unacknowledged_bytes(a.peers) && !peers_unacknowledged_bytes(b.peers);
}

static void start_talking(int round)
{
	start(round);
	send_one(&a);
	RUN_UNTIL(sim, is_settled(), MILLISECONDS(100));
}

static unsigned connections_made(void)
{
	return client.accepted + server.accepted;
}

static uint64_t stalled_ns(const struct osd *osd)
{
	uint64_t since = peers_stalled_since(osd->peers, other(osd)->self.osd, LANE_DATA);

	return since ? io_now(osd->node->io) - since : 0;
}

static void set_links(enum sim_link link)
{
	sim_set_link(client.machine, server.machine, link);
	sim_set_link(server.machine, client.machine, link);
}

/* Resets */

START_TEST(an_idle_session_keeps_nothing_and_stays_connected)
{
	start_talking(_i);
	sim_run_for(sim, SECONDS(60));
	ck_assert_uint_eq(stalled_ns(&a), 0);
	ck_assert_uint_eq(connections_made(), 1);
	stop();
}
END_TEST

/*
 * The offsets cover a handshake, a hello, three messages and an acknowledgement. The rounds are
 * plain and encrypted in one direction, then encrypted in the other, then that one plain.
 */
START_TEST(a_reset_at_any_byte_loses_and_repeats_nothing)
{
	struct node *from = _i < 2 ? &client : &server, *to = _i < 2 ? &server : &client;
	const uint64_t last_offset = 800;
	unsigned before = 0;

	start_talking(_i % 3);
	b.lacks_ticket = true; /* so that the same end always dials */
	for (uint64_t offset = 0; offset <= last_offset; offset++) {
		before = connections_made();
		sim_reset_connections(client.machine, server.machine, 100);
		sim_reset_after(from->machine, to->machine, offset);
		for (int i = 0; i < 3; i++) {
			send_one(&a);
			send_one(&b);
		}
		RUN_UNTIL(sim, is_settled(), SECONDS(1));
	}
	ck_assert_msg(connections_made() == before + 1, "the last offset is not past the end");
	stop();
}
END_TEST

static void cause_a_fault(void)
{
	struct node *one = sim_chance(sim, 50) ? &client : &server;
	struct node *two = one == &client ? &server : &client;

	switch (sim_below(sim, 8)) {
	case 0:
		sim_reset_connections(one->machine, two->machine, 50);
		break;
	case 1:
		sim_set_link(one->machine, two->machine, sim_below(sim, SIM_LINK_SMALL_ONLY + 1));
		break;
	case 2:
		sim_corrupt_after(one->machine, two->machine, sim_below(sim, 2000));
		break;
	case 3:
		sim_delay_link(one->machine, two->machine, sim_below(sim, MILLISECONDS(300)));
		break;
	case 4:
		sim_pause(one->process);
		sim_run_for(sim, sim_below(sim, SECONDS(3)));
		sim_resume(one->process);
		break;
	default:
		sim_heal_network(sim);
	}
}

START_TEST(every_lane_is_lossless_through_random_faults)
{
	start(_i);
	sim_tuning(sim)->short_transfer_percent = 20;
	for (int i = 0; i < 2000; i++) {
		send_on(sim_chance(sim, 50) ? &a : &b, sim_below(sim, LANES),
			sim_below(sim, sim_chance(sim, 2) ? KIB(600) : 100));
		if (sim_chance(sim, 10))
			cause_a_fault();
		sim_run_for(sim, sim_below(sim, MILLISECONDS(20)));
	}
	sim_heal_network(sim);
	RUN_UNTIL(sim, is_settled(), SECONDS(10));
	stop();
}
END_TEST

START_TEST(crossing_dials_settle_on_one_connection)
{
	start(_i);
	for (int i = 0; i < 40; i++) {
		unsigned before = connections_made();

		send_one(&a);
		send_one(&b);
		RUN_UNTIL(sim, is_settled(), MILLISECONDS(100));
		sim_run_for(sim, SECONDS(1));
		ck_assert_uint_le(connections_made() - before, 3);
		ck_assert_uint_eq(sim_open_handles(client.process), 2);
		ck_assert_uint_eq(sim_open_handles(server.process), 2);
		sim_reset_connections(client.machine, server.machine, 100);
	}
	stop();
}
END_TEST

START_TEST(a_crash_is_reported_at_once_and_then_at_a_steady_pace)
{
	start_talking(_i);
	crash(&a);
	RUN_UNTIL(sim, b.refusals, MILLISECONDS(20));
	sim_run_for(sim, SECONDS(1));
	b.refusals = 0;
	sim_run_for(sim, SECONDS(2));
	ck_assert(b.refusals >= 8 && b.refusals <= 11);

	peers_set_down(b.peers, a.self);
	b.refusals = 0;
	sim_run_for(sim, SECONDS(2));
	ck_assert_uint_eq(b.refusals, 0);
	stop();
}
END_TEST

/* Progress */

START_TEST(a_partition_is_a_stall_and_heals_on_a_new_connection)
{
	start_talking(_i);
	set_links(SIM_LINK_CUT);
	send_one(&a);
	sim_run_for(sim, SECONDS(10));
	ck_assert_uint_ge(stalled_ns(&a), SECONDS(9));
	set_links(SIM_LINK_OPEN);
	RUN_UNTIL(sim, is_settled(), SECONDS(2));
	ck_assert_uint_gt(connections_made(), 1);
	ck_assert_uint_eq(stalled_ns(&a), 0);
	stop();
}
END_TEST

START_TEST(a_path_that_passes_only_small_packets_is_a_stall)
{
	start_talking(_i);
	set_links(SIM_LINK_SMALL_ONLY);
	send_on(&a, LANE_DATA, KIB(100));
	sim_run_for(sim, SECONDS(10));
	ck_assert_uint_gt(connections_made(), 3);
	ck_assert_uint_ge(stalled_ns(&a), SECONDS(9));
	stop();
}
END_TEST

static void transfer_slowly(int round, bool both_ways)
{
	start(round);
	sim_tuning(sim)->socket_buffer_bytes = KIB(32);
	sim_delay_link(client.machine, server.machine, MILLISECONDS(100));
	sim_delay_link(server.machine, client.machine, MILLISECONDS(100));
	send_one(&a);
	RUN_UNTIL(sim, is_settled(), SECONDS(3));

	uint64_t start_ns = sim_now(sim), longest_ns = 0;

	send_on(&a, LANE_DATA, MIB(4));
	if (both_ways)
		send_on(&b, LANE_DATA, MIB(3));
	while (!is_settled() && connections_made() == 1) {
		sim_run_for(sim, MILLISECONDS(100));
		longest_ns = MAX(longest_ns, stalled_ns(&a));
	}
	ck_assert_uint_eq(connections_made(), 1);
	ck_assert_uint_gt(sim_now(sim) - start_ns, SECONDS(5));
	ck_assert_uint_lt(longest_ns, SECONDS(1));
	stop();
}

START_TEST(a_slow_transfer_is_progress)
{
	transfer_slowly(_i, false);
	transfer_slowly(_i, true);
}
END_TEST

START_TEST(our_own_stall_is_not_held_against_the_peer)
{
	start_talking(_i);
	sim_pause(server.process);
	send_one(&a);
	sim_run_for(sim, MILLISECONDS(10));
	sim_pause(client.process);
	sim_run_for(sim, SECONDS(30));
	ck_assert_uint_lt(stalled_ns(&a), MILLISECONDS(200));
	sim_resume(client.process);
	sim_run_for(sim, MILLISECONDS(300));
	ck_assert_uint_lt(stalled_ns(&a), MILLISECONDS(500));
	sim_resume(server.process);
	RUN_UNTIL(sim, is_settled(), SECONDS(1));
	ck_assert_uint_eq(connections_made(), 1);
	stop();
}
END_TEST

START_TEST(a_session_waits_for_its_ticket)
{
	start(_i);
	a.lacks_ticket = true;
	send_one(&a);
	sim_run_for(sim, SECONDS(5));
	a.lacks_ticket = false;
	RUN_UNTIL(sim, is_settled(), MILLISECONDS(300));
	stop();
}
END_TEST

/* Bounds */

static void stop_keeping(struct osd *osd)
{
	osd->keeps = false;
	while (osd->kept_count)
		credit_release(&osd->kept[--osd->kept_count]);
}

/* As when both hold messages for a map. The rounds wait for eager credit and for a rendezvous. */
START_TEST(ends_that_are_short_of_memory_are_not_stalled)
{
	start_talking(_i);
	a.keeps = b.keeps = true;
	for (int i = 0; i < 20; i++) {
		send_on(&a, LANE_DATA, _i & 1 ? KIB(300) : KIB(200));
		send_on(&b, LANE_DATA, _i & 2 ? KIB(300) : KIB(200));
	}
	sim_run_for(sim, SECONDS(20));
	ck_assert(a.kept_count < 20 && b.kept_count < 20);
	ck_assert_uint_lt(MAX(stalled_ns(&a), stalled_ns(&b)), SECONDS(1));
	ck_assert_uint_eq(connections_made(), 1);
	send_on(&a, LANE_CONTROL, 10);
	send_on(&a, LANE_RECOVERY, MIB(1));
	RUN_UNTIL(sim, b.received[LANE_CONTROL] && b.received[LANE_RECOVERY], SECONDS(1));
	stop_keeping(&a);
	stop_keeping(&b);
	RUN_UNTIL(sim, is_settled(), SECONDS(2));
	stop();
}
END_TEST

START_TEST(a_log_that_overflows_is_dropped_and_the_lane_is_stalled_for_good)
{
	struct chain data = { 0 };

	start_talking(_i);
	set_links(SIM_LINK_CUT);
	ck_assert_int_eq(chain_append_zeros(&data, MIB(1)), 0);
	for (int i = 0; i < 100; i++) {
		peers_send(a.peers, b.self, LANE_DATA, MSG_MON_PING, &(mon_ping_t){ 0 }, &data);
		ck_assert_uint_le(peers_log_bytes(a.peers, b.self.osd, LANE_DATA), MAX_LOG_BYTES);
	}
	chain_clear(&data);
	ck_assert_uint_eq(peers_unacknowledged_bytes(a.peers), 0);
	ASSERT_CONTAINS(last_warning, "abandoning");
	set_links(SIM_LINK_OPEN);
	send_one(&a);
	send_one(&b);
	sim_run_for(sim, SECONDS(10));
	ck_assert_uint_eq(a.received[LANE_DATA] + b.received[LANE_DATA], 1);
	ck_assert_uint_ge(MIN(stalled_ns(&a), stalled_ns(&b)), SECONDS(9));
	stop();
}
END_TEST

/* Incarnations */

static void begin_incarnation(struct osd *osd, epoch_t up_from)
{
	osd->self.up_from = up_from;
	peers_set_self(osd->peers, osd->self);
	learn_of_other(osd);
	a.sent[LANE_DATA] = a.received[LANE_DATA] = b.sent[LANE_DATA] = b.received[LANE_DATA] = 0;
}

static void expect_nothing_delivered_from(struct osd *osd)
{
	uint64_t before = other(osd)->received[LANE_DATA];

	send_one(osd);
	sim_run_for(sim, SECONDS(3));
	ck_assert_uint_eq(other(osd)->received[LANE_DATA], before);
	ck_assert_uint_ge(stalled_ns(osd), SECONDS(2));
}

START_TEST(a_newer_incarnation_is_heard_and_answered_before_the_map_shows_it)
{
	incarnation_t old = { 0, 10 };

	start_talking(_i);
	send_one(&b);
	begin_incarnation(&a, 20);
	send_one(&a);
	RUN_UNTIL(sim, is_settled(), SECONDS(1));
	ck_assert_uint_eq(b.last_sender.up_from, 20);

	peers_set_up(b.peers, old, &client.addr);
	peers_set_down(b.peers, old);
	peers_send(b.peers, old, LANE_DATA, MSG_MON_PING, &(mon_ping_t){ 0 }, NULL);
	ck_assert_uint_eq(peers_unacknowledged_bytes(b.peers), 0);
	send_one(&b);
	RUN_UNTIL(sim, is_settled(), SECONDS(1));
	stop();
}
END_TEST

START_TEST(a_message_waits_until_its_receiver_knows_who_it_is)
{
	start_talking(_i);
	b.self.up_from = 20;
	learn_of_other(&a);
	a.sent[LANE_DATA] = b.received[LANE_DATA] = 0;
	expect_nothing_delivered_from(&a);
	peers_set_self(b.peers, b.self);
	RUN_UNTIL(sim, is_settled(), MILLISECONDS(300));
	stop();
}
END_TEST

START_TEST(a_down_or_replaced_incarnation_is_not_heard)
{
	start_talking(_i);
	peers_set_down(b.peers, a.self);
	learn_of_other(&b);
	expect_nothing_delivered_from(&a);
	peers_set_up(b.peers, (incarnation_t){ 0, 20 }, &client.addr);
	expect_nothing_delivered_from(&a);
	stop();
}
END_TEST

START_TEST(an_end_that_forgot_a_session_gets_no_message_twice)
{
	start(_i);
	b.ends_session_on_receipt = true;
	send_one(&a);
	send_one(&a);
	RUN_UNTIL(sim, b.received[LANE_DATA], SECONDS(1));
	b.ends_session_on_receipt = false;
	peers_set_self(b.peers, b.self);
	learn_of_other(&b);
	expect_nothing_delivered_from(&a);
	expect_nothing_delivered_from(&b);
	ck_assert_uint_eq(b.received[LANE_DATA], 1);
	stop();
}
END_TEST

START_TEST(only_an_osds_own_key_speaks_for_it)
{
	start(_i);
	snprintf(a.entity, sizeof(a.entity), "osd.7");
	expect_nothing_delivered_from(&a);
	snprintf(a.entity, sizeof(a.entity), "osd.0");
	a.capabilities = CAP_READ | CAP_WRITE;
	expect_nothing_delivered_from(&a);
	a.capabilities = CAP_REPLICATE;
	RUN_UNTIL(sim, is_settled(), SECONDS(1));
	stop();
}
END_TEST

static void use_up_share(struct claim *claim, enum traffic traffic)
{
	struct credit_pool *pool = &server.messenger->pool;

	*claim = (struct claim){ 0 };
	ck_assert(claim_make(claim, must(account_open(pool, traffic)), BRACKET_EAGER,
			     pool->shares[traffic][BRACKET_EAGER].size));
}

/* As when relays have died in the middle of large messages. */
START_TEST(a_lease_does_not_wait_for_credit_that_others_hold)
{
	struct claim claim;

	start(_i);
	use_up_share(&claim, TRAFFIC_CONTROL);
	for (int i = 0; i < 3; i++)
		send_on(&a, LANE_CONTROL, 0);
	RUN_UNTIL(sim, b.received[LANE_CONTROL] == 3, MILLISECONDS(100));
	claim_drop(&claim);
	stop();
}
END_TEST

START_TEST(a_rendezvous_behind_a_frame_without_credit_is_not_held_against_its_sender)
{
	struct claim claim;

	start(_i);
	use_up_share(&claim, TRAFFIC_REPLICATION);
	send_on(&a, LANE_DATA, MIB(1));
	send_on(&a, LANE_DATA, 100);
	send_on(&a, LANE_DATA, MIB(1));
	sim_run_for(sim, SECONDS(40));
	ck_assert_uint_eq(b.received[LANE_DATA], 1);
	ck_assert_uint_eq(client.accepted + server.accepted, 1);
	claim_drop(&claim);
	RUN_UNTIL(sim, b.received[LANE_DATA] == 3, SECONDS(1));
	stop();
}
END_TEST

UNIT_MAIN_ROUNDS(MODES, an_idle_session_keeps_nothing_and_stays_connected,
		 a_reset_at_any_byte_loses_and_repeats_nothing,
		 every_lane_is_lossless_through_random_faults,
		 crossing_dials_settle_on_one_connection,
		 a_crash_is_reported_at_once_and_then_at_a_steady_pace,
		 a_partition_is_a_stall_and_heals_on_a_new_connection,
		 a_path_that_passes_only_small_packets_is_a_stall, a_slow_transfer_is_progress,
		 our_own_stall_is_not_held_against_the_peer, a_session_waits_for_its_ticket,
		 ends_that_are_short_of_memory_are_not_stalled,
		 a_lease_does_not_wait_for_credit_that_others_hold,
		 a_rendezvous_behind_a_frame_without_credit_is_not_held_against_its_sender,
		 a_log_that_overflows_is_dropped_and_the_lane_is_stalled_for_good,
		 a_newer_incarnation_is_heard_and_answered_before_the_map_shows_it,
		 a_message_waits_until_its_receiver_knows_who_it_is,
		 a_down_or_replaced_incarnation_is_not_heard,
		 an_end_that_forgot_a_session_gets_no_message_twice,
		 only_an_osds_own_key_speaks_for_it)
