/*
 * What a step of a PG's pure logic asks of its shell. The shell makes the edits one transaction,
 * and sends the messages only once that and every earlier transaction is durable.
 */
#pragma once

#include "common/msg/messages.h"

enum pg_edit_kind {
	EDIT_LOG_APPEND,
	EDIT_LOG_TRIM,
	EDIT_LOG_REWIND,
	EDIT_RECORD_PUT,
	EDIT_RECORD_REMOVE
};

/* Its key and its value follow those of the edit before it in `bytes`. */
struct pg_edit {
	enum pg_edit_kind kind;
	uint64_t counter;
	uint32_t key_length, value_length;
};

struct pg_send {
	incarnation_t to; /* may be this OSD */
	enum message_type type;
	void *body; /* for free() */
};

struct pg_sends {
	struct pg_send *items;
	uint32_t count;
};

struct pg_actions {
	struct {
		struct pg_edit *items;
		uint32_t count;
	} edits;
	struct builder bytes;
	struct pg_sends sends;
};

/* `entry` is only for EDIT_LOG_APPEND. */
void actions_edit_log(struct pg_actions *out, enum pg_edit_kind kind, uint64_t counter,
		      const log_entry_t *entry);
/* A record's key is a tag, which tells its kind, and a name. A NULL value removes it. */
void actions_edit_record(struct pg_actions *out, char tag, bytes_t name, const struct codec *codec,
			 const void *value);
void actions_send(struct pg_actions *out, incarnation_t to, enum message_type type,
		  const void *body);

void pg_sends_free(struct pg_sends *sends);
void actions_free(struct pg_actions *actions);
