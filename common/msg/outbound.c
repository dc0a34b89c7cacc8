/*
 * From frames to the socket, a batch at a time. A batch is made just before it is sent, so that
 * bytes are checksummed or encrypted while the kernel's copy will still find them in the cache.
 */
#include <endian.h>

#include "common/base/crc32c.h"
#include "common/msg/connection.h"

enum {
	MAX_REFERENCES = PIECE_BYTES / SHORT_BYTES,
	MAX_RECORDS = (PIECE_BYTES + TRAILER_BYTES) / TLS_RECORD_BYTES + 1
};

/* At most a piece of frames and a trailer, as they go on the wire. */
struct batch {
	size_t taken;	 /* from frames */
	size_t gathered; /* in the messenger's record, and not yet encrypted */
	size_t used;	 /* of `bytes` */
	size_t unsent;
	int first, count, references;
	struct iovec iov[2 * MAX_REFERENCES + 1];
	struct buf *bufs[MAX_REFERENCES];
	uint8_t bytes[PIECE_BYTES + TRAILER_BYTES + MAX_RECORDS * TLS_OVERHEAD_BYTES];
};

static struct batch *borrow_batch(struct messenger *messenger)
{
	struct batch *batch = messenger->spare_batch;

	messenger->spare_batch = NULL;
	if (!batch)
		batch = malloc(sizeof(*batch));
	if (batch)
		memset(batch, 0, offsetof(struct batch, iov));
	return batch;
}

static void return_batch(struct connection *connection)
{
	struct batch *batch = connection->out.batch;

	for (int i = 0; i < batch->references; i++)
		buf_unref(batch->bufs[i]);
	free(connection->messenger->spare_batch);
	connection->messenger->spare_batch = batch;
	connection->out.batch = NULL;
}

/* Filling a batch */

/* Sends the `length` bytes that were just put at the end of those in use. */
static void add_own_bytes(struct batch *batch, size_t length)
{
	uint8_t *start = batch->bytes + batch->used;
	struct iovec *last = batch->count ? &batch->iov[batch->count - 1] : NULL;

	if (last && batch->used && (uint8_t *)last->iov_base + last->iov_len == start)
		last->iov_len += length;
	else
		batch->iov[batch->count++] = (struct iovec){ start, length };
	batch->used += length;
	batch->unsent += length;
}

static void add_record(struct connection *connection, const uint8_t *plain, size_t length)
{
	struct batch *batch = connection->out.batch;

	if (connection->state != CONNECTION_OPEN)
		return;

	ssize_t made = tls_encrypt(connection->tls, bytes_of(plain, length),
				   batch->bytes + batch->used, &connection->cause);

	if (made < 0)
		connection_fail(connection, (int)made);
	else
		add_own_bytes(batch, made);
}

static void add_gathered(struct connection *connection)
{
	struct batch *batch = connection->out.batch;

	if (batch->gathered)
		add_record(connection, connection->messenger->record, batch->gathered);
	batch->gathered = 0;
}

/* Every record but a batch's last is full. */
static void add_encrypted(struct connection *connection, const uint8_t *from, size_t length)
{
	struct batch *batch = connection->out.batch;

	for (size_t step; length; from += step, length -= step) {
		step = MIN(length, TLS_RECORD_BYTES - batch->gathered);
		if (step == TLS_RECORD_BYTES) {
			add_record(connection, from, step);
			continue;
		}
		memcpy(connection->messenger->record + batch->gathered, from, step);
		batch->gathered += step;
		if (batch->gathered == TLS_RECORD_BYTES)
			add_gathered(connection);
	}
}

static void add_copy(struct connection *connection, const void *from, size_t length)
{
	struct batch *batch = connection->out.batch;

	if (connection->tls) {
		add_encrypted(connection, from, length);
	} else {
		memcpy(batch->bytes + batch->used, from, length);
		add_own_bytes(batch, length);
	}
}

static void add_data(struct connection *connection, struct slice data)
{
	struct outbound *out = &connection->out;
	struct batch *batch = out->batch;

	if (!connection->tls)
		out->data_crc = crc32c(out->data_crc, data.data, data.length);
	if (connection->tls || is_short(connection, data.length) ||
	    batch->references == MAX_REFERENCES) {
		add_copy(connection, data.data, data.length);
		return;
	}
	batch->bufs[batch->references++] = buf_ref(data.buf);
	batch->iov[batch->count++] = (struct iovec){ data.data, data.length };
	batch->unsent += data.length;
}

/* As late as can be, so that it acknowledges as much as can be. */
static void write_prefix(struct connection *connection, struct prefix prefix,
			 uint8_t to[PREFIX_BYTES])
{
	struct outbound *out = &connection->out;

	prefix.received = out->told_received = out->received;
	prefix.partial = out->told_partial = connection->in.partial;
	prefix.cleared = out->told_cleared = connection->intake.cleared;
	out->owes_note = false;
	prefix_store(&prefix, to);
}

static bool is_rendezvous(const struct outbound *out, const struct frame *frame)
{
	return prefix_payload(&frame->prefix) > out->eager_bytes;
}

static void end_frame(struct connection *connection, struct frame *frame)
{
	struct outbound *out = &connection->out;
	uint32_t trailer = htole32(out->data_crc);

	if (frame->data.length && !connection->tls) {
		add_copy(connection, &trailer, TRAILER_BYTES);
		out->batch->taken += TRAILER_BYTES;
	}
	out->slice = out->data_crc = 0;
	out->spent_bytes = 0;
	STAILQ_REMOVE_HEAD(&out->queue, queued);
	frame_unref(frame);
}

/* Adds what fits of the first frame's present slice. */
static void add_slice(struct connection *connection)
{
	struct outbound *out = &connection->out;
	struct frame *frame = STAILQ_FIRST(&out->queue);
	struct slice head = { NULL, frame->head, PREFIX_BYTES + frame->prefix.body_length };
	struct slice whole = out->slice ? chain_slices(&frame->data)[out->slice - 1] : head;
	uint32_t length = MIN(whole.length - out->offset, PIECE_BYTES - out->batch->taken);

	if (!out->slice && !out->offset) {
		frame->prefix.kind = is_rendezvous(out, frame) ? FRAME_RENDEZVOUS : FRAME_EAGER;
		out->redeemed += frame->prefix.kind == FRAME_RENDEZVOUS;
		write_prefix(connection, frame->prefix, frame->head);
	}
	if (out->slice)
		add_data(connection, (struct slice){ whole.buf, whole.data + out->offset, length });
	else
		add_copy(connection, whole.data + out->offset, length);
	out->batch->taken += length;
	out->queued_bytes -= length;
	out->spent_bytes += length;
	out->offset += length;
	if (out->offset < whole.length)
		return;
	out->offset = 0;
	if (out->slice++ == frame->data.count)
		end_frame(connection, frame);
}

static void add_bare_prefix(struct connection *connection, struct prefix prefix)
{
	uint8_t bytes[PREFIX_BYTES];

	write_prefix(connection, prefix, bytes);
	add_copy(connection, bytes, PREFIX_BYTES);
	connection->out.batch->taken += PREFIX_BYTES;
}

/* Well ahead of its turn, so that the round trip passes while other frames are sent. */
static void add_announcement(struct connection *connection)
{
	struct outbound *out = &connection->out;
	struct prefix prefix = out->unexamined->prefix;

	prefix.kind = FRAME_ANNOUNCEMENT;
	out->announced++;
	out->unexamined = STAILQ_NEXT(out->unexamined, queued);
	add_bare_prefix(connection, prefix);
}

enum next {
	NEXT_NOTHING,
	NEXT_SLICE,
	NEXT_ANNOUNCEMENT,
	NEXT_NOTE
};

static enum next choose_next(struct outbound *out)
{
	const struct frame *first = STAILQ_FIRST(&out->queue);

	if (out->slice || out->offset)
		return NEXT_SLICE;
	while (out->unexamined && !is_rendezvous(out, out->unexamined))
		out->unexamined = STAILQ_NEXT(out->unexamined, queued);
	if (out->unexamined && (uint8_t)(out->announced - out->redeemed) < MAX_ANNOUNCED)
		return NEXT_ANNOUNCEMENT;
	if (first && !out->owes_busy &&
	    (!is_rendezvous(out, first) || out->cleared != out->redeemed))
		return NEXT_SLICE;
	return out->owes_note || out->owes_busy ? NEXT_NOTE : NEXT_NOTHING;
}

static void fill_batch(struct connection *connection)
{
	struct outbound *out = &connection->out;

	while (out->batch->taken + PREFIX_BYTES <= PIECE_BYTES) {
		switch (choose_next(out)) {
		case NEXT_NOTHING:
			return;
		case NEXT_SLICE:
			add_slice(connection);
			break;
		case NEXT_ANNOUNCEMENT:
			add_announcement(connection);
			break;
		case NEXT_NOTE:
			add_bare_prefix(connection,
					(struct prefix){ .kind = out->owes_busy ? FRAME_BUSY
										: FRAME_NOTE });
			out->owes_busy = false;
		}
	}
}

static bool make_batch(struct connection *connection)
{
	struct outbound *out = &connection->out;

	out->batch = borrow_batch(connection->messenger);
	if (!out->batch) {
		connection_fail_errno(connection, -ENOMEM, "send");
		return false;
	}
	fill_batch(connection);
	add_gathered(connection);
	return true;
}

/* Sending */

static size_t send_batch(struct connection *connection)
{
	struct batch *batch = connection->out.batch;
	struct iovec *iov = &batch->iov[batch->first];
	size_t sent = connection_write(connection, iov, batch->count - batch->first), left = sent;

	batch->unsent -= sent;
	if (!batch->unsent) {
		return_batch(connection);
		return sent;
	}
	for (; left >= iov->iov_len; iov++, batch->first++)
		left -= iov->iov_len;
	*iov = (struct iovec){ (uint8_t *)iov->iov_base + left, iov->iov_len - left };
	return sent;
}

static void send_handshake(struct connection *connection)
{
	struct builder *bytes = &connection->out.handshake;
	size_t sent =
		connection_write(connection, &(struct iovec){ bytes->data, bytes->length }, 1);

	bytes->length -= sent;
	if (bytes->length)
		memmove(bytes->data, bytes->data + sent, bytes->length);
	else
		builder_free(bytes);
}

void outbound_flush(struct connection *connection)
{
	struct outbound *out = &connection->out;
	size_t sent = 0;

	if (out->handshake.length)
		send_handshake(connection);
	while (connection->state == CONNECTION_OPEN && out->writable &&
	       (out->batch || choose_next(out) != NEXT_NOTHING)) {
		if (sent >= TURN_BYTES) {
			turn_wait(connection, OUTWARD);
			break;
		}
		if (out->batch || make_batch(connection))
			sent += send_batch(connection);
	}
	turn_end(connection, OUTWARD, (struct effort){ sent, sent != 0 });
	patrol_count_backlog(connection);
	if (connection->patrol.backlog)
		patrol_soon(connection->messenger);
}

void outbound_queue(struct connection *connection, struct frame *frame)
{
	frame->refs++;
	STAILQ_INSERT_TAIL(&connection->out.queue, frame, queued);
	if (!connection->out.unexamined)
		connection->out.unexamined = frame;
	connection->out.queued_bytes += frame_bytes(frame);
	patrol_count_backlog(connection);
	io_defer(connection_io(connection), &connection->task);
}

void outbound_note(struct connection *connection, enum frame_kind kind)
{
	connection->out.owes_note = true;
	connection->out.owes_busy |= kind == FRAME_BUSY;
	io_defer(connection_io(connection), &connection->task);
}

int outbound_take_cleared(struct connection *connection, uint8_t cleared)
{
	struct outbound *out = &connection->out;

	if (cleared == out->cleared)
		return 0;
	if ((uint8_t)(cleared - out->cleared) > (uint8_t)(out->announced - out->cleared))
		return error_set(&connection->cause, -EBADMSG, "it clears what was not announced");
	out->cleared = cleared;
	io_defer(connection_io(connection), &connection->task);
	return 0;
}

void outbound_clear(struct connection *connection)
{
	struct outbound *out = &connection->out;
	struct frame *frame, *next;

	STAILQ_FOREACH_SAFE(frame, &out->queue, queued, next)
		frame_unref(frame);
	STAILQ_INIT(&out->queue);
	out->unexamined = NULL;
	out->queued_bytes = out->spent_bytes = 0;
	if (out->batch)
		return_batch(connection);
	builder_free(&out->handshake);
	patrol_count_backlog(connection);
}

size_t connection_backlog(const struct connection *connection)
{
	const struct outbound *out = &connection->out;

	return out->queued_bytes + (out->batch ? out->batch->unsent : 0);
}
