/* A monitor's Raft log on disk. */
#pragma once

#include "common/io/kv.h"
#include "mon/raft/raft.h"

/* Whose store it is. A monitor opens no other. */
#define STORE_OWNER_FIELDS(F, T) \
	F(T, uint32, format)     \
	F(T, guid, fsid)         \
	F(T, uint32, rank)       \
	F(T, uint32, members)
CODEC_STRUCT(store_owner, STORE_OWNER_FIELDS);

enum {
	STORAGE_FORMAT = 1
};

struct storage {
	struct kv *kv;
	uint64_t compacted, last; /* it holds the entries after the one, up to the other */
};

/* Both block, and leave the storage to be closed even if they fail. */
int storage_create(struct storage *storage, struct io *io, const char *folder,
		   const store_owner_t *owner, const struct raft_log *log, struct error *error);
int storage_open(struct storage *storage, struct io *io, const char *folder,
		 const store_owner_t *owner, struct raft_log *log, struct error *error);
void storage_close(struct storage *storage);

/* Adds what the output asks to save. The caller writes the batch before it prepares another. */
void storage_prepare(struct storage *storage, const struct raft_log *log,
		     const struct raft_output *output, struct kv_batch *batch);
