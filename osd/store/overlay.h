/* Changes to an ordered set of keys that lies below: new values, removals and removed ranges. */
#pragma once

#include "common/io/kv.h"

struct overlay_entry {
	RB_ENTRY(overlay_entry) node;
	bytes_t key, value;
	bool removed;
};

RB_HEAD(overlay_tree, overlay_entry);

/* Starts zeroed. What it is given is copied to an arena, and lasts as long as that. */
struct overlay {
	struct overlay_tree entries;
	/* Disjoint ranges, from key up to value, in which nothing below shows. Entries are newer.
	 */
	struct overlay_tree gaps;
};

void overlay_put(struct overlay *overlay, struct arena *arena, bytes_t key, bytes_t value);
void overlay_remove(struct overlay *overlay, struct arena *arena, bytes_t key);
void overlay_remove_range(struct overlay *overlay, struct arena *arena, bytes_t start, bytes_t end);
/* Adds an entry that the caller keeps, with a key that is not there yet. */
void overlay_link(struct overlay *overlay, struct overlay_entry *entry);

/* What the overlay says of a key, or NULL if that is for what lies below. */
const struct overlay_entry *overlay_find(const struct overlay *overlay, bytes_t key);

struct overlay_entry *overlay_first(const struct overlay_tree *tree);
struct overlay_entry *overlay_next(const struct overlay_entry *entry);

/* The keys that a scan wants, and the room that is left for them. An empty end is no limit. */
struct page {
	bytes_t start, end;
	int64_t entries, bytes;
	bool keys_only;
};

/* Counts an entry, unless the page is full. */
bool page_admit(struct page *page, bytes_t key, bytes_t value);

/* Copies as much of `below` as can show through `overlay` in the page, and one entry more. */
void overlay_add_below(struct overlay *overlay, struct arena *arena, const struct overlay *below,
		       struct page page);

/* Visits an overlay and what lies below it as one sequence, when it is fed the latter in order. */
struct overlay_merge {
	const struct overlay *overlay;
	const struct overlay_entry *next;
	kv_visit_fn *visit;
	void *context;
	bool stopped;
};

struct overlay_merge overlay_merge_start(const struct overlay *overlay, kv_visit_fn *visit,
					 void *context);
kv_visit_fn overlay_merge_feed;
void overlay_merge_finish(struct overlay_merge *merge);
