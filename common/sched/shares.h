/* The arithmetic of sharing: who is next among siblings, and what each is due. Pure. */
#pragma once

#include "common/sched/config.h"

/* What a policy looks at in one of the siblings. */
struct contender {
	resources_t used, minimum;
	double counted[RESOURCES]; /* fractions of the total: what hierarchical DRF charges it */
	double weight;
};

/* Compared in order, lowest first, so it is a total order whatever the usage. */
struct standing {
	double keys[2 + 2 * RESOURCES];
};

struct standing standing_of(const struct contender *contender, const resources_t *total,
			    enum sched_policy policy);
int standing_compare(const struct standing *a, const struct standing *b);

struct fair_claim {
	double weight;
	uint64_t minimum, maximum;
	uint64_t share;
};

/* Sets each share to weight * R within its bounds, with the R at which they fill the total. */
void fair_shares_divide(struct fair_claim *claims, size_t count, uint64_t total);
