/*
 * A value as a file holds it: the line "tenure KIND, format N", the length and CRC32C of the rest,
 * and then the encoded value. Whatever follows that is padding.
 */
#pragma once

#include "common/base/codec.h"
#include "common/base/error.h"

struct sealed_kind {
	const char *name;
	unsigned format;
	const struct codec *codec;
};

/* Appends to `out`. Returns 0 or -ENOMEM. */
int sealed_encode(const struct sealed_kind *kind, const void *value, struct builder *out);
/*
 * Returns -EPROTONOSUPPORT for a newer format and -EBADMSG for anything else that it cannot read,
 * with an error that begins with `path`. The value borrows from `in` and `arena`.
 */
int sealed_decode(const struct sealed_kind *kind, const char *path, bytes_t in, struct arena *arena,
		  void *value, struct error *error);
