#include "qa/unit/map/support/maps.h"
#include "qa/unit/unit.h"

enum {
	PGS = 32768,
	OSDS = 48
};

static struct history history;

static bytes_t label(int number)
{
	static const char letters[] = "abcdefghijklmnopqrstuvwxyz";

	return bytes_of(letters + number, 1);
}

static osd_info_t osd_on_host(osd_id_t id, int host)
{
	osd_info_t osd = plain_osd(id);

	osd.host = label(host);
	osd.rack = label(host / 2);
	return osd;
}

/* Six racks of two hosts of four OSDs. */
static const osdmap_t *build(enum failure_domain domain, uint8_t size, bool mixed_weights)
{
	pool_info_t pool = plain_pool(PGS, size);

	for (osd_id_t id = 0; id < OSDS; id++) {
		osd_info_t osd = osd_on_host(id, id / 4);

		osd.weight *= mixed_weights ? 1 + id % 4 : 1;
		commit_osd(&history, osd);
	}
	pool.failure_domain = domain;
	return commit_pool(&history, pool);
}

static struct osd_set place(const osdmap_t *map, uint32_t seed)
{
	struct osd_set placed;

	placement_compute(map, map->pools.items, seed, &placed);
	return placed;
}

/* Counts the first `ranks` copies of each PG by their OSD. */
static void count_copies(const osdmap_t *map, uint32_t ranks, int copies[OSDS + 1])
{
	for (uint32_t seed = 0; seed < PGS; seed++) {
		struct osd_set placed = place(map, seed);

		for (uint32_t i = 0; i < MIN(placed.count, ranks); i++)
			copies[placed.items[i]]++;
	}
}

/* No scheme with the same shares could move fewer copies than the OSDs gain between them. */
static void assert_moves_little(const osdmap_t *before, const osdmap_t *after)
{
	int old[OSDS + 1] = { 0 }, new[OSDS + 1] = { 0 }, least = 0, moved = 0;

	count_copies(before, MAX_POOL_SIZE, old);
	count_copies(after, MAX_POOL_SIZE, new);
	for (int osd = 0; osd <= OSDS; osd++)
		least += MAX(new[osd] - old[osd], 0);
	for (uint32_t seed = 0; seed < PGS; seed++) {
		struct osd_set from = place(before, seed), to = place(after, seed);

		for (uint32_t i = 0; i < to.count; i++)
			moved += !osd_set_has(&from, to.items[i]);
	}
	ck_assert_int_gt(least, 0);
	ck_assert_int_eq(moved, least);
}

START_TEST(an_osd_that_comes_or_goes_moves_only_its_own_copies)
{
	/* An old host, a new host in a new rack, and a second one there. */
	const int hosts[] = { 3, 12, 13 };

	for (enum failure_domain domain = DOMAIN_HOST; domain <= DOMAIN_OSD; domain++) {
		const osdmap_t *before = build(domain, 3, true);
		const osdmap_t *after = commit_osd(&history, osd_on_host(OSDS, hosts[domain]));
		const osdmap_t *other =
			commit_osd(&history, osd_on_host(OSDS, hosts[(domain + 2) % 3]));

		assert_moves_little(before, after);
		assert_moves_little(after, before);
		assert_moves_little(before, other);
		history_free(&history);
	}
}
END_TEST

START_TEST(copies_and_primaries_follow_the_weights)
{
	const osdmap_t *map = build(DOMAIN_HOST, 3, true);

	for (uint32_t ranks = 1; ranks <= 3; ranks += 2) {
		int copies[OSDS + 1] = { 0 };

		count_copies(map, ranks, copies);
		for (int osd = 0; osd < OSDS; osd++) {
			int share = (int)ranks * PGS * (1 + osd % 4) / (OSDS / 4 * 10);
			int error = copies[osd] - share;

			/* Within four standard deviations. */
			ck_assert_int_lt(error * error, 16 * share);
		}
	}
}
END_TEST

START_TEST(no_two_copies_share_a_failure_domain)
{
	const int osds_per_domain[] = { [DOMAIN_HOST] = 4, [DOMAIN_RACK] = 8, [DOMAIN_OSD] = 1 };

	for (enum failure_domain domain = DOMAIN_HOST; domain <= DOMAIN_OSD; domain++) {
		const osdmap_t *map = build(domain, MAX_POOL_SIZE, false);
		int copies = MIN(MAX_POOL_SIZE, OSDS / osds_per_domain[domain]);

		for (uint32_t seed = 0; seed < 1000; seed++) {
			struct osd_set placed = place(map, seed);
			uint64_t domains = 0;

			for (uint32_t i = 0; i < placed.count; i++)
				domains |= UINT64_C(1) << placed.items[i] / osds_per_domain[domain];
			ck_assert_int_eq(placed.count, copies);
			ck_assert_int_eq(__builtin_popcountll(domains), copies);
		}
		history_free(&history);
	}
}
END_TEST

START_TEST(a_host_without_a_rack_is_one_and_an_osd_without_weight_gets_nothing)
{
	pool_info_t pool = plain_pool(8, 4);

	for (osd_id_t id = 0; id < 6; id++) {
		osd_info_t osd = plain_osd(id);

		osd.host = label(id / 2);
		osd.weight *= id != 4;
		osd.in = id != 5;
		commit_osd(&history, osd);
	}
	pool.failure_domain = DOMAIN_RACK;

	struct osd_set placed = place(commit_pool(&history, pool), 0);

	ck_assert_uint_eq(placed.count, 2);
	ck_assert_int_eq(placed.items[0] / 2 + placed.items[1] / 2, 1);
}
END_TEST

/* If this fails, clusters that exist would look for their data in the wrong places. */
START_TEST(placement_never_changes)
{
	const osdmap_t *map = build(DOMAIN_HOST, 3, true);
	uint64_t digest = 0;

	for (uint32_t seed = 0; seed < PGS; seed++) {
		struct osd_set placed = place(map, seed);

		for (uint32_t i = 0; i < placed.count; i++)
			digest = mix64(digest + (uint64_t)placed.items[i]);
	}
	ck_assert_uint_eq(digest, UINT64_C(13948986470322260948));
}
END_TEST

START_TEST(an_interval_ends_when_the_pgs_own_osds_or_sizes_change)
{
	const osdmap_t *map = build(DOMAIN_HOST, 3, false);
	struct osd_set placed = place(map, 7);
	struct pg_mapping mapping = { 0 };
	pool_info_t pool = map->pools.items[0];
	osd_id_t stranger = placed.items[0] ^ 1;
	pg_id_t pg = { POOL, 7 };

	ck_assert(pg_mapping_update(&mapping, map, pg));
	ck_assert(!pg_mapping_update(&mapping, commit_up(&history, stranger, false), pg));
	ck_assert(!pg_mapping_update(&mapping, commit_primary(&history, 7, stranger), pg));
	ck_assert(osd_set_equal(&mapping.acting, &placed));

	ck_assert(pg_mapping_update(&mapping, commit_up(&history, stranger, true), pg));
	ck_assert_int_eq(osd_set_primary(&mapping.acting), stranger);
	ck_assert(pg_mapping_update(&mapping, commit_up(&history, placed.items[0], false), pg));
	ck_assert_int_eq(osd_set_primary(&mapping.up), placed.items[1]);
	ck_assert_uint_eq(mapping.up.count, 2);

	pool.min_size++;
	ck_assert(pg_mapping_update(&mapping, commit_pool(&history, pool), pg));
	ck_assert(pg_mapping_update(&mapping, commit_pool_removal(&history, POOL), pg));
	ck_assert_uint_eq(mapping.acting.count, 0);
}
END_TEST

UNIT_MAIN(an_osd_that_comes_or_goes_moves_only_its_own_copies,
	  copies_and_primaries_follow_the_weights, no_two_copies_share_a_failure_domain,
	  a_host_without_a_rack_is_one_and_an_osd_without_weight_gets_nothing,
	  placement_never_changes, an_interval_ends_when_the_pgs_own_osds_or_sizes_change)
