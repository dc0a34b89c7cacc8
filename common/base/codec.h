/*
 * Structs that are described once and then encoded, decoded, copied and printed from that
 * description. The encoding is a msgpack array of the fields, so position is the format: append
 * fields, never reorder them. An older writer's missing fields read as zero, and a newer writer's
 * extra ones are skipped.
 *
 *	#define PING_FIELDS(F, T) F(T, uint64, cookie) F(T, bytes_list, names)
 *	CODEC_STRUCT(ping, PING_FIELDS);
 *
 * gives ping_t, ping_codec, ping_list_t and ping_list_codec.
 */
#pragma once

#include "common/base/bytes.h"

enum codec_kind {
	CODEC_KIND_UNSIGNED,
	CODEC_KIND_SIGNED,
	CODEC_KIND_FLAG,
	CODEC_KIND_BYTES,
	CODEC_KIND_FIXED,
	CODEC_KIND_STRUCT,
	CODEC_KIND_LIST,
};

struct codec_field {
	const char *name;
	const struct codec *codec;
	size_t offset;
};

struct codec {
	enum codec_kind kind;
	uint32_t size, field_count;
	const struct codec_field *fields;
	const struct codec *item;
	bool hidden; /* never printed */
};

#define CODEC_TYPE(name, ...)                                                                      \
	static const struct codec name##_codec UNUSED = { .size = sizeof(name##_t), __VA_ARGS__ }; \
	typedef struct {                                                                           \
		name##_t *items;                                                                   \
		uint32_t count;                                                                    \
	} name##_list_t;                                                                           \
	static const struct codec name##_list_codec UNUSED = { .kind = CODEC_KIND_LIST,            \
							       .size = sizeof(name##_list_t),      \
							       .item = &name##_codec }

#define CODEC_MEMBER(T, type, name) type##_t name;
#define CODEC_FIELD(T, type, name) { #name, &type##_codec, offsetof(struct T, name) },
#define CODEC_STRUCT(T, FIELDS)                                                    \
	typedef struct T {                                                         \
		FIELDS(CODEC_MEMBER, T)                                            \
	} T##_t;                                                                   \
	static const struct codec_field T##_fields[] = { FIELDS(CODEC_FIELD, T) }; \
	CODEC_TYPE(T, .kind = CODEC_KIND_STRUCT, .fields = T##_fields,             \
		   .field_count = ARRAY_SIZE(T##_fields))

/* A struct whose one member, `data`, is so many bytes. */
#define CODEC_FIXED(T, length)        \
	typedef struct T {            \
		uint8_t data[length]; \
	} T##_t;                      \
	CODEC_TYPE(T, .kind = CODEC_KIND_FIXED)

typedef bool flag_t;
CODEC_TYPE(flag, .kind = CODEC_KIND_FLAG);
CODEC_TYPE(uint8, .kind = CODEC_KIND_UNSIGNED);
CODEC_TYPE(uint16, .kind = CODEC_KIND_UNSIGNED);
CODEC_TYPE(uint32, .kind = CODEC_KIND_UNSIGNED);
CODEC_TYPE(uint64, .kind = CODEC_KIND_UNSIGNED);
CODEC_TYPE(int32, .kind = CODEC_KIND_SIGNED);
CODEC_TYPE(int64, .kind = CODEC_KIND_SIGNED);
CODEC_TYPE(bytes, .kind = CODEC_KIND_BYTES);
/* They may hold a key. */
typedef bytes_t private_bytes_t;
CODEC_TYPE(private_bytes, .kind = CODEC_KIND_BYTES, .hidden = true);

/*
 * The most values that one encoding may hold, and the most memory that its lists may take: in all,
 * and for each of its bytes. A whole struct takes 16 at most, so one with half of its fields fits.
 */
enum {
	CODEC_MAX_VALUES = 1 << 23,
	CODEC_MAX_LIST_BYTES = 256 << 20,
	CODEC_MAX_EXPANSION = 32
};

/* Holds the lists of decoded values. Reuse one: clearing it keeps its first page. */
struct arena;
struct arena *arena_new(void);
void *arena_alloc(struct arena *arena, size_t size); /* zeroed, or NULL */
void arena_clear(struct arena *arena);
void arena_free(struct arena *arena);

/* Appends to `out`. Returns 0 or -ENOMEM. */
int codec_encode(const struct codec *codec, const void *value, struct builder *out);

/*
 * Returns 0, -EBADMSG or -ENOMEM. The value borrows its bytes from `in` and its lists from `arena`.
 * codec_decode wants exactly one value; codec_decode_next takes one from the front of `in`.
 */
int codec_decode(const struct codec *codec, bytes_t in, struct arena *arena, void *value);
int codec_decode_next(const struct codec *codec, bytes_t *in, struct arena *arena, void *value);

/* A deep copy in one allocation, for free(). NULL without memory. */
void *codec_clone(const struct codec *codec, const void *value);

/* Objects keyed by field name. Bytes that are not UTF-8 become hexadecimal. NULL without memory. */
struct json_t *codec_to_json(const struct codec *codec, const void *value);
