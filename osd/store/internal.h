/*
 * The state of an open store, and the calls between the files that share it.
 *
 * A change goes into the newest layer and into the open transaction. The journal makes transactions
 * durable; a checkpoint moves the oldest layer into the data area and the index. A query looks
 * through the layers, newest first, down to a view of the index.
 */
#pragma once

#include <uthash.h>

#include "common/base/error.h"
#include "osd/store/cache.h"
#include "osd/store/index.h"
#include "osd/store/layer.h"
#include "osd/store/scratch.h"
#include "osd/store/store.h"

TAILQ_HEAD(waiters, store_waiter);

/* Disk or worker activity in flight. */
struct job {
	TAILQ_ENTRY(job) link;
	uint64_t started_ns;
	void (*abandon)(struct job *job); /* frees it if the store closes first; may be NULL */
};

struct transfer {
	struct job job;
	struct io_request request;
	struct iovec iov;
};

/* The index as one checkpoint left it. While it is held, no block that it can lead to is reused. */
struct view {
	TAILQ_ENTRY(view) link;
	struct kv_snapshot *snapshot;
	uint32_t holds;
	block_run_list_t released; /* by the next checkpoint */
};

struct transaction {
	STAILQ_ENTRY(transaction) link;
	struct layer *layer;
	uint64_t number;
	struct builder records;
	uint64_t reserved_blocks;
	uint32_t data_writes; /* in flight */
};

struct journal {
	struct transaction *open;
	STAILQ_HEAD(, transaction) queue, spares;
	uint32_t spare_count;
	uint64_t committed, durable; /* numbers of transactions */
	struct waiters waiters;

	journal_position_t head;
	uint64_t tail_offset, queued_bytes, max_batch_bytes;
	bool unsealed; /* no batch vouches for the last one that has records */

	/* What is on its way to the disk, in a batch or by a checkpoint, ends with `last`. */
	enum {
		JOURNAL_IDLE,
		JOURNAL_WRITING,
		JOURNAL_AWAITING_CHECKPOINT
	} state;
	struct layer *layer;
	uint64_t last;
	struct transfer write;
	struct buf *batch;
};

struct space {
	struct allocator allocator;
	uint64_t reserved; /* blocks for the checkpoints of all layers */
	uint64_t promised; /* the part of that for transactions that may be durable */
	TAILQ_HEAD(views, view) views;

	uint64_t backed; /* the file system has given room to the blocks below this */
	uint64_t backing_step;
	bool backing, file_system_full;
	struct transfer backing_request;
	struct io_timer retry;

	struct io_space file_system; /* as last measured */
	uint32_t sharers;	     /* the stores on it */
	bool wants_measure;
	uint64_t limit; /* the blocks below this are backed, or can be from this store's share */

	uint64_t index_bytes, unindexed_bytes; /* in the index, and on their way from layers */
	struct {
		struct io_work work; /* no job, since it may well take long */
		bool useful, running;
		uint64_t started_ns, not_before_ns;
	} compaction;
};

struct object {
	struct store_object public;
	struct object_state state;
	struct delta *newest;
	uint32_t holds;
	bool was_read; /* since its newest delta began */
	struct waiters loading;
	struct cached_map **maps; /* by chunk, as in the newest view */
	uint32_t map_count;
	uint64_t map_bytes, charge_bytes;
	TAILQ_ENTRY(object) link; /* while nothing holds it */
	UT_hash_handle hh;
};

struct objects {
	struct object *by_key;
	TAILQ_HEAD(, object) idle;
	uint64_t bytes;
	struct loads *loads; /* that no worker has yet */
};

struct store_pg {
	uint64_t number; /* the pool, then the seed */
	pg_record_t usage;
	struct pg_delta *delta; /* valid while layer `delta_layer` lasts */
	uint64_t delta_layer;
	uint64_t estimate_layer; /* which made `usage` an estimate; 0 if the index had that */
	UT_hash_handle hh;
};

/* The shares of the memory, and what follows from the size of the journal. */
struct limits {
	uint64_t layer_bytes, dirty_bytes, in_flight_bytes, object_bytes;
	uint32_t direct_bytes; /* so many bytes of whole blocks bypass the journal */
	uint32_t step_blocks;  /* what a checkpoint writes at a time */
};

struct store {
	struct store_config config;
	struct io *io;
	struct io_file *file;
	struct index index; /* the loop's, on the newest view; it blocks only in store_open */
	superblock_t superblock;
	struct limits limits;

	TAILQ_HEAD(layers, layer) layers; /* the last is open and the others are sealed */
	struct objects objects;
	struct store_pg *pgs;
	uint64_t last_omap, checkpoints, runs;
	struct cache cache;
	uint64_t lent_bytes; /* of the cache's share */
	struct space space;
	struct journal journal;
	struct checkpoint *checkpoint; /* of the first layer, while it runs */

	TAILQ_HEAD(, job) jobs;
	uint64_t in_flight_bytes;		   /* of data that bypasses the journal */
	STAILQ_HEAD(, data_write) unbacked_writes; /* in order of address */
	struct io_task advance;
	struct io_timer resume, tick;
	uint64_t committed_at_tick;
	bool busy, failed;
	bool counting, may_count; /* a census runs; one may have become possible */
	struct waiters awaiting_relief;
};

/* store.c */

static inline struct layer *open_layer(const struct store *store)
{
	return TAILQ_LAST(&store->layers, layers);
}

static inline bool store_is_inspected(const struct store *store)
{
	return store->config.damaged != NULL;
}

void store_seal_layer(struct store *store);
/* Has each part do what it now can: at the end of this turn; or after other work had a turn. */
void store_wake(struct store *store);
void store_resume_later(struct store *store);
/* Has a batch written soon, even if nothing changes. */
void store_want_batch(struct store *store);
/* Only from the loop. */
void store_fail(struct store *store, int code, const char *what);

void job_begin(struct store *store, struct job *job);
void job_end(struct store *store, struct job *job);
/* Begins the job, which `done` ends. */
void transfer_start(struct store *store, struct transfer *transfer, enum io_disk_op op,
		    uint64_t offset, struct iovec memory, void (*done)(struct io_request *request));

/* space.c */

int space_load(struct store *store, uint64_t frontier);
/* After replay. It blocks. */
void space_start(struct store *store);
void space_destroy(struct store *store);
void space_count_index(struct store *store, uint64_t bytes);
void space_advance(struct store *store);
uint64_t space_total(const struct space *space);
/* Fills in the sizes. */
void space_status(const struct space *space, struct store_status *status);
/* Counts what a change adds to the index. */
void space_count_change(struct store *store, const object_change_t *change);
void space_layer_indexed(struct store *store, const struct layer *layer);
/* Neither taken nor reserved. */
uint64_t space_available(const struct space *space);
/* Free and backed by the file system. */
uint64_t space_usable(const struct space *space);
/* Whether more will be usable, even if no other checkpoint runs. */
bool space_will_grow(const struct space *space);

/* Starts a view of the index as it is now, and takes over the blocks that it no longer names. */
void view_renew(struct store *store, block_run_list_t released);
struct view *view_hold(struct store *store);
void view_release(struct store *store, struct view *view);

/* journal.c */

void journal_init(struct store *store, journal_position_t position);
void journal_destroy(struct store *store);
struct transaction *journal_transaction(struct store *store); /* the open one */
void journal_add(struct store *store, const journal_record_t *record);
/* Queues the open transaction. Returns whether only a checkpoint can make it durable. */
bool journal_commit(struct store *store);
void journal_advance(struct store *store);
void journal_layer_indexed(struct store *store, struct layer *layer);
uint32_t batch_header_checksum(const struct batch_header *header);

static inline uint64_t batch_bytes(uint64_t record_bytes)
{
	return roundup(sizeof(struct batch_header) + record_bytes, BLOCK_BYTES);
}

/* replay.c */

int replay_journal(struct store *store, struct error *error);

/* objects.c */

static inline struct object *object_of(struct store_object *object)
{
	return container_of(object, struct object, public);
}

/* The delta in the open layer, to change. object_publish then makes its state the object's. */
struct delta *object_delta(struct store *store, struct object *object);
void object_publish(struct store *store, struct object *object);
/* Parts a delta from its object, once the newest view has it. */
void object_retire_delta(struct store *store, struct delta *delta);
/* The deltas that lie over the newest view, newest first. */
const struct delta *object_deltas(struct store *store, struct object *object);
void delta_set_origin(struct store *store, struct delta *delta, struct object *origin);
/* The next of those, which below a copy is one of its origin's. */
const struct delta *delta_below(struct store *store, const struct delta *delta);
/* A chunk's map in the newest view, if that takes no waiting. Call object_deltas first. */
bool object_map(struct store *store, struct object *object, uint32_t chunk, bytes_t *map);
void objects_start_loads(struct store *store);
void objects_destroy(struct store *store);

/* write.c */

/* Starts the large writes whose blocks have been backed. */
void writes_advance(struct store *store);
void writes_destroy(struct store *store);

/* change.c */

/* Returns -EBADMSG, perhaps part-way, if the record's data or source does not fit it. */
int change_apply(struct store *store, struct store_pg *pg, struct object *object,
		 const journal_record_t *record, bool cache);

/* pgs.c */

int pgs_load(struct store *store);
void pgs_destroy(struct store *store);
struct store_pg *pg_find(struct store *store, uint64_t number);
/* Any record but a change. `pg` is NULL for its creation, which returns it. */
struct store_pg *pg_apply(struct store *store, struct store_pg *pg, const journal_record_t *record);
void pg_count(struct store *store, struct store_pg *pg, int64_t objects, int64_t bytes);
void pg_set_usage(struct store *store, struct store_pg *pg, pg_record_t usage);

/* census.c */

void census_advance(struct store *store);

/* checkpoint.c */

void checkpoint_advance(struct store *store);
void checkpoint_destroy(struct store *store);

/* read.c */

bool read_start(struct store *store, struct object *object, struct store_query *query);
