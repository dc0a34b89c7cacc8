/*
 * The primary's view of one backfill target. The keys are compared a window at a time, and those
 * that differ are pending until they are copied. A write goes to the target in full if the target
 * is known to hold the object as the primary does; otherwise it gets only the log entry.
 */
#pragma once

#include "osd/pg/missing.h"

enum backfill_phase {
	BACKFILL_NOT_NEEDED,
	BACKFILL_IDLE,	    /* every key below `compared_to` is in place */
	BACKFILL_SCANNING,  /* the target stores that, and lists what follows */
	BACKFILL_LISTING,   /* the primary lists the same */
	BACKFILL_COPYING,   /* `compared_to` is the end of the window */
	BACKFILL_FINISHING, /* the target stores that it is complete */
};

struct backfill {
	enum backfill_phase phase;
	struct builder compared_to;
	bool compared_all;
	uint64_t passed; /* about how many objects have been compared in this interval */
	struct missing_set pending;
	/*
	 * The window shows the writes up to here. The target must have logged them before it stores
	 * its cursor, or it could not undo one that turns out divergent.
	 */
	uint64_t compared_counter;
};

struct backfill_page {
	listed_object_list_t objects;
	bool more;
};

void backfill_start(struct backfill *backfill, bytes_t last_backfill);
void backfill_free(struct backfill *backfill);

/* Whether the keys have been compared as far as this one. True of an acting member. */
bool backfill_covers(const struct backfill *backfill, bytes_t object);
/* Must see every write. Returns whether the target gets its change. */
bool backfill_note_write(struct backfill *backfill, bytes_t object);

/* The primary starts to list. Its store is wrong about what it is missing itself. */
void backfill_start_listing(struct backfill *backfill, const struct missing_set *own_missing,
			    uint64_t log_counter);

/*
 * Likewise for a write that involves several keys of one object, which no window parts. The target
 * gets all of its changes or none.
 */
bool backfill_note_joint_write(struct backfill *backfill, bytes_list_t written, bytes_t source);

/*
 * Shortens a page that goes on, so that it parts no object from its clones. Returns false if that
 * would leave nothing.
 */
bool backfill_round_page(struct backfill_page *page);
/* Opens the next window, from pages that both start at `compared_to`. */
void backfill_compare(struct backfill *backfill, struct backfill_page ours,
		      struct backfill_page theirs);
