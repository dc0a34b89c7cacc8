/* The Raft checker objects to each kind of unsafe history. */
#include "qa/sim/checkers/consensus.h"
#include "qa/unit/unit.h"

static struct consensus_checker checker;
static struct error error;

/* `log` is two characters for each entry: its term, and its data. */
static int show(int rank, enum raft_role role, uint64_t term, const char *log, uint64_t commit)
{
	struct raft member = {
		.config.self = rank, .role = role, .log.ballot.term = term, .commit = commit
	};

	for (; *log; log += 2)
		raft_log_append(&member.log, &(raft_entry_t){ .term = log[0] - '0',
							      .data = bytes_of(log + 1, 1) });

	int result = consensus_check(&checker, &member, &error);

	raft_log_free(&member.log);
	return result;
}

static void expect_objection(int result, const char *words)
{
	ck_assert_int_eq(result, -EPROTO);
	ck_assert_ptr_nonnull(strstr(error.text, words));
	consensus_checker_free(&checker);
	checker = (struct consensus_checker){ 0 };
}

START_TEST(a_term_has_one_leader)
{
	ck_assert_int_eq(show(0, RAFT_LEADER, 1, "", 0), 0);
	ck_assert_int_eq(show(1, RAFT_LEADER, 2, "", 0), 0);
	expect_objection(show(2, RAFT_LEADER, 2, "", 0), "two leaders");
}
END_TEST

START_TEST(entries_of_one_index_and_term_are_the_same)
{
	ck_assert_int_eq(show(0, RAFT_FOLLOWER, 2, "1a1b", 0), 0);
	ck_assert_int_eq(show(1, RAFT_FOLLOWER, 2, "1a2c", 0), 0);
	expect_objection(show(2, RAFT_FOLLOWER, 2, "1a1c", 0), "differ");
}
END_TEST

START_TEST(one_entry_is_committed_at_an_index)
{
	ck_assert_int_eq(show(0, RAFT_FOLLOWER, 1, "1a1b", 2), 0);
	expect_objection(show(1, RAFT_FOLLOWER, 2, "1a2c", 2), "are committed");
}
END_TEST

START_TEST(a_later_leader_holds_what_was_committed_though_a_deposed_one_need_not)
{
	ck_assert_int_eq(show(0, RAFT_LEADER, 2, "1a2b", 2), 0);
	ck_assert_int_eq(show(1, RAFT_LEADER, 1, "1a", 0), 0);
	expect_objection(show(2, RAFT_LEADER, 3, "1a", 0), "lacks");
}
END_TEST

UNIT_MAIN(a_term_has_one_leader, entries_of_one_index_and_term_are_the_same,
	  one_entry_is_committed_at_an_index,
	  a_later_leader_holds_what_was_committed_though_a_deposed_one_need_not)
