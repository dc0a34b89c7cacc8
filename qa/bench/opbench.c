/*
 * Times object operations through the librados C API, so that one binary measures any library
 * that provides it. Every block read is checked against what was written there.
 *
 * Prints a row per workload: name, operations per second, mean and 99th percentile latency in
 * microseconds, microseconds of the whole machine's CPU time per operation, and the operations.
 */
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <pthread.h>
#include <rados/librados.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
	BLOCK = 4096,
	BIG = 4 << 20,
	MAX_DEPTH = 32,
	MAX_SAMPLES = 1 << 24 /* the latest are kept */
};

struct slot {
	struct slot *next_done;
	rados_completion_t completion;
	rados_write_op_t write_op;
	double started, ended;
	uint64_t first_block, size; /* what a read must return; size 0 for other operations */
	char *buffer;
};

struct workload {
	const char *name;
	int depth;
	int (*submit)(struct slot *, uint64_t sequence);
};

static uint64_t image_objects = 256, created_objects, most_operations = UINT64_MAX;
static bool image_is_written, prints_seconds;

static rados_ioctx_t io;
static const char *running;
static char noise[BIG], buffers[MAX_DEPTH][BIG];
static float samples[MAX_SAMPLES];
static struct slot *done;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t wake = PTHREAD_COND_INITIALIZER;

static void check(int result, const char *what)
{
	if (result >= 0)
		return;
	fprintf(stderr, "opbench: %s: %s\n", what, strerror(-result));
	exit(1);
}

static double now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec + t.tv_nsec * 1e-9;
}

static double machine_cpu_seconds(void)
{
	enum {
		IDLE = 3,
		IO_WAIT,
		COLUMNS = 7
	};
	FILE *file = fopen("/proc/stat", "re");
	char line[256] = "", *at = line + strlen("cpu");
	double ticks = 0;

	check(file && fgets(line, sizeof line, file) ? 0 : -EIO, "/proc/stat");
	fclose(file);
	for (int column = 0; column < COLUMNS; column++) {
		double value = strtod(at, &at);

		ticks += column == IDLE || column == IO_WAIT ? 0 : value;
	}
	return ticks / sysconf(_SC_CLK_TCK);
}

static const char *name_of(const char *prefix, uint64_t number)
{
	static char name[96];
	snprintf(name, sizeof name, "%s.%016" PRIx64, prefix, number);
	return name;
}

/* The image is `image_objects` objects of BIG bytes; each block begins with its own number. */
static const char *image_object(uint64_t block)
{
	return name_of("image", block / (BIG / BLOCK));
}
static uint64_t random_block(void)
{
	return random() % (image_objects * (BIG / BLOCK));
}

static int write_image(struct slot *s, uint64_t block, size_t size)
{
	for (uint64_t i = 0, stamp = block; i < size; i += BLOCK, stamp++)
		memcpy(s->buffer + i, &stamp, 8);
	return rados_aio_write(io, image_object(block), s->completion, s->buffer, size,
			       block * BLOCK % BIG);
}

static int read_image(struct slot *s, uint64_t block, size_t size)
{
	s->first_block = block;
	s->size = size;
	return rados_aio_read(io, image_object(block), s->completion, s->buffer, size,
			      block * BLOCK % BIG);
}

static int write_4m(struct slot *s, uint64_t n)
{
	return write_image(s, n % image_objects * (BIG / BLOCK), BIG);
}
static int read_4m(struct slot *s, uint64_t n)
{
	return read_image(s, n % image_objects * (BIG / BLOCK), BIG);
}
static int overwrite_4k(struct slot *s, uint64_t n)
{
	(void)n;
	return write_image(s, random_block(), BLOCK);
}
static int read_4k(struct slot *s, uint64_t n)
{
	(void)n;
	return read_image(s, random_block(), BLOCK);
}

static int create_4k(struct slot *s, uint64_t n)
{
	n += created_objects;
	memcpy(s->buffer, &n, 8);
	return rados_aio_write_full(io, name_of(running, n), s->completion, s->buffer, BLOCK);
}

static int read_created(struct slot *s, uint64_t n)
{
	(void)n;
	s->first_block = random() % created_objects;
	s->size = BLOCK;
	return rados_aio_read(io, name_of("create-4k-q32", s->first_block), s->completion,
			      s->buffer, BLOCK, 0);
}

static int append_200b(struct slot *s, uint64_t n)
{
	return rados_aio_append(io, name_of("journal", n % 64), s->completion, s->buffer, 200);
}

static int omap_set(struct slot *s, uint64_t n)
{
	const char *key = name_of("key", random()), *value = noise;
	size_t length = 200;
	s->write_op = rados_create_write_op();
	rados_write_op_omap_set(s->write_op, &key, &value, &length, 1);
	return rados_aio_write_op_operate(s->write_op, io, s->completion, name_of("index", n % 64),
					  NULL, 0);
}

static const struct workload fill = { "fill", 4, write_4m };
static const struct workload workloads[] = {
	{ "write-4m-q4", 4, write_4m },
	{ "read-4m-q4", 4, read_4m },
	{ "read-4k-q1", 1, read_4k },
	{ "read-4k-q32", 32, read_4k },
	{ "overwrite-4k-q1", 1, overwrite_4k },
	{ "overwrite-4k-q32", 32, overwrite_4k },
	{ "create-4k-q1", 1, create_4k },
	{ "create-4k-q32", 32, create_4k },
	{ "append-200b-q32", 32, append_200b },
	{ "omap-set-q32", 32, omap_set },
	{ "read-created-q32", 32, read_created },
};
#define WORKLOADS (sizeof workloads / sizeof *workloads)

static void on_complete(rados_completion_t completion, void *argument)
{
	struct slot *s = argument;
	(void)completion;
	s->ended = now();
	pthread_mutex_lock(&lock);
	s->next_done = done;
	done = s;
	pthread_cond_signal(&wake);
	pthread_mutex_unlock(&lock);
}

static void start(const struct workload *w, struct slot *s, uint64_t sequence)
{
	s->size = 0;
	s->write_op = NULL;
	s->started = now();
	check(rados_aio_create_completion2(s, on_complete, &s->completion), "create completion");
	check(w->submit(s, sequence), w->name);
}

static struct slot *finish(void)
{
	pthread_mutex_lock(&lock);
	while (!done)
		pthread_cond_wait(&wake, &lock);
	struct slot *s = done;
	done = s->next_done;
	pthread_mutex_unlock(&lock);

	int result = rados_aio_get_return_value(s->completion);
	check(result, running);
	bool right = s->size == 0 || (uint64_t)result == s->size;
	for (uint64_t i = 0, stamp = s->first_block; right && i < s->size; i += BLOCK, stamp++)
		right = memcmp(s->buffer + i, &stamp, 8) == 0;
	if (!right) {
		fprintf(stderr, "opbench: %s: a read returned wrong data\n", running);
		exit(1);
	}
	rados_aio_release(s->completion);
	if (s->write_op)
		rados_release_write_op(s->write_op);
	return s;
}

/* Runs until the time or the count is used up; returns how many operations it made. */
static uint64_t run(const struct workload *w, struct slot *slots, double seconds, uint64_t most)
{
	uint64_t started = 0, finished = 0, printed = 0;
	double end = now() + seconds, next_second = now() + 1;
	running = w->name;
	for (; started < (uint64_t)w->depth && started < most; started++)
		start(w, &slots[started], started);
	while (finished < started) {
		struct slot *s = finish();
		while (prints_seconds && w != &fill && s->ended >= next_second) {
			printf("second %" PRIu64 "\n", finished - printed);
			printed = finished;
			next_second++;
		}
		samples[finished++ % MAX_SAMPLES] = (s->ended - s->started) * 1e6;
		if (s->ended < end && started < most)
			start(w, s, started++);
	}
	return finished;
}

static int by_value(const void *a, const void *b)
{
	return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static void measure(const struct workload *w, struct slot *slots, double seconds)
{
	double cpu = machine_cpu_seconds(), wall = now(), sum = 0;
	uint64_t n = run(w, slots, seconds, most_operations);
	uint64_t kept = n < MAX_SAMPLES ? n : MAX_SAMPLES;
	cpu = machine_cpu_seconds() - cpu;
	wall = now() - wall;
	qsort(samples, kept, sizeof *samples, by_value);
	for (uint64_t i = 0; i < kept; i++)
		sum += samples[i];
	printf("%-18s %9.0f %9.0f %9.0f %9.1f %9" PRIu64 "\n", w->name, n / wall, sum / kept,
	       samples[kept * 99 / 100], cpu * 1e6 / n, n);
	fflush(stdout);
}

static bool is_named(const struct workload *w, char **names)
{
	for (; *names; names++)
		if (strcmp(*names, w->name) == 0)
			return true;
	return false;
}

/* Without names, all that can run. */
static bool is_chosen(const struct workload *w, char **names)
{
	return (w->submit != read_created || created_objects) && (!*names || is_named(w, names));
}

static bool take_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "image", required_argument, NULL, 'i' },
		{ "created", required_argument, NULL, 'c' },
		{ "most", required_argument, NULL, 'm' },
		{ "no-fill", no_argument, NULL, 'n' },
		{ "each-second", no_argument, NULL, 'e' },
		{ 0 },
	};

	for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		uint64_t *number = letter == 'i'   ? &image_objects
				   : letter == 'c' ? &created_objects
				   : letter == 'm' ? &most_operations
						   : NULL;
		char *end;

		if (number)
			*number = strtoull(optarg, &end, 10);
		if (letter == '?' || (number && (*end || *optarg < '0' || *optarg > '9')))
			return false;
		image_is_written |= letter == 'n';
		prints_seconds |= letter == 'e';
	}
	return image_objects && most_operations;
}

static bool operands_are_valid(int count, char **operands)
{
	int known = 0;

	if (count < 3 || !(strtod(operands[2], NULL) > 0))
		return false;
	for (size_t i = 0; count > 3 && i < WORKLOADS; i++)
		known += is_chosen(&workloads[i], operands + 3);
	return known == count - 3;
}

static int usage(void)
{
	fprintf(stderr, "usage: opbench [OPTION...] CONF POOL SECONDS [WORKLOAD...]\n"
			"  --image N      the image has N objects of 4 MiB (256)\n"
			"  --no-fill      do not write the image first\n"
			"  --created N    create-4k-q32 has made N objects: go on from there, or "
			"read them\n"
			"  --most N       end a workload after N operations\n"
			"  --each-second  print the operations of each whole second\n"
			"workloads:");
	for (size_t i = 0; i < WORKLOADS; i++)
		fprintf(stderr, " %s", workloads[i].name);
	fprintf(stderr, "\n");
	return 2;
}

int main(int argc, char **argv)
{
	static struct slot slots[MAX_DEPTH];
	rados_t cluster;

	if (!take_options(argc, argv) || !operands_are_valid(argc - optind, argv + optind))
		return usage();

	const char *conf = argv[optind], *pool = argv[optind + 1];
	double seconds = strtod(argv[optind + 2], NULL);

	check(rados_create(&cluster, NULL), "create");
	check(rados_conf_read_file(cluster, conf), conf);
	check(rados_connect(cluster), "connect");
	check(rados_ioctx_create(cluster, pool, &io), pool);

	srandom(getpid());
	for (size_t i = 0; i < BIG; i++)
		noise[i] = random();
	for (int i = 0; i < MAX_DEPTH; i++)
		slots[i].buffer = memcpy(buffers[i], noise, BIG);
	if (!image_is_written)
		run(&fill, slots, 1e9, image_objects);

	printf("%-18s %9s %9s %9s %9s %9s\n", "workload", "ops/s", "mean_us", "p99_us", "cpu_us",
	       "ops");
	for (size_t i = 0; i < WORKLOADS; i++)
		if (is_chosen(&workloads[i], argv + optind + 3))
			measure(&workloads[i], slots, seconds);
	rados_ioctx_destroy(io);
	rados_shutdown(cluster);
	return 0;
}
