#include "qa/unit/raft/support/group.h"
#include "qa/unit/unit.h"

#define RAFT(rank) (&group->members[rank].raft)
#define TERM(rank) (RAFT(rank)->log.ballot.term)
#define STATE(rank) (group->members[rank].state)

static struct group *led_by_first(int count)
{
	struct group *group = group_new(count, 1);

	group_elect(group, 0);
	return group;
}

/* Gives the answer that member 1 queues for an append. */
static raft_progress_t answer_to(struct group *group, int from, raft_append_t append)
{
	raft_receive(RAFT(1), from, MSG_RAFT_APPEND, &append, group->now_ns);
	const struct raft_output *output = &RAFT(1)->output;

	return *(raft_progress_t *)output->messages.items[output->messages.count - 1].body;
}

START_TEST(a_new_group_elects_a_leader_without_waiting)
{
	for (int count = 1; count <= 5; count += 2) {
		struct group *group = group_new(count, 1);

		group_run_for(group, TICK_NS);
		ck_assert_int_ne(group_leader(group), NO_RANK);
		ck_assert(raft_leads(RAFT(group_leader(group))));
		group_free(group);
	}
}
END_TEST

START_TEST(a_lone_member_commits_only_what_it_has_saved)
{
	struct group *group = led_by_first(1);

	group_propose(group, 0, "a");
	group_save_step(group, 0);
	group_propose(group, 0, "b");
	ck_assert_str_eq(STATE(0), "");
	group_save_step(group, 0);
	ck_assert_str_eq(STATE(0), "a");
	group_free(group);
}
END_TEST

START_TEST(a_follower_vouches_only_for_what_it_was_sent)
{
	struct group *group = group_new(3, 1);
	raft_entry_t entries[] = { { .term = 1, .data = bytes_of("a", 1) },
				   { .term = 1, .data = bytes_of("b", 1) } };

	answer_to(group, 0, (raft_append_t){ .term = 1, .sequence = 1, .entries = { entries, 2 } });
	/* The next leader has another second entry, and has committed it. */
	raft_progress_t progress = answer_to(
		group, 2,
		(raft_append_t){
			.term = 2, .sequence = 1, .prev_index = 1, .prev_term = 1, .commit = 2 });

	ck_assert(progress.matched);
	ck_assert_uint_eq(progress.index, 1);
	ck_assert_uint_eq(RAFT(1)->commit, 1);
	group_free(group);
}
END_TEST

START_TEST(a_late_append_does_not_shorten_the_log)
{
	struct group *group = group_new(3, 1);
	raft_entry_t entries[] = { { .term = 1, .data = bytes_of("a", 1) },
				   { .term = 1, .data = bytes_of("b", 1) } };

	answer_to(group, 0, (raft_append_t){ .term = 1, .sequence = 2, .entries = { entries, 2 } });
	answer_to(group, 0, (raft_append_t){ .term = 1, .sequence = 1, .entries = { entries, 1 } });
	ck_assert_uint_eq(raft_log_last(&RAFT(1)->log), 2);
	group_free(group);
}
END_TEST

static bool first_knows_that_second_has_the_old_entries(struct group *group)
{
	return RAFT(0)->role == RAFT_LEADER && RAFT(0)->followers[1].match >= 3;
}

/* Figure 8 of the Raft paper. */
START_TEST(an_entry_of_an_earlier_term_is_not_committed_by_counting)
{
	struct group *group = led_by_first(3);

	group_isolate(group, 0);
	group_propose(group, 0, "ab");
	group_settle(group);
	group_restart(group, 0);

	group_heal(group);
	group_isolate(group, 2);
	group->now_ns += 2 * TIMEOUT_NS;
	group_tick(group, 0);
	group_settle_until(group, first_knows_that_second_has_the_old_entries);
	ck_assert_uint_eq(RAFT(0)->followers[1].match, 3);
	ck_assert_str_eq(STATE(0), "");

	group_settle(group);
	ck_assert_str_eq(STATE(0), "ab");
	group_free(group);
}
END_TEST

START_TEST(a_deposed_leaders_entries_are_replaced_on_disk_too)
{
	struct group *group = led_by_first(3);

	group_isolate(group, 0);
	group_propose(group, 0, "xyz");
	group_elect(group, 1);
	group_propose(group, 1, "a");
	group_heal(group);
	group_run_for(group, TIMEOUT_NS);
	ck_assert_str_eq(STATE(0), "a");
	ck_assert_uint_eq(raft_log_last(&group->members[0].disk), raft_log_last(&RAFT(1)->log));
	group_free(group);
}
END_TEST

START_TEST(a_member_that_lacks_a_committed_entry_is_not_elected)
{
	struct group *group = led_by_first(3);

	group_isolate(group, 2);
	group_propose(group, 0, "a");
	group_settle(group);
	group_heal(group);
	group_isolate(group, 0);
	group->now_ns += 2 * TIMEOUT_NS;
	group_tick(group, 2);
	group_settle(group);
	ck_assert_int_ne(RAFT(2)->role, RAFT_LEADER);
	group_run_for(group, TIMEOUT_NS);
	ck_assert_int_eq(group_leader(group), 1);
	ck_assert_str_eq(STATE(2), "a");
	group_free(group);
}
END_TEST

START_TEST(a_vote_is_remembered_over_a_restart)
{
	struct group *group = group_new(3, 1);
	raft_vote_t vote = { .term = 1 };

	raft_receive(RAFT(1), 0, MSG_RAFT_VOTE, &vote, group->now_ns);
	group_settle(group);
	group_restart(group, 1);
	raft_receive(RAFT(1), 2, MSG_RAFT_VOTE, &vote, group->now_ns);
	ck_assert(!((raft_vote_reply_t *)RAFT(1)->output.messages.items[0].body)->granted);
	group_free(group);
}
END_TEST

START_TEST(a_member_that_cannot_see_the_leader_does_not_unseat_it)
{
	struct group *group = led_by_first(3);
	uint64_t term = TERM(0);

	group_part(group, 0, 1);
	group_run_for(group, 30 * TIMEOUT_NS);
	group_heal(group);
	group_run_for(group, TIMEOUT_NS);
	ck_assert_int_eq(group_leader(group), 0);
	ck_assert_uint_eq(TERM(1), term);
	ck_assert_int_eq(RAFT(1)->leader, 0);
	group_free(group);
}
END_TEST

START_TEST(a_leader_that_hears_no_majority_steps_down)
{
	struct group *group = led_by_first(3);

	group->cut[1][0] = group->cut[2][0] = true;
	group_run_for(group, 4 * TIMEOUT_NS);
	ck_assert_int_ne(RAFT(0)->role, RAFT_LEADER);
	ck_assert_int_gt(group_leader(group), 0);
	group_free(group);
}
END_TEST

START_TEST(a_read_needs_answers_to_messages_sent_after_it)
{
	struct group *group = led_by_first(3);
	uint64_t read = raft_begin_read(RAFT(0));

	ck_assert(!raft_read_confirmed(RAFT(0), read));
	group_settle(group);
	ck_assert(raft_read_confirmed(RAFT(0), read));

	group_isolate(group, 0);
	group_elect(group, 1);
	read = raft_begin_read(RAFT(0));
	group_settle(group);
	ck_assert(raft_leads(RAFT(0)));
	ck_assert(!raft_read_confirmed(RAFT(0), read));
	group_free(group);
}
END_TEST

START_TEST(a_member_that_the_log_no_longer_reaches_gets_a_copy_in_parts)
{
	struct group *group = led_by_first(3);

	group_isolate(group, 2);
	group_propose(group, 0, "abcdefg");
	group_settle(group);
	group_compact(group, 0);
	group_propose(group, 0, "h");
	group_heal(group);
	group_run_for(group, TIMEOUT_NS);
	ck_assert_str_eq(STATE(2), "abcdefgh");
	ck_assert_uint_ge(group->copies, 4);

	group_restart(group, 2);
	ck_assert_str_eq(STATE(2), "abcdefg");
	group_free(group);
}
END_TEST

START_TEST(a_retiring_leader_hands_over_without_a_timeout)
{
	struct group *group = led_by_first(3);

	group_propose(group, 0, "a");
	raft_retire(RAFT(0));
	group_settle(group);
	ck_assert_int_gt(group_leader(group), 0);
	ck_assert_str_eq(STATE(group_leader(group)), "a");
	group_free(group);
}
END_TEST

START_TEST(broken_connections_to_the_leader_hasten_the_election)
{
	struct group *group = led_by_first(3);

	group_isolate(group, 0);
	raft_link_lost(RAFT(1), 0, group->now_ns);
	raft_link_lost(RAFT(2), 0, group->now_ns);
	group_run_for(group, TIMEOUT_NS / 4);
	ck_assert_int_gt(group_leader(group), 0);
	group_free(group);
}
END_TEST

START_TEST(a_wiped_member_cannot_help_a_stale_one_to_lead)
{
	struct group *group = led_by_first(3);

	group_isolate(group, 2);
	group_propose(group, 0, "a");
	group_settle(group);
	ck_assert_str_eq(group->committed, "a");
	group_wipe(group, 1);
	group_heal(group);
	group_isolate(group, 0);
	group_run_for(group, 10 * TIMEOUT_NS);
	ck_assert_int_eq(group_leader(group), NO_RANK);

	group_heal(group);
	group_run_for(group, 3 * TIMEOUT_NS);
	ck_assert(raft_votes(RAFT(0), group->members[1].id));
	ck_assert_str_eq(STATE(1), "a");
	group_free(group);
}
END_TEST

static bool has_a_fourth(struct group *group)
{
	return RAFT(0)->roster.count == 4;
}

START_TEST(a_newcomer_does_not_count_until_it_has_caught_up)
{
	struct group *group = led_by_first(3);

	group_wipe(group, 3);
	group_tick(group, 3);
	group_settle_until(group, has_a_fourth);
	group_isolate(group, 3);
	group_isolate(group, 2);
	group_propose(group, 0, "ab");
	group_compact(group, 0);
	group_run_for(group, TIMEOUT_NS);
	ck_assert_str_eq(group->committed, "ab");
	ck_assert(!raft_votes(RAFT(0), group->members[3].id));

	group_heal(group);
	group_run_for(group, TIMEOUT_NS);
	ck_assert(raft_votes(RAFT(2), group->members[3].id));
	ck_assert_str_eq(STATE(3), "ab");
	group_free(group);
}
END_TEST

START_TEST(a_leader_that_removes_itself_hands_over_and_is_dismissed)
{
	struct group *group = led_by_first(2);

	raft_propose_removal(RAFT(0), 0, bytes_of_string("r"));
	group_settle(group);
	ck_assert(raft_leads(RAFT(1)));
	ck_assert_str_eq(STATE(1), "r");
	ck_assert(!raft_can_spare(RAFT(1), 1));
	group_run_for(group, 3 * TIMEOUT_NS);
	ck_assert(RAFT(0)->dismissed);
	group_free(group);
}
END_TEST

START_TEST(a_leader_that_restarts_while_removing_itself_finishes_the_job)
{
	struct group *group = led_by_first(2);

	raft_propose_removal(RAFT(0), 0, bytes_of_string("r"));
	group_isolate(group, 0);
	group_settle(group);
	group_restart(group, 0);
	group_heal(group);
	group_run_for(group, 3 * TIMEOUT_NS);
	ck_assert(raft_leads(RAFT(1)));
	ck_assert_str_eq(STATE(1), "r");
	group_free(group);
}
END_TEST

UNIT_MAIN(a_wiped_member_cannot_help_a_stale_one_to_lead,
	  a_newcomer_does_not_count_until_it_has_caught_up,
	  a_leader_that_removes_itself_hands_over_and_is_dismissed,
	  a_leader_that_restarts_while_removing_itself_finishes_the_job,
	  a_new_group_elects_a_leader_without_waiting, a_lone_member_commits_only_what_it_has_saved,
	  a_follower_vouches_only_for_what_it_was_sent, a_late_append_does_not_shorten_the_log,
	  an_entry_of_an_earlier_term_is_not_committed_by_counting,
	  a_deposed_leaders_entries_are_replaced_on_disk_too,
	  a_member_that_lacks_a_committed_entry_is_not_elected, a_vote_is_remembered_over_a_restart,
	  a_member_that_cannot_see_the_leader_does_not_unseat_it,
	  a_leader_that_hears_no_majority_steps_down,
	  a_read_needs_answers_to_messages_sent_after_it,
	  a_member_that_the_log_no_longer_reaches_gets_a_copy_in_parts,
	  a_retiring_leader_hands_over_without_a_timeout,
	  broken_connections_to_the_leader_hasten_the_election)
