/* The tables of the key-value store: their keys, and reading and writing their values. */
#pragma once

#include "common/io/kv.h"
#include "osd/store/format.h"
#include "osd/store/overlay.h"

/* What the keys of a table start with, or those of one PG, omap or page in it. */
struct prefix {
	uint8_t data[9];
	uint32_t length;
};

struct prefix index_table(enum index_table table);
struct prefix index_section(enum index_table table, uint64_t number);
/* The number that a key of eight bytes holds. */
bool index_key_number(bytes_t key, uint64_t *number);

#define NO_KEY ((bytes_t){ 0 })

/* One thread's access to the index. It starts zeroed but for the first three members. */
struct index {
	struct kv *kv;
	const struct kv_snapshot *snapshot;
	bool cached_only; /* reads fail with -EWOULDBLOCK where they would wait for the disk */
	struct kv_batch batch;
	struct builder key, end, value;
	struct arena *arena;
};

void index_destroy(struct index *index);

/* Values last until the next call. These return -ENOENT, or -EBADMSG for a malformed value. */
int index_get(struct index *index, struct prefix prefix, bytes_t key, bytes_t *value);
int index_decode(struct index *index, const struct codec *codec, bytes_t in, void *value);
int index_get_record(struct index *index, struct prefix prefix, bytes_t key,
		     const struct codec *codec, void *record);
/* A map that is not there is all holes. */
int index_get_map(struct index *index, bytes_t object, uint32_t chunk, struct block_map *map);
/* Visits keys without their prefix. An empty end is no limit. */
int index_scan(struct index *index, struct prefix prefix, bytes_t start, bytes_t end,
	       kv_visit_fn *visit, void *context);

/* These add to the batch, which reads do not see. */
void index_put(struct index *index, struct prefix prefix, bytes_t key, bytes_t value);
void index_put_record(struct index *index, struct prefix prefix, bytes_t key,
		      const struct codec *codec, const void *record);
/* Not for the first chunk, whose map is part of the object's record. */
void index_put_map(struct index *index, bytes_t object, uint32_t chunk,
		   const struct block_map *map);
void index_delete(struct index *index, struct prefix prefix, bytes_t key);
int index_delete_range(struct index *index, struct prefix prefix, bytes_t start, bytes_t end);
int index_put_overlay(struct index *index, struct prefix prefix, const struct overlay *overlay);

/* The stored form of a map. */
bytes_t block_map_bytes(const struct block_map *map);
