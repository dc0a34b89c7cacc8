#include "common/base/error.h"

#include <stdarg.h>
#include <stdio.h>

int error_set(struct error *error, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (error)
		vsnprintf(error->text, sizeof(error->text), format, args);
	va_end(args);
	return code;
}

int error_set_errno(struct error *error, int code, const char *format, ...)
{
	/* A long subject is cut, so that the cause always fits. */
	char subject[sizeof(error->text) - 64], cause[60];
	va_list args;

	va_start(args, format);
	vsnprintf(subject, sizeof(subject), format, args);
	va_end(args);
	return error_set(error, code, "%s: %s", subject, strerror_r(-code, cause, sizeof(cause)));
}
