#include "common/base/ini_file.h"

#include <ini.h>
#include <pthread.h>
#include <stdio.h>

#include "common/base/file.h"

enum {
	MAX_FILE_BYTES = 8 << 20,
	MAX_SETTING_BYTES = 8192,
	MAX_SECTION_BYTES = 256
};

struct parser {
	const char *next;
	int line, err;
	/* inih silently cuts its own copy of a section's name at 49 bytes. */
	char section[MAX_SECTION_BYTES];
	ini_visit_fn *visit;
	void *context;
	struct error cause;
};

/* The switches are global, but inih is linked statically, so no host program shares them. */
static void set_inih_switches(void)
{
	ini_allow_inline_comments = false; /* it would find them inside quotes */
	ini_stop_on_first_error = true;
	ini_max_line = MAX_SETTING_BYTES;
}

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, " \t");
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static size_t without_last_blanks(const char *text, size_t length)
{
	while (length && is_blank(text[length - 1]))
		length--;
	return length;
}

static bool is_comment_or_nothing(const char *text)
{
	return strchr("#;\r\n", *skip_blanks(text)) != NULL;
}

static int enter_section(struct parser *parser, const char *header)
{
	const char *name = skip_blanks(header + 1), *end = strchr(name, ']');

	if (!end || !is_comment_or_nothing(end + 1))
		return error_set(&parser->cause, -EINVAL, "expected [SECTION] alone on its line");

	size_t length = without_last_blanks(name, end - name);

	if (length >= sizeof(parser->section))
		return error_set(&parser->cause, -EINVAL, "the section's name is too long");
	snprintf(parser->section, sizeof(parser->section), "%.*s", (int)length, name);
	return 0;
}

/* Takes the next line, without its indentation and its end. */
static bytes_t take_line(struct parser *parser)
{
	const char *start = skip_blanks(parser->next), *end = start + strcspn(start, "\r\n");

	parser->line++;
	parser->next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
	return bytes_of(start,
			is_comment_or_nothing(start) ? 0 : without_last_blanks(start, end - start));
}

/* Hands inih a line, joined with the next while it ends in a backslash. */
static char *next_line(char *line, int size, void *stream)
{
	struct parser *parser = stream;
	size_t length = 0;

	if (parser->err || !*parser->next)
		return NULL;
	for (bool goes_on = true; goes_on;) {
		bytes_t part = take_line(parser);

		if (length + part.length + 3 > (size_t)size) {
			parser->err = error_set(&parser->cause, -EINVAL,
						"the line is longer than %d bytes", size - 3);
			return NULL;
		}
		goes_on = part.length && part.data[part.length - 1] == '\\';
		length += bytes_copy(line + length, part).length - goes_on;
	}
	memcpy(line + length, "\n", sizeof("\n"));
	if (*line == '[')
		parser->err = enter_section(parser, line);
	return parser->err ? NULL : line;
}

static int unquote(const char *raw, char value[MAX_SETTING_BYTES], struct error *error)
{
	size_t length = 0;

	if (*raw == '"' || *raw == '\'') {
		const char *end = strchr(raw + 1, *raw);

		if (!end)
			return error_set(error, -EINVAL, "the quote is not closed");
		if (!is_comment_or_nothing(end + 1))
			return error_set(error, -EINVAL, "there is text after the closing quote");
		length = end - ++raw;
	} else {
		while (raw[length] &&
		       !(strchr("#;", raw[length]) && (!length || is_blank(raw[length - 1]))))
			length++;
		length = without_last_blanks(raw, length);
	}
	snprintf(value, MAX_SETTING_BYTES, "%.*s", (int)length, raw);
	return 0;
}

static int take_setting(void *user, UNUSED const char *section, const char *name, const char *raw)
{
	struct parser *parser = user;
	char value[MAX_SETTING_BYTES];

	if (!*parser->section)
		parser->err =
			error_set(&parser->cause, -EINVAL, "a setting comes before any [SECTION]");
	else
		parser->err = unquote(raw, value, &parser->cause);
	if (!parser->err)
		parser->err = parser->visit(parser->context, parser->section, name, value,
					    &parser->cause);
	return !parser->err;
}

/* Text from a web page has no-break spaces. Before a line's first quote they become plain ones. */
static void plain_spaces(char *text)
{
	bool quoted = false;
	char *to = text;

	for (const char *from = text; *from; from++) {
		bool no_break = !quoted && from[0] == '\xc2' && from[1] == '\xa0';

		quoted = strchr("\"'", *from) || (quoted && !strchr("\r\n", *from));
		*to++ = no_break ? ' ' : *from;
		from += no_break;
	}
	*to = '\0';
}

static int parse(const char *path, char *text, size_t length, struct parser *parser,
		 struct error *error)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	static const char byte_order_mark[] = "\xef\xbb\xbf";

	if (strlen(text) != length)
		return error_set(error, -EINVAL, "%s is UTF-16 or binary; it must be text in UTF-8",
				 path);
	plain_spaces(text);
	parser->next = text;
	if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
		parser->next += strlen(byte_order_mark);

	pthread_once(&once, set_inih_switches);
	if (ini_parse_stream(next_line, parser, take_setting, parser) && !parser->err)
		parser->err =
			error_set(&parser->cause, -EINVAL, "expected NAME = VALUE or [SECTION]");
	if (parser->err)
		error_set(error, parser->err, "%s:%d: %s", path, parser->line, parser->cause.text);
	return parser->err;
}

int ini_file_read(const char *path, ini_visit_fn *visit, void *context, struct error *error)
{
	struct parser parser = { .visit = visit, .context = context };
	struct builder text = { 0 };
	int err = file_read(path, MAX_FILE_BYTES, &text, error);

	if (!err) {
		err = parse(path, (char *)text.data, text.length, &parser, error);
		explicit_bzero(text.data, text.length); /* it may be a keyring */
	}
	builder_free(&text);
	return err;
}
