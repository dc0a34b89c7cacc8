/* `bench`: writes whole objects, reads them back in order or at random, and removes them. */
#include <math.h>
#include <semaphore.h>

#include "client/cli/output.h"
#include "client/cli/session.h"
#include "common/base/object_key.h"

/* A run has a namespace to itself, so it cannot touch a user's objects. */
#define NAMESPACE_PREFIX "tenure-bench."
#define LAST_RUN "last-run"
#define MAX_BUFFER_BYTES (UINT64_C(4) << 30)

enum {
	MAX_DEPTH = 4096,
	/* Latencies are counted in buckets that are each 1% wider than the last, from 1 us. */
	BUCKETS_PER_E = 100,
	BUCKETS = 24 * BUCKETS_PER_E
};

enum workload {
	WRITE,
	SEQUENTIAL,
	RANDOM,
	CLEANUP
};

struct slot {
	struct bench *bench;
	rados_completion_t completion; /* while in flight */
	uint64_t object, started_ns;
	_Atomic uint64_t ended_ns;
	char *data;
};

struct bench {
	struct invocation *call;
	enum workload workload;
	uint64_t size, objects, duration_ns;
	int depth;
	char *pattern;
	struct slot *slots;
	sem_t ended;
	rados_list_ctx_t leftovers;

	uint64_t began_ns, started, finished, seconds, finished_a_second_ago, least_rate, most_rate;
	double last_latency, latency_sum, latency_squares, least_latency, most_latency;
	uint64_t by_latency[BUCKETS];
	int status;
};

static void on_complete(UNUSED rados_completion_t completion, void *argument)
{
	struct slot *slot = argument;

	slot->ended_ns = clock_ns();
	sem_post(&slot->bench->ended);
}

/* Each object starts with its number, so that a read can tell it from the others. */
static size_t stamp_bytes(const struct bench *bench)
{
	return MIN(sizeof(uint64_t), bench->size);
}

static int send_request(struct bench *bench, struct slot *slot, const char *leftover)
{
	rados_ioctx_t pool = bench->call->pool;
	char name[32];

	slot->object = bench->workload == RANDOM
			       ? mix64(bench->began_ns + bench->started) % bench->objects
			       : bench->started;
	snprintf(name, sizeof(name), "%" PRIu64, slot->object);
	if (bench->workload == CLEANUP)
		return rados_aio_remove(pool, leftover, slot->completion);
	if (bench->workload != WRITE)
		return rados_aio_read(pool, name, slot->completion, slot->data, bench->size, 0);
	memcpy(slot->data, &slot->object, stamp_bytes(bench));
	return rados_aio_write_full(pool, name, slot->completion, slot->data, bench->size);
}

static void note_error(struct bench *bench, int err)
{
	struct error room;

	if (!bench->status)
		bench->status = fail("a request failed: %s", session_explain(err, &room));
}

static void start(struct bench *bench, struct slot *slot)
{
	const char *leftover = NULL;
	int err = 0;

	slot->started_ns = clock_ns();
	slot->ended_ns = 0;
	if (bench->status || slot->started_ns - bench->began_ns >= bench->duration_ns ||
	    (bench->workload == SEQUENTIAL && bench->started == bench->objects))
		return;
	if (bench->workload == CLEANUP &&
	    (err = rados_nobjects_list_next(bench->leftovers, &leftover, NULL, NULL)) == -ENOENT)
		return;
	if (!err)
		err = rados_aio_create_completion2(slot, on_complete, &slot->completion);
	if (!err && (err = send_request(bench, slot, leftover))) {
		rados_aio_release(slot->completion);
		slot->completion = NULL;
	}
	if (err)
		note_error(bench, err);
	else
		bench->started++;
}

static bool is_as_written(const struct bench *bench, const struct slot *slot, int length)
{
	size_t stamp = stamp_bytes(bench);

	return (uint64_t)length == bench->size && memcmp(slot->data, &slot->object, stamp) == 0 &&
	       memcmp(slot->data + stamp, bench->pattern + stamp, bench->size - stamp) == 0;
}

static void finish(struct bench *bench, struct slot *slot)
{
	double latency = (double)(slot->ended_ns - slot->started_ns) / SECONDS(1);
	int result = rados_aio_get_return_value(slot->completion);
	bool reads = bench->workload == SEQUENTIAL || bench->workload == RANDOM;

	rados_aio_wait_for_complete_and_cb(slot->completion);
	rados_aio_release(slot->completion);
	slot->completion = NULL;
	if (result < 0)
		note_error(bench, result);
	else if (reads && !bench->status && !is_as_written(bench, slot, result))
		bench->status = fail("object %" PRIu64 " is not as it was written", slot->object);
	bench->least_latency = bench->finished++ ? MIN(bench->least_latency, latency) : latency;
	bench->most_latency = MAX(bench->most_latency, latency);
	bench->last_latency = latency;
	bench->latency_sum += latency;
	bench->latency_squares += latency * latency;
	bench->by_latency[MIN((size_t)(log(MAX(latency * 1e6, 1)) * BUCKETS_PER_E), BUCKETS - 1)]++;
}

static double mebibytes(const struct bench *bench, double objects)
{
	return objects * (double)bench->size / MIB(1);
}

static double mean_latency(const struct bench *bench)
{
	return bench->latency_sum / (double)MAX(bench->finished, 1);
}

static void note_second(struct bench *bench)
{
	uint64_t rate = bench->finished - bench->finished_a_second_ago;

	bench->least_rate = bench->seconds++ ? MIN(bench->least_rate, rate) : rate;
	bench->most_rate = MAX(bench->most_rate, rate);
	bench->finished_a_second_ago = bench->finished;
	if (bench->call->flags[FLAG_JSON] || bench->workload == CLEANUP)
		return;
	if (bench->seconds % 20 == 1)
		printf("  sec  Cur ops    started   finished  avg MB/s  cur MB/s  last lat(s)  avg "
		       "lat(s)\n");
	printf("%5" PRIu64 " %8" PRIu64 " %10" PRIu64 " %10" PRIu64 " %9.1f %9.1f %12.6f %11.6f\n",
	       bench->seconds, bench->started - bench->finished, bench->started, bench->finished,
	       mebibytes(bench, (double)bench->finished / (double)bench->seconds),
	       mebibytes(bench, (double)rate), bench->last_latency, mean_latency(bench));
	fflush(stdout);
}

/* Requests mostly end in order, so the search goes on from where the last was found. */
static void run(struct bench *bench)
{
	bench->began_ns = clock_ns();
	for (int i = 0; i < bench->depth; i++)
		start(bench, &bench->slots[i]);
	for (int at = 0; bench->finished < bench->started;) {
		uint64_t second_ns = bench->began_ns + SECONDS(bench->seconds + 1);
		struct timespec second = { (time_t)(second_ns / SECONDS(1)),
					   (long)(second_ns % SECONDS(1)) };

		if (clock_ns() >= second_ns) {
			note_second(bench);
		} else if (sem_clockwait(&bench->ended, CLOCK_MONOTONIC, &second) == 0) {
			while (!bench->slots[at].ended_ns)
				at = (at + 1) % bench->depth;
			finish(bench, &bench->slots[at]);
			start(bench, &bench->slots[at]);
		}
	}
}

static double latency_below(const struct bench *bench, double part)
{
	uint64_t count = 0;
	size_t bucket = 0;

	while (bucket < BUCKETS && (double)count < part * (double)bench->finished)
		count += bench->by_latency[bucket++];
	return MIN(exp((double)bucket / BUCKETS_PER_E) / 1e6, bench->most_latency);
}

static void report(const struct bench *bench)
{
	double seconds = (double)(clock_ns() - bench->began_ns) / SECONDS(1);
	double rate = (double)bench->finished / seconds, mean = mean_latency(bench);
	double least = bench->seconds ? (double)bench->least_rate : rate;
	double most = bench->seconds ? (double)bench->most_rate : rate;
	const struct {
		const char *key, *label;
		double value;
		int decimals;
	} rows[] = {
		{ "seconds", "Total time run:", seconds, 3 },
		{ "operations",
		  bench->workload == WRITE ? "Total writes made:" : "Total reads made:",
		  (double)bench->finished, 0 },
		{ "object_size", "Object size:", (double)bench->size, 0 },
		{ "bandwidth", "Bandwidth (MB/sec):", mebibytes(bench, rate), 2 },
		{ "max_bandwidth", "Max bandwidth (MB/sec):", mebibytes(bench, most), 2 },
		{ "min_bandwidth", "Min bandwidth (MB/sec):", mebibytes(bench, least), 2 },
		{ "average_iops", "Average IOPS:", rate, 0 },
		{ "max_iops", "Max IOPS:", most, 0 },
		{ "min_iops", "Min IOPS:", least, 0 },
		{ "average_latency", "Average Latency(s):", mean, 6 },
		{ "stddev_latency", "Stddev Latency(s):",
		  sqrt(MAX(bench->latency_squares / (double)MAX(bench->finished, 1) - mean * mean,
			   0)),
		  6 },
		{ "p99_latency", "p99 latency(s):", latency_below(bench, 0.99), 6 },
		{ "max_latency", "Max latency(s):", bench->most_latency, 6 },
		{ "min_latency", "Min latency(s):", bench->least_latency, 6 },
	};
	json_t *json = must(json_object());

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		json_object_set_new(json, rows[i].key,
				    rows[i].decimals ? json_real(rows[i].value)
						     : json_integer(llround(rows[i].value)));
		if (!bench->call->flags[FLAG_JSON])
			printf("%-24s%.*f\n", rows[i].label, rows[i].decimals, rows[i].value);
	}
	if (bench->call->flags[FLAG_JSON])
		print_json(json);
	json_decref(json);
}

static void execute(struct bench *bench)
{
	bench->slots = must(calloc(bench->depth, sizeof(*bench->slots)));
	bench->pattern = must(malloc(bench->size + 1));
	for (uint64_t i = 0; i < bench->size; i++)
		bench->pattern[i] = (char)mix64(i);
	for (int i = 0; i < bench->depth; i++) {
		bench->slots[i].bench = bench;
		bench->slots[i].data =
			memcpy(must(malloc(bench->size + 1)), bench->pattern, bench->size);
	}
	sem_init(&bench->ended, 0, 0);
	run(bench);
	if (!bench->status && bench->workload != CLEANUP)
		report(bench);
	sem_destroy(&bench->ended);
	for (int i = 0; i < bench->depth; i++)
		free(bench->slots[i].data);
	free(bench->slots);
	free(bench->pattern);
}

static int enter_run(struct invocation *call)
{
	const char *name = call->flags[FLAG_RUN_NAME] ? call->flags[FLAG_RUN_NAME] : "default";
	char nspace[MAX_NAMESPACE_BYTES + 1];

	if ((size_t)snprintf(nspace, sizeof(nspace), NAMESPACE_PREFIX "%s", name) >= sizeof(nspace))
		return fail_usage("--run-name is too long");
	rados_ioctx_set_namespace(call->pool, nspace);
	return 0;
}

static int remove_objects(struct invocation *call, bool tell)
{
	struct bench bench = { call, CLEANUP, .duration_ns = UINT64_MAX, .depth = 64 };

	if (rados_nobjects_list_open(call->pool, &bench.leftovers))
		out_of_memory();
	execute(&bench);
	rados_nobjects_list_close(bench.leftovers);
	if (!bench.status && tell)
		printf("Removed %" PRIu64 " objects\n", bench.finished);
	return bench.status;
}

static int configure(struct bench *bench)
{
	const struct invocation *call = bench->call;

	bench->depth = 16;
	if (read_time("SECONDS", call->operands[1], &bench->duration_ns) ||
	    read_number("--concurrent-ios", call->flags[FLAG_DEPTH], 1, MAX_DEPTH, &bench->depth))
		return EXIT_USAGE;
	if (!bench->duration_ns)
		return fail_usage("SECONDS must be more than 0");
	if (bench->size * (uint64_t)bench->depth > MAX_BUFFER_BYTES)
		return fail_usage("so many requests of that size take more than 4 GiB of memory");
	return 0;
}

int bench_write(struct invocation *call)
{
	struct bench bench = { call, WRITE, .size = MIB(4) };
	const char *size = call->flags[FLAG_OBJECT_SIZE];
	char record[64];

	if (size &&
	    (parse_size(size, &bench.size) || !bench.size || bench.size > MAX_REQUEST_BYTES))
		return fail_usage("--object-size must be a size from 1 to %dM, not '%s'",
				  MAX_REQUEST_BYTES >> 20, size);
	if (configure(&bench) || enter_run(call))
		return EXIT_USAGE;
	if (remove_objects(call, false))
		return EXIT_FAILURE;
	execute(&bench);
	if (bench.status || !call->flags[FLAG_NO_CLEANUP])
		return remove_objects(call, false) | bench.status;

	int length = snprintf(record, sizeof(record), "%" PRIu64 " %" PRIu64, bench.size,
			      bench.finished);
	int err = rados_write_full(call->pool, LAST_RUN, record, length);

	if (err)
		note_error(&bench, err);
	return bench.status;
}

static int bench_read(struct invocation *call, enum workload workload)
{
	struct bench bench = { .call = call, .workload = workload };
	char record[64] = "", *rest;

	if (enter_run(call))
		return EXIT_USAGE;

	int length = rados_read(call->pool, LAST_RUN, record, sizeof(record) - 1, 0);

	bench.size = strtoull(record, &rest, 10);
	bench.objects = strtoull(rest, NULL, 10);
	if (length < 0 && length != -ENOENT)
		note_error(&bench, length);
	else if (!bench.objects || !bench.size || bench.size > MAX_REQUEST_BYTES)
		return fail("there is nothing to read; first run `bench write --no-cleanup`");
	else if (configure(&bench))
		return EXIT_USAGE;
	else
		execute(&bench);
	return bench.status;
}

int bench_sequential(struct invocation *call)
{
	return bench_read(call, SEQUENTIAL);
}

int bench_random(struct invocation *call)
{
	return bench_read(call, RANDOM);
}

int bench_cleanup(struct invocation *call)
{
	return enter_run(call) ? EXIT_USAGE : remove_objects(call, true);
}
