/*
 * An object is known everywhere by its key, whose bytes sort by pool, hash, namespace, locator,
 * name and snapshot. A PG is a range of hashes and so a range of keys, and any bytes are a cursor.
 *
 *	pool (4, big-endian) | hash (4) | namespace 0 | locator 0 | name 0 | snapshot (8)
 *
 * No key is a prefix of another.
 */
#pragma once

#include "common/base/ids.h"

enum {
	MAX_NAME_BYTES = 2048, /* a locator too */
	MAX_NAMESPACE_BYTES = 256,
	MAX_KEY_BYTES = 8 + MAX_NAMESPACE_BYTES + 2 * MAX_NAME_BYTES + 3 + 8,
	MAX_OBJECT_BYTES = 128 << 20,
	MAX_REQUEST_BYTES = 90 << 20, /* all that one request writes */
	MAX_XATTR_NAME_BYTES = 100,
	MAX_XATTR_TOTAL_BYTES = 16 << 20, /* of one object */
	MAX_OMAP_KEY_BYTES = 1 << 20,
};

/* The object itself, which sorts after its clones. */
#define SNAP_HEAD UINT64_C(0xfffffffffffffffe)

struct object_name {
	uint32_t pool;
	bytes_t nspace, locator, name; /* a locator equal to the name is the same as none */
	uint64_t snap;
};

/* Writes the key into `room`. Returns 0, -EINVAL (no name, or a NUL in it) or -ENAMETOOLONG. */
int object_key_build(const struct object_name *name, uint8_t room[MAX_KEY_BYTES], bytes_t *key);
/* Checks a key, its hash included. The parts borrow from it, and each is followed by a NUL. */
int object_key_parse(bytes_t key, struct object_name *name);

/* Any bytes as a key, for people: "object 'a' of pool 1". Long names are cut. */
struct shown_key {
	char text[512];
};
struct shown_key object_key_show(bytes_t key);

/* Of a valid key: its snapshot; and the key of the same object with another. */
uint64_t object_key_snap(bytes_t key);
bytes_t object_key_at(bytes_t key, uint64_t snap, uint8_t room[MAX_KEY_BYTES]);
/* Whether two keys differ in their snapshot at most. */
bool object_keys_are_kin(bytes_t a, bytes_t b);

/* The hash of a key, or of a cursor, whose missing bytes count as zero. */
uint32_t object_key_hash(bytes_t key);
uint32_t object_key_pool(bytes_t key);

/* Raising `pg_count` by one splits one PG in two, and leaves every other hash where it was. */
uint32_t pg_seed_of_hash(uint32_t hash, uint32_t pg_count);

/* The PG that has the objects of `pg` while there are only so many. It may be `pg` itself. */
pg_id_t pg_ancestor(pg_id_t pg, uint32_t pg_count);
/* Of the PGs that later split from `parent` as it is with so many, the one that follows `after`. */
pg_id_t pg_next_child(pg_id_t parent, uint32_t pg_count, pg_id_t after);

/* The keys of a PG are those from `start` up to, but without, `end`. Both are cursors. */
struct key_range {
	uint8_t start[8], end[8];
};
struct key_range pg_key_range(pg_id_t pg, uint32_t pg_count);
#define RANGE_START(range) bytes_of((range).start, sizeof((range).start))
#define RANGE_END(range) bytes_of((range).end, sizeof((range).end))
