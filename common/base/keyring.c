#include "common/base/keyring.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <strings.h>

#include "common/base/file.h"
#include "common/base/ini_file.h"

enum {
	KEY_TEXT_LENGTH = KEY_TEXT_SIZE - 1,
	CEPH_KEY_TEXT_LENGTH = 40
};

/* A name that reads back as the same section, and is safe to print. */
static int check_entity(const char *entity, struct error *error)
{
	size_t length = 0;

	while ((uint8_t)entity[length] > ' ' && !strchr("[]\x7f", entity[length]))
		length++;
	if (!length || entity[length] || length >= ENTITY_NAME_SIZE)
		return error_set(
			error, -EINVAL,
			"an entity's name must be 1 to %d bytes without spaces or brackets",
			ENTITY_NAME_SIZE - 1);
	return 0;
}

char *key_format(const secret_t *secret, char text[KEY_TEXT_SIZE])
{
	EVP_EncodeBlock((uint8_t *)text, secret->data, sizeof(secret->data));
	return text;
}

/* OpenSSL decodes padding as data, so the test of a key is that it encodes to the same text. */
static bool decode_secret(const char *text, secret_t *secret)
{
	uint8_t decoded[KEY_TEXT_LENGTH];
	char again[KEY_TEXT_LENGTH + 1];

	if (strlen(text) != KEY_TEXT_LENGTH ||
	    EVP_DecodeBlock(decoded, (const uint8_t *)text, KEY_TEXT_LENGTH) < (int)sizeof(*secret))
		return false;
	memcpy(secret->data, decoded, sizeof(secret->data));
	key_format(secret, again);
	return strcmp(text, again) == 0;
}

int key_parse(const char *entity, const char *text, struct named_key *key, struct error *error)
{
	snprintf(key->entity, sizeof(key->entity), "%s", entity);
	if (decode_secret(text, &key->secret))
		return 0;
	return error_set(error, -EINVAL, "the key of %s is not %zu bytes in base64%s", entity,
			 sizeof(key->secret),
			 strncmp(text, "AQ", 2) == 0 && strlen(text) == CEPH_KEY_TEXT_LENGTH
				 ? "; it looks like a key of a Ceph cluster"
				 : "");
}

struct search {
	const char *only; /* or NULL for every entity */
	struct builder keys;
};

/*
 * No message repeats the line, for it may hold a key. Ceph's `caps` mean nothing to a key's owner,
 * but a monitor refuses them, since it would not enforce them.
 */
static int add_key(void *context, const char *entity, const char *name, const char *value,
		   struct error *error)
{
	struct search *search = context;
	struct builder *keys = &search->keys;
	struct named_key key = { 0 };
	int err = check_entity(entity, error);

	if (err)
		return err;
	if (search->only && (strcmp(search->only, entity) != 0 ||
			     strncasecmp(name, "caps", 4) == 0 || strcasecmp(name, "auid") == 0))
		return 0;
	if (strcasecmp(name, "key") != 0)
		return error_set(error, -EINVAL, "expected key = BASE64");
	if ((err = key_parse(entity, value, &key, error)))
		return err;
	builder_append(keys, &key, sizeof(key));
	return keys->failed ? error_set(error, -ENOMEM, "out of memory") : 0;
}

static int compare_entities(const void *a, const void *b)
{
	return strcmp(((const struct named_key *)a)->entity, ((const struct named_key *)b)->entity);
}

static int read_keys(const char *path, const char *only, struct named_key **keys,
		     struct error *error)
{
	struct search search = { .only = only };
	int err = ini_file_read(path, add_key, &search, error);
	struct builder found = search.keys;
	struct named_key *items = (struct named_key *)found.data;
	int count = (int)(found.length / sizeof(*items));

	if (!err && count)
		qsort(items, count, sizeof(*items), compare_entities);
	for (int i = 1; !err && i < count; i++)
		if (compare_entities(&items[i - 1], &items[i]) == 0)
			err = error_set(error, -EINVAL, "%s has two keys for %s", path,
					items[i].entity);
	if (err)
		builder_free(&found);
	*keys = err ? NULL : items;
	return err ? err : count;
}

int keyring_read(const char *path, struct named_key **keys, struct error *error)
{
	return read_keys(path, NULL, keys, error);
}

int keyring_find(const char *path, const char *entity, struct named_key *key, struct error *error)
{
	struct named_key *found;
	int count = read_keys(path, entity, &found, error);

	if (!found)
		return count ? count
			     : error_set(error, -ENOENT, "%s has no key for %s", path, entity);
	*key = *found;
	explicit_bzero(found, sizeof(*found));
	free(found);
	return 0;
}

int keyring_write(const char *path, const struct named_key *keys, int count, struct error *error)
{
	struct builder text = { 0 };
	int err = 0;

	for (int i = 0; i < count && !(err = check_entity(keys[i].entity, error)); i++) {
		char secret[KEY_TEXT_LENGTH + 1], entry[ENTITY_NAME_SIZE + KEY_TEXT_LENGTH + 16];

		key_format(&keys[i].secret, secret);
		builder_append(
			&text, entry,
			snprintf(entry, sizeof(entry), "[%s]\nkey = %s\n", keys[i].entity, secret));
	}
	if (text.failed)
		err = error_set(error, -ENOMEM, "out of memory");
	if (!err)
		err = file_create_private(path, builder_bytes(&text), error);
	builder_free(&text);
	return err;
}
