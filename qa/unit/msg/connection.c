/* What the owner of an open connection can count on, in every mode. */
#include "common/msg/connection.h"

#include "qa/unit/msg/support/pair.h"
#include "qa/unit/unit.h"

static void echo(struct node *node, struct message *message)
{
	connection_send(node->connection, message->type, message->body, &message->data);
}

START_TEST(messages_of_every_size_come_back_in_order)
{
	const size_t edges[] = { 0, 8192, LARGE_DATA_BYTES, PIECE_BYTES };

	pair_start(_i);
	sim_tuning(sim)->short_transfer_percent = 30;
	server.on_received = echo;
	node_connect(&client, &server);
	for (int i = 0; i < 200; i++) {
		size_t body_bytes = edges[sim_below(sim, i % 10 ? 1 : 4)] + sim_below(sim, 100);
		size_t data_bytes = edges[sim_below(sim, 4)] + sim_below(sim, 100);

		node_send(&client, body_bytes, MAX(data_bytes, 50) - 50);
	}
	node_send(&client, MIB(1), MIB(5));
	for (int i = 0; i < 3 * TURN_FRAMES; i++)
		node_send(&client, 0, 0);
	RUN_UNTIL(sim, client.received == client.sent, SECONDS(60));
	ck_assert_uint_eq(connection_backlog(client.connection), 0);
	pair_stop();
}
END_TEST

START_TEST(either_end_can_insist_on_encryption)
{
	bool secure = CLIENT_IS_SECURE(_i) || SERVER_IS_SECURE(_i);

	pair_connect(_i);
	ck_assert_int_eq(client.connection->tls != NULL, secure);
	ck_assert_int_eq(server.connection->tls != NULL, secure);
	ck_assert_int_eq(connection_lane(server.connection), LANE_DATA);
	ck_assert(bytes_equal(connection_identity(server.connection)->entity,
			      bytes_of_string("client.test")));
	pair_stop();
}
END_TEST

START_TEST(frames_right_behind_the_handshake_are_not_lost)
{
	pair_start(_i);
	node_connect(&client, &server);
	RUN_UNTIL(sim, server.accepted, SECONDS(1));
	sim_pause(client.process);
	ck_assert(!client.opened);
	for (int i = 0; i < 10; i++)
		node_send(&server, 10, 400);
	sim_run_for(sim, MILLISECONDS(100));
	sim_resume(client.process);
	RUN_UNTIL(sim, client.received == 10, SECONDS(1));
	pair_stop();
}
END_TEST

static void check_place(struct node *node, struct message *message)
{
	ck_assert_int_eq(message->data.first.data == node->place,
			 message->data.length >= LARGE_DATA_BYTES);
}

START_TEST(large_data_goes_where_the_owner_says)
{
	pair_connect(_i);
	server.place = must(malloc(MIB(1)));
	server.on_received = check_place;
	node_send(&client, 10, MIB(1));
	node_send(&client, 10, 100);
	RUN_UNTIL(sim, server.received == 2, SECONDS(10));
	free(server.place);
	pair_stop();
}
END_TEST

static void pause_connection(struct node *node, UNUSED struct message *message)
{
	connection_pause(node->connection, true);
}

START_TEST(a_paused_connection_holds_its_messages_and_pushes_back)
{
	pair_connect(_i);
	server.on_received = pause_connection;
	for (int i = 0; i < 50; i++)
		node_send(&client, 10, 1000);
	node_send(&client, 10, 2 * sim_tuning(sim)->socket_buffer_bytes + MIB(1));
	for (uint64_t i = 1; i <= 50; i++) {
		sim_run_for(sim, MILLISECONDS(100));
		ck_assert_uint_eq(server.received, i);
		ck_assert_uint_gt(connection_backlog(client.connection), 0);
		/* Other connections would overwrite these. */
		memset(server.messenger->received, 0, sizeof(server.messenger->received));
		memset(server.messenger->decrypted, 0, sizeof(server.messenger->decrypted));
		connection_pause(server.connection, false);
	}
	RUN_UNTIL(sim, server.received == 51, SECONDS(10));
	pair_stop();
}
END_TEST

START_TEST(a_paused_connection_ends_when_the_other_end_does)
{
	pair_connect(_i);
	server.on_received = pause_connection;
	node_send(&client, 10, 1000);
	node_send(&client, 10, 1000);
	RUN_UNTIL(sim, server.received == 1, SECONDS(1));
	connection_close(client.connection);
	client.connection = NULL;
	RUN_UNTIL(sim, !server.connection, SECONDS(1));
	pair_stop();
}
END_TEST

static void close_connection(struct node *node, UNUSED struct message *message)
{
	connection_close(node->connection);
}

START_TEST(no_handler_follows_a_close_inside_one)
{
	pair_connect(_i);
	server.on_received = close_connection;
	for (int i = 0; i < 5; i++)
		node_send(&client, 10, 10);
	RUN_UNTIL(sim, client.closed, SECONDS(1));
	ck_assert_uint_eq(server.received, 1);
	ck_assert_uint_eq(server.closed, 0);
	ck_assert_int_eq(client.error, -ECONNRESET);
	ck_assert_uint_eq(sim_open_handles(server.process), 1);
	pair_stop();
}
END_TEST

START_TEST(an_oversized_message_fails_the_connection_later)
{
	struct chain data = { 0 };

	pair_connect(_i);
	ck_assert_int_eq(chain_append_zeros(&data, MAX_DATA_BYTES + 1), 0);
	connection_send(client.connection, MSG_MON_PING, &(mon_ping_t){ 0 }, &data);
	chain_clear(&data);
	ck_assert_uint_eq(client.closed, 0);
	RUN_UNTIL(sim, client.closed, SECONDS(1));
	ck_assert_int_eq(client.error, -EMSGSIZE);
	ASSERT_CONTAINS(client.reason, "mon_ping");
	pair_stop();
}
END_TEST

static void check_turn(struct node *node, UNUSED struct message *message)
{
	static uint64_t turn, count;

	count = node->io->turns == turn ? count + 1 : 1;
	turn = node->io->turns;
	ck_assert_uint_le(count * KIB(64), MIB(2));
}

START_TEST(a_busy_connection_lets_the_loop_turn)
{
	pair_start(_i);
	sim_tuning(sim)->socket_buffer_bytes = MIB(16);
	sim_tuning(sim)->short_transfer_percent = 0;
	node_connect(&client, &server);
	RUN_UNTIL(sim, client.opened && server.accepted, SECONDS(1));
	sim_pause(server.process);
	server.on_received = check_turn;
	for (int i = 0; i < 128; i++)
		node_send(&client, 10, KIB(64));
	RUN_UNTIL(sim, connection_backlog(client.connection) < MIB(8), SECONDS(1));
	ck_assert_uint_ge(connection_backlog(client.connection), MIB(6));
	sim_run_for(sim, SECONDS(1));
	sim_resume(server.process);
	RUN_UNTIL(sim, server.received == 128, SECONDS(1));
	pair_stop();
}
END_TEST

static struct {
	uint64_t turn, in_turn, most_in_turn;
	uint64_t of[TRAFFICS];
} tally;

static void count_message(struct connection *connection, UNUSED struct message *message)
{
	tally.in_turn = tally.turn == server.io->turns ? tally.in_turn + 1 : 1;
	tally.turn = server.io->turns;
	tally.most_in_turn = MAX(tally.most_in_turn, tally.in_turn);
	tally.of[connection->traffic]++;
}

static void adopt_to_count(struct node *node, struct connection *connection)
{
	static const struct connection_handlers counting = { .received = count_message };

	connection_adopt(connection, &counting, node);
}

/* The crowd is of clients in even rounds, and of recovering OSDs in odd ones. */
START_TEST(a_crowd_neither_lengthens_a_turn_nor_takes_another_lanes_share)
{
	enum {
		CROWD = 24,
		EACH = 2 * TURN_FRAMES,
		LONE = 4 * EACH
	};
	struct connection *connections[CROWD + 1];
	enum traffic crowd = _i % 2 ? TRAFFIC_RECOVERY : TRAFFIC_CLIENT;
	enum traffic lone = _i % 2 ? TRAFFIC_CLIENT : TRAFFIC_RECOVERY;

	pair_start(_i);
	sim_tuning(sim)->socket_buffer_bytes = MIB(16);
	sim_tuning(sim)->short_transfer_percent = 0;
	server.on_accepted = adopt_to_count;
	client.lane = LANE_RECOVERY;
	for (int i = 0; i <= CROWD; i++) {
		bool is_client = (i < CROWD ? crowd : lone) == TRAFFIC_CLIENT;
		credential_t credential = credential_for(is_client ? "client.test" : "osd.1", 0);

		node_connect_as(&client, &server, &credential);
		connections[i] = client.connection;
	}
	RUN_UNTIL(sim, client.opened == CROWD + 1 && server.accepted == CROWD + 1, SECONDS(1));
	sim_pause(server.process);
	for (int i = 0; i <= CROWD; i++)
		for (int sent = 0; sent < (i < CROWD ? EACH : LONE); sent++)
			connection_send(connections[i], MSG_MON_PING, &(mon_ping_t){ 0 }, NULL);
	sim_run_for(sim, SECONDS(1));
	memset(&tally, 0, sizeof(tally));
	sim_resume(server.process);
	RUN_UNTIL(sim, tally.of[lone] == LONE, SECONDS(1));
	ck_assert_uint_le(tally.of[crowd], 2 * (uint64_t)LONE);
	RUN_UNTIL(sim, tally.of[crowd] == (uint64_t)CROWD * EACH, SECONDS(1));
	ck_assert_uint_le(tally.most_in_turn, 6 * (uint64_t)TURN_FRAMES);
	pair_stop();
}
END_TEST

UNIT_MAIN_ROUNDS(MODES, messages_of_every_size_come_back_in_order,
		 either_end_can_insist_on_encryption,
		 frames_right_behind_the_handshake_are_not_lost,
		 large_data_goes_where_the_owner_says,
		 a_paused_connection_ends_when_the_other_end_does,
		 a_paused_connection_holds_its_messages_and_pushes_back,
		 no_handler_follows_a_close_inside_one,
		 an_oversized_message_fails_the_connection_later,
		 a_busy_connection_lets_the_loop_turn,
		 a_crowd_neither_lengthens_a_turn_nor_takes_another_lanes_share)
