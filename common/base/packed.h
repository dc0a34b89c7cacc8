/*
 * The byte layout that librados programs exchange with methods and watchers: little-endian numbers,
 * strings behind a 32-bit length, and structs behind two version bytes and a length.
 */
#pragma once

#include "common/base/bytes.h"

/* `width` is in bytes, at most 8. */
void pack_number(struct builder *out, uint64_t number, size_t width);
void pack_string(struct builder *out, bytes_t string);
/* The first returns what the second takes, after the struct's members. */
size_t pack_struct_begin(struct builder *out);
void pack_struct_end(struct builder *out, size_t begun);

/* Reading past the end gives zeros and sets `failed` for good. */
struct unpacker {
	bytes_t rest;
	bool failed;
};

bytes_t unpack_bytes(struct unpacker *in, size_t length);
uint64_t unpack_number(struct unpacker *in, size_t width);
bytes_t unpack_string(struct unpacker *in);
/* Gives the members, which may go on past those that the reader knows. */
struct unpacker unpack_struct(struct unpacker *in);
