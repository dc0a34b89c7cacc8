/*
 * One watch of a client: it registers, and then keeps a poll at the object's primary. A poll is
 * resent like any request, which is all that it takes to follow a failover or a reset.
 */
#pragma once

#include "client/client.h"

struct notification {
	uint64_t id, notifier;
	bytes_t payload; /* borrowed for the call */
};

/* The caller's. It stays in place until watch_stop, or until a callback gives an error. */
struct watch {
	bytes_t object;
	uint64_t cookie, timeout_ns; /* 0 is the OSD's default */
	void (*registered)(struct watch *watch, int result);
	void (*notified)(struct watch *watch, const struct notification *notification);
	/* It may have missed a notify, and gets no more. */
	void (*failed)(struct watch *watch, int error);

	uint64_t confirmed_ns; /* it was in force then */
	struct client *client;
	struct request request;
	op_step_t step;
	bool in_flight;
};

/* Returns 0, and `registered` follows; or -ENOMEM. */
int watch_start(struct watch *watch, struct client *client);
/* No callback follows. The OSD keeps the watch until a STEP_UNWATCH, or its timeout. */
void watch_stop(struct watch *watch);
