/* The part of peering that every copy runs: following maps, and answering the primary. */
#include "common/base/log.h"
#include "osd/pg/peering_private.h"

const char *peering_state_name(enum peering_state state)
{
#define X(name, text) text,
	static const char *const names[] = { PEERING_STATES(X) };
#undef X
	return names[state];
}

void peering_enter(struct peering *p, enum peering_state state)
{
	bool stuck = state == PEERING_DOWN || state == PEERING_INCOMPLETE;

	if (state != p->state)
		LOG_AT(stuck ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG, "pg " PG_FORMAT " enters %s",
		       PG_ARG(p->id), peering_state_name(state));
	p->state = state;
}

void peering_init(struct peering *p, pg_id_t id, uint32_t pg_count)
{
	*p = (struct peering){ .id = id };
	copy_init(&p->copy, id, pg_count);
}

void peering_free(struct peering *p)
{
	primary_forget_round(p);
	free(p->probes.items);
	free(p->members.items);
	free(p->strays.items);
	prior_set_free(&p->prior);
	intervals_free(&p->intervals);
	copy_free(&p->copy);
}

uint64_t peering_prior_readable_until_ub(struct peering *p, const struct peering_step *step)
{
	struct pg_copy *copy = &p->copy;
	participant_list_t *holders = &copy->history.prior_readable_down_osds;
	uint32_t left = 0;

	if (copy->prior_bound_forgotten)
		copy->prior_readable_until_ub =
			MAX(copy->prior_readable_until_ub, leases_forgotten_until(step->leases));
	copy->prior_bound_forgotten = false;
	FOR_EACH(holder, *holders)
		if (step->now_ns < copy->prior_readable_until_ub &&
		    !holder_is_gone(holder, step->map))
			holders->items[left++] = *holder;
	holders->count = left;
	if (!left)
		copy->prior_readable_until_ub = 0;
	return copy->prior_readable_until_ub;
}

static bool is_mapped_here(const struct peering *p, const struct peering_step *step)
{
	return osd_set_has(&p->intervals.mapping.acting, step->self.osd) ||
	       osd_set_has(&p->intervals.mapping.up, step->self.osd);
}

/* It stops vouching for anything before its first object goes. */
static void start_deleting(struct peering *p, const struct peering_step *step)
{
	copy_restart(&p->copy, (eversion_t){ 0 }, step->out);
	peering_enter(p, PEERING_DELETING);
}

static void begin_interval(struct peering *p, const struct peering_step *step)
{
	const osd_info_t *primary =
		osdmap_osd(step->map, osd_set_primary(&p->intervals.mapping.acting));
	pg_signal_t stray = { { p->id, step->map->epoch } };

	primary_forget_round(p);
	p->strays.count = 0;
	p->up_from = step->self.up_from;
	peering_enter(p, PEERING_STRAY);
	if (!step->self.up_from)
		return;
	/* Whatever this copy carries over has its bound before anybody asks. */
	peering_prior_readable_until_ub(p, step);
	if (!osdmap_pool(step->map, p->id.pool))
		start_deleting(p, step);
	else if (primary && primary->osd == step->self.osd)
		primary_start_round(p, step);
	else if (primary && !is_mapped_here(p, step))
		actions_send(step->out, (incarnation_t){ primary->osd, primary->up_from },
			     MSG_PG_STRAY, &stray);
}

bool peering_follow_map(struct peering *p, bool restart, const struct peering_step *step)
{
	intervals_forget_before(&p->intervals, p->copy.history.last_epoch_clean);
	restart |= p->up_from != step->self.up_from;
	if (restart)
		begin_interval(p, step);
	else if (peering_leads(p))
		primary_follow_map(p, step);
	return restart;
}

/*
 * The promises are read now, from a map that shows the holders down. No more grants go to them, so
 * the answer is final.
 */
void peering_answer_query(struct peering *p, incarnation_t from, const pg_query_t *query,
			  const struct peering_step *step)
{
	pg_notify_t notify = { .header = query->header, .round = query->round };

	if (p) {
		peering_prior_readable_until_ub(p, step);
		notify.info = copy_info(&p->copy, step->now_ns);
	}
	FOR_EACH(holder, query->holders) {
		uint64_t until = leases_promised_until(step->leases, *holder);

		if (until > step->now_ns)
			notify.promised_ns = MAX(notify.promised_ns, until - step->now_ns);
	}
	actions_send(step->out, from, MSG_PG_NOTIFY, &notify);
}

static void answer_get_log(struct peering *p, incarnation_t from, const pg_get_log_t *get,
			   const struct peering_step *step)
{
	pg_log_reply_t reply = { get->header, get->round, pg_log_since(&p->copy.log, get->since) };

	actions_send(step->out, from, MSG_PG_LOG_REPLY, &reply);
	free(reply.log.entries.items);
}

static void take_history(struct peering *p, const pg_history_t *history,
			 const struct peering_step *step)
{
	copy_merge_history(&p->copy, history, step->now_ns);
	intervals_forget_before(&p->intervals, p->copy.history.last_epoch_clean);
	peering_prior_readable_until_ub(p, step);
	copy_store_info(&p->copy, step->out);
}

/* A missing set grows over the intervals in which recovery does not finish. */
static bool fits_message(const struct missing_set *missing)
{
	uint64_t bytes = 0;

	MISSING_FOREACH(item, missing)
	bytes += sizeof(*item) + item->missing.object.length;
	return bytes <= MIB(64);
}

static void take_activation(struct peering *p, incarnation_t from, const pg_activate_t *activate,
			    const struct peering_step *step)
{
	struct pg_copy *copy = &p->copy;
	pg_activated_t answer = { .header = activate->header, .round = activate->round };

	if (!is_mapped_here(p, step) || !log_segment_is_valid(&activate->log))
		return;
	if (activate->restart) {
		copy_restart(copy, activate->log.base, step->out);
		FOR_EACH(dup, activate->dups)
			dups_adopt(&copy->dups, dup, step->now_ns, step->out);
	}
	answer.gave_up = !copy_merge_log(copy, &activate->log, step->now_ns, step->out) ||
			 (!peering_leads(p) && !fits_message(&copy->missing));
	if (answer.gave_up)
		copy_restart(copy, (eversion_t){ 0 }, step->out);
	else
		copy->last_epoch_started =
			MAX(copy->last_epoch_started, activate->last_epoch_started);
	take_history(p, &activate->history, step);
	if (!peering_leads(p)) {
		peering_enter(p, PEERING_REPLICA);
		MISSING_FOREACH(item, &copy->missing)
		APPEND(answer.missing, item->missing);
	}
	actions_send(step->out, from, MSG_PG_ACTIVATED, &answer);
	free(answer.missing.items);
}

static void take_from_primary(struct peering *p, incarnation_t from, enum message_type type,
			      const void *body, const struct peering_step *step)
{
	if (type == MSG_PG_QUERY)
		peering_answer_query(p, from, body, step);
	else if (type == MSG_PG_GET_LOG)
		answer_get_log(p, from, body, step);
	else if (type == MSG_PG_ACTIVATE)
		take_activation(p, from, body, step);
	else if (type == MSG_PG_SHARE_HISTORY)
		take_history(p, &((const pg_share_history_t *)body)->history, step);
	else if (type == MSG_PG_REMOVE && p->state == PEERING_STRAY && !is_mapped_here(p, step))
		start_deleting(p, step);
}

void peering_receive(struct peering *p, incarnation_t from, enum message_type type,
		     const void *body, const struct peering_step *step)
{
	if (type == MSG_PG_NOTIFY)
		primary_take_notify(p, from, body, step);
	else if (type == MSG_PG_LOG_REPLY)
		primary_take_log(p, from, body, step);
	else if (type == MSG_PG_ACTIVATED)
		primary_take_activated(p, from, body, step);
	else if (type == MSG_PG_STRAY)
		primary_take_stray(p, from, step);
	else if (from.osd == osd_set_primary(&p->intervals.mapping.acting))
		take_from_primary(p, from, type, body, step);
}

struct pg_member *peering_member(const struct peering *p, osd_id_t osd)
{
	FOR_EACH(member, p->members)
		if (member->who.osd == osd)
			return member;
	return NULL;
}

struct missing_set *peering_missing_of(struct peering *p, struct pg_member *member)
{
	return member == p->members.items ? &p->copy.missing : &member->missing;
}

bool peering_is_degraded(struct peering *p, bytes_t object)
{
	FOR_EACH(member, p->members)
		if (missing_find(peering_missing_of(p, member), object) &&
		    osd_set_has(&p->intervals.mapping.acting, member->who.osd))
			return true;
	return false;
}
