/* Going through a pool's objects. */
#pragma once

#include "client/cli/command.h"

/* Visits each name until `visit` returns false. Says why it failed, and returns an exit status. */
int objects_each(const struct invocation *call, bool (*visit)(void *context, const char *name),
		 void *context);
