/*
 * Whether a PG may execute a request at this instant. Laggy and wait are not flags: they are worked
 * out from deadlines each time. A refusal arranges for the PG's requests to be tried again.
 */
#pragma once

#include "osd/ops/pg.h"

/* Reads the clock afresh, so call it right before executing. */
bool admission_check(struct pg *pg, bool writes, uint64_t confirm_sequence);
/* What a write that is about to execute may add. */
store_room_t admission_growth(const struct request *request);
/* Returns 0, -EAGAIN while writes in flight or old figures leave it open, or -ENOSPC. */
int admission_check_room(struct pg *pg, store_room_t growth, uint64_t confirm_sequence);
/* Returns 0 or -EDQUOT, for a write that is about to execute. */
int admission_check_quota(const struct request *request);
/* Whether it is a write that adds data, and not the resend of one that was admitted. */
bool admission_needs_room(const struct request *request);
/* Whether it would overtake a write that was deferred. */
bool admission_is_out_of_turn(const struct request *request);
/* Whether the last write to get -ENOSPC is recent, and would get it again. */
bool admission_refusal_stands(const struct pg_service *service);

/* Reads wait while those under way hold their share of the memory. */
bool admission_may_pin(const struct pg_service *service);
void admission_pin(struct pg_service *service, uint64_t bytes);
void admission_unpin(struct pg_service *service, uint64_t bytes);

/* The acting members whose grants have lapsed, in an array for free(). The PG is laggy if any has.
 */
osd_id_list_t admission_lapsed_grants(const struct pg *pg, uint64_t now_ns);

/* A blocked PG is woken by each grant, by the store's relief, and by the OSD's tick. */
void admission_block(struct pg *pg);
void admission_unblock(struct pg *pg);
