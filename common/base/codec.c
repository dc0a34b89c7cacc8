/* Encoding, decoding and copying. Printing is in codec_json.c. */
#include "common/base/codec.h"

#include <msgpack.h>

#include "common/base/codec_access.h"

struct arena {
	msgpack_zone zone;
};

struct arena *arena_new(void)
{
	struct arena *arena = malloc(sizeof(*arena));

	if (arena && msgpack_zone_init(&arena->zone, MSGPACK_ZONE_CHUNK_SIZE))
		return arena;
	free(arena);
	return NULL;
}

static size_t aligned(size_t size)
{
	return roundup(size, sizeof(uint64_t));
}

/* The unpacker shares the zone, and can leave it at any address. */
void *arena_alloc(struct arena *arena, size_t size)
{
	uint8_t *memory = msgpack_zone_malloc_no_align(&arena->zone, size + sizeof(uint64_t));

	return memory ? memset(memory + -(uintptr_t)memory % sizeof(uint64_t), 0, size) : NULL;
}

void arena_clear(struct arena *arena)
{
	msgpack_zone_clear(&arena->zone);
}

void arena_free(struct arena *arena)
{
	if (arena)
		msgpack_zone_destroy(&arena->zone);
	free(arena);
}

/* Encoding */

enum {
	MAX_HEAD_BYTES = 9 /* of a number, or of what precedes bytes or items */
};

/* The caller has made room. A packer for each call lets the compiler inline this. */
static inline int write_packed(void *cursor, const char *data, size_t length)
{
	uint8_t **at = cursor;

	*at = mempcpy(*at, data, length);
	return 0;
}

#define PACKER(at) (&(msgpack_packer){ &(at), write_packed })

/* Where the next byte goes, or NULL if there is no memory for so many. */
static inline uint8_t *make_room(struct builder *out, size_t length)
{
	if (length > out->capacity - out->length) {
		if (!builder_extend(out, length))
			return NULL;
		out->length -= length;
	}
	return out->data + out->length;
}

static inline bool is_array(const struct codec *codec)
{
	return codec->kind == CODEC_KIND_STRUCT || codec->kind == CODEC_KIND_LIST;
}

static inline void encode_scalar(const struct codec *codec, const void *value, struct builder *out)
{
	bool is_bytes = codec->kind == CODEC_KIND_BYTES || codec->kind == CODEC_KIND_FIXED;
	bytes_t bytes = is_bytes ? load_bytes(codec, value) : (bytes_t){ 0 };
	uint8_t *at = make_room(out, MAX_HEAD_BYTES + (size_t)bytes.length);

	if (!at)
		return;
	if (codec->kind == CODEC_KIND_UNSIGNED)
		msgpack_pack_uint64(PACKER(at), load_unsigned(codec, value));
	else if (codec->kind == CODEC_KIND_SIGNED)
		msgpack_pack_int64(PACKER(at), load_signed(codec, value));
	else if (codec->kind == CODEC_KIND_FLAG)
		(*(const flag_t *)value ? msgpack_pack_true : msgpack_pack_false)(PACKER(at));
	else
		msgpack_pack_bin(PACKER(at), bytes.length);
	out->length = at - out->data + bytes_copy(at, bytes).length;
}

/* Most values are numbers in structs, and they cost no call. */
__attribute__((flatten)) static void encode_array(const struct codec *codec, const void *value,
						  struct builder *out)
{
	bool is_list = codec->kind == CODEC_KIND_LIST;
	struct any_list list = is_list ? load_list(value) : (struct any_list){ 0 };
	uint32_t count = is_list ? list.count : codec->field_count;
	uint8_t *at = make_room(out, MAX_HEAD_BYTES);

	if (!at)
		return;
	msgpack_pack_array(PACKER(at), count);
	out->length = at - out->data;
	for (size_t i = 0; i < count; i++) {
		const struct codec *part = is_list ? codec->item : codec->fields[i].codec;
		const char *from = is_list ? list.items + i * part->size
					   : (const char *)value + codec->fields[i].offset;

		if (is_array(part))
			encode_array(part, from, out);
		else
			encode_scalar(part, from, out);
	}
}

int codec_encode(const struct codec *codec, const void *value, struct builder *out)
{
	(is_array(codec) ? encode_array : encode_scalar)(codec, value, out);
	return out->failed ? -ENOMEM : 0;
}

/* Decoding */

enum {
	TAG_FIXED_ARRAY = 0x90,
	TAG_FALSE = 0xc2,
	TAG_TRUE = 0xc3,
	TAG_BIN_8 = 0xc4,
	TAG_BIN_32 = 0xc6,
	TAG_UINT_8 = 0xcc,
	TAG_INT_64 = 0xd3,
	TAG_ARRAY_16 = 0xdc,
	TAG_ARRAY_32 = 0xdd,
};

/*
 * msgpack-c allocates whatever count an array declares. This walks one value first, to see that
 * all it declares is really there, and that it has only the types that we encode.
 */
static bool is_complete(bytes_t in)
{
	uint64_t at = 0, values = 1;

	for (uint64_t seen = 0; seen < values; seen++) {
		if (at >= in.length || values > CODEC_MAX_VALUES)
			return false;

		uint8_t tag = in.data[at++];
		bool is_bin = tag >= TAG_BIN_8 && tag <= TAG_BIN_32;

		if ((int8_t)tag >= -32 || tag == TAG_FALSE || tag == TAG_TRUE)
			continue;
		if ((tag & 0xf0) == TAG_FIXED_ARRAY) {
			values += tag & 0x0f;
		} else if (tag >= TAG_UINT_8 && tag <= TAG_INT_64) {
			at += 1U << (tag - TAG_UINT_8) % 4;
		} else if (is_bin || tag == TAG_ARRAY_16 || tag == TAG_ARRAY_32) {
			uint64_t end = at + (is_bin ? 1U << (tag - TAG_BIN_8)
						    : 2U << (tag - TAG_ARRAY_16));
			uint64_t count = 0;

			if (end > in.length)
				return false;
			while (at < end)
				count = count << 8 | in.data[at++];
			*(is_bin ? &at : &values) += count;
		} else {
			return false;
		}
	}
	return at <= in.length;
}

struct decoder {
	struct arena *arena;
	size_t list_room;
};

static int decode(struct decoder *d, const struct codec *codec, const msgpack_object *in, char *to);

static int decode_integer(const struct codec *codec, const msgpack_object *in, void *to)
{
	bool is_signed = codec->kind == CODEC_KIND_SIGNED;
	uint64_t most = UINT64_MAX >> (64 - 8 * codec->size + is_signed);
	bool fits = in->type == MSGPACK_OBJECT_POSITIVE_INTEGER
			    ? in->via.u64 <= most
			    : in->type == MSGPACK_OBJECT_NEGATIVE_INTEGER && is_signed &&
				      ~in->via.u64 <= most;

	if (!fits)
		return -EBADMSG;
	store_integer(codec, to, in->via.u64);
	return 0;
}

static int decode_list(struct decoder *d, const struct codec *item, msgpack_object_array in,
		       void *to)
{
	size_t size = (size_t)in.size * item->size;
	struct any_list list = { .count = in.size };
	int err = 0;

	if (size > d->list_room)
		return -EBADMSG;
	d->list_room -= size;
	if (!size)
		return 0;
	list.items = arena_alloc(d->arena, size);
	if (!list.items)
		return -ENOMEM;
	for (size_t i = 0; i < list.count && !err; i++)
		err = decode(d, item, &in.ptr[i], list.items + i * item->size);
	store_list(to, list);
	return err;
}

static int decode_struct(struct decoder *d, const struct codec *codec, msgpack_object_array in,
			 char *to)
{
	int err = 0;

	for (uint32_t i = 0; i < MIN(codec->field_count, in.size) && !err; i++)
		err = decode(d, codec->fields[i].codec, &in.ptr[i], to + codec->fields[i].offset);
	return err;
}

static int decode(struct decoder *d, const struct codec *codec, const msgpack_object *in, char *to)
{
	switch (codec->kind) {
	case CODEC_KIND_UNSIGNED:
	case CODEC_KIND_SIGNED:
		return decode_integer(codec, in, to);
	case CODEC_KIND_FLAG:
		if (in->type != MSGPACK_OBJECT_BOOLEAN)
			break;
		*(flag_t *)to = in->via.boolean;
		return 0;
	case CODEC_KIND_BYTES:
		if (in->type != MSGPACK_OBJECT_BIN)
			break;
		*(bytes_t *)to = bytes_of(in->via.bin.ptr, in->via.bin.size);
		return 0;
	case CODEC_KIND_FIXED:
		if (in->type != MSGPACK_OBJECT_BIN || in->via.bin.size != codec->size)
			break;
		memcpy(to, in->via.bin.ptr, codec->size);
		return 0;
	case CODEC_KIND_STRUCT:
		if (in->type != MSGPACK_OBJECT_ARRAY)
			break;
		return decode_struct(d, codec, in->via.array, to);
	case CODEC_KIND_LIST:
		if (in->type != MSGPACK_OBJECT_ARRAY)
			break;
		return decode_list(d, codec->item, in->via.array, to);
	}
	return -EBADMSG;
}

int codec_decode_next(const struct codec *codec, bytes_t *in, struct arena *arena, void *value)
{
	struct decoder decoder = { .arena = arena };
	msgpack_object object;
	size_t used = 0;

	memset(value, 0, codec->size);
	if (!is_complete(*in) ||
	    msgpack_unpack((const char *)in->data, in->length, &used, &arena->zone, &object) <= 0)
		return -EBADMSG;
	*in = bytes_of(in->data + used, in->length - used);
	decoder.list_room = MIN(CODEC_MAX_EXPANSION * used + KIB(4), CODEC_MAX_LIST_BYTES);
	return decode(&decoder, codec, &object, value);
}

int codec_decode(const struct codec *codec, bytes_t in, struct arena *arena, void *value)
{
	int err = codec_decode_next(codec, &in, arena, value);

	return !err && in.length ? -EBADMSG : err;
}

/* Copying */

static bool has_pointers(const struct codec *codec)
{
	return codec->kind == CODEC_KIND_BYTES || codec->kind == CODEC_KIND_STRUCT ||
	       codec->kind == CODEC_KIND_LIST;
}

/*
 * Counts in `*used` the bytes that `value` points to. With `memory`, it also moves them there and
 * makes `value` point to the copies; without, it changes nothing.
 */
static void gather(const struct codec *codec, char *value, char *memory, size_t *used)
{
	if (codec->kind == CODEC_KIND_BYTES) {
		bytes_t *bytes = (bytes_t *)value;

		if (memory)
			*bytes = bytes_copy(memory + *used, *bytes);
		*used += aligned(bytes->length);
	} else if (codec->kind == CODEC_KIND_STRUCT) {
		for (const struct codec_field *f = codec->fields;
		     f < codec->fields + codec->field_count; f++)
			if (has_pointers(f->codec))
				gather(f->codec, value + f->offset, memory, used);
	} else if (codec->kind == CODEC_KIND_LIST) {
		struct any_list list = load_list(value);
		size_t size = (size_t)list.count * codec->item->size;

		if (memory) {
			list.items = size ? memcpy(memory + *used, list.items, size) : NULL;
			store_list(value, list);
		}
		*used += aligned(size);
		for (size_t at = 0; at < size && has_pointers(codec->item); at += codec->item->size)
			gather(codec->item, list.items + at, memory, used);
	}
}

void *codec_clone(const struct codec *codec, const void *value)
{
	size_t used = aligned(codec->size);

	gather(codec, (char *)value, NULL, &used);

	char *clone = malloc(used);

	if (!clone)
		return NULL;
	memcpy(clone, value, codec->size);
	used = aligned(codec->size);
	gather(codec, clone, clone, &used);
	return clone;
}
