#include "qa/sim/checkers/consensus.h"

#include "common/base/crc32c.h"

static struct log_position *position_at(struct consensus_checker *checker, uint64_t index)
{
	while (checker->positions.count <= index)
		APPEND(checker->positions, (struct log_position){ 0 });
	return &checker->positions.items[index];
}

/* 0 if the log does not say. */
static uint64_t term_at(const struct raft_log *log, uint64_t index)
{
	const raft_entry_t *entry = raft_log_entry(log, index);

	return entry ? entry->term : index == log->snapshot.index ? log->snapshot.term : 0;
}

static int check_match(struct log_position *position, const struct raft_log *log, uint64_t index,
		       struct error *error)
{
	const raft_entry_t *entry = raft_log_entry(log, index);
	struct sighting now = { entry->term, term_at(log, index - 1),
				crc32c(0, entry->data.data, entry->data.length) };

	FOR_EACH(earlier, position->sightings) {
		if (earlier->term != now.term)
			continue;
		if (earlier->checksum == now.checksum &&
		    earlier->previous_term == now.previous_term)
			return 0;
		return error_set(error, -EPROTO,
				 "two logs hold entry %" PRIu64 " of term %" PRIu64 ", yet differ",
				 index, now.term);
	}
	APPEND(position->sightings, now);
	return 0;
}

static int check_commit(struct log_position *position, const struct raft *member, uint64_t index,
			struct error *error)
{
	uint64_t term = term_at(&member->log, index);

	if (!position->committed_term) {
		position->committed_term = term;
		position->committed_by = member->log.ballot.term;
	}
	if (position->committed_term == term)
		return 0;
	return error_set(error, -EPROTO,
			 "entries of terms %" PRIu64 " and %" PRIu64 " are committed at %" PRIu64,
			 position->committed_term, term, index);
}

static int check_leader(struct consensus_checker *checker, const struct raft *leader,
			struct error *error)
{
	uint64_t term = leader->log.ballot.term, index = checker->highest_commit;
	const struct log_position *newest = position_at(checker, index);

	while (checker->leaders.count <= term)
		APPEND(checker->leaders, NO_MEMBER);
	if (checker->leaders.items[term] == NO_MEMBER)
		checker->leaders.items[term] = leader->config.self;
	if (checker->leaders.items[term] != leader->config.self)
		return error_set(error, -EPROTO, "term %" PRIu64 " has two leaders", term);
	if (term >= newest->committed_by && index >= leader->log.snapshot.index &&
	    term_at(&leader->log, index) != newest->committed_term)
		return error_set(error, -EPROTO,
				 "the leader of term %" PRIu64
				 " lacks the committed entry %" PRIu64,
				 term, index);
	return 0;
}

int consensus_check(struct consensus_checker *checker, const struct raft *member,
		    struct error *error)
{
	const struct raft_log *log = &member->log;
	uint64_t *checked = &checker->checked[member_rank(member->config.self)];
	int result = 0;

	for (uint64_t index = MAX(MIN(*checked, member->commit), log->snapshot.index);
	     !result && index <= raft_log_last(log); index++) {
		struct log_position *position = position_at(checker, index);

		if (index > log->snapshot.index)
			result = check_match(position, log, index, error);
		if (!result && index && index <= member->commit)
			result = check_commit(position, member, index, error);
	}
	*checked = member->commit;
	checker->highest_commit = MAX(checker->highest_commit, member->commit);
	if (!result && member->role == RAFT_LEADER)
		result = check_leader(checker, member, error);
	return result;
}

void consensus_checker_free(struct consensus_checker *checker)
{
	FOR_EACH(position, checker->positions)
		free(position->sightings.items);
	free(checker->positions.items);
	free(checker->leaders.items);
}
