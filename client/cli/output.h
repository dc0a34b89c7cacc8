/* What the tool prints: errors, names, JSON and the progress bar. */
#pragma once

#include "client/render.h"

/* Call it before any thread starts. */
void output_init(void);

/* A line on standard error, with control characters escaped. The others return an exit status. */
void notice(const char *format, ...) PRINTF_LIKE(1, 2);
int fail(const char *format, ...) PRINTF_LIKE(1, 2);
int fail_usage(const char *format, ...) PRINTF_LIKE(1, 2);

/* A user's name on standard output: escaped on a terminal, and as it is for a program. */
void print_name(const char *name);

/* A string, or {"hex": ...} for a name that is not UTF-8. */
json_t *name_to_json(const char *name);
void print_json(const json_t *json);

uint64_t clock_ns(void);
void sleep_ns(uint64_t ns);

/* Drawn on standard error, if that is a terminal. Any other line wipes it until the next step. */
struct progress {
	bool visible;
	uint64_t total, done, bytes;
	uint64_t started_ns, drawn_ns;
};
void progress_start(struct progress *progress);
void progress_step(struct progress *progress, uint64_t bytes);
/* The bar alone, for a caller that knows standard error to be a terminal. */
void progress_draw(uint64_t done, uint64_t total, const char *text);
void progress_wipe(void);
