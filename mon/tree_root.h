/*
 * The leader's end of the tree (common/map/tree.h). It trusts no relay: each OSD's own pings say
 * which maps it has, and what the tree has not brought it in time is sent directly.
 */
#pragma once

#include "common/map/tree.h"
#include "common/msg/messenger.h"
#include "mon/state.h"

/* Part of an OSD's session. */
struct tree_member {
	struct connection *connection;
	osd_id_t osd;
	secret_t key;
	epoch_t up_from; /* as its last ping said */
	uint64_t pinged_ns;

	epoch_t has_maps; /* for certain, or on its own connection */
	epoch_t relayed;  /* the newest that was left to the tree, or 0 */
	epoch_t awaited;  /* a relayed one that it has not confirmed, or 0 */
	uint64_t awaited_since_ns;
	uint64_t reported[REPORT_KINDS]; /* the last sequences that were taken */
};

struct tree_root {
	struct broadcast broadcast;
	epoch_t spread; /* the newest epoch that has been seen to */
	struct {
		struct tree_member **items; /* by OSD, with gaps */
		uint32_t count;
	} members;
};

void tree_root_init(struct tree_root *root, struct io *io, uint32_t fanout, epoch_t epoch);
void tree_root_free(struct tree_root *root);

/* Leaves the new maps to the tree, for the members that were up to date, if they are many. */
void tree_root_spread(struct tree_root *root, const struct state *state);
/* Up to where nothing has to be sent to it directly. */
static inline epoch_t tree_member_served(const struct tree_member *member)
{
	return MAX(member->has_maps, member->relayed);
}

/* A ping makes an OSD a member. Returns true if the tree has failed it. */
bool tree_root_take_ping(struct tree_root *root, struct tree_member *member,
			 const mon_ping_t *ping);
void tree_root_remove(struct tree_root *root, const struct tree_member *member);
/* The author of a report that came from `carrier`, or NULL if it is forged, old or repeated. */
struct tree_member *tree_root_admit(struct tree_root *root, struct tree_member *carrier,
				    const sealed_report_t *report);
