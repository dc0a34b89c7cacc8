/* Has one daemon measure its link to another. */
#include "client/api/handles.h"
#include "common/msg/gauge.h"

struct link_job {
	struct job job;
	const gauge_end_t *from;
	const gauge_order_t *order;
	struct connection *connection;
	struct io_timer timeout;
	gauge_result_t *result;
	struct error *error;
};

static void end(struct link_job *link, int code, bytes_t reason)
{
	link->result->result = error_set(link->error, code, "%.*s", BYTES_ARG(reason));
	link->result->reason = (bytes_t){ 0 };
	if (link->connection)
		connection_close(link->connection);
	io_timer_stop(engine_io(link->job.engine), &link->timeout);
	engine_finish(&link->job);
}

static void on_result(struct connection *connection, struct message *message)
{
	struct link_job *link = connection_owner(connection);

	if (message->type != MSG_GAUGE_RESULT)
		return;
	*link->result = *(const gauge_result_t *)message->body;
	end(link, MIN(link->result->result, 0), link->result->reason);
}

static void on_closed(struct connection *connection, int error, const char *reason)
{
	struct link_job *link = connection_owner(connection);

	link->connection = NULL;
	if (error == -ECONNRESET)
		reason = "it hung up, so it has stopped or the key may not administer it";
	end(link, error, bytes_of_string(reason));
}

static void time_out(struct io_timer *timer)
{
	end(container_of(timer, struct link_job, timeout), -ETIMEDOUT,
	    bytes_of_string("it does not answer"));
}

static void abort_job(struct job *job, int error)
{
	end(container_of(job, struct link_job, job), error, bytes_of_string(strerror(-error)));
}

static void start(struct job *job)
{
	static const struct connection_handlers handlers = { .received = on_result,
							     .closed = on_closed };
	struct link_job *link = container_of(job, struct link_job, job);

	link->connection = mon_client_dial(client_monitor(engine_client(job->engine)), link->from,
					   &handlers, link);
	if (!link->connection) {
		end(link, -ENOENT, bytes_of_string("it is not up"));
		return;
	}
	connection_send(link->connection, MSG_GAUGE_ORDER, link->order, NULL);
	/* The daemon may wait for a first answer, a last round trip, and each last burst. */
	io_timer_start(engine_io(job->engine), &link->timeout,
		       2 * link->order->duration_ns + 7 * GAUGE_PATIENCE_NS);
}

int tenure_gauge_link(rados_t cluster, const gauge_end_t *from, const gauge_order_t *order,
		      gauge_result_t *result, struct error *error)
{
	struct link_job link = { .job = { .start = start, .abort = abort_job },
				 .from = from,
				 .order = order,
				 .timeout.fire = time_out,
				 .result = result,
				 .error = error };
	int err = engine_run(((struct cluster *)cluster)->engine, &link.job);

	return err ? error_set_errno(error, err, "cannot ask") : result->result;
}
