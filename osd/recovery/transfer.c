/*
 * Copies an object a chunk at a time. The first chunk takes away the version that was there, and
 * only the last gives the object its new one, so a copy that was cut short never passes for the
 * real thing.
 */
#include "common/base/log.h"
#include "osd/pg/delta.h"
#include "osd/recovery/tasks.h"

enum {
	OMAP_CHUNK_ENTRIES = 4096
};

struct chunk_reader {
	struct pg_work work;
	transfer_t *transfer;
	incarnation_list_t *targets;
	struct store_object *object;
	struct store_waiter loaded;
	struct store_query data, omap;
	uint32_t queries;
	uint32_t lost; /* bytes that go as damaged, in place of data */
	bool ends_data, on_disk;
};

static void free_reader(struct pg_work *work)
{
	struct chunk_reader *reader = container_of(work, struct chunk_reader, work);

	store_query_clear(&reader->data);
	store_query_clear(&reader->omap);
	free(reader->transfer);
	free(reader->targets);
	free(reader);
}

static void end_reader(struct chunk_reader *reader)
{
	store_release(reader->work.pg->service->store, reader->object);
	pg_work_end(&reader->work);
}

static void tell_primary(struct pg *pg, const transfer_t *transfer, int result,
			 byte_range_t damaged)
{
	actions_send(&pg->service->actions, pg_primary(pg), MSG_PG_PUSHED,
		     &(pg_pushed_t){ recovery_header(pg), *transfer, result, damaged,
				     pg_service_own_room(pg->service) });
	pg_flush(pg, NULL);
}

/* A version of zero asks for a deletion, which any OSD can describe. */
static bool deletes(const transfer_t *transfer)
{
	return !transfer->version.counter;
}

static int check_version(const struct chunk_reader *reader)
{
	const struct store_object *object = reader->object;

	if (deletes(reader->transfer))
		return 0;
	if (object->error)
		return object->error;
	return object->exists && eversion_equal(object->version, reader->transfer->version)
		       ? 0
		       : -ENOENT;
}

static bool is_delta(const transfer_t *transfer)
{
	return transfer->delta.base.counter != 0;
}

static struct gauge *disk_gauge(const struct pg *pg)
{
	return &pg->service->node_manager->capacity.disk;
}

static void describe_start(const struct chunk_reader *reader, mutation_list_t *mutations)
{
	const struct store_object *object = reader->object;
	const delta_t *delta = &reader->transfer->delta;

	if (is_delta(reader->transfer) && delta->keep < object->size)
		APPEND(*mutations,
		       (mutation_t){ .kind = MUTATION_TRUNCATE, .offset = delta->keep });
	if (delta->omap)
		APPEND(*mutations, (mutation_t){ .kind = MUTATION_CLEAR_OMAP });
	APPEND(*mutations, (mutation_t){ .kind = MUTATION_TRUNCATE, .offset = object->size });
	APPEND(*mutations, (mutation_t){ .kind = MUTATION_SET_XATTRS, .pairs = object->xattrs });
}

static void describe_chunk(const struct chunk_reader *reader, pg_push_t *push,
			   struct builder *omap_from)
{
	const struct store_object *object = reader->object;
	mutation_list_t *mutations = &push->change.mutations;
	copy_cursor_t *cursor = &push->transfer.cursor;
	pair_list_t pairs = reader->omap.pairs;

	if (!cursor->begun)
		describe_start(reader, mutations);
	APPEND(*mutations, (mutation_t){ MUTATION_WRITE,
					 reader->data.length ? reader->data.offset : 0,
					 reader->data.length,
					 { 0 } });
	if (reader->lost)
		APPEND(*mutations,
		       (mutation_t){ MUTATION_DAMAGE, reader->data.offset, reader->lost, { 0 } });
	if (pairs.count) {
		bytes_t last = pairs.items[pairs.count - 1].key;

		APPEND(*mutations, (mutation_t){ .kind = MUTATION_SET_OMAP, .pairs = pairs });
		builder_append(omap_from, last.data, last.length);
		*(uint8_t *)must(builder_extend(omap_from, 1)) = '\0';
		cursor->omap_from = builder_bytes(omap_from);
	}
	cursor->offset = reader->data.offset + reader->data.length + reader->lost;
	cursor->moved = reader->data.length;
	FOR_EACH(pair, pairs)
		cursor->moved += pair->key.length + pair->value.length;
	cursor->finished = reader->ends_data && !reader->omap.more;
	push->change.mtime_ns = object->mtime_ns;
	if (cursor->finished)
		push->change.version = object->version;
}

static void send_chunk(struct chunk_reader *reader)
{
	struct pg *pg = reader->work.pg;
	pg_push_t push = { .header = recovery_header(pg), .transfer = *reader->transfer };
	struct builder omap_from = { 0 };

	if (!push.transfer.cursor.begun && !is_delta(&push.transfer))
		APPEND(push.change.mutations, (mutation_t){ .kind = MUTATION_REMOVE });
	if (deletes(&push.transfer))
		push.transfer.cursor.finished = true;
	else
		describe_chunk(reader, &push, &omap_from);
	push.first = !push.transfer.cursor.begun;
	push.transfer.cursor.begun = true;
	FOR_EACH(target, *reader->targets) {
		if (target->osd == pg->service->self.osd)
			transfer_receive(pg, &push, &(struct chain){ 0 });
		else
			peers_send(pg->service->peers, *target, LANE_RECOVERY, MSG_PG_PUSH, &push,
				   &reader->data.data);
	}
	free(push.change.mutations.items);
	builder_free(&omap_from);
}

/* A chunk ends where damage begins. One that begins with it fails, unless it may go as lost. */
static int stop_at_damage(struct chunk_reader *reader, byte_range_t damaged)
{
	struct store_query *query = &reader->data;
	struct chain good = { 0 };

	query->length = MAX(damaged.offset, query->offset) - query->offset;
	if (chain_append_range(&good, &query->data, 0, query->length))
		out_of_memory();
	chain_clear(&query->data);
	query->data = good;
	store_query_clear(&reader->omap);
	reader->ends_data = false;
	if (!query->length)
		reader->lost = MIN(damaged.length, reader->transfer->lost);
	return query->length || reader->lost ? 0 : -EIO;
}

static void finish_reading(struct chunk_reader *reader)
{
	if (reader->queries)
		return;
	if (reader->on_disk)
		gauge_end(disk_gauge(reader->work.pg), io_now(reader->work.pg->service->io),
			  reader->data.length);
	if (!pg_work_is_stale(&reader->work)) {
		/* A stray may have begun to delete meanwhile. */
		int err = check_version(reader);
		byte_range_t damaged = { 0 };

		if (!err)
			err = reader->data.result ? reader->data.result : reader->omap.result;
		if (!err && reader->data.damaged.count)
			err = stop_at_damage(reader, damaged = reader->data.damaged.items[0]);
		if (err)
			tell_primary(reader->work.pg, reader->transfer, err, damaged);
		else
			send_chunk(reader);
	}
	end_reader(reader);
}

static void note_answer(struct chunk_reader *reader)
{
	reader->queries--;
	finish_reading(reader);
}

static void on_data(struct store_query *query)
{
	note_answer(container_of(query, struct chunk_reader, data));
}

static void on_omap(struct store_query *query)
{
	note_answer(container_of(query, struct chunk_reader, omap));
}

/* The next data to send from `offset` on. It is empty, at the object's end, if none is left. */
static struct byte_range next_data(const struct chunk_reader *reader, uint32_t offset)
{
	struct store_object *object = reader->object;

	if (is_delta(reader->transfer))
		return delta_next(&reader->transfer->delta, offset, object->size);
	offset =
		store_skip_hole(reader->work.pg->service->store, object, MIN(offset, object->size));
	return (struct byte_range){ offset, object->size - offset };
}

static void start_queries(struct chunk_reader *reader)
{
	struct pg_service *service = reader->work.pg->service;
	struct store_object *object = reader->object;
	const copy_cursor_t *cursor = &reader->transfer->cursor;
	uint32_t most = MIN(MAX(reader->transfer->most, BLOCK_BYTES),
			    service->options->osd_recovery_max_chunk) /
			BLOCK_BYTES * BLOCK_BYTES;
	struct byte_range range = next_data(reader, cursor->offset);

	reader->data = (struct store_query){ .kind = STORE_READ,
					     .offset = range.offset,
					     .length = MIN(range.length, most),
					     .once = true,
					     .salvages = true,
					     .done = on_data };
	reader->omap = (struct store_query){ .kind = STORE_OMAP_SCAN,
					     .start = cursor->omap_from,
					     .max_entries = OMAP_CHUNK_ENTRIES,
					     .max_bytes = MAX(most - reader->data.length, 1),
					     .done = on_omap };
	reader->queries += !store_query(service->store, object, &reader->data);
	reader->ends_data =
		range.length <= most && !next_data(reader, range.offset + range.length).length;
	if (reader->ends_data && (!is_delta(reader->transfer) || reader->transfer->delta.omap))
		reader->queries += !store_query(service->store, object, &reader->omap);
	reader->on_disk = reader->queries > 0;
	if (reader->on_disk)
		gauge_begin(disk_gauge(reader->work.pg), io_now(service->io));
}

static void read_chunk(struct store_waiter *loaded)
{
	struct chunk_reader *reader = container_of(loaded, struct chunk_reader, loaded);

	if (!pg_work_is_stale(&reader->work) && !deletes(reader->transfer) &&
	    !check_version(reader))
		start_queries(reader);
	finish_reading(reader);
}

void transfer_send(struct pg *pg, const transfer_t *transfer, incarnation_list_t targets)
{
	if (!pg_has_key(pg, transfer->object)) {
		tell_primary(pg, transfer, -EINVAL, (byte_range_t){ 0 });
		return;
	}

	struct chunk_reader *reader = NEW(struct chunk_reader);

	pg_work_begin(&reader->work, pg, free_reader);
	reader->transfer = must(codec_clone(&transfer_codec, transfer));
	reader->targets = must(codec_clone(&incarnation_list_codec, &targets));
	reader->loaded.done = read_chunk;
	reader->object = store_hold(pg->service->store, transfer->object, &reader->loaded);
	if (reader->object->loaded)
		read_chunk(&reader->loaded);
}

struct chunk_writer {
	struct pg_work work;
	pg_push_t *push;
	struct chain data;
	struct store_object *object;
	struct store_waiter loaded, durable;
};

static void free_writer(struct pg_work *work)
{
	struct chunk_writer *writer = container_of(work, struct chunk_writer, work);

	chain_clear(&writer->data);
	free(writer->push);
	free(writer);
}

static void on_written(struct store_waiter *durable)
{
	struct chunk_writer *writer = container_of(durable, struct chunk_writer, durable);

	gauge_end(disk_gauge(writer->work.pg), io_now(writer->work.pg->service->io),
		  writer->data.length);
	pg_work_end(&writer->work);
}

static bool lacks_base(const struct store_object *object, const pg_push_t *push)
{
	return push->first && is_delta(&push->transfer) &&
	       !(object->exists && eversion_equal(object->version, push->transfer.delta.base));
}

/* Senders go by old figures, and know nothing of each other. */
static bool lacks_room(const struct pg *pg, const transfer_t *transfer)
{
	const struct pg_copy *copy = &pg->peering.copy;
	store_room_t room = pg_service_own_room(pg->service);
	bool is_backfill = !copy->complete && !missing_find(&copy->missing, transfer->object);

	return !transfer->takes_reserve &&
	       transfer->cursor.moved > (is_backfill ? room.backfill_bytes : room.bytes);
}

static void write_chunk(struct store_waiter *loaded)
{
	struct chunk_writer *writer = container_of(loaded, struct chunk_writer, loaded);
	struct pg *pg = writer->work.pg;
	struct pg_service *service = pg->service;
	const transfer_t *transfer = &writer->push->transfer;

	if (writer->object->error) {
		service->fail(service, "an object's entry in the index cannot be read");
	} else if (pg_work_is_stale(&writer->work)) {
		/* The next interval copies it again. */
	} else if (lacks_base(writer->object, writer->push)) {
		tell_primary(pg, transfer, -ESTALE, (byte_range_t){ 0 });
	} else if (lacks_room(pg, transfer)) {
		tell_primary(pg, transfer, -ENOSPC, (byte_range_t){ 0 });
	} else {
		/* Only the primary knows that a scrub has found this copy wrong. */
		if (pg->peering.copy.complete && !transfer->cursor.finished &&
		    !missing_find(&pg->peering.copy.missing, transfer->object))
			copy_note_missing(&pg->peering.copy, transfer->object, transfer->version,
					  &service->actions);
		store_change(service->store, pg->stored, writer->object, &writer->push->change,
			     &writer->data, false);
		copy_note_chunk(&pg->peering.copy, transfer->object, transfer->cursor.finished,
				&service->actions);
		tell_primary(pg, transfer, 0, (byte_range_t){ 0 });
		gauge_begin(disk_gauge(pg), io_now(service->io));
		writer->durable.done = on_written;
		store_commit(service->store, &writer->durable);
	}
	store_release(service->store, writer->object);
	if (!writer->durable.done)
		pg_work_end(&writer->work);
}

void transfer_receive(struct pg *pg, const pg_push_t *push, struct chain *data)
{
	if (!pg_has_key(pg, push->transfer.object) || push->change.source.length ||
	    !store_change_is_valid(&push->change, data->length)) {
		log_error("pg " PG_FORMAT ": a pushed chunk is malformed", PG_ARG(pg->peering.id));
		return;
	}

	struct chunk_writer *writer = NEW(struct chunk_writer);

	pg_work_begin(&writer->work, pg, free_writer);
	writer->push = must(codec_clone(&pg_push_codec, push));
	writer->data = *data;
	*data = (struct chain){ 0 };
	writer->loaded.done = write_chunk;
	writer->object = store_hold(pg->service->store, push->transfer.object, &writer->loaded);
	if (writer->object->loaded)
		write_chunk(&writer->loaded);
}
