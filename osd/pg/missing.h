/* A set of objects that a copy lacks, in order of key. It starts zeroed. */
#pragma once

#include <bsd/sys/tree.h>

#include "common/msg/peer_messages.h"

struct missing_item {
	missing_t missing;
	bool unfound;	/* every source was asked in vain */
	bool divergent; /* its newest change here was undone */
	RB_ENTRY(missing_item) node;
};

struct missing_set {
	RB_HEAD(missing_tree, missing_item) tree;
	uint32_t count, unfound_count;
};

struct missing_item *missing_find(const struct missing_set *set, bytes_t object);
/* The first at or after a cursor. */
struct missing_item *missing_seek(const struct missing_set *set, bytes_t cursor);
struct missing_item *missing_next(const struct missing_item *item);

#define MISSING_FOREACH(item, set)                                                \
	for (struct missing_item *item = missing_seek(set, (bytes_t){ 0 }); item; \
	     item = missing_next(item))

/*
 * Notes that an object must come to `need`. `have` counts only if it was not missing already.
 * Returns NULL if the copy has that version, so that it is not missing any more.
 */
struct missing_item *missing_need(struct missing_set *set, missing_t missing);
void missing_set_unfound(struct missing_set *set, struct missing_item *item, bool unfound);
/* Returns whether it was there. */
bool missing_remove(struct missing_set *set, bytes_t object);
/* Removes all from a cursor on. */
void missing_remove_from(struct missing_set *set, bytes_t cursor);
void missing_clear(struct missing_set *set);
