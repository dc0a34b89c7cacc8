#include "osd/pg/verdict.h"

#include "qa/unit/unit.h"

static const eversion_t old = { 1, 5 }, new = { 2, 9 }, absent;

/* A member for each letter, which stands for its data. A '!' has a damaged block. */
static struct verdict weigh_data(struct verdict verdict, const char *copies)
{
	scrub_digest_t digests[MAX_POOL_SIZE];
	struct evidence members[MAX_POOL_SIZE];
	uint32_t count = strlen(copies);

	for (uint32_t i = 0; i < count; i++) {
		digests[i] = (scrub_digest_t){ .version = old, .data = copies[i] };
		if (copies[i] == '!')
			digests[i].damaged = (byte_range_t){ i * 4096, 4096 };
		members[i] = (struct evidence){ old, &digests[i] };
	}
	verdict_weigh(&verdict, members, count);
	return verdict;
}

START_TEST(only_a_majority_of_verified_copies_outvotes)
{
	static const struct {
		const char *copies;
		uint32_t outvoted, damaged;
		bool tied;
	} cases[] = {
		{ "a", 0, 0, false },	 { "aaa", 0, 0, false }, { "baa", 1, 0, false },
		{ "aab", 4, 0, false },	 { "ab", 0, 0, true },	 { "abc", 0, 0, true },
		{ "aabb", 0, 0, true },	 { "!!a", 0, 3, false }, { "!ab", 0, 1, true },
		{ "a!ab", 8, 2, false }, { "!!!", 0, 7, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct verdict verdict = weigh_data((struct verdict){ 0 }, cases[i].copies);

		ck_assert_msg(verdict.outvoted == cases[i].outvoted &&
				      verdict.damaged == cases[i].damaged &&
				      verdict.tied == cases[i].tied,
			      "%s", cases[i].copies);
	}
}
END_TEST

START_TEST(no_copy_is_replaced_if_each_is_wrong_in_some_piece)
{
	struct verdict verdict = weigh_data(weigh_data((struct verdict){ 0 }, "baa"), "aba");

	ck_assert_uint_eq(verdict.outvoted, 3);
	verdict = weigh_data(verdict, "aab");
	ck_assert(verdict.tied && !verdict.outvoted);
}
END_TEST

START_TEST(a_tie_of_versions_keeps_the_object)
{
	struct verdict verdict = { 0 };

	verdict_weigh(&verdict, (struct evidence[]){ { absent, NULL }, { old, NULL } }, 2);
	ck_assert(verdict.outvoted == 1 && eversion_equal(verdict.agreed, old));
}
END_TEST

START_TEST(a_majority_replaces_an_older_version_and_never_a_newer_one)
{
	struct verdict behind = { 0 }, ahead = { 0 };

	verdict_weigh(&behind, (struct evidence[]){ { new, NULL }, { old, NULL }, { new, NULL } },
		      3);
	ck_assert(behind.outvoted == 2 && !behind.tied);
	verdict_weigh(&ahead, (struct evidence[]){ { old, NULL }, { new, NULL }, { old, NULL } },
		      3);
	ck_assert(ahead.tied && !ahead.outvoted);
}
END_TEST

START_TEST(a_piece_that_was_read_after_a_later_write_is_not_compared)
{
	scrub_digest_t before = { .version = old, .data = 1 },
		       after = { .version = new, .data = 2 };
	struct verdict verdict = { 0 };

	verdict_weigh(&verdict,
		      (struct evidence[]){ { old, &before }, { old, &before }, { old, &after } },
		      3);
	ck_assert(!verdict.outvoted && !verdict.tied);
}
END_TEST

UNIT_MAIN(only_a_majority_of_verified_copies_outvotes,
	  no_copy_is_replaced_if_each_is_wrong_in_some_piece, a_tie_of_versions_keeps_the_object,
	  a_majority_replaces_an_older_version_and_never_a_newer_one,
	  a_piece_that_was_read_after_a_later_write_is_not_compared)
