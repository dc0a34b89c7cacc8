/* Renews leases, which are also the heartbeats, and tells the monitors which peers have failed. */
#include "common/base/log.h"
#include "osd/daemon.h"
#include "osd/ops/request.h"

/* Every OSD is watched by these many of those before it, whatever PGs it has. */
enum {
	NEIGHBOURS = 6,
	STALLED_GRACES = 3
};

#define REFUSAL_MEMORY_NS SECONDS(1)
/* A dead process's lock can outlast its sockets, until its last write has ended. */
#define PROBE_FOR_NS SECONDS(2)
#define PROBE_EVERY_NS MILLISECONDS(10)

struct lock_probe {
	struct io_work work;
	struct osd *osd;
	incarnation_t target; /* named before the probe, so a free lock proves this one dead */
	lock_site_t *site;
	int result;
};

static void watch(struct osd *osd, osd_id_t peer, bool *wanted)
{
	if (peer != osd->service.self.osd && osd->service.leases.pairs.items[peer].up_from)
		wanted[peer] = true;
}

static void choose_peers(struct osd *osd)
{
	struct pg_service *service = &osd->service;
	uint32_t count = service->leases.pairs.count;
	bool *wanted = must(calloc(count + 1, sizeof(*wanted)));

	PG_FOREACH(pg, service)
	{
		if (pg->peering.state == PEERING_DELETING)
			continue;
		FOR_EACH(peer, pg_mapping_of(pg)->acting)
			watch(osd, *peer, wanted);
		FOR_EACH(peer, pg_mapping_of(pg)->up)
			watch(osd, *peer, wanted);
	}
	for (uint32_t step = 1, found = 0; step < count && found < NEIGHBOURS; step++) {
		osd_id_t peer = (osd_id_t)((service->self.osd + step) % count);

		watch(osd, peer, wanted);
		found += wanted[peer];
	}
	for (uint32_t peer = 0; peer < count; peer++) {
		struct lease_pair *pair = &service->leases.pairs.items[peer];

		if (wanted[peer] && !pair->watched) {
			pair->renewed_ns = io_now(service->io);
			pair->wanted = true;
			io_defer(service->io, &service->renew);
		}
		pair->watched = wanted[peer];
	}
	free(wanted);
}

void heartbeat_renew(struct osd *osd)
{
	struct pg_service *service = &osd->service;
	uint64_t period =
		MIN(leases_interval(&service->leases), service->options->osd_heartbeat_grace) / 4;

	for (osd_id_t peer = 0; peer < (osd_id_t)service->leases.pairs.count; peer++) {
		struct lease_pair *pair = &service->leases.pairs.items[peer];

		if (!pair->watched)
			continue;

		uint64_t now = io_now(service->io);

		if (pair->wanted || now - pair->asked_ns >= period - period / 8) {
			pg_lease_t request = lease_request(&service->leases, peer, now);

			peers_send(service->peers, (incarnation_t){ peer, pair->up_from },
				   LANE_CONTROL, MSG_PG_LEASE, &request, NULL);
		}
	}
}

void heartbeat_receive(struct osd *osd, incarnation_t from, const struct message *message)
{
	struct pg_service *service = &osd->service;
	uint64_t now = io_now(service->io);

	if (message->type == MSG_PG_LEASE) {
		pg_lease_ack_t ack = { .room = pg_service_own_room(service) };

		if (lease_grant(&service->leases, from, message->body, now, &ack.lease))
			peers_send(service->peers, from, LANE_CONTROL, MSG_PG_LEASE_ACK, &ack,
				   NULL);
		return;
	}

	const pg_lease_ack_t *ack = message->body;

	if (service->leases.pairs.items[from.osd].readable_until <= now)
		io_defer(service->io, &service->report);
	lease_take_grant(&service->leases, from, &ack->lease, now);
	pg_service_note_room(service, from.osd, ack->room);
	requests_wake_blocked(service);
}

static void run_probe(struct io_work *work)
{
	struct lock_probe *probe = container_of(work, struct lock_probe, work);

	probe->result = io_probe_lock(probe->osd->service.io, probe->site);
}

static void free_probe(struct suspicion *suspicion)
{
	if (suspicion->probe)
		free(suspicion->probe->site);
	free(suspicion->probe);
	suspicion->probe = NULL;
}

static void on_probed(struct io_work *work)
{
	struct lock_probe *probe = container_of(work, struct lock_probe, work);
	struct osd *osd = probe->osd;
	struct suspicion *suspicion = &osd->heartbeats.suspicions.items[probe->target.osd];

	if (suspicion->up_from == probe->target.up_from && probe->result != -EWOULDBLOCK) {
		suspicion->proved_dead = probe->result == 0;
		suspicion->probe_until_ns = 0;
	}
	free_probe(suspicion);
	if (!osd->heartbeats.probe_timer.armed)
		io_timer_start(osd->service.io, &osd->heartbeats.probe_timer, PROBE_EVERY_NS);
	heartbeat_report(osd, false);
}

static void probe_locks(struct io_timer *timer)
{
	struct osd *osd = container_of(timer, struct osd, heartbeats.probe_timer);

	FOR_EACH(target, osd->service.map->osds) {
		struct suspicion *suspicion =
			&osd->heartbeats.suspicions.items[target - osd->service.map->osds.items];

		if (suspicion->probe || osd_is_dead(target) ||
		    suspicion->probe_until_ns <= io_now(osd->service.io))
			continue;
		suspicion->probe = NEW(struct lock_probe);
		*suspicion->probe = (struct lock_probe){
			.work = { .run = run_probe, .done = on_probed },
			.osd = osd,
			.target = { target->osd, target->up_from },
			.site = must(codec_clone(&lock_site_codec, &target->lock)),
		};
		io_work(osd->service.io, &suspicion->probe->work);
	}
}

/* Only a process on the same kernel can see the lock. */
static void seek_proof_of_death(struct osd *osd, const osd_info_t *target)
{
	struct suspicion *suspicion = &osd->heartbeats.suspicions.items[target->osd];
	uint64_t now = io_now(osd->service.io);
	bool idle = suspicion->probe_until_ns <= now;
	struct store_status own;

	store_status(osd->service.store, &own);
	if (suspicion->proved_dead ||
	    memcmp(&own.lock.boot_id, &target->lock.boot_id, sizeof(guid_t)) != 0)
		return;
	suspicion->probe_until_ns = now + PROBE_FOR_NS;
	osd->heartbeats.probe_timer.fire = probe_locks;
	if (idle)
		io_timer_start(osd->service.io, &osd->heartbeats.probe_timer, 0);
}

void heartbeat_note_refusal(struct osd *osd, incarnation_t peer)
{
	if (!osd->service.self.up_from || !osdmap_is_current(osd->service.map, peer))
		return;
	osd->heartbeats.suspicions.items[peer.osd].refused_ns = io_now(osd->service.io);
	seek_proof_of_death(osd, osdmap_osd(osd->service.map, peer.osd));
	heartbeat_report(osd, false);
}

void heartbeat_follow_map(struct osd *osd)
{
	const osdmap_t *map = osd->service.map;

	while (osd->heartbeats.suspicions.count < map->osds.count)
		APPEND(osd->heartbeats.suspicions, (struct suspicion){ 0 });
	for (uint32_t id = 0; id < map->osds.count; id++) {
		struct suspicion *suspicion = &osd->heartbeats.suspicions.items[id];
		const osd_info_t *peer = &map->osds.items[id];

		if (suspicion->up_from != peer->up_from)
			*suspicion = (struct suspicion){ .up_from = peer->up_from,
							 .probe = suspicion->probe };
		if (osd->service.self.up_from && peer->exists && peer->down_at == map->epoch &&
		    !osd_is_dead(peer))
			seek_proof_of_death(osd, peer);
	}
	if (osd->service.self.up_from)
		choose_peers(osd);
}

static bool is_stalled(const struct osd *osd, osd_id_t peer, uint64_t now_ns)
{
	for (enum lane lane = LANE_DATA; lane < LANES; lane++) {
		uint64_t since = peers_stalled_since(osd->service.peers, peer, lane);

		if (since &&
		    now_ns > MAX(since, osd->heartbeats.resumed_ns) +
				     STALLED_GRACES * osd->service.options->osd_heartbeat_grace)
			return true;
	}
	return false;
}

/* Returns -1 if there is nothing against the peer. */
static int failure_of(const struct osd *osd, osd_id_t peer, uint64_t now_ns)
{
	const struct lease_pair *pair = &osd->service.leases.pairs.items[peer];
	const struct suspicion *suspicion = &osd->heartbeats.suspicions.items[peer];

	if (suspicion->proved_dead && !osd_is_dead(&osd->service.map->osds.items[peer]))
		return FAILURE_DEAD;
	if (!pair->up_from || peer == osd->service.self.osd)
		return -1;
	if (suspicion->refused_ns > pair->renewed_ns &&
	    now_ns < suspicion->refused_ns + REFUSAL_MEMORY_NS)
		return FAILURE_REFUSED;
	if (pair->watched && now_ns > pair->renewed_ns + osd->service.options->osd_heartbeat_grace)
		return FAILURE_SILENT;
	return is_stalled(osd, peer, now_ns) ? FAILURE_STALLED : -1;
}

static bool is_reported(const struct heartbeats *heartbeats, const osd_failure_t *failure)
{
	FOR_EACH(known, heartbeats->reported)
		if (known->kind == failure->kind && known->target.osd == failure->target.osd &&
		    known->target.up_from == failure->target.up_from)
			return true;
	return false;
}

void heartbeat_report(struct osd *osd, bool always)
{
	static const char *const complaints[] = {
		[FAILURE_SILENT] = "grants no lease",
		[FAILURE_STALLED] = "takes no data",
		[FAILURE_REFUSED] = "refuses connections",
		[FAILURE_DEAD] = "is dead: its store's lock is free",
	};
	struct pg_service *service = &osd->service;
	struct heartbeats *heartbeats = &osd->heartbeats;
	osd_failures_t report = { .up_from = service->self.up_from };
	uint64_t now = io_now(service->io);

	for (osd_id_t peer = 0; report.up_from && peer < (osd_id_t)service->map->osds.count;
	     peer++) {
		int kind = failure_of(osd, peer, now);
		osd_failure_t failure = { { peer, service->map->osds.items[peer].up_from },
					  (uint8_t)kind };

		report.peers_watched += service->leases.pairs.items[peer].watched;
		if (kind < 0)
			continue;
		APPEND(report.failures, failure);
		if (!is_reported(heartbeats, &failure)) {
			log_warn("osd.%d %s", peer, complaints[kind]);
			always = true;
		}
	}
	if (report.up_from && (always || report.failures.count != heartbeats->reported.count))
		mon_client_send(osd->mon, MSG_OSD_FAILURES, &report);
	free(heartbeats->reported.items);
	heartbeats->reported = report.failures;
}

void heartbeat_tick(struct osd *osd, uint64_t now_ns, uint64_t stalled_ns)
{
	FOR_EACH(pair, osd->service.leases.pairs)
		pair->renewed_ns = MIN(pair->renewed_ns + stalled_ns, now_ns);
	if (stalled_ns > osd->service.options->osd_heartbeat_grace / 2)
		osd->heartbeats.resumed_ns = now_ns;
	heartbeat_renew(osd);
	heartbeat_report(osd, false);
}

void heartbeat_destroy(struct osd *osd)
{
	FOR_EACH(suspicion, osd->heartbeats.suspicions)
		free_probe(suspicion);
	free(osd->heartbeats.suspicions.items);
	free(osd->heartbeats.reported.items);
}
