/* The account of a run, in true time, and the end of a run that fails. One run at a time has it. */
#pragma once

#include <stdio.h>

#include "qa/sim/cluster/coverage.h"
#include "qa/sim/sim.h"

enum timeline_detail {
	TIMELINE_OFF,
	TIMELINE_EVENTS, /* faults, maps, operations and the daemons' logs */
	TIMELINE_DEBUG	 /* with their debug lines */
};

/* It goes to standard output. */
void timeline_set_detail(enum timeline_detail detail);
/* Has the notes and the daemons' log lines counted there, whatever the detail. */
void timeline_count_coverage(struct coverage *coverage);
void timeline_begin(struct sim *sim, uint64_t seed);
/* Until the run ends, calls `watch` as soon as a process has logged an error. */
void timeline_watch_errors(void (*watch)(void *context, struct sim_process *process),
			   void *context);

/* Starts a line, which the caller ends. NULL if no timeline is wanted. */
FILE *timeline_line(const char *who);
void note(const char *who, const char *format, ...) PRINTF_LIKE(2, 3);

/* Says which rule was broken and how, and exits with status 1. */
_Noreturn void fail(const char *rule, const char *format, ...) PRINTF_LIKE(2, 3);
