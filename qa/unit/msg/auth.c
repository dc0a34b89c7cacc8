#include "common/msg/messenger.h"
#include "qa/unit/unit.h"

START_TEST(a_ticket_key_is_hmac_sha256)
{
	/* RFC 4231, case 2. HMAC pads a short key with zeros. */
	secret_t secret = { "Jefe" }, key;

	ck_assert_int_eq(ticket_key(&secret, bytes_of_string("what do ya want for nothing?"), &key),
			 0);
	ck_assert_mem_eq(key.data, "\x5b\xdc\xc1\x46\xbf\x60\x75\x4e", 8);
}
END_TEST

START_TEST(an_instance_depends_on_salt_name_and_nonce)
{
	bytes_t a = bytes_of_string("client.a"), b = bytes_of_string("client.b");
	secret_t one = { { 1 } }, two = { { 2 } };

	ck_assert_uint_eq(instance_of(&one, a, &one), instance_of(&one, a, &one));
	ck_assert_uint_ne(instance_of(&one, a, &one), instance_of(&one, a, &two));
	ck_assert_uint_ne(instance_of(&one, a, &one), instance_of(&one, b, &one));
	ck_assert_uint_ne(instance_of(&one, a, &one), instance_of(&two, a, &one));
}
END_TEST

START_TEST(each_osd_has_exactly_one_name)
{
	const char *others[] = { "",	   "osd.",  "osd.07",	 "osd.00",	   "osd.-1",
				 "osd.1x", "mon.1", "osd.16384", "osd.99999999999" };

	ck_assert_int_eq(entity_osd(bytes_of_string("osd.0")), 0);
	ck_assert_int_eq(entity_osd(bytes_of_string("osd.16383")), 16383);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		ck_assert_int_eq(entity_osd(bytes_of_string(others[i])), NO_OSD);
}
END_TEST

UNIT_MAIN(a_ticket_key_is_hmac_sha256, an_instance_depends_on_salt_name_and_nonce,
	  each_osd_has_exactly_one_name)
