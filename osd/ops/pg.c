#include "osd/ops/pg.h"

#include "common/base/object_key.h"
#include "common/map/fullness.h"
#include "osd/ops/integrity.h"

void pg_service_init(struct pg_service *service)
{
	TAILQ_INIT(&service->blocked);
	TAILQ_INIT(&service->recovering);
}

static void pg_free(struct pg *pg)
{
	peering_free(&pg->peering);
	builder_free(&pg->recovery.cursor);
	builder_free(&pg->trim.cursor);
	builder_free(&pg->trim.early.cursor);
	integrity_free(pg);
	free(pg);
}

void pg_work_begin(struct pg_work *work, struct pg *pg, void (*free)(struct pg_work *work))
{
	*work = (struct pg_work){ .pg = pg, .generation = pg->generation, .free = free };
	LIST_INSERT_HEAD(&pg->service->works, work, link);
	pg->works++;
}

void pg_work_end(struct pg_work *work)
{
	struct pg *pg = work->pg;

	LIST_REMOVE(work, link);
	work->free(work);
	if (!--pg->works && !pg->stored)
		pg_free(pg);
}

void pg_service_destroy(struct pg_service *service)
{
	struct pg_work *work, *next_work;
	struct pg *pg = service->pgs, *next;

	LIST_FOREACH_SAFE(work, &service->works, link, next_work)
		pg_work_end(work);
	HASH_CLEAR(hh, service->pgs);
	for (; pg; pg = next) {
		next = pg->hh.next;
		pg_free(pg);
	}
	actions_free(&service->actions);
	slow_requests_free(&service->slow);
	leases_free(&service->leases);
	free(service->room.items);
	free(service->recipients.items);
	FOR_EACH(untold, service->untold)
		free(untold->message.commits.items);
	free(service->untold.items);
}

struct pg *pg_add(struct pg_service *service, pg_id_t id, uint32_t pg_count,
		  struct store_pg *stored)
{
	struct pg *pg = NEW(struct pg);

	peering_init(&pg->peering, id, pg_count);
	pg->peering.far_behind = service->options->osd_async_recovery_min_cost;
	pg->service = service;
	pg->stored = stored;
	TAILQ_INIT(&pg->waiting);
	TAILQ_INIT(&pg->unstable);
	TAILQ_INIT(&pg->unapplied);
	TAILQ_INIT(&pg->integrity.suspects);
	HASH_ADD(hh, service->pgs, peering.id, sizeof(id), pg);
	must(pg->hh.tbl);
	return pg;
}

struct pg *pg_create(struct pg_service *service, pg_id_t id, uint32_t pg_count)
{
	struct pg *pg = pg_add(service, id, pg_count, store_pg_create(service->store, id));

	copy_store_info(&pg->peering.copy, &service->actions);
	pg_flush(pg, NULL);
	return pg;
}

struct pg *pg_lookup(const struct pg_service *service, pg_id_t id)
{
	struct pg *pg;

	HASH_FIND(hh, service->pgs, &id, sizeof(id), pg);
	return pg;
}

void pg_remove(struct pg *pg)
{
	struct pg_service *service = pg->service;

	INVARIANT(pg->works && !pg->blocked);
	if (pg->recovery.queued)
		TAILQ_REMOVE(&service->recovering, pg, recovery.link);
	store_pg_remove(service->store, pg->stored);
	store_commit(service->store, NULL);
	HASH_DEL(service->pgs, pg);
	pg->stored = NULL;
	pg->generation++;
}

enum {
	RECORD_TRIM = 't'
};

#define TRIM_RECORD_FIELDS(F, T) \
	F(T, uint64, done)       \
	F(T, uint64, begun)      \
	F(T, bytes, cursor)
CODEC_STRUCT(trim_record, TRIM_RECORD_FIELDS);

void pg_stage_trim(struct pg *pg)
{
	trim_record_t record = { pg->trim.done, pg->trim.begun, builder_bytes(&pg->trim.cursor) };

	actions_edit_record(&pg->service->actions, RECORD_TRIM, (bytes_t){ 0 }, &trim_record_codec,
			    &record);
}

static int load_trim(struct pg_trim *trim, bytes_t value, struct arena *arena)
{
	trim_record_t record;

	if (codec_decode(&trim_record_codec, value, arena, &record))
		return -EBADMSG;
	trim->done = record.done;
	trim->begun = record.begun;
	builder_append(&trim->cursor, record.cursor.data, record.cursor.length);
	return trim->cursor.failed ? -ENOMEM : 0;
}

struct loader {
	struct pg_service *service;
	struct arena *arena;
	struct pg *pg;
	struct {
		struct pg_actions
			*items; /* for each PG: the kept answers that its log has outdated */
		uint32_t count;
	} cleanups;
};

static int load_pg(void *context, pg_id_t id, struct store_pg *stored)
{
	struct loader *loader = context;

	loader->pg = pg_add(loader->service, id, id.seed + 1, stored);
	APPEND(loader->cleanups, (struct pg_actions){ 0 });
	return 0;
}

static int load_record(void *context, bytes_t key, bytes_t value)
{
	struct loader *loader = context;

	arena_clear(loader->arena);
	if (key.length && key.data[0] == RECORD_TRIM)
		return load_trim(&loader->pg->trim, value, loader->arena);
	if (key.length && key.data[0] == RECORD_INTEGRITY)
		return integrity_load(loader->pg, value, loader->arena);
	return copy_load_record(&loader->pg->peering.copy, key, value, loader->arena,
				io_now(loader->service->io));
}

static int load_entry(void *context, bytes_t entry)
{
	struct loader *loader = context;

	arena_clear(loader->arena);
	return copy_load_entry(&loader->pg->peering.copy, entry, loader->arena,
			       io_now(loader->service->io),
			       &loader->cleanups.items[loader->cleanups.count - 1]);
}

void pg_apply_edits(struct pg *pg, struct pg_actions *actions)
{
	struct store *store = pg->service->store;
	const uint8_t *at = actions->bytes.data;

	FOR_EACH(edit, actions->edits) {
		bytes_t key = bytes_of(at, edit->key_length);
		bytes_t value = bytes_of(key.length ? at + key.length : at, edit->value_length);

		if (key.length + value.length)
			at += key.length + value.length;
		switch (edit->kind) {
		case EDIT_LOG_APPEND:
			store_log_append(store, pg->stored, edit->counter, value);
			break;
		case EDIT_LOG_TRIM:
			store_log_trim(store, pg->stored, edit->counter);
			break;
		case EDIT_LOG_REWIND:
			store_log_rewind(store, pg->stored, edit->counter);
			break;
		case EDIT_RECORD_PUT:
			store_record_put(store, pg->stored, key, value);
			break;
		case EDIT_RECORD_REMOVE:
			store_record_remove(store, pg->stored, key);
			break;
		}
	}
	actions->edits.count = 0;
	actions->bytes.length = 0;
}

int pg_load_all(struct pg_service *service, struct error *error)
{
	struct loader loader = { .service = service, .arena = must(arena_new()) };
	struct store_pg_visitor visitor = { &loader, load_pg, load_record, load_entry };
	int err = store_load_pgs(service->store, &visitor, error);
	struct pg *pg = service->pgs;

	if (err == -EBADMSG && loader.pg)
		error_set(error, err, "%s: the stored log or state of pg " PG_FORMAT " is damaged",
			  service->options->osd_data, PG_ARG(loader.pg->peering.id));
	FOR_EACH(cleanup, loader.cleanups) {
		if (!err) {
			pg_apply_edits(pg, cleanup);
			store_commit(service->store, NULL);
		}
		actions_free(cleanup);
		pg = pg->hh.next;
	}
	free(loader.cleanups.items);
	arena_free(loader.arena);
	return err;
}

struct peering_step pg_step(struct pg_service *service)
{
	return (struct peering_step){ service->map, service->self, io_now(service->io),
				      &service->leases, &service->actions };
}

struct outbox {
	struct pg_work work;
	struct store_waiter durable;
	struct pg_sends sends;
};

static void free_outbox(struct pg_work *work)
{
	struct outbox *outbox = container_of(work, struct outbox, work);

	pg_sends_free(&outbox->sends);
	free(outbox);
}

static void empty_outbox(struct store_waiter *durable)
{
	struct outbox *outbox = container_of(durable, struct outbox, durable);
	struct pg_service *service = outbox->work.pg->service;

	FOR_EACH(send, outbox->sends) {
		enum lane lane = send->type >= MSG_PG_PULL ? LANE_RECOVERY : LANE_DATA;

		if (pg_work_is_stale(&outbox->work))
			break;
		if (send->to.osd == service->self.osd)
			service->deliver(
				service, service->self,
				&(struct message){ .type = send->type, .body = send->body });
		else
			peers_send(service->peers, send->to, lane, send->type, send->body, NULL);
	}
	pg_work_end(&outbox->work);
}

void pg_flush(struct pg *pg, struct store_waiter *durable)
{
	struct pg_actions *actions = &pg->service->actions;

	if (actions->edits.count || durable) {
		pg_apply_edits(pg, actions);
		store_commit(pg->service->store, durable);
	}
	if (!actions->sends.count)
		return;

	struct outbox *outbox = NEW(struct outbox);

	pg_work_begin(&outbox->work, pg, free_outbox);
	outbox->sends = actions->sends;
	actions->sends = (struct pg_sends){ 0 };
	outbox->durable.done = empty_outbox;
	store_commit(pg->service->store, &outbox->durable);
}

bool pg_has_key(const struct pg *pg, bytes_t key)
{
	struct object_name name;

	return !object_key_parse(key, &name) && name.pool == pg->peering.id.pool &&
	       copy_owns(&pg->peering.copy, key);
}

incarnation_t pg_primary(const struct pg *pg)
{
	const osd_info_t *primary =
		osdmap_osd(pg->service->map, osd_set_primary(&pg_mapping_of(pg)->acting));

	return primary ? (incarnation_t){ primary->osd, primary->up_from }
		       : (incarnation_t){ NO_OSD, 0 };
}

eversion_t pg_stable_version(const struct pg *pg)
{
	eversion_t stable = pg->peering.copy.log.head;

	FOR_EACH(member, pg->peering.members)
		if (member->committed.counter < stable.counter)
			stable = member->committed;
	return stable;
}

void pg_wake_recovery(struct pg *pg, bool urgent)
{
	struct pg_service *service = pg->service;
	struct pg_recovery *recovery = &pg->recovery;

	io_defer(service->io, &service->recover);
	if (recovery->queued && !urgent)
		return;
	if (recovery->queued)
		TAILQ_REMOVE(&service->recovering, pg, recovery.link);
	if (urgent)
		TAILQ_INSERT_HEAD(&service->recovering, pg, recovery.link);
	else
		TAILQ_INSERT_TAIL(&service->recovering, pg, recovery.link);
	recovery->queued = true;
	recovery->urgent |= urgent;
}

/* The rest is for deletes, peering, and small writes that go by an old figure. */
store_room_t pg_service_own_room(const struct pg_service *service)
{
	enum {
		LAST_PERCENT = 98
	};
	struct store_status status;

	store_status(service->store, &status);

	uint64_t used = status.used_bytes + status.index_bytes, total = status.total_bytes;

	if (!bytes_until(FULL_PERCENT, used, total))
		return (store_room_t){ 0 };
	return (store_room_t){ bytes_until(LAST_PERCENT, used, total), status.index_room_bytes,
			       bytes_until(BACKFILLFULL_PERCENT, used, total) };
}

static const store_room_t unknown_room = { UINT64_MAX, UINT64_MAX, UINT64_MAX };

store_room_t pg_service_room(const struct pg_service *service, osd_id_t osd)
{
	if (osd == service->self.osd)
		return pg_service_own_room(service);
	return (uint32_t)osd < service->room.count ? service->room.items[osd] : unknown_room;
}

void pg_service_note_room(struct pg_service *service, osd_id_t osd, store_room_t room)
{
	while (service->room.count <= (uint32_t)osd)
		APPEND(service->room, unknown_room);
	service->room.items[osd] = room;
}

void pg_service_use_room(struct pg_service *service, osd_id_t osd, uint64_t bytes)
{
	store_room_t room = pg_service_room(service, osd);

	room.backfill_bytes -= MIN(room.backfill_bytes, bytes);
	pg_service_note_room(service, osd, room);
}

void pg_service_survey(struct pg_service *service)
{
	struct store_status own;
	uint32_t sharers = 1;

	if (!service->map)
		return;
	store_status(service->store, &own);
	service->up_osds = 0;
	FOR_EACH(info, service->map->osds) {
		service->up_osds += info->up;
		sharers += info->up && info->osd != service->self.osd &&
			   info->lock.device == own.lock.device &&
			   memcmp(&info->lock.boot_id, &own.lock.boot_id, sizeof(guid_t)) == 0;
	}
	store_survey(service->store, sharers);
}
