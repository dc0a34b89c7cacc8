/* The keys are `owner`, `ballot`, `snapshot`, and `e` followed by an entry's big-endian index. */
#include "mon/storage.h"

#include <endian.h>
#include <limits.h>
#include <stdio.h>

#include "mon/state.h"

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

static int open_kv(struct storage *storage, struct io *io, const char *folder, bool create,
		   struct error *error)
{
	char path[PATH_MAX];
	struct kv_config config = { .path = path, .create = create, .memory_bytes = MIB(16) };

	snprintf(path, sizeof(path), "%s/raft", folder);
	int err = kv_open(io, &config, &storage->kv, error);

	if (err == -EWOULDBLOCK)
		return error_set(error, -EBUSY, "%s is locked by another process", folder);
	return err;
}

int storage_create(struct storage *storage, struct io *io, const char *folder,
		   const store_owner_t *owner, const struct raft_log *log, struct error *error)
{
	struct raft_output all = { .save_ballot = true, .save_snapshot = true };
	struct kv_batch batch = { 0 };
	int err = open_kv(storage, io, folder, true, error);

	if (err)
		return err;
	put(&batch, bytes_of_string("owner"), &store_owner_codec, owner);
	storage_prepare(storage, log, &all, &batch);
	err = kv_write(storage->kv, &batch, error);
	kv_batch_free(&batch);
	return err;
}

struct loader {
	struct arena *arena;
	struct raft_log *log;
	store_owner_t owner;
	int err;
};

static bool load_owner(void *context, bytes_t key UNUSED, bytes_t value)
{
	struct loader *loader = context;

	loader->err = codec_decode(&store_owner_codec, value, loader->arena, &loader->owner);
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
	    codec_decode(&raft_entry_codec, value, loader->arena, &entry))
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
	int err = load_key(kv, "ballot", load_ballot, loader);

	if (!err)
		err = load_key(kv, "snapshot", load_snapshot, loader);
	if (!err)
		err = kv_scan(kv, &(struct kv_read){ .visit = load_entry, .context = loader },
			      bytes_of_string("e"), bytes_of_string("f"));
	return err ? err : loader->err;
}

static int check_owner(const store_owner_t *found, const store_owner_t *owner, const char *folder,
		       struct error *error)
{
	char fsid[GUID_TEXT_SIZE];

	if (found->format != owner->format)
		return error_set(error, -EPROTO,
				 "%s has format %u, but this version reads format %u", folder,
				 found->format, owner->format);
	if (memcmp(&found->fsid, &owner->fsid, sizeof(guid_t)) != 0)
		return error_set(error, -EINVAL, "%s belongs to another cluster, %s", folder,
				 guid_format(&found->fsid, fsid));
	if (found->rank != owner->rank)
		return error_set(error, -EINVAL, "%s belongs to mon.%c", folder, 'a' + found->rank);
	if (found->members != owner->members)
		return error_set(error, -EINVAL,
				 "%s was made for %u monitors, but mon_host lists %u", folder,
				 found->members, owner->members);
	return 0;
}

int storage_open(struct storage *storage, struct io *io, const char *folder,
		 const store_owner_t *owner, struct raft_log *log, struct error *error)
{
	int err = open_kv(storage, io, folder, false, error);

	if (err)
		return err;
	struct loader loader = { .arena = must(arena_new()), .log = log };

	err = load_key(storage->kv, "owner", load_owner, &loader);
	if (err)
		error_set_errno(error, err, "%s holds no monitor's store", folder);
	else
		err = check_owner(&loader.owner, owner, folder, error);
	if (!err) {
		err = load_log(storage->kv, &loader);
		if (err)
			error_set_errno(error, err, "the log in %s is damaged", folder);
	}
	storage->compacted = log->snapshot.index;
	storage->last = raft_log_last(log);
	arena_free(loader.arena);
	return err;
}

void storage_close(struct storage *storage)
{
	if (storage->kv)
		kv_close(storage->kv);
	storage->kv = NULL;
}
