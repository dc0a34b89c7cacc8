/* Configuration, connecting, pools, commands, and the library as a guest in a process. */
#include <dirent.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/wait.h>

#include "qa/cluster/api/session.h"

static void assert_option(const char *name, const char *expected)
{
	char value[64];

	OK(rados_conf_get(cluster, name, value, sizeof(value)));
	ck_assert_str_eq(value, expected);
}

START_TEST(options_come_from_words_and_a_bad_one_changes_nothing)
{
	const char *words[] = { "program",    "--client-mount-timeout", "7",
				"--other",    "--ms_mode=crc",		"--",
				"--ms_mode=x" };
	const char *bad[] = { "--client_mount_timeout=9", "--ms_mode" }, *rest[7];

	configure();
	OK(rados_conf_parse_argv_remainder(cluster, 7, words, rest));
	ck_assert(rest[0] == words[0] && rest[1] == words[3] && rest[3] == words[6] && !rest[4]);
	FAILS(rados_conf_parse_argv(cluster, 2, bad), EINVAL);
	FAILS(rados_conf_set(cluster, "no such option", "1"), ENOENT);
	FAILS(rados_conf_read_file(cluster, "/nonexistent/tenure.conf"), ENOENT);
	assert_option("client mount timeout", "7");
	assert_option("ms_mode", "crc");
	rados_shutdown(cluster);
}
END_TEST

START_TEST(a_handle_is_of_no_use_until_it_connects_and_connects_once)
{
	char fsid[37];

	configure();
	FAILS(rados_ioctx_create(cluster, "data", &io), ENOTCONN);
	FAILS(rados_pool_create(cluster, own_name), ENOTCONN);
	OK(rados_connect(cluster));
	FAILS(rados_connect(cluster), EISCONN);
	FAILS(rados_cluster_fsid(cluster, fsid, 36), ERANGE);
	ck_assert_int_eq(rados_cluster_fsid(cluster, fsid, 37), 36);
	assert_option("fsid", fsid);
	rados_shutdown(cluster);
}
END_TEST

START_TEST(a_monitor_that_says_nothing_gives_a_timeout_and_the_handle_can_try_again)
{
	struct sockaddr_in addr = { .sin_family = AF_INET,
				    .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t length = sizeof(addr);
	int mute = socket(AF_INET, SOCK_STREAM, 0);
	char host[32], real[1024];

	OK(bind(mute, (struct sockaddr *)&addr, length));
	OK(listen(mute, 8));
	OK(getsockname(mute, (struct sockaddr *)&addr, &length));
	snprintf(host, sizeof(host), "127.0.0.1:%d", ntohs(addr.sin_port));
	configure();
	OK(rados_conf_get(cluster, "mon_host", real, sizeof(real)));
	OK(rados_conf_set(cluster, "mon_host", host));
	OK(rados_conf_set(cluster, "client_mount_timeout", "0.1"));
	FAILS(rados_connect(cluster), ETIMEDOUT);
	OK(rados_conf_set(cluster, "mon_host", real));
	OK(rados_conf_set(cluster, "client_mount_timeout", "0"));
	OK(rados_connect(cluster));
	rados_shutdown(cluster);
}
END_TEST

START_TEST(a_wrong_key_or_cluster_is_refused_without_waiting_for_the_timeout)
{
	static const char keys[] =
		"[client.admin]\nkey = AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=\n";
	char keyring[] = "/tmp/tenure-keyring-XXXXXX", real[1024];
	int fd = mkstemp(keyring);

	ck_assert_int_eq(write(fd, keys, strlen(keys)), strlen(keys));
	configure();
	OK(rados_conf_set(cluster, "client_mount_timeout", "0"));
	OK(rados_conf_get(cluster, "keyring", real, sizeof(real)));
	OK(rados_conf_set(cluster, "keyring", keyring));
	FAILS(rados_connect(cluster), EACCES);
	unlink(keyring);
	OK(rados_conf_set(cluster, "keyring", real));
	OK(rados_conf_set(cluster, "fsid", "11111111-2222-3333-4444-555555555555"));
	FAILS(rados_connect(cluster), EACCES);
	rados_shutdown(cluster);
}
END_TEST

START_TEST(a_pool_is_made_found_used_and_deleted)
{
	char names[4096], name[32];
	rados_ioctx_t own;

	begin();
	OK(rados_pool_create(cluster, own_name));
	FAILS(rados_pool_create(cluster, own_name), EEXIST);

	int64_t id = rados_pool_lookup(cluster, own_name);
	int needed = rados_pool_list(cluster, names, sizeof(names));

	ck_assert_int_eq(rados_pool_list(cluster, NULL, 0), needed);
	ck_assert_str_eq(names + needed - 2 - strlen(own_name), own_name);
	ck_assert_int_eq(rados_pool_reverse_lookup(cluster, id, name, sizeof(name)),
			 strlen(own_name));
	FAILS(rados_pool_reverse_lookup(cluster, id + ((int64_t)1 << 32), name, sizeof(name)),
	      ENOENT);
	OK(rados_ioctx_create2(cluster, id, &own));
	OK(rados_write(own, "object", "x", 1, 0));
	OK(rados_pool_delete(cluster, own_name));
	FAILS(rados_write(own, "object", "x", 1, 0), ENOENT);
	FAILS(rados_pool_lookup(cluster, own_name), ENOENT);
	rados_ioctx_destroy(own);
	end();
}
END_TEST

START_TEST(commands_give_json_or_a_reason)
{
	const char *query = "{\"prefix\": \"query\"}";
	struct rados_cluster_stat_t stat;
	size_t length, status_length;
	char *output, *status;

	begin();
	OK(rados_cluster_stat(cluster, &stat));
	ck_assert(stat.kb > 0 && stat.kb_avail <= stat.kb);
	FAILS(rados_mon_command(cluster, &query, 1, NULL, 0, &output, &length, &status,
				&status_length),
	      EINVAL);
	ck_assert(!output && !length && strlen(status) == status_length);
	rados_buffer_free(status);
	OK(rados_pg_command(cluster, "1.0", &query, 1, NULL, 0, &output, &length, NULL, NULL));
	ck_assert_ptr_nonnull(strstr(output, "readable_until"));
	rados_buffer_free(output);
	FAILS(rados_pg_command(cluster, "1.ffff", &query, 1, NULL, 0, NULL, NULL, NULL, NULL),
	      ENOENT);
	FAILS(rados_pg_command(cluster, "999.0", &query, 1, NULL, 0, NULL, NULL, NULL, NULL),
	      ENOENT);
	FAILS(rados_pg_command(cluster, "1.", &query, 1, NULL, 0, NULL, NULL, NULL, NULL), EINVAL);
	end();
}
END_TEST

static int count_entries(const char *folder)
{
	DIR *entries = opendir(folder);
	int count = 0;

	ck_assert_ptr_nonnull(entries);
	while (readdir(entries))
		count++;
	closedir(entries);
	return count;
}

START_TEST(threads_start_at_the_connect_take_no_signals_and_leave_nothing_open)
{
	int threads = count_entries("/proc/self/task"), files = count_entries("/proc/self/fd");
	sigset_t wanted;

	configure();
	ck_assert_int_eq(count_entries("/proc/self/task"), threads);
	rados_shutdown(cluster);
	begin();
	OK(rados_write(io, "object", "x", 1, 0));

	/* It would end the process if a thread that was started before this could take it. */
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR2);
	OK(pthread_sigmask(SIG_BLOCK, &wanted, NULL));
	OK(kill(getpid(), SIGUSR2));
	ck_assert_int_eq(sigwaitinfo(&wanted, NULL), SIGUSR2);
	end();
	ck_assert_int_eq(count_entries("/proc/self/fd"), files);
}
END_TEST

static bool child_gets_errors(rados_completion_t pending)
{
	bool right = rados_write(io, "object", "x", 1, 0) == -ENOTCONN &&
		     rados_wait_for_latest_osdmap(cluster) == -ENOTCONN &&
		     rados_aio_flush(io) == -ENOTCONN &&
		     rados_aio_wait_for_complete(pending) == -ENOTCONN;

	end();
	return right;
}

START_TEST(a_forked_child_gets_errors_and_leaves_the_parent_unharmed)
{
	rados_completion_t pending = completion_with(NULL, NULL);
	int status;

	begin();
	enter_stalled_pool();
	OK(rados_aio_write_full(io, "object", pending, "parent", 6));

	pid_t child = fork();

	if (!child)
		_exit(!child_gets_errors(pending));
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	OK(status);
	end_the_stall();
	OK(outcome(pending));
	assert_holds("object", "parent");
	end();
}
END_TEST

UNIT_MAIN(options_come_from_words_and_a_bad_one_changes_nothing,
	  a_handle_is_of_no_use_until_it_connects_and_connects_once,
	  a_monitor_that_says_nothing_gives_a_timeout_and_the_handle_can_try_again,
	  a_wrong_key_or_cluster_is_refused_without_waiting_for_the_timeout,
	  a_pool_is_made_found_used_and_deleted, commands_give_json_or_a_reason,
	  threads_start_at_the_connect_take_no_signals_and_leave_nothing_open,
	  a_forked_child_gets_errors_and_leaves_the_parent_unharmed)
