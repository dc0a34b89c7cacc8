/* What only the real key-value store has: a folder, a log and filters. */
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include "common/io/kv.h"
#include "qa/unit/io/support/rig.h"
#include "qa/unit/scratch.h"
#include "qa/unit/unit.h"

static struct kv *kv;
static struct error error;

static int open_store(bool create)
{
	return kv_open(io, &(struct kv_config){ "db", create, .memory_bytes = MIB(8) }, &kv,
		       &error);
}

static void fill(int batches, int keys_each)
{
	static const uint8_t value[100];

	scratch_enter();
	rig_open(0, "");
	ck_assert_int_eq(open_store(true), 0);
	for (uint64_t i = 0, n = 0; i < (uint64_t)batches; i++) {
		struct kv_batch batch = { 0 };

		for (int j = 0; j < keys_each; j++)
			kv_batch_put(&batch, bytes_of(&(uint64_t){ mix64(n++) }, 8),
				     bytes_of(value, sizeof(value)));
		ck_assert_int_eq(kv_write(kv, &batch, &error), 0);
		kv_batch_free(&batch);
	}
}

/* Changes if any file's name, identity or size does. */
static uint64_t digest_folder(void)
{
	uint64_t digest = 0;
	glob_t found;

	glob("db/*", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct stat status;

		ck_assert_int_eq(stat(found.gl_pathv[i], &status), 0);
		digest = mix64(digest + strlen(found.gl_pathv[i]) + mix64(status.st_ino) +
			       status.st_size);
	}
	globfree(&found);
	return digest;
}

static void expect_refusal(const char *message)
{
	uint64_t before = digest_folder();

	ck_assert_int_lt(open_store(false), 0);
	assert_mentions(error.text, message);
	ck_assert_uint_eq(digest_folder(), before);
}

START_TEST(a_locked_newer_or_foreign_folder_is_refused_untouched)
{
	fill(1, 1);
	expect_refusal("db is in use by another process");
	kv_close(kv);
	scratch_write("db/TENURE", "tenure key-value store, format 2\n");
	expect_refusal("newer version");
	ck_assert_int_eq(unlink("db/TENURE"), 0);
	expect_refusal("db is not a database of Tenure's");
	rig_close();
}
END_TEST

static int open_log(void)
{
	glob_t found;

	ck_assert_int_eq(glob("db/*.log", 0, NULL, &found), 0);

	int fd = open(found.gl_pathv[found.gl_pathc - 1], O_RDWR | O_CLOEXEC);

	globfree(&found);
	return fd;
}

static bool carry_on(UNUSED void *context, UNUSED bytes_t key, UNUSED bytes_t value)
{
	return true;
}

static int get(uint64_t n, bool cached_only)
{
	struct kv_read read = { .cached_only = cached_only, .visit = carry_on };

	return kv_get(kv, &read, bytes_of(&(uint64_t){ mix64(n) }, 8));
}

START_TEST(a_torn_last_batch_is_dropped_whole)
{
	fill(3, 10);
	kv_close(kv);

	int fd = open_log();

	ck_assert_int_eq(ftruncate(fd, lseek(fd, -50, SEEK_END)), 0);
	close(fd);
	ck_assert_int_eq(open_store(false), 0);
	ck_assert(get(19, false) == 0 && get(20, false) == -ENOENT);

	/* The torn end must not look like damage once more has been written behind it. */
	struct kv_batch batch = { 0 };

	kv_batch_put(&batch, bytes_of(&(uint64_t){ mix64(99) }, 8), bytes_of_string("later"));
	ck_assert_int_eq(kv_write(kv, &batch, &error), 0);
	kv_batch_free(&batch);
	kv_close(kv);
	ck_assert_int_eq(open_store(false), 0);
	ck_assert(get(19, false) == 0 && get(99, false) == 0);
	kv_close(kv);
	rig_close();
}
END_TEST

START_TEST(what_an_opening_has_shown_no_longer_depends_on_the_old_log)
{
	fill(3, 10);
	kv_close(kv);

	int fd = open_log();

	ck_assert_int_eq(open_store(false), 0);
	kv_close(kv);
	/* As a loss of power would, had the log never been synced. */
	ck_assert_int_eq(ftruncate(fd, 0), 0);
	close(fd);
	ck_assert_int_eq(open_store(false), 0);
	ck_assert_int_eq(get(29, false), 0);
	kv_close(kv);
	rig_close();
}
END_TEST

START_TEST(damage_inside_the_log_is_an_error_and_not_a_silent_loss)
{
	fill(3, 10);
	kv_close(kv);

	int fd = open_log();

	ck_assert_int_eq(pwrite(fd, "damage", 6, 100), 6);
	close(fd);
	ck_assert_int_eq(open_store(false), -EIO);
	assert_mentions(error.text, "Corruption");
	rig_close();
}
END_TEST

/*
 * Data of twice the cache is read through it, and the filters must stay. The probes run among those
 * reads, since a table that compaction makes meanwhile has no filter in the cache until it is read.
 */
START_TEST(a_missing_key_is_nearly_always_known_without_the_disk)
{
	enum {
		KEYS = 100000,
		PROBES = 2000
	};
	int blocked = 0;

	fill(20, KEYS / 20);
	for (int i = 0; i < PROBES; i++) {
		for (int key = i; key < KEYS; key += 10 * PROBES)
			ck_assert_int_eq(get(key, false), 0);

		int err = get(KEYS + i, true);

		ck_assert(err == -ENOENT || err == -EWOULDBLOCK);
		blocked += err == -EWOULDBLOCK;
	}
	ck_assert_int_lt(blocked, PROBES / 5);
	kv_close(kv);
	rig_close();
}
END_TEST

UNIT_MAIN(a_locked_newer_or_foreign_folder_is_refused_untouched, a_torn_last_batch_is_dropped_whole,
	  what_an_opening_has_shown_no_longer_depends_on_the_old_log,
	  damage_inside_the_log_is_an_error_and_not_a_silent_loss,
	  a_missing_key_is_nearly_always_known_without_the_disk)
