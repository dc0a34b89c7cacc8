/* The commands that an operator sends to a PG's primary. */
#include <jansson.h>
#include <stdio.h>

#include "common/base/log.h"
#include "common/base/object_key.h"
#include "osd/ops/admission.h"
#include "osd/ops/integrity.h"
#include "osd/ops/replication.h"
#include "osd/ops/request.h"
#include "osd/ops/status.h"
#include "osd/ops/why.h"

enum {
	MAX_COMMAND_BYTES = 16 << 10
};

static json_t *version_json(eversion_t version)
{
	return json_sprintf(EVERSION_FORMAT, EVERSION_ARG(version));
}

static json_t *osd_set_json(const struct osd_set *set)
{
	return codec_to_json(&osd_id_list_codec,
			     &(osd_id_list_t){ (osd_id_t *)set->items, set->count });
}

static json_t *take_osds_json(osd_id_list_t osds)
{
	json_t *json = codec_to_json(&osd_id_list_codec, &osds);

	free(osds.items);
	return json;
}

/* Null for a lease that cannot lapse, and negative for one that has. */
static json_t *seconds_left_json(uint64_t deadline_ns, uint64_t now_ns)
{
	if (deadline_ns == UINT64_MAX)
		return json_null();
	return json_real(deadline_ns ? (double)(int64_t)(deadline_ns - now_ns) / (double)SECONDS(1)
				     : 0);
}

static json_t *lease_json(struct pg *pg, const struct peering_step *step)
{
	const struct leases *leases = step->leases;
	uint64_t prior = peering_prior_readable_until_ub(&pg->peering, step), upper_bound = 0;
	uint64_t until = leases_readable_until(leases, &pg_mapping_of(pg)->acting);
	osd_id_list_t holders = { 0 };

	/* The primary cannot see its replicas' promises, only how long its requests made them. */
	FOR_EACH(osd, pg_mapping_of(pg)->acting)
		if (*osd != step->self.osd && leases->pairs.items[*osd].asked_ns)
			upper_bound =
				MAX(upper_bound, leases->pairs.items[*osd].asked_ns +
							 lease_with_drift(leases_interval(leases)));
	FOR_EACH(holder, pg->peering.copy.history.prior_readable_down_osds)
		osd_list_add(&holders, holder->who.osd);
	return json_pack("{sf so so so so so}", "read_lease_interval",
			 (double)leases_interval(leases) / (double)SECONDS(1), "readable_until",
			 seconds_left_json(until, step->now_ns), "readable_until_ub",
			 seconds_left_json(until == UINT64_MAX ? until : upper_bound, step->now_ns),
			 "prior_readable_until_ub", seconds_left_json(prior, step->now_ns),
			 "prior_readable_down_osds", take_osds_json(holders), "waiting_for_grants",
			 take_osds_json(admission_lapsed_grants(pg, step->now_ns)));
}

static json_t *members_json(struct pg *pg)
{
	json_t *members = json_array();

	FOR_EACH(member, pg->peering.members)
		json_array_append_new(
			members,
			json_pack("{si so si sb}", "osd", member->who.osd, "committed",
				  version_json(member->committed), "missing",
				  (int)peering_missing_of(&pg->peering, member)->count,
				  "backfilling", member->backfill.phase != BACKFILL_NOT_NEEDED));
	return members;
}

static json_t *past_intervals_json(const struct intervals *intervals)
{
	json_t *list = json_array();

	FOR_EACH(past, intervals->past) {
		osd_id_list_t acting = { 0 };

		FOR_EACH(member, past->acting)
			APPEND(acting, member->who.osd);
		json_array_append_new(
			list, json_pack("{sI sI so sb}", "first", (json_int_t)past->first, "last",
					(json_int_t)past->last, "acting", take_osds_json(acting),
					"maybe_went_rw", past->maybe_went_rw));
	}
	return list;
}

static int query(struct pg *pg, UNUSED json_t *command, json_t **output, UNUSED struct error *error)
{
	const struct peering *p = &pg->peering;
	struct peering_step step = pg_step(pg->service);
	json_t *lease = lease_json(pg, &step);
	pg_stat_t stat = pg_status(pg);
	pg_info_t info = copy_info(&p->copy, step.now_ns);
	char state[PG_STATE_TEXT_SIZE];
	struct request *request;
	int queued = 0;

	TAILQ_FOREACH(request, &pg->waiting, pg_link)
		queued += request->kind != REQUEST_COMMAND;
	*output = json_pack(
		"{so ss sI so so ss sI so so so si so so}", "pgid",
		json_sprintf(PG_FORMAT, PG_ARG(p->id)), "state", pg_state_format(stat.state, state),
		"epoch", (json_int_t)step.map->epoch, "up", osd_set_json(&pg_mapping_of(pg)->up),
		"acting", osd_set_json(&pg_mapping_of(pg)->acting), "peering_state",
		peering_state_name(p->state), "same_interval_since",
		(json_int_t)p->intervals.same_interval_since, "blocked_by",
		take_osds_json(stat.blocked_by), "info", codec_to_json(&pg_info_codec, &info),
		"lease", lease, "queued_requests", queued, "peers", members_json(pg),
		"past_intervals", past_intervals_json(&p->intervals));
	return 0;
}

static int list_unfound(struct pg *pg, UNUSED json_t *command, json_t **output,
			UNUSED struct error *error)
{
	const struct missing_set *missing = &pg->peering.copy.missing;
	json_t *objects = json_array();
	struct object_name name;

	MISSING_FOREACH(item, missing)
	{
		if (json_array_size(objects) == MAX_PAGE_ENTRIES)
			break;
		if (!item->unfound || object_key_parse(item->missing.object, &name))
			continue;
		json_array_append_new(
			objects, json_pack("{so so so so so}", "namespace",
					   codec_to_json(&bytes_codec, &name.nspace), "locator",
					   codec_to_json(&bytes_codec, &name.locator), "name",
					   codec_to_json(&bytes_codec, &name.name), "need",
					   version_json(item->missing.need), "have",
					   version_json(item->missing.have)));
	}

	bool more = json_array_size(objects) < missing->unfound_count;

	*output = json_pack("{sI so so sb}", "num_unfound", (json_int_t)missing->unfound_count,
			    "objects", objects, "might_have_unfound",
			    take_osds_json(pg_might_have_unfound(pg)), "more", more);
	return 0;
}

/* Logs the decision. Ordinary recovery then brings every copy to that version, or deletes it. */
static void give_up(struct pg *pg, const missing_t *unfound, bool revert)
{
	struct peering *p = &pg->peering;
	uint8_t key[MAX_KEY_BYTES];
	log_entry_t entry = { .kind = ENTRY_LOST,
			      .object = bytes_copy(key, unfound->object),
			      .prior_version = unfound->need };

	FOR_EACH(member, p->members) {
		struct missing_item *item =
			missing_find(peering_missing_of(p, member), entry.object);

		if (revert && item && eversion_compare(item->missing.have, entry.reverts_to) > 0)
			entry.reverts_to = item->missing.have;
	}
	FOR_EACH(member, p->members)
		if (member != p->members.items && backfill_covers(&member->backfill, entry.object))
			missing_need(&member->missing, (missing_t){ entry.object, entry.reverts_to,
								    entry.prior_version });
	replication_issue(pg, &entry, NULL, &(object_change_t){ 0 }, NULL);
	pg->last_lost = entry.version;
}

static int mark_unfound_lost(struct pg *pg, json_t *command, json_t **output, struct error *error)
{
	const char *how = json_string_value(json_object_get(command, "mulcmd"));
	struct missing_set *missing = &pg->peering.copy.missing;
	json_int_t count = missing->unfound_count;
	osd_id_list_t awaited = pg_might_have_unfound(pg);
	osd_id_t first_awaited = awaited.count ? awaited.items[0] : NO_OSD;

	free(awaited.items);
	if (!how || (strcmp(how, "revert") != 0 && strcmp(how, "delete") != 0))
		return error_set(error, -EINVAL, "mulcmd must be revert or delete");
	if (count && first_awaited != NO_OSD)
		return error_set(
			error, -EBUSY,
			"osd.%d may still have the unfound objects: start it, or mark it lost",
			first_awaited);
	for (struct missing_item *item = missing_seek(missing, (bytes_t){ 0 }), *next; item;
	     item = next) {
		next = missing_next(item);
		if (item->unfound)
			give_up(pg, &item->missing, strcmp(how, "revert") == 0);
	}
	log_warn("pg " PG_FORMAT ": an operator chose to %s %lld unfound objects",
		 PG_ARG(pg->peering.id), how, count);
	pg->recovery.cursor.length = 0;
	pg_wake_recovery(pg, true);
	admission_block(pg);
	*output = json_pack("{sI}", "num_marked", count);
	return 0;
}

static int list_damaged(struct pg *pg, UNUSED json_t *command, json_t **output,
			UNUSED struct error *error)
{
	damaged_object_list_t list = pg->integrity.record.damaged;
	json_t *objects = json_array();
	struct object_name name;

	FOR_EACH(damaged, list) {
		if (object_key_parse(damaged->object, &name))
			continue;
		json_array_append_new(
			objects,
			json_pack("{so so so so ss sI sI}", "namespace",
				  codec_to_json(&bytes_codec, &name.nspace), "locator",
				  codec_to_json(&bytes_codec, &name.locator), "name",
				  codec_to_json(&bytes_codec, &name.name), "snap",
				  name.snap == SNAP_HEAD ? json_null()
							 : json_integer((json_int_t)name.snap),
				  "damage", damaged->differs ? "copies differ" : "bad blocks",
				  "offset", (json_int_t)damaged->blocks.offset, "length",
				  (json_int_t)damaged->blocks.length));
	}
	*output =
		json_pack("{so sb}", "objects", objects, "more", list.count == MAX_DAMAGED_OBJECTS);
	return 0;
}

/*
 * Asks for a scrub that begins from now on, and answers with a ticket. Given that ticket, it tells
 * how far that scrub is. Any scrub of a later interval began after the ticket was issued.
 */
static int scrub(struct pg *pg, json_t *command, json_t **output, UNUSED struct error *error)
{
	struct pg_integrity_state *state = &pg->integrity;
	bool deep =
		strcmp(json_string_value(json_object_get(command, "prefix")), "deep_scrub") == 0;
	enum scrub_depth depth = deep ? SCRUB_DEEP : SCRUB_SHALLOW;
	json_int_t interval = pg->peering.intervals.same_interval_since, issued_in, number;
	struct scrub_tally tally = { 0 };
	const char *progress = "waiting";

	if (json_unpack(command, "{s[II]}", "ticket", &issued_in, &number))
		number = (json_int_t)state->tally.number + 1;
	else if (issued_in != interval || number < 1)
		number = 1;
	if (state->finished[depth].number >= number) {
		progress = "done";
		tally = state->finished[depth];
	} else if (state->running >= depth && state->tally.number >= number) {
		progress = "running";
		tally = state->tally;
	} else {
		state->wanted = MAX(state->wanted, depth);
		pg_wake_recovery(pg, false);
	}
	*output = json_pack("{s[II] ss sI sI sI}", "ticket", interval, number, "progress", progress,
			    "objects", (json_int_t)tally.objects, "errors",
			    (json_int_t)tally.errors, "repaired", (json_int_t)tally.repaired);
	return 0;
}

static const struct command_row {
	const char *prefix;
	int (*run)(struct pg *pg, json_t *command, json_t **output, struct error *error);
	bool writes;
} rows[] = {
	{ "query", query, false },
	{ "why", why_command, false },
	{ "list_unfound", list_unfound, false },
	{ "list_damaged", list_damaged, false },
	{ "scrub", scrub, false },
	{ "deep_scrub", scrub, false },
	{ "mark_unfound_lost", mark_unfound_lost, true },
};

/* The command is for json_decref, whether or not it has a row. */
static const struct command_row *parse(const struct request *request, json_t **command)
{
	bytes_t text = request->op->steps.items->value;

	*command = text.length <= MAX_COMMAND_BYTES
			   ? json_loadb((const char *)text.data, text.length, 0, NULL)
			   : NULL;

	const char *prefix = json_string_value(json_object_get(*command, "prefix"));

	for (const struct command_row *row = rows; prefix && row < rows + ARRAY_SIZE(rows); row++)
		if (strcmp(row->prefix, prefix) == 0)
			return row;
	return NULL;
}

bool pg_command_writes(const struct request *request)
{
	json_t *command;
	const struct command_row *row = parse(request, &command);

	json_decref(command);
	return row && row->writes;
}

void pg_command_run(struct request *request)
{
	struct execution *execution = &request->execution;
	json_t *command, *output = NULL;
	const struct command_row *row = parse(request, &command);
	struct error error;
	int result = row ? row->run(request->work.pg, command, &output, &error)
			 : error_set(&error, -EINVAL,
				     "a PG command is a JSON object whose prefix is query, why, "
				     "scrub, deep_scrub, list_damaged, "
				     "list_unfound or mark_unfound_lost");
	char *text = must(result ? strdup(error.text)
				 : json_dumps(output, JSON_COMPACT | JSON_REAL_PRECISION(6)));

	if (chain_append_copy(&execution->output, text, strlen(text)))
		out_of_memory();
	execution->reply.result = result;
	APPEND(execution->reply.steps,
	       (step_result_t){ .result = result, .data_length = execution->output.length });
	free(text);
	json_decref(output);
	json_decref(command);
}
