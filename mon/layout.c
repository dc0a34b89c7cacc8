#include "mon/layout.h"

#include "mon/moves.h"

static int64_t footprint_of(const struct pg_record *record)
{
	return move_footprint(record->stat.objects, record->stat.bytes);
}

static void charge(struct layout *layout, const struct osd_set *osds, int64_t bytes)
{
	FOR_EACH(osd, *osds)
		layout->room[*osd] -= bytes;
}

void layout_init(struct layout *layout, const osdmap_t *map, const struct pg_table *table)
{
	*layout = (struct layout){ map, table,
				   must(calloc(table->pgs.count + 1, sizeof(*layout->placed))),
				   must(calloc(table->osds.count + 1, sizeof(*layout->room))) };
	for (uint32_t osd = 0; osd < table->osds.count; osd++)
		layout->room[osd] = room_of(&table->osds.items[osd]);
	for (uint32_t pg = 0; pg < table->pgs.count; pg++) {
		const struct pg_record *record = &table->pgs.items[pg];

		layout->placed[pg] = record->mapping.placed;
		charge(layout, &record->mapping.placed, footprint_of(record));
		charge(layout, &record->mapping.acting, -footprint_of(record));
	}
}

void layout_free(struct layout *layout)
{
	free(layout->placed);
	free(layout->room);
}

bool layout_may_move(const struct layout *layout, uint32_t pg, osd_id_t from, osd_id_t to)
{
	const struct pg_record *record = &layout->table->pgs.items[pg];
	const struct osd_set *placed = &layout->placed[pg];

	return layout->room[to] >= footprint_of(record) && osdmap_is_up(layout->map, to) &&
	       placement_allows(layout->map, osdmap_pool(layout->map, record->pg.pool), placed,
				osd_set_find(placed, from), to);
}

void layout_move(struct layout *layout, uint32_t pg, osd_id_t from, osd_id_t to)
{
	int64_t bytes = footprint_of(&layout->table->pgs.items[pg]);

	layout->placed[pg].items[osd_set_find(&layout->placed[pg], from)] = to;
	layout->room[from] += bytes;
	layout->room[to] -= bytes;
}

static struct osd_set draw(const struct layout *layout, uint32_t pg)
{
	pg_id_t id = layout->table->pgs.items[pg].pg;
	struct osd_set drawn;

	placement_draw(layout->map, osdmap_pool(layout->map, id.pool), id.seed, &drawn);
	return drawn;
}

/* The OSD that hashing names, which needs no exception; or else the one with the most room. */
static osd_id_t find_successor(const struct layout *layout, uint32_t pg, osd_id_t from)
{
	struct osd_set drawn = draw(layout, pg);
	osd_id_t best = NO_OSD;

	FOR_EACH(osd, drawn)
		if (layout_may_move(layout, pg, from, *osd))
			return *osd;
	for (osd_id_t osd = 0; osd < (osd_id_t)layout->map->osds.count; osd++)
		if ((best == NO_OSD || layout->room[osd] > layout->room[best]) &&
		    layout_may_move(layout, pg, from, osd))
			best = osd;
	return best;
}

/* An OSD that is out already goes on serving a PG for which there are too few domains. */
static bool is_stranded(const struct layout *layout, const struct pg_mapping *mapping)
{
	FOR_EACH(osd, mapping->acting)
		if (!layout->map->osds.items[*osd].in &&
		    mapping->acting.count > mapping->placed.count)
			return true;
	return false;
}

const struct pg_record *layout_drain(struct layout *layout)
{
	for (uint32_t pg = 0; pg < layout->table->pgs.count; pg++) {
		if (is_stranded(layout, &layout->table->pgs.items[pg].mapping))
			return &layout->table->pgs.items[pg];
		FOR_EACH(osd, layout->placed[pg]) {
			if (layout->map->osds.items[*osd].in)
				continue;

			osd_id_t successor = find_successor(layout, pg, *osd);

			if (successor == NO_OSD)
				return &layout->table->pgs.items[pg];
			layout_move(layout, pg, *osd, successor);
		}
	}
	return NULL;
}

static void draft_pg(const struct layout *layout, uint32_t pg, struct draft *draft)
{
	pg_id_t id = layout->table->pgs.items[pg].pg;
	pg_exception_list_t present = osdmap_exceptions(layout->map, id);
	const struct osd_set *placed = &layout->placed[pg];
	bool changes = !osd_set_equal(placed, &layout->table->pgs.items[pg].mapping.placed);
	uint32_t next = 0;

	/* The copy stays where it is, though the OSD that it was taken from is drained. */
	FOR_EACH(exception, present)
		changes |= !layout->map->osds.items[exception->from].in;
	if (!changes)
		return;

	struct osd_set drawn = draw(layout, pg);

	FOR_EACH(exception, present)
		APPEND(draft->increment.exceptions,
		       (pg_exception_t){ id, exception->from, NO_OSD });
	FOR_EACH(osd, drawn) {
		if (osd_set_has(placed, *osd))
			continue;
		while (next < placed->count && osd_set_has(&drawn, placed->items[next]))
			next++;
		INVARIANT(next < placed->count);
		APPEND(draft->increment.exceptions,
		       (pg_exception_t){ id, *osd, placed->items[next++] });
	}
}

void layout_draft(const struct layout *layout, struct draft *draft)
{
	for (uint32_t pg = 0; pg < layout->table->pgs.count; pg++)
		draft_pg(layout, pg, draft);
}
