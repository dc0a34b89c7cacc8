/*
 * A message on the wire: a fixed prefix, the encoded body, the data, and in plain frames the data's
 * checksum. Private to the messenger.
 */
#pragma once

#include "common/msg/messenger.h"

enum {
	PREFIX_BYTES = 40,
	TRAILER_BYTES = 4,
	/* Below this, a copy costs less than a reference and an iovec. */
	SHORT_BYTES = 16 << 10,
	/* Rendezvous that one end has announced and not yet begun to send. It divides 256. */
	MAX_ANNOUNCED = 8
};

enum frame_kind {
	FRAME_EAGER, /* or short, which differs only in how its ends handle it */
	FRAME_RENDEZVOUS,
	/* Nothing follows the prefix of these. */
	FRAME_ANNOUNCEMENT, /* the type and lengths of a rendezvous */
	FRAME_NOTE,	    /* sent for what any prefix tells, when no other is going that way */
	FRAME_BUSY,	    /* a note that also says that a frame is waiting for credit */
	FRAME_KINDS
};

struct prefix {
	uint32_t type, body_length, data_length, body_crc;
	/* These three serve sessions. */
	uint64_t sequence; /* from 1, or 0 for a frame that is not resent */
	uint64_t received; /* the last sequence that the sender has had */
	uint32_t partial;  /* the bytes that it has of the frame after that */
	uint8_t kind;
	uint8_t cleared; /* the announcements that the sender has cleared, modulo 256 */
};

static inline uint32_t prefix_payload(const struct prefix *prefix)
{
	return prefix->body_length + prefix->data_length;
}

void prefix_store(const struct prefix *prefix, uint8_t to[PREFIX_BYTES]);
/* Fails unless the checksum is right, the type known and the lengths within the limits. */
int prefix_load(const uint8_t from[PREFIX_BYTES], struct prefix *prefix, struct error *error);

/* A message that is encoded once, and may be sent on one connection after another. */
struct frame {
	STAILQ_ENTRY(frame) queued; /* on a connection */
	STAILQ_ENTRY(frame) kept;   /* by a session */
	unsigned refs;
	struct prefix prefix;
	struct chain data;
	uint8_t head[]; /* room for the prefix, then the body */
};
STAILQ_HEAD(frames, frame);

/* Returns 0, -EMSGSIZE or -ENOMEM. `scratch` is only reused memory. */
int frame_new(struct builder *scratch, enum message_type type, const void *body,
	      const struct chain *data, struct frame **made);
/* The same message for another peer, without encoding it again. Returns 0 or -ENOMEM. */
int frame_copy(const struct frame *frame, struct frame **made);
/* For one that may wait long: copies its data, if that would keep far larger buffers alive. */
void frame_unpin(struct frame *frame);
void frame_unref(struct frame *frame);

/* Without the trailer. */
static inline size_t frame_bytes(const struct frame *frame)
{
	return (size_t)PREFIX_BYTES + prefix_payload(&frame->prefix);
}

/* A line of the debug log, such as "to osd.1: mon_ping {...}". */
void message_log(const char *direction, const char *peer, enum message_type type, const void *body,
		 size_t data_length);
