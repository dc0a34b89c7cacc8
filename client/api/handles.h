/* What is behind a rados_t and a rados_ioctx_t. */
#pragma once

#include "client/api/engine.h"
#include "client/extensions.h"
#include "common/base/object_key.h"
#include "common/base/options.h"

struct cluster {
	char entity[ENTITY_NAME_SIZE], name[ENTITY_NAME_SIZE];
	struct engine *_Atomic engine;	    /* NULL until connected */
	struct connect_job *connecting;	    /* under the io lock */
	struct subscription *subscriptions; /* likewise: its watches, by cookie */

	pthread_mutex_t lock; /* for the rest, and taken last */
	struct options options;
	struct error last_error;
	bool connect_begun;
};

/* Keeps the reason for tenure_last_error and logs it. Returns `code`. */
int cluster_report(struct cluster *cluster, int code, const char *reason);

/* From the options `key`, `keyfile` or `keyring`, or else the usual keyrings. */
int cluster_find_key(const struct cluster *cluster, const struct options *options,
		     struct named_key *key, struct error *error);

/* After the engine has stopped. */
void subscriptions_free(struct cluster *cluster);
int notify_acknowledge(struct engine *engine, bytes_t key, uint64_t id, uint64_t cookie,
		       const char *answer, int length);

/* Takes the io lock and gives the map. On success, engine_leave must follow. */
int enter_map(struct engine *engine, const osdmap_t **map);

/* Returns the length, or -ERANGE. */
int copy_text(bytes_t text, char *to, size_t room);

/* Outlives its cluster if need be, and stays while asynchronous calls use it. */
struct ioctx {
	atomic_uint refs;
	struct cluster *cluster;
	struct engine *engine;
	uint32_t pool;
	char pool_name[MAX_LABEL_BYTES + 1];
	_Atomic uint64_t last_version;
	atomic_bool full_try;
	TAILQ_HEAD(, async_call) unflushed; /* writes and flushes, under the io lock */

	/* One byte more than is allowed, so that what is too long stays too long. */
	pthread_mutex_t lock;
	char nspace[MAX_NAMESPACE_BYTES + 2], locator[MAX_NAME_BYTES + 2];

	_Atomic uint64_t read_at;	       /* a snapshot, or 0 */
	snap_context_t *_Atomic write_context; /* or NULL; followed and replaced under the lock */
};

struct ioctx *ioctx_ref(struct ioctx *io);
void ioctx_unref(struct ioctx *io);
int ioctx_key(struct ioctx *io, const char *object, uint8_t room[MAX_KEY_BYTES], bytes_t *key);
/* What a request with these steps says of snapshots, with a list for free(). Or -EROFS. */
int ioctx_snap_context(struct ioctx *io, op_step_list_t steps, snap_context_t *context);
