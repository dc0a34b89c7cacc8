/* The objects in memory: those that are held or have deltas, and the most recently used others. */
#include "osd/store/internal.h"

struct cached_map {
	uint32_t length;
	uint8_t data[];
};

enum {
	LOADS_PER_WORK = 8
};

struct load {
	struct object *object;
	struct builder record;
	int result;
};

/* Those of one turn, since waking a worker costs more than most of them. */
struct loads {
	struct job job;
	struct io_work work;
	struct store *store;
	struct view *view;
	struct load items[LOADS_PER_WORK];
	uint32_t count;
};

static void forget_maps(struct object *object)
{
	for (uint32_t i = 0; i < object->map_count; i++)
		free(object->maps[i]);
	free(object->maps);
	object->maps = NULL;
	object->map_count = 0;
	object->map_bytes = 0;
}

static void object_free(struct object *object)
{
	forget_maps(object);
	buf_unref(object->state.xattrs);
	free(object->public.xattrs.items);
	free(object);
}

static void evict(struct objects *objects, struct object *object)
{
	TAILQ_REMOVE(&objects->idle, object, link);
	INVARIANT(objects->by_key);
	HASH_DELETE(hh, objects->by_key, object);
	objects->bytes -= object->charge_bytes;
	object_free(object);
}

void objects_destroy(struct store *store)
{
	struct object *object = store->objects.by_key;

	HASH_CLEAR(hh, store->objects.by_key);
	for (struct object *next; object; object = next) {
		next = object->hh.next;
		object_free(object);
	}
}

static void recharge(struct objects *objects, struct object *object)
{
	const struct buf *xattrs = object->state.xattrs;

	objects->bytes -= object->charge_bytes;
	object->charge_bytes = sizeof(*object) + 2 * sizeof(UT_hash_bucket) +
			       object->public.key.length + object->map_bytes +
			       (xattrs ? sizeof(*xattrs) + xattrs->capacity : 0) +
			       object->public.xattrs.count * sizeof(pair_t);
	objects->bytes += object->charge_bytes;
}

static bool is_over_budget(const struct store *store)
{
	return store->objects.bytes > store->limits.object_bytes;
}

void store_release(struct store *store, struct store_object *held)
{
	struct objects *objects = &store->objects;
	struct object *object = object_of(held);

	INVARIANT(object->holds);
	if (!--object->holds) {
		TAILQ_INSERT_TAIL(&objects->idle, object, link);
		if (held->error)
			evict(objects, object); /* the next hold tries again */
	}
	for (struct object *oldest = TAILQ_FIRST(&objects->idle), *next;
	     oldest && is_over_budget(store); oldest = next) {
		next = TAILQ_NEXT(oldest, link);
		evict(objects, oldest);
	}
}

static void keep_map(struct store *store, struct object *object, uint32_t chunk, bytes_t map)
{
	/* Objects that cannot be evicted must not pile up maps. */
	if (is_over_budget(store) && TAILQ_EMPTY(&store->objects.idle))
		forget_maps(object);
	if (chunk >= object->map_count) {
		object->maps = must(reallocarray(object->maps, chunk + 1, sizeof(*object->maps)));
		for (; object->map_count <= chunk; object->map_bytes += sizeof(*object->maps))
			object->maps[object->map_count++] = NULL;
	}

	struct cached_map *cached = must(malloc(sizeof(*cached) + map.length));

	cached->length = bytes_copy(cached->data, map).length;
	object->maps[chunk] = cached;
	object->map_bytes += sizeof(*cached) + map.length;
	recharge(&store->objects, object);
}

/* State */

static int list_xattrs(struct object *object)
{
	const struct buf *xattrs = object->state.xattrs;
	bytes_t rest = xattrs ? bytes_of(xattrs->data, xattrs->capacity) : (bytes_t){ 0 };

	free(object->public.xattrs.items);
	object->public.xattrs = (pair_list_t){ 0 };
	while (rest.length) {
		pair_t pair;

		if (!frame_take(&rest, &pair.key) || !frame_take(&rest, &pair.value))
			return -EBADMSG;
		APPEND(object->public.xattrs, pair);
	}
	return 0;
}

static int set_state(struct store *store, struct object *object, const struct object_state *state)
{
	struct buf *old_xattrs = object->state.xattrs;
	int err = 0;

	object->state = *state;
	object->public.exists = state->exists;
	object->public.size = state->size;
	object->public.omap_bytes = state->omap_bytes;
	object->public.version = state->version;
	object->public.mtime_ns = state->mtime_ns;
	if (state->xattrs != old_xattrs) {
		buf_ref(state->xattrs);
		buf_unref(old_xattrs);
		err = list_xattrs(object);
		recharge(&store->objects, object);
	}
	return err;
}

void object_publish(struct store *store, struct object *object)
{
	struct delta *delta = object->newest;
	int err = set_state(store, object, &delta->state);

	INVARIANT(!err);
	delta->listed.removed = !delta->state.exists;
}

static int set_record(struct store *store, struct object *object, const object_record_t *record)
{
	struct object_state state = { .exists = true,
				      .size = record->size,
				      .version = record->version,
				      .mtime_ns = record->mtime_ns,
				      .omap = record->omap,
				      .omap_bytes = record->omap_bytes };

	if (record->size > MAX_OBJECT_BYTES || record->chunks.length > sizeof(state.chunks))
		return -EBADMSG;
	bytes_copy(state.chunks, record->chunks);
	if (record->xattrs.length) {
		state.xattrs = must(buf_new(record->xattrs.length));
		bytes_copy(state.xattrs->data, record->xattrs);
	}

	int err = set_state(store, object, &state);

	buf_unref(state.xattrs);
	return err;
}

/* Loading. An object without deltas is the same in every view from now until it is changed. */

static int get_record(struct index *index, const struct object *object, bytes_t *record)
{
	return index_get(index, index_table(TABLE_OBJECTS), object->public.key, record);
}

static void finish_load(struct store *store, struct object *object, int err, bytes_t stored)
{
	object_record_t record;

	if (!err)
		err = index_decode(&store->index, &object_record_codec, stored, &record);
	if (!err)
		err = set_record(store, object, &record);
	if (!err && record.first_map.length && block_map_is_valid(record.first_map))
		keep_map(store, object, 0, record.first_map);
	object->public.error = err && err != -ENOENT ? -EIO : 0;
	object->public.loaded = true;
}

static void loads_free(struct job *job)
{
	struct loads *loads = container_of(job, struct loads, job);

	FOR_EACH(load, *loads)
		builder_free(&load->record);
	free(loads);
}

static void loads_run(struct io_work *work)
{
	struct loads *loads = container_of(work, struct loads, work);
	struct index index = { .kv = loads->store->index.kv, .snapshot = loads->view->snapshot };

	FOR_EACH(load, *loads) {
		bytes_t record;

		load->result = get_record(&index, load->object, &record);
		scratch_append(&load->record, record);
	}
	index_destroy(&index);
}

static void loads_done(struct io_work *work)
{
	struct loads *loads = container_of(work, struct loads, work);
	struct store *store = loads->store;

	view_release(store, loads->view);
	job_end(store, &loads->job);
	FOR_EACH(load, *loads) {
		struct object *object = load->object;
		struct store_waiter *waiter;

		finish_load(store, object, load->result, builder_bytes(&load->record));
		while ((waiter = TAILQ_FIRST(&object->loading))) {
			TAILQ_REMOVE(&object->loading, waiter, link);
			waiter->done(waiter);
		}
		store_release(store, &object->public);
	}
	loads_free(&loads->job);
}

void objects_start_loads(struct store *store)
{
	struct loads *loads = store->objects.loads;

	if (!loads)
		return;
	store->objects.loads = NULL;
	loads->view = view_hold(store);
	io_work(store->io, &loads->work);
}

static void load_on_worker(struct store *store, struct object *object)
{
	struct loads *loads = store->objects.loads;

	if (!loads) {
		loads = store->objects.loads = NEW(struct loads);
		loads->job.abandon = loads_free;
		loads->work = (struct io_work){ .run = loads_run, .done = loads_done };
		loads->store = store;
		job_begin(store, &loads->job);
		store_wake(store);
	}
	object->holds++;
	loads->items[loads->count++].object = object;
	if (loads->count == LOADS_PER_WORK)
		objects_start_loads(store);
}

/* uthash lets chains reach ten, and each link is a cache miss for every object that is created. */
static void keep_chains_short(UT_hash_table *table)
{
	int failed = 0;

	if (table->num_items > table->num_buckets)
		HASH_EXPAND_BUCKETS(hh, table, failed);
	if (failed)
		out_of_memory();
}

static struct object *add_object(struct store *store, bytes_t key, unsigned hash)
{
	struct object *object = must(malloc(sizeof(*object) + key.length));
	bytes_t record;

	*object = (struct object){ .holds = 1 };
	object->public.key = bytes_copy(object + 1, key);
	TAILQ_INIT(&object->loading);
	HASH_ADD_KEYPTR_BYHASHVALUE(hh, store->objects.by_key, object + 1, key.length, hash,
				    object);
	keep_chains_short(must(object->hh.tbl));
	recharge(&store->objects, object);

	int err = get_record(&store->index, object, &record);

	if (err == -EWOULDBLOCK && store->index.cached_only)
		load_on_worker(store, object);
	else
		finish_load(store, object, err, record);
	return object;
}

struct store_object *store_hold(struct store *store, bytes_t key, struct store_waiter *loaded)
{
	struct object *object;
	unsigned hash;

	HASH_VALUE(key.data, key.length, hash);
	HASH_FIND_BYHASHVALUE(hh, store->objects.by_key, key.data, key.length, hash, object);
	if (!object)
		object = add_object(store, key, hash);
	else if (!object->holds++)
		TAILQ_REMOVE(&store->objects.idle, object, link);
	if (object->newest)
		prefetch(object->newest, sizeof(*object->newest));
	if (!object->public.loaded && loaded)
		TAILQ_INSERT_TAIL(&object->loading, loaded, link);
	return &object->public;
}

/* Deltas */

struct delta *object_delta(struct store *store, struct object *object)
{
	struct layer *layer = open_layer(store);

	if (object->newest && object->newest->layer == layer)
		return object->newest;

	struct delta *delta = layer_alloc(layer, sizeof(*delta) + object->public.key.length);

	delta->listed.key = bytes_copy(delta + 1, object->public.key);
	delta->listed.value = bytes_of(&delta->state.version, sizeof(delta->state.version));
	delta->layer = layer;
	delta->object = object;
	delta->older = object->newest;
	delta->state = object->state;
	delta->existed = object->state.exists;
	delta->was_read = object->was_read;
	object->was_read = false;
	delta->old_size = object->state.size;
	delta->old_omap = delta->omap_below = object->state.omap;
	delta_keep_xattrs(delta);
	layer_add_delta(layer, delta);
	layer->memory_bytes += sizeof(*object) + object->public.key.length;
	object->newest = delta;
	object->holds++;
	return delta;
}

void delta_set_origin(struct store *store, struct delta *delta, struct object *origin)
{
	struct object *former = delta->origin;

	origin->holds++;
	delta->origin = origin;
	delta->origin_key = scratch_copy(delta->layer->arena, origin->public.key);
	if (former)
		store_release(store, &former->public);
}

void object_retire_delta(struct store *store, struct delta *delta)
{
	struct object *object = delta->object;

	if (!object)
		return;
	for (struct delta **link = &object->newest; *link; link = &(*link)->older) {
		if (*link == delta) {
			*link = NULL;
			break;
		}
	}
	delta->object = NULL;
	if (!RB_EMPTY(&delta->extents) || delta->origin) {
		forget_maps(object);
		recharge(&store->objects, object);
	}
	if (delta->origin)
		store_release(store, &delta->origin->public);
	store_release(store, &object->public);
}

const struct delta *object_deltas(struct store *store, struct object *object)
{
	struct delta *oldest = object->newest;

	while (oldest && oldest->older)
		oldest = oldest->older;
	if (oldest && oldest->layer->indexed)
		object_retire_delta(store, oldest);
	return object->newest;
}

const struct delta *delta_below(struct store *store, const struct delta *delta)
{
	if (!delta->origin)
		return delta->older;

	const struct delta *below = object_deltas(store, delta->origin);

	while (below && below->layer->number >= delta->layer->number)
		below = below->older;
	return below;
}

/* Block maps */

bool object_map(struct store *store, struct object *object, uint32_t chunk, bytes_t *map)
{
	if (chunk >= object->map_count || !object->maps[chunk]) {
		struct block_map loaded;

		if (index_get_map(&store->index, object->public.key, chunk, &loaded))
			return false;
		keep_map(store, object, chunk, block_map_bytes(&loaded));
	}
	*map = bytes_of(object->maps[chunk]->data, object->maps[chunk]->length);
	return true;
}

uint32_t store_skip_hole(UNUSED struct store *store, struct store_object *object, uint32_t offset)
{
	while (offset < object->size &&
	       isclr(object_of(object)->state.chunks, offset / CHUNK_BYTES))
		offset += CHUNK_BYTES - offset % CHUNK_BYTES;
	return MIN(offset, object->size);
}
