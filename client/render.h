/* The answers of commands as text for people, for rados_mon_command and so for every tool. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "common/base/json_path.h"
#include "common/base/util.h"

/* In the way of its command, if that has one, or else by its shape. Control characters are escaped.
 */
void render_answer(FILE *out, const json_t *command, const json_t *answer);
void render_json(FILE *out, const json_t *json, bool pretty);

void render_value(FILE *out, const json_t *value);
/* A row for each object. NULL ends the keys. */
void render_table(FILE *out, const json_t *rows, const char *const keys[]);

/* render_activity.c */
void render_load(FILE *out, const json_t *sample);
void render_osd_space(FILE *out, const json_t *answer);
void render_log(FILE *out, const json_t *events);
void render_slow(FILE *out, const json_t *answer);
void render_why(FILE *out, const json_t *answer);

struct size_text {
	char text[16];
};
struct size_text format_size(uint64_t bytes);
