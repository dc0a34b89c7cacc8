/* Capabilities, from text to ticket and back. An input is a text, a pool and a namespace. */
#include "mon/keys.h"
#include "qa/fuzz/fuzz.h"

const struct codec *const fuzz_input_codec = &bytes_list_codec;

static void try_text(bytes_t text, bytes_t pool, bytes_t nspace)
{
	key_record_t key = { .entity = bytes_of_string("client.a"), .osd_caps = text };
	struct arena *arena = must(arena_new());
	struct builder encoded = { 0 };
	identity_t ticket;
	struct error error;
	struct caps caps;

	if (caps_parse(CAPS_MON, text, &caps, &error))
		INVARIANT(!caps_allow(&caps, pool, NULL));
	if (caps_parse(CAPS_OSD, text, &caps, &error))
		INVARIANT(!caps_allow(&caps, pool, &nspace));

	uint32_t here = caps_allow(&caps, pool, &nspace);

	INVARIANT(!(here & ~CAP_ALL) && !(caps_allow(&caps, pool, NULL) & ~here));
	key_encode_identity(&key, UINT64_MAX, UINT32_MAX, &encoded);
	INVARIANT(encoded.length + ENTITY_NAME_SIZE <= MAX_IDENTITY_BYTES);
	INVARIANT(!codec_decode(&identity_codec, builder_bytes(&encoded), arena, &ticket));
	INVARIANT(here == (ticket.capabilities | cap_rules_allow(ticket.rules, pool, &nspace)));
	builder_free(&encoded);
	arena_free(arena);
}

void fuzz_run(const void *input)
{
	const bytes_list_t *texts = input;

	if (texts->count >= 3)
		try_text(texts->items[0], texts->items[1], texts->items[2]);
}

void fuzz_make_seeds(void)
{
	static const char *const texts[] = {
		"allow *", "allow r, allow command 'osd tree'",
		"allow rwx pool=a namespace=n*; allow all pool \"b\""
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		bytes_t items[] = { bytes_of_string(texts[i]), bytes_of_string("a"),
				    bytes_of_string("n") };

		fuzz_add_seed(&(bytes_list_t){ items, ARRAY_SIZE(items) });
	}
}
