/*
 * Who the members are. A roster counts from the moment that it is in a log. Each differs from the
 * one before by one voter at most, so their majorities meet; and a leader makes a change only once
 * the last one, and an entry of its own term, are committed.
 */
#include "mon/raft/internal.h"

bool raft_roster_is_valid(raft_member_list_t roster)
{
	unsigned ranks = 0;

	FOR_EACH(member, roster) {
		if (!member_is_valid(member->id) || ranks & rank_bit(member->id))
			return false;
		ranks |= rank_bit(member->id);
	}
	return true;
}

const raft_member_t *raft_member_at(const struct raft *raft, int rank)
{
	FOR_EACH(member, raft->roster)
		if (member_rank(member->id) == rank)
			return member;
	return NULL;
}

const raft_member_t *raft_member(const struct raft *raft, member_id_t id)
{
	const raft_member_t *member = raft_member_at(raft, member_rank(id));

	return member && member->id == id ? member : NULL;
}

bool raft_votes(const struct raft *raft, member_id_t id)
{
	const raft_member_t *member = raft_member(raft, id);

	return member && member->votes;
}

bool raft_is_majority(const struct raft *raft, unsigned ranks)
{
	int balance = 0;

	FOR_EACH(member, raft->roster)
		if (member->votes)
			balance += ranks & rank_bit(member->id) ? 1 : -1;
	return balance > 0;
}

bool raft_can_spare(const struct raft *raft, member_id_t id)
{
	int balance = 0;

	FOR_EACH(member, raft->roster)
		if (member->votes && member->id != id)
			balance += raft_in_quorum(raft, member->id) ? 1 : -1;
	return balance > 0;
}

bool raft_is_settled(const struct raft *raft)
{
	return raft_leads(raft) && raft->roster_index <= raft->commit;
}

bool membership_has_ended(const struct raft *raft)
{
	return raft->roster_index <= raft->commit && !raft_member(raft, raft->config.self);
}

/* A leader that began to remove itself may have the only log that can win. */
bool membership_may_stand(const struct raft *raft)
{
	uint64_t before = raft->roster_index - 1;

	if (raft->retiring || raft_votes(raft, raft->config.self))
		return !raft->retiring;
	if (raft->roster_index <= raft->commit)
		return false;
	raft_member_list_t previous = raft_log_roster(&raft->log, &before);

	FOR_EACH(member, previous)
		if (member->id == raft->config.self)
			return member->votes;
	return false;
}

void membership_follow_log(struct raft *raft)
{
	raft->roster_index = raft_log_last(&raft->log);
	raft_member_list_t roster = raft_log_roster(&raft->log, &raft->roster_index);

	raft->roster.count = 0;
	FOR_EACH(member, roster)
		raft->roster.items[raft->roster.count++] = *member;
}

/* Keeps the order of ranks. Without a member, the rank is left vacant. */
static struct raft_roster with_rank(const struct raft_roster *roster, int rank,
				    const raft_member_t *holder)
{
	struct raft_roster next = { 0 };

	FOR_EACH(member, *roster)
		if (member_rank(member->id) < rank)
			next.items[next.count++] = *member;
	if (holder)
		next.items[next.count++] = *holder;
	FOR_EACH(member, *roster)
		if (member_rank(member->id) > rank)
			next.items[next.count++] = *member;
	return next;
}

static uint64_t append_roster(struct raft *raft, struct raft_roster roster, bytes_t data)
{
	uint64_t index = raft_log_last(&raft->log) + 1;

	raft_put_entry(
		raft, index,
		&(raft_entry_t){ raft->log.ballot.term, data, { roster.items, roster.count } });
	return index;
}

static void propose_member(struct raft *raft, raft_member_t member)
{
	append_roster(raft, with_rank(&raft->roster, member_rank(member.id), &member),
		      (bytes_t){ 0 });
}

uint64_t raft_propose_removal(struct raft *raft, member_id_t id, bytes_t data)
{
	INVARIANT(raft_is_settled(raft) && raft_member(raft, id) && raft_can_spare(raft, id));
	return append_roster(raft, with_rank(&raft->roster, member_rank(id), NULL), data);
}

void membership_promote(struct raft *raft, member_id_t id)
{
	const raft_member_t *member = raft_member(raft, id);

	if (!member->votes && raft_is_settled(raft))
		propose_member(raft, (raft_member_t){ id, member->addr, true });
}

/* It takes the place of whoever had its rank, unless that one still answers. */
static void admit(struct raft *raft, const raft_announce_t *newcomer)
{
	const raft_member_t *holder = raft_member_at(raft, member_rank(newcomer->id));

	if (holder && (raft_in_quorum(raft, holder->id) || !raft_can_spare(raft, holder->id)))
		return;
	*FOLLOWER(raft, newcomer->id) =
		(struct raft_follower){ .next = raft_log_last(&raft->log) + 1,
					.heard_ns = raft->now_ns };
	propose_member(raft, (raft_member_t){ newcomer->id, newcomer->addr, false });
}

static void answer_announce(struct raft *raft, const raft_announce_t *announce)
{
	const raft_member_t *member = raft_member(raft, announce->id);

	if (member && !addr_equal(&member->addr, &announce->addr))
		propose_member(raft, (raft_member_t){ member->id, announce->addr, member->votes });
	if (!member && announce->empty)
		admit(raft, announce);
	/* Its log came after a committed admission, which a leader of its term or later knows. */
	else if (!member && announce->term <= raft->log.ballot.term)
		raft_send(raft, announce->id, MSG_RAFT_DISMISS,
			  &(raft_dismiss_t){ raft->log.ballot.term });
}

/* Only if every founder is new. Otherwise there is a cluster already, whose log this one lost. */
static void consider_founding(struct raft *raft, const raft_announce_t *announce)
{
	int rank = member_rank(announce->id);

	if (rank >= raft->config.founders || raft_log_last(&raft->log) || raft->log.ballot.term)
		return;
	raft->newcomers = with_rank(&raft->newcomers, rank,
				    announce->empty && !announce->term
					    ? &(raft_member_t){ announce->id, announce->addr, true }
					    : NULL);
	if (raft->newcomers.count == (uint32_t)raft->config.founders) {
		append_roster(raft, raft->newcomers, (bytes_t){ 0 });
		election_stand(raft);
	}
}

void membership_receive_announce(struct raft *raft, const raft_announce_t *announce)
{
	if (!member_is_valid(announce->id) || announce->id == raft->config.self)
		return;
	if (raft_is_settled(raft))
		answer_announce(raft, announce);
	else if (raft->role == RAFT_FOLLOWER && raft->leader != NO_MEMBER)
		raft_send(raft, raft->leader, MSG_RAFT_ANNOUNCE, announce);
	else if (member_rank(announce->id) != member_rank(raft->config.self))
		consider_founding(raft, announce);
}

raft_announce_t raft_describe_self(const struct raft *raft)
{
	return (raft_announce_t){ .id = raft->config.self,
				  .addr = raft->config.addr,
				  .term = raft->log.ballot.term,
				  .empty = !raft_log_last(&raft->log) };
}

void membership_tick(struct raft *raft)
{
	const raft_member_t *self = raft_member(raft, raft->config.self);
	uint64_t timeout_ns = raft->config.election_timeout_ns;
	raft_announce_t announce = raft_describe_self(raft);
	bool moved = self && !addr_equal(&self->addr, &announce.addr);

	if (raft->role == RAFT_LEADER) {
		if (moved && raft_is_settled(raft))
			answer_announce(raft, &announce);
		return;
	}
	consider_founding(raft, &announce);
	announce = raft_describe_self(raft);
	/* An ordinary election is over before this. */
	bool forsaken =
		raft->now_ns - MAX(raft->leader_heard_ns, raft->started_ns) > 2 * timeout_ns;

	if (raft->now_ns < raft->announce_ns || !(announce.empty || moved || forsaken))
		return;
	raft->announce_ns = raft->now_ns + timeout_ns / (announce.empty ? 20 : 4);
	raft_send(raft, NO_MEMBER, MSG_RAFT_ANNOUNCE, &announce);
}
