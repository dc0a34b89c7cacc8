/* Between monitors. Any of these may be lost, repeated or overtaken. */
#pragma once

#include "common/base/addr.h"
#include "common/base/ids.h"

/*
 * Names one store of one monitor: a random number whose lowest three bits are its rank, 0 for
 * mon.a. A monitor with a new store is another member, which inherits no vote and no promise.
 */
typedef int64_t member_id_t;
CODEC_TYPE(member_id, .kind = CODEC_KIND_SIGNED);
enum {
	NO_MEMBER = -1,
	MEMBER_RANK_MASK = 7
};

static inline int member_rank(member_id_t id)
{
	return (int)(id & MEMBER_RANK_MASK);
}

#define MON_LETTER(id) ((char)('a' + member_rank(id)))

static inline bool member_is_valid(member_id_t id)
{
	return id >= 0 && member_rank(id) < MAX_MONS;
}

#define RAFT_MEMBER_FIELDS(F, T) \
	F(T, member_id, id)      \
	F(T, addr, addr)         \
	F(T, flag, votes) /* not until it has caught up */
CODEC_STRUCT(raft_member, RAFT_MEMBER_FIELDS);

/* To whoever listens, from a monitor that is new, has moved, or hears from no leader. */
#define RAFT_ANNOUNCE_FIELDS(F, T) \
	F(T, guid, fsid)           \
	F(T, member_id, id)        \
	F(T, addr, addr)           \
	F(T, uint64, term)         \
	F(T, flag, empty) /* it has no log */
CODEC_STRUCT(raft_announce, RAFT_ANNOUNCE_FIELDS);

/* Opens a connection. All monitors share one key, so this is what tells them apart. */
#define RAFT_HELLO_FIELDS(F, T)   \
	F(T, raft_announce, from) \
	F(T, member_id, to)
CODEC_STRUCT(raft_hello, RAFT_HELLO_FIELDS);

/* The leader's answer to one that is a member no longer. */
#define RAFT_DISMISS_FIELDS(F, T) F(T, uint64, term)
CODEC_STRUCT(raft_dismiss, RAFT_DISMISS_FIELDS);

/* A pre-vote asks about a term that the sender has not entered, and changes nothing. */
#define RAFT_VOTE_FIELDS(F, T)   \
	F(T, uint64, term)       \
	F(T, flag, pre_vote)     \
	F(T, uint64, last_index) \
	F(T, uint64, last_term)
CODEC_STRUCT(raft_vote, RAFT_VOTE_FIELDS);

/* A grant carries the term that was asked about; a refusal, the voter's own. */
#define RAFT_VOTE_REPLY_FIELDS(F, T) \
	F(T, uint64, term)           \
	F(T, flag, pre_vote)         \
	F(T, flag, granted)
CODEC_STRUCT(raft_vote_reply, RAFT_VOTE_REPLY_FIELDS);

/* Without data, it is the no-op with which a leader opens its term. */
#define RAFT_ENTRY_FIELDS(F, T)   \
	F(T, uint64, term)        \
	F(T, private_bytes, data) \
	F(T, raft_member_list, roster) /* if any, the members from this entry on */
CODEC_STRUCT(raft_entry, RAFT_ENTRY_FIELDS);

/* Also the heartbeat. A leader numbers all that it sends, and replies repeat the number. */
#define RAFT_APPEND_FIELDS(F, T) \
	F(T, uint64, term)       \
	F(T, uint64, sequence)   \
	F(T, uint64, prev_index) \
	F(T, uint64, prev_term)  \
	F(T, uint64, commit)     \
	F(T, raft_entry_list, entries)
CODEC_STRUCT(raft_append, RAFT_APPEND_FIELDS);

/* Part of the state as of `index`, for a follower that the log no longer reaches. */
#define RAFT_COPY_FIELDS(F, T)    \
	F(T, uint64, term)        \
	F(T, uint64, sequence)    \
	F(T, uint64, index)       \
	F(T, uint64, index_term)  \
	F(T, uint32, offset)      \
	F(T, uint32, total)       \
	F(T, private_bytes, data) \
	F(T, raft_member_list, roster)
CODEC_STRUCT(raft_copy, RAFT_COPY_FIELDS);

/* Answers an append or a copy. */
#define RAFT_PROGRESS_FIELDS(F, T)                                                   \
	F(T, uint64, term)                                                           \
	F(T, uint64, sequence)                                                       \
	F(T, flag, matched)                                                          \
	F(T, uint64, index)  /* the logs agree up to here; or else, try from here */ \
	F(T, uint32, copied) /* the bytes that it holds of an unfinished copy */
CODEC_STRUCT(raft_progress, RAFT_PROGRESS_FIELDS);

/* From a leader that is stopping: stand for election now. */
#define RAFT_TAKE_OVER_FIELDS(F, T) F(T, uint64, term)
CODEC_STRUCT(raft_take_over, RAFT_TAKE_OVER_FIELDS);

/* X(constant, type) */
#define RAFT_MESSAGES(X)                    \
	X(RAFT_HELLO, raft_hello)           \
	X(RAFT_VOTE, raft_vote)             \
	X(RAFT_VOTE_REPLY, raft_vote_reply) \
	X(RAFT_APPEND, raft_append)         \
	X(RAFT_COPY, raft_copy)             \
	X(RAFT_PROGRESS, raft_progress)     \
	X(RAFT_TAKE_OVER, raft_take_over)   \
	X(RAFT_ANNOUNCE, raft_announce)     \
	X(RAFT_DISMISS, raft_dismiss)
