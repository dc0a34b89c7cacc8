/* tenure-sim: whole clusters, simulated from seeds. */
#include <getopt.h>
#include <malloc.h>

#include "qa/sim/cluster/runner.h"
#include "qa/sim/cluster/scenario.h"

enum {
	EXIT_USAGE = 2,
	KEPT_HEAP_BYTES = 32 << 20
};

static const char usage[] =
	"usage: tenure-sim [OPTION]... [SCENARIO]\n"
	"Runs a scenario file, or else random faults, on a simulated cluster for each seed.\n"
	"\n"
	"  --seed N          one seed (default 1)\n"
	"  --seeds A-B       every seed from A to B\n"
	"  --jobs N          how many to run at once (default 1)\n"
	"  --failures N      stop after so many failures (default 10)\n"
	"  --timeline        print faults, maps, requests and the daemons' logs\n"
	"  --debug           the same, with the daemons' debug lines\n"
	"  --digest          print a digest of each run's events, which a replay repeats\n"
	"  --coverage        count peering states and divergent entries; fail if one is never "
	"seen\n";

static _Noreturn void refuse(const char *option, const char *wanted)
{
	fprintf(stderr, "tenure-sim: --%s takes %s\n", option, wanted);
	exit(EXIT_USAGE);
}

/* Returns what follows the number, or NULL if there is none. */
static const char *read_number(const char *text, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, 10);
	return *text < '0' || *text > '9' || errno ? NULL : end;
}

static uint64_t whole_number(const char *option, uint64_t least, uint64_t most)
{
	uint64_t number;
	const char *end = read_number(optarg, &number);

	if (!end || *end || number < least || number > most)
		refuse(option, least ? "a positive number" : "a number");
	return number;
}

static void read_seeds(struct campaign *campaign)
{
	const char *end = read_number(optarg, &campaign->first_seed);

	end = end && *end == '-' ? read_number(end + 1, &campaign->last_seed) : NULL;
	if (!end || *end || campaign->last_seed < campaign->first_seed)
		refuse("seeds", "a range, such as 1-1000");
}

static void take_option(struct campaign *campaign, int letter)
{
	switch (letter) {
	case 's':
		campaign->first_seed = campaign->last_seed = whole_number("seed", 0, UINT64_MAX);
		break;
	case 'S':
		read_seeds(campaign);
		break;
	case 'j':
		campaign->jobs = whole_number("jobs", 1, UINT32_MAX);
		break;
	case 'f':
		campaign->most_failures = whole_number("failures", 1, UINT32_MAX);
		break;
	case 't':
	case 'd':
		campaign->detail = letter == 't' ? TIMELINE_EVENTS : TIMELINE_DEBUG;
		break;
	case 'D':
		campaign->print_digests = true;
		break;
	case 'c':
		campaign->count_coverage = true;
		break;
	default:
		fputs(usage, letter == 'h' ? stdout : stderr);
		exit(letter == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
	}
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "seed", required_argument, NULL, 's' },
		{ "seeds", required_argument, NULL, 'S' },
		{ "jobs", required_argument, NULL, 'j' },
		{ "failures", required_argument, NULL, 'f' },
		{ "timeline", no_argument, NULL, 't' },
		{ "debug", no_argument, NULL, 'd' },
		{ "digest", no_argument, NULL, 'D' },
		{ "coverage", no_argument, NULL, 'c' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct campaign campaign = {
		.first_seed = 1, .last_seed = 1, .jobs = 1, .most_failures = 10
	};
	struct scenario *scenario = NULL;
	struct error error;

	for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;)
		take_option(&campaign, letter);
	if (argc - optind > 1)
		take_option(&campaign, '?');
	campaign.scenario_path = argv[optind];
	if (argv[optind] && scenario_load(argv[optind], &scenario, &error)) {
		fprintf(stderr, "tenure-sim: %s\n", error.text);
		return EXIT_USAGE;
	}
	campaign.scenario = scenario;
	/* Giving each seed's memory back to the kernel would cost more than the seed. */
	mallopt(M_MMAP_THRESHOLD, KEPT_HEAP_BYTES);
	mallopt(M_TRIM_THRESHOLD, 8 * KEPT_HEAP_BYTES);
	/* A crash must not take the end of the timeline with it. */
	setvbuf(stdout, NULL, _IOLBF, 0);

	int status = campaign_run(&campaign);

	scenario_free(scenario);
	return status;
}
