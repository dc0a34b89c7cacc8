/* Where the PGs are to be, while a command works that out. Pure. */
#pragma once

#include "mon/draft.h"
#include "mon/pg_table.h"

struct layout {
	const osdmap_t *map; /* says which OSDs are in */
	const struct pg_table *table;
	struct osd_set *placed; /* for each PG of the table; at first, its present placement */
	int64_t *room;		/* for each OSD, once every PG is there */
};

void layout_init(struct layout *layout, const osdmap_t *map, const struct pg_table *table);
void layout_free(struct layout *layout);

/* PGs are indices into the table. It may if `to` is up and in, and has the room and the domain. */
bool layout_may_move(const struct layout *layout, uint32_t pg, osd_id_t from, osd_id_t to);
void layout_move(struct layout *layout, uint32_t pg, osd_id_t from, osd_id_t to);

/* Moves every copy off the OSDs that are out. Returns a PG for which there is no place, or NULL. */
const struct pg_record *layout_drain(struct layout *layout);
/*
 * Brings each OSD to within one PG of its fair share, in each pool and in all of them together.
 * Returns how many OSDs it could not. In balancer.c.
 */
uint32_t layout_balance(struct layout *layout);

/* Adds the changes to the exceptions by which `map` gives this layout. */
void layout_draft(const struct layout *layout, struct draft *draft);
