/* A whole map and then increments, each followed by all that its holders look up in it. */
#include "common/map/placement.h"
#include "qa/fuzz/fuzz.h"
#include "qa/sim/stage/stage.h"

const struct codec *const fuzz_input_codec = &bytes_list_codec;

static void place(const osdmap_t *map, const pool_info_t *pool, uint32_t seed)
{
	struct pg_mapping mapping = { 0 };

	pg_mapping_update(&mapping, map, (pg_id_t){ pool->id, seed });
	INVARIANT(mapping.up.count <= pool->size);
	FOR_EACH(osd, mapping.acting)
		INVARIANT(osdmap_is_up(map, *osd));
	INVARIANT(pg_seed_of_hash(UINT32_MAX, pool->pg_count) < pool->pg_count);
}

static void use(const osdmap_t *map)
{
	struct builder encoded = { 0 };
	osdmap_t *again;

	FOR_EACH(pool, map->pools) {
		INVARIANT(osdmap_pool(map, pool->id) == pool && osdmap_pool_named(map, pool->name));
		FOR_EACH(snapshot, pool->snaps.live)
			INVARIANT(snaps_find(&pool->snaps, snapshot->id) == snapshot);
		place(map, pool, 0);
		place(map, pool, pool->pg_count - 1);
	}
	FOR_EACH(temp, map->pg_temps)
		place(map, osdmap_pool(map, temp->pg.pool), temp->pg.seed);
	FOR_EACH(entry, map->blocklist)
		INVARIANT(osdmap_blocklisting(map, entry->instance) == entry);
	FOR_EACH(entry, map->revocations)
		INVARIANT(osdmap_revokes(map, entry->serial));
	INVARIANT(!codec_encode(&osdmap_codec, map, &encoded));
	INVARIANT(!osdmap_decode(builder_bytes(&encoded), &again));
	free(again);
	builder_free(&encoded);
}

void fuzz_run(const void *input)
{
	const bytes_list_t *encodings = input;
	osdmap_t *map = NULL, *next;

	FOR_EACH(encoded, *encodings) {
		if (map ? osdmap_apply_encoded(map, *encoded, &next)
			: osdmap_decode(*encoded, &next))
			continue;
		free(map);
		map = next;
		use(map);
	}
	free(map);
}

void fuzz_make_seeds(void)
{
	static const char *const commands[] = {
		"{\"prefix\":\"osd pool mksnap\",\"pool\":\"data\",\"snap\":\"s\"}",
		"{\"prefix\":\"osd pool create\",\"pool\":\"third\",\"failure_domain\":\"rack\"}",
		"{\"prefix\":\"osd out\",\"ids\":[0]}",
		"{\"prefix\":\"auth rotate\",\"entity\":\"osd.1\"}",
	};
	struct stage *stage = stage_new();
	osd_id_t osds[] = { 1, 0 };
	bytes_list_t seed = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		epoch_t epoch = monitor_map(stage->monitor)->epoch;

		seed.count = 0;
		APPEND(seed, fuzz_encode(&osdmap_codec, monitor_map(stage->monitor)));
		INVARIANT(!guest_ask(stage->admin, bytes_of_string(commands[i])));
		while (epoch < monitor_map(stage->monitor)->epoch)
			APPEND(seed, monitor_increment(stage->monitor, ++epoch));

		osdmap_increment_t rest = {
			.epoch = epoch + 1,
			.cluster = monitor_map(stage->monitor)->cluster,
			.removed_pools = { &(uint32_t){ OTHER_POOL }, 1 },
			.pg_temps = { &(pg_temp_t){ { DATA_POOL, 0 }, { osds, 2 } }, 1 },
			.blocklist = { &(blocklisting_t){ 7, epoch, SECONDS(1) }, 1 },
		};

		APPEND(seed, fuzz_encode(&osdmap_increment_codec, &rest));
		fuzz_add_seed(&seed);
	}
	free(seed.items);
}
