#include "qa/sim/cluster/damage.h"

#include <jansson.h>

#include "common/base/object_key.h"
#include "osd/daemon.h"
#include "osd/store/format.h"
#include "qa/sim/cluster/blocks.h"
#include "qa/sim/cluster/maps.h"
#include "qa/sim/cluster/operator.h"
#include "qa/sim/cluster/survey.h"
#include "qa/sim/cluster/timeline.h"
#include "qa/sim/cluster/workload.h"

#define SCRUB_LIMIT_NS SECONDS(120)
#define CHECKPOINT_NS SECONDS(7)
#define POLL_NS MILLISECONDS(20)

void damage_osd_started(struct node *osd)
{
	sim_decay_disk(osd->process, JOURNAL_OFFSET + osd->options.osd_journal_size,
		       osd->decay_percent);
}

void damage_decay(struct node *osd, unsigned percent)
{
	osd->decay_percent = percent;
	osd->has_bad_data |= percent != 0;
	if (osd->process)
		damage_osd_started(osd);
}

static struct store_object *hold(struct node *osd, const struct sim_object *object)
{
	if (osd->kind != NODE_OSD || !survey_pg(osd, object->pg_seed))
		fail("scenario", "%s has no copy of %s", osd->name, object->name);

	struct store_object *stored = store_hold(osd->osd->service.store, object->key, NULL);

	INVARIANT(sim_run_until_set(osd->cluster->sim, &stored->loaded, SECONDS(1)));
	osd->has_bad_data = true;
	return stored;
}

static uint64_t locate(struct node *osd, const struct sim_object *object, uint32_t block)
{
	struct store_object *stored = hold(osd, object);
	uint64_t offset = blocks_uncache(osd->osd->service.store, stored, block);

	store_release(osd->osd->service.store, stored);
	if (!offset)
		fail("scenario", "%s has not checkpointed block %u of %s", osd->name, block,
		     object->name);
	return offset;
}

void damage_rot(struct node *osd, const struct sim_object *object, uint32_t block)
{
	char path[sizeof(osd->options.osd_data) + sizeof("/block")];

	snprintf(path, sizeof(path), "%s/block", osd->options.osd_data);
	sim_flip_bytes(osd->machine, path, locate(osd, object, block), 1);
}

void damage_break_sector(struct node *osd, const struct sim_object *object, uint32_t block)
{
	sim_break_sector(osd->process, locate(osd, object, block));
}

void damage_break_index(struct node *osd)
{
	struct cluster *cluster = osd->cluster;

	if (osd->kind != NODE_OSD || !osd->process)
		fail("scenario", "%s is no running OSD", osd->name);
	sim_break_index(osd->process);
	osd->may_fail = true;
	for (unsigned i = 0; i < cluster->plan.objects; i++)
		workload_object(cluster, i)->forfeit |= cluster->plan.size == 1;
}

bool damage_tamper(struct node *osd, const struct sim_object *object, const char *part)
{
	pair_list_t stranger = {
		&(pair_t){ bytes_of_string("stranger"), bytes_of_string(osd->name) }, 1
	};
	struct {
		const char *part;
		mutation_t mutation;
	} ways[] = {
		{ "data", { .kind = MUTATION_ZERO, .length = 1 + osd->id } },
		{ "xattrs", { .kind = MUTATION_SET_XATTRS, .pairs = stranger } },
		{ "omap", { .kind = MUTATION_SET_OMAP, .pairs = stranger } },
		{ "existence", { .kind = MUTATION_REMOVE } },
	}, *way = ways;

	while (strcmp(way->part, part) != 0)
		if (++way == ways + ARRAY_SIZE(ways))
			return false;

	struct store_object *stored = hold(osd, object);
	struct store *store = osd->osd->service.store;
	object_change_t change = { stored->version, stored->mtime_ns,
				   .mutations = { &way->mutation, 1 } };

	if (!stored->exists && way->mutation.kind == MUTATION_REMOVE) {
		way->mutation.kind = MUTATION_CREATE;
		change.version = (eversion_t){ 1, 1 };
	}
	store_change(store, survey_pg(osd, object->pg_seed)->stored, stored, &change, NULL, false);
	store_commit(store, NULL);
	store_release(store, stored);
	osd->cluster->tampered = true;
	return true;
}

static node_set damaged_osds(struct cluster *cluster)
{
	node_set damaged = 0;

	FOR_EACH_NODE(osd, cluster, cluster->of_kind[NODE_OSD])
		damaged |= osd->has_bad_data ? node_bit(osd) : 0;
	return damaged;
}

static bool *forfeit_of(struct cluster *cluster, bytes_t key)
{
	for (unsigned i = 0; i < cluster->plan.objects; i++)
		if (object_keys_are_kin(workload_object(cluster, i)->key, key))
			return &workload_object(cluster, i)->forfeit;
	return &cluster->others_forfeit;
}

/* From then on its clones, and what is made of them, may have the lost blocks on any OSD. */
static void check_forfeit(struct node *osd, struct pg *pg, bytes_t key)
{
	bool *forfeit = forfeit_of(osd->cluster, key);

	if (*forfeit)
		return;
	FOR_EACH(member, pg->peering.members) {
		const struct node *holder = osd_node(osd->cluster, member->who.osd);

		if (!holder->has_bad_data && osd_set_has(&pg_mapping_of(pg)->acting, holder->id) &&
		    !missing_find(peering_missing_of(&pg->peering, member), key))
			fail("I13", "%s gives up blocks of %s, of which %s has a good copy",
			     osd->name, object_key_show(key).text, holder->name);
	}
	*forfeit = true;
}

static void watch_pg(struct node *osd, struct pg *pg)
{
	struct cluster *cluster = osd->cluster;
	const integrity_record_t *record = &pg->integrity.record;

	if ((record->repaired || record->damaged.count) && !damaged_osds(cluster))
		fail("I13", "%s finds damage in pg " PG_FORMAT ", though there is none", osd->name,
		     PG_ARG(pg->peering.id));
	FOR_EACH(damaged, record->damaged) {
		if (damaged->differs && !cluster->tampered)
			fail("I13", "copies in pg " PG_FORMAT " differ", PG_ARG(pg->peering.id));
		if (damaged->lost)
			check_forfeit(osd, pg, damaged->object);
	}
}

void damage_watch(struct node *osd)
{
	PG_FOREACH(pg, &osd->osd->service)
	watch_pg(osd, pg);
}

void damage_check_refusal(struct cluster *cluster, bytes_t key)
{
	if (!*forfeit_of(cluster, key))
		fail("I13", "a client gets EIO for %s, which no primary has given up",
		     object_key_show(key).text);
	cluster->refusals++;
}

static json_t *ask_for_scrub(struct cluster *cluster, uint32_t seed, bool deep, json_t *earlier)
{
	json_t *answer =
		operator_ask_pg(cluster, seed,
				json_pack("{ss sO*}", "prefix", deep ? "deep_scrub" : "scrub",
					  "ticket", json_object_get(earlier, "ticket")),
				SCRUB_LIMIT_NS);

	json_decref(earlier);
	if (!answer)
		fail("I11", "pg " PG_FORMAT " does not take a scrub", POOL_ID, seed);
	return answer;
}

struct scrub_sums damage_scrub(struct cluster *cluster, bool deep)
{
	uint32_t count = osdmap_pool(newest_map(cluster), POOL_ID)->pg_count;
	uint64_t limit_ns = sim_now(cluster->sim) + SCRUB_LIMIT_NS;
	json_t **answers = must(calloc(count, sizeof(json_t *)));
	struct scrub_sums sums = { 0 };

	for (uint32_t seed = 0; seed < count; seed++)
		answers[seed] = ask_for_scrub(cluster, seed, deep, NULL);
	for (uint32_t seed = 0; seed < count; seed++) {
		while (strcmp(json_string_value(json_object_get(answers[seed], "progress")),
			      "done") != 0) {
			if (sim_now(cluster->sim) > limit_ns)
				fail("I11", "the scrub of pg " PG_FORMAT " never ends", POOL_ID,
				     seed);
			sim_run_for(cluster->sim, POLL_NS);
			answers[seed] = ask_for_scrub(cluster, seed, deep, answers[seed]);
		}
		sums.errors += json_integer_value(json_object_get(answers[seed], "errors"));
		sums.repaired += json_integer_value(json_object_get(answers[seed], "repaired"));
		json_decref(answers[seed]);
	}
	free((void *)answers);
	return sums;
}

void damage_end_schedule(struct cluster *cluster)
{
	FOR_EACH_NODE(osd, cluster, cluster->of_kind[NODE_OSD]) {
		osd->options.osd_scrub_interval = osd->options.osd_deep_scrub_interval = 0;
		osd->options.osd_scrub_auto_repair = true;
	}
}

bool damage_has_forfeits(struct cluster *cluster)
{
	for (unsigned i = 0; i < cluster->plan.objects; i++)
		if (workload_object(cluster, i)->forfeit)
			return true;
	return cluster->others_forfeit;
}

void damage_settle(struct cluster *cluster)
{
	if (!damaged_osds(cluster))
		return;
	/* Until its checkpoint, a write to part of a block may hide that the rest is bad. */
	sim_run_for(cluster->sim, CHECKPOINT_NS);
	damage_scrub(cluster, true);

	struct scrub_sums second = damage_scrub(cluster, true);

	if (second.repaired || (second.errors && !damage_has_forfeits(cluster)))
		fail("I13", "a second deep scrub finds %" PRIu64 " errors", second.errors);
}
