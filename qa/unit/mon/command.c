/* Commands, and what the OSDs' reports make of status, health and trimming. */
#include "mon/quotas.h"
#include "qa/unit/mon/support/desk.h"
#include "qa/unit/mon/support/quoted.h"
#include "qa/unit/unit.h"

#define EPOCH (desk->state.map->epoch)
#define OUTPUT (desk->command.output)
#define RUN(json) ck_assert_int_eq(desk_run(desk, json), 0)
#define CLEAN (PG_STATE_ACTIVE | PG_STATE_CLEAN)

static const pg_id_t pg = { 1, 0 };

static struct desk *desk_with_pg(void)
{
	struct desk *desk = desk_new("abcd");

	RUN("{'prefix':'osd pool create','pool':'p','pg_num':1}");
	return desk;
}

static osd_id_t primary(const struct desk *desk)
{
	return desk_acting(desk, pg).items[0];
}

static void report_from(struct desk *desk, osd_id_t osd, epoch_t epoch, pg_stat_t stat)
{
	osd_report_t report = { .up_from = desk_osd(desk, osd)->up_from,
				.epoch = epoch,
				.io_backend = bytes_of_string("epoll"),
				.pgs = { &stat, 1 } };

	stat.pg = pg;
	pg_table_report(&desk->pgs, desk->state.map, osd, &report);
}

static void report_clean(struct desk *desk)
{
	report_from(desk, primary(desk), EPOCH,
		    (pg_stat_t){ .state = CLEAN, .last_epoch_clean = EPOCH, .objects = 7 });
}

static json_int_t clean_pgs(struct desk *desk)
{
	RUN("{'prefix':'status'}");
	return number_at(OUTPUT, "pgmap/num_clean_pgs");
}

static void pass_epochs(struct desk *desk, int count)
{
	for (int i = 0; i < count; i++) {
		desk->draft.increment.cluster.ticket_generation++;
		desk_commit(desk);
	}
}

START_TEST(a_pool_is_created_changed_and_removed_and_its_id_is_not_used_again)
{
	struct desk *desk = desk_new("abc");

	RUN("{'prefix':'osd pool create','pool':'p'}");
	RUN("{'prefix':'osd pool get','pool':'p','var':'all'}");
	ck_assert(number_at(OUTPUT, "size") == 3 && number_at(OUTPUT, "min_size") == 2);
	ck_assert_int_eq(number_at(OUTPUT, "pg_num"), 32);

	RUN("{'prefix':'osd pool set','pool':'p','var':'size','val':'1',"
	    "'yes_i_really_mean_it':true}");
	RUN("{'prefix':'osd pool set','pool':'p','var':'confirm_reads','val':'true'}");
	RUN("{'prefix':'osd pool ls','detail':true}");
	ck_assert_int_eq(number_at(OUTPUT, "0/min_size"), 1);
	ck_assert(json_is_true(json_at(OUTPUT, "0/confirm_reads")));

	RUN("{'prefix':'osd pool rm','pool':'p','pool2':'p','yes_i_really_really_mean_it':true}");
	RUN("{'prefix':'osd pool create','pool':'p','failure_domain':'rack','format':'json'}");
	RUN("{'prefix':'osd dump'}");
	ck_assert_int_eq(number_at(OUTPUT, "pools/0/pool"), 2);
	ck_assert_str_eq(text_at(OUTPUT, "pools/0/failure_domain"), "rack");
	desk_free(desk);
}
END_TEST

START_TEST(a_bad_command_is_told_why_and_changes_nothing)
{
	static const struct {
		const char *json;
		int result;
		const char *reason;
	} cases[] = {
		{ "", -EINVAL, "not JSON" },
		{ "[]", -EINVAL, "prefix" },
		{ "{'prefix':'dance\\n'}", -EINVAL, "no command" },
		{ "{'prefix':'status','verbose':1}", -EINVAL, "takes no 'verbose'" },
		{ "{'prefix':'osd pool create'}", -EINVAL, "needs 'pool'" },
		{ "{'prefix':'osd pool create','pool':'q','size':'3'}", -EINVAL, "an integer" },
		{ "{'prefix':'osd pool create','pool':'p'}", -EEXIST, "exists" },
		{ "{'prefix':'osd pool create','pool':''}", -EINVAL, "name" },
		{ "{'prefix':'osd pool create','pool':'a\\u001b'}", -EINVAL, "control" },
		{ "{'prefix':'osd pool create','pool':'q','pg_num':0}", -EINVAL, "pg_num" },
		{ "{'prefix':'osd pool create','pool':'q','pg_num':4294967297}", -EINVAL,
		  "pg_num" },
		{ "{'prefix':'osd pool create','pool':'q','pg_num':7000}", -ERANGE, "per OSD" },
		{ "{'prefix':'osd pool create','pool':'q','size':259}", -EINVAL, "size" },
		{ "{'prefix':'osd pool create','pool':'q','failure_domain':'x'}", -EINVAL, "rack" },
		{ "{'prefix':'osd pool get','pool':'q','var':'size'}", -ENOENT, "no pool 'q'" },
		{ "{'prefix':'osd pool get','pool':'p','var':'hue'}", -EINVAL, "no 'hue'" },
		{ "{'prefix':'osd pool set','pool':'p','var':'min_size','val':'4'}", -EINVAL,
		  "size" },
		{ "{'prefix':'osd pool set','pool':'p','var':'size','val':'2x'}", -EINVAL, "size" },
		{ "{'prefix':'osd pool set','pool':'p','var':'confirm_reads','val':''}", -EINVAL,
		  "true" },
		{ "{'prefix':'osd pool rm','pool':'p','pool2':'p'}", -EPERM, "destroys" },
		{ "{'prefix':'osd down','ids':[]}", -EINVAL, "list" },
		{ "{'prefix':'osd down','ids':['0','9']}", -ENOENT, "no osd.9" },
		{ "{'prefix':'osd out','ids':['zero']}", -EINVAL, "not the id" },
		{ "{'prefix':'osd lost','id':0}", -EPERM, "lose" },
	};
	struct desk *desk = desk_with_pg();
	epoch_t epoch = EPOCH;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int result = desk_run(desk, cases[i].json);
		const char *status = desk->command.status.text;

		ck_assert_msg(result == cases[i].result && strstr(status, cases[i].reason) &&
				      !strchr(status, '\n'),
			      "%s gave %d: %s", cases[i].json, result, status);
	}
	ck_assert_uint_eq(EPOCH, epoch);
	desk_free(desk);
}
END_TEST

START_TEST(an_operator_marks_osds_down_dead_out_in_and_lost)
{
	struct desk *desk = desk_new("ab");

	RUN("{'prefix':'osd down','ids':['0']}");
	RUN("{'prefix':'osd down','ids':['osd.1'],'definitely_dead':true}");
	RUN("{'prefix':'osd out','ids':['0','1']}");
	RUN("{'prefix':'osd in','ids':['1']}");
	RUN("{'prefix':'osd in','ids':['1']}");
	RUN("{'prefix':'osd lost','id':1,'yes_i_really_mean_it':true}");
	desk_boot(desk, 0, "a");
	RUN("{'prefix':'osd dump'}");
	ck_assert(number_at(OUTPUT, "osds/0/up") == 1 && number_at(OUTPUT, "osds/0/in") == 0);
	ck_assert_int_eq(number_at(OUTPUT, "osds/0/dead_epoch"), 0);
	ck_assert_int_eq(number_at(OUTPUT, "osds/1/dead_epoch"), 3);
	ck_assert_int_eq(number_at(OUTPUT, "osds/1/lost_at"), 6);
	desk_free(desk);
}
END_TEST

START_TEST(a_pg_counts_as_clean_only_by_its_primarys_word_on_the_newest_epoch)
{
	struct desk *desk = desk_with_pg();

	report_from(desk, desk_acting(desk, pg).items[1], EPOCH, (pg_stat_t){ .state = CLEAN });
	ck_assert_int_eq(clean_pgs(desk), 0);
	ck_assert_str_eq(text_at(OUTPUT, "pgmap/pgs_by_state/0/state_name"), "unknown");
	report_clean(desk);
	ck_assert_int_eq(clean_pgs(desk), 1);
	ck_assert_str_eq(text_at(OUTPUT, "health/status"), "HEALTH_OK");
	ck_assert_int_eq(number_at(OUTPUT, "pgmap/num_objects"), 7);
	ck_assert_int_eq(number_at(OUTPUT, "io_backends/epoll"), 2);

	pass_epochs(desk, 1);
	ck_assert_int_eq(clean_pgs(desk), 0);
	report_clean(desk);
	ck_assert_int_eq(clean_pgs(desk), 1);
	pg_table_session_closed(&desk->pgs, primary(desk));
	ck_assert_int_eq(clean_pgs(desk), 0);
	desk_free(desk);
}
END_TEST

START_TEST(a_report_from_an_earlier_interval_is_not_shown)
{
	struct desk *desk = desk_with_pg();

	report_clean(desk);
	draft_mark_down(&desk->draft, desk_who(desk, desk_acting(desk, pg).items[2]));
	desk_commit(desk);
	report_from(desk, primary(desk), EPOCH - 1, (pg_stat_t){ .state = CLEAN });
	RUN("{'prefix':'pg dump'}");
	ck_assert_str_eq(text_at(OUTPUT, "pg_stats/0/pgid"), "1.0");
	ck_assert_str_eq(text_at(OUTPUT, "pg_stats/0/state"), "unknown");
	ck_assert_uint_eq(json_array_size(json_at(OUTPUT, "pg_stats/0/acting")), 2);
	desk_free(desk);
}
END_TEST

START_TEST(health_names_whom_a_pg_waits_for)
{
	static const struct {
		uint32_t state;
		const char *check;
	} cases[] = { { PG_STATE_DOWN, "PG_DOWN" },
		      { PG_STATE_INCOMPLETE, "PG_DOWN" },
		      { PG_STATE_PEERING, "PG_AVAILABILITY" },
		      { PG_STATE_ACTIVE | PG_STATE_DEGRADED, "PG_DEGRADED" },
		      { PG_STATE_ACTIVE | PG_STATE_LAGGY, "PG_LAGGY" },
		      { PG_STATE_ACTIVE | PG_STATE_UNFOUND, "OBJECT_UNFOUND" } };
	struct desk *desk = desk_with_pg();
	osd_id_t awaited[] = { 8, 9 };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		report_from(desk, primary(desk), EPOCH,
			    (pg_stat_t){ .state = cases[i].state,
					 .unfound = cases[i].state & PG_STATE_UNFOUND,
					 .blocked_by = { awaited, 2 } });
		ck_assert(desk_health_says(desk, cases[i].check, "osd.8, osd.9"));
		ck_assert_uint_eq(json_object_size(json_at(OUTPUT, "checks")), 1);
	}
	desk_free(desk);
}
END_TEST

START_TEST(health_names_full_and_slow_disks_and_pools_without_room)
{
	struct desk *desk = desk_new("aab");
	osd_report_t nearly = { .up_from = 1, .total_bytes = 100, .used_bytes = 90 };
	osd_report_t slow = { .up_from = 1, .total_bytes = 100, .slowest_disk_ns = SECONDS(3) };

	RUN("{'prefix':'osd pool create','pool':'p'}");
	pg_table_report(&desk->pgs, desk->state.map, 0, &nearly);
	pg_table_report(&desk->pgs, desk->state.map, 1, &slow);
	RUN("{'prefix':'osd down','ids':['2']}");
	ck_assert(desk_health_says(desk, "OSD_BACKFILLFULL", "osd.0 is 90% full"));
	nearly.used_bytes = 85;
	pg_table_report(&desk->pgs, desk->state.map, 0, &nearly);
	ck_assert(desk_health_says(desk, "OSD_NEARFULL", "osd.0 is 85% full"));
	ck_assert(desk_health_says(desk, "OSD_SLOW_DISK", "osd.1 took 3000 ms"));
	ck_assert(desk_health_says(desk, "OSD_DOWN", "osd.2 (host b)"));
	ck_assert(desk_health_says(desk, "POOL_TOO_FEW_DOMAINS", "room for 2"));
	ck_assert_str_eq(text_at(OUTPUT, "status"), "HEALTH_WARN");
	desk_free(desk);
}
END_TEST

static bool reaches_quota(struct desk *desk, uint32_t state, uint64_t objects, uint64_t bytes)
{
	report_from(desk, primary(desk), EPOCH,
		    (pg_stat_t){ .state = state, .objects = objects, .bytes = bytes });
	quotas_judge(&desk->pgs, &desk->draft);
	desk_commit(desk);
	return osdmap_pool(desk->state.map, 1)->quota.reached;
}

START_TEST(a_quota_follows_the_reports_but_not_those_of_an_inactive_pg)
{
	struct desk *desk = desk_with_pg();

	RUN("{'prefix':'osd pool set-quota','pool':'p','field':'max_bytes','val':'1K'}");
	RUN("{'prefix':'osd pool set-quota','pool':'p','field':'max_objects','val':'10'}");
	ck_assert(!reaches_quota(desk, PG_STATE_ACTIVE, 9, 1023));
	ck_assert(desk_health_says(desk, "POOL_NEAR_FULL", "has 9 objects, and its quota is 10"));
	ck_assert(reaches_quota(desk, PG_STATE_ACTIVE, 9, 1024));
	ck_assert(desk_health_says(desk, "POOL_FULL", "has 1024 bytes"));
	ck_assert(reaches_quota(desk, PG_STATE_PEERING, 0, 0));
	ck_assert(!reaches_quota(desk, PG_STATE_ACTIVE, 0, 0));
	ck_assert(reaches_quota(desk, PG_STATE_ACTIVE, 10, 0));
	RUN("{'prefix':'osd pool set-quota','pool':'p','field':'max_objects','val':'0'}");
	ck_assert(!osdmap_pool(desk->state.map, 1)->quota.reached);
	desk_free(desk);
}
END_TEST

START_TEST(a_split_counts_nothing_twice_whichever_part_is_reported_first)
{
	struct desk *desk = desk_with_pg();

	report_from(desk, primary(desk), EPOCH,
		    (pg_stat_t){ .state = CLEAN, .objects = 600, .bytes = 6001 });
	RUN("{'prefix':'osd pool set','pool':'p','var':'pg_num','val':'3'}");
	RUN("{'prefix':'osd pool set','pool':'p','var':'pg_num','val':'11'}");

	pg_stat_t part = { .pg = { 1, 2 }, .state = CLEAN, .objects = 66, .bytes = 666 };
	osd_id_t osd = desk_acting(desk, part.pg).items[0];

	pg_table_report(&desk->pgs, desk->state.map, osd,
			&(osd_report_t){ .up_from = desk_osd(desk, osd)->up_from,
					 .epoch = EPOCH,
					 .pgs = { &part, 1 } });
	RUN("{'prefix':'osd pool get-quota','pool':'p'}");
	ck_assert_double_eq_tol(number_at(OUTPUT, "current_num_objects"), 600, 3);
	ck_assert_double_eq_tol(number_at(OUTPUT, "current_num_bytes"), 6001, 3);
	desk_free(desk);
}
END_TEST

START_TEST(why_names_what_holds_writes_in_their_clients)
{
	struct desk *desk = desk_with_pg();
	osd_id_t full = desk_acting(desk, pg).items[2];
	char expected[32];

	RUN("{'prefix':'osd pool set-quota','pool':'p','field':'max_objects','val':'10'}");
	ck_assert(!reaches_quota(desk, CLEAN, 9, 0));
	RUN("{'prefix':'why','pg':'1.0'}");
	ck_assert_ptr_null(json_at(OUTPUT, "waits_for/0"));

	ck_assert(reaches_quota(desk, CLEAN, 10, 0));
	pg_table_report(&desk->pgs, desk->state.map, full,
			&(osd_report_t){ .up_from = desk_osd(desk, full)->up_from,
					 .total_bytes = 1000,
					 .used_bytes = 960 });
	RUN("{'prefix':'why','pg':'1.0'}");
	snprintf(expected, sizeof(expected), "osd.%d has no room", full);
	ck_assert_ptr_nonnull(strstr(text_at(OUTPUT, "waits_for/0"), "is at its quota"));
	ck_assert_ptr_nonnull(strstr(text_at(OUTPUT, "waits_for/1"), expected));
	ck_assert_int_eq(desk_run(desk, "{'prefix':'why','pg':'4294967297.0'}"), -EINVAL);
	desk_free(desk);
}
END_TEST

START_TEST(health_names_a_damaged_object_only_to_an_administrator)
{
	struct desk *desk = desk_with_pg();

	report_from(desk, primary(desk), EPOCH,
		    (pg_stat_t){ .state = CLEAN | PG_STATE_INCONSISTENT,
				 .integrity = { .damaged = 1,
						.first_damaged = bytes_of_string("payroll") } });
	ck_assert(desk_health_says(desk, "OBJECT_DAMAGED", "payroll"));
	RUN("{'prefix':'auth get-or-create','entity':'client.guest','caps':['mon','allow r']}");
	desk->caller = "client.guest";
	ck_assert(desk_health_says(desk, "OBJECT_DAMAGED", "1 damaged objects"));
	ck_assert(!desk_health_says(desk, "OBJECT_DAMAGED", "payroll"));
	desk_free(desk);
}
END_TEST

/* Returns how many events there have been. */
static uint32_t spend_second_in(struct desk *desk, uint32_t state)
{
	struct resource_manager manager;

	report_from(desk, primary(desk), EPOCH, (pg_stat_t){ .state = state });
	desk->now_ns += SECONDS(1);
	manager_init(&manager, NULL, SECONDS(1), desk->now_ns);

	struct cluster_view view = desk_view(desk, &manager);

	chronicle_tick(&desk->chronicle, &view);
	manager_free(&manager);
	return desk->chronicle.unproposed.list.count;
}

START_TEST(a_moment_of_peering_neither_raises_nor_clears_a_check_in_the_log)
{
	const uint32_t degraded = PG_STATE_ACTIVE | PG_STATE_DEGRADED;
	struct desk *desk = desk_with_pg();

	spend_second_in(desk, CLEAN);
	ck_assert_uint_eq(spend_second_in(desk, degraded), 0);
	ck_assert_uint_eq(spend_second_in(desk, degraded), 1);
	ck_assert_uint_eq(spend_second_in(desk, PG_STATE_PEERING), 1);
	ck_assert_uint_eq(spend_second_in(desk, degraded), 1);
	ck_assert_uint_eq(spend_second_in(desk, CLEAN), 1);
	ck_assert_uint_eq(spend_second_in(desk, CLEAN), 2);
	desk_free(desk);
}
END_TEST

START_TEST(f19_only_a_pg_that_is_not_clean_holds_trimming_back_and_is_named)
{
	struct desk *desk = desk_with_pg();
	epoch_t created = EPOCH;

	desk->options.mon_min_osdmap_epochs = 5;
	pass_epochs(desk, 20);
	ck_assert_uint_eq(pg_table_trim_to(&desk->pgs, EPOCH, 5), 0);
	report_from(desk, primary(desk), EPOCH, (pg_stat_t){ .state = PG_STATE_PEERING });
	ck_assert_uint_eq(pg_table_trim_to(&desk->pgs, EPOCH, 5), created);
	ck_assert(desk_health_says(desk, "OSDMAP_NOT_TRIMMED", "pg 1.0"));

	RUN("{'prefix':'osd down','ids':['0']}");
	pass_epochs(desk, 20);
	report_clean(desk);
	epoch_t clean = EPOCH;

	ck_assert_uint_eq(pg_table_trim_to(&desk->pgs, EPOCH, 5), EPOCH - 4);
	pass_epochs(desk, 20);
	report_from(desk, primary(desk), EPOCH, (pg_stat_t){ .last_epoch_clean = created });
	ck_assert_uint_eq(pg_table_trim_to(&desk->pgs, EPOCH, 5), clean);
	desk_free(desk);
}
END_TEST

START_TEST(a_pool_gets_pgs_to_suit_the_cluster_and_health_asks_for_more)
{
	struct desk *desk = desk_new("abcdefghijkl");

	RUN("{'prefix':'osd pool create','pool':'p','pg_num':1}");
	report_clean(desk);
	ck_assert(!desk_health_says(desk, "POOL_TOO_FEW_PGS", "'p'"));
	report_from(desk, primary(desk), EPOCH, (pg_stat_t){ .state = CLEAN, .objects = 5000 });
	ck_assert(desk_health_says(desk, "POOL_TOO_FEW_PGS", "it needs 128"));
	RUN("{'prefix':'osd pool set','pool':'p','var':'pg_num','val':'128'}");
	ck_assert(!desk_health_says(desk, "POOL_TOO_FEW_PGS", "'p'"));
	ck_assert_int_eq(
		desk_run(desk, "{'prefix':'osd pool set','pool':'p','var':'pg_num','val':'64'}"),
		-EINVAL);

	RUN("{'prefix':'osd pool create','pool':'q'}");
	ck_assert_int_eq(number_at(OUTPUT, "pg_num"), 128);
	desk->options.mon_max_pg_per_osd = 80;
	RUN("{'prefix':'osd pool create','pool':'r'}");
	ck_assert_int_eq(number_at(OUTPUT, "pg_num"), 32);
	ck_assert_int_eq(
		desk_run(desk, "{'prefix':'osd pool set','pool':'r','var':'pg_num','val':'128'}"),
		-ERANGE);
	desk_free(desk);
}
END_TEST

UNIT_MAIN(a_pool_gets_pgs_to_suit_the_cluster_and_health_asks_for_more,
	  a_quota_follows_the_reports_but_not_those_of_an_inactive_pg,
	  a_split_counts_nothing_twice_whichever_part_is_reported_first,
	  why_names_what_holds_writes_in_their_clients,
	  a_moment_of_peering_neither_raises_nor_clears_a_check_in_the_log,
	  health_names_a_damaged_object_only_to_an_administrator,
	  a_pool_is_created_changed_and_removed_and_its_id_is_not_used_again,
	  a_bad_command_is_told_why_and_changes_nothing,
	  an_operator_marks_osds_down_dead_out_in_and_lost,
	  a_pg_counts_as_clean_only_by_its_primarys_word_on_the_newest_epoch,
	  a_report_from_an_earlier_interval_is_not_shown, health_names_whom_a_pg_waits_for,
	  health_names_full_and_slow_disks_and_pools_without_room,
	  f19_only_a_pg_that_is_not_clean_holds_trimming_back_and_is_named)
