#include "osd/pg/copy.h"

#include "common/base/log.h"
#include "common/map/osdmap.h"

/* In order of key, so the info comes before the missing set. */
enum {
	RECORD_INFO = 'i',
	RECORD_MISSING = 'm'
};

void copy_set_pg_count(struct pg_copy *copy, uint32_t pg_count)
{
	copy->pg_count = pg_count;
	copy->range = pg_key_range(copy->id, pg_count);
}

void copy_init(struct pg_copy *copy, pg_id_t id, uint32_t pg_count)
{
	*copy = (struct pg_copy){ .complete = true, .id = id };
	copy_set_pg_count(copy, pg_count);
}

void copy_free(struct pg_copy *copy)
{
	pg_log_restart(&copy->log, (eversion_t){ 0 });
	missing_clear(&copy->missing);
	dups_expire(&copy->dups, UINT64_MAX, NULL);
	builder_free(&copy->last_backfill);
	free(copy->history.prior_readable_down_osds.items);
}

pg_info_t copy_info(const struct pg_copy *copy, uint64_t now_ns)
{
	pg_info_t info = {
		.last_update = copy->log.head,
		.log_tail = copy->log.tail,
		.last_epoch_started = copy->last_epoch_started,
		.complete = copy->complete,
		.last_backfill = builder_bytes(&copy->last_backfill),
		.missing_count = copy->missing.count,
		.pg_count = copy->pg_count,
		.history = copy->history,
	};

	if (copy->prior_readable_until_ub > now_ns)
		info.history.prior_readable_until_ub = copy->prior_readable_until_ub - now_ns;
	return info;
}

void copy_store_info(const struct pg_copy *copy, struct pg_actions *out)
{
	pg_info_t info = copy_info(copy, UINT64_MAX);

	actions_edit_record(out, RECORD_INFO, (bytes_t){ 0 }, &pg_info_codec, &info);
}

static void add_holder(participant_list_t *holders, participant_t holder)
{
	FOR_EACH(known, *holders)
		if (known->who.osd == holder.who.osd && known->who.up_from == holder.who.up_from)
			return;
	APPEND(*holders, holder);
}

void copy_merge_history(struct pg_copy *copy, const pg_history_t *history, uint64_t now_ns)
{
	pg_history_t *own = &copy->history;

	own->last_epoch_started = MAX(own->last_epoch_started, history->last_epoch_started);
	own->last_epoch_clean = MAX(own->last_epoch_clean, history->last_epoch_clean);
	if (!history->prior_readable_until_ub || !history->prior_readable_down_osds.count)
		return;
	copy->prior_readable_until_ub =
		MAX(copy->prior_readable_until_ub, now_ns + history->prior_readable_until_ub);
	FOR_EACH(holder, history->prior_readable_down_osds)
		add_holder(&own->prior_readable_down_osds, *holder);
}

static void set_last_backfill(struct pg_copy *copy, bytes_t cursor, bool complete)
{
	copy->complete = complete;
	copy->last_backfill.length = 0;
	builder_append(&copy->last_backfill, cursor.data, complete ? 0 : cursor.length);
	if (copy->last_backfill.failed)
		out_of_memory();
}

static void load_info(struct pg_copy *copy, const pg_info_t *info)
{
	/* The head is wherever the stored entries end: a write does not store the info. */
	pg_log_restart(&copy->log, info->log_tail);
	set_last_backfill(copy, info->last_backfill, info->complete);
	copy->last_epoch_started = info->last_epoch_started;
	copy_set_pg_count(copy, info->pg_count);
	copy_merge_history(copy, &info->history, 0);
	FOR_EACH(holder, info->history.prior_readable_down_osds)
		add_holder(&copy->history.prior_readable_down_osds, *holder);
	copy->prior_bound_forgotten = true;
}

int copy_load_record(struct pg_copy *copy, bytes_t key, bytes_t value, struct arena *arena,
		     uint64_t now_ns)
{
	int tag = key.length ? key.data[0] : 0;
	pg_info_t info;
	missing_t missing;
	dup_t dup;

	if (tag == RECORD_INFO && !codec_decode(&pg_info_codec, value, arena, &info) &&
	    info.pg_count > copy->id.seed && info.pg_count <= MAX_POOL_PGS)
		load_info(copy, &info);
	else if (tag == RECORD_MISSING && !codec_decode(&missing_codec, value, arena, &missing))
		missing_need(&copy->missing, missing);
	else if (tag == RECORD_DUP && !codec_decode(&dup_codec, value, arena, &dup))
		dups_adopt(&copy->dups, &dup, now_ns, NULL);
	else
		return -EBADMSG;
	return 0;
}

static void remember(struct pg_copy *copy, const log_entry_t *entry, uint64_t now_ns,
		     struct pg_actions *out)
{
	pg_log_append(&copy->log, entry);
	dups_note_entry(&copy->dups, entry, now_ns, out);
}

int copy_load_entry(struct pg_copy *copy, bytes_t encoded, struct arena *arena, uint64_t now_ns,
		    struct pg_actions *out)
{
	log_entry_t entry;

	if (codec_decode(&log_entry_codec, encoded, arena, &entry) ||
	    !log_entry_follows(&entry, copy->log.head))
		return -EBADMSG;
	remember(copy, &entry, now_ns, out);
	return 0;
}

bool copy_owns(const struct pg_copy *copy, bytes_t object)
{
	return pg_seed_of_hash(object_key_hash(object), copy->pg_count) == copy->id.seed;
}

bool copy_covers(const struct pg_copy *copy, bytes_t object)
{
	return copy_owns(copy, object) &&
	       (copy->complete || bytes_compare(object, builder_bytes(&copy->last_backfill)) < 0);
}

static void store_missing(bytes_t object, const struct missing_item *item, struct pg_actions *out)
{
	actions_edit_record(out, RECORD_MISSING, object, &missing_codec,
			    item ? &item->missing : NULL);
}

static void report_divergent(enum divergent_case which)
{
#define X(name, text) text,
	static const char *const names[] = { DIVERGENT_CASES(X) };
#undef X
	log_info("divergent entry: %s", names[which]);
}

/* The entry is in the log, and its change is not in the store. */
static void note_unapplied(struct pg_copy *copy, const log_entry_t *entry, struct pg_actions *out)
{
	if (entry->kind == ENTRY_RESULT || !copy_covers(copy, entry->object))
		return;

	missing_t missing = { entry->object, log_entry_outcome(entry), entry->prior_version };
	struct missing_item *item = missing_need(&copy->missing, missing);

	if (item && item->divergent) {
		item->divergent = false;
		report_divergent(DIVERGENT_SUPERSEDED);
	}
	store_missing(entry->object, item, out);
}

void copy_log_entry(struct pg_copy *copy, const log_entry_t *entry, uint64_t now_ns,
		    struct pg_actions *out)
{
	remember(copy, entry, now_ns, out);
	actions_edit_log(out, EDIT_LOG_APPEND, entry->version.counter, entry);
}

void copy_append(struct pg_copy *copy, const log_entry_t *entry, uint64_t now_ns,
		 struct pg_actions *out)
{
	/* A write proves that every member has stored the activation. */
	if (copy->history.last_epoch_started < copy->last_epoch_started) {
		copy->history.last_epoch_started = copy->last_epoch_started;
		copy_store_info(copy, out);
	}
	copy_log_entry(copy, entry, now_ns, out);
	if (entry->kind == ENTRY_LOST || missing_find(&copy->missing, entry->object))
		note_unapplied(copy, entry, out);
}

void copy_trim(struct pg_copy *copy, uint64_t counter, struct pg_actions *out)
{
	counter = MIN(counter, copy->log.head.counter);
	if (counter <= copy->log.tail.counter)
		return;
	/* Old entries have left the processor's caches. Asked for together, they arrive together.
	 */
	for (uint64_t old = copy->log.tail.counter + 1; old <= counter; old++)
		prefetch(pg_log_entry(&copy->log, old), sizeof(log_entry_t));
	while (copy->log.tail.counter < counter) {
		dups_note_trimmed(&copy->dups, pg_log_entry(&copy->log, copy->log.tail.counter + 1),
				  out);
		pg_log_drop_oldest(&copy->log);
	}
	actions_edit_log(out, EDIT_LOG_TRIM, counter, NULL);
	copy_store_info(copy, out);
}

/* Entries are undone newest first, so an object ends up needing what the oldest one replaced. */
static void undo(struct pg_copy *copy, const log_entry_t *entry, struct pg_actions *out)
{
	dups_note_undone(&copy->dups, entry);
	if (entry->kind == ENTRY_RESULT || !copy_covers(copy, entry->object))
		return;

	bool was_missing = missing_find(&copy->missing, entry->object);
	struct missing_item *item =
		missing_need(&copy->missing,
			     (missing_t){ .object = entry->object, .need = entry->prior_version });

	if (!item)
		report_divergent(DIVERGENT_INTACT);
	else if (!entry->prior_version.counter)
		report_divergent(DIVERGENT_CREATED);
	else
		report_divergent(was_missing && !item->divergent ? DIVERGENT_MISSING
								 : DIVERGENT_OVERWRITTEN);
	if (item)
		item->divergent = true;
	store_missing(entry->object, item, out);
}

bool copy_merge_log(struct pg_copy *copy, const log_segment_t *segment, uint64_t now_ns,
		    struct pg_actions *out)
{
	if (!pg_log_has(&copy->log, segment->base))
		return false;
	if (copy->log.head.counter > segment->base.counter)
		actions_edit_log(out, EDIT_LOG_REWIND, segment->base.counter, NULL);
	while (copy->log.head.counter > segment->base.counter) {
		undo(copy, pg_log_entry(&copy->log, copy->log.head.counter), out);
		pg_log_drop_newest(&copy->log);
	}
	FOR_EACH(entry, segment->entries) {
		copy_log_entry(copy, entry, now_ns, out);
		note_unapplied(copy, entry, out);
	}
	return true;
}

void copy_drop_missing_from(struct pg_copy *copy, bytes_t cursor, struct pg_actions *out)
{
	for (struct missing_item *item = missing_seek(&copy->missing, cursor); item;
	     item = missing_next(item))
		store_missing(item->missing.object, NULL, out);
	missing_remove_from(&copy->missing, cursor);
}

void copy_restart(struct pg_copy *copy, eversion_t tail, struct pg_actions *out)
{
	copy_drop_missing_from(copy, (bytes_t){ 0 }, out);
	dups_expire(&copy->dups, UINT64_MAX, out);
	pg_log_restart(&copy->log, tail);
	actions_edit_log(out, EDIT_LOG_REWIND, 0, NULL);
	copy->last_epoch_started = 0;
	copy_note_backfill(copy, (bytes_t){ 0 }, false, out);
}

void copy_note_chunk(struct pg_copy *copy, bytes_t object, bool finished, struct pg_actions *out)
{
	struct missing_item *item = missing_find(&copy->missing, object);

	if (item && finished) {
		store_missing(object, NULL, out);
		missing_remove(&copy->missing, object);
	} else if (item && item->missing.have.counter) {
		item->missing.have = (eversion_t){ 0 };
		store_missing(object, item, out);
	}
}

void copy_adopt_missing(struct pg_copy *copy, missing_t missing, struct pg_actions *out)
{
	store_missing(missing.object, missing_need(&copy->missing, missing), out);
}

void copy_note_missing(struct pg_copy *copy, bytes_t object, eversion_t version,
		       struct pg_actions *out)
{
	copy_adopt_missing(copy, (missing_t){ .object = object, .need = version }, out);
}

void copy_note_backfill(struct pg_copy *copy, bytes_t cursor, bool complete, struct pg_actions *out)
{
	set_last_backfill(copy, cursor, complete);
	copy_store_info(copy, out);
}
