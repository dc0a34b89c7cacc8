/* The primary's part of peering: probe, choose, fetch the log, activate, and become clean. */
#include "osd/pg/peering_private.h"

static pg_header_t header_of(const struct peering *p)
{
	return (pg_header_t){ p->id, p->round_epoch };
}

static bool can_serve(const struct peering *p)
{
	return p->intervals.mapping.acting.count >= p->intervals.mapping.min_size;
}

void primary_forget_round(struct peering *p)
{
	FOR_EACH(probe, p->probes)
		free(probe->info);
	FOR_EACH(member, p->members) {
		missing_clear(&member->missing);
		backfill_free(&member->backfill);
	}
	MISSING_FOREACH(item, &p->copy.missing)
	missing_set_unfound(&p->copy.missing, item, false);
	p->probes.count = p->members.count = p->prior.blocked_by.count = 0;
	p->promised_until = 0;
	p->clean = p->wants_pg_temp = false;
}

void primary_start_round(struct peering *p, const struct peering_step *step)
{
	osd_id_list_t participants = intervals_participants(&p->intervals);

	primary_forget_round(p);
	p->round_epoch = step->map->epoch;
	peering_enter(p, PEERING_GET_INFO);

	pg_query_t query = { .header = header_of(p), .round = ++p->round };

	prior_set_build(&p->prior, &p->intervals, p->copy.history.last_epoch_started, step->map);
	FOR_EACH(holder, p->prior.holders)
		osd_list_add(&query.holders, holder->who.osd);
	FOR_EACH(osd, participants) {
		if (!osdmap_is_up(step->map, *osd))
			continue;

		incarnation_t who = { *osd, osdmap_osd(step->map, *osd)->up_from };

		APPEND(p->probes, (struct probe){ .who = who });
		actions_send(step->out, who, MSG_PG_QUERY, &query);
	}
	free(query.holders.items);
	free(participants.items);
}

/* Whether those who were probed are still the participants that are up. */
static bool probes_are_current(const struct peering *p, const osdmap_t *map)
{
	osd_id_list_t participants = intervals_participants(&p->intervals);
	bool current = true;

	FOR_EACH(osd, participants)
		current &= !osdmap_is_up(map, *osd) || probe_of(&p->probes, *osd);
	FOR_EACH(probe, p->probes)
		current &= osdmap_is_current(map, probe->who);
	free(participants.items);
	return current;
}

bool peering_wants_up_thru(const struct peering *p, const osdmap_t *map)
{
	return peering_leads(p) && can_serve(p) &&
	       osdmap_osd(map, p->intervals.mapping.acting.items[0])->up_thru <
		       p->intervals.same_interval_since;
}

/* Returns whether the map has to change for this set to act. */
static bool ask_for_acting(struct peering *p, struct osd_set wanted)
{
	const struct pg_mapping *mapping = &p->intervals.mapping;

	p->wants_pg_temp = !osd_set_equal(&wanted, &mapping->acting);
	p->pg_temp = osd_set_equal(&wanted, &mapping->up) ? (struct osd_set){ 0 } : wanted;
	return p->wants_pg_temp;
}

static void activate_member(struct peering *p, const struct probe *probe, pg_activate_t activate,
			    const struct peering_step *step)
{
	const struct pg_log *log = &p->copy.log;
	const pg_info_t *info = probe->info;
	struct pg_member member = { .who = probe->who, .committed = log->head };
	eversion_t since = probe->who.osd == step->self.osd ? log->head : info->last_update;
	const struct probe *authority = choose_authority(&p->probes, 0);

	if (authority && copy_is_whole(info, authority->info))
		member.unacknowledged =
			authority->info->last_update.counter - info->last_update.counter;
	if (osd_set_has(&p->intervals.mapping.acting, probe->who.osd)) {
		/* It gets every write in full. */
	} else if (info->complete && log_reaches(info, log->tail)) {
		/* It may log a write whose data reaches nobody, so it must not become the
		 * authority. */
		activate.last_epoch_started = 0;
	} else {
		/* A backfill goes on from its cursor if the log covers what the target missed. */
		activate.restart = !info->last_backfill.length || !log_reaches(info, log->tail);
		backfill_start(&member.backfill,
			       activate.restart ? (bytes_t){ 0 } : info->last_backfill);
	}
	if (activate.restart)
		activate.dups = dups_beyond_log(&p->copy.dups);
	activate.log = pg_log_since(log, activate.restart ? log->tail : since);
	actions_send(step->out, probe->who, MSG_PG_ACTIVATE, &activate);
	free(activate.log.entries.items);
	free(activate.dups.items);
	APPEND(p->members, member);
}

static void activate(struct peering *p, const struct peering_step *step)
{
	const struct pg_mapping *mapping = &p->intervals.mapping;

	/* Without up_thru, a later peering would take this interval for one that never served. */
	if (peering_wants_up_thru(p, step->map)) {
		peering_enter(p, PEERING_WAIT_UP_THRU);
		return;
	}
	peering_prior_readable_until_ub(p, step);

	pg_activate_t activate = {
		.header = header_of(p),
		.round = p->round,
		.last_epoch_started = can_serve(p) ? step->map->epoch : 0,
		.history = copy_info(&p->copy, step->now_ns).history,
	};

	FOR_EACH(probe, p->probes)
		if (osd_set_has(&mapping->acting, probe->who.osd) ||
		    osd_set_has(&mapping->up, probe->who.osd))
			activate_member(p, probe, activate, step);
	peering_enter(p, PEERING_ACTIVATING);
}

/* From here on the holders travel in the history, since the next peering may skip their intervals.
 */
static void carry_holders(struct peering *p, const struct peering_step *step)
{
	pg_history_t carried = { .prior_readable_down_osds = p->prior.holders };

	if (p->promised_until > step->now_ns)
		carried.prior_readable_until_ub = p->promised_until - step->now_ns;
	/* No witness is left to say what it promised. */
	if (p->prior.written_off)
		carried.prior_readable_until_ub = lease_with_drift(step->leases->longest_ns);
	copy_merge_history(&p->copy, &carried, step->now_ns);
}

static void fetch_log(struct peering *p, const struct probe *authority,
		      const struct peering_step *step)
{
	pg_get_log_t get = { header_of(p), p->round, p->copy.log.head };

	if (eversion_equal(authority->info->last_update, p->copy.log.head)) {
		activate(p, step);
		return;
	}
	p->authority = authority->who.osd;
	actions_send(step->out, authority->who, MSG_PG_GET_LOG, &get);
	peering_enter(p, PEERING_GET_LOG);
}

static void decide(struct peering *p, const struct peering_step *step)
{
	const struct pg_mapping *mapping = &p->intervals.mapping;
	epoch_t last_epoch_started = p->copy.history.last_epoch_started;

	FOR_EACH(probe, p->probes)
		if (!probe->info)
			return;
	prior_set_build(&p->prior, &p->intervals, last_epoch_started, step->map);
	if (p->prior.blocked_by.count) {
		peering_enter(p, PEERING_DOWN);
		return;
	}

	/* Once loss is accepted, the best complete copy will do, however old. */
	const struct probe *authority =
		choose_authority(&p->probes, p->prior.written_off ? 0 : last_epoch_started);

	if (!authority) {
		if (mapping->up.count)
			ask_for_acting(p, mapping->up);
		peering_enter(p, PEERING_INCOMPLETE);
	} else if (ask_for_acting(p,
				  choose_acting(&p->probes, authority, mapping, p->far_behind))) {
		peering_enter(p, PEERING_WAIT_ACTING);
	} else {
		carry_holders(p, step);
		fetch_log(p, authority, step);
	}
}

/* A participant that returns may make up min_size. Adding it begins an interval, which finds out.
 */
static void invite_latecomer(struct peering *p, const osdmap_t *map)
{
	osd_id_list_t participants = intervals_participants(&p->intervals);
	struct osd_set wanted = p->intervals.mapping.acting;

	FOR_EACH(osd, participants) {
		const struct probe *probe = probe_of(&p->probes, *osd);

		if (osdmap_is_up(map, *osd) && !(probe && osdmap_is_current(map, probe->who))) {
			wanted.items[wanted.count++] = *osd;
			ask_for_acting(p, wanted);
			break;
		}
	}
	free(participants.items);
}

void primary_follow_map(struct peering *p, const struct peering_step *step)
{
	if (p->state >= PEERING_ACTIVATING) {
		if (!can_serve(p))
			invite_latecomer(p, step->map);
		return;
	}
	if (!probes_are_current(p, step->map))
		primary_start_round(p, step);
	else if (p->state == PEERING_WAIT_UP_THRU)
		activate(p, step);
	else if (p->state == PEERING_DOWN || p->state == PEERING_INCOMPLETE)
		decide(p, step);
}

void primary_take_notify(struct peering *p, incarnation_t from, const pg_notify_t *notify,
			 const struct peering_step *step)
{
	struct probe *probe = probe_of(&p->probes, from.osd);

	if (p->state != PEERING_GET_INFO || notify->round != p->round || !probe || probe->info)
		return;
	probe->info = must(codec_clone(&pg_info_codec, &notify->info));
	copy_merge_history(&p->copy, &notify->info.history, step->now_ns);
	p->promised_until = MAX(p->promised_until, step->now_ns + notify->promised_ns);
	decide(p, step);
}

void primary_take_log(struct peering *p, incarnation_t from, const pg_log_reply_t *reply,
		      const struct peering_step *step)
{
	if (p->state != PEERING_GET_LOG || reply->round != p->round || from.osd != p->authority ||
	    !log_segment_is_valid(&reply->log))
		return;
	if (copy_merge_log(&p->copy, &reply->log, step->now_ns, step->out)) {
		activate(p, step);
	} else {
		copy_restart(&p->copy, (eversion_t){ 0 }, step->out);
		primary_start_round(p, step);
	}
}

static void share_history(struct peering *p, const struct peering_step *step)
{
	peering_prior_readable_until_ub(p, step);

	pg_share_history_t share = { header_of(p), copy_info(&p->copy, step->now_ns).history };

	copy_store_info(&p->copy, step->out);
	for (uint32_t i = 1; i < p->members.count; i++)
		actions_send(step->out, p->members.items[i].who, MSG_PG_SHARE_HISTORY, &share);
}

void primary_take_activated(struct peering *p, incarnation_t from, const pg_activated_t *activated,
			    const struct peering_step *step)
{
	struct pg_member *member = peering_member(p, from.osd);

	if (p->state != PEERING_ACTIVATING || activated->round != p->round || !member)
		return;
	if (activated->gave_up) {
		primary_start_round(p, step);
		return;
	}
	member->activated = true;
	FOR_EACH(missing, activated->missing)
		missing_need(&member->missing, *missing);
	FOR_EACH(other, p->members)
		if (!other->activated)
			return;
	peering_enter(p, can_serve(p) ? PEERING_ACTIVE : PEERING_PEERED);
	if (can_serve(p)) {
		p->copy.history.last_epoch_started = p->copy.last_epoch_started;
		share_history(p, step);
	}
}

static void dismiss(struct peering *p, incarnation_t stray, const struct peering_step *step)
{
	actions_send(step->out, stray, MSG_PG_REMOVE,
		     &(pg_signal_t){ { p->id, step->map->epoch } });
}

void peering_dismiss_strays(struct peering *p, const struct peering_step *step)
{
	FOR_EACH(stray, p->strays)
		dismiss(p, *stray, step);
	p->strays.count = 0;
}

void primary_take_stray(struct peering *p, incarnation_t from, const struct peering_step *step)
{
	uint32_t others = 0;

	if (p->clean && !p->keeps_strays) {
		dismiss(p, from, step);
		return;
	}
	FOR_EACH(stray, p->strays)
		if (stray->osd != from.osd)
			p->strays.items[others++] = *stray;
	p->strays.count = others;
	APPEND(p->strays, from);
}

/* Every member is complete now, so the up set goes first, and the others only make up the size. */
static struct osd_set acting_when_recovered(const struct pg_mapping *mapping)
{
	struct osd_set wanted = mapping->up;

	FOR_EACH(osd, mapping->acting)
		if (wanted.count < mapping->size && !osd_set_has(&wanted, *osd))
			wanted.items[wanted.count++] = *osd;
	return wanted;
}

void peering_note_recovered(struct peering *p, const struct peering_step *step)
{
	const struct pg_mapping *mapping = &p->intervals.mapping;
	bool degraded = false;

	if (!peering_is_done(p) || p->clean || p->wants_pg_temp)
		return;
	FOR_EACH(member, p->members)
		member->unacknowledged = 0;
	FOR_EACH(member, p->members) {
		if (member->backfill.phase != BACKFILL_NOT_NEEDED)
			return;
		/* It stays outside for as long as it lacks more than what nobody has. */
		if (!osd_set_has(&mapping->acting, member->who.osd) &&
		    member->missing.count > p->copy.missing.unfound_count)
			return;
		degraded |= peering_missing_of(p, member)->count > 0;
	}
	if (ask_for_acting(p, acting_when_recovered(mapping)) || degraded ||
	    p->state != PEERING_ACTIVE || mapping->acting.count < mapping->size)
		return;
	p->clean = true;
	p->copy.history.last_epoch_clean = step->map->epoch;
	intervals_forget_before(&p->intervals, step->map->epoch);
	share_history(p, step);
	if (!p->keeps_strays)
		peering_dismiss_strays(p, step);
}

osd_id_list_t peering_blocked_by(const struct peering *p)
{
	osd_id_list_t list = { 0 };

	FOR_EACH(probe, p->probes)
		if (!probe->info)
			APPEND(list, probe->who.osd);
	if (p->state == PEERING_DOWN)
		FOR_EACH(osd, p->prior.blocked_by)
			APPEND(list, *osd);
	if (p->state == PEERING_GET_LOG)
		APPEND(list, p->authority);
	FOR_EACH(member, p->members)
		if (!member->activated)
			APPEND(list, member->who.osd);
	return list;
}
