/*
 * An ordered key-value store: RocksDB, or the simulator's. Calls that can block are for start-up
 * and workers. Any thread may use a store or a snapshot; a batch or an iterator has one at a time.
 */
#pragma once

#include "common/io/io.h"

struct kv_config {
	const char *path;
	bool create; /* it must not exist yet; otherwise it must */
	uint64_t memory_bytes;
	bool read_only; /* no file changes, and what it shows need not be durable */
};

struct kv_snapshot;

/* Changes that take effect together, in order. It starts zeroed, and copies what it is given. */
struct kv_batch {
	struct builder changes;
};

enum kv_change_kind {
	KV_PUT,
	KV_DELETE,
	KV_DELETE_RANGE
};
struct kv_change {
	enum kv_change_kind kind;
	bytes_t key, value; /* a range ends before `value` */
};

void kv_batch_put(struct kv_batch *batch, bytes_t key, bytes_t value);
void kv_batch_delete(struct kv_batch *batch, bytes_t key);
/* Range deletions slow later scans, so keep them for many keys at once. */
void kv_batch_delete_range(struct kv_batch *batch, bytes_t start, bytes_t end);
void kv_batch_free(struct kv_batch *batch);
/* For backends: the change at `*position`, which starts at 0. False at the end. */
bool kv_batch_next(const struct kv_batch *batch, size_t *position, struct kv_change *change);

/* Sees a key and its value, both borrowed for the call. Returns whether to go on. */
typedef bool kv_visit_fn(void *context, bytes_t key, bytes_t value);

struct kv_read {
	const struct kv_snapshot *snapshot; /* NULL for the newest state */
	bool cached_only; /* never wait for the disk: fail with -EWOULDBLOCK, perhaps part-way */
	kv_visit_fn *visit;
	void *context;
};

struct kv {
	const struct kv_ops *ops;
};

struct kv_ops {
	/* Visits the key, or returns -ENOENT. */
	int (*get)(struct kv *kv, const struct kv_read *read, bytes_t key);
	/* Visits the keys from `start` up to, but without, `end`. */
	int (*scan)(struct kv *kv, const struct kv_read *read, bytes_t start, bytes_t end);
	/* Returns once the batch is durable. After a failure the daemon must stop. */
	int (*write)(struct kv *kv, const struct kv_batch *batch, struct error *error);
	/* Gives back the space of what was deleted. It may rewrite everything. */
	void (*compact)(struct kv *kv);
	/* These three do not block. The size counts what is deleted, until it is compacted. */
	uint64_t (*size)(struct kv *kv);
	struct kv_snapshot *(*snapshot)(struct kv *kv);
	void (*release)(struct kv *kv, struct kv_snapshot *snapshot);
	void (*close)(struct kv *kv);
};

/*
 * Returns -EWOULDBLOCK if another process has it open. All that it shows is durable, even a batch
 * whose writer was killed before its sync.
 */
static inline int kv_open(struct io *io, const struct kv_config *config, struct kv **kv,
			  struct error *error)
{
	return io->ops->open_kv(io, config, kv, error);
}

static inline int kv_get(struct kv *kv, const struct kv_read *read, bytes_t key)
{
	return kv->ops->get(kv, read, key);
}

static inline int kv_scan(struct kv *kv, const struct kv_read *read, bytes_t start, bytes_t end)
{
	return kv->ops->scan(kv, read, start, end);
}

static inline int kv_write(struct kv *kv, const struct kv_batch *batch, struct error *error)
{
	return kv->ops->write(kv, batch, error);
}

static inline void kv_compact(struct kv *kv)
{
	kv->ops->compact(kv);
}

static inline uint64_t kv_size(struct kv *kv)
{
	return kv->ops->size(kv);
}

static inline struct kv_snapshot *kv_snapshot(struct kv *kv)
{
	return kv->ops->snapshot(kv);
}

static inline void kv_release(struct kv *kv, struct kv_snapshot *snapshot)
{
	kv->ops->release(kv, snapshot);
}

static inline void kv_close(struct kv *kv)
{
	kv->ops->close(kv);
}
