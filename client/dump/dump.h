/* A whole pool to and from a stream, in bounded memory. The path "-" is standard output or input.
 */
#pragma once

#include <rados/librados.h>

#include "common/dump/stream.h"

/* Each object as of one version. Never replaces a file, and leaves none after a failure. */
int dump_pool(rados_ioctx_t io, const char *path, struct dump_totals *totals, struct error *error);
/* Replaces the objects that the dump has, and leaves the others. */
int restore_pool(rados_ioctx_t io, const char *path, struct dump_totals *totals,
		 struct error *error);
