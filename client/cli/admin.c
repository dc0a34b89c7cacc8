/* Commands on pools, OSDs and PGs: each is one question to the monitors or to a primary. */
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

int pool_set(struct invocation *call)
{
	return session_order(call, NULL,
			     json_pack("{ss ss ss ss}", "prefix", "osd pool set", "pool",
				       call->operands[0], "var", pool_setting(call), "val",
				       call->operands[2]));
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

	if (require_yes(call, "this destroys every object in the pool"))
		return EXIT_USAGE;
	return session_order(call, NULL,
			     json_pack("{ss ss ss sb}", "prefix", "osd pool rm", "pool", pool,
				       "pool2", pool, "yes_i_really_really_mean_it", true));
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

static int mark_osds(struct invocation *call, const char *prefix)
{
	json_t *ids = must(json_array());
	int osd;

	for (char **operand = call->operands; *operand; operand++) {
		if (read_osd(*operand, &osd)) {
			json_decref(ids);
			return EXIT_USAGE;
		}
		json_array_append_new(ids, must(json_sprintf("%d", osd)));
	}
	return session_order(call, NULL,
			     json_pack("{ss so so*}", "prefix", prefix, "ids", ids,
				       "definitely_dead",
				       call->flags[FLAG_DEAD] ? json_true() : NULL));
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

int osd_lost(struct invocation *call)
{
	int osd;

	if (read_osd(call->operands[0], &osd) ||
	    require_yes(call, "writes that only this OSD holds will be lost"))
		return EXIT_USAGE;
	return session_order(call, NULL,
			     json_pack("{ss si sb}", "prefix", "osd lost", "id", osd,
				       "yes_i_really_mean_it", true));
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

int pg_mark_unfound_lost(struct invocation *call)
{
	const char *how = call->operands[1];

	if (strcmp(how, "revert") != 0 && strcmp(how, "delete") != 0)
		return fail_usage("say revert or delete, not '%s'", how);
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
