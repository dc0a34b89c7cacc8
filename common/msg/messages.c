#include "common/msg/messages.h"

#include <stdio.h>

#include "common/base/buf.h"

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

/* The longest write decides. What is before it in the data counts backwards from its offset. */
static uint32_t offset_of_steps(op_step_list_t steps)
{
	uint32_t position = 0, longest = 0, offset = 0;

	FOR_EACH(step, steps) {
		if (step->data_length > longest) {
			longest = step->data_length;
			offset = (step->code == STEP_WRITE ? (uint32_t)step->offset : 0) - position;
		}
		position += step->data_length;
	}
	return offset;
}

static uint32_t offset_of_mutations(mutation_list_t mutations)
{
	uint32_t position = 0, longest = 0, offset = 0;

	FOR_EACH(mutation, mutations) {
		if (mutation->kind != MUTATION_WRITE)
			continue;
		if (mutation->length > longest) {
			longest = mutation->length;
			offset = mutation->offset - position;
		}
		position += mutation->length;
	}
	return offset;
}

uint32_t message_block_offset(enum message_type type, const void *body)
{
	uint32_t offset = 0;

	if (type == MSG_OSD_OP)
		offset = offset_of_steps(((const osd_op_t *)body)->steps);
	else if (type == MSG_PG_WRITE)
		offset = offset_of_mutations(((const pg_write_t *)body)->change.mutations);
	else if (type == MSG_PG_PUSH)
		offset = offset_of_mutations(((const pg_push_t *)body)->change.mutations);
	return offset % BLOCK_BYTES;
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
