/*
 * A client that stays connected, for tests of what one with an old map is told.
 *
 *	reader CONF POOL [OPTION VALUE]...
 *
 * For each object named on a line of standard input, it prints "sent" once the read is on its way,
 * and then "data CONTENTS" or "error ERRNO". A line "NAME LOCATOR" instead creates an empty
 * object with that locator, which the tool cannot do.
 */
#include <rados/librados.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require(int result, const char *what)
{
	if (result >= 0)
		return;
	fprintf(stderr, "reader: %s: %s\n", what, strerror(-result));
	exit(EXIT_FAILURE);
}

static void read_object(rados_ioctx_t pool, const char *name)
{
	rados_completion_t completion;
	char data[256];
	int result;

	require(rados_aio_create_completion2(NULL, NULL, &completion), "completion");
	require(rados_aio_read(pool, name, completion, data, sizeof(data), 0), name);
	printf("sent\n");
	rados_aio_wait_for_complete(completion);
	result = rados_aio_get_return_value(completion);
	rados_aio_release(completion);
	if (result < 0)
		printf("error %d\n", -result);
	else
		printf("data %.*s\n", result, data);
}

int main(int argc, char **argv)
{
	rados_ioctx_t pool;
	rados_t cluster;
	char name[256];

	if (argc < 3 || argc % 2 == 0) {
		fprintf(stderr, "usage: reader CONF POOL [OPTION VALUE]...\n");
		return 2;
	}
	setlinebuf(stdout);
	require(rados_create(&cluster, NULL), "create");
	require(rados_conf_read_file(cluster, argv[1]), argv[1]);
	for (int i = 3; i < argc; i += 2)
		require(rados_conf_set(cluster, argv[i], argv[i + 1]), argv[i]);
	require(rados_connect(cluster), "connect");
	require(rados_ioctx_create(cluster, argv[2], &pool), argv[2]);
	while (fgets(name, sizeof(name), stdin)) {
		name[strcspn(name, "\n")] = '\0';
		char *locator = strchr(name, ' ');

		if (locator)
			*locator++ = '\0';
		rados_ioctx_locator_set_key(pool, locator);
		if (locator)
			require(rados_write_full(pool, name, "", 0), name);
		else
			read_object(pool, name);
	}
	rados_ioctx_destroy(pool);
	rados_shutdown(cluster);
	return 0;
}
