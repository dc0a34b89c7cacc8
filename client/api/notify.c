/* Sending a notify, acknowledging one, and taking its outcome apart. */
#include "client/api/errand.h"
#include "common/base/packed.h"

#define DEFAULT_TIMEOUT_MS 10000

/* A notify or an acknowledgement. */
struct message_errand {
	struct errand errand;
	struct request request;
	op_step_t step;
	struct io_timer timer;
	char **outcome;
	size_t *outcome_length;
	uint8_t key[MAX_KEY_BYTES];
	uint8_t payload[];
};

static int hand_out(const struct message_errand *own, const struct chain *data)
{
	if (own->outcome && !(*own->outcome = malloc(data->length)))
		return -ENOMEM;
	if (own->outcome)
		chain_copy_out(data, 0, data->length, *own->outcome);
	if (own->outcome_length)
		*own->outcome_length = data->length;
	return 0;
}

static void end(struct message_errand *own, int result)
{
	io_timer_stop(engine_io(own->errand.job.engine), &own->timer);
	errand_end(&own->errand, result);
}

static void answered(struct request *request, const osd_op_reply_t *reply, const struct chain *data)
{
	struct message_errand *own = container_of(request, struct message_errand, request);
	int err = data->length ? hand_out(own, data) : 0;

	end(own, err ? err : reply->result);
}

static void abort_message(struct job *job, int error)
{
	struct message_errand *own = container_of(job, struct message_errand, errand.job);

	client_cancel(engine_client(job->engine), &own->request);
	end(own, error);
}

static void give_up(struct io_timer *timer)
{
	abort_message(&container_of(timer, struct message_errand, timer)->errand.job, -ETIMEDOUT);
}

/* The primary keeps a notify's time. The timer here is for when there is no primary. */
static void start_message(struct errand *errand)
{
	struct message_errand *own = container_of(errand, struct message_errand, errand);
	struct client *client = engine_client(errand->job.engine);
	int err = client_submit(client, &own->request);

	if (err)
		errand_end(errand, err);
	else if (own->step.code == STEP_NOTIFY)
		io_timer_start(engine_io(errand->job.engine), &own->timer,
			       own->step.length + client_patience(client));
}

/* NULL without memory. */
static struct message_errand *new_message(op_step_t step, const char *payload, int length)
{
	int err = length < 0 || (length && !payload) ? -EINVAL
		  : length > MAX_REQUEST_BYTES	     ? -EMSGSIZE
						     : 0;
	uint32_t kept = err ? 0 : length;
	struct message_errand *own = calloc(1, sizeof(*own) + kept);

	if (!own)
		return NULL;
	bytes_copy(own->payload, bytes_of(payload, kept));
	own->step = step;
	own->step.data_length = kept;
	own->request = (struct request){ .steps = { &own->step, 1 }, .done = answered };
	own->timer.fire = give_up;
	own->errand = (struct errand){ .job.abort = abort_message, .start = start_message };
	own->errand.result =
		err ? err
		    : chain_append(&own->request.data, (struct slice){ NULL, own->payload, kept });
	return own;
}

static int notify(struct destination to, const char *payload, int length, uint64_t timeout_ms,
		  char **outcome, size_t *outcome_length)
{
	uint64_t timeout_ns =
		MILLISECONDS(timeout_ms ? MIN(timeout_ms, UINT32_MAX) : DEFAULT_TIMEOUT_MS);
	struct message_errand *own =
		new_message(STEP(NOTIFY, .length = timeout_ns), payload, length);

	if (outcome)
		*outcome = NULL;
	if (outcome_length)
		*outcome_length = 0;
	if (!own)
		return -ENOMEM;
	if (!own->errand.result)
		own->errand.result = ioctx_key(to.io, to.object, own->key, &own->request.object);
	own->errand.job.windowed = true;
	own->errand.job.bytes = own->step.data_length;
	own->outcome = outcome;
	own->outcome_length = outcome_length;
	return errand_run(&own->errand, ((struct ioctx *)to.io)->engine, to);
}

int rados_notify2(rados_ioctx_t io, const char *object, const char *payload, int length,
		  uint64_t timeout_ms, char **outcome, size_t *outcome_length)
{
	return notify(SYNC, payload, length, timeout_ms, outcome, outcome_length);
}

int rados_notify(rados_ioctx_t io, const char *object, uint64_t version UNUSED, const char *payload,
		 int length)
{
	return rados_notify2(io, object, payload, length, 0, NULL, NULL);
}

int rados_aio_notify(rados_ioctx_t io, const char *object, rados_completion_t completion,
		     const char *payload, int length, uint64_t timeout_ms, char **outcome,
		     size_t *outcome_length)
{
	return notify(ASYNC, payload, length, timeout_ms, outcome, outcome_length);
}

/* It stays out of the window, which the notifies that wait for it may have filled. */
int notify_acknowledge(struct engine *engine, bytes_t key, uint64_t id, uint64_t cookie,
		       const char *answer, int length)
{
	struct message_errand *own =
		new_message(STEP(NOTIFY_ACK, .offset = cookie, .length = id), answer, length);
	struct destination to = { .async = true };
	int err = own ? own->errand.result : -ENOMEM;

	if (err || (err = rados_aio_create_completion2(NULL, NULL, &to.completion))) {
		free(own);
		return err;
	}
	own->request.object = bytes_copy(own->key, key);
	err = errand_run(&own->errand, engine, to);
	rados_aio_release(to.completion);
	return err;
}

int rados_notify_ack(rados_ioctx_t io, const char *object, uint64_t id, uint64_t cookie,
		     const char *answer, int length)
{
	uint8_t room[MAX_KEY_BYTES];
	bytes_t key;
	int err = ioctx_key(io, object, room, &key);

	/* Without an answer, Python's module leaves the length unset. */
	return err ? err
		   : notify_acknowledge(((struct ioctx *)io)->engine, key, id, cookie, answer,
					answer ? length : 0);
}

/* The outcome */

/* Each entry takes 16 bytes at least, which bounds a count that is damaged. */
static int allocate_entries(struct unpacker *in, size_t entry_size, void **entries, size_t *count)
{
	size_t wanted = unpack_number(in, 4);

	if (in->failed || wanted > in->rest.length / 16)
		return -EINVAL;
	if (wanted && !(*entries = calloc(wanted, entry_size)))
		return -ENOMEM;
	*count = wanted;
	return 0;
}

static int unpack_acks(struct unpacker *in, struct notify_ack_t **acks, size_t *count)
{
	int err = allocate_entries(in, sizeof(**acks), (void **)acks, count);

	for (size_t i = 0; !err && i < *count; i++) {
		struct notify_ack_t *ack = &(*acks)[i];

		ack->notifier_id = unpack_number(in, 8);
		ack->cookie = unpack_number(in, 8);

		bytes_t answer = unpack_string(in);

		if (answer.length && !(ack->payload = malloc(answer.length)))
			return -ENOMEM;
		ack->payload_len = bytes_copy(ack->payload, answer).length;
	}
	return err;
}

int rados_decode_notify_response(char *outcome, size_t length, struct notify_ack_t **acks,
				 size_t *ack_count, struct notify_timeout_t **late,
				 size_t *late_count)
{
	struct unpacker in = { .rest = bytes_of(outcome, length) };

	if (!outcome || length > UINT32_MAX || !acks || !ack_count || !late || !late_count)
		return -EINVAL;
	*acks = NULL;
	*late = NULL;
	*ack_count = *late_count = 0;

	int err = unpack_acks(&in, acks, ack_count);

	if (!err)
		err = allocate_entries(&in, sizeof(**late), (void **)late, late_count);
	for (size_t i = 0; i < *late_count; i++) {
		(*late)[i].notifier_id = unpack_number(&in, 8);
		(*late)[i].cookie = unpack_number(&in, 8);
	}
	if (err) {
		rados_free_notify_response(*acks, *ack_count, NULL);
		*acks = NULL;
		*ack_count = 0;
	}
	return err;
}

void rados_free_notify_response(struct notify_ack_t *acks, size_t ack_count,
				struct notify_timeout_t *late)
{
	for (size_t i = 0; i < ack_count; i++)
		free(acks[i].payload);
	free(acks);
	free(late);
}
