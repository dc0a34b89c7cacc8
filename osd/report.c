/* What an OSD tells the monitors about its PGs, and what it asks of them for peering. */
#include "common/base/crc32c.h"
#include "osd/daemon.h"
#include "osd/ops/admission.h"
#include "osd/ops/status.h"

/* A report names every PG, so a burst of changes shares one. */
#define REPORT_GAP_NS MILLISECONDS(10)

static void ask_for_map_changes(struct osd *osd, bool always)
{
	struct pg_service *service = &osd->service;
	osd_alive_t alive = { .up_from = service->self.up_from };
	uint32_t digest = service->map->epoch;

	PG_FOREACH(pg, service)
	{
		struct peering *p = &pg->peering;
		pg_temp_t temp = { p->id, { p->pg_temp.items, p->pg_temp.count } };

		if (peering_wants_up_thru(p, service->map))
			alive.up_thru = service->map->epoch;
		if (!p->wants_pg_temp)
			continue;
		APPEND(alive.pg_temps, temp);
		digest = crc32c(digest, &p->id, sizeof(p->id));
		digest =
			crc32c(digest, temp.osds.items, temp.osds.count * sizeof(*temp.osds.items));
	}
	if ((alive.up_thru || alive.pg_temps.count) && (always || digest != osd->asked_digest))
		mon_client_send(osd->mon, MSG_OSD_ALIVE, &alive);
	osd->asked_digest = digest;
	free(alive.pg_temps.items);
}

static void report_pgs(struct io_timer *timer)
{
	struct osd *osd = container_of(timer, struct osd, report_timer);
	struct pg_service *service = &osd->service;
	struct store_status store;

	if (!service->self.up_from)
		return;
	store_status(service->store, &store);

	osd_report_t report = {
		.up_from = service->self.up_from,
		.epoch = service->map->epoch,
		.version = bytes_of_string(TENURE_VERSION),
		.io_backend = bytes_of_string(service->io->backend),
		.total_bytes = store.total_bytes,
		.used_bytes = MIN(store.used_bytes + store.index_bytes, store.total_bytes),
		.slowest_disk_ns = MAX(osd->watchdog.slowest_ns[0], osd->watchdog.slowest_ns[1]),
		.too_full = { &service->refusal.osd, admission_refusal_stands(service) },
	};

	PG_FOREACH(pg, service)
	if (peering_leads(&pg->peering))
		APPEND(report.pgs, pg_status(pg));
	stages_report(service, &report);
	relay_report(osd, REPORT_OSD, &report);
	free(report.slow.items);
	FOR_EACH(stat, report.pgs)
		free(stat->blocked_by.items);
	free(report.pgs.items);
	osd->reported_ns = io_now(service->io);
}

static void report(struct osd *osd, bool always)
{
	uint64_t now = io_now(osd->service.io), due = osd->reported_ns + REPORT_GAP_NS;

	if (!osd->service.self.up_from)
		return;
	ask_for_map_changes(osd, always);
	osd->report_timer.fire = report_pgs;
	io_timer_start(osd->service.io, &osd->report_timer, due > now ? due - now : 0);
}

void report_changes(struct osd *osd)
{
	report(osd, false);
}

void report_everything(struct osd *osd)
{
	report(osd, true);
	heartbeat_report(osd, true);
}
