#include "common/base/packed.h"

#include <endian.h>

enum {
	STRUCT_VERSION = 1
};

void pack_number(struct builder *out, uint64_t number, size_t width)
{
	uint64_t little = htole64(number);

	builder_append(out, &little, width);
}

void pack_string(struct builder *out, bytes_t string)
{
	pack_number(out, string.length, 4);
	builder_append(out, string.data, string.length);
}

size_t pack_struct_begin(struct builder *out)
{
	pack_number(out, STRUCT_VERSION, 1);
	pack_number(out, STRUCT_VERSION, 1); /* the oldest reader that understands it */
	pack_number(out, 0, 4);
	return out->length;
}

void pack_struct_end(struct builder *out, size_t begun)
{
	uint32_t length = htole32(out->length - begun);

	if (!out->failed)
		memcpy(out->data + begun - sizeof(length), &length, sizeof(length));
}

bytes_t unpack_bytes(struct unpacker *in, size_t length)
{
	bytes_t taken = bytes_of(in->rest.data, length);

	in->failed |= length > in->rest.length;
	if (in->failed || !length)
		return (bytes_t){ 0 };
	in->rest = bytes_of(taken.data + length, in->rest.length - length);
	return taken;
}

uint64_t unpack_number(struct unpacker *in, size_t width)
{
	uint64_t little = 0;

	bytes_copy(&little, unpack_bytes(in, width));
	return le64toh(little);
}

bytes_t unpack_string(struct unpacker *in)
{
	return unpack_bytes(in, unpack_number(in, 4));
}

struct unpacker unpack_struct(struct unpacker *in)
{
	unpack_number(in, 1);

	bool is_too_new = unpack_number(in, 1) > STRUCT_VERSION;
	bytes_t members = unpack_string(in);

	in->failed |= is_too_new;
	return (struct unpacker){ members, in->failed };
}
