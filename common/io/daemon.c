/* The process around a daemon: arguments, log, pid file, signals and the loop. */
#include "common/io/daemon.h"

#include <fcntl.h>
#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sysexits.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/keyring.h"
#include "common/base/log.h"
#include "common/base/mon_host.h"
#include "common/io/daemon_log.h"
#include "common/io/loop_internal.h"

enum {
	EXIT_USAGE = 2,
	MAX_SETTINGS = 256,
	MAX_OPERANDS = 4,
	FIRST_TOOL_LETTER = 256
};

struct process {
	struct daemon_host host;
	const struct daemon_class *class;
	const char *conf, *id, *restore_from, *settings[MAX_SETTINGS];
	int setting_count, ready_fd;
	bool mkfs;
	const struct daemon_tool *tool;
	char *operands[MAX_OPERANDS];
	int operand_count;
	char entity[ENTITY_NAME_SIZE];
	struct options options, own;	   /* with the cluster's settings, and without */
	char monitors[MON_HOST_TEXT_SIZE]; /* as it last wrote them */
	struct loop *loop;
	struct watch *signals;
	void *daemon;
	bool ready, stopping, ended, failed, again;
	struct error failure;
};

static int count_tools(const struct daemon_class *class)
{
	int count = 0;

	while (count < MAX_DAEMON_TOOLS && class->tools[count].name)
		count++;
	return count;
}

static void print_help(const struct daemon_class *class)
{
	printf("Usage: tenure-%s -c CONF -i ID [OPTION]...\n%s\n\n"
	       "  -c, --conf CONF         the configuration file\n"
	       "  -i, --id ID             run as %s.ID\n"
	       "      --mkfs              first create the store, in an empty folder\n"
	       "      --restore PATH      the same for a sole monitor, from a backup or an old "
	       "store\n"
	       "      --set OPTION=VALUE  override the configuration file\n"
	       "      --ready-fd N        write \"ready\", or why it cannot start, to descriptor "
	       "N\n"
	       "  -h, --help\n"
	       "      --version\n\n"
	       "It stays in the foreground. SIGTERM or SIGINT is the planned stop.\n"
	       "Exit status: 0 after a planned stop, %d for bad arguments, %d if its store or "
	       "port\n"
	       "is in use, 1 for any other failure.\n",
	       class->type, class->summary, class->type, EXIT_USAGE, EX_TEMPFAIL);
	for (int i = 0; i < count_tools(class); i++) {
		const struct daemon_tool *tool = &class->tools[i];

		printf("%s      --%s %-*s %s\n", i ? "" : "\nWhile it is stopped:\n", tool->name,
		       16 - (int)strlen(tool->name), tool->operands, tool->help);
	}
}

static int parse_ready_fd(const char *text, int *ready_fd, struct error *error)
{
	char *end;
	long fd = strtol(text, &end, 10);

	if (end == text || *end || fd < 0 || fd > INT_MAX || fcntl((int)fd, F_GETFD) < 0)
		return error_set(error, -EINVAL, "--ready-fd %.40s is not an open descriptor",
				 text);
	*ready_fd = (int)fd;
	return 0;
}

static int take_tool_argument(struct process *process, int letter, const char *word)
{
	const struct daemon_tool *tool = process->tool;

	INVARIANT(process->class);
	if (letter >= FIRST_TOOL_LETTER && !tool)
		process->tool = &process->class->tools[letter - FIRST_TOOL_LETTER];
	else if (letter >= FIRST_TOOL_LETTER)
		return error_set(&process->failure, -EINVAL, "%.80s does not go with --%s", word,
				 tool->name);
	else if (letter == 1 && tool && process->operand_count < tool->operand_count)
		process->operands[process->operand_count++] = optarg;
	else
		return error_set(&process->failure, -EINVAL, "unknown argument '%.80s'", word);
	return 0;
}

/* Returns 1 if the argument has been answered, and there is no more to do. */
static int take_argument(struct process *process, int letter, const char *word)
{
	switch (letter) {
	case 'c':
		process->conf = optarg;
		return 0;
	case 'i':
		process->id = optarg;
		return 0;
	case 'm':
		process->mkfs = true;
		return 0;
	case 'b':
		process->mkfs = true;
		process->restore_from = optarg;
		return strcmp(process->class->type, "mon") == 0
			       ? 0
			       : error_set(&process->failure, -EINVAL, "--restore is for monitors");
	case 'r':
		return parse_ready_fd(optarg, &process->ready_fd, &process->failure);
	case 's':
		if (!strchr(optarg, '='))
			return error_set(&process->failure, -EINVAL, "--set takes OPTION=VALUE");
		if (process->setting_count == MAX_SETTINGS)
			return error_set(&process->failure, -EINVAL, "too many --set");
		process->settings[process->setting_count++] = optarg;
		return 0;
	case 'h':
		print_help(process->class);
		return 1;
	case 'v':
		printf("tenure-%s %s\n", process->class->type, TENURE_VERSION);
		return 1;
	case ':':
		return error_set(&process->failure, -EINVAL, "%.80s needs a value", word);
	default:
		return take_tool_argument(process, letter, word);
	}
}

static int parse_arguments(struct process *process, int argc, char **argv)
{
	static const struct option common[] = {
		{ "conf", required_argument, NULL, 'c' },
		{ "id", required_argument, NULL, 'i' },
		{ "mkfs", no_argument, NULL, 'm' },
		{ "restore", required_argument, NULL, 'b' },
		{ "ready-fd", required_argument, NULL, 'r' },
		{ "set", required_argument, NULL, 's' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'v' },
	};
	struct option known[ARRAY_SIZE(common) + MAX_DAEMON_TOOLS + 1] = { 0 };
	int result = 0, letter;

	memcpy(known, common, sizeof(common));
	for (int i = 0; i < count_tools(process->class); i++)
		known[ARRAY_SIZE(common) + i] =
			(struct option){ process->class->tools[i].name, no_argument, NULL,
					 FIRST_TOOL_LETTER + i };
	/* The leading '-' keeps the arguments in order, so `at` is the one being read. */
	for (int at = optind; (letter = getopt_long(argc, argv, "-:c:i:h", known, NULL)) != -1;
	     at = optind)
		if ((result = take_argument(process, letter, argv[at])))
			return result;
	if (optind < argc)
		return take_argument(process, '?', argv[optind]);
	if (process->tool && process->operand_count < process->tool->operand_count)
		return error_set(&process->failure, -EINVAL, "--%s takes %s", process->tool->name,
				 process->tool->operands);
	if (process->tool && process->mkfs)
		return error_set(&process->failure, -EINVAL, "--mkfs does not go with --%s",
				 process->tool->name);
	if (!process->conf || !process->id || !*process->id)
		return error_set(&process->failure, -EINVAL, "both -c CONF and -i ID are needed");
	/* The id becomes part of paths, through $name. */
	if (strchr(process->id, '/') ||
	    snprintf(process->entity, sizeof(process->entity), "%s.%s", process->class->type,
		     process->id) >= (int)sizeof(process->entity))
		return error_set(&process->failure, -EINVAL, "'%.80s' cannot be an id",
				 process->id);
	return 0;
}

static int configure(struct process *process)
{
	struct options *options = &process->options;

	options_init(options);

	int err = options_read_file(options, process->conf, process->entity, &process->failure);

	for (int i = 0; i < process->setting_count && !err; i++) {
		const char *setting = process->settings[i], *equals = strchr(setting, '=');
		char *name = must(strndup(setting, equals - setting));

		err = options_set(options, name, equals + 1, &process->failure);
		free(name);
	}
	if (!err && !options->host[0] && gethostname(options->host, sizeof(options->host)))
		err = error_set_errno(&process->failure, -errno, "cannot find this machine's name");
	if (process->tool && !process->tool->clears_store)
		options->log_file[0] = '\0';
	process->own = *options;
	return err ? err : daemon_log_open(options, &process->failure);
}

/* On a loop of its own, before any signal is blocked, so that it can be interrupted. */
static int run_tool(struct process *process)
{
	struct options options = process->options;
	struct loop *loop;

	options.fault_file[0] = '\0';

	int err = loop_create_daemon(&options, &loop, &process->failure);

	if (err)
		return err;
	err = process->tool->run(&(struct daemon_setup){ .io = loop_io(loop),
							 .options = &options,
							 .id = process->id },
				 loop, process->operands, &process->failure);
	loop_halt(loop);
	loop_destroy(loop);
	fflush(stdout);
	return err;
}

/*
 * Direct I/O from huge pages takes far fewer segments, which doubled a virtual disk's bandwidth.
 * glibc has no call to ask for them, so the heap's address space is grown once, advised, and never
 * trimmed. Pages are still taken only when they are used, and large buffers are recycled without a
 * fault.
 */
void daemon_tune_heap(void)
{
	char *start = sbrk(0);

	mallopt(M_MMAP_THRESHOLD, MIB(32));
	mallopt(M_TRIM_THRESHOLD, GIB(1) + MIB(256));
	mallopt(M_TOP_PAD, GIB(1));

	void *volatile grown = malloc(MIB(16));

	free(grown);
	madvise(start, (char *)sbrk(0) - start, MADV_HUGEPAGE);
	mallopt(M_TOP_PAD, MIB(4));
}

static void tune_process(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	daemon_tune_heap();
	/* Both would end the process where an error should be returned. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

static void signal_arrived(struct io_socket *socket, UNUSED unsigned events)
{
	struct process *process = socket->owner;
	struct signalfd_siginfo info;

	while (read(process->signals->fd, &info, sizeof(info)) > 0) {
		if (process->stopping)
			continue;
		process->stopping = true;
		log_info("stopping on SIG%s", sigabbrev_np((int)info.ssi_signo));
		if (!process->ended)
			process->class->stop(process->daemon);
	}
}

static void host_ready(struct daemon_host *host)
{
	container_of(host, struct process, host)->ready = true;
}

static void host_exit(struct daemon_host *host, const char *failure)
{
	struct process *process = container_of(host, struct process, host);

	process->ended = true;
	if (failure && !process->failed) {
		process->failed = true;
		error_set(&process->failure, 0, "%s", failure);
	}
}

static void host_start_again(struct daemon_host *host)
{
	struct process *process = container_of(host, struct process, host);

	process->ended = process->again = true;
}

static bool host_configure(struct daemon_host *host, cluster_setting_list_t settings,
			   enum option_effect effect)
{
	struct process *process = container_of(host, struct process, host);
	struct options before = process->options;
	option_text_t value;
	bool changed = false;

	settings_apply(&process->options, &process->own, settings, process->entity, effect);
	for (const struct option_row *row = option_table; row < option_table + OPTION_TOTAL;
	     row++) {
		if (memcmp((char *)&before + row->offset, (char *)&process->options + row->offset,
			   row->size) == 0)
			continue;
		changed = true;
		if (!options_get(&process->options, row->name, value, sizeof(value)))
			log_info("%s is now %s", row->name, value);
	}
	daemon_log_configure(&process->options);
	return changed;
}

/* It blocks the loop, but only when the monitors have changed, and it waits for no disk. */
static void host_note_monitors(struct daemon_host *host, addr_list_t mons)
{
	struct process *process = container_of(host, struct process, host);
	char text[MON_HOST_TEXT_SIZE];
	struct error error;

	if (!process->options.mon_host_file[0] ||
	    strcmp(mon_host_format(mons, text), process->monitors) == 0)
		return;
	memcpy(process->monitors, text, sizeof(text));
	if (file_replace(process->options.mon_host_file, bytes_of_string(text), &error))
		log_warn("%s", error.text);
}

/* Signals are blocked before any thread starts, so that all inherit the mask. */
static int create_loop(struct process *process)
{
	sigset_t stops;

	sigemptyset(&stops);
	sigaddset(&stops, SIGTERM);
	sigaddset(&stops, SIGINT);
	pthread_sigmask(SIG_BLOCK, &stops, NULL);

	int err = loop_create_daemon(&process->options, &process->loop, &process->failure);

	if (err)
		return err;
	err = loop_watch(process->loop, signalfd(-1, &stops, SFD_NONBLOCK | SFD_CLOEXEC),
			 sizeof(struct watch), &process->signals);
	if (err)
		return error_set_errno(&process->failure, err, "cannot watch for signals");
	process->signals->socket.ready = signal_arrived;
	process->signals->socket.owner = process;
	process->signals->socket.urgent = true;
	return 0;
}

/* A mistyped TYPE_data must not put a store among somebody's files. */
static int check_folder_is_free(struct process *process)
{
	option_text_t folder;
	char option[32];

	snprintf(option, sizeof(option), "%s_data", process->class->type);
	if (options_get(&process->options, option, folder, sizeof(folder)))
		return 0;

	char block[sizeof(folder) + sizeof("/block")];
	struct stat status;

	/* The store itself checks that a device is blank. */
	snprintf(block, sizeof(block), "%s/block", folder);
	bool on_device = stat(block, &status) == 0 && S_ISBLK(status.st_mode);
	int empty = folder_holds_only(folder, on_device ? "block" : ".");

	if (empty < 0)
		return error_set_errno(&process->failure, empty, "cannot read %s", folder);
	return empty ? 0
		     : error_set(&process->failure, -ENOTEMPTY,
				 "%s is not empty, so --mkfs leaves it alone", folder);
}

/* The pid file comes last: only the process that holds the store may write it. */
static int start(struct process *process)
{
	struct daemon_setup setup = { .io = loop_io(process->loop),
				      .options = &process->options,
				      .id = process->id,
				      .mkfs = !process->again && (process->mkfs || process->tool),
				      .host = &process->host,
				      .restore_from = process->restore_from };
	void *daemon = NULL;
	char pid[16];

	log_info("%s is starting: version %s, process %d, %s", process->entity, TENURE_VERSION,
		 getpid(), setup.io->backend);

	int err = process->mkfs && !process->again ? check_folder_is_free(process) : 0;

	process->ended = process->again = false;
	if (!err)
		err = process->class->start(&setup, &daemon, &process->failure);
	if (err)
		return err;
	process->daemon = daemon;
	if (!*process->options.pid_file)
		return 0;
	snprintf(pid, sizeof(pid), "%d\n", getpid());
	return file_replace(process->options.pid_file, bytes_of_string(pid), &process->failure);
}

/* Returns whether somebody was waiting for the news. */
static bool tell_starter(struct process *process, const char *news)
{
	char line[4 * sizeof(struct error)];

	if (process->ready_fd < 0)
		return false;
	dprintf(process->ready_fd, "%s\n", escape_text(line, sizeof(line), news, strlen(news)));
	if (process->ready_fd > STDERR_FILENO)
		close(process->ready_fd);
	process->ready_fd = -1;
	return true;
}

/* Ends as a crash would, which the stores survive. Anything tidier could wait for a hung disk. */
static _Noreturn void fail(struct process *process, int status)
{
	const char *text = process->failure.text;
	char line[4 * sizeof(struct error)];
	bool logging = daemon_log_is_open() && (!process->tool || process->tool->clears_store);
	struct tcp_socket *socket;

	/* A thread that is stuck in the kernel would keep the sockets open after the exit. */
	if (process->loop)
		LIST_FOREACH(socket, &process->loop->sockets, link)
			shutdown(socket->watch.fd, SHUT_RDWR);
	alarm(2); /* the log may be on that disk too */
	if (logging)
		log_error("%s", text);
	if (!tell_starter(process, text) && !(logging && daemon_log_is_stderr()))
		fprintf(stderr, "tenure-%s: %s%s\n", process->class->type,
			escape_text(line, sizeof(line), text, strlen(text)),
			status == EXIT_USAGE ? " (see --help)" : "");
	_exit(status);
}

static void fail_to_start(struct process *process, int err)
{
	bool is_busy = err == -EWOULDBLOCK || err == -EBUSY || err == -EADDRINUSE;

	fail(process, is_busy ? EX_TEMPFAIL : EXIT_FAILURE);
}

static void run(struct process *process)
{
	int err = create_loop(process);

	if (!err)
		err = start(process);
	if (err)
		fail_to_start(process, err);
	while (!process->ended) {
		if (process->ready)
			tell_starter(process, "ready");
		loop_turn(process->loop, NULL);
		affinity_review(&process->loop->affinity, io_now(&process->loop->io));
	}
	if (process->failed)
		fail(process, EXIT_FAILURE);
	process->again &= !process->stopping;
	if (!process->again)
		tell_starter(process,
			     process->ready ? "ready" : "it was stopped before it was ready");

	loop_halt(process->loop);
	/* While the store is still locked, so that the file cannot be a successor's. */
	if (*process->options.pid_file)
		unlink(process->options.pid_file);
	process->class->destroy(process->daemon);
	loop_unwatch(process->signals);
	loop_destroy(process->loop);
	process->loop = NULL;
}

int daemon_main(const struct daemon_class *class, int argc, char **argv)
{
	struct process process = { .host = { host_ready, host_exit, host_configure,
					     host_note_monitors, host_start_again },
				   .class = class,
				   .ready_fd = -1 };

	tune_process();

	int err = parse_arguments(&process, argc, argv);

	if (err > 0)
		return EXIT_SUCCESS;
	if (err)
		fail(&process, EXIT_USAGE);
	err = configure(&process);
	if (!err && process.tool)
		err = run_tool(&process);
	if (!err && process.tool && !process.tool->clears_store)
		return EXIT_SUCCESS;
	if (err)
		fail_to_start(&process, err);
	do
		run(&process);
	while (process.again);
	log_info("%s has stopped", process.entity);
	return EXIT_SUCCESS;
}
