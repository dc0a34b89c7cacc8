#include "mon/detector.h"

enum {
	LEAST_UP_PERCENT = 30, /* of those that are in, after a dispute is settled */
	LEAST_IN_PERCENT = 75,
	MASS_SILENCE_FACTOR = 6,
	MAX_STRIKES = 12
};

/* More than two of an OSD's pings. */
#define LEAST_SILENCE_NS MILLISECONDS(600)

void detector_init(struct detector *detector, const struct options *options, uint64_t now_ns)
{
	*detector = (struct detector){ .options = options, .began_ns = now_ns };
}

void detector_free(struct detector *detector)
{
	FOR_EACH(osd, detector->osds)
		free(osd->accusations.items);
	free(detector->osds.items);
}

struct watched_osd *detector_osd(struct detector *detector, osd_id_t osd)
{
	INVARIANT(osd >= 0 && osd < MAX_OSDS);
	while (detector->osds.count <= (uint32_t)osd)
		APPEND(detector->osds, (struct watched_osd){ .heard_ns = detector->began_ns,
							     .placed_ns = detector->began_ns });
	return &detector->osds.items[osd];
}

void detector_session_opened(struct detector *detector, osd_id_t osd, uint64_t now_ns)
{
	struct watched_osd *watched = detector_osd(detector, osd);

	watched->sessions++;
	watched->had_session = true;
	watched->heard_ns = now_ns;
}

void detector_session_closed(struct detector *detector, osd_id_t osd)
{
	struct watched_osd *watched = detector_osd(detector, osd);

	if (!--watched->sessions)
		watched->accusations.count = 0;
}

void detector_heard(struct detector *detector, osd_id_t osd, uint64_t now_ns)
{
	detector_osd(detector, osd)->heard_ns = now_ns;
}

static int compare_accusations(const void *a, const void *b)
{
	return ((const struct accusation *)a)->target.osd -
	       ((const struct accusation *)b)->target.osd;
}

static uint64_t accused_since(const struct watched_osd *reporter, incarnation_t target,
			      uint64_t now_ns)
{
	if (!reporter->accusations.count)
		return now_ns;
	const struct accusation *standing =
		bsearch(&(struct accusation){ .target = target }, reporter->accusations.items,
			reporter->accusations.count, sizeof(*standing), compare_accusations);

	return standing && standing->target.up_from == target.up_from ? standing->since_ns : now_ns;
}

void detector_report(struct detector *detector, const osdmap_t *map, osd_id_t reporter,
		     const osd_failures_t *report, uint64_t now_ns)
{
	struct watched_osd *watched = detector_osd(detector, reporter);
	__typeof__(watched->accusations) accusations = { 0 };

	if (!osdmap_is_current(map, (incarnation_t){ reporter, report->up_from }))
		return;
	if (watched->up_from != report->up_from)
		watched->accusations.count = 0;
	for (uint32_t i = 0; i < MIN(report->failures.count, MAX_OSDS); i++) {
		const osd_failure_t *failure = &report->failures.items[i];

		if (failure->kind < FAILURE_DEAD && failure->target.osd != reporter &&
		    osdmap_is_current(map, failure->target))
			APPEND(accusations,
			       (struct accusation){
				       failure->target, failure->kind,
				       accused_since(watched, failure->target, now_ns) });
	}
	if (accusations.count)
		qsort(accusations.items, accusations.count, sizeof(struct accusation),
		      compare_accusations);
	free(watched->accusations.items);
	watched->accusations = accusations;
	watched->up_from = report->up_from;
	watched->peers_watched = report->peers_watched;
}

uint64_t detector_disputed_for(struct detector *detector, const struct accusation *accusation)
{
	uint64_t heard_ns = detector_osd(detector, accusation->target.osd)->heard_ns;

	return heard_ns > accusation->since_ns ? heard_ns - accusation->since_ns : 0;
}

/* The first return is free; each further one waits twice as long. Staying up is forgiven. */
static void convict(struct detector *detector, struct draft *draft, osd_id_t osd,
		    enum down_cause cause, osd_id_t peer, uint64_t now_ns)
{
	struct watched_osd *watched = detector_osd(detector, osd);
	uint64_t grace_ns = detector->options->osd_heartbeat_grace;
	uint64_t most_ns = detector->options->mon_osd_boot_backoff_max;
	uint64_t calm_ns = now_ns > watched->hold_until_ns ? now_ns - watched->hold_until_ns : 0;

	watched->strikes -= MIN(watched->strikes, calm_ns / (most_ns + 4 * grace_ns));
	watched->hold_until_ns =
		now_ns + (watched->strikes ? MIN(grace_ns << watched->strikes, most_ns) : 0);
	if (watched->strikes < MAX_STRIKES && grace_ns << watched->strikes < 2 * most_ns)
		watched->strikes++;
	watched->cause = cause;
	watched->peer = peer;
	watched->down_at = draft->increment.epoch;
	draft_mark_down(draft, incarnation_of(draft_osd(draft, osd)));
}

/* Up in the map, and so far in the draft too. */
static bool stays_up(const struct draft *draft, osd_id_t osd)
{
	return osdmap_is_up(draft->map, osd) && draft_osd(draft, osd)->up;
}

/* An OSD needs a while to find a new leader, so its absence says little until then. */
static bool is_unheard(const struct detector *detector, const struct watched_osd *osd,
		       uint64_t now_ns)
{
	uint64_t silence_ns = MAX(detector->options->osd_heartbeat_grace / 2, LEAST_SILENCE_NS);

	if (!osd->had_session)
		return now_ns - detector->began_ns > 4 * silence_ns;
	return !osd->sessions || now_ns - osd->heard_ns > silence_ns;
}

/* One end of an accusation, as `osd` sees it. */
struct quarrel {
	osd_id_t osd, peer;
	bytes_t peer_host;
	bool accused;
	uint64_t disputed_ns;
};

/* All the quarrels of one OSD, summed up. */
struct standing {
	uint32_t peers, hosts;
	uint32_t accusers, accusing_hosts;
	uint32_t settled_hosts; /* those with which it has quarrelled for a quarter of the grace */
	uint32_t peers_watched; /* the most that it, or an accuser, watches */
	bool lasting;		/* one quarrel has gone on for the whole grace */
	bool outdone;		/* a peer is more to blame */
	osd_id_t peer, accuser;
};

struct trial {
	struct detector *detector;
	struct draft *draft;
	uint64_t now_ns;
	struct {
		struct quarrel *items;
		uint32_t count;
	} quarrels;
	struct standing *standings; /* indexed by id */
	uint32_t up, in;
};

static void gather_quarrels(struct trial *trial, const osd_info_t *reporter)
{
	struct watched_osd *watched = detector_osd(trial->detector, reporter->osd);

	if (!watched->accusations.count || watched->up_from != reporter->up_from ||
	    !stays_up(trial->draft, reporter->osd) ||
	    is_unheard(trial->detector, watched, trial->now_ns))
		return;
	FOR_EACH(accusation, watched->accusations) {
		osd_id_t target = accusation->target.osd;
		uint64_t disputed_ns = detector_disputed_for(trial->detector, accusation);

		if (!osdmap_is_current(trial->draft->map, accusation->target) ||
		    !stays_up(trial->draft, target))
			continue;
		APPEND(trial->quarrels, (struct quarrel){ target, reporter->osd, reporter->host,
							  true, disputed_ns });
		APPEND(trial->quarrels,
		       (struct quarrel){ reporter->osd, target,
					 osdmap_osd(trial->draft->map, target)->host, false,
					 disputed_ns });
	}
}

static int compare_quarrels(const void *left, const void *right)
{
	const struct quarrel *a = left, *b = right;
	int order = a->osd != b->osd ? a->osd - b->osd : bytes_compare(a->peer_host, b->peer_host);

	return order ? order : a->peer - b->peer;
}

/* Adds the run of quarrels between one OSD and one host, and returns where it ends. */
static const struct quarrel *sum_host(struct trial *trial, const struct quarrel *first)
{
	const struct quarrel *end = trial->quarrels.items + trial->quarrels.count, *quarrel = first;
	struct standing *standing = &trial->standings[first->osd];
	uint64_t grace_ns = trial->detector->options->osd_heartbeat_grace, longest_ns = 0;
	osd_id_t peer = NO_OSD, accuser = NO_OSD;

	for (; quarrel < end && quarrel->osd == first->osd &&
	       bytes_equal(quarrel->peer_host, first->peer_host);
	     quarrel++) {
		standing->peers += quarrel->peer != peer;
		standing->peer = peer = quarrel->peer;
		longest_ns = MAX(longest_ns, quarrel->disputed_ns);
		if (!quarrel->accused)
			continue;
		standing->accusers += peer != accuser;
		standing->accuser = accuser = peer;
		standing->peers_watched = MAX(standing->peers_watched,
					      detector_osd(trial->detector, peer)->peers_watched);
	}
	standing->hosts++;
	standing->accusing_hosts += accuser != NO_OSD;
	standing->settled_hosts += longest_ns >= grace_ns / 4;
	standing->lasting |= longest_ns >= grace_ns;
	standing->peers_watched = MAX(standing->peers_watched,
				      detector_osd(trial->detector, first->osd)->peers_watched);
	return quarrel;
}

/* Between equals the same one loses every time, or the two would take turns. */
static bool is_more_to_blame(struct trial *trial, osd_id_t a, osd_id_t b)
{
	const struct standing *left = &trial->standings[a], *right = &trial->standings[b];
	const osd_info_t *osds = trial->draft->map->osds.items;
	const uint32_t measures[][2] = {
		{ left->hosts, right->hosts },
		{ left->peers, right->peers },
		{ osds[a].up_from, osds[b].up_from },
		{ left->accusers, right->accusers },
	};

	for (size_t i = 0; i < ARRAY_SIZE(measures); i++)
		if (measures[i][0] != measures[i][1])
			return measures[i][0] > measures[i][1];
	return a > b;
}

static void sum_up(struct trial *trial)
{
	const osdmap_t *map = trial->draft->map;

	qsort(trial->quarrels.items, trial->quarrels.count, sizeof(struct quarrel),
	      compare_quarrels);
	trial->standings = must(calloc(map->osds.count, sizeof(struct standing)));
	for (const struct quarrel *next = trial->quarrels.items;
	     next < trial->quarrels.items + trial->quarrels.count;)
		next = sum_host(trial, next);
	FOR_EACH(quarrel, trial->quarrels)
		trial->standings[quarrel->osd].outdone |=
			is_more_to_blame(trial, quarrel->peer, quarrel->osd);
	for (uint32_t osd = 0; osd < map->osds.count; osd++) {
		trial->up += stays_up(trial->draft, osd);
		trial->in += map->osds.items[osd].in;
	}
}

static bool convict_unheard(struct trial *trial)
{
	bool any = false;

	for (uint32_t osd = 0; osd < trial->draft->map->osds.count; osd++) {
		const struct standing *standing = &trial->standings[osd];
		const struct watched_osd *watched = detector_osd(trial->detector, osd);

		if ((standing->accusers && is_unheard(trial->detector, watched, trial->now_ns)) ||
		    (standing->accusing_hosts >= 2 && !watched->sessions)) {
			convict(trial->detector, trial->draft, osd, CAUSE_REPORTED,
				standing->accuser, trial->now_ns);
			any = true;
		}
	}
	return any;
}

/*
 * Most of an OSD's peers are believed at once. Fewer may be the sick side themselves, so then the
 * other side gets time to report too.
 */
static bool loses_dispute(const struct trial *trial, const struct standing *standing)
{
	uint32_t peers = trial->up - 1;

	if (standing->peers_watched)
		peers = MIN(peers, standing->peers_watched);
	if (standing->accusing_hosts >= 2 && 2 * standing->accusers > peers)
		return true;
	return !standing->outdone && (standing->settled_hosts >= 2 || standing->lasting);
}

/* Only one, since its going may end the others' quarrels. */
static bool convict_disputed(struct trial *trial)
{
	osd_id_t worst = NO_OSD;

	if (100 * (trial->up - 1) < LEAST_UP_PERCENT * trial->in)
		return false;
	for (uint32_t osd = 0; osd < trial->draft->map->osds.count; osd++)
		if (loses_dispute(trial, &trial->standings[osd]) &&
		    (worst == NO_OSD || is_more_to_blame(trial, osd, worst)))
			worst = osd;
	if (worst == NO_OSD)
		return false;
	const struct standing *standing = &trial->standings[worst];

	convict(trial->detector, trial->draft, worst,
		standing->hosts > 1 ? CAUSE_CUT_OFF : CAUSE_BAD_LINK, standing->peer,
		trial->now_ns);
	return true;
}

static bool judge_reports(struct detector *detector, struct draft *draft, uint64_t now_ns)
{
	struct trial trial = { .detector = detector, .draft = draft, .now_ns = now_ns };

	for (uint32_t osd = 0; osd < draft->map->osds.count; osd++)
		if (draft->map->osds.items[osd].up)
			gather_quarrels(&trial, &draft->map->osds.items[osd]);
	if (!trial.quarrels.count)
		return false;
	sum_up(&trial);
	bool convicted = convict_unheard(&trial) || convict_disputed(&trial);

	free(trial.quarrels.items);
	free(trial.standings);
	return convicted;
}

/* If most OSDs fall silent together, the fault is more likely on the monitors' side. */
static void judge_silence(struct detector *detector, struct draft *draft, uint64_t now_ns)
{
	uint64_t timeout_ns = detector->options->mon_osd_report_timeout;
	uint32_t up = 0, silent = 0, count = draft->map->osds.count;

	for (uint32_t osd = 0; osd < count; osd++) {
		if (!stays_up(draft, osd))
			continue;
		up++;
		silent += now_ns - detector_osd(detector, osd)->heard_ns > timeout_ns / 2;
	}
	if (silent > 1 && 2 * silent > up)
		timeout_ns *= MASS_SILENCE_FACTOR;
	for (uint32_t osd = 0; silent && osd < count; osd++)
		if (stays_up(draft, osd) &&
		    now_ns - detector_osd(detector, osd)->heard_ns > timeout_ns)
			convict(detector, draft, osd, CAUSE_NO_SESSION, NO_OSD, now_ns);
}

static void judge_absence(struct detector *detector, struct draft *draft, uint64_t now_ns)
{
	uint64_t interval_ns = detector->options->mon_osd_down_out_interval;
	uint32_t in = 0, all = 0, count = draft->map->osds.count;

	for (uint32_t osd = 0; osd < count; osd++) {
		const osd_info_t *info = draft_osd(draft, osd);

		all += info != NULL;
		in += info && info->in;
		if (!info || info->up || !info->in || info->noout || draft->increment.cluster.noout)
			detector_osd(detector, osd)->placed_ns = now_ns;
	}
	for (uint32_t osd = 0; interval_ns && osd < count; osd++) {
		if (now_ns - detector_osd(detector, osd)->placed_ns < interval_ns ||
		    100 * (in - 1) < LEAST_IN_PERCENT * all)
			continue;
		osd_info_t *info = draft_edit_osd(draft, osd);

		info->in = false;
		info->auto_out = true;
		in--;
	}
}

void detector_judge(struct detector *detector, struct draft *draft, uint64_t now_ns)
{
	if (!draft->map->osds.count)
		return;
	/* Grows the list now, so that pointers into it hold. */
	detector_osd(detector, draft->map->osds.count - 1);
	while (judge_reports(detector, draft, now_ns))
		;
	judge_silence(detector, draft, now_ns);
	judge_absence(detector, draft, now_ns);
}

bool detector_boot(struct detector *detector, struct draft *draft, osd_id_t osd,
		   const osd_boot_t *boot, uint64_t now_ns)
{
	struct watched_osd *watched = detector_osd(detector, osd);

	if (!boot->rejoining) {
		watched->strikes = 0;
		watched->hold_until_ns = 0;
	} else if (stays_up(draft, osd)) {
		/* Two processes with one id would displace each other without end. */
		convict(detector, draft, osd, CAUSE_REPLACED, NO_OSD, now_ns);
	}
	if (now_ns < watched->hold_until_ns)
		return false;
	draft_boot(draft, osd, boot);
	return true;
}

enum down_cause detector_cause(struct detector *detector, const osd_info_t *info)
{
	const struct watched_osd *watched = detector_osd(detector, info->osd);

	return !info->up && watched->down_at == info->down_at ? watched->cause : CAUSE_NONE;
}

const char *down_cause_text(enum down_cause cause)
{
	static const char *const texts[] = {
		[CAUSE_NONE] = "",
		[CAUSE_REPORTED] = "neither its peers nor the monitors reach it",
		[CAUSE_CUT_OFF] = "it reaches the monitors, but is cut off from several hosts",
		[CAUSE_BAD_LINK] = "it reaches the monitors, but is one end of a bad link",
		[CAUSE_NO_SESSION] = "the monitors have not heard from it",
		[CAUSE_REPLACED] = "another process booted under its id",
	};

	return texts[cause];
}
