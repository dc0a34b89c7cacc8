/*
 * bell POOL OBJECT watch:        says its address, then each notify's text, or its watch's error.
 * bell POOL OBJECT notify TEXT MILLISECONDS: says how many acknowledged, and how many were late.
 */
#include <rados/librados.h>
#include <stdio.h>
#include <stdlib.h>

static rados_ioctx_t io;

static void check(int result, const char *what)
{
	if (result >= 0)
		return;
	fprintf(stderr, "bell: cannot %s: %s\n", what, strerror(-result));
	exit(EXIT_FAILURE);
}

static void on_notify(void *object, uint64_t id, uint64_t cookie, uint64_t notifier, void *text,
		      size_t length)
{
	(void)notifier;
	printf("%.*s\n", (int)length, (char *)text);
	check(rados_notify_ack(io, object, id, cookie, NULL, 0), "acknowledge");
}

static void on_error(void *object, uint64_t cookie, int error)
{
	(void)object;
	(void)cookie;
	printf("%s\n", strerrorname_np(-error));
}

static void watch(rados_t cluster, char *object)
{
	uint64_t cookie;
	char *address;

	check(rados_watch2(io, object, &cookie, on_notify, on_error, object), "watch");
	check(rados_getaddrs(cluster, &address), "find its address");
	printf("%s\n", address);
	rados_buffer_free(address);
	getchar();
}

static void notify(const char *object, const char *text, uint64_t timeout_ms)
{
	struct notify_ack_t *acks;
	struct notify_timeout_t *late;
	size_t length, ack_count, late_count;
	char *outcome;
	int result =
		rados_notify2(io, object, text, (int)strlen(text), timeout_ms, &outcome, &length);

	check(outcome ? rados_decode_notify_response(outcome, length, &acks, &ack_count, &late,
						     &late_count)
		      : result,
	      "notify");
	if (!outcome)
		return;
	printf("%zu %zu\n", ack_count, late_count);
	rados_free_notify_response(acks, ack_count, late);
	rados_buffer_free(outcome);
}

int main(int argc, char **argv)
{
	rados_t cluster;

	if (argc != 4 && argc != 6)
		return 2;
	setlinebuf(stdout);
	check(rados_create(&cluster, NULL), "make a handle");
	check(rados_conf_read_file(cluster, NULL), "read the configuration");
	check(rados_connect(cluster), "connect");
	check(rados_ioctx_create(cluster, argv[1], &io), "open the pool");
	if (argc == 4)
		watch(cluster, argv[2]);
	else
		notify(argv[2], argv[4], strtoull(argv[5], NULL, 10));
	rados_watch_flush(cluster);
	rados_shutdown(cluster);
	rados_ioctx_destroy(io);
	return 0;
}
