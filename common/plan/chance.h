/* Chance from a seed (SplitMix64). */
#pragma once

#include <math.h>

#include "common/base/util.h"

struct chance {
	uint64_t state;
};

static inline uint64_t chance_bits(struct chance *chance)
{
	return mix64(chance->state += UINT64_C(0x9e3779b97f4a7c15));
}

static inline uint32_t chance_below(struct chance *chance, uint32_t bound)
{
	return (uint32_t)((chance_bits(chance) >> 32) * bound >> 32);
}

/* In [least, most). */
static inline double chance_between(struct chance *chance, double least, double most)
{
	return least + (most - least) * (double)(chance_bits(chance) >> 11) * 0x1p-53;
}

/* With a mean of 1. */
static inline double chance_exponential(struct chance *chance)
{
	return -log(1 - chance_between(chance, 0, 1));
}

static inline double chance_normal(struct chance *chance)
{
	double radius = sqrt(2 * chance_exponential(chance));

	return radius * cos(chance_between(chance, 0, 2 * M_PI));
}
