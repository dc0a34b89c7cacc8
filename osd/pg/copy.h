/*
 * What one OSD stores about a PG: log, missing set, kept answers and info. Each function changes
 * it in memory and appends the edits that make the store agree.
 *
 * Invariant: every object that the copy covers has the version that the log gives it, or is in the
 * missing set. Any object's stored version, unless zero, is true of its contents.
 */
#pragma once

#include "common/base/object_key.h"
#include "osd/pg/dups.h"
#include "osd/pg/missing.h"

struct pg_copy {
	struct pg_log log;
	struct missing_set missing;
	struct dups dups;
	epoch_t last_epoch_started;
	bool complete;
	struct builder last_backfill;
	pg_id_t id;
	uint32_t pg_count;
	struct key_range range; /* after a split, the log also has entries from outside it */
	/* Here the prior bound is a deadline, and the history's duration is only for messages. */
	pg_history_t history;
	uint64_t prior_readable_until_ub;
	bool prior_bound_forgotten; /* the holders came from the store, which keeps no times */
};

/* What became of an object whose change was undone. Logged, so that tests can count them. */
#define DIVERGENT_CASES(X)                                                                     \
	X(SUPERSEDED, "superseded") /* the authority changed it later */                       \
	X(CREATED, "created")	    /* so it must go */                                        \
	X(MISSING, "missing")	    /* the change never arrived; an older version is needed */ \
	X(INTACT, "intact")	    /* it never arrived, and the older version is here */      \
	X(OVERWRITTEN, "overwritten")

enum divergent_case {
#define X(name, text) DIVERGENT_##name,
	DIVERGENT_CASES(X)
#undef X
};

/* An empty copy, which is complete. */
void copy_init(struct pg_copy *copy, pg_id_t id, uint32_t pg_count);
void copy_set_pg_count(struct pg_copy *copy, uint32_t pg_count);
void copy_free(struct pg_copy *copy);

/* Records first, then entries. Both return 0 or -EBADMSG. */
int copy_load_record(struct pg_copy *copy, bytes_t key, bytes_t value, struct arena *arena,
		     uint64_t now_ns);
int copy_load_entry(struct pg_copy *copy, bytes_t encoded, struct arena *arena, uint64_t now_ns,
		    struct pg_actions *out);

/* Borrows from the copy. */
pg_info_t copy_info(const struct pg_copy *copy, uint64_t now_ns);
void copy_store_info(const struct pg_copy *copy, struct pg_actions *out);

/* Takes the later epochs, the later bound and all the holders. */
void copy_merge_history(struct pg_copy *copy, const pg_history_t *history, uint64_t now_ns);

/* Of an object in its pool. */
bool copy_owns(const struct pg_copy *copy, bytes_t object);
/* Whether the object is this PG's, and backfill has passed it or is not needed. */
bool copy_covers(const struct pg_copy *copy, bytes_t object);

/* Logs a write whose change, if the copy covers and has the object, goes into the same transaction.
 */
void copy_append(struct pg_copy *copy, const log_entry_t *entry, uint64_t now_ns,
		 struct pg_actions *out);
/* Only the entry. */
void copy_log_entry(struct pg_copy *copy, const log_entry_t *entry, uint64_t now_ns,
		    struct pg_actions *out);
void copy_trim(struct pg_copy *copy, uint64_t counter, struct pg_actions *out);

/*
 * Undoes the entries after the segment's base and logs the segment's, noting what is missing then.
 * Returns false, changing nothing, if the base is not in this log.
 */
bool copy_merge_log(struct pg_copy *copy, const log_segment_t *segment, uint64_t now_ns,
		    struct pg_actions *out);

/* Forgets all but the history, and covers nothing. The objects stay, for backfill to compare. */
void copy_restart(struct pg_copy *copy, eversion_t tail, struct pg_actions *out);

/* A chunk of an object goes into the same transaction. */
void copy_note_chunk(struct pg_copy *copy, bytes_t object, bool finished, struct pg_actions *out);
/* The stored object cannot be read, or backfill had no source for it. */
void copy_note_missing(struct pg_copy *copy, bytes_t object, eversion_t version,
		       struct pg_actions *out);
void copy_adopt_missing(struct pg_copy *copy, missing_t missing, struct pg_actions *out);
void copy_drop_missing_from(struct pg_copy *copy, bytes_t cursor, struct pg_actions *out);
void copy_note_backfill(struct pg_copy *copy, bytes_t cursor, bool complete,
			struct pg_actions *out);
