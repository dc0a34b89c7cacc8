/* What the simulated disk and key-value store keep through a crash, and what they may lose. */
#include "common/base/buf.h"
#include "common/io/kv.h"
#include "qa/sim/sim.h"
#include "qa/unit/unit.h"

enum {
	SEEDS = 100
};

static struct sim *sim;
static struct sim_machine *machine;
static struct sim_process *process;
static struct io_file *file;
static _Alignas(BLOCK_BYTES) uint8_t block[BLOCK_BYTES];
static const struct iovec whole_block = { block, BLOCK_BYTES };

static void create_file(uint64_t seed)
{
	sim = sim_new(seed);
	process = sim_spawn(machine = sim_add_machine(sim), "writer");
	ck_assert_int_eq(io_open_file(sim_io(process), "block", MIB(1), &file), 0);
}

static struct io_request request_for(enum io_disk_op op, unsigned index, uint8_t fill)
{
	memset(block, fill, sizeof(block));
	return (struct io_request){ .op = op,
				    .offset = (uint64_t)index * BLOCK_BYTES,
				    .length = BLOCK_BYTES,
				    .iov = &whole_block,
				    .iov_count = 1 };
}

static int perform(enum io_disk_op op, unsigned index, uint8_t fill)
{
	struct io_request request = request_for(op, index, fill);

	return io_perform(file, &request);
}

static unsigned bytes_equal_to(unsigned index, uint8_t fill)
{
	unsigned count = 0;

	sim_peek(machine, "block", (uint64_t)index * BLOCK_BYTES, BLOCK_BYTES, block);
	for (size_t i = 0; i < BLOCK_BYTES; i++)
		count += block[i] == fill;
	return count;
}

START_TEST(power_loss_keeps_what_was_synced_and_keeps_drops_or_tears_the_rest)
{
	unsigned kept = 0, dropped = 0;

	for (unsigned seed = 0; seed < SEEDS; seed++) {
		create_file(seed);
		perform(IO_WRITE, 0, 'a');
		perform(IO_FLUSH, 0, 0);
		perform(IO_WRITE, 1, 'b');
		perform(IO_WRITE_DURABLE, 2, 'c');
		sim_kill(process);
		ck_assert_uint_eq(bytes_equal_to(1, 'b'), BLOCK_BYTES);
		sim_power_off(machine);
		ck_assert_uint_eq(bytes_equal_to(0, 'a'), BLOCK_BYTES);
		ck_assert_uint_eq(bytes_equal_to(2, 'c'), BLOCK_BYTES);
		kept += bytes_equal_to(1, 'b') == BLOCK_BYTES;
		dropped += bytes_equal_to(1, 0) == BLOCK_BYTES;
		sim_free(sim);
	}
	ck_assert(kept && dropped && kept + dropped < SEEDS);
}
END_TEST

START_TEST(the_lock_outlives_a_write_that_lands_after_the_kill)
{
	unsigned landed = 0;

	for (unsigned seed = 0; seed < SEEDS; seed++) {
		create_file(seed);

		struct io *sibling = sim_io(sim_spawn(machine, "sibling"));
		struct io *stranger = sim_io(sim_spawn(sim_add_machine(sim), "stranger"));
		struct io_request write = request_for(IO_WRITE, 0, 'a');

		io_submit(file, &write);
		ck_assert_int_eq(io_probe_lock(sibling, &file->lock), -EWOULDBLOCK);
		sim_kill(process);

		bool held = io_probe_lock(sibling, &file->lock) == -EWOULDBLOCK;

		sim_run_for(sim, SECONDS(1));
		ck_assert_uint_eq(bytes_equal_to(0, 'a'), held ? BLOCK_BYTES : 0);
		ck_assert_int_eq(io_probe_lock(sibling, &file->lock), 0);
		ck_assert_int_eq(io_probe_lock(stranger, &file->lock), -EXDEV);
		landed += held;
		sim_free(sim);
	}
	ck_assert(landed && landed < SEEDS);
}
END_TEST

static bool completed;

static void note_completion(struct io_request *request UNUSED)
{
	completed = true;
}

START_TEST(a_hung_disk_completes_nothing_until_it_recovers)
{
	struct io_request write = request_for(IO_WRITE, 0, 'a');

	create_file(1);
	write.done = note_completion;
	sim_hang_disk(process, true);
	io_submit(file, &write);
	ck_assert(!sim_run_until_set(sim, &completed, SECONDS(100)));
	sim_hang_disk(process, false);
	ck_assert(sim_run_until_set(sim, &completed, SECONDS(1)));
	sim_free(sim);
}
END_TEST

START_TEST(a_failure_can_be_placed_at_a_request)
{
	create_file(1);
	sim_fail_disk(process, (struct sim_disk_failure){ 1 << IO_FLUSH, 1, 1, -EIO });
	ck_assert_int_eq(perform(IO_FLUSH, 0, 0), 0);
	ck_assert_int_eq(perform(IO_WRITE, 0, 0), 0);
	ck_assert_int_eq(perform(IO_FLUSH, 0, 0), -EIO);
	ck_assert_int_eq(perform(IO_FLUSH, 0, 0), 0);
	sim_free(sim);
}
END_TEST

static bool append_pair(void *text, bytes_t key, bytes_t value)
{
	strncat(text, (const char *)key.data, 1);
	strncat(text, (const char *)value.data, 1);
	return true;
}

static void expect_pairs(struct kv *kv, const struct kv_snapshot *snapshot, const char *expected)
{
	char text[32] = "";
	struct kv_read read = { .snapshot = snapshot, .visit = append_pair, .context = text };

	ck_assert_int_eq(kv_scan(kv, &read, bytes_of_string("a"), bytes_of_string("z")), 0);
	ck_assert_str_eq(text, expected);
}

START_TEST(a_snapshot_keeps_its_pairs_through_later_batches)
{
	struct kv_batch first = { 0 }, second = { 0 };
	struct kv *kv;

	create_file(1);
	ck_assert_int_eq(kv_open(sim_io(process),
				 &(struct kv_config){ .path = "db", .create = true }, &kv, NULL),
			 0);
	for (const char *key = "dbcaez"; *key; key++)
		kv_batch_put(&first, bytes_of(key, 1), bytes_of_string("1"));
	ck_assert_int_eq(kv_write(kv, &first, NULL), 0);

	struct kv_snapshot *snapshot = kv_snapshot(kv);

	kv_batch_delete_range(&second, bytes_of_string("b"), bytes_of_string("d"));
	kv_batch_put(&second, bytes_of_string("a"), bytes_of_string("2"));
	kv_batch_delete(&second, bytes_of_string("e"));
	ck_assert_int_eq(kv_write(kv, &second, NULL), 0);
	expect_pairs(kv, snapshot, "a1b1c1d1e1");
	expect_pairs(kv, NULL, "a2d1");
	ck_assert_int_eq(sim_wipe(machine, "db"), -EBUSY);
	kv_batch_free(&first);
	kv_batch_free(&second);
	sim_free(sim);
}
END_TEST

UNIT_MAIN(power_loss_keeps_what_was_synced_and_keeps_drops_or_tears_the_rest,
	  the_lock_outlives_a_write_that_lands_after_the_kill,
	  a_hung_disk_completes_nothing_until_it_recovers, a_failure_can_be_placed_at_a_request,
	  a_snapshot_keeps_its_pairs_through_later_batches)
