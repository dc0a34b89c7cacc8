/* Drains, balancing, exceptions and the life cycle of OSDs, by the monitor's commands. */
#include <math.h>
#include <stdio.h>

#include "mon/moves.h"
#include "qa/unit/mon/support/desk.h"
#include "qa/unit/mon/support/quoted.h"
#include "qa/unit/unit.h"

#define CLEAN (PG_STATE_ACTIVE | PG_STATE_CLEAN)
#define MAP (desk->state.map)

static struct desk *desk;

PRINTF_LIKE(1, 2) static int run(const char *format, ...)
{
	char json[512];
	va_list arguments;

	va_start(arguments, format);
	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): va_start is just above */
	vsnprintf(json, sizeof(json), format, arguments);
	va_end(arguments);
	return desk_run(desk, json);
}

#define RUN(...) ck_assert_msg(run(__VA_ARGS__) == 0, "%s", desk->command.status.text)
#define REFUSED(code, words, ...)                                                             \
	ck_assert_msg(run(__VA_ARGS__) == (code) && strstr(desk->command.status.text, words), \
		      "%d: %s", desk->command.result, desk->command.status.text)

/* Every OSD has 10 GiB and reports what its PGs take; `crowded` has nothing to spare. */
static void report(uint32_t state, uint64_t pg_bytes, osd_id_t crowded)
{
	FOR_EACH(info, MAP->osds) {
		osd_report_t report = { info->up_from, MAP->epoch, .total_bytes = GIB(10) };

		FOR_EACH(record, desk->pgs.pgs) {
			report.used_bytes +=
				osd_set_has(&record->mapping.acting, info->osd) * pg_bytes;
			if (osd_set_primary(&record->mapping.acting) == info->osd)
				APPEND(report.pgs, (pg_stat_t){ record->pg, state, .objects = 2,
								.bytes = pg_bytes });
		}
		if (info->osd == crowded)
			report.used_bytes = GIB(9);
		pg_table_report(&desk->pgs, MAP, info->osd, &report);
		free(report.pgs.items);
	}
}

static void set_up(const char *hosts, int pgs)
{
	desk = desk_new(hosts);
	RUN("{'prefix':'osd pool create','pool':'p','pg_num':%d}", pgs);
	report(CLEAN, MIB(1), NO_OSD);
}

/* Pool 0 is all of them. */
static int copies_on(osd_id_t osd, uint32_t pool)
{
	int copies = 0;

	FOR_EACH(record, desk->pgs.pgs)
		copies += (!pool || record->pg.pool == pool) &&
			  osd_set_has(&record->mapping.placed, osd);
	return copies;
}

static void check_domains(void)
{
	FOR_EACH(record, desk->pgs.pgs) {
		const struct osd_set *placed = &record->mapping.placed;

		ck_assert_int_eq(placed->count, record->mapping.size);
		FOR_EACH(osd, *placed) {
			ck_assert(desk_osd(desk, *osd)->in);
			for (const osd_id_t *other = placed->items; other < osd; other++)
				ck_assert(!bytes_equal(desk_osd(desk, *osd)->host,
						       desk_osd(desk, *other)->host));
		}
	}
}

static void check_shares(uint32_t pool, int copies)
{
	double total = 0;

	FOR_EACH(info, MAP->osds)
		total += info->weight;
	FOR_EACH(info, MAP->osds)
		ck_assert_double_le(
			fabs(copies_on(info->osd, pool) - copies * info->weight / total), 1);
}

START_TEST(balancing_reaches_every_share_in_each_pool_and_in_all)
{
	for (uint64_t seed = 0; seed < 40; seed++) {
		int pgs = 16 + (int)(mix64(seed) % 300), pools = 1 + (int)(seed % 4);

		set_up((const char *[]){ "abcdefg", "aabbccddeeff",
					 "aaabbbcccdddeefghijkl" }[seed % 3],
		       pgs);
		for (int pool = 1; pool < pools; pool++)
			RUN("{'prefix':'osd pool create','pool':'p%d','pg_num':%d}", pool,
			    7 * pool);
		for (uint32_t osd = 0; osd < MAP->osds.count; osd++)
			RUN("{'prefix':'osd reweight','id':%u,'weight':0.%d}", osd,
			    50 + (int)(mix64(seed << 8 | osd) % 50));
		report(CLEAN, MIB(1), NO_OSD);
		RUN("{'prefix':'balance'}");
		ck_assert_int_eq(number_at(desk->command.output, "uneven_osds"), 0);
		check_domains();
		FOR_EACH(pool, MAP->pools)
			check_shares(pool->id, 3 * (int)pool->pg_count);
		check_shares(0, 3 * (int)desk->pgs.pgs.count);

		epoch_t epoch = MAP->epoch;

		RUN("{'prefix':'balance'}");
		ck_assert_int_eq(MAP->epoch, epoch);
		desk_free(desk);
	}
}
END_TEST

START_TEST(a_heavy_host_gets_one_copy_of_each_pg_and_the_others_share_the_rest)
{
	set_up("aaaaaabcde", 120);
	RUN("{'prefix':'balance'}");
	check_domains();
	for (osd_id_t osd = 0; osd < 10; osd++)
		ck_assert_int_eq(copies_on(osd, 0), osd < 6 ? 20 : 60);
	desk_free(desk);
}
END_TEST

START_TEST(neither_a_drain_nor_a_balance_adds_to_a_crowded_osd)
{
	set_up("abcdef", 128);
	RUN("{'prefix':'osd reweight','id':1,'weight':0.5}");

	int before = copies_on(5, 0);

	report(CLEAN, MIB(20), 5);
	RUN("{'prefix':'osd drain','ids':[0]}");
	ck_assert_int_eq(copies_on(0, 0), 0);
	ck_assert_int_eq(copies_on(5, 0), before);
	check_domains();
	report(CLEAN, MIB(20), 5);
	RUN("{'prefix':'balance'}");
	ck_assert_int_eq(copies_on(5, 0), before);
	ck_assert_int_gt(number_at(desk->command.output, "uneven_osds"), 0);
	desk_free(desk);
}
END_TEST

START_TEST(a_drain_is_refused_without_domains_room_or_reports)
{
	desk = desk_new("abcd");
	RUN("{'prefix':'osd pool create','pool':'p'}");
	REFUSED(-EAGAIN, "yet to report", "{'prefix':'osd drain','ids':[0]}");
	report(CLEAN, MIB(1), NO_OSD);
	REFUSED(-ENOSPC, "would lose a copy", "{'prefix':'osd drain','ids':[0,1]}");
	report(CLEAN, MIB(1), 3);
	REFUSED(-ENOSPC, "room", "{'prefix':'osd drain','ids':[0]}");
	desk_free(desk);
}
END_TEST

START_TEST(a_drain_of_a_balanced_cluster_moves_only_that_osds_copies)
{
	set_up("aabbccdde", 256);
	RUN("{'prefix':'balance'}");
	report(CLEAN, MIB(1), NO_OSD);

	int held = copies_on(3, 0), added = 0;
	struct osd_set before[256];
	epoch_t epoch = MAP->epoch;

	RUN("{'prefix':'osd drain','ids':[3],'dry_run':true}");
	ck_assert_int_eq(MAP->epoch, epoch);
	ck_assert_int_eq(number_at(desk->command.output, "bytes"), held * MIB(1));
	FOR_EACH(record, desk->pgs.pgs)
		before[record->pg.seed] = record->mapping.placed;
	RUN("{'prefix':'osd drain','ids':[3]}");
	check_domains();
	FOR_EACH(record, desk->pgs.pgs)
		FOR_EACH(osd, record->mapping.placed)
			added += !osd_set_has(&before[record->pg.seed], *osd);
	ck_assert_int_eq(added, held);
	desk_free(desk);
}
END_TEST

START_TEST(exceptions_go_when_they_stop_making_sense)
{
	static const char *const changes[] = {
		"{'prefix':'osd out','ids':[%d]}",
		"{'prefix':'osd reweight','id':%d,'weight':0.99}",
	};

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		set_up("abcdefgh", 256);
		RUN("{'prefix':'balance'}");

		osd_id_t taker = MAP->exceptions.items[0].to;

		RUN(changes[i], taker);
		ck_assert_int_gt(MAP->exceptions.count, 0);
		FOR_EACH(exception, MAP->exceptions)
			ck_assert_int_ne(exception->to, taker);
		for (osd_id_t osd = 0; osd < 4; osd++)
			desk_boot(desk, osd, "h");
		check_domains();
		RUN("{'prefix':'osd pool "
		    "set','pool':'p','var':'size','val':'2'}");
		check_domains();
		FOR_EACH(exception, MAP->exceptions)
			ck_assert(osd_set_has(
				&pg_table_find(&desk->pgs, exception->pg)->mapping.placed,
				exception->to));
		RUN("{'prefix':'osd pool "
		    "rm','pool':'p','pool2':'p','yes_i_really_really_mean_it':true}");
		ck_assert_int_eq(MAP->exceptions.count, 0);
		desk_free(desk);
	}
}
END_TEST

START_TEST(a_full_target_sheds_before_it_takes)
{
	osd_id_t ids[] = { 0, 1, 2 };
	resources_t rates = { { 1000, MIB(100), MIB(100) } };
	move_osd_t osds[] = { { rates, 0 }, { rates, MIB(10) }, { rates, GIB(1) } };
	move_t moves[] = {
		{ { 1, 0 }, 0, 2, { &ids[1], 1 }, { &ids[2], 1 }, 100, MIB(100), 100, MIB(100) },
		{ { 1, 1 }, 0, 1, { &ids[2], 1 }, { &ids[1], 1 }, 100, MIB(100), 100, MIB(100) },
		{ { 1, 2 }, 0, 2, { &ids[0], 1 }, { &ids[2], 1 }, 100, MIB(100), 100, MIB(100) },
	};
	struct move_plan plan;

	moves_plan(&(move_set_t){ { osds, 3 }, { moves, 3 } }, &plan);
	ck_assert(plan.moves[0].fits && plan.moves[0].waits);
	ck_assert(plan.moves[1].fits && !plan.moves[1].waits);
	ck_assert(!plan.moves[2].fits);
	/* A second's copy, the switch, and a tenth of a second's delete. */
	ck_assert_double_gt(plan.start[plan.moves[0].task], plan.start[plan.moves[1].task] + 1.1);
	move_plan_free(&plan);
}
END_TEST

/* Each is a backfill from osd.0 to osd.1. Returns the manager's record of the first. */
static struct job *report_jobs(struct resource_manager *manager, job_report_list_t jobs)
{
	resources_t rates = { { 1024, MIB(128), MIB(128), MIB(32) } };
	osd_id_t target = 1;

	FOR_EACH(job, jobs)
		*job = (job_report_t){ job->pg,
				       1,
				       JOB_BACKFILL,
				       job->risk,
				       .wanted = 64,
				       .bytes_per_op = MIB(1),
				       .targets = { &target, 1 },
				       .left = { 100, MIB(100) } };
	desk->now_ns += SECONDS(1);
	for (osd_id_t osd = 0; osd < 2; osd++) {
		node_report_t report = { 1,	desk->now_ns, UINT64_MAX,
					 rates, rates,	      .expected = rates };

		report.jobs = osd ? (job_report_list_t){ 0 } : jobs;
		ck_assert_int_eq(manager_report(manager, MAP, osd, &report, desk->now_ns), 0);
	}
	FOR_EACH(job, jobs)
		job->targets = (osd_id_list_t){ 0 };
	while (manager_run(manager, desk->now_ns))
		;
	return manager_node(manager, 0)->jobs;
}

static void plan_now(struct resource_manager *manager)
{
	struct move_plan plan;

	ck_assert(moves_need_plan(manager, desk->now_ns));

	move_set_t *set = moves_begin_plan(manager, &desk->pgs, desk->now_ns);

	moves_plan(set, &plan);
	moves_adopt_plan(manager, set, &plan);
	move_plan_free(&plan);
	free(set);
}

START_TEST(a_plan_orders_each_queue_but_shares_and_risk_come_first)
{
	job_report_t jobs[] = { { .pg = { 1, 0 } },
				{ .pg = { 1, 1 } },
				{ .pg = { 2, 0 } },
				{ .pg = { 1, 2 }, .risk = RISK_DEGRADED } };
	struct resource_manager manager;

	set_up("abc", 4);
	RUN("{'prefix':'osd pool create','pool':'q','pg_num':1}");
	manager_init(&manager, NULL, SECONDS(1), desk->now_ns);
	plan_now(&manager);

	const struct job *a = report_jobs(&manager, (job_report_list_t){ jobs, 3 }),
			 *b = a->hh.next, *other = b->hh.next;

	ck_assert_int_eq(manager.sched->root->containers, 0);
	plan_now(&manager);
	report_jobs(&manager, (job_report_list_t){ jobs, 3 });
	ck_assert_int_eq((a->order < b->order ? a : b)->app.held, 16);
	ck_assert_int_eq((a->order < b->order ? b : a)->app.held, 0);
	ck_assert_int_eq(other->app.held, 16);

	report_jobs(&manager, (job_report_list_t){ jobs, 4 });
	ck_assert_int_eq(((const struct job *)other->hh.next)->app.held, 32);

	plan_now(&manager);
	desk->now_ns += MILLISECONDS(100);
	ck_assert(!moves_need_plan(&manager, desk->now_ns));
	manager_follow_map(&manager, MAP);
	ck_assert(moves_need_plan(&manager, desk->now_ns));
	manager_free(&manager);
	desk_free(desk);
}
END_TEST

START_TEST(an_osd_may_stop_only_if_its_pgs_go_on_serving)
{
	set_up("abcd", 16);
	RUN("{'prefix':'osd ok-to-stop','ids':[0]}");
	REFUSED(-EBUSY, "min_size", "{'prefix':'osd ok-to-stop','ids':[0,1]}");
	report(PG_STATE_ACTIVE | PG_STATE_DEGRADED | PG_STATE_RECOVERING, MIB(1), NO_OSD);
	REFUSED(-EBUSY, "recovering", "{'prefix':'osd ok-to-stop','ids':[0]}");
	report(PG_STATE_PEERING, MIB(1), NO_OSD);
	REFUSED(-EBUSY, "not active", "{'prefix':'osd ok-to-stop','ids':[0]}");
	desk_free(desk);
}
END_TEST

START_TEST(an_osd_may_not_stop_beside_one_that_has_just_died)
{
	set_up("abc", 1);

	const osd_id_t *acting = desk->pgs.pgs.items[0].mapping.acting.items;

	pg_table_session_closed(&desk->pgs, acting[1]);
	REFUSED(-EBUSY, "does not answer", "{'prefix':'osd ok-to-stop','ids':[%d]}", acting[2]);
	desk_free(desk);
}
END_TEST

START_TEST(an_osd_that_was_just_marked_out_is_needed_until_its_pgs_have_peered)
{
	static const char *const questions[] = { "ok-to-stop", "safe-to-destroy" };

	set_up("abcd", 16);
	RUN("{'prefix':'osd out','ids':[0]}");
	for (size_t i = 0; i < ARRAY_SIZE(questions); i++)
		REFUSED(-EBUSY, "osd.0", "{'prefix':'osd %s','ids':[0]}", questions[i]);
	/* It alone may have the data of writes that were in flight. */
	report(PG_STATE_ACTIVE | PG_STATE_RECOVERING, MIB(1), NO_OSD);
	for (size_t i = 0; i < ARRAY_SIZE(questions); i++)
		REFUSED(-EBUSY, "osd.0", "{'prefix':'osd %s','ids':[0]}", questions[i]);
	report(CLEAN, MIB(1), NO_OSD);
	for (size_t i = 0; i < ARRAY_SIZE(questions); i++)
		RUN("{'prefix':'osd %s','ids':[0]}", questions[i]);
	desk_free(desk);
}
END_TEST

START_TEST(a_drain_that_could_never_end_is_refused_though_the_osd_is_out)
{
	osd_id_t all[] = { 0, 1, 2 };

	set_up("abc", 1);
	RUN("{'prefix':'osd out','ids':[0]}");
	APPEND(desk->draft.increment.pg_temps, (pg_temp_t){ { 1, 0 }, { all, 3 } });
	desk_commit(desk);
	report(PG_STATE_ACTIVE | PG_STATE_REMAPPED, MIB(1), NO_OSD);
	REFUSED(-ENOSPC, "would lose a copy", "{'prefix':'osd drain','ids':[0]}");
	desk_free(desk);
}
END_TEST

START_TEST(absurd_work_is_planned_too)
{
	osd_id_t target = 1;
	move_osd_t osds[] = { { .rates = { { 1, 1, 1 } } }, { .rates = { { 1, 1, 1 } } } };
	move_t move = { .targets = { &target, 1 }, .bytes_left = UINT64_MAX };
	struct move_plan plan;

	moves_plan(&(move_set_t){ { osds, 2 }, { &move, 1 } }, &plan);
	ck_assert(!plan.moves[0].fits);
	move_plan_free(&plan);
}
END_TEST

START_TEST(destroying_says_what_would_be_lost)
{
	set_up("abc", 16);
	REFUSED(-EPERM, "all but one copy of every object in pool 'p' (32 objects, 16777216 bytes)",
		"{'prefix':'osd pool set','pool':'p','var':'size','val':'1'}");
	RUN("{'prefix':'osd pool create','pool':'empty','pg_num':1}");
	RUN("{'prefix':'osd pool set','pool':'empty','var':'size','val':'1'}");
	RUN("{'prefix':'osd pool "
	    "rm','pool':'empty','pool2':'empty','yes_i_really_really_mean_it':true}");
	REFUSED(-EPERM, "32 objects", "{'prefix':'osd pool rm','pool':'p'}");
	REFUSED(-EBUSY, "only good copy of 16 PGs",
		"{'prefix':'osd safe-to-destroy','ids':[0,1,2]}");
	REFUSED(-EBUSY, "is up", "{'prefix':'osd rm','ids':[0],'yes_i_really_mean_it':true}");
	RUN("{'prefix':'osd down','ids':[0]}");
	report(PG_STATE_ACTIVE | PG_STATE_DEGRADED, MIB(1), NO_OSD);
	REFUSED(-EPERM, "16 PGs (32 objects, 16777216 bytes) are short",
		"{'prefix':'osd rm','ids':[0]}");
	report(PG_STATE_DOWN, MIB(1), NO_OSD);
	REFUSED(-EPERM, "only good copy", "{'prefix':'osd replace','ids':[0]}");
	REFUSED(-EPERM, "only good copy", "{'prefix':'osd lost','id':0}");
	desk_free(desk);
}
END_TEST

START_TEST(only_a_new_store_takes_the_id_of_a_removed_or_replaced_osd)
{
	static const char *const verbs[] = { "rm", "replace" };

	for (int keeps = 0; keeps < 2; keeps++) {
		set_up("abcd", 16);
		RUN("{'prefix':'osd reweight','id':0,'weight':0.5}");
		RUN("{'prefix':'osd drain','ids':[0]}");
		RUN("{'prefix':'osd down','ids':[0]}");
		report(CLEAN, MIB(1), NO_OSD);
		RUN("{'prefix':'osd %s','ids':[0]}", verbs[keeps]);
		ck_assert_int_eq(osdmap_osd(MAP, 0) != NULL, keeps);

		osd_boot_t boot = desk_boot_of(desk, "a", false);
		epoch_t lost_at = MAP->epoch;

		ck_assert(boot_is_stale(MAP, 0, &boot));
		boot.store_id++;
		ck_assert(!boot_is_stale(MAP, 0, &boot));
		draft_boot(&desk->draft, 0, &boot);
		desk_commit(desk);
		ck_assert(desk_osd(desk, 0)->up && desk_osd(desk, 0)->in);
		ck_assert_int_eq(desk_osd(desk, 0)->lost_at, lost_at);
		ck_assert_int_eq(desk_osd(desk, 0)->weight << keeps, desk_osd(desk, 1)->weight);
		desk_free(desk);
	}
}
END_TEST

static void let_an_hour_pass(void)
{
	for (int i = 0; i < 2; i++) {
		desk->now_ns += i * SECONDS(3600);
		FOR_EACH(info, MAP->osds)
			detector_heard(&desk->detector, info->osd, desk->now_ns);
		detector_judge(&desk->detector, &desk->draft, desk->now_ns);
		desk_commit(desk);
	}
}

START_TEST(noout_keeps_a_down_osd_in)
{
	set_up("abcdefghij", 16);
	RUN("{'prefix':'osd set','key':'noout'}");
	RUN("{'prefix':'osd set','key':'noout','ids':[1]}");
	RUN("{'prefix':'osd down','ids':[0,1]}");
	let_an_hour_pass();
	ck_assert(desk_osd(desk, 0)->in);
	ck_assert(desk_health_says(desk, "OSD_NOOUT", "osd unset noout"));
	RUN("{'prefix':'osd unset','key':'noout'}");
	let_an_hour_pass();
	ck_assert(!desk_osd(desk, 0)->in && desk_osd(desk, 1)->in);
	desk_free(desk);
}
END_TEST

UNIT_MAIN(balancing_reaches_every_share_in_each_pool_and_in_all,
	  a_heavy_host_gets_one_copy_of_each_pg_and_the_others_share_the_rest,
	  neither_a_drain_nor_a_balance_adds_to_a_crowded_osd,
	  a_drain_is_refused_without_domains_room_or_reports,
	  a_drain_of_a_balanced_cluster_moves_only_that_osds_copies,
	  exceptions_go_when_they_stop_making_sense, a_full_target_sheds_before_it_takes,
	  a_plan_orders_each_queue_but_shares_and_risk_come_first,
	  an_osd_may_stop_only_if_its_pgs_go_on_serving, destroying_says_what_would_be_lost,
	  an_osd_may_not_stop_beside_one_that_has_just_died,
	  an_osd_that_was_just_marked_out_is_needed_until_its_pgs_have_peered,
	  a_drain_that_could_never_end_is_refused_though_the_osd_is_out, absurd_work_is_planned_too,
	  only_a_new_store_takes_the_id_of_a_removed_or_replaced_osd, noout_keeps_a_down_osd_in)
