#include "qa/sim/cluster/snapshots.h"

#include "client/client.h"
#include "osd/ops/pg.h"
#include "qa/sim/cluster/maps.h"
#include "qa/sim/cluster/operator.h"
#include "qa/sim/cluster/survey.h"
#include "qa/sim/cluster/workload.h"

static const pool_snaps_t *known_to(const struct node *client)
{
	static const pool_snaps_t none;
	const osdmap_t *map = mon_client_map(client_monitor(client->client));
	const pool_info_t *pool = map ? osdmap_pool(map, POOL_ID) : NULL;

	return pool ? &pool->snaps : &none;
}

static void take(struct snapshots *snapshots)
{
	struct cluster *cluster = snapshots->cluster;
	unsigned id = ++snapshots->taken;

	if (!snapshots->pool_wide) {
		operator_order(cluster,
			       json_pack("{ss ss}", "prefix", "osd pool selfmanaged-snap create",
					 "pool", POOL_NAME));
		return;
	}
	workload_begin_snapshot(cluster, id);
	operator_order(cluster, json_pack("{ss ss so}", "prefix", "osd pool mksnap", "pool",
					  POOL_NAME, "snap", json_sprintf("s%u", id)));
}

static void order_removal(struct snapshots *snapshots, const snapshot_t *snapshot)
{
	snapshots->doomed[snapshot->id] = true;
	operator_order(snapshots->cluster,
		       snapshots->pool_wide
			       ? json_pack("{ss ss ss%}", "prefix", "osd pool rmsnap", "pool",
					   POOL_NAME, "snap", snapshot->name.data,
					   (size_t)snapshot->name.length)
			       : json_pack("{ss ss si}", "prefix", "osd pool selfmanaged-snap rm",
					   "pool", POOL_NAME, "snapid", (int)snapshot->id));
}

/*
 * Self-managed ones go oldest first. Otherwise what a writer that is behind does to a live one
 * would depend on how far trimming has come.
 */
static void act(struct sim_event *event)
{
	struct snapshots *snapshots = container_of(event, struct snapshots, next);
	struct sim *sim = snapshots->cluster->sim;
	snapshot_list_t live = known_to(snapshots->cluster->operator_node)->live;

	if (live.count && sim_chance(sim, 35)) {
		const snapshot_t *victim =
			&live.items[snapshots->pool_wide ? sim_below(sim, live.count) : 0];

		if (!snapshots->doomed[victim->id] && !snapshots->open_rollbacks[victim->id])
			order_removal(snapshots, victim);
	} else if (snapshots->taken < MODEL_SNAPS) {
		take(snapshots);
	}
	sim_schedule(sim, event, sim_below(sim, snapshots->pause_ns));
}

void snapshots_begin(struct cluster *cluster, bool pool_wide, uint64_t run_ns)
{
	struct snapshots *snapshots = &cluster->snapshots;

	*snapshots = (struct snapshots){ .cluster = cluster,
					 .pool_wide = pool_wide,
					 .pause_ns = run_ns / MODEL_SNAPS,
					 .next.fire = act };
	sim_schedule(cluster->sim, &snapshots->next, sim_below(cluster->sim, snapshots->pause_ns));
}

void snapshots_stop(struct cluster *cluster)
{
	sim_unschedule(cluster->sim, &cluster->snapshots.next);
}

void snapshots_vary(struct node *client, struct model_request *request)
{
	struct sim *sim = client->cluster->sim;
	uint64_t seq = known_to(client)->seq;
	unsigned id = seq ? sim_between(sim, 1, seq) : 0;

	if (!id)
		return;
	if (!model_writes(request)) {
		request->read_at = sim_chance(sim, 50) ? id : 0;
	} else if (!client->cluster->snapshots.doomed[id] && sim_chance(sim, 12)) {
		*request = (struct model_request){
			.count = 1, .items = { { .code = STEP_ROLLBACK, .first = id } }
		};
		client->cluster->snapshots.open_rollbacks[id]++;
	}
}

snap_context_t snapshots_context(struct node *client, struct model_request *request,
				 struct arena *arena)
{
	struct sim *sim = client->cluster->sim;
	const pool_snaps_t *snaps = known_to(client);
	snap_context_t context = { .read_at = request->read_at };

	request->pool_wide = client->cluster->snapshots.pool_wide;
	if (!request->pool_wide && !model_writes(request))
		return context;
	request->seq = snaps->seq;
	if (request->pool_wide || !snaps->seq)
		return context;
	if (sim_chance(sim, 20))
		request->seq = sim_below(sim, snaps->seq);
	context.seq = request->seq;
	context.snaps.items = must(arena_alloc(arena, MODEL_SNAPS * sizeof(uint64_t)));
	for (uint64_t id = context.seq; id; id--)
		if (snaps_find(snaps, id) || sim_chance(sim, 30))
			context.snaps.items[context.snaps.count++] = id;
	return context;
}

bool snapshots_note_answer(struct cluster *cluster, const struct model_request *request, int result)
{
	if (request->items->code == STEP_ROLLBACK)
		cluster->snapshots.open_rollbacks[request->items->first]--;
	return result != -ENOENT || !cluster->snapshots.doomed[request->read_at];
}

void snapshots_read_all(struct cluster *cluster)
{
	struct model_request request = request_read_all();

	FOR_EACH(snapshot, known_to(cluster->operator_node)->live) {
		request.read_at = snapshot->id;
		for (unsigned i = 0; i < cluster->plan.objects; i++)
			workload_send(cluster->operator_node, workload_object(cluster, i), request);
	}
}

bool snapshots_are_trimmed(struct cluster *cluster, struct error *why)
{
	uint64_t removed = snaps_removed(&osdmap_pool(newest_map(cluster), POOL_ID)->snaps);

	for (uint32_t seed = 0; seed < cluster->plan.pgs; seed++) {
		struct osd_set acting = mapping_in(newest_map(cluster), seed).acting;
		const struct pg *pg =
			acting.count ? survey_pg(osd_node(cluster, acting.items[0]), seed) : NULL;

		if (pg && pg->trim.done == removed)
			continue;
		if (why)
			error_set(why, 0, "pg " PG_FORMAT " is not trimmed", POOL_ID, seed);
		return false;
	}
	return survey_is_at_rest(cluster, why);
}

void snapshots_remove_all(struct cluster *cluster, uint64_t limit_ns)
{
	FOR_EACH(snapshot, known_to(cluster->operator_node)->live)
		order_removal(&cluster->snapshots, snapshot);
	operator_await(cluster);
	survey_await(cluster, snapshots_are_trimmed, limit_ns);
}
