/* What the leader knows of moves, as input for their planner, and the plan's way back. Pure. */
#pragma once

#include "common/plan/moves.h"
#include "mon/pg_table.h"
#include "mon/resource_manager.h"

enum {
	MAX_PLANNED_JOBS = 16384
};

/* These two give a set for free(). */
move_set_t *moves_under_way(const struct resource_manager *manager, const struct pg_table *table);
/* Those that would put each PG of the table on its entry of `placed`. */
move_set_t *moves_towards(const struct resource_manager *manager, const struct pg_table *table,
			  const struct osd_set *placed);

/* Whether the jobs or the map have changed since the last plan, which is long enough ago. */
bool moves_need_plan(const struct resource_manager *manager, uint64_t now_ns);
/* The set to plan, for free(). Only one is planned at a time. */
move_set_t *moves_begin_plan(struct resource_manager *manager, const struct pg_table *table,
			     uint64_t now_ns);
/* A job follows the plan from its OSD's next report on. */
void moves_adopt_plan(struct resource_manager *manager, const move_set_t *set,
		      const struct move_plan *plan);

/* What backfill may still bring to an OSD. Negative if it has too much, or has not said. */
int64_t room_of(const struct osd_usage *usage);
