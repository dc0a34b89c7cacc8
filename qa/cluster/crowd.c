/* Many clients in one process, each with connections of its own. For crowd.py. */
#include <errno.h>
#include <pthread.h>
#include <rados/librados.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum {
	NAME_SIZE = 32,
	GREETINGS = 24 /* objects enough to have every OSD of a small cluster as a primary */
};

struct member {
	rados_t cluster;
	rados_ioctx_t io;
	pthread_t thread;
	char object[NAME_SIZE];
	char *data;
	size_t length;
};

static void check(long result, const char *what)
{
	if (result >= 0)
		return;
	fprintf(stderr, "crowd: cannot %s: %s\n", what, strerror((int)-result));
	exit(1);
}

static void join(struct member *member, const char *conf, const char *pool)
{
	rados_completion_t answers[GREETINGS];
	char name[NAME_SIZE];

	check(rados_create(&member->cluster, NULL), "start");
	check(rados_conf_read_file(member->cluster, conf), "read the configuration");
	check(rados_connect(member->cluster), "connect");
	check(rados_ioctx_create(member->cluster, pool, &member->io), "open the pool");
	for (int i = 0; i < GREETINGS; i++) {
		snprintf(name, sizeof(name), "absent.%d", i);
		check(rados_aio_create_completion2(NULL, NULL, &answers[i]), "stat");
		check(rados_aio_stat(member->io, name, answers[i], NULL, NULL), "stat");
	}
	for (int i = 0; i < GREETINGS; i++) {
		rados_aio_wait_for_complete(answers[i]);

		int err = rados_aio_get_return_value(answers[i]);

		check(err == -ENOENT ? 0 : err, "stat");
		rados_aio_release(answers[i]);
	}
	puts("joined");
	fflush(stdout);
}

static void *write_object(void *context)
{
	const struct member *member = context;

	check(rados_write_full(member->io, member->object, member->data, member->length), "write");
	return NULL;
}

static void *read_object(void *context)
{
	const struct member *member = context;
	char *seen = malloc(member->length);

	check(seen ? 0 : -ENOMEM, "read");

	int length = rados_read(member->io, member->object, seen, member->length, 0);

	check(length, "read");
	if ((size_t)length != member->length || memcmp(seen, member->data, length) != 0)
		check(-EILSEQ, "read back what was written");
	free(seen);
	return NULL;
}

/* Says that a stage is over, and waits for a line. */
static void end_stage(const char *stage)
{
	puts(stage);
	fflush(stdout);
	getchar();
}

static void all_at_once(struct member *members, long count, void *(*act)(void *member))
{
	for (long i = 0; i < count; i++)
		check(-pthread_create(&members[i].thread, NULL, act, &members[i]),
		      "start a thread");
	for (long i = 0; i < count; i++)
		pthread_join(members[i].thread, NULL);
}

int main(int argc, char **argv)
{
	long count = argc == 5 ? strtol(argv[3], NULL, 10) : 0;
	struct rlimit files;

	if (count <= 0) {
		fprintf(stderr, "Usage: crowd CONF POOL CLIENTS BYTES\n");
		return 2;
	}

	size_t length = strtoul(argv[4], NULL, 10);
	struct member *members = calloc(count, sizeof(*members));
	char *data = malloc(length + count);

	check(members && data ? 0 : -ENOMEM, "start");
	getrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	for (size_t i = 0; i < length + count; i++)
		data[i] = (char)(i % 251 + i / 65521);
	for (long i = 0; i < count; i++) {
		members[i] = (struct member){ .data = data + i, .length = length };
		snprintf(members[i].object, NAME_SIZE, "crowd.%zu.%ld", length, i);
		join(&members[i], argv[1], argv[2]);
	}
	end_stage("connected");
	if (length) {
		all_at_once(members, count, write_object);
		end_stage("written");
		all_at_once(members, count, read_object);
		end_stage("read");
	}
	for (long i = 0; i < count; i++) {
		rados_ioctx_destroy(members[i].io);
		rados_shutdown(members[i].cluster);
	}
	free(members);
	free(data);
	return 0;
}
