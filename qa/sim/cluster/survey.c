#include "qa/sim/cluster/survey.h"

#include "osd/daemon.h"
#include "osd/ops/status.h"
#include "osd/recovery/master.h"
#include "qa/sim/cluster/maps.h"
#include "qa/sim/cluster/timeline.h"

bool survey_includes(const struct pg *pg, uint32_t seed)
{
	return pg_id_equal(pg_ancestor((pg_id_t){ POOL_ID, seed }, pg->peering.copy.pg_count),
			   pg->peering.id);
}

struct pg *survey_pg(const struct node *osd, uint32_t seed)
{
	for (pg_id_t id = { POOL_ID, seed }; osd->process; id = pg_ancestor(id, id.seed)) {
		struct pg *pg = pg_lookup(&osd->osd->service, id);

		if (pg || !id.seed)
			return pg && survey_includes(pg, seed) ? pg : NULL;
	}
	return NULL;
}

bool survey_is_incomplete(const struct node *osd, uint32_t seed)
{
	const struct pg *pg = survey_pg(osd, seed);

	return pg && !pg->peering.copy.complete;
}

static struct pg *first_pg(const struct node *osd)
{
	return osd->process ? osd->osd->service.pgs : NULL;
}

static uint32_t state_of(struct pg *pg)
{
	if (!peering_leads(&pg->peering))
		return 0;

	pg_stat_t stat = pg_status(pg);

	free(stat.blocked_by.items);
	return stat.state;
}

uint32_t survey_states(const struct node *osd)
{
	uint32_t states = 0;

	for (struct pg *pg = first_pg(osd); pg; pg = pg->hh.next)
		states |= state_of(pg);
	return states;
}

uint64_t survey_longest_log(const struct node *osd)
{
	uint64_t longest = 0;

	for (struct pg *pg = first_pg(osd); pg; pg = pg->hh.next)
		longest = MAX(longest, pg_log_length(&pg->peering.copy.log));
	return longest;
}

uint64_t survey_most_dups(const struct node *osd)
{
	uint64_t most = 0;

	for (struct pg *pg = first_pg(osd); pg; pg = pg->hh.next)
		most = MAX(most, pg->peering.copy.dups.count);
	return most;
}

#define BECAUSE(why, ...) ((void)error_set(why, 0, __VA_ARGS__), false)

static bool is_current(const struct node *node, const osdmap_t *map)
{
	return node->process && node->osd->service.map &&
	       node->osd->service.map->epoch == map->epoch && node->osd->service.self.up_from;
}

bool survey_is_clean(struct cluster *cluster, struct error *why)
{
	const osdmap_t *map = newest_map(cluster);

	FOR_EACH_NODE(node, cluster, cluster->of_kind[NODE_OSD]) {
		if (osdmap_is_up(map, node->id) && !is_current(node, map))
			return BECAUSE(why, "%s does not serve at epoch %u", node->name,
				       map->epoch);
	}
	for (uint32_t seed = 0; seed < cluster->plan.pgs; seed++) {
		const struct pg_mapping *mapping = newest_mapping(cluster, seed);
		osd_id_t primary = osd_set_primary(&mapping->acting);
		struct pg *pg =
			primary == NO_OSD ? NULL : survey_pg(osd_node(cluster, primary), seed);

		if (!pg || !pg->peering.clean)
			return BECAUSE(why, "pg " PG_FORMAT " is not clean", POOL_ID, seed);
	}
	return true;
}

bool survey_is_clean_or_stuck(struct cluster *cluster, struct error *why)
{
	const uint32_t final =
		PG_STATE_CLEAN | PG_STATE_DOWN | PG_STATE_INCOMPLETE | PG_STATE_UNFOUND;

	FOR_EACH_NODE(node, cluster, cluster->of_kind[NODE_OSD]) {
		if (!is_current(node, newest_map(cluster)))
			return BECAUSE(why, "%s does not serve", node->name);
		for (struct pg *pg = first_pg(node); pg; pg = pg->hh.next) {
			if (peering_leads(&pg->peering) && !(state_of(pg) & final))
				return BECAUSE(why,
					       "pg " PG_FORMAT " is not clean, and gives no reason",
					       PG_ARG(pg->peering.id));
		}
	}
	return true;
}

static bool osd_is_at_rest(struct node *node, struct error *why)
{
	if (!osdmap_is_up(newest_map(node->cluster), node->id))
		return BECAUSE(why, "%s is down", node->name);

	const struct pg_service *service = &node->osd->service;

	PG_FOREACH(pg, service)
	{
		if (!osd_set_has(&pg_mapping_of(pg)->up, node->id))
			return BECAUSE(why, "%s keeps a stray of pg " PG_FORMAT, node->name,
				       PG_ARG(pg->peering.id));
	}
	if (service->request_bytes || service->unstable.bytes || service->pinned_bytes ||
	    !TAILQ_EMPTY(&service->node_manager->masters) ||
	    service->node_manager->capacity.disk.outstanding ||
	    service->node_manager->capacity.network.outstanding || !TAILQ_EMPTY(&node->osd->held))
		return BECAUSE(why, "%s still counts requests, messages or tasks", node->name);
	return true;
}

bool survey_is_at_rest(struct cluster *cluster, struct error *why)
{
	if (!survey_is_clean(cluster, why))
		return false;
	FOR_EACH_NODE(node, cluster, cluster->of_kind[NODE_OSD]) {
		if (!osd_is_at_rest(node, why))
			return false;
	}
	FOR_EACH_NODE(node, cluster, cluster->of_kind[NODE_OSD]) {
		if (survey_states(node) & (PG_STATE_LAGGY | PG_STATE_WAIT))
			return BECAUSE(why, "a PG of %s is laggy or waits", node->name);
	}
	return true;
}

void survey_await(struct cluster *cluster, bool (*holds)(struct cluster *, struct error *),
		  uint64_t limit_ns)
{
	struct error why;

	for (uint64_t waited_ns = 0; !holds(cluster, NULL); waited_ns += MILLISECONDS(10)) {
		if (waited_ns > limit_ns) {
			holds(cluster, &why);
			survey_dump(cluster);
			fail("I11", "after %" PRIu64 " s without faults, %s", limit_ns / SECONDS(1),
			     why.text);
		}
		sim_run_for(cluster->sim, MILLISECONDS(10));
	}
}

static void print_pg(FILE *out, struct pg *pg)
{
	const struct pg_copy *copy = &pg->peering.copy;
	char state[PG_STATE_TEXT_SIZE];

	fprintf(out, "pg " PG_FORMAT " %s since %u", PG_ARG(pg->peering.id),
		peering_state_name(pg->peering.state), pg->peering.intervals.same_interval_since);
	if (peering_leads(&pg->peering))
		fprintf(out, " (%s)", pg_state_format(state_of(pg), state));
	fputs(", ", out);
	print_mapping(out, pg_mapping_of(pg));
	fprintf(out,
		", log " EVERSION_FORMAT " to " EVERSION_FORMAT
		", les %u, history les %u lec %u, %u missing%s\n",
		EVERSION_ARG(copy->log.tail), EVERSION_ARG(copy->log.head),
		copy->last_epoch_started, copy->history.last_epoch_started,
		copy->history.last_epoch_clean, copy->missing.count,
		copy->complete ? "" : ", incomplete");
}

void survey_dump(struct cluster *cluster)
{
	for (uint32_t seed = 0; seed < cluster->plan.pgs; seed++) {
		FOR_EACH_NODE(node, cluster, cluster->of_kind[NODE_OSD]) {
			struct pg *pg = survey_pg(node, seed);
			FILE *out = pg ? timeline_line(node->name) : NULL;

			if (out)
				print_pg(out, pg);
		}
	}
}
