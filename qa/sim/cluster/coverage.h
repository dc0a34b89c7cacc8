/* Counts the peering states and the cases of divergent entries that the timeline tells of. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	MAX_COVERAGE_POINTS = 32
};

/* It starts zeroed, and may be shared between processes. */
struct coverage {
	atomic_uint_least64_t counts[MAX_COVERAGE_POINTS];
};

void coverage_count(struct coverage *coverage, const char *log_line);
/* Prints the counts. Returns whether none is zero. */
bool coverage_report(const struct coverage *coverage);
