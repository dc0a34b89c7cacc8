/* The answers that show what goes on: load, the log, slow requests and what a PG waits for. */
#include <time.h>

#include "client/render.h"

void render_load(FILE *out, const json_t *sample)
{
	static const char *const kinds[][4] = {
		{ "reads", "read_bytes", "read_latency", "read_p99" },
		{ "writes", "write_bytes", "write_latency", "write_p99" },
	};
	double recovered = json_number_value(member(sample, "recovery_bytes"));

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		double values[ARRAY_SIZE(*kinds)];

		for (size_t j = 0; j < ARRAY_SIZE(values); j++)
			values[j] = json_number_value(member(sample, kinds[i][j]));
		if (values[0] > 0)
			fprintf(out, "%-9s %.0f/s, %s/s; mean %.2f ms, p99 under %.2f ms\n",
				kinds[i][0], values[0], format_size((uint64_t)values[1]).text,
				values[2] * 1000, values[3] * 1000);
	}
	if (recovered > 0)
		fprintf(out, "recovery  %s/s\n", format_size((uint64_t)recovered).text);
}

/* Adds a column that is made from the others. */
static void render_with(FILE *out, const json_t *items, json_t *(*more)(const json_t *item),
			const char *const columns[])
{
	json_t *rows = json_deep_copy(items), *row;
	size_t index;

	json_array_foreach(rows, index, row)
		json_object_update_new(row, more(row));
	render_table(out, rows, columns);
	json_decref(rows);
}

static json_t *space_columns(const json_t *osd)
{
	json_t *columns =
		json_pack("{so}", "state",
			  json_sprintf("%s, %s", json_is_true(member(osd, "up")) ? "up" : "down",
				       json_is_true(member(osd, "in")) ? "in" : "out"));

	if (member(osd, "bytes_total"))
		json_object_update_new(
			columns,
			json_pack("{ss ss so}", "size",
				  format_size(member_number(osd, "bytes_total")).text, "used",
				  format_size(member_number(osd, "bytes_used")).text, "use",
				  json_sprintf("%.1f%%",
					       json_number_value(member(osd, "utilization")))));
	return columns;
}

void render_osd_space(FILE *out, const json_t *answer)
{
	render_with(out, member(answer, "nodes"), space_columns,
		    (const char *[]){ "id", "host", "state", "weight", "size", "used", "use", "pgs",
				      NULL });
}

/* In the reader's time zone. */
static json_t *time_text(const json_t *seconds)
{
	time_t whole = (time_t)json_number_value(seconds);
	char text[32] = "";
	struct tm parts;

	if (json_is_number(seconds) && localtime_r(&whole, &parts))
		strftime(text, sizeof(text), "%F %T", &parts);
	return json_string(text);
}

static json_t *event_columns(const json_t *event)
{
	return json_pack("{so}", "time", time_text(member(event, "time")));
}

void render_log(FILE *out, const json_t *events)
{
	render_with(out, events, event_columns,
		    (const char *[]){ "time", "epoch", "message", NULL });
}

static json_t *slow_columns(const json_t *request)
{
	char stages[512] = "";
	size_t length = 0;
	const char *stage;
	json_t *seconds;

	json_object_foreach(member(request, "stages"), stage, seconds)
		if (json_number_value(seconds) >= 0.0005 && length < sizeof(stages))
			length += snprintf(stages + length, sizeof(stages) - length, "%s%s %.3f",
					   length ? ", " : "", stage, json_number_value(seconds));
	return json_pack("{so so ss}", "seconds",
			 json_sprintf("%.3f", json_number_value(member(request, "seconds"))),
			 "ended", time_text(member(request, "ended")), "stages", stages);
}

void render_slow(FILE *out, const json_t *answer)
{
	fprintf(out, "%" PRId64 " slow requests are in flight\n", member_number(answer, "count"));
	if (json_array_size(member(answer, "in_flight")))
		render_with(out, member(answer, "in_flight"), slow_columns,
			    (const char *[]){ "osd", "pg", "kind", "seconds", "stage", "stages",
					      "client", "object", NULL });
	if (!json_array_size(member(answer, "ended")))
		return;
	fprintf(out, "\nThe latest that ended:\n");
	render_with(out, member(answer, "ended"), slow_columns,
		    (const char *[]){ "osd", "pg", "kind", "seconds", "ended", "stages", "client",
				      "object", NULL });
}

static json_t *copy_columns(const json_t *copy)
{
	return json_pack("{so}", "role",
			 json_sprintf("%s%s", member_text(copy, "role"),
				      json_is_true(member(copy, "temporary")) ? ", for now" : ""));
}

void render_why(FILE *out, const json_t *answer)
{
	const json_t *reasons = json_is_array(answer) ? answer : member(answer, "waits_for");
	json_t *reason;
	size_t index;

	if (reasons != answer) {
		fprintf(out, "pg %s is %s at epoch %" PRId64 "\n\n", member_text(answer, "pgid"),
			member_text(answer, "state"), member_number(answer, "epoch"));
		render_with(out, member(answer, "copies"), copy_columns,
			    (const char *[]){ "osd", "host", "role", NULL });
		fputc('\n', out);
	}
	if (!json_array_size(reasons))
		fputs("It waits for nothing.\n", out);
	json_array_foreach(reasons, index, reason) {
		fputs("- ", out);
		render_value(out, reason);
		fputc('\n', out);
	}
}
