#include "osd/pg/copy.h"
#include "qa/unit/unit.h"

static struct pg_copy copy;
static struct pg_actions out;

static void log_write(uint64_t client, uint64_t tid, uint64_t oldest_tid, uint64_t now_ns)
{
	log_entry_t entry = {
		.kind = ENTRY_RESULT,
		.version = { 1, copy.log.head.counter + 1 },
		.object = bytes_of_string("a"),
		.request = { client, tid },
		.oldest_tid = oldest_tid,
		.result = -(int)tid,
	};

	copy_append(&copy, &entry, now_ns, &out);
}

static enum dup_verdict verdict(uint64_t client, uint64_t tid, uint64_t oldest_tid)
{
	const dup_t *answer = NULL;
	enum dup_verdict found =
		dups_check(&copy.dups, (request_id_t){ client, tid }, oldest_tid, false, &answer);

	if (found == DUP_ANSWERED)
		ck_assert_int_eq(answer->result, -(int)tid);
	return found;
}

static void finish(void)
{
	copy_free(&copy);
	actions_free(&out);
}

START_TEST(an_answer_outlives_its_entry_until_the_client_has_it)
{
	copy_init(&copy, (pg_id_t){ 1, 0 }, 1);
	log_write(7, 2, 1, 1);
	log_write(7, 1, 1, 1);
	for (uint64_t tid = 1; tid <= 5000; tid++)
		log_write(8, tid, tid, 1);
	copy_trim(&copy, copy.log.head.counter, &out);
	ck_assert_uint_eq(copy.dups.count, 3);
	ck_assert_int_eq(verdict(7, 1, 1), DUP_ANSWERED);
	ck_assert_int_eq(verdict(7, 3, 1), DUP_NEW);

	log_write(7, 3, 2, 1);
	ck_assert_int_eq(verdict(7, 1, 1), DUP_FINISHED);
	ck_assert_int_eq(verdict(7, 2, 1), DUP_ANSWERED);
	finish();
}
END_TEST

START_TEST(a_client_that_has_gone_is_forgotten_in_time)
{
	copy_init(&copy, (pg_id_t){ 1, 0 }, 1);
	log_write(7, 1, 1, SECONDS(1));
	dups_expire(&copy.dups, SECONDS(1) + RESULT_RETENTION_NS, &out);
	ck_assert_int_eq(verdict(7, 1, 1), DUP_ANSWERED);
	dups_expire(&copy.dups, SECONDS(2) + RESULT_RETENTION_NS, &out);
	ck_assert_ptr_null(copy.dups.clients);
	finish();
}
END_TEST

START_TEST(at_the_limit_new_writes_wait_and_no_answer_is_forgotten)
{
	const uint64_t next = MAX_DUPS_PER_PG + 2;

	copy_init(&copy, (pg_id_t){ 1, 0 }, 1);
	for (uint64_t tid = 2; tid < next; tid++)
		log_write(7, tid, 1, 1);
	ck_assert_int_eq(verdict(7, next, 1), DUP_NO_ROOM);
	ck_assert_int_eq(verdict(8, 1, 1), DUP_NO_ROOM);
	ck_assert_int_eq(verdict(7, 2, 1), DUP_ANSWERED);
	ck_assert_int_eq(verdict(7, 1, 1), DUP_NEW);
	ck_assert_int_eq(verdict(7, next, 3), DUP_NEW);
	finish();
}
END_TEST

UNIT_MAIN(an_answer_outlives_its_entry_until_the_client_has_it,
	  a_client_that_has_gone_is_forgotten_in_time,
	  at_the_limit_new_writes_wait_and_no_answer_is_forgotten)
