#include "common/msg/auth.h"
#include "qa/unit/unit.h"

#include <stdio.h>

#define R CAP_READ
#define W CAP_WRITE
#define X CAP_EXECUTE

START_TEST(each_text_allows_what_it_says_and_no_more)
{
	static const struct {
		const char *text, *pool, *nspace; /* no namespace is all of them at once */
		uint32_t allowed;
	} rows[] = {
		{ "", "a", "", 0 },
		{ "allow *", "a", NULL, CAP_ALL },
		{ "allow all", "a", "n", CAP_ALL },
		{ "allow xwr", "a", NULL, R | W | X },
		{ " allow\tr ;allow w, ", "a", "", R | W },
		{ "allow rw pool=a", "a", "n", R | W },
		{ "allow rw pool a", "a", NULL, R | W },
		{ "allow rw pool=a", "ab", "", 0 },
		{ "allow rw pool=ab", "a", "", 0 },
		{ "allow r pool=a*", "ab", "", 0 },
		{ "allow r pool='a, allow w'", "a, allow w", "", R },
		{ "allow r, allow w pool=\"a b\"", "a b", "", R | W },
		{ "allow r pool=a namespace=n", "a", "n", R },
		{ "allow r namespace=n pool=a", "b", "n", 0 },
		{ "allow r pool=a namespace=n", "a", "no", 0 },
		{ "allow r pool=a namespace=n", "a", "", 0 },
		{ "allow r pool=a namespace=n", "a", NULL, 0 },
		{ "allow r namespace=n*", "b", "no", R },
		{ "allow r namespace=n*", "b", "on", 0 },
		{ "allow r namespace=n*", "b", NULL, 0 },
		{ "allow r namespace=*", "b", NULL, R },
		{ "allow r namespace=\"\"", "a", "", R },
		{ "allow r namespace=\"\"", "a", "n", 0 },
		{ "allow r namespace=\"\"", "a", NULL, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		bytes_t nspace = bytes_of_string(rows[i].nspace);
		struct caps caps;

		ck_assert_int_eq(caps_parse(CAPS_OSD, bytes_of_string(rows[i].text), &caps, NULL),
				 0);
		ck_assert_msg(caps_allow(&caps, bytes_of_string(rows[i].pool),
					 rows[i].nspace ? &nspace : NULL) == rows[i].allowed,
			      "row %zu: %s", i, rows[i].text);
	}
}
END_TEST

/* Skipping what is not understood would widen the rule. */
START_TEST(a_text_with_any_fault_allows_nothing)
{
	static const struct {
		enum caps_kind kind;
		const char *text, *cause;
	} rows[] = {
		{ CAPS_OSD, "allow r, deny w", "expected 'allow', not 'deny'" },
		{ CAPS_OSD, "profile rbd", "not 'profile'" },
		{ CAPS_OSD, "allow", "at the end" },
		{ CAPS_OSD, "allow rr", "not 'rr'" },
		{ CAPS_OSD, "allow rw pool=", "expected a name" },
		{ CAPS_OSD, "allow rw pool= namespace=n", "expected a name" },
		{ CAPS_OSD, "allow rw pool=''", "empty" },
		{ CAPS_OSD, "allow rw namespace=", "expected a name" },
		{ CAPS_OSD, "allow rw pool='a", "closing quote" },
		{ CAPS_OSD, "allow rw pool=a pool=b", "at most" },
		{ CAPS_OSD, "allow rw object_prefix a", "not 'object_prefix'" },
		{ CAPS_OSD, "allow rw =a", "a comma" },
		{ CAPS_OSD, "allow r\n[client.admin]", "control" },
		{ CAPS_OSD, "allow command status", "not 'command'" },
		{ CAPS_MON, "allow rw pool=a", "a comma" },
		{ CAPS_MON, "allow command ''", "empty" },
		{ CAPS_MON, "allow command status with a=b", "a comma" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct error error;
		struct caps caps;

		ck_assert_msg(caps_parse(rows[i].kind, bytes_of_string(rows[i].text), &caps,
					 &error) == -EINVAL,
			      "%s", rows[i].text);
		ck_assert_msg(strstr(error.text, rows[i].cause), "%s: %s", rows[i].text,
			      error.text);
		ck_assert(!caps.everywhere && !caps.count);
	}
}
END_TEST

START_TEST(the_largest_capabilities_fit_in_a_ticket)
{
	char text[2 * MAX_CAPS_BYTES], entity[ENTITY_NAME_SIZE - 1] = { 0 };
	struct builder encoded = { 0 };
	struct caps caps;
	int length = 0;

	for (int i = 0; i <= MAX_CAP_RULES; i++)
		length += sprintf(text + length, "allow r pool=a,");
	ck_assert_int_eq(caps_parse(CAPS_OSD, bytes_of(text, length), &caps, NULL), -E2BIG);
	length -= (int)strlen("allow r pool=a,") + 1;
	memset(text + length, 'a', sizeof(text) - length);
	ck_assert_int_eq(caps_parse(CAPS_OSD, bytes_of(text, MAX_CAPS_BYTES + 1), &caps, NULL),
			 -E2BIG);
	length = sprintf(text, "allow r pool=");
	memset(text + length, 'a', sizeof(text) - length);
	ck_assert_int_eq(caps_parse(CAPS_OSD, bytes_of(text, MAX_CAPS_BYTES), &caps, NULL), 0);

	identity_t identity = {
		bytes_of(entity, sizeof(entity)), UINT64_MAX, CAP_ALL, UINT32_MAX, UINT64_MAX,
		{ caps.items, caps.count }
	};

	ck_assert_int_eq(codec_encode(&identity_codec, &identity, &encoded), 0);
	ck_assert_uint_le(encoded.length, MAX_IDENTITY_BYTES);
	builder_free(&encoded);
}
END_TEST

UNIT_MAIN(each_text_allows_what_it_says_and_no_more, a_text_with_any_fault_allows_nothing,
	  the_largest_capabilities_fit_in_a_ticket)
