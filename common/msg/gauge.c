#include "common/msg/gauge.h"

enum {
	MAX_ROUND_TRIPS = 1 << 16,
	/* For bandwidth, so many bursts are on their way, and only the end of each is answered. */
	BURSTS_IN_FLIGHT = 4,
	BURST_BYTES = 1 << 20,
	BURST_MESSAGES = 256
};

enum gauge_phase {
	PHASE_OPENING, /* the first round trip includes the handshake, and is not counted */
	PHASE_LATENCY,
	PHASE_BANDWIDTH
};

struct gauge_run {
	struct link_gauge *gauge;
	struct connection *connection;
	struct chain data;
	uint64_t duration_ns;
	struct io_timer silence;

	enum gauge_phase phase;
	uint64_t began_ns, answered_ns, bytes_sent;
	unsigned bursts;
	struct {
		uint64_t *items;
		uint32_t count;
	} round_trips_ns;
};

void gauge_answer(struct connection *connection, const struct message *probe)
{
	const gauge_probe_t *body = probe->body;

	/* One that does not take its answers gets no more. */
	if (body->wants_answer && probe->data.length <= MAX_GAUGE_BYTES &&
	    connection_backlog(connection) < BURST_BYTES)
		connection_send(connection, MSG_GAUGE_PROBE, &(gauge_probe_t){ 0 },
				body->wants_data ? &probe->data : NULL);
}

static void refuse(struct connection *asker, int code, const char *reason)
{
	if (!connection_backlog(asker))
		connection_send(
			asker, MSG_GAUGE_RESULT,
			&(gauge_result_t){ .result = code, .reason = bytes_of_string(reason) },
			NULL);
}

static void end_run(struct link_gauge *gauge)
{
	struct gauge_run *run = gauge->run;

	if (!run)
		return;
	if (run->connection)
		connection_close(run->connection);
	io_timer_stop(gauge->io, &run->silence);
	chain_clear(&run->data);
	free(run->round_trips_ns.items);
	free(run);
	gauge->run = NULL;
}

static int compare_times(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

static void report(struct gauge_run *run)
{
	uint64_t *times = run->round_trips_ns.items;
	uint32_t count = run->round_trips_ns.count;
	double seconds = (double)MAX(run->answered_ns - run->began_ns, 1) / (double)SECONDS(1);

	qsort(times, count, sizeof(*times), compare_times);
	connection_send(run->gauge->asker, MSG_GAUGE_RESULT,
			&(gauge_result_t){ .round_trips = count,
					   .median_round_trip_ns = times[count / 2],
					   .longest_round_trip_ns = times[count - 1],
					   .bytes_per_second =
						   (uint64_t)((double)run->bytes_sent / seconds) },
			NULL);
	end_run(run->gauge);
}

static void send_ping(struct gauge_run *run)
{
	connection_send(run->connection, MSG_GAUGE_PROBE, &(gauge_probe_t){ true, true },
			&run->data);
}

static void send_burst(struct gauge_run *run)
{
	uint32_t count = MIN(howmany(BURST_BYTES, run->data.length), BURST_MESSAGES);

	for (uint32_t i = 1; i <= count; i++)
		connection_send(run->connection, MSG_GAUGE_PROBE,
				&(gauge_probe_t){ .wants_answer = i == count }, &run->data);
	run->bytes_sent += (uint64_t)count * run->data.length;
	run->bursts++;
}

static void begin_phase(struct gauge_run *run, enum gauge_phase phase)
{
	run->phase = phase;
	run->began_ns = run->answered_ns;
	if (phase == PHASE_LATENCY)
		send_ping(run);
	while (phase == PHASE_BANDWIDTH && run->bursts < BURSTS_IN_FLIGHT)
		send_burst(run);
}

static void on_answer(struct connection *connection, UNUSED struct message *message)
{
	struct gauge_run *run = ((struct link_gauge *)connection_owner(connection))->run;
	uint64_t asked_ns = run->answered_ns;

	run->answered_ns = io_now(run->gauge->io);

	bool is_over = run->answered_ns - run->began_ns >= run->duration_ns;

	switch (run->phase) {
	case PHASE_OPENING:
		begin_phase(run, PHASE_LATENCY);
		break;
	case PHASE_LATENCY:
		APPEND(run->round_trips_ns, run->answered_ns - asked_ns);
		if (is_over || run->round_trips_ns.count == MAX_ROUND_TRIPS)
			begin_phase(run, PHASE_BANDWIDTH);
		else
			send_ping(run);
		break;
	case PHASE_BANDWIDTH:
		run->bursts--;
		if (!is_over)
			send_burst(run);
		else if (!run->bursts)
			report(run);
		break;
	}
}

static void on_target_closed(struct connection *connection, int error, const char *reason)
{
	struct link_gauge *gauge = connection_owner(connection);

	gauge->run->connection = NULL;
	refuse(gauge->asker, error, reason);
	end_run(gauge);
}

static void check_silence(struct io_timer *timer)
{
	struct gauge_run *run = container_of(timer, struct gauge_run, silence);
	struct link_gauge *gauge = run->gauge;
	uint64_t silent_ns = io_now(gauge->io) - run->answered_ns;

	if (silent_ns < GAUGE_PATIENCE_NS) {
		io_timer_start(gauge->io, timer, GAUGE_PATIENCE_NS - silent_ns);
		return;
	}
	refuse(gauge->asker, -ETIMEDOUT, "no answer comes over the link");
	end_run(gauge);
}

static void start_run(struct link_gauge *gauge, const gauge_order_t *order)
{
	static const struct connection_handlers handlers = { .received = on_answer,
							     .closed = on_target_closed };

	if (!order->size || order->size > MAX_GAUGE_BYTES || order->duration_ns > MAX_GAUGE_NS) {
		refuse(gauge->asker, -EINVAL, "the size or the duration is out of range");
		return;
	}

	struct connection *connection = gauge->connect(gauge, &order->target, &handlers);

	if (!connection) {
		refuse(gauge->asker, -ENOENT, "it knows of no such daemon that is up");
		return;
	}

	struct gauge_run *run = gauge->run = NEW(struct gauge_run);
	struct buf *buf = must(buf_new_aligned(order->size));

	/* Bytes that no link can compress. */
	io_random(gauge->io, buf->data, order->size);
	*run = (struct gauge_run){
		.gauge = gauge,
		.connection = connection,
		.data = { 1, order->size, .first = { buf, buf->data, order->size } },
		.duration_ns = order->duration_ns,
		.silence.fire = check_silence,
		.answered_ns = io_now(gauge->io),
	};
	io_timer_start(gauge->io, &run->silence, GAUGE_PATIENCE_NS);
	send_ping(run);
}

void gauge_stop(struct link_gauge *gauge)
{
	end_run(gauge);
	if (gauge->asker)
		connection_close(gauge->asker);
	gauge->asker = NULL;
}

/* Each order comes on a connection of its own, and is checked there. */
static void on_operator_spoke(struct connection *connection, UNUSED struct message *message)
{
	gauge_stop(connection_owner(connection));
}

static void on_operator_left(struct connection *connection, UNUSED int error,
			     UNUSED const char *reason)
{
	struct link_gauge *gauge = connection_owner(connection);

	gauge->asker = NULL;
	end_run(gauge);
}

bool gauge_take_order(struct link_gauge *gauge, struct connection *connection,
		      const gauge_order_t *order)
{
	static const struct connection_handlers handlers = { .received = on_operator_spoke,
							     .closed = on_operator_left };

	if (gauge->run) {
		refuse(connection, -EBUSY, "it is measuring another link");
		return false;
	}
	gauge_stop(gauge);
	gauge->asker = connection;
	connection_adopt(connection, &handlers, gauge);
	start_run(gauge, order);
	return true;
}
