/* What the kernel is told about a connection's sockets. */
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "common/base/options.h"
#include "common/io/loop_internal.h"
#include "common/msg/connection.h"
#include "qa/unit/msg/support/pair.h"
#include "qa/unit/unit.h"

static struct loop *loop;

static void start(void)
{
	addr_t any_port = addr_ipv4(INADDR_LOOPBACK, 0);
	struct error error;

	ck_assert_int_eq(loop_create_client(&loop, &error), 0);
	node_start(&client, loop_io(loop), any_port, false);
	node_start(&server, loop_io(loop), any_port, false);
}

static void stop(void)
{
	loop_halt(loop);
	messenger_destroy(client.messenger);
	messenger_destroy(server.messenger);
	loop_destroy(loop);
}

static int socket_option(const struct node *node, int level, int name)
{
	int fd = tcp_socket_of(node->connection->socket)->watch.fd, value = 0;

	ck_assert_int_eq(getsockopt(fd, level, name, &value, &(socklen_t){ sizeof(value) }), 0);
	return value;
}

START_TEST(both_ends_take_their_lanes_mark_and_the_sizes_of_buffers)
{
	static struct options options;
	credential_t credential = credential_for("osd.1", CAP_REPLICATE);
	const struct node *ends[] = { &client, &server };
	const int marks[LANES] = { 48, 10, 8 };

	start();
	options_init(&options);
	options.ms_dscp_control = marks[LANE_CONTROL];
	options.ms_dscp_client = marks[LANE_DATA];
	options.ms_dscp_recovery = marks[LANE_RECOVERY];
	options.ms_send_buffer = KIB(40);
	options.ms_receive_buffer = KIB(50);
	client.messenger->config.settings = messenger_settings(&options);
	server.messenger->config.settings = messenger_settings(&options);
	for (unsigned lane = 0; lane < LANES; lane++) {
		client.lane = lane;
		node_connect_as(&client, &server, &credential);
		while (server.accepted <= lane)
			loop_turn(loop, NULL);
		for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
			ck_assert_int_eq(socket_option(ends[i], IPPROTO_IP, IP_TOS) >> 2,
					 marks[lane]);
			ck_assert_int_eq(socket_option(ends[i], IPPROTO_TCP, TCP_NODELAY), 1);
			/* The kernel doubles them, for its own bookkeeping. */
			ck_assert_int_eq(socket_option(ends[i], SOL_SOCKET, SO_SNDBUF), KIB(80));
			ck_assert_int_eq(socket_option(ends[i], SOL_SOCKET, SO_RCVBUF), KIB(100));
		}
	}
	stop();
}
END_TEST

UNIT_MAIN(both_ends_take_their_lanes_mark_and_the_sizes_of_buffers)
