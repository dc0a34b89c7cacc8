#include "qa/sim/cluster/timeline.h"

#include <stdarg.h>
#include <unistd.h>

#include "common/base/log.h"

/* The log has one sink for the whole process, with no context. */
static struct {
	enum timeline_detail detail;
	struct sim *sim;
	uint64_t seed;
	struct coverage *coverage;
	void (*watch_error)(void *context, struct sim_process *process);
	void *context;
} run;

static double seconds_now(void)
{
	return (double)sim_now(run.sim) / 1e9;
}

static const char *running_name(void)
{
	return sim_current(run.sim) ? sim_name(sim_current(run.sim)) : "-";
}

static void print_failure(const char *rule, const char *text)
{
	printf("seed %" PRIu64 " FAILED at %.6f: %s: %s\n", run.seed, seconds_now(), rule, text);
	fflush(stdout);
}

static void take_log_line(enum log_level level, const char *line)
{
	if (level == LOG_LEVEL_ERROR && strstr(line, "invariant broken"))
		print_failure(running_name(), line);
	else
		note(running_name(), "%s", line);
	if (level == LOG_LEVEL_ERROR && run.watch_error && sim_current(run.sim))
		run.watch_error(run.context, sim_current(run.sim));
}

void timeline_set_detail(enum timeline_detail detail)
{
	static const enum log_level levels[] = { LOG_LEVEL_ERROR, LOG_LEVEL_INFO, LOG_LEVEL_DEBUG };

	run.detail = detail;
	log_threshold = levels[detail];
	log_sink = take_log_line;
}

void timeline_count_coverage(struct coverage *coverage)
{
	run.coverage = coverage;
	log_threshold = MAX(log_threshold, LOG_LEVEL_INFO);
}

void timeline_begin(struct sim *sim, uint64_t seed)
{
	run.sim = sim;
	run.seed = seed;
	run.watch_error = NULL;
}

void timeline_watch_errors(void (*watch)(void *context, struct sim_process *process), void *context)
{
	run.watch_error = watch;
	run.context = context;
}

FILE *timeline_line(const char *who)
{
	if (run.detail == TIMELINE_OFF)
		return NULL;
	printf("%10.6f %-9s ", seconds_now(), who);
	return stdout;
}

void note(const char *who, const char *format, ...)
{
	char text[4096];
	va_list arguments;

	if (run.detail == TIMELINE_OFF && !run.coverage)
		return;
	va_start(arguments, format);
	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): va_start is just above */
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (run.coverage)
		coverage_count(run.coverage, text);
	if (run.detail != TIMELINE_OFF)
		fprintf(timeline_line(who), "%s\n", text);
}

void fail(const char *rule, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): va_start is just above */
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	print_failure(rule, text);
	_exit(EXIT_FAILURE);
}
