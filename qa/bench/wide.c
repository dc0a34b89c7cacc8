/*
 * Times the calls that opbench leaves out, through the librados C API, so that it also builds
 * against Ceph's library: cc -O2 -pthread wide.c -lrados
 *
 *	wide CONF POOL SECONDS [ROW]...
 *
 * Prints each row's calls a second from one thread and from sixteen. The pool must be new.
 */
#include <pthread.h>
#include <rados/librados.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
	MOST_THREADS = 16,
	SMALL_OBJECTS = 2000,
	SMALL_BYTES = 1500,
	OMAP_KEYS = 5000,
	PAGE_KEYS = 100,
	LARGEST_BYTES = 64 << 20
};

struct worker {
	pthread_t thread;
	const struct row *row;
	rados_ioctx_t io;
	char own[32]; /* an object that no other thread uses */
	char *buffer;
	unsigned long calls;
};

struct row {
	const char *name;
	int (*call)(struct worker *worker, unsigned long number);
	size_t bytes;
};

struct name {
	char text[32];
};

static const char *conf;
static char noise[LARGEST_BYTES];
static double deadline;
static atomic_ulong calls_begun;
static rados_snap_t snapshot;

static void check(int result, const char *what)
{
	if (result >= 0)
		return;
	fprintf(stderr, "wide: %s: %s\n", what, strerror(-result));
	exit(EXIT_FAILURE);
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Scattered over `count` names. */
static struct name name_of(const char *kind, unsigned long number, unsigned long count)
{
	struct name name;

	snprintf(name.text, sizeof(name.text), "%s.%08lu", kind, number * 7919 % count);
	return name;
}

static struct name small_object(unsigned long number)
{
	return name_of("small", number, SMALL_OBJECTS);
}

static int operate_write(struct worker *worker, rados_write_op_t op, const char *object)
{
	int result = rados_write_op_operate(op, worker->io, object, NULL, 0);

	rados_release_write_op(op);
	return result;
}

static int read_omap(struct worker *worker, rados_read_op_t op, rados_omap_iter_t *entries)
{
	int result = rados_read_op_operate(op, worker->io, "index", 0);

	rados_omap_get_end(*entries);
	rados_release_read_op(op);
	return result;
}

static int stat_object(struct worker *worker, unsigned long number)
{
	uint64_t size;

	return rados_stat(worker->io, small_object(number).text, &size, NULL);
}

static int get_xattr(struct worker *worker, unsigned long number)
{
	return rados_getxattr(worker->io, small_object(number).text, "tag", worker->buffer, 64);
}

static int set_xattr(struct worker *worker, unsigned long number)
{
	return rados_setxattr(worker->io, small_object(number).text, "note", noise, 37);
}

static int create_and_remove(struct worker *worker, unsigned long number)
{
	struct name name = name_of("brief", number, 1 << 30);
	int result = rados_write_full(worker->io, name.text, noise, 1);

	return result < 0 ? result : rados_remove(worker->io, name.text);
}

static int get_key(struct worker *worker, unsigned long number)
{
	struct name key = name_of("key", number, OMAP_KEYS);
	rados_read_op_t op = rados_create_read_op();
	rados_omap_iter_t entries;

	rados_read_op_omap_get_vals_by_keys(op, (const char *[]){ key.text }, 1, &entries, NULL);
	return read_omap(worker, op, &entries);
}

static int scan_keys(struct worker *worker, unsigned long number)
{
	rados_read_op_t op = rados_create_read_op();
	rados_omap_iter_t entries;

	rados_read_op_omap_get_vals2(op, name_of("key", number, OMAP_KEYS).text, "", PAGE_KEYS,
				     &entries, NULL, NULL);
	return read_omap(worker, op, &entries);
}

static int list_pool(struct worker *worker, unsigned long number)
{
	rados_list_ctx_t list;
	const char *name;
	int result = rados_nobjects_list_open(worker->io, &list);

	if (result < 0)
		return result;
	for (number = 0; rados_nobjects_list_next(list, &name, NULL, NULL) == 0;)
		number++;
	rados_nobjects_list_close(list);
	return number < SMALL_OBJECTS ? -1 : 0;
}

static int compound(struct worker *worker, unsigned long number)
{
	rados_write_op_t op = rados_create_write_op();

	rados_write_op_cmpxattr(op, "tag", LIBRADOS_CMPXATTR_OP_EQ, "value", 5);
	rados_write_op_write(op, noise, 333, 17);
	rados_write_op_omap_set(op, (const char *[]){ "k" }, (const char *[]){ noise },
				(size_t[]){ 50 }, 1);
	return operate_write(worker, op, small_object(number).text);
}

static int lock_and_unlock(struct worker *worker, unsigned long number)
{
	int result = rados_lock_exclusive(worker->io, worker->own, "lock", "cookie", "", NULL, 0);

	(void)number;
	return result < 0 ? result : rados_unlock(worker->io, worker->own, "lock", "cookie");
}

static void acknowledge(void *io, uint64_t id, uint64_t cookie, uint64_t notifier, void *payload,
			size_t length)
{
	(void)notifier, (void)payload, (void)length;
	rados_notify_ack(io, "watched", id, cookie, NULL, 0);
}

static int notify(struct worker *worker, unsigned long number)
{
	(void)number;
	return rados_notify2(worker->io, "watched", "news", 4, 30000, NULL, NULL);
}

static int append_to_one(struct worker *worker, unsigned long number)
{
	(void)number;
	return rados_append(worker->io, "shared", noise, 97);
}

static int write_own(struct worker *worker, unsigned long number)
{
	return rados_write(worker->io, worker->own, noise, worker->row->bytes, number % 3 * 1001);
}

static int read_large(struct worker *worker, unsigned long number)
{
	return rados_read(worker->io, "large", worker->buffer, worker->row->bytes,
			  number * 104729 % (LARGEST_BYTES - worker->row->bytes + 1));
}

static int connect_anew(struct worker *worker, unsigned long number)
{
	rados_t cluster;

	(void)worker, (void)number;
	check(rados_create(&cluster, NULL), "create");
	check(rados_conf_read_file(cluster, conf), conf);

	int result = rados_connect(cluster);

	rados_shutdown(cluster);
	return result;
}

/* Of one pass over the objects, each write is the first since the snapshot. */
static int write_and_roll_back(struct worker *worker, unsigned long number)
{
	struct name name = small_object(number);
	int result = rados_ioctx_selfmanaged_snap_set_write_ctx(worker->io, snapshot, &snapshot, 1);

	if (result >= 0)
		result = rados_write(worker->io, name.text, noise, 100, 0);
	return result < 0 ? result
			  : rados_ioctx_selfmanaged_snap_rollback(worker->io, name.text, snapshot);
}

static const struct row rows[] = {
	{ "stat", stat_object, 0 },
	{ "get-xattr", get_xattr, 0 },
	{ "set-xattr", set_xattr, 0 },
	{ "create-remove", create_and_remove, 0 },
	{ "omap-get", get_key, 0 },
	{ "omap-scan", scan_keys, 0 },
	{ "list", list_pool, 0 },
	{ "compound", compound, 0 },
	{ "lock-unlock", lock_and_unlock, 0 },
	{ "notify", notify, 0 },
	{ "append-to-one", append_to_one, 0 },
	{ "write-1", write_own, 1 },
	{ "write-37k", write_own, 37777 },
	{ "write-700k", write_own, 700001 },
	{ "write-11m", write_own, 11000003 },
	{ "read-1", read_large, 1 },
	{ "read-37k", read_large, 37777 },
	{ "read-700k", read_large, 700001 },
	{ "read-64m", read_large, LARGEST_BYTES },
	{ "connect", connect_anew, 0 },
	{ "snapshot-rollback", write_and_roll_back, 0 },
};

static void *work(void *argument)
{
	struct worker *worker = argument;

	for (worker->calls = 0; !worker->calls || now() < deadline; worker->calls++)
		check(worker->row->call(worker, calls_begun++), worker->row->name);
	return NULL;
}

static double measure(struct worker *workers, int count, const struct row *row, double seconds)
{
	double began = now(), calls = 0;

	deadline = began + seconds;
	for (int i = 0; i < count; i++) {
		workers[i].row = row;
		check(-pthread_create(&workers[i].thread, NULL, work, &workers[i]), "a thread");
	}
	for (int i = 0; i < count; i++) {
		pthread_join(workers[i].thread, NULL);
		calls += (double)workers[i].calls;
	}
	return calls / (now() - began);
}

static void fill(struct worker *worker)
{
	rados_write_op_t op;
	uint64_t cookie;

	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = (char)(i * 2654435761U >> 13);
	for (unsigned long i = 0; i < SMALL_OBJECTS; i++) {
		op = rados_create_write_op();
		rados_write_op_write_full(op, noise, SMALL_BYTES);
		rados_write_op_setxattr(op, "tag", "value", 5);
		check(operate_write(worker, op, small_object(i).text), "filling");
	}
	op = rados_create_write_op();
	for (unsigned long i = 0; i < OMAP_KEYS; i += PAGE_KEYS) {
		struct name names[PAGE_KEYS];
		const char *keys[PAGE_KEYS], *values[PAGE_KEYS];
		size_t lengths[PAGE_KEYS];

		for (unsigned long j = 0; j < PAGE_KEYS; j++) {
			names[j] = name_of("key", i + j, OMAP_KEYS);
			keys[j] = names[j].text, values[j] = noise, lengths[j] = 100;
		}
		rados_write_op_omap_set(op, keys, values, lengths, PAGE_KEYS);
	}
	check(operate_write(worker, op, "index"), "filling");
	check(rados_write_full(worker->io, "large", noise, LARGEST_BYTES), "filling");
	check(rados_write_full(worker->io, "watched", "", 0), "filling");
	check(rados_watch2(worker->io, "watched", &cookie, acknowledge, NULL, worker->io), "watch");
	check(rados_ioctx_selfmanaged_snap_create(worker->io, &snapshot), "snapshot");
}

static bool is_wanted(const struct row *row, char **names)
{
	bool wanted = !*names;

	for (; *names; names++)
		wanted |= strcmp(*names, row->name) == 0;
	return wanted;
}

int main(int argc, char **argv)
{
	static struct worker workers[MOST_THREADS];
	rados_t cluster;

	if (argc < 4) {
		fputs("usage: wide CONF POOL SECONDS [ROW]...\n", stderr);
		return 2;
	}
	conf = argv[1];
	check(rados_create(&cluster, NULL), "create");
	check(rados_conf_read_file(cluster, conf), conf);
	check(rados_connect(cluster), "connect");
	for (int i = 0; i < MOST_THREADS; i++) {
		check(rados_ioctx_create(cluster, argv[2], &workers[i].io), argv[2]);
		snprintf(workers[i].own, sizeof(workers[i].own), "own.%d", i);
		workers[i].buffer = malloc(LARGEST_BYTES);
		check(workers[i].buffer ? 0 : -1, "memory");
	}
	fill(workers);
	for (const struct row *row = rows; row < rows + sizeof(rows) / sizeof(*rows); row++) {
		if (!is_wanted(row, argv + 4))
			continue;

		double alone = measure(workers, 1, row, strtod(argv[3], NULL));

		printf("%-18s %9.1f %9.1f\n", row->name, alone,
		       measure(workers, MOST_THREADS, row, strtod(argv[3], NULL)));
		fflush(stdout);
	}
	rados_shutdown(cluster);
	return 0;
}
