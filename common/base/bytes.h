/* A run of bytes that somebody else owns. Not NUL-terminated. */
#pragma once

#include "common/base/util.h"

typedef struct bytes {
	const uint8_t *data;
	uint32_t length;
} bytes_t;

/* For "%.*s". */
#define BYTES_ARG(b) (int)(b).length, (b).length ? (const char *)(b).data : ""

static inline bytes_t bytes_of(const void *data, size_t length)
{
	return (bytes_t){ data, (uint32_t)length };
}

static inline bytes_t bytes_of_string(const char *text)
{
	return bytes_of(text, text ? strlen(text) : 0);
}

static inline int bytes_compare(bytes_t a, bytes_t b)
{
	int order = a.length && b.length ? memcmp(a.data, b.data, MIN(a.length, b.length)) : 0;

	return order ? order : (a.length > b.length) - (a.length < b.length);
}

static inline bool bytes_equal(bytes_t a, bytes_t b)
{
	return a.length == b.length && bytes_compare(a, b) == 0;
}

static inline bool bytes_starts_with(bytes_t whole, bytes_t prefix)
{
	return whole.length >= prefix.length &&
	       bytes_equal(bytes_of(whole.data, prefix.length), prefix);
}

/* Copies into `to`, and returns the copy. */
static inline bytes_t bytes_copy(void *to, bytes_t from)
{
	if (from.length)
		memcpy(to, from.data, from.length);
	return bytes_of(to, from.length);
}

/* A growing run of bytes, which starts zeroed. A failed allocation sets `failed` for good. */
struct builder {
	uint8_t *data;
	size_t length, capacity;
	bool failed;
};

/* Adds `length` undefined bytes and returns them, or NULL. */
uint8_t *builder_extend(struct builder *b, size_t length);
void builder_append(struct builder *b, const void *data, size_t length);
void builder_free(struct builder *b);

static inline bytes_t builder_bytes(const struct builder *b)
{
	return bytes_of(b->data, b->length);
}
