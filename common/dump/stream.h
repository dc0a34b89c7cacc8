/*
 * The format of a pool's dump: a line that names it with its version, then frames.
 *
 *	length (4, little-endian) | its checksum (4) | a dump_piece | its checksum (4)
 *
 * Each checksum is the CRC32C of every length and piece so far, so order and gaps show too. The
 * last frame has the length 0.
 */
#pragma once

#include <stdio.h>

#include "common/base/codec.h"
#include "common/base/error.h"

/* Marks an object that is being written in several steps. Its value names the writer. */
#define UNFINISHED_XATTR "tenure.unfinished"

enum {
	PIECE_BYTES = 4 << 20, /* of data, and about as much of omap */
	MAX_FRAME_BYTES = 128 << 20
};

#define DUMP_ENTRY_FIELDS(F, T) \
	F(T, bytes, key)        \
	F(T, bytes, value)
CODEC_STRUCT(dump_entry, DUMP_ENTRY_FIELDS);

/* Part of an object. A small one is a single piece, which is both first and last. */
#define DUMP_PIECE_FIELDS(F, T)                                                            \
	F(T, bytes, nspace)                                                                \
	F(T, bytes, locator)                                                               \
	F(T, bytes, name)                                                                  \
	F(T, flag, first) /* voids earlier pieces: the object changed while it was read */ \
	F(T, flag, last)                                                                   \
	F(T, flag, gone) /* it was removed while it was read */                            \
	F(T, int64, mtime)                                                                 \
	F(T, uint64, offset)                                                               \
	F(T, bytes, data)                                                                  \
	F(T, dump_entry_list, omap)                                                        \
	F(T, dump_entry_list, xattrs) /* in the last piece */
CODEC_STRUCT(dump_piece, DUMP_PIECE_FIELDS);

struct stream {
	FILE *file;
	const char *path;    /* of the file that it created, or NULL */
	struct error *error; /* has the cause of any failure */
	uint32_t checksum;
	uint64_t offset;
	struct builder frame;
};

/* Each returns 0 or a negative errno. */

/* Makes a private file, or takes standard output for "-". It never replaces one. */
int stream_create(struct stream *stream, const char *path, struct error *error);
int stream_write(struct stream *stream, const dump_piece_t *piece);
/* Ends the dump durably; or after an error, which it returns, removes the file. */
int stream_finish(struct stream *stream, int err);

int stream_read_start(struct stream *stream);
/* Returns 1 at the end. The piece lives until the next call. */
int stream_read(struct stream *stream, struct arena *arena, dump_piece_t *piece);

struct dump_totals {
	uint64_t objects, bytes, omap_keys;
};

/* One line on standard error. */
void dump_print_totals(const char *verb, const struct dump_totals *totals);
