/* The syntax that configuration files and keyrings share. See doc/configuration.md. */
#pragma once

#include "common/base/error.h"

/* Sees one setting, without quotes or comment. To refuse it, returns an error with its cause. */
typedef int ini_visit_fn(void *context, const char *section, const char *name, const char *value,
			 struct error *error);

/* Stops at the first error, whose text then starts with the file and the line. */
int ini_file_read(const char *path, ini_visit_fn *visit, void *context, struct error *error);
