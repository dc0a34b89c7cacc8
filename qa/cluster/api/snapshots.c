/* Snapshots through the C API, each test in a pool of its own. */
#include "qa/cluster/api/session.h"

static void begin_in_own_pool(void)
{
	begin();
	command_on_own_pool("{\"prefix\": \"osd pool create\"", "\"pg_num\": 1}");
	rados_ioctx_destroy(io);
	OK(rados_ioctx_create(cluster, own_name, &io));
}

static void end_own_pool(void)
{
	OK(rados_pool_delete(cluster, own_name));
	end();
}

static void store(const char *object, const char *text)
{
	OK(rados_write_full(io, object, text, strlen(text)));
}

/* NULL for an object that it lacks. */
static void assert_shows(rados_snap_t snap, const char *object, const char *text)
{
	rados_ioctx_snap_set_read(io, snap);
	if (text)
		assert_holds(object, text);
	else
		FAILS(rados_stat(io, object, NULL, NULL), ENOENT);
	rados_ioctx_snap_set_read(io, LIBRADOS_SNAP_HEAD);
}

static rados_snap_t take(const char *name)
{
	rados_snap_t snap;

	OK(rados_ioctx_snap_create(io, name));
	OK(rados_ioctx_snap_lookup(io, name, &snap));
	return snap;
}

START_TEST(a_removed_object_stays_in_its_snapshots_and_is_not_listed)
{
	rados_list_ctx_t listing;
	const char *name;

	begin_in_own_pool();
	store("o", "one");

	rados_snap_t first = take("first");

	OK(rados_remove(io, "o"));

	rados_snap_t second = take("second");

	OK(rados_nobjects_list_open(io, &listing));
	FAILS(rados_nobjects_list_next(listing, &name, NULL, NULL), ENOENT);
	rados_nobjects_list_close(listing);
	store("o", "three");
	assert_shows(first, "o", "one");
	assert_shows(second, "o", NULL);
	OK(rados_ioctx_snap_remove(io, "first"));
	assert_shows(first, "o", NULL);
	end_own_pool();
}
END_TEST

START_TEST(a_snapshot_keeps_the_time_and_version_and_what_a_rollback_replaces)
{
	rados_write_op_t op = rados_create_write_op();
	time_t then = 1000, found;

	begin_in_own_pool();
	rados_write_op_write_full(op, "one", 3);
	OK(rados_write_op_operate(op, io, "o", &then, 0));
	rados_release_write_op(op);

	uint64_t version = rados_get_last_version(io);
	rados_snap_t first = take("first");

	store("o", "two");

	rados_snap_t second = take("second");

	OK(rados_ioctx_snap_rollback(io, "o", "first"));
	assert_holds("o", "one");
	assert_shows(second, "o", "two");
	rados_ioctx_snap_set_read(io, first);
	OK(rados_stat(io, "o", NULL, &found));
	ck_assert_int_eq(found, then);
	ck_assert_uint_eq(rados_get_last_version(io), version);
	FAILS(rados_remove(io, "o"), EROFS);
	end_own_pool();
}
END_TEST

START_TEST(self_managed_snapshots_come_and_go_asynchronously)
{
	rados_completion_t completion;
	rados_snap_t snap = 0;

	begin_in_own_pool();
	store("o", "old");
	rados_aio_ioctx_selfmanaged_snap_create(io, &snap,
						completion = completion_with(NULL, NULL));
	OK(outcome(completion));
	OK(rados_ioctx_selfmanaged_snap_set_write_ctx(io, snap, &snap, 1));
	OK(rados_aio_write_full(io, "o", completion = completion_with(NULL, NULL), "new", 3));
	OK(outcome(completion));
	assert_shows(snap, "o", "old");
	rados_aio_ioctx_selfmanaged_snap_remove(io, snap + 1,
						completion = completion_with(NULL, NULL));
	FAILS(outcome(completion), ENOENT);
	rados_aio_ioctx_selfmanaged_snap_remove(io, snap, completion = completion_with(NULL, NULL));
	OK(outcome(completion));
	FAILS(rados_ioctx_selfmanaged_snap_rollback(io, "o", snap), ENOENT);
	assert_holds("o", "new");
	end_own_pool();
}
END_TEST

START_TEST(a_writer_that_is_behind_cannot_change_a_clone)
{
	rados_snap_t snaps[2];

	begin_in_own_pool();
	store("o", "kept");
	OK(rados_ioctx_selfmanaged_snap_create(io, &snaps[1]));
	OK(rados_ioctx_selfmanaged_snap_create(io, &snaps[0]));
	OK(rados_ioctx_selfmanaged_snap_set_write_ctx(io, snaps[0], snaps, 2));
	OK(rados_remove(io, "o"));
	OK(rados_ioctx_selfmanaged_snap_set_write_ctx(io, 0, NULL, 0));
	store("o", "late");
	OK(rados_ioctx_selfmanaged_snap_set_write_ctx(io, snaps[1], snaps + 1, 1));
	store("o", "later");
	assert_shows(snaps[0], "o", "kept");
	assert_shows(snaps[1], "o", "kept");
	OK(rados_ioctx_selfmanaged_snap_set_write_ctx(io, snaps[0] + 1, NULL, 0));
	FAILS(rados_write_full(io, "o", "x", 1), EINVAL);
	end_own_pool();
}
END_TEST

static void acknowledge(void *rung, uint64_t notify, uint64_t cookie, uint64_t sender, void *data,
			size_t length)
{
	(void)sender, (void)data, (void)length;
	*(_Atomic bool *)rung = true;
	rados_notify_ack(io, "o", notify, cookie, NULL, 0);
}

START_TEST(a_watch_outlasts_a_rollback)
{
	_Atomic bool rung = false;
	uint64_t cookie;

	begin_in_own_pool();
	store("o", "one");
	take("first");
	store("o", "two");
	OK(rados_watch2(io, "o", &cookie, acknowledge, NULL, (void *)&rung));
	OK(rados_ioctx_snap_rollback(io, "o", "first"));
	OK(rados_notify2(io, "o", NULL, 0, 10000, NULL, NULL));
	ck_assert(rung);
	OK(rados_unwatch2(io, cookie));
	assert_holds("o", "one");
	end_own_pool();
}
END_TEST

START_TEST(a_context_cannot_reach_a_new_pool_of_the_same_name)
{
	rados_completion_t completion;
	rados_ioctx_t old;
	rados_snap_t snap;

	begin_in_own_pool();
	old = io;
	OK(rados_pool_delete(cluster, own_name));
	command_on_own_pool("{\"prefix\": \"osd pool create\"", "\"pg_num\": 1}");
	OK(rados_ioctx_create(cluster, own_name, &io));
	OK(rados_ioctx_selfmanaged_snap_create(io, &snap));
	FAILS(rados_ioctx_selfmanaged_snap_remove(old, snap), ENOENT);
	rados_aio_ioctx_selfmanaged_snap_create(old, NULL,
						completion = completion_with(NULL, NULL));
	FAILS(outcome(completion), EINVAL);
	rados_ioctx_destroy(old);
	end_own_pool();
}
END_TEST

UNIT_MAIN(a_context_cannot_reach_a_new_pool_of_the_same_name, a_watch_outlasts_a_rollback,
	  a_removed_object_stays_in_its_snapshots_and_is_not_listed,
	  a_snapshot_keeps_the_time_and_version_and_what_a_rollback_replaces,
	  self_managed_snapshots_come_and_go_asynchronously,
	  a_writer_that_is_behind_cannot_change_a_clone)
