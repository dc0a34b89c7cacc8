#include "common/base/log.h"

#include <stdarg.h>
#include <stdio.h>

static void to_standard_error(UNUSED enum log_level level, const char *line)
{
	fprintf(stderr, "tenure: %s\n", line);
}

_Atomic enum log_level log_threshold = LOG_LEVEL_ERROR;
void (*log_sink)(enum log_level level, const char *line) = to_standard_error;

/* U+0080 to U+009F, which some terminals obey as they do escape sequences. */
static bool starts_c1_control(const uint8_t *at, const uint8_t *end)
{
	return end - at >= 2 && at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f;
}

static char *escape(char *to, size_t size, const uint8_t *text, size_t length, bool backslashes)
{
	size_t used = 0;

	for (size_t i = 0; i < length; i++) {
		uint8_t c = text[i];
		bool control = c < ' ' || c == 0x7f || starts_c1_control(text + i, text + length) ||
			       (i && starts_c1_control(text + i - 1, text + length));
		size_t width = control ? 4 : 1 + (backslashes && c == '\\');

		if (used + width >= size)
			break;
		if (control)
			snprintf(to + used, size - used, "\\x%02x", c);
		else
			memset(to + used, c, width);
		used += width;
	}
	to[used] = '\0';
	return to;
}

char *escape_text(char *to, size_t size, const void *text, size_t length)
{
	return escape(to, size, text, length, true);
}

void log_write(enum log_level level, const char *format, ...)
{
	char raw[2048], line[4096];
	va_list args;

	va_start(args, format);
	vsnprintf(raw, sizeof(raw), format, args);
	va_end(args);
	log_sink(level, escape(line, sizeof(line), (uint8_t *)raw, strlen(raw), false));
}
