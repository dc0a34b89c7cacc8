#include "client/client.h"

#include <stdio.h>

#include "client/tracker.h"

#define FIRST_BACK_OFF_NS MILLISECONDS(2)
#define LAST_BACK_OFF_NS MILLISECONDS(200)
#define WATCH_NS SECONDS(1)
#define ROOM_PROBE_NS MILLISECONDS(100)
#define ROOM_PROBE_NS_PER_BYTE 30 /* so that waiting costs the network about 32 MiB/s at most */

/* The way to one incarnation of an OSD. It is dialled only while requests want it. */
struct route {
	struct client *client;
	incarnation_t to;
	struct connection *connection;
	bool open;
	const struct request *landing; /* whose memory the connection is writing to */
	struct io_timer rest;
	uint64_t back_off_ns;
	char reason[128]; /* why the latest connection ended */
	UT_hash_handle hh;
};

struct client {
	struct client_config config;
	struct messenger *messenger;
	struct mon_client *monitor;
	struct tracker tracker;
	struct route *routes;
	struct io_task pump;
	struct io_timer watch, room_probe;
	uint64_t quiet_until_ns; /* about slow requests */
	char *service;
};

static void wake_pump(struct client *client)
{
	if (!TAILQ_EMPTY(&client->tracker.due))
		io_defer(client->config.io, &client->pump);
}

static void start_room_probe(struct client *client)
{
	const struct request *next = TAILQ_FIRST(&client->tracker.awaiting_room);

	if (next && !client->room_probe.armed)
		io_timer_start(client->config.io, &client->room_probe,
			       ROOM_PROBE_NS +
				       (uint64_t)next->data.length * ROOM_PROBE_NS_PER_BYTE);
}

static void probe_room(struct io_timer *timer)
{
	struct client *client = container_of(timer, struct client, room_probe);

	tracker_probe_room(&client->tracker);
	wake_pump(client);
	start_room_probe(client);
}

/* Routes */

static struct route *find_route(const struct client *client, osd_id_t osd)
{
	struct route *route;

	HASH_FIND_BYHASHVALUE(hh, client->routes, &osd, sizeof(osd), (unsigned)osd, route);
	return route;
}

static void hang_up(struct route *route)
{
	if (route->connection)
		connection_close(route->connection);
	route->connection = NULL;
	route->open = false;
	route->landing = NULL;
	io_timer_stop(route->client->config.io, &route->rest);
}

static void resend(struct route *route)
{
	tracker_resend(&route->client->tracker, route->to.osd);
	wake_pump(route->client);
}

static void end_rest(struct io_timer *timer)
{
	resend(container_of(timer, struct route, rest));
}

/* After a connection that carried a reply, the first try is at once. */
static void rest(struct route *route, const char *reason)
{
	snprintf(route->reason, sizeof(route->reason), "%s", reason);
	io_timer_start(route->client->config.io, &route->rest, route->back_off_ns);
	route->back_off_ns = MIN(2 * route->back_off_ns + FIRST_BACK_OFF_NS, LAST_BACK_OFF_NS);
}

static void opened(struct connection *connection)
{
	struct route *route = connection_owner(connection);

	route->open = true;
	resend(route);
}

static void closed(struct connection *connection, int error UNUSED, const char *reason)
{
	struct route *route = connection_owner(connection);

	route->connection = NULL;
	hang_up(route);
	rest(route, reason);
}

static void *place_data(struct connection *connection, enum message_type type, const void *body,
			size_t length)
{
	struct route *route = connection_owner(connection);
	const struct request *request =
		type == MSG_OSD_OP_REPLY
			? tracker_match(&route->client->tracker, route->to.osd, body)
			: NULL;

	if (!request || length > request->landing_length)
		return NULL;
	route->landing = request;
	return request->landing;
}

static void received(struct connection *connection, struct message *message)
{
	struct route *route = connection_owner(connection);
	struct client *client = route->client;

	route->landing = NULL;
	if (message->type != MSG_OSD_OP_REPLY)
		return;

	const osd_op_reply_t *reply = message->body;
	struct request *request = tracker_match(&client->tracker, route->to.osd, reply);

	if (!request)
		return;
	route->back_off_ns = 0;
	if (reply->deferred) {
		tracker_defer(&client->tracker, request, reply->result);
		start_room_probe(client);
		wake_pump(client);
		return;
	}
	tracker_finish(&client->tracker, request);
	wake_pump(client);
	request->done(request, reply, &message->data);
}

static void dial(struct route *route)
{
	static const struct connection_handlers handlers = {
		.opened = opened, .received = received, .place_data = place_data, .closed = closed
	};
	struct client *client = route->client;
	const osd_info_t *osd = osdmap_osd(client->tracker.map, route->to.osd);
	const credential_t *ticket = mon_client_ticket(client->monitor, osd->osd);

	if (ticket)
		route->connection = messenger_connect(client->messenger, &osd->addr, LANE_DATA,
						      ticket, &handlers, route);
	if (!route->connection)
		rest(route, ticket ? "out of memory" : "the monitors have given no ticket for it");
}

static struct route *add_route(struct client *client, osd_id_t osd)
{
	struct route *route = calloc(1, sizeof(*route));

	if (!route)
		return NULL;
	route->client = client;
	route->to = (incarnation_t){ osd, osdmap_osd(client->tracker.map, osd)->up_from };
	route->rest.fire = end_rest;
	HASH_ADD_BYHASHVALUE(hh, client->routes, to.osd, sizeof(osd), (unsigned)osd, route);
	if (route->hh.tbl)
		return route;
	free(route);
	return NULL;
}

static void remove_route(struct client *client, struct route *route)
{
	hang_up(route);
	/* NOLINTNEXTLINE(clang-analyzer-*): uthash frees its table only with the last item */
	HASH_DEL(client->routes, route);
	free(route);
}

/* Requests */

static bool borrows_data(const struct request *request)
{
	for (uint32_t i = 0; i < request->data.count; i++)
		if (!chain_slices(&request->data)[i].buf)
			return true;
	return false;
}

/* Abandons an attempt. Only a reset takes the caller's memory back from a connection. */
static void recall(struct client *client, const struct request *request)
{
	struct route *route = find_route(client, request->sent_to);

	if (route && route->open &&
	    (route->landing == request ||
	     (borrows_data(request) && connection_backlog(route->connection)))) {
		hang_up(route);
		resend(route);
	}
}

void client_cancel(struct client *client, struct request *request)
{
	recall(client, request);
	tracker_remove(&client->tracker, request);
	wake_pump(client);
}

static void fail(struct client *client, struct request *request, int error)
{
	client_cancel(client, request);
	request->done(request, &(osd_op_reply_t){ .result = error }, &(struct chain){ 0 });
}

static void tell(const struct client *client, void (*listener)(void *owner, const char *reason),
		 const struct request *request, const char *what)
{
	const struct route *route = find_route(client, request->osd);
	struct error cause, reason;

	if (!listener)
		return;
	if (mon_client_lost_since(client->monitor)) {
		mon_client_explain(client->monitor, &reason);
		error_set(&cause, 0, "no monitor leads (%s)", reason.text);
	} else if (request->deferral == -ENOSPC || request->deferral == -EDQUOT) {
		error_set(&cause, 0, "%s",
			  request->deferral == -ENOSPC ? "an OSD of its PG is full"
						       : "its pool has reached its quota");
	} else if (request->osd == NO_OSD) {
		error_set(&cause, 0, "none of its PG's OSDs is up");
	} else if (route && !route->open && route->reason[0]) {
		error_set(&cause, 0, "cannot reach osd.%d: %s", request->osd, route->reason);
	} else if (route && route->open && connection_backlog(route->connection)) {
		error_set(&cause, 0,
			  "osd.%d has not taken all that was sent; it may be short of memory",
			  request->osd);
	} else {
		error_set(&cause, 0, "osd.%d has not answered; its PG may be inactive",
			  request->osd);
	}
	error_set(&reason, 0, "an operation %s after %.3g s: %s", what,
		  (double)(io_now(client->config.io) - request->submitted_ns) / SECONDS(1),
		  cause.text);
	listener(client->config.owner, reason.text);
}

static void dispatch(struct client *client, struct request *request, uint64_t now_ns)
{
	struct route *route = find_route(client, request->osd);

	if (!route && !(route = add_route(client, request->osd))) {
		fail(client, request, -ENOMEM);
	} else if (route->open) {
		/* On the same connection the old attempt is over before the new one is answered. */
		if (request->sent_to != request->osd)
			recall(client, request);

		osd_op_t op = tracker_stamp(&client->tracker, request, now_ns);

		connection_send(route->connection, MSG_OSD_OP, &op, &request->data);
	} else if (!route->connection && !route->rest.armed) {
		dial(route);
	}
}

static void pump(struct io_task *task)
{
	struct client *client = container_of(task, struct client, pump);
	uint64_t now_ns = io_now(client->config.io);
	struct request *request;

	while ((request = tracker_next(&client->tracker, now_ns))) {
		if (request->error == -ETIMEDOUT)
			tell(client, client->config.gave_up, request, "is too old to resend");
		if (request->error)
			fail(client, request, request->error);
		else if (mon_client_is_rejected(client->monitor))
			fail(client, request, -EACCES);
		else
			dispatch(client, request, now_ns);
	}
}

/* Timeouts. All requests have the same, so one timer watches the oldest. */

static uint64_t deadline_of(const struct client *client, const struct request *request)
{
	uint64_t lost_since = mon_client_lost_since(client->monitor);

	if (client->config.op_timeout_ns)
		return request->submitted_ns + client->config.op_timeout_ns;
	return lost_since ? MAX(lost_since, request->submitted_ns) + CLIENT_PATIENCE_NS
			  : UINT64_MAX;
}

static void start_watch(struct client *client, uint64_t now_ns)
{
	const struct request *oldest = tracker_oldest(&client->tracker);

	if (oldest)
		io_timer_start(client->config.io, &client->watch,
			       MIN(MAX(deadline_of(client, oldest), now_ns) - now_ns, WATCH_NS));
}

static void watch(struct io_timer *timer)
{
	struct client *client = container_of(timer, struct client, watch);
	uint64_t now_ns = io_now(client->config.io);
	struct request *oldest = tracker_oldest(&client->tracker);

	if (!oldest)
		return;
	if (deadline_of(client, oldest) <= now_ns) {
		tell(client, client->config.gave_up, oldest, "timed out");
	} else if (now_ns - oldest->submitted_ns >= CLIENT_SLOW_NS &&
		   now_ns >= client->quiet_until_ns) {
		client->quiet_until_ns = now_ns + CLIENT_PATIENCE_NS;
		tell(client, client->config.slow, oldest, "is still waiting");
	}
	while ((oldest = tracker_oldest(&client->tracker)) && deadline_of(client, oldest) <= now_ns)
		fail(client, oldest, -ETIMEDOUT);
	start_watch(client, now_ns);
}

int client_submit(struct client *client, struct request *request)
{
	uint64_t now_ns = io_now(client->config.io);
	int err = tracker_add(&client->tracker, request, now_ns);

	if (!client->watch.armed && !request->lingers)
		start_watch(client, now_ns);
	wake_pump(client);
	return err;
}

uint64_t client_patience(const struct client *client)
{
	return client->config.op_timeout_ns ? client->config.op_timeout_ns : CLIENT_PATIENCE_NS;
}

void client_set_op_timeout(struct client *client, uint64_t timeout_ns)
{
	client->config.op_timeout_ns = timeout_ns;
	start_watch(client, io_now(client->config.io));
}

/* The monitors */

static void handle_map(void *owner, const osdmap_t *map, bytes_t increment UNUSED)
{
	struct client *client = owner;
	struct route *route, *next;

	tracker_set_map(&client->tracker, map);
	HASH_ITER(hh, client->routes, route, next) {
		if (!osdmap_is_current(map, route->to)) {
			resend(route);
			remove_route(client, route);
		}
	}
	wake_pump(client);
}

static void caught_up(void *owner, epoch_t oldest_kept UNUSED)
{
	const struct client *client = owner;

	if (client->config.caught_up)
		client->config.caught_up(client->config.owner);
}

static void rejected(void *owner, int error, const char *reason)
{
	struct client *client = owner;
	struct request *request;

	if (client->config.rejected)
		client->config.rejected(client->config.owner, error, reason);
	/* What their callbacks submit is left to the pump. */
	for (uint64_t last_tid = client->tracker.last_tid;
	     (request = client->tracker.requests) && request->tid <= last_tid;)
		fail(client, request, -EACCES);
}

static void announce_service(void *owner)
{
	struct client *client = owner;

	if (client->service)
		mon_client_send(client->monitor, MSG_MON_SERVICE,
				&(mon_service_t){ bytes_of_string(client->service) });
}

const char *client_service(const struct client *client)
{
	return client->service;
}

void client_set_service(struct client *client, char *json)
{
	free(client->service);
	client->service = json;
	announce_service(client);
}

static int start_monitor(struct client *client, struct error *error)
{
	struct mon_client_config config = { .io = client->config.io,
					    .messenger = client->messenger,
					    .mons = client->config.mons,
					    .key = client->config.key,
					    .fsid = client->config.fsid,
					    .owner = client,
					    .connected = announce_service,
					    .map = handle_map,
					    .caught_up = caught_up,
					    .rejected = rejected };
	int err = mon_client_create(&config, &client->monitor);

	explicit_bzero(&client->config.key, sizeof(client->config.key));
	return err ? error_set_errno(error, err, "cannot start to look for the monitors") : 0;
}

int client_create(const struct client_config *config, struct client **created, struct error *error)
{
	struct client *client = calloc(1, sizeof(*client));
	struct messenger_config messenger = { .io = config->io,
					      .secure = config->secure,
					      .handshake = config->handshake,
					      .settings = config->settings };

	if (!client)
		return error_set_errno(error, -ENOMEM, "cannot make a client");
	client->config = *config;
	client->pump.run = pump;
	client->watch.fire = watch;
	client->room_probe.fire = probe_room;
	tracker_init(&client->tracker);

	int err = messenger_create(&messenger, &client->messenger, error);

	if (err || (err = start_monitor(client, error)))
		client_destroy(client);
	else
		*created = client;
	return err;
}

void client_destroy(struct client *client)
{
	struct route *route, *next;

	if (!client)
		return;
	HASH_ITER(hh, client->routes, route, next)
		remove_route(client, route);
	tracker_free(&client->tracker);
	mon_client_destroy(client->monitor);
	if (client->messenger)
		messenger_destroy(client->messenger);
	io_cancel(client->config.io, &client->pump);
	io_timer_stop(client->config.io, &client->watch);
	io_timer_stop(client->config.io, &client->room_probe);
	free(client->service);
	free(client);
}

struct mon_client *client_monitor(const struct client *client)
{
	return client->monitor;
}
