/* Going through a pool's objects. */
#pragma once

#include "client/cli/command.h"

/* Returns whether to go on. `locator` is NULL for most objects. */
typedef bool object_visit_fn(void *context, const char *name, const char *locator);

/*
 * Says why it failed, and returns an exit status. With `elsewhere`, it also counts there the
 * objects of other namespaces.
 */
int objects_each(const struct invocation *call, object_visit_fn *visit, void *context,
		 uint64_t *elsewhere);

/* ENOENT from an operation or a listing may also mean this. */
bool pool_has_gone(const struct invocation *call);
