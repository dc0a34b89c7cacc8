#include "common/sched/shares.h"

/* A weight of zero yields to every other, and still orders its own. */
#define LEAST_WEIGHT 1e-9

static void insert_descending(double *keys, size_t count, double key)
{
	for (; count && keys[count - 1] < key; count--)
		keys[count] = keys[count - 1];
	keys[count] = key;
}

/* The resource by which it is below its minimum, or RESOURCES. */
static enum resource need_of(const struct contender *contender, const resources_t *total,
			     enum sched_policy policy)
{
	enum resource resource = resources_dominant(&contender->used, total);

	if (policy == POLICY_FAIR)
		resource = RESOURCE_MEMORY;
	else if (!contender->used.of[resource])
		resource = resources_dominant(&contender->minimum, total);
	return contender->used.of[resource] < contender->minimum.of[resource] ? resource
									      : RESOURCES;
}

struct standing standing_of(const struct contender *contender, const resources_t *total,
			    enum sched_policy policy)
{
	enum resource need = need_of(contender, total, policy);
	double weight = MAX(contender->weight, LEAST_WEIGHT);
	struct standing standing = { { need == RESOURCES } };
	double *counted = standing.keys + 2, *plain = counted + RESOURCES;

	if (need != RESOURCES)
		standing.keys[1] = resource_share(&contender->used, &contender->minimum, need);
	FOR_EACH_RESOURCE(r) {
		if (policy == POLICY_FAIR && r != RESOURCE_MEMORY)
			continue;
		if (policy == POLICY_DRF)
			insert_descending(counted, r, contender->counted[r] / weight);
		insert_descending(plain, r, resource_share(&contender->used, total, r) / weight);
	}
	return standing;
}

int standing_compare(const struct standing *a, const struct standing *b)
{
	for (size_t i = 0; i < ARRAY_SIZE(a->keys); i++)
		if (a->keys[i] != b->keys[i])
			return a->keys[i] < b->keys[i] ? -1 : 1;
	return 0;
}

static double share_at(const struct fair_claim *claim, double ratio)
{
	double share = MAX(MAX(claim->weight, LEAST_WEIGHT) * ratio, (double)claim->minimum);

	return MIN(share, (double)claim->maximum);
}

static double sum_at(const struct fair_claim *claims, size_t count, double ratio)
{
	double sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += share_at(&claims[i], ratio);
	return sum;
}

void fair_shares_divide(struct fair_claim *claims, size_t count, uint64_t total)
{
	double low = 0, high = (double)total / LEAST_WEIGHT;

	for (int round = 0; round < 100; round++) {
		double middle = (low + high) / 2;

		*(sum_at(claims, count, middle) < (double)total ? &low : &high) = middle;
	}
	for (size_t i = 0; i < count; i++)
		claims[i].share = (uint64_t)(share_at(&claims[i], high) + 1e-6);
}
