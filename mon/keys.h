/* The table of named keys, and the tickets that follow from it. Pure. */
#pragma once

#include "common/msg/auth.h"

enum {
	MAX_KEYS = 32768
};

#define KEY_RECORD_FIELDS(F, T)                                                          \
	F(T, bytes, entity)                                                              \
	F(T, secret, secret)                                                             \
	F(T, bytes, mon_caps)                                                            \
	F(T, bytes, osd_caps)                                                            \
	F(T, uint64, serial) /* in its tickets; new at each change; 0 removes the key */ \
	F(T, epoch, since)   /* tickets that went with earlier maps are out of date */
CODEC_STRUCT(key_record, KEY_RECORD_FIELDS);

/* A table is sorted by entity. Gives NULL if there is no such key. */
const key_record_t *keys_find(const key_record_list_t *table, bytes_t entity);
/* Returns a new table, for free(). Of two edits to one entity, the later counts. */
key_record_list_t *keys_edit(const key_record_list_t *table, key_record_list_t edits);

/* A key of a new cluster's keyring, from which it borrows. Only client.admin has capabilities. */
key_record_t key_founding(const struct named_key *key);
bool key_is_administrator(const key_record_t *key);
/* What it may do at the monitors, for that command if there is one. */
uint32_t key_mon_caps(const key_record_t *key, const char *command);
/* What it may do in the whole of that pool. */
uint32_t key_pool_caps(const key_record_t *key, bytes_t pool);
/* Appends the identity that its tickets carry. */
void key_encode_identity(const key_record_t *key, uint64_t instance, uint32_t generation,
			 struct builder *out);
