/*
 * One host's part of a cluster. With the configuration in /etc/tenure it is the system's, and runs
 * under systemd as the user `tenure`. Anywhere else it is all in one folder, like a local cluster.
 * Each function prints why it failed and returns an exit status.
 */
#pragma once

#include "client/cli/local.h"
#include "common/base/keyring.h"
#include "common/base/mon_host.h"

/* Locks the folder of the invocation's configuration. Close it even if this fails. */
int host_open(struct local_cluster *host, const struct invocation *call, bool may_create);
/* The same for one that may also be a local cluster's. */
int host_open_any(struct local_cluster *host, const struct invocation *call, bool may_create);

/* Checks that others can reach this address, and that it is this host's and free. */
int host_check_address(const char *text, uint16_t default_port, addr_t *addr);
int host_create_conf(const struct local_cluster *host, const guid_t *fsid, addr_list_t mons,
		     const struct settings *settings);
/* Writes the daemon's section and keyring. Earlier pointers to the host's daemons become stale. */
int host_add_daemon(struct local_cluster *host, const char *name, const char *address,
		    const struct settings *settings, const struct named_key *keys, int key_count,
		    const struct local_daemon **added);
int host_write_keys(const struct local_cluster *host, const char *name,
		    const struct named_key *keys, int key_count);

/* Starts a stopped daemon with arguments that create its store, and from then on as usual. */
int host_start_new(const struct local_cluster *host, const struct local_daemon *daemon,
		   const char *const arguments[]);
/* Without a daemon, all. */
int host_start_daemons(const struct local_cluster *host, const struct local_daemon *only);
int host_stop_daemons(const struct local_cluster *host, const struct local_daemon *only);
int host_require_stopped(const struct local_cluster *host, const struct local_daemon *daemon);
/* Both give it, if it exists, another name. The daemon is stopped. */
int host_set_aside(const struct local_path *path, const char *what, struct local_path *aside);
int host_set_store_aside(const struct local_cluster *host, const struct local_daemon *daemon,
			 struct local_path *aside);
