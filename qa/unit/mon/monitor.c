/* Whole monitors on simulated machines. Every time here is simulated. */
#include <stdio.h>

#include "qa/unit/mon/support/quoted.h"
#include "qa/unit/mon/support/rig.h"
#include "qa/unit/unit.h"

#define MACHINE(rank) (rig->monitors[rank].machine)
#define MONITOR(rank) (rig->monitors[rank].monitor)
#define TERM (monitor_raft(MONITOR(rig_leader(rig)))->log.ballot.term)
#define OSD(id) (&rig_map(rig)->osds.items[id])
#define AT_ONCE_NS MILLISECONDS(200)

static struct party *admin_of(struct rig *rig)
{
	return rig_join(rig, "client.admin", NULL, false);
}

static int create_pool(struct party *admin, int number)
{
	char json[128];

	snprintf(json, sizeof(json), "{'prefix':'osd pool create','pool':'p%d','pg_num':1}",
		 number);
	return party_run(admin, json);
}

static void pass_epochs(struct party *admin, int count)
{
	for (int i = 0; i < count; i++)
		ck_assert_int_eq(
			party_run(admin,
				  "{'prefix':'osd lost','id':0,'yes_i_really_mean_it':true}"),
			0);
}

static void expect_refusal(struct rig *rig, int err, int expected, const char *reason)
{
	ck_assert_msg(err == expected && strstr(rig->error.text, reason), "%d: %s", err,
		      rig->error.text);
}

START_TEST(one_three_or_five_monitors_form_a_quorum_at_once)
{
	for (int count = 1; count <= 5; count += 2) {
		struct rig *rig = rig_up(count, _i);
		struct party *admin = admin_of(rig);

		sim_run_for(rig->sim, AT_ONCE_NS);
		ck_assert_int_eq(party_run(admin, "{'prefix':'status'}"), 0);
		ck_assert_str_eq(text_at(admin->output, "health/status"), "HEALTH_OK");
		ck_assert_uint_eq(json_array_size(json_at(admin->output, "monmap/quorum")), count);
		ck_assert_uint_eq(rig_map(rig)->cluster.read_lease_max_ns, SECONDS(1));
		rig_free(rig);
	}
}
END_TEST

START_TEST(a_store_that_is_not_this_monitors_is_refused_and_kept)
{
	struct rig *rig = rig_up(3, _i);
	struct options usual = rig->options;

	ck_assert_int_eq(create_pool(admin_of(rig), 1), 0);
	expect_refusal(rig, rig_start(rig, 0, false), -EBUSY, "locked");
	options_set(&rig->options, "mon_data", "/other", NULL);
	ck_assert_int_eq(rig_start(rig, 0, true), -EADDRINUSE);
	rig_kill(rig, 0);
	expect_refusal(rig, rig_start(rig, 0, false), -EUCLEAN, "is missing");

	rig->options = usual;
	ck_assert_int_eq(rig_start(rig, 0, true), -EEXIST);
	expect_refusal(rig, rig_start_as(rig, 0, "b", false), -EINVAL, "belongs to mon.a");
	expect_refusal(rig, rig_start_as(rig, 0, "h", false), -EINVAL, "from a to g");
	options_set(&rig->options, "fsid", "99999999-2222-3333-4444-555555555555", NULL);
	expect_refusal(rig, rig_start(rig, 0, false), -EINVAL, "another cluster");

	rig->options = usual;
	ck_assert_int_eq(rig_start(rig, 0, false), 0);
	RUN_UNTIL(rig, monitor_map(MONITOR(0))->pools.count == 1, SECONDS(2));
	rig_free(rig);
}
END_TEST

START_TEST(a_failed_write_stops_the_monitor_without_an_answer)
{
	struct rig *rig = rig_up(1, _i);
	struct party *admin = admin_of(rig);

	sim_run_for(rig->sim, AT_ONCE_NS);
	sim_fail_disk(rig->monitors[0].process,
		      (struct sim_disk_failure){ 1 << SIM_KV_WRITE, 0, 1, -EIO });
	party_ask(admin, "{'prefix':'osd pool create','pool':'p'}");
	sim_run_for(rig->sim, SECONDS(1));
	ck_assert(rig->monitors[0].failed && !admin->answered);
	rig_free(rig);
}
END_TEST

START_TEST(each_kind_of_key_allows_only_its_own_part)
{
	struct rig *rig = rig_up(3, _i);
	struct party *osd = rig_boot(rig, 0, NULL), *admin = admin_of(rig);
	struct arena *arena = arena_new();
	identity_t identity;

	ck_assert(rig_join(rig, "client.stranger", NULL, false)->rejected);
	ck_assert_int_eq(party_run(osd, "{'prefix':'status'}"), -EACCES);
	codec_decode(&identity_codec, mon_client_ticket(osd->client, 0)->identity, arena,
		     &identity);
	ck_assert_uint_eq(identity.capabilities, CAP_REPLICATE);
	codec_decode(&identity_codec, mon_client_ticket(admin->client, 0)->identity, arena,
		     &identity);
	ck_assert_uint_eq(identity.capabilities, CAP_ALL);
	ck_assert_uint_eq(identity.instance, mon_client_instance(admin->client));

	uint64_t term = TERM;

	mon_client_send(admin->client, MSG_OSD_MARK_ME_DEAD,
			&(osd_mark_me_dead_t){ OSD(0)->up_from });
	mon_client_send(osd->client, MSG_RAFT_VOTE, &(raft_vote_t){ .term = term + 1 });
	RUN_UNTIL(rig, admin->sessions == 2 && osd->sessions == 2, SECONDS(2));
	ck_assert(OSD(0)->up);
	ck_assert_uint_eq(TERM, term);
	arena_free(arena);
	rig_free(rig);
}
END_TEST

START_TEST(a_change_whose_answer_was_lost_gets_the_same_answer_from_the_next_leader)
{
	struct rig *rig = rig_up(3, _i);
	struct party *admin = admin_of(rig);
	int leader = rig_leader(rig);

	sim_set_link(MACHINE(leader), sim_machine_of(admin->process), SIM_LINK_CUT);
	party_ask(admin, "{'prefix':'osd pool create','pool':'p'}");
	RUN_UNTIL(rig, rig_map(rig)->pools.count == 1, AT_ONCE_NS);
	rig_kill(rig, leader);
	RUN_UNTIL(rig, admin->answered, SECONDS(5));
	ck_assert_int_eq(admin->result, 0);
	ck_assert_int_eq(number_at(admin->output, "pool"), 1);
	ck_assert_int_eq(party_run(admin, "{'prefix':'osd pool create','pool':'p'}"), -EEXIST);
	party_run(admin, "{'prefix':'health'}");
	ck_assert_ptr_nonnull(json_at(admin->output, "checks/MON_DOWN"));
	rig_free(rig);
}
END_TEST

START_TEST(a_deposed_leader_answers_no_read)
{
	struct rig *rig = rig_up(3, _i);
	struct party *stranded = admin_of(rig);
	int old = rig_leader(rig);

	sim_run_for(rig->sim, AT_ONCE_NS);
	for (int rank = 0; rank < 3; rank++)
		if (rank != old)
			rig_link(MACHINE(old), MACHINE(rank), SIM_LINK_CUT);
	RUN_UNTIL(rig, rig_leader(rig) != old && rig_leader(rig) != NO_RANK, SECONDS(2));
	ck_assert_int_eq(create_pool(admin_of(rig), 1), 0);
	ck_assert(raft_leads(monitor_raft(MONITOR(old))));
	ck_assert_int_eq(party_run(stranded, "{'prefix':'osd pool ls'}"), 0);
	ck_assert_str_eq(text_at(stranded->output, "0"), "p1");
	rig_free(rig);
}
END_TEST

START_TEST(a_stopping_leader_hands_over)
{
	struct rig *rig = rig_up(3, _i);

	sim_run_for(rig->sim, AT_ONCE_NS);
	int old = rig_leader(rig);

	monitor_stop(MONITOR(old));
	RUN_UNTIL(rig, rig_leader(rig) != NO_RANK && rig->monitors[old].exited, AT_ONCE_NS);
	ck_assert(!rig->monitors[old].failed);
	rig_free(rig);
}
END_TEST

START_TEST(a_stall_of_all_monitors_changes_neither_the_leader_nor_the_map)
{
	struct rig *rig = rig_up(3, _i);

	rig_boot(rig, 0, NULL);
	sim_run_for(rig->sim, AT_ONCE_NS);
	uint64_t term = TERM;
	epoch_t epoch = rig_map(rig)->epoch;

	for (int rank = 0; rank < 3; rank++)
		sim_pause(rig->monitors[rank].process);
	sim_run_for(rig->sim, SECONDS(30));
	for (int rank = 0; rank < 3; rank++) {
		sim_jump_wall_clock(MACHINE(rank), (rank - 1) * (int64_t)SECONDS(7200));
		sim_resume(rig->monitors[rank].process);
		sim_run_for(rig->sim, AT_ONCE_NS);
	}
	sim_run_for(rig->sim, SECONDS(15));
	ck_assert_uint_eq(TERM, term);
	ck_assert_uint_eq(rig_map(rig)->epoch, epoch);
	rig_free(rig);
}
END_TEST

START_TEST(elections_settle_on_slow_disks)
{
	struct rig *rig = rig_new(3, _i);

	for (int rank = 0; rank < 3; rank++) {
		ck_assert_int_eq(rig_start(rig, rank, true), 0);
		sim_delay_disk(rig->monitors[rank].process, MILLISECONDS(400));
	}
	RUN_UNTIL(rig, rig_map(rig)->epoch, SECONDS(10));
	uint64_t term = TERM;
	struct party *admin = admin_of(rig);

	for (int pool = 0; pool < 10; pool++)
		ck_assert_int_eq(create_pool(admin, pool), 0);
	ck_assert_uint_eq(TERM, term);
	rig_free(rig);
}
END_TEST

static void note_success(struct mon_request *request, const mon_command_reply_t *reply)
{
	ck_assert_int_eq(reply->result, 0);
	request->json.length = 0;
}

START_TEST(a_flood_of_changes_is_all_answered_and_holds_up_nobody_else)
{
	struct rig *rig = rig_up(3, _i);
	struct party *flooder = admin_of(rig), *other = admin_of(rig);
	const char *json = "{\"prefix\":\"osd lost\",\"id\":0,\"yes_i_really_mean_it\":true}";
	struct mon_request requests[200];

	rig_boot(rig, 0, NULL);
	epoch_t before = rig_map(rig)->epoch;

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		requests[i] =
			(struct mon_request){ .json = bytes_of_string(json), .done = note_success };
		mon_client_command(flooder->client, &requests[i]);
	}
	RUN_UNTIL(rig, rig_map(rig)->epoch > before, AT_ONCE_NS);
	ck_assert_int_eq(create_pool(other, 1), 0);
	ck_assert_uint_lt(rig_map(rig)->pools.items[0].created, before + 50);
	RUN_UNTIL(rig, !requests[ARRAY_SIZE(requests) - 1].json.length, SECONDS(20));
	ck_assert_uint_eq(rig_map(rig)->epoch, before + ARRAY_SIZE(requests) + 1);
	rig_free(rig);
}
END_TEST

START_TEST(a_client_that_takes_nothing_gets_every_map_and_its_answer_later)
{
	struct rig *rig = rig_up(1, _i);
	struct party *slow = admin_of(rig), *admin = admin_of(rig);
	const char *dump = "{\"prefix\":\"pg dump\"}";
	struct mon_request requests[8];

	ck_assert_int_eq(party_run(admin, "{'prefix':'osd pool create','pool':'p','pg_num':1500}"),
			 0);
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		requests[i] =
			(struct mon_request){ .json = bytes_of_string(dump), .done = note_success };
		mon_client_command(slow->client, &requests[i]);
	}
	party_ask(slow, "{'prefix':'osd pool ls'}");
	sim_set_link(MACHINE(0), sim_machine_of(slow->process), SIM_LINK_CUT);
	sim_run_for(rig->sim, AT_ONCE_NS);
	create_pool(admin, 1);
	create_pool(admin, 2);
	sim_heal_network(rig->sim);
	RUN_UNTIL(rig, slow->answered, SECONDS(10));
	/* Had the answers been heaped up at once, this one would know of one pool. */
	ck_assert_uint_eq(json_array_size(slow->output), 3);
	ck_assert(slow->sessions == 1 && slow->maps == rig_map(rig)->epoch);
	rig_free(rig);
}
END_TEST

START_TEST(a_crash_on_the_leaders_machine_is_proved_and_one_elsewhere_is_not)
{
	struct rig *rig = rig_up(3, _i);
	struct party *near = rig_boot(rig, 0, MACHINE(rig_leader(rig)));
	struct party *far = rig_boot(rig, 1, NULL), *witness = rig_boot(rig, 2, NULL);
	osd_failure_t failure = { { 1, OSD(1)->up_from }, FAILURE_REFUSED };
	osd_failures_t report = { OSD(2)->up_from, 2, { &failure, 1 } };

	party_kill(near);
	RUN_UNTIL(rig, !OSD(0)->up, AT_ONCE_NS);
	ck_assert_uint_eq(OSD(0)->dead_epoch, OSD(0)->down_at);

	party_kill(far);
	mon_client_send(witness->client, MSG_OSD_FAILURES, &report);
	RUN_UNTIL(rig, !OSD(1)->up, AT_ONCE_NS);
	sim_run_for(rig->sim, SECONDS(5));
	ck_assert(!osd_is_dead(OSD(1)));

	failure.kind = FAILURE_DEAD;
	mon_client_send(witness->client, MSG_OSD_FAILURES, &report);
	RUN_UNTIL(rig, osd_is_dead(OSD(1)), AT_ONCE_NS);
	rig_free(rig);
}
END_TEST

START_TEST(a_frozen_osd_on_the_leaders_machine_is_dead_only_once_it_is_killed)
{
	struct rig *rig = rig_up(1, _i);
	struct party *osd = rig_boot(rig, 0, MACHINE(0));

	sim_pause(osd->process);
	RUN_UNTIL(rig, !OSD(0)->up, SECONDS(11));
	sim_run_for(rig->sim, SECONDS(40));
	ck_assert(!osd_is_dead(OSD(0)));
	party_kill(osd);
	RUN_UNTIL(rig, osd_is_dead(OSD(0)), SECONDS(2));
	rig_free(rig);
}
END_TEST

START_TEST(f13_a_half_split_keeps_one_leader_that_handles_a_stopping_osd)
{
	struct rig *rig = rig_up(3, _i);
	struct party *osd = rig_boot(rig, 0, NULL);
	int leader = rig_leader(rig);

	sim_run_for(rig->sim, AT_ONCE_NS);
	uint64_t term = TERM;

	rig_link(MACHINE(leader), MACHINE((leader + 1) % 3),
		 _i % 2 ? SIM_LINK_CUT : SIM_LINK_REFUSE);
	sim_run_for(rig->sim, SECONDS(10));
	mon_client_send(osd->client, MSG_OSD_MARK_ME_DEAD,
			&(osd_mark_me_dead_t){ OSD(0)->up_from });
	RUN_UNTIL(rig, osd_is_dead(OSD(0)), AT_ONCE_NS);
	ck_assert_uint_eq(TERM, term);
	rig_free(rig);
}
END_TEST

START_TEST(f16_a_cold_start_needs_only_a_quorum_and_finds_who_is_gone)
{
	struct rig *rig = rig_up(3, _i);
	struct party *osds[] = { rig_boot(rig, 0, MACHINE(0)), rig_boot(rig, 1, MACHINE(1)) };
	struct party *admin = admin_of(rig);

	ck_assert_int_eq(create_pool(admin, 1), 0);
	for (int rank = 0; rank < 3; rank++)
		rig_kill(rig, rank);
	party_kill(osds[0]);
	party_kill(osds[1]);
	ck_assert_int_eq(rig_start(rig, 1, false), 0);
	party_ask(admin, "{'prefix':'osd pool ls'}");
	sim_run_for(rig->sim, SECONDS(3));
	ck_assert(!admin->answered);

	ck_assert_int_eq(rig_start(rig, 0, false), 0);
	RUN_UNTIL(rig, admin->answered, SECONDS(1));
	ck_assert_str_eq(text_at(admin->output, "0"), "p1");
	RUN_UNTIL(rig, osd_is_dead(OSD(rig_leader(rig))), AT_ONCE_NS);
	rig_free(rig);
}
END_TEST

START_TEST(old_maps_are_trimmed_and_latecomers_start_from_what_is_kept)
{
	struct rig *rig = rig_up(3, _i);
	int absent = (rig_leader(rig) + 1) % 3;

	rig->options.mon_min_osdmap_epochs = 10;
	rig_kill(rig, absent);
	rig_boot(rig, 0, NULL);
	pass_epochs(admin_of(rig), 100);
	sim_run_for(rig->sim, AT_ONCE_NS);
	epoch_t newest = rig_map(rig)->epoch,
		oldest = monitor_oldest_epoch(MONITOR(rig_leader(rig)));

	ck_assert(newest - oldest >= 9 && newest - oldest <= 11);
	struct party *client = admin_of(rig), *osd = rig_join(rig, "osd.1", NULL, true);

	ck_assert(client->first_epoch == newest && client->maps == 1);
	ck_assert(osd->first_epoch == oldest && osd->maps == newest - oldest + 1);

	ck_assert_int_eq(rig_start(rig, absent, false), 0);
	RUN_UNTIL(rig, monitor_map(MONITOR(absent))->epoch == newest, SECONDS(1));
	ck_assert(bytes_equal(monitor_increment(MONITOR(absent), newest),
			      monitor_increment(MONITOR(rig_leader(rig)), newest)));
	ck_assert_uint_lt(monitor_raft(MONITOR(absent))->log.entries.count, 100);
	rig_free(rig);
}
END_TEST

START_TEST(a_pg_that_this_leader_has_not_heard_of_keeps_every_map)
{
	struct rig *rig = rig_up(1, _i);
	struct party *osd = rig_boot(rig, 0, NULL), *admin = admin_of(rig);

	rig->options.mon_min_osdmap_epochs = 5;
	create_pool(admin, 1);
	pass_epochs(admin, 20);
	ck_assert_uint_eq(monitor_oldest_epoch(MONITOR(0)), 1);

	pg_stat_t stat = { .pg = { 1, 0 }, .last_epoch_clean = 12 };
	osd_report_t report = { .up_from = OSD(0)->up_from, .epoch = 20, .pgs = { &stat, 1 } };

	mon_client_send(osd->client, MSG_OSD_REPORT, &report);
	sim_run_for(rig->sim, SECONDS(1));
	ck_assert_uint_eq(monitor_oldest_epoch(MONITOR(0)), 12);
	rig_free(rig);
}
END_TEST

START_TEST(tickets_are_renewed_each_hour_and_the_longest_lease_never_falls)
{
	struct rig *rig = rig_up(1, _i);
	struct arena *arena = arena_new();
	identity_t identity;

	party_kill(rig_boot(rig, 0, NULL));
	rig->options.read_lease_interval = SECONDS(2);
	sim_run_for(rig->sim, SECONDS(1));
	rig->options.read_lease_interval = SECONDS(1);
	sim_run_for(rig->sim, SECONDS(3590));
	struct party *admin = admin_of(rig);

	ck_assert_uint_eq(rig_map(rig)->cluster.ticket_generation, 1);
	RUN_UNTIL(rig, mon_client_map(admin->client)->cluster.ticket_generation == 2, SECONDS(20));
	codec_decode(&identity_codec, mon_client_ticket(admin->client, 0)->identity, arena,
		     &identity);
	ck_assert_uint_eq(identity.generation, 2);
	ck_assert_uint_eq(rig_map(rig)->cluster.read_lease_max_ns, SECONDS(2));
	arena_free(arena);
	rig_free(rig);
}
END_TEST

static void inject_fault(struct rig *rig)
{
	int rank = sim_below(rig->sim, rig->count), other = (rank + 1) % rig->count;

	switch (sim_below(rig->sim, 4)) {
	case 0:
		sim_power_off(MACHINE(rank));
		rig_kill(rig, rank);
		ck_assert_int_eq(rig_start(rig, rank, false), 0);
		break;
	case 1:
		sim_set_link(MACHINE(rank), MACHINE(other), SIM_LINK_CUT);
		break;
	case 2:
		rig_link(MACHINE(rank), MACHINE(other), SIM_LINK_REFUSE);
		break;
	default:
		sim_reset_connections(MACHINE(rank), MACHINE(other), 100);
	}
}

START_TEST(each_command_takes_effect_once_amid_power_cuts_and_partitions)
{
	struct rig *rig = rig_up(3 + 2 * (_i % 2), _i);
	struct party *admin = admin_of(rig);
	char json[128];

	for (int pool = 1; pool <= 25; pool++) {
		snprintf(json, sizeof(json), "{'prefix':'osd pool create','pool':'p%d'}", pool);
		party_ask(admin, json);
		for (int faults = 0; faults < 3; faults++) {
			sim_run_for(rig->sim, sim_below(rig->sim, MILLISECONDS(1) << 4 * faults));
			inject_fault(rig);
		}
		sim_run_for(rig->sim, sim_below(rig->sim, SECONDS(2)));
		sim_heal_network(rig->sim);
		RUN_UNTIL(rig, admin->answered, SECONDS(20));
		ck_assert_int_eq(number_at(admin->output, "pool"), pool);
	}
	for (int rank = 0; rank < rig->count; rank++)
		RUN_UNTIL(rig, monitor_map(MONITOR(rank))->pools.count == 25, SECONDS(10));
	rig_free(rig);
}
END_TEST

UNIT_MAIN_ROUNDS(2, one_three_or_five_monitors_form_a_quorum_at_once,
		 a_store_that_is_not_this_monitors_is_refused_and_kept,
		 a_failed_write_stops_the_monitor_without_an_answer,
		 each_kind_of_key_allows_only_its_own_part,
		 a_change_whose_answer_was_lost_gets_the_same_answer_from_the_next_leader,
		 a_deposed_leader_answers_no_read, a_stopping_leader_hands_over,
		 a_stall_of_all_monitors_changes_neither_the_leader_nor_the_map,
		 elections_settle_on_slow_disks,
		 a_flood_of_changes_is_all_answered_and_holds_up_nobody_else,
		 a_client_that_takes_nothing_gets_every_map_and_its_answer_later,
		 a_crash_on_the_leaders_machine_is_proved_and_one_elsewhere_is_not,
		 a_frozen_osd_on_the_leaders_machine_is_dead_only_once_it_is_killed,
		 f13_a_half_split_keeps_one_leader_that_handles_a_stopping_osd,
		 f16_a_cold_start_needs_only_a_quorum_and_finds_who_is_gone,
		 old_maps_are_trimmed_and_latecomers_start_from_what_is_kept,
		 a_pg_that_this_leader_has_not_heard_of_keeps_every_map,
		 tickets_are_renewed_each_hour_and_the_longest_lease_never_falls,
		 each_command_takes_effect_once_amid_power_cuts_and_partitions)
