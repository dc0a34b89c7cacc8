/* What changes do, and what queries see, in the layers and after a checkpoint alike. */
#include <stdio.h>

#include "qa/unit/store/support/rig.h"

static void expect_now_and_later(struct rig *rig, const char *name, const char *data)
{
	rig_commit(rig);
	ck_assert_str_eq(rig_read(rig, name), data);
	rig_restart(rig, CRASH_MACHINE);
	ck_assert_str_eq(rig_read(rig, name), data);
	rig_settle(rig);
	ck_assert_str_eq(rig_read(rig, name), data);
}

static void mutate(struct rig *rig, const char *name, enum mutation_kind kind, uint32_t offset)
{
	rig_change(rig, name, (mutation_t){ .kind = kind, .offset = offset }, NULL);
}

START_TEST(truncating_down_and_up_leaves_zeros)
{
	struct rig *rig = rig_start(rig_new(1));

	rig_write(rig, "o", 0, 300000, 'a');
	expect_now_and_later(rig, "o", "300000a");
	mutate(rig, "o", MUTATION_TRUNCATE, 100);
	mutate(rig, "o", MUTATION_TRUNCATE, 280000);
	expect_now_and_later(rig, "o", "100a 279900-");
	ck_assert_uint_eq(rig_status(rig).used_bytes, BLOCK_BYTES);
	rig_free(rig);
}
END_TEST

START_TEST(an_object_made_after_a_removal_inherits_nothing)
{
	struct rig *rig = rig_start(rig_new(1));

	rig_write(rig, "o", 0, 9000, 'a');
	rig_set_key(rig, "o", TEXT("old"), TEXT("1"));
	expect_now_and_later(rig, "o", "9000a");
	mutate(rig, "o", MUTATION_REMOVE, 0);
	rig_write(rig, "o", 5000, 10, 'b');
	rig_write(rig, "o", 6000, 0, 'c');
	rig_set_key(rig, "o", TEXT(""), TEXT("2"));
	expect_now_and_later(rig, "o", "5000- 10b 990-");
	ck_assert_str_eq(rig_ask(rig, "o", (struct store_query){ .kind = STORE_OMAP_SCAN }), "=2");
	rig_free(rig);
}
END_TEST

START_TEST(a_sparse_object_takes_only_its_blocks_and_shows_its_holes)
{
	struct rig *rig = rig_start(rig_new(1));

	rig_write(rig, "o", MAX_OBJECT_BYTES - 1, 1, 'z');
	rig_commit(rig);
	rig_settle(rig);
	rig_restart(rig, CRASH_MACHINE);

	struct store_object *object = rig_hold(rig, TEXT("o"));

	ck_assert_uint_eq(store_skip_hole(rig->store, object, 0), MAX_OBJECT_BYTES - KIB(256));
	ck_assert_uint_eq(rig_status(rig).used_bytes, BLOCK_BYTES);
	rig_free(rig);
}
END_TEST

START_TEST(a_slow_read_keeps_its_blocks_through_later_checkpoints)
{
	struct rig *rig = rig_start(rig_new(1));
	struct flag_query slow = { .query = { .kind = STORE_READ, .length = UINT32_MAX } };

	rig_write(rig, "o", 0, 100 * BLOCK_BYTES, 'a');
	rig_commit(rig);
	rig_settle(rig);
	sim_tuning(rig->sim)->cache_miss_percent = 0;
	sim_delay_disk(rig->process, SECONDS(40));
	rig_begin_query(rig, "o", &slow);
	sim_delay_disk(rig->process, 0);
	for (int i = 0; i < 3; i++) {
		rig_write(rig, "o", 0, 100 * BLOCK_BYTES, 'b');
		rig_commit(rig);
		sim_run_for(rig->sim, SECONDS(8));
	}
	ck_assert(!slow.done);
	ck_assert_str_eq(rig_answer(rig, &slow), "409600a");
	rig_settle(rig);
	ck_assert_uint_eq(rig_status(rig).used_bytes, 100 * BLOCK_BYTES);
	rig_free(rig);
}
END_TEST

START_TEST(cached_data_is_read_at_once_and_by_reference)
{
	struct rig *rig = rig_start(rig_new(1));
	struct buf *buf = must(buf_new_aligned(KIB(128)));
	struct chain data = { 0 };
	mutation_t write = { .kind = MUTATION_WRITE, .length = KIB(128) };
	struct store_object *object = rig_hold(rig, TEXT("o"));
	struct store_query read = { .kind = STORE_READ, .offset = 5000, .length = 100000 };

	sim_tuning(rig->sim)->cache_miss_percent = 0;
	chain_append(&data, (struct slice){ buf, memset(buf->data, 'a', KIB(128)), KIB(128) });
	store_change(rig->store, rig->pg, object, &(object_change_t){ .mutations = { &write, 1 } },
		     &data, true);
	rig_commit(rig);
	rig_settle(rig);

	ck_assert(store_query(rig->store, object, &read));
	ck_assert_uint_eq(read.data.count, 1);
	ck_assert_ptr_eq(chain_slices(&read.data)->data, buf->data + 5000);
	store_query_clear(&read);
	chain_clear(&data);
	buf_unref(buf);
	rig_free(rig);
}
END_TEST

static void write_and_settle(struct rig *rig, char filler)
{
	mutation_t write = { .kind = MUTATION_WRITE, .length = BLOCK_BYTES };
	struct store_object *object = rig_hold(rig, TEXT("o"));
	struct chain data = { 0 };
	char block[BLOCK_BYTES];

	chain_append_copy(&data, memset(block, filler, sizeof(block)), sizeof(block));
	store_change(rig->store, rig->pg, object, &(object_change_t){ .mutations = { &write, 1 } },
		     &data, true);
	store_release(rig->store, object);
	chain_clear(&data);
	rig_commit(rig);
	rig_settle(rig);
}

static bool is_read_at_once(struct rig *rig, const char *expected)
{
	struct flag_query read = { .query = { .kind = STORE_READ, .length = BLOCK_BYTES } };

	rig_begin_query(rig, "o", &read);
	ck_assert_str_eq(rig_answer(rig, &read), expected);
	return read.at_once;
}

START_TEST(a_small_write_is_cached_only_if_its_object_is_being_read)
{
	struct rig *rig = rig_start(rig_new(1));

	sim_tuning(rig->sim)->cache_miss_percent = 0;
	write_and_settle(rig, 'a');
	ck_assert(!is_read_at_once(rig, "4096a"));
	write_and_settle(rig, 'b');
	ck_assert(is_read_at_once(rig, "4096b"));
	write_and_settle(rig, 'c');
	write_and_settle(rig, 'd');
	ck_assert(!is_read_at_once(rig, "4096d"));
	rig_free(rig);
}
END_TEST

START_TEST(a_block_that_is_used_again_does_not_show_what_was_cached_of_it)
{
	struct rig *rig = rig_start(rig_new(1));

	write_and_settle(rig, 'a');
	ck_assert_str_eq(rig_read(rig, "o"), "4096a");

	uint64_t place = rig_find_block(rig, KIB(264), 'a');

	write_and_settle(rig, 'b');
	write_and_settle(rig, 'c');
	ck_assert_uint_eq(rig_find_block(rig, KIB(264), 'c'), place);
	ck_assert_str_eq(rig_read(rig, "o"), "4096c");
	rig_free(rig);
}
END_TEST

START_TEST(a_listing_pages_through_layers_and_index)
{
	struct rig *rig = rig_start(rig_new(1));
	struct store_query page = { .kind = STORE_LIST, .max_entries = 2 };

	mutate(rig, "a", MUTATION_CREATE, 0);
	mutate(rig, "b", MUTATION_CREATE, 0);
	mutate(rig, "d", MUTATION_CREATE, 0);
	rig_commit(rig);
	rig_settle(rig);
	mutate(rig, "b", MUTATION_REMOVE, 0);
	mutate(rig, "c", MUTATION_CREATE, 0);
	rig_commit(rig);

	ck_assert_str_eq(rig_ask(rig, NULL, page), "a c ...");
	page.start = TEXT("c");
	ck_assert_str_eq(rig_ask(rig, NULL, page), "c d");
	rig_free(rig);
}
END_TEST

/* Every third is removed in a layer, so the loop stops in the middle of a merge. */
START_TEST(an_urgent_listing_is_answered_at_once_or_finished_by_a_worker)
{
	struct rig *rig = rig_start(rig_new(1));
	struct store_query page = { .kind = STORE_LIST, .keys_only = true, .urgent = true };
	struct flag_query few = { .query = page };
	char name[16], expected[400 * sizeof(name)] = "";

	for (int i = 0; i < 400; i++) {
		snprintf(name, sizeof(name), "%03d", i);
		mutate(rig, name, MUTATION_CREATE, 0);
		rig_commit(rig);
	}
	rig_settle(rig);
	for (int i = 0; i < 400; i++) {
		snprintf(name, sizeof(name), "%03d", i);
		if (i % 3 == 1)
			mutate(rig, name, MUTATION_REMOVE, 0);
		else
			sprintf(strchr(expected, '\0'), "%s%s", i ? " " : "", name);
	}
	rig_commit(rig);
	sim_tuning(rig->sim)->cache_miss_percent = 100;
	ck_assert_str_eq(rig_ask(rig, NULL, page), expected);
	sim_tuning(rig->sim)->cache_miss_percent = 0;
	ck_assert_str_eq(rig_ask(rig, NULL, page), expected);
	few.query.max_entries = 3;
	rig_begin_query(rig, NULL, &few);
	ck_assert(few.at_once);
	ck_assert_str_eq(rig_answer(rig, &few), "000 002 003 ...");
	rig_free(rig);
}
END_TEST

START_TEST(a_log_starts_anew_below_where_it_was_trimmed)
{
	struct rig *rig = rig_start(rig_new(1));

	store_log_append(rig->store, rig->pg, 100, TEXT("x"));
	store_log_append(rig->store, rig->pg, 900, TEXT("y"));
	store_record_put(rig->store, rig->pg, TEXT("info"), TEXT("1"));
	rig_commit(rig);
	rig_settle(rig);
	store_log_trim(rig->store, rig->pg, 100);
	store_log_rewind(rig->store, rig->pg, 0);
	store_log_append(rig->store, rig->pg, 5, TEXT("z"));
	rig_commit(rig);
	for (int i = 0; i < 2; i++) {
		rig_restart(rig, CRASH_MACHINE);
		ck_assert_str_eq((char *)rig->loaded.data, "1.0: info=1 z");
		rig_settle(rig);
	}
	rig_free(rig);
}
END_TEST

static bool is_valid(mutation_t mutation, size_t data_length)
{
	return store_change_is_valid(&(object_change_t){ .mutations = { &mutation, 1 } },
				     data_length);
}

START_TEST(changes_that_could_not_be_applied_are_invalid)
{
	ck_assert(is_valid((mutation_t){ MUTATION_WRITE, MAX_OBJECT_BYTES - 2, 2, { 0 } }, 2));
	ck_assert(!is_valid((mutation_t){ MUTATION_WRITE, MAX_OBJECT_BYTES - 1, 2, { 0 } }, 2));
	ck_assert(!is_valid((mutation_t){ MUTATION_ZERO, UINT32_MAX, 2, { 0 } }, 0));
	ck_assert(!is_valid((mutation_t){ MUTATION_WRITE, 0, 2, { 0 } }, 3));
	ck_assert(!is_valid((mutation_t){ .kind = MUTATION_REMOVE_OMAP_RANGE }, 0));
	ck_assert(!is_valid((mutation_t){ .kind = MUTATION_KINDS }, 0));
}
END_TEST

UNIT_MAIN(truncating_down_and_up_leaves_zeros, an_object_made_after_a_removal_inherits_nothing,
	  a_sparse_object_takes_only_its_blocks_and_shows_its_holes,
	  a_slow_read_keeps_its_blocks_through_later_checkpoints,
	  cached_data_is_read_at_once_and_by_reference,
	  a_small_write_is_cached_only_if_its_object_is_being_read,
	  a_block_that_is_used_again_does_not_show_what_was_cached_of_it,
	  a_listing_pages_through_layers_and_index,
	  an_urgent_listing_is_answered_at_once_or_finished_by_a_worker,
	  a_log_starts_anew_below_where_it_was_trimmed,
	  changes_that_could_not_be_applied_are_invalid)
