/* Pool snapshots and self-managed ones, and what an I/O context keeps about them. */
#include "client/api/call.h"
#include "client/api/command.h"
#include "client/api/completion.h"
#include "client/api/errand.h"

/* The pool's, under the io lock. On success, engine_leave must follow. */
static int enter_snaps(struct ioctx *io, const pool_snaps_t **snaps)
{
	const osdmap_t *map;
	int err = enter_map(io->engine, &map);

	if (err)
		return err;

	const pool_info_t *pool = osdmap_pool(map, io->pool);

	if (!pool) {
		engine_leave(io->engine);
		return -ENOENT;
	}
	*snaps = &pool->snaps;
	return 0;
}

/*
 * The id may come from another client. Once this one's map has it, so has that of each OSD that
 * takes its requests.
 */
static int catch_up_with(struct ioctx *io, uint64_t id)
{
	const pool_snaps_t *snaps;
	int err = enter_snaps(io, &snaps);

	if (err)
		return err;

	bool known = id <= snaps->seq;

	engine_leave(io->engine);
	return known ? 0 : rados_wait_for_latest_osdmap(io->cluster);
}

/* Reading and writing */

void rados_ioctx_snap_set_read(rados_ioctx_t io, rados_snap_t snap)
{
	struct ioctx *context = io;

	context->read_at = snap == LIBRADOS_SNAP_HEAD ? 0 : snap;
	/* It cannot report a failure, and the requests that follow will meet the same. */
	if (context->read_at)
		catch_up_with(context, snap);
}

int rados_ioctx_selfmanaged_snap_set_write_ctx(rados_ioctx_t io, rados_snap_t seq,
					       rados_snap_t *snaps, int count)
{
	struct ioctx *context = io;
	snap_context_t given = { .seq = seq, .snaps = { snaps, count } }, *kept = NULL;

	if (count < 0 || count > MAX_POOL_SNAPS || (count && !snaps) ||
	    !snap_context_is_valid(&given))
		return -EINVAL;

	int err = catch_up_with(context, seq);

	if (err)
		return err;
	if (seq && !(kept = codec_clone(&snap_context_codec, &given)))
		return -ENOMEM;
	pthread_mutex_lock(&context->lock);
	free(atomic_exchange(&context->write_context, kept));
	pthread_mutex_unlock(&context->lock);
	return 0;
}

static int copy_write_context(struct ioctx *io, snap_context_t *context)
{
	if (engine_is_inherited(io->engine))
		return -ENOTCONN;
	pthread_mutex_lock(&io->lock);

	snap_context_t kept = io->write_context ? *io->write_context : (snap_context_t){ 0 };
	size_t bytes = kept.snaps.count * sizeof(uint64_t);
	uint64_t *snaps = bytes ? malloc(bytes) : NULL;

	if (snaps)
		context->snaps =
			(uint64_list_t){ memcpy(snaps, kept.snaps.items, bytes), kept.snaps.count };
	context->seq = kept.seq;
	pthread_mutex_unlock(&io->lock);
	return bytes && !snaps ? -ENOMEM : 0;
}

int ioctx_snap_context(struct ioctx *io, op_step_list_t steps, snap_context_t *context)
{
	uint64_t read_at = io->read_at;
	bool writes = false;

	if (!read_at && !io->write_context)
		return 0;
	FOR_EACH(step, steps)
		writes |= step_writes(step->code);
	if (!writes) {
		context->read_at = read_at;
		return 0;
	}
	return read_at && steps.items->code != STEP_ROLLBACK ? -EROFS
							     : copy_write_context(io, context);
}

int rados_ioctx_selfmanaged_snap_rollback(rados_ioctx_t io, const char *object, rados_snap_t snap)
{
	struct operation operation = { .steps = { &STEP(ROLLBACK, .offset = snap), 1 },
				       .outputs = &(struct step_output){ 0 } };
	int err = catch_up_with(io, snap);

	return err ? err
		   : call_operation((struct destination){ .io = io, .object = object }, &operation);
}

/* Commands */

/* It takes `value`, which is NULL for a text that is not UTF-8. */
static int make_command(struct ioctx *io, const char *prefix, const char *name, json_t *value,
			json_t **request)
{
	*request = json_pack("{sssssI}", "prefix", prefix, "pool", io->pool_name, "pool_id",
			     (json_int_t)io->pool);
	if (!name || !json_object_set_new(*request, name, value))
		return *request ? 0 : -ENOMEM;
	json_decref(*request);
	return -EINVAL;
}

static int run_named(struct ioctx *io, const char *prefix, const char *name)
{
	json_t *request;
	int err = make_command(io, prefix, "snap", json_string(name), &request);

	return err ? err : run_json(io->cluster, request, NULL);
}

int rados_ioctx_snap_create(rados_ioctx_t io, const char *name)
{
	return run_named(io, "osd pool mksnap", name);
}

int rados_ioctx_snap_remove(rados_ioctx_t io, const char *name)
{
	return run_named(io, "osd pool rmsnap", name);
}

static int make_creation(struct ioctx *io, json_t **request)
{
	return make_command(io, "osd pool selfmanaged-snap create", NULL, NULL, request);
}

static int make_removal(struct ioctx *io, rados_snap_t snap, json_t **request)
{
	return make_command(io, "osd pool selfmanaged-snap rm", "snapid",
			    json_integer((json_int_t)snap), request);
}

int rados_ioctx_selfmanaged_snap_create(rados_ioctx_t io, rados_snap_t *snap)
{
	json_t *request, *output = NULL;
	int err = snap ? make_creation(io, &request) : -EINVAL;

	if (!err && !(err = run_json(rados_ioctx_get_cluster(io), request, &output)))
		*snap = json_integer_value(json_object_get(output, "snapid"));
	json_decref(output);
	return err;
}

int rados_ioctx_selfmanaged_snap_remove(rados_ioctx_t io, rados_snap_t snap)
{
	json_t *request;
	int err = make_removal(io, snap, &request);

	return err ? err : run_json(rados_ioctx_get_cluster(io), request, NULL);
}

/* These calls return nothing, so even a refusal comes through the completion. */
static void submit_command(struct ioctx *io, int err, json_t *request,
			   rados_completion_t completion, rados_snap_t *snap)
{
	if (!err)
		err = run_json_async(io->cluster, request, completion, "snapid", snap);
	if (!err)
		return;

	struct errand *refusal = calloc(1, sizeof(*refusal));

	if (refusal)
		refusal->result = err;
	err = errand_run(refusal, io->engine,
			 (struct destination){ .async = true, .completion = completion });
	/* With no engine left to run it, a waiter must still wake. */
	if (!err || !completion || completion_begin(completion, io->engine))
		return;

	struct callback *callback = completion_end(completion, err, 0, false);

	if (callback)
		callback->run(callback);
}

void rados_aio_ioctx_selfmanaged_snap_create(rados_ioctx_t io, rados_snap_t *snap,
					     rados_completion_t completion)
{
	json_t *request = NULL;
	int err = snap ? make_creation(io, &request) : -EINVAL;

	submit_command(io, err, request, completion, snap);
}

void rados_aio_ioctx_selfmanaged_snap_remove(rados_ioctx_t io, rados_snap_t snap,
					     rados_completion_t completion)
{
	json_t *request;
	int err = make_removal(io, snap, &request);

	submit_command(io, err, request, completion, NULL);
}

/* The catalogue of pool snapshots */

struct found_snapshot {
	uint64_t id, created_ns;
	char name[MAX_LABEL_BYTES + 1];
};

/* By name, or without one by id. */
static int look_in_map(struct ioctx *io, const char *name, uint64_t id,
		       struct found_snapshot *found)
{
	const pool_snaps_t *snaps;
	int err = enter_snaps(io, &snaps);

	if (err)
		return err;

	const snapshot_t *snapshot =
		name ? snaps_find_named(snaps, bytes_of_string(name)) : snaps_find(snaps, id);

	if (snapshot && snaps->mode == SNAPS_POOL) {
		found->id = snapshot->id;
		found->created_ns = snapshot->created_ns;
		copy_text(snapshot->name, found->name, sizeof(found->name));
	} else {
		err = -ENOENT;
	}
	engine_leave(io->engine);
	return err;
}

/* Another client may have taken it a moment ago, so a miss asks the monitors. */
static int find_snapshot(struct ioctx *io, const char *name, uint64_t id,
			 struct found_snapshot *found)
{
	int err = look_in_map(io, name, id, found);

	if (err == -ENOENT && !(err = rados_wait_for_latest_osdmap(io->cluster)))
		err = look_in_map(io, name, id, found);
	return err;
}

int rados_ioctx_snap_list(rados_ioctx_t io, rados_snap_t *ids, int room)
{
	struct ioctx *context = io;
	const pool_snaps_t *snaps;
	int result = room > 0 && !ids ? -EINVAL : rados_wait_for_latest_osdmap(context->cluster);

	if (result || (result = enter_snaps(context, &snaps)))
		return result;
	result = snaps->mode == SNAPS_POOL ? (int)snaps->live.count : 0;
	if (result > room)
		result = -ERANGE;
	for (int i = 0; i < result; i++)
		ids[i] = snaps->live.items[i].id;
	engine_leave(context->engine);
	return result;
}

int rados_ioctx_snap_lookup(rados_ioctx_t io, const char *name, rados_snap_t *id)
{
	struct found_snapshot found;
	int err = name && id ? find_snapshot(io, name, 0, &found) : -EINVAL;

	if (!err)
		*id = found.id;
	return err;
}

int rados_ioctx_snap_get_name(rados_ioctx_t io, rados_snap_t id, char *name, int room)
{
	struct found_snapshot found;
	int err = find_snapshot(io, NULL, id, &found);

	if (!err)
		err = copy_text(bytes_of_string(found.name), name, MAX(room, 0));
	/* Python's binding takes the whole room, less the zeros at its end. */
	if (err >= 0)
		memset(name + strlen(name), 0, room - strlen(name));
	return MIN(err, 0);
}

int rados_ioctx_snap_get_stamp(rados_ioctx_t io, rados_snap_t id, time_t *stamp)
{
	struct found_snapshot found;
	int err = stamp ? find_snapshot(io, NULL, id, &found) : -EINVAL;

	if (!err)
		*stamp = (time_t)(found.created_ns / SECONDS(1));
	return err;
}

int rados_ioctx_snap_rollback(rados_ioctx_t io, const char *object, const char *name)
{
	rados_snap_t id;
	int err = rados_ioctx_snap_lookup(io, name, &id);

	return err ? err : rados_ioctx_selfmanaged_snap_rollback(io, object, id);
}

int rados_rollback(rados_ioctx_t io, const char *object, const char *name)
{
	return rados_ioctx_snap_rollback(io, object, name);
}
