#include "mon/pg_table.h"

#include <stdio.h>

#include "common/base/object_key.h"
#include "common/map/fullness.h"
#include "mon/draft.h"

static int compare_pgs(const void *key, const void *item)
{
	const pg_id_t *a = key, *b = &((const struct pg_record *)item)->pg;

	if (a->pool != b->pool)
		return a->pool < b->pool ? -1 : 1;
	return (a->seed > b->seed) - (a->seed < b->seed);
}

struct pg_record *pg_table_find(const struct pg_table *table, pg_id_t pg)
{
	if (!table->pgs.count)
		return NULL;
	return bsearch(&pg, table->pgs.items, table->pgs.count, sizeof(struct pg_record),
		       compare_pgs);
}

static bool has_these_pools(const struct pg_table *table, const osdmap_t *map)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < map->pools.count; i++) {
		count += map->pools.items[i].pg_count;
		if (count > table->pgs.count ||
		    table->pgs.items[count - 1].pg.pool != map->pools.items[i].id)
			return false;
	}
	return count == table->pgs.count;
}

/* Until each part is reported, or what has split off would count twice against a quota. */
static void share_with_parts(struct pg_record *records, pg_id_t parent, uint32_t before,
			     uint32_t now)
{
	pg_stat_t *left = &records[parent.seed].stat;
	uint32_t stride = pg_next_child(parent, before, parent).seed - parent.seed;
	uint32_t parts = howmany(now - parent.seed, stride);

	for (uint32_t seed = parent.seed + stride; seed < now; seed += stride, parts--) {
		pg_stat_t *part = &records[seed].stat;

		part->objects = left->objects / parts;
		part->bytes = left->bytes / parts;
		left->objects -= part->objects;
		left->bytes -= part->bytes;
	}
}

static void rebuild(struct pg_table *table, const osdmap_t *map)
{
	__typeof__(table->pgs) pgs = { 0 };

	FOR_EACH(pool, map->pools) {
		uint32_t first = pgs.count, before = 0;

		for (pg_id_t pg = { pool->id, 0 }; pg.seed < pool->pg_count; pg.seed++) {
			const struct pg_record *known = pg_table_find(table, pg);

			before += known != NULL;
			APPEND(pgs, known ? *known : (struct pg_record){ .pg = pg });
		}
		for (pg_id_t pg = { pool->id, 0 }; pg.seed < before; pg.seed++)
			share_with_parts(pgs.items + first, pg, before, pool->pg_count);
	}
	free(table->pgs.items);
	table->pgs = pgs;
}

void pg_table_follow(struct pg_table *table, const osdmap_t *map)
{
	if (!has_these_pools(table, map))
		rebuild(table, map);
	FOR_EACH(record, table->pgs)
		if (pg_mapping_update(&record->mapping, map, record->pg))
			record->interval_since = map->epoch;
	while (table->osds.count < map->osds.count)
		APPEND(table->osds, (struct osd_usage){ 0 });
	for (uint32_t osd = 0; osd < table->osds.count; osd++)
		table->osds.items[osd].reporting &= osdmap_is_up(map, osd);
}

void pg_table_free(struct pg_table *table)
{
	free(table->pgs.items);
	free(table->osds.items);
}

static void take_stat(struct pg_record *record, const pg_stat_t *stat, epoch_t epoch)
{
	bytes_t name = stat->integrity.first_damaged;

	record->reported_at = epoch;
	record->stat = *stat;
	record->stat.blocked_by = (osd_id_list_t){ 0 };
	record->stat.integrity.first_damaged = (bytes_t){ 0 };
	memset(record->first_damaged, 0, sizeof(record->first_damaged));
	if (name.length && name.length < sizeof(record->first_damaged) && label_is_valid(name))
		bytes_copy(record->first_damaged, name);
	record->blocked_by.count = MIN(stat->blocked_by.count, MAX_POOL_SIZE);
	for (uint32_t i = 0; i < record->blocked_by.count; i++)
		record->blocked_by.items[i] = stat->blocked_by.items[i];
}

/* `to` is zeroed. */
static void keep_label(char *to, size_t room, bytes_t label)
{
	bytes_copy(to, label.length < room && label_is_valid(label) ? label
								    : bytes_of_string("unknown"));
}

void pg_table_report(struct pg_table *table, const osdmap_t *map, osd_id_t osd,
		     const osd_report_t *report)
{
	if (!osdmap_is_current(map, (incarnation_t){ osd, report->up_from }) ||
	    report->epoch > map->epoch)
		return;
	struct osd_usage *usage = &table->osds.items[osd];

	*usage = (struct osd_usage){ .reporting = true,
				     .total_bytes = report->total_bytes,
				     .used_bytes = report->used_bytes,
				     .slowest_disk_ns = report->slowest_disk_ns,
				     .too_full = report->too_full.count ? *report->too_full.items
									: NO_OSD };
	keep_label(usage->io_backend, sizeof(usage->io_backend), report->io_backend);
	keep_label(usage->version, sizeof(usage->version), report->version);
	for (uint32_t i = 0; i < report->pgs.count; i++) {
		const pg_stat_t *stat = &report->pgs.items[i];
		struct pg_record *record = pg_table_find(table, stat->pg);

		if (!record)
			continue;
		/* That it was clean stays true, even if another OSD leads it by now. */
		record->floor = MAX(record->floor, MIN(stat->last_epoch_clean, report->epoch));
		record->floor = MAX(record->floor, osdmap_pool(map, stat->pg.pool)->created);
		if (osd_set_primary(&record->mapping.acting) == osd &&
		    report->epoch >= MAX(record->interval_since, record->reported_at))
			take_stat(record, stat, report->epoch);
	}
}

void pg_table_session_closed(struct pg_table *table, osd_id_t osd)
{
	if ((uint32_t)osd < table->osds.count)
		table->osds.items[osd].reporting = false;
}

uint32_t pg_table_state(const struct pg_table *table, const struct pg_record *record)
{
	osd_id_t primary = osd_set_primary(&record->mapping.acting);

	if (primary == NO_OSD || !table->osds.items[primary].reporting ||
	    record->reported_at < record->interval_since)
		return 0;
	return record->stat.state;
}

bool pg_table_is_clean(const struct pg_table *table, const struct pg_record *record, epoch_t epoch)
{
	return record->reported_at == epoch && pg_table_state(table, record) & PG_STATE_CLEAN;
}

bool pg_table_lacks_room(const struct pg_table *table, osd_id_t osd)
{
	const struct osd_usage *own = &table->osds.items[osd];

	FOR_EACH(usage, table->osds)
		if (usage->reporting && usage->too_full == osd)
			return true;
	return own->reporting && own->total_bytes &&
	       !bytes_until(FULL_PERCENT, own->used_bytes, own->total_bytes);
}

struct pool_usage pg_table_pool_usage(const struct pg_table *table, const pool_info_t *pool)
{
	const struct pg_record *first = pg_table_find(table, (pg_id_t){ pool->id, 0 });
	struct pool_usage usage = { .complete = true };

	for (const struct pg_record *record = first; record < first + pool->pg_count; record++) {
		usage.objects += record->stat.objects;
		usage.bytes += record->stat.bytes;
		usage.complete &= (record->stat.state & PG_STATE_ACTIVE) != 0;
	}
	return usage;
}

const struct pg_record *pg_table_lowest(const struct pg_table *table)
{
	const struct pg_record *lowest = table->pgs.items;

	for (uint32_t i = 1; i < table->pgs.count; i++)
		if (table->pgs.items[i].floor < lowest->floor)
			lowest = &table->pgs.items[i];
	return lowest;
}

epoch_t pg_table_trim_to(const struct pg_table *table, epoch_t newest, uint32_t least_kept)
{
	const struct pg_record *lowest = pg_table_lowest(table);
	epoch_t wanted = newest >= least_kept ? newest - least_kept + 1 : 0;

	return lowest ? MIN(wanted, lowest->floor) : wanted;
}
