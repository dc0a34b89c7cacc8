/* Which incarnations there are sessions with, and which session a new connection belongs to. */
#include <stdio.h>

#include "common/base/log.h"
#include "common/msg/gauge.h"
#include "common/msg/session.h"

/* An accepted connection whose hello has not come. */
struct arrival {
	struct peers *peers;
	LIST_ENTRY(arrival) link;
	struct connection *connection;
	struct io_timer timeout;
	bool probed;
};

/* Incarnations */

static struct peer *find_peer(const struct peers *peers, osd_id_t osd)
{
	return (uint32_t)osd < peers->osds.count ? peers->osds.items[osd] : NULL;
}

static void end_sessions(struct peer *peer)
{
	for (int lane = 0; lane < LANES; lane++) {
		session_end(&peer->sessions[lane]);
		session_init(&peer->sessions[lane], peer, lane);
	}
}

static void free_peer(struct peer *peer)
{
	if (peer)
		end_sessions(peer);
	free(peer);
}

static struct peer *replace_peer(struct peers *peers, incarnation_t who)
{
	struct peer *peer = NEW(struct peer);

	INVARIANT(who.osd >= 0 && who.osd < MAX_OSDS);
	peer->peers = peers;
	peer->who = who;
	snprintf(peer->name, sizeof(peer->name), "osd.%d@%" PRIu32, who.osd, who.up_from);
	for (int lane = 0; lane < LANES; lane++)
		session_init(&peer->sessions[lane], peer, lane);
	while (peers->osds.count <= (uint32_t)who.osd)
		APPEND(peers->osds, NULL);
	free_peer(peers->osds.items[who.osd]);
	peers->osds.items[who.osd] = peer;
	return peer;
}

/* Takes note that this incarnation exists. NULL unless it is another OSD's, and may still be up. */
static struct peer *meet(struct peers *peers, incarnation_t who)
{
	struct peer *peer = find_peer(peers, who.osd);

	if (!peers->self.up_from || !who.up_from || who.osd == peers->self.osd)
		return NULL;
	if (!peer || peer->who.up_from < who.up_from)
		return replace_peer(peers, who);
	return peer->who.up_from == who.up_from && !peer->down ? peer : NULL;
}

void peers_set_up(struct peers *peers, incarnation_t who, const addr_t *addr)
{
	struct peer *peer = meet(peers, who);

	if (!peer || (peer->has_addr && addr_equal(&peer->addr, addr)))
		return;
	peer->addr = *addr;
	peer->has_addr = true;
	for (int lane = 0; lane < LANES; lane++)
		session_learn_addr(&peer->sessions[lane]);
}

void peers_set_down(struct peers *peers, incarnation_t who)
{
	struct peer *peer = meet(peers, who);

	if (!peer)
		return;
	peer->down = true;
	end_sessions(peer);
}

static void forget_peers(struct peers *peers)
{
	FOR_EACH(peer, peers->osds)
		free_peer(*peer);
	peers->osds.count = 0;
}

void peers_set_self(struct peers *peers, incarnation_t self)
{
	if (self.osd == peers->self.osd && self.up_from == peers->self.up_from)
		return;
	forget_peers(peers);
	peers->self = self;
	io_random(peers->config.io, &peers->nonce, sizeof(peers->nonce));
	peers->nonce |= 1;
}

/* Arrivals */

static void free_arrival(struct arrival *arrival)
{
	io_timer_stop(arrival->peers->config.io, &arrival->timeout);
	LIST_REMOVE(arrival, link);
	free(arrival);
}

static void turn_away(struct arrival *arrival, const char *why)
{
	log_debug("refused a session from %s: %s", arrival->connection->name, why);
	connection_close(arrival->connection);
	free_arrival(arrival);
}

/* Returns NULL, or why the connection is refused. */
static const char *join_session(struct peers *peers, struct connection *connection,
				const session_hello_t *hello)
{
	const identity_t *identity = connection_identity(connection);
	osd_id_t osd = entity_osd(identity->entity);

	if (osd == NO_OSD || osd != hello->from.osd || !(identity->capabilities & CAP_REPLICATE))
		return "its key is not that OSD's";
	if (hello->to.osd != peers->self.osd || hello->to.up_from != peers->self.up_from)
		return "it is for another incarnation";

	struct peer *peer = meet(peers, hello->from);

	if (!peer)
		return "its incarnation is over";
	return session_accept(&peer->sessions[connection_lane(connection)], connection, hello);
}

static void arrival_received(struct connection *connection, struct message *message)
{
	struct arrival *arrival = connection_owner(connection);

	if (message->type == MSG_GAUGE_PROBE) {
		io_timer_start(arrival->peers->config.io, &arrival->timeout, GAUGE_PATIENCE_NS);
		gauge_answer(connection, message);
		return;
	}
	if (message->type == MSG_LINK_PROBE && !arrival->probed) {
		arrival->probed = true;
		connection_send(connection, message->type, message->body, &message->data);
		return;
	}

	const char *refusal = message->type == MSG_SESSION_HELLO
				      ? join_session(arrival->peers, connection, message->body)
				      : "it did not begin with a hello";

	if (refusal)
		turn_away(arrival, refusal);
	else
		free_arrival(arrival);
}

static void arrival_closed(struct connection *connection, UNUSED int error,
			   UNUSED const char *reason)
{
	free_arrival(connection_owner(connection));
}

static void arrival_timed_out(struct io_timer *timer)
{
	turn_away(container_of(timer, struct arrival, timeout), "its hello did not come");
}

void peers_accept(struct peers *peers, struct connection *connection)
{
	static const struct connection_handlers handlers = { .received = arrival_received,
							     .closed = arrival_closed };
	struct arrival *arrival = NEW(struct arrival);

	arrival->peers = peers;
	arrival->connection = connection;
	arrival->timeout.fire = arrival_timed_out;
	LIST_INSERT_HEAD(&peers->arrivals, arrival, link);
	io_timer_start(peers->config.io, &arrival->timeout, HANDSHAKE_TIMEOUT_NS);
	connection_adopt(connection, &handlers, arrival);
}

/* The rest of what owners call */

struct peers *peers_create(const struct peers_config *config)
{
	struct peers *peers = NEW(struct peers);

	peers->config = *config;
	peers->self.osd = NO_OSD;
	return peers;
}

void peers_destroy(struct peers *peers)
{
	struct arrival *arrival, *next;

	LIST_FOREACH_SAFE(arrival, &peers->arrivals, link, next)
		turn_away(arrival, "this OSD is stopping");
	forget_peers(peers);
	free(peers->osds.items);
	free(peers);
}

void peers_send_each(struct peers *peers, incarnation_list_t to, enum lane lane,
		     enum message_type type, const void *body, const struct chain *data)
{
	struct frame *frame = NULL;

	for (uint32_t i = 0; i < to.count; i++) {
		struct peer *peer = meet(peers, to.items[i]);
		struct frame *own = NULL;

		if (!peer)
			continue;

		int err = frame ? frame_copy(frame, &own)
				: frame_new(&peers->config.messenger->encoding, type, body, data,
					    &own);

		INVARIANT(err != -EMSGSIZE);
		if (err)
			out_of_memory();
		if (!frame) {
			frame = own;
			frame->refs++;
		}
		message_log("to", peer->name, type, body, own->prefix.data_length);
		session_send(&peer->sessions[lane], own);
	}
	if (frame)
		frame_unref(frame);
}

void peers_send(struct peers *peers, incarnation_t to, enum lane lane, enum message_type type,
		const void *body, const struct chain *data)
{
	peers_send_each(peers, (incarnation_list_t){ &to, 1 }, lane, type, body, data);
}

uint64_t peers_stalled_since(const struct peers *peers, osd_id_t osd, enum lane lane)
{
	const struct peer *peer = find_peer(peers, osd);

	return peer ? session_stalled_since(&peer->sessions[lane]) : 0;
}

size_t peers_log_bytes(const struct peers *peers, osd_id_t osd, enum lane lane)
{
	const struct peer *peer = find_peer(peers, osd);

	return peer ? peer->sessions[lane].kept_bytes : 0;
}

size_t peers_unacknowledged_bytes(const struct peers *peers)
{
	return peers->unacknowledged_bytes;
}
