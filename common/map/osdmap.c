#include "common/map/osdmap.h"

/* Looking up */

static uint64_t pg_order(pg_id_t pg)
{
	return (uint64_t)pg.pool << 32 | pg.seed;
}

static int compare_numbers(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int compare_pools(const void *a, const void *b)
{
	return compare_numbers(((const pool_info_t *)a)->id, ((const pool_info_t *)b)->id);
}

static int compare_pg_temps(const void *a, const void *b)
{
	return compare_numbers(pg_order(((const pg_temp_t *)a)->pg),
			       pg_order(((const pg_temp_t *)b)->pg));
}

static int compare_blocklistings(const void *a, const void *b)
{
	return compare_numbers(((const blocklisting_t *)a)->instance,
			       ((const blocklisting_t *)b)->instance);
}

#define SEARCH(list, key, compare) \
	((list).count ? bsearch(key, (list).items, (list).count, sizeof(*(key)), compare) : NULL)

const osd_info_t *osdmap_past_osd(const osdmap_t *map, osd_id_t osd)
{
	return osd >= 0 && (uint32_t)osd < map->osds.count ? &map->osds.items[osd] : NULL;
}

const osd_info_t *osdmap_osd(const osdmap_t *map, osd_id_t osd)
{
	const osd_info_t *info = osdmap_past_osd(map, osd);

	return info && info->exists ? info : NULL;
}

bool osdmap_has_retired(const osdmap_t *map, osd_id_t osd, uint64_t store_id)
{
	const osd_info_t *info = osdmap_past_osd(map, osd);

	return info && info->retired && info->store_id == store_id;
}

const pool_info_t *osdmap_pool(const osdmap_t *map, uint32_t pool)
{
	pool_info_t key = { .id = pool };

	return SEARCH(map->pools, &key, compare_pools);
}

const pool_info_t *osdmap_pool_named(const osdmap_t *map, bytes_t name)
{
	FOR_EACH(pool, map->pools)
		if (bytes_equal(pool->name, name))
			return pool;
	return NULL;
}

const pg_temp_t *osdmap_pg_temp(const osdmap_t *map, pg_id_t pg)
{
	pg_temp_t key = { .pg = pg };

	return SEARCH(map->pg_temps, &key, compare_pg_temps);
}

pg_exception_list_t osdmap_exceptions(const osdmap_t *map, pg_id_t pg)
{
	pg_exception_t *all = map->exceptions.items;
	uint32_t first = 0, end = map->exceptions.count;

	while (first < end) {
		uint32_t middle = first + (end - first) / 2;

		if (pg_order(all[middle].pg) < pg_order(pg))
			first = middle + 1;
		else
			end = middle;
	}
	while (end < map->exceptions.count && pg_id_equal(all[end].pg, pg))
		end++;
	return (pg_exception_list_t){ end > first ? all + first : NULL, end - first };
}

const blocklisting_t *osdmap_blocklisting(const osdmap_t *map, uint64_t instance)
{
	blocklisting_t key = { .instance = instance };

	return SEARCH(map->blocklist, &key, compare_blocklistings);
}

static int compare_revocations(const void *a, const void *b)
{
	return compare_numbers(((const revocation_t *)a)->serial,
			       ((const revocation_t *)b)->serial);
}

bool osdmap_revokes(const osdmap_t *map, uint64_t serial)
{
	revocation_t key = { .serial = serial };

	return SEARCH(map->revocations, &key, compare_revocations) != NULL;
}

static int compare_snapshots(const void *a, const void *b)
{
	return compare_numbers(((const snapshot_t *)a)->id, ((const snapshot_t *)b)->id);
}

const snapshot_t *snaps_find(const pool_snaps_t *snaps, uint64_t id)
{
	snapshot_t key = { .id = id };

	return SEARCH(snaps->live, &key, compare_snapshots);
}

const snapshot_t *snaps_find_named(const pool_snaps_t *snaps, bytes_t name)
{
	FOR_EACH(snapshot, snaps->live)
		if (name.length && bytes_equal(snapshot->name, name))
			return snapshot;
	return NULL;
}

bool osdmap_is_up(const osdmap_t *map, osd_id_t osd)
{
	const osd_info_t *info = osdmap_osd(map, osd);

	return info && info->up;
}

bool osdmap_is_current(const osdmap_t *map, incarnation_t who)
{
	return osdmap_is_up(map, who.osd) && map->osds.items[who.osd].up_from == who.up_from;
}

/* Checking */

static bool has_pg(const osdmap_t *map, pg_id_t pg)
{
	const pool_info_t *pool = osdmap_pool(map, pg.pool);

	return pool && pg.seed < pool->pg_count;
}

static bool osds_are_valid(const osdmap_t *map)
{
	FOR_EACH(osd, map->osds)
		if (osd->osd != osd - map->osds.items || osd->host.length > MAX_LABEL_BYTES ||
		    osd->rack.length > MAX_LABEL_BYTES || (!osd->exists && (osd->up || osd->in)))
			return false;
	return map->osds.count <= MAX_OSDS;
}

static bool snaps_are_valid(const pool_snaps_t *snaps)
{
	uint64_t previous = 0;

	FOR_EACH(snapshot, snaps->live) {
		if (snapshot->id <= previous || snapshot->name.length > MAX_LABEL_BYTES)
			return false;
		previous = snapshot->id;
	}
	return previous <= snaps->seq && snaps->mode <= SNAPS_SELF_MANAGED;
}

static bool pool_is_valid(const pool_info_t *pool)
{
	return pool->name.length && pool->name.length <= MAX_LABEL_BYTES &&
	       !memchr(pool->name.data, '\0', pool->name.length) && pool->pg_count &&
	       pool->pg_count <= MAX_POOL_PGS && pool->min_size && pool->min_size <= pool->size &&
	       pool->size <= MAX_POOL_SIZE && pool->failure_domain <= DOMAIN_OSD &&
	       snaps_are_valid(&pool->snaps);
}

static bool pools_are_valid(const osdmap_t *map)
{
	uint32_t previous = 0;

	FOR_EACH(pool, map->pools) {
		if (pool->id <= previous || !pool_is_valid(pool))
			return false;
		previous = pool->id;
	}
	return previous <= map->cluster.last_pool;
}

static bool pg_temp_is_valid(const osdmap_t *map, const pg_temp_t *temp)
{
	if (!has_pg(map, temp->pg) || !temp->osds.count || temp->osds.count > MAX_POOL_SIZE)
		return false;
	FOR_EACH(osd, temp->osds) {
		if (*osd < 0 || (uint32_t)*osd >= map->osds.count)
			return false;
		for (const osd_id_t *earlier = temp->osds.items; earlier < osd; earlier++)
			if (*earlier == *osd)
				return false;
	}
	return true;
}

static bool pg_temps_are_valid(const osdmap_t *map)
{
	FOR_EACH(temp, map->pg_temps)
		if (!pg_temp_is_valid(map, temp) ||
		    (temp > map->pg_temps.items && compare_pg_temps(temp - 1, temp) >= 0))
			return false;
	return true;
}

_Static_assert(MAX_POOL_PGS <= 1 << 16 && MAX_OSDS <= 1 << 16, "both are packed into 16 bits");

static uint64_t exception_order(const pg_exception_t *exception)
{
	return (uint64_t)exception->pg.pool << 32 | exception->pg.seed << 16 |
	       (uint16_t)exception->from;
}

static bool exceptions_are_valid(const osdmap_t *map)
{
	uint64_t previous = 0;

	FOR_EACH(exception, map->exceptions) {
		if (!has_pg(map, exception->pg) || !osdmap_past_osd(map, exception->from) ||
		    !osdmap_past_osd(map, exception->to) || exception_order(exception) <= previous)
			return false;
		previous = exception_order(exception);
	}
	return true;
}

static bool blocklist_is_valid(const osdmap_t *map)
{
	uint64_t previous = 0;

	FOR_EACH(entry, map->blocklist) {
		if (entry->instance <= previous)
			return false;
		previous = entry->instance;
	}
	return true;
}

static bool revocations_are_valid(const osdmap_t *map)
{
	FOR_EACH(entry, map->revocations)
		if (entry > map->revocations.items && compare_revocations(entry - 1, entry) >= 0)
			return false;
	return map->revocations.count <= MAX_REVOCATIONS;
}

/* Every map is made here, so whoever holds one may rely on all of the above. */
static int seal(const osdmap_t *draft, osdmap_t **map)
{
	if (draft->layout_epoch > draft->epoch || draft->cluster.mons.count > MAX_MONS ||
	    draft->cluster.settings.count > MAX_CLUSTER_SETTINGS || !osds_are_valid(draft) ||
	    !pools_are_valid(draft) || !pg_temps_are_valid(draft) || !exceptions_are_valid(draft) ||
	    !blocklist_is_valid(draft))
		return -EBADMSG;
	if (!revocations_are_valid(draft))
		return -EBADMSG;
	*map = codec_clone(&osdmap_codec, draft);
	return *map ? 0 : -ENOMEM;
}

int osdmap_decode(bytes_t encoded, osdmap_t **map)
{
	struct arena *arena = arena_new();
	osdmap_t draft;
	int err = arena ? codec_decode(&osdmap_codec, encoded, arena, &draft) : -ENOMEM;

	if (!err)
		err = seal(&draft, map);
	arena_free(arena);
	return err;
}

/* Applying. The draft borrows from the map, the increment and an arena. */

static bool places_alike(const osd_info_t *a, const osd_info_t *b)
{
	return a->in == b->in && a->weight == b->weight && bytes_equal(a->host, b->host) &&
	       bytes_equal(a->rack, b->rack);
}

static int apply_osds(osdmap_t *draft, osd_info_list_t changes, struct arena *arena)
{
	osd_info_list_t old = draft->osds, *osds = &draft->osds;

	if (!changes.count)
		return 0;
	FOR_EACH(change, changes) {
		if (change->osd < 0 || change->osd >= MAX_OSDS)
			return -EBADMSG;
		osds->count = MAX(osds->count, (uint32_t)change->osd + 1);
	}
	osds->items = arena_alloc(arena, osds->count * sizeof(*osds->items));
	if (!osds->items)
		return -ENOMEM;
	for (uint32_t i = 0; i < osds->count; i++)
		osds->items[i] = i < old.count ? old.items[i] : (osd_info_t){ .osd = (osd_id_t)i };
	FOR_EACH(change, changes) {
		if (!places_alike(&osds->items[change->osd], change))
			draft->layout_epoch = draft->epoch;
		osds->items[change->osd] = *change;
	}
	return 0;
}

/* An item of a sorted list, or a change to it. Without `item`, a removal. */
struct edit {
	uint64_t key, sequence;
	const void *item;
};

struct edits {
	struct edit *items;
	uint32_t count;
};

static void add_edit(struct edits *edits, uint64_t key, const void *item)
{
	edits->items[edits->count] = (struct edit){ key, edits->count, item };
	edits->count++;
}

static int compare_edits(const void *left, const void *right)
{
	const struct edit *a = left, *b = right;

	return a->key != b->key ? compare_numbers(a->key, b->key)
				: compare_numbers(a->sequence, b->sequence);
}

/* Writes each key's last word to `list`, in order, and returns their number. */
static uint32_t settle(struct edits edits, void *list, size_t item_size)
{
	uint32_t count = 0;

	qsort(edits.items, edits.count, sizeof(*edits.items), compare_edits);
	for (uint32_t i = 0; i < edits.count; i++) {
		const struct edit *edit = &edits.items[i];

		if (edit->item && (i + 1 == edits.count || edit[1].key != edit->key))
			memcpy((char *)list + count++ * item_size, edit->item, item_size);
	}
	return count;
}

static int apply_pools(osdmap_t *draft, const osdmap_increment_t *increment, struct arena *arena)
{
	size_t changes = (size_t)increment->pools.count + increment->removed_pools.count;

	if (!changes)
		return 0;

	size_t most = draft->pools.count + changes;
	struct edits edits = { arena_alloc(arena, most * sizeof(struct edit)), 0 };
	pool_info_t *pools = arena_alloc(arena, most * sizeof(*pools));

	if (!edits.items || !pools)
		return -ENOMEM;
	FOR_EACH(pool, draft->pools)
		add_edit(&edits, pool->id, pool);
	FOR_EACH(pool, increment->pools) {
		const pool_info_t *old = osdmap_pool(draft, pool->id);

		if (old && old->pg_count > pool->pg_count)
			return -EBADMSG;
		if (!old || old->size != pool->size || old->pg_count != pool->pg_count ||
		    old->failure_domain != pool->failure_domain)
			draft->layout_epoch = draft->epoch;
		add_edit(&edits, pool->id, pool);
	}
	FOR_EACH(id, increment->removed_pools)
		add_edit(&edits, *id, NULL);
	draft->pools = (pool_info_list_t){ pools, settle(edits, pools, sizeof(*pools)) };
	return 0;
}

/* A pg_temp goes with its PG. */
static void add_pg_temps(struct edits *edits, const osdmap_t *draft, pg_temp_list_t temps)
{
	FOR_EACH(temp, temps)
		add_edit(edits, pg_order(temp->pg),
			 temp->osds.count && has_pg(draft, temp->pg) ? temp : NULL);
}

static int apply_pg_temps(osdmap_t *draft, pg_temp_list_t changes, struct arena *arena)
{
	size_t most = (size_t)draft->pg_temps.count + changes.count;

	if (!most)
		return 0;

	struct edits edits = { arena_alloc(arena, most * sizeof(struct edit)), 0 };
	pg_temp_t *temps = arena_alloc(arena, most * sizeof(*temps));

	if (!edits.items || !temps)
		return -ENOMEM;
	add_pg_temps(&edits, draft, draft->pg_temps);
	add_pg_temps(&edits, draft, changes);
	draft->pg_temps = (pg_temp_list_t){ temps, settle(edits, temps, sizeof(*temps)) };
	return 0;
}

/* An exception goes with its PG. */
static void add_exceptions(struct edits *edits, const osdmap_t *draft, pg_exception_list_t list)
{
	FOR_EACH(exception, list)
		if (has_pg(draft, exception->pg))
			add_edit(edits, exception_order(exception),
				 exception->to == NO_OSD ? NULL : exception);
}

static int apply_exceptions(osdmap_t *draft, const osdmap_increment_t *increment,
			    struct arena *arena)
{
	size_t most = (size_t)draft->exceptions.count + increment->exceptions.count;

	if (!most || (!increment->exceptions.count && !increment->removed_pools.count))
		return 0;

	struct edits edits = { arena_alloc(arena, most * sizeof(struct edit)), 0 };
	pg_exception_t *list = arena_alloc(arena, most * sizeof(*list));

	if (!edits.items || !list)
		return -ENOMEM;
	add_exceptions(&edits, draft, draft->exceptions);
	add_exceptions(&edits, draft, increment->exceptions);
	draft->exceptions = (pg_exception_list_t){ list, settle(edits, list, sizeof(*list)) };
	if (increment->exceptions.count)
		draft->layout_epoch = draft->epoch;
	return 0;
}

static int apply_blocklist(osdmap_t *draft, blocklisting_list_t changes, struct arena *arena)
{
	if (!changes.count)
		return 0;

	size_t most = (size_t)draft->blocklist.count + changes.count;
	struct edits edits = { arena_alloc(arena, most * sizeof(struct edit)), 0 };
	blocklisting_t *entries = arena_alloc(arena, most * sizeof(*entries));

	if (!edits.items || !entries)
		return -ENOMEM;
	FOR_EACH(entry, draft->blocklist)
		add_edit(&edits, entry->instance, entry);
	FOR_EACH(entry, changes)
		add_edit(&edits, entry->instance, entry->duration_ns ? entry : NULL);
	draft->blocklist =
		(blocklisting_list_t){ entries, settle(edits, entries, sizeof(*entries)) };
	return 0;
}

static int apply_revocations(osdmap_t *draft, uint64_list_t serials, struct arena *arena)
{
	revocation_list_t old = draft->revocations, *next = &draft->revocations;
	size_t most = (size_t)old.count + serials.count;

	if (!most)
		return 0;
	*next = (revocation_list_t){ arena_alloc(arena, most * sizeof(revocation_t)), 0 };
	if (!next->items)
		return -ENOMEM;
	FOR_EACH(entry, old)
		if (!tickets_expired(draft, entry->generation))
			next->items[next->count++] = *entry;
	FOR_EACH(serial, serials)
		next->items[next->count++] =
			(revocation_t){ *serial, draft->cluster.ticket_generation };
	if (serials.count)
		qsort(next->items, next->count, sizeof(revocation_t), compare_revocations);
	return 0;
}

int osdmap_apply(const osdmap_t *map, const osdmap_increment_t *increment, osdmap_t **next)
{
	if (!increment->epoch || increment->epoch - 1 != map->epoch)
		return -EBADMSG;

	struct arena *arena = arena_new();
	osdmap_t draft = *map;

	draft.epoch = increment->epoch;
	draft.cluster = increment->cluster;

	int err = arena ? apply_osds(&draft, increment->osds, arena) : -ENOMEM;

	if (!err)
		err = apply_pools(&draft, increment, arena);
	if (!err)
		err = apply_pg_temps(&draft, increment->pg_temps, arena);
	if (!err)
		err = apply_exceptions(&draft, increment, arena);
	if (!err)
		err = apply_blocklist(&draft, increment->blocklist, arena);
	if (!err)
		err = apply_revocations(&draft, increment->revoked, arena);
	if (!err)
		err = seal(&draft, next);
	arena_free(arena);
	return err;
}

int osdmap_apply_encoded(const osdmap_t *map, bytes_t increment, osdmap_t **next)
{
	struct arena *arena = arena_new();
	osdmap_increment_t decoded;
	int err =
		arena ? codec_decode(&osdmap_increment_codec, increment, arena, &decoded) : -ENOMEM;

	if (!err)
		err = osdmap_apply(map, &decoded, next);
	arena_free(arena);
	return err;
}

int osdmap_replay(const mon_maps_t *history, osdmap_t **newest)
{
	osdmap_t *map = history->full.length ? NULL : calloc(1, sizeof(*map));
	int err = history->full.length ? osdmap_decode(history->full, &map) : map ? 0 : -ENOMEM;

	for (uint32_t i = 0; !err && i < history->increments.count; i++) {
		osdmap_t *before = map;

		map = NULL;
		err = osdmap_apply_encoded(before, history->increments.items[i], &map);
		free(before);
	}
	if (!err && map->epoch != history->newest)
		err = -EBADMSG;
	if (err)
		free(map);
	else
		*newest = map;
	return err;
}
