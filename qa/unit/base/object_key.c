#include "common/base/object_key.h"

#include <stdio.h>

#include "qa/unit/unit.h"

static uint8_t room[MAX_KEY_BYTES];

static int build(const char *nspace, const char *locator, const char *name, bytes_t *key)
{
	struct object_name parts = { 7, bytes_of_string(nspace), bytes_of_string(locator),
				     bytes_of_string(name), SNAP_HEAD };

	return object_key_build(&parts, room, key);
}

START_TEST(a_key_gives_back_its_parts_and_notices_a_change)
{
	struct object_name parts;
	bytes_t key;

	ck_assert_int_eq(build("space", "where", "what", &key), 0);
	ck_assert_int_eq(object_key_parse(key, &parts), 0);
	ck_assert_uint_eq(parts.pool, 7);
	ck_assert_str_eq((const char *)parts.nspace.data, "space");
	ck_assert_str_eq((const char *)parts.locator.data, "where");
	ck_assert_str_eq((const char *)parts.name.data, "what");
	ck_assert_uint_eq(parts.snap, SNAP_HEAD);
	for (uint32_t length = 0; length < key.length; length++)
		ck_assert_int_eq(object_key_parse(bytes_of(room, length), &parts), -EINVAL);
	room[5] ^= 1;
	ck_assert_int_eq(object_key_parse(key, &parts), -EINVAL);
}
END_TEST

START_TEST(names_have_limits)
{
	char name[MAX_NAME_BYTES + 2] = { 0 };
	bytes_t key;

	ck_assert_int_eq(build("", "", name, &key), -EINVAL);
	memset(name, 'x', MAX_NAME_BYTES);
	ck_assert_int_eq(build("", "", name, &key), 0);
	ck_assert_int_eq(build(name, "", "a", &key), -ENAMETOOLONG);
	name[MAX_NAME_BYTES] = 'x';
	ck_assert_int_eq(build("", "", name, &key), -ENAMETOOLONG);
}
END_TEST

START_TEST(every_key_lies_in_the_range_of_its_pg_and_no_other)
{
	for (uint32_t pg_count = 1; pg_count <= 20; pg_count++) {
		for (int i = 0; i < 100; i++) {
			char name[24];
			bytes_t key;

			snprintf(name, sizeof(name), "object.%d", i);
			build("", "", name, &key);

			uint32_t own = pg_seed_of_hash(object_key_hash(key), pg_count), holders = 0;
			uint32_t after_split = pg_seed_of_hash(object_key_hash(key), pg_count + 1);

			for (uint32_t seed = 0; seed < pg_count; seed++) {
				struct key_range range =
					pg_key_range((pg_id_t){ 7, seed }, pg_count);

				if (bytes_compare(RANGE_START(range), key) <= 0 &&
				    bytes_compare(key, RANGE_END(range)) < 0)
					holders |= 1U << seed;
			}
			ck_assert_uint_eq(holders, 1U << own);
			ck_assert(after_split == own || after_split == pg_count);
		}
	}
}
END_TEST

START_TEST(the_children_of_a_pg_are_those_whose_ancestor_it_is)
{
	for (uint32_t before = 1; before <= 20; before++) {
		uint64_t seen = 0;

		for (pg_id_t parent = { 7, 0 }; parent.seed < before; parent.seed++) {
			for (pg_id_t part = parent; part.seed < 64;
			     part = pg_next_child(parent, before, part)) {
				ck_assert_uint_eq(pg_ancestor(part, before).seed, parent.seed);
				ck_assert(part.seed == parent.seed || part.seed >= before);
				seen ^= UINT64_C(1) << part.seed;
			}
		}
		ck_assert_uint_eq(seen, UINT64_MAX);
	}
}
END_TEST

UNIT_MAIN(the_children_of_a_pg_are_those_whose_ancestor_it_is,
	  a_key_gives_back_its_parts_and_notices_a_change, names_have_limits,
	  every_key_lies_in_the_range_of_its_pg_and_no_other)
