/*
 * How the ends of a new connection prove a key and swap hellos. TLS is the only way that ships.
 * The simulator has a cheap stand-in, after which a connection goes on in plain frames.
 */
#pragma once

#include "common/base/error.h"
#include "common/msg/auth.h"

struct tls;
struct tls_context;

enum {
	HELLO_BYTES = 8,
	MAX_HANDSHAKE_BYTES = 2048 /* that one end may send */
};

/* The places of a hello's bytes. The rest are sent as zero and ignored. */
enum {
	HELLO_OLDEST_VERSION,
	HELLO_NEWEST_VERSION,
	HELLO_LANE, /* the connecting end chooses */
	HELLO_SECURE,
	HELLO_EAGER_LIMIT /* its logarithm, or 0 if nothing need be announced */
};

struct handshake {
	const credential_t *credential; /* NULL at the accepting end */
	/* For the accepting end: the key that an encoded identity must prove, or an error. */
	int (*find_key)(struct handshake *handshake, bytes_t identity, secret_t *key);
	uint8_t hello[HELLO_BYTES];	 /* to carry to the other end */
	uint8_t peer_hello[HELLO_BYTES]; /* to fill in */
	unsigned stage;			 /* starts at 0, for `step` to use */
	struct tls_context *tls_context; /* these two are TLS's alone */
	struct tls *tls;
};

struct handshake_ops {
	/*
	 * Called at the start, with no input, and whenever more has come. Takes bytes from the
	 * front of `in`; what it leaves is offered again, or is the first frames. What it appends
	 * to `out` is sent, even after an error. Returns 0 once the key is proved and `peer_hello`
	 * is filled, -EAGAIN for more input, or an error with its cause: -EACCES, at both ends, for
	 * a wrong key or an unknown identity.
	 */
	int (*step)(struct handshake *handshake, bytes_t *in, struct builder *out,
		    struct error *error);
};
