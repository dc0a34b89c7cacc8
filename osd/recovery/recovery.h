/*
 * An OSD's background work: recovery, backfill, repair, scrub, trimming and the removal of strays.
 * Each is a task that keeps its place in a cursor. This starts them, as far as the PG's containers
 * allow.
 */
#pragma once

#include "osd/ops/pg.h"

void recovery_init(struct pg_service *service);
/* After the io has halted. */
void recovery_destroy(struct pg_service *service);
void recovery_tick(struct pg_service *service);
/* The session with the monitors or this OSD's incarnation is new, so the manager knows nothing. */
void recovery_note_manager(struct pg_service *service);
void recovery_repeat_report(struct pg_service *service);
void recovery_take_grants(struct pg_service *service, const node_grants_t *grants);

/* Runs as the service's `recover` task. */
void recovery_run(struct pg_service *service);

/* Peering has restarted. What was copied and stored stays, so the next interval goes on from there.
 */
void recovery_drop_all(struct pg *pg);
/* A new map within the interval: sources may have gone or come. */
void recovery_follow_map(struct pg *pg);
/* Another OSD may have what was unfound. */
void recovery_note_source(struct pg *pg);
/* Each second. Looks again at a PG that was waiting for room, or for a scrub's time. */
void recovery_retry(struct pg *pg);

/* Takes a message of the recovery lane, and its data. `pg` is NULL if this OSD has no copy. */
void recovery_receive(struct pg_service *service, struct pg *pg, incarnation_t from,
		      struct message *message);
