/*
 * The folder or block device that a new OSD is given. Each function prints why it failed and
 * returns an exit status.
 */
#pragma once

#include "client/cli/local.h"

struct medium {
	char path[PATH_MAX]; /* absolute; empty for a folder among the host's own */
	bool is_device;
	uint64_t size_bytes; /* most of a folder's file system, or 0 */
};

/* Refuses one that holds anything or is in use. `given` may be NULL. It creates a missing folder.
 */
int medium_check(const struct local_cluster *host, const char *given, struct medium *medium);
/* Starts a stopped OSD, which has no store, with a new one there. */
int medium_start_osd(const struct local_cluster *host, const struct local_daemon *daemon,
		     const struct medium *medium);
/* Starts it with an empty store of the same size, in place of its damaged one. */
int medium_rebuild_osd(const struct local_cluster *host, const struct local_daemon *daemon);
