/* Cursors, tags, statistics, services and the formats of commands. */
#include <stdlib.h>

#include "qa/cluster/api/session.h"

enum {
	OBJECTS = 300
};

static void fill(void)
{
	char name[16];

	for (int i = 0; i < OBJECTS; i++) {
		rados_completion_t done = completion_with(NULL, NULL);

		snprintf(name, sizeof(name), "%d", i);
		OK(rados_aio_write_full(io, name, done, "data", 4));
		rados_aio_release(done);
	}
	OK(rados_aio_flush(io));
}

static void count_between(rados_object_list_cursor at, rados_object_list_cursor finish, int *seen)
{
	rados_object_list_item items[7];

	while (rados_object_list_cursor_cmp(io, at, finish) < 0) {
		int count = rados_object_list(io, at, finish, 7, NULL, 0, items, &at);

		ck_assert_int_ge(count, 0);
		for (int i = 0; i < count; i++) {
			ck_assert_str_eq(items[i].nspace, own_name);
			seen[strtol(items[i].oid, NULL, 10)]++;
		}
		rados_object_list_free(count, items);
	}
	OK(rados_object_list_cursor_cmp(io, at, finish));
}

START_TEST(slices_from_any_cursor_give_each_later_object_once)
{
	int seen[OBJECTS] = { 0 };
	rados_object_list_cursor start;
	rados_list_ctx_t list;
	const char *name;

	begin();
	fill();
	OK(rados_nobjects_list_open(io, &list));
	for (int i = 0; i < 40; i++) {
		OK(rados_nobjects_list_next(list, &name, NULL, NULL));
		seen[strtol(name, NULL, 10)] += i < 39;
	}

	long latest = strtol(name, NULL, 10);
	rados_object_list_cursor finish = rados_object_list_end(io);
	rados_object_list_cursor from = rados_object_list_begin(io),
				 to = rados_object_list_begin(io);

	OK(rados_nobjects_list_get_cursor(list, &start));
	for (size_t part = 0; part < 11; part++) {
		rados_object_list_slice(io, start, finish, part, 11, &from, &to);
		count_between(from, to, seen);
	}
	for (int i = 0; i < OBJECTS; i++)
		ck_assert_int_eq(seen[i], 1);
	ck_assert(rados_object_list_is_end(io, to));

	OK(rados_nobjects_list_next(list, &name, NULL, NULL));
	rados_nobjects_list_seek_cursor(list, start);
	OK(rados_nobjects_list_next(list, &name, NULL, NULL));
	ck_assert_int_eq(strtol(name, NULL, 10), latest);
	rados_nobjects_list_close(list);
	rados_object_list_cursor_free(io, start);
	rados_object_list_cursor_free(io, finish);
	rados_object_list_cursor_free(io, from);
	rados_object_list_cursor_free(io, to);
	end();
}
END_TEST

static void enter_own_pool(void)
{
	command_on_own_pool("{\"prefix\": \"osd pool create\"", "\"pg_num\": 2}");
	rados_ioctx_destroy(io);
	OK(rados_ioctx_create(cluster, own_name, &io));
}

START_TEST(applications_have_keys_and_say_how_much_room_they_need)
{
	char keys[16], values[16];
	size_t keys_room = 1, values_room = sizeof(values);

	begin();
	enter_own_pool();
	FAILS(rados_application_metadata_set(io, "app", "k", "v"), ENOENT);
	FAILS(rados_application_enable(io, "", 0), EINVAL);
	OK(rados_application_enable(io, "app", 0));
	OK(rados_application_enable(io, "app", 0));
	FAILS(rados_application_enable(io, "other", 0), EPERM);
	OK(rados_application_metadata_set(io, "app", "z", "last"));
	OK(rados_application_metadata_set(io, "app", "a", ""));
	FAILS(rados_application_metadata_list(io, "app", keys, &keys_room, values, &values_room),
	      ERANGE);
	OK(rados_application_metadata_list(io, "app", keys, &keys_room, values, &values_room));
	ck_assert(keys_room == 4 && memcmp(keys, "a\0z", 4) == 0);
	ck_assert(values_room == 6 && memcmp(values, "\0last", 6) == 0);
	OK(rados_application_metadata_get(io, "app", "z", values, &values_room));
	ck_assert_str_eq(values, "last");
	OK(rados_application_metadata_remove(io, "app", "z"));
	FAILS(rados_application_metadata_get(io, "app", "z", values, &values_room), ENOENT);

	/* A new pool of the same name is not this context's. */
	OK(rados_pool_delete(cluster, own_name));
	OK(rados_pool_create(cluster, own_name));
	FAILS(rados_application_enable(io, "app", 0), ENOENT);
	OK(rados_pool_delete(cluster, own_name));
	end();
}
END_TEST

START_TEST(a_pool_counts_its_objects_and_their_copies)
{
	struct rados_pool_stat_t stat;
	struct rados_cluster_stat_t total;

	begin();
	enter_own_pool();
	fill();
	do
		OK(rados_ioctx_pool_stat(io, &stat));
	while (stat.num_objects < OBJECTS && usleep(20000) == 0);
	ck_assert(stat.num_objects == OBJECTS && stat.num_object_copies == 3UL * OBJECTS);
	ck_assert(stat.num_user_bytes == 4UL * OBJECTS &&
		  stat.num_bytes == 3 * stat.num_user_bytes);
	OK(rados_cluster_stat(cluster, &total));
	ck_assert_uint_ge(total.num_objects, OBJECTS);
	OK(rados_pool_delete(cluster, own_name));
	FAILS(rados_ioctx_pool_stat(io, &stat), ENOENT);
	end();
}
END_TEST

static bool says(const char *command, const char *text)
{
	char *output;
	size_t length;

	OK(rados_mon_command(cluster, &command, 1, NULL, 0, &output, &length, NULL, NULL));

	bool found = strstr(output, text);

	rados_buffer_free(output);
	return found;
}

START_TEST(commands_answer_in_the_format_that_is_asked_for)
{
	const char *xml = "{\"prefix\": \"df\", \"format\": \"xml\"}",
		   *version = "{\"prefix\": \"version\"}";

	begin();
	ck_assert(says("{\"prefix\": \"osd tree\"}",
		       "root default\n    host host0\n        osd.0  up"));
	ck_assert(says("{\"prefix\": \"osd ls\", \"format\": \"json\"}", "[0,1,2]"));
	ck_assert(says("{\"prefix\": \"osd ls\", \"format\": \"json-pretty\"}", "[\n  0,"));
	FAILS(rados_mon_command(cluster, &xml, 1, NULL, 0, NULL, NULL, NULL, NULL), EINVAL);
	OK(rados_osd_command(cluster, 2, &version, 1, NULL, 0, NULL, NULL, NULL, NULL));
	FAILS(rados_osd_command(cluster, 3, &version, 1, NULL, 0, NULL, NULL, NULL, NULL), ENOENT);
	OK(rados_mon_command_target(cluster, "a", &version, 1, NULL, 0, NULL, NULL, NULL, NULL));
	FAILS(rados_mon_command_target(cluster, "b", &version, 1, NULL, 0, NULL, NULL, NULL, NULL),
	      ENOENT);
	OK(rados_ping_monitor(cluster, "0", NULL, NULL));
	FAILS(rados_ping_monitor(cluster, "z", NULL, NULL), ENOENT);
	end();
}
END_TEST

START_TEST(a_service_is_listed_until_its_handle_ends)
{
	const char *dump = "{\"prefix\": \"service dump\"}";

	begin();
	FAILS(rados_service_update_status(cluster, "state\0early\0"), EINVAL);
	OK(rados_service_register(cluster, "gateway", own_name, "zone\0north\0"));
	FAILS(rados_service_register(cluster, "gateway", own_name, ""), EEXIST);
	OK(rados_service_update_status(cluster, "state\0busy\0"));
	ck_assert(says(dump, own_name) && says(dump, "zone: north") && says(dump, "state: busy"));
	end();
	begin();
	while (says(dump, own_name))
		usleep(20000);
	end();
}
END_TEST

static void assert_option(const char *name, const char *expected)
{
	char value[64];

	OK(rados_conf_get(cluster, name, value, sizeof(value)));
	ck_assert_str_eq(value, expected);
}

START_TEST(the_program_outranks_the_environment_which_outranks_the_file)
{
	const char *words[] = { "--debug-ms", "1", "status", "--log-to-stderr", "-m", "there" },
		   *rest[6];

	setenv("CEPH_ARGS", "--debug_ms=1 --keyring  mine --client-mount-timeout=5", 1);
	OK(rados_create(&cluster, NULL));
	OK(rados_conf_set(cluster, "client_mount_timeout", "6"));
	OK(rados_conf_set(cluster, "err_to_stderr", "true"));
	FAILS(rados_conf_set(cluster, "rados_osd_op_timout", "1"), ENOENT);
	OK(rados_conf_read_file(cluster, NULL));
	OK(rados_conf_parse_env(cluster, NULL));
	assert_option("keyring", "mine");
	assert_option("client_mount_timeout", "6");
	OK(rados_conf_parse_argv_remainder(cluster, 6, words, rest));
	ck_assert(rest[0] == words[2] && !rest[1]);
	assert_option("mon_host", "there");
	rados_shutdown(cluster);
	unsetenv("CEPH_ARGS");
}
END_TEST

UNIT_MAIN(slices_from_any_cursor_give_each_later_object_once,
	  applications_have_keys_and_say_how_much_room_they_need,
	  a_pool_counts_its_objects_and_their_copies,
	  commands_answer_in_the_format_that_is_asked_for,
	  a_service_is_listed_until_its_handle_ends,
	  the_program_outranks_the_environment_which_outranks_the_file)
