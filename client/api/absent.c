/* Calls about things that Ceph has and Tenure has not. doc/ceph.md gives the reason for each. */
#include "client/api/handles.h"

/* These have a true answer all the same. */

static int check_pool(rados_t cluster, int64_t pool)
{
	char name[MAX_LABEL_BYTES + 1];
	int length = rados_pool_reverse_lookup(cluster, pool, name, sizeof(name));

	return MIN(length, 0);
}

int rados_pool_get_base_tier(rados_t cluster, int64_t pool, int64_t *base)
{
	int err = check_pool(cluster, pool);

	if (!err)
		*base = pool;
	return err;
}

int rados_ioctx_pool_requires_alignment2(rados_ioctx_t io, int *needed)
{
	*needed = 0;
	return check_pool(rados_ioctx_get_cluster(io), rados_ioctx_get_id(io));
}

int rados_ioctx_pool_required_alignment2(rados_ioctx_t io, uint64_t *alignment)
{
	*alignment = 0;
	return check_pool(rados_ioctx_get_cluster(io), rados_ioctx_get_id(io));
}

int rados_ioctx_pool_requires_alignment(rados_ioctx_t io UNUSED)
{
	return 0;
}

uint64_t rados_ioctx_pool_required_alignment(rados_ioctx_t io UNUSED)
{
	return 0;
}

/* These have none. */

/* NOLINTBEGIN(readability-non-const-parameter): the prototypes are given */
int rados_get_min_compatible_osd(rados_t cluster UNUSED, int8_t *release UNUSED)
{
	return -EOPNOTSUPP;
}

int rados_get_min_compatible_client(rados_t cluster UNUSED, int8_t *release UNUSED,
				    int8_t *required UNUSED)
{
	return -EOPNOTSUPP;
}

int rados_ioctx_pool_set_auid(rados_ioctx_t io UNUSED, uint64_t auid UNUSED)
{
	return -EOPNOTSUPP;
}

int rados_ioctx_pool_get_auid(rados_ioctx_t io UNUSED, uint64_t *auid UNUSED)
{
	return -EOPNOTSUPP;
}

int rados_cache_pin(rados_ioctx_t io UNUSED, const char *object UNUSED)
{
	return -EOPNOTSUPP;
}

int rados_cache_unpin(rados_ioctx_t io UNUSED, const char *object UNUSED)
{
	return -EOPNOTSUPP;
}

int rados_tmap_get(rados_ioctx_t io UNUSED, const char *object UNUSED, char *buffer UNUSED,
		   size_t length UNUSED)
{
	return -EOPNOTSUPP;
}

int rados_tmap_put(rados_ioctx_t io UNUSED, const char *object UNUSED, const char *data UNUSED,
		   size_t length UNUSED)
{
	return -EOPNOTSUPP;
}

int rados_tmap_update(rados_ioctx_t io UNUSED, const char *object UNUSED, const char *data UNUSED,
		      size_t length UNUSED)
{
	return -EOPNOTSUPP;
}

int rados_monitor_log(rados_t cluster UNUSED, const char *level UNUSED,
		      rados_log_callback_t callback UNUSED, void *argument UNUSED)
{
	return -EOPNOTSUPP;
}

int rados_monitor_log2(rados_t cluster UNUSED, const char *level UNUSED,
		       rados_log_callback2_t callback UNUSED, void *argument UNUSED)
{
	return -EOPNOTSUPP;
}

int rados_objects_list_open(rados_ioctx_t io UNUSED, rados_list_ctx_t *list UNUSED)
{
	return -EOPNOTSUPP;
}

int rados_objects_list_next(rados_list_ctx_t list UNUSED, const char **object UNUSED,
			    const char **locator UNUSED)
{
	return -EOPNOTSUPP;
}

uint32_t rados_objects_list_get_pg_hash_position(rados_list_ctx_t list UNUSED)
{
	return 0;
}

uint32_t rados_objects_list_seek(rados_list_ctx_t list UNUSED, uint32_t position UNUSED)
{
	return 0;
}

void rados_objects_list_close(rados_list_ctx_t list UNUSED)
{
}
/* NOLINTEND(readability-non-const-parameter) */
