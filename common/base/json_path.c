#include "common/base/json_path.h"

#include <string.h>

json_t *member(const json_t *json, const char *path)
{
	size_t length = strcspn(path, ".");
	json_t *found = json_object_getn(json, path, length);

	return path[length] ? member(found, path + length + 1) : found;
}

int64_t member_number(const json_t *json, const char *path)
{
	return json_integer_value(member(json, path));
}

const char *member_text(const json_t *json, const char *path)
{
	const char *text = json_string_value(member(json, path));

	return text ? text : "";
}
