#include "common/base/buf.h"

#include "common/base/crc32c.h"
#include "common/base/log.h"
#include "qa/unit/unit.h"

START_TEST(a_range_of_a_chain_outlives_the_chain)
{
	struct chain whole = { 0 }, part = { 0 };
	char text[8];

	for (const char *at = "abcdefghij"; *at; at += 2)
		ck_assert_int_eq(chain_append_copy(&whole, at, 2), 0);
	ck_assert_int_eq(chain_append_zeros(&whole, 3), 0);
	ck_assert_int_eq(chain_append_range(&part, &whole, 3, 4), 0);
	ck_assert_int_eq(chain_append_range(&part, &whole, 7, 4), 0);
	chain_clear(&whole);
	ck_assert_uint_eq(part.count, 5);
	chain_copy_out(&part, 0, sizeof(text), text);
	ck_assert_mem_eq(text, "defghij", sizeof(text));
	chain_clear(&part);
}
END_TEST

START_TEST(the_checksum_is_the_standard_one_however_it_is_cut)
{
	ck_assert_uint_eq(crc32c(0, "123456789", 9), 0xe3069283);
	ck_assert_uint_eq(crc32c(crc32c(0, "1234", 4), "56789", 5), 0xe3069283);
}
END_TEST

START_TEST(escaped_text_has_no_control_character)
{
	static const char text[] = "a\n\x1b\\\xc2\x9b\xc3\xa9";
	char out[32];

	ck_assert_str_eq(escape_text(out, sizeof(out), text, strlen(text)),
			 "a\\x0a\\x1b\\\\\\xc2\\x9b\xc3\xa9");
	ck_assert_str_eq(escape_text(out, 7, text, strlen(text)), "a\\x0a");
}
END_TEST

UNIT_MAIN(a_range_of_a_chain_outlives_the_chain, the_checksum_is_the_standard_one_however_it_is_cut,
	  escaped_text_has_no_control_character)
