#include "client/cli/output.h"

#include "client/cli/command.h"
#include "common/base/log.h"

#include <stdarg.h>
#include <time.h>
#include <unistd.h>

static bool bar_on_screen;

/* For free(). */
static char *escaped(const char *text)
{
	size_t length = strlen(text), size = 4 * length + 1;

	return escape_text(must(malloc(size)), size, text, length);
}

static PRINTF_LIKE(1, 0) void complain(const char *format, va_list args)
{
	char *raw, *safe;

	if (vasprintf(&raw, format, args) < 0)
		out_of_memory();
	safe = escaped(raw);
	progress_wipe();
	fprintf(stderr, "tenure: %s\n", safe);
	free(safe);
	free(raw);
}

#define COMPLAIN(format)                \
	do {                            \
		va_list args;           \
		va_start(args, format); \
		complain(format, args); \
		va_end(args);           \
	} while (0)

void notice(const char *format, ...)
{
	COMPLAIN(format);
}

int fail(const char *format, ...)
{
	COMPLAIN(format);
	return EXIT_FAILURE;
}

int fail_usage(const char *format, ...)
{
	COMPLAIN(format);
	return EXIT_USAGE;
}

void print_name(const char *name)
{
	char *safe = isatty(STDOUT_FILENO) ? escaped(name) : NULL;

	progress_wipe();
	fputs(safe ? safe : name, stdout);
	free(safe);
}

json_t *name_to_json(const char *name)
{
	json_t *json = json_string(name);
	size_t length = strlen(name);
	char *hex;

	if (json)
		return json;
	hex = must(calloc(length + 1, 2));
	for (size_t i = 0; i < length; i++)
		snprintf(hex + 2 * i, 3, "%02x", (unsigned char)name[i]);
	json = must(json_pack("{ss}", "hex", hex));
	free(hex);
	return json;
}

void print_json(const json_t *json)
{
	json_dumpf(json, stdout,
		   JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
	putchar('\n');
}

json_t *member(const json_t *json, const char *path)
{
	size_t length = strcspn(path, ".");
	json_t *found = json_object_getn(json, path, length);

	return path[length] ? member(found, path + length + 1) : found;
}

int64_t member_number(const json_t *json, const char *path)
{
	return json_integer_value(member(json, path));
}

const char *member_text(const json_t *json, const char *path)
{
	const char *text = json_string_value(member(json, path));

	return text ? text : "";
}

/* For free(). */
static char *value_text(const json_t *value)
{
	if (!value || json_is_null(value) || (json_is_string(value) && !json_string_length(value)))
		return escaped("-");
	if (json_is_string(value))
		return escaped(json_string_value(value));
	return must(json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY |
					      JSON_REAL_PRECISION(6)));
}

void print_value(const json_t *value)
{
	char *text = value_text(value);

	fputs(text, stdout);
	free(text);
}

static void print_cell(const char *text, size_t width, bool last)
{
	if (last)
		printf("%s\n", text);
	else
		printf("%-*s  ", (int)width, text);
}

void print_table(const json_t *rows, const char *const keys[])
{
	size_t widths[16], columns = 0, index;
	json_t *row;

	for (; keys[columns]; columns++) {
		INVARIANT(columns < ARRAY_SIZE(widths));
		widths[columns] = strlen(keys[columns]);
		json_array_foreach(rows, index, row) {
			char *text = value_text(member(row, keys[columns]));

			widths[columns] = MAX(widths[columns], strlen(text));
			free(text);
		}
		print_cell(keys[columns], widths[columns], !keys[columns + 1]);
	}
	json_array_foreach(rows, index, row) {
		for (size_t column = 0; column < columns; column++) {
			char *text = value_text(member(row, keys[column]));

			print_cell(text, widths[column], column + 1 == columns);
			free(text);
		}
	}
}

void print_tree(const json_t *object, int indent)
{
	const char *key;
	json_t *value, *item;
	size_t index;

	json_object_foreach((json_t *)object, key, value) {
		if (json_is_object(value)) {
			printf("%*s%s:\n", indent, "", key);
			print_tree(value, indent + 2);
		} else if (json_is_object(json_array_get(value, 0))) {
			json_array_foreach(value, index, item) {
				printf("%*s%s[%zu]:\n", indent, "", key, index);
				print_tree(item, indent + 2);
			}
		} else {
			printf("%*s%s: ", indent, "", key);
			print_value(value);
			putchar('\n');
		}
	}
}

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

uint64_t clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return SECONDS(now.tv_sec) + now.tv_nsec;
}

void sleep_ns(uint64_t ns)
{
	nanosleep(&(struct timespec){ ns / SECONDS(1), ns % SECONDS(1) }, NULL);
}

/* The library's thread may speak at any time, so this does not look at the bar's state. */
static void log_over_the_bar(UNUSED enum log_level level, const char *line)
{
	fprintf(stderr, "\r\033[Ktenure: %s\n", line);
}

void output_init(void)
{
	if (isatty(STDERR_FILENO))
		log_sink = log_over_the_bar;
}

void progress_start(struct progress *progress)
{
	*progress = (struct progress){ .visible = isatty(STDERR_FILENO), .started_ns = clock_ns() };
}

void progress_step(struct progress *progress, uint64_t bytes)
{
	static const char full[] = "########################";
	const int width = sizeof(full) - 1;
	uint64_t now = clock_ns(), total;
	double seconds = (double)(now - progress->started_ns + 1) / 1e9;

	progress->done++;
	progress->bytes += bytes;
	if (!progress->visible || now - progress->drawn_ns < MILLISECONDS(100))
		return;
	total = MAX(progress->total, progress->done);
	fprintf(stderr, "\r[%-*.*s] %" PRIu64 "/%" PRIu64 "  %s  %s/s\033[K", width,
		(int)(progress->done * width / total), full, progress->done, total,
		format_size(progress->bytes).text,
		format_size((uint64_t)((double)progress->bytes / seconds)).text);
	progress->drawn_ns = now;
	bar_on_screen = true;
}

void progress_wipe(void)
{
	if (bar_on_screen)
		fputs("\r\033[K", stderr);
	bar_on_screen = false;
}
