/*
 * Who is at the other end. A monitor knows every named key. An OSD knows only its own, and admits
 * the bearer of a ticket: an identity whose key is its HMAC under that OSD's key.
 */
#pragma once

#include "common/base/keyring.h"
#include "common/msg/caps.h"
#include "common/msg/mon_messages.h"

/*
 * Encoded, this is the TLS identity. With a named key only `entity` is believed, and `serial` is
 * the key's fingerprint, by which a monitor tells which of an entity's keys was proved.
 */
#define IDENTITY_FIELDS(F, T)                                                     \
	F(T, bytes, entity)                                                       \
	F(T, uint64, instance)                                                    \
	F(T, uint32, capabilities) /* in every pool and namespace */              \
	F(T, uint32, generation)   /* valid until the map's is two ahead of it */ \
	F(T, uint64, serial)	   /* by which the map revokes it */              \
	F(T, cap_rule_list, rules)
CODEC_STRUCT(identity, IDENTITY_FIELDS);

enum {
	MAX_IDENTITY_BYTES = 1280
};

/* The key of the ticket with this encoded identity, at the OSD that owns `osd_secret`. */
int ticket_key(const secret_t *osd_secret, bytes_t identity, secret_t *key);

/* Takes the same time wherever they differ. */
bool secrets_equal(const secret_t *a, const secret_t *b);

/* A number that tells nothing of the secret, and that nobody can aim without it. Never 0. */
uint64_t keyed_id(const secret_t *secret, bytes_t input);
uint64_t instance_of(const secret_t *salt, bytes_t entity, const secret_t *nonce);

static inline uint64_t key_fingerprint(const secret_t *secret)
{
	return keyed_id(secret, (bytes_t){ 0 });
}

/* The N of "osd.N", or NO_OSD. */
osd_id_t entity_osd(bytes_t entity);
