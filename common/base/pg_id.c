#include "common/base/pg_id.h"

#include <ctype.h>

int pg_id_parse(const char *text, pg_id_t *pg)
{
	char *end;

	if (!text || !isdigit((unsigned char)*text))
		return -EINVAL;

	unsigned long long pool = strtoull(text, &end, 10);

	if (*end != '.' || !isxdigit((unsigned char)end[1]))
		return -EINVAL;

	unsigned long long seed = strtoull(end + 1, &end, 16);

	*pg = (pg_id_t){ (uint32_t)pool, (uint32_t)seed };
	return *end || pool > UINT32_MAX || seed > UINT32_MAX ? -EINVAL : 0;
}
