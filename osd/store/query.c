/*
 * Queries over keys: an omap's or the objects'. The call copies what the layers say about them into
 * an overlay of its own, and holds a view for the rest.
 */
#include "osd/store/internal.h"

enum {
	/* More go to a worker, even if the index has them in memory. */
	MAX_LOOP_LOOKUPS = 64,
	MAX_LOOP_SCAN_ENTRIES = 128,
	MAX_LOOP_SCAN_BYTES = 64 << 10
};

struct lookup {
	struct job job;
	struct io_work work;
	struct store *store;
	struct store_query *query;
	struct view *view;

	enum store_query_kind kind;
	struct prefix prefix;
	struct page page;
	struct arena *arena; /* becomes the query's memory */
	struct overlay known;
	struct overlay unknown; /* the wanted keys that only the index can answer for */
	int64_t budget_bytes;	/* for the wanted pairs; negative once they have passed it */

	struct index index;
	struct overlay_merge merge;
	uint32_t merged_on_loop; /* entries of the index, which the worker then passes over */
	struct page loop_room;
	bool loop_is_spent;
	pair_list_t found;
	bool more;
	int result;
};

static bool collect(void *context, bytes_t key, bytes_t value)
{
	struct lookup *lookup = context;

	lookup->more = !page_admit(&lookup->page, key, value);
	if (lookup->more)
		return false;
	if (lookup->page.keys_only)
		value.length = 0;
	APPEND(lookup->found,
	       (pair_t){ scratch_copy(lookup->arena, key), scratch_copy(lookup->arena, value) });
	return true;
}

static bool feed(struct lookup *lookup, bytes_t key, bytes_t value)
{
	object_record_t record;

	if (lookup->kind != STORE_LIST || lookup->page.keys_only)
		return overlay_merge_feed(&lookup->merge, key, value);
	lookup->result = index_decode(&lookup->index, &object_record_codec, value, &record);
	return !lookup->result &&
	       overlay_merge_feed(&lookup->merge, key,
				  bytes_of(&record.version, sizeof(record.version)));
}

static bool feed_on_loop(void *context, bytes_t key, bytes_t value)
{
	struct lookup *lookup = context;

	lookup->loop_is_spent =
		!page_admit(&lookup->loop_room, key, value) || lookup->loop_room.bytes < 0;
	if (lookup->loop_is_spent)
		return false;
	lookup->merged_on_loop++;
	return feed(lookup, key, value);
}

static bool feed_on_worker(void *context, bytes_t key, bytes_t value)
{
	struct lookup *lookup = context;

	if (!lookup->merged_on_loop)
		return feed(lookup, key, value);
	lookup->merged_on_loop--;
	return true;
}

static int scan(struct lookup *lookup, struct index *index, kv_visit_fn *visit)
{
	return index_scan(index, lookup->prefix, lookup->page.start, lookup->page.end, visit,
			  lookup);
}

/* Returns whether that was all. The loop's index shows the view that a worker would be given. */
static bool scan_on_loop(struct lookup *lookup)
{
	lookup->loop_room =
		(struct page){ .entries = MAX_LOOP_SCAN_ENTRIES, .bytes = MAX_LOOP_SCAN_BYTES };
	return !scan(lookup, &lookup->store->index, feed_on_loop) && !lookup->loop_is_spent;
}

/* Stops short of a value that passes the budget, so that no more is ever loaded. */
static void add_wanted(struct lookup *lookup, bytes_t key, bytes_t value)
{
	if (overlay_find(&lookup->known, key))
		return;
	lookup->budget_bytes -= (int64_t)key.length + value.length;
	if (lookup->budget_bytes >= 0)
		overlay_put(&lookup->known, lookup->arena, key, value);
}

static int get_unknown(struct lookup *lookup, struct index *index)
{
	for (const struct overlay_entry *wanted = overlay_first(&lookup->unknown.entries); wanted;
	     wanted = overlay_next(wanted)) {
		if (lookup->budget_bytes < 0)
			break;

		bytes_t value;
		int err = index_get(index, lookup->prefix, wanted->key, &value);

		if (!err)
			add_wanted(lookup, wanted->key, value);
		else if (err != -ENOENT)
			return err;
	}
	return 0;
}

static void start_merge(struct lookup *lookup)
{
	lookup->merge = overlay_merge_start(&lookup->known, collect, lookup);
}

static void consult_index(struct io_work *work)
{
	struct lookup *lookup = container_of(work, struct lookup, work);
	int err;

	if (lookup->kind == STORE_OMAP_GET) {
		err = get_unknown(lookup, &lookup->index);
		start_merge(lookup);
	} else {
		err = scan(lookup, &lookup->index, feed_on_worker);
	}
	overlay_merge_finish(&lookup->merge);
	if (err)
		lookup->result = err;
}

static void lookup_free(struct job *job)
{
	struct lookup *lookup = container_of(job, struct lookup, job);

	index_destroy(&lookup->index);
	arena_free(lookup->arena);
	free(lookup->found.items);
	free(lookup);
}

static void hand_over(struct lookup *lookup, struct store_query *query)
{
	uint32_t count = lookup->found.count;

	if (lookup->kind == STORE_LIST) {
		query->objects.items =
			must(arena_alloc(lookup->arena, count * sizeof(listed_object_t)));
		FOR_EACH(pair, lookup->found) {
			listed_object_t *listed = &query->objects.items[query->objects.count++];

			listed->key = pair->key;
			bytes_copy(&listed->version, pair->value);
		}
	} else {
		query->pairs.items = must(arena_alloc(lookup->arena, count * sizeof(pair_t)));
		FOR_EACH(pair, lookup->found)
			query->pairs.items[query->pairs.count++] = *pair;
	}
	query->more = lookup->more || lookup->budget_bytes < 0;
	query->memory = lookup->arena;
	lookup->arena = NULL;
}

static void answer(struct lookup *lookup)
{
	if (lookup->result)
		lookup->query->result = -EIO;
	else
		hand_over(lookup, lookup->query);
	lookup_free(&lookup->job);
}

static void index_consulted(struct io_work *work)
{
	struct lookup *lookup = container_of(work, struct lookup, work);
	struct store_query *query = lookup->query;

	job_end(lookup->store, &lookup->job);
	view_release(lookup->store, lookup->view);
	answer(lookup);
	query->done(query);
}

/* These three take from the layers, and return whether that settles the query. */

static bool prepare_list(struct lookup *lookup)
{
	struct layer *layer;

	lookup->prefix = index_table(TABLE_OBJECTS);
	TAILQ_FOREACH_REVERSE(layer, &lookup->store->layers, layers, link)
		if (!layer->indexed)
			overlay_add_below(&lookup->known, lookup->arena, layer_objects(layer),
					  lookup->page);
	return false;
}

/* The next delta that shows through this one's omap. */
static const struct delta *omap_below(const struct lookup *lookup, const struct delta *delta)
{
	return delta->omap_below ? delta_below(lookup->store, delta) : NULL;
}

static bool prepare_scan(struct lookup *lookup, const struct delta *newest, uint64_t indexed)
{
	for (const struct delta *delta = newest; delta; delta = omap_below(lookup, delta))
		overlay_add_below(&lookup->known, lookup->arena, &delta->omap, lookup->page);
	return !indexed;
}

static bool prepare_get(struct lookup *lookup, const struct delta *newest, uint64_t indexed)
{
	pair_list_t keys = lookup->query->wanted;

	FOR_EACH(wanted, keys) {
		const struct overlay_entry *entry = NULL;

		for (const struct delta *delta = newest; delta && !entry;
		     delta = omap_below(lookup, delta))
			entry = overlay_find(&delta->omap, wanted->key);
		if (!entry)
			overlay_remove(&lookup->unknown, lookup->arena, wanted->key);
		else if (!entry->removed)
			add_wanted(lookup, wanted->key, entry->value);
	}
	return RB_EMPTY(&lookup->unknown.entries) || !indexed ||
	       (keys.count <= MAX_LOOP_LOOKUPS && !get_unknown(lookup, &lookup->store->index));
}

static bool prepare(struct lookup *lookup, struct store_object *held)
{
	if (lookup->kind == STORE_LIST)
		return prepare_list(lookup);

	const struct delta *newest = object_deltas(lookup->store, object_of(held));
	/* The number of what the index has of it: none for a new one, another for a copy. */
	uint64_t omap = object_of(held)->state.omap;

	for (const struct delta *delta = newest; delta; delta = omap_below(lookup, delta))
		omap = delta->omap_below;
	lookup->prefix = index_section(TABLE_OMAPS, omap);
	return (lookup->kind == STORE_OMAP_GET ? prepare_get : prepare_scan)(lookup, newest, omap);
}

static struct page page_of(const struct store_query *query)
{
	bool paged = query->kind != STORE_OMAP_GET;

	return (struct page){
		.start = query->start,
		.end = query->end,
		.entries = paged && query->max_entries ? query->max_entries : INT64_MAX,
		.bytes = paged && query->max_bytes ? query->max_bytes : INT64_MAX,
		.keys_only = query->keys_only,
	};
}

bool store_query(struct store *store, struct store_object *object, struct store_query *query)
{
	INVARIANT(query->kind == STORE_LIST || (object->loaded && !object->error));
	store_query_clear(query);
	if (query->kind == STORE_READ)
		return read_start(store, object_of(object), query);

	struct lookup *lookup = NEW(struct lookup);

	lookup->store = store;
	lookup->query = query;
	lookup->kind = query->kind;
	lookup->page = page_of(query);
	lookup->budget_bytes = query->max_bytes ? query->max_bytes : INT64_MAX;
	lookup->arena = must(arena_new());

	bool settled = prepare(lookup, object);

	start_merge(lookup);
	if (settled || (query->urgent && query->kind != STORE_OMAP_GET && scan_on_loop(lookup))) {
		overlay_merge_finish(&lookup->merge);
		answer(lookup);
		return true;
	}
	lookup->view = view_hold(store);
	lookup->index.kv = store->index.kv;
	lookup->index.snapshot = lookup->view->snapshot;
	lookup->job.abandon = lookup_free;
	lookup->work = (struct io_work){ .run = consult_index, .done = index_consulted };
	job_begin(store, &lookup->job);
	io_work(store->io, &lookup->work);
	return false;
}

void store_query_clear(struct store_query *query)
{
	chain_clear(&query->data);
	arena_free(query->memory);
	free(query->damaged.items);
	query->damaged = (byte_range_list_t){ 0 };
	query->result = 0;
	query->pairs = (pair_list_t){ 0 };
	query->objects = (listed_object_list_t){ 0 };
	query->more = false;
	query->memory = NULL;
}
