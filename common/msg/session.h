/* One lane between two incarnations, over one connection after another. Private to peers.c. */
#pragma once

#include "common/msg/connection.h"
#include "common/msg/peers.h"

enum session_state {
	SESSION_UNUSED,
	SESSION_WAITING, /* to dial: for the back-off, an address or a ticket */
	SESSION_DIALLING,
	SESSION_GREETING, /* our hello is sent, and theirs has not come */
	SESSION_OPEN,
	SESSION_ABANDONED /* its log overflowed; only a new incarnation mends that */
};

struct session {
	struct peer *peer;
	enum lane lane;
	enum session_state state;
	struct connection *connection;
	uint64_t serial, peer_serial; /* of the last hello each way */
	struct io_timer dial;
	uint64_t backoff_ns, opened_ns;

	uint64_t sent, acknowledged;
	struct frames kept; /* those between the two */
	size_t kept_bytes;

	uint64_t received;
	size_t untold_bytes; /* received since a prefix last said so */
	struct io_timer acknowledge;

	struct io_timer watch;
	uint64_t stalled_since_ns;
	unsigned quiet_ticks;
	unsigned excused_ticks; /* the other end has said that it is short of memory */
	uint32_t peer_partial;	/* from the last prefix */
	bool amid_frame;	/* bytes have come since the last message, but no message */
};

/* The newest incarnation that is known of an OSD. */
struct peer {
	struct peers *peers;
	incarnation_t who;
	char name[32];
	bool down, has_addr;
	addr_t addr;
	uint64_t nonce; /* 0 until its first hello */
	struct session sessions[LANES];
};

struct peers {
	struct peers_config config;
	incarnation_t self;
	uint64_t nonce;
	struct {
		struct peer **items; /* by id; NULL for an OSD that is not known */
		uint32_t count;
	} osds;
	LIST_HEAD(, arrival) arrivals;
	size_t unacknowledged_bytes;
};

void session_init(struct session *session, struct peer *peer, enum lane lane);
/* Drops all that it keeps. It needs session_init before any further use. */
void session_end(struct session *session);
/* Takes over the frame's reference. */
void session_send(struct session *session, struct frame *frame);
void session_learn_addr(struct session *session);
/* Goes on over a connection that has just brought this hello, or says why it will not. */
const char *session_accept(struct session *session, struct connection *connection,
			   const session_hello_t *hello);
uint64_t session_stalled_since(const struct session *session);
