/* The commands on a pool's snapshots. The OSDs do the rest when they see the map. */
#include "mon/handler.h"

static json_t *report_snapshots(const pool_info_t *pool)
{
	json_t *list = must(json_array());

	FOR_EACH(snapshot, pool->snaps.live)
		json_array_append_new(
			list, json_pack("{sI so sI}", "snapid", (json_int_t)snapshot->id, "name",
					json_sprintf("%.*s", BYTES_ARG(snapshot->name)), "stamp",
					(json_int_t)(snapshot->created_ns / SECONDS(1))));
	return list;
}

/* With `pool_id`, not another pool that has taken its name. */
static int find_same_pool(struct call *call, const pool_info_t **pool)
{
	const json_t *id = argument(call, "pool_id");
	int err = find_pool(call, pool);

	if (err || !id || json_integer_value(id) == (*pool)->id)
		return err;
	return REPLY(call, -ENOENT, "pool '%.*s' does not have the id %lld",
		     BYTES_ARG((*pool)->name), json_integer_value(id));
}

static int find_pool_for(struct call *call, enum snap_mode mode, const pool_info_t **pool)
{
	int err = find_same_pool(call, pool);

	if (err || (*pool)->snaps.mode == SNAPS_NONE || (*pool)->snaps.mode == mode)
		return err;
	return REPLY(call, -EINVAL, "pool '%.*s' uses %s snapshots, and cannot have both kinds",
		     BYTES_ARG((*pool)->name), mode == SNAPS_POOL ? "self-managed" : "pool");
}

/* The pool in the draft, without that snapshot and with room for one more. */
static pool_snaps_t *edit_snapshots(struct call *call, const pool_info_t *pool,
				    const snapshot_t *removed)
{
	pool_info_list_t *pools = &call->draft->increment.pools;
	snapshot_list_t live = { must(calloc(pool->snaps.live.count + 1, sizeof(snapshot_t))), 0 };

	call->command->kept = live.items;
	FOR_EACH(snapshot, pool->snaps.live)
		if (snapshot != removed)
			live.items[live.count++] = *snapshot;
	APPEND(*pools, *pool);
	pools->items[pools->count - 1].snaps.live = live;
	return &pools->items[pools->count - 1].snaps;
}

static int create(struct call *call, const pool_info_t *pool, enum snap_mode mode,
		  snapshot_t snapshot)
{
	if (pool->snaps.live.count >= MAX_POOL_SNAPS)
		return REPLY(call, -EDQUOT, "a pool has at most %d snapshots", MAX_POOL_SNAPS);

	pool_snaps_t *snaps = edit_snapshots(call, pool, NULL);

	snaps->mode = mode;
	snapshot.id = ++snaps->seq;
	snaps->live.items[snaps->live.count++] = snapshot;
	REPLY(call, 0, "snapshot %" PRIu64 " of pool '%.*s' created", snapshot.id,
	      BYTES_ARG(pool->name));
	return answer_with(call, json_pack("{sI}", "snapid", (json_int_t)snapshot.id));
}

static int remove_snapshot(struct call *call, const pool_info_t *pool, const snapshot_t *snapshot)
{
	edit_snapshots(call, pool, snapshot);
	return REPLY(call, 0, "snapshot %" PRIu64 " of pool '%.*s' removed", snapshot->id,
		     BYTES_ARG(pool->name));
}

int run_snapshot_create(struct call *call)
{
	bytes_t name = bytes_of_string(text_argument(call, "snap"));
	const pool_info_t *pool;
	int err = find_pool_for(call, SNAPS_POOL, &pool);

	if (err)
		return err;
	if (!name.length || !label_is_valid(name))
		return REPLY(call, -EINVAL,
			     "a snapshot's name must be 1 to %d bytes without control characters",
			     MAX_LABEL_BYTES);
	if (snaps_find_named(&pool->snaps, name))
		return REPLY(call, -EEXIST, "snapshot '%.*s' already exists", BYTES_ARG(name));
	return create(call, pool, SNAPS_POOL,
		      (snapshot_t){ .name = name, .created_ns = call->view->wall_clock_ns });
}

int run_snapshot_rm(struct call *call)
{
	const char *name = text_argument(call, "snap");
	const pool_info_t *pool;
	int err = find_same_pool(call, &pool);

	if (err)
		return err;

	const snapshot_t *snapshot = snaps_find_named(&pool->snaps, bytes_of_string(name));

	return snapshot ? remove_snapshot(call, pool, snapshot)
			: REPLY(call, -ENOENT, "there is no snapshot '%s'", show(name).text);
}

int run_snapshot_ls(struct call *call)
{
	const pool_info_t *pool;
	int err = find_pool(call, &pool);

	return err ? err : answer_with(call, report_snapshots(pool));
}

int run_self_managed_create(struct call *call)
{
	const pool_info_t *pool;
	int err = find_pool_for(call, SNAPS_SELF_MANAGED, &pool);

	call->command->is_routine = true;
	return err ? err : create(call, pool, SNAPS_SELF_MANAGED, (snapshot_t){ 0 });
}

int run_self_managed_rm(struct call *call)
{
	json_int_t id = json_integer_value(argument(call, "snapid"));
	const pool_info_t *pool;
	int err = find_pool_for(call, SNAPS_SELF_MANAGED, &pool);

	call->command->is_routine = true;
	if (err)
		return err;
	if (id < 1 || (uint64_t)id > pool->snaps.seq)
		return REPLY(call, -ENOENT, "there is no snapshot %lld", id);

	const snapshot_t *snapshot = snaps_find(&pool->snaps, id);

	return snapshot ? remove_snapshot(call, pool, snapshot)
			: REPLY(call, 0, "snapshot %lld is already removed", id);
}
