#include "common/map/mon_client.h"
#include "qa/unit/map/support/fake_daemon.h"
#include "qa/unit/unit.h"

static struct sim *sim;
static struct history history;
static struct fake mons[3];
static struct sim_process *process;
static struct messenger *messenger;
static struct mon_client *client;

static struct {
	unsigned sessions, maps, increments, replies, rejections;
	bool caught_up;
} seen;

static void connected(void *owner UNUSED)
{
	seen.sessions++;
}

static void map(void *owner UNUSED, const osdmap_t *next UNUSED, bytes_t increment)
{
	seen.maps++;
	seen.increments += increment.length > 0;
}

static void caught_up(void *owner UNUSED, epoch_t oldest UNUSED)
{
	seen.caught_up = true;
}

static void rejected(void *owner UNUSED, int error, const char *reason UNUSED)
{
	ck_assert_int_eq(error, -EACCES);
	seen.rejections++;
}

static void answered(struct mon_request *request, const mon_command_reply_t *reply)
{
	ck_assert(bytes_equal(request->json, reply->output));
	seen.replies++;
}

static void elect(int leader)
{
	for (int i = 0; i < 3; i++)
		mons[i].welcome = (mon_welcome_t){ i == leader, mons[leader].addr,
						   .fsid = { { 1 } }, .instance = 42 };
}

/* The client is told of the first `known` monitors. */
static void start(int seed, uint32_t known)
{
	addr_t addrs[3];

	sim = sim_new(seed);
	sim_tuning(sim)->straggler_percent = 0;
	commit_osd(&history, plain_osd(0));
	for (int i = 0; i < 3; i++) {
		fake_start(&mons[i], sim, &history);
		addrs[i] = mons[i].addr;
	}
	process = sim_spawn(sim_add_machine(sim), "client");
	ck_assert_int_eq(messenger_create(&(struct messenger_config){ .io = sim_io(process) },
					  &messenger, NULL),
			 0);

	struct mon_client_config config = { .io = sim_io(process),
					    .messenger = messenger,
					    .mons = { addrs, known },
					    .key.entity = "client.admin",
					    .fsid = { { 1 } },
					    .connected = connected,
					    .map = map,
					    .caught_up = caught_up,
					    .rejected = rejected };

	ck_assert_int_eq(mon_client_create(&config, &client), 0);
}

static void end(void)
{
	sim_kill(process);
	mon_client_destroy(client);
	messenger_destroy(messenger);
	for (int i = 0; i < 3; i++)
		fake_free(&mons[i]);
	sim_free(sim);
}

static bool catches_up_within(uint64_t ms)
{
	seen.caught_up = false;
	return sim_run_until_set(sim, &seen.caught_up, MILLISECONDS(ms));
}

START_TEST(a_redirect_is_followed_even_to_a_monitor_that_was_not_given)
{
	start(_i, 1);
	elect(2);
	ck_assert(catches_up_within(20));
	ck_assert_uint_eq(mon_client_instance(client), 42);
	ck_assert_uint_eq(mon_client_lost_since(client), 0);
	ck_assert_ptr_nonnull(mon_client_ticket(client, 0));
	ck_assert_ptr_null(mon_client_ticket(client, NO_OSD));
	end();
}
END_TEST

START_TEST(a_frozen_and_a_dead_monitor_cost_little)
{
	start(_i, 3);
	elect(2);
	sim_pause(mons[0].process);
	sim_kill(mons[1].process);
	ck_assert(catches_up_within(80));
	end();
}
END_TEST

START_TEST(a_new_leader_is_found_soon_after_its_election)
{
	struct error reason;

	start(_i, 3);
	ck_assert(!catches_up_within(2000));
	mon_client_explain(client, &reason);
	ck_assert_ptr_nonnull(strstr(reason.text, "no quorum"));
	elect(1);
	ck_assert(catches_up_within(50));
	ck_assert_uint_eq(mons[1].connections, 1);
	end();
}
END_TEST

START_TEST(a_silent_leader_is_left_and_commands_and_maps_go_on_with_the_next)
{
	struct mon_request request = { .json = bytes_of_string("{}"), .done = answered };
	struct mon_request cancelled = request;

	start(_i, 3);
	elect(0);
	ck_assert(catches_up_within(20));
	sim_pause(mons[0].process);
	elect(2);
	commit_osd(&history, plain_osd(1));
	commit_osd(&history, plain_osd(2));
	mon_client_command(client, &cancelled);
	mon_client_command(client, &request);
	mon_client_cancel(client, &cancelled);

	ck_assert(!catches_up_within(1400));
	ck_assert(catches_up_within(400));
	sim_run_for(sim, MILLISECONDS(20));
	ck_assert_uint_eq(seen.replies, 1);
	ck_assert_uint_eq(seen.maps, 3);
	ck_assert_uint_eq(seen.increments, 2);
	end();
}
END_TEST

START_TEST(our_own_stall_is_not_the_leaders_silence)
{
	start(_i, 3);
	elect(0);
	ck_assert(catches_up_within(20));
	sim_pause(process);
	sim_run_for(sim, SECONDS(20));
	sim_resume(process);
	sim_run_for(sim, SECONDS(5));
	ck_assert_uint_eq(seen.sessions, 1);
	end();
}
END_TEST

START_TEST(a_map_that_makes_no_sense_ends_the_session_and_is_not_used)
{
	start(_i, 3);
	elect(0);
	ck_assert(catches_up_within(20));
	connection_send(mons[0].connection, MSG_MON_MAPS,
			&(mon_maps_t){ .full = bytes_of_string("nonsense") }, NULL);
	ck_assert(catches_up_within(100));
	ck_assert_uint_eq(seen.sessions, 2);
	ck_assert_uint_eq(seen.maps, 1);
	end();
}
END_TEST

START_TEST(a_wrong_key_or_cluster_is_reported_at_once_and_once)
{
	start(_i, 3);
	elect(1);
	mons[0].secret.data[0] = 1;
	mons[1].welcome.fsid.data[0] = 2;
	sim_pause(mons[2].process);
	sim_run_for(sim, MILLISECONDS(20));
	ck_assert_uint_eq(seen.rejections, 1);
	ck_assert(!catches_up_within(5000));
	ck_assert_uint_eq(seen.rejections, 1);
	end();
}
END_TEST

START_TEST(one_monitor_that_refuses_the_key_does_not_speak_for_the_rest)
{
	start(_i, 3);
	elect(2);
	mons[0].secret.data[0] = 1;
	ck_assert(catches_up_within(30));
	ck_assert_uint_eq(seen.rejections, 0);
	end();
}
END_TEST

UNIT_MAIN_ROUNDS(2, a_redirect_is_followed_even_to_a_monitor_that_was_not_given,
		 a_frozen_and_a_dead_monitor_cost_little,
		 a_new_leader_is_found_soon_after_its_election,
		 a_silent_leader_is_left_and_commands_and_maps_go_on_with_the_next,
		 our_own_stall_is_not_the_leaders_silence,
		 a_map_that_makes_no_sense_ends_the_session_and_is_not_used,
		 a_wrong_key_or_cluster_is_reported_at_once_and_once,
		 one_monitor_that_refuses_the_key_does_not_speak_for_the_rest)
