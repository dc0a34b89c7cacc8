#include "osd/ops/replication.h"

#include "common/base/log.h"
#include "common/base/object_key.h"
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
	/* While a replica waits for its object, or for an earlier write's: */
	struct store_object *object;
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

/* The interval's first epoch, so that a member whose map is a little behind need not wait. */
static pg_header_t header_of(const struct pg *pg)
{
	return (pg_header_t){ pg->peering.id, pg->peering.intervals.same_interval_since };
}

void replication_receive_committed(struct pg *pg, osd_id_t from, eversion_t version)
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

static void on_durable(struct store_waiter *waiter)
{
	struct pg_write_work *w = container_of(waiter, struct pg_write_work, waiter);
	struct pg *pg = w->work.pg;
	struct pg_service *service = pg->service;

	if (pg_work_is_stale(&w->work)) {
		/* The next peering decides what becomes of it. */
	} else if (peering_leads(&pg->peering)) {
		replication_receive_committed(pg, service->self.osd, w->version);
	} else {
		pg_committed_t committed = { header_of(pg), w->version,
					     pg_service_own_room(service) };

		latency_note(&service->latency, io_now(service->io) - w->applied_ns);
		peers_send(service->peers, pg_primary(pg), LANE_DATA, MSG_PG_COMMITTED, &committed,
			   NULL);
	}
	pg_work_end(&w->work);
}

static void apply(struct pg_write_work *w, const pg_write_t *write, struct store_object *object,
		  const struct chain *data)
{
	struct pg *pg = w->work.pg;
	struct pg_service *service = pg->service;

	if (write->change.mutations.count)
		store_change(service->store, pg->stored, object, &write->change, data,
			     peering_leads(&pg->peering));
	w->applied_ns = io_now(service->io);
	copy_append(&pg->peering.copy, &write->entry, w->applied_ns, &service->actions);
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
	uint64_t keep = pg->peering.clean || log->bytes > share ? options->osd_min_pg_log_entries
								: options->osd_max_pg_log_entries;

	if (pg_log_length(log) < keep + MIN(keep, LEAST_TRIM))
		return 0;
	return MIN(MIN(log->head.counter - keep, log->tail.counter + MOST_TRIM),
		   pg_stable_version(pg).counter);
}

void replication_issue(struct pg *pg, log_entry_t *entry, struct store_object *object,
		       object_change_t *change, const struct chain *data)
{
	struct pg_service *service = pg->service;

	entry->version = (eversion_t){ service->map->epoch, pg->peering.copy.log.head.counter + 1 };
	entry->touched = touched_by(change->mutations);
	change->version = entry->version;

	pg_write_t write = { header_of(pg), *entry, *change, trim_point(pg) };

	for (uint32_t i = 1; i < pg->peering.members.count; i++) {
		struct pg_member *member = &pg->peering.members.items[i];
		bool in_full = backfill_note_write(&member->backfill, entry->object) &&
			       !missing_find(&member->missing, entry->object);

		write.change = in_full ? *change : (object_change_t){ 0 };
		peers_send(service->peers, member->who, LANE_DATA, MSG_PG_WRITE, &write,
			   in_full ? data : NULL);
	}
	write.change = *change;
	apply(begin_write(pg), &write, object, data);
}

static void discard(struct pg_write_work *w)
{
	if (w->object)
		store_release(w->work.pg->service->store, w->object);
	pg_work_end(&w->work);
}

static void apply_at_replica(struct pg_write_work *w, const pg_write_t *write,
			     const struct chain *data)
{
	struct pg *pg = w->work.pg;
	struct store_object *object = w->object;

	if (object && object->error) {
		discard(w);
		pg->service->fail(pg->service, "an object's entry in the index cannot be read");
	} else if (!log_entry_follows(&write->entry, pg->peering.copy.log.head)) {
		log_error("pg " PG_FORMAT ": write " EVERSION_FORMAT " is out of order",
			  PG_ARG(pg->peering.id), EVERSION_ARG(write->entry.version));
		discard(w);
	} else {
		apply(w, write, object, data);
		if (object)
			store_release(pg->service->store, object);
	}
}

static void on_loaded(struct store_waiter *waiter)
{
	struct pg_write_work *w = container_of(waiter, struct pg_write_work, waiter), *next;
	struct pg *pg = w->work.pg;

	w->loading = false;
	if (pg_work_is_stale(&w->work)) {
		discard(w);
		return;
	}
	for (w = TAILQ_FIRST(&pg->unapplied); w && !w->loading; w = next) {
		next = TAILQ_NEXT(w, link);
		TAILQ_REMOVE(&pg->unapplied, w, link);
		apply_at_replica(w, w->write, &w->data);
	}
}

void replication_receive_write(struct pg *pg, const pg_write_t *write, struct chain *data)
{
	if (write->entry.object.length > MAX_KEY_BYTES ||
	    !store_change_is_valid(&write->change, data->length)) {
		log_error("pg " PG_FORMAT ": a write from the primary is malformed",
			  PG_ARG(pg->peering.id));
		return;
	}

	struct pg_write_work *w = begin_write(pg);

	if (write->change.mutations.count) {
		w->waiter.done = on_loaded;
		w->object = store_hold(pg->service->store, write->entry.object, &w->waiter);
		w->loading = !w->object->loaded;
	}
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
}
