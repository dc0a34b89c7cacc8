/* What a scenario can assert. A condition on several nodes is on all of them, unless it says any.
 */
#include <ctype.h>

#include "osd/daemon.h"
#include "osd/recovery/master.h"
#include "qa/sim/cluster/maps.h"
#include "qa/sim/cluster/operator.h"
#include "qa/sim/cluster/script.h"
#include "qa/sim/cluster/survey.h"
#include "qa/sim/cluster/workload.h"

#define ANSWER_LIMIT_NS MILLISECONDS(500)

static node_set only_osds(struct player *player, const struct statement *statement)
{
	if (statement->fault.nodes & ~player->cluster->of_kind[NODE_OSD])
		script_fail(player, statement->line, "this is for OSDs only");
	return statement->fault.nodes;
}

/* Of the statement's OSDs, those that the newest map shows up, and dead. */
struct standing {
	node_set all, up, dead;
};

static struct standing standing_of(struct player *player, const struct statement *statement)
{
	struct standing standing = { .all = only_osds(player, statement) };

	FOR_EACH_NODE(node, player->cluster, standing.all) {
		const osd_info_t *info = osdmap_osd(newest_map(player->cluster), node->id);

		standing.up |= info && info->up ? node_bit(node) : 0;
		standing.dead |= info && osd_is_dead(info) ? node_bit(node) : 0;
	}
	return standing;
}

static bool is_up(struct player *player, const struct statement *statement)
{
	return standing_of(player, statement).up == statement->fault.nodes;
}

static bool is_down(struct player *player, const struct statement *statement)
{
	return !standing_of(player, statement).up;
}

static bool is_dead(struct player *player, const struct statement *statement)
{
	return standing_of(player, statement).dead == statement->fault.nodes;
}

static bool is_up_or_dead(struct player *player, const struct statement *statement)
{
	struct standing standing = standing_of(player, statement);

	return (standing.up | standing.dead) == standing.all;
}

static bool is_running(struct player *player, const struct statement *statement)
{
	FOR_EACH_NODE(node, player->cluster, statement->fault.nodes) {
		if (!node->process)
			return false;
	}
	return true;
}

static bool is_answered(struct player *player, const struct statement *statement)
{
	return !workload_longest_wait(player->cluster, statement->fault.nodes);
}

static bool stalls_under(struct player *player, const struct statement *statement)
{
	return workload_longest_wait(player->cluster, statement->fault.nodes) <
	       (uint64_t)statement->fault.amount;
}

static bool is_clean(struct player *player, const struct statement *statement UNUSED)
{
	return survey_is_clean(player->cluster, NULL);
}

static bool has_any_pg(struct player *player, const struct statement *statement)
{
	static const char *const names[] = {
#define X(name, text) text,
		PG_STATES(X)
#undef X
	};
	node_set osds = only_osds(player, statement);
	uint32_t states = 0;

	FOR_EACH_NODE(osd, player->cluster, osds)
		states |= survey_states(osd);
	for (size_t bit = 0; bit < ARRAY_SIZE(names); bit++) {
		if (strcmp(names[bit], statement->words[0]) == 0)
			return states >> bit & 1;
	}
	script_fail(player, statement->line, "a PG has no such state");
}

static bool is_under(struct player *player, const struct statement *statement,
		     uint64_t (*measure)(const struct node *osd))
{
	node_set osds = only_osds(player, statement);

	FOR_EACH_NODE(osd, player->cluster, osds) {
		if (measure(osd) >= (uint64_t)statement->fault.amount)
			return false;
	}
	return true;
}

static bool logs_under(struct player *player, const struct statement *statement)
{
	return is_under(player, statement, survey_longest_log);
}

static bool dups_under(struct player *player, const struct statement *statement)
{
	return is_under(player, statement, survey_most_dups);
}

static uint64_t offered_percent(const struct node *osd)
{
	return osd->process
		       ? (uint64_t)(osd->osd->service.node_manager->capacity.offered_part * 100)
		       : 0;
}

static bool offers_under(struct player *player, const struct statement *statement)
{
	return is_under(player, statement, offered_percent);
}

static bool maps_under(struct player *player, const struct statement *statement)
{
	const struct node *leader = leading_monitor(player->cluster);

	return leader &&
	       monitor_map(leader->monitor)->epoch - monitor_oldest_epoch(leader->monitor) + 1 <
		       statement->fault.amount;
}

static bool has_same_map(struct player *player, const struct statement *statement UNUSED)
{
	return newest_map(player->cluster)->epoch == player->marked_epoch;
}

uint64_t leading_term(struct cluster *cluster)
{
	const struct node *leader = leading_monitor(cluster);

	return leader ? monitor_raft(leader->monitor)->log.ballot.term : 0;
}

static bool has_same_leader(struct player *player, const struct statement *statement UNUSED)
{
	return player->marked_term && leading_term(player->cluster) == player->marked_term;
}

static bool status_answers(struct player *player, const struct statement *statement UNUSED)
{
	json_t *status = operator_ask(player->cluster, "status", ANSWER_LIMIT_NS);
	bool answered = status;

	json_decref(status);
	return answered;
}

static bool has_refusals(struct player *player, const struct statement *statement)
{
	return player->cluster->refusals == (uint64_t)statement->fault.amount;
}

static bool has_repaired(struct player *player, const struct statement *statement)
{
	json_t *status = operator_ask(player->cluster, "status", ANSWER_LIMIT_NS);
	json_int_t repaired = json_integer_value(
		json_object_get(json_object_get(status, "pgmap"), "num_repaired"));

	json_decref(status);
	return repaired == statement->fault.amount;
}

static bool mentions(const char *text, const char *name)
{
	for (const char *at = text; (at = strstr(at, name)); at++) {
		if (!isdigit(at[strlen(name)]))
			return true;
	}
	return false;
}

/* The text of a health check, for free(); or NULL if it is not raised. */
static char *health_check(struct player *player, const char *name)
{
	json_t *health = operator_ask(player->cluster, "health", ANSWER_LIMIT_NS);
	char *text = json_dumps(json_object_get(json_object_get(health, "checks"), name), 0);

	json_decref(health);
	return text;
}

static bool health_names(struct player *player, const struct statement *statement)
{
	char *text = health_check(player, statement->words[0]);
	bool named = text;

	FOR_EACH_NODE(node, player->cluster, statement->fault.nodes)
		named = named && mentions(text, node->name);
	free(text);
	return named;
}

static bool health_says(struct player *player, const struct statement *statement)
{
	char *text = health_check(player, statement->words[0]);
	bool said = text;

	for (unsigned i = 1; i < statement->word_count; i++)
		said = said && mentions(text, statement->words[i]);
	free(text);
	return said;
}

static bool is_blocked_by(struct player *player, const struct statement *statement)
{
	json_t *query = operator_ask_pg(
		player->cluster, workload_object(player->cluster, statement->object)->pg_seed,
		json_pack("{ss}", "prefix", "query"), ANSWER_LIMIT_NS);
	node_set blockers = 0;
	json_t *osd;
	size_t i;

	json_array_foreach(json_object_get(query, "blocked_by"), i, osd)
		blockers |= node_bit(osd_node(player->cluster, (osd_id_t)json_integer_value(osd)));
	json_decref(query);
	return blockers == only_osds(player, statement);
}

const struct condition conditions[] = {
	{ "up", "N", is_up, false },
	{ "down", "N", is_down, false },
	{ "dead", "N", is_dead, false },
	{ "up_or_dead", "N", is_up_or_dead, false },
	{ "running", "N", is_running, false },
	{ "answered", "N", is_answered, false },
	{ "stalls_under", "NT", stalls_under, false },
	{ "clean", "", is_clean, false },
	{ "any_pg", "NW", has_any_pg, false },
	{ "logs_under", "N#", logs_under, false },
	{ "dups_under", "N#", dups_under, false },
	{ "offers_under", "N#", offers_under, false },
	{ "maps_under", "#", maps_under, false },
	{ "same_map", "", has_same_map, false },
	{ "same_leader", "", has_same_leader, false },
	{ "refusals", "#", has_refusals, false },
	{ "repaired", "#", has_repaired, true },
	{ "status_answers", "", status_answers, true },
	{ "health_names", "NW", health_names, true },
	{ "health_says", "W*", health_says, true },
	{ "blocked_by", "ON", is_blocked_by, true },
	{ 0 },
};
