/*
 * Read leases, which are also the heartbeats. There is one for each pair of OSDs, not for each PG.
 *
 * A holder notes the time and asks for an interval L. The grantor promises, on its own clock, to
 * report k * L to any later peering, and only then answers. The holder may read until its noted
 * time plus L. Only durations cross between clocks, and k covers their drift.
 */
#pragma once

#include "common/map/placement.h"
#include "common/msg/peer_messages.h"

struct lease_pair {
	epoch_t up_from; /* the peer's incarnation, or 0 while it or this OSD is down */

	uint64_t asked_sequence, asked_ns;
	uint64_t granted_sequence;
	uint64_t readable_until; /* the peer's grant to this OSD */
	uint64_t renewed_ns;	 /* when a grant last came in time, or watching began */
	bool watched;
	bool wanted; /* a request waits for a grant, so ask now */

	uint64_t readable_until_ub; /* the promise to the peer; it outlasts incarnations */
};

struct leases {
	uint64_t read_lease_interval_ns, started_ns;
	uint64_t longest_ns; /* the cluster's limit */
	uint64_t sequence;   /* of the latest request to anybody */
	osd_id_t self;
	struct {
		struct lease_pair *items; /* by OSD */
		uint32_t count;
	} pairs;
};

/* `now_ns` is read after the store was locked, so no earlier process can still grant. */
void leases_init(struct leases *leases, osd_id_t self, uint64_t interval_ns, uint64_t now_ns);
void leases_free(struct leases *leases);

/* Must see each map before any PG does, and sees it again if this OSD stops serving. */
void leases_follow_map(struct leases *leases, const osdmap_t *map, bool serving);

uint64_t leases_interval(const struct leases *leases);
/* How long to wait out a lease of so many nanoseconds. */
uint64_t lease_with_drift(uint64_t interval_ns);

/* Holder */

pg_lease_t lease_request(struct leases *leases, osd_id_t peer, uint64_t now_ns);
void lease_take_grant(struct leases *leases, incarnation_t from, const pg_lease_t *grant,
		      uint64_t now_ns);
/* A PG's lease is the least grant of its other acting members. A lone member needs none. */
uint64_t leases_readable_until(const struct leases *leases, const struct osd_set *acting);

/* Grantor */

/* Returns false if the map does not show that incarnation up. */
bool lease_grant(struct leases *leases, incarnation_t to, const pg_lease_t *request,
		 uint64_t now_ns, pg_lease_t *grant);
/* Until when that OSD may read on a grant from this store. */
uint64_t leases_promised_until(const struct leases *leases, osd_id_t holder);
/* Whatever an earlier process on this store promised has run out by then. */
uint64_t leases_forgotten_until(const struct leases *leases);
