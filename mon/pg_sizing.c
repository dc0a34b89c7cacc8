#include "mon/pg_sizing.h"

enum {
	COPIES_PER_OSD = 32,
	TOLERATED_SHORTFALL = 4,
	/* A pool below both of these is too small for its spread to matter. */
	LEAST_OBJECTS = 1000,
	LEAST_BYTES = 1 << 30
};

uint32_t osds_in(const osdmap_t *map)
{
	uint32_t count = 0;

	FOR_EACH(osd, map->osds)
		count += osd->in;
	return count;
}

uint32_t pg_count_to_spread(uint32_t osds, uint32_t size)
{
	uint32_t count = 1;

	while (count < MAX_POOL_PGS && count * size < osds * COPIES_PER_OSD)
		count *= 2;
	return count;
}

uint32_t pg_count_wanted(const osdmap_t *map, const pool_info_t *pool,
			 const struct pg_record *records, uint64_t stored_bytes)
{
	uint64_t objects = 0, bytes = 0;
	uint32_t osds = osds_in(map);

	for (uint32_t i = 0; i < pool->pg_count; i++) {
		objects += records[i].stat.objects;
		bytes += records[i].stat.bytes;
	}
	/* If every OSD has a copy of everything, there is nothing to spread. */
	if (osds <= pool->size || (objects < LEAST_OBJECTS && bytes < LEAST_BYTES))
		return pool->pg_count;

	double share = stored_bytes ? (double)bytes / (double)stored_bytes : 1;
	uint32_t wanted = pg_count_to_spread((uint32_t)(osds * share), pool->size);

	return wanted > pool->pg_count * TOLERATED_SHORTFALL ? wanted : pool->pg_count;
}
