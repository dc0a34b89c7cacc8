/* Keeps the end of doc/configuration.md equal to the table. UPDATE_DOC=1 rewrites it. */
#include <ctype.h>
#include <libgen.h>
#include <stdio.h>

#include "common/base/file.h"
#include "common/base/options.h"
#include "qa/unit/unit.h"

static const char heading[] =
	"| Option | Default | Values | `config set` | Meaning |\n|---|---|---|---|---|\n";

static const struct row {
	const char *kind, *name, *effect, *preset, *least, *most, *description;
} rows[] = {
#define X(kind, name, effect, ...) { #kind, #name, #effect, __VA_ARGS__ },
	OPTIONS(X)
#undef X
};

static void print_row(FILE *out, const struct row *row)
{
	const char *tick = *row->preset ? "`" : "";

	fprintf(out, "| `%s` | %s%s%s | ", row->name, tick, row->preset, tick);
	if (strcmp(row->kind, "choice") == 0)
		for (const char *at = row->least; *at; at++)
			fprintf(out, "%.*s", *at == '|' ? 2 : 1, *at == '|' ? ", " : at);
	else if (*row->most)
		fprintf(out, "%s, %s to %s", row->kind, row->least, row->most);
	else
		fputs(row->kind, out);
	fputs(" | ", out);
	for (const char *at = row->effect; *at; at++)
		fputc(tolower(*at), out);
	fprintf(out, " | %s |\n", row->description);
}

START_TEST(the_reference_page_matches_the_table)
{
	char source[] = __FILE__, path[PATH_MAX], *fresh;
	struct builder page = { 0 };
	size_t length;

	snprintf(path, sizeof(path), "%s/../../../doc/configuration.md", dirname(source));
	ck_assert_int_eq(file_read(path, MIB(1), &page, NULL), 0);

	const char *text = (char *)page.data, *table = strstr(text, heading);
	FILE *out = open_memstream(&fresh, &length);

	ck_assert(table && out);
	fprintf(out, "%.*s%s", (int)(table - text), text, heading);
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		print_row(out, &rows[i]);
	fclose(out);
	if (getenv("UPDATE_DOC"))
		ck_assert_int_eq(file_replace(path, bytes_of(fresh, length), NULL), 0);
	else
		ck_assert_msg(strcmp(text, fresh) == 0,
			      "doc/configuration.md is stale. To write it again: "
			      "UPDATE_DOC=1 qa/test -R option_reference");
	free(fresh);
	builder_free(&page);
}
END_TEST

UNIT_MAIN(the_reference_page_matches_the_table)
