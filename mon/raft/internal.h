/* What the files of this folder share. */
#pragma once

#include "mon/raft/raft.h"

/* The index is that of the snapshot or of an entry. */
uint64_t raft_log_term(const struct raft_log *log, uint64_t index);
void raft_log_truncate(struct raft_log *log, uint64_t from);

/* These change the log, and note what must be saved. */
void raft_put_entry(struct raft *raft, uint64_t index, const raft_entry_t *entry);
void raft_put_snapshot(struct raft *raft, const raft_snapshot_t *snapshot);
void raft_send(struct raft *raft, int to, enum message_type type, const void *body);

void election_follow(struct raft *raft, uint64_t term, int leader);
void election_tick(struct raft *raft);
void election_saved(struct raft *raft, uint64_t took_ns);
void election_stand(struct raft *raft);
void election_receive_vote(struct raft *raft, int from, const raft_vote_t *vote);
void election_receive_reply(struct raft *raft, int from, const raft_vote_reply_t *reply);

void replication_begin(struct raft *raft);
void replication_send(struct raft *raft);
void replication_commit(struct raft *raft);
void replication_receive_append(struct raft *raft, int from, const raft_append_t *append);
void replication_receive_copy(struct raft *raft, int from, const raft_copy_t *copy);
void replication_receive_progress(struct raft *raft, int from, const raft_progress_t *progress);

static inline bool raft_is_majority(const struct raft *raft, int count)
{
	return count > raft->config.members / 2;
}
