#include "common/io/affinity.h"

#include <unistd.h>

#define PERIOD_NS MILLISECONDS(100)
#define LONGEST_BOND_NS SECONDS(10)

enum {
	BUSY_PERCENT = 10,
	CROWDED_PERCENT = 20,
	STARVED_PERCENT = 60,
};

static bool is_crowded(struct affinity_load load)
{
	return load.ran >= BUSY_PERCENT && load.waited >= CROWDED_PERCENT;
}

enum affinity_step affinity_decide(struct affinity_load load)
{
	if (load.ran < BUSY_PERCENT)
		return AFFINITY_RELEASE;
	/* Otherwise the move would only turn the imbalance round. */
	if (is_crowded(load) && load.other_idled > load.own_idled + load.ran * 5 / 4)
		return AFFINITY_MOVE;
	return load.waited < STARVED_PERCENT ? AFFINITY_STAY : AFFINITY_RELEASE;
}

/* If someone else has given the thread other cores meanwhile, that stands. */
static bool find_allowed(const struct affinity *affinity, cpu_set_t *allowed)
{
	if (sched_getaffinity(0, sizeof(*allowed), allowed))
		return false;
	if (affinity->is_bound && CPU_EQUAL(allowed, &affinity->bound))
		*allowed = affinity->allowed;
	return true;
}

/* A thread that has asked for every core follows its cpuset when that grows. */
static void restore(const cpu_set_t *allowed)
{
	cpu_set_t cores;

	memset(&cores, UINT8_MAX, sizeof(cores));
	if (sched_setaffinity(0, sizeof(cores), &cores) ||
	    sched_getaffinity(0, sizeof(cores), &cores) || !CPU_EQUAL(&cores, allowed))
		sched_setaffinity(0, sizeof(*allowed), allowed);
}

void affinity_release(struct affinity *affinity)
{
	cpu_set_t allowed;

	if (affinity->is_bound && find_allowed(affinity, &allowed))
		restore(&allowed);
	affinity->is_bound = false;
}

void affinity_bind(struct affinity *affinity, int core)
{
	cpu_set_t allowed, bound;

	CPU_ZERO(&bound);
	CPU_SET(core, &bound);
	if (!find_allowed(affinity, &allowed) || !CPU_ISSET(core, &allowed) ||
	    sched_setaffinity(0, sizeof(bound), &bound))
		return;
	affinity->allowed = allowed;
	affinity->bound = bound;
	affinity->bound_ns = affinity->sampled_ns;
	affinity->is_bound = true;
}

static void forget_cores(struct affinity *affinity)
{
	free(affinity->idle_ticks);
	affinity->idle_ticks = NULL;
}

void affinity_destroy(struct affinity *affinity)
{
	affinity_release(affinity);
	forget_cores(affinity);
}

static void read_numbers(char *text, uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		numbers[i] = strtoull(text, &text, 10);
}

static unsigned percent(uint64_t part_ns, uint64_t whole_ns)
{
	return (unsigned)(MIN(part_ns, whole_ns) * 100 / whole_ns);
}

static struct affinity_load sample_thread(struct affinity *affinity, uint64_t period_ns)
{
	FILE *file = fopen("/proc/thread-self/schedstat", "re");
	struct affinity_load load = { 0 };
	uint64_t times_ns[2];
	char line[128];

	if (file && fgets(line, sizeof(line), file)) {
		read_numbers(line, times_ns, ARRAY_SIZE(times_ns));
		load.ran = percent(times_ns[0] - affinity->ran_ns, period_ns);
		load.waited = percent(times_ns[1] - affinity->waited_ns, period_ns);
		affinity->ran_ns = times_ns[0];
		affinity->waited_ns = times_ns[1];
	}
	if (file)
		fclose(file);
	return load;
}

uint64_t *affinity_idle_ticks(FILE *stat)
{
	enum {
		CORE,
		IDLE = 4,
		IO_WAIT,
		COLUMNS
	};
	uint64_t *ticks = must(calloc(CPU_SETSIZE, sizeof(*ticks))), row[COLUMNS];
	char line[256];

	while (fgets(line, sizeof(line), stat) && strncmp(line, "cpu", 3) == 0) {
		read_numbers(line + 3, row, COLUMNS);
		if (line[3] != ' ' && row[CORE] < CPU_SETSIZE)
			ticks[row[CORE]] = row[IDLE] + row[IO_WAIT];
	}
	return ticks;
}

/* Fills in the idle shares since the last call, and returns the idlest other core. */
static int sample_cores(struct affinity *affinity, uint64_t period_ns, struct affinity_load *load)
{
	FILE *stat = fopen("/proc/stat", "re");
	uint64_t *before = affinity->idle_ticks, *after = stat ? affinity_idle_ticks(stat) : NULL;
	uint64_t tick_ns = SECONDS(1) / sysconf(_SC_CLK_TCK);
	int own = sched_getcpu(), idlest = own;
	cpu_set_t allowed;
	bool compares = before && after && find_allowed(affinity, &allowed);

	for (int core = 0; compares && core < CPU_SETSIZE; core++) {
		uint64_t ticks = after[core] - MIN(before[core], after[core]);
		unsigned idled = percent(ticks * tick_ns, period_ns);

		if (core == own) {
			load->own_idled = idled;
		} else if (CPU_ISSET(core, &allowed) && idled > load->other_idled) {
			load->other_idled = idled;
			idlest = core;
		}
	}
	if (stat)
		fclose(stat);
	free(before);
	affinity->idle_ticks = after;
	return idlest;
}

void affinity_review(struct affinity *affinity, uint64_t now_ns)
{
	if (now_ns < affinity->due_ns)
		return;

	uint64_t period_ns = now_ns - affinity->sampled_ns, chance = mix64(now_ns);
	struct affinity_load load = sample_thread(affinity, period_ns);
	int idlest = 0;

	if (is_crowded(load))
		idlest = sample_cores(affinity, period_ns, &load);
	else
		forget_cores(affinity);

	enum affinity_step step = affinity_decide(load);

	affinity->sampled_ns = now_ns;
	/* Neighbours see the same idle core. Chance keeps them from all moving there at once. */
	if (step == AFFINITY_MOVE && chance % 2)
		affinity_bind(affinity, idlest);
	else if (step == AFFINITY_RELEASE || now_ns - affinity->bound_ns > LONGEST_BOND_NS)
		affinity_release(affinity);
	affinity->due_ns = now_ns + PERIOD_NS + (chance >> 1) % (PERIOD_NS / 2);
}
