/* Where a PG lives: a pure function of the map, in integer arithmetic. */
#pragma once

#include "common/map/osdmap.h"

/* A list, in order. The first is the primary. */
struct osd_set {
	uint32_t count;
	osd_id_t items[MAX_POOL_SIZE];
};

/* Its place, or the count if it has none. */
uint32_t osd_set_find(const struct osd_set *set, osd_id_t osd);
bool osd_set_has(const struct osd_set *set, osd_id_t osd);
bool osd_set_equal(const struct osd_set *a, const struct osd_set *b);

static inline osd_id_t osd_set_primary(const struct osd_set *set)
{
	return set->count ? set->items[0] : NO_OSD;
}

/* Weighted rendezvous hashing over the OSDs that are in, one per failure domain, up or not. */
void placement_draw(const osdmap_t *map, const pool_info_t *pool, uint32_t seed,
		    struct osd_set *drawn);
/* The same with the PG's exceptions, as far as they make sense in this map. */
void placement_compute(const osdmap_t *map, const pool_info_t *pool, uint32_t seed,
		       struct osd_set *placed);

/* Whether the OSD may take the place of a set's member: it is in, and alone in its domain then. */
bool placement_allows(const osdmap_t *map, const pool_info_t *pool, const struct osd_set *set,
		      uint32_t place, osd_id_t osd);
bool placement_shares_domain(const osd_info_t *a, const osd_info_t *b, enum failure_domain domain);

struct pg_mapping {
	struct osd_set up;     /* those placed that are up */
	struct osd_set acting; /* those of the pg_temp that are up, if any is; otherwise `up` */
	uint8_t size, min_size;
	uint32_t pg_count;
	/* Saves the hashing for as long as the map's layout stays the same. */
	struct osd_set placed;
	epoch_t layout_epoch;
};

/*
 * Brings a PG's mapping, which starts zeroed, to this map. Returns whether it differs from what it
 * was, which between consecutive epochs means a new interval. Without the pool, it is empty. A
 * PG that has yet to be split off is where its ancestor is.
 */
bool pg_mapping_update(struct pg_mapping *mapping, const osdmap_t *map, pg_id_t pg);
