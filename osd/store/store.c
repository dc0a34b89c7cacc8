/* Opening and closing, and the decisions that concern the store as a whole. */
#include <limits.h>
#include <stdio.h>

#include "common/base/log.h"
#include "osd/store/internal.h"
#include "osd/store/superblock.h"

#define TICK_NS MILLISECONDS(500)
#define MAX_LAYER_AGE_NS SECONDS(5)
#define MAX_SUPERSEDED_BLOCKS (MIB(128) / BLOCK_BYTES)

enum {
	MAX_SEALED_LAYERS = 3,
	/* Sixteenths of the memory. The last one is for what a checkpoint builds. */
	CACHE_SHARE = 6,
	INDEX_SHARE = 3,
	DIRTY_SHARE = 4,
	OBJECT_SHARE = 1,
	IN_FLIGHT_SHARE = 1,
};

static uint64_t share(const struct store_config *config, unsigned sixteenths)
{
	return config->memory_bytes / 16 * sixteenths;
}

void job_begin(struct store *store, struct job *job)
{
	job->started_ns = io_now(store->io);
	TAILQ_INSERT_TAIL(&store->jobs, job, link);
}

void job_end(struct store *store, struct job *job)
{
	TAILQ_REMOVE(&store->jobs, job, link);
}

void transfer_start(struct store *store, struct transfer *transfer, enum io_disk_op op,
		    uint64_t offset, struct iovec memory, void (*done)(struct io_request *request))
{
	transfer->iov = memory;
	transfer->request = (struct io_request){ .op = op,
						 .offset = offset,
						 .length = memory.iov_len,
						 .iov = memory.iov_base ? &transfer->iov : NULL,
						 .iov_count = memory.iov_base != NULL,
						 .done = done };
	job_begin(store, &transfer->job);
	io_submit(store->file, &transfer->request);
}

void store_fail(struct store *store, int code, const char *what)
{
	struct error error;

	if (store->failed)
		return;
	store->failed = store->busy = true;
	error_set_errno(&error, code, "%s", what);
	store->config.failed(store->config.owner, error.text);
}

static uint64_t dirty_bytes(const struct store *store)
{
	const struct layer *layer;
	uint64_t bytes = 0;

	TAILQ_FOREACH(layer, &store->layers, link)
		bytes += layer->memory_bytes;
	return bytes;
}

/* The cache also has what the layers leave of their share. */
static void fit_cache(struct store *store)
{
	uint64_t own = share(&store->config, CACHE_SHARE), most = store->limits.dirty_bytes;
	uint64_t spare = most - MIN(dirty_bytes(store), most);

	cache_set_limit(&store->cache, own + spare - MIN(store->lent_bytes, own / 8 * 7 + spare));
}

void store_lend_cache(struct store *store, uint64_t bytes)
{
	store->lent_bytes = bytes;
	fit_cache(store);
}

/* Pace */

/* The open layer alone never reaches these limits, so a checkpoint always brings relief. */
static bool is_overloaded(const struct store *store)
{
	const struct journal *journal = &store->journal;
	uint64_t ring_bytes = journal->head.offset - journal->tail_offset + journal->queued_bytes;
	uint64_t sealed_layers = open_layer(store)->number - TAILQ_FIRST(&store->layers)->number;

	return store->failed || sealed_layers > MAX_SEALED_LAYERS ||
	       ring_bytes > store->superblock.journal_bytes / 8 * 7 ||
	       dirty_bytes(store) > store->limits.dirty_bytes ||
	       store->in_flight_bytes > store->limits.in_flight_bytes;
}

bool store_is_busy(const struct store *store)
{
	return store->busy;
}

void store_await_relief(struct store *store, struct store_waiter *waiter)
{
	if (store->busy)
		TAILQ_INSERT_TAIL(&store->awaiting_relief, waiter, link);
	else
		store_commit(store, waiter);
}

static void relieve(struct store *store)
{
	struct store_waiter *waiter;

	store->busy = false;
	while ((waiter = TAILQ_FIRST(&store->awaiting_relief))) {
		TAILQ_REMOVE(&store->awaiting_relief, waiter, link);
		store_commit(store, waiter);
	}
	store->config.relieved(store->config.owner);
}

static void advance(struct io_task *task)
{
	struct store *store = container_of(task, struct store, advance);

	objects_start_loads(store);
	if (!store->failed)
		space_advance(store);
	if (!store->failed)
		writes_advance(store);
	if (!store->failed)
		journal_advance(store);
	if (!store->failed)
		checkpoint_advance(store);
	if (!store->failed)
		census_advance(store);
	fit_cache(store);
	if (store->busy && !is_overloaded(store))
		relieve(store);
}

void store_wake(struct store *store)
{
	if (!store_is_inspected(store))
		io_defer(store->io, &store->advance);
}

static void resume(struct io_timer *timer)
{
	store_wake(container_of(timer, struct store, resume));
}

void store_resume_later(struct store *store)
{
	if (!store->resume.armed)
		io_timer_start(store->io, &store->resume, MICROSECONDS(20));
}

void store_seal_layer(struct store *store)
{
	struct layer *next = layer_new(open_layer(store)->number + 1);

	TAILQ_INSERT_TAIL(&store->layers, next, link);
	store_wake(store);
}

/*
 * A checkpoint takes a layer whole. So a layer must fit the ring, and must not hold back much of
 * the space that its own later transactions could need. Memory other than data counts twice, since
 * the checkpoint builds a batch of it.
 */
static bool is_layer_full(const struct store *store, const struct layer *layer)
{
	return layer->journal_bytes >= store->superblock.journal_bytes / 3 ||
	       2 * layer->memory_bytes - layer->data_bytes >= store->limits.layer_bytes ||
	       layer->reserved_blocks + layer->superseded_blocks >
		       MIN(space_available(&store->space) / 4, MAX_SUPERSEDED_BLOCKS);
}

static void commit_empty(struct store *store)
{
	journal_transaction(store);
	journal_commit(store);
}

/* Runs while there is a batch to seal or a layer to age. */
static void tick(struct io_timer *timer)
{
	struct store *store = container_of(timer, struct store, tick);
	struct journal *journal = &store->journal;
	uint64_t changed_ns = open_layer(store)->changed_ns;

	if (store->failed)
		return;
	if (journal->unsealed && journal->durable == store->committed_at_tick &&
	    journal->durable == journal->committed)
		commit_empty(store);
	store->committed_at_tick = journal->committed;
	if (changed_ns && io_now(store->io) - changed_ns >= MAX_LAYER_AGE_NS)
		store_seal_layer(store);
	if (journal->unsealed || open_layer(store)->changed_ns)
		io_timer_start(store->io, timer, TICK_NS);
}

static void start_ticking(struct store *store)
{
	if (!store->tick.armed)
		io_timer_start(store->io, &store->tick, TICK_NS);
}

void store_want_batch(struct store *store)
{
	store->journal.unsealed = true;
	start_ticking(store);
}

void store_count_run(struct store *store)
{
	journal_add(store, &(journal_record_t){ .kind = RECORD_RUN, .counter = ++store->runs });
}

void store_commit(struct store *store, struct store_waiter *durable)
{
	struct layer *layer = open_layer(store);

	if (store->journal.open) {
		if (!layer->changed_ns)
			layer->changed_ns = io_now(store->io);

		bool only_indexed = journal_commit(store);

		if (only_indexed || is_layer_full(store, layer))
			store_seal_layer(store);
		/* Without a later batch, nothing would show if the index lost it. */
		if (only_indexed)
			commit_empty(store);
		start_ticking(store);
		store->busy = store->busy || is_overloaded(store);
	}
	if (durable) {
		durable->sequence = store->journal.committed;
		TAILQ_INSERT_TAIL(&store->journal.waiters, durable, link);
		store_wake(store);
	}
}

void store_status(const struct store *store, struct store_status *status)
{
	const struct job *oldest = TAILQ_FIRST(&store->jobs);

	*status = (struct store_status){
		.id = store->superblock.id,
		.runs = store->runs,
		.lock = store->file->lock,
		.oldest_io_started_ns = oldest ? oldest->started_ns : 0,
	};
	space_status(&store->space, status);
}

/* Formatting and opening */

static int path_of(const struct store_config *config, const char *name, char path[PATH_MAX],
		   struct error *error)
{
	if (snprintf(path, PATH_MAX, "%s/%s", config->path, name) < PATH_MAX)
		return 0;
	return error_set(error, -ENAMETOOLONG, "the path of the store is too long");
}

static int open_block(const struct store_config *config, uint64_t create_size,
		      struct io_file **file, struct error *error)
{
	char path[PATH_MAX];
	int err = path_of(config, "block", path, error);

	if (err)
		return err;
	err = io_open_file(config->io, path, create_size, file);
	if (err == -EWOULDBLOCK)
		return error_set(error, err, "%s is locked: another process is using it", path);
	if (err)
		return error_set_errno(error, err, "cannot %s %s", create_size ? "create" : "open",
				       path);
	return 0;
}

static int open_index(const struct store_config *config, bool create, struct kv **kv,
		      struct error *error)
{
	char path[PATH_MAX];
	struct kv_config kv_config = { .path = path,
				       .create = create,
				       .memory_bytes = share(config, INDEX_SHARE),
				       .read_only = config->damaged != NULL };
	int err = path_of(config, "index", path, error);

	if (!err)
		err = kv_open(config->io, &kv_config, kv, error);
	return err == -ENOENT && !create ? error_set(error, -EIO, "%s is missing", path) : err;
}

static int create_index(const struct store_config *config, uint64_t store_id, struct error *error)
{
	struct index index = { 0 };
	int err = open_index(config, true, &index.kv, error);

	if (err)
		return err;
	index_put_record(&index, index_table(TABLE_CHECKPOINT), NO_KEY, &checkpoint_record_codec,
			 &(checkpoint_record_t){ .store_id = store_id });
	err = kv_write(index.kv, &index.batch, error);
	kv_close(index.kv);
	index_destroy(&index);
	return err;
}

int store_format(const struct store_config *config, struct error *error)
{
	superblock_t superblock;
	struct io_file *file = NULL;
	struct store_config sized = *config;

	/* Only a device is there beforehand, and it is used whole. */
	if (open_block(config, 0, &file, NULL) == 0) {
		sized.size_bytes = file->size;
		io_close_file(file);
	}

	int err = superblock_plan(&sized, &superblock, error);

	if (!err)
		err = open_block(config, superblock.size_bytes, &file, error);
	if (err)
		return err;
	err = create_index(config, superblock.id, error);
	if (!err) {
		err = superblock_write(file, &superblock);
		if (err)
			error_set_errno(error, err, "cannot write %s/block", config->path);
	}
	io_close_file(file);
	return err;
}

static struct store *store_new(const struct store_config *config)
{
	struct store *store = NEW(struct store);
	struct layer *layer = layer_new(1);

	store->config = *config;
	store->io = config->io;
	store->advance = (struct io_task){ .run = advance, .gathers = true };
	store->resume.fire = resume;
	store->tick.fire = tick;
	TAILQ_INIT(&store->layers);
	TAILQ_INSERT_TAIL(&store->layers, layer, link);
	TAILQ_INIT(&store->jobs);
	TAILQ_INIT(&store->awaiting_relief);
	STAILQ_INIT(&store->unbacked_writes);
	TAILQ_INIT(&store->objects.idle);
	TAILQ_INIT(&store->space.views);
	cache_init(&store->cache, share(config, CACHE_SHARE));
	return store;
}

static struct limits choose_limits(const struct store_config *config, uint64_t journal_bytes)
{
	return (struct limits){
		.layer_bytes = share(config, DIRTY_SHARE) / 8 * 3,
		.dirty_bytes = share(config, DIRTY_SHARE),
		.in_flight_bytes = share(config, IN_FLIGHT_SHARE),
		.object_bytes = share(config, OBJECT_SHARE),
		.direct_bytes = (uint32_t)MIN(journal_bytes / 16, KIB(64)),
		.step_blocks = (uint32_t)(MAX(MIN(config->memory_bytes / 64, MIB(2)), CHUNK_BYTES) /
					  BLOCK_BYTES),
	};
}

/* An inspection goes on with what it has. */
static int tolerate(struct store *store, int err, const struct error *error)
{
	if (!store_is_inspected(store) || !store_error_is_damage(err))
		return err;
	store->config.damaged(store->config.owner, error->text);
	return 0;
}

static int load_checkpoint(struct store *store, struct error *error)
{
	checkpoint_record_t last = { 0 };
	int err = index_get_record(&store->index, index_table(TABLE_CHECKPOINT), NO_KEY,
				   &checkpoint_record_codec, &last);

	if (err == -ENOENT || (!err && last.store_id != store->superblock.id))
		return error_set(error, -EINVAL, "%s/index does not belong to the block file",
				 store->config.path);
	if (!err && last.journal.offset % BLOCK_BYTES)
		err = -EBADMSG;
	if (err)
		return error_set_errno(error, err, "%s/index is damaged", store->config.path);
	store->limits = choose_limits(&store->config, store->superblock.journal_bytes);
	store->last_omap = last.last_omap;
	store->checkpoints = last.checkpoints;
	store->runs = last.runs;
	journal_init(store, last.journal);
	err = space_load(store, last.frontier);
	if (err)
		error_set_errno(error, err, "the bitmap in %s/index is damaged",
				store->config.path);
	err = tolerate(store, err, error);
	if (!err && (err = pgs_load(store)))
		error_set_errno(error, err, "the PGs in %s/index are damaged", store->config.path);
	return tolerate(store, err, error);
}

static int mend_superblocks(struct store *store, struct error *error)
{
	int copy = superblock_bad_copy(store->file);

	if (copy < 0)
		return 0;
	error_set(error, 0, "copy %d of the superblock in %s/block is damaged", copy,
		  store->config.path);
	if (store_is_inspected(store))
		return tolerate(store, -EIO, error);
	log_warn("%s, and is written again", error->text);

	int err = superblock_rewrite(store->file, &store->superblock, copy);

	return err ? error_set_errno(error, err, "cannot write %s/block", store->config.path) : 0;
}

static void start_serving(struct store *store)
{
	store->index.cached_only = true;
	store->may_count = true;
	space_start(store);
	if (store->journal.head.offset != store->journal.tail_offset)
		store_seal_layer(store);
	store->busy = is_overloaded(store);
	store_wake(store);
}

int store_open(const struct store_config *config, struct store **opened, struct error *error)
{
	struct store *store = store_new(config);
	int err = open_block(config, 0, &store->file, error);

	if (!err)
		err = superblock_read(store->file, config, &store->superblock, error);
	if (!err)
		err = open_index(config, false, &store->index.kv, error);
	if (!err)
		err = load_checkpoint(store, error);
	if (!err)
		err = tolerate(store, replay_journal(store, error), error);
	if (!err)
		err = mend_superblocks(store, error);
	if (err) {
		store_close(store);
		return err;
	}
	store->config.path = NULL; /* the caller's, and of no more use */
	if (!store_is_inspected(store))
		start_serving(store);
	*opened = store;
	return 0;
}

void store_close(struct store *store)
{
	struct job *job, *next_job;
	struct layer *layer, *next_layer;

	io_cancel(store->io, &store->advance);
	io_timer_stop(store->io, &store->resume);
	io_timer_stop(store->io, &store->tick);
	TAILQ_FOREACH_SAFE(job, &store->jobs, link, next_job)
		if (job->abandon)
			job->abandon(job);
	writes_destroy(store);
	checkpoint_destroy(store);
	journal_destroy(store);
	TAILQ_FOREACH_SAFE(layer, &store->layers, link, next_layer)
		layer_free(layer);
	objects_destroy(store);
	pgs_destroy(store);
	cache_destroy(&store->cache);
	space_destroy(store);
	if (store->index.kv)
		kv_close(store->index.kv);
	index_destroy(&store->index);
	if (store->file)
		io_close_file(store->file);
	free(store);
}
