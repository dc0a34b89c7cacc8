#include "common/io/affinity.h"

#include "common/io/daemon.h"
#include "common/io/loop_internal.h"
#include "qa/unit/unit.h"

static cpu_set_t own_cores(void)
{
	cpu_set_t cores;

	ck_assert_int_eq(sched_getaffinity(0, sizeof(cores), &cores), 0);
	return cores;
}

static void assert_cores(cpu_set_t expected)
{
	cpu_set_t cores = own_cores();

	ck_assert(CPU_EQUAL(&cores, &expected));
}

static cpu_set_t only(int core)
{
	cpu_set_t cores;

	CPU_ZERO(&cores);
	CPU_SET(core, &cores);
	return cores;
}

START_TEST(a_loop_moves_only_to_even_out_the_cores)
{
	static const struct {
		struct affinity_load load;
		enum affinity_step step;
	} cases[] = {
		{ { .ran = 30, .waited = 40, .own_idled = 5, .other_idled = 75 }, AFFINITY_MOVE },
		{ { .ran = 30, .waited = 5, .own_idled = 5, .other_idled = 75 }, AFFINITY_STAY },
		{ { .ran = 30, .waited = 40, .own_idled = 20, .other_idled = 50 }, AFFINITY_STAY },
		{ { .ran = 30, .waited = 40 }, AFFINITY_STAY },
		{ { .ran = 20, .waited = 75 }, AFFINITY_RELEASE },
		{ { .ran = 5, .waited = 40, .other_idled = 100 }, AFFINITY_RELEASE },
		{ { 0 }, AFFINITY_RELEASE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		ck_assert_msg(affinity_decide(cases[i].load) == cases[i].step, "case %zu", i);
}
END_TEST

START_TEST(a_core_that_waits_for_the_disk_is_idle)
{
	char text[] = "cpu  2 0 9 700 30 0 1 0 0 0\n"
		      "cpu0 1 0 4 300 10 0 1 0 0 0\n"
		      "cpu3 1 0 5 400 20 0 0 0 0 0\n"
		      "cpu99999 1 1 1 1 1 1 1 1 1 1\n"
		      "intr 1 2 3 4 5 6\n";
	FILE *stat = fmemopen(text, strlen(text), "r");
	uint64_t *ticks = affinity_idle_ticks(stat);

	ck_assert_mem_eq(ticks, ((uint64_t[]){ 310, 0, 0, 420, 0 }), 5 * sizeof(*ticks));
	free(ticks);
	fclose(stat);
}
END_TEST

START_TEST(a_loop_that_has_slept_gets_its_cores_back)
{
	struct affinity affinity = { 0 };
	cpu_set_t all = own_cores();
	int core = sched_getcpu();

	affinity_bind(&affinity, core);
	affinity_bind(&affinity, core);
	assert_cores(only(core));
	affinity_review(&affinity, SECONDS(1000));
	assert_cores(all);
	affinity_destroy(&affinity);
}
END_TEST

START_TEST(the_cores_that_an_operator_sets_stand)
{
	struct affinity affinity = { 0 };
	cpu_set_t all = own_cores();
	int first = sched_getcpu(), second = first;

	for (int core = 0; core < CPU_SETSIZE; core++)
		second = core != first && CPU_ISSET(core, &all) ? core : second;

	cpu_set_t chosen = only(second);

	affinity_bind(&affinity, first);
	ck_assert_int_eq(sched_setaffinity(0, sizeof(chosen), &chosen), 0);
	affinity_release(&affinity);
	assert_cores(chosen);
	affinity_bind(&affinity, first);
	assert_cores(chosen);
	affinity_destroy(&affinity);
	ck_assert_int_eq(sched_setaffinity(0, sizeof(all), &all), 0);
}
END_TEST

static cpu_set_t worker_cores;

static void note_cores(UNUSED struct io_work *work)
{
	sched_getaffinity(0, sizeof(worker_cores), &worker_cores);
}

START_TEST(a_new_worker_does_not_inherit_the_loops_core)
{
	cpu_set_t all = own_cores();
	struct workers *workers;
	struct options options;
	struct loop *loop;

	options_init(&options);
	ck_assert_int_eq(loop_create_daemon(&options, &loop, NULL), 0);
	affinity_bind(&loop->affinity, sched_getcpu());
	ck_assert_int_eq(workers_create(loop, 1, &workers), 0);
	workers_add(workers, &(struct io_work){ .run = note_cores });
	workers_destroy(workers, false);
	ck_assert(CPU_EQUAL(&worker_cores, &all));
	loop_destroy(loop);
}
END_TEST

UNIT_MAIN(a_core_that_waits_for_the_disk_is_idle, a_loop_moves_only_to_even_out_the_cores,
	  a_loop_that_has_slept_gets_its_cores_back, the_cores_that_an_operator_sets_stand,
	  a_new_worker_does_not_inherit_the_loops_core)
