/* How full an OSD may get, as parts of its total. doc/space.md says what happens at each. */
#pragma once

#include "common/base/util.h"

enum {
	NEARFULL_PERCENT = 85,
	BACKFILLFULL_PERCENT = 90,
	FULL_PERCENT = 95
};

/* What an OSD can take before it is that full: 0 once it is. */
static inline uint64_t bytes_until(unsigned percent, uint64_t used_bytes, uint64_t total_bytes)
{
	uint64_t mark = total_bytes / 100 * percent;

	return mark - MIN(mark, used_bytes);
}
