#include "mon/tree_root.h"

/* Enough for a few heads in a row to be late. */
#define RELAY_PATIENCE_NS MILLISECONDS(400)
/* Two pings are missing. */
#define QUIET_NS MILLISECONDS(600)
#define MAX_BACKLOG_BYTES MIB(1)

static struct tree_member *member_of(const struct tree_root *root, osd_id_t osd)
{
	return (uint32_t)osd < root->members.count ? root->members.items[osd] : NULL;
}

static bool is_fit(struct broadcast *broadcast, osd_id_t osd)
{
	struct tree_member *member =
		member_of(container_of(broadcast, struct tree_root, broadcast), osd);

	return member && io_now(broadcast->io) - member->pinged_ns < QUIET_NS;
}

static void send_maps(struct broadcast *broadcast, osd_id_t osd, const tree_maps_t *message)
{
	struct tree_member *member =
		member_of(container_of(broadcast, struct tree_root, broadcast), osd);

	if (member && connection_backlog(member->connection) < MAX_BACKLOG_BYTES)
		connection_send(member->connection, MSG_TREE_MAPS, message, NULL);
}

void tree_root_init(struct tree_root *root, struct io *io, uint32_t fanout, epoch_t epoch)
{
	*root = (struct tree_root){
		.broadcast = { .io = io, .fanout = fanout, .is_fit = is_fit, .send = send_maps },
		.spread = epoch
	};
}

void tree_root_free(struct tree_root *root)
{
	broadcast_free(&root->broadcast);
	free(root->members.items);
}

static bytes_t encode_maps(const struct state *state, epoch_t after, struct builder *out)
{
	mon_maps_t maps = { .oldest = state->oldest->epoch,
			    .newest = state->map->epoch,
			    .after = after };

	for (epoch_t epoch = after + 1; epoch <= maps.newest; epoch++)
		APPEND(maps.increments, state_increment(state, epoch));
	must_encode(&mon_maps_codec, &maps, out);
	free(maps.increments.items);
	return builder_bytes(out);
}

static void await(struct tree_root *root, struct tree_member *member)
{
	member->awaited = member->relayed > member->has_maps ? member->relayed : 0;
	member->awaited_since_ns = io_now(root->broadcast.io);
}

static void relay(struct tree_root *root, const struct state *state, tree_recipient_list_t to)
{
	struct builder encoded = { 0 };
	tree_maps_t message = { .maps = encode_maps(state, root->spread, &encoded),
				.recipients = to };
	tree_digest_t digest = tree_digest(message.maps);

	FOR_EACH(recipient, to) {
		struct tree_member *member = root->members.items[recipient->osd];

		recipient->tag = tree_tag_maps(&member->key, &digest);
		member->relayed = state->map->epoch;
		if (!member->awaited)
			await(root, member);
	}
	broadcast_spread(&root->broadcast, &message, NO_OSD);
	builder_free(&encoded);
}

void tree_root_spread(struct tree_root *root, const struct state *state)
{
	tree_recipient_list_t recipients = { 0 };

	if (root->spread == state->map->epoch)
		return;
	FOR_EACH(each, root->members) {
		const struct tree_member *member = *each;

		if (member && tree_member_served(member) == root->spread &&
		    osdmap_is_current(state->map, (incarnation_t){ member->osd, member->up_from }))
			APPEND(recipients, (tree_recipient_t){ .osd = member->osd });
	}
	if (recipients.count > root->broadcast.fanout && root->spread >= state->oldest->epoch)
		relay(root, state, recipients);
	root->spread = state->map->epoch;
	free(recipients.items);
}

bool tree_root_take_ping(struct tree_root *root, struct tree_member *member, const mon_ping_t *ping)
{
	member->up_from = ping->up_from;
	member->pinged_ns = io_now(root->broadcast.io);
	member->has_maps = MAX(member->has_maps, MIN(ping->have, member->relayed));
	/* A second process with this id, which is not up, does not take the first one's place. */
	if (ping->up_from) {
		while (root->members.count <= (uint32_t)member->osd)
			APPEND(root->members, NULL);
		root->members.items[member->osd] = member;
	}
	if (member->has_maps >= member->awaited)
		await(root, member);
	if (!member->awaited || (!ping->missed_maps &&
				 member->pinged_ns - member->awaited_since_ns < RELAY_PATIENCE_NS))
		return false;
	member->relayed = member->awaited = 0;
	return true;
}

void tree_root_remove(struct tree_root *root, const struct tree_member *member)
{
	if (member_of(root, member->osd) == member)
		root->members.items[member->osd] = NULL;
}

struct tree_member *tree_root_admit(struct tree_root *root, struct tree_member *carrier,
				    const sealed_report_t *report)
{
	struct tree_member *author =
		report->author == carrier->osd ? carrier : member_of(root, report->author);

	if (!author || report->kind >= REPORT_KINDS ||
	    report->sequence <= author->reported[report->kind])
		return NULL;
	if (author != carrier &&
	    !tree_tags_equal(report->tag, tree_tag_report(&author->key, report)))
		return NULL;
	author->reported[report->kind] = report->sequence;
	return author;
}
