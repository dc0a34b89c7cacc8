/*
 * For each PG the OSDs run a race: each draws an exponentially distributed time and divides it by
 * its weight. The first of each failure domain counts, and the first `size` of those get a copy. An
 * OSD's time depends on no other OSD, so one that comes or goes moves only the copies that it takes
 * or leaves. The results are a stored format: they say where the data is.
 */
#include "common/map/placement.h"

#include "common/base/object_key.h"

uint32_t osd_set_find(const struct osd_set *set, osd_id_t osd)
{
	uint32_t place = 0;

	while (place < set->count && set->items[place] != osd)
		place++;
	return place;
}

bool osd_set_has(const struct osd_set *set, osd_id_t osd)
{
	return osd_set_find(set, osd) < set->count;
}

bool osd_set_equal(const struct osd_set *a, const struct osd_set *b)
{
	return a->count == b->count && !memcmp(a->items, b->items, a->count * sizeof(*a->items));
}

/* Fixed point, with 32 bits of fraction. */
#define ONE (UINT64_C(1) << 32)

/* -log2(1 - x) for x in [0, 1), a bit for each squaring. It rounds up, so it is at least x. */
static uint64_t exponential(uint32_t x)
{
	if (!x)
		return 0;

	uint32_t rest = (uint32_t)(ONE - x), shift = (uint32_t)__builtin_clz(rest);
	uint64_t mantissa = (uint64_t)rest << shift, fraction = 0; /* in [1, 2), times 2^31 */

	for (int bit = 0; bit < 32; bit++) {
		mantissa = mantissa * mantissa >> 31;
		fraction = fraction << 1 | mantissa >> 32;
		mantissa >>= mantissa >> 32;
	}
	return (shift + 1) * ONE - fraction;
}

struct runner {
	const osd_info_t *osd;
	uint64_t draw;
};

struct race {
	const pool_info_t *pool;
	uint32_t count;
	struct runner leaders[MAX_POOL_SIZE + 1];
};

static bool beats(struct runner a, struct runner b)
{
	return (__uint128_t)a.draw * b.osd->weight < (__uint128_t)b.draw * a.osd->weight;
}

/* Without a rack, an OSD's host is a rack of its own. Without a host, the OSD is one. */
bool placement_shares_domain(const osd_info_t *a, const osd_info_t *b, enum failure_domain domain)
{
	if (domain == DOMAIN_RACK && (a->rack.length || b->rack.length))
		return bytes_equal(a->rack, b->rack);
	return domain != DOMAIN_OSD && a->host.length && bytes_equal(a->host, b->host);
}

static bool could_lead(const struct race *race, struct runner runner)
{
	return race->count < race->pool->size || beats(runner, race->leaders[race->count - 1]);
}

/* Takes the place of its domain's leader, or a new one, and moves up. The lower id wins ties. */
static void enter(struct race *race, struct runner runner)
{
	uint32_t at = 0;

	while (at < race->count && !placement_shares_domain(race->leaders[at].osd, runner.osd,
							    race->pool->failure_domain))
		at++;
	if (at == race->count)
		race->count = MIN(race->count + 1, race->pool->size);
	else if (!beats(runner, race->leaders[at]))
		return;
	for (; at && beats(runner, race->leaders[at - 1]); at--)
		race->leaders[at] = race->leaders[at - 1];
	race->leaders[at] = runner;
}

static bool takes_data(const osd_info_t *osd)
{
	return osd->in && osd->weight;
}

void placement_draw(const osdmap_t *map, const pool_info_t *pool, uint32_t seed,
		    struct osd_set *drawn)
{
	const uint64_t stride = UINT64_C(0x9e3779b97f4a7c15);
	uint64_t pg_hash = mix64((uint64_t)pool->id << 32 | seed);
	struct race race = { .pool = pool };

	INVARIANT(pool->size && pool->size <= MAX_POOL_SIZE);
	FOR_EACH(osd, map->osds) {
		uint32_t uniform = (uint32_t)(mix64(pg_hash + stride * (uint64_t)osd->osd) >> 32);

		/* The uniform draw is a lower bound, which spares most OSDs the logarithm. */
		if (takes_data(osd) && could_lead(&race, (struct runner){ osd, uniform }))
			enter(&race, (struct runner){ osd, exponential(uniform) });
	}
	*drawn = (struct osd_set){ .count = race.count };
	for (uint32_t i = 0; i < race.count; i++)
		drawn->items[i] = race.leaders[i].osd->osd;
}

bool placement_allows(const osdmap_t *map, const pool_info_t *pool, const struct osd_set *set,
		      uint32_t place, osd_id_t osd)
{
	const osd_info_t *osds = map->osds.items;

	for (uint32_t i = 0; i < set->count; i++)
		if (i != place && (set->items[i] == osd ||
				   placement_shares_domain(&osds[set->items[i]], &osds[osd],
							   pool->failure_domain)))
			return false;
	return takes_data(&osds[osd]);
}

/* A PG's exceptions count together, since one may enter the domain that another leaves. */
void placement_compute(const osdmap_t *map, const pool_info_t *pool, uint32_t seed,
		       struct osd_set *placed)
{
	pg_exception_list_t exceptions = osdmap_exceptions(map, (pg_id_t){ pool->id, seed });

	placement_draw(map, pool, seed, placed);
	if (!exceptions.count)
		return;

	struct osd_set changed = *placed;

	FOR_EACH(exception, exceptions) {
		uint32_t place = osd_set_find(placed, exception->from);

		if (place < placed->count && takes_data(&map->osds.items[exception->to]))
			changed.items[place] = exception->to;
	}
	for (uint32_t place = 0; place < changed.count; place++)
		if (!placement_allows(map, pool, &changed, place, changed.items[place]))
			return;
	*placed = changed;
}

static struct osd_set those_up(const osdmap_t *map, const osd_id_t *osds, uint32_t count)
{
	struct osd_set up = { 0 };

	for (uint32_t i = 0; i < count; i++)
		if (osdmap_is_up(map, osds[i]))
			up.items[up.count++] = osds[i];
	return up;
}

static void map_pg(struct pg_mapping *mapping, const osdmap_t *map, const pool_info_t *pool,
		   pg_id_t pg)
{
	const pg_temp_t *temp = osdmap_pg_temp(map, pg);

	if (!mapping->layout_epoch || mapping->layout_epoch != map->layout_epoch)
		placement_compute(map, pool, pg.seed, &mapping->placed);
	mapping->layout_epoch = map->layout_epoch;
	mapping->size = pool->size;
	mapping->min_size = pool->min_size;
	mapping->pg_count = pool->pg_count;
	mapping->up = those_up(map, mapping->placed.items, mapping->placed.count);
	if (temp)
		mapping->acting = those_up(map, temp->osds.items, temp->osds.count);
	if (!temp || !mapping->acting.count)
		mapping->acting = mapping->up;
}

bool pg_mapping_update(struct pg_mapping *mapping, const osdmap_t *map, pg_id_t pg)
{
	const pool_info_t *pool = osdmap_pool(map, pg.pool);
	struct pg_mapping old = *mapping;

	if (pool)
		map_pg(mapping, map, pool, pg_ancestor(pg, pool->pg_count));
	else
		*mapping = (struct pg_mapping){ 0 };
	return !osd_set_equal(&old.up, &mapping->up) ||
	       !osd_set_equal(&old.acting, &mapping->acting) || old.size != mapping->size ||
	       old.min_size != mapping->min_size || old.pg_count != mapping->pg_count;
}
