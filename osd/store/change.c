/* Applies a change to an object's delta, the same for a new one as for one that is replayed. */
#include "osd/store/internal.h"

/* What a checkpoint spends on a copy: for each block's count of users, and for each omap key. */
enum {
	COPIED_BLOCK_BYTES = 128,
	COPIED_KEY_BYTES = 24
};

struct applier {
	struct store *store;
	struct delta *delta;
	bool cache;
	/* The data that is left, from byte `position` on. */
	uint32_t position;
	bytes_t journalled;
	placement_list_t placements;
	/* The changes to xattrs so far. They are merged once, at the end. */
	struct overlay xattrs;
	struct arena *arena; /* NULL if there were none */
};

bool store_change_is_valid(const object_change_t *change, size_t data_length)
{
	uint64_t written = 0;

	FOR_EACH(mutation, change->mutations) {
		if (mutation->kind >= MUTATION_KINDS ||
		    (uint64_t)mutation->offset + mutation->length > MAX_OBJECT_BYTES ||
		    (mutation->kind == MUTATION_REMOVE_OMAP_RANGE && mutation->pairs.count != 1))
			return false;
		if (mutation->kind == MUTATION_WRITE)
			written += mutation->length;
	}
	return written == data_length && written <= UINT32_MAX &&
	       change->source.length <= MAX_KEY_BYTES;
}

/* Data */

/* Writes the next piece of the data, of at most `limit` bytes, and returns its length or 0. */
static uint32_t write_piece(struct applier *applier, uint32_t offset, uint32_t limit)
{
	const placement_t *next = applier->placements.count ? applier->placements.items : NULL;
	bytes_t data;

	if (next && next->position == applier->position) {
		uint64_t length = (uint64_t)placement_run(next).count * BLOCK_BYTES;

		if (offset % BLOCK_BYTES || length > limit)
			return 0;
		delta_place(applier->delta, offset, next);
		applier->placements.items++;
		applier->placements.count--;
		return (uint32_t)length;
	}
	if (next)
		limit = MIN(limit, next->position - applier->position);
	if (!scratch_take(&applier->journalled, limit, &data))
		return 0;
	delta_write(applier->delta, offset, data, applier->cache);
	return limit;
}

static void note_data(struct object_state *state, uint32_t start, uint32_t end)
{
	for (uint32_t at = start; at < end; at += CHUNK_BYTES - at % CHUNK_BYTES)
		setbit(state->chunks, at / CHUNK_BYTES);
}

static void apply_damage(struct delta *delta, uint32_t start, uint32_t end)
{
	start -= start % BLOCK_BYTES;
	end = roundup(MIN(end, delta->state.size), BLOCK_BYTES);
	if (start >= end)
		return;
	delta_damage(delta, start, end);
	note_data(&delta->state, start, end);
}

static int apply_write(struct applier *applier, uint32_t start, uint32_t end)
{
	struct object_state *state = &applier->delta->state;

	for (uint32_t at = start, length; at < end; at += length) {
		length = write_piece(applier, at, end - at);
		if (!length)
			return -EBADMSG;
		applier->position += length;
	}
	note_data(state, start, end);
	state->size = MAX(state->size, end);
	return 0;
}

static void apply_zero(struct delta *delta, uint32_t start, uint32_t end)
{
	struct object_state *state = &delta->state;
	bool to_the_end = end >= state->size;

	if (start >= MIN(end, state->size))
		return;
	if (to_the_end)
		end = roundup(state->size, BLOCK_BYTES);
	delta_zero(delta, start, end);
	for (uint32_t chunk = howmany(start, CHUNK_BYTES);
	     chunk < (to_the_end ? howmany(end, CHUNK_BYTES) : end / CHUNK_BYTES); chunk++)
		clrbit(state->chunks, chunk);
}

/* Zeroing all that is cut off, to the end of its block, leaves no block behind the new size. */
static void apply_truncate(struct delta *delta, uint32_t size)
{
	apply_zero(delta, size, MAX_OBJECT_BYTES);
	delta->state.size = size;
}

/* Xattrs and omap */

static bool frame_pair(void *out, bytes_t key, bytes_t value)
{
	frame_append(out, key);
	frame_append(out, value);
	return true;
}

static void apply_xattrs(struct applier *applier, const mutation_t *mutation)
{
	if (!applier->arena)
		applier->arena = must(arena_new());
	FOR_EACH(pair, mutation->pairs) {
		if (mutation->kind == MUTATION_SET_XATTRS)
			overlay_put(&applier->xattrs, applier->arena, pair->key, pair->value);
		else
			overlay_remove(&applier->xattrs, applier->arena, pair->key);
	}
}

static void merge_xattrs(struct delta *delta, const struct overlay *changes)
{
	const struct buf *old = delta->state.xattrs;
	bytes_t rest = old ? bytes_of(old->data, old->capacity) : (bytes_t){ 0 }, name, value;
	struct builder merged = { 0 };
	struct overlay_merge merge = overlay_merge_start(changes, frame_pair, &merged);

	while (frame_take(&rest, &name) && frame_take(&rest, &value))
		overlay_merge_feed(&merge, name, value);
	overlay_merge_finish(&merge);
	delta->state.xattrs = merged.length ? must(buf_new(merged.length)) : NULL;
	if (delta->state.xattrs)
		bytes_copy(delta->state.xattrs->data, builder_bytes(&merged));
	delta_keep_xattrs(delta);
	buf_unref(delta->state.xattrs);
	builder_free(&merged);
}

static void apply_omap(struct store *store, struct delta *delta, const mutation_t *mutation)
{
	struct layer *layer = delta->layer;
	bool sets = mutation->kind == MUTATION_SET_OMAP;

	if (!delta->state.omap && !sets)
		return;
	if (!delta->state.omap)
		delta->state.omap = ++store->last_omap;
	FOR_EACH(pair, mutation->pairs) {
		if (sets)
			delta->state.omap_bytes +=
				(uint64_t)COPIED_KEY_BYTES + pair->key.length + pair->value.length;
		if (mutation->kind == MUTATION_REMOVE_OMAP_RANGE)
			layer_remove_range(layer, &delta->omap, pair->key, pair->value);
		else
			layer_set(layer, &delta->omap, pair->key, sets ? &pair->value : NULL);
	}
}

/* The next key gets a new omap number, and the checkpoint deletes the keys of the old one. */
static void clear_omap(struct delta *delta)
{
	delta->state.omap = delta->state.omap_bytes = delta->omap_below = 0;
	delta->omap = (struct overlay){ 0 };
}

static int apply_mutation(struct applier *applier, const mutation_t *mutation)
{
	struct delta *delta = applier->delta;

	delta->state.exists = true;
	switch ((enum mutation_kind)mutation->kind) {
	case MUTATION_CREATE:
	case MUTATION_KINDS:
		break;
	case MUTATION_REMOVE:
		apply_truncate(delta, 0);
		clear_omap(delta);
		delta->state = (struct object_state){ 0 };
		applier->xattrs = (struct overlay){ 0 };
		break;
	case MUTATION_WRITE:
		return apply_write(applier, mutation->offset, mutation->offset + mutation->length);
	case MUTATION_ZERO:
		apply_zero(delta, mutation->offset, mutation->offset + mutation->length);
		break;
	case MUTATION_DAMAGE:
		apply_damage(delta, mutation->offset, mutation->offset + mutation->length);
		break;
	case MUTATION_TRUNCATE:
		apply_truncate(delta, mutation->offset);
		break;
	case MUTATION_SET_XATTRS:
	case MUTATION_REMOVE_XATTRS:
		apply_xattrs(applier, mutation);
		break;
	case MUTATION_SET_OMAP:
	case MUTATION_REMOVE_OMAP:
	case MUTATION_REMOVE_OMAP_RANGE:
		apply_omap(applier->store, delta, mutation);
		break;
	case MUTATION_CLEAR_OMAP:
		clear_omap(delta);
		break;
	}
	return 0;
}

static int apply_mutations(struct applier *applier, mutation_list_t mutations)
{
	int err = 0;

	FOR_EACH(mutation, mutations)
		err = err ? err : apply_mutation(applier, mutation);
	if (applier->arena) {
		merge_xattrs(applier->delta, &applier->xattrs);
		arena_free(applier->arena);
	}
	return err;
}

/*
 * What the source has in the open layer is copied, and the rest is referred to. Replay merges the
 * layers, and so copies more: the blocks for that are reserved too.
 */
static void apply_copy(struct store *store, struct delta *delta, struct object *source)
{
	struct layer *layer = delta->layer;
	const struct delta *newest = object_deltas(store, source);
	const struct delta *open = newest && newest->layer == layer ? newest : NULL;

	layer->has_copies = true;
	layer->superseded_blocks += howmany(delta->state.size, BLOCK_BYTES);
	layer->memory_bytes += (uint64_t)source->state.size / BLOCK_BYTES * COPIED_BLOCK_BYTES +
			       source->state.omap_bytes;
	space_count_index(store, store_copy_growth(store, &source->public));
	for (const struct delta *each = newest; each; each = delta_below(store, each))
		layer->reserved_blocks += delta_dirty_blocks(each);
	delta_copy(delta, open);
	delta_set_origin(store, delta, open && open->origin ? open->origin : source);
	delta->omap_below = open ? open->omap_below : source->state.omap;
	delta->state = source->state;
	if (delta->state.omap)
		delta->state.omap = ++store->last_omap;
	delta_keep_xattrs(delta);
}

static int copy_source(struct store *store, struct delta *delta, bytes_t key)
{
	struct store_object *source = store_hold(store, key, NULL);
	bool usable = source->loaded && !source->error && object_of(source) != delta->object;

	if (usable)
		apply_copy(store, delta, object_of(source));
	store_release(store, source);
	return usable ? 0 : -EBADMSG;
}

int change_apply(struct store *store, struct store_pg *pg, struct object *object,
		 const journal_record_t *record, bool cache)
{
	struct delta *delta = object_delta(store, object);
	/* Small data that nobody reads would cost a copy, and displace what is read. */
	struct applier applier = { .store = store,
				   .delta = delta,
				   .cache = cache && (delta->was_read || object->was_read),
				   .journalled = record->value,
				   .placements = record->placements };
	uint64_t reserved_before = delta->layer->reserved_blocks;

	if (record->change.source.length && copy_source(store, delta, record->change.source))
		return -EBADMSG;
	if (apply_mutations(&applier, record->change.mutations))
		return -EBADMSG;
	space_count_change(store, &record->change);
	if (delta->state.exists) {
		delta->state.version = record->change.version;
		delta->state.mtime_ns = record->change.mtime_ns;
	}
	store->space.reserved += delta->layer->reserved_blocks - reserved_before;
	pg_count(store, pg, delta->state.exists - object->state.exists,
		 (int64_t)delta->state.size - object->state.size);
	object_publish(store, object);
	return 0;
}
