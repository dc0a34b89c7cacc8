/* STEP_CHECKSUM: a count, and then a digest for each chunk of an extent. */
#include <xxhash.h>

#include "common/base/crc32c.h"
#include "osd/ops/step.h"

/* librados's CRC has no inversion at either end. */
static uint64_t digest_crc32c(bytes_t data, uint64_t seed)
{
	return ~crc32c(~(uint32_t)seed, data.data, data.length);
}

static uint64_t digest_xxhash32(bytes_t data, uint64_t seed)
{
	return XXH32(data.data, data.length, (uint32_t)seed);
}

static uint64_t digest_xxhash64(bytes_t data, uint64_t seed)
{
	return XXH64(data.data, data.length, seed);
}

/* Indexed by librados's numbers. */
static const struct algorithm {
	uint64_t (*digest)(bytes_t data, uint64_t seed);
	uint32_t width;
} algorithms[] = { { digest_xxhash32, 4 }, { digest_xxhash64, 8 }, { digest_crc32c, 4 } };

static int give_digests(struct step *s, const struct algorithm *algorithm, uint64_t seed,
			uint32_t chunk_bytes)
{
	const struct chain *data = &s->state->query.data;
	uint32_t count = chunk_bytes && data->length ? data->length / chunk_bytes : 0;
	struct builder *out = &s->state->built;

	if (s->execution->reply_bytes + (uint64_t)count * algorithm->width > MAX_REPLY_LIST_BYTES)
		return -EMSGSIZE;

	uint8_t *joined = count && data->count > 1 ? must(malloc(data->length)) : NULL;
	const uint8_t *bytes = joined ? joined : chain_slices(data)->data;

	if (joined)
		chain_copy_out(data, 0, data->length, joined);
	pack_number(out, count, 4);
	for (size_t i = 0; i < count; i++)
		pack_number(out,
			    algorithm->digest(bytes_of(bytes + i * chunk_bytes, chunk_bytes), seed),
			    algorithm->width);
	free(joined);
	return step_give_built(s);
}

int checksum_run(struct step *s)
{
	struct unpacker in = { .rest = s->op->value }, seed_in = { .rest = s->op->key };
	uint64_t type = unpack_number(&in, 8), chunk_bytes = unpack_number(&in, 8);
	uint64_t offset = s->op->offset, length = s->op->length;
	uint32_t found = offset && !length ? 0 : s->state->query.data.length;

	if (in.failed || type >= ARRAY_SIZE(algorithms) ||
	    (chunk_bytes && (!length || length % chunk_bytes)))
		return -EINVAL;
	if ((offset || length) && offset >= s->execution->before.size)
		return step_give_built(s);

	uint64_t seed = unpack_number(&seed_in, algorithms[type].width);

	if (seed_in.failed || (chunk_bytes && found % chunk_bytes))
		return -EINVAL;
	return give_digests(s, &algorithms[type], seed, chunk_bytes ? chunk_bytes : found);
}
