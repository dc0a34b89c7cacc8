#include "client/cli/processes.h"

#include "client/cli/output.h"
#include "common/base/file.h"

#include <dirent.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

static bool read_proc(int pid, const char *name, struct builder *out)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return file_read(path, KIB(64), out, NULL) == 0;
}

/* Just after kill -9, a process looks alive in every other way. */
static bool is_being_killed(int pid)
{
	struct builder status = { 0 };
	const char *line = read_proc(pid, "status", &status)
				   ? strstr((const char *)status.data, "\nShdPnd:")
				   : NULL;
	bool killed = !line || strtoull(line + strlen("\nShdPnd:"), NULL, 16) & 1 << (SIGKILL - 1);

	builder_free(&status);
	return killed;
}

static const char *argument_after(const struct builder *command_line, const char *flag)
{
	const char *at = (const char *)command_line->data, *end = at + command_line->length;

	while (at < end) {
		const char *next = at + strlen(at) + 1;

		if (next < end && strcmp(at, flag) == 0)
			return next;
		at = next;
	}
	return NULL;
}

static bool is_our_conf(const struct local_cluster *cluster, int pid, const char *conf)
{
	struct stat ours, theirs;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/cwd/%s", pid, conf);
	return stat(conf[0] == '/' ? conf : path, &theirs) == 0 &&
	       stat(local_path(cluster, "tenure.conf").text, &ours) == 0 &&
	       ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

static int match_daemon(const struct local_cluster *cluster, int pid,
			const struct builder *command_line)
{
	const char *program = basename((const char *)command_line->data);
	const char *conf = argument_after(command_line, "-c");
	const char *id = argument_after(command_line, "-i");

	for (int i = 0; conf && id && i < cluster->mons + cluster->osds; i++) {
		const struct local_daemon *daemon = &cluster->daemons[i];

		if (strcmp(program, daemon->is_mon ? "tenure-mon" : "tenure-osd") == 0 &&
		    strcmp(id, DAEMON_ID(daemon)) == 0)
			return is_our_conf(cluster, pid, conf) && !is_being_killed(pid) ? i : -1;
	}
	return -1;
}

/* Which daemon a process is, or -1. */
static int identify(const struct local_cluster *cluster, int pid)
{
	struct builder command_line = { 0 };
	int index = read_proc(pid, "cmdline", &command_line)
			    ? match_daemon(cluster, pid, &command_line)
			    : -1;

	builder_free(&command_line);
	return index;
}

static int note_process(const struct local_cluster *cluster, int pid, struct processes *processes)
{
	int index = identify(cluster, pid), pidfd;

	if (index < 0 || processes->pidfds[index] >= 0)
		return 0;
	pidfd = pidfd_open(pid, 0);
	if (pidfd < 0)
		return errno == ESRCH ? 0 : -errno;
	/* The number may have changed hands before the pidfd took hold of it. */
	if (identify(cluster, pid) == index)
		processes->pidfds[index] = pidfd;
	else
		close(pidfd);
	return 0;
}

int processes_find(const struct local_cluster *cluster, struct processes *processes)
{
	const struct dirent *entry;
	DIR *all = opendir("/proc");
	int err = all ? 0 : -errno;

	memset(processes->pidfds, -1, sizeof(processes->pidfds));
	while (all && !err && (entry = readdir(all))) {
		int pid = (int)strtol(entry->d_name, NULL, 10);

		err = pid > 0 ? note_process(cluster, pid, processes) : 0;
	}
	if (all)
		closedir(all);
	if (!err)
		return 0;
	processes_release(processes);
	return fail("cannot look for running daemons: %s", strerror(-err));
}

void processes_release(struct processes *processes)
{
	for (int i = 0; i < MAX_LOCAL_DAEMONS; i++)
		if (processes->pidfds[i] >= 0)
			close(processes->pidfds[i]);
}

static bool ends_by(int pidfd, uint64_t deadline_ns)
{
	struct pollfd ended = { .fd = pidfd, .events = POLLIN };
	uint64_t now = clock_ns();

	return poll(&ended, 1, deadline_ns > now ? (deadline_ns - now) / MILLISECONDS(1) : 0) > 0;
}

static int stop_some(const struct local_daemon *daemons, const int *pidfds, int count,
		     uint64_t patience_ns)
{
	uint64_t deadline_ns = clock_ns() + patience_ns;
	int status = 0;

	for (int i = 0; i < count; i++) {
		if (pidfds[i] < 0)
			continue;
		if (pidfd_send_signal(pidfds[i], SIGTERM, NULL, 0) && errno != ESRCH)
			return fail("cannot stop %s: %s", daemons[i].name, strerror(errno));
		pidfd_send_signal(pidfds[i], SIGCONT, NULL, 0); /* it may be frozen */
	}
	for (int i = 0; i < count; i++) {
		if (pidfds[i] < 0 || ends_by(pidfds[i], deadline_ns))
			continue;
		if (patience_ns)
			notice("%s did not stop when asked, and is being killed", daemons[i].name);
		pidfd_send_signal(pidfds[i], SIGKILL, NULL, 0);
		if (!ends_by(pidfds[i], clock_ns() + SECONDS(30)))
			status = fail("%s is stuck in the kernel", daemons[i].name);
	}
	return status;
}

int processes_stop_one(const struct local_cluster *cluster, const struct local_daemon *daemon)
{
	struct processes running;

	if (processes_find(cluster, &running))
		return EXIT_FAILURE;
	int status =
		stop_some(daemon, &running.pidfds[daemon - cluster->daemons], 1, STOP_PATIENCE_NS);

	processes_release(&running);
	return status;
}

int processes_stop(const struct local_cluster *cluster, uint64_t patience_ns)
{
	struct processes running;
	int mons = cluster->mons, status;

	if (processes_find(cluster, &running))
		return EXIT_FAILURE;
	/* The OSDs need the monitors to record that they are dead. */
	status = stop_some(cluster->daemons + mons, running.pidfds + mons, cluster->osds,
			   patience_ns);
	status |= stop_some(cluster->daemons, running.pidfds, mons, patience_ns);
	processes_release(&running);
	return status;
}

int folder_of_programs(char folder[PATH_MAX])
{
	if (!realpath("/proc/self/exe", folder))
		return fail("cannot find this program's folder: %s", strerror(errno));
	*strrchr(folder, '/') = '\0';
	return 0;
}
