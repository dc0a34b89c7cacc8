/*
 * The database `raft` has the keys `progress`, `ballot`, `snapshot`, and `e` followed by an entry's
 * big-endian index. RocksDB takes a log that has lost its end for one that a crash cut short, and
 * the monitor would forget what it had promised. So the file `label`, which has the format and the
 * owner in its first block, repeats the progress in its second after each write.
 */
#include "mon/storage.h"

#include <endian.h>
#include <limits.h>
#include <stdio.h>

#include "common/base/sealed.h"
#include "mon/state.h"

enum {
	LABEL_BLOCK_BYTES = 4096,
	OWNER_AT = 0,
	PROGRESS_AT = LABEL_BLOCK_BYTES,
	LABEL_BYTES = 2 * LABEL_BLOCK_BYTES
};

#define STORE_PROGRESS_FIELDS(F, T) \
	F(T, member_id, member)     \
	F(T, uint64, writes)
CODEC_STRUCT(store_progress, STORE_PROGRESS_FIELDS);

static const struct sealed_kind owner_kind = { "monitor's label", 1, &store_owner_codec };
static const struct sealed_kind progress_kind = { "monitor's progress", 1, &store_progress_codec };

struct label_block {
	_Alignas(LABEL_BLOCK_BYTES) uint8_t data[LABEL_BLOCK_BYTES];
};

struct entry_key {
	uint8_t data[1 + sizeof(uint64_t)];
};

static bytes_t entry_key(uint64_t index, struct entry_key *key)
{
	uint64_t big_endian = htobe64(index);

	key->data[0] = 'e';
	memcpy(key->data + 1, &big_endian, sizeof(big_endian));
	return bytes_of(key->data, sizeof(key->data));
}

static void put(struct kv_batch *batch, bytes_t key, const struct codec *codec, const void *value)
{
	struct builder encoded = { 0 };

	kv_batch_put(batch, key, must_encode(codec, value, &encoded));
	builder_free(&encoded);
}

void storage_prepare(struct storage *storage, const struct raft_log *log,
		     const struct raft_output *output, struct kv_batch *batch)
{
	uint64_t compacted = log->snapshot.index, last = raft_log_last(log);
	struct entry_key key;

	put(batch, bytes_of_string("progress"), &store_progress_codec,
	    &(store_progress_t){ storage->owner.member, ++storage->writes });
	if (output->save_ballot)
		put(batch, bytes_of_string("ballot"), &raft_ballot_codec, &log->ballot);
	if (output->save_snapshot)
		put(batch, bytes_of_string("snapshot"), &raft_snapshot_codec, &log->snapshot);
	for (uint64_t index = storage->compacted + 1; index <= MIN(compacted, storage->last);
	     index++)
		kv_batch_delete(batch, entry_key(index, &key));
	for (uint64_t index = last + 1; index <= storage->last; index++)
		kv_batch_delete(batch, entry_key(index, &key));
	if (output->save_from)
		for (uint64_t index = MAX(output->save_from, compacted + 1); index <= last; index++)
			put(batch, entry_key(index, &key), &raft_entry_codec,
			    raft_log_entry(log, index));
	storage->compacted = compacted;
	storage->last = last;
}

static int transfer(struct storage *storage, enum io_disk_op op, uint64_t offset,
		    struct label_block *block)
{
	struct iovec iov = { block->data, sizeof(block->data) };

	return io_perform(storage->label, &(struct io_request){ .op = op,
								.offset = offset,
								.length = iov.iov_len,
								.iov = &iov,
								.iov_count = 1 });
}

static int write_label(struct storage *storage, enum io_disk_op op, uint64_t offset,
		       const struct sealed_kind *kind, const void *value, struct error *error)
{
	struct label_block block = { 0 };
	struct builder sealed = { 0 };

	if (sealed_encode(kind, value, &sealed))
		out_of_memory();
	bytes_copy(block.data, builder_bytes(&sealed));
	builder_free(&sealed);
	int err = transfer(storage, op, offset, &block);

	return err ? error_set_errno(error, err, "cannot write the store's label") : 0;
}

/* The label need not be flushed: it may lag behind the database, and only must not lead it. */
int storage_write(struct storage *storage, const struct kv_batch *batch, struct error *error)
{
	int err = kv_write(storage->kv, batch, error);

	return err ? err
		   : write_label(storage, IO_WRITE, PROGRESS_AT, &progress_kind,
				 &(store_progress_t){ storage->owner.member, storage->writes },
				 error);
}

static int open_label(struct storage *storage, struct io *io, const char *folder, bool create,
		      struct error *error)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/label", folder);
	int err = io_open_file(io, path, create ? LABEL_BYTES : 0, &storage->label);

	if (err == -EWOULDBLOCK)
		return error_set(error, -EBUSY, "%s is locked by another process", folder);
	return err ? error_set_errno(error, err, "cannot %s %s", create ? "create" : "open", path)
		   : 0;
}

static int open_kv(struct storage *storage, struct io *io, const char *folder, bool create,
		   struct error *error)
{
	char path[PATH_MAX];
	struct kv_config config = { .path = path, .create = create, .memory_bytes = MIB(16) };

	snprintf(path, sizeof(path), "%s/raft", folder);
	return kv_open(io, &config, &storage->kv, error);
}

int storage_create(struct storage *storage, struct io *io, const char *folder,
		   const store_owner_t *owner, const struct raft_log *log, struct error *error)
{
	struct raft_output all = { .save_ballot = true, .save_snapshot = true };
	struct kv_batch batch = { 0 };
	int err = open_label(storage, io, folder, true, error);

	if (!err)
		err = open_kv(storage, io, folder, true, error);
	if (err)
		return err;
	storage->owner = *owner;
	storage_prepare(storage, log, &all, &batch);
	err = storage_write(storage, &batch, error);
	kv_batch_free(&batch);
	return err ? err
		   : write_label(storage, IO_WRITE_DURABLE, OWNER_AT, &owner_kind, owner, error);
}

struct loader {
	struct arena *arena;
	struct raft_log *log;
	store_progress_t progress;
	int err;
};

static bool load_progress(void *context, bytes_t key UNUSED, bytes_t value)
{
	struct loader *loader = context;

	loader->err = codec_decode(&store_progress_codec, value, loader->arena, &loader->progress);
	return false;
}

static bool load_ballot(void *context, bytes_t key UNUSED, bytes_t value)
{
	struct loader *loader = context;

	loader->err = codec_decode(&raft_ballot_codec, value, loader->arena, &loader->log->ballot);
	return false;
}

static bool load_snapshot(void *context, bytes_t key UNUSED, bytes_t value)
{
	struct loader *loader = context;
	raft_snapshot_t snapshot;

	loader->err = codec_decode(&raft_snapshot_codec, value, loader->arena, &snapshot);
	if (!loader->err && !raft_roster_is_valid(snapshot.roster))
		loader->err = -EBADMSG;
	if (!loader->err)
		raft_log_set_snapshot(loader->log, &snapshot);
	return false;
}

static bool load_entry(void *context, bytes_t key, bytes_t value)
{
	struct loader *loader = context;
	struct entry_key expected;
	raft_entry_t entry;

	if (!bytes_equal(key, entry_key(raft_log_last(loader->log) + 1, &expected)) ||
	    codec_decode(&raft_entry_codec, value, loader->arena, &entry) ||
	    !raft_roster_is_valid(entry.roster))
		loader->err = -EBADMSG;
	else
		raft_log_append(loader->log, &entry);
	return !loader->err;
}

static int load_key(struct kv *kv, const char *key, kv_visit_fn *visit, struct loader *loader)
{
	int err = kv_get(kv, &(struct kv_read){ .visit = visit, .context = loader },
			 bytes_of_string(key));

	return err ? err : loader->err;
}

static int load_log(struct kv *kv, struct loader *loader)
{
	int err = load_key(kv, "progress", load_progress, loader);

	if (!err)
		err = load_key(kv, "ballot", load_ballot, loader);
	if (!err)
		err = load_key(kv, "snapshot", load_snapshot, loader);
	if (!err)
		err = kv_scan(kv, &(struct kv_read){ .visit = load_entry, .context = loader },
			      bytes_of_string("e"), bytes_of_string("f"));
	return err ? err : loader->err;
}

static int read_label(struct storage *storage, uint64_t offset, const struct sealed_kind *kind,
		      struct arena *arena, void *value, struct error *error)
{
	struct label_block block;

	if (storage->label->size < offset + LABEL_BLOCK_BYTES)
		return error_set(error, -EBADMSG, "the label is cut short");
	int err = transfer(storage, IO_READ, offset, &block);

	return err ? error_set_errno(error, err, "cannot read the label")
		   : sealed_decode(kind, "the label", bytes_of(block.data, sizeof(block.data)),
				   arena, value, error);
}

static int load(struct storage *storage, struct io *io, const char *folder, struct loader *loader,
		struct error *error)
{
	store_progress_t repeated = { 0 };
	int err = read_label(storage, OWNER_AT, &owner_kind, loader->arena, &storage->owner, error);

	if (!err && !member_is_valid(storage->owner.member))
		err = error_set(error, -EBADMSG, "the label names no monitor");
	if (!err)
		err = open_kv(storage, io, folder, false, error);
	if (err)
		return err;
	err = load_log(storage->kv, loader);
	if (err)
		return error_set_errno(error, err, "cannot read the log");
	if (loader->progress.member != storage->owner.member)
		return error_set(error, -EBADMSG, "the database is another monitor's");
	/* A loss of power may have torn this block. It then vouches for nothing. */
	read_label(storage, PROGRESS_AT, &progress_kind, loader->arena, &repeated, NULL);
	storage->writes = loader->progress.writes;
	if (repeated.writes > storage->writes)
		return error_set(error, -EBADMSG,
				 "the database has lost the last %" PRIu64 " of its writes",
				 repeated.writes - storage->writes);
	return 0;
}

/* As opposed to what passes by itself, or is mended by other means than a new store. */
static bool is_damage(int err)
{
	return err == -EBADMSG || err == -EIO || err == -ENOENT || err == -EINVAL;
}

int storage_open(struct storage *storage, struct io *io, const char *folder, struct raft_log *log,
		 struct error *error)
{
	struct loader loader = { .arena = must(arena_new()), .log = log };
	struct error cause;
	int err = open_label(storage, io, folder, false, &cause);

	if (!err)
		err = load(storage, io, folder, &loader, &cause);
	storage->compacted = log->snapshot.index;
	storage->last = raft_log_last(log);
	arena_free(loader.arena);
	if (is_damage(err))
		return error_set(error, -EUCLEAN, "the store in %s is %s: %s", folder,
				 storage->label ? "damaged" : "missing", cause.text);
	return err ? error_set(error, err, "cannot open the store in %s: %s", folder, cause.text)
		   : 0;
}

void storage_close(struct storage *storage)
{
	if (storage->kv)
		kv_close(storage->kv);
	if (storage->label)
		io_close_file(storage->label);
	storage->kv = NULL;
	storage->label = NULL;
}
