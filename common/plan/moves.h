/*
 * A change of placement as a DAG. A move copies a PG to its targets, switches to them, and deletes
 * the copies that are left over. A copy that does not fit yet also waits for deletes on its target.
 * Times are seconds. Pure.
 */
#pragma once

#include <stdio.h>

#include "common/base/buf.h"
#include "common/base/ids.h"
#include "common/base/resources.h"
#include "common/plan/dag.h"

/* Without targets, only its deletes are left. */
#define MOVE_FIELDS(F, T)                                  \
	F(T, pg_id, pg)                                    \
	F(T, uint8, risk) /* the higher gets room first */ \
	F(T, osd_id, source)                               \
	F(T, osd_id_list, targets)                         \
	F(T, osd_id_list, sheds)                           \
	F(T, uint64, objects) /* of a whole copy */        \
	F(T, uint64, bytes)                                \
	F(T, uint64, objects_left) /* to copy */           \
	F(T, uint64, bytes_left)
CODEC_STRUCT(move, MOVE_FIELDS);

#define MOVE_OSD_FIELDS(F, T)  \
	F(T, resources, rates) \
	F(T, int64, room) /* the bytes that it may still take; negative if it has too many */
CODEC_STRUCT(move_osd, MOVE_OSD_FIELDS);

/* A move names only OSDs of the list. */
#define MOVE_SET_FIELDS(F, T)                         \
	F(T, move_osd_list, osds) /* indexed by id */ \
	F(T, move_list, moves)
CODEC_STRUCT(move_set, MOVE_SET_FIELDS);

/* The space that so much takes in a store, where a small object has a whole block. */
static inline int64_t move_footprint(uint64_t objects, uint64_t bytes)
{
	return (int64_t)MIN(MAX(bytes, objects * BLOCK_BYTES), UINT64_C(1) << 48);
}

struct planned_move {
	uint32_t task;	/* its first; the switch and the deletes follow */
	uint32_t order; /* from 1, by the start of that task */
	bool fits;	/* now, or after deletes of this plan */
	bool waits;	/* for room that other moves make, or have been promised */
};

struct move_plan {
	struct dag dag;
	double *start, makespan, lower_bound;
	struct planned_move *moves; /* as in the set */
};

/* The same set always gives the same plan. It takes time in proportion to the moves. */
void moves_plan(const move_set_t *set, struct move_plan *plan);
void move_plan_free(struct move_plan *plan);
/* A Gantt chart, as SVG. */
void move_plan_draw(FILE *out, const move_set_t *set, const struct move_plan *plan,
		    const char *title);
