/* The commands that create, change and remove pools. */
#include "mon/handler.h"
#include "mon/sched_command.h"

enum {
	DEFAULT_POOL_SIZE = 3,
	DEFAULT_POOL_PGS = 32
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
static int check_pg_limit(struct call *call, uint64_t more_copies)
{
	uint64_t copies = more_copies, in = 0, limit = call->view->options->mon_max_pg_per_osd;

	for (uint32_t i = 0; i < call->map->pools.count; i++)
		copies += (uint64_t)call->map->pools.items[i].pg_count *
			  call->map->pools.items[i].size;
	for (uint32_t i = 0; i < call->map->osds.count; i++)
		in += call->map->osds.items[i].in;
	in = MAX(in, 3);
	if (copies <= limit * in)
		return 0;
	return REPLY(call, -ERANGE,
		     "that would make %" PRIu64
		     " PG copies per OSD, and mon_max_pg_per_osd is %" PRIu64,
		     howmany(copies, in), limit);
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
	json_int_t pg_count = integer_argument(call, "pg_num", DEFAULT_POOL_PGS);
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
	int err = set_size(call, &pool, integer_argument(call, "size", DEFAULT_POOL_SIZE));

	if (!err && domain)
		err = set_failure_domain(call, &pool, domain);
	if (err)
		return err;
	APPEND(call->draft->increment.pools, pool);
	call->draft->increment.cluster.last_pool = pool.id;
	REPLY(call, 0, "pool '%s' created", name);
	return answer_with(call, report_pool(&pool));
}

int run_pool_ls(struct call *call)
{
	bool wants_detail = argument(call, "detail") && !json_is_false(argument(call, "detail"));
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
		     "'%s' cannot be set; size, min_size, confirm_reads and queue can",
		     show(name).text);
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
	if (next.size != pool->size || next.min_size != pool->min_size ||
	    next.confirm_reads != pool->confirm_reads || !bytes_equal(next.queue, pool->queue))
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
			     "this destroys every object in pool '%.*s'; give its name twice, and "
			     "yes_i_really_really_mean_it",
			     BYTES_ARG(pool->name));
	APPEND(call->draft->increment.removed_pools, pool->id);
	return REPLY(call, 0, "pool '%.*s' removed", BYTES_ARG(pool->name));
}
