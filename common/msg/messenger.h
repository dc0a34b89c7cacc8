/*
 * Authenticated connections that carry typed messages in order. One that fails is gone, with what
 * was in flight; peers.h builds lossless sessions on top. All of it belongs to the io's thread.
 * Handlers are called from the loop, never from inside a call to the messenger. They must not
 * take a turn of the loop or run its tasks.
 */
#pragma once

#include "common/base/buf.h"
#include "common/io/io.h"
#include "common/msg/auth.h"
#include "common/msg/credit.h"
#include "common/msg/messages.h"

struct messenger;
struct connection;
struct handshake_ops;
struct options;

/* Each lane is a connection of its own, so that none waits behind another. */
enum lane {
	LANE_CONTROL,
	LANE_DATA,
	LANE_RECOVERY,
	LANES
};

enum {
	MAX_BODY_BYTES = 132 << 20,
	MAX_DATA_BYTES = 132 << 20,
	LARGE_DATA_BYTES = 16 << 10
};

/* Borrowed for the call. To keep it, codec_clone the body and move or reference the data. */
struct message {
	enum message_type type;
	const void *body;
	/*
	 * One slice at most, which pins no more memory than its size. From 16 KiB it is aligned,
	 * and in a rendezvous it lies in its blocks of memory as it will in those of its object.
	 */
	struct chain data;
	/* Released after the call, unless it is moved to wherever the message is kept. */
	struct credit credit;
};

struct connection_handlers {
	/* Optional. Both ends have proved the key. */
	void (*opened)(struct connection *connection);
	void (*received)(struct connection *connection, struct message *message);
	/*
	 * Optional. Names memory for `length` bytes of large data that follow this body, or NULL
	 * for a new buffer. It is written until `received`, `closed` or connection_close.
	 */
	void *(*place_data)(struct connection *connection, enum message_type type, const void *body,
			    size_t length);
	/* Optional. Bytes have come, and the handshake or a message is still incomplete. */
	void (*advanced)(struct connection *connection);
	/* Optional. A prefix has come that belongs to no message. */
	void (*noted)(struct connection *connection);
	/*
	 * The connection is freed when this returns. -ECONNREFUSED is only ever the answer to a
	 * connect, and -EACCES a key that was refused. `reason` is for people.
	 */
	void (*closed)(struct connection *connection, int error, const char *reason);
};

/* The options of the same names. Zeros leave sockets as they are, and set no limit. */
struct messenger_settings {
	uint32_t eager_bytes; /* a power of two, and needed with credit */
	uint32_t send_buffer_bytes, receive_buffer_bytes;
	uint8_t dscp[LANES];
	uint32_t max_clients;
};

struct messenger_settings messenger_settings(const struct options *options);

struct messenger_config {
	struct io *io;
	bool secure;			       /* refuse to go on in plain frames */
	addr_t source;			       /* connect from this IP address, unless it is zero */
	const struct handshake_ops *handshake; /* NULL for TLS; the simulator may spare the cost */
	struct messenger_settings settings;
	uint32_t short_bytes; /* 0 for 16 KiB; with less, a test can try every byte of a frame */

	/* Bounds on accepted connections and sessions. For each, 0 is none. */
	uint64_t credit_bytes;
	struct io_task *overdrawn; /* deferred when messenger_outsize_bytes rises; may be NULL */
	uint32_t client_message_bytes; /* body and data */
	uint64_t reply_bytes;	       /* that clients have yet to take; see connection_has_room */
	struct io_task *replies_taken; /* deferred when there is room again; may be NULL */
};

struct listener_config {
	void *owner;
	/* Gives the key that this identity must prove, or an error to turn it away. */
	int (*find_key)(void *owner, const identity_t *identity, bytes_t encoded, secret_t *key);
	/* The peer has proved it. Call connection_adopt or connection_close. */
	void (*accepted)(void *owner, struct connection *connection);
};

int messenger_create(const struct messenger_config *config, struct messenger **made,
		     struct error *error);
/* Port 0 becomes the port that was chosen. */
int messenger_listen(struct messenger *messenger, addr_t *addr,
		     const struct listener_config *config, struct error *error);
/* Fails each accepted connection whose identity is void. Owners hear of it through `closed`. */
void messenger_expel(struct messenger *messenger,
		     bool (*is_void)(void *owner, const identity_t *identity), void *owner);
/* The credit beyond `credit_bytes`: for messages that are larger than their whole share. */
uint64_t messenger_outsize_bytes(const struct messenger *messenger);
/* Closes every connection that is left, without calling handlers. Not from inside one. */
void messenger_destroy(struct messenger *messenger);

/*
 * NULL only without memory: other failures come through `closed`, a handshake that takes too long
 * among them. Messages may be sent at once.
 */
struct connection *messenger_connect(struct messenger *messenger, const addr_t *addr,
				     enum lane lane, const credential_t *credential,
				     const struct connection_handlers *handlers, void *owner);

void connection_adopt(struct connection *connection, const struct connection_handlers *handlers,
		      void *owner);
void *connection_owner(const struct connection *connection);
enum lane connection_lane(const struct connection *connection);
/* The highest that both ends speak. It is known once the connection is open. */
unsigned connection_version(const struct connection *connection);
/* Of an accepted connection. */
const identity_t *connection_identity(const struct connection *connection);

/*
 * Encodes the body, references the data (which may be NULL), and sends at the end of the turn. If
 * that fails, the connection does, through `closed`.
 */
void connection_send(struct connection *connection, enum message_type type, const void *body,
		     const struct chain *data);
/* Bytes that the socket has not yet taken. */
size_t connection_backlog(const struct connection *connection);
/* Whether this client, and all together, have taken enough of their replies to be given data. */
bool connection_has_room(const struct connection *connection);
/* While paused, no message is delivered and the socket is not read. A hang-up closes it. */
void connection_pause(struct connection *connection, bool paused);
/* Frees it and drops what is unsent. Safe inside any handler, and none is called afterwards. */
void connection_close(struct connection *connection);
