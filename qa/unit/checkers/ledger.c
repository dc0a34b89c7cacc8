/* The ledger objects to each way in which a PG's log could betray its clients. */
#include "qa/sim/checkers/ledger.h"
#include "qa/unit/unit.h"

static struct ledger ledger;
static struct pg_log copy;
static struct error error;
static eversion_t version;

/* Two characters for each entry: its epoch, and the tid of the one client. */
static const struct pg_log *log_of(const char *entries)
{
	pg_log_restart(&copy, (eversion_t){ 0 });
	for (; *entries; entries += 2)
		pg_log_append(&copy, &(log_entry_t){
					     .version = { entries[0] - '0', copy.head.counter + 1 },
					     .object = bytes_of_string("object"),
					     .request = { 1, entries[1] - '0' } });
	return &copy;
}

static void start_with(const char *entries)
{
	ledger = (struct ledger){ 0 };
	ck_assert_int_eq(ledger_activate(&ledger, 1, log_of(""), &error), 0);
	ck_assert_int_eq(ledger_extend(&ledger, log_of(entries), &error), 0);
}

static void expect_objection(int result, const char *words)
{
	ck_assert_int_eq(result, -EPROTO);
	ck_assert_msg(strstr(error.text, words), "%s", error.text);
	ledger_free(&ledger);
	log_of("");
}

START_TEST(an_acknowledged_entry_stays_though_a_later_one_may_go)
{
	start_with("111213");
	ck_assert_int_eq(ledger_acknowledge(&ledger, (request_id_t){ 1, 2 }, 0, &version, &error),
			 0);
	ck_assert_int_eq(ledger_activate(&ledger, 2, log_of("1112"), &error), 0);
	expect_objection(ledger_activate(&ledger, 3, log_of("1122"), &error), "has lost 1'2");
}
END_TEST

START_TEST(an_entry_that_a_reader_saw_stays)
{
	start_with("11");
	ck_assert_int_eq(ledger_reveal(&ledger, bytes_of_string("object"), 1, &error), 0);
	expect_objection(ledger_activate(&ledger, 2, log_of(""), &error), "has lost 1'1");
}
END_TEST

START_TEST(an_entry_that_was_left_out_stays_out)
{
	start_with("1112");
	ck_assert_int_eq(ledger_activate(&ledger, 2, log_of("11"), &error), 0);
	expect_objection(ledger_activate(&ledger, 3, log_of("1112"), &error), "brings back 1'2");
}
END_TEST

START_TEST(a_request_runs_once_and_in_its_turn)
{
	start_with("11");
	expect_objection(ledger_extend(&ledger, log_of("1111"), &error), "I4");
	start_with("12");
	expect_objection(ledger_extend(&ledger, log_of("1211"), &error), "I4");
}
END_TEST

START_TEST(an_answer_is_the_one_in_the_log)
{
	start_with("11");
	expect_objection(
		ledger_acknowledge(&ledger, (request_id_t){ 1, 1 }, -ENOENT, &version, &error),
		"I4");
	start_with("11");
	expect_objection(ledger_acknowledge(&ledger, (request_id_t){ 1, 2 }, 0, &version, &error),
			 "not in the log");
}
END_TEST

UNIT_MAIN(an_acknowledged_entry_stays_though_a_later_one_may_go, an_entry_that_a_reader_saw_stays,
	  an_entry_that_was_left_out_stays_out, a_request_runs_once_and_in_its_turn,
	  an_answer_is_the_one_in_the_log)
