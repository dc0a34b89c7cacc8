/* What the `tenure` tool needs beyond librados. The shared library does not export these. */
#pragma once

#include "client/rados/librados.h"
#include "common/base/error.h"
#include "common/map/placement.h"
#include "common/msg/gauge_messages.h"

/* Like their namesakes, but deaf to CEPH_ARGS, and refusing any option that is not ours. */
int tenure_create(rados_t *cluster, const char *id);
int tenure_conf_read_file(rados_t cluster, const char *path);

/*
 * Why the handle's latest failure with a known cause came about, or "": configuration, connecting,
 * or a timeout. Set the option `log_to_stderr` to false to keep the library from printing it too.
 */
void tenure_last_error(rados_t cluster, struct error *error);

/* 0 unless it is connected. */
epoch_t tenure_map_epoch(rados_t cluster);
/* A copy of the handle's map, for free(). */
int tenure_map_copy(rados_t cluster, osdmap_t **copy);

/* Has a daemon carry out the order. The result's `reason` is moved to `error`. */
int tenure_gauge_link(rados_t cluster, const gauge_end_t *from, const gauge_order_t *order,
		      gauge_result_t *result, struct error *error);

struct object_location {
	epoch_t epoch;
	pg_id_t pg;
	struct osd_set up, acting;
};

/* By the handle's map, with the context's namespace and locator. The object need not exist. */
int tenure_locate(rados_ioctx_t io, const char *object, struct object_location *location);
