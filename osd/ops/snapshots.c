#include "osd/ops/snapshots.h"

#include "osd/ops/replication.h"
#include "osd/ops/watchers.h"

/* A head without one has a `since` of 0. */
#define LINEAGE_FIELDS(F, T)                                                     \
	F(T, uint64, since)	 /* no snapshot up to this one shows the head */ \
	F(T, uint64_list, snaps) /* those that show the clone */                 \
	F(T, uint64, version)	 /* the head's, when the clone was made */
CODEC_STRUCT(lineage, LINEAGE_FIELDS);

#define LINEAGE_XATTR bytes_of("\0s", 2)

struct snap_view {
	struct request *request;
	struct arena *arena;
	int error;

	/* The head's clones, from some snapshot on. None is added while the request is first. */
	struct store_query listing;
	bool listed;

	struct object *awaited;	    /* a clone that has to be recovered first */
	struct object *source;	    /* the clone that the snapshot may show */
	struct object *clone;	    /* the one that the write may make */
	struct store_object *shown; /* at the snapshot; NULL if that was removed */
	uint64_t shown_version;
	uint64_t since, seq; /* of the head before the write, and after it */
};

static const pool_snaps_t *snaps_of(const struct pg *pg)
{
	return &osdmap_pool(pg->service->map, pg->peering.id.pool)->snaps;
}

int snapshots_check(const struct pg *pg, const osd_op_t *op, bool writes)
{
	if (!op->snap.read_at && !op->snap.seq && !op->snap.snaps.count)
		return 0;
	if (!snap_context_is_valid(&op->snap) || op->snap.snaps.count > MAX_POOL_SNAPS)
		return -EINVAL;
	if (writes && op->snap.read_at)
		return -EROFS;
	return writes && op->snap.seq > snaps_of(pg)->seq ? -EINVAL : 0;
}

/* Lineage */

/* Only the empty name sorts before those that clients cannot use, and there are few of them. */
static const pair_t *find_lineage(pair_list_t xattrs)
{
	FOR_EACH(xattr, xattrs) {
		int order = bytes_compare(xattr->key, LINEAGE_XATTR);

		if (order >= 0)
			return order ? NULL : xattr;
	}
	return NULL;
}

static int read_lineage(const struct store_object *object, struct arena *arena, lineage_t *lineage)
{
	const pair_t *xattr = find_lineage(object->xattrs);

	*lineage = (lineage_t){ 0 };
	if (object->error)
		return object->error;
	return xattr && codec_decode(&lineage_codec, xattr->value, arena, lineage) ? -EIO : 0;
}

static mutation_t change_xattr(struct arena *arena, enum mutation_kind kind, bytes_t name,
			       bytes_t value)
{
	pair_t *xattr = must(arena_alloc(arena, sizeof(*xattr) + value.length));

	*xattr = (pair_t){ name, bytes_copy(xattr + 1, value) };
	return (mutation_t){ .kind = kind, .pairs = { xattr, 1 } };
}

static mutation_t set_lineage(struct arena *arena, lineage_t lineage)
{
	struct builder encoded = { 0 };

	if (codec_encode(&lineage_codec, &lineage, &encoded))
		out_of_memory();

	mutation_t mutation =
		change_xattr(arena, MUTATION_SET_XATTRS, LINEAGE_XATTR, builder_bytes(&encoded));

	builder_free(&encoded);
	return mutation;
}

bool snapshots_are_gone(const struct pg *pg, const struct store_object *clone)
{
	struct arena *arena = must(arena_new());
	lineage_t lineage;
	bool gone = !read_lineage(clone, arena, &lineage);

	for (uint32_t i = 0; gone && i < lineage.snaps.count; i++)
		gone = !snaps_find(snaps_of(pg), lineage.snaps.items[i]);
	arena_free(arena);
	return gone;
}

/* The clones that a request uses */

static void give_back(struct object **slot)
{
	struct object *clone = *slot;

	if (!clone)
		return;
	*slot = NULL;
	clone->borrowers--;
	object_put(clone);
}

/* Returns whether the clone is fit to use. A write needs every acting copy, and unclaimed. */
static bool borrow(struct snap_view *view, struct object **slot, uint64_t snap)
{
	struct request *request = view->request;
	struct pg *pg = request->work.pg;
	bool writes = request->kind == REQUEST_WRITE;
	uint8_t room[MAX_KEY_BYTES];
	struct object *clone = object_get(pg, object_key_at(request->object->key, snap, room));

	clone->head = request->object;
	clone->borrowers++;
	give_back(slot);
	*slot = clone;

	bool lacking = writes ? peering_is_degraded(&pg->peering, clone->key)
			      : missing_find(&pg->peering.copy.missing, clone->key) != NULL;

	object_hurry(clone, lacking, writes);
	return !lacking && clone->stored->loaded && !(writes && clone->claim);
}

/* Whether the set has none of the head's clones from `snap` on. If it has, one is recovered. */
static bool lacks_no_clone(struct snap_view *view, const struct missing_set *missing, uint64_t snap)
{
	bytes_t head = view->request->object->key;
	uint8_t room[MAX_KEY_BYTES];
	const struct missing_item *item = missing_seek(missing, object_key_at(head, snap, room));

	if (!item || !object_keys_are_kin(item->missing.object, head))
		return true;
	borrow(view, &view->awaited, object_key_snap(item->missing.object));
	return false;
}

static void on_listed(struct store_query *listing)
{
	struct request *request = container_of(listing, struct snap_view, listing)->request;
	struct pg *pg = request->work.pg;

	/* A claim on a clone may have waited for this. */
	if (!LIST_EMPTY(&pg->recovery.tasks))
		pg_wake_recovery(pg, true);
	request_resume(request);
}

/* Returns whether `listing` has them. A read needs only the first. */
static bool list_clones(struct snap_view *view, uint64_t from)
{
	struct request *request = view->request;
	struct pg *pg = request->work.pg;
	bytes_t head = request->object->key;
	uint8_t room[MAX_KEY_BYTES];

	if (!view->listed) {
		if (!lacks_no_clone(view, &pg->peering.copy.missing, from))
			return false;
		view->listed = true;
		view->listing = (struct store_query){
			.kind = STORE_LIST,
			.start = bytes_copy(must(arena_alloc(view->arena, head.length)),
					    object_key_at(head, from, room)),
			.end = head,
			.max_entries = request->kind == REQUEST_READ,
			.keys_only = true,
			.urgent = true,
			.done = on_listed,
		};
		if (!store_query(pg->service->store, NULL, &view->listing)) {
			request->queries++;
			return false;
		}
	}
	if (view->listing.result)
		view->error = view->listing.result;
	return true;
}

/* Admission */

static bool find_in_clone(struct snap_view *view, uint64_t snap, uint64_t id)
{
	lineage_t lineage;

	if (!borrow(view, &view->source, id))
		return false;
	view->error = read_lineage(view->source->stored, view->arena, &lineage);
	view->shown_version = lineage.version;
	FOR_EACH(covered, lineage.snaps)
		if (*covered == snap)
			view->shown = view->source->stored;
	return true;
}

/* Sets `shown`. Clones cover ranges of snapshots that do not overlap, each up to its own id. */
static bool find_shown(struct snap_view *view, uint64_t snap, uint64_t list_from)
{
	static const struct store_object absent = { .loaded = true };
	struct store_object *head = view->request->object->stored;

	if (head->exists && snap > view->since) {
		view->shown = head;
		return true;
	}
	view->shown = (struct store_object *)&absent;
	/* Most often it is the newest, whose id the head knows unless that has moved on since. */
	if (!view->listed && snap <= view->since) {
		if (!find_in_clone(view, snap, view->since))
			return false;
		if (view->shown != &absent)
			return true;
		view->error = 0;
		give_back(&view->source);
	}
	if (!list_clones(view, list_from))
		return false;
	FOR_EACH(listed, view->listing.objects)
		if (object_key_snap(listed->key) >= snap)
			return find_in_clone(view, snap, object_key_snap(listed->key));
	return true;
}

static bool admit_read(struct snap_view *view)
{
	const pool_snaps_t *snaps = snaps_of(view->request->work.pg);
	uint64_t snap = view->request->op->snap.read_at;

	if (!snap) {
		view->shown = view->request->object->stored;
		return true;
	}
	return (snap <= snaps->seq && !snaps_find(snaps, snap)) || find_shown(view, snap, snap);
}

/* The live snapshots that show the head now, and must not show the write. */
static uint64_list_t snaps_to_keep(const struct snap_view *view)
{
	const pool_snaps_t *snaps = snaps_of(view->request->work.pg);
	uint64_list_t kept = { 0 };

	if (!view->request->object->stored->exists || view->seq <= view->since)
		return kept;
	if (snaps->mode == SNAPS_POOL) {
		FOR_EACH(snapshot, snaps->live)
			if (snapshot->id > view->since && snapshot->id <= view->seq)
				APPEND(kept, snapshot->id);
	} else {
		FOR_EACH(id, view->request->op->snap.snaps)
			if (*id > view->since && snaps_find(snaps, *id))
				APPEND(kept, *id);
	}
	return kept;
}

/* The answer to a resend says that every copy has the write, and so the clone that it made. */
static bool admit_resend(struct snap_view *view)
{
	struct peering *p = &view->request->work.pg->peering;

	FOR_EACH(member, p->members)
		if (osd_set_has(&p->intervals.mapping.acting, member->who.osd) &&
		    !lacks_no_clone(view, peering_missing_of(p, member), 0))
			return false;
	return true;
}

static bool admit_write(struct snap_view *view)
{
	struct request *request = view->request;
	const pool_snaps_t *snaps = snaps_of(request->work.pg);
	const op_step_t *step = request->op->steps.items;
	uint64_t seq = snaps->mode == SNAPS_POOL ? snaps->seq : request->op->snap.seq;

	view->seq = MAX(seq, view->since);
	if (step->code == STEP_ROLLBACK && snaps_find(snaps, step->offset) &&
	    !find_shown(view, step->offset, MIN(step->offset, seq + 1)))
		return false;
	/* A writer that is behind must not start a head under a clone of the last one. */
	if (!request->object->stored->exists && seq < snaps->seq) {
		if (!list_clones(view, seq + 1))
			return false;
		FOR_EACH(listed, view->listing.objects)
			view->seq = MAX(view->seq, object_key_snap(listed->key));
	}

	uint64_list_t kept = snaps_to_keep(view);

	free(kept.items);
	if (!kept.count)
		give_back(&view->clone);
	else if (!borrow(view, &view->clone, view->seq))
		return false;
	else if (view->clone->stored->error)
		view->error = view->clone->stored->error;
	return true;
}

bool snapshots_admit(struct request *request)
{
	struct pg *pg = request->work.pg;
	struct snap_view *view = request->snaps;
	request_id_t id = { request->client->instance, request->op->tid };
	const dup_t *answer;
	lineage_t lineage;

	/* Watches belong to the head, and are no part of what a snapshot shows. */
	if (!snaps_of(pg)->seq ||
	    (request->op->steps.count && step_concerns_watches(request->op->steps.items->code)))
		return true;
	if (!view) {
		view = request->snaps = NEW(struct snap_view);
		view->request = request;
		view->arena = must(arena_new());
	}
	give_back(&view->awaited);
	view->shown = NULL;
	view->error = read_lineage(request->object->stored, view->arena, &lineage);
	view->since = lineage.since;
	if (view->error)
		return true;
	if (request->kind != REQUEST_WRITE)
		return admit_read(view);
	if (dups_check(&pg->peering.copy.dups, id, request->op->oldest_tid, false, &answer) ==
	    DUP_ANSWERED)
		return admit_resend(view);
	return admit_write(view);
}

/* Execution */

void snapshots_show(struct request *request)
{
	struct snap_view *view = request->snaps;
	struct store_object *before = &request->execution.before;

	if (request->kind == REQUEST_WRITE) {
		request->execution.restored = view->shown;
	} else if (view->shown != request->object->stored) {
		*before = view->shown ? *view->shown : (struct store_object){ 0 };
		before->version.counter = view->shown_version;
	}
	if (view->error)
		*before = (struct store_object){ .error = view->error };
}

struct store_object *snapshots_subject(const struct request *request)
{
	return request->kind == REQUEST_WRITE ? request->object->stored : request->snaps->shown;
}

bool snapshots_add_clone(const struct request *request)
{
	op_step_list_t steps = request->op->steps;

	/* The clone of an object that is removed only takes its place. */
	return request->snaps->clone && steps.items[steps.count - 1].code != STEP_REMOVE;
}

void snapshots_add_growth(const struct request *request, store_room_t *growth)
{
	const struct store *store = request->work.pg->service->store;
	const struct snap_view *view = request->snaps;
	op_step_list_t steps = request->op->steps;
	uint64_t copied = view->shown ? store_copy_growth(store, view->shown) : 0;

	if (snapshots_add_clone(request))
		copied += store_copy_growth(store, request->object->stored);
	growth->index_bytes += copied;
	growth->bytes += copied ? BLOCK_BYTES : 0;
	/* A block that is cut in part is written anew, while a clone may keep the old one. */
	FOR_EACH(step, steps)
		if ((step->code == STEP_ZERO || step->code == STEP_TRUNCATE) &&
		    (step->offset | step->length) % BLOCK_BYTES)
			growth->bytes += step->code == STEP_ZERO ? 2 * BLOCK_BYTES : BLOCK_BYTES;
}

/* The map may have moved on since the admission, and trimming with it, so it is asked again. */
static bool make_clone(struct snap_view *view, logged_change_t *clone, mutation_t mutations[2])
{
	const struct store_object *head = view->request->object->stored;

	/* It exists only if an operator has reverted a lost head to before it. */
	if (!view->clone || view->clone->stored->exists)
		return false;

	uint64_list_t kept = snaps_to_keep(view);

	mutations[0] =
		set_lineage(view->arena, (lineage_t){ .snaps = kept,
						      .version = watchers_visible_version(head) });
	mutations[1] = change_xattr(view->arena, MUTATION_REMOVE_XATTRS, watchers_record_name(),
				    (bytes_t){ 0 });
	*clone = (logged_change_t){
		.entry = { .kind = ENTRY_MODIFY, .object = view->clone->key },
		.change = { .mtime_ns = head->mtime_ns,
			    .mutations = { mutations, 2 },
			    .source = head->key },
	};
	free(kept.items);
	return kept.count;
}

static bool replaces_lineage(const object_change_t *change)
{
	FOR_EACH(mutation, change->mutations)
		if (mutation->kind == MUTATION_REMOVE)
			return true;
	return change->source.length;
}

void snapshots_issue(struct request *request, log_entry_t *entry, object_change_t *change)
{
	struct snap_view *view = request->snaps;
	struct execution *execution = &request->execution;
	logged_change_t clone;
	mutation_t marking[2];
	logged_change_list_t clones = { &clone, change->mutations.count &&
							make_clone(view, &clone, marking) };

	if (entry->kind == ENTRY_MODIFY) {
		bytes_t watchers = watchers_record(request->object->stored->xattrs);

		if (view->shown && view->shown != request->object->stored)
			change->source = view->shown->key;
		if (change->source.length && watchers.length)
			APPEND(execution->mutations,
			       change_xattr(view->arena, MUTATION_SET_XATTRS,
					    watchers_record_name(), watchers));
		if (view->seq != view->since || replaces_lineage(change))
			APPEND(execution->mutations,
			       set_lineage(view->arena, (lineage_t){ .since = view->seq }));
		change->mutations = execution->mutations;
	}
	replication_issue_joint(request->work.pg, clones, entry, request->object->stored, change,
				&execution->output);
	if (clones.count)
		view->clone->last_write = entry->version;
}

void snapshots_forget_listing(struct request *request)
{
	store_query_clear(&request->snaps->listing);
	request->snaps->listed = false;
}

void snapshots_release(struct request *request)
{
	give_back(&request->snaps->awaited);
	give_back(&request->snaps->source);
	give_back(&request->snaps->clone);
}

void snapshots_free(struct snap_view *view)
{
	if (!view)
		return;
	store_query_clear(&view->listing);
	arena_free(view->arena);
	free(view);
}
