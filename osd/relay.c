#include "common/base/log.h"
#include "osd/daemon.h"
#include "osd/recovery/recovery.h"

#define GATHER_NS MILLISECONDS(50)
/* With a ping's period on top, this still renews a grant of the resource manager in time. */
#define CONFIRM_NS MILLISECONDS(500)
#define BYPASS_NS SECONDS(10)
#define STALL_NS MILLISECONDS(300)
/* A larger report goes straight to the leader, and so many bytes are gathered at most. */
#define MAX_RELAYED_BYTES KIB(256)

static bool can_reach(const struct osd *osd, osd_id_t peer)
{
	const struct pg_service *service = &osd->service;

	if (!service->self.up_from || !osdmap_is_up(service->map, peer))
		return false;

	uint64_t since_ns = peers_stalled_since(service->peers, peer, LANE_CONTROL);

	return !since_ns || io_now(service->io) < since_ns + STALL_NS;
}

static void send_to(struct osd *osd, osd_id_t peer, enum message_type type, const void *body)
{
	if (peer == NO_OSD)
		mon_client_send(osd->mon, type, body);
	else if (can_reach(osd, peer))
		peers_send(osd->service.peers,
			   (incarnation_t){ peer, osd->service.map->osds.items[peer].up_from },
			   LANE_CONTROL, type, body, NULL);
}

/* Maps, downwards */

static bool is_fit(struct broadcast *broadcast, osd_id_t peer)
{
	return can_reach(container_of(broadcast, struct osd, relay.broadcast), peer);
}

static void pass_maps_on(struct broadcast *broadcast, osd_id_t peer, const tree_maps_t *message)
{
	if (peer != NO_OSD)
		send_to(container_of(broadcast, struct osd, relay.broadcast), peer, MSG_TREE_MAPS,
			message);
}

static bool is_from_leader(const struct osd *osd, const tree_maps_t *message)
{
	if (mon_client_lost_since(osd->mon))
		return false;

	tree_digest_t digest = tree_digest(message->maps);

	FOR_EACH(recipient, message->recipients)
		if (recipient->osd == osd->service.self.osd)
			return tree_tags_equal(recipient->tag,
					       tree_tag_maps(&osd->relay.key, &digest));
	return false;
}

static void take_maps(struct osd *osd, const tree_maps_t *message)
{
	struct relay *relay = &osd->relay;
	struct arena *arena = must(arena_new());
	epoch_t had = osd->service.map->epoch;
	mon_maps_t maps;

	if (!codec_decode(&mon_maps_codec, message->maps, arena, &maps) && maps.newest > had) {
		relay->hops = message->hops;
		relay->missed_maps = maps.after > had;
		if (relay->missed_maps)
			mon_client_ping(osd->mon);
		else
			mon_client_take_maps(osd->mon, &maps);
	}
	arena_free(arena);
}

/* It is from the leader if `from` is NO_OSD. Without an acknowledgement, the sender turns to
 * another head. */
static void relay_maps(struct osd *osd, osd_id_t from, const tree_maps_t *message)
{
	if (!osd->service.map || !is_from_leader(osd, message))
		return;
	take_maps(osd, message);
	if (!osd->service.self.up_from || message->recipients.count > osd->service.map->osds.count)
		return;
	broadcast_spread(&osd->relay.broadcast, message, osd->service.self.osd);
	if (message->serial)
		send_to(osd, from, MSG_TREE_ACK, &(tree_ack_t){ message->serial });
}

/* Reports, upwards */

/* The nearest ancestor that can be reached, or NO_OSD for the leader. */
static osd_id_t choose_parent(const struct osd *osd)
{
	const struct relay *relay = &osd->relay;

	if (io_now(osd->service.io) < relay->bypass_until_ns)
		return NO_OSD;
	for (uint32_t i = relay->ancestors.count; i-- > 0;)
		if (can_reach(osd, relay->ancestors.items[i]))
			return relay->ancestors.items[i];
	return NO_OSD;
}

static void forget_gathered(struct relay *relay)
{
	FOR_EACH(report, relay->gathered)
		free(*report);
	relay->gathered.count = 0;
	relay->gathered_bytes = 0;
}

/* With one of this OSD's own, unless that is NULL. */
static void send_reports(struct osd *osd, osd_id_t parent, const sealed_report_t *own)
{
	struct relay *relay = &osd->relay;
	tree_reports_t message = { 0 };

	FOR_EACH(report, relay->gathered)
		APPEND(message.reports, **report);
	if (own)
		APPEND(message.reports, *own);
	send_to(osd, parent, MSG_TREE_REPORTS, &message);
	free(message.reports.items);
	forget_gathered(relay);
	io_timer_stop(osd->service.io, &relay->send_gathered);
}

static void send_gathered(struct io_timer *timer)
{
	struct osd *osd = container_of(timer, struct osd, relay.send_gathered);

	send_reports(osd, choose_parent(osd), NULL);
}

/* The leader believes a report in this OSD's name without its tag, so none is taken from a peer. */
static void gather(struct osd *osd, const sealed_report_t *report)
{
	struct relay *relay = &osd->relay;

	if (report->author == osd->service.self.osd || report->body.length > MAX_RELAYED_BYTES)
		return;
	APPEND(relay->gathered, must(codec_clone(&sealed_report_codec, report)));
	relay->gathered_bytes += sizeof(*report) + report->body.length;
	if (relay->gathered_bytes >= MAX_RELAYED_BYTES)
		send_gathered(&relay->send_gathered);
	else if (!relay->send_gathered.armed)
		io_timer_start(osd->service.io, &relay->send_gathered, GATHER_NS);
}

static void await(struct osd *osd, struct report_stream *stream, uint64_t sequence)
{
	stream->awaited = sequence;
	stream->awaited_since_ns = io_now(osd->service.io);
}

void relay_report(struct osd *osd, enum report_kind kind, const void *body)
{
	struct report_stream *stream = &osd->relay.streams[kind];
	struct builder encoded = { 0 };

	if (mon_client_lost_since(osd->mon))
		return;
	if (codec_encode(message_codec(report_type(kind)), body, &encoded))
		out_of_memory();

	sealed_report_t report = { .author = osd->service.self.osd,
				   .kind = kind,
				   .sequence = ++stream->sent,
				   .body = builder_bytes(&encoded) };
	osd_id_t parent = encoded.length > MAX_RELAYED_BYTES ? NO_OSD : choose_parent(osd);

	if (parent != NO_OSD) {
		report.tag = tree_tag_report(&osd->relay.key, &report);
		if (!stream->awaited)
			await(osd, stream, report.sequence);
	}
	send_reports(osd, parent, &report);
	builder_free(&encoded);
}

static void stop_awaiting(struct relay *relay)
{
	for (int kind = 0; kind < REPORT_KINDS; kind++)
		relay->streams[kind].awaited = 0;
}

static void bypass_tree(struct osd *osd)
{
	log_info("a report was lost on its way to the monitors, so the next ones go directly");
	osd->relay.bypass_until_ns = io_now(osd->service.io) + BYPASS_NS;
	stop_awaiting(&osd->relay);
	report_changes(osd);
	recovery_repeat_report(&osd->service);
}

static void take_confirmations(struct osd *osd, uint64_list_t reported)
{
	for (uint32_t kind = 0; kind < MIN(reported.count, REPORT_KINDS); kind++) {
		struct report_stream *stream = &osd->relay.streams[kind];

		if (!stream->awaited)
			continue;
		if (reported.items[kind] >= stream->awaited)
			await(osd, stream, reported.items[kind] < stream->sent ? stream->sent : 0);
		else if (io_now(osd->service.io) - stream->awaited_since_ns > CONFIRM_NS)
			bypass_tree(osd);
	}
}

/* Events */

void relay_follow_map(struct osd *osd)
{
	struct relay *relay = &osd->relay;
	const struct pg_service *service = &osd->service;

	relay->missed_maps = false;
	relay->ancestors =
		service->self.up_from
			? tree_ancestors(service->map, relay->broadcast.fanout, service->self.osd)
			: (struct tree_path){ 0 };
	/* The leader must know this incarnation before a relay brings a report of it. */
	if (relay->pinged_up_from != service->self.up_from)
		mon_client_ping(osd->mon);
}

void relay_fill_ping(void *owner, mon_ping_t *ping)
{
	struct osd *osd = owner;

	ping->up_from = osd->relay.pinged_up_from = osd->service.self.up_from;
	ping->have = osd->service.map ? osd->service.map->epoch : 0;
	ping->missed_maps = osd->relay.missed_maps;
}

static void begin_session(struct osd *osd, const mon_welcome_t *welcome)
{
	struct relay *relay = &osd->relay;

	relay->key = welcome->tree_key;
	relay->broadcast.fanout = welcome->tree_fanout;
	relay->pinged_up_from = 0;
	/* Its ancestors may not have found the new leader yet. */
	if (osd->service.self.up_from)
		relay->bypass_until_ns = io_now(osd->service.io) + CONFIRM_NS;
	stop_awaiting(relay);
	relay_follow_map(osd);
}

void relay_hear_leader(void *owner, const struct message *message)
{
	if (message->type == MSG_MON_WELCOME)
		begin_session(owner, message->body);
	else if (message->type == MSG_MON_PING)
		take_confirmations(owner, ((const mon_ping_t *)message->body)->reported);
	else if (message->type == MSG_TREE_MAPS)
		relay_maps(owner, NO_OSD, message->body);
}

void relay_hear_peer(struct osd *osd, osd_id_t from, const struct message *message)
{
	if (message->type == MSG_TREE_MAPS) {
		relay_maps(osd, from, message->body);
	} else if (message->type == MSG_TREE_ACK) {
		broadcast_acknowledge(&osd->relay.broadcast, from, message->body);
	} else if (message->type == MSG_TREE_REPORTS) {
		FOR_EACH(report, ((const tree_reports_t *)message->body)->reports)
			gather(osd, report);
	}
}

void relay_init(struct osd *osd)
{
	osd->relay = (struct relay){
		.broadcast = { .io = osd->service.io, .is_fit = is_fit, .send = pass_maps_on },
		.send_gathered.fire = send_gathered,
	};
}

void relay_destroy(struct osd *osd)
{
	struct relay *relay = &osd->relay;

	broadcast_free(&relay->broadcast);
	forget_gathered(relay);
	free(relay->gathered.items);
}
