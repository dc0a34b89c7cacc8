/* Applies the batches after the last checkpoint to the open layer. It blocks. */
#include "common/base/crc32c.h"
#include "osd/store/internal.h"
#include "osd/store/superblock.h"

#define WINDOW_BYTES MIB(2)

struct replay {
	struct store *store;
	struct error *error;
	struct arena *arena;
	uint64_t ring_bytes;
	struct buf *window; /* holds the ring from `start` up to `end` */
	uint64_t start, end;
	uint64_t last_at, last_bytes; /* of the last batch that was applied */
};

static int damaged(struct replay *replay, const char *how)
{
	return error_set(replay->error, -EIO,
			 "the journal in %s/block is damaged: batch %" PRIu64 " %s",
			 replay->store->config.path, replay->store->journal.head.sequence, how);
}

static int disk_failed(struct replay *replay, int err)
{
	return error_set_errno(replay->error, err, "cannot replay the journal in %s/block",
			       replay->store->config.path);
}

/* The bytes last until the next call. */
static int view_ring(struct replay *replay, uint64_t at, uint64_t length, const void **bytes)
{
	if (!replay->window || at < replay->start || at + length > replay->end) {
		length = MIN(MAX(length, WINDOW_BYTES), replay->ring_bytes - at);
		if (!replay->window || replay->window->capacity < length) {
			buf_unref(replay->window);
			replay->window = must(buf_new_aligned(length));
		}

		int err = disk_transfer(replay->store->file, IO_READ, JOURNAL_OFFSET + at,
					replay->window->data, length);

		if (err) {
			disk_failed(replay, err);
			return err;
		}
		replay->start = at;
		replay->end = at + length;
	}
	*bytes = replay->window->data + (at - replay->start);
	return 0;
}

/* Sets `*header` to NULL if no batch starts there. */
static int view_header(struct replay *replay, uint64_t at, const struct batch_header **header)
{
	const void *bytes = NULL;
	int err = view_ring(replay, at, BLOCK_BYTES, &bytes);
	const struct batch_header *found = bytes;

	*header = NULL;
	if (!err && found->salt == replay->store->superblock.salt &&
	    found->checksum == batch_header_checksum(found) &&
	    batch_bytes(found->length) <= replay->ring_bytes - at)
		*header = found;
	return err;
}

/* Blocks that such an index names may have been reused, and it lacks what was not journalled. */
static int check_index_age(struct replay *replay, const struct batch_header *header)
{
	if (header->checkpoints <= replay->store->checkpoints)
		return 0;
	return error_set(replay->error, -EIO,
			 "%s/index has lost its latest changes, or is an older copy: it ends with "
			 "checkpoint %" PRIu64 ", and the journal knows of checkpoint %" PRIu64,
			 replay->store->config.path, replay->store->checkpoints,
			 header->checkpoints);
}

static int apply_change(struct replay *replay, struct store_pg *pg, const journal_record_t *record)
{
	struct store *store = replay->store;
	uint64_t data_bytes = record->value.length;

	FOR_EACH(placement, record->placements) {
		struct block_run run = placement_run(placement);

		if (!run.count || placement->checksums.length % sizeof(uint32_t) ||
		    !allocator_claim(&store->space.allocator, run))
			return damaged(replay, "names blocks that are not free");
		data_bytes += (uint64_t)run.count * BLOCK_BYTES;
	}
	if (!store_key_is_valid(record->key) || !store_change_is_valid(&record->change, data_bytes))
		return damaged(replay, "holds an invalid change");

	struct object *object = object_of(store_hold(store, record->key, NULL));
	int err = object->public.error;

	if (err)
		error_set_errno(replay->error, err, "%s/index is damaged", store->config.path);
	else if (change_apply(store, pg, object, record, false))
		err = damaged(replay, "holds a change without its data");
	store_release(store, &object->public);
	return err;
}

static int apply_records(struct replay *replay, bytes_t records)
{
	int err = 0;

	while (records.length && !err) {
		journal_record_t record;

		arena_clear(replay->arena);
		if (codec_decode_next(&journal_record_codec, &records, replay->arena, &record) ||
		    record.kind >= RECORD_KINDS)
			return damaged(replay, "holds a malformed record");
		if (record.kind == RECORD_RUN) {
			replay->store->runs = MAX(replay->store->runs, record.counter);
			continue;
		}

		struct store_pg *pg = pg_find(replay->store, record.pg);

		if ((pg == NULL) != (record.kind == RECORD_PG_CREATE))
			return damaged(replay, "does not fit the PGs of the index");
		if (record.kind == RECORD_CHANGE)
			err = apply_change(replay, pg, &record);
		else
			pg_apply(replay->store, pg, &record);
	}
	return err;
}

/* Applies the next batch and moves the head past it, if it is at `offset` and whole. */
static int try_batch(struct replay *replay, uint64_t offset, bool *found)
{
	journal_position_t *head = &replay->store->journal.head;
	const struct batch_header *header;
	const void *batch = NULL;
	int err = view_header(replay, offset % replay->ring_bytes, &header);

	*found = false;
	if (!header || header->sequence != head->sequence || header->previous != head->previous)
		return err;
	err = view_ring(replay, offset % replay->ring_bytes, batch_bytes(header->length), &batch);
	header = batch;
	if (err || header->records_checksum != crc32c(0, header + 1, header->length))
		return err;
	if ((err = check_index_age(replay, header)))
		return err;
	*found = true;
	replay->last_at = offset % replay->ring_bytes;
	replay->last_bytes = batch_bytes(header->length);
	err = apply_records(replay, bytes_of(header + 1, header->length));
	*head = (journal_position_t){ offset + batch_bytes(header->length), head->sequence + 1,
				      header->checksum };
	return err;
}

static int erase_header(struct replay *replay, uint64_t at)
{
	struct buf *zeros = must(buf_new_aligned(BLOCK_BYTES));
	int err = disk_transfer(replay->store->file, IO_WRITE_DURABLE, JOURNAL_OFFSET + at,
				memset(zeros->data, 0, BLOCK_BYTES), BLOCK_BYTES);

	buf_unref(zeros);
	return err ? disk_failed(replay, err) : 0;
}

/*
 * A batch is written only when the one before it is durable, so the header of a later one proves
 * damage. Otherwise the missing batch was never written, or torn. Then its header must go, lest
 * sectors of the batch that takes its place complete it at a later crash.
 */
static int check_tail(struct replay *replay)
{
	uint64_t missing = replay->store->journal.head.sequence, torn = UINT64_MAX;
	bool has_later = false;

	for (uint64_t at = 0; at < replay->ring_bytes; at += BLOCK_BYTES) {
		const struct batch_header *header;
		int err = view_header(replay, at, &header);

		if (err || (header && (err = check_index_age(replay, header))))
			return err;
		has_later |= header && header->sequence > missing;
		if (header && header->sequence == missing)
			torn = at;
	}
	if (has_later)
		return damaged(replay, "is unreadable, and later batches follow it");
	return torn == UINT64_MAX || store_is_inspected(replay->store) ? 0
								       : erase_header(replay, torn);
}

/*
 * Its write may have failed. A cache can then show what the disk never got, and counts it as clean,
 * so that a flush succeeds without writing it.
 */
static int rewrite_last_batch(struct replay *replay)
{
	const void *batch = NULL;
	int err = view_ring(replay, replay->last_at, replay->last_bytes, &batch);
	const struct batch_header *header = batch;

	if (err)
		return err;
	if (header->checksum != replay->store->journal.head.previous ||
	    header->checksum != batch_header_checksum(header) ||
	    header->records_checksum != crc32c(0, header + 1, header->length))
		return damaged(replay, "follows one that changed while it was read");
	err = disk_transfer(replay->store->file, IO_WRITE_DURABLE, JOURNAL_OFFSET + replay->last_at,
			    (void *)batch, replay->last_bytes);
	return err ? disk_failed(replay, err) : 0;
}

int replay_journal(struct store *store, struct error *error)
{
	struct replay replay = { .store = store,
				 .error = error,
				 .arena = must(arena_new()),
				 .ring_bytes = store->superblock.journal_bytes };
	const journal_position_t *head = &store->journal.head;
	/* If only the process died, what it wrote last can be visible without being durable. */
	int err = store_is_inspected(store) ? 0 : disk_flush(store->file);

	if (err)
		disk_failed(&replay, err);
	for (bool found = true; found && !err;) {
		err = try_batch(&replay, head->offset, &found);
		if (!err && !found)
			err = try_batch(&replay, roundup(head->offset, replay.ring_bytes), &found);
	}
	if (!err)
		err = check_tail(&replay);
	if (!err && replay.last_bytes && !store_is_inspected(store))
		err = rewrite_last_batch(&replay);
	open_layer(store)->end = *head;
	store->space.promised = store->space.reserved;
	buf_unref(replay.window);
	arena_free(replay.arena);
	return err;
}
