/* A store with more to do than fits: in its ring, its memory, its data area or its file system. */
#include <stdio.h>

#include "osd/store/internal.h"
#include "qa/unit/store/support/rig.h"

static const char *numbered(unsigned number)
{
	static char name[16];

	snprintf(name, sizeof(name), "o%05u", number);
	return name;
}

START_TEST(the_commits_of_one_turn_share_a_write)
{
	struct rig *rig = rig_start(rig_new(1));

	sim_fail_disk(rig->process,
		      (struct sim_disk_failure){ 1U << IO_WRITE_DURABLE, 1, 1, -EIO });
	for (unsigned i = 0; i < 10; i++) {
		store_log_append(rig->store, rig->pg, i + 1, TEXT("entry"));
		store_commit(rig->store, NULL);
	}
	rig_commit(rig);
	rig_commit(rig);
	ck_assert(!rig->failed);
	rig_free(rig);
}
END_TEST

START_TEST(a_transaction_larger_than_the_ring_is_all_or_nothing)
{
	static const char value[1000];
	struct store_query last = { .kind = STORE_OMAP_SCAN, .start = TEXT("o00999") };
	bool survived = false;

	for (unsigned steps = 0; !survived; steps++) {
		struct rig *rig = rig_start(rig_new(steps));
		struct flag_waiter durable;

		for (unsigned i = 0; i < 1000; i++)
			rig_set_key(rig, "o", TEXT(numbered(i)), bytes_of(value, sizeof(value)));
		rig_write(rig, "o", 0, 10, 'a');
		store_commit(rig->store, NULL);
		rig_write(rig, "o", 10, 10, 'b');
		store_commit(rig->store, flag_waiter(&durable));
		for (unsigned i = 0; i < steps; i++)
			sim_step(rig->sim);
		survived = durable.done;
		rig_restart(rig, CRASH_MACHINE);

		bool has_keys = strcmp(rig_ask(rig, "o", last), "o00999=") == 0;
		const char *data = rig_read(rig, "o");

		if (survived)
			ck_assert_str_eq(data, "10a 10b");
		ck_assert(has_keys ? strncmp(data, "10a", 3) == 0 : !*data);
		rig_free(rig);
	}
}
END_TEST

START_TEST(a_stalled_disk_makes_the_store_busy_until_it_catches_up)
{
	struct rig *rig = rig_start(rig_new(1));
	struct store_object *held = rig_hold(rig, TEXT("o"));
	unsigned blocks = 0;

	sim_hang_disk(rig->process, true);
	for (; blocks < 500; blocks++) {
		rig_write(rig, "o", blocks * BLOCK_BYTES, BLOCK_BYTES, 'a');
		store_commit(rig->store, NULL);
		ck_assert(blocks < 64 || store_is_busy(rig->store));
	}
	sim_run_for(rig->sim, SECONDS(10));
	ck_assert(!rig->relieved);
	ck_assert_uint_ge(io_now(rig->config.io) - rig_status(rig).oldest_io_started_ns,
			  SECONDS(9));

	sim_hang_disk(rig->process, false);
	rig_wait(rig, &rig->relieved);
	ck_assert(!store_is_busy(rig->store));
	store_release(rig->store, held);
	rig_settle(rig);
	ck_assert_uint_eq(rig_status(rig).oldest_io_started_ns, 0);
	rig_restart(rig, CRASH_MACHINE);
	ck_assert_str_eq(rig_read(rig, "o"), "2048000a");
	rig_free(rig);
}
END_TEST

START_TEST(memory_does_not_grow_with_the_number_of_objects)
{
	struct rig *rig = rig_new(1);

	rig->config.size_bytes = MIB(32);
	rig_start(rig);
	for (unsigned i = 0; i < 3000; i++) {
		rig_write(rig, numbered(i), 0, 100, 'a');
		rig_commit(rig);
	}
	rig_settle(rig);
	for (unsigned i = 0; i < 3000; i++)
		ck_assert_str_eq(rig_read(rig, numbered(i)), "100a");
	ck_assert_uint_le(HASH_COUNT(rig->store->objects.by_key) * sizeof(struct object), KIB(64));
	ck_assert_uint_le(rig->store->cache.bytes, KIB(640)); /* its share, and the idle layers' */
	ck_assert_uint_eq(rig_status(rig).used_bytes, 3000 * BLOCK_BYTES);
	rig_free(rig);
}
END_TEST

START_TEST(a_write_waits_for_the_blocks_that_a_removal_frees)
{
	struct rig *rig = rig_start(rig_new(1));

	rig_write(rig, "old", 0, rig_status(rig).total_bytes, 'a');
	rig_commit(rig);
	rig_settle(rig);
	rig_change(rig, "old", (mutation_t){ .kind = MUTATION_REMOVE }, NULL);
	store_commit(rig->store, NULL);
	rig_write(rig, "new", 0, MIB(7), 'b');
	rig_commit(rig);
	rig_restart(rig, CRASH_MACHINE);
	ck_assert_str_eq(rig_read(rig, "new"), "7340032b");
	rig_free(rig);
}
END_TEST

/* Writes objects of `length` bytes until the store fails, and returns how many it took. */
static unsigned overfill(struct rig *rig, uint32_t length)
{
	for (unsigned count = 0;; count++) {
		struct flag_waiter durable;

		rig_write(rig, numbered(count), 0, length, 'a');
		store_commit(rig->store, flag_waiter(&durable));
		while (!durable.done && !rig->failed)
			ck_assert(sim_step(rig->sim));
		if (rig->failed) {
			assert_contains(rig->failure.text, "no blocks left");
			rig_crash(rig, CRASH_MACHINE);
			return count;
		}
	}
}

START_TEST(a_store_that_ran_out_of_blocks_opens_again_and_can_be_emptied)
{
	for (uint32_t length = KIB(8); length <= KIB(128); length *= 16) {
		struct rig *rig = rig_start(rig_new(1));
		uint64_t total_bytes = rig_status(rig).total_bytes;
		unsigned count = overfill(rig, length);

		ck_assert_uint_eq(count, total_bytes / length);
		rig_restart(rig, CRASH_MACHINE);
		for (unsigned i = 0; i < count; i++) {
			ck_assert_uint_eq(strtoul(rig_read(rig, numbered(i)), NULL, 10), length);
			rig_change(rig, numbered(i), (mutation_t){ .kind = MUTATION_REMOVE }, NULL);
			rig_commit(rig);
		}
		rig_settle(rig);
		ck_assert_uint_eq(rig_status(rig).used_bytes, 0);
		rig_free(rig);
	}
}
END_TEST

START_TEST(a_full_file_system_shrinks_the_store_until_it_has_room_again)
{
	struct rig *rig = rig_start(rig_new(1));
	uint64_t total_bytes = rig_status(rig).total_bytes;

	sim_fail_disk(rig->process,
		      (struct sim_disk_failure){ 1U << IO_ALLOCATE, 0, UINT32_MAX, -ENOSPC });
	for (unsigned i = 0; rig_status(rig).total_bytes == total_bytes; i++) {
		rig_write(rig, numbered(i), 0, BLOCK_BYTES, 'a');
		rig_commit(rig);
	}
	ck_assert_uint_lt(rig_status(rig).total_bytes, MIB(1));

	sim_fail_disk(rig->process, (struct sim_disk_failure){ 0 });
	rig_settle(rig);
	ck_assert(!rig->failed);
	ck_assert_uint_eq(rig_status(rig).total_bytes, total_bytes);
	rig_free(rig);
}
END_TEST

START_TEST(overwriting_reuses_blocks_instead_of_spreading)
{
	struct rig *rig = rig_new(1);

	rig->config.size_bytes = MIB(64);
	rig_start(rig);
	for (unsigned i = 0; i < 100; i++) {
		rig_write(rig, "o", 0, MIB(1), 'a');
		rig_commit(rig);
		sim_run_for(rig->sim, SECONDS(2));
	}
	ck_assert_uint_le(rig->store->space.allocator.frontier * BLOCK_BYTES, MIB(8));
	rig_free(rig);
}
END_TEST

START_TEST(a_large_write_goes_only_to_blocks_that_are_backed)
{
	struct rig *rig = rig_start(rig_new(1));
	char last;

	sim_fail_disk(rig->process,
		      (struct sim_disk_failure){ 1U << IO_ALLOCATE, 0, UINT32_MAX, -ENOSPC });
	rig_write(rig, "o", 0, MIB(4), 'a');
	store_commit(rig->store, NULL);
	rig_wait(rig, &rig->failed);
	assert_contains(rig->failure.text, "no blocks left");
	sim_peek(rig->machine, BLOCK_PATH, MIB(4), 1, &last);
	ck_assert_int_eq(last, 0);
	rig_free(rig);
}
END_TEST

START_TEST(omap_counts_as_used_from_the_change_until_its_removal)
{
	static const char value[100000];
	struct rig *rig = rig_start(rig_new(1));

	rig_set_key(rig, "o", TEXT("k"), bytes_of(value, sizeof(value)));
	ck_assert_uint_ge(rig_status(rig).index_bytes, sizeof(value));
	rig_commit(rig);
	rig_settle(rig);
	rig_restart(rig, CRASH_MACHINE);
	ck_assert_uint_eq(rig_status(rig).index_bytes / sizeof(value), 1);
	rig_change(rig, "o", (mutation_t){ .kind = MUTATION_REMOVE }, NULL);
	rig_commit(rig);
	rig_settle(rig);
	ck_assert_uint_lt(rig_status(rig).index_bytes, 1000);
	rig_free(rig);
}
END_TEST

START_TEST(a_layer_keeps_one_copy_of_xattrs_however_often_they_change)
{
	static const char value[1000];
	struct rig *rig = rig_start(rig_new(1));

	for (unsigned i = 0; i < 100; i++) {
		pair_t pair = { TEXT(numbered(i)), bytes_of(value, sizeof(value)) };

		rig_change(rig, "o",
			   (mutation_t){ .kind = MUTATION_SET_XATTRS, .pairs = { &pair, 1 } },
			   NULL);
	}
	ck_assert_uint_eq(open_layer(rig->store)->memory_bytes / (100 * sizeof(value)), 1);
	rig_commit(rig);
	rig_free(rig);
}
END_TEST

START_TEST(a_query_for_keys_stops_at_its_budget)
{
	struct rig *rig = rig_start(rig_new(1));
	pair_t keys[] = { { .key = TEXT("a") }, { .key = TEXT("a") }, { .key = TEXT("b") } };
	struct store_query query = { .kind = STORE_OMAP_GET, .wanted = { keys, ARRAY_SIZE(keys) } };

	rig_set_key(rig, "o", TEXT("a"), TEXT("1234"));
	rig_set_key(rig, "o", TEXT("b"), TEXT("5678"));
	rig_commit(rig);
	for (int indexed = 0; indexed < 2; indexed++) {
		query.max_bytes = 10;
		ck_assert_str_eq(rig_ask(rig, "o", query), "a=1234 b=5678");
		query.max_bytes = 9;
		ck_assert_str_eq(rig_ask(rig, "o", query), "a=1234 ...");
		rig_settle(rig);
	}
	rig_free(rig);
}
END_TEST

/* How long the checkpoint of 4 MiB takes. */
static uint64_t checkpoint_ns(bool beside_commits, bool layer_waits)
{
	struct rig *rig = rig_new(1);

	rig->config.memory_bytes = rig->config.size_bytes = MIB(256);
	rig->config.journal_bytes = MIB(16);
	rig_start(rig);
	*sim_tuning(rig->sim) = (struct sim_tuning){ .disk_ns = MICROSECONDS(100) };
	for (unsigned i = 0; i < 128; i++) {
		rig_write(rig, numbered(i), 0, KIB(32), 'a');
		rig_commit(rig);
	}

	uint64_t began_ns = sim_now(rig->sim), before = rig->store->checkpoints;

	store_seal_layer(rig->store);
	if (layer_waits) {
		rig_write(rig, "next", 0, 1, 'b');
		rig_commit(rig);
		store_seal_layer(rig->store);
	}
	while (rig->store->checkpoints == before) {
		if (beside_commits) {
			rig_write(rig, "live", 0, 1, 'c');
			rig_commit(rig);
		}
		sim_run_for(rig->sim, MICROSECONDS(10));
	}

	uint64_t took_ns = sim_now(rig->sim) - began_ns;

	rig_free(rig);
	return took_ns;
}

START_TEST(a_checkpoint_is_paced_only_beside_commits_and_while_it_keeps_up)
{
	ck_assert_uint_gt(checkpoint_ns(true, false), MILLISECONDS(24));
	ck_assert_uint_lt(checkpoint_ns(true, false), MILLISECONDS(40));
	ck_assert_uint_lt(checkpoint_ns(false, false), MILLISECONDS(8));
	ck_assert_uint_lt(checkpoint_ns(true, true), MILLISECONDS(8));
}
END_TEST

UNIT_MAIN(a_checkpoint_is_paced_only_beside_commits_and_while_it_keeps_up,
	  a_large_write_goes_only_to_blocks_that_are_backed,
	  omap_counts_as_used_from_the_change_until_its_removal,
	  a_layer_keeps_one_copy_of_xattrs_however_often_they_change,
	  a_query_for_keys_stops_at_its_budget, the_commits_of_one_turn_share_a_write,
	  a_transaction_larger_than_the_ring_is_all_or_nothing,
	  a_stalled_disk_makes_the_store_busy_until_it_catches_up,
	  memory_does_not_grow_with_the_number_of_objects,
	  a_write_waits_for_the_blocks_that_a_removal_frees,
	  a_store_that_ran_out_of_blocks_opens_again_and_can_be_emptied,
	  a_full_file_system_shrinks_the_store_until_it_has_room_again,
	  overwriting_reuses_blocks_instead_of_spreading)
