#include "common/base/sealed.h"

#include <stdio.h>

#include "common/base/crc32c.h"
#include "common/base/packed.h"

enum {
	TITLE_SIZE = 80,
	MAX_FORMAT_DIGITS = 6
};

int sealed_encode(const struct sealed_kind *kind, const void *value, struct builder *out)
{
	struct builder encoded = { 0 };
	char title[TITLE_SIZE];
	int err = codec_encode(kind->codec, value, &encoded);

	builder_append(
		out, title,
		snprintf(title, sizeof(title), "tenure %s, format %u\n", kind->name, kind->format));
	pack_number(out, crc32c(0, encoded.data, encoded.length), sizeof(uint32_t));
	pack_string(out, builder_bytes(&encoded));
	builder_free(&encoded);
	return out->failed ? -ENOMEM : err;
}

/* Returns 0 unless it is digits and the end of the line. */
static unsigned take_format(struct unpacker *in)
{
	unsigned format = 0;

	for (int digits = 0; digits <= MAX_FORMAT_DIGITS; digits++) {
		uint64_t next = unpack_number(in, 1);

		if (next < '0' || next > '9')
			return next == '\n' ? format : 0;
		format = 10 * format + (unsigned)(next - '0');
	}
	return 0;
}

int sealed_decode(const struct sealed_kind *kind, const char *path, bytes_t in, struct arena *arena,
		  void *value, struct error *error)
{
	struct unpacker reader = { .rest = in };
	char title[TITLE_SIZE];

	snprintf(title, sizeof(title), "tenure %s, format ", kind->name);
	bool titled = bytes_equal(unpack_bytes(&reader, strlen(title)), bytes_of_string(title));
	unsigned format = titled ? take_format(&reader) : 0;

	if (format > kind->format)
		return error_set(error, -EPROTONOSUPPORT,
				 "%s has format %u, from a newer version of Tenure; this one reads "
				 "format %u",
				 path, format, kind->format);
	if (format != kind->format)
		return error_set(error, -EBADMSG, "%s does not begin as a %s does", path,
				 kind->name);
	uint64_t checksum = unpack_number(&reader, sizeof(uint32_t));
	bytes_t encoded = unpack_string(&reader);

	if (reader.failed)
		return error_set(error, -EBADMSG, "%s is cut short", path);
	if (checksum != crc32c(0, encoded.data, encoded.length))
		return error_set(error, -EBADMSG, "%s has a wrong checksum", path);
	int err = codec_decode(kind->codec, encoded, arena, value);

	return err ? error_set_errno(error, err, "cannot decode %s", path) : 0;
}
