#include "qa/sim/cluster/plain_handshake.h"

struct offer {
	uint8_t hello[HELLO_BYTES];
	secret_t key;
	uint16_t identity_length;
	uint8_t identity[MAX_IDENTITY_BYTES];
};

struct verdict {
	uint8_t hello[HELLO_BYTES];
	uint8_t accepted;
};

static bool take(bytes_t *in, void *to, size_t length)
{
	if (in->length < length)
		return false;
	memcpy(to, in->data, length);
	*in = bytes_of(in->data + length, in->length - length);
	return true;
}

static int conclude(const struct verdict *verdict, struct error *error)
{
	return verdict->accepted ? 0 : error_set(error, -EACCES, "the key was refused");
}

static int connect_step(struct handshake *handshake, bytes_t *in, struct builder *out,
			struct error *error)
{
	struct verdict verdict;

	if (!handshake->stage++) {
		struct offer offer = { .key = handshake->credential->key };

		memcpy(offer.hello, handshake->hello, HELLO_BYTES);
		offer.identity_length =
			bytes_copy(offer.identity, handshake->credential->identity).length;
		builder_append(out, &offer, sizeof(offer));
	}
	if (!take(in, &verdict, sizeof(verdict)))
		return -EAGAIN;
	memcpy(handshake->peer_hello, verdict.hello, HELLO_BYTES);
	return conclude(&verdict, error);
}

static int accept_step(struct handshake *handshake, bytes_t *in, struct builder *out,
		       struct error *error)
{
	struct offer offer;
	struct verdict verdict;
	secret_t key;

	if (!take(in, &offer, sizeof(offer)))
		return -EAGAIN;
	memcpy(handshake->peer_hello, offer.hello, HELLO_BYTES);
	memcpy(verdict.hello, handshake->hello, HELLO_BYTES);
	verdict.accepted =
		!handshake->find_key(handshake, bytes_of(offer.identity, offer.identity_length),
				     &key) &&
		memcmp(&key, &offer.key, sizeof(key)) == 0;
	builder_append(out, &verdict, sizeof(verdict));
	return conclude(&verdict, error);
}

static int step(struct handshake *handshake, bytes_t *in, struct builder *out, struct error *error)
{
	return (handshake->credential ? connect_step : accept_step)(handshake, in, out, error);
}

const struct handshake_ops plain_handshake = { step };
