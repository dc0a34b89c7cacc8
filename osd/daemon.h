/* The parts of an OSD, for the files that make it up and for the simulator's checks. */
#pragma once

#include "common/map/mon_client.h"
#include "common/msg/gauge.h"
#include "osd/ops/client.h"
#include "osd/osd.h"
#include "osd/relay.h"

/* Every map that the monitors keep, as the oldest and the steps from it. */
struct map_history {
	osdmap_t *oldest, *newest;
	struct {
		bytes_t **items;
		uint32_t count;
	} increments;
	const mon_maps_t *remembered; /* from before the start, or NULL */
	struct pool_mappings *pools;  /* where every PG of the cluster lives, by pool */
};

/* What this OSD holds against a peer. */
struct suspicion {
	epoch_t up_from;
	uint64_t refused_ns;
	uint64_t probe_until_ns;
	struct lock_probe *probe;
	bool proved_dead;
};

struct heartbeats {
	uint64_t resumed_ns; /* when this process last came out of a long stall */
	struct {
		struct suspicion *items; /* by OSD */
		uint32_t count;
	} suspicions;
	osd_failure_list_t reported;
	struct io_timer probe_timer;
};

struct disk_watchdog {
	uint64_t oldest_io_started_ns, hung_ns;
	uint64_t slowest_ns[2]; /* in this period, and in the one before */
};

/* What the store's cache has lent. */
struct loan {
	uint64_t bytes;
	uint64_t recent_bytes; /* the most that was needed in this period */
	uint64_t trimmed_ns;
};

struct osd {
	struct pg_service service;
	struct daemon_host *host;
	struct named_key key;
	struct messenger *messenger;
	struct mon_client *mon;
	addr_t addr;

	uint64_t boot_nonce;
	epoch_t retired_up_from; /* the last incarnation of this process, which serves no more */
	bool caught_up, has_been_ready, stopping, exited;
	struct store_waiter counting_run; /* before its first boot */
	bool run_is_counted;
	struct error failure; /* why it stops, unless it was asked to */

	struct map_history maps;
	TAILQ_HEAD(, held_message) held; /* until their map comes */
	uint64_t held_bytes;
	struct loan loan;
	struct heartbeats heartbeats;
	struct relay relay;
	struct link_gauge gauge;
	LIST_HEAD(, greeting) greetings; /* peers to reach before booting again */
	struct disk_watchdog watchdog;
	struct io_timer tick, stop_timer, report_timer;
	uint64_t ticked_ns, repeated_ns, swept_ns, reported_ns;
	uint64_t asked_digest; /* of the last request for up_thru and pg_temp */
};

static inline struct osd *osd_of(struct pg_service *service)
{
	return container_of(service, struct osd, service);
}

/* osd.c */

/* Tells the monitors where this process stands. Repeating it does no harm. */
void osd_announce(struct osd *osd);

/* rejoin.c */

/* Call it while the leases still show who was watched. */
void rejoin_begin(struct osd *osd);
/* Dials those who are up and have not answered yet. The last answer calls osd_announce. */
bool rejoin_is_due(struct osd *osd);
void rejoin_destroy(struct osd *osd);

/* memory.c */

uint64_t memory_for_store(uint64_t target_bytes);
void memory_make_room(struct osd *osd);
/* Call it every few seconds. */
void memory_take_back(struct osd *osd);

/* maps.c */

/* Makes `map` the service's. Returns the map before it, for free(), or NULL after a gap. */
osdmap_t *maps_take(struct osd *osd, const osdmap_t *map, bytes_t increment);
/* Steps every PG to the newest map, and creates those that it brings here. */
void maps_advance_pgs(struct osd *osd, const osdmap_t *previous);
/* Restarts the PGs after the serving gate has moved. */
void maps_restart_pgs(struct osd *osd);
/* The newest history that it knows, for free(); or NULL. */
mon_maps_t *maps_recall(const struct osd *osd);
void maps_trim(struct osd *osd, epoch_t oldest_kept);
void maps_destroy(struct osd *osd);

/* dispatch.c */

void dispatch_accept(struct osd *osd, struct connection *connection);
void dispatch_peer_message(struct pg_service *service, incarnation_t from, struct message *message);
/* Delivers the held messages whose map has come. */
void dispatch_held(struct osd *osd);
void dispatch_destroy(struct osd *osd);

/* heartbeat.c */

void heartbeat_follow_map(struct osd *osd);
/* `stalled_ns` is the time since the last tick in which this process did not run. */
void heartbeat_tick(struct osd *osd, uint64_t now_ns, uint64_t stalled_ns);
void heartbeat_renew(struct osd *osd);
void heartbeat_receive(struct osd *osd, incarnation_t from, const struct message *message);
void heartbeat_note_refusal(struct osd *osd, incarnation_t peer);
/* Sends the failures if they have changed, or `always`. */
void heartbeat_report(struct osd *osd, bool always);
void heartbeat_destroy(struct osd *osd);

/* report.c */

/* Asks the monitors for what peering needs, now, and reports the PGs soon. */
void report_changes(struct osd *osd);
void report_everything(struct osd *osd);
