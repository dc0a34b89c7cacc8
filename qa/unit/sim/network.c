/* The simulated sockets behave as io.h says, under each fault. */
#include "qa/sim/sim.h"
#include "qa/unit/unit.h"

static struct sim *sim;
static struct sim_machine *near_machine, *far_machine;
static struct sim_process *near_process, *far_process;
static struct io_socket *listener, *near, *far;
static unsigned near_events, far_events;

static void note_events(struct io_socket *socket, unsigned events)
{
	*(unsigned *)socket->owner |= events;
}

static struct io_socket *dial(uint16_t port)
{
	addr_t addr = sim_addr(far_machine, port);
	struct io_socket *socket;

	ck_assert_int_eq(io_connect(sim_io(near_process), NULL, &addr, &socket), 0);
	socket->ready = note_events;
	socket->owner = &near_events;
	sim_run_for(sim, SECONDS(1));
	return socket;
}

static void connect_two_machines(uint64_t seed)
{
	sim = sim_new(seed);
	sim_tuning(sim)->short_transfer_percent = 0;
	near_process = sim_spawn(near_machine = sim_add_machine(sim), "near");
	far_process = sim_spawn(far_machine = sim_add_machine(sim), "far");

	addr_t addr = sim_addr(far_machine, 80);

	ck_assert_int_eq(io_listen(sim_io(far_process), &addr, &listener), 0);
	near = dial(80);
	ck_assert_int_eq(io_accept(listener, &addr, &far), 0);
	far->ready = note_events;
	far->owner = &far_events;
	sim_run_for(sim, SECONDS(1));
	ck_assert(near_events == IO_WRITABLE && far_events == IO_WRITABLE);
	near_events = far_events = 0;
}

static uint8_t scratch[KIB(8)];

static ssize_t put(struct io_socket *socket, size_t length)
{
	ssize_t result = io_send(socket, &(struct iovec){ scratch, length }, 1);

	sim_run_for(sim, SECONDS(1));
	return result;
}

static ssize_t take(struct io_socket *socket, size_t length)
{
	return io_receive(socket, &(struct iovec){ scratch, length }, 1);
}

START_TEST(readable_comes_again_only_after_a_short_receive)
{
	connect_two_machines(_i);
	put(near, 10);
	ck_assert_uint_eq(far_events, IO_READABLE);
	far_events = 0;
	ck_assert_int_eq(take(far, 10), 10);
	put(near, 10);
	ck_assert_uint_eq(far_events, 0);
	ck_assert_int_eq(take(far, 11), 10);
	put(near, 10);
	ck_assert_uint_eq(far_events, IO_READABLE);
	sim_free(sim);
}
END_TEST

START_TEST(a_full_buffer_holds_the_sender_until_the_peer_receives)
{
	connect_two_machines(_i);
	sim_tuning(sim)->socket_buffer_bytes = 100;
	ck_assert_int_eq(put(near, 150), 100);
	ck_assert_int_eq(put(near, 50), -EAGAIN);
	ck_assert_uint_eq(near_events, 0);
	ck_assert_int_eq(take(far, 30), 30);
	sim_run_for(sim, SECONDS(1));
	ck_assert_uint_eq(near_events, IO_WRITABLE);
	ck_assert_int_eq(put(near, 50), 30);
	sim_free(sim);
}
END_TEST

START_TEST(bytes_wait_out_a_one_way_partition)
{
	connect_two_machines(_i);
	sim_set_link(near_machine, far_machine, SIM_LINK_CUT);
	put(near, 10);
	put(far, 20);
	ck_assert_int_eq(take(far, 99), -EAGAIN);
	ck_assert_int_eq(take(near, 99), 20);
	sim_heal_network(sim);
	sim_run_for(sim, SECONDS(1));
	ck_assert_int_eq(take(far, 99), 10);
	sim_free(sim);
}
END_TEST

START_TEST(connections_can_be_held_by_their_first_bytes)
{
	connect_two_machines(_i);
	scratch[1] = 3;
	sim_hold_connections(near_machine, far_machine, 1, 1 << 3);
	put(near, 10);
	ck_assert_int_eq(take(far, 99), -EAGAIN);
	sim_hold_connections(near_machine, far_machine, 1, 1 << 2);
	sim_run_for(sim, SECONDS(1));
	ck_assert_int_eq(take(far, 99), 10);
	sim_free(sim);
}
END_TEST

START_TEST(a_bad_link_passes_only_small_transfers)
{
	connect_two_machines(_i);
	sim_set_link(near_machine, far_machine, SIM_LINK_SMALL_ONLY);
	put(near, 100);
	put(near, 5000);
	put(near, 100);
	ck_assert_int_eq(take(far, sizeof(scratch)), 100);
	sim_free(sim);
}
END_TEST

START_TEST(a_killed_process_closes_after_its_last_bytes_and_then_refuses)
{
	connect_two_machines(_i);
	io_send(far, &(struct iovec){ scratch, 7 }, 1);
	sim_kill(far_process);
	sim_run_for(sim, SECONDS(1));
	ck_assert(near_events & IO_HANGUP);
	ck_assert_int_eq(take(near, 99), 7);
	ck_assert_int_eq(take(near, 99), 0);
	ck_assert_int_eq(put(dial(80), 1), -ECONNREFUSED);
	ck_assert_uint_eq(sim_open_handles(far_process), 2);
	io_close_socket(far);
	io_close_socket(listener);
	ck_assert_uint_eq(sim_open_handles(far_process), 0);
	sim_free(sim);
}
END_TEST

START_TEST(a_machine_without_power_is_silent_and_resets_once_it_is_back)
{
	connect_two_machines(_i);
	sim_power_off(far_machine);
	put(near, 10);
	ck_assert_uint_eq(near_events, 0);
	sim_spawn(far_machine, "again");
	sim_run_for(sim, SECONDS(1));
	ck_assert_int_eq(take(near, 99), -ECONNRESET);
	sim_free(sim);
}
END_TEST

START_TEST(an_idle_end_learns_of_a_reboot_only_from_its_keepalive)
{
	connect_two_machines(_i);
	sim_power_off(far_machine);
	sim_spawn(far_machine, "again");
	sim_run_for(sim, SECONDS(29));
	ck_assert_uint_eq(near_events, 0);
	sim_run_for(sim, SECONDS(2));
	ck_assert_int_eq(take(near, 99), -ECONNRESET);
	sim_free(sim);
}
END_TEST

START_TEST(a_firewall_refuses_for_a_live_listener)
{
	connect_two_machines(_i);
	sim_set_link(near_machine, far_machine, SIM_LINK_REFUSE);
	ck_assert_int_eq(put(dial(80), 1), -ECONNREFUSED);
	put(near, 1);
	ck_assert_int_eq(put(near, 1), -ECONNRESET);
	sim_free(sim);
}
END_TEST

START_TEST(a_reset_can_be_placed_at_a_byte)
{
	connect_two_machines(_i);
	sim_reset_after(near_machine, far_machine, 15);
	put(near, 10);
	put(near, 10);
	ck_assert_int_eq(take(far, 99), 15);
	ck_assert_int_eq(take(far, 99), -ECONNRESET);
	sim_free(sim);
}
END_TEST

START_TEST(a_paused_process_sees_its_events_when_it_resumes)
{
	connect_two_machines(_i);
	sim_pause(far_process);
	put(near, 10);
	ck_assert_uint_eq(far_events, 0);
	sim_resume(far_process);
	sim_run_for(sim, SECONDS(1));
	ck_assert_uint_eq(far_events, IO_READABLE);
	sim_free(sim);
}
END_TEST

static bool fired;

static void note_firing(struct io_timer *timer UNUSED)
{
	fired = true;
}

START_TEST(timers_follow_the_clock_of_their_machine)
{
	struct io_timer timer = { .fire = note_firing };

	connect_two_machines(_i);
	fired = false;
	sim_set_clock_rate(far_machine, 0);
	io_timer_start(sim_io(far_process), &timer, SECONDS(9));
	ck_assert(!sim_run_until_set(sim, &fired, SECONDS(100)));

	uint64_t start_ns = sim_now(sim);

	sim_set_clock_rate(far_machine, 900);
	ck_assert(sim_run_until_set(sim, &fired, SECONDS(100)));
	ck_assert_uint_eq(sim_now(sim) - start_ns, SECONDS(10));
	sim_free(sim);
}
END_TEST

UNIT_MAIN_ROUNDS(3, readable_comes_again_only_after_a_short_receive,
		 a_full_buffer_holds_the_sender_until_the_peer_receives,
		 bytes_wait_out_a_one_way_partition, connections_can_be_held_by_their_first_bytes,
		 a_bad_link_passes_only_small_transfers,
		 a_killed_process_closes_after_its_last_bytes_and_then_refuses,
		 a_machine_without_power_is_silent_and_resets_once_it_is_back,
		 an_idle_end_learns_of_a_reboot_only_from_its_keepalive,
		 a_firewall_refuses_for_a_live_listener, a_reset_can_be_placed_at_a_byte,
		 a_paused_process_sees_its_events_when_it_resumes,
		 timers_follow_the_clock_of_their_machine)
