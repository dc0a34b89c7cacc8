/* The dashboard and the metrics. A thread of their own serves them, from a copy of the overview. */
#pragma once

#include "mon/overview.h"

struct http_server;

/* Gives NULL if `mon_http_addr` is off. */
int http_start(struct monitor *monitor, const struct daemon_setup *setup,
	       struct http_server **started, struct error *error);
/* Before the monitor is destroyed. It takes NULL. */
void http_stop(struct http_server *server);
