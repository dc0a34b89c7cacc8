/* What the store keeps on disk. doc/internals/store.md describes it. */
#pragma once

#include "common/base/buf.h"
#include "common/base/object_key.h"
#include "common/msg/mutation.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "stored structs are little-endian");

enum {
	STORE_FORMAT_VERSION = 1,
	SUPERBLOCKS = 2,
	JOURNAL_OFFSET = SUPERBLOCKS * BLOCK_BYTES,
	CHUNK_BLOCKS = 64, /* a chunk is the part of an object that one block map describes */
	CHUNK_BYTES = CHUNK_BLOCKS * BLOCK_BYTES,
	MAX_CHUNKS = MAX_OBJECT_BYTES / CHUNK_BYTES,
	BITMAP_PAGE_BYTES = 1024,
	BITMAP_PAGE_BLOCKS = 8 * BITMAP_PAGE_BYTES,
};

/* The `block` file */

#define SUPERBLOCK_FIELDS(F, T)  \
	F(T, guid, fsid)         \
	F(T, osd_id, osd)        \
	F(T, uint64, id)         \
	F(T, uint64, salt)       \
	F(T, uint64, size_bytes) \
	F(T, uint64, journal_bytes)
CODEC_STRUCT(superblock, SUPERBLOCK_FIELDS);

/* Starts a block of the ring, and its records follow. No client knows the salt to forge one. */
struct batch_header {
	uint64_t salt, sequence;
	uint64_t checkpoints; /* that the index had durably, so an index with fewer has lost some */
	uint32_t length, records_checksum;
	uint32_t previous; /* the `checksum` of the batch before */
	uint32_t checksum; /* of the members above */
};

/* Where the next batch goes. The offset counts through the laps of the ring. */
#define JOURNAL_POSITION_FIELDS(F, T) \
	F(T, uint64, offset)          \
	F(T, uint64, sequence)        \
	F(T, uint32, previous)
CODEC_STRUCT(journal_position, JOURNAL_POSITION_FIELDS);

/* Whole blocks of a change's data, from byte `position` on, that went straight to the disk. */
#define PLACEMENT_FIELDS(F, T) \
	F(T, uint32, position) \
	F(T, uint64, address)  \
	F(T, bytes, checksums)
CODEC_STRUCT(placement, PLACEMENT_FIELDS);

enum journal_record_kind {
	RECORD_CHANGE, /* `key`, `change`, `placements`, and the rest of the data in `value` */
	RECORD_PG_CREATE,
	RECORD_PG_REMOVE,
	RECORD_LOG_APPEND, /* `counter` and `value` */
	RECORD_LOG_TRIM,   /* `counter` */
	RECORD_LOG_REWIND, /* `counter` */
	RECORD_PUT,	   /* `key` and `value` */
	RECORD_REMOVE,	   /* `key` */
	RECORD_PG_USAGE,   /* a pg_record in `value` */
	RECORD_RUN,	   /* `counter`, and no PG */
	RECORD_KINDS,
};

#define JOURNAL_RECORD_FIELDS(F, T) \
	F(T, uint8, kind)           \
	F(T, uint64, pg)            \
	F(T, uint64, counter)       \
	F(T, bytes, key)            \
	F(T, bytes, value)          \
	F(T, object_change, change) \
	F(T, placement_list, placements)
CODEC_STRUCT(journal_record, JOURNAL_RECORD_FIELDS);

/* The index. A key starts with one of these, and its numbers are big-endian. */

enum index_table {
	TABLE_BITMAP = 'A', /* page number -> a bit for each block in use, then for each shared */
	TABLE_BLOCK_MAPS = 'B', /* object key, chunk number -> block_ref[] */
	TABLE_CHECKPOINT = 'C', /* -> checkpoint_record */
	TABLE_LOGS = 'L',	/* PG, last counter -> (counter, framed entry)[] */
	TABLE_OMAPS = 'M',	/* omap number, key -> value */
	TABLE_OBJECTS = 'O',	/* object key -> object_record */
	TABLE_PGS = 'P',	/* PG -> pg_record */
	TABLE_RECORDS = 'R',	/* PG, key -> value */
	TABLE_SHARES = 'S',	/* address -> how many more than two maps name it */
};

static inline bool bitmap_page_is_valid(bytes_t page)
{
	return page.length == BITMAP_PAGE_BYTES || page.length == 2 * BITMAP_PAGE_BYTES;
}

#define CHECKPOINT_RECORD_FIELDS(F, T)                \
	F(T, uint64, store_id)                        \
	F(T, journal_position, journal)               \
	F(T, uint64, last_omap)                       \
	F(T, uint64, frontier)                        \
	F(T, uint64, checkpoints) /* with this one */ \
	F(T, uint64, runs)
CODEC_STRUCT(checkpoint_record, CHECKPOINT_RECORD_FIELDS);

/* The map of the first chunk is here, so that a small object is one key. */
#define OBJECT_RECORD_FIELDS(F, T) \
	F(T, eversion, version)    \
	F(T, uint64, mtime_ns)     \
	F(T, uint32, size)         \
	F(T, uint64, omap)         \
	F(T, bytes, chunks)        \
	F(T, bytes, first_map)     \
	F(T, bytes, xattrs)        \
	F(T, uint64, omap_bytes)
CODEC_STRUCT(object_record, OBJECT_RECORD_FIELDS);

/* With an `end`, the counts are an estimate for the keys in that range, and may even be negative.
 */
#define PG_RECORD_FIELDS(F, T) \
	F(T, uint64, objects)  \
	F(T, uint64, bytes)    \
	F(T, uint64, start)    \
	F(T, uint64, end)
CODEC_STRUCT(pg_record, PG_RECORD_FIELDS);

/* An address counts blocks from the start of the file, so no data has these two. */
enum {
	ADDRESS_HOLE,
	ADDRESS_DAMAGED, /* written in part when the rest was unreadable, or lost on every OSD */
};

/* The top 16 bits of an address are zero: they are kept for flags. */
struct __attribute__((packed)) block_ref {
	uint64_t address;
	uint32_t checksum;
};

/* Stored without the holes at its end. */
struct block_map {
	struct block_ref blocks[CHUNK_BLOCKS];
};

static inline bool block_map_is_valid(bytes_t stored)
{
	return stored.length <= sizeof(struct block_map) &&
	       stored.length % sizeof(struct block_ref) == 0;
}
