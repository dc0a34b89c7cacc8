/* Turns a change into a journal record. Large data goes to free blocks instead, and only once. */
#include "common/base/crc32c.h"
#include "osd/store/internal.h"

enum {
	MAX_COPY_BYTES = 4 << 20,
	LEAST_RUN_BLOCKS = 256,
};

struct data_write {
	struct transfer transfer;
	struct store *store;
	struct transaction *transaction;
	uint64_t address;
	struct slice blocks;
	bool cache;
	STAILQ_ENTRY(data_write) link; /* while its blocks are not backed */
};

struct plan {
	struct store *store;
	const struct chain *data;
	bool cache;
	placement_list_t placements; /* each owns its checksums */
};

static void data_write_free(struct job *job)
{
	struct data_write *write = container_of(job, struct data_write, transfer.job);

	buf_unref(write->blocks.buf);
	free(write);
}

static void data_written(struct io_request *request)
{
	struct data_write *write = container_of(request, struct data_write, transfer.request);
	struct store *store = write->store;
	struct block_run run = { request->offset / BLOCK_BYTES,
				 write->blocks.length / BLOCK_BYTES };

	job_end(store, &write->transfer.job);
	store->in_flight_bytes -= write->blocks.length;
	if (request->result) {
		store_fail(store, request->result, "cannot write data");
	} else {
		write->transaction->data_writes--;
		if (write->cache)
			cache_insert(&store->cache, run.address, write->blocks);
		else
			cache_forget(&store->cache, run);
		store_wake(store);
	}
	data_write_free(&write->transfer.job);
}

static bool is_backed(const struct data_write *write)
{
	return write->address + write->blocks.length / BLOCK_BYTES <= write->store->space.backed;
}

static void submit(struct data_write *write)
{
	transfer_start(write->store, &write->transfer, IO_WRITE_DURABLE,
		       write->address * BLOCK_BYTES,
		       (struct iovec){ write->blocks.data, write->blocks.length }, data_written);
}

void writes_advance(struct store *store)
{
	struct data_write *write;

	while ((write = STAILQ_FIRST(&store->unbacked_writes)) && is_backed(write)) {
		STAILQ_REMOVE_HEAD(&store->unbacked_writes, link);
		submit(write);
	}
	if (write && !store->space.backing)
		store_fail(store, -ENOSPC, "the file system has no blocks left for the store");
}

void writes_destroy(struct store *store)
{
	struct data_write *write, *next;

	STAILQ_FOREACH_SAFE(write, &store->unbacked_writes, link, next)
		data_write_free(&write->transfer.job);
}

static void write_run(struct plan *plan, uint32_t position, uint64_t address, struct slice blocks)
{
	struct store *store = plan->store;
	struct data_write *write = NEW(struct data_write);
	uint32_t count = blocks.length / BLOCK_BYTES;
	uint32_t *checksums = must(reallocarray(NULL, count, sizeof(*checksums)));

	write->transfer.job.abandon = data_write_free;
	write->store = store;
	write->transaction = journal_transaction(store);
	write->transaction->data_writes++;
	write->address = address;
	write->blocks = blocks;
	write->cache = plan->cache;
	buf_ref(blocks.buf);
	store->in_flight_bytes += blocks.length;
	cache_pin(&store->cache, address, blocks);
	if (is_backed(write))
		submit(write);
	else
		STAILQ_INSERT_TAIL(&store->unbacked_writes, write, link);
	for (size_t i = 0; i < count; i++)
		checksums[i] = crc32c(0, blocks.data + i * BLOCK_BYTES, BLOCK_BYTES);
	APPEND(plan->placements,
	       (placement_t){ position, address, bytes_of(checksums, count * sizeof(*checksums)) });
}

/* The front of a range of the data, as whole aligned blocks with a reference of their own. */
static struct slice aligned_blocks(const struct plan *plan, uint32_t position, uint32_t length)
{
	struct chain range = { 0 };

	must_succeed(chain_append_range(&range, plan->data, position, length));

	struct slice blocks = chain_slices(&range)[0];

	blocks.length -= blocks.length % BLOCK_BYTES;
	if (blocks.buf && (uintptr_t)blocks.data % BLOCK_BYTES == 0 &&
	    blocks.length >= MIN(length, plan->store->limits.direct_bytes)) {
		buf_ref(blocks.buf);
	} else {
		blocks.length = MIN(length, (uint32_t)MAX_COPY_BYTES);
		blocks.buf = must(buf_new_aligned(blocks.length));
		blocks.data = blocks.buf->data;
		chain_copy_out(&range, 0, blocks.length, blocks.data);
	}
	chain_clear(&range);
	return blocks;
}

static void place(struct plan *plan, uint32_t position, uint32_t end)
{
	struct allocator *allocator = &plan->store->space.allocator;
	uint64_t limit = plan->store->space.limit;

	while (position < end) {
		struct slice rest = aligned_blocks(plan, position, end - position);

		while (rest.length) {
			struct block_run run = allocator_take(allocator, rest.length / BLOCK_BYTES,
							      LEAST_RUN_BLOCKS, limit);
			uint32_t length = run.count * BLOCK_BYTES;

			INVARIANT(length);
			write_run(plan, position, run.address,
				  (struct slice){ rest.buf, rest.data, length });
			position += length;
			rest.data += length;
			rest.length -= length;
		}
		buf_unref(rest.buf);
	}
}

/* Data for which no blocks are available now takes the journal's way, where it can wait for some.
 */
static void place_large_writes(struct plan *plan, const object_change_t *change)
{
	struct store *store = plan->store;
	uint32_t position = 0;

	FOR_EACH(mutation, change->mutations) {
		if (mutation->kind != MUTATION_WRITE)
			continue;

		uint32_t head = MIN(-mutation->offset % BLOCK_BYTES, mutation->length);
		uint32_t blocks = (mutation->length - head) / BLOCK_BYTES;

		if (blocks * BLOCK_BYTES >= store->limits.direct_bytes && !store->failed &&
		    blocks <= space_available(&store->space))
			place(plan, position + head, position + head + blocks * BLOCK_BYTES);
		position += mutation->length;
	}
}

static void gather(struct builder *room, const struct chain *data, uint32_t start, uint32_t end)
{
	chain_copy_out(data, start, end - start, must(builder_extend(room, end - start)));
}

/* The data that was not placed, in one piece. */
static bytes_t journalled_data(const struct plan *plan, struct builder *room)
{
	const struct chain *data = plan->data;
	uint32_t position = 0;

	if (data->count <= 1 && !plan->placements.count)
		return bytes_of(chain_slices(data)->data, data->length);
	FOR_EACH(placement, plan->placements) {
		if (placement->position > position)
			gather(room, data, position, placement->position);
		position = placement->position + placement_run(placement).count * BLOCK_BYTES;
	}
	gather(room, data, position, data->length);
	return builder_bytes(room);
}

void store_change(struct store *store, struct store_pg *pg, struct store_object *object,
		  const object_change_t *change, const struct chain *data, bool cache)
{
	static const struct chain no_data;
	struct plan plan = { .store = store, .data = data ? data : &no_data, .cache = cache };
	struct builder room = { 0 };
	uint64_t reserved_before = store->space.reserved;

	INVARIANT(object->loaded && !object->error);
	INVARIANT(store_change_is_valid(change, plan.data->length));
	place_large_writes(&plan, change);

	journal_record_t record = { .kind = RECORD_CHANGE,
				    .pg = pg->number,
				    .key = object->key,
				    .value = journalled_data(&plan, &room),
				    .change = *change,
				    .placements = plan.placements };

	journal_add(store, &record);

	int err = change_apply(store, pg, object_of(object), &record, cache);

	INVARIANT(!err);
	journal_transaction(store)->reserved_blocks += store->space.reserved - reserved_before;
	FOR_EACH(placement, plan.placements)
		free((void *)placement->checksums.data);
	free(plan.placements.items);
	builder_free(&room);
}
