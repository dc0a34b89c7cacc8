/* The names of things in a cluster. */
#pragma once

#include "common/base/codec.h"

/* Numbers the OSDMaps from 1. Zero is never. */
typedef uint32_t epoch_t;
CODEC_TYPE(epoch, .kind = CODEC_KIND_UNSIGNED);

typedef int32_t osd_id_t;
CODEC_TYPE(osd_id, .kind = CODEC_KIND_SIGNED);
enum {
	NO_OSD = -1,
	MAX_OSDS = 16384,
	MAX_POOL_SIZE = 8,
	MAX_MONS = 7
};

/* Names a cluster (its fsid), or one boot of a kernel. */
CODEC_FIXED(guid, 16);
enum {
	GUID_TEXT_SIZE = 37
};
char *guid_format(const guid_t *guid, char text[GUID_TEXT_SIZE]);
int guid_parse(const char *text, guid_t *guid);

typedef struct secret {
	uint8_t data[32];
} secret_t;
CODEC_TYPE(secret, .kind = CODEC_KIND_FIXED, .hidden = true);

/* One life of an OSD in the map. */
#define INCARNATION_FIELDS(F, T) \
	F(T, osd_id, osd)        \
	F(T, epoch, up_from)
CODEC_STRUCT(incarnation, INCARNATION_FIELDS);

#define PG_ID_FIELDS(F, T) \
	F(T, uint32, pool) \
	F(T, uint32, seed)
CODEC_STRUCT(pg_id, PG_ID_FIELDS);
#define PG_FORMAT "%" PRIu32 ".%" PRIx32
#define PG_ARG(id) (id).pool, (id).seed

static inline bool pg_id_equal(pg_id_t a, pg_id_t b)
{
	return a.pool == b.pool && a.seed == b.seed;
}

/* A position in a PG's log. The counter is the version that programs see. Zero is none. */
#define EVERSION_FIELDS(F, T) \
	F(T, epoch, epoch)    \
	F(T, uint64, counter)
CODEC_STRUCT(eversion, EVERSION_FIELDS);
#define EVERSION_FORMAT "%" PRIu32 "'%" PRIu64
#define EVERSION_ARG(v) (v).epoch, (v).counter

static inline int eversion_compare(eversion_t a, eversion_t b)
{
	if (a.epoch != b.epoch)
		return a.epoch < b.epoch ? -1 : 1;
	return (a.counter > b.counter) - (a.counter < b.counter);
}

static inline bool eversion_equal(eversion_t a, eversion_t b)
{
	return eversion_compare(a, b) == 0;
}

/* Names a request over all of its resends. */
#define REQUEST_ID_FIELDS(F, T) \
	F(T, uint64, client)    \
	F(T, uint64, tid)
CODEC_STRUCT(request_id, REQUEST_ID_FIELDS);

/* Where an OSD's exclusive lock is, for another process on the same kernel to query. */
#define LOCK_SITE_FIELDS(F, T) \
	F(T, guid, boot_id)    \
	F(T, uint64, device)   \
	F(T, uint64, inode)    \
	F(T, bytes, path)
CODEC_STRUCT(lock_site, LOCK_SITE_FIELDS);
