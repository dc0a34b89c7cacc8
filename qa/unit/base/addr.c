#include "common/base/addr.h"

#include "common/base/ids.h"
#include "qa/unit/unit.h"

START_TEST(addresses_print_as_they_parse)
{
	const char *pairs[][2] = { { "127.0.1.2", "127.0.1.2:9" },
				   { "127.0.1.2:65535", "127.0.1.2:65535" },
				   { "::1", "[::1]:9" },
				   { "[::1]", "[::1]:9" },
				   { "[2001:db8::5]:0", "[2001:db8::5]:0" } };
	char text[ADDR_TEXT_SIZE];
	addr_t addr;

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		ck_assert_int_eq(addr_parse(pairs[i][0], 9, &addr, NULL), 0);
		ck_assert_str_eq(addr_format(&addr, text), pairs[i][1]);
	}
}
END_TEST

START_TEST(a_malformed_address_is_refused_and_not_guessed_at)
{
	const char *bad[] = { "",	    ":80",	   "1.2.3.4:",	 "1.2.3.4:65536",
			      "1.2.3.4:-1", "1.2.3.4:8x",  "127.1",	 "[::1",
			      "[::1]80",    "127.0.0.010", "1.2.3.4/24", "1.2.3.4 :80" };
	addr_t addr;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		ck_assert_msg(addr_parse(bad[i], 9, &addr, NULL) == -EINVAL, "took %s", bad[i]);
}
END_TEST

START_TEST(a_list_takes_any_separator_up_to_its_limit)
{
	const char *list = " 127.0.1.1, 127.0.1.2:5;127.0.1.3\t[::1]:6,";
	addr_t addrs[4], third = addr_ipv4(0x7f000103, DEFAULT_MON_PORT);

	ck_assert_int_eq(addr_parse_list(list, addrs, 4, NULL), 4);
	ck_assert(addr_equal(&addrs[2], &third));
	ck_assert(!addr_is_ipv4(&addrs[3]) && addrs[3].port == 6);
	ck_assert_int_eq(addr_parse_list(list, addrs, 3, NULL), -E2BIG);
}
END_TEST

START_TEST(a_guid_has_exactly_one_shape)
{
	char text[GUID_TEXT_SIZE];
	guid_t guid;

	ck_assert_int_eq(guid_parse("00112233-4455-6677-8899-AABBccddeeff", &guid), 0);
	ck_assert_uint_eq(guid.data[10], 0xaa);
	ck_assert_str_eq(guid_format(&guid, text), "00112233-4455-6677-8899-aabbccddeeff");
	ck_assert_int_eq(guid_parse("00112233-4455-6677-8899-aabbccddeef", &guid), -EINVAL);
	ck_assert_int_eq(guid_parse("00112233-4455-6677-8899-aabbccddeeff0", &guid), -EINVAL);
	ck_assert_int_eq(guid_parse("00112233445566778899aabbccddeeff", &guid), -EINVAL);
}
END_TEST

START_TEST(a_list_may_be_written_as_for_ceph)
{
	const char *list =
		"[v2:10.0.0.1:1/0,v1:10.0.0.1:9/0] [v2:[::1]:2,v1:[::1]:9],v2:10.0.0.3:3/0;"
		"[v2:10.0.0.4:4], [::5]:5 10.0.0.6:6/0";
	addr_t addrs[7];

	ck_assert_int_eq(addr_parse_list(list, addrs, 7, NULL), 6);
	for (int i = 0; i < 6; i++)
		ck_assert_int_eq(addrs[i].port, i + 1);
	ck_assert_int_eq(addr_parse_list("10.0.0.0/24", addrs, 7, NULL), -EINVAL);
	ck_assert_int_eq(addr_parse_list("[v2:", addrs, 7, NULL), -EINVAL);
}
END_TEST

UNIT_MAIN(a_list_may_be_written_as_for_ceph, addresses_print_as_they_parse,
	  a_malformed_address_is_refused_and_not_guessed_at,
	  a_list_takes_any_separator_up_to_its_limit, a_guid_has_exactly_one_shape)
