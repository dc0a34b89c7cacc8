#include "qa/sim/cluster/maps.h"

#include "qa/sim/cluster/timeline.h"
#include "qa/sim/cluster/watcher.h"

static const osdmap_t no_map;

const osdmap_t *map_at(const struct cluster *cluster, epoch_t epoch)
{
	INVARIANT(epoch <= cluster->maps.count);
	return epoch ? cluster->maps.items[epoch - 1] : &no_map;
}

const osdmap_t *newest_map(const struct cluster *cluster)
{
	return map_at(cluster, cluster->maps.count);
}

const struct pg_mapping *newest_mapping(const struct cluster *cluster, uint32_t seed)
{
	return &cluster->mappings[seed];
}

struct pg_mapping mapping_in(const osdmap_t *map, uint32_t seed)
{
	struct pg_mapping mapping = { 0 };

	pg_mapping_update(&mapping, map, (pg_id_t){ POOL_ID, seed });
	return mapping;
}

/* The OSDs are the first nodes. */
node_set nodes_of(const struct osd_set *osds)
{
	node_set nodes = 0;

	for (uint32_t i = 0; i < osds->count; i++)
		nodes |= (node_set)1 << osds->items[i];
	return nodes;
}

void print_mapping(FILE *out, const struct pg_mapping *mapping)
{
	fputs("up", out);
	FOR_EACH(osd, mapping->up)
		fprintf(out, " %d", *osd);
	fputs(", acting", out);
	FOR_EACH(osd, mapping->acting)
		fprintf(out, " %d", *osd);
	fprintf(out, " (size %u, min_size %u)", mapping->size, mapping->min_size);
}

static bool has_changed(const osd_info_t *was, const osd_info_t *is)
{
	return !was || was->up != is->up || was->in != is->in || was->up_thru != is->up_thru ||
	       was->up_from != is->up_from || was->dead_epoch != is->dead_epoch;
}

static void record_map(struct cluster *cluster, const osdmap_t *map)
{
	const osdmap_t *before = newest_map(cluster);

	/* A leader proposes a change only once it has applied the one before. */
	INVARIANT(map->epoch == before->epoch + 1);
	APPEND(cluster->maps, must(codec_clone(&osdmap_codec, map)));
	FOR_EACH(osd, map->osds) {
		if (osd->exists && has_changed(osdmap_osd(before, osd->osd), osd))
			note("map", "epoch %u: osd.%d is %s%s%s, up_from %u, up_thru %u",
			     map->epoch, osd->osd, osd->up ? "up" : "down",
			     osd_is_dead(osd) ? ", dead" : "", osd->in ? "" : ", out", osd->up_from,
			     osd->up_thru);
	}
	for (pg_id_t pg = { POOL_ID, 0 }; pg.seed < cluster->plan.pgs; pg.seed++) {
		bool moved = pg_mapping_update(&cluster->mappings[pg.seed], map, pg);
		FILE *out = moved ? timeline_line("map") : NULL;

		if (!out)
			continue;
		fprintf(out, "epoch %u: pg " PG_FORMAT " is ", map->epoch, PG_ARG(pg));
		print_mapping(out, &cluster->mappings[pg.seed]);
		fputc('\n', out);
	}
	watcher_check_map(cluster);
}

static bool maps_are_equal(const osdmap_t *a, const osdmap_t *b)
{
	struct builder left = { 0 }, right = { 0 };

	INVARIANT(!codec_encode(&osdmap_codec, a, &left) &&
		  !codec_encode(&osdmap_codec, b, &right));

	bool equal = bytes_equal(builder_bytes(&left), builder_bytes(&right));

	builder_free(&left);
	builder_free(&right);
	return equal;
}

void maps_watch_monitor(struct node *node)
{
	struct cluster *cluster = node->cluster;
	const struct raft *raft = monitor_raft(node->monitor);
	const osdmap_t *map = monitor_map(node->monitor);
	struct error error;

	if (consensus_check(&cluster->consensus, raft, &error))
		fail("Raft", "%s", error.text);
	if (map->epoch > cluster->maps.count)
		record_map(cluster, map);
	watcher_check_trimming(cluster, monitor_oldest_epoch(node->monitor));
	if (map->epoch == node->epoch_checked)
		return;
	node->epoch_checked = map->epoch;
	if (map->epoch && !maps_are_equal(map, map_at(cluster, map->epoch)))
		fail("Raft", "%s has a map of epoch %u that others do not", node->name, map->epoch);
}

void maps_free(struct cluster *cluster)
{
	FOR_EACH(map, cluster->maps)
		free(*map);
	free(cluster->maps.items);
	free(cluster->mappings);
	consensus_checker_free(&cluster->consensus);
}
