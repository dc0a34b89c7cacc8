#include "osd/ops/replication.h"

#include "common/base/log.h"
#include "common/base/object_key.h"
#include "osd/ops/integrity.h"
#include "osd/ops/request.h"
#include "osd/pg/delta.h"

/* The log is trimmed in steps, so that neither the records nor any one write take long. */
enum {
	LEAST_TRIM = 32,
	MOST_TRIM = 256
};

/* One write at one member, until it is durable there. */
struct pg_write_work {
	struct pg_work work;
	struct store_waiter waiter;
	eversion_t version;
	uint64_t applied_ns;
	struct credit credit; /* at a replica */
	/* While a replica waits for its objects, or for an earlier write's: */
	struct store_object *held[3]; /* the one that is written, its clone and its source */
	uint32_t held_count;
	pg_write_t *write;
	struct chain data;
	bool loading;
	TAILQ_ENTRY(pg_write_work) link;
};

static void free_write(struct pg_work *work)
{
	struct pg_write_work *w = container_of(work, struct pg_write_work, work);

	chain_clear(&w->data);
	free(w->write);
	free(w);
}

static struct pg_write_work *begin_write(struct pg *pg)
{
	struct pg_write_work *w = must(malloc(sizeof(*w)));

	*w = (struct pg_write_work){ 0 };
	pg_work_begin(&w->work, pg, free_write);
	return w;
}

static void note_committed(struct pg *pg, osd_id_t from, eversion_t version)
{
	struct pg_member *member = peering_member(&pg->peering, from);

	if (!member || version.counter <= member->committed.counter)
		return;
	member->committed = version;
	if (member->backfill.phase == BACKFILL_COPYING &&
	    version.counter == member->backfill.compared_counter)
		pg_wake_recovery(pg, false);
	requests_note_stable(pg);
}

void replication_receive_committed(struct pg_service *service, osd_id_t from,
				   const pg_committed_t *committed)
{
	pg_service_note_room(service, from, committed->room);
	FOR_EACH(commit, committed->commits) {
		struct pg *pg = pg_lookup(service, commit->header.pg);

		if (pg && !pg_is_past(pg, commit->header))
			note_committed(pg, from, commit->version);
	}
}

static void tell_commits(struct io_timer *timer)
{
	struct pg_service *service = container_of(timer, struct pg_service, tell_commits);
	store_room_t room = pg_service_own_room(service);

	FOR_EACH(untold, service->untold) {
		untold->message.room = room;
		peers_send(service->peers, untold->primary, LANE_DATA, MSG_PG_COMMITTED,
			   &untold->message, NULL);
		free(untold->message.commits.items);
	}
	service->untold.count = 0;
}

static pg_committed_t *untold_to(struct pg_service *service, incarnation_t primary)
{
	FOR_EACH(untold, service->untold)
		if (untold->primary.osd == primary.osd &&
		    untold->primary.up_from == primary.up_from)
			return &untold->message;
	APPEND(service->untold, (struct untold_commits){ .primary = primary });
	return &service->untold.items[service->untold.count - 1].message;
}

/* Timers fire before a turn's tasks, so the message shares the turn's one send. */
static void tell_primary(struct pg *pg, eversion_t version)
{
	struct pg_service *service = pg->service;
	pg_committed_t *message = untold_to(service, pg_primary(pg));
	pg_commit_t commit = { pg_interval_header(pg), version };

	APPEND(message->commits, commit);
	if (commit.header.epoch > message->header.epoch)
		message->header = commit.header;
	service->tell_commits.fire = tell_commits;
	if (!service->tell_commits.armed)
		io_timer_start(service->io, &service->tell_commits, 0);
}

static void on_durable(struct store_waiter *waiter)
{
	struct pg_write_work *w = container_of(waiter, struct pg_write_work, waiter);
	struct pg *pg = w->work.pg;
	struct pg_service *service = pg->service;

	if (pg_work_is_stale(&w->work)) {
		/* The next peering decides what becomes of it. */
	} else if (peering_leads(&pg->peering)) {
		note_committed(pg, service->self.osd, w->version);
	} else {
		latency_note(&service->latency, io_now(service->io) - w->applied_ns);
		tell_primary(pg, w->version);
	}
	credit_release(&w->credit);
	pg_work_end(&w->work);
}

static void apply_clone(struct pg *pg, const logged_change_t *clone)
{
	struct pg_service *service = pg->service;

	if (clone->change.mutations.count) {
		struct store_object *object = store_hold(service->store, clone->entry.object, NULL);

		store_change(service->store, pg->stored, object, &clone->change, NULL, false);
		store_release(service->store, object);
	}
	copy_append(&pg->peering.copy, &clone->entry, io_now(service->io), &service->actions);
}

static void note_deferred(struct pg *pg, const log_entry_t *entry)
{
	copy_note_missing(&pg->peering.copy, entry->object, log_entry_outcome(entry),
			  &pg->service->actions);
}

static void apply(struct pg_write_work *w, const pg_write_t *write, struct store_object *object,
		  const struct chain *data)
{
	struct pg *pg = w->work.pg;
	struct pg_service *service = pg->service;

	FOR_EACH(clone, write->clones)
		apply_clone(pg, clone);
	if (write->change.mutations.count)
		store_change(service->store, pg->stored, object, &write->change, data,
			     peering_leads(&pg->peering));
	w->applied_ns = io_now(service->io);
	copy_append(&pg->peering.copy, &write->entry, w->applied_ns, &service->actions);
	if (write->deferred) {
		note_deferred(pg, &write->entry);
		FOR_EACH(clone, write->clones)
			note_deferred(pg, &clone->entry);
	}
	copy_trim(&pg->peering.copy, write->trim_to, &service->actions);
	w->version = write->entry.version;
	w->waiter.done = on_durable;
	pg_flush(pg, &w->waiter);
}

/* A degraded PG keeps what an absent member will need, within its share of the memory. */
static uint64_t trim_point(const struct pg *pg)
{
	const struct options *options = pg->service->options;
	const struct pg_log *log = &pg->peering.copy.log;
	uint64_t share = options->osd_memory_target / 8 / pg->hh.tbl->num_items;
	uint64_t keep = options->osd_min_pg_log_entries;

	if (!pg->peering.clean && log->bytes <= share)
		keep = MAX(keep, options->osd_max_pg_log_entries);
	if (pg_log_length(log) < keep + MIN(keep, LEAST_TRIM))
		return 0;
	return MIN(MIN(log->head.counter - keep, log->tail.counter + MOST_TRIM),
		   pg_stable_version(pg).counter);
}

/* Sends a write without its changes. */
static void send_entries(struct pg *pg, const struct pg_member *member, pg_write_t write)
{
	logged_change_t clone = { 0 };

	write.change = (object_change_t){ 0 };
	if (write.clones.count)
		clone.entry = write.clones.items->entry;
	write.clones.items = &clone;
	peers_send(pg->service->peers, member->who, LANE_DATA, MSG_PG_WRITE, &write, NULL);
}

/* A member that lacks one of the objects that the write involves then lacks all that it changes. */
static void send_joint(struct pg *pg, struct pg_member *member, pg_write_t write,
		       const struct chain *data)
{
	bytes_t keys[2] = { write.entry.object }, source = write.change.source;
	bytes_list_t written = { keys, 1 };

	FOR_EACH(clone, write.clones)
		keys[written.count++] = clone->entry.object;
	write.deferred = source.length && missing_find(&member->missing, source);
	FOR_EACH(key, written)
		write.deferred |= missing_find(&member->missing, *key) != NULL;
	if (backfill_note_joint_write(&member->backfill, written, source) && !write.deferred) {
		peers_send(pg->service->peers, member->who, LANE_DATA, MSG_PG_WRITE, &write, data);
		return;
	}
	FOR_EACH(key, written)
		if (write.deferred && !missing_find(&member->missing, *key))
			missing_need(&member->missing, (missing_t){ .object = *key });
	send_entries(pg, member, write);
	/* There may be more to copy now, where recovery has been already. */
	pg->recovery.cursor.length = 0;
	pg_wake_recovery(pg, false);
}

void replication_issue_joint(struct pg *pg, logged_change_list_t clones, log_entry_t *entry,
			     struct store_object *object, object_change_t *change,
			     const struct chain *data)
{
	struct pg_service *service = pg->service;
	eversion_t version = { service->map->epoch, pg->peering.copy.log.head.counter + 1 };

	FOR_EACH(clone, clones) {
		clone->entry.version = clone->change.version = version;
		version.counter++;
	}
	entry->version = change->version = version;
	if (!change->source.length)
		entry->touched = touched_by(change->mutations);
	if (pg->integrity.record.damaged.count)
		integrity_note_write(pg, entry->object, change->mutations);

	pg_write_t write = {
		pg_interval_header(pg), *entry, *change, trim_point(pg), clones, false
	};

	for (uint32_t i = 1; i < pg->peering.members.count; i++) {
		struct pg_member *member = &pg->peering.members.items[i];

		if (clones.count || change->source.length)
			send_joint(pg, member, write, data);
		else if (backfill_note_write(&member->backfill, entry->object) &&
			 !missing_find(&member->missing, entry->object))
			APPEND(service->recipients, member->who);
		else
			send_entries(pg, member, write);
	}
	peers_send_each(service->peers, service->recipients, LANE_DATA, MSG_PG_WRITE, &write, data);
	service->recipients.count = 0;
	apply(begin_write(pg), &write, object, data);
}

void replication_issue(struct pg *pg, log_entry_t *entry, struct store_object *object,
		       object_change_t *change, const struct chain *data)
{
	replication_issue_joint(pg, (logged_change_list_t){ 0 }, entry, object, change, data);
}

static void release_objects(struct pg_write_work *w)
{
	while (w->held_count)
		store_release(w->work.pg->service->store, w->held[--w->held_count]);
}

static void discard(struct pg_write_work *w)
{
	release_objects(w);
	credit_release(&w->credit);
	pg_work_end(&w->work);
}

static bool follows(const pg_write_t *write, eversion_t previous)
{
	FOR_EACH(clone, write->clones) {
		if (!log_entry_follows(&clone->entry, previous))
			return false;
		previous = clone->entry.version;
	}
	return log_entry_follows(&write->entry, previous);
}

static void apply_at_replica(struct pg_write_work *w, const pg_write_t *write,
			     const struct chain *data)
{
	struct pg *pg = w->work.pg;
	bool unreadable = false;

	for (uint32_t i = 0; i < w->held_count; i++)
		unreadable |= w->held[i]->error != 0;
	if (unreadable) {
		discard(w);
		pg->service->fail(pg->service, "an object's entry in the index cannot be read");
	} else if (!follows(write, pg->peering.copy.log.head)) {
		log_error("pg " PG_FORMAT ": write " EVERSION_FORMAT " is out of order",
			  PG_ARG(pg->peering.id), EVERSION_ARG(write->entry.version));
		discard(w);
	} else {
		apply(w, write, w->held[0], data);
		release_objects(w);
	}
}

/* Holds what the write needs, one after another, until one has to be loaded. */
static void hold_objects(struct pg_write_work *w, const pg_write_t *write)
{
	bytes_t keys[ARRAY_SIZE(w->held)] = { write->entry.object };
	uint32_t count = 1;

	FOR_EACH(clone, write->clones)
		keys[count++] = clone->entry.object;
	if (write->change.source.length)
		keys[count++] = write->change.source;
	w->loading = false;
	while (write->change.mutations.count && w->held_count < count && !w->loading) {
		struct store_object *object =
			store_hold(w->work.pg->service->store, keys[w->held_count], &w->waiter);

		w->held[w->held_count++] = object;
		w->loading = !object->loaded;
	}
}

static void on_loaded(struct store_waiter *waiter)
{
	struct pg_write_work *w = container_of(waiter, struct pg_write_work, waiter), *next;
	struct pg *pg = w->work.pg;

	if (pg_work_is_stale(&w->work)) {
		discard(w);
		return;
	}
	hold_objects(w, w->write);
	for (w = TAILQ_FIRST(&pg->unapplied); w && !w->loading; w = next) {
		next = TAILQ_NEXT(w, link);
		TAILQ_REMOVE(&pg->unapplied, w, link);
		apply_at_replica(w, w->write, &w->data);
		pg_call_waiter(&pg->applied_waiter, pg->peering.copy.log.head.counter);
	}
}

static bool is_valid_clone(const logged_change_t *clone, const pg_write_t *write)
{
	bytes_t head = write->entry.object, key = clone->entry.object;

	return object_keys_are_kin(key, head) && !bytes_equal(key, head) &&
	       store_change_is_valid(&clone->change, 0) &&
	       (!clone->change.mutations.count ||
		(write->change.mutations.count && bytes_equal(clone->change.source, head)));
}

static bool is_valid(const pg_write_t *write, size_t data_length)
{
	bytes_t key = write->entry.object, source = write->change.source;

	return store_key_is_valid(key) && store_change_is_valid(&write->change, data_length) &&
	       !(source.length && bytes_equal(source, key)) && write->clones.count <= 1 &&
	       (!write->clones.count || is_valid_clone(write->clones.items, write));
}

void replication_receive_write(struct pg *pg, struct message *message)
{
	const pg_write_t *write = message->body;
	struct chain *data = &message->data;

	if (!is_valid(write, data->length)) {
		log_error("pg " PG_FORMAT ": a write from the primary is malformed",
			  PG_ARG(pg->peering.id));
		return;
	}

	struct pg_write_work *w = begin_write(pg);

	w->credit = credit_move(&message->credit);
	w->waiter.done = on_loaded;
	hold_objects(w, write);
	if (!w->loading && TAILQ_EMPTY(&pg->unapplied)) {
		apply_at_replica(w, write, data);
		return;
	}
	w->write = must(codec_clone(&pg_write_codec, write));
	w->data = *data;
	*data = (struct chain){ 0 };
	TAILQ_INSERT_TAIL(&pg->unapplied, w, link);
}

void replication_drop_all(struct pg *pg)
{
	struct pg_write_work *w, *next;

	TAILQ_FOREACH_SAFE(w, &pg->unapplied, link, next)
		if (!w->loading)
			discard(w);
	TAILQ_INIT(&pg->unapplied);
	pg_call_waiter(&pg->applied_waiter, UINT64_MAX);
}
