/* A request that meets damage is not answered: it waits for a repair, and executes again. */
#pragma once

#include "osd/ops/request.h"

/*
 * Call it when the request's queries are answered. Returns whether it is waiting again. Otherwise
 * its steps can run, and fail as a whole if a query has.
 */
bool read_repair_defers(struct request *request);
/* For a request that was deferred: whether it must go on waiting. */
bool read_repair_holds(struct request *request);
