/* The answers of commands as text for people, for rados_mon_command and so for every tool. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "common/base/util.h"

/* In the way of its command, if that has one, or else by its shape. Control characters are escaped.
 */
void render_answer(FILE *out, const json_t *command, const json_t *answer);
void render_json(FILE *out, const json_t *json, bool pretty);

/* Follows keys separated by dots. What is absent is NULL, 0 or "". */
json_t *member(const json_t *json, const char *path);
int64_t member_number(const json_t *json, const char *path);
const char *member_text(const json_t *json, const char *path);

struct size_text {
	char text[16];
};
struct size_text format_size(uint64_t bytes);
