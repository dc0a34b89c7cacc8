#include "qa/sim/cluster/settle.h"

#include "qa/sim/cluster/coordination.h"
#include "qa/sim/cluster/copies.h"
#include "qa/sim/cluster/damage.h"
#include "qa/sim/cluster/faults.h"
#include "qa/sim/cluster/maps.h"
#include "qa/sim/cluster/operator.h"
#include "qa/sim/cluster/survey.h"
#include "qa/sim/cluster/watcher.h"
#include "qa/sim/cluster/workload.h"

/* Beyond the longest back-off of a flapping OSD, and short of the patience of a client. */
#define SETTLE_LIMIT_NS SECONDS(40)

static void restart_ended(void *driver UNUSED, struct node *node)
{
	node_start(node);
}

static bool monitors_see_it_clean(struct cluster *cluster, struct error *why)
{
	json_t *status = operator_ask(cluster, "status", SETTLE_LIMIT_NS);
	json_int_t clean = json_integer_value(
		json_object_get(json_object_get(status, "pgmap"), "num_clean_pgs"));

	json_decref(status);
	error_set(why, 0, "the monitors count %lld clean PGs", clean);
	return clean == osdmap_pool(newest_map(cluster), POOL_ID)->pg_count;
}

static void end_faults(struct cluster *cluster)
{
	FOR_EACH_NODE(client, cluster, cluster->of_kind[NODE_CLIENT])
		workload_set_habits(client, (struct habits){ 0 });
	snapshots_stop(cluster);
	cluster->after_turn = restart_ended;
	damage_end_schedule(cluster);
	faults_heal(cluster);
	operator_await(cluster);
	FOR_EACH_NODE(osd, cluster, cluster->of_kind[NODE_OSD]) {
		const osd_info_t *info = osdmap_osd(newest_map(cluster), osd->id);

		if (info && !info->in)
			operator_mark(cluster, "in", osd);
	}
	operator_await(cluster);
}

static void read_every_object(struct cluster *cluster)
{
	for (unsigned i = 0; i < cluster->plan.objects; i++)
		workload_send(cluster->operator_node, workload_object(cluster, i),
			      request_read_all());
	snapshots_read_all(cluster);
}

void cluster_settle(struct cluster *cluster)
{
	end_faults(cluster);
	coordination_settle(cluster, SETTLE_LIMIT_NS);
	workload_await(cluster, SETTLE_LIMIT_NS);
	survey_await(cluster, survey_is_at_rest, SETTLE_LIMIT_NS);
	read_every_object(cluster);
	workload_await(cluster, SETTLE_LIMIT_NS);
	workload_check(cluster);
	survey_await(cluster, monitors_see_it_clean, SETTLE_LIMIT_NS);
	survey_await(cluster, snapshots_are_trimmed, SETTLE_LIMIT_NS);
	survey_await(cluster, watcher_sees_memory_released, SETTLE_LIMIT_NS);
	damage_settle(cluster);
	copies_compare(cluster);
	if (cluster->snapshots.taken) {
		snapshots_remove_all(cluster, SETTLE_LIMIT_NS);
		copies_expect_no_clones(cluster);
	}
}

void cluster_settle_or_stick(struct cluster *cluster)
{
	end_faults(cluster);
	survey_await(cluster, survey_is_clean_or_stuck, SETTLE_LIMIT_NS);
	if (survey_is_clean(cluster, NULL)) {
		cluster_settle(cluster);
		return;
	}
	read_every_object(cluster);
	sim_run_for(cluster->sim, SECONDS(2));
	workload_check(cluster);
}
