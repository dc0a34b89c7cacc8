#include "common/msg/frame.h"

#include <endian.h>
#include <jansson.h>

#include "common/base/crc32c.h"
#include "common/base/log.h"

enum {
	MAX_KEPT_SCRATCH_BYTES = 64 << 10
};

/* Little-endian. The checksum covers all that is before it. */
struct wire_prefix {
	uint16_t type;
	uint8_t kind, cleared;
	uint32_t body_length, data_length, body_crc;
	uint64_t sequence, received;
	uint32_t partial, crc;
};
_Static_assert(sizeof(struct wire_prefix) == PREFIX_BYTES, "the prefix has no padding");

void prefix_store(const struct prefix *prefix, uint8_t to[PREFIX_BYTES])
{
	struct wire_prefix wire = {
		.type = htole16(prefix->type),
		.kind = prefix->kind,
		.cleared = prefix->cleared,
		.body_length = htole32(prefix->body_length),
		.data_length = htole32(prefix->data_length),
		.body_crc = htole32(prefix->body_crc),
		.sequence = htole64(prefix->sequence),
		.received = htole64(prefix->received),
		.partial = htole32(prefix->partial),
	};

	wire.crc = htole32(crc32c(0, &wire, offsetof(struct wire_prefix, crc)));
	memcpy(to, &wire, sizeof(wire));
}

static bool is_within_limits(size_t body_length, size_t data_length)
{
	return body_length <= MAX_BODY_BYTES && data_length <= MAX_DATA_BYTES;
}

int prefix_load(const uint8_t from[PREFIX_BYTES], struct prefix *prefix, struct error *error)
{
	struct wire_prefix wire;

	memcpy(&wire, from, sizeof(wire));
	if (le32toh(wire.crc) != crc32c(0, from, offsetof(struct wire_prefix, crc)))
		return error_set(error, -EBADMSG, "bad checksum on a frame's prefix");
	*prefix = (struct prefix){
		.type = le16toh(wire.type),
		.kind = wire.kind,
		.cleared = wire.cleared,
		.body_length = le32toh(wire.body_length),
		.data_length = le32toh(wire.data_length),
		.body_crc = le32toh(wire.body_crc),
		.sequence = le64toh(wire.sequence),
		.received = le64toh(wire.received),
		.partial = le32toh(wire.partial),
	};
	if (prefix->kind >= FRAME_KINDS)
		return error_set(error, -EBADMSG, "unknown kind of frame %d", prefix->kind);
	if (prefix->kind >= FRAME_NOTE)
		return prefix->type || prefix->body_length || prefix->data_length
			       ? error_set(error, -EBADMSG, "a note that is not empty")
			       : 0;
	if (!message_codec(prefix->type))
		return error_set(error, -EBADMSG, "unknown message type %" PRIu32, prefix->type);
	if (!is_within_limits(prefix->body_length, prefix->data_length))
		return error_set(error, -EMSGSIZE,
				 "oversized %s: %" PRIu32 " bytes of body and %" PRIu32
				 " of data, where the limits are %d and %d",
				 message_name(prefix->type), prefix->body_length,
				 prefix->data_length, MAX_BODY_BYTES, MAX_DATA_BYTES);
	return 0;
}

static int frame_of(struct prefix prefix, const uint8_t *body, const struct chain *data,
		    struct frame **made)
{
	struct frame *frame = malloc(sizeof(*frame) + PREFIX_BYTES + prefix.body_length);

	if (!frame)
		return -ENOMEM;
	frame->refs = 1;
	frame->data = (struct chain){ 0 };
	frame->prefix = prefix;
	frame->prefix.sequence = 0;
	memcpy(frame->head + PREFIX_BYTES, body, prefix.body_length);
	if (prefix.data_length && chain_append_range(&frame->data, data, 0, prefix.data_length)) {
		frame_unref(frame);
		return -ENOMEM;
	}
	*made = frame;
	return 0;
}

int frame_copy(const struct frame *frame, struct frame **made)
{
	return frame_of(frame->prefix, frame->head + PREFIX_BYTES, &frame->data, made);
}

int frame_new(struct builder *scratch, enum message_type type, const void *body,
	      const struct chain *data, struct frame **made)
{
	uint32_t data_length = data ? data->length : 0;
	int err = codec_encode(message_codec(type), body, scratch);

	if (!err && !is_within_limits(scratch->length, data_length))
		err = -EMSGSIZE;
	if (!err)
		err = frame_of(
			(struct prefix){ .type = type,
					 .body_length = (uint32_t)scratch->length,
					 .data_length = data_length,
					 .body_crc = crc32c(0, scratch->data, scratch->length) },
			scratch->data, data, made);
	scratch->length = 0;
	if (scratch->failed || scratch->capacity > MAX_KEPT_SCRATCH_BYTES)
		builder_free(scratch);
	return err;
}

void frame_unpin(struct frame *frame)
{
	uint32_t length = frame->data.length;
	uint64_t pinned = 0;

	for (uint32_t i = 0; i < frame->data.count; i++) {
		const struct buf *buf = chain_slices(&frame->data)[i].buf;

		pinned += buf ? buf->capacity : 0;
	}

	struct buf *copy = pinned / 4 > length ? buf_new(length) : NULL;

	if (!copy)
		return;
	chain_copy_out(&frame->data, 0, length, copy->data);
	chain_clear(&frame->data);
	frame->data = (struct chain){ 1, length, { copy, copy->data, length }, NULL };
}

void frame_unref(struct frame *frame)
{
	if (--frame->refs)
		return;
	chain_clear(&frame->data);
	free(frame);
}

void message_log(const char *direction, const char *peer, enum message_type type, const void *body,
		 size_t data_length)
{
	if (log_threshold < LOG_LEVEL_DEBUG)
		return;

	json_t *json = codec_to_json(message_codec(type), body);
	char *text = json_dumps(json, JSON_COMPACT);

	if (data_length)
		log_debug("%s %s: %s +%zu %s", direction, peer, message_name(type), data_length,
			  text ? text : "");
	else
		log_debug("%s %s: %s %s", direction, peer, message_name(type), text ? text : "");
	free(text);
	json_decref(json);
}
