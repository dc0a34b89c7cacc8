/* What the tool prints: errors, names, JSON, tables and the progress bar. */
#pragma once

#include "common/base/util.h"

#include <jansson.h>
#include <stdio.h>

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
/* Follows keys separated by dots. What is absent is NULL, 0 or "". */
json_t *member(const json_t *json, const char *path);
int64_t member_number(const json_t *json, const char *path);
const char *member_text(const json_t *json, const char *path);

/* For people: a value on one line; objects as aligned rows; an object as indented lines. */
void print_value(const json_t *value);
void print_table(const json_t *rows, const char *const keys[]);
void print_tree(const json_t *object, int indent);

struct size_text {
	char text[16];
};
struct size_text format_size(uint64_t bytes);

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
void progress_wipe(void);
