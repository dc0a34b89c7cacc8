/* Asynchronous calls, callbacks, the window, and handles that threads share. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "qa/cluster/api/session.h"

enum {
	WINDOW = 1024
};

static pthread_t main_thread;
static atomic_int calls, wrong;
static sem_t entered, may_leave;

static void append(const char *object, rados_callback_t callback, void *argument)
{
	rados_completion_t completion = completion_with(callback, argument);

	wrong += rados_aio_append(io, object, completion, "x", 1) != 0;
	rados_aio_release(completion);
}

static void count(rados_completion_t completion, void *argument)
{
	(void)argument;
	wrong += rados_aio_get_return_value(completion) != 0;
	calls++;
}

static void count_in_order(rados_completion_t completion, void *number)
{
	wrong += *(int *)number != calls || pthread_equal(pthread_self(), main_thread);
	count(completion, NULL);
}

START_TEST(callbacks_keep_their_order_and_stay_off_a_thread_that_makes_synchronous_calls)
{
	static int numbers[3 * WINDOW];

	begin();
	main_thread = pthread_self();
	for (int i = 0; i < 3 * WINDOW; i++) {
		numbers[i] = i;
		append("object", count_in_order, &numbers[i]);
		if (i % 50 == 0)
			FAILS(rados_stat(io, "absent", NULL, NULL), ENOENT);
	}
	OK(rados_aio_flush(io));
	ck_assert_int_eq(calls, 3 * WINDOW);
	OK(wrong);
	end();
}
END_TEST

START_TEST(each_read_sees_exactly_the_writes_that_were_given_before_it)
{
	enum {
		ROUNDS = 100
	};
	rados_completion_t reads[ROUNDS];
	uint64_t sizes[ROUNDS];

	begin();
	for (int i = 0; i < ROUNDS; i++) {
		append("object", NULL, NULL);
		reads[i] = completion_with(NULL, NULL);
		OK(rados_aio_stat(io, "object", reads[i], &sizes[i], NULL));
	}
	for (int i = 0; i < ROUNDS; i++) {
		OK(outcome(reads[i]));
		ck_assert_uint_eq(sizes[i], i + 1);
	}
	end();
}
END_TEST

static void block(rados_completion_t completion, void *argument)
{
	sem_post(&entered);
	sem_wait(&may_leave);
	count(completion, argument);
}

START_TEST(io_goes_on_while_a_callback_blocks)
{
	rados_completion_t later = completion_with(count, NULL);

	sem_init(&entered, 0, 0);
	sem_init(&may_leave, 0, 0);
	begin();
	append("object", block, NULL);
	sem_wait(&entered);
	OK(rados_aio_append(io, "object", later, "y", 1));
	OK(rados_aio_wait_for_complete(later));
	assert_holds("object", "xy");
	ck_assert(!calls && !rados_aio_is_complete_and_cb(later));
	sem_post(&may_leave);
	OK(outcome(later));
	ck_assert_int_eq(calls, 2);
	end();
}
END_TEST

static void use_the_library(rados_completion_t completion, void *argument)
{
	rados_completion_t inner = completion_with(NULL, NULL);

	wrong += rados_append(io, "object", "s", 1) != 0;
	wrong += rados_aio_append(io, "object", inner, "a", 1) != 0;
	wrong += outcome(inner) != 0;
	append("object", count, NULL);
	wrong += rados_aio_flush(io) != 0;
	count(completion, argument);
}

START_TEST(a_callback_may_call_the_library_and_wait_for_it)
{
	begin();
	append("object", use_the_library, NULL);
	OK(rados_aio_flush(io));
	assert_holds("object", "xsax");
	end();
	ck_assert(calls == 2 && !wrong);
}
END_TEST

static void *append_one_more(void *returned)
{
	append("object", count, NULL);
	*(atomic_bool *)returned = true;
	return NULL;
}

static void append_past_the_window(rados_completion_t completion, void *argument)
{
	(void)completion;
	append("object", count, argument);
	append("object", count, argument);
}

START_TEST(a_full_window_holds_up_submitters_but_not_callbacks_or_commands)
{
	rados_completion_t trigger = completion_with(append_past_the_window, NULL);
	atomic_bool returned = false;
	pthread_t submitter;

	begin();
	enter_stalled_pool();
	for (int i = 0; i < WINDOW - 1; i++)
		append("object", count, NULL);
	OK(rados_aio_remove(io, "other", trigger));
	OK(rados_aio_cancel(io, trigger));
	FAILS(outcome(trigger), ECANCELED);

	OK(pthread_create(&submitter, NULL, append_one_more, &returned));
	for (int i = 0; i < 20; i++)
		OK(rados_wait_for_latest_osdmap(cluster));
	ck_assert(!returned);
	end_the_stall();
	OK(pthread_join(submitter, NULL));
	OK(rados_aio_flush(io));
	ck_assert(calls == WINDOW + 2 && !wrong);
	end();
}
END_TEST

START_TEST(what_cannot_be_served_ends_by_timeout_or_with_its_pool)
{
	rados_completion_t pending = completion_with(NULL, NULL);
	char *data = calloc(32, MIB);

	begin();
	enter_stalled_pool();
	OK(rados_conf_set(cluster, "rados_osd_op_timeout", "0.01"));
	FAILS(rados_write_full(io, "object", data, 32 * MIB), ETIMEDOUT);
	free(data);
	OK(rados_conf_set(cluster, "rados_osd_op_timeout", "0"));
	OK(rados_aio_remove(io, "object", pending));
	FAILS(rados_aio_remove(io, "object", pending), EBUSY);
	OK(rados_pool_delete(cluster, own_name));
	FAILS(outcome(pending), ENOENT);
	end();
}
END_TEST

static void *stat_until_shutdown(void *result)
{
	*(int *)result = rados_stat(io, "object", NULL, NULL);
	return NULL;
}

static void shut_down(rados_completion_t completion, void *argument)
{
	(void)completion;
	rados_shutdown(argument);
}

START_TEST(a_shutdown_ends_what_is_in_flight_even_from_a_callback)
{
	for (int from_callback = 0; from_callback < 2; from_callback++) {
		rados_completion_t pending = completion_with(count, NULL);
		rados_completion_t flush = completion_with(NULL, NULL);
		pthread_t waiter;
		int result;

		begin();
		enter_stalled_pool();
		OK(pthread_create(&waiter, NULL, stat_until_shutdown, &result));
		OK(rados_aio_remove(io, "object", pending));
		OK(rados_aio_flush_async(io, flush));

		rados_completion_t trigger =
			completion_with(from_callback ? shut_down : NULL, cluster);

		OK(rados_aio_remove(io, "", trigger));
		FAILS(outcome(trigger), EINVAL);
		if (!from_callback)
			rados_shutdown(cluster);
		OK(pthread_join(waiter, NULL));
		FAILS(result, ESHUTDOWN);
		FAILS(outcome(pending), ESHUTDOWN);
		FAILS(outcome(flush), ESHUTDOWN);
		FAILS(rados_remove(io, "object"), ESHUTDOWN);
		rados_ioctx_destroy(io);

		begin();
		OK(rados_pool_delete(cluster, own_name));
		end();
	}
	ck_assert_int_eq(calls, 2);
}
END_TEST

static void *write_and_read_back(void *object)
{
	for (int i = 0, back; i < 200; i++) {
		rados_completion_t completion = completion_with(i % 4 ? NULL : count, NULL);

		wrong += rados_aio_write_full(io, object, completion, (char *)&i, sizeof(i)) != 0;
		wrong += rados_read(io, object, (char *)&back, sizeof(back), 0) != sizeof(back);
		wrong += outcome(completion) != 0 || back != i;
	}
	return NULL;
}

START_TEST(threads_share_a_context)
{
	static char names[] = "12345678";
	pthread_t threads[8];

	begin();
	for (int i = 0; i < 8; i++)
		OK(pthread_create(&threads[i], NULL, write_and_read_back, names + i));
	for (int i = 0; i < 8; i++)
		OK(pthread_join(threads[i], NULL));
	ck_assert(calls == 8 * 50 && !wrong);
	end();
}
END_TEST

UNIT_MAIN(callbacks_keep_their_order_and_stay_off_a_thread_that_makes_synchronous_calls,
	  each_read_sees_exactly_the_writes_that_were_given_before_it,
	  io_goes_on_while_a_callback_blocks, a_callback_may_call_the_library_and_wait_for_it,
	  a_full_window_holds_up_submitters_but_not_callbacks_or_commands,
	  what_cannot_be_served_ends_by_timeout_or_with_its_pool,
	  a_shutdown_ends_what_is_in_flight_even_from_a_callback, threads_share_a_context)
