/* The data area's accounts: what is reserved, what the file system backs, and what comes free. */
#include "osd/store/internal.h"

#define BACKING_RETRY_NS SECONDS(1)

enum {
	MAX_BACKING_BLOCKS = (32 << 20) / BLOCK_BYTES,
	RELEASES_PER_TURN = 256,
};

uint64_t space_total(const struct space *space)
{
	const struct allocator *allocator = &space->allocator;

	return space->file_system_full ? space_usable(space) + allocator->taken
				       : allocator->end - allocator->first;
}

uint64_t space_available(const struct space *space)
{
	uint64_t free = space_total(space) - space->allocator.taken;

	return free - MIN(free, space->reserved);
}

/* What lies below the frontier was backed by being written, if not before. */
static uint64_t backed_end(const struct space *space)
{
	return MAX(space->backed, space->allocator.frontier);
}

uint64_t space_usable(const struct space *space)
{
	return backed_end(space) - space->allocator.first - space->allocator.taken;
}

bool space_will_grow(const struct space *space)
{
	return space->backing || TAILQ_FIRST(&space->views) != TAILQ_LAST(&space->views, views);
}

/* Backing */

static uint64_t backing_margin(const struct allocator *allocator)
{
	return MIN((allocator->end - allocator->first) / 16 + 1, (uint64_t)MAX_BACKING_BLOCKS);
}

static void backing_done(struct io_request *request)
{
	struct store *store = container_of(request, struct store, space.backing_request.request);
	struct space *space = &store->space;

	job_end(store, &space->backing_request.job);
	space->backing = false;
	store_wake(store);
	if (!request->result || request->result == -EOPNOTSUPP) {
		space->backed = (request->offset + request->length) / BLOCK_BYTES;
		space->backing_step =
			MIN(2 * space->backing_step, backing_margin(&space->allocator));
		space->file_system_full = false;
	} else if (request->result != -ENOSPC && request->result != -EDQUOT) {
		store_fail(store, request->result, "cannot allocate space for the block file");
	} else if (request->length > BLOCK_BYTES) {
		space->backing_step = request->length / BLOCK_BYTES / 2;
	} else {
		space->file_system_full = true;
		io_timer_start(store->io, &space->retry, BACKING_RETRY_NS);
	}
}

static void back_ahead(struct store *store)
{
	struct space *space = &store->space;
	const struct allocator *allocator = &space->allocator;
	uint64_t start = backed_end(space);
	uint64_t needed =
		MAX(allocator->frontier, allocator->first + allocator->taken + space->reserved);

	space->backed = start;
	if (space->backing || space->retry.armed || start == allocator->end ||
	    (start > needed + backing_margin(allocator) / 2 && !space->file_system_full))
		return;
	space->backing = true;
	transfer_start(store, &space->backing_request, IO_ALLOCATE, start * BLOCK_BYTES,
		       (struct iovec){ NULL, MIN(space->backing_step, allocator->end - start) *
						     BLOCK_BYTES },
		       backing_done);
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

	load->valid = index_key_number(key, &page) && bits.length == BITMAP_PAGE_BYTES;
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
	space->backing_step = backing_margin(&space->allocator);
	space->retry.fire = retry_backing;
	view_renew(store, (block_run_list_t){ 0 });

	int err = index_scan(&store->index, index_table(TABLE_BITMAP), NO_KEY, NO_KEY, claim_page,
			     &load);

	return err || load.valid ? err : -EBADMSG;
}

void space_destroy(struct store *store)
{
	struct view *view, *next;

	io_timer_stop(store->io, &store->space.retry);
	TAILQ_FOREACH_SAFE(view, &store->space.views, link, next)
		view_free(store, view);
	allocator_destroy(&store->space.allocator);
}
