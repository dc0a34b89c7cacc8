#include "mon/keys.h"

#include "mon/state.h"

/* Where the entity is, or belongs. */
static uint32_t place_of(const key_record_list_t *table, bytes_t entity)
{
	uint32_t low = 0, high = table->count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (bytes_compare(table->items[middle].entity, entity) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const key_record_t *keys_find(const key_record_list_t *table, bytes_t entity)
{
	uint32_t place = place_of(table, entity);

	return place < table->count && bytes_equal(table->items[place].entity, entity)
		       ? &table->items[place]
		       : NULL;
}

static void edit_in_place(key_record_list_t *table, const key_record_t *edit)
{
	uint32_t place = place_of(table, edit->entity);
	uint32_t removed = keys_find(table, edit->entity) != NULL, added = edit->serial != 0;
	key_record_t *at = &table->items[place];

	memmove(at + added, at + removed, (table->count - place - removed) * sizeof(*at));
	if (added)
		*at = *edit;
	table->count = table->count - removed + added;
}

key_record_list_t *keys_edit(const key_record_list_t *table, key_record_list_t edits)
{
	size_t room = (size_t)table->count + edits.count + 1;
	key_record_list_t draft = { must(calloc(room, sizeof(key_record_t))), 0 };

	FOR_EACH(key, *table)
		draft.items[draft.count++] = *key;
	FOR_EACH(edit, edits)
		edit_in_place(&draft, edit);

	key_record_list_t *edited = must(codec_clone(&key_record_list_codec, &draft));

	free(draft.items);
	return edited;
}

key_record_t key_founding(const struct named_key *key)
{
	bytes_t caps = bytes_of_string(strcmp(key->entity, "client.admin") == 0 ? "allow *" : "");
	bytes_t entity = bytes_of_string(key->entity);

	return (key_record_t){ entity, key->secret, caps, caps, keyed_id(&key->secret, entity), 0 };
}

uint32_t key_mon_caps(const key_record_t *key, const char *command)
{
	struct caps caps;

	caps_parse(CAPS_MON, key->mon_caps, &caps, NULL);
	return caps_allow(&caps, bytes_of_string(command), NULL);
}

bool key_is_administrator(const key_record_t *key)
{
	return key_mon_caps(key, NULL) & CAP_ADMINISTER;
}

uint32_t key_pool_caps(const key_record_t *key, bytes_t pool)
{
	struct caps caps;

	caps_parse(CAPS_OSD, key->osd_caps, &caps, NULL);
	return caps_allow(&caps, pool, NULL);
}

void key_encode_identity(const key_record_t *key, uint64_t instance, uint32_t generation,
			 struct builder *out)
{
	struct caps caps;

	caps_parse(CAPS_OSD, key->osd_caps, &caps, NULL);

	identity_t identity = {
		.entity = key->entity,
		.instance = instance,
		.capabilities = entity_osd(key->entity) == NO_OSD ? caps.everywhere : CAP_REPLICATE,
		.generation = generation,
		.serial = key->serial,
		.rules = { caps.items, caps.count },
	};

	must_encode(&identity_codec, &identity, out);
}
