/* What background work uses of an OSD: three rates per second, and bytes of buffers. */
#pragma once

#include "common/base/codec.h"

enum resource {
	RESOURCE_DISK_OPS,
	RESOURCE_DISK_BYTES,
	RESOURCE_NETWORK_BYTES,
	RESOURCE_MEMORY,
	RESOURCES
};

typedef struct resources {
	uint64_t of[RESOURCES];
} resources_t;

static const struct codec_field resources_fields[RESOURCES] = {
	{ "disk_ops", &uint64_codec, offsetof(resources_t, of[RESOURCE_DISK_OPS]) },
	{ "disk_bytes", &uint64_codec, offsetof(resources_t, of[RESOURCE_DISK_BYTES]) },
	{ "network_bytes", &uint64_codec, offsetof(resources_t, of[RESOURCE_NETWORK_BYTES]) },
	{ "memory", &uint64_codec, offsetof(resources_t, of[RESOURCE_MEMORY]) },
};
CODEC_TYPE(resources, .kind = CODEC_KIND_STRUCT, .fields = resources_fields,
	   .field_count = RESOURCES);

/* No OSD counts for more of anything, so sums over a cluster cannot overflow. */
#define MAX_RESOURCE (UINT64_C(1) << 40)

#define FOR_EACH_RESOURCE(r) for (enum resource r = 0; r < RESOURCES; r++)

static inline const char *resource_name(enum resource resource)
{
	return resources_fields[resource].name;
}

/* A negative `times` subtracts. */
static inline void resources_add(resources_t *to, const resources_t *amount, int64_t times)
{
	FOR_EACH_RESOURCE(r)
		to->of[r] += amount->of[r] * (uint64_t)times;
}

static inline bool resources_equal(const resources_t *a, const resources_t *b)
{
	return !memcmp(a, b, sizeof(*a));
}

static inline resources_t resources_scaled(const resources_t *amount, double factor)
{
	resources_t scaled;

	/* The addend keeps 30% of 100 from coming out as 29. */
	FOR_EACH_RESOURCE(r)
		scaled.of[r] = (uint64_t)((double)amount->of[r] * factor + 1e-6);
	return scaled;
}

/* The first resource of which `more` is wanted and does not fit, or RESOURCES if all of it does. */
static inline enum resource resources_lacking(const resources_t *used, const resources_t *more,
					      const resources_t *limit)
{
	FOR_EACH_RESOURCE(r)
		if (more->of[r] && used->of[r] + more->of[r] > limit->of[r])
			return r;
	return RESOURCES;
}

static inline double resource_share(const resources_t *used, const resources_t *total,
				    enum resource resource)
{
	return total->of[resource] ? (double)used->of[resource] / (double)total->of[resource] : 0;
}

static inline enum resource resources_dominant(const resources_t *used, const resources_t *total)
{
	enum resource dominant = 0;

	FOR_EACH_RESOURCE(r)
		if (resource_share(used, total, r) > resource_share(used, total, dominant))
			dominant = r;
	return dominant;
}

static inline double resources_dominant_share(const resources_t *used, const resources_t *total)
{
	return resource_share(used, total, resources_dominant(used, total));
}
