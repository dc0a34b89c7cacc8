/* Functions return 0 or a negative errno. Where a person needs the cause, they fill one of these.
 */
#pragma once

#include "common/base/util.h"

struct error {
	char text[512];
};

/* Both return `code`, and accept a NULL error. The second appends ": " and the errno's text. */
int error_set(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);
int error_set_errno(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);
