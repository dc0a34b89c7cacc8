/*
 * Between a client and a PG's primary.
 *
 * The OSD silently drops a request that was stamped before the PG's present interval, and all that
 * it holds when the interval changes or the connection ends. So the client resends, in tid order,
 * whenever the PG's interval changes, it skips maps, or the connection is reset.
 */
#pragma once

#include "common/base/object_key.h"
#include "common/msg/mutation.h"

/*
 * X(name, writes). Beside each: the members of op_step_t that it takes -> those of
 * step_result_t that it gives. "data" is the step's part of the message's data. Append only.
 */
#define OP_STEPS(X)                                                                                \
	X(READ, false)		   /* offset, length (0 is to the end) -> data */                  \
	X(STAT, false)		   /* -> size, mtime_ns */                                         \
	X(GET_XATTR, false)	   /* key -> one pair */                                           \
	X(GET_XATTRS, false)	   /* -> pairs */                                                  \
	X(OMAP_GET_VALUES, false)  /* after key, prefix in value, at most length -> pairs, more */ \
	X(OMAP_GET_KEYS, false)	   /* likewise, without values */                                  \
	X(OMAP_GET_BY_KEYS, false) /* keys of pairs -> pairs */                                    \
	X(ASSERT_EXISTS, false)                                                                    \
	X(ASSERT_VERSION, false) /* the version in offset */                                       \
	X(COMPARE_EXTENT, false) /* offset, data */                                                \
	X(COMPARE_XATTR, false)	 /* key, value, comparison */                                      \
	X(COMPARE_OMAP, false)	 /* key, value, comparison */                                      \
	X(CREATE, true)		 /* STEP_EXCLUSIVE */                                              \
	X(WRITE, true)		 /* offset, data */                                                \
	X(WRITE_FULL, true)	 /* data */                                                        \
	X(WRITE_SAME, true)	 /* offset, length, the pattern in data */                         \
	X(APPEND, true)		 /* data */                                                        \
	X(ZERO, true)		 /* offset, length */                                              \
	X(TRUNCATE, true)	 /* the size in offset */                                          \
	X(REMOVE, true)                                                                            \
	X(SET_XATTR, true)	   /* key, value */                                                \
	X(REMOVE_XATTR, true)	   /* key */                                                       \
	X(OMAP_SET, true)	   /* pairs */                                                     \
	X(OMAP_REMOVE_KEYS, true)  /* keys of pairs */                                             \
	X(OMAP_REMOVE_RANGE, true) /* from key up to, but without, value */                        \
	X(OMAP_CLEAR, true)                                                                        \
	X(CHECKSUM,                                                                                \
	  false)       /* offset, length, the seed in key, type and chunk in value -> one pair */  \
	X(CALL, false) /* the class in key, one pair of method and input -> one pair */            \
	X(CALL_WRITING, true) /* likewise, and gives nothing */                                    \
	X(ROLLBACK, true)     /* to the snapshot in offset; it is its request's only step */       \
	/* These are the only step of their request. A watch is named by the cookie in offset. */  \
	X(WATCH, true) /* the timeout in length */                                                 \
	X(UNWATCH, true)                                                                           \
	X(WATCH_POLL, false) /* -> data, if a notify came: its id, its sender, its payload */      \
	X(NOTIFY, false)     /* the timeout in length, data -> data: the outcome */                \
	X(NOTIFY_ACK, false) /* the notify's id in length, data */                                 \
	/* These are the only step of a request that names a PG and no object. */                  \
	X(PG_LIST, false) /* from the cursor in key, at most length, the namespace in value or */  \
			  /* STEP_ALL_NAMESPACES -> object keys in pairs, cursor, more */          \
	X(PG_COMMAND, false) /* JSON in value -> data: JSON, or with an error its cause */

enum step_code {
#define X(name, writes) STEP_##name,
	OP_STEPS(X)
#undef X
	STEP_CODES
};

static inline bool step_writes(enum step_code code)
{
#define X(name, writes) writes,
	static const bool table[] = { OP_STEPS(X) };
#undef X
	return table[code];
}

static inline bool step_concerns_watches(enum step_code code)
{
	return code >= STEP_WATCH && code <= STEP_NOTIFY_ACK;
}

/* The OSD keeps these until something else happens. */
static inline bool step_lingers(enum step_code code)
{
	return code == STEP_WATCH_POLL || code == STEP_NOTIFY;
}

/* What a blocklisted client gets. The number is librados's. */
enum {
	EBLOCKLISTED = ESHUTDOWN
};

enum {
	STEP_EXCLUSIVE = 1,
	STEP_MAY_FAIL = 2,
	STEP_ALL_NAMESPACES = 4
};

/* The numbers are librados's. */
enum comparison {
	COMPARE_EQ = 1,
	COMPARE_NE,
	COMPARE_GT,
	COMPARE_GTE,
	COMPARE_LT,
	COMPARE_LTE
};

enum {
	MAX_STEPS = 1024,
	MAX_PAGE_ENTRIES = 1024
};

/* An OSD keeps a write's result this long. A client stops resending after half of it. */
#define RESULT_RETENTION_NS SECONDS(1200)

#define OP_STEP_FIELDS(F, T)      \
	F(T, uint8, code)         \
	F(T, uint8, flags)        \
	F(T, uint8, comparison)   \
	F(T, uint32, data_length) \
	F(T, uint64, offset)      \
	F(T, uint64, length)      \
	F(T, bytes, key)          \
	F(T, bytes, value)        \
	F(T, pair_list, pairs)
CODEC_STRUCT(op_step, OP_STEP_FIELDS);

/* All zero for the object itself, written without self-managed snapshots. */
#define SNAP_CONTEXT_FIELDS(F, T)                                                   \
	F(T, uint64, read_at)                                                       \
	F(T, uint64, seq)	 /* the newest snapshot that the writer knows of */ \
	F(T, uint64_list, snaps) /* those that must not see the write, newest first */
CODEC_STRUCT(snap_context, SNAP_CONTEXT_FIELDS);

static inline bool snap_context_is_valid(const snap_context_t *context)
{
	uint64_t above = context->seq + 1;

	FOR_EACH(snap, context->snaps) {
		if (!*snap || *snap >= above)
			return false;
		above = *snap;
	}
	return context->seq < SNAP_HEAD && context->read_at < SNAP_HEAD;
}

/* A request with a step that writes has no step that returns anything but its code. */
#define OSD_OP_FIELDS(F, T)                                                                      \
	F(T, epoch, epoch)                                                                       \
	F(T, uint64, tid)	 /* from 1; the client's instance is in its ticket */            \
	F(T, uint64, oldest_tid) /* nothing below this will be sent again */                     \
	F(T, uint32, attempt)                                                                    \
	F(T, pg_id, pg)                                                                          \
	F(T, bytes, object) /* its key */                                                        \
	F(T, uint64, mtime_ns)                                                                   \
	F(T, op_step_list, steps)                                                                \
	F(T, snap_context, snap)                                                                 \
	F(T, uint64,                                                                             \
	  after_tid)	     /* an unanswered write of the object, which must be logged first */ \
	F(T, flag, full_try) /* without room it fails, where it would be deferred */
CODEC_STRUCT(osd_op, OSD_OP_FIELDS);

#define STEP_RESULT_FIELDS(F, T)  \
	F(T, int32, result)       \
	F(T, uint32, data_length) \
	F(T, uint64, size)        \
	F(T, uint64, mtime_ns)    \
	F(T, flag, more)          \
	F(T, pair_list, pairs)    \
	F(T, bytes, cursor)
CODEC_STRUCT(step_result, STEP_RESULT_FIELDS);

/*
 * A read has a result for each step that ran. A write has them only if one of its steps may fail,
 * and not in a logged answer: see `failed_step`.
 *
 * A `deferred` request has not run, and is to be sent again: with -ENOSPC or -EDQUOT when there may
 * be room, and with -EAGAIN when the write before it is answered.
 */
#define OSD_OP_REPLY_FIELDS(F, T)                                 \
	F(T, uint64, tid)                                         \
	F(T, uint32, attempt)                                     \
	F(T, int32, result)                                       \
	F(T, uint32, failed_step) /* if the result is an error */ \
	F(T, uint64, version)	  /* of the object, afterwards */ \
	F(T, step_result_list, steps)                             \
	F(T, flag, deferred)
CODEC_STRUCT(osd_op_reply, OSD_OP_REPLY_FIELDS);

#define CLIENT_MESSAGES(X) \
	X(OSD_OP, osd_op)  \
	X(OSD_OP_REPLY, osd_op_reply)
