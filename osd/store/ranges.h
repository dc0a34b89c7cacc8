/* Ranges of offsets that do not overlap, in order. Each is embedded in what it describes. */
#pragma once

#include <bsd/sys/tree.h>

#include "common/base/util.h"

struct range {
	RB_ENTRY(range) node;
	uint64_t start, end;
};

/* Starts zeroed. */
RB_HEAD(ranges, range);

struct range_owner {
	void *context;
	struct range *(*clone)(void *context, const struct range *range); /* to split it */
	void (*drop)(void *context, struct range *range);		  /* may be NULL */
};

/* The first range that ends after `offset`, or NULL. */
struct range *ranges_from(const struct ranges *ranges, uint64_t offset);
struct range *ranges_next(const struct range *range);
/* Its place must be empty. */
void ranges_insert(struct ranges *ranges, struct range *range);
void ranges_remove(struct ranges *ranges, struct range *range);
/* Empties a place, by shortening, splitting and dropping what is there. */
void ranges_erase(struct ranges *ranges, uint64_t start, uint64_t end,
		  const struct range_owner *owner);
