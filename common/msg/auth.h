/*
 * Who is at the other end. A monitor knows every named key. An OSD knows only its own, and admits
 * the bearer of a ticket: an identity whose key is its HMAC under that OSD's key.
 */
#pragma once

#include "common/base/keyring.h"
#include "common/msg/mon_messages.h"

/* Encoded, this is the TLS identity. With a named key only `entity` is set, or believed. */
#define IDENTITY_FIELDS(F, T)      \
	F(T, bytes, entity)        \
	F(T, uint64, instance)     \
	F(T, uint32, capabilities) \
	F(T, uint32, generation) /* valid until the map's is two ahead of it */
CODEC_STRUCT(identity, IDENTITY_FIELDS);

enum {
	CAP_READ = 1,
	CAP_WRITE = 2,
	CAP_REPLICATE = 4,
	MAX_IDENTITY_BYTES = 255
};

/* The key of the ticket with this encoded identity, at the OSD that owns `osd_secret`. */
int ticket_key(const secret_t *osd_secret, bytes_t identity, secret_t *key);

/* Never 0. */
uint64_t instance_of(bytes_t entity, const guid_t *nonce);
/* The N of "osd.N", or NO_OSD. */
osd_id_t entity_osd(bytes_t entity);
