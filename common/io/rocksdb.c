/* kv.h on RocksDB. */
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <rocksdb/c.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/io/kv.h"
#include "common/io/loop_internal.h"

/*
 * RocksDB rewrites files in whatever folder it is pointed at, even one that it then refuses. So we
 * first lock the folder and look for this file, which is written last when a database is made.
 */
#define MARK_NAME "TENURE"
#define MARK_PREFIX "tenure key-value store, format "
#define MARK MARK_PREFIX "1\n"

struct rocks {
	struct kv kv;
	rocksdb_t *db;
	int folder_fd;
};

/* RocksDB's C interface tells errors apart only by their text. Frees it. */
static int take_error(char *text, const char *doing, struct error *error)
{
	int err = -EIO;

	if (strncmp(text, "Result incomplete", strlen("Result incomplete")) == 0 ||
	    strstr(text, "While lock file"))
		err = -EWOULDBLOCK;
	else if (strstr(text, "No space left"))
		err = -ENOSPC;
	if (error)
		error_set(error, err, "%s: %s", doing, text);
	else if (err != -EWOULDBLOCK)
		log_error("%s: %s", doing, text);
	rocksdb_free(text);
	return err;
}

/* Unless each thread is told not to, RocksDB keeps counts of every comparison. */
static rocksdb_t *db_of(struct kv *kv)
{
	rocksdb_set_perf_level(rocksdb_disable);
	return container_of(kv, struct rocks, kv)->db;
}

static rocksdb_readoptions_t *read_options(const struct kv_read *read)
{
	enum {
		BLOCK_CACHE_TIER = 1,
		MOST_SKIPPED_KEYS = 64
	};
	rocksdb_readoptions_t *options = rocksdb_readoptions_create();

	if (read->snapshot)
		rocksdb_readoptions_set_snapshot(options,
						 (const rocksdb_snapshot_t *)read->snapshot);
	if (read->cached_only) {
		rocksdb_readoptions_set_read_tier(options, BLOCK_CACHE_TIER);
		/* A step over a million deleted keys would block the loop as a disk does. */
		rocksdb_readoptions_set_max_skippable_internal_keys(options, MOST_SKIPPED_KEYS);
	}
	return options;
}

static int get(struct kv *kv, const struct kv_read *read, bytes_t key)
{
	rocksdb_readoptions_t *options = read_options(read);
	char *failure = NULL;
	rocksdb_pinnableslice_t *found = rocksdb_get_pinned(
		db_of(kv), options, (const char *)key.data, key.length, &failure);

	rocksdb_readoptions_destroy(options);
	if (!found)
		return failure ? take_error(failure, "cannot read RocksDB", NULL) : -ENOENT;

	size_t length;
	const char *value = rocksdb_pinnableslice_value(found, &length);

	read->visit(read->context, key, bytes_of(value, length));
	rocksdb_pinnableslice_destroy(found);
	return 0;
}

static bool visit_current(rocksdb_iterator_t *iterator, const struct kv_read *read)
{
	size_t key_length, value_length;
	const char *key = rocksdb_iter_key(iterator, &key_length);
	const char *value = rocksdb_iter_value(iterator, &value_length);

	return read->visit(read->context, bytes_of(key, key_length), bytes_of(value, value_length));
}

static int scan(struct kv *kv, const struct kv_read *read, bytes_t start, bytes_t end)
{
	if (bytes_compare(start, end) >= 0)
		return 0;

	rocksdb_readoptions_t *options = read_options(read);
	char *failure = NULL;

	rocksdb_readoptions_set_iterate_upper_bound(options, (const char *)end.data, end.length);

	rocksdb_iterator_t *iterator = rocksdb_create_iterator(db_of(kv), options);

	rocksdb_iter_seek(iterator, start.length ? (const char *)start.data : "", start.length);
	while (rocksdb_iter_valid(iterator) && visit_current(iterator, read))
		rocksdb_iter_next(iterator);
	rocksdb_iter_get_error(iterator, &failure);
	rocksdb_iter_destroy(iterator);
	rocksdb_readoptions_destroy(options);
	return failure ? take_error(failure, "cannot read RocksDB", NULL) : 0;
}

static int write_batch(struct kv *kv, const struct kv_batch *batch, struct error *error)
{
	rocksdb_writebatch_t *theirs = rocksdb_writebatch_create();
	rocksdb_writeoptions_t *options = rocksdb_writeoptions_create();
	struct kv_change change;
	char *failure = NULL;

	for (size_t position = 0; kv_batch_next(batch, &position, &change);) {
		const char *key = (const char *)change.key.data;
		const char *value = (const char *)change.value.data;

		if (change.kind == KV_PUT)
			rocksdb_writebatch_put(theirs, key, change.key.length, value,
					       change.value.length);
		else if (change.kind == KV_DELETE)
			rocksdb_writebatch_delete(theirs, key, change.key.length);
		else
			rocksdb_writebatch_delete_range(theirs, key, change.key.length, value,
							change.value.length);
	}
	rocksdb_writeoptions_set_sync(options, true);
	rocksdb_write(db_of(kv), options, theirs, &failure);
	rocksdb_writeoptions_destroy(options);
	rocksdb_writebatch_destroy(theirs);
	return failure ? take_error(failure, "cannot write RocksDB", error) : 0;
}

static void compact(struct kv *kv)
{
	rocksdb_compact_range(db_of(kv), NULL, 0, NULL, 0);
}

static uint64_t size_of(struct kv *kv)
{
	uint64_t tables = 0, buffers = 0;

	rocksdb_property_int(db_of(kv), "rocksdb.live-sst-files-size", &tables);
	rocksdb_property_int(db_of(kv), "rocksdb.cur-size-all-mem-tables", &buffers);
	return tables + buffers;
}

static struct kv_snapshot *take_snapshot(struct kv *kv)
{
	return (struct kv_snapshot *)rocksdb_create_snapshot(db_of(kv));
}

static void release_snapshot(struct kv *kv, struct kv_snapshot *snapshot)
{
	rocksdb_release_snapshot(db_of(kv), (const rocksdb_snapshot_t *)snapshot);
}

static void close_rocks(struct kv *kv)
{
	struct rocks *rocks = container_of(kv, struct rocks, kv);

	if (rocks->db)
		rocksdb_close(rocks->db);
	close(rocks->folder_fd);
	free(rocks);
}

static const char fixed_settings[] =
	/* Damage before the end of the log is an error. By default all after it would be dropped.
	 */
	"wal_recovery_mode=kTolerateCorruptedTailRecords;"
	/* A killed process may have left its last batch unsynced. Opening makes it durable. */
	"avoid_flush_during_recovery=false;"
	/* Little disk, few threads, a quick start. */
	"allow_fallocate=false;max_background_jobs=2;max_file_opening_threads=1;"
	"skip_stats_update_on_db_open=true;max_manifest_file_size=16777216;"
	"info_log_level=WARN_LEVEL;max_log_file_size=1048576;keep_log_file_num=2;"
	"stats_dump_period_sec=0;stats_persist_period_sec=0;"
	/* The loop never opens a table, and never deletes one as it drops an iterator. */
	"max_open_files=-1;avoid_unnecessary_blocking_io=true;"
	/* Keys share their prefixes anyway, and processor time is the scarcer. */
	"compression=kNoCompression;level_compaction_dynamic_level_bytes=true;"
	"target_file_size_base=16777216;max_bytes_for_level_base=67108864;"
	"memtable_whole_key_filtering=true;memtable_prefix_bloom_size_ratio=0.03;"
	"max_write_buffer_number=2;";

/* Filters and indexes count against the cache, but data gives way to them. */
static const char table_settings[] =
	"format_version=5;filter_policy=bloomfilter:10:false;cache_index_and_filter_blocks=true;"
	"cache_index_and_filter_blocks_with_high_priority=true;"
	"pin_l0_filter_and_index_blocks_in_cache=true";

static int open_db(struct rocks *rocks, const struct kv_config *config, struct error *error)
{
	/* A restart replays up to two write buffers, which is what caps them. */
	uint64_t memory = MAX(config->memory_bytes, MIB(1)), buffer = MIN(memory / 8, MIB(16));
	rocksdb_options_t *defaults = rocksdb_options_create(), *options = rocksdb_options_create();
	char settings[2048], *failure = NULL;

	snprintf(settings, sizeof(settings),
		 "%swrite_buffer_size=%" PRIu64 ";block_based_table_factory={%s;block_cache={"
		 "capacity=%" PRIu64 ";num_shard_bits=1;high_pri_pool_ratio=0.75}}",
		 fixed_settings, buffer, table_settings, memory - 2 * buffer);
	rocksdb_options_set_create_if_missing(defaults, config->create);
	rocksdb_get_options_from_string(defaults, settings, options, &failure);
	if (!failure)
		rocks->db = config->read_only ? rocksdb_open_for_read_only(options, config->path,
									   false, &failure)
					      : rocksdb_open(options, config->path, &failure);
	rocksdb_options_destroy(options);
	rocksdb_options_destroy(defaults);
	return failure ? take_error(failure, config->path, error) : 0;
}

static int check_mark(const char *folder, const char *mark_path, struct error *error)
{
	struct builder mark = { 0 };
	int err = file_read(mark_path, KIB(4), &mark, error);

	if (!err && bytes_equal(builder_bytes(&mark), bytes_of_string(MARK)))
		err = 0;
	else if (!err && bytes_starts_with(builder_bytes(&mark), bytes_of_string(MARK_PREFIX)))
		err = error_set(error, -EPROTONOSUPPORT, "%s was made by a newer version of Tenure",
				folder);
	else if (!err || err == -ENOENT || err == -EFBIG)
		err = error_set(error, -EINVAL, "%s is not a database of Tenure's", folder);
	builder_free(&mark);
	return err;
}

/* Opening turns the write-ahead logs into tables, and RocksDB can abort if that finds no space. */
static int check_space(const struct rocks *rocks, const char *path, struct error *error)
{
	DIR *folder = opendir(path);
	uint64_t needed = MIB(1);
	struct statvfs system;
	struct stat file;

	if (!folder)
		return error_set_errno(error, -errno, "cannot open %s", path);
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (fnmatch("*.log", entry->d_name, 0) == 0 &&
		    fstatat(rocks->folder_fd, entry->d_name, &file, 0) == 0)
			needed += (uint64_t)file.st_size;
	closedir(folder);
	if (fstatvfs(rocks->folder_fd, &system) || !system.f_blocks ||
	    (uint64_t)system.f_bavail * system.f_frsize >= needed)
		return 0;
	return error_set(error, -ENOSPC,
			 "cannot open %s: its file system is full, and %" PRIu64
			 " MiB must be free",
			 path, howmany(needed, MIB(1)));
}

static int open_locked(struct rocks *rocks, const struct kv_config *config, struct error *error)
{
	char mark_path[PATH_MAX + sizeof(MARK_NAME)];
	int err = 0;

	if (flock(rocks->folder_fd, LOCK_EX | LOCK_NB))
		return errno == EWOULDBLOCK
			       ? error_set(error, -EWOULDBLOCK, "%s is in use by another process",
					   config->path)
			       : error_set_errno(error, -errno, "cannot lock %s", config->path);
	snprintf(mark_path, sizeof(mark_path), "%s/" MARK_NAME, config->path);
	if (!config->create)
		err = check_mark(config->path, mark_path, error);
	if (!err && !config->read_only)
		err = check_space(rocks, config->path, error);
	if (!err)
		err = open_db(rocks, config, error);
	if (!err && config->create)
		err = file_create_private(mark_path, bytes_of_string(MARK), error);
	return err;
}

int rocksdb_kv_open(UNUSED struct io *io, const struct kv_config *config, struct kv **kv,
		    struct error *error)
{
	static const struct kv_ops ops = {
		.get = get,
		.scan = scan,
		.write = write_batch,
		.compact = compact,
		.size = size_of,
		.snapshot = take_snapshot,
		.release = release_snapshot,
		.close = close_rocks,
	};
	int err = 0;

	if (config->create)
		err = mkdir(config->path, 0700) ? -errno : file_sync_name(config->path);
	if (err)
		return error_set_errno(error, err, "cannot create %s", config->path);

	int fd = open(config->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return error_set_errno(error, -errno, "cannot open %s", config->path);

	struct rocks *rocks = NEW(struct rocks);

	*rocks = (struct rocks){ .kv.ops = &ops, .folder_fd = fd };
	err = open_locked(rocks, config, error);
	if (err)
		close_rocks(&rocks->kv);
	else
		*kv = &rocks->kv;
	return err;
}
