#include "qa/sim/cluster/translate.h"

enum {
	FIRST_KEY = '0', /* a slot's key is one character */
	MOST_PATTERN_BYTES = 1 << 16
};

/* It starts with the tag, and no two of its words are the same. */
static void write_pattern(const struct object_shape *shape, tag_t tag, uint8_t *to, size_t length)
{
	uint64_t word = mix64((uint64_t)shape->salt << 16 | tag) << 16 | tag;
	size_t at = 0;

	for (; at + sizeof(word) <= length; at += sizeof(word), word += 0x9e3779b97f4a7c15)
		memcpy(to + at, &word, sizeof(word));
	memcpy(to + at, &word, length - at);
}

static tag_t read_pattern(const struct object_shape *shape, bytes_t bytes, size_t length)
{
	uint8_t expected[MOST_PATTERN_BYTES];
	tag_t tag;

	INVARIANT(length <= sizeof(expected));
	if (bytes.length != length)
		return TAG_GARBAGE;
	memcpy(&tag, bytes.data, sizeof(tag));
	if (tag)
		write_pattern(shape, tag, expected, length);
	else
		memset(expected, 0, length);
	return memcmp(bytes.data, expected, length) == 0 ? tag : TAG_GARBAGE;
}

static bytes_t key_of(struct arena *arena, int slot)
{
	uint8_t *key = must(arena_alloc(arena, 1));

	*key = FIRST_KEY + slot;
	return bytes_of(key, 1);
}

static bytes_t value_of(const struct object_shape *shape, struct arena *arena, tag_t tag)
{
	uint8_t *value = must(arena_alloc(arena, shape->value_bytes));

	write_pattern(shape, tag, value, shape->value_bytes);
	return bytes_of(value, shape->value_bytes);
}

static pair_list_t pairs_of(const struct object_shape *shape, const struct model_step *step,
			    struct arena *arena)
{
	pair_list_t pairs = { must(arena_alloc(arena, step->count * sizeof(pair_t))), step->count };

	for (int i = 0; i < step->count; i++) {
		pairs.items[i].key = key_of(arena, step->first + i);
		if (step->tag)
			pairs.items[i].value = value_of(shape, arena, step->tag + i);
	}
	return pairs;
}

static uint32_t append_cells(const struct object_shape *shape, const struct model_step *step,
			     struct chain *data)
{
	uint32_t length = step->count * shape->cell_bytes;
	struct buf *buf = must(buf_new(length));

	for (int i = 0; i < step->count; i++)
		write_pattern(shape, step->tag + i, buf->data + i * shape->cell_bytes,
			      shape->cell_bytes);
	INVARIANT(chain_append(data, (struct slice){ buf, buf->data, length }) == 0);
	buf_unref(buf);
	return length;
}

static op_step_t translate_step(const struct object_shape *shape, const struct model_step *step,
				struct arena *arena, struct chain *data)
{
	op_step_t out = { .code = step->code };

	switch (step->code) {
	case STEP_READ:
	case STEP_ZERO:
	case STEP_TRUNCATE:
		out.offset = step->first * shape->cell_bytes;
		out.length = step->count * shape->cell_bytes;
		break;
	case STEP_WRITE:
	case STEP_WRITE_FULL:
	case STEP_APPEND:
		out.offset = step->first * shape->cell_bytes;
		out.data_length = append_cells(shape, step, data);
		break;
	case STEP_COMPARE_XATTR:
	case STEP_COMPARE_OMAP:
		out.comparison = step->negated ? COMPARE_NE : COMPARE_EQ;
		/* fall through */
	case STEP_SET_XATTR:
		out.value = value_of(shape, arena, step->tag);
		/* fall through */
	case STEP_GET_XATTR:
	case STEP_REMOVE_XATTR:
		out.key = key_of(arena, step->first);
		break;
	case STEP_ROLLBACK:
		out.offset = step->first;
		break;
	case STEP_OMAP_GET_VALUES:
		out.key = key_of(arena, step->first - 1);
		out.length = MAX_PAGE_ENTRIES;
		break;
	case STEP_OMAP_REMOVE_RANGE:
		out.key = key_of(arena, step->first);
		out.value = key_of(arena, step->first + step->count);
		break;
	case STEP_OMAP_SET:
	case STEP_OMAP_GET_BY_KEYS:
	case STEP_OMAP_REMOVE_KEYS:
		out.pairs = pairs_of(shape, step, arena);
		break;
	default:
		out.flags = step->negated ? STEP_EXCLUSIVE : 0;
		break;
	}
	return out;
}

op_step_list_t translate_request(const struct object_shape *shape,
				 const struct model_request *request, struct arena *arena,
				 struct chain *data)
{
	op_step_list_t steps = { must(arena_alloc(arena, request->count * sizeof(op_step_t))),
				 request->count };

	for (uint32_t i = 0; i < request->count; i++)
		steps.items[i] = translate_step(shape, &request->items[i], arena, data);
	return steps;
}

static void see_cells(const struct object_shape *shape, const struct chain *data, size_t offset,
		      size_t length, struct model_answer *answer)
{
	uint8_t cell[MOST_PATTERN_BYTES];
	tag_t tags[MODEL_CELLS + 1];
	unsigned count = 0;

	for (size_t at = 0; at < length && count < ARRAY_SIZE(tags); at += shape->cell_bytes) {
		size_t part = MIN(shape->cell_bytes, length - at);

		chain_copy_out(data, offset + at, part, cell);
		tags[count++] = read_pattern(shape, bytes_of(cell, part), shape->cell_bytes);
	}
	model_see(answer, tags, count);
}

/* A key that is foreign, repeated or out of order spoils the first slot. */
static void see_pairs(const struct object_shape *shape, pair_list_t pairs, int first, int count,
		      struct model_answer *answer)
{
	tag_t tags[MODEL_KEYS] = { 0 };
	int next = 0;

	FOR_EACH(pair, pairs) {
		int slot = pair->key.length == 1 ? pair->key.data[0] - FIRST_KEY - first : -1;

		if (slot < next || slot >= count) {
			tags[0] = TAG_GARBAGE;
			break;
		}
		tags[slot] = read_pattern(shape, pair->value, shape->value_bytes);
		next = slot + 1;
	}
	model_see(answer, tags, count);
}

void translate_reply(const struct object_shape *shape, const struct model_request *request,
		     const osd_op_reply_t *reply, const struct chain *data,
		     struct model_answer *answer)
{
	size_t offset = 0;

	*answer = (struct model_answer){ .result = MIN(reply->result, 0) };
	if (answer->result)
		return;
	answer->version = reply->version;
	for (uint32_t i = 0; i < MIN(request->count, reply->steps.count); i++) {
		const struct model_step *step = &request->items[i];
		const step_result_t *result = &reply->steps.items[i];
		tag_t size = result->size % shape->cell_bytes ? TAG_GARBAGE
							      : result->size / shape->cell_bytes;

		if (step->code == STEP_READ)
			see_cells(shape, data, offset, result->data_length, answer);
		else if (step->code == STEP_STAT)
			model_see(answer, &size, 1);
		else if (step->code == STEP_GET_XATTR)
			see_pairs(shape, result->pairs, step->first, 1, answer);
		else if (step->code == STEP_GET_XATTRS)
			see_pairs(shape, result->pairs, 0, MODEL_XATTRS, answer);
		else if (step->code == STEP_OMAP_GET_VALUES || step->code == STEP_OMAP_GET_BY_KEYS)
			see_pairs(shape, result->pairs, step->first, step->count, answer);
		offset += result->data_length;
	}
}
