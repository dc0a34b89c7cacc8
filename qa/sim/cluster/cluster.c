/* Lays out the machines, and starts and ends the processes on them. */
#include "qa/sim/cluster/cluster.h"

#include "client/client.h"
#include "osd/ops/read_repair.h"
#include "osd/store/store.h"
#include "qa/sim/cluster/coordination.h"
#include "qa/sim/cluster/damage.h"
#include "qa/sim/cluster/maps.h"
#include "qa/sim/cluster/operator.h"
#include "qa/sim/cluster/plain_handshake.h"
#include "qa/sim/cluster/survey.h"
#include "qa/sim/cluster/timeline.h"
#include "qa/sim/cluster/watcher.h"
#include "qa/sim/cluster/workload.h"

#define FSID "51a11a7e-0000-4000-8000-000000000001"
#define LOCK_RETRY_NS MILLISECONDS(20)
#define BOOT_LIMIT_NS SECONDS(60)

static void set_option(struct options *options, const char *name, const char *value)
{
	INVARIANT(options_set(options, name, value, NULL) == 0);
}

void cluster_plan_init(struct cluster_plan *plan)
{
	*plan = (struct cluster_plan){ .mons = 3,
				       .osds = 3,
				       .osds_per_machine = 1,
				       .clients = 2,
				       .pgs = 4,
				       .size = 3,
				       .min_size = 2,
				       .objects = 8 };
	options_init(&plan->options);
	set_option(&plan->options, "fsid", FSID);
	set_option(&plan->options, "osd_size", "32M");
	set_option(&plan->options, "osd_journal_size", "512K");
	set_option(&plan->options, "osd_memory_target", "1M");
}

node_set all_nodes(const struct cluster *cluster)
{
	return cluster->of_kind[NODE_MON] | cluster->of_kind[NODE_OSD] |
	       cluster->of_kind[NODE_CLIENT];
}

node_set with_neighbours(struct cluster *cluster, node_set nodes)
{
	node_set all = nodes;

	FOR_EACH_NODE(node, cluster, nodes) {
		FOR_EACH_NODE(other, cluster, all_nodes(cluster)) {
			if (other->machine == node->machine)
				all |= node_bit(other);
		}
	}
	return all;
}

struct node *osd_node(struct cluster *cluster, osd_id_t osd)
{
	INVARIANT(osd >= 0 && (unsigned)osd < cluster->plan.osds);
	return &cluster->nodes[osd];
}

struct node *leading_monitor(struct cluster *cluster)
{
	struct node *leader = NULL;
	uint64_t term = 0;

	FOR_EACH_NODE(node, cluster, cluster->of_kind[NODE_MON]) {
		const struct raft *raft = node->process ? monitor_raft(node->monitor) : NULL;

		if (raft && raft->role == RAFT_LEADER && raft->log.ballot.term > term) {
			leader = node;
			term = raft->log.ballot.term;
		}
	}
	return leader;
}

static void daemon_ready(struct daemon_host *host)
{
	note(container_of(host, struct node, host)->name, "is ready");
}

static void daemon_exit(struct daemon_host *host, const char *failure)
{
	struct node *node = container_of(host, struct node, host);

	if (failure && node->has_bad_data && strcmp(failure, DISK_KEEPS_NO_REPAIR) == 0)
		node->may_fail = true;
	if (failure ? !node->may_fail : !node->stopping)
		fail("exit", "%s gave up: %s", node->name, failure ? failure : "no reason");
	note(node->name, "exits%s%s", failure ? ": " : "", failure ? failure : "");
	node->exiting = true;
}

static const struct handshake_ops *handshake_of(const struct cluster *cluster)
{
	return cluster->plan.tls ? NULL : &plain_handshake;
}

static int start_monitor(struct node *node, const struct daemon_setup *setup, struct error *error)
{
	struct cluster *cluster = node->cluster;
	struct named_key keys[MAX_NODES] = { node->key, cluster->operator_node->key };
	int count = 2;

	FOR_EACH_NODE(osd, cluster, cluster->of_kind[NODE_OSD])
		keys[count++] = osd->key;
	return monitor_start(setup, keys, count, (bytes_t){ 0 }, handshake_of(cluster),
			     &node->monitor, error);
}

static int start_client(struct node *node, struct error *error)
{
	struct cluster *cluster = node->cluster;
	struct client_config config = {
		.io = sim_io(node->process),
		.handshake = handshake_of(cluster),
		.secure = strcmp(node->options.ms_mode, "secure") == 0,
		.mons = { cluster->mon_addrs, cluster->plan.mons },
		.key = node->key,
	};

	return client_create(&config, &node->client, error);
}

static int start_program(struct node *node, struct error *error)
{
	struct daemon_setup setup = {
		sim_io(node->process), &node->options, strchr(node->name, '.') + 1,
		!node->formatted,      &node->host,    NULL
	};

	if (node->kind == NODE_MON)
		return start_monitor(node, &setup, error);
	if (node->kind == NODE_OSD)
		return osd_start(&setup, &node->key, handshake_of(node->cluster), &node->osd,
				 error);
	return start_client(node, error);
}

static void forget_process(struct node *node)
{
	if (sim_open_handles(node->process))
		fail("leak", "%s left %u sockets, files or snapshots open", node->name,
		     sim_open_handles(node->process));
	node->process = NULL;
	node->osd = NULL;
	node->paused = node->stopping = node->exiting = node->may_fail = false;
}

void node_start(struct node *node)
{
	struct sim *sim = node->cluster->sim;
	struct error error = { "" };

	if (node->process)
		return;
	sim_unschedule(sim, &node->retry);
	node->process = sim_spawn(node->machine, node->name);

	int result = node->formatted ? 0 : sim_wipe(node->machine, node->options.osd_data);

	if (!result)
		result = start_program(node, &error);
	if (result == -EBUSY || result == -EWOULDBLOCK) {
		sim_kill(node->process);
		forget_process(node);
		sim_schedule(sim, &node->retry, LOCK_RETRY_NS);
		return;
	}
	if (result)
		fail("start", "%s cannot start: %s", node->name, error.text);
	node->last_process = node->process;
	node->formatted = true;
	if (node->kind == NODE_OSD) {
		watcher_osd_started(node);
		damage_osd_started(node);
	} else if (node->kind != NODE_MON) {
		workload_client_started(node);
	}
}

static void retry_start(struct sim_event *event)
{
	node_start(container_of(event, struct node, retry));
}

void node_kill(struct node *node)
{
	sim_unschedule(node->cluster->sim, &node->retry);
	if (!node->process)
		return;
	sim_kill(node->process);
	if (node->kind == NODE_MON) {
		monitor_destroy(node->monitor);
	} else if (node->kind == NODE_OSD) {
		osd_destroy(node->osd);
		watcher_osd_ended(node);
	} else {
		client_destroy(node->client);
		workload_client_ended(node);
		coordination_client_ended(node);
	}
	forget_process(node);
}

void node_stop(struct node *node)
{
	if (!node->process || node->kind >= NODE_CLIENT) {
		node_kill(node);
	} else if (!node->paused && !node->stopping) {
		node->stopping = true;
		if (node->kind == NODE_MON)
			monitor_stop(node->monitor);
		else
			osd_stop(node->osd);
		if (node->exiting)
			node_kill(node);
	}
}

void node_power_off(struct node *node)
{
	node_set victims = with_neighbours(node->cluster, node_bit(node));

	sim_power_off(node->machine);
	FOR_EACH_NODE(victim, node->cluster, victims)
		node_kill(victim);
}

void node_wipe(struct node *node)
{
	node_kill(node);
	node->formatted = false;
}

/* A primary can give blocks up, and forget that over a removal, within one turn. */
static void watch_error(void *context, struct sim_process *process)
{
	struct cluster *cluster = context;

	FOR_EACH_NODE(osd, cluster, cluster->of_kind[NODE_OSD])
		if (osd->process == process && osd->osd)
			damage_watch(osd);
}

static void watch_turn(void *context, struct sim_process *process)
{
	struct cluster *cluster = context;
	struct node *node = cluster->nodes;

	while (node->process != process)
		node++;
	if (node->kind == NODE_MON)
		maps_watch_monitor(node);
	else if (node->kind == NODE_OSD)
		watcher_check_osd(node);
	if (node->kind == NODE_OSD)
		damage_watch(node);
	if (node->exiting)
		node_kill(node);
	if (cluster->after_turn)
		cluster->after_turn(cluster->driver, node);
}

static struct node *add_node(struct cluster *cluster, enum node_kind kind,
			     struct sim_machine *machine)
{
	static const char *const entities[] = { "mon.", NULL, "client.admin", "client.admin" };

	INVARIANT(cluster->node_count < MAX_NODES);

	struct node *node = &cluster->nodes[cluster->node_count];

	node->cluster = cluster;
	node->kind = kind;
	node->index = (int)cluster->node_count++;
	node->id = __builtin_popcount(cluster->of_kind[kind]);
	node->machine = machine ? machine : sim_add_machine(cluster->sim);
	sim_set_free_space(node->machine, AMPLE_FREE_BYTES);
	node->host = (struct daemon_host){ .ready = daemon_ready, .exit = daemon_exit };
	node->retry.fire = retry_start;
	cluster->of_kind[kind] |= node_bit(node);
	if (kind == NODE_MON)
		snprintf(node->name, sizeof(node->name), "mon.%c", 'a' + node->id);
	else if (kind == NODE_OPERATOR)
		strcpy(node->name, "client.op");
	else
		snprintf(node->name, sizeof(node->name), "%s.%d",
			 kind == NODE_OSD ? "osd" : "client", node->id);
	snprintf(node->key.entity, sizeof(node->key.entity), "%s",
		 entities[kind] ? entities[kind] : node->name);
	memcpy(node->key.secret.data, node->key.entity, sizeof(node->key.secret.data));
	return node;
}

static void write_options(struct node *node)
{
	struct options *options = &node->options;
	const struct cluster_plan *plan = &node->cluster->plan;
	addr_t addr = sim_addr(node->machine, 0);
	char text[ADDR_TEXT_SIZE];

	*options = plan->options;
	snprintf(options->mon_data, sizeof(options->mon_data), "/%s.data", node->name);
	snprintf(options->osd_data, sizeof(options->osd_data), "/%s.data", node->name);
	snprintf(options->host, sizeof(options->host), "host%u", node->id / plan->osds_per_machine);
	*strrchr(addr_format(&addr, text), ':') = '\0';
	set_option(options, "public_addr", text);
}

static void add_monitors(struct cluster *cluster)
{
	struct cluster_plan *plan = &cluster->plan;
	char *hosts = plan->options.mon_host, text[ADDR_TEXT_SIZE];

	for (unsigned i = 0; i < plan->mons; i++) {
		unsigned neighbour = i * plan->osds_per_machine;
		bool shares = plan->mons_beside_osds && neighbour < plan->osds;
		struct node *node = add_node(cluster, NODE_MON,
					     shares ? cluster->nodes[neighbour].machine : NULL);

		cluster->mon_addrs[i] = sim_addr(node->machine, DEFAULT_MON_PORT);
		hosts += sprintf(hosts, "%s%s", i ? "," : "",
				 addr_format(&cluster->mon_addrs[i], text));
	}
}

struct cluster *cluster_create(struct sim *sim, const struct cluster_plan *plan)
{
	struct cluster *cluster = NEW(struct cluster);

	cluster->sim = sim;
	cluster->plan = *plan;
	cluster->mappings = must(calloc(plan->pgs, sizeof(*cluster->mappings)));
	TAILQ_INIT(&cluster->orders);
	for (unsigned i = 0; i < plan->osds; i++)
		add_node(cluster, NODE_OSD,
			 i % plan->osds_per_machine ? cluster->nodes[i - 1].machine : NULL);
	add_monitors(cluster);
	for (unsigned i = 0; i < plan->clients; i++)
		add_node(cluster, NODE_CLIENT, NULL);
	cluster->operator_node = add_node(cluster, NODE_OPERATOR, NULL);
	for (unsigned i = 0; i < cluster->node_count; i++)
		write_options(&cluster->nodes[i]);
	note("plan",
	     "%u monitors%s, %u OSDs (%u per machine), %u clients, %s; %u objects in %u PGs of "
	     "size "
	     "%u, min_size %u%s; lease %" PRIu64 " ms, grace %" PRIu64 " ms, logs of %" PRIu64
	     " to %" PRIu64,
	     plan->mons, plan->mons_beside_osds ? " beside OSDs" : "", plan->osds,
	     plan->osds_per_machine, plan->clients, plan->tls ? "TLS" : "no TLS", plan->objects,
	     plan->pgs, plan->size, plan->min_size, plan->confirm_reads ? ", confirm_reads" : "",
	     plan->options.read_lease_interval / MILLISECONDS(1),
	     plan->options.osd_heartbeat_grace / MILLISECONDS(1),
	     plan->options.osd_min_pg_log_entries, plan->options.osd_max_pg_log_entries);
	cluster->workload = workload_create(cluster);
	cluster->watcher = watcher_create(cluster);
	/* OpenSSL draws its own random bytes, though always as many. */
	if (!plan->tls)
		sim_digest_traffic(sim);
	sim_watch_turns(sim, watch_turn, cluster);
	timeline_watch_errors(watch_error, cluster);
	return cluster;
}

static bool running_osds_are_up(void *context)
{
	struct cluster *cluster = context;

	FOR_EACH_NODE(node, cluster, cluster->of_kind[NODE_OSD]) {
		if (node->process && !osdmap_is_up(newest_map(cluster), node->id))
			return false;
	}
	return true;
}

void cluster_boot(struct cluster *cluster, node_set nodes)
{
	const struct cluster_plan *plan = &cluster->plan;

	FOR_EACH_NODE(node, cluster, nodes & ~cluster->of_kind[NODE_CLIENT])
		node_start(node);
	node_start(cluster->operator_node);
	if (!sim_run_until(cluster->sim, running_osds_are_up, cluster, BOOT_LIMIT_NS))
		fail("I11", "the OSDs of a new cluster do not come up");
	operator_order(cluster,
		       json_pack("{ss ss si si}", "prefix", "osd pool create", "pool", POOL_NAME,
				 "pg_num", plan->first_pgs ? plan->first_pgs : plan->pgs, "size",
				 plan->size));
	operator_await(cluster);
	operator_set_pool(cluster, "min_size", plan->min_size);
	operator_set_pool(cluster, "confirm_reads", plan->confirm_reads);
	operator_await(cluster);
	FOR_EACH_NODE(node, cluster, nodes & cluster->of_kind[NODE_CLIENT])
		node_start(node);
	survey_await(cluster, survey_is_clean, BOOT_LIMIT_NS);
}

static void on_store_damaged(void *node, const char *what)
{
	fail("fsck", "%s: %s", ((struct node *)node)->name, what);
}

static void check_store(struct node *node)
{
	struct store_config config = { .path = node->options.osd_data,
				       .osd = node->id,
				       .owner = node,
				       .damaged = on_store_damaged };
	struct store *store;
	struct error error;

	sim_power_off(node->machine);

	struct sim_process *process = sim_spawn(node->machine, "fsck");

	config.io = sim_io(process);
	guid_parse(FSID, &config.fsid);
	if (store_open(&config, &store, &error))
		on_store_damaged(node, error.text);
	store_fsck(store, !node->has_bad_data && !damage_has_forfeits(node->cluster));
	sim_kill(process);
	store_close(store);
}

void cluster_destroy(struct cluster *cluster)
{
	for (unsigned i = 0; i < cluster->node_count; i++)
		node_kill(&cluster->nodes[i]);
	FOR_EACH_NODE(osd, cluster, cluster->of_kind[NODE_OSD]) {
		if (osd->formatted)
			check_store(osd);
	}
	free(cluster->coordination);
	operator_free(cluster);
	workload_destroy(cluster->workload);
	watcher_destroy(cluster->watcher);
	maps_free(cluster);
	free(cluster);
}
