/*
 * Changes one value of an input, or of an encoding within it, and keeps the rest well formed. Now
 * and then it changes an inner encoding as plain bytes, which is what tries the decoder itself.
 */
#include <msgpack.h>

#include "qa/fuzz/fuzz.h"

enum {
	ROOM_TO_GROW = 64
};

struct mutator {
	msgpack_zone zone;
	uint64_t state;
};

static uint64_t below(struct mutator *mutator, uint64_t bound)
{
	return mix64(++mutator->state) % bound;
}

static void *allocate(struct mutator *mutator, size_t size)
{
	uint8_t *memory = must(msgpack_zone_malloc_no_align(&mutator->zone, size + 16));

	return memory + -(uintptr_t)memory % 16;
}

/* msgpack-c would allocate whatever count the bytes declare, so our decoder looks first. */
static bool unpack_array(struct mutator *mutator, bytes_t in, msgpack_object *array)
{
	static const struct codec any_struct = { .kind = CODEC_KIND_STRUCT };
	struct arena *arena = must(arena_new());
	bool is_array = !codec_decode(&any_struct, in, arena, array);

	arena_free(arena);
	return is_array &&
	       msgpack_unpack((const char *)in.data, in.length, NULL, &mutator->zone, array) > 0;
}

static bytes_t pack(struct mutator *mutator, msgpack_object value)
{
	msgpack_sbuffer buffer = { 0 };

	msgpack_pack_object(&(msgpack_packer){ &buffer, msgpack_sbuffer_write }, value);

	bytes_t packed =
		bytes_copy(allocate(mutator, buffer.size), bytes_of(buffer.data, buffer.size));

	msgpack_sbuffer_destroy(&buffer);
	return packed;
}

static void mutate_number(struct mutator *mutator, msgpack_object *value)
{
	uint64_t number = value->via.u64;

	switch (below(mutator, 5)) {
	case 0:
		number += below(mutator, 5) - 2;
		break;
	case 1:
		number = below(mutator, below(mutator, 2) ? 8 : 256);
		break;
	case 2:
		number = (UINT64_C(1) << below(mutator, 33)) + below(mutator, 3) - 1;
		break;
	case 3:
		number = (UINT64_MAX >> (below(mutator, 2) + 32 * below(mutator, 2))) -
			 below(mutator, 3);
		break;
	default:
		LLVMFuzzerMutate((uint8_t *)&number, sizeof(number), sizeof(number));
	}
	value->via.u64 = number;
	value->type = (int64_t)number < 0 && below(mutator, 2) ? MSGPACK_OBJECT_NEGATIVE_INTEGER
							       : MSGPACK_OBJECT_POSITIVE_INTEGER;
}

static void mutate(struct mutator *mutator, msgpack_object *value);

static void mutate_bytes(struct mutator *mutator, msgpack_object_bin *bin)
{
	bytes_t bytes = bytes_of(bin->ptr, bin->size);
	msgpack_object inner;

	if (below(mutator, 16) && unpack_array(mutator, bytes, &inner)) {
		mutate(mutator, &inner);
		bytes = pack(mutator, inner);
	} else if (below(mutator, 16)) {
		uint8_t *room = allocate(mutator, bytes.length + ROOM_TO_GROW);

		bytes_copy(room, bytes);
		bytes = bytes_of(room,
				 LLVMFuzzerMutate(room, bytes.length, bytes.length + ROOM_TO_GROW));
	} else {
		bytes.length = 0;
	}
	*bin = (msgpack_object_bin){ bytes.length, (const char *)bytes.data };
}

/* An empty list gains a number, or a struct that is all zero. */
static void grow(struct mutator *mutator, msgpack_object_array *array)
{
	msgpack_object *items = allocate(mutator, (array->size + 1) * sizeof(*items));
	uint32_t at = below(mutator, array->size + 1);

	for (uint32_t i = 0; i < array->size; i++)
		items[i + (i >= at)] = array->ptr[i];
	items[at] = array->size
			    ? array->ptr[below(mutator, array->size)]
			    : (msgpack_object){ .type = below(mutator, 2)
								? MSGPACK_OBJECT_ARRAY
								: MSGPACK_OBJECT_POSITIVE_INTEGER };
	*array = (msgpack_object_array){ array->size + 1, items };
}

/* Larger values hold more to change, so they are chosen more often. */
static msgpack_object *choose(struct mutator *mutator, const msgpack_object_array *array)
{
	for (;;) {
		msgpack_object *item = &array->ptr[below(mutator, array->size)];

		if ((item->type == MSGPACK_OBJECT_ARRAY && item->via.array.size) ||
		    (item->type == MSGPACK_OBJECT_BIN && item->via.bin.size > 8) ||
		    !below(mutator, 4))
			return item;
	}
}

static void mutate_array(struct mutator *mutator, msgpack_object_array *array)
{
	uint64_t lot = below(mutator, 24);

	if (!array->size || lot == 0) {
		grow(mutator, array);
	} else if (lot == 1) {
		uint32_t at = below(mutator, array->size--);

		memmove(array->ptr + at, array->ptr + at + 1,
			(array->size - at) * sizeof(*array->ptr));
	} else {
		mutate(mutator, choose(mutator, array));
	}
}

static void mutate(struct mutator *mutator, msgpack_object *value)
{
	if (value->type == MSGPACK_OBJECT_ARRAY)
		mutate_array(mutator, &value->via.array);
	else if (value->type == MSGPACK_OBJECT_BIN)
		mutate_bytes(mutator, &value->via.bin);
	else if (value->type == MSGPACK_OBJECT_BOOLEAN)
		value->via.boolean = !value->via.boolean;
	else
		mutate_number(mutator, value);
}

static void begin(struct mutator *mutator, unsigned seed)
{
	mutator->state = mix64(seed);
	INVARIANT(msgpack_zone_init(&mutator->zone, MSGPACK_ZONE_CHUNK_SIZE));
}

static bool is_input(bytes_t encoded)
{
	struct arena *arena = must(arena_new());
	bool fits = !codec_decode(fuzz_input_codec, encoded, arena,
				  must(arena_alloc(arena, fuzz_input_codec->size)));

	arena_free(arena);
	return fits;
}

/* Leaves `to` as it is, and gives 0, unless the value is an input that fits. */
static size_t give(struct mutator *mutator, msgpack_object value, uint8_t *to, size_t room)
{
	bytes_t packed = pack(mutator, value);

	return packed.length <= room && is_input(packed) ? bytes_copy(to, packed).length : 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
	struct mutator mutator;
	msgpack_object input;
	size_t length = 0;

	begin(&mutator, seed);
	for (int i = 0; i < 8 && !length && unpack_array(&mutator, bytes_of(data, size), &input);
	     i++) {
		mutate(&mutator, &input);
		length = give(&mutator, input, data, room);
	}
	msgpack_zone_destroy(&mutator.zone);
	return length ? length : LLVMFuzzerMutate(data, size, room);
}

/* The start of one list, and the end of the other. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
				 size_t second_size, uint8_t *out, size_t room, unsigned seed)
{
	struct mutator mutator;
	msgpack_object a, b;
	size_t length = 0;

	begin(&mutator, seed);
	if (unpack_array(&mutator, bytes_of(first, first_size), &a) &&
	    unpack_array(&mutator, bytes_of(second, second_size), &b) && a.via.array.size &&
	    b.via.array.size) {
		uint32_t start = 1 + below(&mutator, a.via.array.size);
		uint32_t end = 1 + below(&mutator, b.via.array.size);
		msgpack_object *items = allocate(&mutator, (start + end) * sizeof(*items));

		memcpy(items, a.via.array.ptr, start * sizeof(*items));
		memcpy(items + start, b.via.array.ptr + b.via.array.size - end,
		       end * sizeof(*items));
		a.via.array = (msgpack_object_array){ start + end, items };
		length = give(&mutator, a, out, room);
	}
	msgpack_zone_destroy(&mutator.zone);
	return length;
}
