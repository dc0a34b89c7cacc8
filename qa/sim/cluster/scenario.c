/* Reads a scenario, and plays it line by line. */
#include "qa/sim/cluster/script.h"
#include "qa/sim/cluster/settle.h"
#include "qa/sim/cluster/survey.h"
#include "qa/sim/cluster/timeline.h"

enum {
	LARGEST_NUMBER = 100000
};

void script_fail(const struct player *player, const struct line *line, const char *what)
{
	if (player->cluster)
		survey_dump(player->cluster);
	fail("scenario", "%s:%u: %s: %s", player->scenario->path, line->number, what, line->text);
}

static node_set nodes_named(struct player *player, const struct line *line, bytes_t name)
{
	struct cluster *cluster = player->cluster;
	struct node *leader = leading_monitor(cluster);
	const struct alias groups[] = { { "all", all_nodes(cluster) },
					{ "mons", cluster->of_kind[NODE_MON] },
					{ "osds", cluster->of_kind[NODE_OSD] },
					{ "clients", cluster->of_kind[NODE_CLIENT] },
					{ "leader", leader ? node_bit(leader) : 0 } };

	for (size_t i = player->aliases.count; i--;) {
		if (bytes_equal(name, bytes_of_string(player->aliases.items[i].name)))
			return player->aliases.items[i].nodes;
	}
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
		if (groups[i].nodes && bytes_equal(name, bytes_of_string(groups[i].name)))
			return groups[i].nodes;
	}
	FOR_EACH_NODE(node, cluster, all_nodes(cluster)) {
		if (bytes_equal(name, bytes_of_string(node->name)))
			return node_bit(node);
	}
	script_fail(player, line, "a name stands for no node");
}

node_set script_nodes(struct player *player, const struct line *line, const char *word)
{
	node_set nodes = 0;

	while (*word) {
		bool without = *word == '-';
		size_t length = strcspn(word += without, ",");
		node_set named = nodes_named(player, line, bytes_of(word, length));

		nodes = without ? nodes & ~named : nodes | named;
		word += length + (word[length] == ',');
	}
	if (!nodes)
		script_fail(player, line, "a set of nodes is empty");
	return nodes;
}

static bool read_count(const char *word, int64_t *count)
{
	char *end;

	*count = strtoll(word, &end, 10);
	return end != word && !*end && *count >= 0 && *count <= LARGEST_NUMBER;
}

static bool read_time(const char *word, int64_t *time_ns)
{
	bool backward = *word == '-';
	uint64_t length_ns;

	if (parse_time(word + backward, &length_ns) || length_ns > SECONDS(86400))
		return false;
	*time_ns = backward ? -(int64_t)length_ns : (int64_t)length_ns;
	return true;
}

static const char *take_word(struct statement *statement)
{
	if (!statement->word_count)
		return "";
	statement->word_count--;
	return *statement->words++;
}

static const char *read_operands(struct player *player, const char *operands,
				 struct statement *statement);

static const char *read_condition(struct player *player, bool may_ask, struct statement *statement)
{
	const char *word = take_word(statement);

	statement->negated = strcmp(word, "not") == 0;
	if (statement->negated)
		word = take_word(statement);
	for (const struct condition *condition = conditions; condition->word; condition++) {
		if (strcmp(condition->word, word) == 0 && (may_ask || !condition->asks)) {
			statement->condition = condition;
			return read_operands(player, condition->operands, statement);
		}
	}
	return "no such condition can stand here";
}

static const char *read_operand(struct player *player, char operand, const char *word,
				struct statement *statement)
{
	struct fault *fault = &statement->fault;
	int64_t number;

	switch (operand) {
	case 'N':
		if (player)
			*(fault->nodes ? &fault->others : &fault->nodes) =
				script_nodes(player, statement->line, word);
		return NULL;
	case '#':
		return read_count(word, &fault->amount) ? NULL : "a number is wanted";
	case 'T':
		return read_time(word, &fault->amount) &&
				       (fault->amount >= 0 || fault->kind == FAULT_JUMP_CLOCK)
			       ? NULL
			       : "a time is wanted, such as 250ms";
	case 'D':
		if (!read_time(word, &number) || number < 0)
			return "a time is wanted, such as 250ms";
		statement->duration_ns = number;
		return NULL;
	default:
		INVARIANT(operand == 'O');
		if (*word != 'o' || !read_count(word + 1, &number) ||
		    (player && number >= player->plan.objects))
			return "one of the objects is wanted, such as o0";
		statement->object = number;
		return NULL;
	}
}

/* Returns what is wrong, or NULL. Without a player it only checks what it can. */
static const char *read_operands(struct player *player, const char *operands,
				 struct statement *statement)
{
	const char *problem = NULL;

	for (; !problem && *operands; operands++) {
		if (*operands == 'C' || *operands == 'c')
			return read_condition(player, *operands == 'C', statement);
		if (*operands == 'W' || *operands == '*')
			break;
		problem = statement->word_count
				  ? read_operand(player, *operands, take_word(statement), statement)
				  : "an operand is missing";
	}

	size_t words = strspn(operands, "W");

	if (!problem && statement->word_count < words)
		return "an operand is missing";
	if (!problem && statement->word_count > words && !operands[words])
		return "there are too many operands";
	return problem;
}

static const char *read_statement(struct player *player, const struct line *line,
				  struct statement *statement)
{
	*statement = (struct statement){ .line = line,
					 .words = line->words + 1,
					 .word_count = line->word_count - 1 };
	for (const struct verb *verb = verbs; verb->word; verb++) {
		if (strcmp(verb->word, line->words[0]) == 0) {
			statement->verb = verb;
			return read_operands(player, verb->operands, statement);
		}
	}
	for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
		if (strcmp(fault_syntax[kind].word, line->words[0]) == 0) {
			statement->fault.kind = kind;
			return read_operands(player, fault_syntax[kind].operands, statement);
		}
	}
	return "there is no such statement";
}

/* Where a line may stand. */
struct place {
	bool booted, in_loop;
};

static const char *check_place(const struct statement *statement, struct place *place)
{
	const char *word = statement->line->words[0];
	bool plans = statement->verb && statement->verb->plans;

	if (plans == place->booted)
		return plans ? "this belongs before the one `boot`" : "this belongs after `boot`";
	place->booted |= strcmp(word, "boot") == 0;
	if (strcmp(word, place->in_loop ? "repeat" : "end") == 0)
		return "each `repeat` has one `end`, and none is inside another";
	place->in_loop ^= strcmp(word, "repeat") == 0 || strcmp(word, "end") == 0;
	return NULL;
}

static const char *add_line(struct scenario *scenario, char *text, unsigned number,
			    struct place *place)
{
	struct statement statement;
	char *rest;

	text[strcspn(text, "#\r\n")] = '\0';
	text += strspn(text, " \t");
	if (!*text)
		return NULL;
	APPEND(scenario->lines,
	       (struct line){ number, must(strdup(text)), must(strdup(text)), 0, { NULL } });

	struct line *line = &scenario->lines.items[scenario->lines.count - 1];

	for (char *word = strtok_r(line->split, " \t", &rest); word;
	     word = strtok_r(NULL, " \t", &rest)) {
		if (line->word_count == MAX_WORDS)
			return "the line has too many words";
		line->words[line->word_count++] = word;
	}
	INVARIANT(line->word_count);

	const char *problem = read_statement(NULL, line, &statement);

	return problem ? problem : check_place(&statement, place);
}

int scenario_load(const char *path, struct scenario **loaded, struct error *error)
{
	FILE *file = fopen(path, "re");

	if (!file)
		return error_set_errno(error, -errno, "%s", path);

	struct scenario *scenario = NEW(struct scenario);
	struct place place = { 0 };
	const char *problem = NULL;
	unsigned number = 0;
	char *text = NULL;

	scenario->path = path;
	for (size_t size = 0; !problem && getline(&text, &size, file) >= 0;)
		problem = add_line(scenario, text, ++number, &place);
	if (!problem && (!place.booted || place.in_loop))
		problem = place.booted ? "`end` is missing" : "`boot` is missing";
	free(text);
	fclose(file);
	if (problem) {
		scenario_free(scenario);
		return error_set(error, -EINVAL, "%s:%u: %s", path, number, problem);
	}
	*loaded = scenario;
	return 0;
}

void scenario_free(struct scenario *scenario)
{
	if (!scenario)
		return;
	FOR_EACH(line, scenario->lines) {
		free(line->text);
		free(line->split);
	}
	free(scenario->lines.items);
	free(scenario);
}

void scenario_run(const struct scenario *scenario, struct sim *sim)
{
	struct player player = { .scenario = scenario, .sim = sim };

	cluster_plan_init(&player.plan);
	while (player.next_line < scenario->lines.count) {
		const struct line *line = &scenario->lines.items[player.next_line++];
		struct statement statement;
		const char *problem = read_statement(&player, line, &statement);

		if (problem)
			script_fail(&player, line, problem);
		if (!statement.verb) {
			fault_apply(player.cluster, statement.fault);
			continue;
		}
		if (player.cluster)
			note("scenario", "%s", line->text);
		statement.verb->run(&player, &statement);
	}
	cluster_settle(player.cluster);
	cluster_destroy(player.cluster);
	free(player.aliases.items);
	free(player.standing.items);
}
