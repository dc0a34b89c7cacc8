/* Files of named keys: an INI section for each entity, with `key = BASE64`. */
#pragma once

#include "common/base/error.h"
#include "common/base/ids.h"

enum {
	ENTITY_NAME_SIZE = 64,
	KEY_TEXT_SIZE = (sizeof(secret_t) + 2) / 3 * 4 + 1
};

/* Entities are `mon.` (which all monitors share), `osd.N` and `client.ID`. */
struct named_key {
	char entity[ENTITY_NAME_SIZE];
	secret_t secret;
};

/* Returns the number of keys, in an array for free() that is sorted by entity. */
int keyring_read(const char *path, struct named_key **keys, struct error *error);
/* Returns -ENOENT if the file or the key is missing. */
int keyring_find(const char *path, const char *entity, struct named_key *key, struct error *error);
/* To base64, and from it. */
char *key_format(const secret_t *secret, char text[KEY_TEXT_SIZE]);
int key_parse(const char *entity, const char *text, struct named_key *key, struct error *error);
/* Creates a file that only its owner can read, durably. Fails if it exists. */
int keyring_write(const char *path, const struct named_key *keys, int count, struct error *error);
