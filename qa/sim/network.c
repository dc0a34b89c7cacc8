/*
 * TCP between simulated machines. Each end of a connection has a stream of outgoing bytes, and at
 * most one event on its way to the other end: a connect, a run of bytes, or the close that follows
 * them. An event that meets a cut link stalls until the links change.
 */
#include "common/base/crc32c.h"
#include "qa/sim/world.h"

enum {
	SMALL_TRANSFER_BYTES = 1400,
	FIRST_FREE_PORT = 32768
};

/* As the real loop sets it. */
#define KEEPALIVE_NS SECONDS(30)

/* Offsets into `bytes`, in rising order. */
struct stream {
	struct builder bytes;
	size_t received, arrived, travelling;
};

enum endpoint_state {
	ENDPOINT_UNUSED, /* the far end of a connect that has not arrived */
	ENDPOINT_LISTENING,
	ENDPOINT_CONNECTING,
	ENDPOINT_OPEN,
	ENDPOINT_CLOSING, /* the peer is yet to learn of it */
	ENDPOINT_GONE,	  /* its machine answers any byte with a reset */
};

struct endpoint {
	struct io_socket socket;
	enum endpoint_state state;
	struct sim_machine *machine; /* NULL if no machine has the address */
	struct sim_process *process;
	addr_t addr;
	bool held; /* its user has yet to close it */

	unsigned wanted, pending; /* events that it may be given; that it is about to be */
	TAILQ_ENTRY(endpoint) ready_link;
	bool peer_closed, close_by_reset;
	int error;

	struct connection *connection;
	struct endpoint *peer;
	struct stream out;
	struct sim_event arrival;
	bool stalled;

	TAILQ_HEAD(, endpoint) backlog;
	TAILQ_ENTRY(endpoint) backlog_link;
	LIST_ENTRY(endpoint) listener_link;
};

struct connection {
	struct sim *sim;
	struct sim_event keepalive;
	uint8_t first_bytes[8], first_length; /* from the end that connects */
	struct endpoint ends[2];	      /* the one that connects comes first */
	TAILQ_ENTRY(connection) link;
};

static struct endpoint *endpoint_of(struct io_socket *socket)
{
	return container_of(socket, struct endpoint, socket);
}

static struct link *link_from(struct endpoint *end)
{
	return &end->machine->links[end->peer->machine->index];
}

/* An edge comes once, and is wanted again only after a short transfer. */
static void raise_events(struct endpoint *end, unsigned events)
{
	if (!(events & IO_HANGUP))
		events &= end->wanted;
	if (!events || !end->held || end->process->dead)
		return;
	if (!end->pending)
		TAILQ_INSERT_TAIL(&end->process->ready_sockets, end, ready_link);
	end->pending |= events;
	end->wanted &= ~events;
	process_wake(end->process);
}

static unsigned take_events(struct endpoint *end)
{
	unsigned events = end->pending;

	if (events)
		TAILQ_REMOVE(&end->process->ready_sockets, end, ready_link);
	end->pending = 0;
	return events;
}

void network_signal_sockets(struct sim_process *process)
{
	while (!TAILQ_EMPTY(&process->ready_sockets)) {
		struct endpoint *end;

		TAILQ_FOREACH(end, &process->ready_sockets, ready_link) {
			if (end->socket.urgent)
				break;
		}
		if (!end)
			end = TAILQ_FIRST(&process->ready_sockets);

		unsigned events = take_events(end);

		if (end->socket.ready)
			end->socket.ready(&end->socket, events);
	}
}

static void depart(struct endpoint *end)
{
	struct sim *sim = end->connection->sim;

	if (end->arrival.slot || end->stalled)
		return;

	size_t waiting = end->out.bytes.length - end->out.arrived;

	if (waiting > 1 && sim_chance(sim, sim->tuning.short_transfer_percent))
		waiting = sim_between(sim, 1, waiting - 1);
	end->out.travelling = end->out.arrived + waiting;
	sim_schedule(sim, &end->arrival,
		     sim_latency(sim, sim->tuning.network_ns) +
			     (end->peer->machine ? link_from(end)->extra_ns : 0));
}

static void stop_sending(struct endpoint *end)
{
	sim_unschedule(end->connection->sim, &end->arrival);
	end->stalled = false;
}

/* An idle end learns from its probe that the other has gone without a word. */
static void send_keepalive(struct sim_event *event)
{
	struct connection *connection = container_of(event, struct connection, keepalive);

	for (struct endpoint *end = connection->ends; end < connection->ends + 2; end++) {
		if (end->state == ENDPOINT_OPEN && !end->error)
			depart(end);
	}
}

static void fall_silent(struct endpoint *end)
{
	stop_sending(end);
	sim_schedule(end->connection->sim, &end->connection->keepalive, KEEPALIVE_NS);
}

/* The end learns that the connection is broken. */
static void fail(struct endpoint *end, int error)
{
	fall_silent(end);
	if (end->state == ENDPOINT_CLOSING)
		end->state = ENDPOINT_GONE;
	if (end->error)
		return;
	end->error = error;
	raise_events(end, IO_READABLE | IO_WRITABLE | IO_HANGUP);
}

static void connection_free(struct connection *connection)
{
	TAILQ_REMOVE(&connection->sim->connections, connection, link);
	builder_free(&connection->ends[0].out.bytes);
	builder_free(&connection->ends[1].out.bytes);
	free(connection);
}

static bool is_finished(const struct endpoint *end)
{
	return !end->held && (end->state == ENDPOINT_UNUSED || end->state == ENDPOINT_CLOSING ||
			      end->state == ENDPOINT_GONE);
}

static void free_if_finished(struct connection *connection)
{
	if (!is_finished(&connection->ends[0]) || !is_finished(&connection->ends[1]))
		return;
	stop_sending(&connection->ends[0]);
	stop_sending(&connection->ends[1]);
	sim_unschedule(connection->sim, &connection->keepalive);
	connection_free(connection);
}

static void reset(struct connection *connection)
{
	fail(&connection->ends[0], -ECONNRESET);
	fail(&connection->ends[1], -ECONNRESET);
}

static struct endpoint *find_listener(struct sim_machine *machine, uint16_t port)
{
	struct endpoint *listener;

	LIST_FOREACH(listener, &machine->sim->listeners, listener_link) {
		if (listener->state == ENDPOINT_LISTENING && listener->machine == machine &&
		    listener->addr.port == port)
			return listener;
	}
	return NULL;
}

static void connect_arrives(struct endpoint *end)
{
	struct endpoint *far = end->peer;
	struct endpoint *listener = find_listener(far->machine, far->addr.port);

	if (link_from(far)->state == SIM_LINK_CUT) {
		end->stalled = true;
	} else if (!listener) {
		fail(end, -ECONNREFUSED);
	} else {
		end->state = far->state = ENDPOINT_OPEN;
		far->process = listener->process;
		TAILQ_INSERT_TAIL(&listener->backlog, far, backlog_link);
		raise_events(listener, IO_READABLE);
		raise_events(end, IO_WRITABLE);
	}
}

/* Counts `*length` bytes past the wire. If it trips, that becomes the number before the fault. */
static bool trips(struct tripwire *wire, size_t *length)
{
	if (!wire->set)
		return false;
	if (wire->bytes >= *length) {
		wire->bytes -= *length;
		return false;
	}
	*length = wire->bytes;
	wire->set = false;
	return true;
}

static void bytes_arrive(struct endpoint *end)
{
	struct stream *out = &end->out;
	size_t length = out->travelling - out->arrived;
	bool broken = trips(&link_from(end)->reset, &length);
	size_t intact = length;

	if (trips(&link_from(end)->corrupt, &intact))
		out->bytes.data[out->arrived + intact] ^= 0xff;
	out->arrived += length;
	if (length)
		raise_events(end->peer, IO_READABLE);
	if (broken) {
		reset(end->connection);
	} else if (out->arrived < out->bytes.length) {
		depart(end);
	} else if (end->state == ENDPOINT_CLOSING) {
		end->state = ENDPOINT_GONE;
		end->peer->peer_closed = true;
		raise_events(end->peer, IO_READABLE | IO_HANGUP);
	}
}

static bool is_held(const struct link *link, const struct connection *connection)
{
	uint8_t value = connection->first_bytes[link->held_offset];

	return link->held_offset < connection->first_length && value < 8 &&
	       link->held_values >> value & 1;
}

static bool is_blocked(struct endpoint *end)
{
	enum sim_link state = link_from(end)->state;

	return state == SIM_LINK_CUT || !end->peer->machine->powered ||
	       is_held(link_from(end), end->connection) ||
	       (state == SIM_LINK_SMALL_ONLY &&
		end->out.travelling - end->out.arrived > SMALL_TRANSFER_BYTES);
}

static void arrive(struct sim_event *event)
{
	struct endpoint *end = container_of(event, struct endpoint, arrival), *far = end->peer;

	if (!far->machine) {
		fail(end, -EHOSTUNREACH);
	} else if (link_from(end)->state == SIM_LINK_REFUSE) {
		fail(end, end->state == ENDPOINT_CONNECTING ? -ECONNREFUSED : -ECONNRESET);
	} else if (is_blocked(end)) {
		end->stalled = true;
	} else if (end->state == ENDPOINT_CONNECTING) {
		connect_arrives(end);
	} else if (end->close_by_reset) {
		reset(end->connection);
	} else if (far->state == ENDPOINT_GONE || far->error) {
		if (link_from(far)->state == SIM_LINK_CUT)
			end->stalled = true;
		else
			fail(end, -ECONNRESET);
	} else {
		bytes_arrive(end);
	}
}

void network_retry(struct sim *sim)
{
	struct connection *connection;

	TAILQ_FOREACH(connection, &sim->connections, link) {
		for (struct endpoint *end = connection->ends; end < connection->ends + 2; end++) {
			if (end->stalled) {
				end->stalled = false;
				depart(end);
			}
		}
	}
}

static uint16_t free_port(struct sim_machine *machine)
{
	do
		machine->last_port = FIRST_FREE_PORT | (machine->last_port + 1);
	while (find_listener(machine, machine->last_port));
	return machine->last_port;
}

static struct io_socket *hand_over(struct endpoint *end, struct sim_process *process)
{
	end->process = process;
	end->machine = process->machine;
	end->socket.io = &process->io;
	end->held = true;
	end->wanted = IO_READABLE | IO_WRITABLE;
	process->open_handles++;
	return &end->socket;
}

static bool has_ip(const addr_t *addr, addr_t other)
{
	other.port = addr->port;
	return addr_equal(addr, &other);
}

static bool can_bind(const struct sim_machine *machine, const addr_t *addr)
{
	return has_ip(addr, sim_addr(machine, 0)) || has_ip(addr, addr_ipv4(0, 0)) ||
	       has_ip(addr, (addr_t){ 0 });
}

int network_listen(struct io *io, addr_t *addr, struct io_socket **socket)
{
	struct sim_process *process = process_of(io);

	if (!can_bind(process->machine, addr))
		return -EADDRNOTAVAIL;
	if (!addr->port)
		addr->port = free_port(process->machine);
	if (find_listener(process->machine, addr->port))
		return -EADDRINUSE;

	struct endpoint *listener = NEW(struct endpoint);

	listener->state = ENDPOINT_LISTENING;
	listener->addr = *addr;
	TAILQ_INIT(&listener->backlog);
	LIST_INSERT_HEAD(&process->sim->listeners, listener, listener_link);
	*socket = hand_over(listener, process);
	return 0;
}

int network_accept(struct io_socket *listener, addr_t *from, struct io_socket **socket)
{
	struct endpoint *listening = endpoint_of(listener);
	struct endpoint *end = TAILQ_FIRST(&listening->backlog);

	if (!end) {
		listening->wanted |= IO_READABLE;
		return -EAGAIN;
	}
	TAILQ_REMOVE(&listening->backlog, end, backlog_link);
	if (from)
		*from = end->peer->addr;
	*socket = hand_over(end, listening->process);
	if (end->error || end->peer_closed)
		raise_events(end, IO_READABLE | IO_HANGUP);
	raise_events(end, IO_WRITABLE | (end->peer->out.arrived ? IO_READABLE : 0));
	return 0;
}

int network_connect(struct io *io, const addr_t *from, const addr_t *to, struct io_socket **socket)
{
	struct sim_process *process = process_of(io);

	if (from && !can_bind(process->machine, from))
		return -EADDRNOTAVAIL;

	struct connection *connection = NEW(struct connection);
	struct endpoint *near = &connection->ends[0], *far = &connection->ends[1];

	connection->sim = process->sim;
	connection->keepalive.fire = send_keepalive;
	TAILQ_INSERT_TAIL(&process->sim->connections, connection, link);
	near->connection = far->connection = connection;
	near->arrival.fire = far->arrival.fire = arrive;
	near->peer = far;
	far->peer = near;
	near->addr = sim_addr(process->machine, free_port(process->machine));
	far->addr = *to;
	FOR_EACH(machine, process->sim->machines) {
		if (has_ip(to, sim_addr(*machine, 0)))
			far->machine = *machine;
	}
	near->state = ENDPOINT_CONNECTING;
	*socket = hand_over(near, process);
	depart(near);
	return 0;
}

static size_t total_length(const struct iovec *iov, int count)
{
	size_t length = 0;

	for (int i = 0; i < count; i++)
		length += iov[i].iov_len;
	return length;
}

static size_t room_in(const struct endpoint *end)
{
	size_t most = end->connection->sim->tuning.socket_buffer_bytes;

	return most - MIN(most, end->out.bytes.length - end->out.received);
}

static void forget_received(struct stream *stream)
{
	size_t left = stream->bytes.length - stream->received;

	if (left > stream->received)
		return;
	memmove(stream->bytes.data, stream->bytes.data + stream->received, left);
	stream->bytes.length = left;
	stream->arrived -= stream->received;
	stream->travelling -= stream->received;
	stream->received = 0;
}

ssize_t network_receive(struct io_socket *socket, const struct iovec *iov, int count)
{
	struct endpoint *end = endpoint_of(socket);
	struct stream *in = &end->peer->out;
	size_t asked = total_length(iov, count), length = MIN(asked, in->arrived - in->received);

	if (length < asked)
		end->wanted |= IO_READABLE;
	if (!length)
		return end->error ? end->error : end->peer_closed || !asked ? 0 : -EAGAIN;
	for (size_t left = length, part; left; left -= part, iov++) {
		part = MIN(left, iov->iov_len);
		bytes_copy(iov->iov_base, bytes_of(in->bytes.data + in->received, part));
		in->received += part;
	}
	forget_received(in);
	raise_events(end->peer, IO_WRITABLE);
	return (ssize_t)length;
}

static void note_first_bytes(struct connection *connection, bytes_t sent)
{
	sent.length = MIN(sent.length, sizeof(connection->first_bytes) - connection->first_length);
	connection->first_length +=
		bytes_copy(connection->first_bytes + connection->first_length, sent).length;
}

ssize_t network_send(struct io_socket *socket, const struct iovec *iov, int count)
{
	struct endpoint *end = endpoint_of(socket);
	struct sim *sim = end->connection->sim;

	if (end->error)
		return end->error;
	if (end->process->dead)
		return -EPIPE;

	size_t asked = total_length(iov, count);
	size_t length = end->state == ENDPOINT_OPEN ? MIN(asked, room_in(end)) : 0;

	if (length > 1 && sim_chance(sim, sim->tuning.short_transfer_percent))
		length = sim_between(sim, 1, length - 1);
	if (length < asked)
		end->wanted |= IO_WRITABLE;
	if (!length)
		return asked ? -EAGAIN : 0;

	uint8_t *to = must(builder_extend(&end->out.bytes, length));

	for (size_t done = 0; done < length; iov++) {
		bytes_t part = bytes_of(iov->iov_base, MIN(length - done, iov->iov_len));

		done += bytes_copy(to + done, part).length;
	}
	if (end == end->connection->ends)
		note_first_bytes(end->connection, bytes_of(to, length));
	if (sim->digest_traffic)
		sim_mix_digest(sim, crc32c(0, to, length));
	depart(end);
	return (ssize_t)length;
}

/* What the kernel does when the descriptor goes. As in Linux, unread bytes make it a reset. */
static void shut(struct endpoint *end)
{
	take_events(end);
	if (end->state == ENDPOINT_CLOSING && end->machine->powered)
		return;
	if (end->state != ENDPOINT_OPEN || end->error || !end->machine->powered) {
		fall_silent(end);
		end->state = ENDPOINT_GONE;
		return;
	}
	end->state = ENDPOINT_CLOSING;
	end->close_by_reset = end->peer->out.received < end->peer->out.arrived;
	depart(end);
}

static void stop_listening(struct endpoint *listener)
{
	struct endpoint *end, *next;

	take_events(listener);
	listener->state = ENDPOINT_GONE;
	TAILQ_FOREACH_SAFE(end, &listener->backlog, backlog_link, next) {
		shut(end);
		end->close_by_reset = true;
		free_if_finished(end->connection);
	}
	TAILQ_INIT(&listener->backlog);
}

void network_close(struct io_socket *socket)
{
	struct endpoint *end = endpoint_of(socket);

	end->process->open_handles--;
	end->held = false;
	if (!end->connection) {
		stop_listening(end);
		LIST_REMOVE(end, listener_link);
		free(end);
		return;
	}
	if (!end->process->dead)
		shut(end);
	free_if_finished(end->connection);
}

void network_end_process(struct sim_process *process)
{
	struct endpoint *listener;
	struct connection *connection;

	LIST_FOREACH(listener, &process->sim->listeners, listener_link) {
		if (listener->process == process)
			stop_listening(listener);
	}
	TAILQ_FOREACH(connection, &process->sim->connections, link) {
		for (struct endpoint *end = connection->ends; end < connection->ends + 2; end++) {
			if (end->process == process)
				shut(end);
		}
	}
}

void network_free(struct sim *sim)
{
	struct endpoint *listener, *next_listener;
	struct connection *connection, *next;

	LIST_FOREACH_SAFE(listener, &sim->listeners, listener_link, next_listener)
		free(listener);
	TAILQ_FOREACH_SAFE(connection, &sim->connections, link, next)
		connection_free(connection);
}

void sim_set_link(struct sim_machine *from, struct sim_machine *to, enum sim_link link)
{
	from->links[to->index].state = link;
	network_retry(from->sim);
}

void sim_delay_link(struct sim_machine *from, struct sim_machine *to, uint64_t extra_ns)
{
	from->links[to->index].extra_ns = extra_ns;
}

void sim_hold_connections(struct sim_machine *from, struct sim_machine *to, unsigned offset,
			  uint8_t values)
{
	INVARIANT(offset < 8);
	from->links[to->index].held_offset = offset;
	from->links[to->index].held_values = values;
	network_retry(from->sim);
}

void sim_heal_network(struct sim *sim)
{
	FOR_EACH(machine, sim->machines)
		memset((*machine)->links, 0, sizeof((*machine)->links));
	network_retry(sim);
}

void sim_reset_connections(struct sim_machine *a, struct sim_machine *b, unsigned percent)
{
	struct connection *connection;

	TAILQ_FOREACH(connection, &a->sim->connections, link) {
		struct sim_machine *near = connection->ends[0].machine;
		struct sim_machine *far = connection->ends[1].machine;

		if (((near == a && far == b) || (near == b && far == a)) &&
		    sim_chance(a->sim, percent))
			reset(connection);
	}
}

void sim_reset_after(struct sim_machine *from, struct sim_machine *to, uint64_t bytes)
{
	from->links[to->index].reset = (struct tripwire){ true, bytes };
}

void sim_corrupt_after(struct sim_machine *from, struct sim_machine *to, uint64_t bytes)
{
	from->links[to->index].corrupt = (struct tripwire){ true, bytes };
}
