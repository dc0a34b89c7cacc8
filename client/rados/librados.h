/*
 * Tenure's C API, which is source and binary compatible with the same calls of librados.
 *
 * Unless it says otherwise, a call returns 0 or a negative errno. Names are C strings; data and
 * values are bytes with a length. An output pointer for a size, a time or a step's result may be
 * NULL. Handles may be shared between threads. doc/library.md has the rules and the limits.
 */
#ifndef TENURE_LIBRADOS_H
#define TENURE_LIBRADOS_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/time.h>
#include <sys/types.h>
#include <time.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The version of the interface, not of Tenure. */
#define LIBRADOS_VER_MAJOR 3
#define LIBRADOS_VER_MINOR 0
#define LIBRADOS_VER_EXTRA 0
#define LIBRADOS_VERSION(major, minor, extra) (((major) << 16) + ((minor) << 8) + (extra))
#define LIBRADOS_VERSION_CODE \
	LIBRADOS_VERSION(LIBRADOS_VER_MAJOR, LIBRADOS_VER_MINOR, LIBRADOS_VER_EXTRA)
void rados_version(int *major, int *minor, int *extra);

typedef void *rados_t;			/* a client of one cluster */
typedef void *rados_ioctx_t;		/* a pool, with a namespace and a locator */
typedef void *rados_completion_t;	/* the outcome of one asynchronous call */
typedef void *rados_write_op_t;		/* steps that change one object, all or nothing */
typedef void *rados_read_op_t;		/* steps that read one state of one object */
typedef void *rados_xattrs_iter_t;	/* extended attributes that were read */
typedef void *rados_omap_iter_t;	/* omap entries that were read */
typedef void *rados_list_ctx_t;		/* a position in the list of a pool's objects */
typedef void *rados_object_list_cursor; /* a place between two objects of a pool */
typedef void *rados_config_t;		/* a handle's name and options */

/* ---- Handles and their configuration ---- */

/* Acts as client.ID, or client.admin if `id` is NULL. */
int rados_create(rados_t *cluster, const char *id);
/* `name` is all of "client.ID". The cluster's name is $cluster in files. No flag has an effect. */
int rados_create2(rados_t *cluster, const char *cluster_name, const char *name, uint64_t flags);
/* A new handle with a copy of the name and options of another, which must still exist. */
int rados_create_with_context(rados_t *cluster, rados_config_t config);
rados_config_t rados_cct(rados_t cluster);
rados_config_t rados_ioctx_cct(rados_ioctx_t io);

/* Without a path: $TENURE_CONF, $CEPH_CONF or the usual places. What is Ceph's alone is passed
 * over. */
int rados_conf_read_file(rados_t cluster, const char *path);
/* -ENOENT for an unknown option, -EINVAL for a bad value, -ENAMETOOLONG for too little room. */
int rados_conf_set(rados_t cluster, const char *option, const char *value);
int rados_conf_get(rados_t cluster, const char *option, char *value, size_t room);
/* Takes --OPTION VALUE and --OPTION=VALUE. `rest` gets the other words, then NULLs up to argc. */
int rados_conf_parse_argv(rados_t cluster, int argc, const char **argv);
int rados_conf_parse_argv_remainder(rados_t cluster, int argc, const char **argv,
				    const char **rest);
/* The same for the words of an environment variable; for NULL, CEPH_ARGS. */
int rados_conf_parse_env(rados_t cluster, const char *variable);

/* Gives up after client_mount_timeout with -ETIMEDOUT, and at once with -EACCES for a wrong key. */
int rados_connect(rados_t cluster);
/* Frees the handle. What is still in flight completes with -ESHUTDOWN first. */
void rados_shutdown(rados_t cluster);

/* ---- The cluster ---- */

/* Returns the length, 36, or -ERANGE. */
int rados_cluster_fsid(rados_t cluster, char *text, size_t room);
uint64_t rados_get_instance_id(rados_t cluster);
int rados_wait_for_latest_osdmap(rados_t cluster);

struct rados_cluster_stat_t {
	uint64_t kb, kb_used, kb_avail, num_objects;
};
int rados_cluster_stat(rados_t cluster, struct rados_cluster_stat_t *stat);

/*
 * The strings of `command` are joined into one JSON object with a "prefix". No command takes input.
 * Its "format" is "plain", "json" or "json-pretty"; by default plain from monitors, otherwise JSON.
 * `output` and `status` each end in a NUL that their length leaves out, are NULL if empty, and go
 * to rados_buffer_free. `pg` is written like "1.2f". The leading monitor stands in for managers.
 */
int rados_mon_command(rados_t cluster, const char **command, size_t count, const char *input,
		      size_t input_length, char **output, size_t *output_length, char **status,
		      size_t *status_length);
int rados_pg_command(rados_t cluster, const char *pg, const char **command, size_t count,
		     const char *input, size_t input_length, char **output, size_t *output_length,
		     char **status, size_t *status_length);
int rados_mon_command_target(rados_t cluster, const char *monitor, const char **command,
			     size_t count, const char *input, size_t input_length, char **output,
			     size_t *output_length, char **status, size_t *status_length);
int rados_mgr_command(rados_t cluster, const char **command, size_t count, const char *input,
		      size_t input_length, char **output, size_t *output_length, char **status,
		      size_t *status_length);
int rados_mgr_command_target(rados_t cluster, const char *manager, const char **command,
			     size_t count, const char *input, size_t input_length, char **output,
			     size_t *output_length, char **status, size_t *status_length);
int rados_osd_command(rados_t cluster, int osd, const char **command, size_t count,
		      const char *input, size_t input_length, char **output, size_t *output_length,
		      char **status, size_t *status_length);
/* Needs no connect. Gives JSON, or -EHOSTDOWN if the monitor is outside the quorum. */
int rados_ping_monitor(rados_t cluster, const char *monitor, char **output, size_t *output_length);
void rados_buffer_free(char *buffer);

/*
 * Lists the program in `service dump` for as long as the handle is connected. Metadata and status
 * are KEY\0VALUE\0 pairs up to an empty key, in UTF-8, and at most 64 KiB together.
 */
int rados_service_register(rados_t cluster, const char *service, const char *daemon,
			   const char *metadata);
int rados_service_update_status(rados_t cluster, const char *status);

/* ---- Pools ---- */

int rados_pool_create(rados_t cluster, const char *name);
/* The only rule is 0, and the only auid UINT64_MAX. */
int rados_pool_create_with_crush_rule(rados_t cluster, const char *name, uint8_t rule);
int rados_pool_create_with_auid(rados_t cluster, const char *name, uint64_t auid);
int rados_pool_create_with_all(rados_t cluster, const char *name, uint64_t auid, uint8_t rule);
int rados_pool_delete(rados_t cluster, const char *name);
/* Writes the names that fit, each with its NUL, then one more NUL. Returns the room for all. */
int rados_pool_list(rados_t cluster, char *names, size_t room);
/* Returns the id. */
int64_t rados_pool_lookup(rados_t cluster, const char *name);
/* Returns the name's length, or -ERANGE. */
int rados_pool_reverse_lookup(rados_t cluster, int64_t id, char *name, size_t room);

int rados_ioctx_create(rados_t cluster, const char *pool, rados_ioctx_t *io);
int rados_ioctx_create2(rados_t cluster, int64_t pool, rados_ioctx_t *io);
/* What is in flight goes on. */
void rados_ioctx_destroy(rados_ioctx_t io);
rados_t rados_ioctx_get_cluster(rados_ioctx_t io);
int64_t rados_ioctx_get_id(rados_ioctx_t io);
/* Both return the length, or -ERANGE. */
int rados_ioctx_get_pool_name(rados_ioctx_t io, char *name, unsigned room);
int rados_ioctx_get_namespace(rados_ioctx_t io, char *name, unsigned room);

/* As of the OSDs' latest reports. `num_bytes` counts every copy, and `num_user_bytes` one. */
struct rados_pool_stat_t {
	uint64_t num_bytes, num_kb, num_objects, num_object_clones, num_object_copies;
	uint64_t num_objects_missing_on_primary, num_objects_unfound, num_objects_degraded;
	uint64_t num_rd, num_rd_kb, num_wr, num_wr_kb, num_user_bytes;
	uint64_t compressed_bytes_orig, compressed_bytes, compressed_bytes_alloc;
};
int rados_ioctx_pool_stat(rados_ioctx_t io, struct rados_pool_stat_t *stat);

/*
 * Tags that say which applications use a pool. A second one needs `force`. Texts come one after
 * another, each with its NUL, and `*room` becomes their length, also with -ERANGE.
 */
int rados_application_enable(rados_ioctx_t io, const char *application, int force);
int rados_application_list(rados_ioctx_t io, char *names, size_t *room);
int rados_application_metadata_get(rados_ioctx_t io, const char *application, const char *key,
				   char *value, size_t *room);
int rados_application_metadata_set(rados_ioctx_t io, const char *application, const char *key,
				   const char *value);
int rados_application_metadata_remove(rados_ioctx_t io, const char *application, const char *key);
int rados_application_metadata_list(rados_ioctx_t io, const char *application, char *keys,
				    size_t *keys_room, char *values, size_t *values_room);

/* Namespace and locator are part of an object's identity. NULL or "" is the default for each. */
#define LIBRADOS_ALL_NSPACES "\001" /* for listing */
void rados_ioctx_set_namespace(rados_ioctx_t io, const char *name);
/* Objects with the same locator share a PG. */
void rados_ioctx_locator_set_key(rados_ioctx_t io, const char *locator);

/* The version of the object that the context's latest synchronous call read or wrote. */
uint64_t rados_get_last_version(rados_ioctx_t io);

/* ---- Objects. A write returns once every copy is durable. ---- */

int rados_write(rados_ioctx_t io, const char *object, const char *data, size_t length,
		uint64_t offset);
/* Replaces all the data, and keeps the attributes and the omap. */
int rados_write_full(rados_ioctx_t io, const char *object, const char *data, size_t length);
/* Repeats the pattern over `length` bytes, which must be a multiple of it. */
int rados_writesame(rados_ioctx_t io, const char *object, const char *pattern,
		    size_t pattern_length, size_t length, uint64_t offset);
int rados_append(rados_ioctx_t io, const char *object, const char *data, size_t length);
int rados_trunc(rados_ioctx_t io, const char *object, uint64_t size);
int rados_remove(rados_ioctx_t io, const char *object);

/* Returns the number of bytes, which is less than `length` only at the object's end. */
int rados_read(rados_ioctx_t io, const char *object, char *buffer, size_t length, uint64_t offset);
int rados_stat(rados_ioctx_t io, const char *object, uint64_t *size, time_t *mtime);
/* Returns 0 if the object holds these bytes, or -4095 minus the index of the first that differs. */
int rados_cmpext(rados_ioctx_t io, const char *object, const char *data, size_t length,
		 uint64_t offset);

int rados_setxattr(rados_ioctx_t io, const char *object, const char *name, const char *value,
		   size_t length);
int rados_rmxattr(rados_ioctx_t io, const char *object, const char *name);
/* Returns the value's length, -ENODATA or -ERANGE. */
int rados_getxattr(rados_ioctx_t io, const char *object, const char *name, char *value,
		   size_t room);
int rados_getxattrs(rados_ioctx_t io, const char *object, rados_xattrs_iter_t *iterator);

/* ---- Iterators. They give NULLs after the last entry. Entries live until the end call. ---- */

int rados_getxattrs_next(rados_xattrs_iter_t iterator, const char **name, const char **value,
			 size_t *length);
void rados_getxattrs_end(rados_xattrs_iter_t iterator);

int rados_omap_get_next(rados_omap_iter_t iterator, char **key, char **value, size_t *length);
int rados_omap_get_next2(rados_omap_iter_t iterator, char **key, char **value, size_t *key_length,
			 size_t *length);
unsigned int rados_omap_iter_size(rados_omap_iter_t iterator);
void rados_omap_get_end(rados_omap_iter_t iterator);

/* ---- Listing, in the order of hashes, of the namespace that the context has at the start ---- */

int rados_nobjects_list_open(rados_ioctx_t io, rados_list_ctx_t *list);
/* -ENOENT at the end. The strings live until the next call. Without a locator, that is NULL. */
int rados_nobjects_list_next(rados_list_ctx_t list, const char **object, const char **locator,
			     const char **nspace);
int rados_nobjects_list_next2(rados_list_ctx_t list, const char **object, const char **locator,
			      const char **nspace, size_t *object_length, size_t *locator_length,
			      size_t *nspace_length);
/* The hash of the latest object. A seek goes on from the first object with that hash or more. */
uint32_t rados_nobjects_list_get_pg_hash_position(rados_list_ctx_t list);
uint32_t rados_nobjects_list_seek(rados_list_ctx_t list, uint32_t position);
/* The place before the latest object, for rados_object_list_cursor_free. */
int rados_nobjects_list_get_cursor(rados_list_ctx_t list, rados_object_list_cursor *cursor);
uint32_t rados_nobjects_list_seek_cursor(rados_list_ctx_t list, rados_object_list_cursor cursor);
void rados_nobjects_list_close(rados_list_ctx_t list);

/* New cursors, or NULL without memory. */
rados_object_list_cursor rados_object_list_begin(rados_ioctx_t io);
rados_object_list_cursor rados_object_list_end(rados_ioctx_t io);
void rados_object_list_cursor_free(rados_ioctx_t io, rados_object_list_cursor cursor);
int rados_object_list_is_end(rados_ioctx_t io, rados_object_list_cursor cursor);
/* Returns -1, 0 or 1. */
int rados_object_list_cursor_cmp(rados_ioctx_t io, rados_object_list_cursor left,
				 rados_object_list_cursor right);
/* Moves two existing cursors to the bounds of part `index` of `count`, for parallel listing. */
void rados_object_list_slice(rados_ioctx_t io, rados_object_list_cursor start,
			     rados_object_list_cursor finish, size_t index, size_t count,
			     rados_object_list_cursor *part_start,
			     rados_object_list_cursor *part_finish);

typedef struct {
	size_t oid_length;
	char *oid;
	size_t nspace_length;
	char *nspace;
	size_t locator_length;
	char *locator;
} rados_object_list_item;

/*
 * Returns the number of items from `start` up to, but without, `finish`, and moves the existing
 * cursor `*next` past them. A filter is -EOPNOTSUPP.
 */
int rados_object_list(rados_ioctx_t io, rados_object_list_cursor start,
		      rados_object_list_cursor finish, size_t most, const char *filter,
		      size_t filter_length, rados_object_list_item *items,
		      rados_object_list_cursor *next);
void rados_object_list_free(size_t count, rados_object_list_item *items);

/* ---- Compound operations. A step copies its input, and a refused one fails the whole. ---- */

/*
 * They replace those of the step that was added last, an exclusive create's too. The advice has no
 * effect. If a write is resent, its steps that failed with FAILOK may report 0.
 */
enum {
	LIBRADOS_OP_FLAG_EXCL = 1,   /* a create is exclusive */
	LIBRADOS_OP_FLAG_FAILOK = 2, /* the other steps go on if this one fails */
	LIBRADOS_OP_FLAG_FADVISE_RANDOM = 4,
	LIBRADOS_OP_FLAG_FADVISE_SEQUENTIAL = 8,
	LIBRADOS_OP_FLAG_FADVISE_WILLNEED = 16,
	LIBRADOS_OP_FLAG_FADVISE_DONTNEED = 32,
	LIBRADOS_OP_FLAG_FADVISE_NOCACHE = 64,
	LIBRADOS_OP_FLAG_FADVISE_FUA = 128
};

/* For a whole operation. None has an effect: the primary serves everything, in order. */
enum {
	LIBRADOS_OPERATION_NOFLAG = 0,
	LIBRADOS_OPERATION_BALANCE_READS = 1,
	LIBRADOS_OPERATION_LOCALIZE_READS = 2,
	LIBRADOS_OPERATION_ORDER_READS_WRITES = 4,
	LIBRADOS_OPERATION_IGNORE_CACHE = 8,
	LIBRADOS_OPERATION_SKIPRWLOCKS = 16,
	LIBRADOS_OPERATION_IGNORE_OVERLAY = 32,
	LIBRADOS_OPERATION_FULL_TRY = 64,    /* without room, fail instead of waiting */
	LIBRADOS_OPERATION_FULL_FORCE = 128, /* the same */
	LIBRADOS_OPERATION_IGNORE_REDIRECT = 256,
	LIBRADOS_OPERATION_ORDERSNAP = 512,
	LIBRADOS_OPERATION_RETURNVEC = 1024 /* no method that writes has any output */
};

/* An xattr guard tests GIVEN op STORED. An omap guard tests STORED op GIVEN, with EQ, GT or LT. */
enum {
	LIBRADOS_CMPXATTR_OP_EQ = 1,
	LIBRADOS_CMPXATTR_OP_NE,
	LIBRADOS_CMPXATTR_OP_GT,
	LIBRADOS_CMPXATTR_OP_GTE,
	LIBRADOS_CMPXATTR_OP_LT,
	LIBRADOS_CMPXATTR_OP_LTE
};

#define LIBRADOS_CREATE_IDEMPOTENT 0
#define LIBRADOS_CREATE_EXCLUSIVE 1

/* NULL without memory. An operation can be run many times, and released while it is in flight. */
rados_write_op_t rados_create_write_op(void);
void rados_release_write_op(rados_write_op_t op);
void rados_write_op_set_flags(rados_write_op_t op, int flags);
/* Without `mtime`, the object's time becomes the client's present. */
int rados_write_op_operate(rados_write_op_t op, rados_ioctx_t io, const char *object, time_t *mtime,
			   int flags);
int rados_write_op_operate2(rados_write_op_t op, rados_ioctx_t io, const char *object,
			    struct timespec *mtime, int flags);

rados_read_op_t rados_create_read_op(void);
void rados_release_read_op(rados_read_op_t op);
void rados_read_op_set_flags(rados_read_op_t op, int flags);
int rados_read_op_operate(rados_read_op_t op, rados_ioctx_t io, const char *object, int flags);

/* Guards. A comparison fails with -ECANCELED; a version with -ERANGE if older, else -EOVERFLOW. */
void rados_write_op_assert_exists(rados_write_op_t op);
void rados_read_op_assert_exists(rados_read_op_t op);
void rados_write_op_assert_version(rados_write_op_t op, uint64_t version);
void rados_read_op_assert_version(rados_read_op_t op, uint64_t version);
void rados_write_op_cmpext(rados_write_op_t op, const char *data, size_t length, uint64_t offset,
			   int *result);
void rados_read_op_cmpext(rados_read_op_t op, const char *data, size_t length, uint64_t offset,
			  int *result);
void rados_write_op_cmpxattr(rados_write_op_t op, const char *name, uint8_t comparison,
			     const char *value, size_t length);
void rados_read_op_cmpxattr(rados_read_op_t op, const char *name, uint8_t comparison,
			    const char *value, size_t length);
void rados_write_op_omap_cmp(rados_write_op_t op, const char *key, uint8_t comparison,
			     const char *value, size_t length, int *result);
void rados_read_op_omap_cmp(rados_read_op_t op, const char *key, uint8_t comparison,
			    const char *value, size_t length, int *result);
void rados_write_op_omap_cmp2(rados_write_op_t op, const char *key, uint8_t comparison,
			      const char *value, size_t key_length, size_t length, int *result);
void rados_read_op_omap_cmp2(rados_read_op_t op, const char *key, uint8_t comparison,
			     const char *value, size_t key_length, size_t length, int *result);

/* Steps that write. The category is ignored. */
void rados_write_op_create(rados_write_op_t op, int exclusive, const char *category);
void rados_write_op_write(rados_write_op_t op, const char *data, size_t length, uint64_t offset);
void rados_write_op_write_full(rados_write_op_t op, const char *data, size_t length);
void rados_write_op_writesame(rados_write_op_t op, const char *pattern, size_t pattern_length,
			      size_t length, uint64_t offset);
void rados_write_op_append(rados_write_op_t op, const char *data, size_t length);
void rados_write_op_zero(rados_write_op_t op, uint64_t offset, uint64_t length);
void rados_write_op_truncate(rados_write_op_t op, uint64_t size);
void rados_write_op_remove(rados_write_op_t op);
void rados_write_op_setxattr(rados_write_op_t op, const char *name, const char *value,
			     size_t length);
void rados_write_op_rmxattr(rados_write_op_t op, const char *name);

/* The omap is an object's sorted map of keys to values. Calls with key lengths take any bytes. */
void rados_write_op_omap_set(rados_write_op_t op, const char *const *keys,
			     const char *const *values, const size_t *lengths, size_t count);
void rados_write_op_omap_set2(rados_write_op_t op, const char *const *keys,
			      const char *const *values, const size_t *key_lengths,
			      const size_t *lengths, size_t count);
void rados_write_op_omap_rm_keys(rados_write_op_t op, const char *const *keys, size_t count);
void rados_write_op_omap_rm_keys2(rados_write_op_t op, const char *const *keys,
				  const size_t *key_lengths, size_t count);
/* From `first` up to, but without, `end`. */
void rados_write_op_omap_rm_range2(rados_write_op_t op, const char *first, size_t first_length,
				   const char *end, size_t end_length);
void rados_write_op_omap_clear(rados_write_op_t op);

/* Steps that read. An iterator is made at once, and must be ended whatever the outcome. */
void rados_read_op_read(rados_read_op_t op, uint64_t offset, size_t length, char *buffer,
			size_t *bytes_read, int *result);
void rados_read_op_stat(rados_read_op_t op, uint64_t *size, time_t *mtime, int *result);
void rados_read_op_getxattrs(rados_read_op_t op, rados_xattrs_iter_t *iterator, int *result);
/* A page of at most `most` entries, and never over 1024. The `2` calls tell if there are more. */
void rados_read_op_omap_get_vals(rados_read_op_t op, const char *after, const char *prefix,
				 uint64_t most, rados_omap_iter_t *iterator, int *result);
void rados_read_op_omap_get_vals2(rados_read_op_t op, const char *after, const char *prefix,
				  uint64_t most, rados_omap_iter_t *iterator, unsigned char *more,
				  int *result);
void rados_read_op_omap_get_keys(rados_read_op_t op, const char *after, uint64_t most,
				 rados_omap_iter_t *iterator, int *result);
void rados_read_op_omap_get_keys2(rados_read_op_t op, const char *after, uint64_t most,
				  rados_omap_iter_t *iterator, unsigned char *more, int *result);
void rados_read_op_omap_get_vals_by_keys(rados_read_op_t op, const char *const *keys, size_t count,
					 rados_omap_iter_t *iterator, int *result);
void rados_read_op_omap_get_vals_by_keys2(rados_read_op_t op, const char *const *keys, size_t count,
					  const size_t *key_lengths, rados_omap_iter_t *iterator,
					  int *result);

/* ---- Checksums and hints ---- */

typedef enum {
	LIBRADOS_CHECKSUM_TYPE_XXHASH32 = 0,
	LIBRADOS_CHECKSUM_TYPE_XXHASH64 = 1,
	LIBRADOS_CHECKSUM_TYPE_CRC32C = 2 /* inverted at neither end */
} rados_checksum_type_t;

/*
 * Gives a 32-bit count and a digest for each chunk, all little-endian like the seed. A chunk size
 * of 0 is the whole extent, and an extent of 0 bytes at 0 is the whole object.
 */
int rados_checksum(rados_ioctx_t io, const char *object, rados_checksum_type_t type,
		   const char *seed, size_t seed_length, size_t length, uint64_t offset,
		   size_t chunk_size, char *digests, size_t room);
void rados_read_op_checksum(rados_read_op_t op, rados_checksum_type_t type, const char *seed,
			    size_t seed_length, uint64_t offset, size_t length, size_t chunk_size,
			    char *digests, size_t room, int *result);

enum {
	LIBRADOS_ALLOC_HINT_FLAG_SEQUENTIAL_WRITE = 1,
	LIBRADOS_ALLOC_HINT_FLAG_RANDOM_WRITE = 2,
	LIBRADOS_ALLOC_HINT_FLAG_SEQUENTIAL_READ = 4,
	LIBRADOS_ALLOC_HINT_FLAG_RANDOM_READ = 8,
	LIBRADOS_ALLOC_HINT_FLAG_APPEND_ONLY = 16,
	LIBRADOS_ALLOC_HINT_FLAG_IMMUTABLE = 32,
	LIBRADOS_ALLOC_HINT_FLAG_SHORTLIVED = 64,
	LIBRADOS_ALLOC_HINT_FLAG_LONGLIVED = 128,
	LIBRADOS_ALLOC_HINT_FLAG_COMPRESSIBLE = 256,
	LIBRADOS_ALLOC_HINT_FLAG_INCOMPRESSIBLE = 512
};

/* A hint creates the object, and has no other effect. */
int rados_set_alloc_hint(rados_ioctx_t io, const char *object, uint64_t object_size,
			 uint64_t write_size);
int rados_set_alloc_hint2(rados_ioctx_t io, const char *object, uint64_t object_size,
			  uint64_t write_size, uint32_t flags);
void rados_write_op_set_alloc_hint(rados_write_op_t op, uint64_t object_size, uint64_t write_size);
void rados_write_op_set_alloc_hint2(rados_write_op_t op, uint64_t object_size, uint64_t write_size,
				    uint32_t flags);

/* ---- Methods and advisory locks; see doc/coordination.md ---- */

/* Returns the output's length. -EPERM for an unknown class, -EOPNOTSUPP for an unknown method. */
int rados_exec(rados_ioctx_t io, const char *object, const char *class_name, const char *method,
	       const char *input, size_t length, char *output, size_t room);
int rados_aio_exec(rados_ioctx_t io, const char *object, rados_completion_t completion,
		   const char *class_name, const char *method, const char *input, size_t length,
		   char *output, size_t room);
void rados_write_op_exec(rados_write_op_t op, const char *class_name, const char *method,
			 const char *input, size_t length, int *result);
/* `output` goes to rados_buffer_free. */
void rados_read_op_exec(rados_read_op_t op, const char *class_name, const char *method,
			const char *input, size_t length, char **output, size_t *output_length,
			int *result);
void rados_read_op_exec_user_buf(rados_read_op_t op, const char *class_name, const char *method,
				 const char *input, size_t length, char *output, size_t room,
				 size_t *output_length, int *result);

#define LIBRADOS_LOCK_FLAG_MAY_RENEW 1
#define LIBRADOS_LOCK_FLAG_MUST_RENEW 2
#define LIBRADOS_LOCK_FLAG_RENEW LIBRADOS_LOCK_FLAG_MAY_RENEW

/* -EBUSY if it is held otherwise, -EEXIST if by this handle and cookie. No duration is for ever. */
int rados_lock_exclusive(rados_ioctx_t io, const char *object, const char *name, const char *cookie,
			 const char *description, struct timeval *duration, uint8_t flags);
int rados_lock_shared(rados_ioctx_t io, const char *object, const char *name, const char *cookie,
		      const char *tag, const char *description, struct timeval *duration,
		      uint8_t flags);
/* -ENOENT unless it is held so. `client` is as rados_list_lockers gives it. */
int rados_unlock(rados_ioctx_t io, const char *object, const char *name, const char *cookie);
int rados_aio_unlock(rados_ioctx_t io, const char *object, const char *name, const char *cookie,
		     rados_completion_t completion);
int rados_break_lock(rados_ioctx_t io, const char *object, const char *name, const char *client,
		     const char *cookie);
/*
 * Returns the number of holders, whose strings follow each other with their NULs. Each length is
 * the room going in, and the need coming out, also with -ERANGE.
 */
ssize_t rados_list_lockers(rados_ioctx_t io, const char *object, const char *name, int *exclusive,
			   char *tag, size_t *tag_length, char *clients, size_t *clients_length,
			   char *cookies, size_t *cookies_length, char *addresses,
			   size_t *addresses_length);

/* ---- What Ceph has and Tenure has not ---- */

/* A pool is its own base, needs no alignment, and has no PG that is known to be inconsistent. */
int rados_pool_get_base_tier(rados_t cluster, int64_t pool, int64_t *base);
int rados_inconsistent_pg_list(rados_t cluster, int64_t pool, char *pgs, size_t room);
int rados_ioctx_pool_requires_alignment2(rados_ioctx_t io, int *needed);
int rados_ioctx_pool_required_alignment2(rados_ioctx_t io, uint64_t *alignment);
int rados_ioctx_pool_requires_alignment(rados_ioctx_t io);
uint64_t rados_ioctx_pool_required_alignment(rados_ioctx_t io);
/* Whether writes that have no room fail, with -ENOSPC or -EDQUOT, instead of waiting for it. */
void rados_set_pool_full_try(rados_ioctx_t io);
void rados_unset_pool_full_try(rados_ioctx_t io);
void rados_set_osdmap_full_try(rados_ioctx_t io);
void rados_unset_osdmap_full_try(rados_ioctx_t io);

typedef void (*rados_log_callback_t)(void *argument, const char *line, const char *who,
				     uint64_t seconds, uint64_t nanoseconds, uint64_t sequence,
				     const char *level, const char *message);
typedef void (*rados_log_callback2_t)(void *argument, const char *line, const char *channel,
				      const char *who, const char *name, uint64_t seconds,
				      uint64_t nanoseconds, uint64_t sequence, const char *level,
				      const char *message);
/* Those that return an int give -EOPNOTSUPP. */
int rados_get_min_compatible_osd(rados_t cluster, int8_t *release);
int rados_get_min_compatible_client(rados_t cluster, int8_t *release, int8_t *required);
int rados_ioctx_pool_set_auid(rados_ioctx_t io, uint64_t auid);
int rados_ioctx_pool_get_auid(rados_ioctx_t io, uint64_t *auid);
int rados_cache_pin(rados_ioctx_t io, const char *object);
int rados_cache_unpin(rados_ioctx_t io, const char *object);
int rados_tmap_get(rados_ioctx_t io, const char *object, char *buffer, size_t length);
int rados_tmap_put(rados_ioctx_t io, const char *object, const char *data, size_t length);
int rados_tmap_update(rados_ioctx_t io, const char *object, const char *data, size_t length);
int rados_monitor_log(rados_t cluster, const char *level, rados_log_callback_t callback,
		      void *argument);
int rados_monitor_log2(rados_t cluster, const char *level, rados_log_callback2_t callback,
		       void *argument);
int rados_objects_list_open(rados_ioctx_t io, rados_list_ctx_t *list);
int rados_objects_list_next(rados_list_ctx_t list, const char **object, const char **locator);
uint32_t rados_objects_list_get_pg_hash_position(rados_list_ctx_t list);
uint32_t rados_objects_list_seek(rados_list_ctx_t list, uint32_t position);
void rados_objects_list_close(rados_list_ctx_t list);

/* ---- Watch and notify; see doc/coordination.md ---- */

#define LIBRADOS_SUPPORTS_WATCH 1

/* Callbacks run with those of completions. The payload lives until the callback returns. */
typedef void (*rados_watchcb2_t)(void *argument, uint64_t notify_id, uint64_t cookie,
				 uint64_t notifier, void *payload, size_t length);
/* The watch has ended, and may have missed a notify. Unwatch it, and watch again. */
typedef void (*rados_watcherrcb_t)(void *argument, uint64_t cookie, int error);
/* Both numbers are 0, and the library acknowledges when it returns. */
typedef void (*rados_watchcb_t)(uint8_t opcode, uint64_t version, void *argument);

/* The object must exist. The watch ends if its client is silent for so many seconds; 0 is 30. */
int rados_watch3(rados_ioctx_t io, const char *object, uint64_t *cookie, rados_watchcb2_t notified,
		 rados_watcherrcb_t failed, uint32_t seconds, void *argument);
int rados_watch2(rados_ioctx_t io, const char *object, uint64_t *cookie, rados_watchcb2_t notified,
		 rados_watcherrcb_t failed, void *argument);
int rados_watch(rados_ioctx_t io, const char *object, uint64_t version, uint64_t *cookie,
		rados_watchcb_t notified, void *argument);
int rados_aio_watch2(rados_ioctx_t io, const char *object, rados_completion_t completion,
		     uint64_t *cookie, rados_watchcb2_t notified, rados_watcherrcb_t failed,
		     uint32_t seconds, void *argument);
int rados_aio_watch(rados_ioctx_t io, const char *object, rados_completion_t completion,
		    uint64_t *cookie, rados_watchcb2_t notified, rados_watcherrcb_t failed,
		    void *argument);
/* Returns 1 plus the milliseconds since the watch was known to be in force, or its error. */
int rados_watch_check(rados_ioctx_t io, uint64_t cookie);

/* A callback may still be running afterwards, until a flush has ended. */
int rados_unwatch2(rados_ioctx_t io, uint64_t cookie);
int rados_unwatch(rados_ioctx_t io, const char *object, uint64_t cookie);
int rados_aio_unwatch(rados_ioctx_t io, uint64_t cookie, rados_completion_t completion);
int rados_watch_flush(rados_t cluster);
int rados_aio_watch_flush(rados_t cluster, rados_completion_t completion);

/*
 * Waits until every watcher has acknowledged, or gives -ETIMEDOUT; a timeout of 0 is 10 s. Either
 * way `outcome`, for rados_buffer_free, says who did. It is NULL if no primary answered.
 */
int rados_notify2(rados_ioctx_t io, const char *object, const char *payload, int length,
		  uint64_t timeout_ms, char **outcome, size_t *outcome_length);
int rados_notify(rados_ioctx_t io, const char *object, uint64_t version, const char *payload,
		 int length);
int rados_aio_notify(rados_ioctx_t io, const char *object, rados_completion_t completion,
		     const char *payload, int length, uint64_t timeout_ms, char **outcome,
		     size_t *outcome_length);
/* Does not wait. */
int rados_notify_ack(rados_ioctx_t io, const char *object, uint64_t notify_id, uint64_t cookie,
		     const char *answer, int length);

/* In both, `notifier_id` is the watcher's instance. */
struct notify_ack_t {
	uint64_t notifier_id, cookie;
	char *payload;
	uint64_t payload_len;
};
struct notify_timeout_t {
	uint64_t notifier_id, cookie;
};
int rados_decode_notify_response(char *outcome, size_t length, struct notify_ack_t **acks,
				 size_t *ack_count, struct notify_timeout_t **late,
				 size_t *late_count);
void rados_free_notify_response(struct notify_ack_t *acks, size_t ack_count,
				struct notify_timeout_t *late);

/* ---- Fencing ---- */

#define LIBRADOS_SUPPORTS_GETADDRS 1

/* Gives the text by which this handle can be blocklisted, for rados_buffer_free. */
int rados_getaddrs(rados_t cluster, char **address);
/* The OSDs answer that client with -ESHUTDOWN for so many seconds; 0 is an hour. */
int rados_blocklist_add(rados_t cluster, char *address, uint32_t seconds);
int rados_blacklist_add(rados_t cluster, char *address, uint32_t seconds);

/* ---- Asynchronous calls ---- */

/*
 * Callbacks run one at a time on a thread of the library's, `complete` and then `safe`. The two
 * mean the same, since nothing completes before it is durable. Either may be NULL.
 */
typedef void (*rados_callback_t)(rados_completion_t completion, void *argument);
int rados_aio_create_completion(void *argument, rados_callback_t complete, rados_callback_t safe,
				rados_completion_t *completion);
int rados_aio_create_completion2(void *argument, rados_callback_t complete,
				 rados_completion_t *completion);
/* Allowed at any time. The operation and its callbacks still run. */
void rados_aio_release(rados_completion_t completion);

/* With `_and_cb`, the callbacks have returned as well. */
int rados_aio_is_complete(rados_completion_t completion);
int rados_aio_is_safe(rados_completion_t completion);
int rados_aio_is_complete_and_cb(rados_completion_t completion);
int rados_aio_is_safe_and_cb(rados_completion_t completion);
int rados_aio_wait_for_complete(rados_completion_t completion);
int rados_aio_wait_for_safe(rados_completion_t completion);
int rados_aio_wait_for_complete_and_cb(rados_completion_t completion);
int rados_aio_wait_for_safe_and_cb(rados_completion_t completion);

/* What the synchronous call would have returned, and the object's version. */
int rados_aio_get_return_value(rados_completion_t completion);
uint64_t rados_aio_get_version(rados_completion_t completion);

/* Input is copied before these return. Outputs must stay in place until the completion. */
int rados_aio_write(rados_ioctx_t io, const char *object, rados_completion_t completion,
		    const char *data, size_t length, uint64_t offset);
int rados_aio_write_full(rados_ioctx_t io, const char *object, rados_completion_t completion,
			 const char *data, size_t length);
int rados_aio_writesame(rados_ioctx_t io, const char *object, rados_completion_t completion,
			const char *pattern, size_t pattern_length, size_t length, uint64_t offset);
int rados_aio_append(rados_ioctx_t io, const char *object, rados_completion_t completion,
		     const char *data, size_t length);
int rados_aio_remove(rados_ioctx_t io, const char *object, rados_completion_t completion);
int rados_aio_read(rados_ioctx_t io, const char *object, rados_completion_t completion,
		   char *buffer, size_t length, uint64_t offset);
int rados_aio_stat(rados_ioctx_t io, const char *object, rados_completion_t completion,
		   uint64_t *size, time_t *mtime);
int rados_aio_cmpext(rados_ioctx_t io, const char *object, rados_completion_t completion,
		     const char *data, size_t length, uint64_t offset);
int rados_aio_setxattr(rados_ioctx_t io, const char *object, rados_completion_t completion,
		       const char *name, const char *value, size_t length);
int rados_aio_rmxattr(rados_ioctx_t io, const char *object, rados_completion_t completion,
		      const char *name);
int rados_aio_getxattr(rados_ioctx_t io, const char *object, rados_completion_t completion,
		       const char *name, char *value, size_t room);
int rados_aio_getxattrs(rados_ioctx_t io, const char *object, rados_completion_t completion,
			rados_xattrs_iter_t *iterator);
int rados_aio_write_op_operate(rados_write_op_t op, rados_ioctx_t io, rados_completion_t completion,
			       const char *object, time_t *mtime, int flags);
int rados_aio_read_op_operate(rados_read_op_t op, rados_ioctx_t io, rados_completion_t completion,
			      const char *object, int flags);

/* Waits for the context's earlier asynchronous writes and their callbacks. */
int rados_aio_flush(rados_ioctx_t io);
int rados_aio_flush_async(rados_ioctx_t io, rados_completion_t completion);
/* Completes it with -ECANCELED, unless it is complete. A cancelled write may still take effect. */
int rados_aio_cancel(rados_ioctx_t io, rados_completion_t completion);

/* Snapshots. A pool has named ones or self-managed ones, never both. */

typedef uint64_t rados_snap_t;
#define LIBRADOS_SNAP_HEAD ((uint64_t)-2)

/* Later reads see that snapshot, and writes give -EROFS, until it is LIBRADOS_SNAP_HEAD again. */
void rados_ioctx_snap_set_read(rados_ioctx_t io, rados_snap_t snap);

int rados_ioctx_snap_create(rados_ioctx_t io, const char *name);
int rados_ioctx_snap_remove(rados_ioctx_t io, const char *name);
/* Returns how many there are, or -ERANGE. */
int rados_ioctx_snap_list(rados_ioctx_t io, rados_snap_t *ids, int room);
int rados_ioctx_snap_lookup(rados_ioctx_t io, const char *name, rados_snap_t *id);
int rados_ioctx_snap_get_name(rados_ioctx_t io, rados_snap_t id, char *name, int room);
int rados_ioctx_snap_get_stamp(rados_ioctx_t io, rados_snap_t id, time_t *stamp);
/* Removes an object that the snapshot does not have. The second is an older name of the first. */
int rados_ioctx_snap_rollback(rados_ioctx_t io, const char *object, const char *name);
int rados_rollback(rados_ioctx_t io, const char *object, const char *name);

int rados_ioctx_selfmanaged_snap_create(rados_ioctx_t io, rados_snap_t *snap);
int rados_ioctx_selfmanaged_snap_remove(rados_ioctx_t io, rados_snap_t snap);
void rados_aio_ioctx_selfmanaged_snap_create(rados_ioctx_t io, rados_snap_t *snap,
					     rados_completion_t completion);
void rados_aio_ioctx_selfmanaged_snap_remove(rados_ioctx_t io, rados_snap_t snap,
					     rados_completion_t completion);
/* The snapshots that later writes must preserve, newest first, and none newer than `seq`. */
int rados_ioctx_selfmanaged_snap_set_write_ctx(rados_ioctx_t io, rados_snap_t seq,
					       rados_snap_t *snaps, int count);
int rados_ioctx_selfmanaged_snap_rollback(rados_ioctx_t io, const char *object, rados_snap_t snap);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
