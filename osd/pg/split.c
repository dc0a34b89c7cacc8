#include "osd/pg/split.h"

/* More than a PG has in flight. A copy that is further behind or ahead is backfilled. */
#define LEAST_KEPT_ENTRIES 1024

void split_prepare(struct pg_copy *parent, uint32_t parts, struct pg_actions *out)
{
	uint64_t kept = MAX(pg_log_length(&parent->log) / parts, LEAST_KEPT_ENTRIES);

	if (kept < parent->log.head.counter)
		copy_trim(parent, parent->log.head.counter - kept, out);
}

/* A backfill that has not reached the range starts afresh, and one that has passed it just ends. */
static void take_backfill(struct pg_copy *copy, bytes_t cursor, bool complete,
			  struct pg_actions *out)
{
	uint8_t room[MAX_KEY_BYTES + 1];

	if (bytes_compare(cursor, RANGE_START(copy->range)) <= 0)
		cursor = (bytes_t){ 0 };
	else if (bytes_compare(cursor, RANGE_END(copy->range)) > 0)
		cursor = RANGE_END(copy->range);
	copy_note_backfill(copy, bytes_copy(room, cursor), complete, out);
}

void split_off(struct pg_copy *child, const struct pg_copy *parent, uint64_t now_ns,
	       struct pg_actions *out)
{
	dup_list_t dups = dups_beyond_log(&parent->dups);

	/* An answer does not name its object, so every part keeps them all. */
	FOR_EACH(dup, dups)
		dups_adopt(&child->dups, dup, now_ns, out);
	free(dups.items);
	pg_log_restart(&child->log, parent->log.tail);
	while (child->log.head.counter < parent->log.head.counter)
		copy_log_entry(child, pg_log_entry(&parent->log, child->log.head.counter + 1),
			       now_ns, out);
	for (struct missing_item *item = missing_seek(&parent->missing, RANGE_START(child->range));
	     item && copy_owns(child, item->missing.object); item = missing_next(item))
		copy_adopt_missing(child, item->missing, out);

	child->last_epoch_started = parent->last_epoch_started;
	child->history = parent->history;
	child->history.prior_readable_down_osds = (participant_list_t){ 0 };
	FOR_EACH(holder, parent->history.prior_readable_down_osds)
		APPEND(child->history.prior_readable_down_osds, *holder);
	child->prior_readable_until_ub = parent->prior_readable_until_ub;
	child->prior_bound_forgotten = parent->prior_bound_forgotten;
	take_backfill(child, builder_bytes(&parent->last_backfill), parent->complete, out);
}

void split_narrow(struct pg_copy *parent, uint32_t pg_count, struct pg_actions *out)
{
	copy_set_pg_count(parent, pg_count);
	copy_drop_missing_from(parent, RANGE_END(parent->range), out);
	take_backfill(parent, builder_bytes(&parent->last_backfill), parent->complete, out);
}
