/* How long clients' operations take at this OSD, for background work to yield to them. */
#pragma once

#include "common/base/util.h"

/* Since the node manager last looked, which also says what is slow. */
struct client_latency {
	uint64_t slow_ns;
	uint64_t count, slow_count, sum_ns;
};

static inline void latency_note(struct client_latency *latency, uint64_t took_ns)
{
	latency->count++;
	latency->slow_count += took_ns > latency->slow_ns;
	latency->sum_ns += took_ns;
}
