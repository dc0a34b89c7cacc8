#include "common/msg/auth.h"

#include <endian.h>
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

/* The calls that replace these allocate, and so can fail. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
uint64_t instance_of(bytes_t entity, const guid_t *nonce)
{
	uint8_t digest[SHA256_DIGEST_LENGTH];
	SHA256_CTX hash;
	uint64_t instance;

	SHA256_Init(&hash);
	SHA256_Update(&hash, nonce->data, sizeof(nonce->data));
	SHA256_Update(&hash, entity.data, entity.length);
	SHA256_Final(digest, &hash);
	memcpy(&instance, digest, sizeof(instance));
	return instance ? le64toh(instance) : 1;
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
