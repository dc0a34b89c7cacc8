#include "client/api/completion.h"

static void advance(struct completion *completion, enum completion_stage stage)
{
	pthread_mutex_lock(&completion->lock);
	completion->stage = stage;
	pthread_mutex_unlock(&completion->lock);
	pthread_cond_broadcast(&completion->advanced);
}

void rados_aio_release(rados_completion_t completion)
{
	struct completion *c = completion;

	if (c && atomic_fetch_sub_explicit(&c->refs, 1, memory_order_acq_rel) == 1)
		free(c);
}

static void call_back(struct callback *callback)
{
	struct completion *completion = container_of(callback, struct completion, callback);

	if (completion->complete)
		completion->complete(completion, completion->argument);
	if (completion->safe)
		completion->safe(completion, completion->argument);
	advance(completion, COMPLETION_CALLED_BACK);
	rados_aio_release(completion);
}

int rados_aio_create_completion(void *argument, rados_callback_t complete, rados_callback_t safe,
				rados_completion_t *completion)
{
	struct completion *c = malloc(sizeof(*c));

	if (!c)
		return -ENOMEM;
	*c = (struct completion){ .callback.run = call_back,
				  .complete = complete,
				  .safe = safe,
				  .argument = argument,
				  .refs = 1,
				  .lock = PTHREAD_MUTEX_INITIALIZER,
				  .advanced = PTHREAD_COND_INITIALIZER };
	*completion = c;
	return 0;
}

int rados_aio_create_completion2(void *argument, rados_callback_t complete,
				 rados_completion_t *completion)
{
	return rados_aio_create_completion(argument, complete, NULL, completion);
}

int completion_begin(struct completion *completion, const struct engine *engine)
{
	if (completion->stage == COMPLETION_PENDING || completion->stage == COMPLETION_COMPLETE)
		return -EBUSY;
	atomic_fetch_add_explicit(&completion->refs, 1, memory_order_relaxed);
	completion->generation = fork_generation();
	completion->engine = engine;
	atomic_store_explicit(&completion->stage, COMPLETION_PENDING, memory_order_release);
	return 0;
}

void completion_abandon(struct completion *completion)
{
	completion->stage = COMPLETION_UNUSED;
	rados_aio_release(completion);
}

struct callback *completion_end(struct completion *completion, int result, uint64_t version,
				bool in_line)
{
	atomic_store_explicit(&completion->result, result, memory_order_relaxed);
	atomic_store_explicit(&completion->version, version, memory_order_relaxed);
	if (completion->complete || completion->safe || in_line) {
		advance(completion, COMPLETION_COMPLETE);
		return &completion->callback;
	}
	advance(completion, COMPLETION_CALLED_BACK);
	rados_aio_release(completion);
	return NULL;
}

/* It was in flight in the parent, so here it will never complete. */
static bool is_orphan(const struct completion *completion)
{
	enum completion_stage stage = completion->stage;

	return stage != COMPLETION_UNUSED && stage != COMPLETION_CALLED_BACK &&
	       completion->generation != fork_generation();
}

static int has_reached(const struct completion *completion, enum completion_stage stage)
{
	return completion->stage >= stage || is_orphan(completion);
}

static int wait_for(struct completion *completion, enum completion_stage stage)
{
	if (completion->stage >= stage)
		return 0;
	if (is_orphan(completion))
		return -ENOTCONN;
	engine_will_block();
	pthread_mutex_lock(&completion->lock);
	while (completion->stage < stage)
		pthread_cond_wait(&completion->advanced, &completion->lock);
	pthread_mutex_unlock(&completion->lock);
	return 0;
}

int rados_aio_is_complete(rados_completion_t completion)
{
	return has_reached(completion, COMPLETION_COMPLETE);
}

int rados_aio_is_complete_and_cb(rados_completion_t completion)
{
	return has_reached(completion, COMPLETION_CALLED_BACK);
}

int rados_aio_wait_for_complete(rados_completion_t completion)
{
	return wait_for(completion, COMPLETION_COMPLETE);
}

int rados_aio_wait_for_complete_and_cb(rados_completion_t completion)
{
	return wait_for(completion, COMPLETION_CALLED_BACK);
}

int rados_aio_is_safe(rados_completion_t completion)
{
	return rados_aio_is_complete(completion);
}

int rados_aio_is_safe_and_cb(rados_completion_t completion)
{
	return rados_aio_is_complete_and_cb(completion);
}

int rados_aio_wait_for_safe(rados_completion_t completion)
{
	return rados_aio_wait_for_complete(completion);
}

int rados_aio_wait_for_safe_and_cb(rados_completion_t completion)
{
	return rados_aio_wait_for_complete_and_cb(completion);
}

int rados_aio_get_return_value(rados_completion_t completion)
{
	const struct completion *c = completion;

	return c->stage == COMPLETION_PENDING && is_orphan(c) ? -ENOTCONN : c->result;
}

uint64_t rados_aio_get_version(rados_completion_t completion)
{
	return ((struct completion *)completion)->version;
}

/* A callback cannot wait for those that are queued behind it. */
int completion_flush(int (*start)(void *handle, rados_completion_t completion), void *handle)
{
	rados_completion_t flushed;
	int err = rados_aio_create_completion2(NULL, NULL, &flushed);

	if (err)
		return err;
	err = start(handle, flushed);
	if (!err)
		err = engine_in_callback() ? rados_aio_wait_for_complete(flushed)
					   : rados_aio_wait_for_complete_and_cb(flushed);
	if (!err)
		err = rados_aio_get_return_value(flushed);
	rados_aio_release(flushed);
	return err;
}
