/* A look inside a store, whose own headers cannot be included beside an OSD's. */
#pragma once

#include "osd/store/store.h"

/* Returns the place of an object's block in the file, or 0 if no checkpoint has given it one. */
uint64_t blocks_uncache(struct store *store, struct store_object *held, uint32_t block);
