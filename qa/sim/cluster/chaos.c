/*
 * Each run leaves out a random part of the episodes, so that the rest meet each other more often.
 * An episode begins after a pause, or from an ambush: just as some node reaches an awkward moment.
 */
#include "qa/sim/cluster/chaos.h"

#include "qa/sim/cluster/coordination.h"
#include "qa/sim/cluster/episodes.h"
#include "qa/sim/cluster/settle.h"
#include "qa/sim/cluster/survey.h"
#include "qa/sim/cluster/watcher.h"
#include "qa/sim/cluster/workload.h"

#define PICK(sim, ...)       \
	((const uint64_t[]){ \
		__VA_ARGS__ })[sim_below(sim, ARRAY_SIZE(((uint64_t[]){ __VA_ARGS__ })))]

enum {
	BURSTS_PER_RUN = 110,
	SNAPSHOTS_PERCENT = 50,
	TLS_PERCENT = 1,
	RECKLESS_PERCENT = 8,
	SPLIT_PERCENT = 25,
	DECAY_PERCENT = 30,
	SCRUB_PERCENT = 20, /* of the other runs */
	CROWDED_PERCENT = 2,
	CROWDED_OBJECTS = 800 /* several pages of a backfill or a removal */
};

enum moment {
	ANY_TIME,
	PEERING,
	ACTIVATING,
	RECOVERING,
	BACKFILLING,
	ELECTING,
	ANSWERED,
	MOMENTS
};

struct chaos {
	struct stage stage;
	uint64_t chosen; /* a bit for each episode */
	unsigned episodes_left;
	struct sim_event next;
	enum moment awaited;
	struct node *victim; /* of an ambush */
	uint64_t writes_answered;
	bool over;
};

static void draw_world(struct sim *sim)
{
	struct sim_tuning *tuning = sim_tuning(sim);

	tuning->turn_ns = MICROSECONDS(PICK(sim, 10, 50, 300));
	tuning->network_ns = MICROSECONDS(PICK(sim, 50, 200, 1000));
	tuning->disk_ns = MICROSECONDS(PICK(sim, 100, 500, 3000));
	tuning->work_ns = MICROSECONDS(PICK(sim, 200, 1000, 3000));
	tuning->straggler_percent = PICK(sim, 0, 1, 5);
	tuning->short_transfer_percent = PICK(sim, 0, 0, 2, 15);
	tuning->cache_miss_percent = PICK(sim, 0, 20, 90);
	tuning->socket_buffer_bytes = KIB(PICK(sim, 8, 64, 1024));
}

static void draw_options(struct sim *sim, struct options *options)
{
	uint64_t lease_ns = MILLISECONDS(PICK(sim, 400, 1000, 1000));

	options->read_lease_interval = lease_ns;
	options->osd_heartbeat_grace = lease_ns * PICK(sim, 50, 75, 175, 175) / 100;
	options->osd_disk_timeout = lease_ns * PICK(sim, 2, 30);
	options->mon_election_timeout = MILLISECONDS(PICK(sim, 500, 1000));
	options->mon_osd_report_timeout = SECONDS(PICK(sim, 3, 10));
	options->mon_osd_boot_backoff_max = SECONDS(PICK(sim, 0, 1, 3));
	options->mon_osd_down_out_interval = lease_ns * PICK(sim, 0, 0, 1);
	options->mon_min_osdmap_epochs = PICK(sim, 1, 3, 10, 500);
	options->mon_tree_fanout = PICK(sim, 2, 2, 3, 16);
	options->osd_min_pg_log_entries = PICK(sim, 1, 3, 10, 250);
	options->osd_max_pg_log_entries = options->osd_min_pg_log_entries * PICK(sim, 1, 3, 30);
	options->osd_backfill_scan_max = PICK(sim, 4, 8, 256);
	options->osd_async_recovery_min_cost = PICK(sim, 1, 3, 100);
	options->osd_recovery_disk_ops = PICK(sim, 0, 0, 300);
	options->osd_recovery_client_latency = MILLISECONDS(PICK(sim, 1, 10));
	options->osd_recovery_source_timeout = MILLISECONDS(PICK(sim, 5, 1000));
	options->mon_container_term = MILLISECONDS(PICK(sim, 10, 1000));
	options->osd_recovery_max_chunk = KIB(PICK(sim, 4, 16, 1024));
	options->osd_journal_size = KIB(PICK(sim, 128, 256, 1024));
	options->ms_eager_limit = KIB(PICK(sim, 8, 8, 1024));
	options->osd_memory_target = MIB(PICK(sim, 1, 1, 64));
	if (sim_chance(sim, 30))
		INVARIANT(options_set(options, "ms_mode", "crc", NULL) == 0);
}

static void draw_plan(struct sim *sim, struct cluster_plan *plan)
{
	cluster_plan_init(plan);
	plan->mons = PICK(sim, 1, 1, 1, 3, 3, 3, 3, 5);
	plan->osds = PICK(sim, 3, 3, 4, 4, 5, 6);
	plan->osds_per_machine = plan->osds % 2 == 0 && sim_chance(sim, 40) ? 2 : 1;
	plan->mons_beside_osds = sim_chance(sim, 50);
	plan->clients = sim_between(sim, 2, 4);
	plan->tls = sim_chance(sim, TLS_PERCENT);
	plan->pgs = PICK(sim, 1, 2, 3, 4, 6);
	plan->size = PICK(sim, 1, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 4);
	plan->size = MIN(plan->size, plan->osds / plan->osds_per_machine);
	plan->min_size =
		sim_chance(sim, 60) ? plan->size - plan->size / 2 : sim_between(sim, 1, plan->size);
	plan->confirm_reads = sim_chance(sim, 15);
	plan->objects = PICK(sim, 3, 6, 12, 24);
	if (sim_chance(sim, CROWDED_PERCENT)) {
		plan->pgs = 1;
		plan->objects = CROWDED_OBJECTS;
		plan->cell_bytes = 10;
	}
	if (sim_chance(sim, SPLIT_PERCENT)) {
		plan->pgs += sim_between(sim, 1, 3);
		plan->first_pgs = sim_between(sim, 1, (plan->pgs + 1) / 2);
	}
	draw_options(sim, &plan->options);
}

static const struct episode *pick_episode(struct chaos *chaos, const struct node *victim)
{
	const struct episode *picked = NULL;
	unsigned total = 0;

	for (unsigned i = 0; i < episode_count; i++) {
		if (!(chaos->chosen >> i & 1) || !(episodes[i].victims >> victim->kind & 1))
			continue;
		total += episodes[i].weight;
		if (sim_below(chaos->stage.sim, total) < episodes[i].weight)
			picked = &episodes[i];
	}
	return picked;
}

static struct node *pick_victim(struct chaos *chaos)
{
	struct cluster *cluster = chaos->stage.cluster;
	unsigned lot = sim_below(cluster->sim, 100);

	if (lot < 10 && leading_monitor(cluster))
		return leading_monitor(cluster);
	return stage_pick(&chaos->stage, cluster->of_kind[lot < 17   ? NODE_MON
							  : lot < 27 ? NODE_CLIENT
								     : NODE_OSD]);
}

static void begin_episode(struct sim_event *event)
{
	struct chaos *chaos = container_of(event, struct chaos, next);
	struct stage *stage = &chaos->stage;

	chaos->awaited = ANY_TIME;
	if (!chaos->episodes_left--) {
		chaos->over = true;
		return;
	}

	struct node *victim = chaos->victim ? chaos->victim : pick_victim(chaos);
	const struct episode *episode = pick_episode(chaos, victim);

	if (chaos->victim && victim->kind == NODE_OSD &&
	    survey_states(victim) & PG_STATE_BACKFILLING && sim_chance(stage->sim, 50))
		stage_outrun_writes(stage, victim);
	else if (stage->reckless && sim_chance(stage->sim, 35))
		stage_destroy(stage);
	else if (episode)
		episode->begin(stage, victim);
	if (sim_chance(stage->sim, 25))
		stage_split(stage);
	chaos->victim = NULL;
	if (chaos->episodes_left && sim_chance(stage->sim, 60))
		chaos->awaited = sim_between(stage->sim, PEERING, MOMENTS - 1);
	sim_schedule(stage->sim, event,
		     chaos->awaited || !chaos->episodes_left
			     ? stage->failover_ns * 3 / 2
			     : sim_below(stage->sim, stage->failover_ns));
}

static bool is_awaited(struct chaos *chaos, const struct node *node)
{
	static const uint32_t states[MOMENTS] = { [PEERING] = PG_STATE_PEERING,
						  [ACTIVATING] = PG_STATE_ACTIVATING,
						  [RECOVERING] = PG_STATE_RECOVERING,
						  [BACKFILLING] = PG_STATE_BACKFILLING };
	enum moment moment = chaos->awaited;
	uint64_t answered_before = chaos->writes_answered;

	chaos->writes_answered = watcher_writes_answered(node->cluster);
	if (moment == ANY_TIME || !node->process)
		return false;
	if (moment == ANSWERED)
		return chaos->writes_answered > answered_before;
	if (moment == ELECTING)
		return node->kind == NODE_MON &&
		       monitor_raft(node->monitor)->role == RAFT_CANDIDATE;
	return node->kind == NODE_OSD && survey_states(node) & states[moment];
}

static void lie_in_wait(void *driver, struct node *node)
{
	struct chaos *chaos = driver;
	struct sim *sim = chaos->stage.sim;

	if (!is_awaited(chaos, node) || sim_chance(sim, 50))
		return;
	chaos->awaited = ANY_TIME;
	chaos->victim = node->kind >= NODE_CLIENT || sim_chance(sim, 40)
				? stage_pick(&chaos->stage, node->cluster->of_kind[NODE_OSD])
				: node;
	sim_schedule(sim, &chaos->next,
		     sim_below(sim, sim_tuning(sim)->network_ns * PICK(sim, 0, 2, 10)));
}

/* Most objects start out with contents; those that are not hot may then never change. */
static void begin_load(struct chaos *chaos)
{
	struct stage *stage = &chaos->stage;
	struct cluster *cluster = stage->cluster;
	struct sim *sim = stage->sim;
	uint64_t run_ns = chaos->episodes_left * stage->failover_ns;
	struct habits habits = {
		.pause_ns = 2 * run_ns * cluster->plan.clients / BURSTS_PER_RUN,
		.list_percent = 3,
		.hot_objects = PICK(sim, 1, 2, 4, 8),
	};

	for (unsigned i = 0; i < cluster->plan.objects; i++) {
		struct sim_object *object = workload_object(cluster, i);

		if (sim_chance(sim, 70))
			workload_send(cluster->operator_node, object,
				      request_write_all(sim, object));
	}
	FOR_EACH_NODE(client, cluster, cluster->of_kind[NODE_CLIENT]) {
		habits.write_percent = client->id ? PICK(sim, 50, 70, 100) : 0;
		*(habits.write_percent ? &stage->writers : &stage->readers) |= node_bit(client);
		client->full_try = sim_chance(sim, 25);
		workload_set_habits(client, habits);
	}
	if (sim_chance(sim, 35))
		coordination_begin(cluster, 2 * run_ns / BURSTS_PER_RUN);
	if (sim_chance(sim, SNAPSHOTS_PERCENT))
		snapshots_begin(cluster, sim_chance(sim, 50), run_ns);
}

static void draw_scrubs(struct sim *sim, struct options *options)
{
	options->osd_scrub_interval = SECONDS(PICK(sim, 0, 1, 3));
	options->osd_deep_scrub_interval = SECONDS(PICK(sim, 1, 1, 4));
}

/* Fewer disks than there are copies, so that one copy of everything is spared. */
static void begin_decay(struct stage *stage)
{
	struct cluster *cluster = stage->cluster;
	struct fault fault = { .kind = FAULT_DECAY_DISK,
			       .amount = (int64_t)PICK(stage->sim, 5, 20, 40) };

	for (unsigned left = sim_between(stage->sim, 1, cluster->plan.size - 1); left; left--)
		fault.nodes |= node_bit(stage_pick(stage, cluster->of_kind[NODE_OSD]));
	fault_apply(cluster, fault);
}

void chaos_run(struct sim *sim)
{
	struct cluster_plan plan;

	draw_world(sim);
	draw_plan(sim, &plan);

	bool decays = plan.size > 1 && sim_chance(sim, DECAY_PERCENT);

	if (decays || sim_chance(sim, SCRUB_PERCENT))
		draw_scrubs(sim, &plan.options);

	struct cluster *cluster = cluster_create(sim, &plan);
	struct chaos chaos = {
		.stage = { .cluster = cluster,
			   .sim = sim,
			   .failover_ns = MILLISECONDS(100) +
					  MAX(plan.options.osd_heartbeat_grace,
					      plan.options.read_lease_interval * 5 / 4) },
		.next.fire = begin_episode,
	};

	TAILQ_INIT(&chaos.stage.cues);
	chaos.episodes_left = sim_between(sim, 4, 14);
	for (unsigned i = 0, percent = PICK(sim, 25, 50, 100); i < episode_count; i++)
		chaos.chosen |= (uint64_t)sim_chance(sim, percent) << i;
	chaos.stage.reckless = sim_chance(sim, RECKLESS_PERCENT);
	if (chaos.stage.reckless && plan.min_size > 1)
		chaos.stage.doomed = node_bit(stage_pick(&chaos.stage, cluster->of_kind[NODE_OSD]));
	cluster_boot(cluster, all_nodes(cluster));
	if (decays)
		begin_decay(&chaos.stage);
	begin_load(&chaos);
	cluster->after_turn = lie_in_wait;
	cluster->driver = &chaos;
	sim_schedule(sim, &chaos.next, sim_below(sim, chaos.stage.failover_ns / 4));
	while (!chaos.over)
		sim_step(sim);
	stage_clear(&chaos.stage);
	(chaos.stage.reckless ? cluster_settle_or_stick : cluster_settle)(cluster);
	if (!chaos.stage.reckless && plan.pgs == 1 && sim_chance(sim, 10)) {
		stage_misjudge_loss(&chaos.stage);
		cluster_settle(cluster);
	}
	cluster_destroy(cluster);
}
