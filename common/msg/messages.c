#include "common/msg/messages.h"

#include <stdio.h>

static const struct {
	const char *name;
	const struct codec *codec;
} table[MSG_TYPES] = {
#define X(constant, type) [MSG_##constant] = { #type, &type##_codec },
	MESSAGES(X)
#undef X
};

const struct codec *message_codec(unsigned type)
{
	return type < MSG_TYPES ? table[type].codec : NULL;
}

const char *message_name(unsigned type)
{
	return type < MSG_TYPES ? table[type].name : NULL;
}

char *pg_state_format(uint32_t state, char text[PG_STATE_TEXT_SIZE])
{
#define X(name, word) word,
	static const char *const words[] = { PG_STATES(X) };
#undef X
#define X(name, word) word "+"
	_Static_assert(sizeof(PG_STATES(X)) <= PG_STATE_TEXT_SIZE, "all states at once must fit");
#undef X
	int used = 0;

	for (size_t bit = 0; bit < ARRAY_SIZE(words); bit++)
		if (state >> bit & 1)
			used += snprintf(text + used, PG_STATE_TEXT_SIZE - used, "%s%s",
					 used ? "+" : "", words[bit]);
	if (!used)
		snprintf(text, PG_STATE_TEXT_SIZE, "unknown");
	return text;
}
