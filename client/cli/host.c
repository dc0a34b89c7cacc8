/* The `host` commands, on this host's part of a cluster. */
#include <unistd.h>

#include "client/cli/files.h"
#include "client/cli/host_layout.h"
#include "client/cli/medium.h"
#include "client/cli/output.h"
#include "client/cli/processes.h"
#include "client/cli/session.h"
#include "client/cli/systemd.h"
#include "client/cli/token.h"
#include "common/base/file.h"

static const struct settings no_settings;
static const char *const mkfs[] = { "--mkfs", NULL };

static int read_settings(struct invocation *call)
{
	return read_osd_size(call) || local_check_settings(&call->settings, true) ? EXIT_USAGE : 0;
}

static int check_room(const struct local_cluster *host, bool is_mon)
{
	if (is_mon && host->mons)
		return fail("this host has %s already; `host rm` removes it",
			    host->daemons[0].name);
	if (!is_mon && host->osds >= MAX_LOCAL_OSDS)
		return fail("a host has at most %d OSDs", MAX_LOCAL_OSDS);
	return 0;
}

/* Asks the monitors for a name and a key. */
static int enrol(struct invocation *call, struct local_cluster *host, const char *kind,
		 const char *address, const struct settings *settings,
		 const struct local_daemon **daemon)
{
	struct named_key key;
	struct error error;
	json_t *reply;
	int status =
		session_ask(call, NULL, json_pack("{ss ss}", "prefix", "host join", "kind", kind),
			    &reply, &error);
	const char *name = member_text(reply, "name");

	if (status || key_parse(strcmp(kind, "mon") == 0 ? "mon." : name, member_text(reply, "key"),
				&key, &error))
		status = fail("%s", error.text);
	else
		status = host_add_daemon(host, name, address, settings, &key, 1, daemon);
	json_decref(reply);
	return status;
}

static int start_new(const struct local_cluster *host, const struct local_daemon *daemon,
		     const struct medium *medium)
{
	struct local_path aside;

	if (host_set_store_aside(host, daemon, &aside))
		return EXIT_FAILURE;
	if (!(daemon->is_mon ? host_start_new(host, daemon, mkfs)
			     : medium_start_osd(host, daemon, medium))) {
		printf("%s is up\n", daemon->name);
		return 0;
	}
	/* Another host may have got the same letter, and would lose it at its next restart. */
	if (daemon->is_mon)
		processes_stop_one(host, daemon);
	return fail("`%s %s` tries again, and `host rm` gives up",
		    daemon->is_mon ? "mon rebuild" : "host replace", daemon->name);
}

/* Nothing can have been stored in it, since no client has had its key. */
static int discard_new(struct local_cluster *host)
{
	if (host->under_systemd && host->mons)
		systemd_run("disable", &host->daemons[0]);
	if (processes_stop(host, 0))
		return EXIT_FAILURE;
	local_undo_creation(host);
	unlink(local_data_path(host, "monitors").text);
	unlink(local_path(host, NEW_MARK).text);
	return 0;
}

/* The administrator's key is in the monitor's keyring only until it is in the monitor's state. */
static int found(struct local_cluster *host, const char *address, addr_t addr,
		 const struct settings *settings)
{
	struct named_key keys[] = { { .entity = "client.admin" }, { .entity = "mon." } };
	const struct local_daemon *daemon;
	guid_t fsid;

	arc4random_buf(&fsid, sizeof(fsid));
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		arc4random_buf(&keys[i].secret, sizeof(keys[i].secret));
	unlink(local_data_path(host, "monitors").text);
	return local_begin_creation(host, &keys[0]) ||
	       host_create_conf(host, &fsid, (addr_list_t){ &addr, 1 }, settings) ||
	       host_add_daemon(host, "mon.a", address, &no_settings, keys, 2, &daemon) ||
	       host_start_new(host, daemon, mkfs) || host_write_keys(host, "mon.a", &keys[1], 1) ||
	       local_finish_creation(host);
}

static int add_first_osds(struct invocation *call, struct local_cluster *host)
{
	char *address = must(strdup(call->operands[0])), *colon = strrchr(address, ':');
	const struct local_daemon *daemon;
	struct medium medium;

	/* The port is the monitor's. */
	if (colon && (colon == strchr(address, ':') || colon[-1] == ']'))
		*colon = '\0';
	call->settings.count = 0;
	int status = session_configure(call) || session_connect(call);

	for (char **store = call->operands + 1; *store && !status; store++)
		status = check_room(host, false) || medium_check(host, *store, &medium) ||
			 enrol(call, host, "osd", address, &no_settings, &daemon) ||
			 start_new(host, daemon, &medium);
	free(address);
	return status;
}

static int init(struct invocation *call, struct local_cluster *host)
{
	struct medium medium;
	addr_t addr;

	if (local_is_new(host) && discard_new(host))
		return EXIT_FAILURE;
	if (local_has(host, "tenure.conf"))
		return fail("this host is in a cluster already; `host start` starts its daemons");
	if (access(local_data_path(host, "mon.a").text, F_OK) == 0 ||
	    folder_is_empty(local_path(host, "keys").text) != 1)
		return fail(
			"an earlier cluster's keys or stores are in %s or %s, and are left alone",
			host->dir, host->data);
	int status = host_check_address(call->operands[0], DEFAULT_MON_PORT, &addr);

	for (char **store = call->operands + 1; *store && !status; store++)
		status = medium_check(host, *store, &medium);
	if (status)
		return status;
	if (found(host, call->operands[0], addr, &call->settings)) {
		discard_new(host);
		return EXIT_FAILURE;
	}
	printf("mon.a is up, and the administrator's key is in ");
	print_name(local_path(host, "keys/client.admin").text);
	putchar('\n');
	return add_first_osds(call, host);
}

int host_init(struct invocation *call)
{
	struct local_cluster host;
	int status = read_settings(call);

	if (status)
		return status;
	status = host_open(&host, call, true);
	if (!status)
		status = init(call, &host);
	local_close(&host);
	return status;
}

static int check_fits(const struct local_cluster *host, const struct token *token,
		      const addr_t *addr)
{
	char text[MAX((int)ADDR_TEXT_SIZE, (int)GUID_TEXT_SIZE)];
	struct options options;

	if (addr_is_ipv4(addr) != addr_is_ipv4(token->mons) ||
	    addr_is_loopback(addr) != addr_is_loopback(token->mons))
		return fail("a monitor at %s could not reach that address: both must be IPv4 or "
			    "IPv6, and loopback or not",
			    addr_format(token->mons, text));
	if (!local_has(host, "tenure.conf"))
		return 0;
	if (local_read_options(host, "client.admin", &options))
		return EXIT_FAILURE;
	if (strcasecmp(options.fsid, guid_format(&token->fsid, text)) != 0)
		return fail("this host is in the cluster %s, and the token is for %s", options.fsid,
			    text);
	return 0;
}

/* The monitors may all have changed since this host last ran a daemon. */
static int prepare_conf(const struct local_cluster *host, struct token *token)
{
	addr_list_t mons = { token->mons, token->mon_count };
	char text[MON_HOST_TEXT_SIZE];
	struct error error;

	if (!local_has(host, "tenure.conf") &&
	    host_create_conf(host, &token->fsid, mons, &no_settings))
		return EXIT_FAILURE;
	if (file_replace(local_data_path(host, "monitors").text,
			 bytes_of_string(mon_host_format(mons, text)), &error))
		return fail("%s", error.text);
	return 0;
}

static int join(struct invocation *call, struct local_cluster *host, struct token *token)
{
	const char *kind = call->operands[0], *address = call->operands[1];
	bool is_mon = strcmp(kind, "mon") == 0;
	const struct local_daemon *daemon;
	struct medium medium;
	addr_t addr;

	return (local_is_new(host) && discard_new(host)) || check_room(host, is_mon) ||
	       host_check_address(address, is_mon ? DEFAULT_MON_PORT : 0, &addr) ||
	       check_fits(host, token, &addr) || token_connect(call, token) ||
	       prepare_conf(host, token) || medium_check(host, call->operands[2], &medium) ||
	       enrol(call, host, kind, address, &call->settings, &daemon) ||
	       start_new(host, daemon, &medium);
}

int host_join(struct invocation *call)
{
	const char *kind = call->operands[0];
	struct local_cluster host;
	struct token token;

	if (strcmp(kind, "osd") != 0 && (strcmp(kind, "mon") != 0 || call->operands[2]))
		return fail_usage("say `host join mon ADDRESS` or `host join osd ADDRESS [STORE]`");
	int status = read_settings(call);

	if (!status)
		status = token_read(call->flags[FLAG_TOKEN], &token);
	if (status)
		return status;
	status = host_open(&host, call, true);
	if (!status)
		status = join(call, &host, &token);
	local_close(&host);
	return status;
}

typedef int daemon_fn(const struct local_cluster *host, const struct local_daemon *daemon);

static int for_named(struct invocation *call, daemon_fn *act)
{
	const struct local_daemon *daemon = NULL;
	struct local_cluster host;
	int status = host_open(&host, call, false);

	if (!status && !call->operands[0])
		status = act(&host, NULL);
	for (char **name = call->operands; *name && !status; name++)
		status = local_find(&host, *name, &daemon) || act(&host, daemon);
	local_close(&host);
	return status;
}

int host_start(struct invocation *call)
{
	return for_named(call, host_start_daemons);
}

int host_stop(struct invocation *call)
{
	return for_named(call, host_stop_daemons);
}

static int list(const struct local_cluster *host, const struct local_daemon *only UNUSED)
{
	struct processes running;

	if (processes_find(host, &running))
		return EXIT_FAILURE;
	for (int i = 0; i < host->mons + host->osds; i++)
		printf("%-9s  %s\n", host->daemons[i].name,
		       running.pidfds[i] >= 0 ? "running" : "stopped");
	processes_release(&running);
	return 0;
}

int host_ls(struct invocation *call)
{
	return for_named(call, list);
}

static int retire_store(const struct local_cluster *host, const struct local_daemon *daemon)
{
	struct local_path aside;

	if (host->under_systemd)
		systemd_forget_store(daemon);
	return host_set_store_aside(host, daemon, &aside);
}

static int forget(const struct local_cluster *host, const struct local_daemon *daemon)
{
	if (host_require_stopped(host, daemon) ||
	    (host->under_systemd && systemd_run("disable", daemon)) || retire_store(host, daemon))
		return EXIT_FAILURE;
	if (unlink(local_path(host, "keys/%s", daemon->name).text))
		return fail("cannot remove the key of %s: %s", daemon->name, strerror(errno));
	return 0;
}

int host_rm(struct invocation *call)
{
	return for_named(call, forget);
}

static int rebuild(const struct local_cluster *host, const struct local_daemon *daemon)
{
	INVARIANT(daemon);
	if (daemon->is_mon)
		return fail("`mon rebuild` gives a monitor a new store");
	return host_require_stopped(host, daemon) || medium_rebuild_osd(host, daemon);
}

int host_rebuild(struct invocation *call)
{
	return for_named(call, rebuild);
}

int host_replace(struct invocation *call)
{
	const struct local_daemon *daemon;
	struct local_cluster host;
	struct medium medium;
	bool failed = host_open(&host, call, false) ||
		      local_find(&host, call->operands[0], &daemon) ||
		      (daemon->is_mon && fail("`mon rebuild` gives a monitor a new store")) ||
		      host_require_stopped(&host, daemon) ||
		      medium_check(&host, call->operands[1], &medium) ||
		      retire_store(&host, daemon) || start_new(&host, daemon, &medium);

	local_close(&host);
	return failed;
}
