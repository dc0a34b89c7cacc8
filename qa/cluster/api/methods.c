/* Checksums, methods and advisory locks. */
#include <stdint.h>

#include "qa/cluster/api/session.h"

#define BYTES(literal) literal, sizeof(literal) - 1

struct holders {
	int exclusive;
	char tag[64], clients[128], cookies[64], addresses[128];
	size_t lengths[4];
};

static ssize_t list_holders(struct holders *h)
{
	return rados_list_lockers(io, "o", "l", &h->exclusive, h->tag, &h->lengths[0], h->clients,
				  &h->lengths[1], h->cookies, &h->lengths[2], h->addresses,
				  &h->lengths[3]);
}

START_TEST(a_checksum_is_the_same_however_the_data_was_written)
{
	static char data[3 * 8192];
	char seed[8] = { 1 }, whole[4 + 3 * 8], pieced[sizeof(whole)];
	rados_read_op_t op = rados_create_read_op();
	int result = 1;

	begin();
	memset(data, 'a', 100);
	memset(data + sizeof(data) - 5000, 'b', 5000);
	OK(rados_write_full(io, "whole", data, sizeof(data)));
	OK(rados_write(io, "pieced", data + sizeof(data) - 5000, 5000, sizeof(data) - 5000));
	OK(rados_write(io, "pieced", data, 100, 0));
	OK(rados_checksum(io, "whole", LIBRADOS_CHECKSUM_TYPE_XXHASH64, seed, 8, sizeof(data), 0,
			  8192, whole, sizeof(whole)));
	rados_read_op_checksum(op, LIBRADOS_CHECKSUM_TYPE_XXHASH64, seed, 8, 0, sizeof(data), 8192,
			       pieced, sizeof(pieced), &result);
	OK(rados_read_op_operate(op, io, "pieced", 0));
	OK(result);
	ck_assert_mem_eq(whole, "\3\0\0\0", 4);
	ck_assert_mem_eq(whole, pieced, sizeof(whole));
	ck_assert_mem_ne(whole + 4, whole + 12, 8);
	FAILS(rados_checksum(io, "whole", LIBRADOS_CHECKSUM_TYPE_XXHASH64, seed, 4, 0, 0, 0, whole,
			     sizeof(whole)),
	      EINVAL);
	rados_release_read_op(op);
	end();
}
END_TEST

START_TEST(crc32c_gives_its_published_check_value)
{
	char digest[8];

	begin();
	OK(rados_write_full(io, "o", BYTES("123456789")));
	OK(rados_checksum(io, "o", LIBRADOS_CHECKSUM_TYPE_CRC32C, BYTES("\xff\xff\xff\xff"), 0, 0,
			  0, digest, sizeof(digest)));
	ck_assert_mem_eq(digest, "\1\0\0\0\x7c\x6d\xf9\x1c", 8); /* ~0xe3069283 */
	end();
}
END_TEST

START_TEST(a_method_gives_its_output_in_each_way)
{
	rados_completion_t done = completion_with(NULL, NULL);
	rados_read_op_t op = rados_create_read_op();
	char text[32], *made;
	size_t made_length, used;
	int results[2];

	begin();
	FAILS(rados_exec(io, "o", "hello", "say_hello", NULL, 0, text, sizeof(text)), ENOENT);
	OK(rados_set_alloc_hint(io, "o", MIB, MIB));
	FAILS(rados_exec(io, "o", "hello", "other", NULL, 0, text, sizeof(text)), EOPNOTSUPP);
	FAILS(rados_exec(io, "o", "hello", "say_hello", NULL, 0, text, 3), ERANGE);
	FAILS(rados_exec(io, "o", "lock", "lock", BYTES("\1\1\xff\0\0\0"), NULL, 0), EINVAL);
	OK(rados_aio_exec(io, "o", done, "hello", "say_hello", NULL, 0, text, sizeof(text)));
	ck_assert_int_eq(outcome(done), 13);
	ck_assert_mem_eq(text, "Hello, world!", 13);
	rados_read_op_exec(op, "hello", "say_hello", BYTES("a"), &made, &made_length, &results[0]);
	rados_read_op_exec_user_buf(op, "hello", "say_hello", BYTES("bc"), text, sizeof(text),
				    &used, &results[1]);
	OK(rados_read_op_operate(op, io, "o", 0));
	ck_assert(!results[0] && !results[1] && made_length == 9 && used == 10);
	ck_assert_mem_eq(made, "Hello, a!", 9);
	ck_assert_mem_eq(text, "Hello, bc!", 10);
	rados_buffer_free(made);
	rados_release_read_op(op);
	end();
}
END_TEST

START_TEST(steps_cannot_multiply_a_large_lock_without_limit)
{
	static char description[6 << 20];
	rados_read_op_t op = rados_create_read_op();
	char *output[5] = { 0 };
	size_t lengths[5];
	int results[5];

	begin();
	memset(description, 'd', sizeof(description) - 1);
	OK(rados_lock_shared(io, "o", "l", "cookie", "tag", description, NULL, 0));
	for (int i = 0; i < 5; i++)
		rados_read_op_exec(op, "lock", "get_info", BYTES("\1\1\5\0\0\0\1\0\0\0l"),
				   &output[i], &lengths[i], &results[i]);
	FAILS(rados_read_op_operate(op, io, "o", 0), EMSGSIZE);
	OK(results[2]);
	FAILS(results[3], EMSGSIZE);
	for (int i = 0; i < 5; i++)
		rados_buffer_free(output[i]);
	rados_release_read_op(op);
	end();
}
END_TEST

START_TEST(a_write_can_depend_on_holding_a_lock)
{
	rados_write_op_t op = rados_create_write_op();
	int result;

	begin();
	rados_write_op_exec(op, "lock", "assert_locked",
			    BYTES("\1\1\x0f\0\0\0"
				  "\1\0\0\0l"
				  "\1"
				  "\1\0\0\0c"
				  "\0\0\0\0"),
			    &result);
	rados_write_op_append(op, BYTES("x"));
	OK(rados_lock_exclusive(io, "o", "l", "c", "", NULL, 0));
	OK(rados_write_op_operate(op, io, "o", NULL, 0));
	OK(rados_unlock(io, "o", "l", "c"));
	FAILS(rados_write_op_operate(op, io, "o", NULL, 0), EBUSY);
	FAILS(result, EBUSY);
	assert_holds("o", "x");
	rados_release_write_op(op);
	end();
}
END_TEST

START_TEST(flags_replace_those_of_a_step_and_a_tolerated_failure_is_reported)
{
	rados_write_op_t op = rados_create_write_op();
	int result;

	begin();
	OK(rados_write_full(io, "o", BYTES("x")));
	rados_write_op_cmpext(op, BYTES("y"), 0, &result);
	rados_write_op_set_flags(op, LIBRADOS_OP_FLAG_FAILOK);
	rados_write_op_create(op, LIBRADOS_CREATE_EXCLUSIVE, NULL);
	rados_write_op_set_flags(op, LIBRADOS_OP_FLAG_FADVISE_RANDOM);
	OK(rados_write_op_operate(op, io, "o", NULL, 0));
	FAILS(result, 4095);
	rados_release_write_op(op);
	end();
}
END_TEST

START_TEST(holders_are_listed_broken_and_expire)
{
	struct holders holders = { 0 };

	begin();
	OK(rados_lock_shared(io, "o", "l", "b", "tag", "", NULL, 0));
	OK(rados_lock_shared(io, "o", "l", "a", "tag", "", NULL, 0));
	FAILS(list_holders(&holders), ERANGE);
	ck_assert_int_eq(list_holders(&holders), 2);
	ck_assert_str_eq(holders.tag, "tag");
	ck_assert_mem_eq(holders.cookies, "a\0b", 4);
	OK(rados_break_lock(io, "o", "l", holders.clients, "a"));
	OK(rados_lock_shared(io, "o", "l", "b", "tag", "", &(struct timeval){ .tv_usec = 1 },
			     LIBRADOS_LOCK_FLAG_MUST_RENEW));
	OK(list_holders(&holders));
	OK(rados_setxattr(io, "o", "lock.l", BYTES("nonsense")));
	FAILS(rados_lock_exclusive(io, "o", "l", "c", "", NULL, 0), EIO);
	end();
}
END_TEST

UNIT_MAIN(a_checksum_is_the_same_however_the_data_was_written,
	  crc32c_gives_its_published_check_value, a_method_gives_its_output_in_each_way,
	  steps_cannot_multiply_a_large_lock_without_limit, a_write_can_depend_on_holding_a_lock,
	  flags_replace_those_of_a_step_and_a_tolerated_failure_is_reported,
	  holders_are_listed_broken_and_expire)
