/* The commands that move data on purpose, and the one that follows it. */
#include "mon/handler.h"
#include "mon/layout.h"
#include "mon/moves.h"

/* A new leader must first hear how full the OSDs are, and how large the PGs. */
static int check_informed(struct call *call)
{
	const struct pg_table *table = call->view->pgs;

	FOR_EACH(info, call->map->osds)
		if (info->up && info->in && !table->osds.items[info->osd].reporting)
			return REPLY(call, -EAGAIN, "osd.%d has yet to report", info->osd);
	FOR_EACH(record, table->pgs)
		if (!record->reported_at && record->mapping.acting.count)
			return REPLY(call, -EAGAIN, "pg " PG_FORMAT " has yet to be reported",
				     PG_ARG(record->pg));
	return 0;
}

static bool is_dry_run(const struct call *call)
{
	return json_is_true(argument(call, "dry_run"));
}

/* Only a dry run lists the moves, since the answer to a change is stored. */
static int conclude(struct call *call, const struct layout *layout)
{
	move_set_t *set = moves_towards(call->view->manager, layout->table, layout->placed);
	uint64_t copies = 0, objects = 0, bytes = 0;

	FOR_EACH(move, set->moves) {
		copies += move->targets.count;
		objects += move->objects * move->targets.count;
		bytes += move->bytes * move->targets.count;
	}
	answer_with(call, json_pack("{sI sI sI}", "pg_copies", (json_int_t)copies, "objects",
				    (json_int_t)objects, "bytes", (json_int_t)bytes));
	if (is_dry_run(call))
		json_object_update_new(call->command->output,
				       must(codec_to_json(&move_set_codec, set)));
	else
		layout_draft(layout, call->draft);
	free(set);
	return 0;
}

static void mark_out(struct draft *draft, const osd_id_list_t *osds)
{
	FOR_EACH(osd, *osds)
		draft_place(draft, *osd, false);
}

/* For free(). */
static osdmap_t *map_without(const osdmap_t *map, const osd_id_list_t *osds)
{
	struct draft draft;
	osdmap_t *next = NULL;

	draft_begin(&draft, map);
	mark_out(&draft, osds);
	INVARIANT(osdmap_apply(map, &draft.increment, &next) == 0);
	draft_free(&draft);
	return next;
}

static int drain(struct call *call, const osd_id_list_t *osds)
{
	osdmap_t *next = map_without(call->map, osds);
	struct layout layout;
	int err;

	layout_init(&layout, next, call->view->pgs);

	const struct pg_record *stuck = layout_drain(&layout);

	if (stuck) {
		const pool_info_t *pool = osdmap_pool(next, stuck->pg.pool);

		err = REPLY(call, -ENOSPC,
			    "pg " PG_FORMAT
			    " of pool '%.*s' would lose a copy: no other %s has an OSD "
			    "that is up and in, with room for it; add one first",
			    PG_ARG(stuck->pg), BYTES_ARG(pool->name),
			    failure_domain_names[pool->failure_domain]);
	} else {
		err = conclude(call, &layout);
		if (!is_dry_run(call)) {
			mark_out(call->draft, osds);
			REPLY(call, 0, "draining %s", name_osd_list(*osds).text);
		}
	}
	layout_free(&layout);
	free(next);
	return err;
}

int run_osd_drain(struct call *call)
{
	osd_id_list_t osds;
	int err = find_osds(call, &osds);

	if (!err)
		err = check_informed(call);
	return err ? err : drain(call, &osds);
}

int run_balance(struct call *call)
{
	struct layout layout;
	int err = check_informed(call);

	if (err)
		return err;
	FOR_EACH(info, call->map->osds)
		if (info->in && !info->up)
			return REPLY(call, -EBUSY, "osd.%d is down; start it or mark it out first",
				     info->osd);
	layout_init(&layout, call->map, call->view->pgs);

	uint32_t uneven = layout_balance(&layout);

	conclude(call, &layout);
	json_object_set_new(call->command->output, "uneven_osds", json_integer(uneven));
	layout_free(&layout);
	if (is_dry_run(call))
		return 0;
	return REPLY(call, 0,
		     draft_is_empty(call->draft) ? "no copy can be placed better" : "balancing");
}

int run_osd_clear_exceptions(struct call *call)
{
	FOR_EACH(exception, call->map->exceptions)
		APPEND(call->draft->increment.exceptions,
		       (pg_exception_t){ exception->pg, exception->from, NO_OSD });
	return REPLY(call, 0, "dropped %u exceptions", call->map->exceptions.count);
}

static bool is_settled(const struct pg_table *table, const struct pg_record *record)
{
	uint32_t state = pg_table_state(table, record);

	return state & PG_STATE_ACTIVE &&
	       !(state & (PG_STATE_REMAPPED | PG_STATE_RECOVERING | PG_STATE_BACKFILLING));
}

json_t *report_moves(const struct cluster_view *view)
{
	move_set_t *set = moves_under_way(view->manager, view->pgs);
	const struct plan_state *plan = &view->manager->plan;
	json_int_t pgs = 0, bytes = 0, deletes = 0, waiting = 0;

	FOR_EACH(record, view->pgs->pgs)
		pgs += !is_settled(view->pgs, record);
	FOR_EACH(move, set->moves) {
		bytes += (json_int_t)(move->bytes_left * move->targets.count);
		deletes += !move->targets.count;
	}
	FOR_EACH(node, view->manager->nodes)
		waiting += *node ? (*node)->limited_by[LIMIT_ROOM] : 0;
	free(set);
	return json_pack("{sI sI sI sI sf si}", "pgs_left", pgs, "bytes_left", bytes,
			 "deletes_left", deletes, "pgs_out_of_room", waiting, "seconds_left",
			 pgs || deletes ? plan->seconds : 0, "exceptions",
			 view->state->map->exceptions.count);
}
