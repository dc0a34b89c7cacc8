/*
 * Who leads. A member that knows no leader asks for pre-votes often, since that is harmless: those
 * that have heard from a leader within the election timeout refuse.
 */
#include "mon/raft/internal.h"

/* Waits between one and two times `least_ns`. */
static void wait_about(struct raft *raft, uint64_t least_ns)
{
	raft->election_ns =
		raft->now_ns + least_ns + mix64(raft->config.seed + raft->draws++) % (least_ns + 1);
}

static void wait_to_ask_again(struct raft *raft)
{
	wait_about(raft, raft->config.election_timeout_ns / 20);
}

/* A split vote is retried soon. If a slow network is the cause instead, the wait grows to fit. */
static void wait_for_outcome(struct raft *raft)
{
	wait_about(raft, raft->config.election_timeout_ns / 8 << MIN(raft->failed_elections, 4U));
	raft->failed_elections++;
}

/* The next move in an election is another member's, whose disk may be as slow as this one's. */
void election_saved(struct raft *raft, uint64_t took_ns)
{
	uint64_t planned_ns = raft->election_ns;

	wait_about(raft, 2 * MIN(took_ns, raft->config.election_timeout_ns));
	raft->election_ns = MAX(raft->election_ns, planned_ns);
}

static void set_ballot(struct raft *raft, uint64_t term, member_id_t voted_for)
{
	raft->log.ballot = (raft_ballot_t){ term, voted_for };
	raft->output.save_ballot = true;
}

void election_follow(struct raft *raft, uint64_t term, member_id_t leader)
{
	if (term > raft->log.ballot.term)
		set_ballot(raft, term, NO_MEMBER);
	raft->role = RAFT_FOLLOWER;
	raft->leader = leader;
	if (leader == NO_MEMBER) {
		wait_to_ask_again(raft);
		return;
	}
	raft->leader_heard_ns = raft->now_ns;
	raft->failed_elections = 0;
	wait_about(raft, raft->config.election_timeout_ns / 4);
	raft->election_ns += raft->config.election_timeout_ns * 3 / 4;
}

static void count_vote(struct raft *raft, member_id_t from)
{
	if (raft_member(raft, from))
		raft->votes |= rank_bit(from);
	if (!raft_is_majority(raft, raft->votes))
		return;
	if (raft->role == RAFT_PRE_CANDIDATE) {
		election_stand(raft);
		return;
	}
	raft->role = RAFT_LEADER;
	raft->leader = raft->config.self;
	raft->failed_elections = 0;
	replication_begin(raft);
}

static void ask_for_votes(struct raft *raft, enum raft_role role, uint64_t term)
{
	uint64_t last = raft_log_last(&raft->log);
	raft_vote_t vote = { term, role == RAFT_PRE_CANDIDATE, last,
			     raft_log_term(&raft->log, last) };

	raft->role = role;
	raft->leader = NO_MEMBER;
	raft->votes = 0;
	FOR_EACH(member, raft->roster)
		if (member->votes && member->id != raft->config.self)
			raft_send(raft, member->id, MSG_RAFT_VOTE, &vote);
	count_vote(raft, raft->config.self);
}

void election_stand(struct raft *raft)
{
	set_ballot(raft, raft->log.ballot.term + 1, raft->config.self);
	wait_for_outcome(raft);
	ask_for_votes(raft, RAFT_CANDIDATE, raft->log.ballot.term);
}

static bool heard_lately(const struct raft *raft, member_id_t id)
{
	return id == raft->config.self ||
	       raft->now_ns - FOLLOWER(raft, id)->heard_ns < 2 * raft->config.election_timeout_ns;
}

bool raft_in_quorum(const struct raft *raft, member_id_t member)
{
	return member == raft->config.self ||
	       (FOLLOWER(raft, member)->answered && heard_lately(raft, member));
}

static void check_quorum(struct raft *raft)
{
	unsigned heard = 0;

	FOR_EACH(member, raft->roster)
		if (heard_lately(raft, member->id))
			heard |= rank_bit(member->id);
	if (!raft_is_majority(raft, heard))
		election_follow(raft, raft->log.ballot.term, NO_MEMBER);
}

void election_tick(struct raft *raft)
{
	if (raft->role == RAFT_LEADER) {
		check_quorum(raft);
	} else if (raft->now_ns >= raft->election_ns && !raft->writing &&
		   membership_may_stand(raft)) {
		wait_to_ask_again(raft);
		ask_for_votes(raft, RAFT_PRE_CANDIDATE, raft->log.ballot.term + 1);
	}
}

static bool has_live_leader(const struct raft *raft)
{
	return raft->role == RAFT_LEADER ||
	       (raft->leader != NO_MEMBER &&
		raft->now_ns - raft->leader_heard_ns < raft->config.election_timeout_ns);
}

static bool is_up_to_date(const struct raft *raft, const raft_vote_t *vote)
{
	uint64_t last = raft_log_last(&raft->log), last_term = raft_log_term(&raft->log, last);

	return vote->last_term > last_term ||
	       (vote->last_term == last_term && vote->last_index >= last);
}

static bool grant_pre_vote(struct raft *raft, member_id_t from, const raft_vote_t *vote)
{
	if (vote->term <= raft->log.ballot.term || has_live_leader(raft) ||
	    !is_up_to_date(raft, vote))
		return false;
	/* Of two that ask at once, one gives way, or they would split the vote. */
	if (raft->role == RAFT_PRE_CANDIDATE && member_rank(from) < member_rank(raft->config.self))
		election_follow(raft, raft->log.ballot.term, NO_MEMBER);
	return true;
}

static bool grant_vote(struct raft *raft, member_id_t from, const raft_vote_t *vote)
{
	const raft_ballot_t *ballot = &raft->log.ballot;

	if (vote->term > ballot->term)
		election_follow(raft, vote->term, NO_MEMBER);
	if (vote->term < ballot->term || !is_up_to_date(raft, vote))
		return false;
	if (ballot->voted_for == NO_MEMBER) {
		set_ballot(raft, vote->term, from);
		raft->role = RAFT_FOLLOWER;
		if (raft->leader == NO_MEMBER)
			wait_for_outcome(raft);
	}
	return ballot->voted_for == from;
}

void election_receive_vote(struct raft *raft, member_id_t from, const raft_vote_t *vote)
{
	bool granted =
		vote->pre_vote ? grant_pre_vote(raft, from, vote) : grant_vote(raft, from, vote);
	raft_vote_reply_t reply = { granted ? vote->term : raft->log.ballot.term, vote->pre_vote,
				    granted };

	raft_send(raft, from, MSG_RAFT_VOTE_REPLY, &reply);
}

void election_receive_reply(struct raft *raft, member_id_t from, const raft_vote_reply_t *reply)
{
	uint64_t term = raft->log.ballot.term;

	if (!reply->granted) {
		if (reply->term > term)
			election_follow(raft, reply->term, NO_MEMBER);
	} else if (reply->pre_vote ? raft->role == RAFT_PRE_CANDIDATE && reply->term == term + 1
				   : raft->role == RAFT_CANDIDATE && reply->term == term) {
		count_vote(raft, from);
	}
}
