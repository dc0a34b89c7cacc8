#include "osd/recovery/bucket.h"

/* A job saves up for its next step and this much more, and owes for at most so long. */
#define BURST_SECONDS 0.02
#define DEBT_SECONDS 2.0

static void fill(struct buckets *buckets, uint64_t now_ns)
{
	double seconds = (double)(now_ns - buckets->filled_ns) / SECONDS(1);

	buckets->filled_ns = now_ns;
	for (enum resource r = 0; r < RESOURCE_MEMORY; r++) {
		double rate = (double)buckets->grant.of[r],
		       next = (double)buckets->saving_for.of[r];

		if (rate > 0)
			buckets->tokens[r] =
				MIN(MAX(buckets->tokens[r], -rate * DEBT_SECONDS - next) +
					    rate * seconds,
				    next + rate * BURST_SECONDS);
	}
}

void buckets_set_grant(struct buckets *buckets, const resources_t *grant, uint64_t now_ns)
{
	fill(buckets, now_ns);
	buckets->grant = *grant;
}

enum resource buckets_lacking(struct buckets *buckets, const resources_t *cost, uint64_t now_ns,
			      uint64_t *wait_ns)
{
	enum resource lacking = RESOURCES;
	double longest = 0;

	buckets->saving_for = *cost;
	fill(buckets, now_ns);
	for (enum resource r = 0; r < RESOURCE_MEMORY; r++) {
		double short_by = (double)cost->of[r] - buckets->tokens[r];
		double seconds = short_by / (double)MAX(buckets->grant.of[r], 1);

		if (cost->of[r] && seconds > longest) {
			longest = seconds;
			lacking = r;
		}
	}
	*wait_ns = (uint64_t)(longest * SECONDS(1));
	/* One step may always run, so that no grant is too small to use. */
	if (lacking == RESOURCES && buckets->memory_in_use &&
	    buckets->memory_in_use + cost->of[RESOURCE_MEMORY] > buckets->grant.of[RESOURCE_MEMORY])
		return RESOURCE_MEMORY;
	return lacking;
}

void buckets_charge(struct buckets *buckets, const resources_t *cost, int sign)
{
	for (enum resource r = 0; r < RESOURCE_MEMORY; r++)
		buckets->tokens[r] -= sign * (double)cost->of[r];
	buckets->memory_in_use += sign * (int64_t)cost->of[RESOURCE_MEMORY];
}
