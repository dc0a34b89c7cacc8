/* Two messengers over the real loop and the kernel's TCP. */
#include <netinet/in.h>

#include "common/io/loop.h"
#include "qa/unit/msg/support/pair.h"
#include "qa/unit/unit.h"

static struct loop *loop;

static void start(int round)
{
	addr_t any_port = addr_ipv4(INADDR_LOOPBACK, 0);
	struct error error;

	ck_assert_int_eq(loop_create_client(&loop, &error), 0);
	node_start(&client, loop_io(loop), any_port, CLIENT_IS_SECURE(round));
	node_start(&server, loop_io(loop), any_port, SERVER_IS_SECURE(round));
}

static void stop(void)
{
	loop_halt(loop);
	messenger_destroy(client.messenger);
	messenger_destroy(server.messenger);
	loop_destroy(loop);
}

START_TEST(traffic_flows_both_ways_at_once_until_a_close)
{
	start(_i);
	node_connect(&client, &server);
	while (!server.accepted)
		loop_turn(loop, NULL);
	for (int i = 0; i < 2000; i++) {
		node_send(&client, 50, i % 500 ? 4096 : MIB(4));
		node_send(&server, 50, i % 500 ? 0 : MIB(4));
	}
	while (server.received < client.sent || client.received < server.sent)
		loop_turn(loop, NULL);
	connection_close(server.connection);
	while (!client.closed)
		loop_turn(loop, NULL);
	ck_assert_int_eq(client.error, -ECONNRESET);
	stop();
}
END_TEST

START_TEST(the_cause_of_a_refusal_arrives_before_the_close)
{
	credential_t credential = credential_for("client.test", CAP_READ);

	start(_i);
	credential.key.data[0] ^= 1;
	node_connect_as(&client, &server, &credential);
	while (!client.closed)
		loop_turn(loop, NULL);
	ck_assert_int_eq(client.error, -EACCES);
	stop();
}
END_TEST

UNIT_MAIN_ROUNDS(MODES, traffic_flows_both_ways_at_once_until_a_close,
		 the_cause_of_a_refusal_arrives_before_the_close)
