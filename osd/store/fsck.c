/* Checks a store that is being inspected: its index, and the one layer that replay made. */
#include <endian.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/base/crc32c.h"
#include "osd/store/internal.h"
#include "osd/store/superblock.h"
#include "osd/store/usage.h"

struct fsck {
	struct store *store;
	struct index *index;
	struct index lookup; /* for use inside a scan, whose value `index` has decoded */
	bool reads_data;
	struct buf *blocks;
	struct store_census census;
	pg_record_t counted;	    /* by the PGs */
	struct usage named, marked; /* each block's users: by the block maps, and by the bitmap */
	bool has_estimates;	    /* some PG has yet to be counted after a split */
	uint64_t named_end;
	uint64_list_t omaps;
	uint64_t last_orphan; /* so that one omap or PG is one finding */
};

PRINTF_LIKE(2, 3) static void find(struct fsck *fsck, const char *format, ...)
{
	char text[2 * sizeof(struct error)];
	va_list arguments;

	va_start(arguments, format);
	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): va_start is just above */
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	fsck->store->config.damaged(fsck->store->config.owner, text);
}

#define FIND_IN(fsck, key, format, ...) \
	find(fsck, "%s: " format, object_key_show(key).text, ##__VA_ARGS__)

static void scan(struct fsck *fsck, enum index_table table, kv_visit_fn *visit)
{
	int err = index_scan(fsck->index, index_table(table), NO_KEY, NO_KEY, visit, fsck);

	if (err)
		find(fsck, "table '%c' of the index cannot be read to its end: %s", table,
		     strerrordesc_np(-err));
}

/* Data */

static bool is_in_data_area(const struct fsck *fsck, uint64_t address)
{
	const struct allocator *allocator = &fsck->store->space.allocator;

	return address >= allocator->first && address < allocator->end;
}

/* Adjacent blocks are read at once, and one by one if that fails. */
static int count_bad_blocks(struct fsck *fsck, const struct block_map *map, int *first_bad)
{
	int bad = 0, read_end = 0, singly_until = 0;

	for (int i = 0; i < CHUNK_BLOCKS; i++) {
		uint64_t address = map->blocks[i].address;
		uint8_t *data = fsck->blocks->data + (size_t)i * BLOCK_BYTES;
		int err = 0;

		if (!is_in_data_area(fsck, address))
			continue;
		if (i >= read_end) {
			read_end = i + 1;
			while (i >= singly_until && read_end < CHUNK_BLOCKS &&
			       map->blocks[read_end].address == address + read_end - i &&
			       is_in_data_area(fsck, address + read_end - i))
				read_end++;
			err = disk_transfer(fsck->store->file, IO_READ, address * BLOCK_BYTES, data,
					    (size_t)(read_end - i) * BLOCK_BYTES);
		}
		if (err && read_end > i + 1) {
			singly_until = read_end;
			read_end = i--;
		} else if ((err || crc32c(0, data, BLOCK_BYTES) != map->blocks[i].checksum) &&
			   !bad++) {
			*first_bad = i;
		}
	}
	return bad;
}

static void check_data(struct fsck *fsck, bytes_t key, uint32_t chunk, const struct block_map *map)
{
	int first = 0, bad = fsck->reads_data ? count_bad_blocks(fsck, map, &first) : 0;

	if (bad)
		FIND_IN(fsck, key,
			"blocks that are unreadable or fail their checksum: %d, from byte %" PRIu32
			" (byte %" PRIu64 " of `block`)",
			bad, chunk * CHUNK_BYTES + first * BLOCK_BYTES,
			map->blocks[first].address * BLOCK_BYTES);
	for (int i = 0; i < CHUNK_BLOCKS && fsck->reads_data; i++)
		if (map->blocks[i].address == ADDRESS_DAMAGED)
			FIND_IN(fsck, key, "the block at byte %" PRIu32 " is marked as lost",
				chunk * CHUNK_BYTES + i * BLOCK_BYTES);
}

/* Whether the journal has replaced all of a block, as a repair does. */
static bool is_superseded(const struct delta *delta, uint32_t start)
{
	uint64_t at = start, end = MIN(start + BLOCK_BYTES, delta->state.size);

	for (const struct range *range = ranges_from(&delta->extents, at);
	     range && range->start <= at && at < end; range = ranges_next(range))
		at = range->end;
	return delta->origin || at >= end;
}

static void check_placed_extent(struct fsck *fsck, bytes_t key, const struct range *range)
{
	for (uint32_t at = range->start - range->start % BLOCK_BYTES; at < range->end;) {
		struct block_map map = { 0 };
		uint32_t chunk = at / CHUNK_BYTES;

		for (; at < range->end && at / CHUNK_BYTES == chunk; at += BLOCK_BYTES)
			map.blocks[at % CHUNK_BYTES / BLOCK_BYTES] =
				extent_block(extent_of(range), at);
		check_data(fsck, key, chunk, &map);
	}
}

static void check_journalled_data(struct fsck *fsck)
{
	for (const struct overlay_entry *entry =
		     overlay_first(&layer_objects(open_layer(fsck->store))->entries);
	     entry; entry = overlay_next(entry))
		for (const struct range *range = ranges_from(&delta_of(entry)->extents, 0); range;
		     range = ranges_next(range))
			if (extent_of(range)->kind == EXTENT_PLACED)
				check_placed_extent(fsck, entry->key, range);
}

/* Objects */

static void count_block(struct fsck *fsck, bytes_t key, const object_record_t *record,
			uint32_t offset, uint64_t address)
{
	uint32_t chunk = offset / CHUNK_BYTES;

	if (offset >= record->size || chunk / 8 >= record->chunks.length ||
	    isclr(record->chunks.data, chunk))
		FIND_IN(fsck, key,
			"it has a block at byte %" PRIu32 ", where it should have no data", offset);
	if (is_in_data_area(fsck, address)) {
		usage_add(&fsck->named, address);
		fsck->named_end = MAX(fsck->named_end, address + 1);
	} else if (address != ADDRESS_DAMAGED) {
		FIND_IN(fsck, key, "its block at byte %" PRIu32 " is outside the data area",
			offset);
	}
}

static void check_chunk(struct fsck *fsck, bytes_t key, const object_record_t *record,
			uint32_t chunk)
{
	const struct delta *delta =
		delta_of(overlay_find(layer_objects(open_layer(fsck->store)), key));
	struct block_map map;

	if (index_get_map(&fsck->lookup, key, chunk, &map)) {
		FIND_IN(fsck, key, "its block map at byte %" PRIu32 " is damaged",
			chunk * CHUNK_BYTES);
		return;
	}
	for (int i = 0; i < CHUNK_BLOCKS; i++) {
		uint32_t offset = chunk * CHUNK_BYTES + i * BLOCK_BYTES;

		if (map.blocks[i].address != ADDRESS_HOLE)
			count_block(fsck, key, record, offset, map.blocks[i].address);
		if (delta && is_superseded(delta, offset))
			map.blocks[i].address = ADDRESS_HOLE;
	}
	check_data(fsck, key, chunk, &map);
}

static bool are_xattrs(bytes_t rest)
{
	bytes_t name, value, previous = { 0 };

	for (bool first = true; rest.length; first = false, previous = name)
		if (!frame_take(&rest, &name) || !frame_take(&rest, &value) ||
		    (!first && bytes_compare(previous, name) >= 0))
			return false;
	return true;
}

static bool check_object(void *context, bytes_t key, bytes_t value)
{
	struct fsck *fsck = context;
	object_record_t record;

	fsck->census.objects++;
	if (index_decode(fsck->index, &object_record_codec, value, &record) ||
	    record.size > MAX_OBJECT_BYTES || record.chunks.length > MAX_CHUNKS / 8) {
		FIND_IN(fsck, key, "its record is damaged");
		return true;
	}
	fsck->census.bytes += record.size;
	if (!are_xattrs(record.xattrs))
		FIND_IN(fsck, key, "its xattrs are damaged");
	if (record.omap > fsck->store->last_omap)
		FIND_IN(fsck, key, "its omap has a number that is yet to be given out");
	if (record.omap)
		APPEND(fsck->omaps, record.omap);
	for (uint32_t chunk = 0; !chunk || chunk * CHUNK_BYTES < record.size; chunk++)
		check_chunk(fsck, key, &record, chunk);
	return true;
}

static bool check_map_owner(void *context, bytes_t key, UNUSED bytes_t value)
{
	struct fsck *fsck = context;
	object_record_t record = { 0 };
	bytes_t object = { 0 };
	uint16_t chunk = 0;

	if (scratch_take(&key, key.length - sizeof(chunk), &object))
		bytes_copy(&chunk, key);
	if (!chunk ||
	    index_get_record(&fsck->lookup, index_table(TABLE_OBJECTS), object,
			     &object_record_codec, &record) ||
	    (uint64_t)be16toh(chunk) * CHUNK_BYTES >= record.size)
		FIND_IN(fsck, object, "block map %u is left over", be16toh(chunk));
	return true;
}

/* Omaps and PGs */

/* That of an omap, a PG or a block, with which a key starts. */
static uint64_t leading_number(bytes_t key)
{
	uint64_t number = UINT64_MAX;

	index_key_number(bytes_of(key.data, MIN(key.length, sizeof(number))), &number);
	return number;
}

static int compare_numbers(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static bool check_omap_owner(void *context, bytes_t key, UNUSED bytes_t value)
{
	struct fsck *fsck = context;
	uint64_t number = leading_number(key);

	fsck->census.omap_keys++;
	if (number == fsck->last_orphan ||
	    (fsck->omaps.count && bsearch(&number, fsck->omaps.items, fsck->omaps.count,
					  sizeof(number), compare_numbers)))
		return true;
	fsck->last_orphan = number;
	find(fsck, "omap %" PRIu64 " belongs to no object", number);
	return true;
}

static void check_omaps(struct fsck *fsck)
{
	uint64_list_t omaps = fsck->omaps;

	if (omaps.count)
		qsort(omaps.items, omaps.count, sizeof(*omaps.items), compare_numbers);
	for (uint32_t i = 1; i < omaps.count; i++)
		if (omaps.items[i] == omaps.items[i - 1])
			find(fsck, "omap %" PRIu64 " belongs to two objects", omaps.items[i]);
	scan(fsck, TABLE_OMAPS, check_omap_owner);
}

static bool count_pg(void *context, UNUSED bytes_t key, bytes_t value)
{
	struct fsck *fsck = context;
	pg_record_t record;

	if (index_decode(fsck->index, &pg_record_codec, value, &record) == 0) {
		fsck->counted.objects += record.objects;
		fsck->counted.bytes += record.bytes;
		fsck->has_estimates |= record.end != 0;
	}
	return true;
}

static bool check_pg_owner(void *context, bytes_t key, UNUSED bytes_t value)
{
	struct fsck *fsck = context;
	uint64_t number = leading_number(key);

	if (number == fsck->last_orphan ||
	    index_get(&fsck->lookup, index_section(TABLE_PGS, number), NO_KEY, &value) == 0)
		return true;
	fsck->last_orphan = number;
	find(fsck, "pg " PG_FORMAT " is gone, but its log or records are left over",
	     (uint32_t)(number >> 32), (uint32_t)number);
	return true;
}

static void check_pgs(struct fsck *fsck)
{
	scan(fsck, TABLE_PGS, count_pg);
	if (!fsck->has_estimates && (fsck->counted.objects != fsck->census.objects ||
				     fsck->counted.bytes != fsck->census.bytes))
		find(fsck,
		     "the PGs count %" PRIu64 " objects with %" PRIu64
		     " bytes, but there are %" PRIu64 " with %" PRIu64,
		     fsck->counted.objects, fsck->counted.bytes, fsck->census.objects,
		     fsck->census.bytes);
	fsck->last_orphan = 0;
	scan(fsck, TABLE_RECORDS, check_pg_owner);
	scan(fsck, TABLE_LOGS, check_pg_owner);
}

/* The allocator */

struct tally {
	uint64_t start, named, marked;
};

static void report_tally(struct fsck *fsck, struct tally run, uint64_t end)
{
	if (run.named != run.marked)
		find(fsck,
		     "blocks %" PRIu64 " to %" PRIu64 " are %s: %" PRIu64
		     " block maps name each, and the bitmap counts %" PRIu64,
		     run.start, end - 1, run.named < run.marked ? "leaked" : "in danger of reuse",
		     run.named, run.marked);
}

static void check_bitmap(struct fsck *fsck)
{
	uint64_t end = MAX(fsck->named_end, fsck->store->space.allocator.frontier);
	struct tally run = { 0 };

	for (struct tally at = { 0 }; at.start < end; at.start++) {
		usage_count(&fsck->named, at.start, &at.named);
		if (usage_count(&fsck->marked, at.start, &at.marked))
			find(fsck, "the count of the users of block %" PRIu64 " is damaged",
			     at.start);
		fsck->census.blocks += at.named != 0;
		if (at.named != run.named || at.marked != run.marked) {
			report_tally(fsck, run, at.start);
			run = at;
		}
	}
	report_tally(fsck, run, end);
}

static bool check_share(void *context, bytes_t key, UNUSED bytes_t value)
{
	struct fsck *fsck = context;
	uint64_t address = leading_number(key), users = 0;

	if (!is_in_data_area(fsck, address) ||
	    (usage_count(&fsck->marked, address, &users) == 0 && users < 2))
		find(fsck, "block %" PRIu64 " is not shared, but has a count of further users",
		     address);
	return true;
}

struct store_census store_fsck(struct store *store, bool reads_data)
{
	struct fsck fsck = { .store = store,
			     .index = &store->index,
			     .lookup.kv = store->index.kv,
			     .reads_data = reads_data,
			     .blocks = must(buf_new_aligned(CHUNK_BYTES)),
			     .named.may_share = true,
			     .marked.index = &fsck.lookup };

	INVARIANT(store_is_inspected(store));
	scan(&fsck, TABLE_OBJECTS, check_object);
	scan(&fsck, TABLE_BLOCK_MAPS, check_map_owner);
	check_journalled_data(&fsck);
	check_omaps(&fsck);
	check_pgs(&fsck);
	check_bitmap(&fsck);
	scan(&fsck, TABLE_SHARES, check_share);
	usage_destroy(&fsck.named);
	usage_destroy(&fsck.marked);
	index_destroy(&fsck.lookup);
	buf_unref(fsck.blocks);
	free(fsck.omaps.items);
	return fsck.census;
}
