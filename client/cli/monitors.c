/* The `mon` commands. Those that make a store work on a host and on a local cluster alike. */
#include <openssl/crypto.h>
#include <poll.h>
#include <unistd.h>

#include "client/cli/files.h"
#include "client/cli/host_layout.h"
#include "client/cli/output.h"
#include "client/cli/processes.h"
#include "client/cli/session.h"
#include "client/cli/systemd.h"
#include "common/base/file.h"
#include "common/map/backup_file.h"

static const struct settings no_settings;

int mon_ls(struct invocation *call)
{
	return session_report(call, NULL, json_pack("{ss}", "prefix", "mon ls"));
}

int mon_rm(struct invocation *call)
{
	return session_order(call, NULL,
			     json_pack("{ss ss}", "prefix", "mon rm", "name", call->operands[0]));
}

int mon_resume(struct invocation *call)
{
	if (require_yes(call, "pools, snapshots and writes that only the missing OSDs know of will "
			      "be lost"))
		return EXIT_USAGE;
	return session_order(
		call, NULL,
		json_pack("{ss sb}", "prefix", "mon resume", "yes_i_really_mean_it", true));
}

int mon_backup(struct invocation *call)
{
	struct error error;
	json_t *reply;
	long length = 0;
	int err =
		session_ask(call, NULL, json_pack("{ss}", "prefix", "mon backup"), &reply, &error);
	uint8_t *file = err ? NULL : OPENSSL_hexstr2buf(member_text(reply, "hex"), &length);

	json_decref(reply);
	if (!err)
		err = file ? file_create_private(call->operands[0], bytes_of(file, length), &error)
			   : error_set(&error, -EBADMSG, "the monitors' answer is no backup");
	OPENSSL_free(file);
	return err ? fail("%s", error.text) : 0;
}

/* Where one monitor of this host is, and where the others were last known to be. */
struct whereabouts {
	addr_t own, others[MAX_MONS];
	uint32_t other_count;
};

static int locate(const struct local_cluster *host, const struct local_daemon *daemon,
		  struct whereabouts *where)
{
	addr_t known[MAX_MONS];
	struct options options;
	struct error error;

	*where = (struct whereabouts){ 0 };
	if (local_read_options(host, daemon->name, &options))
		return EXIT_FAILURE;
	int count = mon_host_read(&options, known, &error);

	if (count < 0 || (host->is_host &&
			  addr_parse(options.public_addr, DEFAULT_MON_PORT, &where->own, &error)))
		return fail("%s", error.text);
	if (!host->is_host)
		where->own = known[daemon - host->daemons];
	for (int i = 0; i < count; i++)
		if (!addr_equal(&known[i], &where->own))
			where->others[where->other_count++] = known[i];
	return 0;
}

static int find_stopped(const struct local_cluster *host, const char *given,
			const struct local_daemon **daemon, struct whereabouts *where)
{
	char name[ENTITY_NAME_SIZE];

	snprintf(name, sizeof(name), "%s%s", strncmp(given, "mon.", 4) ? "mon." : "", given);
	return local_find(host, name, daemon) || host_require_stopped(host, *daemon) ||
	       locate(host, *daemon, where);
}

/* Holds the connection until it is dropped, or for so long. */
static bool connects(const addr_t *addr, int hold_ms)
{
	struct sockaddr_storage to;
	socklen_t length = addr_to_sockaddr(addr, &to);
	int fd = socket(to.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return false;
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ .tv_sec = 2 },
		   sizeof(struct timeval));
	bool accepts = connect(fd, (struct sockaddr *)&to, length) == 0;

	if (accepts)
		poll(&(struct pollfd){ .fd = fd, .events = POLLRDHUP }, 1, hold_ms);
	close(fd);
	return accepts;
}

/* A killed process's port stays open for a moment, until the kernel has taken its io_uring down. */
static bool accepts_connections(const addr_t *addr)
{
	return connects(addr, 500) && connects(addr, 0);
}

/* NULL if no other monitor does. */
static const addr_t *find_running(const struct whereabouts *where)
{
	for (uint32_t i = 0; i < where->other_count; i++)
		if (accepts_connections(&where->others[i]))
			return &where->others[i];
	return NULL;
}

/*
 * A failure puts the old store back, since it may be the last that is any good. That is safe: if
 * the new one did take its place among the members, it is dismissed.
 */
static int start_on_new_store(const struct local_cluster *host, const struct local_daemon *daemon,
			      const struct local_path *aside, const char *const arguments[])
{
	struct local_path store = local_store(host, daemon);

	if (!host_start_new(host, daemon, arguments))
		return 0;
	if (!aside->text[0] || processes_stop_one(host, daemon))
		return EXIT_FAILURE;
	folder_remove(store.text);
	if (rename(aside->text, store.text))
		return fail("cannot put %s back: %s", aside->text, strerror(errno));
	return fail("the old store is back in its place");
}

#define NEEDS_QUORUM "a monitor can be rebuilt only while the others have a quorum"

/* Told only of the others, it can join them but never found a cluster. */
static int rebuild(const struct local_cluster *host, const struct local_daemon *daemon,
		   struct whereabouts *where)
{
	char own[ADDR_TEXT_SIZE + 16], others[MON_HOST_TEXT_SIZE + 16];
	struct local_path aside;

	if (!where->other_count)
		return fail("%s has no peer to be rebuilt from; `mon restore` takes a backup",
			    daemon->name);
	if (!find_running(where))
		return fail("no other monitor runs, and " NEEDS_QUORUM);
	addr_format(&where->own, stpcpy(own, "public_addr="));
	mon_host_format((addr_list_t){ where->others, where->other_count },
			stpcpy(others, "mon_host="));
	if (host_set_store_aside(host, daemon, &aside) ||
	    start_on_new_store(host, daemon, &aside,
			       (const char *[]){ "--mkfs", "--set", own, "--set", others, NULL }))
		return fail(NEEDS_QUORUM);
	printf("%s has caught up, and votes\n", daemon->name);
	return 0;
}

int mon_rebuild(struct invocation *call)
{
	const struct local_daemon *daemon;
	struct local_cluster host;
	struct whereabouts where;
	bool failed = host_open_any(&host, call, false) ||
		      find_stopped(&host, call->operands[0], &daemon, &where) ||
		      rebuild(&host, daemon, &where);

	local_close(&host);
	return failed;
}

/* Starts it as the only monitor, from a backup or else its own store. */
static int start_alone(const struct local_cluster *host, const struct local_daemon *daemon,
		       const struct whereabouts *where, const char *backup)
{
	struct local_path store = local_store(host, daemon), aside;
	const addr_t *other = find_running(where);
	char text[ADDR_TEXT_SIZE];

	if (other)
		return fail("the monitor at %s still runs, and the cluster would have two "
			    "histories; stop it first",
			    addr_format(other, text));
	if (!backup && folder_is_empty(store.text) == 1)
		return fail("%s has no store; `mon restore` takes a backup", daemon->name);
	if (host_set_store_aside(host, daemon, &aside) ||
	    start_on_new_store(host, daemon, &aside,
			       (const char *[]){ "--restore", backup ? backup : aside.text, NULL }))
		return EXIT_FAILURE;
	printf("%s is the only monitor now. It gets the newer maps back from the OSDs, and "
	       "`tenure health` names any that it waits for\n",
	       daemon->name);
	notice("the keys are those of the %s, so one that was revoked or changed since may work "
	       "again; check `tenure auth ls`, and rotate client.admin if you did before",
	       backup ? "backup" : "old store");
	return 0;
}

#define OTHERS_ARE_LOST "the other monitors must be lost for good, and will be members no longer"

int mon_recover(struct invocation *call)
{
	const struct local_daemon *daemon;
	struct local_cluster host;
	struct whereabouts where;

	if (require_yes(call, OTHERS_ARE_LOST))
		return EXIT_USAGE;
	bool failed = host_open_any(&host, call, false) ||
		      find_stopped(&host, call->operands[0], &daemon, &where) ||
		      start_alone(&host, daemon, &where, NULL);

	local_close(&host);
	return failed;
}

static int add_monitor(struct local_cluster *host, const char *address, const backup_t *backup)
{
	struct named_key key = { .entity = "mon." };
	const struct local_daemon *daemon;
	addr_t addr;

	if (!address)
		return fail_usage("this host has no monitor, so give an ADDRESS for one");
	arc4random_buf(&key.secret, sizeof(key.secret));
	return host_check_address(address, DEFAULT_MON_PORT, &addr) ||
	       (!local_has(host, "tenure.conf") &&
		host_create_conf(host, &backup->fsid, (addr_list_t){ &addr, 1 }, &no_settings)) ||
	       host_add_daemon(host, "mon.a", address, &no_settings, &key, 1, &daemon);
}

static int check_cluster(const struct local_cluster *host, const backup_t *backup)
{
	char fsid[GUID_TEXT_SIZE];
	struct options options;

	if (!local_has(host, "tenure.conf"))
		return 0;
	if (local_read_options(host, "client.admin", &options))
		return EXIT_FAILURE;
	return strcasecmp(options.fsid, guid_format(&backup->fsid, fsid)) == 0
		       ? 0
		       : fail("the backup is of another cluster, %s", fsid);
}

/* The host's own may have been rotated since the backup, and would then open nothing. */
static int install_admin_key(const struct local_cluster *host, const secret_t *secret)
{
	struct local_path path = local_path(host, "keys/client.admin"), aside;
	struct named_key key;

	if (!keyring_find(path.text, "client.admin", &key, NULL) &&
	    memcmp(&key.secret, secret, sizeof(*secret)) == 0)
		return 0;
	return host_set_aside(&path, "key of client.admin", &aside) ||
	       host_write_keys(host, "client.admin", &(struct named_key){ "client.admin", *secret },
			       1);
}

/* The daemon reads a copy, since its user may not be able to read the original. */
static int restore(struct local_cluster *host, const char *address, const backup_t *backup,
		   bytes_t file)
{
	struct local_path copy = local_data_path(host, "being-restored");
	const struct local_daemon *daemon;
	struct whereabouts where;
	struct error error;

	if (local_is_new(host))
		return fail("a cluster was being created in %s; choose another folder", host->dir);
	if (address && host->mons)
		return fail_usage("this host has %s, whose address is in tenure.conf",
				  host->daemons[0].name);
	if (check_cluster(host, backup) || (!host->mons && add_monitor(host, address, backup)) ||
	    find_stopped(host, host->daemons[0].name, &daemon, &where))
		return EXIT_FAILURE;
	if (file_replace_private(copy.text, file, &error))
		return fail("%s", error.text);
	int status = (host->under_systemd && systemd_hand_over(copy.text)) ||
		     start_alone(host, daemon, &where, copy.text) ||
		     (backup->admin.count && install_admin_key(host, backup->admin.items));

	unlink(copy.text);
	return status;
}

int mon_restore(struct invocation *call)
{
	const char *path = call->operands[0];
	struct local_cluster host = { .lock = -1 };
	struct builder file = { 0 };
	struct error error;
	backup_t backup;

	if (require_yes(call, OTHERS_ARE_LOST "; keys and queues go back to the backup's, and a "
					      "key that was revoked since may work again"))
		return EXIT_USAGE;
	struct arena *arena = must(arena_new());
	int status =
		file_read(path, MAX_BACKUP_BYTES, &file, &error) ||
		sealed_decode(&backup_kind, path, builder_bytes(&file), arena, &backup, &error);

	if (status)
		fail("%s", error.text);
	else
		status = host_open_any(&host, call, true) ||
			 restore(&host, call->operands[1], &backup, builder_bytes(&file));
	local_close(&host);
	arena_free(arena);
	builder_free(&file);
	return status;
}
