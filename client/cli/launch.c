#include "client/cli/launch.h"

#include "client/cli/output.h"
#include "client/cli/processes.h"
#include "client/cli/systemd.h"
#include "common/base/file.h"
#include "common/map/osdmap.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#define READY_FD 3
#define READY_FD_TEXT "3"

/* The kernel releases a killed daemon's lock and port some time after the process has gone. */
static const uint64_t busy_patience_ns = SECONDS(3), busy_pause_ns = MILLISECONDS(25);
static const uint64_t ready_patience_ns = SECONDS(30);
/* Without a quorum an OSD cannot become ready, but it has this long to report a failure. */
static const uint64_t no_quorum_patience_ns = SECONDS(1), host_patience_ns = SECONDS(10);

enum start_state {
	START_UNWANTED,
	START_DUE,
	START_PENDING,
	START_RUNNING,
	START_FAILED
};

struct start {
	const struct local_daemon *daemon;
	enum start_state state;
	uint64_t due_ns;
	pid_t pid;
	int pipe; /* while pending */
	char said[600];
	size_t said_length;
};

struct launch {
	const struct local_cluster *cluster;
	const struct local_daemon *only; /* or NULL for all */
	char programs[PATH_MAX];	 /* the folder of this executable */
	uint64_t began_ns;
	const char *const *arguments; /* further ones, or NULL */
	int count;
	struct start starts[MAX_LOCAL_DAEMONS];
};

struct words {
	const char **items;
	size_t count;
};

static void add_words(struct words *words, const char *const more[])
{
	for (; more && *more; more++)
		APPEND(*words, *more);
}

static int spawn(const struct launch *launch, struct start *start, bool mkfs, int ready_fd)
{
	struct local_path conf = local_path(launch->cluster, "tenure.conf");
	struct local_path log = local_path(launch->cluster, "log/%s.log", start->daemon->name);
	char program[PATH_MAX + 16];
	struct words argv = { 0 };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none, all;
	int err;

	snprintf(program, sizeof(program), "%s/tenure-%.3s", launch->programs, start->daemon->name);
	if (launch->cluster->under_systemd) {
		add_words(&argv,
			  (const char *[]){ "setpriv", "--init-groups", "--reuid=" SYSTEM_USER,
					    "--regid=" SYSTEM_USER, NULL });
		snprintf(log.text, sizeof(log.text), "/dev/null");
	}
	add_words(&argv,
		  (const char *[]){ program, "-c", conf.text, "-i", DAEMON_ID(start->daemon),
				    "--ready-fd", READY_FD_TEXT, mkfs ? "--mkfs" : NULL, NULL });
	add_words(&argv, launch->arguments);
	APPEND(argv, NULL);
	/* As the OSD's unit does, and for its reason. */
	setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=64", 0);
	sigemptyset(&none);
	sigfillset(&all);
	if (posix_spawnattr_init(&attributes) || posix_spawn_file_actions_init(&files) ||
	    posix_spawn_file_actions_adddup2(&files, ready_fd, READY_FD) ||
	    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ||
	    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.text,
					     O_WRONLY | O_CREAT | O_APPEND, 0644) ||
	    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO) ||
	    posix_spawn_file_actions_addclosefrom_np(&files, READY_FD + 1) ||
	    posix_spawn_file_actions_addchdir_np(&files, launch->cluster->dir))
		out_of_memory();
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
						      POSIX_SPAWN_SETSIGDEF);
	err = posix_spawnp(&start->pid, argv.items[0], &files, &attributes, (char **)argv.items,
			   environ);
	free(argv.items);
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return err ? fail("cannot run %s with the log %s: %s", program, log.text, strerror(err))
		   : 0;
}

/* A daemon whose folder is empty or absent is created. */
static int prepare_folder(const struct local_cluster *cluster, const struct local_daemon *daemon,
			  bool *mkfs)
{
	struct local_path folder = local_store(cluster, daemon);
	int empty = folder_is_empty(folder.text);

	*mkfs = empty == 1;
	if (empty < 0)
		return fail("cannot read %s: %s", folder.text, strerror(-empty));
	if (empty && daemon->is_mon && !local_is_new(cluster))
		return fail("%s has lost its store in %s; it is not created anew, because it would "
			    "forget its votes; `mon rebuild` gives it a new one from its peers",
			    daemon->name, folder.text);
	if (empty && mkdir(folder.text, 0700) && errno != EEXIST)
		return fail("cannot create %s: %s", folder.text, strerror(errno));
	return 0;
}

static enum start_state begin(const struct launch *launch, struct start *start)
{
	int ends[2], status;
	bool mkfs = false;

	/* On a real host, an empty folder may be a disk that is not mounted. */
	if (!launch->arguments && !launch->cluster->is_host &&
	    prepare_folder(launch->cluster, start->daemon, &mkfs))
		return START_FAILED;
	if (pipe2(ends, O_CLOEXEC)) {
		notice("cannot start %s: %s", start->daemon->name, strerror(errno));
		return START_FAILED;
	}
	status = spawn(launch, start, mkfs, ends[1]);
	close(ends[1]);
	if (status) {
		close(ends[0]);
		return START_FAILED;
	}
	start->pipe = ends[0];
	start->said_length = 0;
	return START_PENDING;
}

/* The daemon closed the pipe without being ready, and so is ending. */
static enum start_state judge_failure(const struct launch *launch, struct start *start)
{
	const char *name = start->daemon->name;
	int status = 0;

	waitpid(start->pid, &status, 0);
	if (WIFEXITED(status) && WEXITSTATUS(status) == EX_TEMPFAIL &&
	    clock_ns() < launch->began_ns + busy_patience_ns) {
		start->due_ns = clock_ns() + busy_pause_ns;
		return START_DUE;
	}
	start->said[strcspn(start->said, "\n")] = '\0';
	if (!launch->only && strstr(start->said, STORE_IS_RETIRED)) {
		notice("%s stays stopped: %s", name, start->said);
		return START_UNWANTED;
	}
	if (start->said[0])
		notice("%s could not start: %s", name, start->said);
	else
		notice("%s ended while starting (%s); see %s", name,
		       WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it gave no reason",
		       local_path(launch->cluster, "log/%s.log", name).text);
	return START_FAILED;
}

static enum start_state listen_to(const struct launch *launch, struct start *start)
{
	ssize_t got = read(start->pipe, start->said + start->said_length,
			   sizeof(start->said) - 1 - start->said_length);

	if (got > 0) {
		start->said_length += got;
		return START_PENDING;
	}
	close(start->pipe);
	start->said[start->said_length] = '\0';
	return strcmp(start->said, "ready\n") == 0 ? START_RUNNING : judge_failure(launch, start);
}

static bool quorum_is_possible(const struct launch *launch)
{
	int alive = 0;

	for (int i = 0; i < launch->cluster->mons; i++)
		alive += launch->starts[i].state != START_UNWANTED &&
			 launch->starts[i].state != START_FAILED;
	return alive > launch->cluster->mons / 2;
}

/* Hosts are started one by one, so the first cannot expect a quorum. */
static bool may_lack_quorum(const struct launch *launch, const struct start *start)
{
	return !start->daemon->is_mon &&
	       (launch->cluster->is_host ? !launch->arguments : !quorum_is_possible(launch));
}

/* The daemon stays, and joins when it can. */
static enum start_state stop_waiting(const struct launch *launch, struct start *start)
{
	const char *name = start->daemon->name;

	close(start->pipe);
	if (may_lack_quorum(launch, start)) {
		notice("%s is running, and will join once most monitors are", name);
		return START_RUNNING;
	}
	notice("%s is running, but is not up after %" PRIu64 " s; see %s", name,
	       ready_patience_ns / SECONDS(1),
	       local_path(launch->cluster, "log/%s.log", name).text);
	return START_FAILED;
}

static bool is_overdue(const struct launch *launch, const struct start *start)
{
	uint64_t short_ns = launch->cluster->is_host ? host_patience_ns : no_quorum_patience_ns;

	return clock_ns() >
	       start->due_ns + (may_lack_quorum(launch, start) ? short_ns : ready_patience_ns);
}

/* Returns whether any daemon is still starting. */
static bool advance(struct launch *launch)
{
	struct pollfd pipes[MAX_LOCAL_DAEMONS];
	bool busy = false;

	for (int i = 0; i < launch->count; i++) {
		struct start *start = &launch->starts[i];

		if (start->state == START_DUE && clock_ns() >= start->due_ns)
			start->state = begin(launch, start);
		pipes[i] = (struct pollfd){ .fd = start->state == START_PENDING ? start->pipe : -1,
					    .events = POLLIN };
		busy |= start->state == START_DUE || start->state == START_PENDING;
	}
	if (busy)
		poll(pipes, launch->count, busy_pause_ns / MILLISECONDS(1));
	for (int i = 0; i < launch->count; i++) {
		struct start *start = &launch->starts[i];

		if (pipes[i].revents)
			start->state = listen_to(launch, start);
		else if (start->state == START_PENDING && is_overdue(launch, start))
			start->state = stop_waiting(launch, start);
	}
	return busy;
}

static int plan(struct launch *launch)
{
	const struct local_daemon *only = launch->only;
	struct processes running;
	bool was_running = false;

	if (folder_of_programs(launch->programs) || processes_find(launch->cluster, &running))
		return EXIT_FAILURE;
	for (int i = 0; i < launch->count; i++) {
		struct start *start = &launch->starts[i];

		start->daemon = &launch->cluster->daemons[i];
		start->due_ns = launch->began_ns;
		if (running.pidfds[i] >= 0)
			start->state = START_RUNNING;
		else if (!only || only == start->daemon)
			start->state = START_DUE;
		was_running |= only == start->daemon && start->state == START_RUNNING;
	}
	processes_release(&running);
	if (was_running && launch->arguments)
		return fail("%s is running; only a stopped one can be rebuilt", only->name);
	if (was_running)
		notice("%s is running already", only->name);
	return 0;
}

int launch_with(const struct local_cluster *cluster, const struct local_daemon *only,
		const char *const arguments[])
{
	struct launch launch = { .cluster = cluster,
				 .only = only,
				 .began_ns = clock_ns(),
				 .arguments = arguments,
				 .count = cluster->mons + cluster->osds };

	/* If whoever ran us ignores it, the daemons' exit statuses would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	if (plan(&launch))
		return EXIT_FAILURE;
	/* A user may have cleared these away. If they cannot be made, the daemons say so. */
	if (!cluster->under_systemd) {
		mkdirat(cluster->lock, "log", 0755);
		mkdirat(cluster->lock, "run", 0755);
	}
	while (advance(&launch))
		;
	for (int i = 0; i < launch.count; i++)
		if (launch.starts[i].state == START_FAILED)
			return EXIT_FAILURE;
	return 0;
}

int launch_daemons(const struct local_cluster *cluster, const struct local_daemon *only)
{
	return launch_with(cluster, only, NULL);
}
