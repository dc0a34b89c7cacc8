/*
 * The folder of a local cluster, or of one host of a real one: its layout, configuration and keys.
 * Each function prints why it failed and returns an exit status.
 */
#pragma once

#include "client/cli/command.h"
#include "common/base/addr.h"
#include "common/base/keyring.h"

/*
 * The first thing made in the folder, so that whatever a failure leaves is known to be ours. It
 * holds the clients' key, and one rename ends the creation: no client can have stored anything in
 * a cluster that still has the mark.
 */
#define NEW_MARK "being-created"

enum {
	MAX_LOCAL_MONS = 5,
	MAX_LOCAL_OSDS = 64,
	MAX_LOCAL_DAEMONS = MAX_LOCAL_MONS + MAX_LOCAL_OSDS,
	MAX_LOCAL_DIR_BYTES = 900, /* so that every path in it fits an option */
};

struct local_daemon {
	bool is_mon;
	char name[16]; /* mon.a, osd.0 */
	addr_t ip;
};
#define DAEMON_ID(daemon) ((daemon)->name + strlen("mon."))

struct local_cluster {
	char dir[MAX_LOCAL_DIR_BYTES + 1];		/* absolute */
	char data[MAX_LOCAL_DIR_BYTES + 1];		/* where the stores are */
	bool is_host, under_systemd;			/* see host_layout.h */
	int lock;					/* commands on one cluster take turns */
	int mons, osds;					/* 0 if the cluster is yet to be created */
	struct local_daemon daemons[MAX_LOCAL_DAEMONS]; /* the monitors first */
};

struct local_path {
	char text[PATH_MAX];
};
struct local_path local_path(const struct local_cluster *cluster, const char *format, ...)
	PRINTF_LIKE(2, 3);

struct local_path local_data_path(const struct local_cluster *cluster, const char *name);
#define local_store(cluster, daemon) local_data_path(cluster, (daemon)->name)
bool local_has(const struct local_cluster *cluster, const char *name);

/* With `may_create`, also takes a folder that is absent or empty. Close it even if this fails. */
int local_open(struct local_cluster *cluster, const char *dir, bool may_create);
/* Its two halves. */
int local_lock(struct local_cluster *cluster, const char *dir, bool may_create);
int local_load(struct local_cluster *cluster);
void local_close(struct local_cluster *cluster);

int local_find(const struct local_cluster *cluster, const char *name,
	       const struct local_daemon **daemon);
int local_read_options(const struct local_cluster *cluster, const char *entity,
		       struct options *options);

/* Refuses the settings that the layout decides, and values that the file could not hold. */
int local_check_settings(const struct settings *settings, bool for_host);
bool local_value_is_plain(const char *text);
/* These two print nothing, and return 0 or a negative errno. */
int local_try_address(const addr_t *addr);
int local_write_keyring(const struct local_cluster *cluster, const char *name,
			const struct named_key *keys, int count, struct error *error);

int local_create(struct local_cluster *cluster, int mons, const struct settings *settings);
int local_add_osds(struct local_cluster *cluster, int total);

/* Until its creation is finished a cluster is new, and no client can get in. */
int local_begin_creation(const struct local_cluster *cluster, const struct named_key *admin);
bool local_is_new(const struct local_cluster *cluster);
int local_finish_creation(const struct local_cluster *cluster);
/* Takes back a creation whose daemons have all ended. The logs stay. */
void local_undo_creation(struct local_cluster *cluster);
