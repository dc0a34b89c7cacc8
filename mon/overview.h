/* The leader's overview of the cluster, for the web server of any monitor. */
#pragma once

#include "mon/monitor.h"

/* `done` gets its JSON, or no bytes if no leader answers; perhaps from inside the call. */
struct overview_request {
	void (*done)(struct overview_request *request, bytes_t json);
	struct connection *connection; /* to the leader, while it is being asked */
};

/* Gives up what it was asked before, if that is still open. */
void overview_fetch(struct monitor *monitor, struct overview_request *request);
void overview_cancel(struct overview_request *request);

/* Where this monitor serves the dashboard, for `status`. The text outlives the monitor. */
void overview_set_url(struct monitor *monitor, const char *url);
