/* The JSON of `status`, `osd dump` and `pg dump`. Field names are Ceph's where they mean the same.
 */
#include "mon/command.h"

static json_t *osd_list(const osd_id_t *osds, uint32_t count)
{
	json_t *list = must(json_array());

	for (uint32_t i = 0; i < count; i++)
		json_array_append_new(list, json_integer(osds[i]));
	return list;
}

static json_t *osd_set_json(const struct osd_set *set)
{
	return osd_list(set->items, set->count);
}

static void add(json_t *object, const char *name, json_t *value)
{
	if (json_object_set_new(object, name, value))
		out_of_memory();
}

static void add_number(json_t *object, const char *name, uint64_t number)
{
	add(object, name, json_integer((json_int_t)MIN(number, INT64_MAX)));
}

static void add_label(json_t *object, const char *name, bytes_t label)
{
	add(object, name, json_sprintf("%.*s", BYTES_ARG(label)));
}

static json_t *add_child(json_t *object, const char *name, json_t *child)
{
	add(object, name, child);
	return child;
}

static json_t *append_object(json_t *list)
{
	json_t *object = json_object();

	if (json_array_append_new(list, object))
		out_of_memory();
	return object;
}

static void add_fsid(json_t *object, const osdmap_t *map)
{
	char text[GUID_TEXT_SIZE];

	add(object, "fsid", json_string(guid_format(&map->cluster.fsid, text)));
}

static void add_state(json_t *object, const char *name, uint32_t state)
{
	char text[PG_STATE_TEXT_SIZE];

	add(object, name, json_string(pg_state_format(state, text)));
}

json_t *report_pool(const pool_info_t *pool)
{
	json_t *out = must(json_object());

	add_number(out, "pool", pool->id);
	add_label(out, "pool_name", pool->name);
	add_number(out, "size", pool->size);
	add_number(out, "min_size", pool->min_size);
	add_number(out, "pg_num", pool->pg_count);
	add(out, "failure_domain", json_string(failure_domain_names[pool->failure_domain]));
	add(out, "confirm_reads", json_boolean(pool->confirm_reads));
	return out;
}

static void describe_osd(json_t *out, const osd_info_t *info)
{
	char addr[ADDR_TEXT_SIZE];

	add_number(out, "osd", info->osd);
	add_number(out, "up", info->up);
	add_number(out, "in", info->in);
	add(out, "weight", json_real((double)info->weight / WEIGHT_ONE));
	add_label(out, "host", info->host);
	add_label(out, "rack", info->rack);
	add(out, "addr", json_string(addr_format(&info->addr, addr)));
	add_number(out, "up_from", info->up_from);
	add_number(out, "up_thru", info->up_thru);
	add_number(out, "down_at", info->down_at);
	add_number(out, "dead_epoch", info->dead_epoch);
	add_number(out, "lost_at", info->lost_at);
}

json_t *report_osds(const struct cluster_view *view)
{
	osdmap_t *map = view->state->map;
	json_t *out = must(json_object());

	add_number(out, "epoch", map->epoch);
	add_fsid(out, map);
	json_t *pools = add_child(out, "pools", json_array());
	json_t *osds = add_child(out, "osds", json_array());
	json_t *temps = add_child(out, "pg_temp", json_array());

	FOR_EACH(pool, map->pools)
		json_array_append_new(pools, report_pool(pool));
	FOR_EACH(info, map->osds)
		if (info->exists)
			describe_osd(append_object(osds), info);
	FOR_EACH(temp, map->pg_temps) {
		json_t *item = append_object(temps);

		add(item, "pgid", json_sprintf(PG_FORMAT, PG_ARG(temp->pg)));
		add(item, "osds", osd_list(temp->osds.items, temp->osds.count));
	}
	return out;
}

static void describe_pg(json_t *out, const struct pg_record *record, uint32_t state)
{
	add(out, "pgid", json_sprintf(PG_FORMAT, PG_ARG(record->pg)));
	add_state(out, "state", state);
	add(out, "up", osd_set_json(&record->mapping.up));
	add(out, "acting", osd_set_json(&record->mapping.acting));
	add(out, "last_update",
	    json_sprintf(EVERSION_FORMAT, EVERSION_ARG(record->stat.last_update)));
	add_number(out, "last_epoch_clean", record->stat.last_epoch_clean);
	add_number(out, "objects", record->stat.objects);
	add_number(out, "bytes", record->stat.bytes);
	add_number(out, "missing", record->stat.missing);
	add_number(out, "unfound", record->stat.unfound);
	add(out, "blocked_by", state ? osd_set_json(&record->blocked_by) : json_array());
}

json_t *report_pgs(const struct cluster_view *view)
{
	json_t *out = must(json_object());

	add_number(out, "epoch", view->state->map->epoch);
	json_t *stats = add_child(out, "pg_stats", json_array());

	FOR_EACH(record, view->pgs->pgs)
		describe_pg(append_object(stats), record, pg_table_state(view->pgs, record));
	return out;
}

static void sum_monitors(json_t *out, const struct raft *raft)
{
	add_number(out, "num_mons", raft->config.members);
	add(out, "leader", json_sprintf("%c", 'a' + raft->config.rank));
	add_number(out, "term", raft->log.ballot.term);
	json_t *quorum = add_child(out, "quorum", json_array());

	for (int rank = 0; rank < raft->config.members; rank++)
		if (raft_in_quorum(raft, rank))
			json_array_append_new(quorum, json_sprintf("%c", 'a' + rank));
}

static void sum_osds(json_t *out, const osdmap_t *map)
{
	uint32_t all = 0, up = 0, in = 0;

	FOR_EACH(info, map->osds) {
		all += info->exists;
		up += info->up;
		in += info->in;
	}
	add_number(out, "epoch", map->epoch);
	add_number(out, "num_osds", all);
	add_number(out, "num_up_osds", up);
	add_number(out, "num_in_osds", in);
}

static void count_states(json_t *list, const struct pg_table *table)
{
	struct {
		struct state_count {
			uint32_t state, count;
		} * items;
		uint32_t count;
	} states = { 0 };

	FOR_EACH(record, table->pgs) {
		uint32_t state = pg_table_state(table, record), i = 0;

		while (i < states.count && states.items[i].state != state)
			i++;
		if (i == states.count)
			APPEND(states, (struct state_count){ state, 0 });
		states.items[i].count++;
	}
	FOR_EACH(each, states) {
		json_t *item = append_object(list);

		add_state(item, "state_name", each->state);
		add_number(item, "count", each->count);
	}
	free(states.items);
}

static void sum_pgs(json_t *out, const struct pg_table *table, const osdmap_t *map)
{
	uint64_t clean = 0, objects = 0, bytes = 0, used = 0, total = 0;

	FOR_EACH(record, table->pgs) {
		clean += pg_table_is_clean(table, record, map->epoch);
		objects += record->stat.objects;
		bytes += record->stat.bytes;
	}
	FOR_EACH(usage, table->osds) {
		used += usage->reporting ? usage->used_bytes : 0;
		total += usage->reporting ? usage->total_bytes : 0;
	}
	add_number(out, "num_pools", map->pools.count);
	add_number(out, "num_pgs", table->pgs.count);
	add_number(out, "num_clean_pgs", clean);
	add_number(out, "num_objects", objects);
	add_number(out, "data_bytes", bytes);
	add_number(out, "bytes_used", used);
	add_number(out, "bytes_total", total);
	count_states(add_child(out, "pgs_by_state", json_array()), table);
}

static void count_backends(json_t *out, const struct pg_table *table)
{
	FOR_EACH(usage, table->osds)
		if (usage->reporting)
			add_number(out, usage->io_backend,
				   json_integer_value(json_object_get(out, usage->io_backend)) + 1);
}

json_t *report_status(const struct cluster_view *view)
{
	json_t *out = must(json_object());

	add_fsid(out, view->state->map);
	add(out, "health", report_health(view));
	sum_monitors(add_child(out, "monmap", json_object()), view->raft);
	sum_osds(add_child(out, "osdmap", json_object()), view->state->map);
	sum_pgs(add_child(out, "pgmap", json_object()), view->pgs, view->state->map);
	count_backends(add_child(out, "io_backends", json_object()), view->pgs);
	return out;
}
