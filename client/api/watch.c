/* A program's watches, and the callbacks that they queue. */
#include "client/watch.h"

#include "client/api/completion.h"
#include "client/api/errand.h"

/* A watch whose callbacks fall so far behind is ended. */
enum {
	MAX_BACKLOG_EVENTS = 16384,
	MAX_BACKLOG_BYTES = 256 << 20
};

struct handlers {
	rados_watchcb2_t notified;
	rados_watchcb_t notified_plainly; /* the library acknowledges for it */
	rados_watcherrcb_t failed;
	void *argument;
};

/* It has a reference from the cluster's table, and one from each callback that is queued. */
struct subscription {
	struct watch watch;
	struct cluster *cluster;
	struct engine *engine;
	struct handlers handlers;
	struct watch_errand *registering;
	int error;
	struct callback failure;
	UT_hash_handle hh;

	atomic_uint refs, backlog;
	atomic_size_t backlog_bytes;
	_Atomic uint64_t handled_ns; /* what came before it has been through its callback */
	atomic_bool ended;
	uint8_t key[];
};

struct event {
	struct callback callback;
	struct subscription *subscription;
	uint64_t id, notifier, confirmed_ns;
	size_t length;
	uint8_t payload[];
};

struct watch_errand {
	struct errand errand;
	struct cluster *cluster;
	struct handlers handlers;
	uint64_t cookie, timeout_ns;
	struct subscription *subscription;
	struct request unwatch;
	op_step_t step;
	bytes_t key;
	uint8_t key_room[MAX_KEY_BYTES];
};

static struct watch_errand *errand_of(struct job *job)
{
	return container_of(job, struct watch_errand, errand.job);
}

static void unref(struct subscription *subscription)
{
	if (--subscription->refs)
		return;
	engine_unref(subscription->engine);
	free(subscription);
}

/* Callbacks */

static void run_event(struct callback *callback)
{
	struct event *event = container_of(callback, struct event, callback);
	struct subscription *subscription = event->subscription;
	const struct handlers *handlers = &subscription->handlers;
	const struct watch *watch = &subscription->watch;

	if (!subscription->ended && handlers->notified) {
		handlers->notified(handlers->argument, event->id, watch->cookie, event->notifier,
				   event->payload, event->length);
	} else if (!subscription->ended) {
		handlers->notified_plainly(0, 0, handlers->argument);
		notify_acknowledge(subscription->engine, watch->object, event->id, watch->cookie,
				   NULL, 0);
	}
	subscription->handled_ns = event->confirmed_ns;
	subscription->backlog_bytes -= event->length;
	subscription->backlog--;
	unref(subscription);
	free(event);
}

static void run_failure(struct callback *callback)
{
	struct subscription *subscription = container_of(callback, struct subscription, failure);

	if (!subscription->ended && subscription->handlers.failed)
		subscription->handlers.failed(subscription->handlers.argument,
					      subscription->watch.cookie, subscription->error);
	unref(subscription);
}

/* Under the io lock */

static void on_failed(struct watch *watch, int error)
{
	struct subscription *subscription = container_of(watch, struct subscription, watch);

	watch_stop(watch);
	subscription->error = error;
	subscription->failure.run = run_failure;
	subscription->refs++;
	engine_post(subscription->engine, &subscription->failure);
}

static void on_notified(struct watch *watch, const struct notification *notification)
{
	struct subscription *subscription = container_of(watch, struct subscription, watch);
	size_t length = notification->payload.length;
	bool has_room = subscription->backlog < MAX_BACKLOG_EVENTS &&
			subscription->backlog_bytes + length <= MAX_BACKLOG_BYTES;
	struct event *event = has_room ? malloc(sizeof(*event) + length) : NULL;

	if (!event) {
		on_failed(watch, has_room ? -ENOMEM : -ENOBUFS);
		return;
	}
	*event = (struct event){ { .run = run_event },	 subscription,	      notification->id,
				 notification->notifier, watch->confirmed_ns, length };
	bytes_copy(event->payload, notification->payload);
	if (!subscription->backlog++)
		subscription->handled_ns = watch->confirmed_ns;
	subscription->backlog_bytes += length;
	subscription->refs++;
	engine_post(subscription->engine, &event->callback);
}

static struct subscription *find(const struct cluster *cluster, uint64_t cookie)
{
	struct subscription *subscription;

	HASH_FIND(hh, cluster->subscriptions, &cookie, sizeof(cookie), subscription);
	return subscription;
}

static void end_subscription(struct subscription *subscription, int error)
{
	watch_stop(&subscription->watch);
	if (subscription->registering)
		errand_end(&subscription->registering->errand, error);
	subscription->ended = true;
	HASH_DEL(subscription->cluster->subscriptions, subscription);
	unref(subscription);
}

static void on_registered(struct watch *watch, int result)
{
	struct subscription *subscription = container_of(watch, struct subscription, watch);

	if (result) {
		end_subscription(subscription, result);
		return;
	}
	errand_end(&subscription->registering->errand, 0);
	subscription->registering = NULL;
}

static void abort_watch(struct job *job, int error)
{
	end_subscription(errand_of(job)->subscription, error);
}

static void start_watch(struct errand *errand)
{
	struct watch_errand *own = errand_of(&errand->job);
	struct subscription *subscription = calloc(1, sizeof(*subscription) + own->key.length);

	if (subscription) {
		subscription->watch =
			(struct watch){ .object = bytes_copy(subscription->key, own->key),
					.cookie = own->cookie,
					.timeout_ns = own->timeout_ns,
					.registered = on_registered,
					.notified = on_notified,
					.failed = on_failed };
		HASH_ADD(hh, own->cluster->subscriptions, watch.cookie, sizeof(own->cookie),
			 subscription);
	}
	if (!subscription || !subscription->hh.tbl) {
		free(subscription);
		errand_end(errand, -ENOMEM);
		return;
	}
	subscription->cluster = own->cluster;
	subscription->engine = engine_ref(errand->job.engine);
	subscription->handlers = own->handlers;
	subscription->registering = own;
	subscription->refs = 1;
	own->subscription = subscription;

	int err = watch_start(&subscription->watch, engine_client(errand->job.engine));

	if (err)
		end_subscription(subscription, err);
}

static void on_unwatched(struct request *request, const osd_op_reply_t *reply,
			 const struct chain *data UNUSED)
{
	errand_end(&container_of(request, struct watch_errand, unwatch)->errand, reply->result);
}

static void abort_unwatch(struct job *job, int error)
{
	client_cancel(engine_client(job->engine), &errand_of(job)->unwatch);
	errand_end(&errand_of(job)->errand, error);
}

static void start_unwatch(struct errand *errand)
{
	struct watch_errand *own = errand_of(&errand->job);
	struct subscription *subscription = find(own->cluster, own->cookie);
	int err = -ENOTCONN;

	if (subscription) {
		own->step = STEP(UNWATCH, .offset = own->cookie);
		own->unwatch = (struct request){ .object = bytes_copy(own->key_room,
								      subscription->watch.object),
						 .steps = { &own->step, 1 },
						 .done = on_unwatched };
		end_subscription(subscription, -ECANCELED);
		err = client_submit(engine_client(errand->job.engine), &own->unwatch);
	}
	if (err)
		errand_end(errand, err);
}

void subscriptions_free(struct cluster *cluster)
{
	struct subscription *subscription = cluster->subscriptions, *next;

	HASH_CLEAR(hh, cluster->subscriptions);
	for (; subscription; subscription = next) {
		next = subscription->hh.next;
		subscription->ended = true;
		unref(subscription);
	}
}

/* The calls */

static int run(struct destination to, struct watch_errand *own, uint64_t cookie)
{
	struct ioctx *io = to.io;

	own->errand.job.windowed = true;
	own->cluster = io->cluster;
	own->cookie = cookie;
	return errand_run(&own->errand, io->engine, to);
}

static int watch(struct destination to, uint64_t *cookie, struct handlers handlers,
		 uint32_t seconds)
{
	static _Atomic uint64_t last_cookie;

	if (!cookie || !(handlers.notified || handlers.notified_plainly))
		return -EINVAL;

	struct watch_errand *own = calloc(1, sizeof(*own));

	if (!own)
		return -ENOMEM;
	own->errand = (struct errand){ .job.abort = abort_watch, .start = start_watch };
	own->errand.result = ioctx_key(to.io, to.object, own->key_room, &own->key);
	own->handlers = handlers;
	own->timeout_ns = SECONDS(seconds);
	*cookie = ++last_cookie;
	return run(to, own, *cookie);
}

static int unwatch(struct destination to, uint64_t cookie)
{
	struct watch_errand *own = calloc(1, sizeof(*own));

	if (!own)
		return -ENOMEM;
	own->errand = (struct errand){ .job.abort = abort_unwatch, .start = start_unwatch };
	return run(to, own, cookie);
}

int rados_watch(rados_ioctx_t io, const char *object, uint64_t version UNUSED, uint64_t *cookie,
		rados_watchcb_t notified, void *argument)
{
	return watch(SYNC, cookie, (struct handlers){ NULL, notified, NULL, argument }, 0);
}

int rados_watch3(rados_ioctx_t io, const char *object, uint64_t *cookie, rados_watchcb2_t notified,
		 rados_watcherrcb_t failed, uint32_t seconds, void *argument)
{
	return watch(SYNC, cookie, (struct handlers){ notified, NULL, failed, argument }, seconds);
}

int rados_watch2(rados_ioctx_t io, const char *object, uint64_t *cookie, rados_watchcb2_t notified,
		 rados_watcherrcb_t failed, void *argument)
{
	return rados_watch3(io, object, cookie, notified, failed, 0, argument);
}

int rados_aio_watch2(rados_ioctx_t io, const char *object, rados_completion_t completion,
		     uint64_t *cookie, rados_watchcb2_t notified, rados_watcherrcb_t failed,
		     uint32_t seconds, void *argument)
{
	return watch(ASYNC, cookie, (struct handlers){ notified, NULL, failed, argument }, seconds);
}

int rados_aio_watch(rados_ioctx_t io, const char *object, rados_completion_t completion,
		    uint64_t *cookie, rados_watchcb2_t notified, rados_watcherrcb_t failed,
		    void *argument)
{
	return rados_aio_watch2(io, object, completion, cookie, notified, failed, 0, argument);
}

int rados_unwatch2(rados_ioctx_t io, uint64_t cookie)
{
	return unwatch((struct destination){ .io = io }, cookie);
}

int rados_unwatch(rados_ioctx_t io, const char *object UNUSED, uint64_t cookie)
{
	return rados_unwatch2(io, cookie);
}

int rados_aio_unwatch(rados_ioctx_t io, uint64_t cookie, rados_completion_t completion)
{
	return unwatch((struct destination){ .io = io, .async = true, .completion = completion },
		       cookie);
}

int rados_watch_check(rados_ioctx_t io, uint64_t cookie)
{
	const struct ioctx *context = io;
	int result = engine_enter(context->engine);

	if (result)
		return result;

	const struct subscription *subscription = find(context->cluster, cookie);

	if (!subscription || subscription->registering) {
		result = -ENOTCONN;
	} else if (!(result = subscription->error)) {
		uint64_t since_ns = subscription->backlog ? subscription->handled_ns
							  : subscription->watch.confirmed_ns;
		uint64_t age_ms = (io_now(engine_io(context->engine)) - since_ns) / MILLISECONDS(1);

		result = (int)MIN(age_ms + 1, INT_MAX);
	}
	engine_leave(context->engine);
	return result;
}

int rados_aio_watch_flush(rados_t cluster, rados_completion_t completion)
{
	return errand_run(calloc(1, sizeof(struct errand)), ((struct cluster *)cluster)->engine,
			  (struct destination){ .async = true, .completion = completion });
}

int rados_watch_flush(rados_t cluster)
{
	return completion_flush(rados_aio_watch_flush, cluster);
}
