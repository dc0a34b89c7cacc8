#include "qa/unit/map/support/maps.h"
#include "qa/unit/unit.h"

static struct history history;

static const osdmap_t *three_osds_and_a_pool(void)
{
	for (osd_id_t osd = 0; osd < 3; osd++)
		commit_osd(&history, plain_osd(osd));
	return commit_pool(&history, plain_pool(8, 3));
}

static int try_increment(osdmap_increment_t increment)
{
	osdmap_t *next = NULL;

	increment.epoch = history.newest->epoch + 1;
	increment.cluster = history.newest->cluster;

	int err = osdmap_apply(history.newest, &increment, &next);

	free(next);
	return err;
}

START_TEST(ids_that_were_skipped_do_not_exist)
{
	const osdmap_t *map = commit_osd(&history, plain_osd(2));

	ck_assert(osdmap_is_current(map, (incarnation_t){ 2, 1 }));
	ck_assert(!osdmap_is_current(map, (incarnation_t){ 2, 2 }));
	for (osd_id_t osd = NO_OSD; osd < 5; osd++)
		ck_assert_int_eq(osdmap_osd(map, osd) != NULL, osd == 2);
}
END_TEST

START_TEST(only_what_places_data_changes_the_layout_epoch)
{
	epoch_t layout = three_osds_and_a_pool()->layout_epoch;
	osd_info_t osd = plain_osd(1);
	pool_info_t pool = plain_pool(8, 3);

	ck_assert_uint_eq(commit_up(&history, 1, false)->layout_epoch, layout);
	ck_assert_uint_eq(commit_primary(&history, 0, 2)->layout_epoch, layout);
	pool.min_size = 2;
	ck_assert_uint_eq(commit_pool(&history, pool)->layout_epoch, layout);

	osd.weight++;
	ck_assert_uint_eq(commit_osd(&history, osd)->layout_epoch, layout + 4);
	osd.host = bytes_of_string("elsewhere");
	ck_assert_uint_eq(commit_osd(&history, osd)->layout_epoch, layout + 5);
	osd.in = false;
	ck_assert_uint_eq(commit_osd(&history, osd)->layout_epoch, layout + 6);
	pool.size = 2;
	ck_assert_uint_eq(commit_pool(&history, pool)->layout_epoch, layout + 7);
}
END_TEST

START_TEST(pg_temps_are_replaced_removed_and_go_with_their_pool)
{
	osd_id_t osds[] = { 0, 1, 2 };
	pg_temp_t temps[] = { { { POOL, 5 }, { osds, 3 } },
			      { { POOL, 2 }, { osds, 2 } },
			      { { POOL, 5 }, { osds + 2, 1 } } };

	three_osds_and_a_pool();

	const osdmap_t *map = commit(&history, (osdmap_increment_t){ .pg_temps = { temps, 3 } });

	ck_assert_uint_eq(map->pg_temps.count, 2);
	ck_assert_int_eq(osdmap_pg_temp(map, (pg_id_t){ POOL, 5 })->osds.items[0], 2);
	map = commit_primary(&history, 5, NO_OSD);
	ck_assert_ptr_null(osdmap_pg_temp(map, (pg_id_t){ POOL, 5 }));
	ck_assert_ptr_nonnull(osdmap_pg_temp(map, (pg_id_t){ POOL, 2 }));
	map = commit_pool_removal(&history, POOL);
	ck_assert_uint_eq(map->pg_temps.count, 0);
	ck_assert_ptr_null(osdmap_pool_named(map, bytes_of_string("pool")));
}
END_TEST

START_TEST(an_increment_must_follow_its_map_and_make_sense)
{
	osdmap_t *next;
	osd_info_t osds[] = { plain_osd(-1), plain_osd(MAX_OSDS), { .osd = 1, .up = true } };
	const uint32_t pools[][2] = {
		{ 0, 3 }, { MAX_POOL_PGS + 1, 3 }, { 8, 0 }, { 8, MAX_POOL_SIZE + 1 }
	};
	osd_id_t twice[] = { 1, 1 }, unknown = 3;
	pg_temp_t temps[] = { { { POOL, 0 }, { twice, 2 } }, { { POOL, 0 }, { &unknown, 1 } } };

	three_osds_and_a_pool();
	ck_assert_int_eq(
		osdmap_apply_encoded(history.maps[1], builder_bytes(&history.increments[3]), &next),
		-EBADMSG);
	for (size_t i = 0; i < ARRAY_SIZE(osds); i++)
		ck_assert_int_eq(try_increment((osdmap_increment_t){ .osds = { &osds[i], 1 } }),
				 -EBADMSG);
	for (size_t i = 0; i < ARRAY_SIZE(pools); i++) {
		pool_info_t pool = plain_pool(pools[i][0], pools[i][1]);

		ck_assert_int_eq(try_increment((osdmap_increment_t){ .pools = { &pool, 1 } }),
				 -EBADMSG);
	}
	for (size_t i = 0; i < ARRAY_SIZE(temps); i++)
		ck_assert_int_eq(
			try_increment((osdmap_increment_t){ .pg_temps = { &temps[i], 1 } }),
			-EBADMSG);
}
END_TEST

START_TEST(a_damaged_map_is_refused_or_safe_to_use)
{
	struct builder encoded = { 0 };
	unsigned refused = 0;

	three_osds_and_a_pool();
	codec_encode(&osdmap_codec, commit_primary(&history, 3, 1), &encoded);
	for (size_t i = 0; i < 256 * encoded.length; i++) {
		osdmap_t *map = NULL;
		struct pg_mapping mapping = { 0 };

		encoded.data[i / 256] ^= i % 256;

		int err = osdmap_decode(builder_bytes(&encoded), &map);

		encoded.data[i / 256] ^= i % 256;
		if (!err)
			pg_mapping_update(&mapping, map, (pg_id_t){ POOL, 3 });
		for (uint32_t n = 0; n < mapping.acting.count; n++)
			ck_assert(osdmap_is_up(map, mapping.acting.items[n]));
		if (i % 256 == 0)
			ck_assert_int_eq(osd_set_primary(&mapping.acting), 1);
		refused += err == -EBADMSG;
		free(map);
	}
	ck_assert_uint_gt(refused, 0);
	builder_free(&encoded);
}
END_TEST

UNIT_MAIN(ids_that_were_skipped_do_not_exist, only_what_places_data_changes_the_layout_epoch,
	  pg_temps_are_replaced_removed_and_go_with_their_pool,
	  an_increment_must_follow_its_map_and_make_sense, a_damaged_map_is_refused_or_safe_to_use)
