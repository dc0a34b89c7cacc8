/* The linearizability checker passes what a right store could do, and nothing else. */
#include "qa/sim/checkers/history.h"
#include "qa/unit/unit.h"

static struct history history;

static struct history_op *add(unsigned client, uint64_t sent, uint64_t answered,
			      struct model_step step)
{
	APPEND(history, (struct history_op){ .client = client,
					     .sent_ns = sent,
					     .answered_ns = answered,
					     .request = { .count = 1, .items = { step } } });
	return &history.items[history.count - 1];
}

static struct history_op *put(unsigned client, uint64_t sent, uint64_t answered, tag_t tag)
{
	return add(client, sent, answered,
		   (struct model_step){ STEP_WRITE_FULL, 0, 1, false, tag });
}

/* Tag 0 is an answer of ENOENT. */
static struct history_op *get(unsigned client, uint64_t sent, uint64_t answered, tag_t tag)
{
	struct history_op *op =
		add(client, sent, answered, (struct model_step){ .code = STEP_READ });

	if (tag)
		model_see(&op->answer, &tag, 1);
	else
		op->answer.result = -ENOENT;
	return op;
}

enum {
	NOBODY = -1
};

static int culprit(void)
{
	size_t index;
	bool good = history_is_linearizable(&history, &index);

	free(history.items);
	history = (struct history){ 0 };
	return good ? NOBODY : (int)index;
}

START_TEST(concurrent_writes_may_land_in_either_order)
{
	for (tag_t winner = 1; winner <= 2; winner++) {
		put(0, 1, 4, 1);
		put(1, 2, 3, 2);
		get(2, 5, 6, winner);
		ck_assert_int_eq(culprit(), NOBODY);
	}
}
END_TEST

START_TEST(a_stale_read_is_named)
{
	put(0, 1, 2, 1);
	put(0, 3, 4, 2);
	get(1, 5, 6, 1);
	get(1, 7, 8, 2);
	ck_assert_int_eq(culprit(), 2);
}
END_TEST

START_TEST(an_old_error_is_a_stale_read)
{
	put(0, 1, 2, 1);
	get(1, 3, 4, 0);
	ck_assert_int_eq(culprit(), 1);
}
END_TEST

START_TEST(an_unanswered_write_may_happen_late_or_never)
{
	put(0, 1, NEVER_ANSWERED, 1);
	get(1, 2, 3, 0);
	get(1, 8, 9, 1);
	ck_assert_int_eq(culprit(), NOBODY);
	put(0, 1, NEVER_ANSWERED, 1);
	get(1, 8, 9, 0);
	ck_assert_int_eq(culprit(), NOBODY);
}
END_TEST

START_TEST(an_unanswered_write_that_was_seen_cannot_vanish)
{
	put(0, 1, NEVER_ANSWERED, 1);
	get(1, 2, 3, 1);
	get(1, 4, 5, 0);
	ck_assert_int_eq(culprit(), 2);
}
END_TEST

START_TEST(an_append_cannot_run_twice)
{
	add(0, 1, 2, (struct model_step){ STEP_APPEND, 0, 1, false, 7 });
	model_see(&add(1, 3, 4, (struct model_step){ .code = STEP_READ })->answer,
		  (tag_t[]){ 7, 7 }, 2);
	ck_assert_int_eq(culprit(), 1);
}
END_TEST

START_TEST(pipelined_writes_of_one_client_keep_their_order)
{
	put(0, 1, 5, 1);
	put(0, 2, 5, 2);
	get(1, 6, 7, 1);
	ck_assert_int_eq(culprit(), 2);
}
END_TEST

START_TEST(a_read_may_pass_its_clients_earlier_read_but_a_write_may_not)
{
	get(0, 1, 5, 1);
	put(0, 2, 4, 1);
	ck_assert_int_ne(culprit(), NOBODY);
	get(0, 1, 5, 1);
	get(0, 2, 3, 0);
	put(1, 4, 5, 1);
	ck_assert_int_eq(culprit(), NOBODY);
}
END_TEST

START_TEST(two_exclusive_creations_cannot_both_succeed)
{
	struct model_step create = { .code = STEP_CREATE, .negated = true };

	add(0, 1, 4, create);
	add(1, 2, 3, create);
	ck_assert_int_ne(culprit(), NOBODY);
	add(0, 1, 4, create)->answer.result = -EEXIST;
	add(1, 2, 3, create);
	ck_assert_int_eq(culprit(), NOBODY);
}
END_TEST

START_TEST(a_failed_guard_leaves_no_trace_of_its_request)
{
	put(0, 1, 2, 1);

	struct history_op *guarded = put(0, 3, 4, 2);

	guarded->request.items[guarded->request.count++] =
		(struct model_step){ .code = STEP_COMPARE_XATTR, .tag = 9 };
	guarded->answer.result = -ECANCELED;
	get(1, 5, 6, 2);
	ck_assert_int_eq(culprit(), 2);
}
END_TEST

START_TEST(a_read_tells_the_version_of_the_write_that_it_saw)
{
	put(0, 1, 2, 1)->answer.version = 5;
	get(1, 3, 4, 1)->answer.version = 6;
	ck_assert_int_eq(culprit(), 1);
}
END_TEST

START_TEST(a_long_bad_history_with_much_concurrency_is_judged_quickly)
{
	for (unsigned i = 0; i < 2000; i++)
		put(i % 4, i, i + 12, i + 1);
	get(0, 3000, 3001, 1);
	ck_assert_int_eq(culprit(), 2000);
}
END_TEST

UNIT_MAIN(concurrent_writes_may_land_in_either_order, a_stale_read_is_named,
	  an_old_error_is_a_stale_read, an_unanswered_write_may_happen_late_or_never,
	  an_unanswered_write_that_was_seen_cannot_vanish, an_append_cannot_run_twice,
	  pipelined_writes_of_one_client_keep_their_order,
	  a_read_may_pass_its_clients_earlier_read_but_a_write_may_not,
	  two_exclusive_creations_cannot_both_succeed,
	  a_failed_guard_leaves_no_trace_of_its_request,
	  a_read_tells_the_version_of_the_write_that_it_saw,
	  a_long_bad_history_with_much_concurrency_is_judged_quickly)
