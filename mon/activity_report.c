/* The commands that show what goes on: OSDs' load, slow requests, the log, and all at one look. */
#include "mon/handler.h"
#include "mon/sched_command.h"

enum {
	USUAL_EVENTS = 50,
	OVERVIEW_EVENTS = 200,
	MAX_LISTED_REQUESTS = 1000
};

static json_t *seconds(uint64_t ns)
{
	return json_real((double)ns / (double)SECONDS(1));
}

static json_t *count(uint64_t number)
{
	return json_integer((json_int_t)MIN(number, INT64_MAX));
}

static json_t *label(bytes_t bytes)
{
	return codec_to_json(&bytes_codec, &bytes);
}

/* Only the stages in which there was any, unless `all`. */
static json_t *stages_json(const uint64_t *stage_ns, bool all)
{
	json_t *stages = must(json_object());

	for (enum request_stage stage = 0; stage < STAGE_COUNT; stage++)
		if (all || stage_ns[stage])
			json_object_set_new(stages, stage_rows[stage].name,
					    seconds(stage_ns[stage]));
	return stages;
}

static json_t *served_json(const struct served *served)
{
	json_t *buckets = must(json_array());

	for (unsigned i = 0; i < LATENCY_BUCKETS; i++)
		json_array_append_new(buckets, count(served->by_latency[i]));
	return json_pack("{so so so}", "by_latency", buckets, "seconds",
			 seconds(served->latency_ns), "bytes", count(served->bytes));
}

static json_t *osd_row(const struct cluster_view *view, const osd_info_t *info, uint32_t pgs)
{
	const struct osd_usage *usage = &view->pgs->osds.items[info->osd];
	json_t *row = must(json_pack("{si so so sb sb sb sf si}", "id", info->osd, "host",
				     label(info->host), "rack", label(info->rack), "up", info->up,
				     "in", info->in, "dead", osd_is_dead(info), "weight",
				     (double)info->weight / WEIGHT_ONE, "pgs", (int)pgs));

	if (usage->reporting)
		json_object_update_new(row, json_pack("{so so sf}", "bytes_total",
						      count(usage->total_bytes), "bytes_used",
						      count(usage->used_bytes), "utilization",
						      100.0 * (double)usage->used_bytes /
							      (double)MAX(usage->total_bytes, 1)));
	return row;
}

json_t *report_osd_space(const struct cluster_view *view)
{
	const osdmap_t *map = view->state->map;
	uint32_t *pgs = must(calloc(map->osds.count + 1, sizeof(*pgs)));
	json_t *rows = must(json_array());

	FOR_EACH(record, view->pgs->pgs)
		FOR_EACH(osd, record->mapping.acting)
			pgs[*osd]++;
	FOR_EACH(info, map->osds)
		if (info->exists)
			json_array_append_new(rows, osd_row(view, info, pgs[info->osd]));
	free(pgs);
	return json_pack("{so}", "nodes", rows);
}

static json_t *slow_request_json(osd_id_t osd, const slow_request_t *slow)
{
	struct object_name name = { 0 };
	uint64_t total_ns = 0;

	if (object_key_parse(slow->object, &name))
		name = (struct object_name){ 0 };
	FOR_EACH(spent_ns, slow->stage_ns)
		total_ns += *spent_ns;
	return json_pack("{si so so so ss so so so ss so so}", "osd", osd, "pg",
			 json_sprintf(PG_FORMAT, PG_ARG(slow->pg)), "namespace", label(name.nspace),
			 "object", label(name.name), "kind", slow->writes ? "write" : "read",
			 "client", json_sprintf("%" PRIu64, slow->request.client), "tid",
			 count(slow->request.tid), "seconds", seconds(total_ns), "stage",
			 stage_rows[slow->stage].name, "stages",
			 stages_json(slow->stage_ns.items, false), "ended",
			 slow->ended_ns ? seconds(slow->ended_ns) : json_null());
}

int run_slow_requests(struct call *call)
{
	json_t *in_flight = must(json_array()), *ended = must(json_array());
	json_int_t all = 0;

	FOR_EACH(info, call->map->osds) {
		const struct osd_activity *osd =
			chronicle_osd(call->view->chronicle, call->map, info->osd);

		if (!osd)
			continue;
		all += osd->slow_in_flight;
		FOR_EACH(slow, *osd->slow) {
			json_t *list = slow->ended_ns ? ended : in_flight;

			if (json_array_size(list) < MAX_LISTED_REQUESTS)
				json_array_append_new(list, slow_request_json(info->osd, slow));
		}
	}
	return answer_with(call, json_pack("{sI so so}", "count", all, "in_flight", in_flight,
					   "ended", ended));
}

int run_log(struct call *call)
{
	json_int_t most = integer_argument(call, "num", USUAL_EVENTS);

	if (most < 1 || most > MAX_EVENTS)
		return REPLY(call, -EINVAL, "the log keeps %d events; ask for 1 to that many",
			     MAX_EVENTS);
	return answer_with(call, events_to_json(&call->view->state->events, most));
}

static void add_activity(json_t *rows, const struct cluster_view *view)
{
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		const struct osd_activity *osd =
			chronicle_osd(view->chronicle, view->state->map,
				      (osd_id_t)json_integer_value(json_object_get(row, "id")));

		if (osd)
			json_object_update_new(row,
					       json_pack("{so so so so}", "read",
							 served_json(&osd->totals.reads), "write",
							 served_json(&osd->totals.writes), "stages",
							 stages_json(osd->totals.stage_ns, true),
							 "slow", count(osd->slow_in_flight)));
	}
}

/* The worst that holds of it, as one letter, since there may be very many. */
static char letter_of(uint32_t state)
{
	static const struct {
		uint32_t any_of;
		char letter;
	} letters[] = {
		{ PG_STATE_DOWN | PG_STATE_INCOMPLETE | PG_STATE_UNFOUND, 'x' },
		{ PG_STATE_INCONSISTENT, 'x' },
		{ PG_STATE_PEERING | PG_STATE_ACTIVATING | PG_STATE_PEERED, 'p' },
		{ PG_STATE_LAGGY | PG_STATE_WAIT, 'l' },
		{ PG_STATE_RECOVERING | PG_STATE_BACKFILLING, 'r' },
		{ PG_STATE_DEGRADED | PG_STATE_UNDERSIZED, 'd' },
		{ PG_STATE_ACTIVE, 'c' },
	};

	for (size_t i = 0; i < ARRAY_SIZE(letters); i++)
		if (state & letters[i].any_of)
			return letters[i].letter;
	return 'u';
}

/* The rows are in the map's order, as the table of PGs is. */
static void add_pg_letters(json_t *rows, const struct cluster_view *view)
{
	const struct pg_record *record = view->pgs->pgs.items;
	size_t index = 0;

	FOR_EACH(pool, view->state->map->pools) {
		char *letters = must(malloc(pool->pg_count));

		for (uint32_t seed = 0; seed < pool->pg_count; seed++)
			letters[seed] = letter_of(pg_table_state(view->pgs, record++));
		json_object_set_new(json_array_get(rows, index++), "pgs",
				    json_stringn(letters, pool->pg_count));
		free(letters);
	}
}

/* Takes the report, and gives one of its members. */
static json_t *member_of(json_t *report, const char *name)
{
	json_t *member = json_incref(json_object_get(report, name));

	json_decref(report);
	return member;
}

json_t *report_overview(const struct cluster_view *view)
{
	json_t *osds = member_of(report_osd_space(view), "nodes");
	json_t *recovery = report_recovery(view, NULL);
	json_t *pools = member_of(report_space(view), "pools");

	json_object_set_new(
		recovery, "objects_done",
		count(view->manager->done.objects - view->chronicle->objects_done_at_rest));
	add_activity(osds, view);
	add_pg_letters(pools, view);
	return json_pack("{so so so so so so so so}", "time", seconds(view->wall_clock_ns),
			 "status", report_status(view), "osds", osds, "pools", pools, "queues",
			 member_of(report_queues(view), "queues"), "recovery", recovery, "history",
			 chronicle_history(view->chronicle, HISTORY_SAMPLES), "events",
			 events_to_json(&view->state->events, OVERVIEW_EVENTS));
}
