/* The JSON of the commands that report. Field names are Ceph's where they mean the same. */
#include <time.h>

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
	add_number(out, "quota_max_bytes", pool->quota.max_bytes);
	add_number(out, "quota_max_objects", pool->quota.max_objects);
	add(out, "application_metadata", report_applications(pool));
	add_label(out, "queue", pool->queue.length ? pool->queue : bytes_of_string("default"));
	return out;
}

static double reweight_of(const osd_info_t *info)
{
	return 1 - (double)info->discount / WEIGHT_ONE;
}

static void describe_osd(json_t *out, const osd_info_t *info)
{
	char addr[ADDR_TEXT_SIZE];

	add_number(out, "osd", info->osd);
	add_number(out, "up", info->up);
	add_number(out, "in", info->in);
	add(out, "weight", json_real((double)info->weight / WEIGHT_ONE));
	add(out, "reweight", json_real(reweight_of(info)));
	add(out, "noout", json_boolean(info->noout));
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
	json_t *exceptions = add_child(out, "exceptions", json_array());

	add(out, "flags", json_string(map->cluster.noout ? "noout" : ""));
	FOR_EACH(exception, map->exceptions) {
		json_t *item = append_object(exceptions);

		add(item, "pgid", json_sprintf(PG_FORMAT, PG_ARG(exception->pg)));
		add_number(item, "from", exception->from);
		add_number(item, "to", exception->to);
	}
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

struct stamp_text report_stamp(uint64_t wall_clock_ns)
{
	struct stamp_text stamp = { "" };
	time_t seconds = (time_t)(wall_clock_ns / SECONDS(1));
	struct tm parts;

	if (wall_clock_ns)
		strftime(stamp.text, sizeof(stamp.text), "%FT%TZ", gmtime_r(&seconds, &parts));
	return stamp;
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
	add_number(out, "damaged", record->stat.integrity.damaged);
	add_number(out, "repaired", record->stat.integrity.repaired);
	add(out, "last_scrub_stamp",
	    json_string(report_stamp(record->stat.integrity.scrubbed_ns).text));
	add(out, "last_deep_scrub_stamp",
	    json_string(report_stamp(record->stat.integrity.deep_scrubbed_ns).text));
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
	add_number(out, "num_mons", raft->roster.count);
	add(out, "leader", json_sprintf("%c", MON_LETTER(raft->config.self)));
	add_number(out, "term", raft->log.ballot.term);
	json_t *quorum = add_child(out, "quorum", json_array());

	FOR_EACH(member, raft->roster)
		if (member->votes && raft_in_quorum(raft, member->id))
			json_array_append_new(quorum, json_sprintf("%c", MON_LETTER(member->id)));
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

static struct osd_usage total_usage(const struct pg_table *table)
{
	struct osd_usage sum = { 0 };

	FOR_EACH(usage, table->osds) {
		sum.used_bytes += usage->reporting ? usage->used_bytes : 0;
		sum.total_bytes += usage->reporting ? usage->total_bytes : 0;
	}
	return sum;
}

static uint64_t free_bytes(const struct osd_usage *usage)
{
	return usage->total_bytes - MIN(usage->used_bytes, usage->total_bytes);
}

static void sum_pgs(json_t *out, const struct pg_table *table, const osdmap_t *map)
{
	struct osd_usage space = total_usage(table);
	uint64_t clean = 0, objects = 0, bytes = 0, repaired = 0;

	FOR_EACH(record, table->pgs) {
		repaired += record->stat.integrity.repaired;
		clean += pg_table_is_clean(table, record, map->epoch);
		objects += record->stat.objects;
		bytes += record->stat.bytes;
	}
	add_number(out, "num_pools", map->pools.count);
	add_number(out, "num_pgs", table->pgs.count);
	add_number(out, "num_clean_pgs", clean);
	add_number(out, "num_objects", objects);
	add_number(out, "num_repaired", repaired);
	add_number(out, "data_bytes", bytes);
	add_number(out, "bytes_used", space.used_bytes);
	add_number(out, "bytes_avail", free_bytes(&space));
	add_number(out, "bytes_total", space.total_bytes);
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
	add(out, "dashboard", view->dashboard_url ? json_string(view->dashboard_url) : json_null());
	add(out, "activity", chronicle_present(view->chronicle));
	sum_monitors(add_child(out, "monmap", json_object()), view->raft);
	sum_osds(add_child(out, "osdmap", json_object()), view->state->map);
	sum_pgs(add_child(out, "pgmap", json_object()), view->pgs, view->state->map);
	count_backends(add_child(out, "io_backends", json_object()), view->pgs);
	return out;
}

json_t *report_version(const struct cluster_view *view UNUSED)
{
	return json_pack("{ss}", "version", TENURE_VERSION);
}

json_t *report_fsid(const struct cluster_view *view)
{
	json_t *out = must(json_object());

	add_fsid(out, view->state->map);
	return out;
}

/* The pool's PGs are the next `pg_count` records. */
static void sum_pool(json_t *out, const pool_info_t *pool, const struct pg_record *records)
{
	uint64_t objects = 0, bytes = 0, used = 0, degraded = 0, unfound = 0, damaged = 0,
		 repaired = 0;

	for (const struct pg_record *record = records; record < records + pool->pg_count;
	     record++) {
		uint32_t copies = MIN(record->mapping.acting.count, pool->size);

		objects += record->stat.objects;
		bytes += record->stat.bytes;
		used += record->stat.bytes * copies;
		degraded += record->stat.missing + record->stat.objects * (pool->size - copies);
		unfound += record->stat.unfound;
		damaged += record->stat.integrity.damaged;
		repaired += record->stat.integrity.repaired;
	}
	add_number(out, "stored", bytes);
	add_number(out, "objects", objects);
	add_number(out, "kb_used", howmany(used, 1024));
	add_number(out, "bytes_used", used);
	add_number(out, "copies", objects * pool->size);
	add_number(out, "degraded", degraded);
	add_number(out, "unfound", unfound);
	add_number(out, "damaged", damaged);
	add_number(out, "repaired", repaired);
}

json_t *report_totals(const struct cluster_view *view)
{
	struct osd_usage space = total_usage(view->pgs);
	json_t *out = must(json_object());
	json_t *total = add_child(out, "stats", json_object());
	uint64_t objects = 0;

	FOR_EACH(record, view->pgs->pgs)
		objects += record->stat.objects;
	add_number(total, "total_bytes", space.total_bytes);
	add_number(total, "total_avail_bytes", free_bytes(&space));
	add_number(total, "total_used_bytes", space.used_bytes);
	add_number(total, "total_objects", objects);
	return out;
}

json_t *report_space(const struct cluster_view *view)
{
	const struct pg_record *records = view->pgs->pgs.items;
	struct osd_usage space = total_usage(view->pgs);
	json_t *out = report_totals(view);
	json_t *pools = add_child(out, "pools", json_array());

	FOR_EACH(pool, view->state->map->pools) {
		json_t *item = append_object(pools);
		json_t *stats = add_child(item, "stats", json_object());

		add_label(item, "name", pool->name);
		add_number(item, "id", pool->id);
		sum_pool(stats, pool, records);
		add_number(stats, "max_avail", free_bytes(&space) / pool->size);
		records += pool->pg_count;
	}
	return out;
}

json_t *report_osd_ids(const struct cluster_view *view)
{
	json_t *ids = must(json_array());

	FOR_EACH(info, view->state->map->osds)
		if (info->exists)
			json_array_append_new(ids, json_integer(info->osd));
	return ids;
}

json_t *report_one_osd(const struct cluster_view *view, const osd_info_t *info)
{
	const struct osd_usage *usage = &view->pgs->osds.items[info->osd];
	json_t *out = must(json_object());
	uint32_t pgs = 0;

	FOR_EACH(record, view->pgs->pgs)
		pgs += osd_set_has(&record->mapping.acting, info->osd);
	add_number(out, "whoami", info->osd);
	describe_osd(out, info);
	add_number(out, "num_pgs", pgs);
	add_number(out, "bytes_total", usage->total_bytes);
	add_number(out, "bytes_used", usage->used_bytes);
	add(out, "io_backend", json_string(usage->io_backend));
	return out;
}

static int compare_places(const void *a, const void *b)
{
	const osd_info_t *left = a, *right = b;
	int order = bytes_compare(left->rack, right->rack);

	if (!order)
		order = bytes_compare(left->host, right->host);
	return order ? order : left->osd - right->osd;
}

static json_t *add_node(json_t *nodes, json_t *parent, json_int_t id, const char *type)
{
	json_t *node = append_object(nodes);

	add(node, "id", json_integer(id));
	add(node, "type", json_string(type));
	json_array_append_new(json_object_get(parent, "children"), json_integer(id));
	return node;
}

/* Buckets have negative ids, which hold for this answer only. */
static json_t *add_bucket(json_t *nodes, json_t *parent, const char *type, bytes_t name)
{
	json_t *node = add_node(nodes, parent, -1 - (json_int_t)json_array_size(nodes), type);

	add_label(node, "name", name);
	add(node, "children", json_array());
	return node;
}

static void add_leaf(json_t *nodes, json_t *host, const osd_info_t *info)
{
	json_t *node = add_node(nodes, host, info->osd, "osd");

	add(node, "name", json_sprintf("osd.%d", info->osd));
	add(node, "crush_weight", json_real((double)info->weight / WEIGHT_ONE));
	add(node, "status", json_string(info->up ? "up" : "down"));
	add(node, "reweight", json_real(info->in ? reweight_of(info) : 0));
}

/* Each node follows its parent. Hosts without a rack hang from the root. */
json_t *report_tree(const struct cluster_view *view)
{
	json_t *out = must(json_object()), *nodes = add_child(out, "nodes", json_array());
	json_t *root = add_bucket(nodes, NULL, "root", bytes_of_string("default"));
	json_t *rack = root, *host = NULL;
	osd_info_list_t osds = { 0 };

	FOR_EACH(info, view->state->map->osds)
		if (info->exists)
			APPEND(osds, *info);
	if (osds.count)
		qsort(osds.items, osds.count, sizeof(*osds.items), compare_places);
	FOR_EACH(info, osds) {
		bool new_rack = !host || !bytes_equal(info->rack, info[-1].rack);

		if (new_rack && info->rack.length)
			rack = add_bucket(nodes, root, "rack", info->rack);
		if (new_rack || !bytes_equal(info->host, info[-1].host))
			host = add_bucket(nodes, rack, "host", info->host);
		add_leaf(nodes, host, info);
	}
	free(osds.items);
	add(out, "stray", json_array());
	return out;
}

static json_t *child_named(json_t *object, const char *name)
{
	json_t *child = json_object_get(object, name);

	return child ? child : add_child(object, name, json_object());
}

json_t *report_services(const struct cluster_view *view)
{
	json_t *out = must(json_object()), *services = child_named(out, "services"), *each;
	const char *service, *daemon;
	size_t i;

	json_array_foreach(view->services, i, each)
		if (json_unpack(each, "{ssss}", "service", &service, "daemon", &daemon) == 0)
			json_object_set(child_named(child_named(services, service), "daemons"),
					daemon, each);
	return out;
}
