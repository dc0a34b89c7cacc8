/* One log per process. Control characters are escaped, so a user's text cannot forge a line. */
#pragma once

#include "common/base/util.h"

enum log_level {
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARN,
	LOG_LEVEL_INFO,
	LOG_LEVEL_DEBUG
};

/* Set the sink before any thread starts. By default, errors go to standard error. */
extern _Atomic enum log_level log_threshold;
extern void (*log_sink)(enum log_level level, const char *line);

void log_write(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

#define LOG_AT(level, ...) ((level) <= log_threshold ? log_write(level, __VA_ARGS__) : (void)0)
#define log_error(...) LOG_AT(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warn(...) LOG_AT(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_info(...) LOG_AT(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) LOG_AT(LOG_LEVEL_DEBUG, __VA_ARGS__)

/* Copies text with control characters and backslashes escaped, cut to fit. Returns `to`. */
char *escape_text(char *to, size_t size, const void *text, size_t length);
