/* The calls about the cluster and its pools that are made of monitor commands. */
#include "client/api/command.h"
#include "client/api/handles.h"
#include "client/render.h"

#define DEFAULT_AUID UINT64_MAX

/* Any answer follows the maps that were committed before the question. */
int rados_wait_for_latest_osdmap(rados_t cluster)
{
	return run_json(cluster, json_pack("{ss}", "prefix", "fsid"), NULL);
}

int rados_cluster_stat(rados_t cluster, struct rados_cluster_stat_t *stat)
{
	json_t *space = NULL;
	int err = run_json(cluster, json_pack("{sssb}", "prefix", "df", "totals", true), &space);

	if (err)
		return err;
	*stat = (struct rados_cluster_stat_t){
		.kb = member_number(space, "stats.total_bytes") / 1024,
		.kb_used = member_number(space, "stats.total_used_bytes") / 1024,
		.kb_avail = member_number(space, "stats.total_avail_bytes") / 1024,
		.num_objects = member_number(space, "stats.total_objects"),
	};
	json_decref(space);
	return 0;
}

/* As rados_pool_list does, it returns the room that all would take. */
int rados_inconsistent_pg_list(rados_t cluster, int64_t pool, char *pgs, size_t room)
{
	char name[MAX_LABEL_BYTES + 1], prefix[32];
	json_t *dump = NULL, *pg;
	size_t needed = 0, i;
	int err = room && !pgs ? -EINVAL
			       : rados_pool_reverse_lookup(cluster, pool, name, sizeof(name));

	if (err < 0 || (err = run_json(cluster, json_pack("{ss}", "prefix", "pg dump"), &dump)))
		return err;
	if (room)
		memset(pgs, 0, room);
	snprintf(prefix, sizeof(prefix), "%" PRId64 ".", pool);
	json_array_foreach(member(dump, "pg_stats"), i, pg) {
		bytes_t id = bytes_of_string(member_text(pg, "pgid"));

		if (!member_number(pg, "damaged") ||
		    !bytes_starts_with(id, bytes_of_string(prefix)))
			continue;
		if (needed + id.length + 2 <= room)
			bytes_copy(pgs + needed, id);
		needed += id.length + 1;
	}
	json_decref(dump);
	return (int)needed + 1;
}

/* Returns JSON for free() in `text`, or -EHOSTDOWN for a monitor that is outside the quorum. */
static int describe_monitor(const json_t *status, const char *monitor, char **text)
{
	int rank = monitor_rank(status, monitor);
	const char name[] = { (char)('a' + rank), '\0' };
	bool leads = strcmp(member_text(status, "monmap.leader"), name) == 0;
	json_t *each;
	size_t i;

	json_array_foreach(member(status, "monmap.quorum"), i, each) {
		if (!json_is_string(each) || strcmp(json_string_value(each), name) != 0)
			continue;
		json_t *answer = json_pack("{sO s{ss si ss}}", "health", member(status, "health"),
					   "mon_status", "name", name, "rank", rank, "state",
					   leads ? "leader" : "peon");

		*text = json_dumps(answer, JSON_INDENT(2));
		json_decref(answer);
		return *text ? 0 : -ENOMEM;
	}
	return rank < 0 ? rank : -EHOSTDOWN;
}

/* It works before a connect too, so it uses a handle of its own. */
int rados_ping_monitor(rados_t cluster, const char *monitor, char **output, size_t *output_length)
{
	json_t *status = NULL;
	char *text = NULL;
	rados_t own;
	int err = rados_create_with_context(&own, rados_cct(cluster));

	if (err)
		return err;
	if (!(err = rados_connect(own)) &&
	    !(err = run_json(own, json_pack("{ss}", "prefix", "status"), &status)))
		err = describe_monitor(status, monitor, &text);
	rados_shutdown(own);
	json_decref(status);
	if (output_length)
		*output_length = text ? strlen(text) : 0;
	if (output)
		*output = text;
	else
		free(text);
	return err;
}

/* Pools */

int rados_pool_create(rados_t cluster, const char *name)
{
	return run_json(cluster, json_pack("{ssss}", "prefix", "osd pool create", "pool", name),
			NULL);
}

int rados_pool_create_with_all(rados_t cluster, const char *name, uint64_t auid, uint8_t rule)
{
	return auid != DEFAULT_AUID ? -EINVAL : rule ? -ENOENT : rados_pool_create(cluster, name);
}

int rados_pool_create_with_auid(rados_t cluster, const char *name, uint64_t auid)
{
	return rados_pool_create_with_all(cluster, name, auid, 0);
}

int rados_pool_create_with_crush_rule(rados_t cluster, const char *name, uint8_t rule)
{
	return rados_pool_create_with_all(cluster, name, DEFAULT_AUID, rule);
}

int rados_pool_delete(rados_t cluster, const char *name)
{
	return run_json(cluster,
			json_pack("{sssssssb}", "prefix", "osd pool rm", "pool", name, "pool2",
				  name, "yes_i_really_really_mean_it", true),
			NULL);
}

int rados_ioctx_pool_stat(rados_ioctx_t io, struct rados_pool_stat_t *stat)
{
	json_t *space = NULL, *pool;
	int err = run_json(rados_ioctx_get_cluster(io), json_pack("{ss}", "prefix", "df"), &space);
	bool found = false;
	size_t i;

	json_array_foreach(member(space, "pools"), i, pool) {
		if (member_number(pool, "id") != rados_ioctx_get_id(io))
			continue;
		found = true;
		*stat = (struct rados_pool_stat_t){
			.num_bytes = member_number(pool, "stats.bytes_used"),
			.num_kb = member_number(pool, "stats.kb_used"),
			.num_objects = member_number(pool, "stats.objects"),
			.num_object_copies = member_number(pool, "stats.copies"),
			.num_objects_unfound = member_number(pool, "stats.unfound"),
			.num_objects_degraded = member_number(pool, "stats.degraded"),
			.num_user_bytes = member_number(pool, "stats.stored"),
		};
	}
	json_decref(space);
	return err || found ? err : -ENOENT;
}

/* Texts one after another, each with its NUL. `*room` becomes what they need, fitting or not. */
static int hand_over(struct builder *texts, char *to, size_t *room)
{
	int err = texts->failed ? -ENOMEM : texts->length > *room ? -ERANGE : 0;

	if (!err)
		bytes_copy(to, builder_bytes(texts));
	if (!err && texts->length < *room)
		to[texts->length] = '\0';
	*room = texts->length;
	builder_free(texts);
	return err;
}

static void append_text(struct builder *texts, const char *text)
{
	builder_append(texts, text ? text : "", (text ? strlen(text) : 0) + 1);
}

/* Application tags */

/* Takes the request. By the pool's id, since another pool may have its name by now. */
static int run_on_pool(rados_ioctx_t io, json_t *request, json_t **output)
{
	rados_t cluster = rados_ioctx_get_cluster(io);
	char name[MAX_LABEL_BYTES + 1];
	int err = rados_pool_reverse_lookup(cluster, rados_ioctx_get_id(io), name, sizeof(name));

	if (err < 0) {
		json_decref(request);
		return err;
	}
	json_object_set_new(request, "pool", json_string(name));
	return run_json(cluster, request, output);
}

int rados_application_enable(rados_ioctx_t io, const char *application, int force)
{
	return run_on_pool(io,
			   json_pack("{ss ss sb}", "prefix", "osd pool application enable", "app",
				     application, "yes_i_really_mean_it", force),
			   NULL);
}

int rados_application_metadata_set(rados_ioctx_t io, const char *application, const char *key,
				   const char *value)
{
	return run_on_pool(io,
			   json_pack("{ss ss ss ss}", "prefix", "osd pool application set", "app",
				     application, "key", key, "value", value),
			   NULL);
}

int rados_application_metadata_remove(rados_ioctx_t io, const char *application, const char *key)
{
	return run_on_pool(io,
			   json_pack("{ss ss ss}", "prefix", "osd pool application rm", "app",
				     application, "key", key),
			   NULL);
}

/* Without `application`, the pool's; with it, its keys and values; with `key`, that value. */
static int read_tags(rados_ioctx_t io, const char *application, const char *key,
		     struct builder *names, struct builder *values)
{
	json_t *tags = NULL, *value;
	const char *name;
	int err = run_on_pool(io,
			      json_pack("{ss ss* ss*}", "prefix", "osd pool application get", "app",
					application, "key", key),
			      &tags);

	json_object_foreach(tags, name, value) {
		if (names)
			append_text(names, name);
		if (values)
			append_text(values, json_string_value(value));
	}
	if (values && json_is_string(tags))
		append_text(values, json_string_value(tags));
	json_decref(tags);
	return err;
}

int rados_application_list(rados_ioctx_t io, char *names, size_t *room)
{
	struct builder texts = { 0 };
	int err = read_tags(io, NULL, NULL, &texts, NULL);

	return err ? err : hand_over(&texts, names, room);
}

int rados_application_metadata_get(rados_ioctx_t io, const char *application, const char *key,
				   char *value, size_t *room)
{
	struct builder text = { 0 };
	int err = application && key ? read_tags(io, application, key, NULL, &text) : -EINVAL;

	return err ? err : hand_over(&text, value, room);
}

int rados_application_metadata_list(rados_ioctx_t io, const char *application, char *keys,
				    size_t *keys_room, char *values, size_t *values_room)
{
	struct builder names = { 0 }, texts = { 0 };
	int err = application ? read_tags(io, application, NULL, &names, &texts) : -EINVAL;

	if (err)
		return err;
	err = hand_over(&names, keys, keys_room);

	int values_err = hand_over(&texts, values, values_room);

	return err ? err : values_err;
}

/* Services */

/* Of KEY\0VALUE\0 pairs up to an empty key. NULL if they are not UTF-8. */
static json_t *parse_pairs(const char *pairs)
{
	json_t *object = json_object();

	while (pairs && *pairs) {
		const char *value = pairs + strlen(pairs) + 1;

		if (json_object_set_new(object, pairs, json_string(value))) {
			json_decref(object);
			return NULL;
		}
		pairs = value + strlen(value) + 1;
	}
	return object;
}

/* Takes the news, and merges it into the registration. */
static int announce(struct cluster *cluster, json_t *news, bool first)
{
	int err = news ? engine_enter(cluster->engine) : -EINVAL;

	if (err) {
		json_decref(news);
		return err;
	}

	struct client *client = engine_client(cluster->engine);
	const char *before = client_service(client);
	json_t *service = json_loads(before ? before : "{}", 0, NULL);
	char *json =
		json_object_update_new(service, news) ? NULL : json_dumps(service, JSON_COMPACT);

	if (first == (before != NULL))
		err = first ? -EEXIST : -EINVAL;
	else
		err = !json ? -ENOMEM : strlen(json) > MAX_SERVICE_BYTES ? -E2BIG : 0;
	if (err)
		free(json);
	else
		client_set_service(client, json);
	engine_leave(cluster->engine);
	json_decref(service);
	return err;
}

int rados_service_register(rados_t cluster, const char *service, const char *daemon,
			   const char *metadata)
{
	if (!service || !*service || !daemon || !*daemon)
		return -EINVAL;
	return announce(cluster,
			json_pack("{ss ss so}", "service", service, "daemon", daemon, "metadata",
				  parse_pairs(metadata)),
			true);
}

int rados_service_update_status(rados_t cluster, const char *status)
{
	return announce(cluster, json_pack("{so}", "status", parse_pairs(status)), false);
}
