/* Reads the OSDs' stores, behind their backs. */
#pragma once

#include "qa/sim/checkers/ledger.h"
#include "qa/sim/cluster/cluster.h"

/* A check, under way, that a copy's objects have the versions which its log gives them. */
struct audit;

/* `*owner` stays set until it has passed. */
void audit_begin(struct audit **owner, struct node *osd, uint32_t seed,
		 const struct ledger *ledger);
/* Once the store is closed. */
void audit_abandon(struct audit **audit);

/* Fails the run unless the copies of each PG, which is at rest, have the same contents. */
void copies_compare(struct cluster *cluster);
/* Likewise, and fails if any has a clone. */
void copies_expect_no_clones(struct cluster *cluster);
