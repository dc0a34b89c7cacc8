/* What repair and scrub ask of a store. */
#include "osd/store/format.h"
#include "qa/unit/store/support/rig.h"

enum {
	DATA_OFFSET = JOURNAL_OFFSET + (256 << 10)
};

static const struct store_query salvage = {
	.kind = STORE_READ, .length = UINT32_MAX, .once = true, .from_disk = true, .salvages = true
};

static struct rig *start_with_three_blocks(void)
{
	struct rig *rig = rig_start(rig_new(1));

	for (int i = 0; i < 3; i++)
		rig_write(rig, "o", i * BLOCK_BYTES, BLOCK_BYTES, (char)('a' + i));
	rig_commit(rig);
	rig_settle(rig);
	return rig;
}

static uint64_t digest_of(struct rig *rig, const char *name)
{
	struct flag_query query = { .query = salvage };

	query.query.digests = true;
	rig_begin_query(rig, name, &query);
	rig_wait(rig, &query.done);
	store_query_clear(&query.query);
	return query.query.digest;
}

START_TEST(a_bad_sector_costs_only_its_block)
{
	struct rig *rig = start_with_three_blocks();

	sim_break_sector(rig->process, rig_find_block(rig, DATA_OFFSET, 'b'));
	ck_assert_str_eq(rig_ask(rig, "o", salvage), "4096a 4096- 4096c");
	rig_free(rig);
}
END_TEST

/* On the disk: a, what b was, c, and then x. */
START_TEST(a_bad_sector_between_the_blocks_of_a_read_costs_nothing)
{
	struct rig *rig = start_with_three_blocks();
	uint64_t between = rig_find_block(rig, DATA_OFFSET, 'b');

	rig_write(rig, "o", BLOCK_BYTES, BLOCK_BYTES, 'x');
	rig_commit(rig);
	rig_settle(rig);
	ck_assert_str_eq(rig_ask(rig, "o", salvage), "4096a 4096x 4096c");
	sim_break_sector(rig->process, between);
	ck_assert_str_eq(rig_read(rig, "o"), "4096a 4096x 4096c");

	uint64_t moved = rig_find_block(rig, DATA_OFFSET, 'x');

	sim_flip_bytes(rig->machine, BLOCK_PATH, moved, 1);
	ck_assert_str_eq(rig_read(rig, "o"), "4096a 4096x 4096c"); /* from the cache */
	ck_assert_str_eq(rig_ask(rig, "o", salvage), "4096a 4096- 4096c");
	rig_free(rig);
}
END_TEST

START_TEST(a_scrub_neither_uses_the_cache_nor_fills_it)
{
	struct rig *rig = start_with_three_blocks();
	uint64_t place = rig_find_block(rig, DATA_OFFSET, 'a');

	ck_assert_str_eq(rig_read(rig, "o"), "4096a 4096b 4096c");
	sim_flip_bytes(rig->machine, BLOCK_PATH, place, 1);
	ck_assert_str_eq(rig_read(rig, "o"), "4096a 4096b 4096c");
	ck_assert_str_eq(rig_ask(rig, "o", salvage), "4096- 4096b 4096c");

	sim_flip_bytes(rig->machine, BLOCK_PATH, place, 1);
	rig_restart(rig, CRASH_PROCESS);
	ck_assert_str_eq(rig_ask(rig, "o", salvage), "4096a 4096b 4096c");
	sim_flip_bytes(rig->machine, BLOCK_PATH, place, 1);
	ck_assert_str_eq(rig_read(rig, "o"), "EIO");
	rig_free(rig);
}
END_TEST

START_TEST(a_lost_block_gives_eio_until_all_of_it_is_written)
{
	struct rig *rig = start_with_three_blocks();

	rig_change(rig, "o", (mutation_t){ MUTATION_DAMAGE, BLOCK_BYTES, BLOCK_BYTES, { 0 } },
		   NULL);
	rig_write(rig, "o", BLOCK_BYTES, 10, 'x');
	rig_commit(rig);
	ck_assert_str_eq(rig_read(rig, "o"), "EIO");
	rig_restart(rig, CRASH_MACHINE);
	ck_assert_str_eq(rig_read(rig, "o"), "EIO");
	rig_settle(rig);
	ck_assert_str_eq(rig_read(rig, "o"), "EIO");
	ck_assert_str_eq(rig_ask(rig, "o", salvage), "4096a 4096- 4096c");
	rig_write(rig, "o", BLOCK_BYTES, BLOCK_BYTES, 'y');
	rig_commit(rig);
	ck_assert_str_eq(rig_read(rig, "o"), "4096a 4096y 4096c");
	rig_free(rig);
}
END_TEST

START_TEST(a_digest_is_of_the_bytes_however_they_are_stored)
{
	struct rig *rig = rig_start(rig_new(1));

	rig_write(rig, "sparse", 3 * BLOCK_BYTES + 7, 5000, 'a');
	rig_write(rig, "dense", 0, 3 * BLOCK_BYTES + 7, '\0');
	rig_write(rig, "dense", 3 * BLOCK_BYTES + 7, 5000, 'a');
	rig_write(rig, "shifted", 2 * BLOCK_BYTES + 7, 5000, 'a');
	rig_commit(rig);

	uint64_t digest = digest_of(rig, "sparse");

	ck_assert_uint_eq(digest_of(rig, "dense"), digest);
	ck_assert_uint_ne(digest_of(rig, "shifted"), digest);
	rig_settle(rig);
	ck_assert_uint_eq(digest_of(rig, "sparse"), digest);
	ck_assert_uint_eq(digest_of(rig, "dense"), digest);
	rig_write(rig, "dense", 3 * BLOCK_BYTES + 5006, 1, 'b');
	rig_commit(rig);
	ck_assert_uint_ne(digest_of(rig, "dense"), digest);
	rig_free(rig);
}
END_TEST

UNIT_MAIN(a_bad_sector_costs_only_its_block,
	  a_bad_sector_between_the_blocks_of_a_read_costs_nothing,
	  a_scrub_neither_uses_the_cache_nor_fills_it,
	  a_lost_block_gives_eio_until_all_of_it_is_written,
	  a_digest_is_of_the_bytes_however_they_are_stored)
