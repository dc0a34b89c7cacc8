#include "qa/sim/cluster/faults.h"

#include "common/msg/handshake.h"
#include "osd/daemon.h"
#include "qa/sim/cluster/damage.h"
#include "qa/sim/cluster/maps.h"
#include "qa/sim/cluster/operator.h"
#include "qa/sim/cluster/timeline.h"
#include "qa/sim/cluster/watcher.h"

const struct fault_syntax fault_syntax[FAULT_KINDS] = {
#define X(constant, word, operands) { word, operands },
	FAULTS(X)
#undef X
};

static void print_nodes(FILE *out, struct cluster *cluster, node_set nodes)
{
	const char *separator = " ";

	if (nodes == all_nodes(cluster)) {
		fputs(" all", out);
		return;
	}
	FOR_EACH_NODE(node, cluster, nodes) {
		fprintf(out, "%s%s", separator, node->name);
		separator = ",";
	}
}

static void note_fault(struct cluster *cluster, const struct fault *fault)
{
	const char *operands = fault_syntax[fault->kind].operands;
	FILE *out = timeline_line("FAULT");

	if (!out)
		return;
	fputs(fault_syntax[fault->kind].word, out);
	for (const char *operand = operands; *operand; operand++) {
		if (*operand == 'N')
			print_nodes(out, cluster,
				    operand == operands ? fault->nodes : fault->others);
		else if (*operand == 'T')
			fprintf(out, " %" PRId64 "ms", fault->amount / 1000000);
		else
			fprintf(out, " %" PRId64, fault->amount);
	}
	fputc('\n', out);
}

static void set_both_links(struct sim_machine *a, struct sim_machine *b, enum sim_link link)
{
	sim_set_link(a, b, link);
	sim_set_link(b, a, link);
}

static void apply_to_link(struct sim_machine *a, struct sim_machine *b, const struct fault *fault)
{
	switch (fault->kind) {
	case FAULT_CUT:
		set_both_links(a, b, SIM_LINK_CUT);
		break;
	case FAULT_CUT_ONE_WAY:
		sim_set_link(a, b, SIM_LINK_CUT);
		break;
	case FAULT_REFUSE:
		sim_set_link(a, b, SIM_LINK_REFUSE);
		break;
	case FAULT_SMALL_ONLY:
		set_both_links(a, b, SIM_LINK_SMALL_ONLY);
		break;
	case FAULT_HOLD_CONTROL:
	case FAULT_HOLD_DATA:
	case FAULT_HOLD_RECOVERY:
		sim_hold_connections(a, b, HELLO_LANE,
				     1 << (LANE_CONTROL + fault->kind - FAULT_HOLD_CONTROL));
		break;
	case FAULT_DELAY:
		sim_delay_link(a, b, fault->amount);
		break;
	case FAULT_RESET:
		sim_reset_connections(a, b, 100);
		break;
	default:
		INVARIANT(fault->kind == FAULT_MEND);
		sim_delay_link(a, b, 0);
		sim_delay_link(b, a, 0);
		sim_hold_connections(a, b, 0, 0);
		sim_hold_connections(b, a, 0, 0);
		set_both_links(a, b, SIM_LINK_OPEN);
	}
}

static void set_paused(struct node *node, bool paused)
{
	if (!node->process || node->paused == paused)
		return;
	node->paused = paused;
	(paused ? sim_pause : sim_resume)(node->process);
}

static void set_frozen(struct node *node, bool frozen)
{
	node_set machine = with_neighbours(node->cluster, node_bit(node));

	if (frozen)
		watcher_distrust_clocks(node->cluster);
	sim_set_clock_rate(node->machine, frozen ? 0 : SIM_TRUE_RATE);
	FOR_EACH_NODE(neighbour, node->cluster, machine)
		set_paused(neighbour, frozen);
}

static void spoil_disk(struct node *node, const struct fault *fault)
{
	const unsigned writes =
		1 << IO_WRITE | 1 << IO_WRITE_DURABLE | 1 << IO_FLUSH | 1 << SIM_KV_WRITE;

	if (!node->process)
		return;
	node->may_fail = true;
	if (fault->kind == FAULT_HANG_DISK)
		sim_hang_disk(node->process, true);
	else if (fault->kind == FAULT_SLOW_DISK)
		sim_delay_disk(node->process, fault->amount);
	else if (fault->kind == FAULT_FAIL_FLUSH)
		sim_fail_flush(node->process);
	else if (fault->kind == FAULT_EXHAUST_DISK)
		sim_fail_disk(node->process,
			      (struct sim_disk_failure){ 1 << IO_ALLOCATE | 1 << SIM_KV_WRITE, 0,
							 UINT_MAX, -ENOSPC });
	else
		sim_fail_disk(node->process,
			      (struct sim_disk_failure){ writes, sim_below(node->cluster->sim, 4),
							 1, -EIO });
}

static void mend_disk(struct node *node)
{
	sim_set_free_space(node->machine, AMPLE_FREE_BYTES);
	if (!node->last_process)
		return;
	sim_hang_disk(node->last_process, false);
	sim_delay_disk(node->last_process, 0);
	sim_fail_disk(node->last_process, (struct sim_disk_failure){ 0 });
}

/* The holder believes that it has asked for a lease, and nothing was sent. */
static void lose_renewals(struct node *holder, node_set grantors)
{
	if (holder->kind != NODE_OSD || !holder->process)
		return;

	struct pg_service *service = &holder->osd->service;

	FOR_EACH_NODE(grantor, holder->cluster, grantors & holder->cluster->of_kind[NODE_OSD]) {
		if ((uint32_t)grantor->id < service->leases.pairs.count)
			lease_request(&service->leases, grantor->id, io_now(service->io));
	}
}

static void apply_to_node(struct node *node, const struct fault *fault)
{
	static const char *const marks[] = { "down", "out", "in" };

	switch (fault->kind) {
	case FAULT_START:
		node_start(node);
		break;
	case FAULT_STOP:
		node_stop(node);
		break;
	case FAULT_KILL:
		node_kill(node);
		break;
	case FAULT_POWER_OFF:
		node_power_off(node);
		break;
	case FAULT_WIPE:
		if (node->kind != NODE_OSD)
			fail("scenario", "only an OSD can be wiped, and not %s", node->name);
		node_wipe(node);
		break;
	case FAULT_PAUSE:
	case FAULT_RESUME:
		set_paused(node, fault->kind == FAULT_PAUSE);
		break;
	case FAULT_FREEZE:
	case FAULT_THAW:
		set_frozen(node, fault->kind == FAULT_FREEZE);
		break;
	case FAULT_CLOCK_RATE:
		sim_set_clock_rate(node->machine, fault->amount);
		break;
	case FAULT_JUMP_CLOCK:
		sim_jump_wall_clock(node->machine, fault->amount);
		break;
	case FAULT_LOSE_RENEWAL:
		lose_renewals(node, fault->others);
		break;
	case FAULT_HANG_DISK:
	case FAULT_SLOW_DISK:
	case FAULT_FAIL_DISK:
	case FAULT_FAIL_FLUSH:
	case FAULT_EXHAUST_DISK:
		spoil_disk(node, fault);
		break;
	case FAULT_LEAVE_FREE:
		sim_set_free_space(node->machine, SIM_RESERVE_BYTES + KIB(fault->amount));
		break;
	case FAULT_FILL_DISK:
		sim_set_free_space(node->machine, SIM_RESERVE_BYTES / 2);
		break;
	case FAULT_MEND_DISK:
		mend_disk(node);
		break;
	case FAULT_DECAY_DISK:
		if (node->kind == NODE_OSD)
			damage_decay(node, fault->amount);
		break;
	case FAULT_MARK_DOWN:
	case FAULT_MARK_OUT:
	case FAULT_MARK_IN:
		operator_mark(node->cluster, marks[fault->kind - FAULT_MARK_DOWN], node);
		break;
	case FAULT_DRAIN:
		operator_try(node->cluster,
			     json_pack("{ss s[i]}", "prefix", "osd drain", "ids", node->id));
		break;
	case FAULT_REWEIGHT:
		operator_order(node->cluster,
			       json_pack("{ss si sf}", "prefix", "osd reweight", "id", node->id,
					 "weight", (double)fault->amount / 100));
		break;
	case FAULT_MARK_LOST:
		operator_order(node->cluster, json_pack("{ss si sb}", "prefix", "osd lost", "id",
							node->id, "yes_i_really_mean_it", true));
		break;
	default:
		FOR_EACH_NODE(other, node->cluster, fault->others) {
			if (other->machine != node->machine)
				apply_to_link(node->machine, other->machine, fault);
		}
	}
}

static void set_queues(struct cluster *cluster, uint64_t choice)
{
	static const char *const configurations[][6] = {
		{ "rules=reject" },
		{ "rules=primaryGroup", "recovery.weight=3", "removal.maximum=5%",
		  "root.fair_share_timeout=0" },
		{ "rules=user", "default_policy=fair", "user_max_running_apps=1" },
		{ "rules=primaryGroup", "backfill.policy=fifo", "backfill.minimum=50%",
		  "root.min_share_timeout=0", "preemption_warning=0" },
	};
	const char *const *chosen = configurations[choice % ARRAY_SIZE(configurations)];
	json_t *settings = json_array();

	while (*chosen)
		json_array_append_new(settings, json_string(*chosen++));
	operator_order(cluster, json_pack("{ss so}", "prefix", "sched set", "settings", settings));
}

void fault_apply(struct cluster *cluster, struct fault fault)
{
	note_fault(cluster, &fault);
	if (fault.kind == FAULT_SET_QUEUES)
		set_queues(cluster, fault.amount);
	/* An order that is sent again must not come after a later one. */
	if (fault.kind == FAULT_SPLIT && TAILQ_EMPTY(&cluster->orders) &&
	    fault.amount > osdmap_pool(newest_map(cluster), POOL_ID)->pg_count)
		operator_set_pool(cluster, "pg_num", MIN(fault.amount, cluster->plan.pgs));
	if (fault.kind == FAULT_BALANCE)
		operator_try(cluster, json_pack("{ss}", "prefix", "balance"));
	if (fault.kind == FAULT_SET_SIZE)
		operator_set_pool(cluster, "size", fault.amount);
	if (fault.kind == FAULT_SET_MIN_SIZE)
		operator_set_pool(cluster, "min_size", fault.amount);
	FOR_EACH_NODE(node, cluster, fault.nodes)
		apply_to_node(node, &fault);
}

void faults_heal(struct cluster *cluster)
{
	note("FAULT", "heal");
	sim_heal_network(cluster->sim);
	FOR_EACH_NODE(node, cluster, all_nodes(cluster)) {
		set_frozen(node, false);
		mend_disk(node);
		if (node->decay_percent)
			damage_decay(node, 0);
		node_start(node);
	}
}
