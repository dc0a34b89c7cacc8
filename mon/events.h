/* The cluster's log: what happened, for operators. It is part of the replicated state. */
#pragma once

#include "common/base/ids.h"

enum {
	MAX_EVENTS = 1000 /* the latest are kept */
};

#define EVENT_KINDS(X)        \
	X(UP, "up")           \
	X(DOWN, "down")       \
	X(DEAD, "dead")       \
	X(IN, "in")           \
	X(OUT, "out")         \
	X(COMMAND, "command") \
	X(LEADER, "leader")   \
	X(RAISED, "raised")   \
	X(CLEARED, "cleared")

enum event_kind {
#define X(constant, name) EVENT_##constant,
	EVENT_KINDS(X)
#undef X
	EVENT_KIND_COUNT
};

#define EVENT_FIELDS(F, T)                         \
	F(T, uint64, time_ns) /* the wall clock */ \
	F(T, epoch, epoch)                         \
	F(T, uint8, kind)                          \
	F(T, osd_id, osd) /* or NO_OSD */          \
	F(T, bytes, text)
CODEC_STRUCT(event, EVENT_FIELDS);

/* Owns the texts, oldest first. */
struct events {
	event_list_t list;
};

void events_add(struct events *events, event_list_t more);
void events_free(struct events *events);
/* The last so many, oldest first. */
struct json_t *events_to_json(const struct events *events, uint32_t most);
