/* JSON in tests is written with single quotes. */
#pragma once

#include <jansson.h>

#include "common/base/util.h"

/* For free(). */
static inline char *requote(const char *text)
{
	char *json = must(strdup(text));

	for (char *quote = strchr(json, '\''); quote; quote = strchr(quote, '\''))
		*quote = '"';
	return json;
}

/* Follows a path such as "pgmap/num_pgs" or "osds/0/up". NULL if it leads nowhere. */
static inline json_t *json_at(json_t *json, const char *path)
{
	while (json && *path) {
		size_t length = strcspn(path, "/");

		json = json_is_array(json) ? json_array_get(json, strtoul(path, NULL, 10))
					   : json_object_getn(json, path, length);
		path += length + (path[length] == '/');
	}
	return json;
}

/* -1 if there is none. */
static inline json_int_t number_at(json_t *json, const char *path)
{
	return json_is_integer(json_at(json, path)) ? json_integer_value(json_at(json, path)) : -1;
}

static inline const char *text_at(json_t *json, const char *path)
{
	return json_is_string(json_at(json, path)) ? json_string_value(json_at(json, path)) : "";
}
