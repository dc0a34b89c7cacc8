/* Stores that must be refused, and damage that must show. */
#include "common/base/crc32c.h"
#include "common/io/kv.h"
#include "osd/store/index.h"
#include "osd/store/internal.h"
#include "osd/store/superblock.h"
#include "qa/unit/store/support/rig.h"

enum {
	/* The creation of the PG is batch 0, and a small batch takes one block. */
	FIRST_WRITE_RECORDS = JOURNAL_OFFSET + BLOCK_BYTES + sizeof(struct batch_header),
	DATA_OFFSET = JOURNAL_OFFSET + (256 << 10),
};

static uint32_t digest(struct rig *rig)
{
	static uint8_t front[DATA_OFFSET];

	sim_peek(rig->machine, BLOCK_PATH, 0, sizeof(front), front);
	return crc32c(0, front, sizeof(front));
}

static void expect_refusal(struct rig *rig, int code, const char *reason)
{
	rig_crash(rig, CRASH_MACHINE);

	uint32_t before = digest(rig);

	ck_assert_int_eq(rig_open(rig, NULL), code);
	assert_contains(rig->error.text, reason);
	ck_assert_uint_eq(digest(rig), before);
}

static struct rig *start_with_one_write(void)
{
	struct rig *rig = rig_start(rig_new(1));

	rig_write(rig, "o", 0, 10, 'a');
	rig_commit(rig);
	return rig;
}

START_TEST(a_bad_last_batch_is_a_torn_tail)
{
	struct rig *rig = start_with_one_write();

	sim_flip_bytes(rig->machine, BLOCK_PATH, FIRST_WRITE_RECORDS, 1);
	rig_restart(rig, CRASH_MACHINE);
	ck_assert_str_eq(rig_read(rig, "o"), "");
	rig_free(rig);
}
END_TEST

START_TEST(a_batch_found_torn_cannot_come_back)
{
	struct rig *rig = start_with_one_write();

	sim_flip_bytes(rig->machine, BLOCK_PATH, FIRST_WRITE_RECORDS, 1);
	rig_restart(rig, CRASH_MACHINE);
	sim_flip_bytes(rig->machine, BLOCK_PATH, FIRST_WRITE_RECORDS, 1);
	rig_restart(rig, CRASH_MACHINE);
	ck_assert_str_eq(rig_read(rig, "o"), "");
	rig_free(rig);
}
END_TEST

START_TEST(a_bad_batch_before_another_is_damage)
{
	for (int in_header = 0; in_header < 2; in_header++) {
		struct rig *rig = start_with_one_write();

		rig_write(rig, "o", 0, 10, 'b');
		rig_commit(rig);
		sim_flip_bytes(rig->machine, BLOCK_PATH, FIRST_WRITE_RECORDS - in_header, 1);
		expect_refusal(rig, -EIO, "damaged: batch 1 is unreadable");
		rig_free(rig);
	}
}
END_TEST

START_TEST(an_idle_store_seals_its_last_batch)
{
	struct rig *rig = start_with_one_write();

	sim_run_for(rig->sim, SECONDS(2));
	sim_flip_bytes(rig->machine, BLOCK_PATH, FIRST_WRITE_RECORDS, 1);
	expect_refusal(rig, -EIO, "damaged: batch 1 is unreadable");
	rig_free(rig);
}
END_TEST

static struct rig *start_with_a_bad_block(void)
{
	struct rig *rig = rig_start(rig_new(1));

	rig_write(rig, "o", 0, 3 * BLOCK_BYTES, 'a');
	rig_write(rig, "o", BLOCK_BYTES, BLOCK_BYTES, 'b');
	rig_commit(rig);
	rig_settle(rig);
	sim_flip_bytes(rig->machine, BLOCK_PATH, rig_find_block(rig, DATA_OFFSET, 'b') + 99, 1);
	return rig;
}

START_TEST(a_flipped_block_gives_an_error_and_spares_the_others)
{
	struct rig *rig = start_with_a_bad_block();

	ck_assert_str_eq(rig_read(rig, "o"), "EIO");
	ck_assert_str_eq(rig_ask(rig, "o", (struct store_query){ .length = BLOCK_BYTES }), "4096a");
	ck_assert(!rig->failed);
	rig_free(rig);
}
END_TEST

START_TEST(only_a_whole_overwrite_heals_a_bad_block)
{
	struct rig *rig = start_with_a_bad_block();

	for (int i = 0; i < 2; i++) {
		rig_write(rig, "o", BLOCK_BYTES + 1000, 10, 'c');
		rig_commit(rig);
		ck_assert_str_eq(rig_read(rig, "o"), "EIO");
		rig_settle(rig);
		ck_assert(!rig->failed);
		rig_restart(rig, CRASH_MACHINE);
		ck_assert_str_eq(rig_read(rig, "o"), "EIO");
	}
	rig_write(rig, "o", BLOCK_BYTES, BLOCK_BYTES, 'd');
	rig_commit(rig);
	rig_settle(rig);
	ck_assert_str_eq(rig_read(rig, "o"), "4096a 4096d 4096a");
	ck_assert_uint_eq(rig_status(rig).used_bytes, 3 * BLOCK_BYTES);
	rig_free(rig);
}
END_TEST

START_TEST(a_failed_write_stops_the_store_and_loses_nothing)
{
	static const unsigned ops[] = { IO_WRITE_DURABLE, IO_WRITE, IO_FLUSH, SIM_KV_WRITE };

	for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
		struct rig *rig = start_with_one_write();
		struct flag_waiter durable;

		sim_fail_disk(rig->process, (struct sim_disk_failure){ 1U << ops[i], 0, 1, -EIO });
		rig_wait(rig, &rig->failed);
		rig_write(rig, "o", 0, 10, 'b');
		store_commit(rig->store, flag_waiter(&durable));
		rig_settle(rig);
		ck_assert(!durable.done);
		rig_restart(rig, CRASH_MACHINE);
		ck_assert_str_eq(rig_read(rig, "o"), "10a");
		rig_free(rig);
	}
}
END_TEST

START_TEST(a_batch_that_shows_after_a_failed_flush_survives_a_loss_of_power)
{
	for (uint64_t seed = 1; seed <= 10; seed++) {
		struct rig *rig = rig_start(rig_new(seed));

		sim_fail_flush(rig->process);
		rig_write(rig, "o", 0, 10, 'a');
		store_commit(rig->store, NULL);
		rig_wait(rig, &rig->failed);
		rig_restart(rig, CRASH_PROCESS);
		ck_assert_str_eq(rig_read(rig, "o"), "10a");
		rig_restart(rig, CRASH_MACHINE);
		ck_assert_str_eq(rig_read(rig, "o"), "10a");
		rig_free(rig);
	}
}
END_TEST

static bool put_again(void *batch, bytes_t key, bytes_t value)
{
	kv_batch_put(batch, key, value);
	return true;
}

/* The batch that makes the index again what it is now. */
static struct kv_batch copy_index(struct rig *rig)
{
	struct kv_batch batch = { 0 };
	struct kv *kv = rig_open_index(rig);

	kv_batch_delete_range(&batch, TEXT("A"), TEXT("Z"));
	kv_scan(kv, &(struct kv_read){ .visit = put_again, .context = &batch }, TEXT("A"),
		TEXT("Z"));
	kv_close(kv);
	return batch;
}

/* After a write that the journal still has; after one that it never had; and a lap later. */
START_TEST(an_index_that_has_lost_a_checkpoint_is_refused)
{
	static uint8_t oversized[64 << 10];

	for (int way = 0; way < 3; way++) {
		struct rig *rig = start_with_one_write();

		rig_settle(rig);

		struct kv_batch older = copy_index(rig);

		rig_restart(rig, CRASH_MACHINE);
		for (int i = 0; i < (way == 2 ? 100 : 1); i++) {
			rig_set_key(rig, "o", TEXT("k"),
				    bytes_of(oversized, way == 1 ? sizeof(oversized) : 1));
			rig_commit(rig);
		}
		if (way != 1)
			rig_settle(rig);

		struct kv *kv = rig_open_index(rig);

		ck_assert_int_eq(kv_write(kv, &older, NULL), 0);
		kv_close(kv);
		kv_batch_free(&older);
		expect_refusal(rig, -EIO, "index has lost its latest changes");
		rig_free(rig);
	}
}
END_TEST

START_TEST(one_superblock_is_enough)
{
	struct rig *rig = start_with_one_write();

	sim_flip_bytes(rig->machine, BLOCK_PATH, 30, 1);
	rig_restart(rig, CRASH_MACHINE);
	ck_assert_str_eq(rig_read(rig, "o"), "10a");
	/* That start mended the first copy. */
	sim_flip_bytes(rig->machine, BLOCK_PATH, BLOCK_BYTES + 30, 1);
	rig_restart(rig, CRASH_MACHINE);
	sim_flip_bytes(rig->machine, BLOCK_PATH, 30, 1);
	sim_flip_bytes(rig->machine, BLOCK_PATH, BLOCK_BYTES + 30, 1);
	expect_refusal(rig, -EIO, "no valid superblock");
	sim_flip_bytes(rig->machine, BLOCK_PATH, 0, JOURNAL_OFFSET);
	expect_refusal(rig, -EINVAL, "not a Tenure store");
	rig_free(rig);
}
END_TEST

START_TEST(the_store_of_another_osd_or_cluster_is_refused)
{
	struct rig *rig = start_with_one_write();

	rig->config.osd = 4;
	expect_refusal(rig, -EXDEV, "belongs to osd.3, not to osd.4");
	rig->config.fsid.data[0]++;
	expect_refusal(rig, -EXDEV, "belongs to cluster 07");
	ck_assert_int_eq(store_format(&rig->config, &rig->error), -EEXIST);
	rig_free(rig);
}
END_TEST

START_TEST(a_store_in_use_is_refused)
{
	struct rig *rig = start_with_one_write();
	struct store_config second = rig->config;
	struct store *store;

	second.io = sim_io(sim_spawn(rig->machine, "second"));
	ck_assert_int_eq(store_open(&second, &store, &rig->error), -EWOULDBLOCK);
	assert_contains(rig->error.text, "locked");
	rig_free(rig);
}
END_TEST

START_TEST(a_newer_format_is_refused)
{
	struct rig *rig = start_with_one_write();
	_Alignas(BLOCK_BYTES) static uint32_t words[BLOCK_BYTES / sizeof(uint32_t)];
	struct io_file *file;

	rig_crash(rig, CRASH_MACHINE);
	sim_peek(rig->machine, BLOCK_PATH, 0, BLOCK_BYTES, words);
	words[4] = STORE_FORMAT_VERSION + 1;
	words[ARRAY_SIZE(words) - 1] = crc32c(0, words, BLOCK_BYTES - sizeof(uint32_t));
	ck_assert_int_eq(io_open_file(rig->config.io, BLOCK_PATH, 0, &file), 0);
	ck_assert_int_eq(disk_transfer(file, IO_WRITE_DURABLE, 0, words, BLOCK_BYTES), 0);
	io_close_file(file);
	expect_refusal(rig, -ENOTSUP, "newer format");
	rig_free(rig);
}
END_TEST

START_TEST(a_change_without_a_key_is_damage_though_its_checksums_are_right)
{
	struct rig *rig = start_with_one_write();
	_Alignas(BLOCK_BYTES) uint8_t block[BLOCK_BYTES];
	struct batch_header *header = (struct batch_header *)block;
	uint64_t offset = FIRST_WRITE_RECORDS - sizeof(*header);
	struct arena *arena = arena_new();
	struct builder records = { 0 };
	journal_record_t record;
	struct io_file *file;

	rig_crash(rig, CRASH_MACHINE);
	sim_peek(rig->machine, BLOCK_PATH, offset, sizeof(block), block);
	for (bytes_t rest = bytes_of(header + 1, header->length); rest.length;) {
		ck_assert_int_eq(codec_decode_next(&journal_record_codec, &rest, arena, &record),
				 0);
		record.key.length = 0;
		ck_assert_int_eq(codec_encode(&journal_record_codec, &record, &records), 0);
	}
	header->length = bytes_copy((uint8_t *)(header + 1), builder_bytes(&records)).length;
	header->records_checksum = crc32c(0, header + 1, header->length);
	header->checksum = batch_header_checksum(header);
	ck_assert_int_eq(io_open_file(rig->config.io, BLOCK_PATH, 0, &file), 0);
	ck_assert_int_eq(disk_transfer(file, IO_WRITE_DURABLE, offset, block, sizeof(block)), 0);
	io_close_file(file);
	expect_refusal(rig, -EIO, "holds an invalid change");
	builder_free(&records);
	arena_free(arena);
	rig_free(rig);
}
END_TEST

START_TEST(the_index_of_another_store_is_refused)
{
	struct rig *rig = start_with_one_write();
	struct index index = { 0 };
	checkpoint_record_t foreign = { .store_id = rig_status(rig).id + 1 };

	index.kv = rig_open_index(rig);
	index_put_record(&index, index_table(TABLE_CHECKPOINT), NO_KEY, &checkpoint_record_codec,
			 &foreign);
	ck_assert_int_eq(kv_write(index.kv, &index.batch, NULL), 0);
	kv_close(index.kv);
	index_destroy(&index);
	expect_refusal(rig, -EINVAL, "does not belong");
	rig_free(rig);
}
END_TEST

START_TEST(an_interrupted_format_is_recognised)
{
	struct rig *rig = rig_new(1);

	sim_fail_disk(rig->process, (struct sim_disk_failure){ 1U << IO_FLUSH, 0, 1, -EIO });
	ck_assert_int_eq(store_format(&rig->config, &rig->error), -EIO);
	expect_refusal(rig, -EINVAL, "creation was interrupted");
	rig_free(rig);
}
END_TEST

START_TEST(a_journal_that_does_not_fit_creates_nothing)
{
	struct rig *rig = rig_new(1);

	rig->config.journal_bytes = MIB(5);
	ck_assert_int_eq(store_format(&rig->config, &rig->error), -EINVAL);
	assert_contains(rig->error.text, "half of the store");
	ck_assert_int_eq(rig_open(rig, NULL), -ENOENT);
	rig_free(rig);
}
END_TEST

START_TEST(a_read_that_fails_once_does_not_cost_a_checkpoint_the_block)
{
	struct rig *rig = rig_start(rig_new(1));

	rig_write(rig, "o", 0, BLOCK_BYTES, 'a');
	rig_commit(rig);
	rig_settle(rig);
	sim_fail_disk(rig->process, (struct sim_disk_failure){ 1U << IO_READ, 0, 1, -EIO });
	rig_write(rig, "o", 0, 96, 'b');
	rig_commit(rig);
	rig_settle(rig);
	ck_assert_str_eq(rig_read(rig, "o"), "96b 4000a");
	rig_free(rig);
}
END_TEST

UNIT_MAIN(a_batch_that_shows_after_a_failed_flush_survives_a_loss_of_power,
	  an_index_that_has_lost_a_checkpoint_is_refused,
	  a_read_that_fails_once_does_not_cost_a_checkpoint_the_block,
	  a_bad_last_batch_is_a_torn_tail, a_batch_found_torn_cannot_come_back,
	  a_bad_batch_before_another_is_damage, an_idle_store_seals_its_last_batch,
	  a_flipped_block_gives_an_error_and_spares_the_others,
	  only_a_whole_overwrite_heals_a_bad_block,
	  a_failed_write_stops_the_store_and_loses_nothing, one_superblock_is_enough,
	  the_store_of_another_osd_or_cluster_is_refused, a_store_in_use_is_refused,
	  a_newer_format_is_refused, the_index_of_another_store_is_refused,
	  a_change_without_a_key_is_damage_though_its_checksums_are_right,
	  an_interrupted_format_is_recognised, a_journal_that_does_not_fit_creates_nothing)
