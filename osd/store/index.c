#include "osd/store/index.h"

#include <endian.h>

#include "osd/store/scratch.h"

enum {
	/* A range with more keys gets a range deletion, which slows later scans. */
	MAX_SINGLE_DELETES = 256
};

struct prefix index_table(enum index_table table)
{
	return (struct prefix){ { (uint8_t)table }, 1 };
}

struct prefix index_section(enum index_table table, uint64_t number)
{
	struct prefix prefix = { { (uint8_t)table }, sizeof(prefix.data) };

	number = htobe64(number);
	memcpy(prefix.data + 1, &number, sizeof(number));
	return prefix;
}

bool index_key_number(bytes_t key, uint64_t *number)
{
	if (key.length != sizeof(*number))
		return false;
	memcpy(number, key.data, sizeof(*number));
	*number = be64toh(*number);
	return true;
}

void index_destroy(struct index *index)
{
	kv_batch_free(&index->batch);
	builder_free(&index->key);
	builder_free(&index->end);
	builder_free(&index->value);
	arena_free(index->arena);
}

static bytes_t join(struct builder *room, struct prefix prefix, bytes_t key)
{
	scratch_reset(room);
	scratch_append(room, bytes_of(prefix.data, prefix.length));
	scratch_append(room, key);
	return builder_bytes(room);
}

static bytes_t range_end(struct index *index, struct prefix prefix, bytes_t end)
{
	while (!end.length && !++prefix.data[prefix.length - 1])
		prefix.length--;
	return join(&index->end, prefix, end);
}

/* What follows the table's letter in the key of a block map. */
static bytes_t map_key(struct index *index, bytes_t object, uint32_t chunk)
{
	uint16_t number = htobe16(chunk);

	scratch_reset(&index->end);
	scratch_append(&index->end, object);
	scratch_append(&index->end, bytes_of(&number, sizeof(number)));
	return builder_bytes(&index->end);
}

/* Reading */

static bool keep_value(void *room, UNUSED bytes_t key, bytes_t value)
{
	scratch_append(room, value);
	return true;
}

int index_get(struct index *index, struct prefix prefix, bytes_t key, bytes_t *value)
{
	struct kv_read read = { index->snapshot, index->cached_only, keep_value, &index->value };

	scratch_reset(&index->value);

	int err = kv_get(index->kv, &read, join(&index->key, prefix, key));

	*value = builder_bytes(&index->value);
	return err;
}

int index_decode(struct index *index, const struct codec *codec, bytes_t in, void *value)
{
	if (!index->arena)
		index->arena = must(arena_new());
	arena_clear(index->arena);
	return codec_decode(codec, in, index->arena, value);
}

int index_get_record(struct index *index, struct prefix prefix, bytes_t key,
		     const struct codec *codec, void *record)
{
	bytes_t value;
	int err = index_get(index, prefix, key, &value);

	return err ? err : index_decode(index, codec, value, record);
}

int index_get_map(struct index *index, bytes_t object, uint32_t chunk, struct block_map *map)
{
	object_record_t record = { 0 };
	int err = chunk ? index_get(index, index_table(TABLE_BLOCK_MAPS),
				    map_key(index, object, chunk), &record.first_map)
			: index_get_record(index, index_table(TABLE_OBJECTS), object,
					   &object_record_codec, &record);
	bytes_t stored = record.first_map;

	memset(map, 0, sizeof(*map));
	if (err)
		return err == -ENOENT ? 0 : err;
	if (!block_map_is_valid(stored))
		return -EBADMSG;
	bytes_copy(map, stored);
	return 0;
}

struct scan {
	uint32_t prefix_length;
	kv_visit_fn *visit;
	void *context;
};

static bool strip_prefix(void *context, bytes_t key, bytes_t value)
{
	struct scan *scan = context;
	bytes_t prefix;

	return !scratch_take(&key, scan->prefix_length, &prefix) ||
	       scan->visit(scan->context, key, value);
}

int index_scan(struct index *index, struct prefix prefix, bytes_t start, bytes_t end,
	       kv_visit_fn *visit, void *context)
{
	struct scan scan = { prefix.length, visit, context };
	struct kv_read read = { index->snapshot, index->cached_only, strip_prefix, &scan };
	struct index bounds = { 0 }; /* apart, since the visitor may use the index */
	int err = 0;

	if (!end.length || bytes_compare(start, end) < 0)
		err = kv_scan(index->kv, &read, join(&bounds.key, prefix, start),
			      range_end(&bounds, prefix, end));
	index_destroy(&bounds);
	return err;
}

/* Writing */

void index_put(struct index *index, struct prefix prefix, bytes_t key, bytes_t value)
{
	kv_batch_put(&index->batch, join(&index->key, prefix, key), value);
}

void index_put_record(struct index *index, struct prefix prefix, bytes_t key,
		      const struct codec *codec, const void *record)
{
	scratch_reset(&index->value);
	must_succeed(codec_encode(codec, record, &index->value));
	index_put(index, prefix, key, builder_bytes(&index->value));
}

bytes_t block_map_bytes(const struct block_map *map)
{
	size_t count = CHUNK_BLOCKS;

	while (count && map->blocks[count - 1].address == ADDRESS_HOLE)
		count--;
	return bytes_of(map, count * sizeof(struct block_ref));
}

void index_put_map(struct index *index, bytes_t object, uint32_t chunk, const struct block_map *map)
{
	bytes_t key = map_key(index, object, chunk), value = block_map_bytes(map);

	if (value.length)
		index_put(index, index_table(TABLE_BLOCK_MAPS), key, value);
	else
		index_delete(index, index_table(TABLE_BLOCK_MAPS), key);
}

void index_delete(struct index *index, struct prefix prefix, bytes_t key)
{
	kv_batch_delete(&index->batch, join(&index->key, prefix, key));
}

struct deletion {
	struct index *index;
	struct prefix prefix;
	bytes_t end;
	uint32_t count;
};

static bool delete_key(void *context, bytes_t key, UNUSED bytes_t value)
{
	struct deletion *deletion = context;
	struct index *index = deletion->index;

	if (deletion->count++ < MAX_SINGLE_DELETES) {
		index_delete(index, deletion->prefix, key);
		return true;
	}
	kv_batch_delete_range(&index->batch, join(&index->key, deletion->prefix, key),
			      range_end(index, deletion->prefix, deletion->end));
	return false;
}

int index_delete_range(struct index *index, struct prefix prefix, bytes_t start, bytes_t end)
{
	struct deletion deletion = { index, prefix, end, 0 };

	return index_scan(index, prefix, start, end, delete_key, &deletion);
}

int index_put_overlay(struct index *index, struct prefix prefix, const struct overlay *overlay)
{
	for (const struct overlay_entry *gap = overlay_first(&overlay->gaps); gap;
	     gap = overlay_next(gap)) {
		int err = index_delete_range(index, prefix, gap->key, gap->value);

		if (err)
			return err;
	}
	for (const struct overlay_entry *entry = overlay_first(&overlay->entries); entry;
	     entry = overlay_next(entry)) {
		if (entry->removed)
			index_delete(index, prefix, entry->key);
		else
			index_put(index, prefix, entry->key, entry->value);
	}
	return 0;
}
