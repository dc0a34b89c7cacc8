/* Routes events to elections and replication, and gathers what must be saved and sent. */
#include "mon/raft/internal.h"

/* Messages gather only while the disk is slow. Beyond this they count as lost. */
enum {
	MAX_WAITING_MESSAGES = 256
};

void raft_init(struct raft *raft, const struct raft_config *config, struct raft_log *log,
	       uint64_t now_ns)
{
	INVARIANT(member_is_valid(config->self) && config->founders <= MAX_MONS);
	/* A pre-vote disturbs no leader, so the first one need not wait. */
	*raft = (struct raft){ .config = *config,
			       .log = *log,
			       .now_ns = now_ns,
			       .started_ns = now_ns,
			       .commit = log->snapshot.index,
			       .saved = raft_log_last(log),
			       .leader = NO_MEMBER,
			       .election_ns = now_ns };
	*log = (struct raft_log){ 0 };
	membership_follow_log(raft);
}

void raft_free(struct raft *raft)
{
	raft_log_free(&raft->log);
	raft_output_free(&raft->output);
	builder_free(&raft->copy);
}

void raft_send(struct raft *raft, member_id_t to, enum message_type type, const void *body)
{
	if (raft->output.messages.count < MAX_WAITING_MESSAGES)
		APPEND(raft->output.messages,
		       (struct raft_message){ to, type,
					      must(codec_clone(message_codec(type), body)) });
}

static void save_from(struct raft *raft, uint64_t index)
{
	if (!raft->output.save_from || index < raft->output.save_from)
		raft->output.save_from = index;
	raft->saving = MIN(raft->saving, index - 1);
	raft->saved = MIN(raft->saved, index - 1);
}

void raft_put_entry(struct raft *raft, uint64_t index, const raft_entry_t *entry)
{
	INVARIANT(index > raft->commit && index <= raft_log_last(&raft->log) + 1);
	raft_log_truncate(&raft->log, index);
	raft_log_append(&raft->log, entry);
	save_from(raft, index);
	if (entry->roster.count || index <= raft->roster_index)
		membership_follow_log(raft);
}

void raft_put_snapshot(struct raft *raft, const raft_snapshot_t *snapshot)
{
	raft_log_set_snapshot(&raft->log, snapshot);
	raft->commit = MAX(raft->commit, snapshot->index);
	raft->output.save_snapshot = true;
	save_from(raft, raft_log_last(&raft->log) + 1);
	membership_follow_log(raft);
}

void raft_compact(struct raft *raft, uint64_t index, bytes_t state)
{
	INVARIANT(index > raft->log.snapshot.index && index <= raft->commit);
	uint64_t named_at = index;

	raft_put_snapshot(raft, &(raft_snapshot_t){ index, raft_log_term(&raft->log, index), state,
						    raft_log_roster(&raft->log, &named_at) });
	for (int rank = 0; rank < MAX_MONS; rank++)
		raft->followers[rank].copied = 0;
}

void raft_tick(struct raft *raft, uint64_t now_ns)
{
	raft->now_ns = now_ns;
	membership_tick(raft);
	election_tick(raft);
}

void raft_receive(struct raft *raft, member_id_t from, enum message_type type, const void *body,
		  uint64_t now_ns)
{
	INVARIANT(member_is_valid(from) && from != raft->config.self);
	raft->now_ns = now_ns;
	switch (type) {
	case MSG_RAFT_VOTE:
		election_receive_vote(raft, from, body);
		break;
	case MSG_RAFT_VOTE_REPLY:
		election_receive_reply(raft, from, body);
		break;
	case MSG_RAFT_APPEND:
		replication_receive_append(raft, from, body);
		break;
	case MSG_RAFT_COPY:
		replication_receive_copy(raft, from, body);
		break;
	case MSG_RAFT_PROGRESS:
		replication_receive_progress(raft, from, body);
		break;
	case MSG_RAFT_TAKE_OVER:
		if (((const raft_take_over_t *)body)->term == raft->log.ballot.term &&
		    raft->role != RAFT_LEADER && membership_may_stand(raft))
			election_stand(raft);
		break;
	case MSG_RAFT_ANNOUNCE:
		membership_receive_announce(raft, body);
		break;
	case MSG_RAFT_DISMISS:
		raft->dismissed = true;
		break;
	default:
		break;
	}
}

void raft_link_lost(struct raft *raft, member_id_t member, uint64_t now_ns)
{
	raft->now_ns = now_ns;
	if (raft->role == RAFT_LEADER && raft_member(raft, member)) {
		/* Reconnect before the follower gives up on this leader. */
		FOLLOWER(raft, member)->in_flight = 0;
		FOLLOWER(raft, member)->commit_sent = 0;
		FOLLOWER(raft, member)->answered = 0;
	} else if (raft->leader == member) {
		election_follow(raft, raft->log.ballot.term, NO_MEMBER);
	}
}

void raft_retire(struct raft *raft)
{
	raft->retiring = true;
}

bool raft_leads(const struct raft *raft)
{
	return raft->role == RAFT_LEADER && !raft->retiring && !membership_has_ended(raft) &&
	       raft_log_term(&raft->log, raft->commit) == raft->log.ballot.term;
}

uint64_t raft_propose(struct raft *raft, bytes_t data)
{
	uint64_t index = raft_log_last(&raft->log) + 1;

	INVARIANT(raft->role == RAFT_LEADER);
	raft_put_entry(raft, index, &(raft_entry_t){ .term = raft->log.ballot.term, .data = data });
	return index;
}

void raft_take_output(struct raft *raft, struct raft_output *output)
{
	if (raft->role == RAFT_LEADER)
		replication_send(raft);
	*output = raft->output;
	raft->output = (struct raft_output){ 0 };
	raft->saving = raft_log_last(&raft->log);
	raft->writing = raft_output_saves(output);
	raft->write_began_ns = raft->now_ns;
}

void raft_saved(struct raft *raft)
{
	if (raft->writing)
		election_saved(raft, raft->now_ns - raft->write_began_ns);
	raft->writing = false;
	raft->saved = raft->saving;
	if (raft->role == RAFT_LEADER)
		replication_commit(raft);
}

bool raft_output_saves(const struct raft_output *output)
{
	return output->save_ballot || output->save_snapshot || output->save_from;
}

void raft_output_free(struct raft_output *output)
{
	FOR_EACH(message, output->messages)
		free(message->body);
	free(output->messages.items);
	*output = (struct raft_output){ 0 };
}
