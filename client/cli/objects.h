/* Going through a pool's objects. */
#pragma once

#include "client/cli/command.h"

/* Returns whether to go on. `locator` is NULL for most objects. */
typedef bool object_visit_fn(void *context, const char *name, const char *locator);

/* Says why it failed, and returns an exit status. */
int objects_each(const struct invocation *call, object_visit_fn *visit, void *context);

/* ENOENT from an operation or a listing may also mean this. */
bool pool_has_gone(const struct invocation *call);
