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
	render_json(stdout, json, true);
	putchar('\n');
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

void progress_draw(uint64_t done, uint64_t total, const char *text)
{
	static const char full[] = "########################";
	const int width = sizeof(full) - 1;

	fprintf(stderr, "\r[%-*.*s] %s\033[K", width, (int)(done * width / total), full, text);
	bar_on_screen = true;
}

void progress_step(struct progress *progress, uint64_t bytes)
{
	char text[128];
	uint64_t now = clock_ns(), total;
	double seconds = (double)(now - progress->started_ns + 1) / 1e9;

	progress->done++;
	progress->bytes += bytes;
	if (!progress->visible || now - progress->drawn_ns < MILLISECONDS(100))
		return;
	total = MAX(progress->total, progress->done);

	int length = snprintf(text, sizeof(text), "%" PRIu64 "/%" PRIu64, progress->done, total);

	if (progress->bytes)
		snprintf(text + length, sizeof(text) - length, "  %s  %s/s",
			 format_size(progress->bytes).text,
			 format_size((uint64_t)((double)progress->bytes / seconds)).text);
	progress_draw(progress->done, total, text);
	progress->drawn_ns = now;
}

void progress_wipe(void)
{
	if (bar_on_screen)
		fputs("\r\033[K", stderr);
	bar_on_screen = false;
}
