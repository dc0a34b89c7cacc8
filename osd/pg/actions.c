#include "osd/pg/actions.h"

static void add_edit(struct pg_actions *out, struct pg_edit edit, const struct codec *codec,
		     const void *value)
{
	size_t start = out->bytes.length;

	if (value)
		codec_encode(codec, value, &out->bytes);
	if (out->bytes.failed)
		out_of_memory();
	edit.value_length = (uint32_t)(out->bytes.length - start);
	APPEND(out->edits, edit);
}

void actions_edit_log(struct pg_actions *out, enum pg_edit_kind kind, uint64_t counter,
		      const log_entry_t *entry)
{
	add_edit(out, (struct pg_edit){ .kind = kind, .counter = counter }, &log_entry_codec,
		 entry);
}

void actions_edit_record(struct pg_actions *out, char tag, bytes_t name, const struct codec *codec,
			 const void *value)
{
	struct pg_edit edit = { .kind = value ? EDIT_RECORD_PUT : EDIT_RECORD_REMOVE,
				.key_length = 1 + name.length };

	builder_append(&out->bytes, &tag, 1);
	builder_append(&out->bytes, name.data, name.length);
	add_edit(out, edit, codec, value);
}

void actions_send(struct pg_actions *out, incarnation_t to, enum message_type type,
		  const void *body)
{
	APPEND(out->sends,
	       (struct pg_send){ to, type, must(codec_clone(message_codec(type), body)) });
}

void pg_sends_free(struct pg_sends *sends)
{
	FOR_EACH(send, *sends)
		free(send->body);
	free(sends->items);
	*sends = (struct pg_sends){ 0 };
}

void actions_free(struct pg_actions *actions)
{
	free(actions->edits.items);
	builder_free(&actions->bytes);
	pg_sends_free(&actions->sends);
	*actions = (struct pg_actions){ 0 };
}
