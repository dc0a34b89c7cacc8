/* The store on real files, RocksDB and threads, with each backend of the loop. */
#include <ftw.h>
#include <limits.h>
#include <stdio.h>

#include "common/io/daemon.h"
#include "qa/unit/store/support/rig.h"

static const char *const backends[] = { "auto", "epoll" };

static void start_loop(struct rig *rig, const char *backend)
{
	struct options options;

	options_init(&options);
	ck_assert_int_eq(options_set(&options, "io_backend", backend, NULL), 0);
	ck_assert_int_eq(loop_create_daemon(&options, &rig->loop, NULL), 0);
	rig->config.io = loop_io(rig->loop);
}

static void stop_loop(struct rig *rig)
{
	loop_halt(rig->loop);
	store_close(rig->store);
	loop_destroy(rig->loop);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *place)
{
	return remove(path);
}

START_TEST(data_and_keys_last_through_wraps_checkpoints_and_restarts)
{
	const char *temporary = getenv("TMPDIR");
	char folder[PATH_MAX], key[16];
	struct rig *rig = rig_new(1);
	struct store_query last_keys = { .kind = STORE_OMAP_SCAN, .start = TEXT("k1498") };

	sim_free(rig->sim);
	rig->sim = NULL;
	snprintf(folder, sizeof(folder), "%s/tenure-store-XXXXXX", temporary ? temporary : "/tmp");
	rig->config.path = must(mkdtemp(folder));
	start_loop(rig, backends[_i]);
	rig_start(rig);
	for (unsigned i = 0; i < 1500; i++) {
		snprintf(key, sizeof(key), "k%04u", i);
		rig_write(rig, "appended", i * 200, 200, 'a');
		rig_set_key(rig, "keys", TEXT(key), TEXT("v"));
		if (i % 100 == 0)
			rig_write(rig, "large", 1 + i / 100, MIB(1), (char)('a' + i / 100 % 2));
		if (i % 5 == 4)
			rig_commit(rig);
		if (i % 500 == 499) {
			stop_loop(rig);
			start_loop(rig, backends[_i]);
			ck_assert_msg(!rig_open(rig, NULL), "%s", rig->error.text);
		}
	}
	ck_assert_str_eq(rig_read(rig, "appended"), "300000a");
	ck_assert_str_eq(rig_read(rig, "large"),
			 "1- 1a 1b 1a 1b 1a 1b 1a 1b 1a 1b 1a 1b 1a 1b 1048576a");
	ck_assert_str_eq(rig_ask(rig, "keys", last_keys), "k1498=v k1499=v");
	ck_assert_str_eq(rig_ask(rig, NULL, (struct store_query){ .kind = STORE_LIST }),
			 "appended keys large");
	stop_loop(rig);
	ck_assert_int_eq(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
	rig_free(rig);
}
END_TEST

UNIT_MAIN_ROUNDS(ARRAY_SIZE(backends), data_and_keys_last_through_wraps_checkpoints_and_restarts)
