#include "client/api/call.h"

#include "client/api/completion.h"

enum {
	BULKY_BYTES = 64 << 10
};

static const struct chain no_data;

static void end_call(struct call *call, const osd_op_reply_t *reply, const struct chain *data)
{
	call->version = reply->version;
	call->result = call->deliver(call, reply, data);
}

static void answered(struct request *request, const osd_op_reply_t *reply, const struct chain *data)
{
	struct call *call = container_of(request, struct call, request);

	end_call(call, reply, data);
	engine_finish(&call->job);
}

static void abort_call(struct job *job, int error)
{
	struct call *call = container_of(job, struct call, job);

	client_cancel(engine_client(job->engine), &call->request);
	call->request.done(&call->request, &(osd_op_reply_t){ .result = error }, &no_data);
}

static void start_call(struct job *job)
{
	struct call *call = container_of(job, struct call, job);
	int err = call->result;

	if (!call->has_mtime)
		call->request.mtime_ns = io_wall_clock(engine_io(job->engine));
	if (err || !call->request.steps.count ||
	    (err = client_submit(engine_client(job->engine), &call->request)))
		call->request.done(&call->request, &(osd_op_reply_t){ .result = err }, &no_data);
}

int call_run(struct engine *engine, struct call *call)
{
	call->job.start = start_call;
	call->job.abort = abort_call;
	call->request.done = answered;

	int err = engine_run(engine, &call->job);

	return err ? err : call->result;
}

/* Operations */

struct operation_call {
	struct call call;
	struct operation operation;
};

static int deliver_operation(struct call *call, const osd_op_reply_t *reply,
			     const struct chain *data)
{
	return operation_deliver(&container_of(call, struct operation_call, call)->operation, reply,
				 data);
}

static int set_mtime(struct call *call, const struct timespec *mtime)
{
	if (mtime->tv_sec < 0 || (uint64_t)mtime->tv_sec >= UINT64_MAX / SECONDS(1) ||
	    (uint64_t)mtime->tv_nsec >= SECONDS(1))
		return -EINVAL;
	call->has_mtime = true;
	call->request.mtime_ns = SECONDS(mtime->tv_sec) + mtime->tv_nsec;
	return 0;
}

/* A reply's data can land in the caller's buffer if all of it is one step's. */
static void choose_landing(struct request *request, const struct operation *operation)
{
	const struct step_output *only = NULL;

	for (uint32_t i = 0; i < operation->steps.count; i++) {
		if (operation->steps.items[i].code != STEP_READ)
			continue;
		if (only)
			return;
		only = &operation->outputs[i];
	}
	request->landing = only ? only->buffer : NULL;
	request->landing_length = only ? only->room : 0;
}

/* The call's operation is in place, and `error` is why it must not be sent, if it must not. */
static void prepare(struct operation_call *own, bytes_t key, struct destination to, int error)
{
	const struct operation *operation = &own->operation;
	struct call *call = &own->call;

	call->result = !error && to.mtime ? set_mtime(call, to.mtime) : error;
	call->deliver = deliver_operation;
	call->request.object = key;
	call->request.full_try = to.full_try || ((struct ioctx *)to.io)->full_try;
	call->request.steps = operation->steps;
	call->request.data = operation->data;
	choose_landing(&call->request, operation);
	call->job.windowed = !call->result;
	call->job.bytes = call->result ? 0 : operation->bytes;
	call->job.bulky = operation->bytes + call->request.landing_length >= BULKY_BYTES;
}

/* Asynchronous calls */

struct async_call {
	struct operation_call own;
	struct ioctx *io;
	struct completion *completion;
	op_step_list_t *steps;
	bool is_flush, unflushed;
	TAILQ_ENTRY(async_call) link;
	struct step_output outputs[]; /* then the key */
};

static struct async_call *async_call_of(struct job *job)
{
	return container_of(job, struct async_call, own.call.job);
}

static void finish_async(struct async_call *call)
{
	if (call->unflushed)
		TAILQ_REMOVE(&call->io->unflushed, call, link);
	call->completion->job = NULL;
	engine_finish(&call->own.call.job);
}

/* A flush stands in line with the writes, and is done when it reaches the front. */
static void finish_flushes(struct ioctx *io, int result)
{
	struct async_call *first;

	while ((first = TAILQ_FIRST(&io->unflushed)) && first->is_flush) {
		first->own.call.result = result;
		finish_async(first);
	}
}

static void answered_async(struct request *request, const osd_op_reply_t *reply,
			   const struct chain *data)
{
	struct async_call *call = container_of(request, struct async_call, own.call.request);

	end_call(&call->own.call, reply, data);
	spares_keep(engine_spares(call->io->engine), engine_io(call->io->engine),
		    &call->own.operation.data);
	finish_async(call);
	finish_flushes(call->io, reply->result == -ESHUTDOWN ? -ESHUTDOWN : 0);
}

static void start_async(struct job *job)
{
	struct async_call *call = async_call_of(job);

	call->completion->job = job;
	if (call->unflushed)
		TAILQ_INSERT_TAIL(&call->io->unflushed, call, link);
	if (call->is_flush)
		finish_flushes(call->io, 0);
	else
		start_call(job);
}

static void abort_async(struct job *job, int error)
{
	struct async_call *call = async_call_of(job);

	if (call->is_flush) {
		call->own.call.result = error;
		finish_async(call);
	} else {
		abort_call(job, error);
	}
}

static void free_async(struct async_call *call)
{
	chain_clear(&call->own.operation.data);
	ioctx_unref(call->io);
	free(call->own.call.request.snap.snaps.items);
	free(call->steps);
	free(call);
}

static struct callback *complete_async(struct job *job)
{
	struct async_call *call = async_call_of(job);
	struct callback *callback = completion_end(call->completion, call->own.call.result,
						   call->own.call.version, call->is_flush);

	free_async(call);
	return callback;
}

static struct async_call *new_async(struct ioctx *io, size_t extra)
{
	struct async_call *call = malloc(sizeof(*call) + extra);

	if (call)
		*call = (struct async_call){ .own.call = { .job = { .start = start_async,
								    .abort = abort_async,
								    .complete = complete_async },
							   .request.done = answered_async },
					     .io = ioctx_ref(io) };
	return call;
}

/* Takes the call. */
static int submit(struct async_call *call, struct completion *completion)
{
	struct engine *engine = call->io->engine;
	int err = completion ? completion_begin(completion, engine) : -EINVAL;

	call->completion = completion;
	if (!err && (err = engine_submit(engine, &call->own.call.job)))
		completion_abandon(completion);
	if (err)
		free_async(call);
	return err;
}

/* Of an operation that is refused, only what says where its results go. */
static int copy_operation(struct async_call *call, const struct operation *from, bool refused)
{
	struct operation *to = &call->own.operation;
	int err = 0;

	call->steps = codec_clone(&op_step_list_codec, &from->steps);
	if (!call->steps)
		return -ENOMEM;
	*to = (struct operation){ .steps = *call->steps,
				  .outputs = call->outputs,
				  .style = from->style,
				  .bytes = from->bytes };
	for (uint32_t i = 0; i < from->steps.count; i++) {
		call->outputs[i] = from->outputs[i];
		call->unflushed |= step_writes(from->steps.items[i].code);
	}
	for (uint32_t i = 0; i < from->data.count && !refused && !err; i++) {
		struct slice slice = chain_slices(&from->data)[i];

		err = slice.buf ? chain_append(&to->data, slice)
				: spares_append_copy(engine_spares(call->io->engine), &to->data,
						     bytes_of(slice.data, slice.length));
	}
	return err;
}

static int call_async(struct destination to, const struct operation *operation, bytes_t key,
		      int error)
{
	uint32_t count = operation->steps.count;
	struct async_call *call = new_async(to.io, count * sizeof(struct step_output) + key.length);

	if (!call)
		return -ENOMEM;

	int err = ioctx_snap_context(to.io, operation->steps, &call->own.call.request.snap);

	if (err || (err = copy_operation(call, operation, error))) {
		free_async(call);
		return err;
	}
	prepare(&call->own, bytes_copy(&call->outputs[count], key), to, error);
	return submit(call, to.completion);
}

int call_operation(struct destination to, const struct operation *operation)
{
	struct ioctx *io = to.io;
	uint8_t room[MAX_KEY_BYTES];
	bytes_t key = { 0 };
	int err = ioctx_key(io, to.object, room, &key);

	if (!err)
		err = operation_check(operation);
	if (to.async)
		return call_async(to, operation, key, err);

	struct operation_call own = { .operation = *operation };

	if (!err)
		err = ioctx_snap_context(io, operation->steps, &own.call.request.snap);
	prepare(&own, key, to, err);

	int result = call_run(io->engine, &own.call);

	free(own.call.request.snap.snaps.items);
	atomic_store_explicit(&io->last_version, own.call.version, memory_order_relaxed);
	return result;
}

int rados_aio_flush_async(rados_ioctx_t io, rados_completion_t completion)
{
	struct async_call *call = new_async(io, 0);

	if (!call)
		return -ENOMEM;
	call->is_flush = call->unflushed = call->own.call.job.bulky = true;
	return submit(call, completion);
}

int rados_aio_flush(rados_ioctx_t io)
{
	return completion_flush(rados_aio_flush_async, io);
}

int rados_aio_cancel(rados_ioctx_t io, rados_completion_t completion)
{
	struct engine *engine = ((struct ioctx *)io)->engine;
	struct completion *c = completion;
	int err = c && c->engine == engine ? engine_enter(engine) : -ENOENT;

	if (err)
		return err;
	if (c->job)
		c->job->abort(c->job, -ECANCELED);
	engine_leave(engine);
	return 0;
}
