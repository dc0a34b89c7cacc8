/* What the files of this folder share. */
#pragma once

#include "mon/raft/raft.h"

/* The index is that of the snapshot or of an entry. */
uint64_t raft_log_term(const struct raft_log *log, uint64_t index);
/* The members as of `*index`, which becomes that of the entry or snapshot that names them. */
raft_member_list_t raft_log_roster(const struct raft_log *log, uint64_t *index);
void raft_log_truncate(struct raft_log *log, uint64_t from);

/* These change the log, and note what must be saved. */
void raft_put_entry(struct raft *raft, uint64_t index, const raft_entry_t *entry);
void raft_put_snapshot(struct raft *raft, const raft_snapshot_t *snapshot);
void raft_send(struct raft *raft, member_id_t to, enum message_type type, const void *body);

void election_follow(struct raft *raft, uint64_t term, member_id_t leader);
void election_tick(struct raft *raft);
void election_saved(struct raft *raft, uint64_t took_ns);
void election_stand(struct raft *raft);
void election_receive_vote(struct raft *raft, member_id_t from, const raft_vote_t *vote);
void election_receive_reply(struct raft *raft, member_id_t from, const raft_vote_reply_t *reply);

void replication_begin(struct raft *raft);
void replication_send(struct raft *raft);
void replication_commit(struct raft *raft);
void replication_receive_append(struct raft *raft, member_id_t from, const raft_append_t *append);
void replication_receive_copy(struct raft *raft, member_id_t from, const raft_copy_t *copy);
void replication_receive_progress(struct raft *raft, member_id_t from,
				  const raft_progress_t *progress);

void membership_follow_log(struct raft *raft);
void membership_tick(struct raft *raft);
void membership_promote(struct raft *raft, member_id_t id);
void membership_receive_announce(struct raft *raft, const raft_announce_t *announce);
bool membership_may_stand(const struct raft *raft);
/* Whether a committed change has left it out. */
bool membership_has_ended(const struct raft *raft);
/* `ranks` has a bit for each member that agrees. Only voters count. */
bool raft_is_majority(const struct raft *raft, unsigned ranks);

static inline unsigned rank_bit(member_id_t id)
{
	return 1U << member_rank(id);
}

#define FOLLOWER(raft, id) (&(raft)->followers[member_rank(id)])
