#include "qa/sim/cluster/copies.h"

#include "common/base/crc32c.h"
#include "common/base/object_key.h"
#include "osd/daemon.h"
#include "qa/sim/cluster/maps.h"
#include "qa/sim/cluster/survey.h"
#include "qa/sim/cluster/timeline.h"
#include "qa/sim/cluster/workload.h"

#define READ_LIMIT_NS SECONDS(10)

struct expectation {
	const struct sim_object *object;
	unsigned snap;
	eversion_t version;
};

struct audit {
	struct store_query query;
	struct audit **owner;
	struct node *osd;
	struct key_range range;
	struct {
		struct expectation *items;
		size_t count;
	} expectations;
};

void audit_abandon(struct audit **audit)
{
	if (!*audit)
		return;
	store_query_clear(&(*audit)->query);
	free((*audit)->expectations.items);
	free(*audit);
	*audit = NULL;
}

/* Of the object itself for 0. */
static bytes_t key_at(const struct sim_object *object, unsigned snap, uint8_t room[MAX_KEY_BYTES])
{
	return object_key_at(object->key, snap ? snap : SNAP_HEAD, room);
}

static eversion_t listed_version(listed_object_list_t objects, bytes_t key)
{
	FOR_EACH(listed, objects) {
		if (bytes_equal(listed->key, key))
			return listed->version;
	}
	return (eversion_t){ 0 };
}

static void audit_listed(struct store_query *query)
{
	struct audit *audit = container_of(query, struct audit, query);

	if (query->result && audit->osd->may_fail) {
		audit_abandon(audit->owner);
		return;
	}
	INVARIANT(!query->result && !query->more);
	FOR_EACH(expected, audit->expectations) {
		uint8_t room[MAX_KEY_BYTES];
		eversion_t stored = listed_version(query->objects,
						   key_at(expected->object, expected->snap, room));

		if (!eversion_equal(stored, expected->version))
			fail("I9",
			     "%s stores " EVERSION_FORMAT " of %s@%u (pg " PG_FORMAT
			     "), does not miss it, and has logged " EVERSION_FORMAT,
			     audit->osd->name, EVERSION_ARG(stored), expected->object->name,
			     expected->snap, POOL_ID, expected->object->pg_seed,
			     EVERSION_ARG(expected->version));
	}
	audit_abandon(audit->owner);
}

void audit_begin(struct audit **owner, struct node *osd, uint32_t seed, const struct ledger *ledger)
{
	struct cluster *cluster = osd->cluster;
	const struct pg_copy *copy = &survey_pg(osd, seed)->peering.copy;
	struct audit *audit = *owner = NEW(struct audit);

	audit->owner = owner;
	audit->osd = osd;
	audit->range = pg_key_range((pg_id_t){ POOL_ID, seed }, cluster->plan.pgs);
	for (unsigned i = 0; i < cluster->plan.objects; i++) {
		const struct sim_object *object = workload_object(cluster, i);

		for (unsigned snap = 0; object->pg_seed == seed && snap <= cluster->snapshots.taken;
		     snap++) {
			uint8_t room[MAX_KEY_BYTES];
			bytes_t key = key_at(object, snap, room);

			if (copy_covers(copy, key) && !missing_find(&copy->missing, key))
				APPEND(audit->expectations,
				       (struct expectation){
					       object, snap,
					       ledger_expect(ledger, &copy->log, key) });
		}
	}
	audit->query = (struct store_query){ .kind = STORE_LIST,
					     .start = RANGE_START(audit->range),
					     .end = RANGE_END(audit->range),
					     .max_entries = UINT32_MAX,
					     .max_bytes = UINT32_MAX,
					     .done = audit_listed };
	if (store_query(osd->osd->service.store, NULL, &audit->query))
		audit_listed(&audit->query);
}

struct reading {
	struct store_query query;
	bool done;
};

static void reading_done(struct store_query *query)
{
	container_of(query, struct reading, query)->done = true;
}

static uint32_t digest_pairs(uint32_t digest, pair_list_t pairs)
{
	FOR_EACH(pair, pairs) {
		digest = crc32c(digest, pair->key.data, pair->key.length);
		digest = crc32c(digest, pair->value.data, pair->value.length);
	}
	return crc32c(digest, &pairs.count, sizeof(pairs.count));
}

static uint32_t digest_query(uint32_t digest, struct node *osd, struct store_object *object,
			     enum store_query_kind kind, bool forfeit)
{
	struct reading reading = { .query = { .kind = kind,
					      .length = object->size,
					      .max_entries = UINT32_MAX,
					      .max_bytes = UINT32_MAX,
					      .from_disk = true,
					      .salvages = forfeit,
					      .done = reading_done } };
	const struct chain *data = &reading.query.data;

	reading.done = store_query(osd->osd->service.store, object, &reading.query);
	if (!sim_run_until_set(osd->cluster->sim, &reading.done, READ_LIMIT_NS) ||
	    reading.query.result)
		fail("I10", "%s cannot read a clean copy", osd->name);
	for (uint32_t i = 0; i < data->count; i++)
		digest = crc32c(digest, chain_slices(data)[i].data, chain_slices(data)[i].length);
	digest = digest_pairs(digest, reading.query.pairs);
	store_query_clear(&reading.query);
	return digest;
}

static uint32_t digest_object(struct node *osd, bytes_t key, bool forfeit)
{
	struct store *store = osd->osd->service.store;
	struct store_object *object = store_hold(store, key, NULL);
	uint32_t digest = 0;

	if (!sim_run_until_set(osd->cluster->sim, &object->loaded, READ_LIMIT_NS) || object->error)
		fail("I10", "%s cannot load a clean copy", osd->name);
	if (object->exists) {
		uint64_t facts[] = { object->size, object->version.epoch, object->version.counter,
				     object->mtime_ns };

		digest = digest_pairs(crc32c(0, facts, sizeof(facts)), object->xattrs);
		digest = digest_query(digest, osd, object, STORE_READ, forfeit);
		digest = digest_query(digest, osd, object, STORE_OMAP_SCAN, forfeit);
	}
	store_release(store, object);
	return digest;
}

/* The digest of what is absent is 0. */
static void compare(struct cluster *cluster, const struct sim_object *object, unsigned snap,
		    bool may_exist)
{
	const osdmap_t *map = newest_map(cluster);
	struct osd_set acting = mapping_in(map, object->pg_seed).acting;
	uint8_t room[MAX_KEY_BYTES];
	bytes_t key = key_at(object, snap, room);
	uint32_t digest =
		may_exist ? digest_object(osd_node(cluster, acting.items[0]), key, object->forfeit)
			  : 0;

	FOR_EACH_NODE(osd, cluster, nodes_of(&acting)) {
		/* A late mark-down may have moved the PG, and its copy with it. */
		if (digest_object(osd, key, object->forfeit) != digest &&
		    map == newest_map(cluster))
			fail("I10", "%s@%u (pg " PG_FORMAT ") on %s %s", object->name, snap,
			     POOL_ID, object->pg_seed, osd->name,
			     may_exist ? "differs from the primary's" : "was never trimmed");
	}
}

void copies_compare(struct cluster *cluster)
{
	for (unsigned i = 0; i < cluster->plan.objects; i++)
		for (unsigned snap = 0; snap <= cluster->snapshots.taken; snap++)
			compare(cluster, workload_object(cluster, i), snap, true);
}

void copies_expect_no_clones(struct cluster *cluster)
{
	for (unsigned i = 0; i < cluster->plan.objects; i++)
		for (unsigned snap = 1; snap <= cluster->snapshots.taken; snap++)
			compare(cluster, workload_object(cluster, i), snap, false);
}
