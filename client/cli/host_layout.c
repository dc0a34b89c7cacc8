#include "client/cli/host_layout.h"

#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/files.h"
#include "client/cli/launch.h"
#include "client/cli/output.h"
#include "client/cli/processes.h"
#include "client/cli/systemd.h"
#include "common/base/file.h"
#include "common/base/settings.h"

static int names_daemon(const struct dirent *entry)
{
	return strchr(entry->d_name, '.') && settings_may_name(entry->d_name);
}

/* The keyrings are the one record of which daemons a host has. */
static int list_daemons(struct local_cluster *host)
{
	struct dirent **entries;
	int count = scandir(local_path(host, "keys").text, &entries, names_daemon, versionsort);

	host->mons = host->osds = 0;
	if (count < 0)
		return errno == ENOENT
			       ? 0
			       : fail("cannot read %s/keys: %s", host->dir, strerror(errno));
	for (int i = 0; i < count; i++) {
		if (i < MAX_LOCAL_DAEMONS) {
			struct local_daemon *daemon = &host->daemons[i];

			*daemon = (struct local_daemon){ .is_mon = entries[i]->d_name[0] == 'm' };
			snprintf(daemon->name, sizeof(daemon->name), "%.15s", entries[i]->d_name);
			host->mons += daemon->is_mon;
			host->osds += !daemon->is_mon;
		}
		free(entries[i]);
	}
	free(entries);
	return 0;
}

int host_open_any(struct local_cluster *host, const struct invocation *call, bool may_create)
{
	const char *conf = conf_path(call);
	char copy[PATH_MAX];
	struct options options;

	*host = (struct local_cluster){ .lock = -1 };
	snprintf(copy, sizeof(copy), "%s", conf);
	if (strcmp(basename(copy), "tenure.conf") != 0)
		return fail_usage("a host's configuration is named tenure.conf, unlike '%s'", conf);
	snprintf(copy, sizeof(copy), "%s", conf);
	const char *dir = dirname(copy);

	if (strcmp(dir, SYSTEM_CONF_DIR) == 0 && systemd_check())
		return EXIT_FAILURE;
	if (local_lock(host, dir, may_create))
		return EXIT_FAILURE;
	host->under_systemd = strcmp(dir, SYSTEM_CONF_DIR) == 0;
	if (host->under_systemd)
		snprintf(host->data, sizeof(host->data), SYSTEM_DATA_DIR);
	if (local_has(host, "tenure.conf")) {
		if (local_read_options(host, "client.admin", &options))
			return EXIT_FAILURE;
		host->is_host = options.mon_host_file[0];
		return host->is_host ? list_daemons(host) : local_load(host);
	}
	host->is_host = true;
	if (!may_create)
		return fail("there is no %s/tenure.conf; `host init` or `host join` makes one",
			    host->dir);
	if (!host->under_systemd && !local_is_new(host) && folder_holds_only(host->dir, "log") != 1)
		return fail("%s is neither empty nor a host's folder; choose another", host->dir);
	return 0;
}

int host_open(struct local_cluster *host, const struct invocation *call, bool may_create)
{
	int status = host_open_any(host, call, may_create);

	if (!status && !host->is_host)
		return fail("%s is a local cluster, which the `cluster` commands run", host->dir);
	return status;
}

/* Many systems resolve their own name to a loopback address. */
static bool is_loopback_by_accident(const char *text, const addr_t *addr)
{
	const char *host = text + (text[0] == '[');

	return addr_is_loopback(addr) && strncmp(host, "127.", 4) != 0 &&
	       strncmp(host, "::", 2) != 0 && strncmp(host, "localhost", 9) != 0;
}

int host_check_address(const char *text, uint16_t default_port, addr_t *addr)
{
	char shown[ADDR_TEXT_SIZE];
	struct error error;

	if (!local_value_is_plain(text))
		return fail_usage("'%s' is not HOST, HOST:PORT or [IPV6]:PORT", text);
	if (addr_parse(text, default_port, addr, &error))
		return fail_usage("%s", error.text);
	addr_t any4 = addr_ipv4(0, addr->port), any6 = { .port = addr->port };

	if (addr_equal(addr, &any4) || addr_equal(addr, &any6) ||
	    is_loopback_by_accident(text, addr))
		return fail(
			"other hosts cannot reach '%s', which is %s; give an address that they can",
			text, addr_format(addr, shown));
	int err = local_try_address(addr);

	if (err == -EADDRNOTAVAIL)
		return fail("'%s' is not an address of this host", text);
	return err ? fail("cannot listen on %s: %s", addr_format(addr, shown), strerror(-err)) : 0;
}

static void print_settings(FILE *to, const struct settings *settings)
{
	FOR_EACH(setting, *settings)
		fprintf(to, "%s = %s\n", setting->name, setting->value);
}

/* It holds no secret, and the daemons and every client on the host read it. */
static int save_conf(const struct local_cluster *host, FILE *memory, char **text,
		     const size_t *length)
{
	if (fclose(memory))
		out_of_memory();
	int err = file_replace_at(host->lock, "tenure.conf", *text, *length);

	free(*text);
	if (!err && host->under_systemd && fchmodat(host->lock, "tenure.conf", 0644, 0))
		err = -errno;
	return err ? fail("cannot write %s/tenure.conf: %s", host->dir, strerror(-err)) : 0;
}

int host_create_conf(const struct local_cluster *host, const guid_t *fsid, addr_list_t mons,
		     const struct settings *settings)
{
	const char *data = host->under_systemd ? SYSTEM_DATA_DIR : "$dir";
	char id[GUID_TEXT_SIZE], addrs[MON_HOST_TEXT_SIZE], *text;
	size_t length;
	FILE *to = must(open_memstream(&text, &length));

	fprintf(to, "# This host's part of a cluster. Daemons read this file when they start.\n");
	fprintf(to, "[global]\nfsid = %s\nmon_host = %s\n", guid_format(fsid, id),
		mon_host_format(mons, addrs));
	fprintf(to, "mon_host_file = %s/monitors\nkeyring = $dir/keys/$name\n", data);
	fprintf(to, "mon_data = %s/$name\nosd_data = %s/$name\n", data, data);
	if (!host->under_systemd)
		fprintf(to, "log_file = $dir/log/$name.log\npid_file = $dir/run/$name.pid\n");
	print_settings(to, settings);
	return save_conf(host, to, &text, &length);
}

int host_write_keys(const struct local_cluster *host, const char *name,
		    const struct named_key *keys, int key_count)
{
	struct local_path folder = local_path(host, "keys"),
			  path = local_path(host, "keys/%s", name);
	struct error error;

	if ((mkdir(folder.text, 0700) && errno != EEXIST) ||
	    (host->under_systemd && chmod(folder.text, 0711)))
		return fail("cannot create %s: %s", folder.text, strerror(errno));
	if (local_write_keyring(host, name, keys, key_count, &error))
		return fail("%s", error.text);
	return host->under_systemd && strncmp(name, "client.", 7) != 0
		       ? systemd_hand_over(path.text)
		       : 0;
}

int host_add_daemon(struct local_cluster *host, const char *name, const char *address,
		    const struct settings *settings, const struct named_key *keys, int key_count,
		    const struct local_daemon **added)
{
	struct builder before = { 0 };
	struct error error;
	size_t length;
	char *text;

	if (file_read(local_path(host, "tenure.conf").text, MIB(8), &before, &error))
		return fail("%s", error.text);
	FILE *to = must(open_memstream(&text, &length));

	fprintf(to, "%s\n[%s]\npublic_addr = %s\n", (const char *)before.data, name, address);
	builder_free(&before);
	print_settings(to, settings);
	return save_conf(host, to, &text, &length) ||
	       host_write_keys(host, name, keys, key_count) || list_daemons(host) ||
	       local_find(host, name, added);
}

int host_start_new(const struct local_cluster *host, const struct local_daemon *daemon,
		   const char *const arguments[])
{
	struct local_path store = local_store(host, daemon);

	if (mkdir(store.text, 0700) && errno != EEXIST)
		return fail("cannot create %s: %s", store.text, strerror(errno));
	if (!host->under_systemd)
		return launch_with(host, daemon, arguments);
	/* No unit ever creates a store, so the first run is ours. */
	if (systemd_hand_over(store.text))
		return EXIT_FAILURE;
	int status = launch_with(host, daemon, arguments);

	return processes_stop_one(host, daemon) || status || systemd_run("enable", daemon);
}

int host_start_daemons(const struct local_cluster *host, const struct local_daemon *only)
{
	int status = 0;

	if (!host->under_systemd)
		return launch_daemons(host, only);
	for (int i = 0; i < host->mons + host->osds; i++)
		if (!only || only == &host->daemons[i])
			status |= systemd_run("enable", &host->daemons[i]);
	return status;
}

/* The OSDs go first, since they need the monitors to record that they are dead. */
int host_stop_daemons(const struct local_cluster *host, const struct local_daemon *only)
{
	int status = 0;

	if (!host->under_systemd)
		return only ? processes_stop_one(host, only)
			    : processes_stop(host, STOP_PATIENCE_NS);
	for (int i = host->mons + host->osds - 1; i >= 0; i--)
		if (!only || only == &host->daemons[i])
			status |= systemd_run("stop", &host->daemons[i]);
	return status;
}

int host_require_stopped(const struct local_cluster *host, const struct local_daemon *daemon)
{
	struct processes running;

	if (processes_find(host, &running))
		return EXIT_FAILURE;
	bool runs = running.pidfds[daemon - host->daemons] >= 0;

	processes_release(&running);
	if (runs)
		return fail("%s is running; stop it first", daemon->name);
	/* Or systemd would start it again in the middle of the work. */
	return host->under_systemd ? systemd_run("stop", daemon) : 0;
}

int host_set_aside(const struct local_path *path, const char *what, struct local_path *aside)
{
	for (int number = 1;; number++) {
		snprintf(aside->text, sizeof(aside->text), "%.1000s.old-%d", path->text, number);
		if (renameat2(AT_FDCWD, path->text, AT_FDCWD, aside->text, RENAME_NOREPLACE) == 0)
			break;
		if (errno == ENOENT) {
			aside->text[0] = '\0';
			return 0;
		}
		if (errno != EEXIST)
			return fail("cannot set %s aside: %s", path->text, strerror(errno));
	}
	notice("the old %s is now %s; remove it when you need it no more", what, aside->text);
	return 0;
}

int host_set_store_aside(const struct local_cluster *host, const struct local_daemon *daemon,
			 struct local_path *aside)
{
	struct local_path store = local_store(host, daemon);
	char what[64];

	snprintf(what, sizeof(what), "store of %s", daemon->name);
	return host_set_aside(&store, what, aside);
}
