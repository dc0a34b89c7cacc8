/*
 * The simulated key-value store. A version is a sorted array of shared pairs, which a write copies
 * only if a snapshot or a scan still holds it. Whatever was written is durable.
 */
#include "common/io/kv.h"
#include "qa/sim/world.h"

struct pair {
	unsigned refs;
	bytes_t key, value;
	uint8_t data[];
};

struct version {
	unsigned refs;
	struct pair **items;
	size_t count;
};

struct kv_store {
	char *path;
	struct version *newest;
	LIST_ENTRY(kv_store) link;
};

struct kv_snapshot {
	struct version *version;
	LIST_ENTRY(kv_snapshot) link;
};

struct kv_handle {
	struct kv kv;
	struct sim_process *process;
	struct kv_store *store;
	LIST_HEAD(, kv_snapshot) snapshots;
	LIST_ENTRY(kv_handle) link;
};

static struct kv_handle *handle_of(struct kv *kv)
{
	return container_of(kv, struct kv_handle, kv);
}

static void drop_pairs(struct version *version, size_t first, size_t end)
{
	if (first >= end)
		return;
	for (size_t i = first; i < end; i++) {
		if (--version->items[i]->refs == 0)
			free(version->items[i]);
	}
	memmove(version->items + first, version->items + end,
		(version->count - end) * sizeof(*version->items));
	version->count -= end - first;
}

static struct version *version_ref(struct version *version)
{
	version->refs++;
	return version;
}

static void version_unref(struct version *version)
{
	if (--version->refs)
		return;
	drop_pairs(version, 0, version->count);
	free(version->items);
	free(version);
}

static size_t first_not_before(const struct version *version, bytes_t key)
{
	size_t low = 0, high = version->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (bytes_compare(version->items[middle]->key, key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool holds_at(const struct version *version, size_t index, bytes_t key)
{
	return index < version->count && bytes_equal(version->items[index]->key, key);
}

static bool misses_cache(struct kv *kv, const struct kv_read *read)
{
	struct sim *sim = handle_of(kv)->process->sim;

	return read->cached_only && sim_chance(sim, sim->tuning.cache_miss_percent);
}

static struct version *version_for(struct kv *kv, const struct kv_read *read)
{
	return read->snapshot ? read->snapshot->version : handle_of(kv)->store->newest;
}

/* Returns false if the visitor stopped early. */
static bool visit_pairs(struct version *version, const struct kv_read *read, size_t first,
			size_t end)
{
	bool more = true;

	version_ref(version);
	for (size_t i = first; more && i < end; i++)
		more = read->visit(read->context, version->items[i]->key, version->items[i]->value);
	version_unref(version);
	return more;
}

void sim_break_index(struct sim_process *process)
{
	process->index_broken = true;
}

static int memory_kv_get(struct kv *kv, const struct kv_read *read, bytes_t key)
{
	struct version *version = version_for(kv, read);
	size_t index = first_not_before(version, key);

	if (handle_of(kv)->process->index_broken)
		return -EIO;
	if (misses_cache(kv, read))
		return -EWOULDBLOCK;
	if (!holds_at(version, index, key))
		return -ENOENT;
	visit_pairs(version, read, index, index + 1);
	return 0;
}

static int memory_kv_scan(struct kv *kv, const struct kv_read *read, bytes_t start, bytes_t end)
{
	struct version *version = version_for(kv, read);
	size_t first = first_not_before(version, start);
	size_t stop = MAX(first, first_not_before(version, end));
	bool missed = misses_cache(kv, read);

	if (handle_of(kv)->process->index_broken)
		return -EIO;
	if (missed)
		stop = sim_between(handle_of(kv)->process->sim, first, stop);
	return visit_pairs(version, read, first, stop) && missed ? -EWOULDBLOCK : 0;
}

static struct version *unshare_newest(struct kv_store *store)
{
	if (store->newest->refs > 1) {
		struct version *copy = version_ref(NEW(struct version));

		FOR_EACH(pair, *store->newest) {
			(*pair)->refs++;
			APPEND(*copy, *pair);
		}
		store->newest->refs--;
		store->newest = copy;
	}
	return store->newest;
}

static void insert_at(struct version *version, size_t index, bytes_t key, bytes_t value)
{
	struct pair *pair = must(malloc(sizeof(*pair) + key.length + value.length));

	pair->refs = 1;
	pair->key = bytes_copy(pair->data, key);
	pair->value = bytes_copy(pair->data + key.length, value);
	APPEND(*version, pair);
	memmove(version->items + index + 1, version->items + index,
		(version->count - 1 - index) * sizeof(*version->items));
	version->items[index] = pair;
}

static int memory_kv_write(struct kv *kv, const struct kv_batch *batch, struct error *error)
{
	struct kv_handle *handle = handle_of(kv);
	struct kv_change change;
	int result;

	if (!disk_admits(handle->process, SIM_KV_WRITE, &result))
		return result ? error_set_errno(error, result, "%s", handle->store->path) : 0;

	struct version *version = unshare_newest(handle->store);

	for (size_t position = 0; kv_batch_next(batch, &position, &change);) {
		size_t index = first_not_before(version, change.key);

		drop_pairs(version, index,
			   change.kind == KV_DELETE_RANGE
				   ? first_not_before(version, change.value)
				   : index + holds_at(version, index, change.key));
		if (change.kind == KV_PUT)
			insert_at(version, index, change.key, change.value);
	}
	return 0;
}

static void memory_kv_compact(UNUSED struct kv *kv)
{
}

static uint64_t memory_kv_size(struct kv *kv)
{
	const struct version *newest = handle_of(kv)->store->newest;
	uint64_t bytes = 0;

	for (size_t i = 0; i < newest->count; i++)
		bytes += (uint64_t)newest->items[i]->key.length + newest->items[i]->value.length;
	return bytes;
}

static struct kv_snapshot *memory_kv_snapshot(struct kv *kv)
{
	struct kv_handle *handle = handle_of(kv);
	struct kv_snapshot *snapshot = NEW(struct kv_snapshot);

	snapshot->version = version_ref(handle->store->newest);
	LIST_INSERT_HEAD(&handle->snapshots, snapshot, link);
	handle->process->open_handles++;
	return snapshot;
}

static void memory_kv_release(struct kv *kv, struct kv_snapshot *snapshot)
{
	handle_of(kv)->process->open_handles--;
	version_unref(snapshot->version);
	LIST_REMOVE(snapshot, link);
	free(snapshot);
}

static void memory_kv_close(struct kv *kv)
{
	struct kv_handle *handle = handle_of(kv);

	INVARIANT(LIST_EMPTY(&handle->snapshots));
	handle->process->open_handles--;
	LIST_REMOVE(handle, link);
	free(handle);
}

static const struct kv_ops memory_kv_ops = {
	.get = memory_kv_get,
	.scan = memory_kv_scan,
	.write = memory_kv_write,
	.compact = memory_kv_compact,
	.size = memory_kv_size,
	.snapshot = memory_kv_snapshot,
	.release = memory_kv_release,
	.close = memory_kv_close,
};

int memory_kv_open(struct io *io, const struct kv_config *config, struct kv **kv,
		   struct error *error)
{
	struct sim_process *process = process_of(io);
	struct kv_handle *handle;
	struct kv_store *store;

	LIST_FOREACH(store, &process->machine->stores, link) {
		if (strcmp(store->path, config->path) == 0)
			break;
	}
	LIST_FOREACH(handle, &process->sim->kv_handles, link) {
		if (handle->store == store && !handle->process->dead)
			return error_set(error, -EWOULDBLOCK, "%s is in use", config->path);
	}
	if (config->create != !store)
		return error_set_errno(error, store ? -EEXIST : -ENOENT, "%s", config->path);
	if (!store) {
		store = NEW(struct kv_store);
		store->path = must(strdup(config->path));
		store->newest = version_ref(NEW(struct version));
		LIST_INSERT_HEAD(&process->machine->stores, store, link);
	}
	handle = NEW(struct kv_handle);
	*handle =
		(struct kv_handle){ .kv.ops = &memory_kv_ops, .process = process, .store = store };
	LIST_INSERT_HEAD(&process->sim->kv_handles, handle, link);
	process->open_handles++;
	*kv = &handle->kv;
	return 0;
}

bool memory_kv_in_use(struct sim_machine *machine, const char *prefix)
{
	struct kv_handle *handle;

	LIST_FOREACH(handle, &machine->sim->kv_handles, link) {
		if (handle->process->machine == machine &&
		    path_starts_with(handle->store->path, prefix))
			return true;
	}
	return false;
}

void memory_kv_wipe(struct sim_machine *machine, const char *prefix)
{
	struct kv_store *store, *next;

	LIST_FOREACH_SAFE(store, &machine->stores, link, next) {
		if (!path_starts_with(store->path, prefix))
			continue;
		LIST_REMOVE(store, link);
		version_unref(store->newest);
		free(store->path);
		free(store);
	}
}

void memory_kv_free(struct sim *sim)
{
	struct kv_snapshot *snapshot, *next_snapshot;
	struct kv_handle *handle, *next;

	LIST_FOREACH_SAFE(handle, &sim->kv_handles, link, next) {
		LIST_FOREACH_SAFE(snapshot, &handle->snapshots, link, next_snapshot)
			memory_kv_release(&handle->kv, snapshot);
		memory_kv_close(&handle->kv);
	}
	FOR_EACH(machine, sim->machines)
		memory_kv_wipe(*machine, "");
}
