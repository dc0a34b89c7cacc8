/* The health checks, as doc/health.md lists them. Each finding names its subject and its cause. */
#include <stdarg.h>
#include <stdio.h>

#include "common/map/fullness.h"
#include "mon/command.h"
#include "mon/health_checks.h"
#include "mon/pg_sizing.h"

enum {
	MAX_DETAILS = 50 /* for one check; the summary counts them all */
};

#define SLOW_DISK_NS SECONDS(1)

enum check {
#define X(name, ...) name,
	HEALTH_CHECKS(X)
#undef X
	CHECKS
};

static const struct {
	const char *name;
	bool is_error;
	const char *counted, *affects, *mend;
} checks[] = {
#define X(name, ...) { #name, __VA_ARGS__ },
	HEALTH_CHECKS(X)
#undef X
};

struct findings {
	const struct cluster_view *view;
	const osdmap_t *map;
	uint64_t stored_bytes; /* of all pools */
	uint32_t counts[CHECKS];
	json_t *details[CHECKS];
};

PRINTF_LIKE(3, 4)
static void add_detail(struct findings *findings, enum check check, const char *format, ...)
{
	va_list arguments;

	if (!findings->details[check])
		findings->details[check] = must(json_array());
	va_start(arguments, format);
	json_array_append_new(findings->details[check],
			      json_pack("{so}", "message", json_vsprintf(format, arguments)));
	va_end(arguments);
}

/* A macro, so that the details that are not shown are not worded either. */
#define FIND(findings, check, ...)                                                             \
	(++(findings)->counts[check] <= MAX_DETAILS ? add_detail(findings, check, __VA_ARGS__) \
						    : (void)0)

static void check_monitors(struct findings *findings)
{
	const struct raft *raft = findings->view->raft;
	const struct state *state = findings->view->state;

	FOR_EACH(member, raft->roster)
		if (!raft_in_quorum(raft, member->id))
			FIND(findings, MON_DOWN, "mon.%c does not answer the leader, mon.%c",
			     MON_LETTER(member->id), MON_LETTER(raft->config.self));
	if (state->restoring && !findings->view->restore->witnessed)
		FIND(findings, MON_RESTORING, "no OSD that remembers a map has answered yet");
	FOR_EACH(osd, state->map->osds)
		if (state->restoring && restore_awaits(findings->view->restore, osd))
			FIND(findings, MON_RESTORING,
			     "osd.%d (host %.*s) has not said which maps it remembers", osd->osd,
			     BYTES_ARG(osd->host));
}

static void check_down_osd(struct findings *findings, const osd_info_t *info)
{
	const struct cluster_view *view = findings->view;
	enum down_cause cause = detector_cause(view->detector, info);
	const struct watched_osd *watched = detector_osd(view->detector, info->osd);

	if (info->in)
		FIND(findings, OSD_DOWN, "osd.%d (host %.*s) is down since epoch %u%s%s", info->osd,
		     BYTES_ARG(info->host), info->down_at, cause ? ": " : "",
		     down_cause_text(cause));
	if (!watched->sessions)
		return;
	if (cause == CAUSE_BAD_LINK || cause == CAUSE_CUT_OFF)
		FIND(findings, OSD_BAD_LINK,
		     "osd.%d (host %.*s) was marked down, as traffic fails between it and osd.%d%s",
		     info->osd, BYTES_ARG(info->host), watched->peer,
		     cause == CAUSE_CUT_OFF ? ", among others" : "");
	if (view->now_ns < watched->hold_until_ns)
		FIND(findings, OSD_BOOT_HELD,
		     "osd.%d (host %.*s) keeps being marked down, and may rejoin in %" PRIu64 " s",
		     info->osd, BYTES_ARG(info->host),
		     howmany(watched->hold_until_ns - view->now_ns, SECONDS(1)));
}

static void check_links(struct findings *findings, const osd_info_t *info)
{
	static const char *const complaints[] = { [FAILURE_SILENT] = "gets no answer from",
						  [FAILURE_STALLED] = "cannot get data through to",
						  [FAILURE_REFUSED] = "is refused by" };
	struct detector *detector = findings->view->detector;
	struct watched_osd watched = *detector_osd(detector, info->osd);

	if (watched.up_from != info->up_from)
		return;
	FOR_EACH(accusation, watched.accusations)
		if (osdmap_is_current(findings->map, accusation->target) &&
		    detector_disputed_for(detector, accusation))
			FIND(findings, OSD_BAD_LINK, "osd.%d %s osd.%d", info->osd,
			     complaints[accusation->kind], accusation->target.osd);
}

static enum check fullness_check(double percent)
{
	if (percent >= FULL_PERCENT)
		return OSD_FULL;
	return percent >= BACKFILLFULL_PERCENT ? OSD_BACKFILLFULL : OSD_NEARFULL;
}

static void check_disk(struct findings *findings, osd_id_t osd)
{
	const struct osd_usage *usage = &findings->view->pgs->osds.items[osd];

	if (!usage->reporting)
		return;
	double percent = 100 * (double)usage->used_bytes / (double)MAX(usage->total_bytes, 1);

	if (percent < FULL_PERCENT && pg_table_lacks_room(findings->view->pgs, osd))
		FIND(findings, OSD_FULL, "osd.%d is %.0f%% full, and had no room for a write", osd,
		     percent);
	else if (percent >= NEARFULL_PERCENT)
		FIND(findings, fullness_check(percent), "osd.%d is %.0f%% full", osd, percent);
	if (usage->slowest_disk_ns >= SLOW_DISK_NS)
		FIND(findings, OSD_SLOW_DISK, "a disk operation of osd.%d took %" PRIu64 " ms", osd,
		     usage->slowest_disk_ns / MILLISECONDS(1));
}

static void check_requests(struct findings *findings, osd_id_t osd)
{
	const struct osd_activity *activity =
		chronicle_osd(findings->view->chronicle, findings->map, osd);

	if (activity && activity->slow_in_flight && activity->slow->count)
		FIND(findings, SLOW_OPS,
		     "osd.%d has %u slow requests; one in pg " PG_FORMAT " waits for %s", osd,
		     activity->slow_in_flight, PG_ARG(activity->slow->items->pg),
		     stage_rows[activity->slow->items->stage].awaits);
}

static void check_osds(struct findings *findings)
{
	if (findings->map->cluster.noout)
		FIND(findings, OSD_NOOUT,
		     "no OSD that is down is marked out, until `osd unset noout`");
	FOR_EACH(info, findings->map->osds) {
		if (info->noout)
			FIND(findings, OSD_NOOUT,
			     "osd.%d is not marked out when it is down, until `osd unset noout %d`",
			     info->osd, info->osd);
		if (info->up) {
			check_links(findings, info);
			check_requests(findings, info->osd);
			check_disk(findings, info->osd);
		} else if (info->exists) {
			check_down_osd(findings, info);
		}
	}
}

struct osd_names {
	char text[32 + MAX_POOL_SIZE * sizeof(", osd.-2147483648")];
};

/* Empty if the set is. */
static struct osd_names name_osds(const char *lead_in, const struct osd_set *set)
{
	struct osd_names names = { "" };
	size_t length = 0;

	for (uint32_t i = 0; i < set->count; i++)
		length += snprintf(names.text + length, sizeof(names.text) - length, "%sosd.%d",
				   i ? ", " : lead_in, set->items[i]);
	return names;
}

static void check_unknown_pg(struct findings *findings, const struct pg_record *record)
{
	osd_id_t primary = osd_set_primary(&record->mapping.acting);

	if (primary == NO_OSD)
		FIND(findings, PG_AVAILABILITY, "pg " PG_FORMAT " has no OSD that is up%s",
		     PG_ARG(record->pg),
		     name_osds("; it waits for ", &record->mapping.placed).text);
	else
		FIND(findings, PG_AVAILABILITY,
		     "pg " PG_FORMAT " has not been reported by its primary, osd.%d",
		     PG_ARG(record->pg), primary);
}

static void find_pg(struct findings *findings, enum check check, const struct pg_record *record)
{
	char state[PG_STATE_TEXT_SIZE];

	FIND(findings, check, "pg " PG_FORMAT " is %s%s (size %d, min_size %d)%s",
	     PG_ARG(record->pg), pg_state_format(record->stat.state, state),
	     name_osds(" on ", &record->mapping.acting).text, record->mapping.size,
	     record->mapping.min_size, name_osds("; it waits for ", &record->blocked_by).text);
}

static void check_integrity(struct findings *findings, const struct pg_record *record)
{
	const integrity_stat_t *stat = &record->stat.integrity;
	const key_record_t *caller = findings->view->caller;
	/* The log and the dashboard are seen by those who may not list the pool. */
	const char *name = caller && key_is_administrator(caller) ? record->first_damaged : "";

	if (stat->damaged)
		FIND(findings, OBJECT_DAMAGED,
		     "pg " PG_FORMAT
		     " has %u damaged objects%s%s%s; `tenure pg list-damaged " PG_FORMAT
		     "` lists them",
		     PG_ARG(record->pg), stat->damaged, *name ? ", such as '" : "", name,
		     *name ? "'" : "", PG_ARG(record->pg));
	if (stat->overdue)
		FIND(findings, PG_NOT_SCRUBBED, "pg " PG_FORMAT " was last scrubbed at %s",
		     PG_ARG(record->pg), report_stamp(stat->scrubbed_ns).text);
	if (stat->deep_overdue)
		FIND(findings, PG_NOT_DEEP_SCRUBBED,
		     "pg " PG_FORMAT " was last deep-scrubbed at %s", PG_ARG(record->pg),
		     report_stamp(stat->deep_scrubbed_ns).text);
}

static void check_pg(struct findings *findings, const struct pg_record *record)
{
	uint32_t state = pg_table_state(findings->view->pgs, record);

	if (!state)
		check_unknown_pg(findings, record);
	else if (state & (PG_STATE_DOWN | PG_STATE_INCOMPLETE))
		find_pg(findings, PG_DOWN, record);
	else if (!(state & PG_STATE_ACTIVE) || state & PG_STATE_WAIT)
		find_pg(findings, PG_AVAILABILITY, record);
	if (state & (PG_STATE_DEGRADED | PG_STATE_UNDERSIZED))
		find_pg(findings, PG_DEGRADED, record);
	if (state & PG_STATE_TOOFULL)
		find_pg(findings, PG_TOO_FULL, record);
	if (state)
		check_integrity(findings, record);
	if (state & PG_STATE_LAGGY)
		find_pg(findings, PG_LAGGY, record);
	if (state && record->stat.unfound)
		FIND(findings, OBJECT_UNFOUND, "pg " PG_FORMAT " has %" PRIu64 " unfound objects%s",
		     PG_ARG(record->pg), record->stat.unfound,
		     name_osds("; they may be on ", &record->blocked_by).text);
}

static void check_quota(struct findings *findings, const pool_info_t *pool, const char *unit,
			uint64_t used, uint64_t most)
{
	if (most && (double)used * 100 >= (double)most * NEARFULL_PERCENT)
		FIND(findings, used >= most && pool->quota.reached ? POOL_FULL : POOL_NEAR_FULL,
		     "pool '%.*s' has %" PRIu64 " %s, and its quota is %" PRIu64,
		     BYTES_ARG(pool->name), used, unit, most);
}

/* Placement fills a PG as far as there are domains, so a pool's first PG speaks for all. */
static void check_pool(struct findings *findings, const struct pg_record *first)
{
	const pool_info_t *pool = osdmap_pool(findings->map, first->pg.pool);
	struct pool_usage usage = pg_table_pool_usage(findings->view->pgs, pool);

	check_quota(findings, pool, "bytes", usage.bytes, pool->quota.max_bytes);
	check_quota(findings, pool, "objects", usage.objects, pool->quota.max_objects);
	if (first->mapping.placed.count < pool->size)
		FIND(findings, POOL_TOO_FEW_DOMAINS,
		     "pool '%.*s' wants %d copies, one per %s, but has room for %u",
		     BYTES_ARG(pool->name), pool->size, failure_domain_names[pool->failure_domain],
		     first->mapping.placed.count);

	uint32_t wanted = pg_count_wanted(findings->map, pool, first, findings->stored_bytes);

	if (wanted > pool->pg_count)
		FIND(findings, POOL_TOO_FEW_PGS,
		     "pool '%.*s' has %u PGs, too few to spread its data over %u OSDs; it needs %u",
		     BYTES_ARG(pool->name), pool->pg_count, osds_in(findings->map), wanted);
}

static void check_trimming(struct findings *findings)
{
	const struct cluster_view *view = findings->view;
	epoch_t oldest = view->state->oldest->epoch, newest = findings->map->epoch;
	uint64_t usual = 2 * view->options->mon_min_osdmap_epochs;

	if (newest - oldest <= usual)
		return;
	FOR_EACH(record, view->pgs->pgs)
		if (newest - MAX(record->floor, oldest) > usual)
			FIND(findings, OSDMAP_NOT_TRIMMED,
			     "pg " PG_FORMAT " is not known to have been clean after epoch %u, so "
			     "%u maps are kept",
			     PG_ARG(record->pg), MAX(record->floor, oldest), newest - oldest + 1);
}

static void check_unplaced(struct findings *findings)
{
	const struct sched_app *app;

	TAILQ_FOREACH(app, &findings->view->manager->sched->rejected, user_link) {
		if (findings->counts[RECOVERY_UNPLACED] == MAX_DETAILS)
			break;
		FIND(findings, RECOVERY_UNPLACED,
		     "the %.*s of pg " PG_FORMAT " runs at the minimum grant: %s",
		     BYTES_ARG(app->names->group),
		     PG_ARG(container_of(app, struct job, app)->report.pg), app->rejection);
	}
	findings->counts[RECOVERY_UNPLACED] = findings->view->manager->sched->rejected_count;
}

static json_t *describe(const struct findings *findings, enum check check)
{
	uint32_t count = findings->counts[check];

	return json_pack("{sss{sosI}sossss}", "severity",
			 checks[check].is_error ? "HEALTH_ERR" : "HEALTH_WARN", "summary",
			 "message", json_sprintf("%s: %u", checks[check].counted, count), "count",
			 (json_int_t)count, "detail", findings->details[check], "affects",
			 checks[check].affects, "mend", checks[check].mend);
}

json_t *report_health(const struct cluster_view *view)
{
	struct findings findings = { .view = view, .map = view->state->map };
	json_t *found = must(json_object());
	bool any_error = false;

	FOR_EACH(record, view->pgs->pgs)
		findings.stored_bytes += record->stat.bytes;
	check_monitors(&findings);
	check_osds(&findings);
	FOR_EACH(record, view->pgs->pgs) {
		if (!record->pg.seed)
			check_pool(&findings, record);
		check_pg(&findings, record);
	}
	check_trimming(&findings);
	check_unplaced(&findings);
	for (enum check check = 0; check < CHECKS; check++) {
		if (!findings.counts[check])
			continue;
		json_object_set_new(found, checks[check].name, must(describe(&findings, check)));
		any_error |= checks[check].is_error;
	}
	const char *mild = json_object_size(found) ? "HEALTH_WARN" : "HEALTH_OK";

	return must(
		json_pack("{ssso}", "status", any_error ? "HEALTH_ERR" : mild, "checks", found));
}
