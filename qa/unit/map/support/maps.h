/* Makes each map from the one before, as the monitors do. */
#pragma once

#include <check.h>

#include "common/map/placement.h"

enum {
	POOL = 1
};

/* Maps and their encoded increments by epoch. It starts zeroed. */
struct history {
	osdmap_t *newest, *maps[256];
	struct builder increments[256];
};

static inline const osdmap_t *commit(struct history *history, osdmap_increment_t increment)
{
	static const osdmap_t none;
	const osdmap_t *old = history->newest ? history->newest : &none;

	increment.epoch = old->epoch + 1;
	increment.cluster = old->cluster;
	FOR_EACH(pool, increment.pools)
		increment.cluster.last_pool = MAX(increment.cluster.last_pool, pool->id);
	ck_assert_uint_lt(increment.epoch, ARRAY_SIZE(history->maps));
	ck_assert_int_eq(osdmap_apply(old, &increment, &history->newest), 0);
	codec_encode(&osdmap_increment_codec, &increment, &history->increments[increment.epoch]);
	return history->maps[increment.epoch] = history->newest;
}

static inline void history_free(struct history *history)
{
	for (size_t i = 0; i < ARRAY_SIZE(history->maps); i++) {
		free(history->maps[i]);
		builder_free(&history->increments[i]);
	}
	*history = (struct history){ 0 };
}

static inline osd_info_t plain_osd(osd_id_t osd)
{
	return (osd_info_t){ .osd = osd,
			     .exists = true,
			     .up = true,
			     .in = true,
			     .weight = WEIGHT_ONE,
			     .up_from = 1 };
}

static inline pool_info_t plain_pool(uint32_t pg_count, uint8_t size)
{
	return (pool_info_t){ .id = POOL,
			      .name = bytes_of_string("pool"),
			      .pg_count = pg_count,
			      .size = size,
			      .min_size = 1 };
}

static inline const osdmap_t *commit_osd(struct history *history, osd_info_t osd)
{
	return commit(history, (osdmap_increment_t){ .osds = { &osd, 1 } });
}

static inline const osdmap_t *commit_pool(struct history *history, pool_info_t pool)
{
	return commit(history, (osdmap_increment_t){ .pools = { &pool, 1 } });
}

static inline const osdmap_t *commit_pool_removal(struct history *history, uint32_t pool)
{
	return commit(history, (osdmap_increment_t){ .removed_pools = { &pool, 1 } });
}

static inline const osdmap_t *commit_up(struct history *history, osd_id_t id, bool up)
{
	osd_info_t osd = history->newest->osds.items[id];

	osd.up = up;
	osd.up_from = up ? history->newest->epoch + 1 : osd.up_from;
	return commit_osd(history, osd);
}

/* A pg_temp of one OSD, or with NO_OSD none. */
static inline const osdmap_t *commit_primary(struct history *history, uint32_t seed, osd_id_t osd)
{
	pg_temp_t temp = { { POOL, seed }, { &osd, osd != NO_OSD } };

	return commit(history, (osdmap_increment_t){ .pg_temps = { &temp, 1 } });
}
