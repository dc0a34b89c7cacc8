/* Where a PG lives, and what the monitors know that it waits for. Its primary knows the rest. */
#include "common/base/pg_id.h"
#include "mon/handler.h"
#include "mon/sched_command.h"

#define SAY(reasons, ...) json_array_append_new(reasons, json_sprintf(__VA_ARGS__))

static void add_copy(json_t *copies, const struct call *call, const struct pg_mapping *mapping,
		     osd_id_t osd)
{
	const osd_info_t *info = osdmap_osd(call->map, osd);
	bool placed = osd_set_has(&mapping->placed, osd);
	const char *role = !info->up				      ? "down"
			   : osd == osd_set_primary(&mapping->acting) ? "primary"
			   : osd_set_has(&mapping->acting, osd)	      ? "replica"
								      : "catching up";

	json_array_append_new(copies, json_pack("{si so ss sb}", "osd", osd, "host",
						codec_to_json(&bytes_codec, &info->host), "role",
						role, "temporary", !placed));
}

static void explain_down(json_t *reasons, const struct call *call, osd_id_t osd)
{
	const osd_info_t *info = osdmap_osd(call->map, osd);

	if (!info || info->up)
		return;

	enum down_cause cause = detector_cause(call->view->detector, info);

	SAY(reasons, "osd.%d (host %.*s) is down since epoch %u%s%s", osd, BYTES_ARG(info->host),
	    info->down_at, cause ? ": " : "", down_cause_text(cause));
}

/* Such writes wait in their clients, where no primary sees them. */
static void explain_room(json_t *reasons, const struct call *call, const struct pg_record *record)
{
	const pool_info_t *pool = osdmap_pool(call->map, record->pg.pool);

	if (pool->quota.reached)
		SAY(reasons, "writes that add data wait or fail: pool '%.*s' is at its quota",
		    BYTES_ARG(pool->name));
	FOR_EACH(osd, record->mapping.acting)
		if (pg_table_lacks_room(call->view->pgs, *osd))
			SAY(reasons, "writes that add data wait or fail: osd.%d has no room", *osd);
}

static void explain_jobs(json_t *reasons, const struct call *call, pg_id_t pg)
{
	json_t *report = report_recovery(call->view, &pg), *job;
	size_t i;

	json_array_foreach(json_object_get(report, "pgs"), i, job) {
		const char *kind = json_string_value(json_object_get(job, "kind"));
		const char *queue = json_string_value(json_object_get(job, "queue"));
		const char *reason = json_string_value(json_object_get(job, "reason"));

		if (reason)
			SAY(reasons, "its %s waits in the queue %s: %s", kind,
			    queue ? queue : "(none)", reason);
		else
			SAY(reasons, "its %s runs in the queue %s, limited by %s", kind,
			    queue ? queue : "(none)",
			    json_string_value(json_object_get(job, "limited_by")));
	}
	json_decref(report);
}

int find_pg_id(struct call *call, pg_id_t *pg)
{
	const char *text = text_argument(call, "pg");

	if (pg_id_parse(text, pg))
		return REPLY(call, -EINVAL, "'%s' is not a PG, such as 1.2f", show(text).text);
	return 0;
}

int run_why(struct call *call)
{
	pg_id_t pg = { 0 };
	int err = find_pg_id(call, &pg);
	const struct pg_record *record = pg_table_find(call->view->pgs, pg);

	if (err || !record)
		return err ? err
			   : REPLY(call, -ENOENT,
				   "there is no PG " PG_FORMAT "; `pg dump` lists them",
				   PG_ARG(pg));

	const struct pg_mapping *mapping = &record->mapping;
	uint32_t state = pg_table_state(call->view->pgs, record);
	json_t *copies = must(json_array()), *reasons = must(json_array());
	char text[PG_STATE_TEXT_SIZE];

	FOR_EACH(osd, mapping->acting)
		add_copy(copies, call, mapping, *osd);
	FOR_EACH(osd, mapping->placed) {
		if (!osd_set_has(&mapping->acting, *osd))
			add_copy(copies, call, mapping, *osd);
		explain_down(reasons, call, *osd);
	}
	FOR_EACH(osd, record->blocked_by)
		if (state && !osd_set_has(&mapping->placed, *osd))
			explain_down(reasons, call, *osd);
	if (mapping->placed.count < mapping->size)
		SAY(reasons,
		    "there is room for %u of its %u copies: too few failure domains are in",
		    mapping->placed.count, mapping->size);
	if (!mapping->acting.count)
		SAY(reasons, "requests wait for one of its OSDs to come up");
	explain_room(reasons, call, record);
	explain_jobs(reasons, call, pg);
	return answer_with(call, json_pack("{so ss sI so so}", "pgid",
					   json_sprintf(PG_FORMAT, PG_ARG(pg)), "state",
					   pg_state_format(state, text), "epoch",
					   (json_int_t)call->map->epoch, "copies", copies,
					   "waits_for", reasons));
}
