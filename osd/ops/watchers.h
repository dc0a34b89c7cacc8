/*
 * The record of who watches an object. It is a hidden xattr, so it is replicated, recovered and
 * removed with the object, and a new primary knows whom a notify must reach. Pure.
 */
#pragma once

#include "osd/ops/steps.h"

enum {
	MAX_WATCHERS = 4096
};

#define WATCHER_FIELDS(F, T)   \
	F(T, uint64, instance) \
	F(T, uint64, cookie)   \
	F(T, uint64, timeout_ns)
CODEC_STRUCT(watcher, WATCHER_FIELDS);

int watcher_compare(const watcher_t *a, const watcher_t *b);

bytes_t watchers_record_name(void);
/* The record among these xattrs, or no bytes. */
bytes_t watchers_record(pair_list_t xattrs);
/* Sorted, in an array for free(). */
watcher_list_t watchers_of(bytes_t record);

/* The version that programs see, which a change of watchers leaves as it was. */
uint64_t watchers_visible_version(const struct store_object *object);
