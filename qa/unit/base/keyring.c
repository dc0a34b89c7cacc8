#include "common/base/keyring.h"

#include <sys/stat.h>

#include "qa/unit/scratch.h"
#include "qa/unit/unit.h"

#define KEY_OF_ONES "AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE="

static struct named_key key;
static struct error error;

START_TEST(a_written_keyring_is_private_and_never_replaced)
{
	struct named_key keys[] = { { "", { { 1, 2 } } }, { "mon.", { { [31] = 0xff } } } };
	struct stat status;

	scratch_enter();
	memset(keys[0].entity, 'c', ENTITY_NAME_SIZE - 1);
	ck_assert_int_eq(keyring_write("keys", keys, 2, &error), 0);
	ck_assert(!stat("keys", &status) && (status.st_mode & 0777) == 0600);
	ck_assert_int_eq(keyring_write("keys", keys, 1, &error), -EEXIST);
	for (int i = 0; i < 2; i++) {
		ck_assert_int_eq(keyring_find("keys", keys[i].entity, &key, &error), 0);
		ck_assert_mem_eq(&key, &keys[i], sizeof(key));
	}
	ck_assert_int_eq(keyring_find("keys", "osd.0", &key, &error), -ENOENT);
	ck_assert_str_eq(error.text, "keys has no key for osd.0");
}
END_TEST

START_TEST(a_name_cannot_forge_an_entry)
{
	scratch_enter();
	key = (struct named_key){ .entity = "client.x]\n[client.admin" };
	ck_assert_int_eq(keyring_write("keys", &key, 1, &error), -EINVAL);
	ck_assert_int_eq(access("keys", F_OK), -1);
}
END_TEST

START_TEST(a_keyring_may_be_typed_loosely)
{
	scratch_enter();
	scratch_write("keys", "\xef\xbb\xbf[osd.0]\r\n\tkey = \"" KEY_OF_ONES "\" # new");
	ck_assert_int_eq(keyring_find("keys", "osd.0", &key, &error), 0);
	ck_assert(key.secret.data[0] == 1 && key.secret.data[31] == 1);
}
END_TEST

static void expect_refusal(const char *text, const char *message)
{
	scratch_write("keys", text);
	ck_assert_int_eq(keyring_find("keys", "osd.0", &key, &error), -EINVAL);
	assert_mentions(error.text, message);
	ck_assert_ptr_null(strstr(error.text, "AQEB"));
}

START_TEST(a_bad_keyring_is_refused_without_showing_a_key)
{
	scratch_enter();
	expect_refusal("[osd.0]\nkey = AQEBAQEB", "keys:2: the key of osd.0 is not 32 bytes");
	expect_refusal("[osd.0]\nkey = AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQ==", "not 32");
	expect_refusal("[osd.0]\nkey = AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB", "not 32");
	expect_refusal("[osd.0]\n" KEY_OF_ONES, "keys:2: expected key = BASE64");
	expect_refusal(KEY_OF_ONES, "keys:1: ");
	expect_refusal("[osd.0]\nkey = " KEY_OF_ONES "\n[osd.0]\nkey = " KEY_OF_ONES, "two keys");
}
END_TEST

START_TEST(capabilities_are_passed_over_by_an_owner_and_refused_by_a_monitor)
{
	struct named_key *keys;

	scratch_enter();
	scratch_write("keys", "[client.a]\n\tkey = " KEY_OF_ONES "\n\tcaps mon = \"allow r\"\n");
	ck_assert_int_eq(keyring_find("keys", "client.a", &key, &error), 0);
	ck_assert_int_eq(keyring_read("keys", &keys, &error), -EINVAL);
}
END_TEST

UNIT_MAIN(capabilities_are_passed_over_by_an_owner_and_refused_by_a_monitor,
	  a_written_keyring_is_private_and_never_replaced, a_name_cannot_forge_an_entry,
	  a_keyring_may_be_typed_loosely, a_bad_keyring_is_refused_without_showing_a_key)
