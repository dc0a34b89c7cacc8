/*
 * Drives the resource manager as a monitor's loop does, with 1,000 OSDs that each lead 100 waiting
 * jobs, and times it. Every container's term is over at its holder's next report, so each report
 * has them all granted anew. Halfway, 1,000 queues are configured, and at the end all is freed. The
 * argument is how many reports have queued up for each turn.
 */
#include <malloc.h>
#include <stdio.h>
#include <time.h>

#include "common/io/daemon.h"
#include "mon/resource_manager.h"

enum {
	OSDS = 1000,
	JOBS_PER_OSD = 100,
	POOLS = 8,
	ROUNDS = 12,
	QUEUES = 1000,
	QUEUES_PER_PARENT = 40,
	WANTED_GRANTS_PER_SECOND = 100000
};
#define WANTED_LONGEST_NS MILLISECONDS(10)

enum turn_kind {
	SCHEDULING,
	CONFIGURING,
	FREEING,
	TURN_KINDS
};

struct bench {
	int reports_per_turn;
	struct resource_manager manager;
	osdmap_t map;
	uint64_t now_ns, busy_ns, longest_ns[TURN_KINDS], turn_began_ns;
};

/* Time on the CPU, so that other programs do not count. */
static uint64_t cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return SECONDS(now.tv_sec) + now.tv_nsec;
}

static void end_turn(struct bench *bench, enum turn_kind kind)
{
	uint64_t now_ns = cpu_ns(), took_ns = now_ns - bench->turn_began_ns;

	bench->busy_ns += took_ns;
	bench->longest_ns[kind] = MAX(bench->longest_ns[kind], took_ns);
	bench->turn_began_ns = now_ns;
}

static void report(struct bench *bench, osd_id_t osd)
{
	resources_t capacity = { { 20000 + 10 * osd, MIB(500), MIB(1000), MIB(32) } };
	job_report_t jobs[JOBS_PER_OSD];
	osd_id_t targets[JOBS_PER_OSD];

	for (uint32_t i = 0; i < JOBS_PER_OSD; i++) {
		uint32_t seed = osd * JOBS_PER_OSD + i, pool = 1 + i % POOLS;

		targets[i] = (osd_id_t)((osd + 1 + mix64(seed) % (OSDS - 1)) % OSDS);
		jobs[i] = (job_report_t){ .pg = { pool, seed },
					  .risk = RISK_DEGRADED,
					  .wanted = 4,
					  .bytes_per_op = pool % 2 ? KIB(4) : MIB(1),
					  .targets = { &targets[i], 1 } };
	}
	INVARIANT(!manager_report(&bench->manager, &bench->map, osd,
				  &(node_report_t){ 1, bench->now_ns, UINT64_MAX, capacity,
						    capacity, .jobs = { jobs, JOBS_PER_OSD } },
				  bench->now_ns));
}

static void schedule(struct bench *bench)
{
	for (bool more = true; more; end_turn(bench, SCHEDULING)) {
		node_grants_t grants;

		more = manager_run(&bench->manager, bench->now_ns);
		for (int sent = 0; sent < GRANTS_PER_TURN; sent++)
			manager_next_grants(&bench->manager, &grants);
		more |= !TAILQ_EMPTY(&bench->manager.owed);
	}
}

static void run_round(struct bench *bench)
{
	for (osd_id_t osd = 0; osd < OSDS; osd++) {
		bench->now_ns += SECONDS(1) / OSDS;
		report(bench, osd);
		if ((osd + 1) % bench->reports_per_turn == 0 || osd + 1 == OSDS) {
			manager_tick(&bench->manager, bench->now_ns);
			schedule(bench);
		}
	}
}

static void configure(struct bench *bench)
{
	struct config_draft draft;
	struct error error;

	config_draft_init(&draft, NULL);
	for (int i = 0; draft.config.queues.count < QUEUES; i++) {
		char name[32];

		snprintf(name, sizeof(name), "team%d.queue%d", i / QUEUES_PER_PARENT, i);
		INVARIANT(config_draft_add_queue(&draft, bytes_of_string(name), &error) > 0);
	}
	INVARIANT(!sched_config_check(&draft.config, &(struct config_fault){ 0 }, &error));
	sched_configure(bench->manager.sched, &draft.config);
	config_draft_free(&draft);
	end_turn(bench, CONFIGURING);
}

static void free_manager(struct bench *bench)
{
	while (manager_drain(&bench->manager))
		end_turn(bench, FREEING);
	manager_free(&bench->manager);
	end_turn(bench, FREEING);
}

/* Returns the longest of all. */
static uint64_t print_turns(const struct bench *bench)
{
	static const char *const names[TURN_KINDS] = { "scheduling", "configuring", "freeing" };
	uint64_t longest_ns = 0;

	for (enum turn_kind kind = 0; kind < TURN_KINDS; kind++) {
		printf("the longest turn of %s took %.1f ms\n", names[kind],
		       (double)bench->longest_ns[kind] / MILLISECONDS(1));
		longest_ns = MAX(longest_ns, bench->longest_ns[kind]);
	}
	return longest_ns;
}

int main(int argc, char **argv)
{
	static const char names[] = "abcdefgh";
	static struct bench bench;

	bench.reports_per_turn = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 8;
	if (argc > 2 || bench.reports_per_turn < 1) {
		fputs("usage: schedbench [REPORTS_PER_TURN]\n", stderr);
		return 2;
	}
	/* The heap is set up as a monitor's is. */
	daemon_tune_heap();
	mallopt(M_MXFAST, 0);
	for (osd_id_t osd = 0; osd < OSDS; osd++)
		APPEND(bench.map.osds,
		       (osd_info_t){ osd, .exists = true, .up = true, .up_from = 1 });
	for (uint32_t pool = 0; pool < POOLS; pool++)
		APPEND(bench.map.pools,
		       (pool_info_t){ pool + 1, bytes_of(names + pool, 1), .size = 3 });
	manager_init(&bench.manager, NULL, MILLISECONDS(10), 0);
	bench.turn_began_ns = cpu_ns();
	for (int round = 0; round < ROUNDS; round++) {
		if (round == ROUNDS / 2)
			configure(&bench);
		run_round(&bench);
	}

	const struct sched *sched = bench.manager.sched;
	double rate = (double)sched->grants * SECONDS(1) / (double)bench.busy_ns;

	printf("%u OSDs, %u applications, %u containers\n", sched->live_nodes, sched->root->apps,
	       sched->root->containers);
	free_manager(&bench);
	free(bench.map.osds.items);
	free(bench.map.pools.items);
	printf("%.0f grants a second of CPU, reports included\n", rate);
	return print_turns(&bench) > WANTED_LONGEST_NS || rate < WANTED_GRANTS_PER_SECOND;
}
