/* Fills a pool with objects or one object with omap keys, or counts either. For qa/bench/scale. */
#include <errno.h>
#include <rados/librados.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	BATCH = 500,
	NAME_SIZE = 32
};

static void check(long result, const char *what)
{
	if (result >= 0)
		return;
	fprintf(stderr, "bulk: cannot %s: %s\n", what, strerror((int)-result));
	exit(1);
}

static long create_objects(rados_ioctx_t io, long count)
{
	rados_completion_t ring[BATCH];
	char name[NAME_SIZE];

	for (long i = 0; i < count + BATCH; i++) {
		rados_completion_t *done = &ring[i % BATCH];

		if (i >= BATCH) {
			rados_aio_wait_for_complete(*done);
			check(rados_aio_get_return_value(*done), "write");
			rados_aio_release(*done);
		}
		if (i < count) {
			snprintf(name, sizeof(name), "object.%ld", i);
			check(rados_aio_create_completion2(NULL, NULL, done), "write");
			check(rados_aio_write_full(io, name, *done, "", 0), "write");
		}
	}
	return count;
}

static long list_objects(rados_ioctx_t io)
{
	rados_list_ctx_t list;
	const char *name;
	long count = 0;
	int err;

	check(rados_nobjects_list_open(io, &list), "list");
	while (!(err = rados_nobjects_list_next(list, &name, NULL, NULL)))
		count++;
	check(err == -ENOENT ? 0 : err, "list");
	rados_nobjects_list_close(list);
	return count;
}

static long set_keys(rados_ioctx_t io, long count)
{
	static char texts[BATCH][NAME_SIZE];
	const char *keys[BATCH];
	size_t lengths[BATCH];

	for (long done = 0; done < count;) {
		rados_write_op_t op = rados_create_write_op();
		size_t batch = 0;

		for (; batch < BATCH && done < count; batch++, done++) {
			lengths[batch] = snprintf(texts[batch], NAME_SIZE, "key.%ld", done);
			keys[batch] = texts[batch];
		}
		rados_write_op_omap_set(op, keys, keys, lengths, batch);
		check(rados_write_op_operate(op, io, "index", NULL, 0), "set keys");
		rados_release_write_op(op);
	}
	return count;
}

static long page_keys(rados_ioctx_t io)
{
	char after[NAME_SIZE] = "", *key, *value;
	unsigned char more = 1;
	size_t length;
	long count = 0;

	while (more) {
		rados_read_op_t op = rados_create_read_op();
		rados_omap_iter_t page;

		rados_read_op_omap_get_vals2(op, after, "", 1024, &page, &more, NULL);
		check(rados_read_op_operate(op, io, "index", 0), "read keys");
		for (; rados_omap_get_next(page, &key, &value, &length) == 0 && key; count++)
			snprintf(after, sizeof(after), "%s", key);
		rados_omap_get_end(page);
		rados_release_read_op(op);
	}
	return count;
}

int main(int argc, char **argv)
{
	long count = argc == 5 ? strtol(argv[4], NULL, 10) : 0;
	rados_ioctx_t io;
	rados_t cluster;

	if (argc != 4 && argc != 5) {
		fprintf(stderr, "Usage: bulk CONF POOL objects|keys [NUMBER TO CREATE]\n");
		return 2;
	}
	check(rados_create(&cluster, NULL), "start");
	check(rados_conf_read_file(cluster, argv[1]), "read the configuration");
	check(rados_connect(cluster), "connect");
	check(rados_ioctx_create(cluster, argv[2], &io), "open the pool");
	if (strcmp(argv[3], "keys") == 0)
		count = count ? set_keys(io, count) : page_keys(io);
	else
		count = count ? create_objects(io, count) : list_objects(io);
	printf("%ld\n", count);
	fflush(stdout);
	getchar(); /* so that its memory can be read */
	rados_ioctx_destroy(io);
	rados_shutdown(cluster);
	return 0;
}
