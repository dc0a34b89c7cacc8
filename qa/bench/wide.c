/*
 * Times the calls that opbench leaves out, on any librados, for qa/bench/wide.
 *
 *	wide CONF POOL fill
 *	wide CONF POOL SECONDS PATTERN...
 *
 * For each row c/CALL/WAY that a pattern matches, it prints the name, the calls a second, and
 * whether the operation is small or large.
 */
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <pthread.h>
#include <rados/librados.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

enum {
	MOST_IN_FLIGHT = 32,
	MOST_SNAPSHOTS = 4096,
	SMALL_OBJECTS = 4000,
	SMALL_BYTES = 1500,
	ROUND_OBJECTS = 320,
	OMAP_KEYS = 20000,
	PAGE_KEYS = 100,
	MOST_WANTED_KEYS = 500,
	VALUE_BYTES = 100,
	MOST_SMALL_BYTES = 4096,
	LARGEST_BYTES = 64 << 20,
	NOT_SMALL = LARGEST_BYTES /* for the calls that cover a whole pool or cluster */
};

/* The place of one call in flight. Without a completion the call is synchronous. */
struct slot {
	rados_completion_t completion;
	rados_write_op_t write_op;
	rados_read_op_t read_op;
	rados_omap_iter_t entries;
	const char *expected; /* what must come into the buffer */
	size_t expected_size; /* in bytes, or in entries */
	char *buffer;
	size_t bytes;
	uint64_t size;
	char own[32]; /* an object that no other slot uses */
};

struct row {
	const char *name;
	int (*call)(struct slot *slot, unsigned long number);
	size_t bytes;
	bool has_aio;
	unsigned long (*prepare)(void); /* untimed; returns for how many calls that serves */
};

struct way {
	const char *name;
	int threads;
	int depth; /* of each thread; 0 for synchronous calls */
};

struct worker {
	pthread_t thread;
	struct job *job;
	struct slot *slots;
};

struct job {
	const struct row *row;
	const struct way *way;
	double deadline;
	unsigned long most;
	atomic_ulong begun, finished;
};

struct name {
	char text[32];
};

static const struct way ways[] = {
	{ "sync-1", 1, 0 }, { "sync-16", 16, 0 }, { "aio-1", 1, 32 }, { "aio-16", 16, 2 }
};
static const char *conf, *pool;
static rados_ioctx_t io;
static char noise[LARGEST_BYTES];
static rados_snap_t snapshots[MOST_SNAPSHOTS], *newest = snapshots + MOST_SNAPSHOTS;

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

static void finish(struct slot *slot, int result, const char *what)
{
	bool right = true;

	check(result, what);
	if (slot->expected) {
		size_t last = slot->expected_size - 1;

		right = (slot->read_op ? slot->size : (size_t)result) == slot->expected_size &&
			*slot->buffer == *slot->expected &&
			slot->buffer[last] == slot->expected[last];
	} else if (slot->read_op) {
		right = rados_omap_iter_size(slot->entries) == slot->expected_size;
		rados_omap_get_end(slot->entries);
	}
	if (slot->read_op)
		rados_release_read_op(slot->read_op);
	if (slot->write_op)
		rados_release_write_op(slot->write_op);
	check(right ? 0 : -EBADMSG, what);
	slot->expected = NULL, slot->read_op = NULL, slot->write_op = NULL;
}

static void await(struct slot *slot, const char *what)
{
	if (!slot->completion)
		return;
	rados_aio_wait_for_complete(slot->completion);
	finish(slot, rados_aio_get_return_value(slot->completion), what);
	rados_aio_release(slot->completion);
	slot->completion = NULL;
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct job *job = worker->job;
	const struct row *row = job->row;
	int depth = job->way->depth;

	for (unsigned long turn = 0, number; !turn || now() < job->deadline; turn++) {
		struct slot *slot = &worker->slots[depth ? turn % depth : 0];

		await(slot, row->name);
		if ((number = job->begun++) >= job->most)
			break;
		if (depth) {
			check(rados_aio_create_completion2(NULL, NULL, &slot->completion), "aio");
			check(row->call(slot, number), row->name);
		} else {
			finish(slot, row->call(slot, number), row->name);
		}
		job->finished++;
	}
	for (int i = 0; i < depth; i++)
		await(&worker->slots[i], row->name);
	return NULL;
}

/* Until the time or the count is used up. Returns the calls made. */
static unsigned long run(const struct row *row, const struct way *way, double seconds,
			 unsigned long most)
{
	static struct slot slots[MOST_IN_FLIGHT];
	struct worker workers[MOST_IN_FLIGHT];
	struct job job = { row, way, now() + seconds, most, 0, 0 };

	for (int i = 0; i < MOST_IN_FLIGHT; i++) {
		snprintf(slots[i].own, sizeof(slots[i].own), "own.%d", i);
		slots[i].bytes = row->bytes;
		slots[i].buffer = slots[i].buffer ? slots[i].buffer : malloc(LARGEST_BYTES);
		check(slots[i].buffer ? 0 : -ENOMEM, "buffers");
	}
	for (int i = 0; i < way->threads; i++) {
		workers[i].job = &job;
		workers[i].slots = &slots[i * MOST_IN_FLIGHT / way->threads];
		check(-pthread_create(&workers[i].thread, NULL, work, &workers[i]), "a thread");
	}
	for (int i = 0; i < way->threads; i++)
		pthread_join(workers[i].thread, NULL);
	return job.finished;
}

static unsigned long for_each(int (*call)(struct slot *, unsigned long), unsigned long count)
{
	return run(&(struct row){ .name = "preparing", .call = call }, &ways[2], 1e9, count);
}

/* rados_NAME or rados_aio_NAME. */
#define CALL(slot, name, object, ...)                                                       \
	((slot)->completion ? rados_aio_##name(io, object, (slot)->completion, __VA_ARGS__) \
			    : rados_##name(io, object, __VA_ARGS__))

static int operate_write(struct slot *slot, const char *object)
{
	return slot->completion ? rados_aio_write_op_operate(slot->write_op, io, slot->completion,
							     object, NULL, 0)
				: rados_write_op_operate(slot->write_op, io, object, NULL, 0);
}

static int operate_read(struct slot *slot, const char *object, size_t expected_size)
{
	slot->expected_size = expected_size;
	return slot->completion
		       ? rados_aio_read_op_operate(slot->read_op, io, slot->completion, object, 0)
		       : rados_read_op_operate(slot->read_op, io, object, 0);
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

static int stat_object(struct slot *slot, unsigned long number)
{
	return CALL(slot, stat, small_object(number).text, &slot->size, NULL);
}

static int get_xattr(struct slot *slot, unsigned long number)
{
	slot->expected = "value", slot->expected_size = 5;
	return CALL(slot, getxattr, small_object(number).text, "tag", slot->buffer, 64);
}

static int set_xattr(struct slot *slot, unsigned long number)
{
	return CALL(slot, setxattr, small_object(number).text, "note", noise + number % 999, 37);
}

static int create_brief(struct slot *slot, unsigned long number)
{
	return CALL(slot, write_full, name_of("brief", number, ROUND_OBJECTS).text, noise, 700);
}

static unsigned long create_round(void)
{
	return for_each(create_brief, ROUND_OBJECTS);
}

static int remove_brief(struct slot *slot, unsigned long number)
{
	struct name name = name_of("brief", number, ROUND_OBJECTS);

	return slot->completion ? rados_aio_remove(io, name.text, slot->completion)
				: rados_remove(io, name.text);
}

static int get_keys(struct slot *slot, unsigned long number)
{
	size_t count = slot->bytes / VALUE_BYTES;
	struct name names[MOST_WANTED_KEYS];
	const char *keys[MOST_WANTED_KEYS];

	for (size_t i = 0; i < count; i++) {
		names[i] = name_of("key", number * count + i, OMAP_KEYS);
		keys[i] = names[i].text;
	}
	slot->read_op = rados_create_read_op();
	rados_read_op_omap_get_vals_by_keys(slot->read_op, keys, count, &slot->entries, NULL);
	return operate_read(slot, "index", count);
}

static int scan_keys(struct slot *slot, unsigned long number)
{
	size_t count = slot->bytes / VALUE_BYTES;

	slot->read_op = rados_create_read_op();
	rados_read_op_omap_get_vals2(slot->read_op, name_of("key", number, OMAP_KEYS - count).text,
				     "", count, &slot->entries, NULL, NULL);
	return operate_read(slot, "index", count);
}

static int set_page(struct slot *slot, const char *object, unsigned long page)
{
	struct name names[PAGE_KEYS];
	const char *keys[PAGE_KEYS], *values[PAGE_KEYS];
	size_t lengths[PAGE_KEYS];

	for (unsigned long i = 0, key = page * PAGE_KEYS % OMAP_KEYS; i < PAGE_KEYS; i++, key++) {
		names[i] = name_of("key", key, OMAP_KEYS);
		keys[i] = names[i].text, values[i] = noise + key * VALUE_BYTES;
		lengths[i] = VALUE_BYTES;
	}
	slot->write_op = rados_create_write_op();
	rados_write_op_omap_set(slot->write_op, keys, values, lengths, PAGE_KEYS);
	return operate_write(slot, object);
}

static int set_keys(struct slot *slot, unsigned long number)
{
	return set_page(slot, slot->own, number);
}

static int list_pool(struct slot *slot, unsigned long number)
{
	rados_list_ctx_t list;
	const char *name;

	(void)slot;
	check(rados_nobjects_list_open(io, &list), "listing");
	for (number = 0; rados_nobjects_list_next(list, &name, NULL, NULL) == 0;)
		number++;
	rados_nobjects_list_close(list);
	return number < SMALL_OBJECTS ? -EBADMSG : 0;
}

static int compound(struct slot *slot, unsigned long number)
{
	slot->write_op = rados_create_write_op();
	rados_write_op_cmpxattr(slot->write_op, "tag", LIBRADOS_CMPXATTR_OP_EQ, "value", 5);
	rados_write_op_write(slot->write_op, noise, 333, 17);
	rados_write_op_omap_set(slot->write_op, (const char *[]){ "k" }, (const char *[]){ noise },
				(size_t[]){ 50 }, 1);
	return operate_write(slot, small_object(number).text);
}

static int lock_and_unlock(struct slot *slot, unsigned long number)
{
	(void)number;
	check(rados_lock_exclusive(io, slot->own, "lock", "cookie", "", NULL, 0), "locking");
	return rados_unlock(io, slot->own, "lock", "cookie");
}

static void acknowledge(void *argument, uint64_t id, uint64_t cookie, uint64_t notifier,
			void *payload, size_t length)
{
	(void)argument, (void)notifier, (void)payload, (void)length;
	rados_notify_ack(io, "watched", id, cookie, NULL, 0);
}

static int notify(struct slot *slot, unsigned long number)
{
	(void)number;
	return slot->completion ? rados_aio_notify(io, "watched", slot->completion, "news", 4,
						   30000, NULL, NULL)
				: rados_notify2(io, "watched", "news", 4, 30000, NULL, NULL);
}

static int watch_and_unwatch(struct slot *slot, unsigned long number)
{
	uint64_t cookie;

	(void)slot;
	check(rados_watch2(io, small_object(number).text, &cookie, acknowledge, NULL, NULL),
	      "watch");
	return rados_unwatch2(io, cookie);
}

static int truncate_object(struct slot *slot, unsigned long number)
{
	slot->write_op = rados_create_write_op();
	rados_write_op_truncate(slot->write_op, SMALL_BYTES - number % 997);
	return operate_write(slot, small_object(number).text);
}

static int append_to_one(struct slot *slot, unsigned long number)
{
	if (number % 100000 == 0)
		return CALL(slot, write_full, "shared", noise, slot->bytes);
	return CALL(slot, append, "shared", noise, slot->bytes);
}

static int write_to_one(struct slot *slot, unsigned long number)
{
	return CALL(slot, write, "shared", noise, slot->bytes, number * 104729 % (4 << 20));
}

static int write_own(struct slot *slot, unsigned long number)
{
	return CALL(slot, write, slot->own, noise, slot->bytes, number % 3 * 1001);
}

static int replace_own(struct slot *slot, unsigned long number)
{
	(void)number;
	return CALL(slot, write_full, slot->own, noise, slot->bytes);
}

/* Not by rados_aio_read, which in Ceph 16 gives -ERANGE for some sizes when it encrypts. */
static int read_large(struct slot *slot, unsigned long number)
{
	uint64_t offset = number * 15485863 % (LARGEST_BYTES - slot->bytes + 1);

	slot->expected = noise + offset, slot->expected_size = slot->bytes;
	if (!slot->completion)
		return rados_read(io, "large", slot->buffer, slot->bytes, offset);
	slot->read_op = rados_create_read_op();
	rados_read_op_read(slot->read_op, offset, slot->bytes, slot->buffer, &slot->size, NULL);
	return operate_read(slot, "large", slot->bytes);
}

static int checksum(struct slot *slot, unsigned long number)
{
	return rados_checksum(io, "large", LIBRADOS_CHECKSUM_TYPE_CRC32C, noise, 4, slot->bytes,
			      number * 15485863 % (LARGEST_BYTES - slot->bytes), 0, slot->buffer,
			      8);
}

static int stat_cluster(struct slot *slot, unsigned long number)
{
	(void)slot, (void)number;
	return rados_cluster_stat(rados_ioctx_get_cluster(io), &(struct rados_cluster_stat_t){ 0 });
}

static rados_t connected(void)
{
	rados_t cluster;

	check(rados_create(&cluster, NULL), "create");
	check(rados_conf_read_file(cluster, conf), conf);
	check(rados_connect(cluster), "connect");
	return cluster;
}

static int connect_anew(struct slot *slot, unsigned long number)
{
	(void)slot, (void)number;
	rados_shutdown(connected());
	return 0;
}

static int connect_and_stat(struct slot *slot, unsigned long number)
{
	rados_t cluster = connected();
	rados_ioctx_t own;

	check(rados_ioctx_create(cluster, pool, &own), pool);
	check(rados_stat(own, small_object(number).text, &slot->size, NULL), "stat");
	rados_ioctx_destroy(own);
	rados_shutdown(cluster);
	return 0;
}

static unsigned long take_snapshot(void)
{
	rados_ioctx_snap_set_read(io, LIBRADOS_SNAP_HEAD);
	check(newest == snapshots ? -EMLINK : rados_ioctx_selfmanaged_snap_create(io, --newest),
	      "snapshot");
	check(rados_ioctx_selfmanaged_snap_set_write_ctx(
		      io, *newest, newest, (int)(snapshots + MOST_SNAPSHOTS - newest)),
	      "snapshot");
	return ROUND_OBJECTS;
}

/* Each round has its turn of the objects, so that their clones stay few. */
static struct name round_object(unsigned long number)
{
	return small_object((newest - snapshots) * ROUND_OBJECTS + number % ROUND_OBJECTS);
}

static int write_after_snapshot(struct slot *slot, unsigned long number)
{
	return CALL(slot, write, round_object(number).text, noise, 100, 0);
}

static unsigned long diverge(void)
{
	take_snapshot();
	return for_each(write_after_snapshot, ROUND_OBJECTS);
}

static int roll_back(struct slot *slot, unsigned long number)
{
	(void)slot;
	return rados_ioctx_selfmanaged_snap_rollback(io, round_object(number).text, *newest);
}

static unsigned long diverge_and_look_back(void)
{
	diverge();
	rados_ioctx_snap_set_read(io, *newest);
	return ULONG_MAX;
}

static int stat_clone(struct slot *slot, unsigned long number)
{
	return CALL(slot, stat, round_object(number).text, &slot->size, NULL);
}

/* Snapshots come last, as they would change what the other rows do. */
static const struct row rows[] = {
	{ "stat", stat_object, 0, true, NULL },
	{ "get-xattr", get_xattr, 0, true, NULL },
	{ "read-1", read_large, 1, true, NULL },
	{ "read-3k", read_large, 3001, true, NULL },
	{ "read-37k", read_large, 37777, true, NULL },
	{ "read-700k", read_large, 700001, true, NULL },
	{ "read-11m", read_large, 11000003, true, NULL },
	{ "read-64m", read_large, LARGEST_BYTES, false, NULL },
	{ "checksum-300k", checksum, 300007, false, NULL },
	{ "omap-get", get_keys, VALUE_BYTES, true, NULL },
	{ "omap-get-500", get_keys, (size_t)MOST_WANTED_KEYS *VALUE_BYTES, true, NULL },
	{ "omap-scan-10", scan_keys, 10UL * VALUE_BYTES, true, NULL },
	{ "omap-scan-500", scan_keys, 500UL * VALUE_BYTES, true, NULL },
	{ "list", list_pool, NOT_SMALL, false, NULL },
	{ "cluster-stat", stat_cluster, NOT_SMALL, false, NULL },
	{ "connect", connect_anew, 0, false, NULL },
	{ "connect-stat", connect_and_stat, 0, false, NULL },
	{ "notify", notify, 0, true, NULL },
	{ "set-xattr", set_xattr, 0, true, NULL },
	{ "remove", remove_brief, 0, true, create_round },
	{ "compound", compound, 0, true, NULL },
	{ "truncate", truncate_object, 0, true, NULL },
	{ "omap-set-100", set_keys, (size_t)PAGE_KEYS *VALUE_BYTES, true, NULL },
	{ "watch-unwatch", watch_and_unwatch, 0, false, NULL },
	{ "lock-unlock", lock_and_unlock, 0, false, NULL },
	{ "append-to-one", append_to_one, 97, true, NULL },
	{ "write-to-one", write_to_one, 3001, true, NULL },
	{ "write-1", write_own, 1, true, NULL },
	{ "write-37k", write_own, 37777, true, NULL },
	{ "write-128k", replace_own, 128 << 10, true, NULL },
	{ "write-700k", write_own, 700001, true, NULL },
	{ "write-11m", write_own, 11000003, true, NULL },
	{ "write-64m", replace_own, LARGEST_BYTES, false, NULL },
	{ "snapshot-write", write_after_snapshot, 0, true, take_snapshot },
	{ "snapshot-stat", stat_clone, 0, true, diverge_and_look_back },
	{ "rollback", roll_back, 0, false, diverge },
};

static double calls_a_second(const struct row *row, const struct way *way, double seconds)
{
	double calls = 0, timed = 0;

	for (double deadline = now() + seconds; now() < deadline;) {
		unsigned long most = row->prepare ? row->prepare() : ULONG_MAX;
		double began = now();

		calls += (double)run(row, way, most == ULONG_MAX ? seconds : 1e9, most);
		timed += now() - began;
	}
	return calls / timed;
}

static void measure(const struct row *row, const struct way *way, double seconds, char **patterns)
{
	char name[64];

	snprintf(name, sizeof(name), "c/%s/%s", row->name, way->name);
	while (*patterns && fnmatch(*patterns, name, 0) != 0)
		patterns++;
	if (!*patterns || (way->depth && !row->has_aio))
		return;
	printf("%s %f %s\n", name, calls_a_second(row, way, seconds),
	       row->bytes > MOST_SMALL_BYTES ? "large" : "small");
	fflush(stdout);
}

static int fill_small(struct slot *slot, unsigned long number)
{
	slot->write_op = rados_create_write_op();
	rados_write_op_write_full(slot->write_op, noise + number, SMALL_BYTES);
	rados_write_op_setxattr(slot->write_op, "tag", "value", 5);
	return operate_write(slot, small_object(number).text);
}

static int fill_index(struct slot *slot, unsigned long page)
{
	return set_page(slot, "index", page);
}

static void fill(void)
{
	check(rados_write_full(io, "large", noise, LARGEST_BYTES), "filling");
	check(rados_write_full(io, "watched", "", 0), "filling");
	for_each(fill_index, OMAP_KEYS / PAGE_KEYS);
	for_each(fill_small, SMALL_OBJECTS);
}

/* Ceph caches what is read and not what is written, so its first rows would come from the disk. */
static void warm_cache(void)
{
	run(&(struct row){ .name = "warming", .call = read_large, .bytes = LARGEST_BYTES },
	    &ways[0], 1e9, 1);
}

static void measure_all(double seconds, char **patterns)
{
	uint64_t cookie;

	warm_cache();
	check(rados_watch2(io, "watched", &cookie, acknowledge, NULL, NULL), "watch");
	for (size_t row = 0; row < COUNT(rows); row++)
		for (size_t way = 0; way < COUNT(ways); way++)
			measure(&rows[row], &ways[way], seconds, patterns);
	rados_ioctx_snap_set_read(io, LIBRADOS_SNAP_HEAD);
	check(rados_unwatch2(io, cookie), "unwatch");
}

int main(int argc, char **argv)
{
	bool filling = argc == 4 && strcmp(argv[3], "fill") == 0;
	uint64_t state = 1;

	if (!filling && (argc < 5 || !(strtod(argv[3], NULL) > 0))) {
		fputs("usage: wide CONF POOL fill|SECONDS PATTERN...\n", stderr);
		return 2;
	}
	for (size_t i = 0; i < sizeof(noise); i += sizeof(state)) {
		state ^= state << 13, state ^= state >> 7, state ^= state << 17;
		memcpy(noise + i, &state, sizeof(state));
	}
	conf = argv[1], pool = argv[2];

	rados_t cluster = connected();

	check(rados_ioctx_create(cluster, pool, &io), pool);
	if (filling)
		fill();
	else
		measure_all(strtod(argv[3], NULL), argv + 4);
	rados_ioctx_destroy(io);
	rados_shutdown(cluster);
	return 0;
}
