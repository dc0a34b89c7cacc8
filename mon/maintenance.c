/* What stopping or destroying OSDs would do to the PGs, and the commands that ask or act on it. */
#include "mon/handler.h"

#define SERVES_OR_WOULD (PG_STATE_ACTIVE | PG_STATE_PEERED)

static uint32_t count_among(const struct osd_set *set, const bool *chosen)
{
	uint32_t count = 0;

	FOR_EACH(osd, *set)
		count += chosen[*osd];
	return count;
}

/* Indexed by id, for free(). */
static bool *choose(const struct call *call, osd_id_list_t osds)
{
	bool *chosen = must(calloc(call->map->osds.count, sizeof(*chosen)));

	FOR_EACH(osd, osds)
		chosen[*osd] = true;
	return chosen;
}

/*
 * Nobody but its primary knows which of a recovering PG's copies are whole, or whom it pulls from.
 * Only one that fills a further copy, outside a whole acting set, is plain.
 */
static bool has_unknown_gaps(uint32_t state)
{
	return !(state & SERVES_OR_WOULD) ||
	       (state & PG_STATE_RECOVERING &&
		(state & PG_STATE_DEGRADED || !(state & PG_STATE_REMAPPED)));
}

/* One that has just died is still up in the map, and its primary has yet to miss it. */
static bool has_silent_member(const struct pg_table *table, const struct pg_record *record)
{
	FOR_EACH(osd, record->mapping.acting)
		if (!table->osds.items[*osd].reporting)
			return true;
	return pg_table_state(table, record) & PG_STATE_LAGGY;
}

/* Why the PG needs those OSDs to go on serving, or NULL. */
static const char *reason_to_stay(const struct pg_table *table, const struct pg_record *record,
				  const bool *chosen)
{
	const struct pg_mapping *mapping = &record->mapping;
	uint32_t state = pg_table_state(table, record);
	uint32_t stopped = count_among(&mapping->acting, chosen);
	bool is_stuck = !mapping->acting.count || state & (PG_STATE_DOWN | PG_STATE_INCOMPLETE);

	if (stopped && mapping->acting.count - stopped < mapping->min_size)
		return "would fall below its min_size";
	/* It may need any OSD that it has been on, such as one that has just been marked out. */
	if (has_unknown_gaps(state) && (stopped || !is_stuck))
		return state & SERVES_OR_WOULD ? "is still recovering" : "is not active yet";
	return stopped && has_silent_member(table, record) ? "has a member that does not answer"
							   : NULL;
}

int run_ok_to_stop(struct call *call)
{
	const struct pg_record *first = NULL;
	const char *why = NULL;
	uint32_t count = 0;
	osd_id_list_t osds;
	int err = find_osds(call, &osds);

	if (err)
		return err;

	bool *chosen = choose(call, osds), any_up = false;

	FOR_EACH(osd, osds)
		any_up |= osdmap_is_up(call->map, *osd);
	FOR_EACH(record, call->view->pgs->pgs) {
		const char *reason =
			any_up ? reason_to_stay(call->view->pgs, record, chosen) : NULL;

		if (reason && !count++) {
			first = record;
			why = reason;
		}
	}
	free(chosen);
	if (first)
		return REPLY(call, -EBUSY,
			     "%u PGs might stop serving without %s: pg " PG_FORMAT " %s", count,
			     name_osd_list(osds).text, PG_ARG(first->pg), why);
	return REPLY(call, 0, "every PG goes on serving without %s", name_osd_list(osds).text);
}

struct tally {
	uint64_t pgs, objects, bytes;
};

static void count_pg(struct tally *tally, const struct pg_record *record)
{
	tally->pgs++;
	tally->objects += record->stat.objects;
	tally->bytes += record->stat.bytes;
}

#define TALLY_FORMAT "%" PRIu64 " PGs (%" PRIu64 " objects, %" PRIu64 " bytes)"
#define TALLY_ARG(tally) (tally).pgs, (tally).objects, (tally).bytes

/* A PG that is not clean may need any OSD that it has been on, and the monitors do not know which.
 */
static bool describe_loss(const struct call *call, osd_id_list_t osds, struct error *loss)
{
	const struct pg_table *table = call->view->pgs;
	struct tally only = { 0 }, fewer = { 0 };
	bool *chosen = choose(call, osds);

	FOR_EACH(record, table->pgs) {
		const struct pg_mapping *mapping = &record->mapping;
		uint32_t state = pg_table_state(table, record);
		uint32_t held = count_among(&mapping->acting, chosen);

		if (has_unknown_gaps(state) || held == mapping->acting.count)
			count_pg(&only, record);
		else if (held || count_among(&mapping->placed, chosen) || state & PG_STATE_DEGRADED)
			count_pg(&fewer, record);
	}
	free(chosen);
	if (only.pgs)
		error_set(loss, 0, "the only good copy of " TALLY_FORMAT " may be on %s",
			  TALLY_ARG(only), name_osd_list(osds).text);
	else
		error_set(loss, 0, TALLY_FORMAT " are short of a copy without %s", TALLY_ARG(fewer),
			  name_osd_list(osds).text);
	return only.pgs || fewer.pgs;
}

int run_safe_to_destroy(struct call *call)
{
	osd_id_list_t osds;
	int err = find_osds(call, &osds);

	if (err)
		return err;
	if (describe_loss(call, osds, &call->command->status))
		return -EBUSY;
	return REPLY(call, 0, "every PG has all of its copies without %s",
		     name_osd_list(osds).text);
}

int run_osd_lost(struct call *call)
{
	const osd_info_t *info;
	struct error loss;
	int err = find_osd(call, argument(call, "id"), &info);

	if (err)
		return err;
	if (!is_confirmed(call)) {
		bool matters =
			describe_loss(call, (osd_id_list_t){ &(osd_id_t){ info->osd }, 1 }, &loss);

		return REPLY(call, -EPERM,
			     "this can lose acknowledged writes for good%s%s" GIVE_CONFIRMATION,
			     matters ? ": " : "", matters ? loss.text : "");
	}
	draft_edit_osd(call->draft, info->osd)->lost_at = call->draft->increment.epoch;
	return REPLY(call, 0, "gave up on %s of osd.%d",
		     info->up ? "any earlier store" : "the store", info->osd);
}

/* The stores are given up, and may not come back: nothing that is done later counts on them. */
static int retire(struct call *call, bool keeps_place)
{
	osd_id_list_t osds;
	struct error loss;
	int err = find_osds(call, &osds);

	if (err)
		return err;
	FOR_EACH(osd, osds)
		if (osdmap_is_up(call->map, *osd))
			return REPLY(call, -EBUSY, "osd.%d is up; drain it and stop it first",
				     *osd);
	if (describe_loss(call, osds, &loss) && !is_confirmed(call))
		return REPLY(call, -EPERM, "%s" GIVE_CONFIRMATION, loss.text);
	FOR_EACH(osd, osds) {
		osd_info_t *info = draft_edit_osd(call->draft, *osd);

		info->retired = true;
		info->lost_at = call->draft->increment.epoch;
		info->auto_out = keeps_place && !info->in;
		if (!keeps_place) {
			info->exists = info->in = info->noout = false;
			info->discount = 0;
		}
	}
	return REPLY(call, 0,
		     keeps_place ? "a new store may now take the place of %s" : "removed %s",
		     name_osd_list(osds).text);
}

int run_osd_rm(struct call *call)
{
	return retire(call, false);
}

int run_osd_replace(struct call *call)
{
	return retire(call, true);
}
