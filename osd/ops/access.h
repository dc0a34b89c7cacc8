/* The one check of a request against its client's ticket. Pure. */
#pragma once

#include "common/map/osdmap.h"
#include "common/msg/auth.h"
#include "osd/ops/steps.h"

/* For a request of that kind. `nspace` is its object's, if it has one. */
bool access_allows(const identity_t *ticket, const osdmap_t *map, const osd_op_t *op,
		   enum request_kind kind, bytes_t nspace);
