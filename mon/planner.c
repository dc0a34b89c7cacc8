#include "mon/planner.h"

static void make_plan(struct io_work *work)
{
	struct planner *planner = container_of(work, struct planner, work);

	moves_plan(planner->set, &planner->plan);
}

static void plan_made(struct io_work *work)
{
	struct planner *planner = container_of(work, struct planner, work);

	if (planner->manager)
		moves_adopt_plan(planner->manager, planner->set, &planner->plan);
	planner_free(planner);
}

void planner_poll(struct planner *planner, struct io *io, struct resource_manager *manager,
		  const struct pg_table *table, uint64_t now_ns)
{
	if (planner->set || !moves_need_plan(manager, now_ns))
		return;
	*planner = (struct planner){ { .run = make_plan, .done = plan_made },
				     manager,
				     .set = moves_begin_plan(manager, table, now_ns) };
	io_work(io, &planner->work);
}

void planner_free(struct planner *planner)
{
	move_plan_free(&planner->plan);
	free(planner->set);
	*planner = (struct planner){ 0 };
}
