/* Between OSDs. */
#pragma once

#include "common/msg/mutation.h"

/* Leases, on LANE_CONTROL. The session names both incarnations. */

/* `sent_ns` is on the holder's clock, and means nothing to the grantor. */
#define PG_LEASE_FIELDS(F, T)  \
	F(T, uint64, sequence) \
	F(T, uint64, sent_ns)  \
	F(T, uint64, interval_ns)
CODEC_STRUCT(pg_lease, PG_LEASE_FIELDS);

/* The bytes that a store can still take: in all, of omap and xattrs, and by backfill. */
#define ROOM_FIELDS(F, T)         \
	F(T, uint64, bytes)       \
	F(T, uint64, index_bytes) \
	F(T, uint64, backfill_bytes)
CODEC_STRUCT(store_room, ROOM_FIELDS);

/* The request again, with the interval that was granted. */
#define PG_LEASE_ACK_FIELDS(F, T) \
	F(T, pg_lease, lease)     \
	F(T, store_room, room)
CODEC_STRUCT(pg_lease_ack, PG_LEASE_ACK_FIELDS);

/* What a copy of a PG stores */

enum log_entry_kind {
	ENTRY_MODIFY,
	ENTRY_DELETE,
	ENTRY_RESULT, /* a write that failed or changed nothing, logged so that a resend agrees */
	ENTRY_LOST,   /* an operator gave up on an unfound object */
	ENTRY_KINDS,
};

enum {
	TOUCHED_KNOWN = 1, /* otherwise anything may have changed */
	TOUCHED_DATA = 2,
	TOUCHED_TAIL = 4, /* all beyond `from` may have been cut off */
	TOUCHED_OMAP = 8
};

/* What a write changed of an object, besides its xattrs. */
#define TOUCHED_FIELDS(F, T) \
	F(T, uint8, what)    \
	F(T, uint32, from)   \
	F(T, uint32, to)
CODEC_STRUCT(touched, TOUCHED_FIELDS);

/* An object's version is zero while it does not exist. */
#define LOG_ENTRY_FIELDS(F, T)                         \
	F(T, uint8, kind)                              \
	F(T, eversion, version)                        \
	F(T, bytes, object)                            \
	F(T, eversion, prior_version)                  \
	F(T, request_id, request)                      \
	F(T, uint64, oldest_tid)                       \
	F(T, int32, result)                            \
	F(T, uint32, failed_step)                      \
	F(T, eversion, reverts_to) /* of ENTRY_LOST */ \
	F(T, touched, touched)
CODEC_STRUCT(log_entry, LOG_ENTRY_FIELDS);

/* The answer to a write, kept for as long as its client may resend it. */
#define DUP_FIELDS(F, T)             \
	F(T, request_id, request)    \
	F(T, eversion, version)      \
	F(T, uint64, object_version) \
	F(T, int32, result)          \
	F(T, uint32, failed_step)
CODEC_STRUCT(dup, DUP_FIELDS);

/* A `need` of zero is a deletion. A `have` of zero is nothing of use. */
#define MISSING_FIELDS(F, T) \
	F(T, bytes, object)  \
	F(T, eversion, need) \
	F(T, eversion, have)
CODEC_STRUCT(missing, MISSING_FIELDS);

/* An acting member of some interval. */
#define PARTICIPANT_FIELDS(F, T) \
	F(T, incarnation, who)   \
	F(T, uint64, store_id)
CODEC_STRUCT(participant, PARTICIPANT_FIELDS);

#define PG_HISTORY_FIELDS(F, T)                                                                  \
	F(T, epoch, last_epoch_started) /* every acting member stored that activation */         \
	F(T, epoch, last_epoch_clean)                                                            \
	F(T, uint64, prior_readable_until_ub) /* nanoseconds for which these may still serve: */ \
	F(T, participant_list, prior_readable_down_osds)
CODEC_STRUCT(pg_history, PG_HISTORY_FIELDS);

#define PG_INFO_FIELDS(F, T)                                                              \
	F(T, eversion, last_update)                                                       \
	F(T, eversion, log_tail)	/* the version before the oldest entry */         \
	F(T, epoch, last_epoch_started) /* this copy holds what that activation agreed */ \
	F(T, flag, complete)                                                              \
	F(T, bytes, last_backfill) /* unless complete, only keys below this count */      \
	F(T, uint32, missing_count)                                                       \
	F(T, uint32, pg_count)                                                            \
	F(T, pg_history, history)
CODEC_STRUCT(pg_info, PG_INFO_FIELDS);

/* The entries that follow `base`. */
#define LOG_SEGMENT_FIELDS(F, T) \
	F(T, eversion, base)     \
	F(T, log_entry_list, entries)
CODEC_STRUCT(log_segment, LOG_SEGMENT_FIELDS);

/*
 * Begins each of the following. The receiver holds a message until it has the map of `epoch`, and
 * drops one whose `epoch` is before the PG's present interval.
 */
#define PG_HEADER_FIELDS(F, T) \
	F(T, pg_id, pg)        \
	F(T, epoch, epoch)
CODEC_STRUCT(pg_header, PG_HEADER_FIELDS);

/* Peering, on LANE_DATA. An answer repeats the header and the round. */

#define PG_QUERY_FIELDS(F, T)   \
	F(T, pg_header, header) \
	F(T, uint64, round)     \
	F(T, osd_id_list, holders)
CODEC_STRUCT(pg_query, PG_QUERY_FIELDS);

/* `promised_ns` is what is left of the sender's promises to the query's holders. */
#define PG_NOTIFY_FIELDS(F, T)  \
	F(T, pg_header, header) \
	F(T, uint64, round)     \
	F(T, pg_info, info)     \
	F(T, uint64, promised_ns)
CODEC_STRUCT(pg_notify, PG_NOTIFY_FIELDS);

#define PG_GET_LOG_FIELDS(F, T) \
	F(T, pg_header, header) \
	F(T, uint64, round)     \
	F(T, eversion, since)
CODEC_STRUCT(pg_get_log, PG_GET_LOG_FIELDS);

#define PG_LOG_REPLY_FIELDS(F, T) \
	F(T, pg_header, header)   \
	F(T, uint64, round)       \
	F(T, log_segment, log)
CODEC_STRUCT(pg_log_reply, PG_LOG_REPLY_FIELDS);

#define PG_ACTIVATE_FIELDS(F, T)                                                         \
	F(T, pg_header, header)                                                          \
	F(T, uint64, round)                                                              \
	F(T, epoch, last_epoch_started) /* zero leaves the copy's as it is */            \
	F(T, pg_history, history)                                                        \
	F(T, log_segment, log)                                                           \
	F(T, flag, restart) /* be backfilled from the start, with this log and these: */ \
	F(T, dup_list, dups)
CODEC_STRUCT(pg_activate, PG_ACTIVATE_FIELDS);

/* `gave_up`: the log cannot bring the copy up to date, so it has declared itself incomplete. */
#define PG_ACTIVATED_FIELDS(F, T) \
	F(T, pg_header, header)   \
	F(T, uint64, round)       \
	F(T, flag, gave_up)       \
	F(T, missing_list, missing)
CODEC_STRUCT(pg_activated, PG_ACTIVATED_FIELDS);

#define PG_SHARE_HISTORY_FIELDS(F, T) \
	F(T, pg_header, header)       \
	F(T, pg_history, history)
CODEC_STRUCT(pg_share_history, PG_SHARE_HISTORY_FIELDS);

/* A stray announces itself with one, and the primary of a clean PG answers with the other. */
#define PG_SIGNAL_FIELDS(F, T) F(T, pg_header, header)
CODEC_STRUCT(pg_signal, PG_SIGNAL_FIELDS);

/* Replication, on LANE_DATA */

#define LOGGED_CHANGE_FIELDS(F, T) \
	F(T, log_entry, entry)     \
	F(T, object_change, change)
CODEC_STRUCT(logged_change, LOGGED_CHANGE_FIELDS);

/*
 * A backfill target that does not have the objects yet gets no mutations. A clone, of which there
 * is at most one, comes first in the same transaction.
 */
#define PG_WRITE_FIELDS(F, T)            \
	F(T, pg_header, header)          \
	F(T, log_entry, entry)           \
	F(T, object_change, change)      \
	F(T, uint64, trim_to)            \
	F(T, logged_change_list, clones) \
	F(T, flag, deferred) /* its objects are now missing here */
CODEC_STRUCT(pg_write, PG_WRITE_FIELDS);

#define PG_COMMIT_FIELDS(F, T)  \
	F(T, pg_header, header) \
	F(T, eversion, version)
CODEC_STRUCT(pg_commit, PG_COMMIT_FIELDS);

/* What one turn has made durable for one primary. The header is the newest among them. */
#define PG_COMMITTED_FIELDS(F, T)     \
	F(T, pg_header, header)       \
	F(T, pg_commit_list, commits) \
	F(T, store_room, room)
CODEC_STRUCT(pg_committed, PG_COMMITTED_FIELDS);

/* Recovery and backfill, on LANE_RECOVERY */

/* How far the copying of one object has come: its data first, then its omap. */
#define COPY_CURSOR_FIELDS(F, T) \
	F(T, flag, begun)        \
	F(T, uint32, offset)     \
	F(T, bytes, omap_from)   \
	F(T, flag, finished)     \
	F(T, uint32, moved) /* the bytes in the chunk before it */
CODEC_STRUCT(copy_cursor, COPY_CURSOR_FIELDS);

/* How an object differs from the version `base`. If that is zero, it is copied whole. */
#define DELTA_FIELDS(F, T)                                                   \
	F(T, eversion, base)                                                 \
	F(T, uint32, keep) /* the bytes of `base` that were never cut off */ \
	F(T, uint32, grain)                                                  \
	F(T, uint64, changed) /* a bit for each grain of the data */         \
	F(T, flag, omap)
CODEC_STRUCT(delta, DELTA_FIELDS);

#define TRANSFER_FIELDS(F, T)                                                                   \
	F(T, uint64, id)                                                                        \
	F(T, bytes, object)                                                                     \
	F(T, eversion, version)                                                                 \
	F(T, copy_cursor, cursor)                                                               \
	F(T, uint32, most) /* bytes in the chunk */                                             \
	F(T, delta, delta)                                                                      \
	F(T, uint32, lost)	  /* if the next bytes are damaged, up to so many go as lost */ \
	F(T, flag, takes_reserve) /* a full receiver takes it too */
CODEC_STRUCT(transfer, TRANSFER_FIELDS);

/* Asks for the chunk at the cursor, if the receiver has that very version. */
#define PG_PULL_FIELDS(F, T)    \
	F(T, pg_header, header) \
	F(T, transfer, transfer)
CODEC_STRUCT(pg_pull, PG_PULL_FIELDS);

/* A chunk, and the cursor after it. */
#define PG_PUSH_FIELDS(F, T)        \
	F(T, pg_header, header)     \
	F(T, transfer, transfer)    \
	F(T, object_change, change) \
	F(T, flag, first)
CODEC_STRUCT(pg_push, PG_PUSH_FIELDS);

/* To the primary: the chunk is durable here or, with an error, could not be read here. -ESTALE
 * says that the base of the delta is not here, and -ENOSPC that there is no room for the chunk. */
#define PG_PUSHED_FIELDS(F, T)                                                                \
	F(T, pg_header, header)                                                               \
	F(T, transfer, transfer)                                                              \
	F(T, int32, result)                                                                   \
	F(T, byte_range, damaged) /* the blocks that gave -EIO, with which the chunk began */ \
	F(T, store_room, room)
CODEC_STRUCT(pg_pushed, PG_PUSHED_FIELDS);

/* Every key below the cursor is in place or unfound. Store that, and list what follows. */
#define PG_BACKFILL_FIELDS(F, T) \
	F(T, pg_header, header)  \
	F(T, bytes, cursor)      \
	F(T, flag, complete)     \
	F(T, missing_list, unfound)
CODEC_STRUCT(pg_backfill, PG_BACKFILL_FIELDS);

#define PG_BACKFILLED_FIELDS(F, T)        \
	F(T, pg_header, header)           \
	F(T, listed_object_list, objects) \
	F(T, flag, more)
CODEC_STRUCT(pg_backfilled, PG_BACKFILLED_FIELDS);

/* Repair and scrub, on LANE_RECOVERY unless it says otherwise */

enum {
	MEND_BLOCKS = 64 /* a bit for each in the masks below */
};

/* Asks for a range of that very version; or, with `patch`, brings those blocks of it. */
#define PG_MEND_FIELDS(F, T)                                    \
	F(T, pg_header, header)                                 \
	F(T, uint64, id)                                        \
	F(T, uint32, holder) /* for the answer to repeat */     \
	F(T, bytes, object)                                     \
	F(T, eversion, version)                                 \
	F(T, byte_range, range)                                 \
	F(T, flag, cached) /* from the cache, if it is there */ \
	F(T, uint64, patch)
CODEC_STRUCT(pg_mend, PG_MEND_FIELDS);

/* The range, with zeros for the `damaged` blocks; or that the patch is durable. */
#define PG_MENDED_FIELDS(F, T)  \
	F(T, pg_header, header) \
	F(T, uint64, id)        \
	F(T, uint32, holder)    \
	F(T, bytes, object)     \
	F(T, int32, result)     \
	F(T, uint64, damaged)
CODEC_STRUCT(pg_mended, PG_MENDED_FIELDS);

/* What to read of one object. With `omap_bytes`, also a page of its omap of about that size. */
#define SCRUB_PIECE_FIELDS(F, T) \
	F(T, bytes, object)      \
	F(T, byte_range, data)   \
	F(T, bytes, omap_from)   \
	F(T, uint32, omap_bytes)
CODEC_STRUCT(scrub_piece, SCRUB_PIECE_FIELDS);

/* On LANE_DATA, so that every copy lists the keys just after it has logged `counter`. */
#define PG_SCRUB_FIELDS(F, T)   \
	F(T, pg_header, header) \
	F(T, uint64, id)        \
	F(T, uint64, counter)   \
	F(T, bytes, start)      \
	F(T, bytes, end)        \
	F(T, scrub_piece_list, pieces)
CODEC_STRUCT(pg_scrub, PG_SCRUB_FIELDS);

/* What a copy has in a piece. It may be of a later version than the listing. */
#define SCRUB_DIGEST_FIELDS(F, T)                            \
	F(T, eversion, version)                              \
	F(T, uint64, attributes) /* size, time and xattrs */ \
	F(T, uint64, omap)                                   \
	F(T, uint64, data)                                   \
	F(T, byte_range, damaged)
CODEC_STRUCT(scrub_digest, SCRUB_DIGEST_FIELDS);

#define PG_SCRUBBED_FIELDS(F, T)          \
	F(T, pg_header, header)           \
	F(T, uint64, id)                  \
	F(T, listed_object_list, objects) \
	F(T, flag, more)                  \
	F(T, scrub_digest_list, digests)  \
	F(T, bytes, omap_next) /* where the last piece's omap goes on, if it does */
CODEC_STRUCT(pg_scrubbed, PG_SCRUBBED_FIELDS);

/* An object that has not been repaired. */
#define DAMAGED_OBJECT_FIELDS(F, T)                                                  \
	F(T, bytes, object)                                                          \
	F(T, eversion, version)                                                      \
	F(T, byte_range, blocks) /* covers the damaged ones */                       \
	F(T, flag, lost)	 /* no OSD within reach has some of them */          \
	F(T, flag, differs)	 /* its copies pass their checksums, and disagree */ \
	F(T, flag, unconfirmed)	 /* by the deep scrub that is under way */
CODEC_STRUCT(damaged_object, DAMAGED_OBJECT_FIELDS);

/* Every copy stores one, and the highest version counts. The stamps are on the wall clock. */
#define INTEGRITY_RECORD_FIELDS(F, T)                                                    \
	F(T, eversion, version)                                                          \
	F(T, uint64, scrubbed_ns)                                                        \
	F(T, uint64, deep_scrubbed_ns)                                                   \
	F(T, uint8, requested) /* the depth of a scrub that an operator has asked for */ \
	F(T, uint64, repaired) /* copies of objects, ever */                             \
	F(T, damaged_object_list, damaged)
CODEC_STRUCT(integrity_record, INTEGRITY_RECORD_FIELDS);

/* From the primary, on LANE_DATA. A member that has a later one sends that back. */
#define PG_INTEGRITY_FIELDS(F, T) \
	F(T, pg_header, header)   \
	F(T, integrity_record, record)
CODEC_STRUCT(pg_integrity, PG_INTEGRITY_FIELDS);

#define PEER_MESSAGES(X)                      \
	X(PG_LEASE, pg_lease)                 \
	X(PG_LEASE_ACK, pg_lease_ack)         \
	X(PG_QUERY, pg_query)                 \
	X(PG_NOTIFY, pg_notify)               \
	X(PG_GET_LOG, pg_get_log)             \
	X(PG_LOG_REPLY, pg_log_reply)         \
	X(PG_ACTIVATE, pg_activate)           \
	X(PG_ACTIVATED, pg_activated)         \
	X(PG_SHARE_HISTORY, pg_share_history) \
	X(PG_STRAY, pg_signal)                \
	X(PG_REMOVE, pg_signal)               \
	X(PG_WRITE, pg_write)                 \
	X(PG_COMMITTED, pg_committed)         \
	X(PG_PULL, pg_pull)                   \
	X(PG_PUSH, pg_push)                   \
	X(PG_PUSHED, pg_pushed)               \
	X(PG_MEND, pg_mend)                   \
	X(PG_MENDED, pg_mended)               \
	X(PG_SCRUB, pg_scrub)                 \
	X(PG_SCRUBBED, pg_scrubbed)           \
	X(PG_INTEGRITY, pg_integrity)         \
	X(PG_BACKFILL, pg_backfill)           \
	X(PG_BACKFILLED, pg_backfilled)
