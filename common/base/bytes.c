#include "common/base/bytes.h"

uint8_t *builder_extend(struct builder *b, size_t length)
{
	if (b->failed)
		return NULL;
	if (!b->data || length > b->capacity - b->length) {
		size_t capacity = MAX(MAX(b->length + length, 2 * b->capacity), (size_t)256);
		uint8_t *data = realloc(b->data, capacity);

		if (!data) {
			b->failed = true;
			return NULL;
		}
		b->data = data;
		b->capacity = capacity;
	}
	b->length += length;
	return b->data + b->length - length;
}

void builder_append(struct builder *b, const void *data, size_t length)
{
	uint8_t *to = length ? builder_extend(b, length) : NULL;

	if (to)
		memcpy(to, data, length);
}

void builder_free(struct builder *b)
{
	free(b->data);
	*b = (struct builder){ 0 };
}
