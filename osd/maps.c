/*
 * The history of maps, and stepping the PGs through it. An OSD stores no map: after a restart it is
 * a new incarnation, which acts on nothing before the map that shows it up.
 */
#include "osd/daemon.h"
#include "osd/ops/replication.h"
#include "osd/ops/request.h"
#include "osd/ops/watches.h"
#include "osd/recovery/recovery.h"

struct pool_mappings {
	uint32_t pool, pg_count;
	UT_hash_handle hh;
	struct pg_mapping by_seed[];
};

/* The monitors' client applied the same step, so only memory can fail here. */
static osdmap_t *step_from(const osdmap_t *map, const bytes_t *increment)
{
	osdmap_t *next = NULL;

	osdmap_apply_encoded(map, *increment, &next);
	return must(next);
}

static void forget_history(struct map_history *maps)
{
	FOR_EACH(increment, maps->increments)
		free(*increment);
	maps->increments.count = 0;
	free(maps->oldest);
	free(maps->newest);
}

osdmap_t *maps_take(struct osd *osd, const osdmap_t *map, bytes_t increment)
{
	struct map_history *maps = &osd->maps;
	osdmap_t *previous = increment.length ? maps->newest : NULL;

	if (previous) {
		APPEND(maps->increments, must(codec_clone(&bytes_codec, &increment)));
	} else {
		forget_history(maps);
		maps->oldest = must(codec_clone(&osdmap_codec, map));
	}
	maps->newest = must(codec_clone(&osdmap_codec, map));
	osd->service.map = maps->newest;
	return previous;
}

mon_maps_t *maps_recall(const struct osd *osd)
{
	const struct map_history *maps = &osd->maps;
	struct builder full = { 0 };

	if (maps->remembered && (!maps->newest || maps->newest->epoch < maps->remembered->newest))
		return must(codec_clone(&mon_maps_codec, maps->remembered));
	if (!maps->newest)
		return NULL;
	if (codec_encode(&osdmap_codec, maps->oldest, &full))
		out_of_memory();
	mon_maps_t history = { .oldest = maps->oldest->epoch,
			       .newest = maps->newest->epoch,
			       .full = builder_bytes(&full) };

	FOR_EACH(increment, maps->increments)
		APPEND(history.increments, **increment);
	mon_maps_t *whole = must(codec_clone(&mon_maps_codec, &history));

	free(history.increments.items);
	builder_free(&full);
	return whole;
}

void maps_trim(struct osd *osd, epoch_t oldest_kept)
{
	struct map_history *maps = &osd->maps;
	uint32_t dropped = 0;

	for (; dropped < maps->increments.count && maps->oldest->epoch < oldest_kept; dropped++) {
		osdmap_t *next = step_from(maps->oldest, maps->increments.items[dropped]);

		free(maps->increments.items[dropped]);
		free(maps->oldest);
		maps->oldest = next;
	}
	if (!dropped)
		return;
	maps->increments.count -= dropped;
	memmove(maps->increments.items, maps->increments.items + dropped,
		maps->increments.count * sizeof(*maps->increments.items));
	PG_FOREACH(pg, &osd->service)
	intervals_forget_before(&pg->peering.intervals, maps->oldest->epoch);
}

static void follow_map(struct pg *pg, bool new_interval)
{
	struct peering_step step = pg_step(pg->service);
	bool restarted = peering_follow_map(&pg->peering, new_interval, &step);

	pg->generation += restarted;
	pg_flush(pg, NULL);
	if (restarted) {
		requests_drop_all(pg);
		replication_drop_all(pg);
		recovery_drop_all(pg);
	} else {
		recovery_follow_map(pg);
		watches_follow_map(pg);
	}
}

/* A PG that is new here learns its past as the others did, one map after another. */
static void replay_history(const struct map_history *maps, struct pg_list pgs)
{
	osdmap_t *map = maps->oldest;

	FOR_EACH(pg, pgs)
		intervals_advance(&(*pg)->peering.intervals, (*pg)->peering.id, NULL, map);
	FOR_EACH(increment, maps->increments) {
		osdmap_t *next = step_from(map, *increment);

		FOR_EACH(pg, pgs)
			intervals_advance(&(*pg)->peering.intervals, (*pg)->peering.id, map, next);
		if (map != maps->oldest)
			free(map);
		map = next;
	}
	if (map != maps->oldest)
		free(map);
}

static struct pg_mapping *mappings_of(struct map_history *maps, const pool_info_t *pool)
{
	struct pool_mappings *mappings;

	HASH_FIND(hh, maps->pools, &pool->id, sizeof(pool->id), mappings);
	if (!mappings) {
		mappings = must(
			calloc(1, sizeof(*mappings) + pool->pg_count * sizeof(*mappings->by_seed)));
		mappings->pool = pool->id;
		mappings->pg_count = pool->pg_count;
		HASH_ADD(hh, maps->pools, pool, sizeof(pool->id), mappings);
		must(mappings->hh.tbl);
	}
	return mappings->by_seed;
}

/* Without a map, those of every pool. */
static void drop_outdated_mappings(struct map_history *maps, const osdmap_t *map)
{
	struct pool_mappings *mappings, *next;

	HASH_ITER(hh, maps->pools, mappings, next) {
		const pool_info_t *pool = map ? osdmap_pool(map, mappings->pool) : NULL;

		if (pool && pool->pg_count == mappings->pg_count)
			continue;
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the table goes last */
		HASH_DEL(maps->pools, mappings);
		free(mappings);
	}
}

static void create_mapped_pgs(struct osd *osd, struct pg_list *created)
{
	struct pg_service *service = &osd->service;

	drop_outdated_mappings(&osd->maps, service->map);
	FOR_EACH(pool, service->map->pools) {
		struct pg_mapping *mapping = mappings_of(&osd->maps, pool);

		for (pg_id_t id = { pool->id, 0 }; id.seed < pool->pg_count; id.seed++, mapping++) {
			if (pg_lookup(service, id))
				continue;
			pg_mapping_update(mapping, service->map, id);
			if (osd_set_has(&mapping->up, service->self.osd) ||
			    osd_set_has(&mapping->acting, service->self.osd))
				APPEND(*created, pg_create(service, id, pool->pg_count));
		}
	}
}

/* Returns false if the map lacks a split that this store has made. */
static bool follow_pg_count(struct pg *pg, struct pg_list *created)
{
	struct pg_service *service = pg->service;
	const pool_info_t *pool = osdmap_pool(service->map, pg->peering.id.pool);

	if (pool && pool->pg_count > pg->peering.copy.pg_count)
		pg_split(pg, pool->pg_count, created);
	/* Before it is up, an OSD goes through old maps. */
	return !pool || !service->self.up_from || pool->pg_count == pg->peering.copy.pg_count;
}

void maps_advance_pgs(struct osd *osd, const osdmap_t *previous)
{
	struct pg_service *service = &osd->service;
	struct pg_list created = { 0 };

	/* New PGs are added last. */
	for (struct pg *pg = service->pgs; pg && !(created.count && pg == *created.items);
	     pg = pg->hh.next) {
		if (!follow_pg_count(pg, &created))
			service->fail(service, "a pool has fewer PGs in the map than in this "
					       "store; raise its pgs again");
		follow_map(pg, intervals_advance(&pg->peering.intervals, pg->peering.id, previous,
						 service->map));
	}
	if (service->self.up_from)
		create_mapped_pgs(osd, &created);
	if (created.count)
		replay_history(&osd->maps, created);
	FOR_EACH(pg, created)
		follow_map(*pg, true);
	free(created.items);
}

void maps_restart_pgs(struct osd *osd)
{
	PG_FOREACH(pg, &osd->service)
	follow_map(pg, true);
}

void maps_destroy(struct osd *osd)
{
	forget_history(&osd->maps);
	free(osd->maps.increments.items);
	drop_outdated_mappings(&osd->maps, NULL);
}
