/* The three protocols, and what bounds the memory that senders can take. */
#include "common/msg/connection.h"
#include "qa/unit/msg/support/pair.h"
#include "qa/unit/unit.h"

static struct {
	struct credit items[4096];
	uint32_t count;
} kept;

static void keep(UNUSED struct node *node, struct message *message)
{
	kept.items[kept.count++] = credit_move(&message->credit);
}

static uint64_t release_all(void)
{
	uint64_t bytes = 0;

	while (kept.count) {
		bytes += kept.items[--kept.count].bytes;
		credit_release(&kept.items[kept.count]);
	}
	return bytes;
}

static const struct share *share_of(enum traffic traffic, enum bracket bracket)
{
	return &server.messenger->pool.shares[traffic][bracket];
}

START_TEST(a_receiver_that_keeps_messages_holds_its_share_at_most_and_loses_no_order)
{
	const size_t sizes[] = { 10, KIB(100), NODE_EAGER_BYTES - 20, NODE_EAGER_BYTES, MIB(1) };
	const uint64_t outsize = MIB(9);
	unsigned waits = 0;

	pair_connect(_i);
	server.on_received = keep;
	for (int i = 0; i < 120; i++)
		node_send(&client, 10,
			  i % 50 == 49 ? outsize : sizes[sim_below(sim, ARRAY_SIZE(sizes))]);
	for (; server.received < client.sent; waits++) {
		sim_run_for(sim, SECONDS(1));
		for (int bracket = 0; bracket < BRACKET_OUTSIZE; bracket++)
			ck_assert_uint_le(share_of(TRAFFIC_CLIENT, bracket)->used,
					  share_of(TRAFFIC_CLIENT, bracket)->size);
		ck_assert_uint_lt(share_of(TRAFFIC_CLIENT, BRACKET_OUTSIZE)->used, 2 * outsize);
		ck_assert_uint_gt(release_all(), 0);
	}
	ck_assert_uint_gt(waits, 3);
	ck_assert_uint_eq(client.closed, 0);
	pair_stop();
}
END_TEST

START_TEST(a_rendezvous_stays_with_its_sender_until_it_is_cleared)
{
	pair_connect(_i);
	server.on_received = keep;
	node_send(&client, 10, KIB(3500));
	node_send(&client, 10, MIB(1));
	node_send(&client, 10, 10);
	sim_run_for(sim, SECONDS(5));
	ck_assert_uint_eq(server.received, 1);
	ck_assert_uint_gt(connection_backlog(client.connection), MIB(1));
	release_all();
	RUN_UNTIL(sim, server.received == 3, SECONDS(1));
	release_all();
	pair_stop();
}
END_TEST

START_TEST(a_reply_counts_in_full_until_the_last_of_it_has_left)
{
	pair_connect(_i);
	server.messenger->config.reply_bytes = MIB(4);
	node_send(&server, 10, MIB(8));
	RUN_UNTIL(sim, connection_backlog(server.connection) < MIB(2), SECONDS(5));
	ck_assert_uint_gt(connection_backlog(server.connection), PIECE_BYTES);
	ck_assert(!connection_has_room(server.connection));
	RUN_UNTIL(sim, client.received, SECONDS(1));
	ck_assert(connection_has_room(server.connection));
	pair_stop();
}
END_TEST

/* The pool alone */

static unsigned grants;

static void note_grant(UNUSED struct claim *claim)
{
	grants++;
}

static uint64_t take_all(struct account *account, struct claim *claim)
{
	uint64_t taken = 0;

	*claim = (struct claim){ .granted = note_grant };
	for (; claim_make(claim, account, BRACKET_EAGER, KIB(64)); taken += KIB(64))
		kept.items[kept.count++] = credit_move(&claim->credit);
	return taken;
}

START_TEST(a_greedy_account_leaves_half_and_clients_leave_the_reserves)
{
	struct account *accounts[12];
	struct claim claims[12], first = { 0 }, reserved;

	pair_start(_i);

	struct credit_pool *pool = &server.messenger->pool;
	uint64_t size = share_of(TRAFFIC_CLIENT, BRACKET_EAGER)->size, taken = 0;

	for (size_t i = 0; i < ARRAY_SIZE(accounts); i++) {
		accounts[i] = must(account_open(pool, TRAFFIC_CLIENT));
		taken += take_all(accounts[i], &claims[i]);
		ck_assert_uint_le(taken, i ? size : size / 2 + KIB(64));
	}
	ck_assert_uint_eq(taken, size);
	for (int traffic = 0; traffic < TRAFFIC_CLIENT; traffic++) {
		ck_assert_uint_gt(take_all(must(account_open(pool, traffic)), &reserved), 0);
		claim_drop(&reserved);
	}
	ck_assert(claim_make_first_free(&first, must(account_open(pool, TRAFFIC_CLIENT)), 100));
	claim_drop(&first);

	/* What the greedy one gives back goes to one that has had nothing. */
	grants = 0;
	credit_release(&kept.items[0]);
	sim_run_for(sim, MILLISECONDS(10));
	ck_assert_uint_eq(grants, 1);
	ck_assert(claims[0].waiting);
	kept.count = 0;
	pair_stop();
}
END_TEST

START_TEST(whatever_one_client_holds_the_message_of_another_fits)
{
	pair_start(_i);

	uint64_t size = share_of(TRAFFIC_CLIENT, BRACKET_RENDEZVOUS)->size;

	for (uint64_t bytes = size / 16; bytes <= size; bytes += size / 16) {
		struct account *slow = must(account_open(&server.messenger->pool, TRAFFIC_CLIENT));
		struct account *other = must(account_open(&server.messenger->pool, TRAFFIC_CLIENT));
		struct claim claim = { 0 }, next = { 0 };

		while (claim_make(&claim, slow, account_bracket(slow, bytes), bytes))
			kept.items[kept.count++] = credit_move(&claim.credit);
		ck_assert(claim_make(&next, other, account_bracket(other, size / 2), size / 2));
		claim_drop(&claim);
		claim_drop(&next);
		while (kept.count)
			credit_release(&kept.items[--kept.count]);
	}
	pair_stop();
}
END_TEST

/* Senders that break the rules */

static void send_prefix(struct prefix prefix)
{
	uint8_t bytes[PREFIX_BYTES];

	prefix_store(&prefix, bytes);
	ck_assert_int_eq(
		io_send(client.connection->socket, &(struct iovec){ bytes, sizeof(bytes) }, 1),
		sizeof(bytes));
}

static void expect_breach(struct prefix prefix, int times, const char *cause)
{
	pair_connect(0);
	sim_tuning(sim)->short_transfer_percent = 0;
	server.messenger->config.client_message_bytes = MIB(4);
	while (times--)
		send_prefix(prefix);
	RUN_UNTIL(sim, server.closed, SECONDS(1));
	ASSERT_CONTAINS(server.reason, cause);
	for (int bracket = 0; bracket < BRACKETS; bracket++)
		ck_assert_uint_eq(share_of(TRAFFIC_CLIENT, bracket)->used, 0);
	pair_stop();
}

START_TEST(a_sender_that_ignores_the_protocols_is_closed_at_the_prefix)
{
	struct prefix prefix = { MSG_MON_PING, 2, .data_length = MIB(1) };

	expect_breach(prefix, 1, "was not announced");
	prefix.kind = FRAME_RENDEZVOUS;
	expect_breach(prefix, 1, "was not cleared");
	prefix.kind = FRAME_ANNOUNCEMENT;
	expect_breach(prefix, MAX_ANNOUNCED + 1, "one announcement too many");
	prefix.data_length = MIB(4);
	expect_breach(prefix, 1, "a client's limit");
	prefix.kind = FRAME_NOTE;
	expect_breach(prefix, 1, "not empty");
	expect_breach((struct prefix){ .kind = FRAME_NOTE, .cleared = 1 }, 1,
		      "clears what was not");
	expect_breach((struct prefix){ .kind = FRAME_KINDS }, 1, "unknown kind");
}
END_TEST

START_TEST(clients_beyond_the_limit_are_turned_away_and_daemons_are_not)
{
	credential_t osd = credential_for("osd.1", CAP_REPLICATE);

	pair_start(_i);
	server.messenger->config.settings.max_clients = 1;
	node_connect_as(&client, &server, &osd);
	RUN_UNTIL(sim, client.opened == 1 && server.accepted == 1, SECONDS(1));
	ck_assert_int_eq(server.connection->traffic, TRAFFIC_REPLICATION);
	node_connect(&client, &server);
	RUN_UNTIL(sim, client.opened == 2 && server.accepted == 2, SECONDS(1));

	struct connection *admitted = client.connection;

	node_connect(&client, &server);
	RUN_UNTIL(sim, client.closed, SECONDS(1));
	ASSERT_CONTAINS(last_warning, "ms_max_clients");
	connection_close(admitted);
	RUN_UNTIL(sim, server.closed, SECONDS(1));
	node_connect(&client, &server);
	RUN_UNTIL(sim, server.accepted == 3, SECONDS(1));
	pair_stop();
}
END_TEST

UNIT_MAIN_ROUNDS(2, a_receiver_that_keeps_messages_holds_its_share_at_most_and_loses_no_order,
		 a_rendezvous_stays_with_its_sender_until_it_is_cleared,
		 a_reply_counts_in_full_until_the_last_of_it_has_left,
		 whatever_one_client_holds_the_message_of_another_fits,
		 a_greedy_account_leaves_half_and_clients_leave_the_reserves,
		 a_sender_that_ignores_the_protocols_is_closed_at_the_prefix,
		 clients_beyond_the_limit_are_turned_away_and_daemons_are_not)
