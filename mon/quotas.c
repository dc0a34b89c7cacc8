#include "mon/quotas.h"

#include "mon/handler.h"

/* A sum that lacks some PGs, as after an election, can raise the flag but not lower it. */
static bool has_reached(const struct pg_table *table, const pool_info_t *pool)
{
	const pool_quota_t *quota = &pool->quota;

	if (!quota->max_bytes && !quota->max_objects)
		return false;

	struct pool_usage usage = pg_table_pool_usage(table, pool);

	return (quota->max_bytes && usage.bytes >= quota->max_bytes) ||
	       (quota->max_objects && usage.objects >= quota->max_objects) ||
	       (quota->reached && !usage.complete);
}

void quotas_judge(const struct pg_table *table, struct draft *draft)
{
	/* A command is changing a pool, so this waits for the next epoch. */
	if (draft->increment.pools.count || draft->increment.removed_pools.count)
		return;
	FOR_EACH(pool, draft->map->pools) {
		if (has_reached(table, pool) == pool->quota.reached)
			continue;

		pool_info_t next = *pool;

		next.quota.reached = !pool->quota.reached;
		APPEND(draft->increment.pools, next);
	}
}

static int set_limit(struct call *call, pool_quota_t *quota, const char *field, const char *text)
{
	bool is_bytes = strcmp(field, "max_bytes") == 0;
	uint64_t *limit = is_bytes ? &quota->max_bytes : &quota->max_objects;

	if (!is_bytes && strcmp(field, "max_objects") != 0)
		return REPLY(call, -EINVAL, "a quota is max_bytes or max_objects, not '%s'",
			     show(field).text);
	if ((!is_bytes && text[strspn(text, "0123456789")]) || parse_size(text, limit) ||
	    *limit > INT64_MAX)
		return REPLY(call, -EINVAL, "%s must be %s, or 0 for no limit, not '%s'", field,
			     is_bytes ? "a size such as 10G" : "a whole number", show(text).text);
	return REPLY(call, 0, "set-quota %s = %" PRIu64 " for pool %s", field, *limit,
		     text_argument(call, "pool"));
}

int run_quota_set(struct call *call)
{
	const pool_info_t *pool;
	int err = find_pool(call, &pool);

	if (err)
		return err;

	pool_info_t next = *pool;

	err = set_limit(call, &next.quota, text_argument(call, "field"),
			text_argument(call, "val"));
	if (err || (next.quota.max_bytes == pool->quota.max_bytes &&
		    next.quota.max_objects == pool->quota.max_objects))
		return err;
	/* A raised quota must take effect even while some PG is down. */
	next.quota.reached = false;
	next.quota.reached = has_reached(call->view->pgs, &next);
	APPEND(call->draft->increment.pools, next);
	return 0;
}

int run_quota_get(struct call *call)
{
	const pool_info_t *pool;
	int err = find_pool(call, &pool);

	if (err)
		return err;

	struct pool_usage usage = pg_table_pool_usage(call->view->pgs, pool);

	return answer_with(
		call, json_pack("{ss sI sI sI sI sI sb}", "pool_name", text_argument(call, "pool"),
				"pool_id", (json_int_t)pool->id, "quota_max_objects",
				(json_int_t)pool->quota.max_objects, "current_num_objects",
				(json_int_t)usage.objects, "quota_max_bytes",
				(json_int_t)pool->quota.max_bytes, "current_num_bytes",
				(json_int_t)usage.bytes, "reached", pool->quota.reached));
}
