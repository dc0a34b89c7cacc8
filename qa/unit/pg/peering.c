#include "qa/unit/pg/support/story.h"
#include "qa/unit/unit.h"

#define assert_state(osd, expected) \
	ck_assert_str_eq(peering_state_name(osds[osd].pg.state), expected)

static const missing_t *missing_at(osd_id_t osd, const char *object)
{
	struct missing_item *item =
		missing_find(&osds[osd].pg.copy.missing, bytes_of_string(object));

	return item ? &item->missing : NULL;
}

static void assert_needs(osd_id_t osd, const char *object, eversion_t version)
{
	ck_assert_ptr_nonnull(missing_at(osd, object));
	ck_assert(eversion_equal(missing_at(osd, object)->need, version));
}

static void recover(osd_id_t osd, const char *object)
{
	copy_note_chunk(&osds[osd].pg.copy, bytes_of_string(object), true, &osds[osd].out);
}

static uint64_t wait_left_ns(osd_id_t osd)
{
	struct peering_step step = story_step(osd);
	uint64_t bound = peering_prior_readable_until_ub(&osds[osd].pg, &step);

	return bound ? bound - story_now_ns : 0;
}

static void grant(osd_id_t holder, osd_id_t grantor)
{
	pg_lease_t request = lease_request(&osds[holder].leases, grantor, story_now_ns), granted;

	ck_assert(lease_grant(&osds[grantor].leases, story_step(holder).self, &request,
			      story_now_ns, &granted));
	lease_take_grant(&osds[holder].leases, story_step(grantor).self, &granted, story_now_ns);
}

START_TEST(a_primary_does_not_activate_before_the_map_has_its_up_thru)
{
	story_begin("012", 3, 2);
	story_map("12");
	story_deliver();
	assert_state(1, "wait_up_thru");
	story_settle();
	assert_state(1, "active");
	assert_state(2, "replica");
	story_map("1");
	story_settle();
	assert_state(1, "peered");
	story_end();
}
END_TEST

START_TEST(the_longest_log_wins_and_the_others_miss_its_objects)
{
	story_begin("012", 3, 2);
	story_write("012", "a");

	eversion_t only_at_2 = story_write("02", "b");

	story_map("12");
	story_settle();
	assert_needs(1, "b", only_at_2);
	ck_assert_ptr_null(missing_at(1, "a"));
	ck_assert_ptr_null(missing_at(2, "b"));
	story_end();
}
END_TEST

START_TEST(a_longer_log_from_before_the_last_activation_is_divergent)
{
	story_begin("012", 3, 2);

	eversion_t kept = story_write("012", "overwritten");

	story_write("012", "superseded");
	story_write("0", "overwritten");
	story_write("0", "overwritten");
	story_write("0", "created");
	story_write("0", "superseded");
	story_map("12");
	story_settle();

	eversion_t later = story_write("12", "superseded");

	story_map("012");
	story_settle();
	assert_state(0, "active");
	ck_assert(eversion_equal(osds[0].pg.copy.log.head, later));
	assert_needs(0, "overwritten", kept);
	assert_needs(0, "created", (eversion_t){ 0 });
	assert_needs(0, "superseded", later);
	ck_assert_uint_eq(osds[0].pg.copy.dups.count, 3);
	story_end();
}
END_TEST

START_TEST(an_entry_that_readers_saw_vanish_does_not_come_back)
{
	story_begin("012", 3, 2);

	eversion_t stable = story_write("012", "a");

	story_write("0", "a");
	story_map("12");
	story_settle();
	story_map("012");
	story_settle();
	ck_assert(eversion_equal(osds[1].pg.copy.log.head, stable));
	assert_needs(0, "a", stable);
	story_end();
}
END_TEST

START_TEST(a_copy_that_still_has_the_older_version_needs_nothing)
{
	struct pg_actions out = { 0 };
	struct pg_copy copy;
	log_entry_t first = { .version = { 1, 1 }, .object = bytes_of_string("a") };
	log_entry_t second = { .version = { 1, 2 },
			       .object = first.object,
			       .prior_version = first.version };

	copy_init(&copy, (pg_id_t){ 1, 0 }, 1);
	copy_append(&copy, &first, 1, &out);
	ck_assert(
		copy_merge_log(&copy, &(log_segment_t){ first.version, { &second, 1 } }, 1, &out));
	ck_assert_uint_eq(copy.missing.count, 1);
	ck_assert(!copy_merge_log(&copy, &(log_segment_t){ .base = { 2, 1 } }, 1, &out));
	ck_assert(copy_merge_log(&copy, &(log_segment_t){ .base = first.version }, 1, &out));
	ck_assert_uint_eq(copy.missing.count, 0);
	copy_free(&copy);
	actions_free(&out);
}
END_TEST

START_TEST(a_survivor_goes_on_alone_only_if_the_other_never_could)
{
	story_begin("01", 2, 1);
	story_map("1");
	story_map("0");
	story_settle();
	assert_state(0, "active");

	story_map("1");
	story_settle();
	assert_state(1, "down");
	ck_assert_int_eq(osds[1].pg.prior.blocked_by.items[0], 0);
	story_map("10");
	story_settle();
	assert_state(1, "active");
	story_end();
}
END_TEST

START_TEST(a_wiped_osd_is_no_witness_until_an_operator_accepts_the_loss)
{
	story_begin("012", 3, 2);
	story_map("12");
	story_settle();
	story_write("12", "a");
	story_map("");
	copy_free(&osds[1].pg.copy);
	copy_init(&osds[1].pg.copy, (pg_id_t){ 1, 0 }, 1);
	story_info(1)->store_id++;
	story_map("01");
	story_settle();
	assert_state(0, "down");

	story_info(1)->lost_at = story_info(2)->lost_at = story_info(1)->up_from;
	story_map("01");
	story_settle();
	assert_state(0, "active");
	ck_assert_uint_eq(wait_left_ns(0), lease_with_drift(STORY_LEASE_NS));
	story_end();
}
END_TEST

START_TEST(a_copy_far_behind_catches_up_from_the_log_outside_the_acting_set)
{
	story_begin("012", 3, 2);
	for (osd_id_t osd = 0; osd < 3; osd++)
		osds[osd].pg.far_behind = 2;
	story_map("12");
	story_settle();
	story_write("12", "a");
	story_write("12", "b");
	story_map("012");
	story_settle();
	assert_state(1, "active");
	ck_assert(osds[0].pg.copy.complete && osds[1].pg.intervals.mapping.acting.count == 2);
	ck_assert(!peering_is_degraded(&osds[1].pg, bytes_of_string("a")));
	assert_needs(0, "a", story_write("120", "a"));

	/* Without osd.2, it is needed to serve at all. */
	story_map("01");
	story_settle();
	assert_state(1, "active");
	ck_assert(peering_is_degraded(&osds[1].pg, bytes_of_string("a")));
	story_end();
}
END_TEST

START_TEST(a_copy_beyond_the_log_is_backfilled_while_another_leads)
{
	story_begin("012", 3, 2);
	story_map("12");
	story_settle();

	eversion_t trimmed = story_write("12", "a");

	for (osd_id_t osd = 1; osd <= 2; osd++)
		copy_trim(&osds[osd].pg.copy, trimmed.counter, &osds[osd].out);
	story_map("012");
	story_settle();
	assert_state(1, "active");
	assert_state(0, "replica");
	ck_assert(!osds[0].pg.copy.complete);
	ck_assert_uint_eq(osds[0].pg.copy.dups.count, 1);

	struct peering_step step = story_step(1);

	copy_note_backfill(&osds[0].pg.copy, (bytes_t){ 0 }, true, &osds[0].out);
	peering_member(&osds[1].pg, 0)->backfill.phase = BACKFILL_NOT_NEEDED;
	peering_note_recovered(&osds[1].pg, &step);
	story_settle();
	assert_state(0, "active");
	story_end();
}
END_TEST

START_TEST(without_a_complete_copy_of_the_newest_log_the_pg_is_incomplete)
{
	story_begin("01", 2, 1);
	story_write("01", "a");
	copy_restart(&osds[1].pg.copy, (eversion_t){ 0 }, &osds[1].out);
	story_map("1");
	story_settle();
	assert_state(1, "incomplete");
	story_end();
}
END_TEST

START_TEST(a_peered_pg_takes_back_a_former_member_that_returns)
{
	story_begin("012", 3, 2);
	story_write("012", "a");
	story_map("0");
	story_settle();
	assert_state(0, "peered");
	story_map("0-1");
	story_settle();
	assert_state(0, "active");
	assert_state(1, "replica");
	story_end();
}
END_TEST

START_TEST(a_copy_that_catches_up_outside_the_acting_set_is_no_authority)
{
	story_begin("012", 3, 2);
	story_map("01");
	story_settle();
	story_write("01", "a");

	eversion_t acknowledged = story_write("01", "a");

	osds[0].pg.far_behind = 2;
	story_map("012");
	story_settle();
	ck_assert_uint_eq(osds[0].pg.intervals.mapping.acting.count, 2);
	story_write("02", "a");
	story_map("12");
	story_settle();
	ck_assert_ptr_null(missing_at(1, "a"));
	assert_needs(2, "a", acknowledged);
	story_end();
}
END_TEST

START_TEST(a_stray_is_kept_until_the_pg_is_clean)
{
	story_begin("01", 2, 1);
	story_write("01", "a");
	story_map("201");
	story_settle();

	struct peering_step step = story_step(0);

	/* It even goes on serving, until the copy that takes its place is whole. */
	peering_note_recovered(&osds[0].pg, &step);
	story_settle();
	assert_state(1, "replica");
	recover(2, "a");
	missing_clear(&peering_member(&osds[0].pg, 2)->missing);
	peering_note_recovered(&osds[0].pg, &step);
	story_settle();
	assert_state(1, "stray");
	step = story_step(2);
	peering_note_recovered(&osds[2].pg, &step);
	story_deliver();
	ck_assert(osds[2].pg.clean);
	assert_state(1, "deleting");
	story_end();
}
END_TEST

START_TEST(a_new_primary_waits_out_the_old_ones_lease_unless_it_is_dead)
{
	story_begin("012", 3, 2);
	grant(0, 1);
	story_now_ns += MILLISECONDS(100);
	grant(0, 2);
	osds[0].cut_off = true;
	story_map("12");
	story_settle();
	ck_assert_uint_eq(
		leases_readable_until(&osds[0].leases, &osds[0].pg.intervals.mapping.acting),
		story_now_ns + MILLISECONDS(900));
	ck_assert_uint_eq(wait_left_ns(1), MILLISECONDS(1250));

	story_info(0)->dead_epoch = story_info(0)->down_at;
	story_map("12");
	ck_assert_uint_eq(wait_left_ns(1), 0);
	story_end();
}
END_TEST

START_TEST(losing_a_replica_costs_no_wait)
{
	story_begin("012", 3, 2);
	grant(2, 0);
	osds[2].cut_off = true;
	story_map("01");
	story_settle();
	ck_assert_uint_eq(wait_left_ns(0), 0);
	story_end();
}
END_TEST

START_TEST(the_bound_reaches_osds_that_never_granted_to_the_holder)
{
	story_begin("01", 2, 1);
	grant(0, 1);
	osds[0].cut_off = true;
	story_map("12");
	story_settle();
	story_now_ns += MILLISECONDS(250);
	story_info(1)->dead_epoch = story_info(1)->up_thru + 1;
	story_map("23");
	story_settle();
	assert_state(2, "active");
	ck_assert_uint_eq(wait_left_ns(2), SECONDS(1));
	story_now_ns += SECONDS(1);
	ck_assert_uint_eq(wait_left_ns(2), 0);
	story_end();
}
END_TEST

START_TEST(an_osd_that_the_map_shows_down_gets_no_grant)
{
	pg_lease_t request = { 1, 1, STORY_LEASE_NS }, granted;

	story_begin("01", 2, 1);

	incarnation_t deposed = story_step(0).self;

	story_map("1");
	ck_assert(!lease_grant(&osds[1].leases, deposed, &request, story_now_ns, &granted));
	story_map("01");
	ck_assert(!lease_grant(&osds[1].leases, deposed, &request, story_now_ns, &granted));
	ck_assert(
		lease_grant(&osds[1].leases, story_step(0).self, &request, story_now_ns, &granted));
	story_end();
}
END_TEST

START_TEST(a_restarted_witness_assumes_the_longest_promise)
{
	story_begin("01", 2, 1);
	leases_free(&osds[1].leases);
	leases_init(&osds[1].leases, 1, STORY_LEASE_NS, story_now_ns - MILLISECONDS(50));
	osds[0].cut_off = true;
	story_map("1");
	story_settle();
	ck_assert_uint_eq(wait_left_ns(1), MILLISECONDS(1200));
	story_end();
}
END_TEST

UNIT_MAIN(a_primary_does_not_activate_before_the_map_has_its_up_thru,
	  the_longest_log_wins_and_the_others_miss_its_objects,
	  a_longer_log_from_before_the_last_activation_is_divergent,
	  an_entry_that_readers_saw_vanish_does_not_come_back,
	  a_copy_that_still_has_the_older_version_needs_nothing,
	  a_survivor_goes_on_alone_only_if_the_other_never_could,
	  a_wiped_osd_is_no_witness_until_an_operator_accepts_the_loss,
	  a_copy_beyond_the_log_is_backfilled_while_another_leads,
	  without_a_complete_copy_of_the_newest_log_the_pg_is_incomplete,
	  a_copy_far_behind_catches_up_from_the_log_outside_the_acting_set,
	  a_stray_is_kept_until_the_pg_is_clean,
	  a_copy_that_catches_up_outside_the_acting_set_is_no_authority,
	  a_peered_pg_takes_back_a_former_member_that_returns,
	  a_new_primary_waits_out_the_old_ones_lease_unless_it_is_dead,
	  losing_a_replica_costs_no_wait, the_bound_reaches_osds_that_never_granted_to_the_holder,
	  an_osd_that_the_map_shows_down_gets_no_grant,
	  a_restarted_witness_assumes_the_longest_promise)
