/* Between the files of recovery. */
#pragma once

#include "osd/ops/request.h"
#include "osd/recovery/master.h"
#include "osd/recovery/recovery.h"

static inline pg_header_t recovery_header(const struct pg *pg)
{
	return (pg_header_t){ pg->peering.id, pg->service->map->epoch };
}

/* transfer.c: one chunk of one object. Each ends in a PG_PUSHED to the primary from every target.
 */

/* Sends the chunk at the cursor. If this OSD cannot read that version, it answers in their stead.
 */
void transfer_send(struct pg *pg, const transfer_t *transfer, incarnation_list_t targets);
void transfer_receive(struct pg *pg, const pg_push_t *push, struct chain *data);

/* object_task.c: brings one object up to date on the primary, then on every member. */

/* Its first chunk is charged at once: the caller has asked the master, or a client waits. */
void object_task_start(struct pg *pg, bytes_t key);
void object_task_receive_pushed(struct pg *pg, incarnation_t from, const pg_pushed_t *pushed);
/* Whether the primary is waiting for this chunk from this source. */
bool object_task_expects(struct pg *pg, incarnation_t from, const transfer_t *transfer);
/* Moves on the tasks whose object is stable or wanted now, or whose source is gone or slow. */
void object_tasks_poll(struct pg *pg);
void object_tasks_drop(struct pg *pg);

/* backfill_task.c */

/* Opens the target's next window, if the last one is done and the grant allows. */
void backfill_task_advance(struct pg *pg, struct pg_member *target);
void backfill_task_receive(struct pg *pg, const pg_backfill_t *backfill);
void backfill_task_receive_page(struct pg *pg, incarnation_t from, const pg_backfilled_t *page);

/* removal_task.c */

void removal_task_start(struct pg *pg);

/* trim_task.c */

/* Whether the PG may have clones to delete, and could start on them now. */
bool trim_is_due(struct pg *pg);
void trim_task_start(struct pg *pg);
