/*
 * The insides of a messenger and its connections, for this folder alone.
 *
 * Nothing is freed under a caller's feet: connection_fail and connection_close only change the
 * state, and the connection's task, at the end of the turn, reports the failure and frees it.
 */
#pragma once

#include "common/msg/frame.h"
#include "common/msg/tls.h"

enum {
	/* The most that one system call moves, so that it is still in the cache afterwards. */
	PIECE_BYTES = 256 << 10,
	/* After this much in one direction, a connection lets the loop take another turn. */
	TURN_BYTES = 1 << 20,
	TURN_FRAMES = 1024
};

#define HANDSHAKE_TIMEOUT_NS SECONDS(5)
#define PATROL_NS MILLISECONDS(250)

struct batch;
struct listener;
struct opening;

enum direction {
	INWARD,
	OUTWARD,
	DIRECTIONS
};

struct effort {
	size_t bytes, frames;
};

/* The connections of one kind of traffic that have more to do in one direction. */
struct line {
	TAILQ_HEAD(, place) places;
	uint64_t turn, work; /* what that kind has done in this turn of the loop */
};

struct place {
	struct connection *connection;
	struct line *line; /* NULL unless it waits */
	uint64_t round;	   /* in which it joined */
	TAILQ_ENTRY(place) link;
};

struct messenger {
	struct messenger_config config;
	struct tls_context *tls_context;
	LIST_HEAD(, connection) connections;
	LIST_HEAD(, listener) listeners;
	struct credit_pool pool;
	struct io_timer patrol, serve_lines;
	struct line lines[TRAFFICS][DIRECTIONS];
	uint64_t round; /* of serving the lines */
	uint32_t clients;
	uint64_t reply_bytes, unread_bytes; /* over all connections */

	/* Each connection uses these in turn, so that an idle one holds no buffers. */
	struct builder encoding;
	struct arena *arena;
	struct batch *spare_batch;
	uint8_t record[TLS_RECORD_BYTES];    /* small messages, to be encrypted together */
	uint8_t decrypted[TLS_RECORD_BYTES]; /* one record */
	uint8_t received[PIECE_BYTES];
};

enum connection_state {
	CONNECTION_OPENING,
	CONNECTION_OPEN,
	CONNECTION_FAILED, /* and its owner is still to be told */
	CONNECTION_CLOSED
};

enum frame_part {
	PART_PREFIX,
	PART_CREDIT, /* which takes no bytes */
	PART_BODY,
	PART_DATA,
	PART_TRAILER
};

/* Bytes that were read and not yet used. Between turns they are in `copy`. */
struct unread {
	bytes_t bytes;
	uint8_t *copy;
	size_t copy_length;
};

struct inbound {
	bool readable, hung_up, paused;
	struct unread encrypted, plain;
	size_t counted_bytes; /* of those two, in the messenger's total */

	/* The frame that is arriving. */
	enum frame_part part;
	uint8_t *to; /* where the rest of the part goes */
	uint32_t wanted;
	uint32_t partial; /* what has come of the whole frame */
	uint32_t data_crc;
	uint8_t fixed[PREFIX_BYTES]; /* the prefix, and later the trailer */
	struct prefix prefix;
	const uint8_t *body;
	uint8_t *body_copy;
	struct chain data;
};

struct intake {
	struct account *account;	/* NULL unless the connection is open and metered */
	struct claim frame, rendezvous; /* for the frame that is arriving; for the next to clear */
	/* Counts modulo 256. A slot has only its size until it is cleared. */
	uint8_t announced, cleared, redeemed;
	struct credit announcements[MAX_ANNOUNCED];
};

struct progress {
	uint64_t bytes;
	uint32_t idle_rounds;
};

struct patrol {
	struct progress in, out;
	uint32_t waited_rounds;
	uint64_t backlog; /* as counted in the messenger's total */
	bool clogged;	  /* it has so many replies to take that it is not read from */
};

struct outbound {
	bool writable;
	struct builder handshake; /* goes before any frame */
	struct batch *batch;	  /* only while the socket has not taken all of it */
	struct frames queue;
	size_t queued_bytes;
	size_t spent_bytes; /* of the first frame: sent or in batches, but not yet free */

	uint32_t eager_bytes;		      /* the other end's limit */
	struct frame *unexamined;	      /* the first that may still need announcing */
	uint8_t announced, cleared, redeemed; /* counts of rendezvous, modulo 256 */
	uint8_t told_cleared;		      /* of the other end's */
	bool owes_note, owes_busy;

	/* How much of the first frame is in batches: slice 0 is its head, and the rest its data. */
	uint32_t slice, offset, data_crc;

	/* What each prefix is to acknowledge, and what the last one did. */
	uint64_t received, told_received;
	uint32_t told_partial;
};

struct connection {
	struct messenger *messenger;
	LIST_ENTRY(connection) link;
	enum connection_state state;
	enum lane lane;
	enum traffic traffic;
	bool metered; /* what it receives takes credit */
	uint8_t version;
	addr_t addr;
	char name[ENTITY_NAME_SIZE + ADDR_TEXT_SIZE + 8]; /* of the other end, for people */
	const struct connection_handlers *handlers;
	void *owner;

	struct io_socket *socket;
	bool connected; /* the socket has moved a byte */
	struct opening *opening;
	struct listener *listener;	  /* that accepted it, until the handshake ends */
	TAILQ_ENTRY(connection) stranger; /* in that listener */
	identity_t *identity;
	struct tls *tls; /* NULL in plain frames */

	struct inbound in;
	struct intake intake;
	struct outbound out;
	struct patrol patrol;
	struct place places[DIRECTIONS];
	struct io_task task;

	int failure;
	struct error cause;
};

static inline struct io *connection_io(const struct connection *connection)
{
	return connection->messenger->config.io;
}

static inline bool is_short(const struct connection *connection, size_t length)
{
	return length < connection->messenger->config.short_bytes;
}

/* Of a daemon. */
static inline enum traffic traffic_of_lane(enum lane lane)
{
	return lane == LANE_CONTROL ? TRAFFIC_CONTROL
	       : lane == LANE_DATA  ? TRAFFIC_REPLICATION
				    : TRAFFIC_RECOVERY;
}

/* connection.c */

/* NULL without memory. It needs a socket, or a failure, before the turn ends. */
struct connection *connection_new(struct messenger *messenger, const addr_t *addr,
				  const credential_t *credential);
void connection_attach(struct connection *connection, struct io_socket *socket);
/* Receives or sends what it can in a turn, or else waits for one. */
void connection_move(struct connection *connection, enum direction direction);
/* Marks its socket for its lane. */
void connection_mark(struct connection *connection);
/* The first failure counts. The text is the one in `cause`, or for the second the errno's. */
void connection_fail(struct connection *connection, int code);
void connection_fail_errno(struct connection *connection, int code, const char *doing);
/* These return a length, or 0 if the socket is not ready or the connection has failed. */
size_t connection_read(struct connection *connection, const struct iovec *iov, int count);
size_t connection_write(struct connection *connection, const struct iovec *iov, int count);

/* turns.c */

void turns_init(struct messenger *messenger);
/* Whether it may move bytes now. If not, it waits in line. */
bool turn_begin(struct connection *connection, enum direction direction);
void turn_end(struct connection *connection, enum direction direction, struct effort effort);
/* Joins the line, for a call of connection_move in a later turn. */
void turn_wait(struct connection *connection, enum direction direction);
void turn_cancel(struct connection *connection);

/* opening.c */

int opening_start(struct connection *connection, const credential_t *credential);
void opening_advance(struct connection *connection);
void opening_flush(struct connection *connection);
void opening_end(struct connection *connection);

/* inbound.c */

void inbound_init(struct inbound *in);
/* Takes a copy of what came after the handshake. */
int inbound_start(struct connection *connection, bytes_t first);
void inbound_receive(struct connection *connection);
/* Reads on in the next turn. */
void inbound_resume(struct connection *connection);
void inbound_free(struct connection *connection);

static inline bool inbound_is_in_rendezvous(const struct inbound *in)
{
	return in->part != PART_PREFIX && in->prefix.kind == FRAME_RENDEZVOUS;
}

static inline bool inbound_is_held(const struct connection *connection)
{
	return connection->in.paused || connection->intake.frame.waiting ||
	       connection->patrol.clogged;
}

/* intake.c */

int intake_start(struct connection *connection);
/* For each prefix. The frame may be read once `intake.frame` no longer waits. */
int intake_take(struct connection *connection, const struct prefix *prefix);
/* Whether it has credit for bytes that are still to come, and whether others want that credit. */
bool intake_expects_bytes(const struct intake *intake, bool *wanted);
void intake_end(struct intake *intake);

/* patrol.c */

void patrol_count_read(struct connection *connection, size_t length);
void patrol_count_written(struct connection *connection, size_t length);
void patrol_count_backlog(struct connection *connection);
/* A connection holds memory or waits for it, beyond this turn. */
void patrol_soon(struct messenger *messenger);
void patrol_round(struct io_timer *timer);

/* outbound.c */

/* Takes a reference. The frame may be on no other connection's queue. */
void outbound_queue(struct connection *connection, struct frame *frame);
/* Sees that a prefix leaves soon, even if no message can. */
void outbound_note(struct connection *connection, enum frame_kind kind);
/* For the count in each prefix that comes. */
int outbound_take_cleared(struct connection *connection, uint8_t cleared);
void outbound_flush(struct connection *connection);
void outbound_clear(struct connection *connection);

/* listener.c */

int listener_find_key(struct connection *connection, bytes_t encoded, secret_t *key);
/* Sorts an accepted connection whose key is proved, or says why there is no room for it. */
int listener_classify(struct connection *connection);
/* The handshake is over: the first hands the connection to the owner, the second does not. */
void listener_admit(struct connection *connection);
void listener_dismiss(struct connection *connection);
void listeners_destroy(struct messenger *messenger);
