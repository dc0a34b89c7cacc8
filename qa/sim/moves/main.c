/* Runs seeded changes of placement, and fails if planned moves are slow or overfill an OSD. */
#include <stdio.h>

#include "qa/sim/moves/model.h"

#define WANTED_RATIO 1.10

static const char *const change_names[CHANGES] = { "drain", "expansion", "crowded" };

/* Returns whether all is well. Adds to `sums` each ordering's time over the lower bound. */
static bool run_seed(uint64_t seed, enum change change, enum ordering orderings, double *sums)
{
	struct outcome planned = model_run(seed, change, ORDER_PLANNED);
	bool is_slow = planned.seconds > planned.lower_bound * WANTED_RATIO;

	printf("%-9s  %4" PRIu64 "  %5u  %7.1f  %8.3f", change_names[change], seed, planned.moves,
	       planned.lower_bound, planned.expected / planned.lower_bound);
	for (enum ordering ordering = 0; ordering < orderings; ordering++) {
		struct outcome outcome = ordering ? model_run(seed, change, ordering) : planned;

		sums[ordering] += outcome.seconds / outcome.lower_bound;
		printf("  %7.3f%s", outcome.seconds / outcome.lower_bound,
		       outcome.overfilled ? "*" : " ");
	}
	printf("%s%s\n", is_slow ? "  TOO SLOW" : "",
	       planned.overcommitted ? "  OVERCOMMITTED" : "");
	return !is_slow && !planned.overfilled && !planned.overcommitted;
}

int main(int argc, char **argv)
{
	long seeds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	bool compares = argc == 3 && strcmp(argv[2], "--compare") == 0, is_well = true;
	enum ordering orderings = compares ? ORDERINGS : ORDER_PLANNED + 1;

	if (seeds < 1 || argc != 2 + compares) {
		fputs("usage: tenure-sim-moves SEEDS [--compare]\n", stderr);
		return 2;
	}
	printf("Times over the lower bound; * overfills an OSD.\n"
	       "change     seed  moves  bound/s  expected  planned %s\n",
	       compares ? "  arrival    shared" : "");
	for (enum change change = 0; change < CHANGES; change++) {
		double sums[ORDERINGS] = { 0 };

		for (long seed = 1; seed <= seeds; seed++)
			is_well &= run_seed(seed, change, orderings, sums);
		printf("%-9s  %-30s", change_names[change], "mean");
		for (enum ordering ordering = 0; ordering < orderings; ordering++)
			printf("  %7.3f ", sums[ordering] / (double)seeds);
		printf("\n");
	}
	return !is_well;
}
