/* The data area's accounts: what is reserved, what the file system backs, and what comes free. */
#include "osd/store/internal.h"

#define BACKING_RETRY_NS SECONDS(1)

#define MAX_COMPACTION_BYTES MIB(512) /* what RocksDB rewrites at a time */

enum {
	MAX_MARGIN_BLOCKS = (64 << 20) / BLOCK_BYTES,
	MAX_STEP_BLOCKS = 4 * MAX_MARGIN_BLOCKS,
	RELEASES_PER_TURN = 256,
	LEAST_FORGOTTEN_BLOCKS = 4,
	INDEX_COPIES = 3, /* of a new key: in the log, in a table, and in a compaction's output */
	COMPACTION_REST = 10, /* times as long as it took */
};

static uint64_t less(uint64_t a, uint64_t b)
{
	return a - MIN(a, b);
}

uint64_t space_total(const struct space *space)
{
	return MAX(space->limit, space->allocator.frontier) - space->allocator.first;
}

uint64_t space_available(const struct space *space)
{
	uint64_t free = space_total(space) - space->allocator.taken;

	return free - MIN(free, space->reserved);
}

/* A block between `backed` and the frontier is taken, by a write that waits for it. */
uint64_t space_usable(const struct space *space)
{
	const struct allocator *allocator = &space->allocator;

	return MAX(space->backed, allocator->frontier) - allocator->first - allocator->taken;
}

bool space_will_grow(const struct space *space)
{
	return space->backing || TAILQ_FIRST(&space->views) != TAILQ_LAST(&space->views, views);
}

/* The file system */

/* This store's part of what is free above `kept_bytes`, less what compacting its index takes. */
static uint64_t share_above(const struct space *space, uint64_t kept_bytes)
{
	if (!space->file_system.reserve_bytes)
		return UINT64_MAX;
	return less(less(space->file_system.free_bytes, kept_bytes) / space->sharers,
		    MIN(space->index_bytes, MAX_COMPACTION_BYTES));
}

static uint64_t spare_blocks(const struct space *space)
{
	return share_above(space, space->file_system.reserve_bytes) / BLOCK_BYTES;
}

static void update_limit(struct space *space)
{
	uint64_t held = MAX(space->backed, space->file_system.held_bytes / BLOCK_BYTES);

	space->limit = space->file_system_full
			       ? space->backed
			       : MIN(held + spare_blocks(space), space->allocator.end);
}

/* `block` never shrinks, so the index needs a part of the reserve to go on after deletes. */
static uint64_t index_room(const struct space *space)
{
	return less(share_above(space, space->file_system.reserve_bytes / 2) / INDEX_COPIES,
		    space->unindexed_bytes);
}

void space_status(const struct space *space, struct store_status *status)
{
	uint64_t total = space_total(space), area = space->allocator.end - space->allocator.first;

	status->used_bytes = (total - space_available(space)) * BLOCK_BYTES;
	status->index_bytes = space->index_bytes + space->unindexed_bytes;
	status->index_room_bytes = index_room(space);
	status->total_bytes =
		MIN((status->index_room_bytes ? total * BLOCK_BYTES : status->used_bytes) +
			    space->index_bytes,
		    area * BLOCK_BYTES);
}

/* The index */

void space_count_index(struct store *store, uint64_t bytes)
{
	open_layer(store)->index_bytes += bytes;
	store->space.unindexed_bytes += bytes;
}

void space_count_change(struct store *store, const object_change_t *change)
{
	uint64_t bytes = 0;

	FOR_EACH(mutation, change->mutations) {
		if (mutation->kind == MUTATION_SET_OMAP || mutation->kind == MUTATION_SET_XATTRS) {
			FOR_EACH(pair, mutation->pairs)
				bytes += (uint64_t)pair->key.length + pair->value.length;
		} else if (mutation->kind != MUTATION_WRITE && mutation->kind != MUTATION_CREATE &&
			   mutation->kind != MUTATION_TRUNCATE) {
			open_layer(store)->removes = true;
		}
	}
	space_count_index(store, bytes);
}

/* The bound on an omap rises with each overwrite, but no omap is larger than the index. */
uint64_t store_copy_growth(const struct store *store, const struct store_object *source)
{
	return MIN(source->omap_bytes, store->space.index_bytes + store->space.unindexed_bytes);
}

static void measure(struct store *store)
{
	store->space.index_bytes = kv_size(store->index.kv);
	store->space.wants_measure = store->space.file_system.reserve_bytes != 0;
	store_wake(store);
}

void space_layer_indexed(struct store *store, const struct layer *layer)
{
	store->space.unindexed_bytes -= layer->index_bytes;
	store->space.compaction.useful |= layer->removes;
	measure(store);
}

static void compact(struct io_work *work)
{
	kv_compact(container_of(work, struct store, space.compaction.work)->index.kv);
}

static void compacted(struct io_work *work)
{
	struct store *store = container_of(work, struct store, space.compaction.work);
	uint64_t now_ns = io_now(store->io), took_ns = now_ns - store->space.compaction.started_ns;

	store->space.compaction.running = false;
	store->space.compaction.not_before_ns = now_ns + COMPACTION_REST * took_ns;
	measure(store);
}

/* RocksDB drops deleted keys only as more are written, and a full store takes no more. */
static bool is_index_in_the_way(const struct space *space)
{
	struct store_status status;

	space_status(space, &status);
	return space->index_bytes / 2 >
	       MIN(less(status.total_bytes / 8 * 7, status.used_bytes + status.index_bytes) +
			   status.total_bytes / 64,
		   status.index_room_bytes);
}

void store_survey(struct store *store, uint32_t sharers)
{
	struct space *space = &store->space;

	space->sharers = sharers;
	update_limit(space);
	measure(store);
	/* An older view would keep the deleted keys alive. */
	if (!space->compaction.useful || space->compaction.running || store->failed ||
	    io_now(store->io) < space->compaction.not_before_ns ||
	    TAILQ_NEXT(TAILQ_FIRST(&space->views), link) || !share_above(space, 0) ||
	    !is_index_in_the_way(space))
		return;
	space->compaction.useful = false;
	space->compaction.running = true;
	space->compaction.started_ns = io_now(store->io);
	space->compaction.work = (struct io_work){ .run = compact, .done = compacted };
	io_work(store->io, &space->compaction.work);
}

/* Backing */

/* It shrinks with the share, so that one store does not hoard what another needs. */
static uint64_t backing_margin(const struct space *space)
{
	uint64_t area = space->allocator.end - space->allocator.first;

	return MIN(MIN(area / 16 + 1, (uint64_t)MAX_MARGIN_BLOCKS), spare_blocks(space) / 8);
}

static void backing_done(struct io_request *request)
{
	struct store *store = container_of(request, struct store, space.backing_request.request);
	struct space *space = &store->space;

	job_end(store, &space->backing_request.job);
	space->backing = false;
	if (request->space.reserve_bytes)
		space->file_system = request->space;
	store_wake(store);
	if (!request->length) {
		/* It only measured. */
	} else if (!request->result) {
		space->backed = (request->offset + request->length) / BLOCK_BYTES;
		space->backing_step = MIN(2 * space->backing_step, (uint64_t)MAX_STEP_BLOCKS);
		space->file_system_full = false;
	} else if (request->result != -ENOSPC && request->result != -EDQUOT) {
		store_fail(store, request->result, "cannot allocate space for the block file");
	} else if (request->length > BLOCK_BYTES) {
		space->backing_step = request->length / BLOCK_BYTES / 2;
	} else {
		space->file_system_full = true;
		io_timer_start(store->io, &space->retry, BACKING_RETRY_NS);
	}
	update_limit(space);
}

static uint64_t blocks_to_back(const struct space *space)
{
	const struct allocator *allocator = &space->allocator;
	uint64_t margin = backing_margin(space);
	uint64_t needed =
		MAX(allocator->frontier, allocator->first + allocator->taken + space->reserved);

	if (space->retry.armed)
		return 0;
	if (space->backed >= needed + margin / 2)
		return space->file_system_full;
	return MIN(MIN(needed + margin, allocator->end) - space->backed, space->backing_step);
}

static void back_ahead(struct store *store)
{
	struct space *space = &store->space;
	uint64_t blocks = blocks_to_back(space);

	if (space->backing || (!blocks && !space->wants_measure))
		return;
	space->backing = true;
	space->wants_measure = false;
	transfer_start(store, &space->backing_request, IO_ALLOCATE, space->backed * BLOCK_BYTES,
		       (struct iovec){ NULL, blocks * BLOCK_BYTES }, backing_done);
}

static void retry_backing(struct io_timer *timer)
{
	store_wake(container_of(timer, struct store, space.retry));
}

/* Views */

void view_renew(struct store *store, block_run_list_t released)
{
	struct view *old = TAILQ_LAST(&store->space.views, views), *view = NEW(struct view);

	if (old)
		old->released = released;
	view->snapshot = kv_snapshot(store->index.kv);
	store->index.snapshot = view->snapshot;
	TAILQ_INSERT_TAIL(&store->space.views, view, link);
}

struct view *view_hold(struct store *store)
{
	struct view *view = TAILQ_LAST(&store->space.views, views);

	view->holds++;
	return view;
}

void view_release(struct store *store, struct view *view)
{
	if (!--view->holds && TAILQ_NEXT(view, link))
		store_wake(store);
}

static void view_free(struct store *store, struct view *view)
{
	TAILQ_REMOVE(&store->space.views, view, link);
	kv_release(store->index.kv, view->snapshot);
	free(view->released.items);
	free(view);
}

/* Oldest first, since a view can lead to blocks that any later checkpoint released. */
static void release_blocks(struct store *store)
{
	struct view *view = TAILQ_FIRST(&store->space.views);

	if (view->holds || !TAILQ_NEXT(view, link))
		return;
	for (int i = 0; i < RELEASES_PER_TURN && view->released.count; i++) {
		struct block_run run = view->released.items[--view->released.count];

		/* Whoever writes them next makes the cache forget them, for many at once. */
		if (run.count >= LEAST_FORGOTTEN_BLOCKS)
			cache_forget(&store->cache, run);
		allocator_release(&store->space.allocator, run);
	}
	if (!view->released.count)
		view_free(store, view);
	store_resume_later(store);
}

void space_advance(struct store *store)
{
	release_blocks(store);
	back_ahead(store);
}

/* Loading */

struct bitmap_load {
	struct allocator *allocator;
	bool valid;
};

static bool claim_page(void *context, bytes_t key, bytes_t bits)
{
	struct bitmap_load *load = context;
	uint64_t page = 0;

	load->valid = index_key_number(key, &page) && bitmap_page_is_valid(bits);
	for (uint32_t start = 0, end; load->valid && start < BITMAP_PAGE_BLOCKS; start = end + 1) {
		for (end = start; end < BITMAP_PAGE_BLOCKS && isset(bits.data, end);)
			end += end % 8 == 0 && bits.data[end / 8] == UINT8_MAX ? 8 : 1;
		if (end > start)
			load->valid = allocator_claim(
				load->allocator,
				(struct block_run){ page * BITMAP_PAGE_BLOCKS + start,
						    end - start });
	}
	return load->valid;
}

int space_load(struct store *store, uint64_t frontier)
{
	struct space *space = &store->space;
	struct bitmap_load load = { &space->allocator, true };

	allocator_init(&space->allocator,
		       SUPERBLOCKS + store->superblock.journal_bytes / BLOCK_BYTES,
		       store->superblock.size_bytes / BLOCK_BYTES, frontier);
	space->backing_step = MAX_STEP_BLOCKS;
	space->sharers = 1;
	space->retry.fire = retry_backing;
	view_renew(store, (block_run_list_t){ 0 });

	int err = index_scan(&store->index, index_table(TABLE_BITMAP), NO_KEY, NO_KEY, claim_page,
			     &load);

	return err || load.valid ? err : -EBADMSG;
}

void space_start(struct store *store)
{
	struct space *space = &store->space;
	struct io_request request = { .op = IO_ALLOCATE };

	io_perform(store->file, &request);
	space->file_system = request.space;
	space->backed = space->allocator.frontier;
	space->index_bytes = kv_size(store->index.kv);
	space->compaction.useful = true;
	update_limit(space);
}

void space_destroy(struct store *store)
{
	struct view *view, *next;

	io_timer_stop(store->io, &store->space.retry);
	TAILQ_FOREACH_SAFE(view, &store->space.views, link, next)
		view_free(store, view);
	allocator_destroy(&store->space.allocator);
}
