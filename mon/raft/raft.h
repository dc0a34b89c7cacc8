/*
 * Raft, with pre-vote, check-quorum, read-index and changes of one member. Pure: its owner
 * feeds it messages and the time, takes its output, makes that durable, calls raft_saved and only
 * then sends the messages. The owner may read the struct, and applies entries up to `commit`.
 */
#pragma once

#include "common/msg/messages.h"

enum raft_role {
	RAFT_FOLLOWER,
	RAFT_PRE_CANDIDATE,
	RAFT_CANDIDATE,
	RAFT_LEADER
};

struct raft_config {
	member_id_t self;
	addr_t addr;
	int founders; /* if not 0, it starts a cluster once so many monitors are known to be new */
	uint64_t election_timeout_ns;
	uint32_t message_bytes; /* of data in one message, which a single entry may exceed */
	uint64_t seed;
};

#define RAFT_BALLOT_FIELDS(F, T) \
	F(T, uint64, term)       \
	F(T, member_id, voted_for)
CODEC_STRUCT(raft_ballot, RAFT_BALLOT_FIELDS);

/* The owner's state once it has applied the entry at `index`, which was of `term`. */
#define RAFT_SNAPSHOT_FIELDS(F, T) \
	F(T, uint64, index)        \
	F(T, uint64, term)         \
	F(T, bytes, state)         \
	F(T, raft_member_list, roster)
CODEC_STRUCT(raft_snapshot, RAFT_SNAPSHOT_FIELDS);

/* What survives a restart. The entries follow the snapshot. */
struct raft_log {
	raft_ballot_t ballot;
	raft_snapshot_t snapshot;
	raft_entry_list_t entries;
};

struct raft_message {
	member_id_t to; /* NO_MEMBER for every address that is known */
	enum message_type type;
	void *body;
};

/* Which parts of the log to save, as it is when this is taken; and what to send afterwards. */
struct raft_output {
	bool save_ballot, save_snapshot;
	uint64_t save_from; /* replace the entries from this index on, unless it is 0 */
	struct {
		struct raft_message *items;
		uint32_t count;
	} messages;
};

struct raft_roster {
	raft_member_t items[MAX_MONS];
	uint32_t count;
};

/* What a leader knows of another member. */
struct raft_follower {
	uint64_t next, match;
	uint64_t in_flight; /* the sequence of the oldest unanswered message, or 0 */
	uint64_t answered;  /* the highest sequence that it has answered */
	uint64_t commit_sent, sent_ns, heard_ns;
	uint32_t copied;
};

struct raft {
	struct raft_config config;
	struct raft_log log;
	struct raft_output output;
	uint64_t now_ns, commit;
	uint64_t saving, saved; /* the log is being made durable, and is durable, up to here */
	bool writing;		/* an output that saves something has been taken */
	uint64_t write_began_ns;

	struct raft_roster roster; /* the last in the log, committed or not */
	uint64_t roster_index;
	struct raft_roster newcomers; /* a founder's */
	uint64_t started_ns, announce_ns;
	bool dismissed; /* it is a member no longer, and its owner should stop */

	enum raft_role role;
	member_id_t leader;
	uint64_t leader_heard_ns, election_ns, draws;
	unsigned votes; /* a bit for each rank */
	unsigned failed_elections;
	bool retiring;
	bool has_caught_up; /* with all that a leader had committed, since it started */

	struct raft_follower followers[MAX_MONS]; /* by rank */
	uint64_t sequence, read_sequence;

	struct builder copy; /* of a leader's snapshot, so far */
	uint64_t copy_index, copy_term;
};

/* Whether no two have one rank. An empty one is valid. */
bool raft_roster_is_valid(raft_member_list_t roster);

/* Both copy what they are given. Nothing else may change a log that a `struct raft` has taken over.
 */
void raft_log_set_snapshot(struct raft_log *log, const raft_snapshot_t *snapshot);
void raft_log_append(struct raft_log *log, const raft_entry_t *entry);
void raft_log_free(struct raft_log *log);
uint64_t raft_log_last(const struct raft_log *log);
/* NULL if the index is in the snapshot or past the end. */
const raft_entry_t *raft_log_entry(const struct raft_log *log, uint64_t index);

/* Takes over the log, which is durable. */
void raft_init(struct raft *raft, const struct raft_config *config, struct raft_log *log,
	       uint64_t now_ns);
void raft_free(struct raft *raft);

/* Call it at least twenty times per election timeout. */
void raft_tick(struct raft *raft, uint64_t now_ns);
void raft_receive(struct raft *raft, member_id_t from, enum message_type type, const void *body,
		  uint64_t now_ns);
/* A working connection broke. This only saves waiting for a timeout. */
void raft_link_lost(struct raft *raft, member_id_t member, uint64_t now_ns);
/* Stands for no more elections. A leader hands over as soon as a follower has its whole log. */
void raft_retire(struct raft *raft);

/* Whether it leads and knows all that was ever committed. The next three are for a leader. */
bool raft_leads(const struct raft *raft);
/* Returns the index of the new entry. */
uint64_t raft_propose(struct raft *raft, bytes_t data);
/* Once the number returned is confirmed, `commit` covers all that was committed before the call. */
uint64_t raft_begin_read(struct raft *raft);
bool raft_read_confirmed(const struct raft *raft, uint64_t read);
/* Whether the leader has heard from this member lately. */
bool raft_in_quorum(const struct raft *raft, member_id_t member);

/* All but the fsid, which is its owner's to add. */
raft_announce_t raft_describe_self(const struct raft *raft);
/* NULL if there is none. */
const raft_member_t *raft_member(const struct raft *raft, member_id_t id);
const raft_member_t *raft_member_at(const struct raft *raft, int rank);
bool raft_votes(const struct raft *raft, member_id_t id);
/* Whether a leader may change the members: it leads, and the last change is committed. */
bool raft_is_settled(const struct raft *raft);
/* Whether the voters that answer the leader would be a majority without this member. */
bool raft_can_spare(const struct raft *raft, member_id_t id);
/* Like raft_propose, for a settled leader. The same entry removes a member. */
uint64_t raft_propose_removal(struct raft *raft, member_id_t id, bytes_t data);

/* Replaces the entries up to `index`, which is committed, by the state that they led to. */
void raft_compact(struct raft *raft, uint64_t index, bytes_t state);

/* Each output is followed by raft_saved before the next is taken. */
void raft_take_output(struct raft *raft, struct raft_output *output);
void raft_saved(struct raft *raft);
bool raft_output_saves(const struct raft_output *output);
void raft_output_free(struct raft_output *output);
