/* A monitor's Raft log on disk. */
#pragma once

#include "common/io/kv.h"
#include "mon/raft/raft.h"

/* Whose store it is. */
#define STORE_OWNER_FIELDS(F, T) \
	F(T, guid, fsid)         \
	F(T, member_id, member)
CODEC_STRUCT(store_owner, STORE_OWNER_FIELDS);

struct storage {
	store_owner_t owner;
	struct io_file *label;
	struct kv *kv;
	uint64_t writes;	  /* batches, since its creation */
	uint64_t compacted, last; /* it holds the entries after the one, up to the other */
};

/*
 * Both block, and leave the storage to be closed even if they fail. Opening gives -EUCLEAN for a
 * store that is damaged or missing, and -EPROTONOSUPPORT for a newer one, which it does not touch.
 */
int storage_create(struct storage *storage, struct io *io, const char *folder,
		   const store_owner_t *owner, const struct raft_log *log, struct error *error);
int storage_open(struct storage *storage, struct io *io, const char *folder, struct raft_log *log,
		 struct error *error);
void storage_close(struct storage *storage);

/* Adds what the output asks to save. The caller writes the batch before it prepares another. */
void storage_prepare(struct storage *storage, const struct raft_log *log,
		     const struct raft_output *output, struct kv_batch *batch);
/* Blocks until the batch is durable. After a failure nothing more may be written. */
int storage_write(struct storage *storage, const struct kv_batch *batch, struct error *error);
