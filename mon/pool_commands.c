/* The commands that create, change and remove pools. */
#include <stdio.h>

#include "mon/handler.h"
#include "mon/pg_sizing.h"
#include "mon/sched_command.h"

enum {
	DEFAULT_POOL_SIZE = 3
};

const char *const failure_domain_names[] = {
	[DOMAIN_HOST] = "host", [DOMAIN_RACK] = "rack", [DOMAIN_OSD] = "osd"
};

int find_pool(struct call *call, const pool_info_t **pool)
{
	const char *name = text_argument(call, "pool");

	*pool = osdmap_pool_named(call->map, bytes_of_string(name));
	if (*pool)
		return 0;
	REPLY(call, 0, "there is no pool '%s'", show(name).text);
	return -ENOENT;
}

/* A cluster whose OSDs have yet to boot is taken to get three. */
static uint32_t osds_to_plan_for(const osdmap_t *map)
{
	return MAX(osds_in(map), 3);
}

static uint64_t pg_copies(const osdmap_t *map)
{
	uint64_t copies = 0;

	FOR_EACH(pool, map->pools)
		copies += (uint64_t)pool->pg_count * pool->size;
	return copies;
}

static uint64_t pg_copies_allowed(const struct call *call)
{
	return call->view->options->mon_max_pg_per_osd * osds_to_plan_for(call->map);
}

static int check_pg_limit(struct call *call, uint64_t more_copies)
{
	uint64_t copies = pg_copies(call->map) + more_copies;

	if (copies <= pg_copies_allowed(call))
		return 0;
	return REPLY(call, -ERANGE,
		     "that would make %" PRIu64
		     " PG copies per OSD, and mon_max_pg_per_osd is %" PRIu64,
		     howmany(copies, osds_to_plan_for(call->map)),
		     call->view->options->mon_max_pg_per_osd);
}

static int set_size(struct call *call, pool_info_t *pool, json_int_t size)
{
	if (size < 1 || size > MAX_POOL_SIZE)
		return REPLY(call, -EINVAL, "size must be from 1 to %d", MAX_POOL_SIZE);
	if (size == pool->size)
		return 0;
	int err =
		size > pool->size ? check_pg_limit(call, pool->pg_count * (size - pool->size)) : 0;

	pool->size = size;
	pool->min_size = size - size / 2;
	return err;
}

/* A power of two, so that all are of one size. It leaves half of what room there is to others. */
static uint32_t sensible_pg_count(const struct call *call, uint32_t size)
{
	uint64_t room =
		pg_copies_allowed(call) - MIN(pg_copies(call->map), pg_copies_allowed(call));
	uint32_t count = pg_count_to_spread(osds_to_plan_for(call->map), size);

	while (count > 1 && (uint64_t)count * size > room / 2)
		count /= 2;
	return count;
}

static int set_pg_count(struct call *call, pool_info_t *pool, json_int_t count)
{
	uint32_t before = pool->pg_count;

	if (count < before || count > MAX_POOL_PGS)
		return REPLY(call, -EINVAL,
			     "the number of PGs must be from the present %u to %d: PGs never merge",
			     before, MAX_POOL_PGS);
	pool->pg_count = count;
	return count > before ? check_pg_limit(call, (count - before) * pool->size) : 0;
}

static int set_failure_domain(struct call *call, pool_info_t *pool, const char *name)
{
	for (size_t domain = 0; domain < ARRAY_SIZE(failure_domain_names); domain++) {
		if (strcmp(name, failure_domain_names[domain]) == 0) {
			pool->failure_domain = domain;
			return 0;
		}
	}
	return REPLY(call, -EINVAL, "failure_domain must be host, rack or osd");
}

int run_pool_create(struct call *call)
{
	const char *name = text_argument(call, "pool"),
		   *domain = text_argument(call, "failure_domain");
	json_int_t size = integer_argument(call, "size", DEFAULT_POOL_SIZE);
	json_int_t pg_count = integer_argument(
		call, "pg_num", sensible_pg_count(call, MIN(MAX(size, 1), MAX_POOL_SIZE)));
	pool_info_t pool = { .id = call->map->cluster.last_pool + 1,
			     .name = bytes_of_string(name),
			     .created = call->draft->increment.epoch,
			     .pg_count = pg_count };

	if (!pool.name.length || !label_is_valid(pool.name))
		return REPLY(call, -EINVAL,
			     "a pool's name must be 1 to %d bytes without control characters",
			     MAX_LABEL_BYTES);
	if (osdmap_pool_named(call->map, pool.name))
		return REPLY(call, -EEXIST, "pool '%s' already exists", name);
	if (pg_count < 1 || pg_count > MAX_POOL_PGS)
		return REPLY(call, -EINVAL, "pg_num must be from 1 to %d", MAX_POOL_PGS);
	if (integer_argument(call, "pgp_num", pg_count) != pg_count)
		return REPLY(call, -EINVAL, "pgp_num must be the same as pg_num");
	if (argument(call, "pool_type") &&
	    strcmp(text_argument(call, "pool_type"), "replicated") != 0)
		return REPLY(call, -EINVAL, "pool_type must be replicated");
	int err = set_size(call, &pool, size);

	if (!err && domain)
		err = set_failure_domain(call, &pool, domain);
	if (err)
		return err;
	APPEND(call->draft->increment.pools, pool);
	call->draft->increment.cluster.last_pool = pool.id;
	REPLY(call, 0, "pool '%s' created", name);
	return answer_with(call, report_pool(&pool));
}

static bool has_word(struct call *call, const char *word)
{
	return argument(call, word) && !json_is_false(argument(call, word));
}

int run_df(struct call *call)
{
	return answer_with(call, has_word(call, "totals") ? report_totals(call->view)
							  : report_space(call->view));
}

int run_pool_ls(struct call *call)
{
	bool wants_detail = has_word(call, "detail");
	json_t *pools = must(json_array());

	for (uint32_t i = 0; i < call->map->pools.count; i++) {
		const pool_info_t *pool = &call->map->pools.items[i];

		json_array_append_new(pools, wants_detail
						     ? report_pool(pool)
						     : json_sprintf("%.*s", BYTES_ARG(pool->name)));
	}
	return answer_with(call, pools);
}

int run_pool_get(struct call *call)
{
	const char *name = text_argument(call, "var");
	const pool_info_t *pool;
	int err = find_pool(call, &pool);

	if (err)
		return err;
	json_t *settings = report_pool(pool);
	json_t *output = must(json_pack("{sssI}", "pool", text_argument(call, "pool"), "pool_id",
					(json_int_t)pool->id));

	json_object_del(settings, "pool");
	json_object_del(settings, "pool_name");
	if (strcmp(name, "all") == 0)
		json_object_update(output, settings);
	else if (json_object_set(output, name, json_object_get(settings, name)))
		err = REPLY(call, -EINVAL,
			    "a pool has no '%s'; it has size, min_size, pg_num, failure_domain, "
			    "confirm_reads and queue",
			    show(name).text);
	json_decref(settings);
	answer_with(call, output);
	return err;
}

/* Whether the queue exists is for the placement rules to weigh. */
static int set_queue(struct call *call, pool_info_t *pool, const char *name)
{
	char path[MAX_QUEUE_PATH_BYTES];

	pool->queue = bytes_of_string(strcmp(name, "default") == 0 ? "" : name);
	if (pool->queue.length &&
	    (!label_is_valid(pool->queue) || !queue_path_of(pool->queue, path).length))
		return REPLY(call, -EINVAL,
			     "a queue's name has at most %d bytes, in parts between dots, and no "
			     "control characters",
			     MAX_LABEL_BYTES);
	return 0;
}

static int set_variable(struct call *call, pool_info_t *pool, const char *name, const char *value)
{
	json_int_t number = parse_count(value);

	if (strcmp(name, "size") == 0)
		return set_size(call, pool, number);
	if (strcmp(name, "pg_num") == 0)
		return set_pg_count(call, pool, number);
	if (strcmp(name, "min_size") == 0) {
		if (number < 1 || number > pool->size)
			return REPLY(call, -EINVAL,
				     "min_size must be from 1 to the pool's size, %d", pool->size);
		pool->min_size = number;
		return 0;
	}
	if (strcmp(name, "confirm_reads") == 0) {
		pool->confirm_reads = number == 1 || strcmp(value, "true") == 0;
		if (!pool->confirm_reads && number != 0 && strcmp(value, "false") != 0)
			return REPLY(call, -EINVAL, "confirm_reads must be true or false");
		return 0;
	}
	if (strcmp(name, "queue") == 0)
		return set_queue(call, pool, value);
	return REPLY(call, -EINVAL,
		     "'%s' cannot be set; size, min_size, pg_num, confirm_reads and queue can",
		     show(name).text);
}

/* A PG that nobody has reported is empty only if it has just been created. */
static bool may_have_objects(const struct call *call, const pool_info_t *pool)
{
	FOR_EACH(record, call->view->pgs->pgs)
		if (record->pg.pool == pool->id &&
		    (record->reported_at ? record->stat.objects > 0
					 : record->interval_since > pool->created))
			return true;
	return false;
}

/* As last reported. */
static struct shown describe_contents(const struct call *call, const pool_info_t *pool)
{
	uint64_t objects = 0, bytes = 0;
	bool is_known = true;
	struct shown shown;

	FOR_EACH(record, call->view->pgs->pgs) {
		if (record->pg.pool != pool->id)
			continue;
		objects += record->stat.objects;
		bytes += record->stat.bytes;
		is_known &= record->reported_at != 0;
	}
	snprintf(shown.text, sizeof(shown.text),
		 "pool '%.*s' (%s%" PRIu64 " objects, %" PRIu64 " bytes)", BYTES_ARG(pool->name),
		 is_known ? "" : "at least ", objects, bytes);
	return shown;
}

int run_pool_set(struct call *call)
{
	const char *name = text_argument(call, "var"), *value = text_argument(call, "val");
	const pool_info_t *pool;
	int err = find_pool(call, &pool);

	if (err)
		return err;
	pool_info_t next = *pool;

	err = set_variable(call, &next, name, value);
	if (err)
		return err;
	if (next.size == 1 && pool->size > 1 && may_have_objects(call, pool) && !is_confirmed(call))
		return REPLY(call, -EPERM,
			     "this deletes all but one copy of every object in %s, so that one bad "
			     "disk loses data" GIVE_CONFIRMATION,
			     describe_contents(call, pool).text);
	if (next.size != pool->size || next.min_size != pool->min_size ||
	    next.pg_count != pool->pg_count || next.confirm_reads != pool->confirm_reads ||
	    !bytes_equal(next.queue, pool->queue))
		APPEND(call->draft->increment.pools, next);
	REPLY(call, 0, "set %s of pool '%.*s' to %s", name, BYTES_ARG(pool->name), value);
	return answer_with(call, report_pool(&next));
}

int run_pool_rm(struct call *call)
{
	const pool_info_t *pool;
	int err = find_pool(call, &pool);

	if (err)
		return err;
	if (!json_equal(argument(call, "pool"), argument(call, "pool2")) ||
	    !json_is_true(argument(call, "yes_i_really_really_mean_it")))
		return REPLY(call, -EPERM,
			     "this destroys every object in %s; give its name twice, and "
			     "yes_i_really_really_mean_it",
			     describe_contents(call, pool).text);
	APPEND(call->draft->increment.removed_pools, pool->id);
	return REPLY(call, 0, "pool '%.*s' removed", BYTES_ARG(pool->name));
}
