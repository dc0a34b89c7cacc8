/* No grant outlives its job, its interval, its holder or an OSD that it is on. */
#include "mon/resource_manager.h"

#include "qa/unit/unit.h"

static osd_info_t infos[2];
static const osdmap_t map = { .osds = { infos, 2 } };
static struct resource_manager manager;
static bool uses_minimum; /* by the last grant */

/* With an interval, the OSD has a job that copies to osd.1. Returns the operations granted to it.
 */
static uint64_t report(osd_id_t osd, epoch_t interval, uint64_t obeyed, uint64_t now_ns)
{
	resources_t capacity = { { 3200, MIB(32), MIB(32), MIB(32) } };
	job_report_t job = {
		{ 1, 0 }, interval, .wanted = 100, .targets = { &(osd_id_t){ 1 }, 1 }
	};
	node_report_t sent = { 1,	 now_ns,   obeyed,
			       capacity, capacity, .jobs = { &job, interval != 0 } };
	node_grants_t grants = { 0 };

	ck_assert_int_eq(manager_report(&manager, &map, osd, &sent, now_ns), 0);
	ck_assert(!manager_run(&manager, now_ns));
	if (manager_next_grants(&manager, &grants) == NO_OSD || !grants.grants.count)
		return 0;
	ck_assert(!interval || grants.grants.items[0].interval == interval);
	uses_minimum = grants.grants.items[0].unplaced;
	return grants.grants.items[0].amount.of[RESOURCE_DISK_OPS];
}

static void start_manager(void)
{
	for (osd_id_t osd = 0; osd < 2; osd++)
		infos[osd] = (osd_info_t){ osd, .exists = true, .up = true, .up_from = 1 };
	manager_init(&manager, NULL, SECONDS(60), 0);
}

static void begin(void)
{
	start_manager();
	report(1, 0, 0, 0);
	ck_assert_double_eq_tol(report(0, 5, 0, 0), 3150, 51);
}

static void expect_nothing_granted(void)
{
	ck_assert_uint_eq(manager.sched->nodes.items[1]->used.of[RESOURCE_DISK_OPS], 0);
	manager_free(&manager);
}

START_TEST(a_new_interval_is_a_new_job)
{
	begin();
	ck_assert_double_eq_tol(report(0, 6, 1, 1), 3150, 51);
	ck_assert_uint_eq(manager.jobs_ended, 1);
	report(0, 0, 2, 2);
	expect_nothing_granted();
}
END_TEST

START_TEST(a_silent_holder_loses_its_containers_only_after_its_lease)
{
	begin();
	manager_tick(&manager, GRANT_LEASE_NS);
	ck_assert_uint_gt(manager.sched->root->containers, 0);
	manager_tick(&manager, 2 * GRANT_LEASE_NS);
	expect_nothing_granted();
}
END_TEST

START_TEST(containers_on_a_lost_osd_end_once_their_holder_knows)
{
	begin();
	infos[1].up = false;
	manager_follow_map(&manager, &map);
	ck_assert_uint_eq(report(0, 5, 1, 1), 0);
	ck_assert_uint_gt(manager.sched->root->containers, 0);
	report(0, 5, 2, 2);
	expect_nothing_granted();
}
END_TEST

START_TEST(a_job_uses_the_minimum_until_its_target_has_reported)
{
	start_manager();
	ck_assert_uint_eq(report(0, 5, 0, 0), 0);
	ck_assert(uses_minimum);
	ck_assert_uint_gt(report(1, 0, 0, 1), 0);
	ck_assert(!uses_minimum);
	manager_free(&manager);
}
END_TEST

START_TEST(draining_ends_the_jobs)
{
	begin();
	ck_assert(!manager_drain(&manager));
	ck_assert_uint_eq(manager.jobs_ended, 1);
	expect_nothing_granted();
}
END_TEST

UNIT_MAIN(draining_ends_the_jobs, a_job_uses_the_minimum_until_its_target_has_reported,
	  a_new_interval_is_a_new_job, a_silent_holder_loses_its_containers_only_after_its_lease,
	  containers_on_a_lost_osd_end_once_their_holder_knows)
