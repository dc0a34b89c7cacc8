#include "qa/sim/cluster/runner.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "qa/sim/cluster/chaos.h"
#include "qa/sim/cluster/coverage.h"
#include "qa/sim/cluster/scenario.h"

enum {
	MAX_JOBS = 256,
	CPU_SECONDS_PER_SEED = 120, /* only to end a loop that never yields */
	TAIL_LINES = 80
};

/* In memory that the children share. */
struct board {
	atomic_uint_least64_t taken, passed;
	atomic_bool stop;
	struct coverage coverage;
	struct job {
		pid_t pid;
		uint64_t seed;
		bool finished; /* so that a failure now is one at exit, such as a leak */
	} jobs[MAX_JOBS];
};

static void run_seed(const struct campaign *campaign, uint64_t seed)
{
	struct sim *sim = sim_new(seed);

	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_sec = CPU_SECONDS_PER_SEED },
		  NULL);
	timeline_begin(sim, seed);
	if (campaign->scenario)
		scenario_run(campaign->scenario, sim);
	else
		chaos_run(sim);
	if (campaign->print_digests)
		printf("seed %" PRIu64 " digest %016" PRIx64 "\n", seed, sim_digest(sim));
	sim_free(sim);
}

static pid_t must_fork(void)
{
	fflush(stdout);

	pid_t pid = fork();

	if (pid < 0) {
		perror("tenure-sim: cannot start a job");
		exit(EXIT_FAILURE);
	}
	return pid;
}

static void start_job(const struct campaign *campaign, struct board *board, struct job *job)
{
	pid_t pid = must_fork();

	if (pid) {
		job->pid = pid;
		return;
	}
	timeline_set_detail(campaign->detail);
	if (campaign->count_coverage)
		timeline_count_coverage(&board->coverage);
	for (uint64_t next;
	     !board->stop && (next = board->taken++) <= campaign->last_seed - campaign->first_seed;
	     board->passed++) {
		job->seed = campaign->first_seed + next;
		run_seed(campaign, job->seed);
	}
	job->finished = true;
	exit(EXIT_SUCCESS);
}

static void print_tail(FILE *file)
{
	char *line = NULL;
	size_t size = 0, count = 0;

	rewind(file);
	while (getline(&line, &size, file) >= 0)
		count++;
	rewind(file);
	for (size_t i = 0; getline(&line, &size, file) >= 0; i++) {
		if (i + TAIL_LINES >= count || !i || strstr(line, " FAULT "))
			fputs(line, stdout);
		else if (i + TAIL_LINES + 1 == count)
			puts("       ...");
	}
	free(line);
}

/* The plan, every fault, and the last lines. */
static void replay(const struct campaign *campaign, uint64_t seed)
{
	FILE *file = tmpfile();

	if (!file) {
		perror("tenure-sim: cannot keep the timeline");
		return;
	}

	pid_t pid = must_fork();

	if (!pid) {
		dup2(fileno(file), STDOUT_FILENO);
		dup2(fileno(file), STDERR_FILENO);
		timeline_set_detail(TIMELINE_EVENTS);
		run_seed(campaign, seed);
		puts("The replay passed: something has read the real world.");
		exit(EXIT_SUCCESS);
	}
	waitpid(pid, NULL, 0);
	print_tail(file);
	fclose(file);
}

static void report_failure(const struct campaign *campaign, const struct job *job, int status,
			   bool first)
{
	if (job->finished) {
		printf("a job FAILED as it ended, after seed %" PRIu64 "\n", job->seed);
		return;
	}
	if (WIFSIGNALED(status))
		printf("seed %" PRIu64 " FAILED: %s\n", job->seed,
		       WTERMSIG(status) == SIGPROF ? "it never ends" : strsignal(WTERMSIG(status)));
	if (campaign->detail != TIMELINE_OFF)
		return;
	if (first)
		replay(campaign, job->seed);
	printf("to replay: tenure-sim --seed %" PRIu64 " --timeline%s%s\n", job->seed,
	       campaign->scenario ? " " : "", campaign->scenario ? campaign->scenario_path : "");
}

int campaign_run(const struct campaign *campaign)
{
	struct board *board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	unsigned failures = 0;
	int status;

	if (board == MAP_FAILED)
		out_of_memory();
	for (unsigned i = 0; i < MIN(campaign->jobs, MAX_JOBS); i++)
		start_job(campaign, board, &board->jobs[i]);
	for (pid_t pid; (pid = wait(&status)) > 0;) {
		struct job *job = board->jobs;

		while (job->pid != pid)
			job++;
		if (!status)
			continue;
		board->stop = ++failures >= campaign->most_failures;
		report_failure(campaign, job, status, failures == 1);
		if (!job->finished)
			start_job(campaign, board, job);
	}
	printf("%" PRIu64 " passed, %u failed\n", (uint64_t)board->passed, failures);
	if (campaign->count_coverage && !coverage_report(&board->coverage))
		failures++;
	munmap(board, sizeof(*board));
	return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
