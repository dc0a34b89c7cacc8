/* Round 0 runs on RocksDB, and round 1 on the simulator's store, which must not differ. */
#include "common/io/kv.h"

#include "qa/sim/sim.h"
#include "qa/unit/io/support/rig.h"
#include "qa/unit/scratch.h"
#include "qa/unit/unit.h"

static struct sim *sim;
static struct kv *kv;
static struct kv_batch batch;
static struct error error;
static char seen[4096];

static int open_store(bool create, struct kv **opened)
{
	return kv_open(io, &(struct kv_config){ "db", create, .memory_bytes = MIB(4) }, opened,
		       &error);
}

static void begin(int round)
{
	if (round) {
		sim = sim_new(1);
		io = sim_io(sim_spawn(sim_add_machine(sim), "user"));
	} else {
		scratch_enter();
		rig_open(0, "");
	}
	ck_assert_int_eq(open_store(false, &kv), -ENOENT);
	ck_assert_msg(open_store(true, &kv) == 0, "%s", error.text);
}

static void end(void)
{
	kv_close(kv);
	if (sim)
		sim_free(sim);
	else
		rig_close();
}

static void reopen(void)
{
	kv_close(kv);
	ck_assert_msg(open_store(false, &kv) == 0, "%s", error.text);
}

static void put(const char *key, const char *value)
{
	kv_batch_put(&batch, bytes_of_string(key), bytes_of_string(value));
}

static void commit(void)
{
	ck_assert_int_eq(kv_write(kv, &batch, &error), 0);
	kv_batch_free(&batch);
}

static bool note(void *stop_at, bytes_t key, bytes_t value)
{
	size_t used = strlen(seen);

	snprintf(seen + used, sizeof(seen) - used, "%.*s=%.*s ", BYTES_ARG(key), BYTES_ARG(value));
	return !stop_at || !bytes_equal(key, bytes_of_string(stop_at));
}

static const char *scan(struct kv_read read, const char *start, const char *limit)
{
	*seen = '\0';
	read.visit = note;
	ck_assert_int_eq(kv_scan(kv, &read, bytes_of_string(start), bytes_of_string(limit)), 0);
	return seen;
}

static int get(struct kv_read read, const char *key)
{
	*seen = '\0';
	read.visit = note;
	return kv_get(kv, &read, bytes_of_string(key));
}

static const struct kv_read newest;

START_TEST(a_batch_applies_in_order_and_survives_a_reopening)
{
	begin(_i);
	commit();
	put("a", "1");
	put("b", "1");
	put("c", "1");
	put("d", "1");
	put("e", "");
	kv_batch_delete(&batch, bytes_of_string("a"));
	kv_batch_delete_range(&batch, bytes_of_string("b"), bytes_of_string("d"));
	kv_batch_delete_range(&batch, bytes_of_string("z"), bytes_of_string("a"));
	put("c", "2");
	commit();
	reopen();
	ck_assert_str_eq(scan(newest, NULL, "z"), "c=2 d=1 e= ");
	ck_assert_int_eq(get(newest, "b"), -ENOENT);
	ck_assert(get(newest, "e") == 0 && strcmp(seen, "e= ") == 0);
	end();
}
END_TEST

START_TEST(a_scan_goes_by_unsigned_bytes_up_to_its_end)
{
	begin(_i);
	put("\x80", "4");
	put("b", "3");
	put("ab", "2");
	put("a", "1");
	commit();
	ck_assert_str_eq(scan(newest, "a", "\xff"), "a=1 ab=2 b=3 \x80=4 ");
	ck_assert_str_eq(scan(newest, "aa", "b"), "ab=2 ");
	ck_assert_str_eq(scan(newest, "b", "a"), "");
	ck_assert_str_eq(scan((struct kv_read){ .context = "ab" }, "a", "z"), "a=1 ab=2 ");
	end();
}
END_TEST

START_TEST(a_snapshot_keeps_its_moment)
{
	begin(_i);
	put("a", "1");
	put("b", "1");
	commit();

	struct kv_snapshot *snapshot = kv_snapshot(kv);
	struct kv_read then = { .snapshot = snapshot };

	kv_batch_delete_range(&batch, bytes_of_string("a"), bytes_of_string("z"));
	put("b", "2");
	put("c", "2");
	commit();
	ck_assert_str_eq(scan(then, "a", "z"), "a=1 b=1 ");
	ck_assert_int_eq(get(then, "c"), -ENOENT);
	ck_assert_str_eq(scan(newest, "a", "z"), "b=2 c=2 ");
	kv_release(kv, snapshot);
	end();
}
END_TEST

START_TEST(a_store_is_made_once_and_opened_by_one)
{
	struct kv *second;

	begin(_i);
	ck_assert_int_eq(open_store(false, &second), -EWOULDBLOCK);
	kv_close(kv);
	ck_assert_int_eq(open_store(true, &kv), -EEXIST);
	ck_assert_int_eq(open_store(false, &kv), 0);
	end();
}
END_TEST

static bool check_value(void *count, bytes_t key, bytes_t value)
{
	++*(int *)count;
	return value.length == 200 && bytes_starts_with(value, key);
}

START_TEST(a_cached_only_read_is_right_or_says_that_it_would_block)
{
	enum {
		KEYS = 20000
	};
	char key[16], value[201];
	int count = 0, blocked = 0;
	struct kv_read cached = { .cached_only = true, .visit = check_value, .context = &count };

	begin(_i);
	for (int i = 0; i < KEYS; i++) {
		snprintf(key, sizeof(key), "%08d", i);
		snprintf(value, sizeof(value), "%-200s", key);
		put(key, value);
		if (i % 1000 == 999)
			commit();
	}
	reopen();
	if (sim)
		sim_tuning(sim)->cache_miss_percent = 50;
	for (int i = 0; i < KEYS; i += 100) {
		snprintf(key, sizeof(key), "%08d", i);

		int err = get(cached, key);

		ck_assert(err == -EWOULDBLOCK || (!err && strlen(seen) == 210));
		blocked += err != 0;
	}
	ck_assert_int_gt(blocked, 0);

	int err = kv_scan(kv, &cached, bytes_of_string("0"), bytes_of_string("9"));

	ck_assert(err == -EWOULDBLOCK || (!err && count == KEYS));
	end();
}
END_TEST

UNIT_MAIN_ROUNDS(2, a_batch_applies_in_order_and_survives_a_reopening,
		 a_scan_goes_by_unsigned_bytes_up_to_its_end, a_snapshot_keeps_its_moment,
		 a_store_is_made_once_and_opened_by_one,
		 a_cached_only_read_is_right_or_says_that_it_would_block)
