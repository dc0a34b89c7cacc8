/* Runs seeds in child processes, so that a crash is reported as any other failure is. */
#pragma once

#include "qa/sim/cluster/timeline.h"

struct scenario;

struct campaign {
	uint64_t first_seed, last_seed;
	unsigned jobs, most_failures;
	const struct scenario *scenario; /* or NULL for random runs */
	const char *scenario_path;
	enum timeline_detail detail;
	bool print_digests, count_coverage;
};

/* Returns the exit status. */
int campaign_run(const struct campaign *campaign);
