#include "client/cli/local.h"

#include "client/cli/files.h"
#include "client/cli/output.h"
#include "common/base/file.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define CLIENT_KEYRING "keys/client.admin"

static const uint32_t first_mon_ip = 0x7f000101, first_osd_ip = 0x7f000201;

struct local_path local_path(const struct local_cluster *cluster, const char *format, ...)
{
	struct local_path path;
	int used = snprintf(path.text, sizeof(path.text), "%s/", cluster->dir);
	va_list args;

	va_start(args, format);
	vsnprintf(path.text + used, sizeof(path.text) - used, format, args);
	va_end(args);
	return path;
}

struct local_path local_data_path(const struct local_cluster *cluster, const char *name)
{
	struct local_path path;

	snprintf(path.text, sizeof(path.text), "%s/%s", cluster->data, name);
	return path;
}

bool local_has(const struct local_cluster *cluster, const char *name)
{
	return access(local_path(cluster, "%s", name).text, F_OK) == 0;
}

bool local_is_new(const struct local_cluster *cluster)
{
	return local_has(cluster, NEW_MARK);
}

static void name_daemons(struct local_cluster *cluster, int mons, int osds)
{
	cluster->mons = mons;
	cluster->osds = osds;
	for (int i = 0; i < mons + osds; i++) {
		struct local_daemon *daemon = &cluster->daemons[i];

		daemon->is_mon = i < mons;
		daemon->ip = addr_ipv4(i < mons ? first_mon_ip + i : first_osd_ip + i - mons, 0);
		if (daemon->is_mon)
			snprintf(daemon->name, sizeof(daemon->name), "mon.%c", 'a' + i);
		else
			snprintf(daemon->name, sizeof(daemon->name), "osd.%d", i - mons);
	}
}

int local_read_options(const struct local_cluster *cluster, const char *entity,
		       struct options *options)
{
	struct error error;

	options_init(options);
	if (options_read_file(options, local_path(cluster, "tenure.conf").text, entity, &error))
		return fail("%s", error.text);
	return 0;
}

static bool mons_are_local(const addr_t *mons, int count)
{
	for (int i = 0; i < count; i++) {
		addr_t expected = addr_ipv4(first_mon_ip + i, mons[i].port);

		if (!addr_equal(&mons[i], &expected))
			return false;
	}
	return count > 0;
}

/* The configuration is the one record of which daemons there are. */
int local_load(struct local_cluster *cluster)
{
	addr_t addrs[MAX_LOCAL_MONS];
	struct options options;
	int mons, osds = 0;

	if (local_read_options(cluster, "mon.a", &options))
		return EXIT_FAILURE;
	mons = addr_parse_list(options.mon_host, addrs, MAX_LOCAL_MONS, NULL);
	if (!mons_are_local(addrs, mons) || options.mon_host_file[0] ||
	    strcmp(options.mon_data, local_path(cluster, "mon.a").text) != 0)
		return fail("%s is not a local cluster: `cluster up` did not write its tenure.conf",
			    cluster->dir);
	name_daemons(cluster, mons, MAX_LOCAL_OSDS);
	for (; osds < MAX_LOCAL_OSDS; osds++) {
		if (local_read_options(cluster, cluster->daemons[mons + osds].name, &options))
			return EXIT_FAILURE;
		if (!options.public_addr[0])
			break;
	}
	cluster->osds = osds;
	return 0;
}

static int lock_folder(struct local_cluster *cluster, const char *dir)
{
	char absolute[PATH_MAX];

	if (!realpath(dir, absolute))
		return -errno;
	if (strlen(absolute) > MAX_LOCAL_DIR_BYTES)
		return -ENAMETOOLONG;
	memcpy(cluster->dir, absolute, strlen(absolute) + 1);
	memcpy(cluster->data, cluster->dir, sizeof(cluster->data));
	cluster->lock = open(absolute, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return cluster->lock < 0 || flock(cluster->lock, LOCK_EX) ? -errno : 0;
}

int local_lock(struct local_cluster *cluster, const char *dir, bool may_create)
{
	int err = strlen(dir) > MAX_LOCAL_DIR_BYTES ? -ENAMETOOLONG : 0;

	*cluster = (struct local_cluster){ .lock = -1 };
	if (!err && may_create)
		err = folder_create(dir);
	if (!err)
		err = lock_folder(cluster, dir);
	return err ? fail("cannot use the folder '%s': %s", dir, strerror(-err)) : 0;
}

int local_open(struct local_cluster *cluster, const char *dir, bool may_create)
{
	if (local_lock(cluster, dir, may_create))
		return EXIT_FAILURE;
	if (local_has(cluster, "tenure.conf"))
		return local_load(cluster);
	if (!may_create)
		return fail("%s is not a local cluster: it has no tenure.conf", cluster->dir);
	if (!local_is_new(cluster) && folder_is_empty(cluster->dir) != 1)
		return fail("%s is neither empty nor a local cluster; choose another folder",
			    cluster->dir);
	return 0;
}

void local_close(struct local_cluster *cluster)
{
	if (cluster->lock >= 0)
		close(cluster->lock);
}

int local_find(const struct local_cluster *cluster, const char *name,
	       const struct local_daemon **daemon)
{
	for (int i = 0; i < cluster->mons + cluster->osds; i++) {
		*daemon = &cluster->daemons[i];
		if (strcmp((*daemon)->name, name) == 0)
			return 0;
	}
	if (cluster->is_host)
		return fail("this host has no daemon '%s'; `host ls` lists them", name);
	return fail("the cluster has no daemon '%s'; it has mon.a to mon.%c and osd.0 to osd.%d",
		    name, 'a' + cluster->mons - 1, cluster->osds - 1);
}

/* The table of options decides which spellings mean the same. */
static bool names_option(const char *spelling, const char *name)
{
	struct options probe;
	char value[8];

	options_init(&probe);
	return options_set(&probe, spelling, "probe", NULL) == 0 &&
	       options_get(&probe, name, value, sizeof(value)) == 0 && strcmp(value, "probe") == 0;
}

bool local_value_is_plain(const char *text)
{
	if (*text == ' ')
		return false;
	for (; *text; text++)
		if (iscntrl((unsigned char)*text) || strchr("#;$\"'\\", *text) ||
		    strcmp(text, " ") == 0)
			return false;
	return true;
}

int local_check_settings(const struct settings *settings, bool for_host)
{
	static const char *const decided[] = { "fsid",	       "mon_host", "keyring",
					       "log_file",     "pid_file", "fault_file",
					       "mon_data",     "osd_data", "public_addr",
					       "mon_host_file" };

	FOR_EACH(setting, *settings) {
		for (size_t i = 0; i < ARRAY_SIZE(decided); i++)
			if (names_option(setting->name, decided[i]))
				return fail_usage("this command chooses %s itself", decided[i]);
		if (!for_host && names_option(setting->name, "host"))
			return fail_usage("a local cluster chooses host itself");
		if (!local_value_is_plain(setting->value))
			return fail_usage("the value of %s has characters that tenure.conf would "
					  "read as something else",
					  setting->name);
	}
	return 0;
}

int local_try_address(const addr_t *addr)
{
	struct sockaddr_storage address;
	socklen_t length = addr_to_sockaddr(addr, &address);
	int fd = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0), err;

	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	err = bind(fd, (struct sockaddr *)&address, length) ? -errno : 0;
	close(fd);
	return err;
}

/*
 * Below the range that the kernel hands out, so that no connection takes it while the cluster is
 * stopped; and at random, so that a cluster made meanwhile is unlikely to.
 */
static int choose_port(int mons)
{
	int err = -EADDRINUSE, port = 0;

	for (int attempt = 0; attempt < 100 && err == -EADDRINUSE; attempt++) {
		port = 10000 + (int)arc4random_uniform(20000);
		err = 0;
		for (int i = 0; i < mons && !err; i++)
			err = local_try_address(
				&(addr_t){ addr_ipv4(first_mon_ip + i, 0).ip, port });
	}
	return err ? err : port;
}

int local_write_keyring(const struct local_cluster *cluster, const char *name,
			const struct named_key *keys, int count, struct error *error)
{
	struct local_path path = local_path(cluster, "keys/%s", name);

	unlink(path.text); /* from an attempt that did not get as far as the configuration */
	return keyring_write(path.text, keys, count, error);
}

/* The monitors hold a key for every OSD that there can be, so that adding one restarts nothing. */
static int create_keys(const struct local_cluster *cluster)
{
	struct named_key keys[2 + MAX_LOCAL_OSDS] = { { .entity = "client.admin" },
						      { .entity = "mon." } };
	struct error error;

	for (int i = 0; i < (int)ARRAY_SIZE(keys); i++) {
		if (i >= 2)
			snprintf(keys[i].entity, sizeof(keys[i].entity), "osd.%d", i - 2);
		arc4random_buf(&keys[i].secret, sizeof(keys[i].secret));
	}
	if (local_begin_creation(cluster, &keys[0]))
		return EXIT_FAILURE;
	if (local_write_keyring(cluster, "mon", keys, ARRAY_SIZE(keys), &error))
		return fail("%s", error.text);
	return 0;
}

static void print_conf(FILE *to, const struct local_cluster *cluster, int port,
		       const struct settings *settings)
{
	char text[MAX((int)GUID_TEXT_SIZE, (int)ADDR_TEXT_SIZE)];
	guid_t fsid;

	arc4random_buf(&fsid, sizeof(fsid));
	fprintf(to, "# A local cluster. Daemons read this file when they start.\n");
	fprintf(to, "[global]\nfsid = %s\nmon_host =", guid_format(&fsid, text));
	for (int i = 0; i < cluster->mons; i++) {
		addr_t addr = addr_ipv4(first_mon_ip + i, port);

		fprintf(to, " %s", addr_format(&addr, text));
	}
	fprintf(to, "\nkeyring = $dir/keys/$name\n");
	FOR_EACH(setting, *settings)
		fprintf(to, "%s = %s\n", setting->name, setting->value);
	for (int mon = 1; mon >= 0; mon--) {
		const char *type = mon ? "mon" : "osd";

		fprintf(to, "\n[%s]\n%s_data = $dir/$name\n", type, type);
		fprintf(to, "log_file = $dir/log/$name.log\npid_file = $dir/run/$name.pid\n");
		fprintf(to, "fault_file = $dir/run/faults\n%s",
			mon ? "keyring = $dir/keys/mon\n" : "");
	}
}

static int create_conf(const struct local_cluster *cluster, int port,
		       const struct settings *settings, struct error *error)
{
	char *text;
	size_t length;
	FILE *memory = must(open_memstream(&text, &length));
	int err;

	print_conf(memory, cluster, port, settings);
	if (fclose(memory))
		out_of_memory();
	err = file_create_private(local_path(cluster, "tenure.conf").text, bytes_of(text, length),
				  error);
	free(text);
	return err;
}

static int create_layout(const struct local_cluster *cluster, struct error *error)
{
	static const char *const folders[] = { "keys", "log", "run" };
	int mark = openat(cluster->lock, NEW_MARK, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

	if (mark < 0)
		return error_set_errno(error, -errno, "cannot write in %s", cluster->dir);
	close(mark);
	for (size_t i = 0; i < (cluster->under_systemd ? 1 : ARRAY_SIZE(folders)); i++)
		if (mkdirat(cluster->lock, folders[i], i == 0 ? 0700 : 0755) && errno != EEXIST)
			return error_set_errno(error, -errno, "cannot create %s/%s", cluster->dir,
					       folders[i]);
	return 0;
}

int local_begin_creation(const struct local_cluster *cluster, const struct named_key *admin)
{
	struct error error;
	int err = create_layout(cluster, &error);

	if (!err)
		err = local_write_keyring(cluster, admin->entity, admin, 1, &error);
	if (!err && renameat(cluster->lock, CLIENT_KEYRING, cluster->lock, NEW_MARK))
		err = error_set_errno(&error, -errno, "cannot write in %s", cluster->dir);
	return err ? fail("%s", error.text) : 0;
}

int local_create(struct local_cluster *cluster, int mons, const struct settings *settings)
{
	int port = choose_port(mons);
	struct error error;

	if (port < 0)
		return fail("cannot find a port on 127.0.1.1: %s", strerror(-port));
	name_daemons(cluster, mons, 0);
	/* The configuration is last: without it, the next attempt starts afresh. */
	if (create_keys(cluster))
		return EXIT_FAILURE;
	return create_conf(cluster, port, settings, &error) ? fail("%s", error.text) : 0;
}

static int add_osd(const struct local_cluster *cluster, int osd, struct builder *conf,
		   struct error *error)
{
	const char *name = cluster->daemons[cluster->mons + osd].name;
	struct named_key key;
	char section[128];
	int err = keyring_find(local_path(cluster, "keys/mon").text, name, &key, error);

	builder_append(conf, section,
		       snprintf(section, sizeof(section),
				"\n[%s]\npublic_addr = 127.0.2.%d\nhost = host%d\n", name, osd + 1,
				osd));
	return err ? err : local_write_keyring(cluster, name, &key, 1, error);
}

int local_add_osds(struct local_cluster *cluster, int total)
{
	struct local_path path = local_path(cluster, "tenure.conf");
	struct builder conf = { 0 };
	struct error error;
	int first = cluster->osds, err = file_read(path.text, MIB(1), &conf, &error);

	name_daemons(cluster, cluster->mons, total);
	for (int osd = first; osd < total && !err; osd++)
		err = add_osd(cluster, osd, &conf, &error);
	if (!err) {
		err = conf.failed ? -ENOMEM
				  : file_replace_at(cluster->lock, "tenure.conf", conf.data,
						    conf.length);
		error_set_errno(&error, err, "cannot write %s", path.text);
	}
	builder_free(&conf);
	return err ? fail("%s", error.text) : 0;
}

int local_finish_creation(const struct local_cluster *cluster)
{
	struct local_path keyring = local_path(cluster, CLIENT_KEYRING);

	if (renameat(cluster->lock, NEW_MARK, cluster->lock, CLIENT_KEYRING) ||
	    file_sync_name(keyring.text) || fsync(cluster->lock))
		return fail("cannot create %s: %s", keyring.text, strerror(errno));
	return 0;
}

void local_undo_creation(struct local_cluster *cluster)
{
	static const char *const rest[] = { "tenure.conf", "keys", "run" };

	for (int i = 0; i < cluster->mons + cluster->osds; i++)
		folder_remove(local_store(cluster, &cluster->daemons[i]).text);
	for (size_t i = 0; i < ARRAY_SIZE(rest); i++)
		folder_remove(local_path(cluster, "%s", rest[i]).text);
	cluster->mons = cluster->osds = 0;
}
