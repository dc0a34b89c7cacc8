#include "common/base/object_key.h"

#include <stdio.h>

#include "common/base/log.h"

#include <endian.h>

#include "common/base/crc32c.h"

enum {
	PREFIX_BYTES = 8,
	SNAP_BYTES = 8
};

static uint8_t *put_be64(uint8_t *to, uint64_t number)
{
	number = htobe64(number);
	return mempcpy(to, &number, sizeof(number));
}

static uint64_t get_be64(bytes_t from)
{
	uint64_t number = 0;

	bytes_copy(&number, bytes_of(from.data, MIN(from.length, sizeof(number))));
	return be64toh(number);
}

static uint8_t *put_part(uint8_t *to, bytes_t part)
{
	to += bytes_copy(to, part).length;
	*to = '\0';
	return to + 1;
}

static bool has_nul(bytes_t part)
{
	return part.length && memchr(part.data, '\0', part.length);
}

static int check_lengths(const struct object_name *name)
{
	if (name->name.length > MAX_NAME_BYTES || name->locator.length > MAX_NAME_BYTES ||
	    name->nspace.length > MAX_NAMESPACE_BYTES)
		return -ENAMETOOLONG;
	return name->name.length ? 0 : -EINVAL;
}

static uint32_t hash_of(const struct object_name *name)
{
	bytes_t placed_by = name->locator.length ? name->locator : name->name;
	uint64_t nspace = crc32c(0, name->nspace.data, name->nspace.length);

	return (uint32_t)(mix64(nspace << 32 | crc32c(0, placed_by.data, placed_by.length)) >> 32);
}

int object_key_build(const struct object_name *name, uint8_t room[MAX_KEY_BYTES], bytes_t *key)
{
	int err = check_lengths(name);

	if (err)
		return err;
	if (has_nul(name->nspace) || has_nul(name->locator) || has_nul(name->name))
		return -EINVAL;

	uint8_t *at = put_be64(room, (uint64_t)name->pool << 32 | hash_of(name));

	at = put_part(at, name->nspace);
	at = put_part(at, bytes_equal(name->locator, name->name) ? (bytes_t){ 0 } : name->locator);
	at = put_part(at, name->name);
	at = put_be64(at, name->snap);
	*key = bytes_of(room, (size_t)(at - room));
	return 0;
}

static bool take_part(bytes_t *rest, bytes_t *part)
{
	const uint8_t *end = memchr(rest->data, '\0', rest->length);

	if (!end)
		return false;
	*part = bytes_of(rest->data, (size_t)(end - rest->data));
	*rest = bytes_of(end + 1, rest->length - part->length - 1);
	return true;
}

int object_key_parse(bytes_t key, struct object_name *name)
{
	if (key.length < PREFIX_BYTES)
		return -EINVAL;

	bytes_t rest = bytes_of(key.data + PREFIX_BYTES, key.length - PREFIX_BYTES);

	if (!take_part(&rest, &name->nspace) || !take_part(&rest, &name->locator) ||
	    !take_part(&rest, &name->name) || rest.length != SNAP_BYTES)
		return -EINVAL;
	name->pool = object_key_pool(key);
	name->snap = get_be64(rest);
	if (bytes_equal(name->locator, name->name) || object_key_hash(key) != hash_of(name))
		return -EINVAL;
	return check_lengths(name);
}

struct shown_key object_key_show(bytes_t key)
{
	struct object_name parts;
	struct shown_key shown;
	char name[256], nspace[128], clone[32] = "";

	if (object_key_parse(key, &parts)) {
		snprintf(shown.text, sizeof(shown.text), "key '%s'",
			 escape_text(name, sizeof(name), key.data, key.length));
		return shown;
	}
	if (parts.snap != SNAP_HEAD)
		snprintf(clone, sizeof(clone), "clone %" PRIu64 " of ", parts.snap);
	snprintf(shown.text, sizeof(shown.text), "%sobject '%s%s%s' of pool %" PRIu32, clone,
		 escape_text(nspace, sizeof(nspace), parts.nspace.data, parts.nspace.length),
		 parts.nspace.length ? "/" : "",
		 escape_text(name, sizeof(name), parts.name.data, parts.name.length), parts.pool);
	return shown;
}

uint64_t object_key_snap(bytes_t key)
{
	return get_be64(bytes_of(key.data + key.length - SNAP_BYTES, SNAP_BYTES));
}

bytes_t object_key_at(bytes_t key, uint64_t snap, uint8_t room[MAX_KEY_BYTES])
{
	bytes_t copy = bytes_copy(room, key);

	put_be64(room + key.length - SNAP_BYTES, snap);
	return copy;
}

bool object_keys_are_kin(bytes_t a, bytes_t b)
{
	return a.length == b.length && a.length > SNAP_BYTES &&
	       memcmp(a.data, b.data, a.length - SNAP_BYTES) == 0;
}

uint32_t object_key_hash(bytes_t key)
{
	return (uint32_t)get_be64(key);
}

uint32_t object_key_pool(bytes_t key)
{
	return (uint32_t)(get_be64(key) >> 32);
}

/*
 * A seed is the leading bits of its hashes, read backwards. So the PGs are the leaves of a binary
 * tree over the hashes, and seed `s + 2^n` is split from seed `s`.
 */
static uint32_t reverse_bits(uint32_t x)
{
	x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
	x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
	x = (x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f);
	return __builtin_bswap32(x);
}

/* The least power of two that is not below `pg_count`. */
static uint32_t tree_width(uint32_t pg_count)
{
	return pg_count <= 1 ? 1 : 2U << (31 - __builtin_clz(pg_count - 1));
}

uint32_t pg_seed_of_hash(uint32_t hash, uint32_t pg_count)
{
	uint32_t width = tree_width(pg_count), seed = reverse_bits(hash) & (width - 1);

	return seed < pg_count ? seed : seed - width / 2;
}

pg_id_t pg_ancestor(pg_id_t pg, uint32_t pg_count)
{
	return (pg_id_t){ pg.pool, pg_seed_of_hash(reverse_bits(pg.seed), pg_count) };
}

/* A PG has one in so many of the hashes. */
static uint32_t parts_of(pg_id_t pg, uint32_t pg_count)
{
	uint32_t width = tree_width(pg_count);

	return pg.seed < width / 2 && pg.seed + width / 2 >= pg_count ? width / 2 : width;
}

pg_id_t pg_next_child(pg_id_t parent, uint32_t pg_count, pg_id_t after)
{
	return (pg_id_t){ parent.pool, after.seed + parts_of(parent, pg_count) };
}

struct key_range pg_key_range(pg_id_t pg, uint32_t pg_count)
{
	uint64_t start = (uint64_t)pg.pool << 32 | reverse_bits(pg.seed);
	struct key_range range;

	put_be64(range.start, start);
	put_be64(range.end, start + (UINT64_C(1) << 32) / parts_of(pg, pg_count));
	return range;
}
