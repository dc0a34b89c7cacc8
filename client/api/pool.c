/* Finding pools, and the I/O contexts on them. */
#include <stdio.h>

#include "client/api/handles.h"

struct found_pool {
	uint32_t id;
	char name[MAX_LABEL_BYTES + 1];
};

/* By name, or without one by id. */
static int look_in_map(struct cluster *cluster, const char *name, int64_t id,
		       struct found_pool *found)
{
	const osdmap_t *map;
	int err = enter_map(cluster->engine, &map);

	if (err)
		return err;

	const pool_info_t *pool = name ? osdmap_pool_named(map, bytes_of_string(name))
				       : osdmap_pool(map, id == (uint32_t)id ? (uint32_t)id : 0);

	if (pool) {
		found->id = pool->id;
		copy_text(pool->name, found->name, sizeof(found->name));
	}
	engine_leave(cluster->engine);
	return pool ? 0 : -ENOENT;
}

/* Another client may have made the pool a moment ago, so a miss asks the monitors. */
static int find_pool(struct cluster *cluster, const char *name, int64_t id,
		     struct found_pool *found)
{
	int err = look_in_map(cluster, name, id, found);

	if (err == -ENOENT && !(err = rados_wait_for_latest_osdmap(cluster)))
		err = look_in_map(cluster, name, id, found);
	return err;
}

int64_t rados_pool_lookup(rados_t cluster, const char *name)
{
	struct found_pool found;
	int err = name ? find_pool(cluster, name, 0, &found) : -EINVAL;

	return err ? err : (int64_t)found.id;
}

int rados_pool_reverse_lookup(rados_t cluster, int64_t id, char *name, size_t room)
{
	struct found_pool found;
	int err = find_pool(cluster, NULL, id, &found);

	return err ? err : copy_text(bytes_of_string(found.name), name, room);
}

int rados_pool_list(rados_t cluster, char *names, size_t room)
{
	struct cluster *handle = cluster;
	const osdmap_t *map;
	size_t needed = 0;
	int err = room && !names ? -EINVAL : rados_wait_for_latest_osdmap(cluster);

	if (err || (err = enter_map(handle->engine, &map)))
		return err;
	if (room)
		memset(names, 0, room);
	FOR_EACH(pool, map->pools) {
		if (needed + pool->name.length + 2 <= room)
			bytes_copy(names + needed, pool->name);
		needed += pool->name.length + 1;
	}
	engine_leave(handle->engine);
	return (int)needed + 1;
}

static int open_pool(struct cluster *cluster, const char *name, int64_t id, rados_ioctx_t *opened)
{
	struct found_pool found;
	int err = find_pool(cluster, name, id, &found);

	if (err)
		return err;

	struct ioctx *io = calloc(1, sizeof(*io));

	if (!io)
		return -ENOMEM;
	io->refs = 1;
	io->cluster = cluster;
	io->engine = engine_ref(cluster->engine);
	io->pool = found.id;
	memcpy(io->pool_name, found.name, sizeof(io->pool_name));
	TAILQ_INIT(&io->unflushed);
	pthread_mutex_init(&io->lock, NULL);
	pthread_mutex_lock(&cluster->lock);
	io->full_try = cluster->options.rados_full_try;
	pthread_mutex_unlock(&cluster->lock);
	*opened = io;
	return 0;
}

int rados_ioctx_create(rados_t cluster, const char *pool, rados_ioctx_t *io)
{
	return pool ? open_pool(cluster, pool, 0, io) : -EINVAL;
}

int rados_ioctx_create2(rados_t cluster, int64_t pool, rados_ioctx_t *io)
{
	return open_pool(cluster, NULL, pool, io);
}

struct ioctx *ioctx_ref(struct ioctx *io)
{
	atomic_fetch_add_explicit(&io->refs, 1, memory_order_relaxed);
	return io;
}

void ioctx_unref(struct ioctx *io)
{
	if (atomic_fetch_sub_explicit(&io->refs, 1, memory_order_acq_rel) != 1)
		return;
	engine_unref(io->engine);
	free(io->write_context);
	free(io);
}

void rados_ioctx_destroy(rados_ioctx_t io)
{
	if (io)
		ioctx_unref(io);
}

rados_t rados_ioctx_get_cluster(rados_ioctx_t io)
{
	return ((struct ioctx *)io)->cluster;
}

int64_t rados_ioctx_get_id(rados_ioctx_t io)
{
	return ((struct ioctx *)io)->pool;
}

int rados_ioctx_get_pool_name(rados_ioctx_t io, char *name, unsigned room)
{
	return copy_text(bytes_of_string(((struct ioctx *)io)->pool_name), name, room);
}

uint64_t rados_get_last_version(rados_ioctx_t io)
{
	return ((struct ioctx *)io)->last_version;
}

static int lock_names(struct ioctx *io)
{
	if (engine_is_inherited(io->engine))
		return -ENOTCONN;
	pthread_mutex_lock(&io->lock);
	return 0;
}

static void set_name(struct ioctx *io, char *to, size_t room, const char *name)
{
	if (lock_names(io))
		return;
	snprintf(to, room, "%s", name ? name : "");
	pthread_mutex_unlock(&io->lock);
}

void rados_set_pool_full_try(rados_ioctx_t io)
{
	((struct ioctx *)io)->full_try = true;
}

void rados_unset_pool_full_try(rados_ioctx_t io)
{
	((struct ioctx *)io)->full_try = false;
}

void rados_set_osdmap_full_try(rados_ioctx_t io)
{
	rados_set_pool_full_try(io);
}

void rados_unset_osdmap_full_try(rados_ioctx_t io)
{
	rados_unset_pool_full_try(io);
}

void rados_ioctx_set_namespace(rados_ioctx_t io, const char *name)
{
	struct ioctx *context = io;

	set_name(context, context->nspace, sizeof(context->nspace), name);
}

void rados_ioctx_locator_set_key(rados_ioctx_t io, const char *locator)
{
	struct ioctx *context = io;

	set_name(context, context->locator, sizeof(context->locator), locator);
}

int rados_ioctx_get_namespace(rados_ioctx_t io, char *name, unsigned room)
{
	struct ioctx *context = io;
	int result = lock_names(context);

	if (result)
		return result;

	bytes_t nspace = bytes_of_string(context->nspace);

	result =
		nspace.length > MAX_NAMESPACE_BYTES ? -ENAMETOOLONG : copy_text(nspace, name, room);
	pthread_mutex_unlock(&context->lock);
	return result;
}

int ioctx_key(struct ioctx *io, const char *object, uint8_t room[MAX_KEY_BYTES], bytes_t *key)
{
	int err = object ? lock_names(io) : -EINVAL;

	if (err)
		return err;

	struct object_name name = { io->pool, bytes_of_string(io->nspace),
				    bytes_of_string(io->locator),
				    bytes_of(object, strnlen(object, MAX_NAME_BYTES + 1)),
				    SNAP_HEAD };

	err = object_key_build(&name, room, key);
	pthread_mutex_unlock(&io->lock);
	return err;
}

int tenure_locate(rados_ioctx_t io, const char *object, struct object_location *location)
{
	struct ioctx *context = io;
	uint8_t room[MAX_KEY_BYTES];
	const osdmap_t *map;
	bytes_t key;
	int err = ioctx_key(context, object, room, &key);

	if (err || (err = enter_map(context->engine, &map)))
		return err;

	const pool_info_t *pool = osdmap_pool(map, context->pool);

	if (pool) {
		pg_id_t pg = { pool->id, pg_seed_of_hash(object_key_hash(key), pool->pg_count) };
		struct pg_mapping mapping = { 0 };

		pg_mapping_update(&mapping, map, pg);
		*location = (struct object_location){ map->epoch, pg, mapping.up, mapping.acting };
	}
	engine_leave(context->engine);
	return pool ? 0 : -ENOENT;
}
