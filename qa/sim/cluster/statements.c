/* What a scenario can say, beside the faults. */
#include "qa/sim/cluster/damage.h"
#include "qa/sim/cluster/maps.h"
#include "qa/sim/cluster/operator.h"
#include "qa/sim/cluster/script.h"
#include "qa/sim/cluster/timeline.h"
#include "qa/sim/cluster/workload.h"

#define POLL_NS MILLISECONDS(1)
#define ASKING_POLL_NS MILLISECONDS(20)
#define COMMAND_LIMIT_NS SECONDS(10)

enum {
	FILLED_CELLS = 3
};

static void plan_count(struct player *player, const struct statement *statement)
{
	struct cluster_plan *plan = &player->plan;
	const struct {
		const char *word;
		unsigned *count, most;
	} counts[] = {
		{ "monitors", &plan->mons, 5 },
		{ "osds", &plan->osds, 16 },
		{ "osds_per_machine", &plan->osds_per_machine, 16 },
		{ "clients", &plan->clients, 8 },
		{ "pgs", &plan->pgs, 1024 },
		{ "first_pgs", &plan->first_pgs, 1024 },
		{ "size", &plan->size, MAX_POOL_SIZE },
		{ "min_size", &plan->min_size, MAX_POOL_SIZE },
		{ "objects", &plan->objects, 1024 },
		{ "cell_bytes", &plan->cell_bytes, 16384 },
	}, *row = counts;

	while (strcmp(row->word, statement->verb->word) != 0)
		row++;
	if (statement->fault.amount < 1 + (row->count == &plan->cell_bytes) ||
	    statement->fault.amount > row->most)
		script_fail(player, statement->line, "the number is out of range");
	*row->count = statement->fault.amount;
}

static void plan_confirm_reads(struct player *player, const struct statement *statement UNUSED)
{
	player->plan.confirm_reads = true;
}

static void plan_tls(struct player *player, const struct statement *statement UNUSED)
{
	player->plan.tls = true;
}

static void plan_option(struct player *player, const struct statement *statement)
{
	struct error error;

	if (options_set(&player->plan.options, statement->words[0], statement->words[1], &error))
		script_fail(player, statement->line, error.text);
}

static bool holds(struct player *player, const struct statement *statement)
{
	return statement->condition->holds(player, statement) != statement->negated;
}

static void expect(struct player *player, const struct statement *statement)
{
	if (!holds(player, statement))
		script_fail(player, statement->line, "this does not hold");
}

static void check_standing(void *driver, struct node *node UNUSED)
{
	struct player *player = driver;

	FOR_EACH(statement, player->standing)
		expect(player, statement);
}

static void boot(struct player *player, const struct statement *statement)
{
	player->cluster = cluster_create(player->sim, &player->plan);
	cluster_boot(player->cluster, script_nodes(player, statement->line, statement->words[0]));
	player->cluster->after_turn = check_standing;
	player->cluster->driver = player;
}

static void pause_between_looks(struct player *player, const struct statement *statement)
{
	sim_run_for(player->sim, statement->condition->asks ? ASKING_POLL_NS : POLL_NS);
}

static void within(struct player *player, const struct statement *statement)
{
	uint64_t end_ns = sim_now(player->sim) + statement->duration_ns;

	while (!holds(player, statement)) {
		if (sim_now(player->sim) >= end_ns)
			script_fail(player, statement->line, "this never came to hold");
		pause_between_looks(player, statement);
	}
}

static void always(struct player *player, const struct statement *statement)
{
	expect(player, statement);
	APPEND(player->standing, *statement);
}

static void relax(struct player *player, const struct statement *statement UNUSED)
{
	player->standing.count = 0;
}

static void run(struct player *player, const struct statement *statement)
{
	sim_run_for(player->sim, statement->duration_ns);
}

static void throughout(struct player *player, const struct statement *statement)
{
	always(player, statement);
	run(player, statement);
	player->standing.count--;
}

static void mark(struct player *player, const struct statement *statement UNUSED)
{
	player->marked_epoch = newest_map(player->cluster)->epoch;
	player->marked_term = leading_term(player->cluster);
}

static void let(struct player *player, const struct statement *statement)
{
	node_set nodes = script_nodes(player, statement->line, statement->words[1]);

	APPEND(player->aliases, (struct alias){ statement->words[0], nodes });
}

static void name(struct player *player, const struct statement *statement)
{
	node_set left = statement->fault.nodes;

	for (unsigned i = 0; i < statement->word_count; i++, left &= left - 1) {
		if (!left)
			script_fail(player, statement->line, "there are more names than nodes");
		APPEND(player->aliases, (struct alias){ statement->words[i], left & -left });
	}
}

static void acting(struct player *player, const struct statement *statement)
{
	struct cluster *cluster = player->cluster;
	const struct osd_set *members =
		&newest_mapping(cluster, workload_object(cluster, statement->object)->pg_seed)
			 ->acting;

	if (statement->word_count > members->count)
		script_fail(player, statement->line, "there are more names than members");
	for (unsigned i = 0; i < statement->word_count; i++)
		APPEND(player->aliases,
		       (struct alias){ statement->words[i],
				       node_bit(osd_node(cluster, members->items[i])) });
}

static node_set running_clients(struct player *player, const struct statement *statement)
{
	FOR_EACH_NODE(node, player->cluster, statement->fault.nodes) {
		if (node->kind != NODE_CLIENT || !node->process)
			script_fail(player, statement->line, "only a running client can do this");
	}
	return statement->fault.nodes;
}

static struct model_request request_for(struct player *player, const char *word,
					struct sim_object *object)
{
	if (strcmp(word, "create") == 0)
		return (struct model_request){
			.count = 1, .items = { { .code = STEP_CREATE, .negated = true } }
		};
	if (strcmp(word, "remove") == 0)
		return (struct model_request){ .count = 1, .items = { { .code = STEP_REMOVE } } };
	if (strstr(word, "read"))
		return request_read_all();

	struct model_request request = request_write_all(player->sim, object);

	while (strcmp(word, "fill_each") == 0 && request.items->count < FILLED_CELLS)
		request = request_write_all(player->sim, object);
	return request;
}

static void send_one(struct player *player, const struct statement *statement, unsigned index)
{
	struct sim_object *object = workload_object(player->cluster, index);
	node_set clients = running_clients(player, statement);

	FOR_EACH_NODE(client, player->cluster, clients)
		workload_send(client, object, request_for(player, statement->verb->word, object));
}

static void send_to_object(struct player *player, const struct statement *statement)
{
	send_one(player, statement, statement->object);
}

static void send_to_each(struct player *player, const struct statement *statement)
{
	for (unsigned i = 0; i < player->plan.objects; i++)
		send_one(player, statement, i);
}

static void load(struct player *player, const struct statement *statement)
{
	node_set clients = running_clients(player, statement);

	FOR_EACH_NODE(client, player->cluster, clients)
		workload_set_habits(client, (struct habits){ .pause_ns = 2 * statement->duration_ns,
							     .write_percent = 60,
							     .list_percent = 2,
							     .hot_objects = player->plan.objects });
}

static void full_try(struct player *player, const struct statement *statement)
{
	node_set clients = running_clients(player, statement);

	FOR_EACH_NODE(client, player->cluster, clients)
		client->full_try = true;
}

static void heal(struct player *player, const struct statement *statement UNUSED)
{
	faults_heal(player->cluster);
}

static void delete_unfound(struct player *player, const struct statement *statement)
{
	struct sim_object *object = workload_object(player->cluster, statement->object);

	operator_await(player->cluster);

	size_t removal = workload_begin_removal(player->cluster, object);
	json_t *answer = operator_ask_pg(
		player->cluster, object->pg_seed,
		json_pack("{ss ss}", "prefix", "mark_unfound_lost", "mulcmd", "delete"),
		COMMAND_LIMIT_NS);

	if (json_integer_value(json_object_get(answer, "num_marked")) != 1)
		script_fail(player, statement->line, "the PG did not give up on just one object");
	object->history.items[removal].answered_ns = sim_now(player->sim);
	json_decref(answer);
}

static void damage_block(struct player *player, const struct statement *statement)
{
	bool rots = strcmp(statement->verb->word, "rot") == 0;

	FOR_EACH_NODE(osd, player->cluster, statement->fault.nodes)
		(rots ? damage_rot : damage_break_sector)(
			osd, workload_object(player->cluster, statement->object),
			statement->fault.amount);
}

static void break_index(struct player *player, const struct statement *statement)
{
	FOR_EACH_NODE(osd, player->cluster, statement->fault.nodes)
		damage_break_index(osd);
}

static void tamper(struct player *player, const struct statement *statement)
{
	FOR_EACH_NODE(osd, player->cluster, statement->fault.nodes) {
		if (!damage_tamper(osd, workload_object(player->cluster, statement->object),
				   statement->words[0]))
			script_fail(player, statement->line, "an object has no such part");
	}
}

static void scrub(struct player *player, const struct statement *statement)
{
	struct scrub_sums sums =
		damage_scrub(player->cluster, strcmp(statement->verb->word, "deep_scrub") == 0);
	char found[64];

	snprintf(found, sizeof(found), "%" PRIu64 "/%" PRIu64, sums.repaired, sums.errors);
	note("operator", "is told that %s errors were repaired", found);
	if (strcmp(found, statement->words[0]) != 0)
		script_fail(player, statement->line, "the scrub has found something else");
}

static void repeat(struct player *player, const struct statement *statement)
{
	if (!statement->fault.amount)
		script_fail(player, statement->line, "the number is out of range");
	player->loop_start = player->next_line;
	player->loops_left = statement->fault.amount;
}

static void end(struct player *player, const struct statement *statement UNUSED)
{
	if (--player->loops_left)
		player->next_line = player->loop_start;
}

const struct verb verbs[] = {
	{ "monitors", "#", plan_count, true },
	{ "osds", "#", plan_count, true },
	{ "osds_per_machine", "#", plan_count, true },
	{ "clients", "#", plan_count, true },
	{ "pgs", "#", plan_count, true },
	{ "first_pgs", "#", plan_count, true },
	{ "size", "#", plan_count, true },
	{ "min_size", "#", plan_count, true },
	{ "objects", "#", plan_count, true },
	{ "cell_bytes", "#", plan_count, true },
	{ "confirm_reads", "", plan_confirm_reads, true },
	{ "tls", "", plan_tls, true },
	{ "set", "WW", plan_option, true },
	{ "boot", "W", boot, true },
	{ "expect", "C", expect, false },
	{ "within", "DC", within, false },
	{ "throughout", "Dc", throughout, false },
	{ "always", "c", always, false },
	{ "relax", "", relax, false },
	{ "run", "D", run, false },
	{ "mark", "", mark, false },
	{ "let", "WW", let, false },
	{ "name", "NW*", name, false },
	{ "acting", "OW*", acting, false },
	{ "read", "NO", send_to_object, false },
	{ "write", "NO", send_to_object, false },
	{ "create", "NO", send_to_object, false },
	{ "remove", "NO", send_to_object, false },
	{ "read_each", "N", send_to_each, false },
	{ "write_each", "N", send_to_each, false },
	{ "fill_each", "N", send_to_each, false },
	{ "load", "ND", load, false },
	{ "full_try", "N", full_try, false },
	{ "heal", "", heal, false },
	{ "delete_unfound", "O", delete_unfound, false },
	{ "rot", "NO#", damage_block, false },
	{ "break_sector", "NO#", damage_block, false },
	{ "break_index", "N", break_index, false },
	{ "tamper", "NOW", tamper, false },
	{ "scrub", "W", scrub, false },
	{ "deep_scrub", "W", scrub, false },
	{ "repeat", "#", repeat, false },
	{ "end", "", end, false },
	{ 0 },
};
