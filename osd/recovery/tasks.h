/* Between the files of recovery. */
#pragma once

#include "osd/ops/request.h"
#include "osd/recovery/master.h"
#include "osd/recovery/recovery.h"

static inline pg_header_t recovery_header(const struct pg *pg)
{
	return (pg_header_t){ pg->peering.id, pg->service->map->epoch };
}

/* To the first bytes that sort after the key. */
static inline void cursor_move_past(struct builder *cursor, bytes_t key)
{
	cursor->length = 0;
	builder_append(cursor, key.data, key.length);
	*(uint8_t *)must(builder_extend(cursor, 1)) = '\0';
}

/* recovery.c. Every OSD that may have some version of an object, for free(). */
osd_id_list_t recovery_possible_holders(const struct pg *pg);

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
void object_task_receive_mended(struct pg *pg, incarnation_t from, const pg_mended_t *mended,
				const struct chain *data);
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

/* scrub_task.c */

/* Begins a scrub that is due, or takes its next step if the grant allows. */
void scrub_task_advance(struct pg *pg);
void scrub_task_receive(struct pg *pg, incarnation_t from, const pg_scrubbed_t *answer);
void scrub_task_drop(struct pg *pg);

/* scrub_reader.c: one copy's part in a step. Its answer never comes from inside the call. */

enum {
	MAX_SCRUB_PIECES = 256
};
void scrub_reader_start(struct pg *pg, const pg_scrub_t *request);

/* trim_task.c */

/* Whether the PG is clean, and may have clones to delete. */
bool trim_is_wanted(const struct pg *pg);
/* Whether the PG may have clones to delete, and could start on them now. */
bool trim_is_due(struct pg *pg);
void trim_task_start(struct pg *pg);
