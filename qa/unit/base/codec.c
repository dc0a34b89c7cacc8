#include <jansson.h>

#include "common/base/ids.h"
#include "qa/unit/unit.h"

#define OLD_FIELDS(F, T)    \
	F(T, uint16, small) \
	F(T, bytes, name)
CODEC_STRUCT(old, OLD_FIELDS);

#define WHOLE_FIELDS(F, T)                     \
	OLD_FIELDS(F, T) F(T, int32, negative) \
	F(T, uint64, large)                    \
	F(T, flag, set)                        \
	F(T, secret, key)                      \
	F(T, old_list, children)
CODEC_STRUCT(whole, WHOLE_FIELDS);

static old_t children[] = { { 1, { (const uint8_t *)"one", 3 } }, { 65535, { NULL, 0 } } };
static const whole_t sample = {
	300,
	{ (const uint8_t *)"a\0\xff", 3 },
	INT32_MIN,
	UINT64_MAX,
	true,
	{ { 7 } },
	{ children, 2 },
};

static void assert_is_sample(const whole_t *got)
{
	ck_assert_uint_eq(got->small, 300);
	ck_assert(bytes_equal(got->name, sample.name));
	ck_assert_int_eq(got->negative, INT32_MIN);
	ck_assert_uint_eq(got->large, UINT64_MAX);
	ck_assert(got->set);
	ck_assert_mem_eq(&got->key, &sample.key, sizeof(got->key));
	ck_assert_uint_eq(got->children.count, 2);
	ck_assert(bytes_equal(got->children.items[0].name, bytes_of_string("one")));
	ck_assert_uint_eq(got->children.items[1].small, 65535);
}

static int decode_as(const struct codec *codec, const void *data, size_t length)
{
	struct arena *arena = arena_new();
	whole_t room;
	int err = codec_decode(codec, bytes_of(data, length), arena, &room);

	arena_free(arena);
	return err;
}

START_TEST(a_clone_of_a_decoded_value_outlives_the_encoding)
{
	struct arena *arena = arena_new();
	struct builder out = { 0 };
	whole_t decoded;

	ck_assert_int_eq(codec_encode(&whole_codec, &sample, &out), 0);
	ck_assert_int_eq(codec_decode(&whole_codec, builder_bytes(&out), arena, &decoded), 0);
	assert_is_sample(&decoded);

	whole_t *clone = codec_clone(&whole_codec, &decoded);

	memset(out.data, 0, out.length);
	builder_free(&out);
	arena_free(arena);
	assert_is_sample(clone);
	free(clone);
}
END_TEST

START_TEST(older_and_newer_writers_are_understood)
{
	struct arena *arena = arena_new();
	struct builder out = { 0 };
	whole_t newer = sample;
	old_t older;

	codec_encode(&whole_codec, &sample, &out);
	codec_encode(&old_codec, &children[0], &out);

	bytes_t in = builder_bytes(&out);

	ck_assert_int_eq(codec_decode_next(&old_codec, &in, arena, &older), 0);
	ck_assert_uint_eq(older.small, 300);
	ck_assert_int_eq(codec_decode(&whole_codec, in, arena, &newer), 0);
	ck_assert_uint_eq(newer.small, 1);
	ck_assert_uint_eq(newer.large, 0);
	ck_assert_uint_eq(newer.children.count, 0);
	builder_free(&out);
	arena_free(arena);
}
END_TEST

START_TEST(a_cut_or_padded_encoding_is_refused)
{
	struct builder out = { 0 };

	codec_encode(&whole_codec, &sample, &out);
	for (size_t length = 0; length < out.length; length++)
		ck_assert_int_eq(decode_as(&whole_codec, out.data, length), -EBADMSG);
	builder_append(&out, "", 1);
	ck_assert_int_eq(decode_as(&whole_codec, out.data, out.length), -EBADMSG);
	builder_free(&out);
}
END_TEST

START_TEST(counts_and_numbers_that_do_not_fit_are_refused)
{
	ck_assert_int_eq(decode_as(&uint8_list_codec, "\xdd\x15\x55\x55\x55", 5), -EBADMSG);
	ck_assert_int_eq(decode_as(&uint8_list_codec, "\xdf\x15\x55\x55\x55", 5), -EBADMSG);
	ck_assert_int_eq(decode_as(&uint8_codec, "\xcd\x00\xff", 3), 0);
	ck_assert_int_eq(decode_as(&uint8_codec, "\xcd\x01\x00", 3), -EBADMSG);
	ck_assert_int_eq(decode_as(&uint64_codec, "\xff", 1), -EBADMSG);
	ck_assert_int_eq(decode_as(&int32_codec, "\xce\x80\x00\x00\x00", 5), -EBADMSG);
	ck_assert_int_eq(decode_as(&guid_codec, "\xc4\x01x", 3), -EBADMSG);
}
END_TEST

START_TEST(few_bytes_cannot_ask_for_much_memory_or_depth)
{
	uint8_t encoded[3 + 4096] = { 0xdc, 0x10, 0x00 };

	memset(encoded + 3, 0x90, 4096);
	ck_assert_int_eq(decode_as(&whole_list_codec, encoded, sizeof(encoded)), -EBADMSG);
	memset(encoded, 0x91, sizeof(encoded) - 1);
	ck_assert_int_eq(decode_as(&whole_list_codec, encoded, sizeof(encoded)), -EBADMSG);
}
END_TEST

START_TEST(a_list_that_outgrows_the_arenas_first_page_is_aligned)
{
	static uint64_t numbers[400];
	struct builder out = { 0 };
	struct arena *arena = arena_new();
	uint64_list_t list = { numbers, ARRAY_SIZE(numbers) };

	ck_assert_int_eq(codec_encode(&uint64_list_codec, &list, &out), 0);
	ck_assert_int_eq(codec_decode(&uint64_list_codec, builder_bytes(&out), arena, &list), 0);
	ck_assert_uint_eq((uintptr_t)list.items % sizeof(uint64_t), 0);
	arena_free(arena);
	builder_free(&out);
}
END_TEST

START_TEST(json_shows_no_secret)
{
	json_t *json = codec_to_json(&whole_codec, &sample);

	ck_assert_str_eq(json_string_value(json_object_get(json, "key")), "(secret)");
	ck_assert_str_eq(json_string_value(json_object_get(json, "name")), "6100FF");
	ck_assert_int_eq(json_integer_value(json_object_get(json, "negative")), INT32_MIN);
	json_decref(json);
}
END_TEST

UNIT_MAIN(a_clone_of_a_decoded_value_outlives_the_encoding, older_and_newer_writers_are_understood,
	  a_cut_or_padded_encoding_is_refused, counts_and_numbers_that_do_not_fit_are_refused,
	  few_bytes_cannot_ask_for_much_memory_or_depth,
	  a_list_that_outgrows_the_arenas_first_page_is_aligned, json_shows_no_secret)
