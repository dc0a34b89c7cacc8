/* TLS 1.3 with a pre-shared key, from memory to memory. Private to the messenger. */
#pragma once

#include <sys/types.h>

#include "common/msg/handshake.h"

enum {
	TLS_RECORD_BYTES = 16384, /* of plain text, at most */
	TLS_OVERHEAD_BYTES = 64	  /* of a record, and of a change of key before it */
};

/* Leaves its state in handshake->tls, which is then for tls_free, whatever the result. */
extern const struct handshake_ops tls_handshake;

int tls_context_create(struct tls_context **made, struct error *error);
/* Both accept NULL. */
void tls_context_destroy(struct tls_context *context);
void tls_free(struct tls *tls);

/* Makes one record, in `to`, which has room for the overhead. Returns its length. */
ssize_t tls_encrypt(struct tls *tls, bytes_t plain, uint8_t *to, struct error *error);
/* Takes from the front of `in`. Returns a length, or -EAGAIN once `in` is empty and so is `tls`. */
ssize_t tls_decrypt(struct tls *tls, bytes_t *in, void *to, size_t room, struct error *error);
