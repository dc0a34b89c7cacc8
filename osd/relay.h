/* An OSD's place in the tree (common/map/tree.h): it passes maps down, and reports up. */
#pragma once

#include "common/map/tree.h"
#include "common/msg/messenger.h"

struct osd;

/* Of this OSD's own reports of one kind. */
struct report_stream {
	uint64_t sent;
	uint64_t
		awaited; /* one that went up the tree and that the leader has not confirmed, or 0 */
	uint64_t awaited_since_ns;
};

struct relay {
	secret_t key; /* of the session with the leader */
	struct broadcast broadcast;
	bool missed_maps;
	uint8_t hops; /* that the newest relayed map had come */
	epoch_t pinged_up_from;

	struct tree_path ancestors;
	struct report_stream streams[REPORT_KINDS];
	uint64_t
		bypass_until_ns; /* the tree has lost a report, so they go straight to the leader */
	struct {
		sealed_report_t **items;
		uint32_t count;
	} gathered;
	size_t gathered_bytes;
	struct io_timer send_gathered;
};

void relay_init(struct osd *osd);
void relay_destroy(struct osd *osd);
void relay_follow_map(struct osd *osd);

/* For the session with the monitors. */
void relay_fill_ping(void *owner, mon_ping_t *ping);
void relay_hear_leader(void *owner, const struct message *message);
/* Ignores what is not the tree's. */
void relay_hear_peer(struct osd *osd, osd_id_t from, const struct message *message);

void relay_report(struct osd *osd, enum report_kind kind, const void *body);
