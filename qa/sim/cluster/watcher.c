#include "qa/sim/cluster/watcher.h"

#include "osd/daemon.h"
#include "qa/sim/cluster/copies.h"
#include "qa/sim/cluster/maps.h"
#include "qa/sim/cluster/memory.h"
#include "qa/sim/cluster/survey.h"
#include "qa/sim/cluster/timeline.h"
#include "qa/sim/cluster/workload.h"

enum {
	IDLE_SESSION_BYTES = 8192, /* lease messages are always on their way */
	AUDIT_PERCENT = 20,	   /* of the changes of a copy's state */
	LOG_SLACK = 160 /* a step of trimming, and what busy clients can have in flight */
};

/* Time enough for what a primary shares on becoming clean to be durable everywhere. */
#define LONG_CLEAN_NS MILLISECONDS(300)

/* What is known of one OSD's copy of a PG. */
struct copy_record {
	/* What its store has vouched for, unless the copy has since been given up. */
	uint64_t durable_counter;
	epoch_t durable_activation;
	/* As it was after the last turn of this process. */
	struct last_seen {
		enum peering_state state;
		bool clean;
		uint64_t head;
		epoch_t activation, history_activation, history_clean;
	} seen;
};

struct pg_record {
	struct ledger ledger;
	epoch_t last_epoch_started, last_epoch_clean; /* the highest in any copy */
	struct copy_record copies[MAX_NODES];
};

struct osd_record {
	epoch_t epoch;
	uint64_t lease_digest;
	struct audit *audit;
};

struct watcher {
	struct cluster *cluster;
	struct pg_record *pgs;
	struct osd_record osds[MAX_NODES];
	epoch_t oldest_kept, oldest_at_last_map;
	bool clocks_have_stopped;
	uint64_t writes_answered, unsettled_ns;
};

#define FAIL_COPY(rule, node, pg, format, ...)                                                \
	(survey_dump((node)->cluster),                                                        \
	 fail(rule, "pg " PG_FORMAT " on %s " format, PG_ARG((pg)->peering.id), (node)->name, \
	      ##__VA_ARGS__))

static struct pg_record *record_of(const struct node *node, uint32_t seed)
{
	return &node->cluster->watcher->pgs[seed];
}

static void check_ledger(struct cluster *cluster, uint32_t seed, int result, struct error *error)
{
	if (!result)
		return;

	char *text = strchr(error->text, ':');

	*text = '\0';
	survey_dump(cluster);
	fail(error->text, "pg " PG_FORMAT ":%s", POOL_ID, seed, text + 1);
}

/* A copy that was never activated, or was given up since, vouches for nothing. */
static void check_vouched(struct node *node, const struct pg *pg, uint32_t seed)
{
	const struct copy_record *record = &record_of(node, seed)->copies[node->id];
	const struct pg_copy *copy = &pg->peering.copy;

	if (!copy->last_epoch_started || !copy->complete)
		return;
	if (copy->log.head.counter < record->durable_counter)
		FAIL_COPY("I2", node, pg, "lacks write %" PRIu64 ", which was acknowledged",
			  record->durable_counter);
	if (copy->last_epoch_started < record->durable_activation)
		FAIL_COPY("I8", node, pg, "lacks the activation of epoch %u",
			  record->durable_activation);
}

static void vouch(struct cluster *cluster, node_set members, uint32_t seed, uint64_t counter,
		  epoch_t activation)
{
	FOR_EACH_NODE(member, cluster, members) {
		struct copy_record *record = &cluster->watcher->pgs[seed].copies[member->id];
		const struct pg *pg = survey_pg(member, seed);

		record->durable_counter = MAX(record->durable_counter, counter);
		record->durable_activation = MAX(record->durable_activation, activation);
		if (pg)
			check_vouched(member, pg, seed);
	}
}

/* Those who act in each interval that could have served, from one epoch to another. */
static node_set constant_members(struct cluster *cluster, uint32_t seed, epoch_t first,
				 epoch_t last)
{
	struct pg_mapping mapping = { 0 };
	node_set members = cluster->of_kind[NODE_OSD];

	for (epoch_t epoch = first; epoch <= last; epoch++) {
		pg_mapping_update(&mapping, map_at(cluster, epoch), (pg_id_t){ POOL_ID, seed });
		if (mapping.acting.count >= mapping.min_size)
			members &= nodes_of(&mapping.acting);
		else if (epoch == first)
			fail("I2", "pg " PG_FORMAT " served below min_size at epoch %u", POOL_ID,
			     seed, epoch);
	}
	return members;
}

void watcher_check_answer(struct cluster *cluster, const struct observed_answer *answer)
{
	uint32_t seed = answer->pg_seed;
	struct ledger *ledger = &cluster->watcher->pgs[seed].ledger;
	struct error error;
	eversion_t entry;

	if (answer->result == -ENOSPC)
		return; /* it may not be logged; I1 sees that it had no effect */
	if (!answer->writes) {
		if (answer->result >= 0)
			check_ledger(cluster, seed,
				     ledger_reveal(ledger, answer->object, answer->version, &error),
				     &error);
		return;
	}
	check_ledger(cluster, seed,
		     ledger_acknowledge(ledger, answer->request, answer->result, &entry, &error),
		     &error);
	vouch(cluster,
	      constant_members(cluster, seed, entry.epoch, MAX(entry.epoch, answer->epoch)), seed,
	      entry.counter, 0);
	cluster->watcher->writes_answered++;
}

static void check_history(struct node *node, const struct pg *pg, uint32_t seed)
{
	const struct pg_copy *copy = &pg->peering.copy;
	struct pg_record *record = record_of(node, seed);
	const struct last_seen *seen = &record->copies[node->id].seen;
	epoch_t started = copy->history.last_epoch_started;

	if (copy->last_epoch_started &&
	    (copy->last_epoch_started < seen->activation || started < seen->history_activation ||
	     copy->history.last_epoch_clean < seen->history_clean))
		FAIL_COPY("I8", node, pg, "has an epoch that fell");
	if (started > record->last_epoch_started) {
		record->last_epoch_started = started;
		vouch(node->cluster, constant_members(node->cluster, seed, started, started), seed,
		      0, started);
	}
	if (copy->history.last_epoch_clean > record->last_epoch_clean) {
		record->last_epoch_clean = copy->history.last_epoch_clean;
		node->cluster->watcher->unsettled_ns = sim_now(node->cluster->sim);
	}
}

static void update_ledger(struct node *node, const struct pg *pg, uint32_t seed)
{
	const struct pg_copy *copy = &pg->peering.copy;
	struct ledger *ledger = &record_of(node, seed)->ledger;
	epoch_t activation = copy->last_epoch_started;
	struct error error;
	int result = 0;

	if (activation == ledger->activation && activation)
		result = ledger_extend(ledger, &copy->log, &error);
	else if (activation > ledger->activation && activation == copy->history.last_epoch_started)
		result = ledger_activate(ledger, activation, &copy->log, &error);
	check_ledger(node->cluster, seed, result, &error);
}

static void check_no_earlier_reader(struct node *node, const struct pg *pg, uint32_t seed)
{
	struct cluster *cluster = node->cluster;

	FOR_EACH_NODE(other, cluster, cluster->of_kind[NODE_OSD] & ~node_bit(node)) {
		const struct pg *rival = survey_pg(other, seed);

		if (rival && rival->peering.state == PEERING_ACTIVE &&
		    rival->peering.intervals.same_interval_since <
			    pg->peering.intervals.same_interval_since &&
		    io_now(rival->service->io) <
			    leases_readable_until(&rival->service->leases,
						  &pg_mapping_of(rival)->acting))
			FAIL_COPY("I5", node, pg, "writes while %s may still read", other->name);
	}
}

static void check_new_writes(struct node *node, const struct pg *pg, uint32_t seed)
{
	const osdmap_t *map = map_at(node->cluster, pg->service->map->epoch);

	if (osdmap_osd(map, node->id)->up_thru < pg->peering.intervals.same_interval_since)
		FAIL_COPY("I2", node, pg, "writes before a map has its up_thru");
	if (!node->cluster->watcher->clocks_have_stopped)
		check_no_earlier_reader(node, pg, seed);
}

static void check_clean(struct node *node, const struct pg *pg, uint32_t seed)
{
	const struct pg_mapping *mapping = pg_mapping_of(pg);

	if (mapping->acting.count < mapping->size)
		FAIL_COPY("I10", node, pg, "is clean with too few copies");
	FOR_EACH_NODE(member, node->cluster, nodes_of(&mapping->acting)) {
		const struct pg *copy = survey_pg(member, seed);

		if (copy && copy->peering.state == PEERING_REPLICA &&
		    copy->peering.copy.last_epoch_started == pg->peering.copy.last_epoch_started &&
		    (!copy->peering.copy.complete || copy->peering.copy.missing.count))
			FAIL_COPY("I10", node, pg, "is clean though %s lacks objects",
				  member->name);
	}
}

/* At that epoch or later. A PG that became clean stays so to the end of its interval. */
static bool was_clean_since(struct cluster *cluster, uint32_t seed, epoch_t since)
{
	epoch_t clean = cluster->watcher->pgs[seed].last_epoch_clean;
	struct pg_mapping mapping = mapping_in(map_at(cluster, clean), seed);

	for (epoch_t epoch = clean + 1; epoch <= since; epoch++) {
		if (pg_mapping_update(&mapping, map_at(cluster, epoch), (pg_id_t){ POOL_ID, seed }))
			return false;
	}
	return true;
}

static void check_new_state(struct node *node, const struct pg *pg, uint32_t seed)
{
	struct pg_record *record = record_of(node, seed);
	struct audit **audit = &node->cluster->watcher->osds[node->id].audit;

	if (pg->peering.state == PEERING_DELETING &&
	    !was_clean_since(node->cluster, seed, pg->service->map->epoch))
		FAIL_COPY("I10", node, pg, "is deleted before the PG is clean");
	if (pg->peering.clean)
		check_clean(node, pg, seed);
	if (!*audit && sim_chance(node->cluster->sim, AUDIT_PERCENT))
		audit_begin(audit, node, seed, &record->ledger);
}

static void check_copy(struct node *node, const struct pg *pg, uint32_t seed)
{
	const struct peering *peering = &pg->peering;
	const struct pg_copy *copy = &peering->copy;
	struct last_seen *seen = &record_of(node, seed)->copies[node->id].seen;
	uint64_t slack = LOG_SLACK + node->cluster->plan.objects;

	check_vouched(node, pg, seed);
	check_history(node, pg, seed);
	update_ledger(node, pg, seed);
	if (peering->state == PEERING_ACTIVE && copy->log.head.counter != seen->head &&
	    copy->log.head.epoch >= copy->last_epoch_started)
		check_new_writes(node, pg, seed);
	if (peering->state != seen->state)
		note(node->name, "pg " PG_FORMAT " is now %s", PG_ARG(peering->id),
		     peering_state_name(peering->state));
	if (peering->state != seen->state || peering->clean != seen->clean)
		check_new_state(node, pg, seed);
	/* A copy that catches up holds its own log and the authority's until its next write. */
	if (pg_log_length(&copy->log) > 2 * node->options.osd_max_pg_log_entries + slack ||
	    copy->dups.count > MAX_DUPS_PER_PG)
		FAIL_COPY("I12", node, pg, "keeps %" PRIu64 " entries and %u answers",
			  pg_log_length(&copy->log), copy->dups.count);
	*seen = (struct last_seen){ peering->state,
				    peering->clean,
				    copy->log.head.counter,
				    copy->last_epoch_started,
				    copy->history.last_epoch_started,
				    copy->history.last_epoch_clean };
}

static void check_lease(const struct node *holder, const struct node *grantor)
{
	const struct leases *held = &holder->osd->service.leases;
	const struct leases *granted = &grantor->osd->service.leases;

	/* Without a map it cannot tell how long its earlier promises were, and reports none. */
	if ((uint32_t)grantor->id >= held->pairs.count || !granted->longest_ns)
		return;

	uint64_t until = held->pairs.items[grantor->id].readable_until;

	if (until > io_now(holder->osd->service.io) &&
	    sim_true_time(holder->machine, until) >
		    sim_true_time(grantor->machine, leases_promised_until(granted, holder->id)))
		fail("I6", "the lease of %s outlasts the promise of %s", holder->name,
		     grantor->name);
}

static void check_leases(struct node *node, struct osd_record *record)
{
	struct cluster *cluster = node->cluster;
	uint64_t digest = record->epoch;

	FOR_EACH(pair, node->osd->service.leases.pairs)
		digest += pair->readable_until;
	if (digest == record->lease_digest || cluster->watcher->clocks_have_stopped)
		return;
	record->lease_digest = digest;
	FOR_EACH_NODE(peer, cluster, cluster->of_kind[NODE_OSD] & ~node_bit(node)) {
		if (peer->process) {
			check_lease(node, peer);
			check_lease(peer, node);
		}
	}
}

static void check_not_dead(const struct node *node)
{
	const osd_info_t *info = osdmap_osd(newest_map(node->cluster), node->id);

	if (node->process && info && osd_is_dead(info) &&
	    node->osd->service.self.up_from == info->up_from)
		fail("I7", "%s is dead since epoch %u, and still serves", node->name,
		     info->dead_epoch);
}

bool watcher_sees_memory_released(struct cluster *cluster, struct error *why)
{
	const struct watcher *watcher = cluster->watcher;
	uint64_t least = cluster->plan.options.mon_min_osdmap_epochs;
	epoch_t kept = newest_map(cluster)->epoch - watcher->oldest_kept + 1;

	if (kept > least + least / 10)
		return error_set(why, false, "I12: the monitors keep %u maps", kept);
	FOR_EACH_NODE(node, cluster, cluster->of_kind[NODE_OSD]) {
		const osdmap_t *oldest = node->process ? node->osd->maps.oldest : NULL;

		/* It hears of trimming together with the next map. */
		if (!oldest || oldest->epoch < watcher->oldest_at_last_map)
			return error_set(why, false, "I12: %s keeps maps that are trimmed",
					 node->name);
		if (memory_for_clients(node) || memory_for_peers(node))
			return error_set(why, false, "I12: %s has credit or replies out",
					 node->name);
		if (peers_unacknowledged_bytes(node->osd->service.peers) > IDLE_SESSION_BYTES)
			return error_set(why, false, "I12: %s keeps messages for resending",
					 node->name);
	}
	return true;
}

void watcher_check_osd(struct node *node)
{
	const struct pg_service *service = &node->osd->service;
	struct osd_record *record = &node->cluster->watcher->osds[node->id];
	epoch_t epoch = service->map ? service->map->epoch : 0;

	if (epoch < record->epoch)
		fail("I8", "%s went back from epoch %u to %u", node->name, record->epoch, epoch);
	if (epoch > record->epoch)
		check_not_dead(node);
	record->epoch = epoch;
	check_leases(node, record);
	memory_check(node);
	PG_FOREACH(pg, service)
	for (pg_id_t part = pg->peering.id; part.seed < node->cluster->plan.pgs;
	     part = pg_next_child(pg->peering.id, pg->peering.copy.pg_count, part))
		check_copy(node, pg, part.seed);
}

void watcher_check_map(struct cluster *cluster)
{
	cluster->watcher->oldest_at_last_map = cluster->watcher->oldest_kept;
	cluster->watcher->unsettled_ns = sim_now(cluster->sim);
	FOR_EACH_NODE(node, cluster, cluster->of_kind[NODE_OSD])
		check_not_dead(node);
}

void watcher_check_trimming(struct cluster *cluster, epoch_t oldest_kept)
{
	const pool_info_t *pool = osdmap_pool(newest_map(cluster), POOL_ID);

	if (oldest_kept <= cluster->watcher->oldest_kept)
		return;
	cluster->watcher->oldest_kept = oldest_kept;
	note("map", "is trimmed to epoch %u", oldest_kept);
	for (uint32_t seed = 0; seed < cluster->plan.pgs; seed++) {
		if (pool && oldest_kept > pool->created &&
		    !was_clean_since(cluster, seed, oldest_kept))
			fail("I10",
			     "maps are trimmed to %u, but pg " PG_FORMAT " was last clean in %u",
			     oldest_kept, POOL_ID, seed,
			     cluster->watcher->pgs[seed].last_epoch_clean);
	}
}

bool watcher_can_spare_a_store(struct cluster *cluster)
{
	if (sim_now(cluster->sim) - cluster->watcher->unsettled_ns < LONG_CLEAN_NS ||
	    !TAILQ_EMPTY(&cluster->orders) || osdmap_pool(newest_map(cluster), POOL_ID)->size < 2 ||
	    !survey_is_clean(cluster, NULL))
		return false;
	FOR_EACH_NODE(node, cluster, cluster->of_kind[NODE_OSD]) {
		if (node->may_fail)
			return false;
		for (uint32_t seed = 0; seed < cluster->plan.pgs; seed++) {
			const struct pg *pg = survey_pg(node, seed);

			if (pg && pg->peering.copy.history.last_epoch_clean <
					  cluster->watcher->pgs[seed].last_epoch_clean)
				return false;
		}
	}
	return true;
}

void watcher_osd_started(struct node *node)
{
	struct watcher *watcher = node->cluster->watcher;

	watcher->osds[node->id] = (struct osd_record){ 0 };
	for (uint32_t seed = 0; seed < node->cluster->plan.pgs; seed++) {
		const struct pg *pg = survey_pg(node, seed);

		watcher->pgs[seed].copies[node->id].seen = (struct last_seen){ 0 };
		if (pg)
			check_new_state(node, pg, seed);
	}
	watcher_check_osd(node);
}

void watcher_osd_ended(struct node *node)
{
	node->cluster->watcher->unsettled_ns = sim_now(node->cluster->sim);
	audit_abandon(&node->cluster->watcher->osds[node->id].audit);
}

void watcher_distrust_clocks(struct cluster *cluster)
{
	cluster->watcher->clocks_have_stopped = true;
}

uint64_t watcher_writes_answered(const struct cluster *cluster)
{
	return cluster->watcher->writes_answered;
}

struct watcher *watcher_create(struct cluster *cluster)
{
	struct watcher *watcher = NEW(struct watcher);

	watcher->cluster = cluster;
	watcher->pgs = must(calloc(cluster->plan.pgs, sizeof(*watcher->pgs)));
	return watcher;
}

void watcher_destroy(struct watcher *watcher)
{
	for (uint32_t seed = 0; seed < watcher->cluster->plan.pgs; seed++)
		ledger_free(&watcher->pgs[seed].ledger);
	free(watcher->pgs);
	free(watcher);
}
