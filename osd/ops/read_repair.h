/* A request that meets damage is not answered: it waits for a repair, and executes again. */
#pragma once

#include <stdbool.h>

#define DISK_KEEPS_NO_REPAIR "the disk goes bad faster than it can be repaired; replace it"

struct request;

/*
 * Call it when the request's queries are answered. Returns whether it is waiting again. Otherwise
 * its steps can run, and fail as a whole if a query has.
 */
bool read_repair_defers(struct request *request);
/* For a request that was deferred: whether it must go on waiting. */
bool read_repair_holds(struct request *request);
