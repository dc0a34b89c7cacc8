#include "client/render.h"

#include "common/base/log.h"

enum {
	MAX_COLUMNS = 16
};

struct size_text format_size(uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	struct size_text size;
	double value = (double)bytes;
	int unit = 0;

	for (; value >= 1024; unit++)
		value /= 1024;
	snprintf(size.text, sizeof(size.text), "%.*f %s", unit ? 1 : 0, value, units[unit]);
	return size;
}

void render_json(FILE *out, const json_t *json, bool pretty)
{
	json_dumpf(json, out,
		   (pretty ? JSON_INDENT(2) : JSON_COMPACT) | JSON_ENSURE_ASCII | JSON_ENCODE_ANY |
			   JSON_REAL_PRECISION(15));
}

/* Values, tables and trees */

/* For free(). NULL without memory. */
static char *value_text(const json_t *value)
{
	size_t length = json_string_length(value);

	if (!value || json_is_null(value) || (json_is_string(value) && !length))
		return strdup("-");
	if (!json_is_string(value))
		return json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY |
						 JSON_REAL_PRECISION(6));

	char *text = malloc(4 * length + 1);

	return text ? escape_text(text, 4 * length + 1, json_string_value(value), length) : NULL;
}

void render_value(FILE *out, const json_t *value)
{
	char *text = value_text(value);

	fputs(text ? text : "?", out);
	free(text);
}

/* A character for each column, which is true of most scripts. */
static size_t width_of(const char *text)
{
	size_t width = 0;

	for (; text && *text; text++)
		width += (*text & 0xc0) != 0x80;
	return width;
}

static void render_cell(FILE *out, const char *text, size_t width, bool last)
{
	if (last)
		fprintf(out, "%s\n", text);
	else
		fprintf(out, "%s%*s  ", text, (int)(width - MIN(width_of(text), width)), "");
}

void render_table(FILE *out, const json_t *rows, const char *const keys[])
{
	size_t widths[MAX_COLUMNS], columns = 0, index;
	json_t *row;

	for (; keys[columns]; columns++) {
		INVARIANT(columns < MAX_COLUMNS);
		widths[columns] = strlen(keys[columns]);
		json_array_foreach(rows, index, row) {
			char *text = value_text(member(row, keys[columns]));

			widths[columns] = MAX(widths[columns], width_of(text));
			free(text);
		}
		render_cell(out, keys[columns], widths[columns], !keys[columns + 1]);
	}
	json_array_foreach(rows, index, row) {
		for (size_t column = 0; column < columns; column++) {
			char *text = value_text(member(row, keys[column]));

			render_cell(out, text ? text : "?", widths[column], column + 1 == columns);
			free(text);
		}
	}
}

static void render_members(FILE *out, const json_t *object, int indent)
{
	const char *raw;
	json_t *value, *item;
	char key[512];
	size_t index;

	json_object_foreach((json_t *)object, raw, value) {
		escape_text(key, sizeof(key), raw, strlen(raw));
		if (json_is_object(value)) {
			fprintf(out, "%*s%s:\n", indent, "", key);
			render_members(out, value, indent + 2);
		} else if (json_is_object(json_array_get(value, 0))) {
			json_array_foreach(value, index, item) {
				fprintf(out, "%*s%s[%zu]:\n", indent, "", key, index);
				render_members(out, item, indent + 2);
			}
		} else {
			fprintf(out, "%*s%s: ", indent, "", key);
			render_value(out, value);
			fputc('\n', out);
		}
	}
}

static void render_by_shape(FILE *out, const json_t *answer)
{
	json_t *item;
	size_t index;

	if (json_is_object(answer)) {
		render_members(out, answer, 0);
	} else if (json_is_array(answer)) {
		json_array_foreach(answer, index, item)
			render_by_shape(out, item);
	} else {
		render_value(out, answer);
		fputc('\n', out);
	}
}

/* The commands that have a way of their own */

static void render_checks(FILE *out, const json_t *health, int indent, bool with_detail)
{
	json_t *check, *detail;
	const char *name;
	size_t index;

	fprintf(out, "%s\n", member_text(health, "status"));
	json_object_foreach(member(health, "checks"), name, check) {
		fprintf(out, "%*s%s: ", indent, "", name);
		render_value(out, member(check, "summary.message"));
		fputc('\n', out);
		json_array_foreach(with_detail ? member(check, "detail") : NULL, index, detail) {
			fprintf(out, "%*s", indent + 4, "");
			render_value(out, member(detail, "message"));
			fputc('\n', out);
		}
		if (with_detail)
			fprintf(out, "%*s%s\n%*s%s\n", indent + 2, "",
				member_text(check, "affects"), indent + 2, "",
				member_text(check, "mend"));
	}
}

static void render_daemons(FILE *out, const json_t *status)
{
	const char *backend;
	json_t *count;

	fprintf(out, "monitors  %" PRId64 ", quorum ", member_number(status, "monmap.num_mons"));
	render_value(out, member(status, "monmap.quorum"));
	fprintf(out, ", leader ");
	render_value(out, member(status, "monmap.leader"));
	fprintf(out, "\nOSDs      %" PRId64 ": %" PRId64 " up, %" PRId64 " in, at epoch %" PRId64,
		member_number(status, "osdmap.num_osds"),
		member_number(status, "osdmap.num_up_osds"),
		member_number(status, "osdmap.num_in_osds"), member_number(status, "osdmap.epoch"));
	json_object_foreach(member(status, "io_backends"), backend, count)
		fprintf(out, "; %lld on %s", json_integer_value(count), backend);
	fputc('\n', out);
}

static void render_status(FILE *out, const json_t *status)
{
	const json_t *pgs = member(status, "pgmap");
	json_t *state;
	size_t index;

	fprintf(out, "cluster   %s\nhealth    ", member_text(status, "fsid"));
	render_checks(out, member(status, "health"), 10, false);
	render_daemons(out, status);
	fprintf(out, "pools     %" PRId64 "\n", member_number(pgs, "num_pools"));
	fprintf(out, "objects   %" PRId64 ", %s\n", member_number(pgs, "num_objects"),
		format_size(member_number(pgs, "data_bytes")).text);
	fprintf(out, "space     %s used of %s\n",
		format_size(member_number(pgs, "bytes_used")).text,
		format_size(member_number(pgs, "bytes_total")).text);
	fprintf(out, "PGs       %" PRId64 "\n", member_number(pgs, "num_pgs"));
	json_array_foreach(member(pgs, "pgs_by_state"), index, state)
		fprintf(out, "          %" PRId64 " %s\n", member_number(state, "count"),
			member_text(state, "state_name"));
	render_load(out, member(status, "activity"));
	if (member_text(status, "dashboard")[0])
		fprintf(out, "dashboard %s\n", member_text(status, "dashboard"));
}

static void render_unfound(FILE *out, const json_t *reply)
{
	static const char *const columns[] = { "need", "have", "namespace", "name", NULL };

	fprintf(out, "%" PRId64 " unfound; OSDs that might have them: ",
		member_number(reply, "num_unfound"));
	render_value(out, member(reply, "might_have_unfound"));
	fputc('\n', out);
	if (json_array_size(member(reply, "objects")))
		render_table(out, member(reply, "objects"), columns);
	if (json_is_true(member(reply, "more")))
		fprintf(out, "and more\n");
}

static void render_damaged(FILE *out, const json_t *reply)
{
	static const char *const columns[] = { "damage",    "offset", "length", "snap",
					       "namespace", "name",   NULL };

	if (json_array_size(member(reply, "objects")))
		render_table(out, member(reply, "objects"), columns);
	if (json_is_true(member(reply, "more")))
		fprintf(out, "and perhaps more\n");
}

static void render_pools(FILE *out, const json_t *pools)
{
	static const char *const columns[] = { "pool",		"pool_name", "size",
					       "min_size",	"pg_num",    "failure_domain",
					       "confirm_reads", "queue",     NULL };

	if (json_is_object(json_array_get(pools, 0)))
		render_table(out, pools, columns);
	else
		render_by_shape(out, pools);
}

static void render_osdmap(FILE *out, const json_t *map)
{
	static const char *const columns[] = { "osd",	  "up",		"in",	   "weight",
					       "host",	  "rack",	"up_from", "up_thru",
					       "down_at", "dead_epoch", "lost_at", "addr",
					       NULL };

	fprintf(out, "epoch %" PRId64 "\nfsid %s\n\n", member_number(map, "epoch"),
		member_text(map, "fsid"));
	render_pools(out, member(map, "pools"));
	fputc('\n', out);
	render_table(out, member(map, "osds"), columns);
	if (json_array_size(member(map, "exceptions"))) {
		fputs("\nexceptions\n", out);
		render_table(out, member(map, "exceptions"),
			     (const char *[]){ "pgid", "from", "to", NULL });
	}
	if (json_array_size(member(map, "pg_temp"))) {
		fputs("\npg_temp ", out);
		render_by_shape(out, member(map, "pg_temp"));
	}
}

/* The hosts without a rack come first, so once there is one, all that follows is in one. */
static int tree_indent(const json_t *tree, size_t index, bool *in_rack)
{
	const char *type = member_text(json_array_get(member(tree, "nodes"), index), "type");
	bool is_rack = strcmp(type, "rack") == 0;

	*in_rack |= is_rack;
	return 4 * (!index || is_rack ? is_rack : 1 + *in_rack + (strcmp(type, "osd") == 0));
}

static void render_osd_tree(FILE *out, const json_t *tree)
{
	bool in_rack = false;
	int osds_end = 0;
	json_t *node;
	size_t index;

	json_array_foreach(member(tree, "nodes"), index, node) {
		int end =
			tree_indent(tree, index, &in_rack) + (int)strlen(member_text(node, "name"));

		if (strcmp(member_text(node, "type"), "osd") == 0)
			osds_end = MAX(osds_end, end);
	}
	in_rack = false;
	json_array_foreach(member(tree, "nodes"), index, node) {
		const char *type = member_text(node, "type");
		int indent = tree_indent(tree, index, &in_rack);

		if (strcmp(type, "osd") == 0) {
			fprintf(out, "%*s%-*s  %-4s  %-3s  weight %.5f", indent, "",
				osds_end - indent, member_text(node, "name"),
				member_text(node, "status"),
				json_number_value(member(node, "reweight")) > 0 ? "in" : "out",
				json_number_value(member(node, "crush_weight")));
		} else {
			fprintf(out, "%*s%s ", indent, "", type);
			render_value(out, member(node, "name"));
		}
		fputc('\n', out);
	}
}

static void render_space(FILE *out, const json_t *space)
{
	static const char *const columns[] = { "id",   "pool",	    "objects", "stored",
					       "used", "max_avail", NULL };
	json_t *rows = json_array(), *pool;
	size_t index;

	fprintf(out, "%s used of %s, %s available\n\n",
		format_size(member_number(space, "stats.total_used_bytes")).text,
		format_size(member_number(space, "stats.total_bytes")).text,
		format_size(member_number(space, "stats.total_avail_bytes")).text);
	json_array_foreach(member(space, "pools"), index, pool)
		json_array_append_new(
			rows,
			json_pack("{sO sO sO ss ss ss}", "id", member(pool, "id"), "pool",
				  member(pool, "name"), "objects", member(pool, "stats.objects"),
				  "stored", format_size(member_number(pool, "stats.stored")).text,
				  "used", format_size(member_number(pool, "stats.bytes_used")).text,
				  "max_avail",
				  format_size(member_number(pool, "stats.max_avail")).text));
	if (member(space, "pools"))
		render_table(out, rows, columns);
	json_decref(rows);
}

static void render_pgs(FILE *out, const json_t *answer)
{
	static const char *const columns[] = { "pgid",
					       "state",
					       "up",
					       "acting",
					       "objects",
					       "bytes",
					       "missing",
					       "unfound",
					       "repaired",
					       "last_update",
					       "last_deep_scrub_stamp",
					       "blocked_by",
					       NULL };

	render_table(out, member(answer, "pg_stats"), columns);
}

static void render_rows(FILE *out, const json_t *reply, const char *name,
			const char *const columns[])
{
	int64_t shown = (int64_t)json_array_size(member(reply, name));

	render_table(out, member(reply, name), columns);
	if (member_number(reply, "count") > shown)
		fprintf(out, "and %" PRId64 " more\n", member_number(reply, "count") - shown);
}

static void render_queues(FILE *out, const json_t *reply)
{
	render_rows(out, reply, "queues",
		    (const char *[]){ "queue", "policy", "weight", "apps", "running", "containers",
				      "share", "dominant", "fair_share", "steady_share", NULL });
}

static void render_apps(FILE *out, const json_t *reply)
{
	render_rows(out, reply, "apps",
		    (const char *[]){ "pg", "kind", "osd", "queue", "risk", "containers", "share",
				      "dominant", "objects_left", "bytes_left", "reason", NULL });
}

static void render_containers(FILE *out, const json_t *reply)
{
	render_rows(out, reply, "containers",
		    (const char *[]){ "id", "pg", "osds", "disk_ops", "disk_bytes", "network_bytes",
				      "memory", "dominant", "seconds", "revoked", NULL });
}

static void render_history(FILE *out, const json_t *reply)
{
	render_table(out, member(reply, "history"),
		     (const char *[]){ "pg", "kind", "osd", "queue", "outcome", "objects_done",
				       "bytes_done", "seconds", "seconds_ago", NULL });
}

static void render_recovery(FILE *out, const json_t *reply)
{
	if (!member_number(reply, "jobs")) {
		fprintf(out, "no background work\n");
		return;
	}
	fprintf(out, "rate:       %.0f objects/s, %s/s\n",
		json_number_value(member(reply, "objects_per_second")),
		format_size(member_number(reply, "bytes_per_second")).text);
	fprintf(out, "work left:  %" PRId64 " objects, %s, in %" PRId64 " jobs\n",
		member_number(reply, "objects_left"),
		format_size(member_number(reply, "bytes_left")).text, member_number(reply, "jobs"));
	if (json_is_number(member(reply, "seconds_left")))
		fprintf(out, "time left:  %.0f s\n",
			json_number_value(member(reply, "seconds_left")));
	else
		fprintf(out, "time left:  unknown\n");
	fprintf(out, "limited by: ");
	render_value(out, member(reply, "limited_by"));
	fprintf(out, "\n\n");
	render_table(out, member(reply, "osds"),
		     (const char *[]){ "osd", "disk_ops", "disk_bytes", "network_bytes", "offered",
				       "share", "dominant", NULL });
	if (!json_array_size(member(reply, "pgs")))
		return;
	fputc('\n', out);
	render_table(out, member(reply, "pgs"),
		     (const char *[]){ "pg", "kind", "queue", "risk", "objects_left", "containers",
				       "reason", NULL });
}

static void render_monitors(FILE *out, const json_t *answer)
{
	render_table(out, member(answer, "mons"),
		     (const char *[]){ "name", "addr", "state", NULL });
}

static void render_settings(FILE *out, const json_t *answer)
{
	render_table(out, member(answer, "settings"),
		     (const char *[]){ "who", "name", "value", NULL });
}

static void render_help(FILE *out, const json_t *commands)
{
	render_table(out, commands, (const char *[]){ "prefix", "help", NULL });
}

static void render_fsid(FILE *out, const json_t *answer)
{
	render_by_shape(out, member(answer, "fsid"));
}

/* Capabilities have no control characters but tabs, and names are plainer still. */
static void render_keyring(FILE *out, const json_t *keys)
{
	const json_t *key = json_array_get(keys, 0), *text;
	const char *daemon;

	fprintf(out, "[%s]\nkey = %s\n", member_text(key, "entity"), member_text(key, "key"));
	json_object_foreach(member(key, "caps"), daemon, text)
		fprintf(out, "caps %s = \"%s\"\n", daemon, json_string_value(text));
}

static void render_key(FILE *out, const json_t *answer)
{
	fputs(member_text(answer, "key"), out);
}

static void render_keys(FILE *out, const json_t *answer)
{
	render_table(out, member(answer, "auth_dump"),
		     (const char *[]){ "entity", "caps.mon", "caps.osd", NULL });
}

/* Its status line says it all. */
static void render_nothing(FILE *out UNUSED, const json_t *answer UNUSED)
{
}

/* Ceph's tool asks for this without a format, and parses it. */
static void render_descriptions(FILE *out, const json_t *answer)
{
	render_json(out, answer, false);
}

void render_answer(FILE *out, const json_t *command, const json_t *answer)
{
	static const struct {
		const char *prefix;
		void (*render)(FILE *out, const json_t *answer);
	} ways[] = {
		{ "auth get", render_keyring },
		{ "auth get-key", render_key },
		{ "auth get-or-create", render_keyring },
		{ "auth get-or-create-key", render_key },
		{ "auth list", render_keys },
		{ "auth ls", render_keys },
		{ "auth print-key", render_key },
		{ "auth rotate", render_keyring },
		{ "config ls", render_settings },
		{ "df", render_space },
		{ "fsid", render_fsid },
		{ "get_command_descriptions", render_descriptions },
		{ "help", render_help },
		{ "list_damaged", render_damaged },
		{ "list_unfound", render_unfound },
		{ "log last", render_log },
		{ "osd df", render_osd_space },
		{ "mon ls", render_monitors },
		{ "osd dump", render_osdmap },
		{ "osd pool create", render_nothing },
		{ "osd pool ls", render_pools },
		{ "osd pool set", render_nothing },
		{ "osd pool set-quota", render_nothing },
		{ "osd tree", render_osd_tree },
		{ "pg dump", render_pgs },
		{ "recovery status", render_recovery },
		{ "sched apps", render_apps },
		{ "sched containers", render_containers },
		{ "sched history", render_history },
		{ "sched queues", render_queues },
		{ "slow", render_slow },
		{ "why", render_why },
	};
	const char *prefix = member_text(command, "prefix");
	const json_t *detail = member(command, "detail");
	void (*render)(FILE * out, const json_t *answer) = render_by_shape;

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		if (strcmp(ways[i].prefix, prefix) == 0)
			render = ways[i].render;
	if (strcmp(prefix, "health") == 0)
		render_checks(out, answer, 0, detail && !json_is_false(detail));
	else if (strcmp(prefix, "status") == 0 && !member(command, "osd"))
		render_status(out, answer);
	else
		render(out, answer);
}
