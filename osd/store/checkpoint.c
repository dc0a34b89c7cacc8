/*
 * Takes the oldest layer through its checkpoint. In steps, a worker packs dirty data into blocks
 * and the loop writes them; then a worker flushes them and writes the index; then the layer is
 * retired.
 */
#include "common/base/log.h"
#include "osd/store/fold.h"
#include "osd/store/internal.h"
#include "osd/store/superblock.h"

#define PACE_NS MILLISECONDS(2)

enum {
	PACED_BLOCKS = 64, /* in each such period */
	MAX_WRITES = 8,	   /* at once, so that the journal's never waits behind many */
	LEAST_RUN_BLOCKS = 16,
	RETIREMENTS_PER_TURN = 256,
};

struct staged_write {
	struct transfer transfer;
	struct checkpoint *checkpoint; /* NULL unless it is in flight */
};

struct checkpoint {
	struct store *store;
	struct layer *layer;
	enum {
		CHECKPOINT_BETWEEN_STEPS,
		CHECKPOINT_PACKING,
		CHECKPOINT_WRITING,
		CHECKPOINT_INDEXING,
		CHECKPOINT_RETIRING,
	} phase;
	struct fold fold;
	checkpoint_record_t record;

	struct job job;
	struct io_work work;
	int result;
	struct error error;

	struct staged_write writes[MAX_WRITES];
	uint32_t writing, next_block;
	uint32_t allowance;	 /* of blocks, until `pace` fires */
	uint64_t journal_offset; /* when that was given */
	struct io_timer pace;
	bool needs_flush;
	uint32_t retired; /* of the layer's deltas */
};

static struct checkpoint *checkpoint_of(struct io_work *work)
{
	return container_of(work, struct checkpoint, work);
}

static void start_work(struct checkpoint *checkpoint, void (*run)(struct io_work *work),
		       void (*done)(struct io_work *work))
{
	checkpoint->work = (struct io_work){ .run = run, .done = done };
	job_begin(checkpoint->store, &checkpoint->job);
	io_work(checkpoint->store->io, &checkpoint->work);
}

/* Returns whether to go on. */
static bool end_work(struct checkpoint *checkpoint)
{
	struct store *store = checkpoint->store;

	job_end(store, &checkpoint->job);
	store_wake(store);
	if (checkpoint->result)
		store_fail(store, checkpoint->result,
			   checkpoint->error.text[0] ? checkpoint->error.text
						     : "a checkpoint cannot read the index");
	return !store->failed;
}

static void adjust_reservation(struct checkpoint *checkpoint, int64_t blocks)
{
	checkpoint->layer->reserved_blocks += blocks;
	checkpoint->store->space.reserved += blocks;
	checkpoint->store->space.promised += blocks;
}

/* Writing */

/* How many staged blocks from `first` on are adjacent on the disk, and alike if that matters. */
static uint32_t run_length(const struct fold *fold, uint32_t first, bool by_cache)
{
	const struct staged_block *run = &fold->staged[first];
	uint32_t count = 1;

	while (first + count < fold->packed && run[count].address == run->address + count &&
	       (!by_cache || run[count].cache == run->cache))
		count++;
	return count;
}

static struct slice staged_slice(const struct fold *fold, uint32_t first, uint32_t count)
{
	return (struct slice){ fold->staging, fold->staging->data + (size_t)first * BLOCK_BYTES,
			       count * BLOCK_BYTES };
}

static void cache_staged(struct checkpoint *checkpoint)
{
	const struct fold *fold = &checkpoint->fold;

	for (uint32_t first = 0, count; first < fold->packed; first += count) {
		count = run_length(fold, first, true);
		if (fold->staged[first].cache)
			cache_copy(&checkpoint->store->cache, fold->staged[first].address,
				   staged_slice(fold, first, count));
		else
			cache_forget(&checkpoint->store->cache,
				     (struct block_run){ fold->staged[first].address, count });
	}
}

static void run_written(struct io_request *request);

static void write_next_run(struct checkpoint *checkpoint, struct staged_write *write)
{
	const struct fold *fold = &checkpoint->fold;
	uint32_t first = checkpoint->next_block;

	if (first == fold->packed || !checkpoint->allowance || write->checkpoint)
		return;

	uint32_t count = MIN(run_length(fold, first, false), checkpoint->allowance);
	struct slice run = staged_slice(fold, first, count);

	checkpoint->next_block += count;
	checkpoint->allowance -= count;
	checkpoint->writing++;
	checkpoint->needs_flush = true;
	write->checkpoint = checkpoint;
	transfer_start(checkpoint->store, &write->transfer, IO_WRITE,
		       fold->staged[first].address * BLOCK_BYTES,
		       (struct iovec){ run.data, run.length }, run_written);
}

static void run_written(struct io_request *request)
{
	struct staged_write *write = container_of(request, struct staged_write, transfer.request);
	struct checkpoint *checkpoint = write->checkpoint;
	struct store *store = checkpoint->store;

	job_end(store, &write->transfer.job);
	write->checkpoint = NULL;
	checkpoint->writing--;
	if (request->result)
		store_fail(store, request->result, "a checkpoint cannot write data");
	if (!store->failed)
		write_next_run(checkpoint, write);
	if (!checkpoint->writing)
		store_wake(store);
}

/*
 * A commit waits behind whatever the disk was given before it. So beside commits the data goes a
 * little at a time, unless the next layer is waiting already.
 */
static void write_allowance(struct checkpoint *checkpoint)
{
	struct store *store = checkpoint->store;
	const struct journal *journal = &store->journal;
	bool commits = journal->state == JOURNAL_WRITING ||
		       journal->head.offset != checkpoint->journal_offset;
	bool paced =
		commits && !store->busy && TAILQ_NEXT(checkpoint->layer, link) == open_layer(store);

	checkpoint->journal_offset = journal->head.offset;
	checkpoint->allowance = paced ? PACED_BLOCKS : UINT32_MAX;
	if (checkpoint->fold.packed - checkpoint->next_block > checkpoint->allowance)
		io_timer_start(store->io, &checkpoint->pace, PACE_NS);
	for (int i = 0; i < MAX_WRITES && !store->failed; i++)
		write_next_run(checkpoint, &checkpoint->writes[i]);
}

static void pace(struct io_timer *timer)
{
	write_allowance(container_of(timer, struct checkpoint, pace));
}

static bool has_written_step(const struct checkpoint *checkpoint)
{
	return checkpoint->phase == CHECKPOINT_WRITING && !checkpoint->writing &&
	       checkpoint->next_block == checkpoint->fold.packed;
}

/* Packing */

static void pack(struct io_work *work)
{
	struct checkpoint *checkpoint = checkpoint_of(work);

	checkpoint->result = fold_objects(&checkpoint->fold);
}

static void packed(struct io_work *work)
{
	struct checkpoint *checkpoint = checkpoint_of(work);
	const struct fold *fold = &checkpoint->fold;

	if (!end_work(checkpoint))
		return;
	for (uint32_t i = fold->packed; i < fold->supplied; i++)
		allocator_release(&checkpoint->store->space.allocator,
				  (struct block_run){ fold->staged[i].address, 1 });
	adjust_reservation(checkpoint, fold->supplied - fold->packed);
	checkpoint->phase = CHECKPOINT_WRITING;
	checkpoint->next_block = 0;
	write_allowance(checkpoint);
}

static void start_step(struct checkpoint *checkpoint)
{
	struct store *store = checkpoint->store;
	struct fold *fold = &checkpoint->fold;
	uint64_t reserved = checkpoint->layer->reserved_blocks;
	uint32_t wanted = (uint32_t)MIN(reserved, store->limits.step_blocks);

	/* The blocks are there, but the file system may have yet to back them. */
	if (space_usable(&store->space) < wanted)
		return;
	fold->packed = fold->supplied = 0;
	fold->last_supply = wanted == reserved;
	while (fold->supplied < wanted) {
		struct block_run run =
			allocator_take(&store->space.allocator, wanted - fold->supplied,
				       LEAST_RUN_BLOCKS, store->space.backed);

		INVARIANT(run.count);
		for (uint32_t i = 0; i < run.count; i++)
			fold->staged[fold->supplied++].address = run.address + i;
	}
	adjust_reservation(checkpoint, -(int64_t)wanted);
	checkpoint->phase = CHECKPOINT_PACKING;
	start_work(checkpoint, pack, packed);
}

/* Indexing */

static void write_index(struct io_work *work)
{
	struct checkpoint *checkpoint = checkpoint_of(work);
	struct fold *fold = &checkpoint->fold;
	int err = checkpoint->needs_flush ? disk_flush(fold->file) : 0;

	if (err)
		error_set(&checkpoint->error, err, "a checkpoint cannot flush its data");
	if (!err)
		err = fold_finish(fold, &checkpoint->record);
	if (!err)
		err = kv_write(fold->index.kv, &fold->index.batch, &checkpoint->error);
	kv_batch_free(&fold->index.batch);
	checkpoint->result = err;
}

static void index_written(struct io_work *work)
{
	struct checkpoint *checkpoint = checkpoint_of(work);
	struct layer *layer = checkpoint->layer;

	if (!end_work(checkpoint))
		return;
	if (checkpoint->fold.damaged_blocks)
		log_warn("a checkpoint could not read %" PRIu32 " partly changed blocks",
			 checkpoint->fold.damaged_blocks);
	view_renew(checkpoint->store, checkpoint->fold.usage.released);
	checkpoint->fold.usage.released = (block_run_list_t){ 0 };
	checkpoint->phase = CHECKPOINT_RETIRING;
	layer->indexed = checkpoint->store->may_count = true;
	checkpoint->store->checkpoints++;
	store_want_batch(checkpoint->store);
	space_layer_indexed(checkpoint->store, layer);
	journal_layer_indexed(checkpoint->store, layer);
}

static void start_indexing(struct checkpoint *checkpoint)
{
	struct store *store = checkpoint->store;

	adjust_reservation(checkpoint, -(int64_t)checkpoint->layer->reserved_blocks);
	checkpoint->record = (checkpoint_record_t){ .store_id = store->superblock.id,
						    .journal = checkpoint->layer->end,
						    .checkpoints = store->checkpoints + 1,
						    .runs = store->runs,
						    .last_omap = store->last_omap,
						    .frontier = MIN(store->space.allocator.frontier,
								    store->space.backed) };
	checkpoint->phase = CHECKPOINT_INDEXING;
	start_work(checkpoint, write_index, index_written);
}

static void retire(struct checkpoint *checkpoint)
{
	struct store *store = checkpoint->store;
	delta_list_t deltas = checkpoint->layer->deltas;
	uint32_t end = MIN(checkpoint->retired + RETIREMENTS_PER_TURN, deltas.count);

	while (checkpoint->retired < end)
		object_retire_delta(store, deltas.items[checkpoint->retired++].delta);
	store_resume_later(store);
	if (end < deltas.count)
		return;
	TAILQ_REMOVE(&store->layers, checkpoint->layer, link);
	layer_free(checkpoint->layer);
	checkpoint_destroy(store);
}

static struct checkpoint *checkpoint_new(struct store *store, struct layer *layer)
{
	struct checkpoint *checkpoint = NEW(struct checkpoint);

	checkpoint->store = store;
	checkpoint->layer = layer;
	checkpoint->pace.fire = pace;
	fold_init(&checkpoint->fold, store->file, store->index.kv, layer,
		  (uint32_t)MIN(layer->reserved_blocks, store->limits.step_blocks));
	return checkpoint;
}

void checkpoint_advance(struct store *store)
{
	struct layer *oldest = TAILQ_FIRST(&store->layers);

	if (oldest == open_layer(store) || oldest->unwritten)
		return;
	if (!store->checkpoint)
		store->checkpoint = checkpoint_new(store, oldest);

	struct checkpoint *checkpoint = store->checkpoint;

	if (has_written_step(checkpoint)) {
		io_timer_stop(store->io, &checkpoint->pace);
		cache_staged(checkpoint);
		checkpoint->phase = CHECKPOINT_BETWEEN_STEPS;
	}
	if (checkpoint->phase == CHECKPOINT_RETIRING)
		retire(checkpoint);
	else if (checkpoint->phase == CHECKPOINT_BETWEEN_STEPS &&
		 fold_has_objects_left(&checkpoint->fold))
		start_step(checkpoint);
	else if (checkpoint->phase == CHECKPOINT_BETWEEN_STEPS)
		start_indexing(checkpoint);
}

void checkpoint_destroy(struct store *store)
{
	if (!store->checkpoint)
		return;
	io_timer_stop(store->io, &store->checkpoint->pace);
	fold_destroy(&store->checkpoint->fold);
	free(store->checkpoint);
	store->checkpoint = NULL;
}
