/* Synchronous calls on objects: plain, compound and listing. */
#include "qa/cluster/api/session.h"

START_TEST(data_is_written_changed_and_read)
{
	uint64_t size;
	char buffer[4];

	begin();
	OK(rados_write_full(io, "object", "abcdef", 6));

	uint64_t version = rados_get_last_version(io);

	OK(rados_write(io, "object", "XY", 2, 1));
	OK(rados_trunc(io, "object", 4));
	OK(rados_append(io, "object", "!", 1));
	OK(rados_writesame(io, "object", "12", 2, 4, 5));
	assert_holds("object", "aXYd!1212");
	ck_assert_uint_gt(rados_get_last_version(io), version);
	ck_assert_int_eq(rados_read(io, "object", buffer, SIZE_MAX, 7), 2);
	FAILS(rados_read(io, "object", buffer, 0, 0), ERANGE);
	FAILS(rados_cmpext(io, "object", "XYz", 3, 1), 4095 + 2);
	OK(rados_stat(io, "object", &size, NULL));
	ck_assert_uint_eq(size, 9);
	OK(rados_remove(io, "object"));
	FAILS(rados_stat(io, "object", NULL, NULL), ENOENT);
	end();
}
END_TEST

START_TEST(a_large_read_fills_no_more_than_the_object_has)
{
	enum {
		LENGTH = 5 * MIB + 3
	};
	static char data[LENGTH], back[LENGTH + 1];

	for (int i = 0; i < LENGTH; i++)
		data[i] = (char)(i % 251);
	back[LENGTH] = '?';
	begin();
	OK(rados_write_full(io, "object", data, LENGTH));
	ck_assert_int_eq(rados_read(io, "object", back, sizeof(back), 0), LENGTH);
	ck_assert(memcmp(data, back, LENGTH) == 0 && back[LENGTH] == '?');
	end();
}
END_TEST

/* The pool answers nothing, and the data is not there to be copied. */
START_TEST(what_is_past_a_limit_is_refused_before_it_is_copied_or_sent)
{
	static char name[2050];
	rados_write_op_t big = rados_create_write_op(), many = rados_create_write_op();
	rados_completion_t completion = completion_with(NULL, NULL);

	begin();
	enter_stalled_pool();
	memset(name, 'n', 2049);
	FAILS(rados_remove(io, name), ENAMETOOLONG);
	FAILS(rados_remove(io, ""), EINVAL);
	FAILS(rados_setxattr(io, "object", name + 2049 - 101, "", 0), ENAMETOOLONG);
	FAILS(rados_write(io, "object", "xy", 2, 128 * MIB - 1), EFBIG);
	FAILS(rados_write(io, "object", "xy", 2, UINT64_MAX), EFBIG);
	FAILS(rados_write(io, "object", NULL, 1, 0), EINVAL);
	OK(rados_aio_write(io, "object", completion, "x", 90 * MIB + 1, 0));
	FAILS(outcome(completion), EMSGSIZE);

	rados_write_op_append(big, "x", 1);
	rados_write_op_setxattr(big, "name", "x", 90 * MIB);
	FAILS(rados_write_op_operate(big, io, "object", NULL, 0), EMSGSIZE);
	for (int i = 0; i < 1025; i++)
		rados_write_op_append(many, "x", 1);
	FAILS(rados_write_op_operate(many, io, "object", NULL, 0), E2BIG);
	rados_ioctx_set_namespace(io, name);
	FAILS(rados_remove(io, "object"), ENAMETOOLONG);
	rados_release_write_op(big);
	rados_release_write_op(many);
	OK(rados_pool_delete(cluster, own_name));
	end();
}
END_TEST

START_TEST(attributes_are_fetched_singly_or_all_in_order)
{
	rados_xattrs_iter_t all;
	const char *name, *value;
	char buffer[5];
	size_t length;

	begin();
	OK(rados_setxattr(io, "object", "b", "value", 5));
	OK(rados_setxattr(io, "object", "a", "", 0));
	OK(rados_setxattr(io, "object", "c", "gone", 4));
	OK(rados_rmxattr(io, "object", "c"));
	FAILS(rados_getxattr(io, "object", "b", buffer, 4), ERANGE);
	FAILS(rados_getxattr(io, "object", "c", buffer, 5), ENODATA);
	ck_assert_int_eq(rados_getxattr(io, "object", "b", buffer, 5), 5);
	OK(rados_getxattrs(io, "object", &all));
	OK(rados_getxattrs_next(all, &name, &value, &length));
	ck_assert(strcmp(name, "a") == 0 && length == 0);
	OK(rados_getxattrs_next(all, &name, &value, &length));
	ck_assert_str_eq(value, "value");
	OK(rados_getxattrs_next(all, &name, &value, &length));
	ck_assert_ptr_null(name);
	rados_getxattrs_end(all);
	end();
}
END_TEST

START_TEST(a_compound_write_copies_its_input_and_is_all_or_nothing)
{
	rados_write_op_t op = rados_create_write_op();
	char text[] = "new";
	time_t given = 1000000000, stored;
	int compared = 1;

	begin();
	OK(rados_write_full(io, "object", "old", 3));
	rados_write_op_cmpext(op, "old", 3, 0, &compared);
	rados_write_op_create(op, LIBRADOS_CREATE_EXCLUSIVE, NULL);
	rados_write_op_set_flags(op, LIBRADOS_OP_FLAG_FAILOK);
	rados_write_op_write_full(op, text, 3);
	rados_write_op_append(op, text, 3);
	memset(text, '?', 3);
	OK(rados_write_op_operate(op, io, "object", &given, 0));
	OK(compared);
	FAILS(rados_write_op_operate(op, io, "object", NULL, 0), 4095);
	FAILS(compared, 4095);
	assert_holds("object", "newnew");
	OK(rados_stat(io, "object", NULL, &stored));
	ck_assert_int_eq(stored, given);
	rados_release_write_op(op);
	end();
}
END_TEST

static void assert_keys(rados_omap_iter_t iterator, const char *expected)
{
	char *key, *value;
	size_t key_length, length;

	ck_assert_uint_eq(rados_omap_iter_size(iterator), strlen(expected));
	for (; *expected; expected++) {
		OK(rados_omap_get_next2(iterator, &key, &value, &key_length, &length));
		ck_assert_int_eq(*key, *expected);
	}
	rados_omap_get_end(iterator);
}

START_TEST(a_compound_read_gives_each_step_its_own_part)
{
	const char *keys[] = { "a", "b", "c", "d", "e" };
	const size_t lengths[] = { 1, 1, 1, 1, 1 };
	rados_write_op_t write = rados_create_write_op();
	rados_read_op_t read = rados_create_read_op();
	rados_omap_iter_t page, chosen;
	char head[3] = "", tail[8] = "";
	size_t tail_length;
	unsigned char more;
	int result;

	begin();
	rados_write_op_write(write, "abcdef", 6, 0);
	rados_write_op_omap_set(write, keys, keys, lengths, 5);
	rados_write_op_omap_rm_keys(write, keys + 1, 1);
	OK(rados_write_op_operate(write, io, "object", NULL, 0));

	rados_read_op_assert_version(read, rados_get_last_version(io));
	rados_read_op_read(read, 0, 2, head, NULL, NULL);
	rados_read_op_omap_get_vals2(read, "a", NULL, 2, &page, &more, NULL);
	rados_read_op_read(read, 3, 7, tail, &tail_length, NULL);
	rados_read_op_omap_get_vals_by_keys(read, keys, 3, &chosen, NULL);
	rados_read_op_omap_cmp(read, "a", LIBRADOS_CMPXATTR_OP_EQ, "other", 5, &result);
	FAILS(rados_read_op_operate(read, io, "object", 0), ECANCELED);
	FAILS(result, ECANCELED);
	ck_assert(strcmp(head, "ab") == 0 && strcmp(tail, "def") == 0 && tail_length == 3 && more);
	assert_keys(page, "cd");
	assert_keys(chosen, "ac");
	rados_release_write_op(write);
	rados_release_read_op(read);
	end();
}
END_TEST

START_TEST(a_listing_of_many_pages_has_each_object_of_its_namespace_once)
{
	enum {
		OBJECTS = 2500
	};
	static bool seen[OBJECTS];
	const char *object, *locator, *nspace;
	rados_list_ctx_t list;
	int count = 0;

	begin();
	rados_ioctx_locator_set_key(io, "one PG");
	for (int i = 0; i < OBJECTS; i++) {
		rados_completion_t completion = completion_with(NULL, NULL);
		char name[16];

		if (i == OBJECTS - 100)
			rados_ioctx_locator_set_key(io, NULL);
		snprintf(name, sizeof(name), "%d", i);
		OK(rados_aio_write_full(io, name, completion, "", 0));
		rados_aio_release(completion);
	}
	OK(rados_aio_flush(io));
	OK(rados_nobjects_list_open(io, &list));
	for (; rados_nobjects_list_next(list, &object, &locator, &nspace) == 0; count++) {
		long i = strtol(object, NULL, 10);

		ck_assert(!seen[i] && strcmp(nspace, own_name) == 0 &&
			  !locator == (i >= OBJECTS - 100));
		seen[i] = true;
	}
	ck_assert_int_eq(count, OBJECTS);
	FAILS(rados_nobjects_list_next(list, &object, NULL, NULL), ENOENT);
	rados_nobjects_list_seek(list, rados_nobjects_list_get_pg_hash_position(list));
	OK(rados_nobjects_list_next(list, &object, NULL, NULL));
	rados_nobjects_list_close(list);
	end();
}
END_TEST

UNIT_MAIN(data_is_written_changed_and_read, a_large_read_fills_no_more_than_the_object_has,
	  what_is_past_a_limit_is_refused_before_it_is_copied_or_sent,
	  attributes_are_fetched_singly_or_all_in_order,
	  a_compound_write_copies_its_input_and_is_all_or_nothing,
	  a_compound_read_gives_each_step_its_own_part,
	  a_listing_of_many_pages_has_each_object_of_its_namespace_once)
