/* The log in memory. It owns the bytes of its entries and of its snapshot. */
#include "mon/raft/internal.h"

static bytes_t duplicate(bytes_t bytes)
{
	return bytes_copy(must(malloc(bytes.length + 1)), bytes);
}

static raft_member_list_t duplicate_roster(raft_member_list_t roster)
{
	bytes_t members = bytes_of(roster.items, roster.count * sizeof(*roster.items));

	roster.items = roster.count ? (raft_member_t *)duplicate(members).data : NULL;
	return roster;
}

static void free_entry(raft_entry_t *entry)
{
	free((void *)entry->data.data);
	free(entry->roster.items);
}

uint64_t raft_log_last(const struct raft_log *log)
{
	return log->snapshot.index + log->entries.count;
}

const raft_entry_t *raft_log_entry(const struct raft_log *log, uint64_t index)
{
	if (index <= log->snapshot.index || index > raft_log_last(log))
		return NULL;
	return &log->entries.items[index - log->snapshot.index - 1];
}

uint64_t raft_log_term(const struct raft_log *log, uint64_t index)
{
	const raft_entry_t *entry = raft_log_entry(log, index);

	INVARIANT(entry || index == log->snapshot.index);
	return entry ? entry->term : log->snapshot.term;
}

raft_member_list_t raft_log_roster(const struct raft_log *log, uint64_t *index)
{
	for (; *index > log->snapshot.index; --*index)
		if (raft_log_entry(log, *index)->roster.count)
			return raft_log_entry(log, *index)->roster;
	return log->snapshot.roster;
}

void raft_log_append(struct raft_log *log, const raft_entry_t *entry)
{
	APPEND(log->entries, (raft_entry_t){ entry->term, duplicate(entry->data),
					     duplicate_roster(entry->roster) });
}

void raft_log_truncate(struct raft_log *log, uint64_t from)
{
	INVARIANT(from > log->snapshot.index);
	uint64_t kept = from - log->snapshot.index - 1;

	while (log->entries.count > kept)
		free_entry(&log->entries.items[--log->entries.count]);
}

void raft_log_set_snapshot(struct raft_log *log, const raft_snapshot_t *snapshot)
{
	const raft_entry_t *last = raft_log_entry(log, snapshot->index);
	struct raft_log next = { .ballot = log->ballot, .snapshot = *snapshot };

	next.snapshot.state = duplicate(snapshot->state);
	next.snapshot.roster = duplicate_roster(snapshot->roster);
	/* Entries that follow the snapshot may have been acknowledged, so they must stay. */
	if (last && last->term == snapshot->term)
		for (uint64_t index = snapshot->index + 1; index <= raft_log_last(log); index++)
			raft_log_append(&next, raft_log_entry(log, index));
	raft_log_free(log);
	*log = next;
}

void raft_log_free(struct raft_log *log)
{
	FOR_EACH(entry, log->entries)
		free_entry(entry);
	free(log->entries.items);
	free(log->snapshot.roster.items);
	free((void *)log->snapshot.state.data);
	*log = (struct raft_log){ 0 };
}
