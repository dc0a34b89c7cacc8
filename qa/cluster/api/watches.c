/* Watches, notifies and fences, seen through the C API. */
#include <semaphore.h>
#include <stdatomic.h>

#include "qa/cluster/api/session.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

struct listener {
	rados_t cluster;
	rados_ioctx_t io;
	uint64_t cookie;
	char *address;
	bool is_silent;
	atomic_int notifies, error;
	sem_t called;
};

static void on_notify(void *argument, uint64_t id, uint64_t cookie, uint64_t notifier,
		      void *payload, size_t length)
{
	struct listener *listener = argument;

	ck_assert_uint_eq(notifier, rados_get_instance_id(cluster));
	listener->notifies++;
	if (!listener->is_silent)
		OK(rados_notify_ack(listener->io, "o", id, cookie, payload, (int)length));
	sem_post(&listener->called);
}

static void on_error(void *argument, uint64_t cookie, int error)
{
	struct listener *listener = argument;

	ck_assert_uint_eq(cookie, listener->cookie);
	listener->error = error;
	sem_post(&listener->called);
}

/* A second client, which watches the object "o". */
static void listen_to(struct listener *listener, uint32_t seconds)
{
	char pool[64];

	sem_init(&listener->called, 0, 0);
	ck_assert_int_gt(rados_ioctx_get_pool_name(io, pool, sizeof(pool)), 0);
	OK(rados_create(&listener->cluster, NULL));
	OK(rados_conf_read_file(listener->cluster, NULL));
	OK(rados_connect(listener->cluster));
	OK(rados_getaddrs(listener->cluster, &listener->address));
	OK(rados_ioctx_create(listener->cluster, pool, &listener->io));
	rados_ioctx_set_namespace(listener->io, own_name);
	OK(rados_write_full(io, "o", "data", 4));
	OK(rados_watch3(listener->io, "o", &listener->cookie, on_notify, on_error, seconds,
			listener));
}

/* Without an unwatch, as if it had crashed. */
static void leave(struct listener *listener)
{
	rados_buffer_free(listener->address);
	rados_ioctx_destroy(listener->io);
	rados_shutdown(listener->cluster);
}

static void assert_notify(uint64_t timeout_ms, size_t acks_expected, size_t late_expected)
{
	struct notify_ack_t *acks;
	struct notify_timeout_t *late;
	size_t length, ack_count, late_count;
	char *reply;

	FAILS(rados_notify2(io, "o", "ping", 4, timeout_ms, &reply, &length),
	      late_expected ? ETIMEDOUT : 0);
	OK(rados_decode_notify_response(reply, length, &acks, &ack_count, &late, &late_count));
	ck_assert_uint_eq(ack_count, acks_expected);
	ck_assert_uint_eq(late_count, late_expected);
	for (size_t i = 0; i < ack_count; i++)
		ck_assert(acks[i].payload_len == 4 && memcmp(acks[i].payload, "ping", 4) == 0);
	rados_free_notify_response(acks, ack_count, late);
	FAILS(rados_decode_notify_response(reply, length - 1, &acks, &ack_count, &late,
					   &late_count),
	      EINVAL);
	rados_buffer_free(reply);
}

START_TEST(a_watch_leaves_no_trace_that_a_program_can_see)
{
	struct listener listener = { 0 };
	rados_write_op_t op = rados_create_write_op();
	rados_xattrs_iter_t xattrs;
	const char *name;
	time_t mtime = 1000;

	begin();
	listen_to(&listener, 0);
	rados_write_op_create(op, 0, NULL);
	OK(rados_write_op_operate(op, io, "o", &mtime, 0));
	rados_write_op_assert_version(op, rados_get_last_version(io));
	OK(rados_unwatch2(listener.io, listener.cookie));
	FAILS(rados_unwatch2(listener.io, listener.cookie), ENOTCONN);
	OK(rados_stat(io, "o", NULL, &mtime));
	ck_assert_int_eq(mtime, 1000);
	OK(rados_getxattrs(io, "o", &xattrs));
	OK(rados_getxattrs_next(xattrs, &name, NULL, NULL));
	ck_assert_ptr_null(name);
	rados_getxattrs_end(xattrs);
	OK(rados_write_op_operate(op, io, "o", NULL, 0));
	FAILS(rados_write_op_operate(op, io, "o", NULL, 0), ERANGE);
	rados_release_write_op(op);
	leave(&listener);
	end();
}
END_TEST

static void count_call(uint8_t opcode, uint64_t version, void *calls)
{
	*(atomic_int *)calls += 1 + opcode + (int)version;
}

START_TEST(the_oldest_calls_and_the_asynchronous_ones_work_together)
{
	struct listener listener = { 0 };
	rados_completion_t done[300], one = completion_with(NULL, NULL);
	uint64_t old_cookie, cookie;
	atomic_int calls = 0;

	begin();
	listen_to(&listener, 0);
	OK(rados_watch(io, "o", 0, &old_cookie, count_call, &calls));
	OK(rados_aio_watch(listener.io, "o", one, &cookie, on_notify, NULL, &listener));
	OK(outcome(one));
	for (int i = 0; i < 300; i++)
		OK(rados_aio_notify(io, "o", done[i] = completion_with(NULL, NULL), "a", 1, 60000,
				    NULL, NULL));
	for (int i = 0; i < 300; i++)
		OK(outcome(done[i]));
	OK(rados_aio_unwatch(listener.io, cookie, one = completion_with(NULL, NULL)));
	OK(outcome(one));
	OK(rados_unwatch(io, "o", old_cookie));
	OK(rados_notify(io, "o", 0, NULL, 0));
	OK(rados_watch_flush(listener.cluster));
	ck_assert_int_eq(calls, 300);
	ck_assert_int_eq(listener.notifies, 601);
	FAILS(rados_notify(io, "o", 0, "a", -1), EINVAL);
	leave(&listener);
	end();
}
END_TEST

/* They share the answers to polls, but for those that are too large. */
START_TEST(each_notify_of_a_burst_arrives_once_with_its_own_payload)
{
	static const int lengths[] = { 0, 1, 40000, 7, 40000, 300, 200000, 0 };
	static char payloads[200100];
	struct listener listener = { 0 };
	rados_completion_t done[64];
	char *replies[64];
	size_t sizes[64], ack_count, late_count;
	struct notify_ack_t *acks;
	struct notify_timeout_t *late;

	for (size_t i = 0; i < sizeof(payloads); i++)
		payloads[i] = (char)(i % 251);
	begin();
	listen_to(&listener, 0);
	for (int i = 0; i < 64; i++)
		OK(rados_aio_notify(io, "o", done[i] = completion_with(NULL, NULL), payloads + i,
				    lengths[i % 8], 60000, &replies[i], &sizes[i]));
	for (int i = 0; i < 64; i++) {
		OK(outcome(done[i]));
		OK(rados_decode_notify_response(replies[i], sizes[i], &acks, &ack_count, &late,
						&late_count));
		ck_assert(ack_count == 1 && acks->payload_len == (size_t)lengths[i % 8]);
		ck_assert(!acks->payload ||
			  !memcmp(acks->payload, payloads + i, acks->payload_len));
		rados_free_notify_response(acks, ack_count, late);
		rados_buffer_free(replies[i]);
	}
	ck_assert_int_eq(listener.notifies, 64);
	leave(&listener);
	end();
}
END_TEST

START_TEST(a_silent_watcher_is_late_and_a_vanished_one_is_dropped)
{
	struct listener silent = { .is_silent = true }, vanished = { 0 }, expired = { 0 };

	begin();
	listen_to(&expired, 1);
	leave(&expired);
	assert_notify(60000, 0, 0);
	listen_to(&silent, 0);
	listen_to(&vanished, 0);
	leave(&vanished);
	assert_notify(10, 0, 2);
	assert_notify(10, 0, 1);
	ck_assert_int_gt(rados_watch_check(silent.io, silent.cookie), 0);
	leave(&silent);
	end();
}
END_TEST

START_TEST(a_notify_that_waits_holds_up_no_write_and_can_be_cancelled)
{
	struct listener silent = { .is_silent = true };
	rados_completion_t done = completion_with(NULL, NULL);

	begin();
	listen_to(&silent, 0);
	OK(rados_aio_notify(io, "o", done, "a", 1, 600000, NULL, NULL));
	sem_wait(&silent.called);
	OK(rados_write_full(io, "o", "new", 3));
	OK(rados_aio_cancel(io, done));
	FAILS(outcome(done), ECANCELED);
	leave(&silent);
	end();
}
END_TEST

START_TEST(a_fenced_client_loses_its_watch_and_its_requests_until_the_fence_expires)
{
	struct listener victim = { 0 };

	begin();
	listen_to(&victim, 0);
	FAILS(rados_blocklist_add(cluster, "127.0.0.1", 0), EINVAL);
	OK(rados_blocklist_add(cluster, victim.address, 0));
	assert_holds("o", "data");
	FAILS(rados_write_full(victim.io, "o", "late", 4), ESHUTDOWN);
	FAILS(rados_stat(victim.io, "o", NULL, NULL), ESHUTDOWN);
	sem_wait(&victim.called);
	FAILS(victim.error, ENOTCONN);
	FAILS(rados_watch_check(victim.io, victim.cookie), ENOTCONN);
	assert_notify(60000, 0, 0);
	assert_holds("o", "data");
	OK(rados_blacklist_add(cluster, victim.address, 1));
	while (rados_write_full(victim.io, "o", "back", 4) == -ESHUTDOWN)
		usleep(20000);
	assert_holds("o", "back");
	leave(&victim);
	end();
}
END_TEST

START_TEST(a_write_that_was_queued_before_the_fence_is_refused)
{
	struct listener victim = { 0 };
	rados_completion_t done = completion_with(NULL, NULL);
	rados_ioctx_t stalled;

	begin();
	listen_to(&victim, 0);
	enter_stalled_pool();
	OK(rados_wait_for_latest_osdmap(victim.cluster));
	OK(rados_ioctx_create(victim.cluster, own_name, &stalled));
	OK(rados_aio_write_full(stalled, "o", done, "late", 4));
	OK(rados_blocklist_add(cluster, victim.address, 0));
	end_the_stall();
	FAILS(outcome(done), ESHUTDOWN);
	FAILS(rados_stat(io, "o", NULL, NULL), ENOENT);
	rados_ioctx_destroy(stalled);
	leave(&victim);
	end();
}
END_TEST

UNIT_MAIN(a_watch_leaves_no_trace_that_a_program_can_see,
	  the_oldest_calls_and_the_asynchronous_ones_work_together,
	  each_notify_of_a_burst_arrives_once_with_its_own_payload,
	  a_silent_watcher_is_late_and_a_vanished_one_is_dropped,
	  a_notify_that_waits_holds_up_no_write_and_can_be_cancelled,
	  a_fenced_client_loses_its_watch_and_its_requests_until_the_fence_expires,
	  a_write_that_was_queued_before_the_fence_is_refused)
