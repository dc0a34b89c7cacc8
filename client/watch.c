#include "client/watch.h"

#include "common/base/packed.h"

static int submit(struct watch *watch, enum step_code code,
		  void (*done)(struct request *request, const osd_op_reply_t *reply,
			       const struct chain *data))
{
	watch->step =
		(op_step_t){ .code = code, .offset = watch->cookie, .length = watch->timeout_ns };
	watch->request = (struct request){ .object = watch->object,
					   .steps = { &watch->step, 1 },
					   .done = done };

	int err = client_submit(watch->client, &watch->request);

	watch->in_flight = !err;
	return err;
}

static void polled(struct request *request, const osd_op_reply_t *reply, const struct chain *data);

static int poll_again(struct watch *watch, const osd_op_reply_t *reply)
{
	watch->in_flight = false;
	if (reply->result < 0)
		return reply->result;
	watch->confirmed_ns = watch->request.submitted_ns;
	return submit(watch, STEP_WATCH_POLL, polled);
}

/* The watch went with its object or pool, and librados has one error for all such ends. */
static void polled(struct request *request, const osd_op_reply_t *reply, const struct chain *data)
{
	struct watch *watch = container_of(request, struct watch, request);
	int err = poll_again(watch, reply);

	if (err) {
		watch->failed(watch, err == -ENOENT || err == -EBLOCKLISTED ? -ENOTCONN : err);
		return;
	}

	struct unpacker in = { .rest = bytes_of(data->length ? chain_slices(data)->data : NULL,
						data->length) };

	/* A callback may stop the watch. */
	while (watch->in_flight && in.rest.length && !in.failed) {
		struct notification notification = { .id = unpack_number(&in, 8) };

		notification.notifier = unpack_number(&in, 8);
		notification.payload = unpack_string(&in);
		if (!in.failed)
			watch->notified(watch, &notification);
	}
}

static void registered(struct request *request, const osd_op_reply_t *reply,
		       const struct chain *data UNUSED)
{
	struct watch *watch = container_of(request, struct watch, request);

	watch->registered(watch, poll_again(watch, reply));
}

int watch_start(struct watch *watch, struct client *client)
{
	watch->client = client;
	return submit(watch, STEP_WATCH, registered);
}

void watch_stop(struct watch *watch)
{
	if (watch->in_flight)
		client_cancel(watch->client, &watch->request);
	watch->in_flight = false;
}
