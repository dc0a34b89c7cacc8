#include "qa/sim/cluster/episodes.h"

#include "qa/sim/cluster/maps.h"
#include "qa/sim/cluster/settle.h"
#include "qa/sim/cluster/survey.h"
#include "qa/sim/cluster/watcher.h"
#include "qa/sim/cluster/workload.h"

static void cue_free(struct cue *cue)
{
	sim_unschedule(cue->stage->sim, &cue->event);
	TAILQ_REMOVE(&cue->stage->cues, cue, link);
	free(cue);
}

static void cue_due(struct sim_event *event)
{
	struct cue *cue = container_of(event, struct cue, event);

	fault_apply(cue->stage->cluster, cue->fault);
	cue_free(cue);
}

void stage_clear(struct stage *stage)
{
	struct cue *cue, *next;

	TAILQ_FOREACH_SAFE(cue, &stage->cues, link, next)
		cue_free(cue);
}

static void cue(struct stage *stage, uint64_t delay_ns, struct fault fault)
{
	struct cue *next = NEW(struct cue);

	*next = (struct cue){ .event.fire = cue_due, .stage = stage, .fault = fault };
	TAILQ_INSERT_TAIL(&stage->cues, next, link);
	sim_schedule(stage->sim, &next->event, delay_ns);
}

static void later(struct stage *stage, uint64_t delay_ns, enum fault_kind kind, node_set nodes,
		  node_set others)
{
	cue(stage, delay_ns, (struct fault){ kind, nodes, others, 0 });
}

static void now(struct stage *stage, enum fault_kind kind, node_set nodes, node_set others)
{
	fault_apply(stage->cluster, (struct fault){ kind, nodes, others, 0 });
}

struct node *stage_pick(struct stage *stage, node_set nodes)
{
	for (unsigned skip = sim_below(stage->sim, __builtin_popcount(nodes)); skip; skip--)
		nodes &= nodes - 1;
	return first_node(stage->cluster, nodes);
}

/* Long enough for the others to go on without the victim. */
static uint64_t a_long_while(struct stage *stage)
{
	return sim_between(stage->sim, stage->failover_ns, 2 * stage->failover_ns);
}

static uint64_t a_while(struct stage *stage)
{
	switch (sim_below(stage->sim, 4)) {
	case 0:
		return sim_below(stage->sim, MILLISECONDS(20));
	case 1:
		return sim_below(stage->sim, stage->failover_ns);
	default:
		return a_long_while(stage);
	}
}

static node_set osds(const struct stage *stage)
{
	return stage->cluster->of_kind[NODE_OSD];
}

static node_set mons(const struct stage *stage)
{
	return stage->cluster->of_kind[NODE_MON];
}

static node_set daemons(const struct stage *stage)
{
	return osds(stage) | mons(stage);
}

static node_set some_of(struct stage *stage, node_set nodes)
{
	return (nodes & (node_set)sim_below(stage->sim, UINT32_MAX)) |
	       node_bit(stage_pick(stage, nodes));
}

/* Everybody, the OSDs, the monitors, one daemon or a few nodes. */
static node_set far_side(struct stage *stage)
{
	switch (sim_below(stage->sim, 6)) {
	case 0:
		return all_nodes(stage->cluster);
	case 1:
		return daemons(stage);
	case 2:
		return osds(stage);
	case 3:
		return mons(stage);
	case 4:
		return node_bit(stage_pick(stage, daemons(stage)));
	default:
		return some_of(stage, all_nodes(stage->cluster));
	}
}

static void interlude(struct stage *stage, enum fault_kind kind, enum fault_kind undo,
		      node_set nodes, node_set others)
{
	now(stage, kind, nodes, others);
	later(stage, a_while(stage), undo, nodes, others);
}

static void crash(struct stage *stage, struct node *victim)
{
	if (victim->kind != NODE_CLIENT || workload_has_spare_sessions(stage->cluster))
		interlude(stage, FAULT_KILL, FAULT_START, node_bit(victim), 0);
}

static void lose_power(struct stage *stage, struct node *victim)
{
	interlude(stage, FAULT_POWER_OFF, FAULT_START,
		  with_neighbours(stage->cluster, node_bit(victim)), 0);
}

/* What a restart replayed, and showed, must survive the loss of what was never synced. */
static void crash_then_lose_power(struct stage *stage, struct node *victim)
{
	node_set machine = with_neighbours(stage->cluster, node_bit(victim));
	uint64_t off_ns = sim_below(stage->sim, MILLISECONDS(100));

	now(stage, FAULT_KILL, node_bit(victim), 0);
	now(stage, FAULT_START, node_bit(victim), 0);
	later(stage, off_ns, FAULT_POWER_OFF, machine, 0);
	later(stage, off_ns + a_while(stage), FAULT_START, machine, 0);
}

static void blackout(struct stage *stage, struct node *victim UNUSED)
{
	node_set dark = with_neighbours(stage->cluster,
					sim_chance(stage->sim, 50) ? osds(stage) : daemons(stage));

	now(stage, FAULT_POWER_OFF, dark, 0);
	FOR_EACH_NODE(node, stage->cluster, dark)
		later(stage, a_while(stage) / 2, FAULT_START, node_bit(node), 0);
}

static void planned_stop(struct stage *stage, struct node *victim)
{
	interlude(stage, FAULT_STOP, FAULT_START, node_bit(victim), 0);
}

static void stall(struct stage *stage, struct node *victim)
{
	if (stage->cluster->plan.confirm_reads && sim_chance(stage->sim, 60))
		interlude(stage, FAULT_FREEZE, FAULT_THAW, node_bit(victim), 0);
	else
		interlude(stage, FAULT_PAUSE, FAULT_RESUME, node_bit(victim), 0);
}

static void partition(struct stage *stage, struct node *victim)
{
	node_set all = all_nodes(stage->cluster);
	node_set side = with_neighbours(stage->cluster, some_of(stage, all) | node_bit(victim));

	if (side != all)
		interlude(stage, FAULT_CUT, FAULT_MEND, side, all & ~side);
}

static void spoil_links(struct stage *stage, struct node *victim)
{
	static const enum fault_kind kinds[] = {
		FAULT_CUT,	   FAULT_CUT,	 FAULT_CUT_ONE_WAY,
		FAULT_CUT_ONE_WAY, FAULT_REFUSE, FAULT_SMALL_ONLY
	};
	enum fault_kind kind = kinds[sim_below(stage->sim, ARRAY_SIZE(kinds))];
	node_set far = far_side(stage);

	if (sim_chance(stage->sim, 50))
		interlude(stage, kind, FAULT_MEND, node_bit(victim), far);
	else
		interlude(stage, kind, FAULT_MEND, far, node_bit(victim));
}

static void hold_lane(struct stage *stage, struct node *victim)
{
	node_set ends[] = { node_bit(victim), some_of(stage, osds(stage)) };
	bool inward = sim_chance(stage->sim, 50);

	interlude(stage, FAULT_HOLD_CONTROL + sim_below(stage->sim, LANES), FAULT_MEND,
		  ends[inward], ends[!inward]);
}

static void delay_links(struct stage *stage, struct node *victim)
{
	node_set ends[] = { node_bit(victim), far_side(stage) };
	bool inward = sim_chance(stage->sim, 50);

	fault_apply(stage->cluster, (struct fault){ FAULT_DELAY, ends[inward], ends[!inward],
						    (int64_t)a_while(stage) / 4 });
	later(stage, a_while(stage), FAULT_MEND, ends[0], ends[1]);
}

static void reset_links(struct stage *stage, struct node *victim)
{
	node_set far = far_side(stage);

	now(stage, FAULT_RESET, node_bit(victim), far);
	for (unsigned more = sim_below(stage->sim, 5); more; more--)
		later(stage, sim_below(stage->sim, MILLISECONDS(30)), FAULT_RESET, node_bit(victim),
		      far);
}

/* A primary and its readers, who keep the old map, are parted from the rest and go on reading. */
static void depose(struct stage *stage, struct node *victim)
{
	node_set island = with_neighbours(stage->cluster, node_bit(victim)) | stage->readers;
	node_set rest = all_nodes(stage->cluster) & ~island;
	uint64_t duration_ns = a_long_while(stage);

	now(stage, FAULT_CUT, island, rest);
	switch (sim_below(stage->sim, 4)) {
	case 0:
		now(stage, FAULT_REFUSE, rest, node_bit(victim));
		break;
	case 1:
		now(stage, FAULT_MARK_DOWN, node_bit(victim), 0);
		break;
	case 2:
		now(stage, stage->cluster->plan.confirm_reads ? FAULT_FREEZE : FAULT_PAUSE,
		    node_bit(victim), 0);
		later(stage, duration_ns * 9 / 10, FAULT_THAW, node_bit(victim), 0);
		break;
	default:
		break;
	}
	later(stage, duration_ns, FAULT_MEND, island, rest);
}

/* From now on a primary commits writes that no replica gets. Returns the members of such a PG. */
static node_set write_alone(struct stage *stage, struct node *victim)
{
	node_set members = 0;

	now(stage, FAULT_CUT_ONE_WAY, node_bit(victim), osds(stage));
	for (uint32_t seed = 0; seed < stage->cluster->plan.pgs; seed++) {
		const struct osd_set *acting = &newest_mapping(stage->cluster, seed)->acting;

		if (osd_set_primary(acting) == victim->id) {
			workload_provoke(stage->cluster, seed);
			members = nodes_of(acting);
		}
	}
	return members;
}

/* Returns when the victim dies, with its writes. */
static uint64_t strand_writes(struct stage *stage, struct node *victim, uint64_t absence_ns)
{
	node_set peers = osds(stage) & ~node_bit(victim);
	uint64_t death_ns = sim_between(stage->sim, MILLISECONDS(2), MILLISECONDS(30));

	write_alone(stage, victim);
	later(stage, death_ns, FAULT_KILL, node_bit(victim), 0);
	later(stage, death_ns, FAULT_RESET, node_bit(victim), peers);
	later(stage, death_ns, FAULT_MEND, node_bit(victim), peers);
	later(stage, death_ns + absence_ns, FAULT_START, node_bit(victim), 0);
	return death_ns;
}

static void diverge(struct stage *stage, struct node *victim)
{
	strand_writes(stage, victim, a_while(stage));
}

/* As nobody sends them again or writes after them, the stranded writes stay the newest. */
static void abandon_writes(struct stage *stage, struct node *victim)
{
	if (!workload_has_spare_sessions(stage->cluster))
		return;

	uint64_t absence_ns = a_long_while(stage);
	uint64_t death_ns = strand_writes(stage, victim, absence_ns);

	later(stage, death_ns - 1, FAULT_KILL, stage->writers, 0);
	later(stage, death_ns + absence_ns + MILLISECONDS(100), FAULT_START, stage->writers, 0);
}

void stage_outrun_writes(struct stage *stage, struct node *victim)
{
	struct cluster *cluster = stage->cluster;
	struct node *writer = stage_pick(stage, stage->writers);
	uint64_t death_ns = sim_between(stage->sim, 10, 100) * sim_tuning(stage->sim)->disk_ns;

	if (!writer->process || !workload_has_spare_sessions(cluster))
		return;
	now(stage, FAULT_HOLD_DATA, node_bit(victim), osds(stage));
	for (unsigned count = 8; count; count--)
		workload_send(
			writer,
			workload_object(cluster, sim_below(stage->sim, cluster->plan.objects)),
			(struct model_request){ .count = 1, .items = { { .code = STEP_REMOVE } } });
	later(stage, death_ns, FAULT_KILL, node_bit(victim) | node_bit(writer), 0);
	later(stage, death_ns, FAULT_RESET, node_bit(victim), osds(stage));
	later(stage, death_ns, FAULT_MEND, node_bit(victim), osds(stage));
	later(stage, death_ns + a_long_while(stage), FAULT_START,
	      node_bit(victim) | node_bit(writer), 0);
}

static void set_pool(struct stage *stage, uint64_t delay_ns, enum fault_kind kind, uint64_t value)
{
	if (!stage->doomed)
		cue(stage, delay_ns, (struct fault){ .kind = kind, .amount = (int64_t)value });
}

/*
 * A new interval tells all replicas but one of writes whose data they never got. Before it can
 * serve, that one is left to go on alone, and the others must later take the entries back.
 */
static void half_activate(struct stage *stage, struct node *victim)
{
	uint64_t step_ns = MILLISECONDS(10) + 10 * sim_tuning(stage->sim)->disk_ns;
	uint64_t absence_ns = a_long_while(stage);
	node_set members = write_alone(stage, victim);

	later(stage, 2 * step_ns, FAULT_MEND, node_bit(victim), osds(stage));
	if (__builtin_popcount(members) < 3)
		return;

	node_set last = node_bit(stage_pick(stage, members & ~node_bit(victim)));
	node_set machine = with_neighbours(stage->cluster, last);

	set_pool(stage, step_ns / 2, FAULT_SET_SIZE, 3);
	set_pool(stage, step_ns / 2, FAULT_SET_MIN_SIZE, 2);
	set_pool(stage, step_ns / 2, FAULT_SET_MIN_SIZE, 1);
	later(stage, step_ns, FAULT_HANG_DISK, last, 0);
	later(stage, 4 * step_ns, FAULT_KILL, members, 0);
	later(stage, 4 * step_ns, FAULT_POWER_OFF, machine, 0);
	later(stage, 4 * step_ns, FAULT_START, machine, 0);
	later(stage, 4 * step_ns + absence_ns, FAULT_START, members, 0);
}

static void bend_clock(struct stage *stage, struct node *victim)
{
	int64_t hours = (int64_t)sim_below(stage->sim, 100) - 50;

	fault_apply(stage->cluster, (struct fault){ FAULT_CLOCK_RATE, node_bit(victim), 0,
						    sim_chance(stage->sim, 50) ? 900 : 1100 });
	fault_apply(stage->cluster, (struct fault){ FAULT_JUMP_CLOCK, node_bit(victim), 0,
						    hours * (int64_t)SECONDS(3600) });
}

static void spoil_disk(struct stage *stage, struct node *victim)
{
	static const enum fault_kind kinds[] = { FAULT_HANG_DISK, FAULT_HANG_DISK, FAULT_SLOW_DISK,
						 FAULT_SLOW_DISK, FAULT_FAIL_DISK };
	enum fault_kind kind = kinds[sim_below(stage->sim, ARRAY_SIZE(kinds))];
	uint64_t duration_ns = a_while(stage);

	fault_apply(stage->cluster,
		    (struct fault){ kind, node_bit(victim), 0,
				    (int64_t)sim_below(stage->sim, MILLISECONDS(50)) });
	if (sim_chance(stage->sim, 30))
		later(stage, duration_ns / 2, FAULT_KILL, node_bit(victim), 0);
	later(stage, duration_ns, FAULT_MEND_DISK, node_bit(victim), 0);
	later(stage, duration_ns, FAULT_START, node_bit(victim), 0);
}

/* Another program takes the file system, or all but a little. It may be full at a restart too. */
static void fill_disk(struct stage *stage, struct node *victim)
{
	node_set victims = sim_chance(stage->sim, 30) ? osds(stage) : node_bit(victim);
	uint64_t duration_ns = SECONDS(1) + a_long_while(stage);

	fault_apply(stage->cluster,
		    (struct fault){ sim_chance(stage->sim, 70) ? FAULT_FILL_DISK : FAULT_LEAVE_FREE,
				    victims, 0, (int64_t)sim_below(stage->sim, 512) });
	if (sim_chance(stage->sim, 20))
		now(stage, FAULT_EXHAUST_DISK, node_bit(victim), 0);
	later(stage, duration_ns, FAULT_MEND_DISK, victims, 0);
	later(stage, duration_ns, FAULT_START, node_bit(victim), 0);
}

/* The successor sees what the flush dropped, and must not count on it once the power fails. */
static void fail_flush(struct stage *stage, struct node *victim)
{
	node_set machine = with_neighbours(stage->cluster, node_bit(victim));
	uint64_t start_ns = a_while(stage),
		 off_ns = start_ns + MILLISECONDS(100) + a_while(stage) / 8;

	now(stage, FAULT_FAIL_FLUSH, node_bit(victim), 0);
	later(stage, start_ns, FAULT_START, node_bit(victim), 0);
	/* So that its first checkpoint, which would make all durable, takes a while. */
	cue(stage, start_ns + 1,
	    (struct fault){ FAULT_SLOW_DISK, node_bit(victim), 0, MILLISECONDS(40) });
	later(stage, off_ns, FAULT_POWER_OFF, machine, 0);
	later(stage, off_ns + 1, FAULT_START, machine, 0);
}

static void wipe(struct stage *stage, struct node *victim)
{
	if (stage->reckless || watcher_can_spare_a_store(stage->cluster))
		interlude(stage, FAULT_WIPE, FAULT_START, node_bit(victim), 0);
}

void stage_destroy(struct stage *stage)
{
	if (stage->doomed && sim_chance(stage->sim, 40))
		now(stage, FAULT_MARK_LOST, stage->doomed, 0);
	else
		wipe(stage, stage_pick(stage, osds(stage)));
}

static void lose_renewals(struct stage *stage, struct node *victim)
{
	for (unsigned count = sim_between(stage->sim, 1, 20); count; count--)
		later(stage, count * stage->failover_ns / 20, FAULT_LOSE_RENEWAL, node_bit(victim),
		      osds(stage));
}

static void mark_down(struct stage *stage, struct node *victim)
{
	now(stage, FAULT_MARK_DOWN, node_bit(victim), 0);
}

static void mark_out(struct stage *stage, struct node *victim)
{
	interlude(stage, FAULT_MARK_OUT, FAULT_MARK_IN, node_bit(victim), 0);
}

static void resize(struct stage *stage, struct node *victim UNUSED)
{
	const struct cluster_plan *plan = &stage->cluster->plan;
	uint64_t size = sim_between(stage->sim, 1, MIN(4, plan->osds / plan->osds_per_machine));

	set_pool(stage, 0, FAULT_SET_SIZE, size);
	set_pool(stage, 0, FAULT_SET_MIN_SIZE, sim_between(stage->sim, 1, size));
}

static void change_queues(struct stage *stage, struct node *victim UNUSED)
{
	set_pool(stage, 0, FAULT_SET_QUEUES, sim_below(stage->sim, 100));
}

void stage_split(struct stage *stage)
{
	const struct cluster_plan *plan = &stage->cluster->plan;

	if (plan->first_pgs)
		set_pool(stage, sim_below(stage->sim, stage->failover_ns), FAULT_SPLIT,
			 sim_between(stage->sim, plan->first_pgs + 1, plan->pgs));
}

static void drain(struct stage *stage, struct node *victim)
{
	interlude(stage, FAULT_DRAIN, FAULT_MARK_IN, node_bit(victim), 0);
}

/* It is refused while an OSD is down, so it is tried twice. PGs may split under its exceptions. */
static void balance(struct stage *stage, struct node *victim)
{
	if (sim_chance(stage->sim, 50))
		fault_apply(stage->cluster,
			    (struct fault){ FAULT_REWEIGHT, node_bit(victim), 0,
					    (int64_t)sim_between(stage->sim, 20, 100) });
	now(stage, FAULT_BALANCE, 0, 0);
	later(stage, a_while(stage), FAULT_BALANCE, 0, 0);
	stage_split(stage);
}

static bool is_being_backfilled(void *context)
{
	struct cluster *cluster = context;
	osd_id_t target = osd_set_primary(&newest_mapping(cluster, 0)->up);

	return survey_is_incomplete(osd_node(cluster, target), 0);
}

void stage_misjudge_loss(struct stage *stage)
{
	struct cluster *cluster = stage->cluster;

	fault_apply(cluster, (struct fault){ .kind = FAULT_SET_SIZE, .amount = 1 });
	cluster_settle(cluster);
	cluster->after_turn = NULL;

	node_set source = nodes_of(&newest_mapping(cluster, 0)->acting);

	now(stage, FAULT_MARK_OUT, source, 0);
	if (!sim_run_until(stage->sim, is_being_backfilled, cluster, MILLISECONDS(500)))
		return;
	now(stage, FAULT_KILL, source, 0);
	now(stage, FAULT_MARK_LOST, source, 0);
	sim_run_for(stage->sim, a_long_while(stage));
}

enum {
	OSD = 1 << NODE_OSD,
	DAEMON = OSD | 1 << NODE_MON,
	ANY = DAEMON | 1 << NODE_CLIENT
};

const struct episode episodes[] = {
	{ crash, 12, ANY },
	{ lose_power, 8, DAEMON },
	{ crash_then_lose_power, 3, DAEMON },
	{ blackout, 2, DAEMON },
	{ planned_stop, 5, DAEMON },
	{ stall, 6, ANY },
	{ partition, 4, ANY },
	{ spoil_links, 12, ANY },
	{ delay_links, 4, ANY },
	{ hold_lane, 8, OSD },
	{ reset_links, 8, ANY },
	{ depose, 8, OSD },
	{ diverge, 8, OSD },
	{ abandon_writes, 2, OSD },
	{ half_activate, 4, OSD },
	{ bend_clock, 3, ANY },
	{ spoil_disk, 5, DAEMON },
	{ fill_disk, 5, OSD },
	{ fail_flush, 4, OSD },
	{ wipe, 5, OSD },
	{ lose_renewals, 1, OSD },
	{ mark_down, 4, OSD },
	{ mark_out, 8, OSD },
	{ drain, 5, OSD },
	{ balance, 10, OSD },
	{ resize, 4, OSD },
	{ change_queues, 5, OSD },
};
const unsigned episode_count = ARRAY_SIZE(episodes);
