/* Makes transactions durable, in order: many in one write to the ring, and one write at a time. */
#include "common/base/crc32c.h"
#include "osd/store/internal.h"

/* Also keeps every record within what the codec decodes. */
#define MAX_BATCH_BYTES MIB(8)

/* A transaction of a block's write is past the size that malloc keeps ready, so it is reused. */
enum {
	MAX_SPARES = 64,
	MAX_SPARE_BYTES = 8 << 10
};

uint32_t batch_header_checksum(const struct batch_header *header)
{
	return crc32c(0, header, offsetof(struct batch_header, checksum));
}

void journal_init(struct store *store, journal_position_t position)
{
	struct journal *journal = &store->journal;

	STAILQ_INIT(&journal->queue);
	STAILQ_INIT(&journal->spares);
	TAILQ_INIT(&journal->waiters);
	journal->head = position;
	journal->tail_offset = position.offset;
	journal->max_batch_bytes = MIN(store->superblock.journal_bytes / 8, MAX_BATCH_BYTES);
}

static void transaction_free(struct transaction *transaction)
{
	builder_free(&transaction->records);
	free(transaction);
}

void journal_destroy(struct store *store)
{
	struct journal *journal = &store->journal;
	struct transaction *transaction, *next;

	if (journal->open)
		transaction_free(journal->open);
	STAILQ_FOREACH_SAFE(transaction, &journal->spares, link, next)
		transaction_free(transaction);
	STAILQ_FOREACH_SAFE(transaction, &journal->queue, link, next)
		transaction_free(transaction);
	buf_unref(journal->batch);
}

struct transaction *journal_transaction(struct store *store)
{
	struct journal *journal = &store->journal;

	if (journal->open)
		return journal->open;
	journal->open = STAILQ_FIRST(&journal->spares);
	if (journal->open) {
		STAILQ_REMOVE_HEAD(&journal->spares, link);
		journal->spare_count--;
	} else {
		journal->open = NEW(struct transaction);
	}
	*journal->open = (struct transaction){ .layer = open_layer(store),
					       .records = journal->open->records };
	return journal->open;
}

void journal_add(struct store *store, const journal_record_t *record)
{
	struct builder *records = &journal_transaction(store)->records;

	/* With room for a log entry too, most transactions allocate once. */
	if (!records->data) {
		must(builder_extend(records, (size_t)record->value.length + 768));
		records->length = 0;
	}
	must_succeed(codec_encode(&journal_record_codec, record, records));
}

/* The most that it can take of the ring: as a batch of its own. */
static uint64_t ring_bytes(const struct transaction *transaction)
{
	return batch_bytes(transaction->records.length);
}

static bool is_oversized(const struct journal *journal, const struct transaction *transaction)
{
	return ring_bytes(transaction) > journal->max_batch_bytes;
}

bool journal_commit(struct store *store)
{
	struct journal *journal = &store->journal;
	struct transaction *transaction = journal->open;

	journal->open = NULL;
	journal->unsealed = transaction->records.length != 0;
	journal->queued_bytes += ring_bytes(transaction);
	transaction->number = ++journal->committed;
	transaction->layer->journal_bytes += ring_bytes(transaction);
	transaction->layer->unwritten++;
	STAILQ_INSERT_TAIL(&journal->queue, transaction, link);
	store_wake(store);
	return is_oversized(journal, transaction);
}

static void notify_waiters(struct journal *journal)
{
	struct store_waiter *waiter;

	while ((waiter = TAILQ_FIRST(&journal->waiters)) && waiter->sequence <= journal->durable) {
		TAILQ_REMOVE(&journal->waiters, waiter, link);
		waiter->done(waiter);
	}
}

static void become_durable(struct store *store)
{
	struct journal *journal = &store->journal;

	journal->state = JOURNAL_IDLE;
	journal->durable = journal->last;
	store_wake(store);
	notify_waiters(journal);
}

static void batch_written(struct io_request *request)
{
	struct store *store = container_of(request, struct store, journal.write.request);
	struct journal *journal = &store->journal;

	job_end(store, &journal->write.job);
	if (request->result)
		store_fail(store, request->result, "cannot write the journal");
	if (store->failed)
		return;
	if (journal->batch->capacity > MIB(1)) {
		buf_unref(journal->batch);
		journal->batch = NULL;
	}
	journal->layer->unwritten -= journal->last - journal->durable;
	become_durable(store);
}

void journal_layer_indexed(struct store *store, struct layer *layer)
{
	struct journal *journal = &store->journal;

	journal->tail_offset = layer->end.offset;
	if (journal->state == JOURNAL_AWAITING_CHECKPOINT && journal->layer == layer)
		become_durable(store);
}

/* Takes the first transaction off the queue. From here on, its checkpoint must find its blocks. */
static void dequeue(struct store *store)
{
	struct journal *journal = &store->journal;
	struct transaction *transaction = STAILQ_FIRST(&journal->queue);

	STAILQ_REMOVE_HEAD(&journal->queue, link);
	store->space.promised += transaction->reserved_blocks;
	journal->queued_bytes -= ring_bytes(transaction);
	journal->layer = transaction->layer;
	journal->layer->journal_bytes -= ring_bytes(transaction);
	journal->last = transaction->number;
	if (journal->spare_count == MAX_SPARES || transaction->records.capacity > MAX_SPARE_BYTES) {
		transaction_free(transaction);
		return;
	}
	transaction->records.length = 0;
	STAILQ_INSERT_HEAD(&journal->spares, transaction, link);
	journal->spare_count++;
}

/* A batch does not wrap: it starts the next lap instead. */
static uint64_t batch_offset(const struct store *store, uint64_t record_bytes)
{
	uint64_t ring = store->superblock.journal_bytes, offset = store->journal.head.offset;

	return offset % ring + batch_bytes(record_bytes) > ring ? roundup(offset, ring) : offset;
}

static bool fits_ring(const struct store *store, uint64_t record_bytes)
{
	uint64_t end = batch_offset(store, record_bytes) + batch_bytes(record_bytes);

	return batch_bytes(record_bytes) <= store->journal.max_batch_bytes &&
	       end - store->journal.tail_offset <= store->superblock.journal_bytes;
}

static bool fits_data_area(const struct store *store, uint64_t blocks)
{
	return !blocks || store->space.promised + blocks <= space_usable(&store->space);
}

static void write_batch(struct store *store, uint32_t transactions, uint64_t record_bytes)
{
	struct journal *journal = &store->journal;
	uint64_t offset = batch_offset(store, record_bytes), length = batch_bytes(record_bytes);

	if (!journal->batch || journal->batch->capacity < length) {
		buf_unref(journal->batch);
		journal->batch = must(buf_new_aligned(length));
	}

	struct batch_header *header = (struct batch_header *)journal->batch->data;
	uint8_t *end = (uint8_t *)(header + 1);

	for (; transactions; transactions--) {
		end += bytes_copy(end, builder_bytes(&STAILQ_FIRST(&journal->queue)->records))
			       .length;
		dequeue(store);
	}
	memset(end, 0, length - sizeof(*header) - record_bytes);
	*header = (struct batch_header){ .salt = store->superblock.salt,
					 .sequence = journal->head.sequence,
					 .checkpoints = store->checkpoints,
					 .length = (uint32_t)record_bytes,
					 .records_checksum = crc32c(0, header + 1, record_bytes),
					 .previous = journal->head.previous };
	header->checksum = batch_header_checksum(header);
	journal->head =
		(journal_position_t){ offset + length, header->sequence + 1, header->checksum };
	journal->layer->journal_bytes += length;
	journal->layer->end = journal->head;
	journal->state = JOURNAL_WRITING;
	transfer_start(store, &journal->write, IO_WRITE_DURABLE,
		       JOURNAL_OFFSET + offset % store->superblock.journal_bytes,
		       (struct iovec){ header, length }, batch_written);
}

/* Writes the longest run of transactions that is ready, has room and lies in one layer. */
static void start_batch(struct store *store)
{
	const struct transaction *first = STAILQ_FIRST(&store->journal.queue), *next = first;
	uint64_t record_bytes = 0, blocks = 0;
	uint32_t count = 0;

	while (next && next->layer == first->layer && !next->data_writes &&
	       fits_ring(store, record_bytes + next->records.length) &&
	       fits_data_area(store, blocks + next->reserved_blocks)) {
		record_bytes += next->records.length;
		blocks += next->reserved_blocks;
		count++;
		next = STAILQ_NEXT(next, link);
	}
	if (count)
		write_batch(store, count, record_bytes);
}

/* It is the last of its layer, whose checkpoint commits it. Nothing may be durable before that. */
static void leave_to_checkpoint(struct store *store)
{
	struct journal *journal = &store->journal;

	dequeue(store);
	journal->layer->end = journal->head;
	journal->layer->unwritten--;
	journal->state = JOURNAL_AWAITING_CHECKPOINT;
}

void journal_advance(struct store *store)
{
	struct journal *journal = &store->journal;

	notify_waiters(journal);

	const struct transaction *first = STAILQ_FIRST(&journal->queue);

	if (journal->state != JOURNAL_IDLE || !first || first->data_writes)
		return;
	if (!fits_data_area(store, first->reserved_blocks)) {
		space_advance(store);
		if (first->layer == TAILQ_FIRST(&store->layers) &&
		    !space_will_grow(&store->space) &&
		    !fits_data_area(store, first->reserved_blocks))
			store_fail(store, -ENOSPC, "the store has no blocks left");
	} else if (is_oversized(journal, first)) {
		leave_to_checkpoint(store);
	} else {
		start_batch(store);
	}
}
