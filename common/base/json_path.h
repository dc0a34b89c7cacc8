/* Members of JSON by a path of keys, separated by dots. What is absent is NULL, 0 or "". */
#pragma once

#include <jansson.h>
#include <stdint.h>

json_t *member(const json_t *json, const char *path);
int64_t member_number(const json_t *json, const char *path);
const char *member_text(const json_t *json, const char *path);
