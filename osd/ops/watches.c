#include "osd/ops/watches.h"

#include "common/base/object_key.h"
#include "common/base/packed.h"
#include "osd/ops/watchers.h"

#define LONGEST_POLL_NS SECONDS(2)
#define DEFAULT_NOTIFY_NS SECONDS(30)
#define LONGEST_NOTIFY_NS SECONDS(UINT32_MAX)
#define RECEIPT_GRACE_NS SECONDS(1) /* so that a short notify does not end a healthy watch */
#define RETRY_NS SECONDS(1)

enum {
	MAX_NOTIFIES = 4096,	  /* of one object */
	MAX_POLL_BYTES = 64 << 10 /* in one answer, unless a single notify has more */
};

/* A request that has been put aside. */
struct caller {
	struct client *client; /* NULL once answered */
	uint64_t tid;
	uint32_t attempt;
};

/* One notify on its way to one watcher. */
struct delivery {
	struct notify *notify;
	struct watch *watch; /* NULL once it is acknowledged, or the watch has gone */
	watcher_t to;
	bool sent, received, acknowledged, late;
	struct chain answer;
	TAILQ_ENTRY(delivery) link;
};

TAILQ_HEAD(deliveries, delivery);

struct watch {
	watcher_t who;
	struct watched *watched;
	struct caller poll;
	uint64_t heard_ns;
	struct io_timer timer;
	bool doomed; /* it is to be taken out of the record */
	struct deliveries unreceived, received;
};

struct notify {
	struct watched *watched;
	uint64_t id, cost, answer_bytes;
	struct caller notifier;
	struct chain message;
	struct io_timer timer;
	bool overdue;
	uint32_t unacknowledged, unreceived;
	struct {
		struct delivery *items;
		uint32_t count;
	} deliveries;
	TAILQ_ENTRY(notify) link;
};

struct watch_list {
	struct watch **items;
	uint32_t count;
};

/* An object that has watchers. */
struct watched {
	struct pg_work work;
	struct object *object;
	struct watch_list watches; /* sorted */
	TAILQ_HEAD(, notify) notifies;
	uint32_t notify_count;
	struct io_timer eviction;
	bool evicting;
};

static struct pg_service *service_of(const struct watched *watched)
{
	return watched->work.pg->service;
}

static void need(int err)
{
	if (err)
		out_of_memory();
}

static void append_built(struct chain *chain, struct builder *built)
{
	need(built->failed || chain_append_copy(chain, built->data, built->length));
	builder_free(built);
}

/* Callers */

static void forget(struct caller *caller)
{
	if (caller->client)
		client_release(caller->client);
	caller->client = NULL;
}

/* Returns false for an attempt that a later one has overtaken. */
static bool put_aside(struct caller *caller, const struct request *request)
{
	const osd_op_t *op = request->op;

	if (op->tid < caller->tid || (op->tid == caller->tid && op->attempt < caller->attempt))
		return false;
	forget(caller);
	*caller = (struct caller){ client_hold(request->client), op->tid, op->attempt };
	return true;
}

static void answer(struct caller *caller, int result, const struct chain *data)
{
	if (caller->client)
		client_reply(caller->client,
			     &(osd_op_t){ .tid = caller->tid, .attempt = caller->attempt },
			     (osd_op_reply_t){ .result = result }, data);
	forget(caller);
}

/* Notifies */

static void free_notify(struct notify *notify)
{
	FOR_EACH(delivery, notify->deliveries)
		chain_clear(&delivery->answer);
	chain_clear(&notify->message);
	free(notify->deliveries.items);
	free(notify);
}

static void unlink_delivery(struct delivery *delivery)
{
	struct watch *watch = delivery->watch;

	TAILQ_REMOVE(delivery->received ? &watch->received : &watch->unreceived, delivery, link);
	delivery->notify->unacknowledged--;
	delivery->notify->unreceived -= !delivery->received;
	delivery->late = delivery->notify->overdue && !delivery->acknowledged;
	delivery->watch = NULL;
}

static void end_notify(struct notify *notify)
{
	struct watched *watched = notify->watched;

	forget(&notify->notifier);
	io_timer_stop(service_of(watched)->io, &notify->timer);
	service_of(watched)->notify_bytes -= notify->cost;
	TAILQ_REMOVE(&watched->notifies, notify, link);
	watched->notify_count--;
	free_notify(notify);
}

/* In librados's layout: those that acknowledged, with their answers; then those that were late. */
static int pack_outcome(const struct notify *notify, struct chain *data)
{
	struct builder out = { 0 };
	uint32_t acknowledged = 0, late = 0;

	FOR_EACH(delivery, notify->deliveries) {
		acknowledged += delivery->acknowledged;
		late += delivery->late;
	}
	pack_number(&out, acknowledged, 4);
	FOR_EACH(delivery, notify->deliveries) {
		if (!delivery->acknowledged)
			continue;
		pack_number(&out, delivery->to.instance, 8);
		pack_number(&out, delivery->to.cookie, 8);
		pack_number(&out, delivery->answer.length, 4);
		append_built(data, &out);
		need(chain_append_range(data, &delivery->answer, 0, delivery->answer.length));
	}
	pack_number(&out, late, 4);
	FOR_EACH(delivery, notify->deliveries) {
		if (!delivery->late)
			continue;
		pack_number(&out, delivery->to.instance, 8);
		pack_number(&out, delivery->to.cookie, 8);
	}
	append_built(data, &out);
	return late ? -ETIMEDOUT : 0;
}

static void finish_if_done(struct notify *notify)
{
	struct chain outcome = { 0 };

	if (notify->overdue ? notify->unreceived : notify->unacknowledged)
		return;
	FOR_EACH(delivery, notify->deliveries)
		if (delivery->watch)
			unlink_delivery(delivery);
	answer(&notify->notifier, pack_outcome(notify, &outcome), &outcome);
	chain_clear(&outcome);
	end_notify(notify);
}

/* Watches */

static void doom(struct watch *watch)
{
	struct pg_service *service = service_of(watch->watched);

	watch->doomed = true;
	answer(&watch->poll, -ENOTCONN, NULL);
	io_timer_stop(service->io, &watch->timer);
	io_timer_start(service->io, &watch->watched->eviction, 0);
}

/* One at a time, since each rewrites the record. */
static void evict_next(struct io_timer *timer)
{
	struct watched *watched = container_of(timer, struct watched, eviction);
	struct pg_service *service = service_of(watched);

	FOR_EACH(each, watched->watches) {
		const watcher_t *who = &(*each)->who;

		if (watched->evicting || !(*each)->doomed)
			continue;

		op_step_t step = { .code = STEP_UNWATCH,
				   .offset = who->cookie,
				   .length = who->instance };
		osd_op_t op = { .epoch = service->map->epoch,
				.pg = watched->work.pg->peering.id,
				.object = watched->object->key,
				.steps = { &step, 1 } };

		watched->evicting = true;
		requests_receive(client_own(service), &(struct message){ .body = &op });
		return;
	}
}

static void await_poll(struct watch *watch)
{
	struct io *io = service_of(watch->watched)->io;
	uint64_t silent_ns = MIN(io_now(io) - watch->heard_ns, watch->who.timeout_ns / 2);

	io_timer_start(io, &watch->timer, watch->who.timeout_ns - silent_ns);
}

static void on_watch_timer(struct io_timer *timer)
{
	struct watch *watch = container_of(timer, struct watch, timer);

	if (watch->poll.client) {
		answer(&watch->poll, 0, NULL);
		await_poll(watch);
	} else if (!TAILQ_EMPTY(&watch->watched->object->queue) &&
		   watch->watched->work.pg->blocked) {
		/* Its poll may be among those that wait. */
		io_timer_start(service_of(watch->watched)->io, timer, RETRY_NS);
	} else {
		doom(watch);
	}
}

/* The answer to a resent poll has all that the lost one had, so `sent` is never taken back. */
static void send_next(struct watch *watch)
{
	struct chain messages = { 0 };
	struct delivery *next;

	if (TAILQ_EMPTY(&watch->unreceived) || !watch->poll.client)
		return;
	TAILQ_FOREACH(next, &watch->unreceived, link) {
		const struct chain *message = &next->notify->message;

		if (messages.length && messages.length + message->length > MAX_POLL_BYTES)
			break;
		need(chain_append_range(&messages, message, 0, message->length));
		next->sent = true;
	}
	answer(&watch->poll, 0, &messages);
	chain_clear(&messages);
	await_poll(watch);
}

static struct watch *begin_watch(struct watched *watched, watcher_t who)
{
	struct watch *watch = NEW(struct watch);

	watch->who = who;
	watch->watched = watched;
	watch->heard_ns = io_now(service_of(watched)->io);
	watch->timer.fire = on_watch_timer;
	TAILQ_INIT(&watch->unreceived);
	TAILQ_INIT(&watch->received);
	await_poll(watch);
	return watch;
}

static void abandon_deliveries(struct deliveries *deliveries)
{
	struct delivery *delivery, *next;

	TAILQ_FOREACH_SAFE(delivery, deliveries, link, next) {
		unlink_delivery(delivery);
		finish_if_done(delivery->notify);
	}
}

static void end_watch(struct watch *watch)
{
	answer(&watch->poll, -ENOTCONN, NULL);
	io_timer_stop(service_of(watch->watched)->io, &watch->timer);
	abandon_deliveries(&watch->unreceived);
	abandon_deliveries(&watch->received);
	free(watch);
}

static int compare_with_watch(const void *who, const void *watch)
{
	return watcher_compare(who, &(*(struct watch *const *)watch)->who);
}

static struct watch *find_watch(const struct watched *watched, watcher_t who)
{
	struct watch **found =
		watched->watches.count
			? bsearch(&who, watched->watches.items, watched->watches.count,
				  sizeof(struct watch *), compare_with_watch)
			: NULL;

	return found ? *found : NULL;
}

/* Watched objects */

static void free_watched(struct pg_work *work)
{
	struct watched *watched = container_of(work, struct watched, work);
	struct notify *notify, *next;

	TAILQ_FOREACH_SAFE(notify, &watched->notifies, link, next)
		free_notify(notify);
	FOR_EACH(watch, watched->watches)
		free(*watch);
	free(watched->watches.items);
	free(watched);
}

static struct watched *begin_watched(struct object *object)
{
	struct watched *watched = NEW(struct watched);

	pg_work_begin(&watched->work, object->work.pg, free_watched);
	watched->object = object;
	watched->eviction.fire = evict_next;
	TAILQ_INIT(&watched->notifies);
	object->refs++;
	object->watched = watched;
	return watched;
}

/* Answers nobody. */
static void end_watched(struct watched *watched)
{
	struct io *io = service_of(watched)->io;
	struct notify *notify, *next;

	TAILQ_FOREACH_SAFE(notify, &watched->notifies, link, next)
		end_notify(notify);
	FOR_EACH(watch, watched->watches) {
		forget(&(*watch)->poll);
		io_timer_stop(io, &(*watch)->timer);
	}
	io_timer_stop(io, &watched->eviction);
	watched->object->watched = NULL;
	object_put(watched->object);
	pg_work_end(&watched->work);
}

static void doom_blocklisted(struct watched *watched)
{
	FOR_EACH(watch, watched->watches)
		if (osdmap_blocklisting(service_of(watched)->map, (*watch)->who.instance))
			doom(*watch);
}

static void follow_record(struct watched *watched, bytes_t record)
{
	watcher_list_t watchers = watchers_of(record);
	struct watch_list old = watched->watches, now = { 0 };
	uint32_t at = 0;

	FOR_EACH(who, watchers) {
		while (at < old.count && watcher_compare(&old.items[at]->who, who) < 0)
			end_watch(old.items[at++]);

		bool is_known = at < old.count && watcher_compare(&old.items[at]->who, who) == 0;

		APPEND(now, is_known ? old.items[at++] : begin_watch(watched, *who));
	}
	while (at < old.count)
		end_watch(old.items[at++]);
	watched->watches = now;
	doom_blocklisted(watched);
	free(old.items);
	free(watchers.items);
}

/* Requests. Each returns its result, or that it has been put aside. */

enum {
	PUT_ASIDE = 1
};

static struct watch *watch_named_by(const struct watched *watched, const struct request *request)
{
	return find_watch(watched, (watcher_t){ .instance = request->client->instance,
						.cookie = request->op->steps.items->offset });
}

static int take_poll(struct watched *watched, const struct request *request)
{
	struct io *io = service_of(watched)->io;
	struct watch *watch = watch_named_by(watched, request);

	if (!watch || watch->doomed)
		return -ENOTCONN;

	struct delivery *first;
	bool is_next_poll = request->op->tid > watch->poll.tid;

	if (!put_aside(&watch->poll, request))
		return -ESTALE;
	while (is_next_poll && (first = TAILQ_FIRST(&watch->unreceived)) && first->sent) {
		TAILQ_REMOVE(&watch->unreceived, first, link);
		TAILQ_INSERT_TAIL(&watch->received, first, link);
		first->received = true;
		first->notify->unreceived--;
		finish_if_done(first->notify);
	}
	watch->heard_ns = io_now(io);
	io_timer_start(io, &watch->timer, MIN(watch->who.timeout_ns / 4, LONGEST_POLL_NS));
	send_next(watch);
	return PUT_ASIDE;
}

static void on_grace_over(struct io_timer *timer)
{
	const struct notify *notify = container_of(timer, struct notify, timer);

	FOR_EACH(delivery, notify->deliveries)
		if (delivery->watch && !delivery->received)
			doom(delivery->watch);
}

static void on_overdue(struct io_timer *timer)
{
	struct notify *notify = container_of(timer, struct notify, timer);

	notify->overdue = true;
	timer->fire = on_grace_over;
	io_timer_start(service_of(notify->watched)->io, timer, RECEIPT_GRACE_NS);
	finish_if_done(notify);
}

/* However large, it is taken if it would be alone. */
static bool has_room(const struct pg_service *service, uint64_t own_bytes, uint64_t more_bytes)
{
	return service->notify_bytes == own_bytes ||
	       service->notify_bytes + more_bytes <= service->options->osd_memory_target / 8;
}

static void charge(struct notify *notify, uint64_t bytes)
{
	notify->cost += bytes;
	service_of(notify->watched)->notify_bytes += bytes;
}

static struct notify *begin_notify(struct watched *watched, const struct request *request,
				   uint64_t id)
{
	struct notify *notify = NEW(struct notify);
	uint64_t timeout_ns = request->op->steps.items->length;
	struct builder header = { 0 };

	notify->watched = watched;
	notify->id = id;
	put_aside(&notify->notifier, request);
	pack_number(&header, id, 8);
	pack_number(&header, request->client->instance, 8);
	pack_number(&header, request->data.length, 4);
	append_built(&notify->message, &header);
	need(chain_append_range(&notify->message, &request->data, 0, request->data.length));
	notify->timer.fire = on_overdue;
	io_timer_start(service_of(watched)->io, &notify->timer,
		       timeout_ns ? MIN(timeout_ns, LONGEST_NOTIFY_NS) : DEFAULT_NOTIFY_NS);
	TAILQ_INSERT_TAIL(&watched->notifies, notify, link);
	watched->notify_count++;
	return notify;
}

/* The same at every primary, so a watcher can tell a repeat. No choice of tid gives another's. */
static uint64_t notify_id_of(const struct request *request)
{
	uint64_t name[] = { htole64(request->client->instance), htole64(request->op->tid) };

	return keyed_id(&(secret_t){ 0 }, bytes_of(name, sizeof(name)));
}

static int take_notify(struct watched *watched, const struct request *request)
{
	uint64_t id = notify_id_of(request);
	uint64_t cost = sizeof(struct notify) + request->data.length +
			watched->watches.count * sizeof(struct delivery);
	struct notify *notify;

	TAILQ_FOREACH(notify, &watched->notifies, link)
		if (notify->id == id)
			return put_aside(&notify->notifier, request) ? PUT_ASIDE : -ESTALE;
	if (watched->notify_count == MAX_NOTIFIES || !has_room(service_of(watched), 0, cost))
		return -ENOBUFS;
	notify = begin_notify(watched, request, id);
	charge(notify, cost);
	FOR_EACH(watch, watched->watches)
		APPEND(notify->deliveries,
		       (struct delivery){ .notify = notify, .watch = *watch, .to = (*watch)->who });
	notify->unacknowledged = notify->unreceived = notify->deliveries.count;
	FOR_EACH(delivery, notify->deliveries) {
		TAILQ_INSERT_TAIL(&delivery->watch->unreceived, delivery, link);
		send_next(delivery->watch);
	}
	finish_if_done(notify);
	return PUT_ASIDE;
}

static struct delivery *find_delivery(const struct deliveries *deliveries, uint64_t id)
{
	struct delivery *delivery;

	TAILQ_FOREACH(delivery, deliveries, link)
		if (delivery->notify->id == id)
			break;
	return delivery;
}

/* One for a notify that is over, or for one that is yet to be resent, changes nothing. */
static int take_ack(struct watched *watched, const struct request *request)
{
	struct watch *watch = watch_named_by(watched, request);
	uint64_t id = request->op->steps.items->length, length = request->data.length;
	struct delivery *delivery = watch ? find_delivery(&watch->received, id) : NULL;

	if (watch && !delivery)
		delivery = find_delivery(&watch->unreceived, id);
	if (!delivery)
		return 0;

	struct notify *notify = delivery->notify;

	if (notify->answer_bytes + length > MAX_REQUEST_BYTES ||
	    (length && !has_room(service_of(watched), notify->cost, length)))
		return -ENOBUFS;
	notify->answer_bytes += length;
	charge(notify, length);
	need(chain_append_range(&delivery->answer, &request->data, 0, length));
	delivery->acknowledged = true;
	unlink_delivery(delivery);
	finish_if_done(notify);
	return 0;
}

static bool take_read(struct request *request, enum step_code code)
{
	struct watched *watched = request->object->watched;

	if (!watched) {
		watched = begin_watched(request->object);
		follow_record(watched, watchers_record(request->execution.before.xattrs));
	}

	int result = code == STEP_WATCH_POLL ? take_poll(watched, request)
		     : code == STEP_NOTIFY   ? take_notify(watched, request)
					     : take_ack(watched, request);

	request->execution.reply.result = MIN(result, 0);
	return result == PUT_ASIDE;
}

static void note_write(struct request *request, enum step_code code)
{
	const struct execution *execution = &request->execution;
	struct watched *watched = request->object->watched;

	if (step_concerns_watches(code) && execution->mutations.count) {
		watched = watched ? watched : begin_watched(request->object);
		follow_record(watched, watchers_record(execution->mutations.items->pairs));
	} else if (watched && request->leaves_no_watchers) {
		follow_record(watched, (bytes_t){ 0 });
	}
	if (watched && !request->client->instance) {
		watched->evicting = false;
		io_timer_start(service_of(watched)->io, &watched->eviction,
			       execution->mutations.count ? 0 : RETRY_NS);
	}
}

bool watches_take(struct request *request)
{
	const struct object *object = request->object;
	enum step_code code =
		request->op->steps.count ? request->op->steps.items->code : STEP_CODES;
	bool taken = false;

	if (!object || !(object->watched || step_concerns_watches(code)))
		return false;
	if (request->kind == REQUEST_WRITE)
		note_write(request, code);
	else if (step_concerns_watches(code) && request->execution.reply.result >= 0)
		taken = take_read(request, code);
	if (object->watched && !object->watched->watches.count)
		end_watched(object->watched);
	return taken;
}

void watches_follow_map(struct pg *pg)
{
	if (!pg->service->map->blocklist.count)
		return;
	for (struct object *object = object_first(pg); object; object = object_next(object))
		if (object->watched)
			doom_blocklisted(object->watched);
}

void watches_drop_all(struct pg *pg)
{
	for (struct object *object = object_first(pg), *next; object; object = next) {
		next = object_next(object);
		if (object->watched)
			end_watched(object->watched);
	}
}
