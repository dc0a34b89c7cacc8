/* What the shared-memory channel does about a peer that is dead, absent or up to no good. */
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/io/loop_internal.h"
#include "common/io/shared_ring.h"
#include "qa/unit/io/support/rig.h"
#include "qa/unit/unit.h"

enum {
	NOBODY = 65534
};

static struct end listener, near, far;
static addr_t addr;

static void open_channel(int round)
{
	rig_open(round, "");
	ck_assert_int_eq(loop_add_local_channel(loop, MIB(4), NULL), 0);
}

static void start_listening(int round)
{
	open_channel(round);
	addr = addr_ipv4(INADDR_LOOPBACK, 0);
	end_listen(&listener, &addr);
}

static void start(int round)
{
	start_listening(round);
	end_connect(&near, NULL, &addr);
	end_accept(&far, &listener);
	end_await(&near, IO_WRITABLE);
}

static int family_of(const struct end *end)
{
	int family = 0;

	getsockopt(container_of(end->socket, struct watch, socket)->fd, SOL_SOCKET, SO_DOMAIN,
		   &family, &(socklen_t){ sizeof(family) });
	return family;
}

/* One of the mappings of the only connection, or NULL. */
static struct ring_pair *find_rings(void)
{
	FILE *maps = must(fopen("/proc/self/maps", "r"));
	void *found = NULL;
	char line[512];

	while (!found && fgets(line, sizeof(line), maps))
		if (strstr(line, "tenure-channel"))
			ck_assert_int_eq(sscanf(line, "%p", &found), 1);
	fclose(maps);
	return found;
}

START_TEST(more_than_a_ring_passes_on_edges_alone)
{
	start(_i);
	ck_assert_int_eq(family_of(&near), AF_UNIX);
	end_stream(&near, &far, MIB(8) + 1);
	end_stream(&far, &near, MIB(8) + 1);
	rig_close();
	ck_assert_ptr_null(find_rings());
}
END_TEST

START_TEST(a_sleeping_end_is_woken_and_an_idle_one_does_not_spin)
{
	static uint8_t bytes[RING_BYTES + 1];

	start(_i);
	ck_assert_int_eq(end_receive(&far, bytes, 2), -EAGAIN);
	turn_for(MILLISECONDS(5));
	ck_assert_int_eq(end_send(&near, bytes, sizeof(bytes)), RING_BYTES);
	end_await(&far, IO_READABLE);
	turn_for(MILLISECONDS(5));
	ck_assert_uint_eq(io_next_deadline(io), UINT64_MAX);
	ck_assert(!(near.events & IO_WRITABLE));
	ck_assert_int_eq(end_receive(&far, bytes, 2), 2);
	end_await(&near, IO_WRITABLE);
	rig_close();
}
END_TEST

START_TEST(the_last_bytes_of_a_killed_peer_come_before_the_end)
{
	char bytes[8];

	start_listening(_i);

	pid_t child = fork();

	if (!child) {
		open_channel(_i);
		end_connect(&near, NULL, &addr);
		end_await(&near, IO_WRITABLE);
		end_send(&near, "last", 4);
		raise(SIGKILL);
	}
	end_accept(&far, &listener);
	ck_assert_int_eq(family_of(&far), AF_UNIX);
	end_await(&far, IO_HANGUP);
	ck_assert_int_eq(end_send(&far, "late", 4), -EPIPE);
	ck_assert_int_eq(end_receive(&far, bytes, sizeof(bytes)), 4);
	ck_assert_int_eq(end_receive(&far, bytes, sizeof(bytes)), 0);
	waitpid(child, NULL, 0);
	rig_close();
}
END_TEST

START_TEST(an_impossible_position_ends_the_connection)
{
	char bytes[8] = "";

	start(_i);

	struct ring_pair *rings = must(find_rings());

	rings->inward.ends[RING_WRITER].position = RING_BYTES + 1;
	ck_assert_int_eq(end_receive(&far, bytes, sizeof(bytes)), -EPROTO);
	rings->inward.ends[RING_WRITER].position = 0;
	ck_assert_int_eq(end_receive(&far, bytes, sizeof(bytes)), -EPROTO);
	rings->inward.ends[RING_READER].position = 1;
	ck_assert_int_eq(end_send(&near, bytes, sizeof(bytes)), -EPROTO);
	rig_close();
}
END_TEST

START_TEST(only_memory_that_cannot_shrink_is_mapped)
{
	int sealed = ring_pair_create(), loose = memfd_create("loose", MFD_ALLOW_SEALING);
	struct ring_pair *rings;

	ck_assert_int_eq(ftruncate(sealed, 1), -1);
	ck_assert_int_eq(ftruncate(loose, sizeof(*rings)), 0);
	ck_assert_int_eq(ring_pair_map(loose, &rings), -EPROTO);
	ck_assert_int_eq(ftruncate(loose, 1), 0);
	ck_assert_int_eq(fcntl(loose, F_ADD_SEALS, fcntl(sealed, F_GET_SEALS)), 0);
	ck_assert_int_eq(ring_pair_map(loose, &rings), -EPROTO);
	close(sealed);
	close(loose);
}
END_TEST

START_TEST(tcp_is_used_unless_both_ends_have_the_channel)
{
	rig_open(_i, "");
	addr = addr_ipv4(INADDR_LOOPBACK, 0);
	end_listen(&listener, &addr);
	ck_assert_int_eq(loop_add_local_channel(loop, MIB(4), NULL), 0);
	end_connect(&near, NULL, &addr);
	end_accept(&far, &listener);
	ck_assert_int_eq(family_of(&near), AF_INET);
	end_stream(&near, &far, KIB(100));
	io_close_socket(listener.socket);
	end_connect(&near, NULL, &addr);
	ck_assert_int_eq(end_await_receive(&near, &(uint16_t){ 0 }, 2), -ECONNREFUSED);
	rig_close();
}
END_TEST

/* Both ends of each connection are in this process, and count. */
START_TEST(tcp_is_used_while_the_rings_take_all_their_memory)
{
	struct end more[4];

	start(_i);
	for (size_t i = 0; i < ARRAY_SIZE(more); i += 2) {
		end_connect(&more[i], NULL, &addr);
		end_accept(&more[i + 1], &listener);
		ck_assert_int_eq(family_of(&more[i + 1]), i ? AF_INET : AF_UNIX);
	}

	pid_t child = fork();
	int status;

	if (!child) {
		open_channel(_i);
		end_connect(&near, NULL, &addr);
		_exit(family_of(&near) != AF_INET);
	}
	waitpid(child, &status, 0);
	ck_assert_int_eq(status, 0);
	end_accept(&more[3], &listener);
	io_close_socket(near.socket);
	turn_for(MILLISECONDS(5));
	io_close_socket(far.socket);
	end_connect(&near, NULL, &addr);
	end_accept(&far, &listener);
	ck_assert_int_eq(family_of(&far), AF_UNIX);
	rig_close();
}
END_TEST

/* Only root can be two users. */
START_TEST(a_listener_of_another_user_is_reached_by_tcp)
{
	if (geteuid() || seteuid(NOBODY))
		return;
	start_listening(_i);
	ck_assert_int_eq(seteuid(0), 0);
	end_connect(&near, NULL, &addr);
	ck_assert_int_eq(family_of(&near), AF_INET);
	rig_close();
}
END_TEST

UNIT_MAIN_ROUNDS(2, more_than_a_ring_passes_on_edges_alone,
		 a_sleeping_end_is_woken_and_an_idle_one_does_not_spin,
		 the_last_bytes_of_a_killed_peer_come_before_the_end,
		 an_impossible_position_ends_the_connection,
		 only_memory_that_cannot_shrink_is_mapped,
		 tcp_is_used_unless_both_ends_have_the_channel,
		 tcp_is_used_while_the_rings_take_all_their_memory,
		 a_listener_of_another_user_is_reached_by_tcp)
