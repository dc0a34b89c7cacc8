/* Batches. Each change is a header, its key and its value, in the order of their adding. */
#include "common/io/kv.h"

struct change_header {
	uint32_t kind, key_length, value_length;
};

static void add_change(struct kv_batch *batch, enum kv_change_kind kind, bytes_t key, bytes_t value)
{
	struct change_header header = { kind, key.length, value.length };
	uint8_t *at =
		must(builder_extend(&batch->changes, sizeof(header) + key.length + value.length));

	memcpy(at, &header, sizeof(header));
	bytes_copy(at + sizeof(header), key);
	bytes_copy(at + sizeof(header) + key.length, value);
}

void kv_batch_put(struct kv_batch *batch, bytes_t key, bytes_t value)
{
	add_change(batch, KV_PUT, key, value);
}

void kv_batch_delete(struct kv_batch *batch, bytes_t key)
{
	add_change(batch, KV_DELETE, key, (bytes_t){ 0 });
}

void kv_batch_delete_range(struct kv_batch *batch, bytes_t start, bytes_t end)
{
	/* RocksDB takes a range that runs backwards for an error. */
	if (bytes_compare(start, end) < 0)
		add_change(batch, KV_DELETE_RANGE, start, end);
}

void kv_batch_free(struct kv_batch *batch)
{
	builder_free(&batch->changes);
}

bool kv_batch_next(const struct kv_batch *batch, size_t *position, struct kv_change *change)
{
	struct change_header header;

	if (*position == batch->changes.length)
		return false;

	const uint8_t *at = batch->changes.data + *position;

	memcpy(&header, at, sizeof(header));
	at += sizeof(header);
	*change = (struct kv_change){ header.kind, bytes_of(at, header.key_length),
				      bytes_of(at + header.key_length, header.value_length) };
	*position += sizeof(header) + header.key_length + header.value_length;
	return true;
}
