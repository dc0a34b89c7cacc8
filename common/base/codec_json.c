#include <jansson.h>
#include <openssl/crypto.h>

#include "common/base/codec_access.h"

static json_t *hexadecimal(bytes_t bytes)
{
	size_t size = 2 * (size_t)bytes.length + 1;
	char *text = malloc(size);
	json_t *json = NULL;

	if (text && OPENSSL_buf2hexstr_ex(text, size, NULL, bytes.data, bytes.length, '\0'))
		json = json_string(text);
	free(text);
	return json;
}

static json_t *text_or_hexadecimal(bytes_t bytes)
{
	json_t *json = json_stringn(bytes.length ? (const char *)bytes.data : "", bytes.length);

	return json ? json : hexadecimal(bytes);
}

static json_t *struct_to_json(const struct codec *codec, const char *value)
{
	json_t *object = json_object();

	for (const struct codec_field *f = codec->fields; f < codec->fields + codec->field_count;
	     f++) {
		if (json_object_set_new(object, f->name,
					codec_to_json(f->codec, value + f->offset))) {
			json_decref(object);
			return NULL;
		}
	}
	return object;
}

static json_t *list_to_json(const struct codec *item, struct any_list list)
{
	json_t *array = json_array();

	for (size_t i = 0; i < list.count; i++) {
		if (json_array_append_new(array,
					  codec_to_json(item, list.items + i * item->size))) {
			json_decref(array);
			return NULL;
		}
	}
	return array;
}

json_t *codec_to_json(const struct codec *codec, const void *value)
{
	if (codec->hidden)
		return json_string("(secret)");
	switch (codec->kind) {
	case CODEC_KIND_UNSIGNED:
		return json_integer((json_int_t)load_unsigned(codec, value));
	case CODEC_KIND_SIGNED:
		return json_integer(load_signed(codec, value));
	case CODEC_KIND_FLAG:
		return json_boolean(*(const flag_t *)value);
	case CODEC_KIND_BYTES:
		return text_or_hexadecimal(load_bytes(codec, value));
	case CODEC_KIND_FIXED:
		return hexadecimal(load_bytes(codec, value));
	case CODEC_KIND_STRUCT:
		return struct_to_json(codec, value);
	case CODEC_KIND_LIST:
		return list_to_json(codec->item, load_list(value));
	}
	return NULL;
}
