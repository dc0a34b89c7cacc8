/*
 * A layer is the net effect of consecutive transactions, in memory until one checkpoint has put it
 * into the index. Only the newest layer changes, so a worker may read a sealed one. Its memory, but
 * for xattrs that it replaces, is freed all at once.
 */
#pragma once

#include "osd/store/allocator.h"
#include "osd/store/format.h"
#include "osd/store/overlay.h"
#include "osd/store/ranges.h"

struct object_state {
	bool exists;
	uint32_t size; /* the bytes after it, in its last block, are zeros */
	eversion_t version;
	uint64_t mtime_ns;
	uint64_t omap;			/* its number in the index; 0 while it is empty */
	uint64_t omap_bytes;		/* all that was put since it was last cleared */
	uint8_t chunks[MAX_CHUNKS / 8]; /* a bit for each that may hold data */
	struct buf *xattrs;		/* framed names and values, sorted; or NULL */
};

enum extent_kind {
	EXTENT_ZERO,
	EXTENT_DAMAGED,
	EXTENT_MEMORY,
	EXTENT_PLACED, /* in blocks of its own already */
};

/* Changed bytes of an object. It keeps its origin when later changes shorten it. */
struct extent {
	struct range range;
	enum extent_kind kind;
	bool cache;
	uint32_t origin; /* the object's offset of `data`, or of `address` */
	struct buf *buf;
	uint8_t *data; /* the bytes, or a checksum for each placed block */
	uint64_t address;
};

/* What a layer does to one object. */
struct delta {
	struct layer *layer;
	struct object *object; /* which it holds, until it is retired */
	struct delta *older;
	/* Of a copy: whose state, as of the layer's start, lies below it. It holds that too. */
	struct object *origin;
	bytes_t origin_key;
	struct object_state state;
	bool existed;
	bool was_read; /* between the start of the delta before and its own */
	uint32_t old_size;
	uint64_t old_omap;
	uint64_t omap_below;  /* the number, as of the layer's start, that shows through `omap` */
	uint32_t xattrs_slot; /* 1 + its place in the layer's `bufs`, or 0 */
	struct ranges extents;
	struct overlay omap; /* of state.omap */
	/* The key, and the version if it exists. The key's bytes follow, since a search needs both.
	 */
	struct overlay_entry listed;
};

/* What a layer does to one PG. A PG that is removed and created again has two. */
struct pg_delta {
	STAILQ_ENTRY(pg_delta) link;
	uint64_t pg;
	bool created, removed;
	pg_record_t usage;
	struct overlay records;
	/* Of the older entries, those stay that are above the one and not above the other. */
	uint64_t trimmed_to, rewound_to;
	struct builder log; /* the new entries, from byte `log_start` on */
	size_t log_start;
};

typedef struct {
	struct delta_entry {
		uint64_t rank; /* the first bytes of the key, which mostly decide its order */
		struct delta *delta;
	} * items;
	uint32_t count;
} delta_list_t;

struct layer {
	TAILQ_ENTRY(layer) link;
	uint64_t number;
	struct arena *arena;
	struct {
		struct slice *items;
		uint32_t count;
	} bufs;
	struct slice spare; /* of the buffer that small data is copied to */

	delta_list_t deltas;	/* in the order of their making */
	struct overlay objects; /* the first `listed_deltas` of them, by key */
	uint32_t listed_deltas;
	STAILQ_HEAD(, pg_delta) pgs;
	block_run_list_t placed; /* all blocks that were written directly, overwritten or not */

	uint64_t memory_bytes, journal_bytes, index_bytes;
	uint64_t data_bytes;	    /* of that memory */
	uint64_t reserved_blocks;   /* at least as many as its checkpoint has yet to take */
	uint64_t superseded_blocks; /* a guess at how many its checkpoint releases */
	uint64_t changed_ns;	    /* of its first transaction; 0 before that */
	uint32_t unwritten;	    /* transactions that its checkpoint must wait for */
	journal_position_t end;	    /* after its last batch */
	bool removes, has_copies, indexed;
};

struct layer *layer_new(uint64_t number);
void layer_free(struct layer *layer);
void *layer_alloc(struct layer *layer, size_t size); /* zeroed */
/* Holds a reference for as long as the layer lasts. */
void layer_keep(struct layer *layer, struct buf *buf);
void layer_add_delta(struct layer *layer, struct delta *delta);
/* Its deltas by key. Most layers are never asked, so the tree is made only here, on the loop. */
const struct overlay *layer_objects(struct layer *layer);
/* The same as a list for free(). Any thread may ask a sealed layer. */
delta_list_t layer_sorted_deltas(const struct layer *layer);
/* Puts or removes a key in one of the layer's overlays. */
void layer_set(struct layer *layer, struct overlay *overlay, bytes_t key, const bytes_t *value);
void layer_remove_range(struct layer *layer, struct overlay *overlay, bytes_t start, bytes_t end);

/* Holds the xattrs of its state, in place of those that it held before. */
void delta_keep_xattrs(struct delta *delta);

/* These replace a range of an object, and reserve the blocks that its checkpoint may need. */
void delta_write(struct delta *delta, uint32_t offset, bytes_t data, bool cache);
void delta_place(struct delta *delta, uint32_t offset, const placement_t *placement);
void delta_zero(struct delta *delta, uint32_t start, uint32_t end);
void delta_damage(struct delta *delta, uint32_t start, uint32_t end);
/* Replaces all extents and omap changes by those of another delta of the layer, or by none. */
void delta_copy(struct delta *delta, const struct delta *from);
/* At least as many as the blocks that a checkpoint builds from its extents. */
uint64_t delta_dirty_blocks(const struct delta *delta);

static inline struct delta *delta_of(const struct overlay_entry *entry)
{
	return entry ? container_of(entry, struct delta, listed) : NULL;
}

static inline const struct extent *extent_of(const struct range *range)
{
	return container_of(range, struct extent, range);
}

/* The block of a placed extent that holds an offset of the object. */
struct block_ref extent_block(const struct extent *extent, uint32_t offset);

static inline struct block_run placement_run(const placement_t *placement)
{
	return (struct block_run){ placement->address,
				   placement->checksums.length / (uint32_t)sizeof(uint32_t) };
}
