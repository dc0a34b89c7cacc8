/* Commands on pools, OSDs and PGs: each is one question to the monitors or to a primary. */
#include <math.h>

#include "client/cli/output.h"
#include "client/cli/session.h"
#include "client/extensions.h"

int pool_create(struct invocation *call)
{
	int pgs = 0, size = 0;

	if (read_number("--pgs", call->flags[FLAG_PGS], 1, INT_MAX, &pgs) ||
	    read_number("--size", call->flags[FLAG_SIZE], 1, MAX_POOL_SIZE, &size))
		return EXIT_USAGE;
	return session_order(call, NULL,
			     json_pack("{ss ss so* so* ss*}", "prefix", "osd pool create", "pool",
				       call->operands[0], "pg_num", pgs ? json_integer(pgs) : NULL,
				       "size", size ? json_integer(size) : NULL, "failure_domain",
				       call->flags[FLAG_DOMAIN]));
}

int pool_ls(struct invocation *call)
{
	return session_report(call, NULL,
			      json_pack("{ss sb}", "prefix", "osd pool ls", "detail", true));
}

static const char *pool_setting(const struct invocation *call)
{
	return strcmp(call->operands[1], "pgs") == 0 ? "pg_num" : call->operands[1];
}

int pool_get(struct invocation *call)
{
	return session_report(call, NULL,
			      json_pack("{ss ss ss}", "prefix", "osd pool get", "pool",
					call->operands[0], "var", pool_setting(call)));
}

static json_t *confirmation(const struct invocation *call)
{
	return call->flags[FLAG_YES] ? json_true() : NULL;
}

int pool_set(struct invocation *call)
{
	return session_order(call, NULL,
			     json_pack("{ss ss ss ss so*}", "prefix", "osd pool set", "pool",
				       call->operands[0], "var", pool_setting(call), "val",
				       call->operands[2], "yes_i_really_mean_it",
				       confirmation(call)));
}

int pool_set_quota(struct invocation *call)
{
	return session_order(call, NULL,
			     json_pack("{ss ss ss ss}", "prefix", "osd pool set-quota", "pool",
				       call->operands[0], "field", call->operands[1], "val",
				       call->operands[2]));
}

int pool_get_quota(struct invocation *call)
{
	return session_report(
		call, NULL,
		json_pack("{ss ss}", "prefix", "osd pool get-quota", "pool", call->operands[0]));
}

int pool_rm(struct invocation *call)
{
	const char *pool = call->operands[0];

	return session_order(call, NULL,
			     json_pack("{ss ss ss so*}", "prefix", "osd pool rm", "pool", pool,
				       "pool2", pool, "yes_i_really_really_mean_it",
				       confirmation(call)));
}

int osd_dump(struct invocation *call)
{
	return session_report(call, NULL, json_pack("{ss}", "prefix", "osd dump"));
}

int osd_tree(struct invocation *call)
{
	return session_report(call, NULL, json_pack("{ss}", "prefix", "osd tree"));
}

static json_t *osds_to_json(const struct osd_set *set)
{
	json_t *list = must(json_array());

	for (uint32_t i = 0; i < set->count; i++)
		json_array_append_new(list, json_integer(set->items[i]));
	return list;
}

int osd_map(struct invocation *call)
{
	const char *name = call->operands[1];
	struct object_location where;
	struct error room;
	json_t *report;
	int err = tenure_locate(call->pool, name, &where);

	if (err)
		return fail("cannot place '%s': %s", name, session_explain(err, &room));
	report = must(json_pack("{sI so so so}", "epoch", (json_int_t)where.epoch, "pgid",
				json_sprintf(PG_FORMAT, PG_ARG(where.pg)), "up",
				osds_to_json(&where.up), "acting", osds_to_json(&where.acting)));
	if (call->flags[FLAG_JSON])
		print_json(report);
	else
		render_answer(stdout, NULL, report);
	json_decref(report);
	return 0;
}

static int read_osd(const char *text, int *osd)
{
	return read_number("an OSD", strncmp(text, "osd.", 4) ? text : text + 4, 0, MAX_OSDS - 1,
			   osd);
}

json_t *command_on_osds(const char *prefix, char **words)
{
	json_t *ids = must(json_array());
	int osd;

	for (; *words; words++) {
		if (read_osd(*words, &osd)) {
			json_decref(ids);
			return NULL;
		}
		json_array_append_new(ids, must(json_sprintf("%d", osd)));
	}
	return must(json_pack("{ss so}", "prefix", prefix, "ids", ids));
}

static int mark_osds(struct invocation *call, const char *prefix)
{
	json_t *command = command_on_osds(prefix, call->operands);

	if (!command)
		return EXIT_USAGE;
	if (call->flags[FLAG_DEAD])
		json_object_set_new(command, "definitely_dead", json_true());
	if (call->flags[FLAG_YES])
		json_object_set_new(command, "yes_i_really_mean_it", json_true());
	return session_order(call, NULL, command);
}

int osd_down(struct invocation *call)
{
	return mark_osds(call, "osd down");
}

int osd_out(struct invocation *call)
{
	return mark_osds(call, "osd out");
}

int osd_in(struct invocation *call)
{
	return mark_osds(call, "osd in");
}

int osd_ok_to_stop(struct invocation *call)
{
	return mark_osds(call, "osd ok-to-stop");
}

int osd_safe_to_destroy(struct invocation *call)
{
	return mark_osds(call, "osd safe-to-destroy");
}

int osd_replace(struct invocation *call)
{
	return mark_osds(call, "osd replace");
}

int osd_rm(struct invocation *call)
{
	return mark_osds(call, "osd rm");
}

static int set_flag(struct invocation *call, const char *prefix)
{
	if (strcmp(call->operands[0], "noout") != 0)
		return fail_usage("say noout, not '%s'", call->operands[0]);

	json_t *command = command_on_osds(prefix, call->operands + 1);

	if (!command)
		return EXIT_USAGE;
	if (!call->operands[1])
		json_object_del(command, "ids");
	json_object_set_new(command, "key", json_string("noout"));
	return session_order(call, NULL, command);
}

int osd_set(struct invocation *call)
{
	return set_flag(call, "osd set");
}

int osd_unset(struct invocation *call)
{
	return set_flag(call, "osd unset");
}

int osd_reweight(struct invocation *call)
{
	char *end;
	double factor = strtod(call->operands[1], &end);
	int osd;

	if (read_osd(call->operands[0], &osd))
		return EXIT_USAGE;
	if (*end || end == call->operands[1] || !isfinite(factor))
		return fail_usage("the factor must be a number such as 0.8, not '%s'",
				  call->operands[1]);
	return session_order(
		call, NULL,
		json_pack("{ss si sf}", "prefix", "osd reweight", "id", osd, "weight", factor));
}

int osd_lost(struct invocation *call)
{
	int osd;

	if (read_osd(call->operands[0], &osd))
		return EXIT_USAGE;
	return session_order(call, NULL,
			     json_pack("{ss si so*}", "prefix", "osd lost", "id", osd,
				       "yes_i_really_mean_it", confirmation(call)));
}

int pg_dump(struct invocation *call)
{
	return session_report(call, NULL, json_pack("{ss}", "prefix", "pg dump"));
}

int pg_query(struct invocation *call)
{
	return session_report(call, call->operands[0], json_pack("{ss}", "prefix", "query"));
}

int pg_list_unfound(struct invocation *call)
{
	return session_report(call, call->operands[0], json_pack("{ss}", "prefix", "list_unfound"));
}

static int warn_of_unfound(struct invocation *call, const char *how)
{
	struct error message;
	json_t *reply;

	if (session_ask(call, call->operands[0], json_pack("{ss}", "prefix", "list_unfound"),
			&reply, &message))
		return fail("%s", message.text);
	error_set(&message, 0, "this %s %" PRId64 " unfound objects, which `pg list-unfound` names",
		  strcmp(how, "delete") == 0 ? "deletes" : "loses the newest writes to",
		  member_number(reply, "num_unfound"));
	json_decref(reply);
	return require_yes(call, message.text);
}

int pg_mark_unfound_lost(struct invocation *call)
{
	const char *how = call->operands[1];

	if (strcmp(how, "revert") != 0 && strcmp(how, "delete") != 0)
		return fail_usage("say revert or delete, not '%s'", how);
	if (!call->flags[FLAG_YES])
		return warn_of_unfound(call, how);
	return session_order(call, call->operands[0],
			     json_pack("{ss ss}", "prefix", "mark_unfound_lost", "mulcmd", how));
}

static int change_blocklist(struct invocation *call, const char *verb)
{
	int seconds = 0;

	if (read_number("--expire", call->flags[FLAG_EXPIRE], 1, INT_MAX, &seconds))
		return EXIT_USAGE;
	return session_order(call, NULL,
			     json_pack("{ss ss ss si}", "prefix", "osd blocklist", "blocklistop",
				       verb, "addr", call->operands[0], "expire", seconds));
}

int blocklist_add(struct invocation *call)
{
	return change_blocklist(call, "add");
}

int blocklist_rm(struct invocation *call)
{
	return change_blocklist(call, "rm");
}

int blocklist_ls(struct invocation *call)
{
	return session_report(call, NULL, json_pack("{ss}", "prefix", "osd blocklist ls"));
}

int blocklist_clear(struct invocation *call)
{
	return session_order(call, NULL, json_pack("{ss}", "prefix", "osd blocklist clear"));
}
