/* Token buckets, measured capacity, and yielding to clients. */
#include "osd/recovery/bucket.h"
#include "osd/recovery/capacity.h"
#include "osd/recovery/master.h"
#include "qa/unit/unit.h"

/* How many steps of that cost a greedy job takes in ten seconds. */
static uint64_t steps_taken(resources_t grant, resources_t cost)
{
	struct buckets buckets = { 0 };
	uint64_t steps = 0, wait_ns;

	buckets_set_grant(&buckets, &grant, 0);
	for (uint64_t now_ns = 0; now_ns <= SECONDS(10); now_ns += MILLISECONDS(1))
		for (; buckets_lacking(&buckets, &cost, now_ns, &wait_ns) == RESOURCES; steps++)
			buckets_charge(&buckets, &cost, 1);
	return steps;
}

START_TEST(each_resource_of_a_grant_binds)
{
	resources_t grant = { { 100, 10000, 5000, 64 } };

	ck_assert_double_eq_tol(steps_taken(grant, (resources_t){ { 1, 1, 1 } }), 999.5, 1);
	ck_assert_double_eq_tol(steps_taken(grant, (resources_t){ { 1, 1000, 1 } }), 99.5, 1);
	ck_assert_double_eq_tol(steps_taken(grant, (resources_t){ { 1, 1, 10000 } }), 4.5, 1);
	ck_assert_uint_eq(steps_taken(grant, (resources_t){ { 1, 1, 1, 16 } }), 4);
}
END_TEST

START_TEST(urgent_work_is_paid_for_afterwards_and_idle_time_is_not_saved)
{
	struct buckets buckets = { 0 };
	resources_t one = { { 1 } };
	uint64_t wait_ns;

	buckets_set_grant(&buckets, &(resources_t){ { 10 } }, 0);
	ck_assert_int_eq(buckets_lacking(&buckets, &one, SECONDS(100), &wait_ns), RESOURCES);
	buckets_charge(&buckets, &(resources_t){ { 11 } }, 1);
	ck_assert_int_eq(buckets_lacking(&buckets, &one, SECONDS(100), &wait_ns),
			 RESOURCE_DISK_OPS);
	ck_assert_double_eq_tol(wait_ns, SECONDS(1), MILLISECONDS(100));
}
END_TEST

/* One operation at a time, with a long pause after each. */
static void work(struct capacity *capacity, int count, uint64_t each_ns, uint64_t bytes)
{
	for (int i = 0; i < count; i++) {
		gauge_begin(&capacity->disk, SECONDS(i));
		gauge_end(&capacity->disk, SECONDS(i) + each_ns, bytes);
	}
}

START_TEST(capacity_follows_the_device_and_not_the_pace)
{
	struct options options;
	struct capacity capacity;

	options_init(&options);
	capacity_init(&capacity, &options);
	work(&capacity, 200, MILLISECONDS(5), KIB(4));
	work(&capacity, 200, MILLISECONDS(10), MIB(1));
	ck_assert_uint_eq(capacity_total(&capacity).of[RESOURCE_DISK_OPS], 2 * 200);
	ck_assert_uint_eq(capacity_total(&capacity).of[RESOURCE_DISK_BYTES], 2 * MIB(100));
	work(&capacity, 400, MICROSECONDS(100), KIB(4));
	ck_assert_uint_eq(capacity_total(&capacity).of[RESOURCE_DISK_OPS], 2 * 10000);
	/* A few slow samples say nothing about the device, and many do. */
	work(&capacity, 15, MILLISECONDS(20), KIB(4));
	ck_assert_uint_eq(capacity_total(&capacity).of[RESOURCE_DISK_OPS], 2 * 10000);
	work(&capacity, 17, MILLISECONDS(20), KIB(4));
	ck_assert_uint_eq(capacity_total(&capacity).of[RESOURCE_DISK_OPS], 2 * 50);
}
END_TEST

START_TEST(a_plan_expects_what_was_measured_and_before_that_little)
{
	struct options options;
	struct capacity capacity;

	options_init(&options);
	capacity_init(&capacity, &options);
	ck_assert_uint_eq(capacity_expected(&capacity).of[RESOURCE_DISK_OPS], 10000);
	work(&capacity, 4, MILLISECONDS(5), KIB(4));
	ck_assert_uint_eq(capacity_expected(&capacity).of[RESOURCE_DISK_OPS], 200);
	work(&capacity, 20000, MICROSECONDS(20), KIB(4));
	ck_assert_uint_eq(capacity_expected(&capacity).of[RESOURCE_DISK_OPS], 50000);
}
END_TEST

static resources_t offer_after(struct capacity *capacity, struct client_latency *latency,
			       int periods, bool working, uint64_t client_ns)
{
	while (periods--) {
		work(capacity, working, 0, 0);
		latency_note(latency, client_ns);
		capacity_steer(capacity, latency);
	}
	return capacity_offered(capacity);
}

START_TEST(slow_clients_take_the_offer_down_to_the_minimum_and_no_further)
{
	struct client_latency latency = { 0 };
	struct options options;
	struct capacity capacity;

	options_init(&options);
	options.osd_recovery_disk_ops = 10000;
	capacity_init(&capacity, &options);
	ck_assert_uint_eq(offer_after(&capacity, &latency, 50, false, MILLISECONDS(20)).of[0],
			  2500);
	/* Clients that are this slow anyway are no reason to yield. */
	ck_assert_uint_eq(offer_after(&capacity, &latency, 9, true, MILLISECONDS(30)).of[0], 10000);
	ck_assert_uint_eq(offer_after(&capacity, &latency, 1, true, MILLISECONDS(90)).of[0], 5000);
	ck_assert_uint_eq(offer_after(&capacity, &latency, 8, true, SECONDS(1)).of[0],
			  options.osd_recovery_min_ops);
	ck_assert_uint_eq(offer_after(&capacity, &latency, 30, true, MILLISECONDS(1)).of[0], 10000);
}
END_TEST

START_TEST(a_large_chunk_that_waits_shapes_the_containers)
{
	struct master master = { .bytes_per_op = 0 };
	struct paced_step step = { .cost = { { 1, MIB(1), MIB(1), MIB(1) } } };

	TAILQ_INIT(&master.waiting);
	ck_assert_uint_eq(master_bytes_per_op(&master), BLOCK_BYTES);
	TAILQ_INSERT_TAIL(&master.waiting, &step, link);
	ck_assert_uint_eq(master_bytes_per_op(&master), MIB(1));
}
END_TEST

UNIT_MAIN(a_large_chunk_that_waits_shapes_the_containers, each_resource_of_a_grant_binds,
	  urgent_work_is_paid_for_afterwards_and_idle_time_is_not_saved,
	  capacity_follows_the_device_and_not_the_pace,
	  a_plan_expects_what_was_measured_and_before_that_little,
	  slow_clients_take_the_offer_down_to_the_minimum_and_no_further)
