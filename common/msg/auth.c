#include "common/msg/auth.h"

#include <endian.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

int ticket_key(const secret_t *osd_secret, bytes_t identity, secret_t *key)
{
	_Static_assert(sizeof(key->data) == SHA256_DIGEST_LENGTH, "a key is one digest");
	return HMAC(EVP_sha256(), osd_secret->data, sizeof(osd_secret->data), identity.data,
		    identity.length, key->data, NULL)
		       ? 0
		       : -ENOMEM;
}

bool secrets_equal(const secret_t *a, const secret_t *b)
{
	return CRYPTO_memcmp(a->data, b->data, sizeof(a->data)) == 0;
}

/* The calls that replace these allocate, and so can fail. A cut digest cannot be extended. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
uint64_t keyed_id(const secret_t *secret, bytes_t input)
{
	uint8_t digest[SHA256_DIGEST_LENGTH];
	SHA256_CTX hash;
	uint64_t id;

	SHA256_Init(&hash);
	SHA256_Update(&hash, secret->data, sizeof(secret->data));
	SHA256_Update(&hash, input.data, input.length);
	SHA256_Final(digest, &hash);
	memcpy(&id, digest, sizeof(id));
	return id ? le64toh(id) : 1;
}

uint64_t instance_of(const secret_t *salt, bytes_t entity, const secret_t *nonce)
{
	uint8_t both[sizeof(*nonce) + ENTITY_NAME_SIZE];

	INVARIANT(entity.length < ENTITY_NAME_SIZE);
	memcpy(both, nonce, sizeof(*nonce));
	bytes_copy(both + sizeof(*nonce), entity);
	return keyed_id(salt, bytes_of(both, sizeof(*nonce) + entity.length));
}

osd_id_t entity_osd(bytes_t entity)
{
	bytes_t prefix = bytes_of_string("osd.");
	osd_id_t osd = 0;

	if (!bytes_starts_with(entity, prefix) || entity.length == prefix.length)
		return NO_OSD;
	for (uint32_t i = prefix.length; i < entity.length; i++) {
		bool after_leading_zero = i > prefix.length && !osd;

		if (entity.data[i] < '0' || entity.data[i] > '9' || after_leading_zero)
			return NO_OSD;
		osd = 10 * osd + (entity.data[i] - '0');
		if (osd >= MAX_OSDS)
			return NO_OSD;
	}
	return osd;
}
