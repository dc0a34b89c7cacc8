/* How the leader's log reaches its followers, and when an entry or a read is confirmed. */
#include "mon/raft/internal.h"

enum {
	MAX_APPEND_ENTRIES = 1024
};

void replication_begin(struct raft *raft)
{
	for (int rank = 0; rank < MAX_MONS; rank++)
		raft->followers[rank] =
			(struct raft_follower){ .next = raft_log_last(&raft->log) + 1,
						.heard_ns = raft->now_ns };
	/* Earlier terms' entries commit only through an entry of this term. */
	raft_propose(raft, (bytes_t){ 0 });
}

static void send_append(struct raft *raft, member_id_t to, bool with_data)
{
	struct raft_follower *follower = FOLLOWER(raft, to);
	raft_append_t append = {
		.term = raft->log.ballot.term,
		.sequence = raft->sequence,
		.prev_index = follower->next - 1,
		.prev_term = raft_log_term(&raft->log, follower->next - 1),
		.commit = raft->commit,
		.entries.items = (raft_entry_t *)raft_log_entry(&raft->log, follower->next),
	};
	uint64_t most = MIN(raft_log_last(&raft->log) - append.prev_index, MAX_APPEND_ENTRIES);
	size_t bytes = 0;

	while (with_data && append.entries.count < most && bytes < raft->config.message_bytes)
		bytes += append.entries.items[append.entries.count++].data.length;
	raft_send(raft, to, MSG_RAFT_APPEND, &append);
}

static void send_copy(struct raft *raft, member_id_t to, bool with_data)
{
	const raft_snapshot_t *snapshot = &raft->log.snapshot;
	uint32_t offset = MIN(FOLLOWER(raft, to)->copied, snapshot->state.length);
	uint32_t length = MIN(snapshot->state.length - offset, raft->config.message_bytes);
	raft_copy_t copy = { .term = raft->log.ballot.term,
			     .sequence = raft->sequence,
			     .index = snapshot->index,
			     .index_term = snapshot->term,
			     .offset = offset,
			     .total = snapshot->state.length,
			     .data = bytes_of(snapshot->state.data + offset,
					      with_data ? length : 0),
			     .roster = snapshot->roster };

	raft_send(raft, to, MSG_RAFT_COPY, &copy);
}

/* While a message is in flight only empty ones follow it, whose answer reveals a loss. */
static void send_to(struct raft *raft, member_id_t to)
{
	struct raft_follower *follower = FOLLOWER(raft, to);
	bool idle = !follower->in_flight;
	bool has_news = follower->next <= raft_log_last(&raft->log) ||
			follower->commit_sent < raft->commit ||
			follower->answered < raft->read_sequence;

	if (!(idle && has_news) &&
	    raft->now_ns - follower->sent_ns < raft->config.election_timeout_ns / 10)
		return;
	raft->sequence++;
	if (follower->next > raft->log.snapshot.index)
		send_append(raft, to, idle);
	else
		send_copy(raft, to, idle);
	if (idle)
		follower->in_flight = raft->sequence;
	follower->commit_sent = raft->commit;
	follower->sent_ns = raft->now_ns;
}

/* Picks the voter that answered last, of those that lack nothing. */
static void hand_over(struct raft *raft)
{
	member_id_t heir = NO_MEMBER;
	bool alone = true;

	FOR_EACH(member, raft->roster) {
		const struct raft_follower *follower = FOLLOWER(raft, member->id);

		if (!member->votes || member->id == raft->config.self)
			continue;
		alone = false;
		if (follower->match == raft_log_last(&raft->log) &&
		    (heir == NO_MEMBER || follower->answered > FOLLOWER(raft, heir)->answered))
			heir = member->id;
	}
	if (heir != NO_MEMBER)
		raft_send(raft, heir, MSG_RAFT_TAKE_OVER,
			  &(raft_take_over_t){ raft->log.ballot.term });
	if (heir != NO_MEMBER || alone)
		election_follow(raft, raft->log.ballot.term, NO_MEMBER);
}

/* A newcomer with a log stops asking to join, so it gets none until its place is committed. */
void replication_send(struct raft *raft)
{
	FOR_EACH(member, raft->roster)
		if (member->id != raft->config.self &&
		    (member->votes || raft->roster_index <= raft->commit))
			send_to(raft, member->id);
	if (raft->retiring || membership_has_ended(raft))
		hand_over(raft);
}

static bool is_on_majority(const struct raft *raft, uint64_t index)
{
	unsigned holders = 0;

	FOR_EACH(member, raft->roster)
		if (index <= (member->id == raft->config.self ? raft->saved
							      : FOLLOWER(raft, member->id)->match))
			holders |= rank_bit(member->id);
	return raft_is_majority(raft, holders);
}

void replication_commit(struct raft *raft)
{
	for (uint64_t index = raft_log_last(&raft->log);
	     index > raft->commit && raft_log_term(&raft->log, index) == raft->log.ballot.term;
	     index--)
		if (is_on_majority(raft, index))
			raft->commit = index;
}

uint64_t raft_begin_read(struct raft *raft)
{
	INVARIANT(raft->role == RAFT_LEADER);
	raft->read_sequence = raft->sequence + 1;
	return raft->read_sequence;
}

bool raft_read_confirmed(const struct raft *raft, uint64_t read)
{
	unsigned confirmed = 0;

	FOR_EACH(member, raft->roster)
		if (member->id == raft->config.self || FOLLOWER(raft, member->id)->answered >= read)
			confirmed |= rank_bit(member->id);
	return raft_leads(raft) && raft_is_majority(raft, confirmed);
}

void replication_receive_progress(struct raft *raft, member_id_t from,
				  const raft_progress_t *progress)
{
	struct raft_follower *follower = FOLLOWER(raft, from);

	if (progress->term > raft->log.ballot.term)
		election_follow(raft, progress->term, NO_MEMBER);
	if (raft->role != RAFT_LEADER || progress->term < raft->log.ballot.term ||
	    !raft_member(raft, from) || !progress->sequence ||
	    progress->index > raft_log_last(&raft->log))
		return;
	bool awaited = follower->in_flight && progress->sequence >= follower->in_flight;

	follower->heard_ns = raft->now_ns;
	follower->answered = MAX(follower->answered, progress->sequence);
	if (progress->matched) {
		follower->match = MAX(follower->match, progress->index);
		follower->next = MAX(follower->next, follower->match + 1);
		replication_commit(raft);
		if (follower->match >= raft->commit)
			membership_promote(raft, from);
	} else if (awaited) {
		follower->next = MIN(follower->next, progress->index + 1);
		follower->match = MIN(follower->match, progress->index);
	}
	if (awaited) {
		follower->in_flight = 0;
		follower->copied = progress->copied;
	}
}

/*
 * A deposed leader is told the term. That answer has no sequence: the same member may lead this
 * term too, after a restart, and must not take it for a confirmation.
 */
static bool accept_leader(struct raft *raft, member_id_t from, uint64_t term)
{
	if (term < raft->log.ballot.term) {
		raft_send(raft, from, MSG_RAFT_PROGRESS,
			  &(raft_progress_t){ .term = raft->log.ballot.term });
		return false;
	}
	election_follow(raft, term, from);
	return true;
}

/* What is committed here is in every later leader's log. */
static bool holds(const struct raft *raft, uint64_t index, uint64_t term)
{
	return index <= raft->commit ||
	       (index <= raft_log_last(&raft->log) && raft_log_term(&raft->log, index) == term);
}

void replication_receive_append(struct raft *raft, member_id_t from, const raft_append_t *append)
{
	raft_progress_t progress = { .term = append->term, .sequence = append->sequence };
	uint64_t last = raft_log_last(&raft->log);

	FOR_EACH(entry, append->entries)
		if (!raft_roster_is_valid(entry->roster))
			return;
	if (!accept_leader(raft, from, append->term))
		return;
	progress.matched = holds(raft, append->prev_index, append->prev_term);
	if (progress.matched) {
		/* Entries past those sent may be an older leader's: vouch for none of them. */
		progress.index = append->prev_index;
		FOR_EACH(entry, append->entries)
			if (!holds(raft, ++progress.index, entry->term))
				raft_put_entry(raft, progress.index, entry);
		raft->commit = MAX(raft->commit, MIN(append->commit, progress.index));
		raft->has_caught_up |= raft->commit >= append->commit &&
				       raft_log_term(&raft->log, raft->commit) == append->term;
	} else {
		progress.index = append->prev_index > last ? last : raft->commit;
	}
	raft_send(raft, from, MSG_RAFT_PROGRESS, &progress);
}

static void gather_copy(struct raft *raft, const raft_copy_t *copy)
{
	if (raft->copy_term != copy->term || raft->copy_index != copy->index) {
		builder_free(&raft->copy);
		raft->copy_term = copy->term;
		raft->copy_index = copy->index;
	}
	if (copy->offset == raft->copy.length && copy->data.length)
		builder_append(&raft->copy, copy->data.data, copy->data.length);
	if (raft->copy.failed)
		out_of_memory();
	if (raft->copy.length < copy->total)
		return;
	raft_put_snapshot(raft, &(raft_snapshot_t){ copy->index, copy->index_term,
						    builder_bytes(&raft->copy), copy->roster });
	builder_free(&raft->copy);
}

void replication_receive_copy(struct raft *raft, member_id_t from, const raft_copy_t *copy)
{
	raft_progress_t progress = { .term = copy->term, .sequence = copy->sequence };

	if (!raft_roster_is_valid(copy->roster) || !accept_leader(raft, from, copy->term))
		return;
	if (!holds(raft, copy->index, copy->index_term))
		gather_copy(raft, copy);
	progress.matched = holds(raft, copy->index, copy->index_term);
	progress.index = progress.matched ? copy->index : raft->commit;
	progress.copied = progress.matched ? 0 : raft->copy.length;
	raft_send(raft, from, MSG_RAFT_PROGRESS, &progress);
}
