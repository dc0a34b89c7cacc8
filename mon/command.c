#include "mon/command.h"

#include <stdio.h>

#include "common/msg/auth.h"
#include "mon/handler.h"
#include "mon/sched_command.h"

enum {
	MAX_ARGUMENTS = 6
};

static int run_recovery_status(struct call *call)
{
	pg_id_t pg;

	if (!argument(call, "pg"))
		return answer_with(call, report_recovery(call->view, NULL));
	return find_pg_id(call, &pg) ? -EINVAL
				     : answer_with(call, report_recovery(call->view, &pg));
}

static int run_help(struct call *call);
static int run_descriptions(struct call *call);

enum argument_type {
	TYPE_STRING,
	TYPE_INTEGER,
	TYPE_NUMBER,
	TYPE_BOOLEAN,
	TYPE_WORD, /* a boolean, or its own name for true */
	TYPE_OSD,
	TYPE_OSDS,
	TYPE_STRINGS
};

static const struct {
	const char *name, *in_ceph;
} types[] = {
	[TYPE_STRING] = { "a string", "CephString" },
	[TYPE_INTEGER] = { "an integer", "CephInt" },
	[TYPE_NUMBER] = { "a number", "CephFloat" },
	[TYPE_BOOLEAN] = { "true or false", "CephBool" },
	[TYPE_WORD] = { "true, false or its own name", "CephChoices" },
	[TYPE_OSD] = { "the id of an OSD", "CephString" },
	[TYPE_OSDS] = { "a list of OSDs' ids", "CephString" },
	[TYPE_STRINGS] = { "a list of strings", "CephString" },
};

/* Who may run a command. A row that does not say is for administrators, or if a report, readers. */
enum audience {
	FOR_DEFAULT,
	FOR_ANY_KEY,
	FOR_READERS,
	FOR_POOL_WRITERS, /* writers, and also whoever may write all of the argument `pool` */
	FOR_WRITERS,
	FOR_ADMINISTRATORS
};

static const struct {
	uint32_t needs;
	const char *text;
} audiences[] = {
	[FOR_ANY_KEY] = { 0, "nothing" },
	[FOR_READERS] = { CAP_READ, "mon 'allow r'" },
	[FOR_POOL_WRITERS] = { CAP_WRITE, "mon 'allow w', or osd 'allow w' on the whole pool" },
	[FOR_WRITERS] = { CAP_WRITE, "mon 'allow w'" },
	[FOR_ADMINISTRATORS] = { CAP_ADMINISTER, "mon 'allow *'" },
};

struct argument_kind {
	const char *name;
	enum argument_type type;
	bool optional;
};

/* Each has one of `report`, `read`, `change` and `change_queues`. */
struct command_kind {
	const char *prefix, *help;
	struct argument_kind arguments[MAX_ARGUMENTS];
	json_t *(*report)(const struct cluster_view *view);
	int (*read)(struct call *call);
	int (*change)(struct call *call);
	enum audience audience;
	bool for_osd; /* it is sent to the OSD in the argument `osd` */
	queues_change_fn *change_queues;
};

/* clang-format off */
#define NEEDS(name, type) { name, TYPE_##type, false }
#define TAKES(name, type) { name, TYPE_##type, true }
#define FOR(whom) .audience = FOR_##whom

static const struct command_kind kinds[] = {
	{ "help", "List the commands.", .read = run_help, FOR(ANY_KEY) },
	{ "get_command_descriptions", "List the commands for Ceph's tool.", .read = run_descriptions, FOR(ANY_KEY) },
	{ "version", "Show the leading monitor's version.", .report = report_version },
	{ "fsid", "Show the cluster's identity.", .report = report_fsid, FOR(ANY_KEY) },
	{ "df", "Show the space of the cluster and, without `totals`, of each pool.",
	  { TAKES("totals", WORD) }, .read = run_df, FOR(READERS) },
	{ "osd ls", "List the OSDs.", .report = report_osd_ids },
	{ "osd tree", "Show the OSDs by rack and host.", .report = report_tree },
	{ "osd df", "Show the space and the PGs of each OSD.", .report = report_osd_space },
	{ "log last", "Show the latest events.", { TAKES("num", INTEGER) }, .read = run_log, FOR(READERS) },
	{ "slow", "List the slow requests, with their time in each stage.", .read = run_slow_requests },
	{ "why", "Show where a PG lives, and what it waits for.", { NEEDS("pg", STRING) }, .read = run_why, FOR(READERS) },
	{ "service dump", "Show the programs that have registered.", .report = report_services },
	{ "status", "Sum up the cluster.", .report = report_status },
	{ "health", "List what is wrong.", { TAKES("detail", WORD) }, .report = report_health },
	{ "osd dump", "Show the newest map.", .report = report_osds },
	{ "pg dump", "Show every PG.", .report = report_pgs },
	{ "mon ls", "List the monitors.", .report = report_monitors },
	{ "mon rm", "Remove a monitor.", { NEEDS("name", STRING) }, .change = run_mon_rm },
	{ "mon backup", "Give the monitors' state, with every key, in hexadecimal.",
	  .read = run_mon_backup },
	{ "mon resume", "Have restored monitors wait for no more OSDs.",
	  { TAKES("yes_i_really_mean_it", BOOLEAN) }, .change = run_mon_resume },
	{ "host token", "Make a key with which hosts may join for a while, as `mon` or `osd`.",
	  { NEEDS("kind", STRING), TAKES("expire", INTEGER) }, .change = run_host_token },
	{ "host join", "Give a new `mon` or `osd` its name and key.",
	  { NEEDS("kind", STRING) }, .change = run_host_join },
	{ "config ls", "List the options that are set for the cluster.", .report = report_settings },
	{ "config set", "Set an option, for every daemon or for those named.",
	  { NEEDS("name", STRING), NEEDS("value", STRING), TAKES("who", STRING) },
	  .change = run_config_set },
	{ "config rm", "Leave an option to each daemon's file again.",
	  { NEEDS("name", STRING), TAKES("who", STRING) }, .change = run_config_rm },
	{ "osd pool create", "Create a pool.",
	  { NEEDS("pool", STRING), TAKES("pg_num", INTEGER), TAKES("pgp_num", INTEGER),
	    TAKES("pool_type", STRING), TAKES("size", INTEGER), TAKES("failure_domain", STRING) },
	  .change = run_pool_create, FOR(WRITERS) },
	{ "osd pool ls", "List the pools.",
	  { TAKES("detail", WORD) }, .read = run_pool_ls, FOR(READERS) },
	{ "osd pool get", "Show a setting of a pool, or `all`.",
	  { NEEDS("pool", STRING), NEEDS("var", STRING) }, .read = run_pool_get, FOR(READERS) },
	{ "osd pool set", "Set size, min_size, pg_num, confirm_reads or queue. A new size resets min_size.",
	  { NEEDS("pool", STRING), NEEDS("var", STRING), NEEDS("val", STRING),
	    TAKES("yes_i_really_mean_it", BOOLEAN) },
	  .change = run_pool_set, FOR(WRITERS) },
	{ "osd pool set-quota", "Limit a pool's max_bytes or max_objects. 0 is no limit.",
	  { NEEDS("pool", STRING), NEEDS("field", STRING), NEEDS("val", STRING) },
	  .change = run_quota_set },
	{ "osd pool get-quota", "Show a pool's quotas, and what it has.",
	  { NEEDS("pool", STRING) }, .read = run_quota_get, FOR(READERS) },
	{ "osd pool rm", "Remove a pool with all of its objects.",
	  { NEEDS("pool", STRING), TAKES("pool2", STRING),
	    TAKES("yes_i_really_really_mean_it", BOOLEAN) }, .change = run_pool_rm },
	{ "osd pool delete", "The same as `osd pool rm`.",
	  { NEEDS("pool", STRING), TAKES("pool2", STRING),
	    TAKES("yes_i_really_really_mean_it", BOOLEAN) }, .change = run_pool_rm },
	{ "osd pool application enable", "Tag a pool with an application that uses it.",
	  { NEEDS("pool", STRING), NEEDS("app", STRING), TAKES("yes_i_really_mean_it", BOOLEAN) },
	  .change = run_application_enable, FOR(WRITERS) },
	{ "osd pool application disable", "Remove an application's tag with its keys.",
	  { NEEDS("pool", STRING), NEEDS("app", STRING), TAKES("yes_i_really_mean_it", BOOLEAN) },
	  .change = run_application_disable, FOR(WRITERS) },
	{ "osd pool application get", "Show a pool's applications, or one, or one of its keys.",
	  { NEEDS("pool", STRING), TAKES("app", STRING), TAKES("key", STRING) },
	  .read = run_application_get, FOR(READERS) },
	{ "osd pool application set", "Set a key of an application.",
	  { NEEDS("pool", STRING), NEEDS("app", STRING), NEEDS("key", STRING),
	    NEEDS("value", STRING) }, .change = run_application_set, FOR(WRITERS) },
	{ "osd pool application rm", "Remove a key of an application.",
	  { NEEDS("pool", STRING), NEEDS("app", STRING), NEEDS("key", STRING) },
	  .change = run_application_rm, FOR(WRITERS) },
	{ "help", "List an OSD's commands.", .read = run_help, FOR(ANY_KEY), .for_osd = true },
	{ "get_command_descriptions", "List an OSD's commands for Ceph's tool.",
	  .read = run_descriptions, FOR(ANY_KEY), .for_osd = true },
	{ "version", "Show an OSD's version.", .read = run_osd_version, FOR(READERS), .for_osd = true },
	{ "status", "Sum up an OSD.", .read = run_osd_status, FOR(READERS), .for_osd = true },
	{ "osd pool mksnap", "Take a snapshot of a pool.",
	  { NEEDS("pool", STRING), NEEDS("snap", STRING), TAKES("pool_id", INTEGER) },
	  .change = run_snapshot_create, FOR(WRITERS) },
	{ "osd pool rmsnap", "Remove a snapshot of a pool.",
	  { NEEDS("pool", STRING), NEEDS("snap", STRING), TAKES("pool_id", INTEGER) },
	  .change = run_snapshot_rm, FOR(WRITERS) },
	{ "osd pool lssnap", "List a pool's snapshots.",
	  { NEEDS("pool", STRING) }, .read = run_snapshot_ls, FOR(READERS) },
	{ "osd pool selfmanaged-snap create", "Give out the id of a self-managed snapshot.",
	  { NEEDS("pool", STRING), TAKES("pool_id", INTEGER) },
	  .change = run_self_managed_create, FOR(POOL_WRITERS) },
	{ "osd pool selfmanaged-snap rm", "Remove a self-managed snapshot.",
	  { NEEDS("pool", STRING), NEEDS("snapid", INTEGER), TAKES("pool_id", INTEGER) },
	  .change = run_self_managed_rm, FOR(POOL_WRITERS) },
	{ "osd down", "Mark OSDs down. One that runs boots again.",
	  { NEEDS("ids", OSDS), TAKES("definitely_dead", BOOLEAN) }, .change = run_osd_down, FOR(WRITERS) },
	{ "osd out", "Place the data of OSDs elsewhere.",
	  { NEEDS("ids", OSDS) }, .change = run_osd_out, FOR(WRITERS) },
	{ "osd in", "Place data on OSDs again.",
	  { NEEDS("ids", OSDS) }, .change = run_osd_in, FOR(WRITERS) },
	{ "osd drain", "Move every copy off OSDs, if the others have the domains and the room.",
	  { NEEDS("ids", OSDS), TAKES("dry_run", BOOLEAN) }, .change = run_osd_drain, FOR(WRITERS) },
	{ "balance", "Give each OSD its fair share of PGs, by exceptions in the map.",
	  { TAKES("dry_run", BOOLEAN) }, .change = run_balance, FOR(WRITERS) },
	{ "osd clear-exceptions", "Drop every exception.", .change = run_osd_clear_exceptions, FOR(WRITERS) },
	{ "moves", "Show what is left to move.", .report = report_moves },
	{ "osd reweight", "Have an OSD take a part, up to 1, of what its size earns it.",
	  { NEEDS("id", OSD), NEEDS("weight", NUMBER) }, .change = run_osd_reweight, FOR(WRITERS) },
	{ "osd set", "Set noout for the cluster, or for some OSDs.",
	  { NEEDS("key", STRING), TAKES("ids", OSDS) }, .change = run_osd_set, FOR(WRITERS) },
	{ "osd unset", "Undo `osd set`.",
	  { NEEDS("key", STRING), TAKES("ids", OSDS) }, .change = run_osd_unset, FOR(WRITERS) },
	{ "osd ok-to-stop", "Succeed if every PG would go on serving without these OSDs.",
	  { NEEDS("ids", OSDS) }, .read = run_ok_to_stop, FOR(READERS) },
	{ "osd safe-to-destroy", "Succeed if every PG has all of its copies on other OSDs.",
	  { NEEDS("ids", OSDS) }, .read = run_safe_to_destroy, FOR(READERS) },
	{ "osd replace", "Give up the stores of down OSDs, and keep their places for new ones.",
	  { NEEDS("ids", OSDS), TAKES("yes_i_really_mean_it", BOOLEAN) }, .change = run_osd_replace },
	{ "osd rm", "Give up the stores of down OSDs, and take them off the map.",
	  { NEEDS("ids", OSDS), TAKES("yes_i_really_mean_it", BOOLEAN) }, .change = run_osd_rm },
	{ "osd lost", "Give up on the store of a down OSD, or on the earlier stores of an up one.",
	  { NEEDS("id", OSD), TAKES("yes_i_really_mean_it", BOOLEAN) }, .change = run_osd_lost },
	{ "auth ls", "List the keys' names and capabilities.", .read = run_auth_ls },
	{ "auth list", "The same as `auth ls`.", .read = run_auth_ls },
	{ "auth get", "Give a key's keyring.", { NEEDS("entity", STRING) }, .read = run_auth_get },
	{ "auth get-key", "Give a key alone.", { NEEDS("entity", STRING) }, .read = run_auth_get_key },
	{ "auth print-key", "The same as `auth get-key`.",
	  { NEEDS("entity", STRING) }, .read = run_auth_get_key },
	{ "auth add", "Add a key, with capabilities such as mon 'allow r' osd 'allow rw pool=a'.",
	  { NEEDS("entity", STRING), TAKES("caps", STRINGS), TAKES("key", STRING) },
	  .change = run_auth_add },
	{ "auth get-or-create", "Add a key unless it exists, and give its keyring.",
	  { NEEDS("entity", STRING), TAKES("caps", STRINGS) }, .change = run_auth_get_or_create },
	{ "auth get-or-create-key", "Add a key unless it exists, and give it alone.",
	  { NEEDS("entity", STRING), TAKES("caps", STRINGS) }, .change = run_auth_get_or_create_key },
	{ "auth caps", "Replace all of a key's capabilities.",
	  { NEEDS("entity", STRING), NEEDS("caps", STRINGS) }, .change = run_auth_caps },
	{ "auth rotate", "Replace a key, and end the old one's connections.",
	  { NEEDS("entity", STRING), TAKES("key", STRING) }, .change = run_auth_rotate },
	{ "auth rm", "Revoke a key, and end its connections.",
	  { NEEDS("entity", STRING) }, .change = run_auth_rm },
	{ "auth del", "The same as `auth rm`.", { NEEDS("entity", STRING) }, .change = run_auth_rm },
	{ "osd blocklist", "Fence a client with `add`, or end that with `rm`.",
	  { NEEDS("blocklistop", STRING), NEEDS("addr", STRING), TAKES("expire", NUMBER) },
	  .change = run_blocklist, FOR(WRITERS) },
	{ "osd blocklist ls", "List the fenced clients.", .report = report_blocklist },
	{ "osd blocklist clear", "End every fence.", .change = run_blocklist_clear, FOR(WRITERS) },
	{ "osd blacklist", "The same as `osd blocklist`.",
	  { NEEDS("blacklistop", STRING), NEEDS("addr", STRING), TAKES("expire", NUMBER) },
	  .change = run_blacklist, FOR(WRITERS) },
	{ "osd blacklist ls", "The same as `osd blocklist ls`.", .report = report_blocklist },
	{ "osd blacklist clear", "The same as `osd blocklist clear`.", .change = run_blocklist_clear, FOR(WRITERS) },
	{ "sched queues", "Show the queues and their shares.", .report = report_queues },
	{ "sched apps", "Show each PG's background work.", .report = report_apps },
	{ "sched containers", "Show the grants.", .report = report_containers },
	{ "sched history", "Show the work that ended last.", .report = report_history },
	{ "sched config", "Show the queue configuration.", .report = report_sched_config },
	{ "sched set", "Apply settings of the form [QUEUE.]SETTING=VALUE, all or none.",
	  { NEEDS("settings", STRINGS) }, .change_queues = queues_set, FOR(WRITERS) },
	{ "sched rm", "Remove a queue from the configuration.",
	  { NEEDS("queue", STRING) }, .change_queues = queues_remove, FOR(WRITERS) },
	{ "sched load", "Replace the queue configuration with one of YARN's files, in hexadecimal.",
	  { NEEDS("hex", STRING) }, .change_queues = queues_load, FOR(WRITERS) },
	{ "sched reset", "Go back to the default queues.", .change_queues = queues_reset, FOR(WRITERS) },
	{ "recovery status", "Show rate, work left and what limits it.",
	  { TAKES("pg", STRING) }, .read = run_recovery_status, FOR(READERS) },
};
/* clang-format on */

#define FOR_EACH_ARGUMENT(each, kind)                              \
	for (const struct argument_kind *each = (kind)->arguments; \
	     each < (kind)->arguments + MAX_ARGUMENTS && each->name; each++)

static enum audience audience_of(const struct command_kind *kind)
{
	if (kind->audience)
		return kind->audience;
	return kind->report ? FOR_READERS : FOR_ADMINISTRATORS;
}

static int run_help(struct call *call)
{
	json_t *commands = must(json_array());

	for (const struct command_kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
		if (kind->for_osd != call->command->kind->for_osd)
			continue;
		json_t *arguments = must(json_array());

		FOR_EACH_ARGUMENT(each, kind)
		{
			json_array_append_new(arguments, json_pack("{sssssb}", "name", each->name,
								   "type", types[each->type].name,
								   "optional", each->optional));
		}
		json_array_append_new(commands,
				      json_pack("{ss ss so ss}", "prefix", kind->prefix, "help",
						kind->help, "arguments", arguments, "needs",
						audiences[audience_of(kind)].text));
	}
	return answer_with(call, commands);
}

/* The words of the prefix, then the arguments. Ceph's tool parses a command line by this. */
static json_t *signature_of(const struct command_kind *kind)
{
	json_t *signature = must(json_array());

	for (const char *word = kind->prefix; *word; word += strspn(word, " ")) {
		size_t length = strcspn(word, " ");

		json_array_append_new(signature, json_stringn(word, length));
		word += length;
	}
	FOR_EACH_ARGUMENT(each, kind)
	{
		json_array_append_new(signature,
				      json_pack("{ss ss ss ss* ss*}", "name", each->name, "type",
						types[each->type].in_ceph, "req",
						each->optional ? "false" : "true", "n",
						each->type >= TYPE_OSDS ? "N" : NULL, "strings",
						each->type == TYPE_WORD ? each->name : NULL));
	}
	return signature;
}

static int run_descriptions(struct call *call)
{
	json_t *descriptions = must(json_object());

	for (const struct command_kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
		char name[16];

		if (kind->for_osd != call->command->kind->for_osd)
			continue;
		snprintf(name, sizeof(name), "cmd%03d", (int)(kind - kinds));
		json_object_set_new(descriptions, name,
				    json_pack("{so ss ss ss si}", "sig", signature_of(kind), "help",
					      kind->help, "module", kind->for_osd ? "osd" : "mon",
					      "perm", kind->change ? "rw" : "r", "flags", 0));
	}
	return answer_with(call, descriptions);
}

static bool has_type(const json_t *value, enum argument_type type, const char *name)
{
	switch (type) {
	case TYPE_STRING:
		return json_is_string(value);
	case TYPE_INTEGER:
		return json_is_integer(value);
	case TYPE_NUMBER:
		return json_is_number(value);
	case TYPE_BOOLEAN:
		return json_is_boolean(value);
	case TYPE_WORD:
		return json_is_string(value) ? strcmp(json_string_value(value), name) == 0
					     : json_is_boolean(value);
	case TYPE_OSD:
		return json_is_string(value) || json_is_integer(value);
	case TYPE_OSDS:
	case TYPE_STRINGS:
		for (size_t i = 0; i < json_array_size(value); i++)
			if (!has_type(json_array_get(value, i),
				      type == TYPE_OSDS ? TYPE_OSD : TYPE_STRING, name))
				return false;
		return json_array_size(value) > 0;
	}
	return false;
}

/* The answer is JSON whatever the format: the library renders it. Ceph's tool adds a target. */
static bool takes(const struct command_kind *kind, const char *name)
{
	FOR_EACH_ARGUMENT(each, kind)
	{
		if (strcmp(each->name, name) == 0)
			return true;
	}
	return strcmp(name, "prefix") == 0 || strcmp(name, "format") == 0 ||
	       strcmp(name, "target") == 0 || (kind->for_osd && strcmp(name, "osd") == 0);
}

static int check_arguments(const struct command_kind *kind, json_t *arguments, struct error *error)
{
	const char *name;
	json_t *value;

	json_object_foreach(arguments, name, value)
		if (!takes(kind, name))
			return error_set(error, -EINVAL, "%s takes no '%s'", kind->prefix,
					 show(name).text);
	FOR_EACH_ARGUMENT(each, kind)
	{
		value = json_object_get(arguments, each->name);
		if (value ? !has_type(value, each->type, each->name) : !each->optional)
			return error_set(error, -EINVAL, "%s needs '%s' to be %s", kind->prefix,
					 each->name, types[each->type].name);
	}
	return 0;
}

json_t *json_from_peer(bytes_t text, struct error *error)
{
	bool quoted = false;
	json_error_t syntax;
	int depth = 0;

	for (uint32_t i = 0; i < text.length && depth <= MAX_JSON_DEPTH; i++) {
		uint8_t byte = text.data[i];

		if (quoted && byte == '\\')
			i++;
		else if (byte == '"')
			quoted = !quoted;
		else if (!quoted)
			depth += (byte == '[' || byte == '{') - (byte == ']' || byte == '}');
	}
	if (depth > MAX_JSON_DEPTH) {
		error_set(error, 0, "it is nested more than %d deep", MAX_JSON_DEPTH);
		return NULL;
	}
	json_t *json = json_loadb(text.length ? (const char *)text.data : "", text.length,
				  JSON_REJECT_DUPLICATES, &syntax);

	if (!json)
		error_set(error, 0, "%s", show(syntax.text).text);
	return json;
}

static int parse(struct command *command, bytes_t json)
{
	struct error *error = &command->status, cause;

	if (json.length > MAX_COMMAND_BYTES)
		return error_set(error, -E2BIG, "a command has at most %d bytes",
				 MAX_COMMAND_BYTES);
	command->arguments = json_from_peer(json, &cause);
	if (!command->arguments)
		return error_set(error, -EINVAL, "the command is not JSON: %s", cause.text);
	const char *prefix = json_string_value(json_object_get(command->arguments, "prefix"));

	if (!prefix)
		return error_set(error, -EINVAL, "a command is a JSON object with a \"prefix\"");
	for (const struct command_kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
		if (strcmp(kind->prefix, prefix) != 0 ||
		    kind->for_osd != json_is_integer(json_object_get(command->arguments, "osd")))
			continue;
		command->kind = kind;
		return check_arguments(kind, command->arguments, error);
	}
	return error_set(error, -EINVAL, "there is no command '%s'; 'help' lists them",
			 show(prefix).text);
}

void command_parse(struct command *command, bytes_t json)
{
	*command = (struct command){ 0 };
	command->result = parse(command, json);
}

bool command_changes_map(const struct command *command)
{
	return !command->result && (command->kind->change || command->kind->change_queues);
}

/* An OSD's key runs no command at all. */
static bool is_allowed(const struct call *call)
{
	const struct command_kind *kind = call->command->kind;
	const key_record_t *caller = call->view->caller;
	const char *pool = text_argument(call, "pool");

	if (!caller || entity_osd(caller->entity) != NO_OSD)
		return false;
	if (audience_of(kind) == FOR_POOL_WRITERS && pool &&
	    (key_pool_caps(caller, bytes_of_string(pool)) & CAP_WRITE))
		return true;
	return !(audiences[audience_of(kind)].needs & ~key_mon_caps(caller, kind->prefix));
}

void command_run(struct command *command, const struct cluster_view *view, struct draft *draft)
{
	struct call call = { command, view, view->state->map, draft };
	const struct command_kind *kind = command->kind;

	if (kind && !is_allowed(&call))
		command->result =
			REPLY(&call, -EACCES, "access denied: `%s` needs a client with %s",
			      kind->prefix, audiences[audience_of(kind)].text);
	if (!kind || command->result)
		return;
	if (kind->report)
		command->result = answer_with(&call, kind->report(view));
	else if (kind->change_queues)
		command->result = queues_change(command, view, kind->change_queues);
	else
		command->result = kind->read ? kind->read(&call) : kind->change(&call);
	if (command->result) {
		json_decref(command->output);
		command->output = NULL;
		free(command->key_edits);
		command->key_edits = NULL;
	}
}

void command_free(struct command *command)
{
	json_decref(command->arguments);
	free(command->queues);
	free(command->key_edits);
	json_decref(command->output);
	free(command->kept);
}
