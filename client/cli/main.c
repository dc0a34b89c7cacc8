/* The `tenure` tool: its table of commands, and the parsing and help that follow from it. */
#include "client/cli/output.h"
#include "client/cli/session.h"
#include "client/cli/table.h"

#include <getopt.h>

#define MOVES_DATA (TAKES(DRY_RUN) | TAKES(CHART) | TAKES(DETACH) | TAKES(TIMEOUT) | TAKES(JSON))

const struct command commands[] = {
	{ "cluster up", "DIR", cluster_up, NEEDS_NOTHING,
	  TAKES(MONS) | TAKES(OSDS) | TAKES(OSD_SIZE) | TAKES(SET),
	  "Create a local cluster, or start whatever of it is stopped" },
	{ "cluster start", "DIR osd.N|mon.X", cluster_start, NEEDS_NOTHING, 0,
	  "Start one daemon of a local cluster" },
	{ "cluster rebuild", "DIR osd.N", cluster_rebuild, NEEDS_NOTHING, 0,
	  "Set a stopped daemon's store aside, and have its peers fill a new one" },
	{ "cluster down", "DIR", cluster_down, NEEDS_NOTHING, 0,
	  "Stop a local cluster, and keep its data" },
	{ "cluster fault", "DIR partition|refuse|delay|heal [A] [B]", cluster_fault, NEEDS_NOTHING,
	  TAKES(DELAY), "Disturb the network between daemon A and daemon B, or all others" },

	{ "host init", "ADDRESS [STORE]...", host_init, NEEDS_NOTHING,
	  TAKES(CONF) | TAKES(OSD_SIZE) | TAKES(SET),
	  "Start a new cluster on this host: a monitor, and an OSD on each folder or device" },
	{ "host token", "mon|osd [FILE]", host_token, NEEDS_CLUSTER, TAKES(EXPIRE),
	  "Make a short-lived token with which hosts join" },
	{ "host join", "mon|osd ADDRESS [STORE]", host_join, NEEDS_NOTHING,
	  TAKES(CONF) | TAKES(TOKEN) | TAKES(OSD_SIZE) | TAKES(SET),
	  "Start a new monitor on this host, or an OSD on a folder or device" },
	{ "host ls", "", host_ls, NEEDS_NOTHING, TAKES(CONF), "List this host's daemons" },
	{ "host start", "[DAEMON]...", host_start, NEEDS_NOTHING, TAKES(CONF),
	  "Start this host's daemons, or those named" },
	{ "host stop", "[DAEMON]...", host_stop, NEEDS_NOTHING, TAKES(CONF),
	  "Stop this host's daemons, or those named" },
	{ "host replace", "osd.N [STORE]", host_replace, NEEDS_NOTHING, TAKES(CONF),
	  "Start a stopped OSD on a new folder or device, and set its old store aside" },
	{ "host rebuild", "osd.N", host_rebuild, NEEDS_NOTHING, TAKES(CONF),
	  "Start a stopped OSD with an empty store in place of a damaged one" },
	{ "host rm", "DAEMON...", host_rm, NEEDS_NOTHING, TAKES(CONF),
	  "Take stopped daemons off this host, and set their stores aside" },

	{ "mon ls", "", mon_ls, NEEDS_CLUSTER, TAKES(JSON), "List the monitors" },
	{ "mon rm", "X", mon_rm, NEEDS_CLUSTER, 0, "Remove a monitor from the cluster" },
	{ "mon rebuild", "X", mon_rebuild, NEEDS_NOTHING, TAKES(CONF),
	  "Give a stopped monitor of this host a new store, from its peers" },
	{ "mon backup", "FILE", mon_backup, NEEDS_CLUSTER, 0,
	  "Write the monitors' state, with every key, to a new private file" },
	{ "mon restore", "FILE [ADDRESS]", mon_restore, NEEDS_NOTHING, TAKES(CONF) | TAKES(YES),
	  "After losing every monitor, start one on this host from a backup" },
	{ "mon recover", "X", mon_recover, NEEDS_NOTHING, TAKES(CONF) | TAKES(YES),
	  "After losing the quorum for good, make this host's monitor the only one" },
	{ "mon resume", "", mon_resume, NEEDS_CLUSTER, TAKES(YES),
	  "Have restored monitors go on without the OSDs that they wait for" },

	{ "config ls", "", config_ls, NEEDS_CLUSTER, TAKES(JSON),
	  "List the options that are set for the cluster" },
	{ "config get", "OPTION [mon|osd|DAEMON]", config_get, NEEDS_CLUSTER, TAKES(JSON),
	  "Show an option" },
	{ "config set", "OPTION VALUE [mon|osd|DAEMON]", config_set, NEEDS_CLUSTER, 0,
	  "Change an option in the running cluster, or from each daemon's next start" },
	{ "config rm", "OPTION [mon|osd|DAEMON]", config_rm, NEEDS_CLUSTER, 0,
	  "Leave an option to each daemon's file again" },

	{ "pool create", "POOL", pool_create, NEEDS_CLUSTER,
	  TAKES(PGS) | TAKES(SIZE) | TAKES(DOMAIN), "Create a pool" },
	{ "pool ls", "", pool_ls, NEEDS_CLUSTER, TAKES(JSON), "List the pools" },
	{ "pool get", "POOL SETTING", pool_get, NEEDS_CLUSTER, TAKES(JSON),
	  "Show size, min_size, pgs, confirm_reads or queue" },
	{ "pool set", "POOL SETTING VALUE", pool_set, NEEDS_CLUSTER, TAKES(YES),
	  "Change size, min_size, pgs, confirm_reads or queue" },
	{ "pool set-quota", "POOL max_bytes|max_objects VALUE", pool_set_quota, NEEDS_CLUSTER, 0,
	  "Limit a pool's data or objects; 0 is no limit" },
	{ "pool get-quota", "POOL", pool_get_quota, NEEDS_CLUSTER, TAKES(JSON),
	  "Show a pool's quotas, and what it has" },
	{ "pool rm", "POOL", pool_rm, NEEDS_CLUSTER, TAKES(YES), "Remove a pool and its objects" },
	{ "pool dump", "POOL FILE", pool_dump, NEEDS_POOL, 0,
	  "Write all of a pool's objects to a new file, or standard output for -" },
	{ "pool restore", "POOL FILE", pool_restore, NEEDS_POOL, TAKES(YES),
	  "Store the objects of a dump, from standard input for -" },

	{ "put", "POOL OBJECT FILE", object_put, NEEDS_POOL, 0,
	  "Store a file, or standard input for -" },
	{ "get", "POOL OBJECT FILE", object_get, NEEDS_POOL, TAKES(SNAP),
	  "Fetch an object into a file, or standard output for -" },
	{ "ls", "POOL", object_ls, NEEDS_POOL, TAKES(JSON), "List a pool's objects" },
	{ "stat", "POOL OBJECT", object_stat, NEEDS_POOL, TAKES(SNAP) | TAKES(JSON),
	  "Show an object's size and time of change" },
	{ "rm", "POOL OBJECT...", object_rm, NEEDS_POOL, 0, "Remove objects" },
	{ "import", "POOL FOLDER", folder_import, NEEDS_POOL, TAKES(VERBOSE) | TAKES(JSON),
	  "Store each regular file under its path within the folder" },
	{ "export", "POOL FOLDER", folder_export, NEEDS_POOL, TAKES(VERBOSE) | TAKES(JSON),
	  "Write each object to the path that its name gives within the folder" },

	{ "run", "PROGRAM [ARGUMENT]...", run_program, NEEDS_NOTHING, TAKES(CONF),
	  "Run a program with Tenure's librados and configuration; put -- before it" },
	{ "manual", "commands|options", show_manual, NEEDS_NOTHING, 0,
	  "Print a manual page, for `man -l -`" },
	{ "completion", "", show_completion, NEEDS_NOTHING, 0, "Print the completion for bash" },

	{ "plan generate", "", plan_generate, NEEDS_NOTHING,
	  TAKES(TASKS) | TAKES(DAGS) | TAKES(MAX_OUT) | TAKES(ALPHA) | TAKES(BETA) |
		  TAKES(DISTRIBUTION) | TAKES(SEED),
	  "Print random DAGs of tasks, one to a line" },
	{ "plan solve", "FILE", plan_solve, NEEDS_NOTHING,
	  TAKES(METHOD) | TAKES(WEIGHTS) | TAKES(BUDGET) | TAKES(SEED) | TAKES(CHART),
	  "Print start times for each DAG of a file, or of standard input for -" },
	{ "plan compare", "FILE...", plan_compare, NEEDS_NOTHING,
	  TAKES(METHOD) | TAKES(WEIGHTS) | TAKES(BUDGET) | TAKES(SEED) | TAKES(JSON),
	  "Show each method's mean makespan and time on files of DAGs" },
	{ "plan train", "actor-critic|ppo|graph FILE", plan_train, NEEDS_NOTHING,
	  TAKES(EPISODES) | TAKES(SEED),
	  "Learn a policy from generated DAGs, and save its weights" },

	{ "snap create", "POOL NAME", snap_create, NEEDS_CLUSTER, 0, "Take a snapshot of a pool" },
	{ "snap ls", "POOL", snap_ls, NEEDS_CLUSTER, TAKES(JSON), "List a pool's snapshots" },
	{ "snap rm", "POOL NAME", snap_rm, NEEDS_CLUSTER, TAKES(YES), "Remove a snapshot" },
	{ "snap rollback", "POOL NAME OBJECT...", snap_rollback, NEEDS_POOL, TAKES(YES),
	  "Put objects back as a snapshot has them, removing those that it lacks" },

	{ "status", "", show_status, NEEDS_CLUSTER, TAKES(JSON) | TAKES(WATCH),
	  "Sum up the cluster" },
	{ "health", "[detail]", show_health, NEEDS_CLUSTER, TAKES(JSON),
	  "Show what is wrong, what that affects and what mends it" },
	{ "why", "PG|POOL [OBJECT]", show_why, NEEDS_CLUSTER, TAKES(JSON),
	  "Show where a PG, or a pool's object, lives and what it waits for" },
	{ "slow", "", show_slow, NEEDS_CLUSTER, TAKES(JSON),
	  "List slow requests, with their time in each stage" },
	{ "log", "[N]", show_log, NEEDS_CLUSTER, TAKES(JSON), "Show the cluster's latest events" },
	{ "scrub", "POOL", pool_scrub, NEEDS_POOL, TAKES(DEEP) | TAKES(WAIT) | TAKES(JSON),
	  "Compare the copies of a pool's objects, and repair them" },
	{ "df", "", show_space, NEEDS_CLUSTER, TAKES(JSON), "Show the space that pools take" },
	{ "wait clean", "", wait_clean, NEEDS_CONF, TAKES(TIMEOUT),
	  "Wait, by default for 60 s, until every PG is clean as of the newest map" },

	{ "bench write", "POOL SECONDS", bench_write, NEEDS_POOL,
	  TAKES(OBJECT_SIZE) | TAKES(DEPTH) | TAKES(NO_CLEANUP) | TAKES(RUN_NAME) | TAKES(JSON),
	  "Measure writes of new objects" },
	{ "bench seq", "POOL SECONDS", bench_sequential, NEEDS_POOL,
	  TAKES(DEPTH) | TAKES(RUN_NAME) | TAKES(JSON),
	  "Measure reads of those objects, each once" },
	{ "bench rand", "POOL SECONDS", bench_random, NEEDS_POOL,
	  TAKES(DEPTH) | TAKES(RUN_NAME) | TAKES(JSON), "Measure reads of them at random" },
	{ "bench cleanup", "POOL", bench_cleanup, NEEDS_POOL, TAKES(RUN_NAME), "Remove them" },
	{ "bench net", "FROM TO [SIZE]...", bench_net, NEEDS_CLUSTER, TAKES(TIME) | TAKES(JSON),
	  "Measure latency and bandwidth from one daemon to another" },

	{ "osd dump", "", osd_dump, NEEDS_CLUSTER, TAKES(JSON), "Show the OSDMap" },
	{ "osd tree", "", osd_tree, NEEDS_CLUSTER, TAKES(JSON), "Show the OSDs by rack and host" },
	{ "osd df", "", show_osd_space, NEEDS_CLUSTER, TAKES(JSON),
	  "Show the space and the PGs of each OSD" },
	{ "osd map", "POOL OBJECT", osd_map, NEEDS_POOL, TAKES(JSON),
	  "Show an object's PG and OSDs" },
	{ "osd down", "N...", osd_down, NEEDS_CLUSTER, TAKES(DEAD),
	  "Mark OSDs down; one that still runs comes back" },
	{ "osd out", "N...", osd_out, NEEDS_CLUSTER, 0, "Move the data off OSDs" },
	{ "osd in", "N...", osd_in, NEEDS_CLUSTER, 0, "Place data on OSDs again" },
	{ "osd drain", "N...", osd_drain, NEEDS_CLUSTER, MOVES_DATA,
	  "Move every copy off OSDs, with no loss of redundancy, and wait for that" },
	{ "osd clear-exceptions", "", osd_clear_exceptions, NEEDS_CLUSTER, 0,
	  "Go back to placement by hashing alone" },
	{ "osd reweight", "N FACTOR", osd_reweight, NEEDS_CLUSTER, 0,
	  "Have an OSD take a part, up to 1, of the data that its size earns it" },
	{ "osd set", "noout [N...]", osd_set, NEEDS_CLUSTER, 0,
	  "Keep all OSDs, or these, in while they are down" },
	{ "osd unset", "noout [N...]", osd_unset, NEEDS_CLUSTER, 0, "Undo `osd set`" },
	{ "osd ok-to-stop", "N...", osd_ok_to_stop, NEEDS_CLUSTER, 0,
	  "Succeed if every PG would go on serving without these OSDs" },
	{ "osd safe-to-destroy", "N...", osd_safe_to_destroy, NEEDS_CLUSTER, 0,
	  "Succeed if every PG has all of its copies on other OSDs" },
	{ "osd replace", "N...", osd_replace, NEEDS_CLUSTER, TAKES(YES),
	  "Give up the stores of down OSDs, and keep their places for new ones" },
	{ "osd rm", "N...", osd_rm, NEEDS_CLUSTER, TAKES(YES),
	  "Give up the stores of down OSDs, and take them off the map" },
	{ "osd lost", "N", osd_lost, NEEDS_CLUSTER, TAKES(YES),
	  "Give up the data of a down OSD, so that PGs stop waiting for it" },

	{ "balance", "", balance, NEEDS_CLUSTER, MOVES_DATA,
	  "Give each OSD its fair share of PGs, and wait for that" },
	{ "moves", "", show_moves, NEEDS_CLUSTER, TAKES(JSON), "Show what is left to move" },

	{ "auth create", "NAME FILE [CAPS]...", auth_create, NEEDS_CLUSTER, 0,
	  "Make a key in a new file, with CAPS such as: mon 'allow r' osd 'allow rw pool=a'" },
	{ "auth ls", "", auth_ls, NEEDS_CLUSTER, TAKES(JSON),
	  "List the keys' names and capabilities" },
	{ "auth get", "NAME FILE", auth_get, NEEDS_CLUSTER, 0, "Copy a key to a new file" },
	{ "auth caps", "NAME CAPS...", auth_caps, NEEDS_CLUSTER, 0,
	  "Replace all of a key's capabilities" },
	{ "auth rotate", "NAME FILE", auth_rotate, NEEDS_CLUSTER, 0,
	  "Replace a key, here and in a file, and end the old one's connections" },
	{ "auth rm", "NAME", auth_rm, NEEDS_CLUSTER, 0, "Revoke a key, and end its connections" },

	{ "blocklist add", "CLIENT", blocklist_add, NEEDS_CLUSTER, TAKES(EXPIRE),
	  "Have the OSDs refuse a client" },
	{ "blocklist rm", "CLIENT", blocklist_rm, NEEDS_CLUSTER, 0, "Have them serve it again" },
	{ "blocklist ls", "", blocklist_ls, NEEDS_CLUSTER, TAKES(JSON),
	  "List the refused clients" },
	{ "blocklist clear", "", blocklist_clear, NEEDS_CLUSTER, 0, "Serve every client again" },

	{ "pg dump", "", pg_dump, NEEDS_CLUSTER, TAKES(JSON), "List the PGs and their states" },
	{ "pg query", "PG", pg_query, NEEDS_CLUSTER, TAKES(JSON),
	  "Ask a PG's primary for its state, its lease and whom it waits for" },
	{ "pg scrub", "PG", pg_scrub, NEEDS_CLUSTER, TAKES(DEEP) | TAKES(WAIT) | TAKES(JSON),
	  "Compare the copies of a PG's objects, and repair them" },
	{ "pg list-damaged", "PG", pg_list_damaged, NEEDS_CLUSTER, TAKES(JSON),
	  "List the objects whose damage is not repaired" },
	{ "pg list-unfound", "PG", pg_list_unfound, NEEDS_CLUSTER, TAKES(JSON),
	  "List the objects whose newest version is on no OSD that is up" },
	{ "pg mark-unfound-lost", "PG revert|delete", pg_mark_unfound_lost, NEEDS_CLUSTER,
	  TAKES(YES), "Give up unfound objects: go back to an older version, or remove them" },

	{ "recovery status", "[PG]", recovery_status, NEEDS_CLUSTER, TAKES(JSON),
	  "Show the rate, the work left, what limits it, and why PGs wait" },
	{ "sched queues", "", sched_queues, NEEDS_CLUSTER, TAKES(JSON),
	  "List the queues of background work, with their shares" },
	{ "sched apps", "", sched_apps, NEEDS_CLUSTER, TAKES(JSON),
	  "List each PG's background work" },
	{ "sched containers", "", sched_containers, NEEDS_CLUSTER, TAKES(JSON), "List the grants" },
	{ "sched history", "", sched_history, NEEDS_CLUSTER, TAKES(JSON),
	  "List the background work that ended last" },
	{ "sched config", "", sched_show_config, NEEDS_CLUSTER, TAKES(JSON),
	  "Show the queue configuration" },
	{ "sched set", "SETTING=VALUE...", sched_set, NEEDS_CLUSTER, 0,
	  "Change settings such as QUEUE.weight=3, all or none" },
	{ "sched rm", "QUEUE", sched_rm, NEEDS_CLUSTER, 0,
	  "Remove a queue from the configuration" },
	{ "sched load", "FILE", sched_load, NEEDS_CLUSTER, 0,
	  "Replace the configuration with a fair-scheduler.xml or capacity-scheduler.xml" },
	{ "sched reset", "", sched_reset, NEEDS_CLUSTER, 0, "Go back to one queue for each pool" },
	{ 0 }
};

const struct flag_row flag_rows[FLAG_COUNT] = {
#define X(name, ...) { __VA_ARGS__ },
	FLAGS(X)
#undef X
};

flag_set flags_of(const struct command *command)
{
	/* A script may pass -c to every command, also to those that name their cluster's folder. */
	return command->flags | TAKES(HELP) | TAKES(CONF) |
	       (command->needs >= NEEDS_CONF ? TAKES(SET) | TAKES(NAME) : 0);
}

static void print_flags(flag_set flags)
{
	printf("\nOptions:\n");
	for (int i = 0; i < FLAG_COUNT; i++) {
		const struct flag_row *row = &flag_rows[i];
		char form[48];

		if (!(flags & FLAG_BIT(i)))
			continue;
		snprintf(form, sizeof(form), "--%s %s", row->name,
			 row->argument ? row->argument : "");
		if (row->letter)
			printf("  -%c, %-22s %s\n", row->letter, form, row->description);
		else
			printf("      %-22s %s\n", form, row->description);
	}
}

static void print_command_help(const struct command *command)
{
	printf("Usage: tenure %s [OPTION]... %s\n%s.\n", command->words, command->operands,
	       command->summary);
	print_flags(command->needs ? flags_of(command) : command->flags | TAKES(HELP));
}

static bool starts_with_word(const char *words, const char *word)
{
	size_t length = strcspn(words, " ");

	return strlen(word) == length && strncmp(words, word, length) == 0;
}

static bool is_group(const char *word)
{
	for (const struct command *command = commands; command->words; command++)
		if (starts_with_word(command->words, word))
			return true;
	return false;
}

static void print_overview(const char *group)
{
	printf("Usage: tenure [-c CONF] COMMAND [OPTION]... [OPERAND]...\n\nCommands:\n");
	for (const struct command *command = commands; command->words; command++)
		if (!group || starts_with_word(command->words, group))
			printf("  %-21s %s\n", command->words, command->summary);
	print_flags(TAKES(CONF) | TAKES(NAME) | TAKES(SET) | TAKES(HELP) | TAKES(VERSION));
	printf("\n`tenure COMMAND --help` shows a command's operands and options.\n");
}

/* Takes the command's words off the operands. */
static const struct command *take_command(char ***operands)
{
	char **words = *operands;

	for (const struct command *command = commands; words[0] && command->words; command++) {
		const char *second = strchr(command->words, ' ');

		if (starts_with_word(command->words, words[0]) &&
		    (!second || (words[1] && strcmp(second + 1, words[1]) == 0))) {
			*operands += second ? 2 : 1;
			return command;
		}
	}
	return NULL;
}

static int add_setting(struct invocation *call, char *text)
{
	char *equals = strchr(text, '=');
	struct options scratch;
	struct error error;

	if (!equals)
		return fail_usage("--set takes OPTION=VALUE, not '%s'", text);
	*equals = '\0';
	options_init(&scratch);
	if (options_set(&scratch, text, equals + 1, &error))
		return fail_usage("%s", error.text);
	if (scratch.key[0])
		return fail_usage("others can read a command line; set keyring or keyfile instead");
	APPEND(call->settings, (struct setting){ text, equals + 1 });
	return 0;
}

static int parse_flags(int argc, char **argv, struct invocation *call)
{
	enum {
		FIRST_LONG_CODE = 256
	};
	struct option table[FLAG_COUNT + 1] = { 0 };
	char letters[2 * FLAG_COUNT + 2] = ":", *end = letters + 1;
	int code;

	for (int i = 0; i < FLAG_COUNT; i++) {
		if (flag_rows[i].letter)
			end += sprintf(end, "%c%s", flag_rows[i].letter,
				       flag_rows[i].argument ? ":" : "");
		table[i] = (struct option){
			.name = flag_rows[i].name,
			.has_arg = flag_rows[i].argument ? required_argument : no_argument,
			.val = flag_rows[i].letter ? flag_rows[i].letter : FIRST_LONG_CODE + i,
		};
	}
	while ((code = getopt_long(argc, argv, letters, table, NULL)) != -1) {
		int flag = 0;

		if (code == ':')
			return fail_usage("%s needs a value", argv[optind - 1]);
		if (code == '?' && optopt && optopt < FIRST_LONG_CODE)
			return fail_usage("unknown option -%c; try --help", optopt);
		if (code == '?')
			return fail_usage("unknown option %s; try --help", argv[optind - 1]);
		while (table[flag].val != code)
			flag++;
		call->flags[flag] = optarg ? optarg : "";
		if (flag == FLAG_SET && optarg && add_setting(call, optarg))
			return EXIT_USAGE;
	}
	call->operands = argv + optind;
	return 0;
}

static int check_usage(const struct command *command, const struct invocation *call)
{
	int given = 0, least = 0, most = 0;

	for (int i = 0; i < FLAG_COUNT; i++)
		if (call->flags[i] && !(flags_of(command) & FLAG_BIT(i)))
			return fail_usage("`%s` does not take --%s", command->words,
					  flag_rows[i].name);
	for (const char *at = command->operands; *at; at++)
		if (at == command->operands || at[-1] == ' ') {
			least += *at != '[';
			most++;
		}
	while (call->operands[given])
		given++;
	if (given < least || (given > most && !strstr(command->operands, "...")))
		return fail_usage("usage: tenure %s [OPTION]... %s", command->words,
				  command->operands);
	return 0;
}

static int run_without_command(const struct invocation *call)
{
	const char *group = call->operands[0];

	if (group && !is_group(group))
		return fail_usage("unknown command '%s'; try `tenure --help`", group);
	if (group && call->operands[1])
		return fail_usage("unknown command '%s %s'; try `tenure %s --help`", group,
				  call->operands[1], group);
	if (call->flags[FLAG_VERSION]) {
		printf("tenure %s\n", TENURE_VERSION);
		return 0;
	}
	print_overview(group);
	return call->flags[FLAG_HELP] ? 0 : EXIT_USAGE;
}

static int run(struct invocation *call)
{
	const struct command *command = take_command(&call->operands);
	int status;

	if (!command)
		return run_without_command(call);
	if (call->flags[FLAG_HELP]) {
		print_command_help(command);
		return 0;
	}
	status = check_usage(command, call);
	if (!status && command->needs >= NEEDS_CONF)
		status = session_configure(call);
	if (!status && command->needs >= NEEDS_CLUSTER)
		status = session_connect(call);
	if (!status && command->needs >= NEEDS_POOL)
		status = session_open_pool(call, call->operands[0]);
	if (!status && call->flags[FLAG_SNAP])
		status = snap_read_at(call, call->flags[FLAG_SNAP]);
	if (!status)
		status = command->run(call);
	session_close(call);
	return status;
}

int main(int argc, char **argv)
{
	struct invocation call = { 0 };
	int status = parse_flags(argc, argv, &call);

	output_init();
	if (!status)
		status = run(&call);
	free(call.settings.items);
	if (fflush(stdout) || ferror(stdout))
		return fail("cannot write to standard output");
	return status;
}
