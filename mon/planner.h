/* Plans the moves on a worker. It is the monitor's, as the work may outlast a leader. */
#pragma once

#include "common/io/io.h"
#include "mon/moves.h"

struct planner {
	struct io_work work;
	struct resource_manager *manager; /* whose plan it is, or NULL if that is gone */
	move_set_t *set;		  /* NULL unless the work is under way */
	struct move_plan plan;
};

/* Starts on a plan, if one is due. The planner starts zeroed. */
void planner_poll(struct planner *planner, struct io *io, struct resource_manager *manager,
		  const struct pg_table *table, uint64_t now_ns);
/* Its workers have ended. */
void planner_free(struct planner *planner);
