/*
 * One PG's log as its latest activation has it, never trimmed. What was activated, acknowledged or
 * shown to a reader is fixed, and every later activation must agree with it. Pure. Each function
 * returns 0, or -EPROTO with the rule that was broken. A ledger starts zeroed.
 */
#pragma once

#include "common/base/error.h"
#include "osd/pg/pg_log.h"

struct ledger {
	struct {
		log_entry_t **items; /* from counter 1 */
		size_t count;
	} entries;
	epoch_t activation;
	uint64_t activated_head, fixed_head; /* counters */
};

/* Every member has stored the activation of this later epoch, and one of them has this log. */
int ledger_activate(struct ledger *ledger, epoch_t epoch, const struct pg_log *log,
		    struct error *error);
/* A log of that same activation, which may have grown. */
int ledger_extend(struct ledger *ledger, const struct pg_log *log, struct error *error);

/* A client was given the answer to a write. Sets the version of its entry. */
int ledger_acknowledge(struct ledger *ledger, request_id_t request, int result, eversion_t *version,
		       struct error *error);
/* A client read this version of the object. */
int ledger_reveal(struct ledger *ledger, bytes_t object, uint64_t counter, struct error *error);

/* The version that a copy with this log should have; zero if it should not have the object. */
eversion_t ledger_expect(const struct ledger *ledger, const struct pg_log *log, bytes_t object);
void ledger_free(struct ledger *ledger);
