#include "osd/pg/delta.h"

#include "qa/unit/unit.h"

static eversion_t log_write(struct pg_log *log, eversion_t prior, mutation_t mutation)
{
	log_entry_t entry = { .kind = ENTRY_MODIFY,
			      .version = { 1, log->head.counter + 1 },
			      .object = bytes_of_string("a"),
			      .prior_version = prior,
			      .touched = touched_by((mutation_list_t){ &mutation, 1 }) };

	pg_log_append(log, &entry);
	return entry.version;
}

static eversion_t write_at(struct pg_log *log, eversion_t prior, uint32_t offset, uint32_t length)
{
	return log_write(log, prior, (mutation_t){ MUTATION_WRITE, offset, length, { 0 } });
}

START_TEST(only_the_grains_that_were_written_since_are_copied)
{
	struct pg_log log = { 0 };
	eversion_t have = write_at(&log, (eversion_t){ 0 }, 0, MIB(4));
	eversion_t need = write_at(&log, write_at(&log, have, 100, 10), MIB(4) - 10, 10);
	delta_t delta = delta_between(&log, have, need);
	struct byte_range first = delta_next(&delta, 0, MIB(4));
	struct byte_range second = delta_next(&delta, first.length, MIB(4));

	ck_assert(eversion_equal(delta.base, have) && !delta.omap && delta.keep == UINT32_MAX);
	ck_assert(first.offset == 0 && first.length == KIB(64));
	ck_assert(second.offset == MIB(4) - KIB(64) && second.length == KIB(64));
	ck_assert_uint_eq(delta_next(&delta, MIB(4), MIB(4)).length, 0);

	need = log_write(&log, need, (mutation_t){ .kind = MUTATION_TRUNCATE, .offset = 5000 });
	need = log_write(&log, need, (mutation_t){ .kind = MUTATION_SET_OMAP });
	delta = delta_between(&log, have, need);
	ck_assert(delta.keep == 5000 && delta.omap);
	pg_log_restart(&log, (eversion_t){ 0 });
}
END_TEST

START_TEST(an_object_is_copied_whole_unless_the_log_has_every_change)
{
	struct pg_log log = { 0 };
	eversion_t have = write_at(&log, (eversion_t){ 0 }, 0, 10);
	eversion_t need = write_at(&log, write_at(&log, have, 0, 1), 0, 1);
	eversion_t replaced = log_write(&log, need, (mutation_t){ .kind = MUTATION_REMOVE });

	ck_assert(delta_between(&log, have, need).base.counter);
	ck_assert(!delta_between(&log, (eversion_t){ 0 }, need).base.counter);
	ck_assert(!delta_between(&log, (eversion_t){ 7, have.counter }, need).base.counter);
	ck_assert(!delta_between(&log, have, replaced).base.counter);
	pg_log_drop_oldest(&log);
	pg_log_drop_oldest(&log);
	ck_assert(!delta_between(&log, have, need).base.counter);
	pg_log_restart(&log, (eversion_t){ 0 });
}
END_TEST

UNIT_MAIN(only_the_grains_that_were_written_since_are_copied,
	  an_object_is_copied_whole_unless_the_log_has_every_change)
