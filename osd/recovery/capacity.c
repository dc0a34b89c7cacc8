#include "osd/recovery/capacity.h"

#define SAMPLE_NS MILLISECONDS(20)
/* Operations up to this size measure the rate of operations, and larger ones that of bytes. */
#define SMALL_OP_BYTES KIB(64)
/* An estimate starts high. */
#define FIRST_OPS 100e3
#define FIRST_BYTES 2e9
/* A plan must not count on that. */
#define MODEST_OPS 10e3
#define MODEST_BYTES 200e6
#define SAMPLES_PER_WINDOW 16
/* More is offered than was seen, or a faster device could never show itself. */
#define HEADROOM 2
#define LEAST_PART (1.0 / 256)
/* Beside clients, work starts gently: they would pay for the periods that it takes to yield. */
#define STARTING_PART (1.0 / 4)
#define LEAST_MEMORY_PART (1.0 / 8)
#define TOLERATED_SLOWDOWN 3
#define TOLERATED_SLOW_PART 0.02

void gauge_begin(struct gauge *gauge, uint64_t now_ns)
{
	if (!gauge->outstanding++)
		gauge->counted_until_ns = now_ns;
	gauge->used = true;
}

/* A paced job keeps few requests in flight, so most samples say less than the device can do. */
static void estimate_note(struct estimate *estimate, double sample)
{
	estimate->window_best = MAX(estimate->window_best, sample);
	estimate->best = MAX(estimate->best, sample);
	if (++estimate->samples == SAMPLES_PER_WINDOW)
		*estimate = (struct estimate){ .best = estimate->window_best, .has_window = true };
}

void gauge_end(struct gauge *gauge, uint64_t now_ns, uint64_t bytes)
{
	gauge->outstanding--;
	gauge->busy_ns += now_ns - gauge->counted_until_ns;
	gauge->counted_until_ns = now_ns;
	gauge->ops++;
	gauge->bytes += bytes;
	if (gauge->busy_ns < SAMPLE_NS)
		return;

	bool small = gauge->bytes < gauge->ops * SMALL_OP_BYTES;
	double sample =
		(double)(small ? gauge->ops : gauge->bytes) * SECONDS(1) / (double)gauge->busy_ns;

	estimate_note(small ? &gauge->ops_per_second : &gauge->bytes_per_second, sample);
	gauge->busy_ns = gauge->ops = gauge->bytes = 0;
}

void gauge_note_use(struct gauge *gauge)
{
	gauge->used = true;
}

void capacity_init(struct capacity *capacity, const struct options *options)
{
	struct gauge unmeasured = { .ops_per_second.best = FIRST_OPS,
				    .bytes_per_second.best = FIRST_BYTES };

	*capacity = (struct capacity){ options, unmeasured, unmeasured, .offered_part = 1 };
}

static bool take_use(struct gauge *gauge)
{
	bool used = gauge->used;

	gauge->used = gauge->outstanding > 0;
	return used;
}

void capacity_steer(struct capacity *capacity, struct client_latency *latency)
{
	uint64_t target_ns = capacity->options->osd_recovery_client_latency;
	bool disk_used = take_use(&capacity->disk), network_used = take_use(&capacity->network);
	bool working = disk_used || network_used;
	bool suffering = (double)latency->slow_count > (double)latency->count * TOLERATED_SLOW_PART;
	double part = capacity->offered_part;

	/* What is left when background work has all but stopped is the clients' own doing. */
	if (latency->count && (!working || part == LEAST_PART))
		capacity->calm_ns +=
			((double)latency->sum_ns / (double)latency->count - capacity->calm_ns) / 8;
	if (working && suffering && target_ns)
		part /= 2;
	else
		part *= latency->count ? 1.25 : 2;
	capacity->offered_part =
		MIN(MAX(part, LEAST_PART), !working && latency->count ? STARTING_PART : 1);
	*latency = (struct client_latency){
		.slow_ns = MAX(target_ns, (uint64_t)(capacity->calm_ns * TOLERATED_SLOWDOWN))
	};
}

static uint64_t set_or_measured(uint64_t set, double measured, uint64_t least)
{
	return set ? set : MAX((uint64_t)(measured * HEADROOM), least);
}

resources_t capacity_total(const struct capacity *capacity)
{
	const struct options *options = capacity->options;

	return (resources_t){ {
		set_or_measured(options->osd_recovery_disk_ops, capacity->disk.ops_per_second.best,
				options->osd_recovery_min_ops),
		set_or_measured(options->osd_recovery_disk_bytes,
				capacity->disk.bytes_per_second.best,
				options->osd_recovery_min_bytes),
		set_or_measured(options->osd_recovery_network_bytes,
				capacity->network.bytes_per_second.best,
				options->osd_recovery_min_bytes),
		options->osd_recovery_memory,
	} };
}

resources_t capacity_minimum(const struct capacity *capacity)
{
	const struct options *options = capacity->options;
	resources_t total = capacity_total(capacity);
	resources_t minimum = { { options->osd_recovery_min_ops, options->osd_recovery_min_bytes,
				  options->osd_recovery_min_bytes,
				  (uint64_t)((double)options->osd_recovery_memory *
					     LEAST_MEMORY_PART) } };

	FOR_EACH_RESOURCE(r)
		minimum.of[r] = MIN(minimum.of[r], total.of[r]);
	return minimum;
}

resources_t capacity_offered(const struct capacity *capacity)
{
	resources_t total = capacity_total(capacity), minimum = capacity_minimum(capacity);
	resources_t offered = resources_scaled(&total, capacity->offered_part);

	FOR_EACH_RESOURCE(r)
		offered.of[r] = MAX(offered.of[r], minimum.of[r]);
	return offered;
}

static uint64_t likely_rate(const struct estimate *estimate, double modest)
{
	if (estimate->has_window)
		return (uint64_t)estimate->best;
	return (uint64_t)(estimate->samples ? estimate->window_best : modest);
}

resources_t capacity_expected(const struct capacity *capacity)
{
	const struct options *options = capacity->options;
	const uint64_t set[] = { options->osd_recovery_disk_ops, options->osd_recovery_disk_bytes,
				 options->osd_recovery_network_bytes };
	const uint64_t likely[] = { likely_rate(&capacity->disk.ops_per_second, MODEST_OPS),
				    likely_rate(&capacity->disk.bytes_per_second, MODEST_BYTES),
				    likely_rate(&capacity->network.bytes_per_second,
						MODEST_BYTES) };
	resources_t expected = capacity_offered(capacity);

	for (size_t r = 0; r < ARRAY_SIZE(set); r++)
		if (!set[r])
			expected.of[r] = MIN(expected.of[r], MAX(likely[r], 1));
	return expected;
}
