/* A PG's latest entries, in memory. Their counters run on from the tail's without a gap. */
#pragma once

#include "common/msg/peer_messages.h"

struct pg_log {
	eversion_t tail, head;
	log_entry_t **ring; /* by counter, modulo the capacity */
	size_t capacity, bytes;
};

static inline uint64_t pg_log_length(const struct pg_log *log)
{
	return log->head.counter - log->tail.counter;
}

/* The version that an entry leaves its object with. */
static inline eversion_t log_entry_outcome(const log_entry_t *entry)
{
	switch (entry->kind) {
	case ENTRY_MODIFY:
		return entry->version;
	case ENTRY_RESULT:
		return entry->prior_version;
	case ENTRY_LOST:
		return entry->reverts_to;
	default:
		return (eversion_t){ 0 };
	}
}

/* Whether an entry from outside is well-formed, and may come right after that version. */
bool log_entry_follows(const log_entry_t *entry, eversion_t previous);
bool log_segment_is_valid(const log_segment_t *segment);

const log_entry_t *pg_log_entry(const struct pg_log *log, uint64_t counter);
/* Whether that version is an entry's or the tail. */
bool pg_log_has(const struct pg_log *log, eversion_t version);

/*
 * What a copy whose head is `since` lacks: all after the newest version here that is not above it.
 * The entries borrow from the log, in an array for free().
 */
log_segment_t pg_log_since(const struct pg_log *log, eversion_t since);

void pg_log_append(struct pg_log *log, const log_entry_t *entry);
void pg_log_drop_oldest(struct pg_log *log);
void pg_log_drop_newest(struct pg_log *log);
/* Frees every entry. */
void pg_log_restart(struct pg_log *log, eversion_t tail);
