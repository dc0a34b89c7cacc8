/*
 * Counts the objects of a PG that has only an estimate. A view has both the objects and the
 * estimate as of one checkpoint, and their difference holds whatever has changed since.
 */
#include <endian.h>

#include "osd/store/internal.h"

enum {
	PAGE_OBJECTS = 4096 /* so that other work gets its turn on the worker */
};

struct census {
	struct job job;
	struct io_work work;
	struct store *store;
	struct view *view;
	struct index index;
	uint64_t pg, estimate_layer;
	pg_record_t estimate, found;
	struct builder cursor, next;
	uint32_t left_in_page;
	int result;
};

static void census_free(struct job *job)
{
	struct census *census = container_of(job, struct census, job);

	index_destroy(&census->index);
	builder_free(&census->cursor);
	builder_free(&census->next);
	free(census);
}

static bool count_object(void *context, bytes_t key, bytes_t value)
{
	struct census *census = context;
	object_record_t record = { 0 };

	if (!census->left_in_page--) {
		scratch_append(&census->next, key);
		return false;
	}
	census->result = index_decode(&census->index, &object_record_codec, value, &record);
	census->found.objects++;
	census->found.bytes += record.size;
	return !census->result;
}

static void count_page(struct io_work *work)
{
	struct census *census = container_of(work, struct census, work);
	int err = index_get_record(&census->index, index_section(TABLE_PGS, census->pg), NO_KEY,
				   &pg_record_codec, &census->estimate);
	uint64_t start = htobe64(census->estimate.start), end = htobe64(census->estimate.end);

	census->left_in_page = PAGE_OBJECTS;
	if (!err)
		err = index_scan(&census->index, index_table(TABLE_OBJECTS),
				 census->cursor.length ? builder_bytes(&census->cursor)
						       : bytes_of(&start, sizeof(start)),
				 bytes_of(&end, sizeof(end)), count_object, census);
	if (err)
		census->result = err;
	builder_free(&census->cursor);
	census->cursor = census->next;
	census->next = (struct builder){ 0 };
}

static void page_counted(struct io_work *work)
{
	struct census *census = container_of(work, struct census, work);
	struct store *store = census->store;
	struct store_pg *pg = pg_find(store, census->pg);

	job_end(store, &census->job);
	if (census->result) {
		store_fail(store, census->result, "cannot count the objects of a PG");
	} else if (!pg || !pg->usage.end || pg->estimate_layer != census->estimate_layer) {
		/* It is gone, or was split again. */
	} else if (census->cursor.length) {
		job_begin(store, &census->job);
		io_work(store->io, work);
		return;
	} else if (!store->failed) {
		census->found.objects += pg->usage.objects - census->estimate.objects;
		census->found.bytes += pg->usage.bytes - census->estimate.bytes;
		pg_set_usage(store, pg, census->found);
		store_commit(store, NULL);
	}
	view_release(store, census->view);
	census_free(&census->job);
	store->counting = false;
	store->may_count = true;
	store_wake(store);
}

static bool is_indexed(const struct store *store, uint64_t layer_number)
{
	const struct layer *first = TAILQ_FIRST(&store->layers);

	return layer_number < first->number + first->indexed;
}

void census_advance(struct store *store)
{
	struct store_pg *pg = store->pgs;

	if (store->counting || !store->may_count)
		return;
	store->may_count = false;
	while (pg && !(pg->usage.end && is_indexed(store, pg->estimate_layer)))
		pg = pg->hh.next;
	if (!pg)
		return;

	struct census *census = NEW(struct census);

	*census = (struct census){ .job.abandon = census_free,
				   .work = { .run = count_page, .done = page_counted },
				   .store = store,
				   .view = view_hold(store),
				   .pg = pg->number,
				   .estimate_layer = pg->estimate_layer };
	census->index = (struct index){ .kv = store->index.kv, .snapshot = census->view->snapshot };
	store->counting = true;
	job_begin(store, &census->job);
	io_work(store->io, &census->work);
}
