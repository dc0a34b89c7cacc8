/* What a PG's background work amounts to: its kind, its risk, whom it involves and what is left. */
#include "osd/recovery/tasks.h"

/* A container is worth having for about this much work. */
#define BYTES_PER_CONTAINER KIB(64)

static bool needs_backfill(const struct pg_member *member)
{
	return member->backfill.phase != BACKFILL_NOT_NEEDED;
}

bool job_has_work(struct pg *pg)
{
	FOR_EACH(member, pg->peering.members)
		if (peering_missing_of(&pg->peering, member)->count || needs_backfill(member))
			return true;
	return pg->peering.state == PEERING_DELETING;
}

bool job_has_checks(const struct pg *pg)
{
	return pg->integrity.running || !TAILQ_EMPTY(&pg->integrity.suspects);
}

static enum risk risk_of(struct pg *pg)
{
	uint32_t whole = 0;

	FOR_EACH(member, pg->peering.members)
		whole +=
			!peering_missing_of(&pg->peering, member)->count && !needs_backfill(member);
	if (whole >= pg_mapping_of(pg)->size)
		return RISK_MISPLACED;
	return whole <= 1 || pg->peering.state == PEERING_PEERED ? RISK_ENDANGERED : RISK_DEGRADED;
}

/* Members that lack nothing; or else whoever else may have the data. */
static osd_id_list_t find_sources(struct pg *pg)
{
	osd_id_list_t sources = { 0 };

	FOR_EACH(member, pg->peering.members)
		if (!peering_missing_of(&pg->peering, member)->count && !needs_backfill(member) &&
		    member->who.osd != pg->recovery.master->slow_source)
			APPEND(sources, member->who.osd);
	if (!sources.count)
		FOR_EACH(stray, pg->peering.strays)
			APPEND(sources, stray->osd);
	return sources;
}

static void describe_copying(struct master *master, job_report_t *report, uint64_t objects)
{
	struct pg *pg = master->pg;
	const struct missing_set *own = &pg->peering.copy.missing;

	report->kind = JOB_BACKFILL;
	report->risk = risk_of(pg);
	FOR_EACH(member, pg->peering.members) {
		uint64_t left = peering_missing_of(&pg->peering, member)->count;

		if (left)
			report->kind = JOB_RECOVERY;
		if (needs_backfill(member))
			left += MAX(
				member->backfill.pending.count +
					(member->backfill.compared_all
						 ? 0
						 : objects - MIN(member->backfill.passed, objects)),
				1);
		if (left && member != pg->peering.members.items)
			APPEND(report->targets, member->who.osd);
		report->left.objects = MAX(report->left.objects, left);
	}
	if (own->count)
		report->sources = find_sources(pg);
	if (pg->recovery.stalled)
		report->limit = own->unfound_count ? LIMIT_UNFOUND : LIMIT_ROOM;
}

static void describe_checks(struct master *master, job_report_t *report,
			    struct store_pg_usage usage)
{
	const struct pg *pg = master->pg;
	uint64_t mean = usage.bytes / MAX(usage.objects, 1);
	uint64_t passed = pg->integrity.running ? pg->integrity.tally.objects : usage.objects;

	report->kind = JOB_SCRUB;
	for (uint32_t i = 1; i < pg->peering.members.count; i++)
		APPEND(report->targets, pg->peering.members.items[i].who.osd);
	report->left.objects = MAX(usage.objects - MIN(passed, usage.objects), 1);
	if (pg->integrity.running != SCRUB_SHALLOW)
		report->left.bytes = report->left.objects * mean;
	report->bytes_per_op =
		MAX(MIN(report->left.bytes / report->left.objects, MIB(1)), BLOCK_BYTES);
}

job_report_t job_describe(struct master *master)
{
	struct pg *pg = master->pg;
	struct store_pg_usage usage = store_pg_usage(pg->stored);
	job_report_t report = { pg->peering.id, master->interval, JOB_REMOVAL,
				RISK_MISPLACED, master->limit,	  .done = master->done };

	if (pg->peering.state == PEERING_DELETING) {
		report.left.objects = MAX(usage.objects, 1);
	} else if (job_has_checks(pg) && !job_has_work(pg) && !trim_is_wanted(pg)) {
		describe_checks(master, &report, usage);
	} else if (pg->peering.clean) {
		report.kind = JOB_TRIM;
		report.left.objects = MAX(usage.objects - MIN(pg->trim.passed, usage.objects), 1);
	} else {
		describe_copying(master, &report, usage.objects);
		report.bytes_per_op = master_bytes_per_op(master);
		report.left.bytes =
			report.left.objects * (master->done.objects
						       ? master->done.bytes / master->done.objects
						       : usage.bytes / MAX(usage.objects, 1));
	}
	if (report.limit < LIMIT_ROOM)
		report.wanted =
			MIN(1 + MAX(report.left.objects, report.left.bytes / BYTES_PER_CONTAINER),
			    UINT16_MAX);
	master->reported_bytes_per_op = report.bytes_per_op;
	master->kind = report.kind;
	master->risk = report.risk;
	master->wanted = report.wanted;
	return report;
}
