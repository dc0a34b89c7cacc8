#include "qa/sim/cluster/coverage.h"

#include <stdio.h>

#include "osd/pg/peering.h"

/* How the line that tells of each one ends. */
static const char *const points[] = {
#define X(name, text) "is now " text,
	PEERING_STATES(X)
#undef X
#define X(name, text) "divergent entry: " text,
		DIVERGENT_CASES(X)
#undef X
			"is split",
	"balancing" /* which makes exceptions */
};
_Static_assert(ARRAY_SIZE(points) <= MAX_COVERAGE_POINTS, "each point has a count");

void coverage_count(struct coverage *coverage, const char *log_line)
{
	size_t length = strlen(log_line);

	for (size_t i = 0; i < ARRAY_SIZE(points); i++) {
		size_t ending = strlen(points[i]);

		if (length >= ending && strcmp(log_line + length - ending, points[i]) == 0)
			coverage->counts[i]++;
	}
}

bool coverage_report(const struct coverage *coverage)
{
	bool complete = true;

	for (size_t i = 0; i < ARRAY_SIZE(points); i++) {
		uint64_t count = coverage->counts[i];

		printf("%10" PRIu64 "  %s%s\n", count, points[i], count ? "" : "  NEVER REACHED");
		complete &= count > 0;
	}
	return complete;
}
