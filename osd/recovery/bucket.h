/* Token buckets that hold a job to its grant. Work is paid for before it starts. Pure. */
#pragma once

#include "common/base/resources.h"

/* It starts zeroed. Only the rates have tokens, and these are negative after urgent work. */
struct buckets {
	resources_t grant;
	double tokens[RESOURCE_MEMORY];
	uint64_t memory_in_use;
	uint64_t filled_ns;
	resources_t saving_for; /* the cost that was last asked about */
};

void buckets_set_grant(struct buckets *buckets, const resources_t *grant, uint64_t now_ns);
/* The resource that work of this cost must wait for, or RESOURCES. Only a rate sets `wait_ns`. */
enum resource buckets_lacking(struct buckets *buckets, const resources_t *cost, uint64_t now_ns,
			      uint64_t *wait_ns);
/* Takes the cost whether or not it is there; with -1, gives it back. */
void buckets_charge(struct buckets *buckets, const resources_t *cost, int sign);
