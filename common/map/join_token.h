/*
 * A token is a named key that may only run `host join`. Its name says what may join, and until
 * when: client.join-KIND-SECONDS-RANDOM, where the time is the wall clock's.
 */
#pragma once

#include "common/base/bytes.h"

#define JOIN_KEY_PREFIX "client.join-"
#define JOIN_KEY_FORMAT JOIN_KEY_PREFIX "%s-%" PRIu64 "-%08" PRIx32

enum {
	MAX_TOKEN_SECONDS = 86400,
	DEFAULT_TOKEN_SECONDS = 900
};

static inline bool token_has_expired(bytes_t entity, uint64_t wall_clock_ns)
{
	uint64_t until = 0;

	if (!bytes_starts_with(entity, bytes_of_string(JOIN_KEY_PREFIX "osd-")) &&
	    !bytes_starts_with(entity, bytes_of_string(JOIN_KEY_PREFIX "mon-")))
		return false;
	for (size_t at = strlen(JOIN_KEY_PREFIX "osd-");
	     at < entity.length && entity.data[at] >= '0' && entity.data[at] <= '9'; at++)
		until = 10 * until + (entity.data[at] - '0');
	return wall_clock_ns / SECONDS(1) >= until;
}
