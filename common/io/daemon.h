/*
 * What tenure-mon and tenure-osd share: arguments, log, pid file, signals and the loop.
 *
 *	tenure-TYPE -c CONF -i ID [--mkfs] [--ready-fd N] [--set OPTION=VALUE]... [--TOOL
 *[OPERAND]...]
 *
 * A daemon stays in the foreground. Once it is ready it writes "ready\n" to the descriptor N and
 * closes it; if it cannot start, it writes the reason there instead. With --mkfs it first creates
 * its store, which must not exist yet.
 */
#pragma once

#include "common/base/settings.h"
#include "common/io/loop.h"

/* How a daemon's logic speaks to what runs it: a process, or the simulator. */
struct daemon_host {
	void (*ready)(struct daemon_host *host);
	/* Asks to be halted and destroyed after this turn. `failure` is NULL for a planned stop. */
	void (*exit)(struct daemon_host *host, const char *failure);
	/* Optional. Has the options of this effect follow the settings. True if any changed. */
	bool (*configure)(struct daemon_host *host, cluster_setting_list_t settings,
			  enum option_effect effect);
	/* Optional. Keeps the monitors' addresses for the host's other processes. */
	void (*note_monitors)(struct daemon_host *host, addr_list_t mons);
	/* With `configure`. Like a planned exit, after which the daemon is started again. */
	void (*start_again)(struct daemon_host *host);
};

static inline void daemon_note_monitors(struct daemon_host *host, addr_list_t mons)
{
	if (host->note_monitors && mons.count)
		host->note_monitors(host, mons);
}

static inline bool daemon_configure(struct daemon_host *host, cluster_setting_list_t settings,
				    enum option_effect effect)
{
	return host->configure && host->configure(host, settings, effect);
}

struct daemon_setup {
	struct io *io;
	const struct options *options; /* outlives the daemon */
	const char *id;
	bool mkfs;
	struct daemon_host *host;
	const char
		*restore_from; /* with mkfs, for a monitor: a backup, or a stopped one's folder */
};

/* Work on the store of a stopped daemon, in place of starting it. */
struct daemon_tool {
	const char *name, *operands, *help;
	int operand_count;
	int (*run)(const struct daemon_setup *setup, struct loop *loop, char *const *operands,
		   struct error *error);
	bool clears_store; /* so the daemon then starts, and creates one */
};

enum {
	MAX_DAEMON_TOOLS = 8
};

struct daemon_class {
	const char *type, *summary;
	int (*start)(const struct daemon_setup *setup, void **daemon, struct error *error);
	void (*stop)(void *daemon); /* on SIGTERM or SIGINT; it ends in host->exit */
	void (*destroy)(void *daemon);
	struct daemon_tool tools[MAX_DAEMON_TOOLS];
};

int daemon_main(const struct daemon_class *class, int argc, char **argv);

/* A loop with disk, workers and RocksDB, on the backend that `io_backend` chooses. */
int loop_create_daemon(const struct options *options, struct loop **created, struct error *error);
/* daemon_main does this. It is for benchmarks of a daemon's parts. */
void daemon_tune_heap(void);
