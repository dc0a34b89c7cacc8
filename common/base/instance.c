#include "common/base/instance.h"

uint64_t instance_parse(const char *text)
{
	const char *prefix = "client.", *slash = strchr(text, '/'),
		   *digits = slash ? slash + 1 : "";

	if (!slash && strncmp(text, prefix, strlen(prefix)) == 0)
		digits = text + strlen(prefix);
	if (digits[strspn(digits, "0123456789")])
		return 0;
	errno = 0;

	uint64_t instance = strtoull(digits, NULL, 10);

	return errno ? 0 : instance;
}
