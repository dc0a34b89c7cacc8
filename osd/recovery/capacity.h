/* What an OSD can do for background work, and how much of that its clients leave. Pure. */
#pragma once

#include "common/base/options.h"
#include "common/base/resources.h"
#include "osd/ops/latency.h"

/* The best sample of the last whole window, and of the one that is under way. */
struct estimate {
	double best, window_best;
	uint32_t samples;
	bool has_window; /* until then, `best` is a high guess */
};

/* A rate is work per time in which some was outstanding, so pacing does not lower it. */
struct gauge {
	uint32_t outstanding;
	uint64_t counted_until_ns;
	uint64_t busy_ns, ops, bytes; /* of the sample that is being taken */
	struct estimate ops_per_second, bytes_per_second;
	bool used; /* since capacity_steer */
};

struct capacity {
	const struct options *options;
	struct gauge disk, network;
	double offered_part;
	double calm_ns; /* the clients' mean latency without background work */
};

void gauge_begin(struct gauge *gauge, uint64_t now_ns);
void gauge_end(struct gauge *gauge, uint64_t now_ns, uint64_t bytes);
/* For work that says nothing of the device's speed. Clients who suffer still make it yield. */
void gauge_note_use(struct gauge *gauge);

void capacity_init(struct capacity *capacity, const struct options *options);
/* Weighs what clients saw since the last call, and starts the next count. */
void capacity_steer(struct capacity *capacity, struct client_latency *latency);

resources_t capacity_total(const struct capacity *capacity);
resources_t capacity_offered(const struct capacity *capacity);
/* What background work keeps whatever happens. */
resources_t capacity_minimum(const struct capacity *capacity);
/* What is offered, but no more than was measured, or before that, than a modest device does. */
resources_t capacity_expected(const struct capacity *capacity);
