#include "common/map/tree.h"

#include <endian.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

/* A head has this long to acknowledge, which includes a first connection to it. */
#define HANDOVER_NS MILLISECONDS(100)
#define SHUN_NS SECONDS(5)

enum {
	/* After so many heads in a row, the sender may be the one that is cut off. */
	MAX_ATTEMPTS = 4
};

/* A part of the tree whose head has yet to say that it has passed the maps on. */
struct handover {
	struct broadcast *broadcast;
	tree_maps_t *message;
	osd_id_t head;
	unsigned attempts;
	struct io_timer overdue;
	LIST_ENTRY(handover) link;
};

/* The shape */

/* No two OSDs have the same. Ranks rise from the root, so no mix of maps can make a loop. */
static uint64_t rank_of(osd_id_t osd)
{
	return mix64((uint64_t)osd + 1);
}

static uint32_t digit_of(osd_id_t osd, uint32_t fanout, uint32_t depth)
{
	uint32_t rest = (uint32_t)osd;

	for (; depth && rest; depth--)
		rest /= fanout;
	return rest % fanout;
}

/* Of the OSDs that are up and equal to `osd` modulo `stride`, the first above a rank. */
static osd_id_t head_of(const osdmap_t *map, osd_id_t osd, uint64_t stride, uint64_t above)
{
	osd_id_t head = osd;

	for (uint64_t id = (uint64_t)osd % stride; id < map->osds.count; id += stride) {
		uint64_t rank = rank_of((osd_id_t)id);

		if (map->osds.items[id].up && rank > above && rank < rank_of(head))
			head = (osd_id_t)id;
	}
	return head;
}

struct tree_path tree_ancestors(const osdmap_t *map, uint32_t fanout, osd_id_t osd)
{
	struct tree_path path = { 0 };
	uint32_t up = 0;
	uint64_t above = 0;

	FOR_EACH(info, map->osds)
		up += info->up;
	if (fanout < 2 || up <= fanout)
		return path;
	for (uint64_t stride = fanout;; stride *= fanout) {
		osd_id_t head = head_of(map, osd, stride, above);

		if (head == osd)
			return path;
		INVARIANT(path.count < MAX_TREE_DEPTH);
		path.items[path.count++] = head;
		above = rank_of(head);
	}
}

/* Tags */

tree_digest_t tree_digest(bytes_t bytes)
{
	tree_digest_t digest;

	must(SHA256(bytes.data, bytes.length, digest.data));
	return digest;
}

static tree_tag_t tag_of(const secret_t *key, const void *data, size_t length)
{
	uint8_t whole[SHA256_DIGEST_LENGTH];
	tree_tag_t tag;

	must(HMAC(EVP_sha256(), key->data, sizeof(key->data), data, length, whole, NULL));
	memcpy(tag.data, whole, sizeof(tag.data));
	return tag;
}

tree_tag_t tree_tag_maps(const secret_t *key, const tree_digest_t *maps)
{
	return tag_of(key, maps, sizeof(*maps));
}

/* What it signs is longer than what tree_tag_maps does, so neither tag can stand for the other. */
tree_tag_t tree_tag_report(const secret_t *key, const sealed_report_t *report)
{
	struct {
		uint64_t kind, sequence;
		tree_digest_t body;
	} covered = { htole64(report->kind), htole64(report->sequence), tree_digest(report->body) };

	return tag_of(key, &covered, sizeof(covered));
}

bool tree_tags_equal(tree_tag_t a, tree_tag_t b)
{
	return CRYPTO_memcmp(a.data, b.data, sizeof(a.data)) == 0;
}

enum message_type report_type(enum report_kind kind)
{
	static const enum message_type types[REPORT_KINDS] = {
		[REPORT_OSD] = MSG_OSD_REPORT, [REPORT_NODE] = MSG_NODE_REPORT
	};

	return types[kind];
}

/* Passing maps on */

static bool may_head(struct broadcast *broadcast, osd_id_t osd)
{
	return broadcast->is_fit(broadcast, osd) &&
	       ((uint32_t)osd >= broadcast->shunned.count ||
		broadcast->shunned.items[osd] <= io_now(broadcast->io));
}

/* Notes its doubts in the recipients, so that the nodes below do not wait for the same OSDs. */
static osd_id_t choose_head(struct broadcast *broadcast, tree_recipient_list_t part)
{
	osd_id_t head = NO_OSD;

	FOR_EACH(each, part) {
		each->doubted |= !may_head(broadcast, each->osd);
		if (!each->doubted && (head == NO_OSD || rank_of(each->osd) < rank_of(head)))
			head = each->osd;
	}
	return head;
}

static void end_handover(struct handover *handover)
{
	io_timer_stop(handover->broadcast->io, &handover->overdue);
	LIST_REMOVE(handover, link);
	free(handover->message);
	free(handover);
}

static void hand_over(struct broadcast *broadcast, tree_maps_t message, unsigned attempts);

/* The late head stays a recipient, since it may be only our link to it that is bad. */
static void try_another_head(struct io_timer *timer)
{
	struct handover *handover = container_of(timer, struct handover, overdue);
	struct broadcast *broadcast = handover->broadcast;

	while (broadcast->shunned.count <= (uint32_t)handover->head)
		APPEND(broadcast->shunned, 0);
	broadcast->shunned.items[handover->head] = io_now(broadcast->io) + SHUN_NS;
	if (handover->attempts < MAX_ATTEMPTS)
		hand_over(broadcast, *handover->message, handover->attempts);
	end_handover(handover);
}

static void send_to_each(struct broadcast *broadcast, tree_maps_t message)
{
	tree_recipient_list_t part = message.recipients;

	message.serial = 0;
	FOR_EACH(each, part) {
		message.recipients = (tree_recipient_list_t){ each, 1 };
		broadcast->send(broadcast, each->osd, &message);
	}
}

static void hand_over(struct broadcast *broadcast, tree_maps_t message, unsigned attempts)
{
	osd_id_t head =
		message.recipients.count > 1 ? choose_head(broadcast, message.recipients) : NO_OSD;

	if (head == NO_OSD) {
		send_to_each(broadcast, message);
		return;
	}

	struct handover *handover = NEW(struct handover);

	message.serial = ++broadcast->last_serial;
	*handover = (struct handover){ .broadcast = broadcast,
				       .message = must(codec_clone(&tree_maps_codec, &message)),
				       .head = head,
				       .attempts = attempts + 1,
				       .overdue.fire = try_another_head };
	LIST_INSERT_HEAD(&broadcast->handovers, handover, link);
	io_timer_start(broadcast->io, &handover->overdue, HANDOVER_NS);
	broadcast->send(broadcast, head, &message);
}

void broadcast_spread(struct broadcast *broadcast, const tree_maps_t *message, osd_id_t self)
{
	tree_maps_t part = { .hops = message->hops + 1, .maps = message->maps };

	for (uint32_t digit = 0; digit < broadcast->fanout; digit++) {
		part.recipients.count = 0;
		FOR_EACH(each, message->recipients)
			if (each->osd != self &&
			    digit_of(each->osd, broadcast->fanout, message->hops) == digit)
				APPEND(part.recipients, *each);
		hand_over(broadcast, part, 0);
	}
	free(part.recipients.items);
}

void broadcast_acknowledge(struct broadcast *broadcast, osd_id_t from, const tree_ack_t *ack)
{
	struct handover *handover;

	LIST_FOREACH(handover, &broadcast->handovers, link) {
		if (handover->message->serial == ack->serial && handover->head == from) {
			end_handover(handover);
			return;
		}
	}
}

void broadcast_free(struct broadcast *broadcast)
{
	struct handover *handover, *next;

	LIST_FOREACH_SAFE(handover, &broadcast->handovers, link, next)
		end_handover(handover);
	free(broadcast->shunned.items);
}
