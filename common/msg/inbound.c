/*
 * From the socket to messages. A frame is taken part by part, each into its final place. Small
 * frames come many at a time through the messenger's buffers; the bulk of a large part is read or
 * decrypted straight into its place.
 */
#include <endian.h>

#include "common/base/crc32c.h"
#include "common/msg/connection.h"

enum {
	/* Read along with the end of a large part. More would be copied if it is large too. */
	LOOKAHEAD_BYTES = 4096,
	/* Once waiting connections have read this much ahead, all read no more than the above. */
	MAX_UNREAD_BYTES = 2 << 20
};

static void expect(struct inbound *in, enum frame_part part, uint8_t *to, uint32_t length)
{
	in->part = part;
	in->to = to;
	in->wanted = length;
}

void inbound_init(struct inbound *in)
{
	in->body_copy = NULL;
	in->data = (struct chain){ 0 };
	in->partial = in->data_crc = 0;
	expect(in, PART_PREFIX, in->fixed, PREFIX_BYTES);
}

static void forget_frame(struct inbound *in)
{
	free(in->body_copy);
	chain_clear(&in->data);
	inbound_init(in);
}

void inbound_free(struct connection *connection)
{
	struct inbound *in = &connection->in;

	connection->messenger->unread_bytes -= in->counted_bytes;
	forget_frame(in);
	free(in->encrypted.copy);
	free(in->plain.copy);
}

static void refill(struct unread *unread, const uint8_t *data, size_t length)
{
	free(unread->copy);
	*unread = (struct unread){ .bytes = bytes_of(data, length) };
}

/* Moves what is left out of a buffer that the next connection will use. */
static int keep(struct unread *unread)
{
	if (!unread->bytes.length) {
		refill(unread, NULL, 0);
	} else if (!unread->copy) {
		unread->copy = malloc(unread->bytes.length);
		if (!unread->copy)
			return -ENOMEM;
		unread->copy_length = unread->bytes.length;
		unread->bytes = bytes_copy(unread->copy, unread->bytes);
	}
	return 0;
}

static const uint8_t *take(struct unread *unread, uint32_t length)
{
	const uint8_t *front = unread->bytes.data;

	unread->bytes = bytes_of(front + length, unread->bytes.length - length);
	return front;
}

static struct unread *read_side(struct connection *connection)
{
	return connection->tls ? &connection->in.encrypted : &connection->in.plain;
}

int inbound_start(struct connection *connection, bytes_t first)
{
	read_side(connection)->bytes = first;
	return keep(read_side(connection));
}

/* The parts of a frame. Each function is called when its part is whole. */

static uint32_t trailer_bytes(const struct connection *connection)
{
	return connection->in.prefix.data_length && !connection->tls ? TRAILER_BYTES : 0;
}

static int no_memory(struct connection *connection)
{
	return error_set_errno(&connection->cause, -ENOMEM, "cannot receive %s",
			       message_name(connection->in.prefix.type));
}

static int bad_frame(struct connection *connection, const char *fault)
{
	return error_set(&connection->cause, -EBADMSG, "%s of %s", fault,
			 message_name(connection->in.prefix.type));
}

/* The result is in the arena, which the caller clears. */
static int decode_body(struct connection *connection, void **body)
{
	const struct inbound *in = &connection->in;
	const struct codec *codec = message_codec(in->prefix.type);
	struct arena *arena = connection->messenger->arena;

	*body = arena_alloc(arena, codec->size);

	int err = *body ? codec_decode(codec, bytes_of(in->body, in->prefix.body_length), arena,
				       *body)
			: -ENOMEM;

	if (err == -ENOMEM)
		return no_memory(connection);
	return err ? bad_frame(connection, "malformed body") : 0;
}

static int end_prefix(struct connection *connection)
{
	struct inbound *in = &connection->in;
	const struct prefix *prefix = &in->prefix;
	int err = prefix_load(in->fixed, &in->prefix, &connection->cause);

	if (err || (err = outbound_take_cleared(connection, prefix->cleared)))
		return err;
	if (prefix->kind < FRAME_NOTE && !prefix->body_length)
		return bad_frame(connection, "empty body");
	if ((err = intake_take(connection, prefix)))
		return err;
	if (prefix->kind < FRAME_ANNOUNCEMENT) {
		expect(in, PART_CREDIT, NULL, 0);
		return 0;
	}
	inbound_init(in);
	if (connection->handlers->noted)
		connection->handlers->noted(connection);
	return 0;
}

/* A small frame that is all here is delivered before the buffer is reused, so its body can stay. */
static int begin_body(struct connection *connection)
{
	struct inbound *in = &connection->in;
	const struct prefix *prefix = &in->prefix;

	if (is_short(connection, prefix->data_length) &&
	    prefix_payload(prefix) + trailer_bytes(connection) <= in->plain.bytes.length) {
		in->body = take(&in->plain, prefix->body_length);
		expect(in, PART_BODY, NULL, 0);
		return 0;
	}
	in->body = in->body_copy = malloc(prefix->body_length);
	expect(in, PART_BODY, in->body_copy, prefix->body_length);
	return in->body ? 0 : no_memory(connection);
}

static int ask_for_place(struct connection *connection, uint8_t **place, uint32_t *offset)
{
	const struct prefix *prefix = &connection->in.prefix;
	void *body;
	int err = decode_body(connection, &body);

	if (!err && prefix->kind == FRAME_RENDEZVOUS)
		*offset = message_block_offset(prefix->type, body);
	if (!err && connection->handlers->place_data)
		*place = connection->handlers->place_data(connection, prefix->type, body,
							  prefix->data_length);
	arena_clear(connection->messenger->arena);
	return err;
}

static int end_body(struct connection *connection)
{
	struct inbound *in = &connection->in;
	struct slice data = { .length = in->prefix.data_length };
	bool is_large = !is_short(connection, data.length);
	uint32_t offset = 0;

	if (crc32c(0, in->body, in->prefix.body_length) != in->prefix.body_crc)
		return bad_frame(connection, "bad checksum on the body");
	if (is_large && (connection->handlers->place_data || in->prefix.kind == FRAME_RENDEZVOUS)) {
		int err = ask_for_place(connection, &data.data, &offset);

		if (err)
			return err;
	}
	if (data.length && !data.data) {
		data.buf = is_large ? buf_new_aligned(offset + data.length) : buf_new(data.length);
		if (!data.buf)
			return no_memory(connection);
		data.data = data.buf->data + offset;
	}
	if (data.length)
		in->data = (struct chain){ .count = 1, .length = data.length, .first = data };
	expect(in, PART_DATA, data.data, data.length);
	return 0;
}

static int end_frame(struct connection *connection)
{
	struct inbound *in = &connection->in;
	uint32_t crc = htole32(in->data_crc);
	void *body;

	if (trailer_bytes(connection) && memcmp(in->fixed, &crc, TRAILER_BYTES) != 0)
		return bad_frame(connection, "bad checksum on the data");

	int err = decode_body(connection, &body);

	if (!err) {
		struct message message = { in->prefix.type, body, in->data,
					   credit_move(&connection->intake.frame.credit) };

		in->data = (struct chain){ 0 };
		message_log("from", connection->name, message.type, body, message.data.length);
		connection->handlers->received(connection, &message);
		chain_clear(&message.data);
		credit_release(&message.credit);
	}
	arena_clear(connection->messenger->arena);
	forget_frame(in);
	return err;
}

static int end_part(struct connection *connection)
{
	struct inbound *in = &connection->in;

	switch (in->part) {
	case PART_PREFIX:
		return end_prefix(connection);
	case PART_CREDIT:
		return begin_body(connection);
	case PART_BODY:
		return end_body(connection);
	case PART_DATA:
		expect(in, PART_TRAILER, in->fixed, trailer_bytes(connection));
		break;
	case PART_TRAILER:
		return end_frame(connection);
	}
	return 0;
}

/* Getting bytes */

/* So many bytes have just been put in their place, and are still in the cache. */
static void fill(struct connection *connection, uint32_t length)
{
	struct inbound *in = &connection->in;

	if (in->part == PART_DATA && !connection->tls)
		in->data_crc = crc32c(in->data_crc, in->to, length);
	in->to += length;
	in->wanted -= length;
	in->partial += length;
}

/* Returns whether it got anything, or failed. */
static bool decrypt(struct connection *connection)
{
	struct inbound *in = &connection->in;
	uint8_t *shared = connection->messenger->decrypted;
	bool direct = in->wanted >= TLS_RECORD_BYTES;
	ssize_t length =
		tls_decrypt(connection->tls, &in->encrypted.bytes, direct ? in->to : shared,
			    TLS_RECORD_BYTES, &connection->cause);

	if (length == -EAGAIN)
		return false;
	if (length < 0)
		connection_fail(connection, (int)length);
	else if (direct)
		fill(connection, length);
	else
		refill(&in->plain, shared, length);
	return true;
}

/* The bytes after this part that cannot be the data of a rendezvous. */
static size_t harmless_bytes(const struct connection *connection)
{
	const struct inbound *in = &connection->in;
	size_t tail = trailer_bytes(connection) + PREFIX_BYTES;

	if (in->part == PART_BODY && !inbound_is_in_rendezvous(in))
		return MIN(in->prefix.data_length + tail, (size_t)LOOKAHEAD_BYTES);
	return in->part == PART_DATA ? tail : in->part == PART_TRAILER ? PREFIX_BYTES : 0;
}

/* While a rendezvous may come, nothing is read that could be its data and would need a copy. */
static size_t read_socket(struct connection *connection)
{
	struct inbound *in = &connection->in;
	const struct intake *intake = &connection->intake;
	uint8_t *shared = connection->messenger->received;
	bool is_exact = !connection->tls &&
			(intake->cleared != intake->redeemed || inbound_is_in_rendezvous(in));
	bool is_direct = is_exact || (!connection->tls && !is_short(connection, in->wanted));
	bool is_sparing = is_direct || connection->messenger->unread_bytes > MAX_UNREAD_BYTES;
	size_t direct = is_direct ? MIN(in->wanted, PIECE_BYTES) : 0;
	size_t ahead = is_exact	    ? harmless_bytes(connection)
		       : is_sparing ? LOOKAHEAD_BYTES
				    : PIECE_BYTES;
	struct iovec iov[] = { { in->to, direct }, { shared, ahead } };
	size_t length =
		is_direct ? connection_read(connection, iov, 1 + (ahead && direct == in->wanted))
			  : connection_read(connection, &iov[1], 1);

	direct = MIN(direct, length);
	fill(connection, direct);
	refill(read_side(connection), shared, length - direct);
	return length;
}

static bool go_on_next_turn(struct connection *connection)
{
	turn_wait(connection, INWARD);
	return false;
}

/* Does one thing towards the next message. Returns false if there is no more to do in this turn. */
static bool advance(struct connection *connection, struct effort *effort)
{
	struct inbound *in = &connection->in;

	if (!in->wanted) {
		effort->frames += in->part == PART_PREFIX;

		int err = end_part(connection);

		if (err)
			connection_fail(connection, err);
		return true;
	}
	if (effort->frames >= TURN_FRAMES && in->part == PART_PREFIX)
		return go_on_next_turn(connection);
	if (in->plain.bytes.length) {
		uint32_t length = MIN(in->wanted, in->plain.bytes.length);

		memcpy(in->to, take(&in->plain, length), length);
		fill(connection, length);
		return true;
	}
	if (connection->tls && decrypt(connection))
		return true;
	if (effort->bytes >= TURN_BYTES)
		return go_on_next_turn(connection);

	size_t length = read_socket(connection);

	effort->bytes += length;
	return length > 0;
}

/* Until the next turn. */
static int put_aside(struct connection *connection)
{
	struct messenger *messenger = connection->messenger;
	struct inbound *in = &connection->in;

	if (keep(&in->plain) || keep(&in->encrypted))
		return -ENOMEM;
	messenger->unread_bytes -= in->counted_bytes;
	in->counted_bytes = in->plain.copy_length + in->encrypted.copy_length;
	messenger->unread_bytes += in->counted_bytes;
	if (connection->intake.frame.credit.holding ||
	    connection->intake.announced != connection->intake.redeemed)
		patrol_soon(messenger);
	return 0;
}

void inbound_receive(struct connection *connection)
{
	struct effort effort = { 0 };

	while (connection->state == CONNECTION_OPEN && !inbound_is_held(connection) &&
	       advance(connection, &effort))
		continue;
	turn_end(connection, INWARD, effort);
	if (connection->state != CONNECTION_OPEN)
		return;
	if (put_aside(connection))
		connection_fail_errno(connection, -ENOMEM, "receive");
	else if (effort.bytes && connection->in.partial && connection->handlers->advanced)
		connection->handlers->advanced(connection);
}

void inbound_resume(struct connection *connection)
{
	if (connection->state == CONNECTION_OPEN)
		turn_wait(connection, INWARD);
}
