/*
 * The tree over which maps spread from the leading monitor, and reports return. For daemons only.
 *
 * Written in the base of the fan-out, an OSD's id is its path: the monitor parts the OSDs by their
 * last digit, the head of each part parts the rest of it by the digit before, and so on. A part's
 * head is its OSD of the lowest rank, a hash of the id. So an OSD that comes or goes moves few
 * others.
 */
#pragma once

#include "common/io/io.h"
#include "common/map/osdmap.h"
#include "common/msg/messages.h"

/* So many levels hold MAX_OSDS at the least fan-out. */
enum {
	MAX_TREE_DEPTH = 15
};

struct tree_path {
	osd_id_t items[MAX_TREE_DEPTH];
	uint32_t count;
};

/* The OSDs between the monitor and this one, from the top. None unless more than `fanout` are up.
 */
struct tree_path tree_ancestors(const osdmap_t *map, uint32_t fanout, osd_id_t osd);

/* Tags. Maps are hashed once, however many recipients they have. */
CODEC_FIXED(tree_digest, 32);
tree_digest_t tree_digest(bytes_t bytes);
tree_tag_t tree_tag_maps(const secret_t *key, const tree_digest_t *maps);
tree_tag_t tree_tag_report(const secret_t *key, const sealed_report_t *report);
bool tree_tags_equal(tree_tag_t a, tree_tag_t b);

enum message_type report_type(enum report_kind kind);

/* One node's part in passing maps on. Its owner fills in the first members, and zeroes the rest. */
struct broadcast {
	struct io *io;
	uint32_t fanout;
	/* Whether the OSD exists and is not known to be in trouble. */
	bool (*is_fit)(struct broadcast *broadcast, osd_id_t osd);
	/* May drop the message. The id may be anything. */
	void (*send)(struct broadcast *broadcast, osd_id_t osd, const tree_maps_t *message);

	uint64_t last_serial;
	LIST_HEAD(, handover) handovers; /* that are not yet acknowledged */
	struct {
		uint64_t *items; /* by OSD: until when it heads nothing, for having been late */
		uint32_t count;
	} shunned;
};

/* Hands the message, which has come so many hops, to the heads of its recipients but `self`. */
void broadcast_spread(struct broadcast *broadcast, const tree_maps_t *message, osd_id_t self);
void broadcast_acknowledge(struct broadcast *broadcast, osd_id_t from, const tree_ack_t *ack);
void broadcast_free(struct broadcast *broadcast);
