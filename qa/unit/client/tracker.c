#include "client/tracker.h"

#include <stdio.h>

#include "common/base/object_key.h"
#include "qa/unit/map/support/maps.h"
#include "qa/unit/unit.h"

static struct history history;
static struct tracker tracker;
static struct request requests[8]; /* by tid */
static uint64_t oldest_tids[8];	   /* likewise, as they were last sent */
static uint64_t after_tids[8];
static uint64_t now_ns = 1;

/* Two PGs, led by the OSDs of the same numbers. */
static void start(void)
{
	tracker_init(&tracker);
	for (osd_id_t osd = 0; osd < 4; osd++) {
		osd_info_t info = plain_osd(osd);

		info.in = false;
		commit_osd(&history, info);
	}
	commit_pool(&history, plain_pool(2, 1));
	commit_primary(&history, 0, 0);
	tracker_set_map(&tracker, commit_primary(&history, 1, 1));
}

/* Keys whose hashes are in PG 0, in PG 0 until it splits, and in PG 1. */
#define OBJECT_A bytes_of("\0\0\0\1\x00...", 8)
#define OBJECT_B bytes_of("\0\0\0\1\x40...", 8)
#define OBJECT_C bytes_of("\0\0\0\1\x80...", 8)

static void submit(enum step_code code, bytes_t object)
{
	static op_step_t steps[STEP_CODES];
	struct request *request = &requests[tracker.last_tid + 1];

	steps[code].code = code;
	*request = (struct request){ .object = object, .steps = { &steps[code], 1 } };
	ck_assert_int_eq(tracker_add(&tracker, request, now_ns), 0);
}

/* Acts on all that is due, and tells of it: "1>0" is tid 1 sent to osd.0, "1!ENOENT" a failure. */
static const char *drain(void)
{
	static char text[128];
	struct request *request;
	int used = 0;

	text[1] = '\0';
	while ((request = tracker_next(&tracker, now_ns))) {
		used += sprintf(text + used, " %d", (int)request->tid);
		if (request->error) {
			used += sprintf(text + used, "!%s", strerrorname_np(-request->error));
			tracker_remove(&tracker, request);
		} else {
			used += sprintf(text + used, ">%d", request->osd);

			osd_op_t op = tracker_stamp(&tracker, request, now_ns);

			ck_assert_uint_eq(op.epoch, history.newest->epoch);
			oldest_tids[op.tid] = op.oldest_tid;
			after_tids[op.tid] = op.after_tid;
		}
	}
	return text + 1;
}

static bool answer(uint64_t tid, osd_id_t from, uint32_t attempt)
{
	struct request *request =
		tracker_match(&tracker, from, &(osd_op_reply_t){ .tid = tid, .attempt = attempt });

	if (request)
		tracker_finish(&tracker, request);
	return request != NULL;
}

static const char *after(const osdmap_t *map)
{
	tracker_set_map(&tracker, map);
	return drain();
}

static void send_three_writes(void)
{
	start();
	submit(STEP_WRITE, OBJECT_A);
	submit(STEP_WRITE, OBJECT_C);
	submit(STEP_WRITE, OBJECT_B);
	ck_assert_str_eq(drain(), "1>0 2>1 3>0");
}

START_TEST(a_new_interval_resends_that_pgs_requests_in_order)
{
	pool_info_t pool = plain_pool(2, 2);

	send_three_writes();
	ck_assert_str_eq(after(commit_up(&history, 3, false)), "");
	ck_assert_str_eq(after(commit_primary(&history, 0, 2)), "1>2 3>2");
	ck_assert_str_eq(after(commit_pool(&history, pool)), "1>2 2>1 3>2");
}
END_TEST

START_TEST(skipped_maps_resend_everything_and_a_reset_what_that_osd_had)
{
	send_three_writes();
	commit_up(&history, 3, false);
	ck_assert_str_eq(after(commit_up(&history, 3, true)), "1>0 2>1 3>0");
	submit(STEP_WRITE, OBJECT_A);
	tracker_resend(&tracker, 0);
	ck_assert_str_eq(drain(), "1>0 3>0 4>0");
}
END_TEST

START_TEST(only_the_reply_to_the_latest_attempt_counts)
{
	send_three_writes();
	after(commit_primary(&history, 0, 2));
	ck_assert(!answer(1, 0, 1));
	after(commit_primary(&history, 0, 0));
	ck_assert(!answer(1, 0, 1));
	ck_assert(!answer(1, 2, 3));
	ck_assert(answer(1, 0, 3));
	ck_assert(!answer(1, 0, 3));
}
END_TEST

START_TEST(the_oldest_tid_is_that_of_the_pg_even_after_a_split)
{
	send_three_writes();
	ck_assert_uint_eq(oldest_tids[2], 2);
	ck_assert_uint_eq(oldest_tids[3], 1);

	ck_assert_str_eq(after(commit_pool(&history, plain_pool(3, 1))), "1>0 2>1");
	ck_assert_str_eq(after(commit_primary(&history, 2, 2)), "3>2");
	ck_assert_uint_eq(requests[3].pg.seed, 2);
	ck_assert_uint_eq(oldest_tids[3], 3);
}
END_TEST

START_TEST(a_write_waits_for_earlier_reads_of_its_object_and_is_not_overtaken)
{
	start();
	submit(STEP_WRITE, OBJECT_A);
	submit(STEP_READ, OBJECT_A);
	submit(STEP_STAT, OBJECT_A);
	submit(STEP_WRITE, OBJECT_A);
	submit(STEP_READ, OBJECT_A);
	submit(STEP_WRITE, OBJECT_A);
	submit(STEP_WRITE, OBJECT_B);
	ck_assert_str_eq(drain(), "1>0 2>0 3>0 7>0");
	ck_assert(answer(1, 0, 1) && answer(2, 0, 1));
	ck_assert_str_eq(after(commit_primary(&history, 0, 2)), "3>2 7>2");
	ck_assert(answer(3, 2, 2));
	ck_assert_str_eq(drain(), "4>2 5>2");
	ck_assert_uint_eq(oldest_tids[7], 3);
	tracker_remove(&tracker, &requests[5]);
	ck_assert_str_eq(drain(), "6>2");
}
END_TEST

START_TEST(cancelling_a_held_write_frees_what_is_behind_it)
{
	start();
	submit(STEP_READ, OBJECT_A);
	submit(STEP_WRITE, OBJECT_A);
	submit(STEP_READ, OBJECT_A);
	ck_assert_str_eq(drain(), "1>0");
	tracker_remove(&tracker, &requests[2]);
	ck_assert_str_eq(drain(), "3>0");
}
END_TEST

START_TEST(a_write_is_not_resent_once_its_result_may_be_forgotten)
{
	start();
	submit(STEP_WRITE, OBJECT_A);
	submit(STEP_READ, OBJECT_A);
	drain();
	ck_assert_str_eq(after(commit_up(&history, 0, false)), "");
	submit(STEP_WRITE, OBJECT_B);
	now_ns += RESULT_RETENTION_NS / 2 + 1;
	ck_assert_str_eq(after(commit_up(&history, 0, true)), "1!ETIMEDOUT 2>0 3>0");
}
END_TEST

START_TEST(requests_wait_for_their_pool_and_fail_when_it_is_removed)
{
	tracker_init(&tracker);
	submit(STEP_READ, OBJECT_A);
	submit(STEP_WRITE, OBJECT_A);
	ck_assert_str_eq(drain(), "");
	ck_assert_str_eq(after(commit_osd(&history, plain_osd(0))), "");
	ck_assert_str_eq(after(commit_pool(&history, plain_pool(2, 1))), "1>0");
	ck_assert_str_eq(after(commit_pool_removal(&history, POOL)), "1!ENOENT 2!ENOENT");
	ck_assert_ptr_null(tracker.targets);
	submit(STEP_READ, OBJECT_A);
	ck_assert_str_eq(drain(), "3!ENOENT");
}
END_TEST

START_TEST(a_listing_follows_its_cursor_and_a_command_needs_its_pg)
{
	op_step_t list = { .code = STEP_PG_LIST, .key = OBJECT_C },
		  command = { .code = STEP_PG_COMMAND };

	start();
	requests[1] = (struct request){ .pg.pool = POOL, .steps = { &list, 1 } };
	requests[2] = (struct request){ .pg = { POOL, 1 }, .steps = { &command, 1 } };
	requests[3] = (struct request){ .pg = { POOL, 2 }, .steps = { &command, 1 } };
	for (int tid = 1; tid <= 3; tid++)
		ck_assert_int_eq(tracker_add(&tracker, &requests[tid], now_ns), 0);
	ck_assert_str_eq(drain(), "1>1 2>1 3!ENOENT");
}
END_TEST

START_TEST(what_follows_a_deferred_write_waits_for_it_however_long)
{
	start();
	submit(STEP_WRITE, OBJECT_A);
	submit(STEP_REMOVE, OBJECT_A);
	submit(STEP_READ, OBJECT_A);
	submit(STEP_READ, OBJECT_A);
	ck_assert_str_eq(drain(), "1>0 2>0 3>0 4>0");
	ck_assert(!after_tids[1] && after_tids[2] == 1 && after_tids[3] == 2 && after_tids[4] == 2);
	for (int tid = 1; tid <= 4; tid++)
		tracker_defer(&tracker, &requests[tid], tid == 1 ? -ENOSPC : -EAGAIN);
	ck_assert_str_eq(drain(), "");

	now_ns += RESULT_RETENTION_NS;
	tracker_probe_room(&tracker);
	tracker_probe_room(&tracker);
	ck_assert_str_eq(drain(), "1>0");
	ck_assert(answer(1, 0, 2));
	ck_assert_str_eq(drain(), "2>0");
	tracker_remove(&tracker, &requests[2]);
	ck_assert_str_eq(drain(), "3>0 4>0");
	ck_assert(!after_tids[2] && !after_tids[3]);
	tracker_free(&tracker);
}
END_TEST

START_TEST(a_pipeline_resumes_once_two_writes_have_passed)
{
	start();
	for (int tid = 1; tid <= 5; tid++)
		submit(STEP_WRITE, OBJECT_A);
	drain();
	for (int tid = 1; tid <= 5; tid++)
		tracker_defer(&tracker, &requests[tid], tid == 1 ? -ENOSPC : -EAGAIN);
	tracker_probe_room(&tracker);
	ck_assert_str_eq(drain(), "1>0");
	ck_assert(answer(1, 0, 2));
	ck_assert_str_eq(drain(), "2>0");
	ck_assert(answer(2, 0, 2));
	ck_assert_str_eq(drain(), "3>0 4>0 5>0");
	tracker_free(&tracker);
}
END_TEST

START_TEST(deferred_writes_take_turns_and_one_that_passes_brings_two)
{
	start();
	submit(STEP_WRITE, OBJECT_A);
	submit(STEP_WRITE, OBJECT_B);
	submit(STEP_WRITE, OBJECT_C);
	drain();
	for (int tid = 1; tid <= 3; tid++)
		tracker_defer(&tracker, &requests[tid], -EDQUOT);
	tracker_probe_room(&tracker);
	ck_assert_str_eq(drain(), "1>0");
	tracker_defer(&tracker, &requests[1], -EDQUOT);
	tracker_probe_room(&tracker);
	ck_assert_str_eq(drain(), "2>0");
	ck_assert(answer(2, 0, 2));
	ck_assert_str_eq(drain(), "3>1 1>0");
	tracker_free(&tracker);
}
END_TEST

UNIT_MAIN(what_follows_a_deferred_write_waits_for_it_however_long,
	  a_pipeline_resumes_once_two_writes_have_passed,
	  deferred_writes_take_turns_and_one_that_passes_brings_two,
	  a_new_interval_resends_that_pgs_requests_in_order,
	  skipped_maps_resend_everything_and_a_reset_what_that_osd_had,
	  only_the_reply_to_the_latest_attempt_counts,
	  the_oldest_tid_is_that_of_the_pg_even_after_a_split,
	  a_write_waits_for_earlier_reads_of_its_object_and_is_not_overtaken,
	  cancelling_a_held_write_frees_what_is_behind_it,
	  a_write_is_not_resent_once_its_result_may_be_forgotten,
	  requests_wait_for_their_pool_and_fail_when_it_is_removed,
	  a_listing_follows_its_cursor_and_a_command_needs_its_pg)
