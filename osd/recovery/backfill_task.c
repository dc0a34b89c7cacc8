/* Moves a backfill's window on: the target stores its cursor and lists a page, then the primary
 * does. */
#include "common/base/object_key.h"
#include "osd/recovery/tasks.h"

struct page_reader {
	struct pg_work work;
	struct store_query query;
	struct key_range range;
	bytes_t *cursor;
	osd_id_t target;
	pg_backfilled_t *theirs; /* NULL at the target */
};

static void free_reader(struct pg_work *work)
{
	struct page_reader *reader = container_of(work, struct page_reader, work);

	store_query_clear(&reader->query);
	free(reader->cursor);
	free(reader->theirs);
	free(reader);
}

static void on_page(struct store_query *query)
{
	struct page_reader *reader = container_of(query, struct page_reader, query);
	struct pg *pg = reader->work.pg;
	struct backfill_page page = { query->objects, query->more };

	if (query->result) {
		pg->service->fail(pg->service, "the index cannot be read");
	} else if (pg_work_is_stale(&reader->work)) {
		/* The next interval starts from the stored cursor. */
	} else if (!backfill_round_page(&page)) {
		query->max_entries *= 2;
		query->max_bytes = 0;
		if (store_query(pg->service->store, NULL, query))
			on_page(query);
		return;
	} else if (reader->theirs) {
		backfill_compare(
			&peering_member(&pg->peering, reader->target)->backfill, page,
			(struct backfill_page){ reader->theirs->objects, reader->theirs->more });
		pg->recovery.cursor.length = 0;
		pg_wake_recovery(pg, false);
	} else {
		actions_send(&pg->service->actions, pg_primary(pg), MSG_PG_BACKFILLED,
			     &(pg_backfilled_t){ recovery_header(pg), page.objects, page.more });
		pg_flush(pg, NULL);
	}
	pg_work_end(&reader->work);
}

static void read_page(struct pg *pg, bytes_t cursor, osd_id_t target, const pg_backfilled_t *theirs)
{
	struct page_reader *reader = NEW(struct page_reader);

	pg_work_begin(&reader->work, pg, free_reader);
	reader->range = pg->peering.copy.range;
	reader->cursor = must(codec_clone(&bytes_codec, &cursor));
	reader->target = target;
	reader->theirs = theirs ? must(codec_clone(&pg_backfilled_codec, theirs)) : NULL;
	reader->query = (struct store_query){
		.kind = STORE_LIST,
		.start = cursor.length ? *reader->cursor : RANGE_START(reader->range),
		.end = RANGE_END(reader->range),
		.max_entries = (uint32_t)pg->service->options->osd_backfill_scan_max,
		.max_bytes = MIB(4),
		.done = on_page,
	};
	if (store_query(pg->service->store, NULL, &reader->query))
		on_page(&reader->query);
}

/* Whether all that is left of the window is unfound. */
static bool is_window_done(const struct pg *pg, const struct pg_member *target)
{
	const struct backfill *backfill = &target->backfill;
	const struct missing_set *own = &pg->peering.copy.missing;

	if ((backfill->phase != BACKFILL_IDLE && backfill->phase != BACKFILL_COPYING) ||
	    backfill->pending.count > own->unfound_count ||
	    target->committed.counter < backfill->compared_counter)
		return false;
	MISSING_FOREACH(item, &backfill->pending)
	{
		const struct missing_item *ours = missing_find(own, item->missing.object);

		if (!ours || !ours->unfound)
			return false;
	}
	return true;
}

void backfill_task_advance(struct pg *pg, struct pg_member *target)
{
	struct backfill *backfill = &target->backfill;
	pg_backfill_t next = { .header = recovery_header(pg),
			       .cursor = builder_bytes(&backfill->compared_to),
			       .complete = backfill->compared_all };

	if (!is_window_done(pg, target))
		return;

	struct master *master = master_get(pg);
	resources_t listing = { .of[RESOURCE_DISK_OPS] = 1 };

	if (!master_admits(master, &listing))
		return;
	buckets_charge(&master->buckets, &listing, 1);
	MISSING_FOREACH(item, &backfill->pending)
	{
		missing_t unfound =
			missing_find(&pg->peering.copy.missing, item->missing.object)->missing;

		unfound.have = (eversion_t){ 0 };
		missing_need(&target->missing, unfound);
		APPEND(next.unfound, unfound);
	}
	missing_clear(&backfill->pending);
	backfill->phase = next.complete ? BACKFILL_FINISHING : BACKFILL_SCANNING;
	peers_send(pg->service->peers, target->who, LANE_RECOVERY, MSG_PG_BACKFILL, &next, NULL);
	free(next.unfound.items);
}

void backfill_task_receive(struct pg *pg, const pg_backfill_t *backfill)
{
	struct pg_actions *actions = &pg->service->actions;

	if (pg->peering.copy.complete || backfill->cursor.length > MAX_KEY_BYTES + 1)
		return;
	FOR_EACH(unfound, backfill->unfound)
		copy_note_missing(&pg->peering.copy, unfound->object, unfound->need, actions);
	copy_note_backfill(&pg->peering.copy, backfill->cursor, backfill->complete, actions);
	if (backfill->complete)
		actions_send(actions, pg_primary(pg), MSG_PG_BACKFILLED,
			     &(pg_backfilled_t){ .header = recovery_header(pg) });
	pg_flush(pg, NULL);
	if (!backfill->complete)
		read_page(pg, backfill->cursor, NO_OSD, NULL);
}

/* Its size is known only once it has come. */
static void charge_page(struct pg *pg, const pg_backfilled_t *page)
{
	uint64_t bytes = 0;

	FOR_EACH(entry, page->objects)
		bytes += sizeof(*entry) + entry->key.length;
	if (pg->recovery.master)
		buckets_charge(&pg->recovery.master->buckets, &(resources_t){ { 0, bytes, bytes } },
			       1);
}

void backfill_task_receive_page(struct pg *pg, incarnation_t from, const pg_backfilled_t *page)
{
	struct pg_member *target = peering_member(&pg->peering, from.osd);

	if (target && target->backfill.phase == BACKFILL_SCANNING) {
		charge_page(pg, page);
		backfill_start_listing(&target->backfill, &pg->peering.copy.missing,
				       pg->peering.copy.log.head.counter);
		read_page(pg, builder_bytes(&target->backfill.compared_to), from.osd, page);
	} else if (target && target->backfill.phase == BACKFILL_FINISHING) {
		target->backfill.phase = BACKFILL_NOT_NEEDED;
		pg_wake_recovery(pg, false);
	}
}
