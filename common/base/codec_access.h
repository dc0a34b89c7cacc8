/* For the codec's own files: reads and writes a value whose type only its codec knows. */
#pragma once

#include "common/base/codec.h"

struct any_list {
	char *items;
	uint32_t count;
};

/* Through memcpy, since each list has a type of its own. */
static inline struct any_list load_list(const void *value)
{
	struct any_list list;

	memcpy(&list, value, sizeof(list));
	return list;
}

static inline void store_list(void *value, struct any_list list)
{
	memcpy(value, &list, sizeof(list));
}

static inline uint64_t load_unsigned(const struct codec *codec, const void *value)
{
	switch (codec->size) {
	case sizeof(uint8_t):
		return *(const uint8_t *)value;
	case sizeof(uint16_t):
		return *(const uint16_t *)value;
	case sizeof(uint32_t):
		return *(const uint32_t *)value;
	default:
		return *(const uint64_t *)value;
	}
}

static inline int64_t load_signed(const struct codec *codec, const void *value)
{
	return codec->size == sizeof(int32_t) ? *(const int32_t *)value : *(const int64_t *)value;
}

static inline void store_integer(const struct codec *codec, void *value, uint64_t number)
{
	switch (codec->size) {
	case sizeof(uint8_t):
		*(uint8_t *)value = (uint8_t)number;
		break;
	case sizeof(uint16_t):
		*(uint16_t *)value = (uint16_t)number;
		break;
	case sizeof(uint32_t):
		*(uint32_t *)value = (uint32_t)number;
		break;
	default:
		*(uint64_t *)value = number;
	}
}

static inline bytes_t load_bytes(const struct codec *codec, const void *value)
{
	return codec->kind == CODEC_KIND_BYTES ? *(const bytes_t *)value
					       : bytes_of(value, codec->size);
}
