/* Starting the daemons of a local cluster, all at once and detached. */
#pragma once

#include "client/cli/local.h"

/*
 * Starts `only`, or without it every daemon, unless it runs already. Waits until they are ready,
 * but not for an OSD while too few monitors run. Prints each failure, and returns an exit status.
 */
int launch_daemons(const struct local_cluster *cluster, const struct local_daemon *only);
/* The same with further arguments, such as those that create a store. NULL follows the last. */
int launch_with(const struct local_cluster *cluster, const struct local_daemon *only,
		const char *const arguments[]);
