/*
 * The answers to the writes that clients may still resend to one PG. An answer is kept until its
 * client's oldest pending tid passes it, or for RESULT_RETENTION_NS. While its entry is in the log
 * it is stored there; after that it is a record of its own. The table starts zeroed.
 */
#pragma once

#include "osd/pg/actions.h"
#include "osd/pg/pg_log.h"

enum {
	RECORD_DUP = 'd',
	MAX_DUPS_PER_PG = 1 << 19, /* so that one message holds them */
	DUP_BYTES = 128		   /* of memory, at the most */
};

struct dups {
	struct dup_client *clients;
	struct dup_client *latest; /* to write, or NULL: it spares the table's cache misses */
	uint32_t count;
};

enum dup_verdict {
	DUP_NEW,
	DUP_ANSWERED,
	DUP_FINISHED, /* its client has said that it waits for it no more */
	DUP_NO_ROOM,  /* new, and must wait: forgetting an answer could run a write twice */
};

/* `crowded` says that the PGs of this OSD together are at their limit. */
enum dup_verdict dups_check(const struct dups *dups, request_id_t request, uint64_t oldest_tid,
			    bool crowded, const dup_t **answer);

dup_t dup_of_entry(const log_entry_t *entry);

/* An entry joined the log, left its tail, or was found divergent. */
void dups_note_entry(struct dups *dups, const log_entry_t *entry, uint64_t now_ns,
		     struct pg_actions *out);
void dups_note_trimmed(struct dups *dups, const log_entry_t *entry, struct pg_actions *out);
void dups_note_undone(struct dups *dups, const log_entry_t *entry);

/* Takes in an answer whose entry is gone. Without `out`, it is stored already. */
void dups_adopt(struct dups *dups, const dup_t *dup, uint64_t now_ns, struct pg_actions *out);
/* Those whose entries are gone, in an array for free(). */
dup_list_t dups_beyond_log(const struct dups *dups);

/* A resend is here and still waiting, so its answer, if there is one, starts to age anew. */
void dups_refresh(struct dups *dups, request_id_t request, uint64_t now_ns);
/* Drops what is too old at `now_ns`; UINT64_MAX drops all. `out` may be NULL. */
void dups_expire(struct dups *dups, uint64_t now_ns, struct pg_actions *out);
