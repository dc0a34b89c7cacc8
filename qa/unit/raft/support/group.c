#include "qa/unit/raft/support/group.h"

#include <check.h>

/* Unlike ck_assert, it costs no system call when it holds. */
#define EXPECT(holds) ((holds) ? (void)0 : ck_abort_msg("%s", #holds))

static struct raft_log copy_log(const struct raft_log *log)
{
	struct raft_log copy = { .ballot = log->ballot };

	raft_log_set_snapshot(&copy, &log->snapshot);
	FOR_EACH(entry, log->entries)
		raft_log_append(&copy, entry);
	return copy;
}

static void start(struct group *group, int rank)
{
	struct member *member = &group->members[rank];
	struct raft_config config = { .self = member->id,
				      .election_timeout_ns = TIMEOUT_NS,
				      .message_bytes = 2,
				      .seed = mix64(++group->seed) };
	struct raft_log log = copy_log(&member->disk);

	raft_init(&member->raft, &config, &log, group->now_ns);
	member->applied = 0;
	member->state[0] = '\0';
}

static void stop(struct member *member)
{
	raft_free(&member->raft);
	raft_output_free(&member->output);
	raft_log_free(&member->being_saved);
	member->saving = false;
}

struct group *group_new(int count, uint64_t seed)
{
	struct group *group = NEW(struct group);
	raft_member_t founders[MAX_MONS];

	group->count = count;
	group->seed = mix64(seed);
	memset(group->leaders, NO_MEMBER, sizeof(group->leaders));
	for (int rank = 0; rank < count; rank++)
		founders[rank] = (raft_member_t){ .id = rank, .votes = true };
	for (int rank = 0; rank < count; rank++) {
		struct member *member = &group->members[rank];

		member->id = rank;
		member->disk.ballot.voted_for = NO_MEMBER;
		raft_log_set_snapshot(&member->disk,
				      &(raft_snapshot_t){ .roster = { founders, count } });
		start(group, rank);
	}
	return group;
}

void group_free(struct group *group)
{
	for (int rank = 0; rank < group->count; rank++) {
		stop(&group->members[rank]);
		raft_log_free(&group->members[rank].disk);
	}
	FOR_EACH(packet, group->wire)
		free(packet->message.body);
	free(group->wire.items);
	free(group);
}

static void apply(struct member *member)
{
	const struct raft *raft = &member->raft;
	size_t length = strlen(member->state);

	if (member->applied < raft->log.snapshot.index) {
		length = bytes_copy(member->state, raft->log.snapshot.state).length;
		member->applied = raft->log.snapshot.index;
	}
	while (member->applied < raft->commit) {
		bytes_t data = raft_log_entry(&raft->log, ++member->applied)->data;

		EXPECT(length + 1 < MAX_LETTERS);
		if (data.length)
			member->state[length++] = (char)data.data[0];
	}
	member->state[length] = '\0';
}

static void check(struct group *group, int rank)
{
	struct member *member = &group->members[rank];
	uint64_t term = member->raft.log.ballot.term;

	apply(member);
	size_t length = strlen(member->state), committed = strlen(group->committed);

	EXPECT(memcmp(member->state, group->committed, MIN(length, committed)) == 0);
	if (length > committed)
		memcpy(group->committed, member->state, length);
	EXPECT(term < MAX_TERMS);
	if (member->raft.role != RAFT_LEADER)
		return;
	EXPECT(group->leaders[term] == NO_MEMBER || group->leaders[term] == member->id);
	group->leaders[term] = member->id;
}

/* Writes only what the output names, so that anything it forgets is missing after a restart. */
static struct raft_log disk_after(const struct member *member)
{
	const struct raft_log *log = &member->raft.log, *disk = &member->disk;
	const struct raft_output *output = &member->output;
	struct raft_log next = { .ballot = output->save_ballot ? log->ballot : disk->ballot };

	raft_log_set_snapshot(&next, output->save_snapshot ? &log->snapshot : &disk->snapshot);
	for (uint64_t index = next.snapshot.index + 1;; index++) {
		bool replaced = output->save_from && index >= output->save_from;
		const raft_entry_t *entry = raft_log_entry(replaced ? log : disk, index);

		if (!entry)
			return next;
		raft_log_append(&next, entry);
	}
}

void group_save_step(struct group *group, int rank)
{
	struct member *member = &group->members[rank];

	member->saving = !member->saving;
	if (member->saving) {
		raft_take_output(&member->raft, &member->output);
		if (raft_output_saves(&member->output))
			member->being_saved = disk_after(member);
		return;
	}
	if (raft_output_saves(&member->output)) {
		raft_log_free(&member->disk);
		member->disk = member->being_saved;
		member->being_saved = (struct raft_log){ 0 };
	}
	raft_saved(&member->raft);
	FOR_EACH(message, member->output.messages)
		APPEND(group->wire, (struct packet){ member->id, *message });
	member->output.messages.count = 0;
	raft_output_free(&member->output);
	check(group, rank);
}

void group_drop(struct group *group, uint32_t packet)
{
	struct packet *gone = &group->wire.items[packet];

	free(gone->message.body);
	memmove(gone, gone + 1, (--group->wire.count - packet) * sizeof(*gone));
}

void group_deliver(struct group *group, uint32_t packet)
{
	member_id_t from = group->wire.items[packet].from;
	const struct raft_message *message = &group->wire.items[packet].message;

	for (int rank = 0; rank < group->count; rank++) {
		struct member *member = &group->members[rank];

		if ((message->to != member->id && message->to != NO_MEMBER) || from == member->id ||
		    group->cut[member_rank(from)][rank])
			continue;
		group->copies += message->type == MSG_RAFT_COPY;
		raft_receive(&member->raft, from, message->type, message->body, group->now_ns);
		check(group, rank);
	}
}

void group_tick(struct group *group, int rank)
{
	raft_tick(&group->members[rank].raft, group->now_ns);
	check(group, rank);
}

void group_restart(struct group *group, int rank)
{
	stop(&group->members[rank]);
	start(group, rank);
	check(group, rank);
}

void group_wipe(struct group *group, int rank)
{
	struct member *member = &group->members[rank];

	group->count = MAX(group->count, rank + 1);
	stop(member);
	raft_log_free(&member->disk);
	member->disk.ballot.voted_for = NO_MEMBER;
	member->id = ((member->id | MEMBER_RANK_MASK) + 1) | rank;
	start(group, rank);
}

void group_compact(struct group *group, int rank)
{
	struct member *member = &group->members[rank];

	if (member->applied > member->raft.log.snapshot.index)
		raft_compact(&member->raft, member->applied, bytes_of_string(member->state));
}

void group_propose(struct group *group, int rank, const char *letters)
{
	for (const char *letter = letters; *letter; letter++)
		raft_propose(&group->members[rank].raft, bytes_of(letter, 1));
}

void group_settle_until(struct group *group, bool (*holds)(struct group *group))
{
	for (;;) {
		for (int rank = 0; rank < group->count; rank++) {
			if (group->members[rank].saving)
				group_save_step(group, rank);
			group_save_step(group, rank);
			group_save_step(group, rank);
		}
		if (!group->wire.count || (holds && holds(group)))
			return;
		group_deliver(group, 0);
		group_drop(group, 0);
	}
}

void group_settle(struct group *group)
{
	group_settle_until(group, NULL);
}

void group_run_for(struct group *group, uint64_t duration_ns)
{
	for (uint64_t passed_ns = 0; passed_ns < duration_ns; passed_ns += TICK_NS) {
		for (int rank = 0; rank < group->count; rank++)
			group_tick(group, rank);
		group_settle(group);
		group->now_ns += TICK_NS;
	}
}

void group_elect(struct group *group, int rank)
{
	for (int tries = 0; group->members[rank].raft.role != RAFT_LEADER; tries++) {
		EXPECT(tries < 10);
		group->now_ns += 2 * TIMEOUT_NS;
		group_tick(group, rank);
		group_settle(group);
	}
}

void group_part(struct group *group, int a, int b)
{
	group->cut[a][b] = group->cut[b][a] = true;
}

void group_isolate(struct group *group, int rank)
{
	for (int other = 0; other < group->count; other++)
		group_part(group, rank, other);
}

void group_heal(struct group *group)
{
	memset(group->cut, 0, sizeof(group->cut));
}

int group_leader(const struct group *group)
{
	int leader = NO_RANK;
	uint64_t term = 0;

	for (int rank = 0; rank < group->count; rank++) {
		const struct raft *raft = &group->members[rank].raft;

		if (raft->role == RAFT_LEADER && raft->log.ballot.term > term) {
			leader = rank;
			term = raft->log.ballot.term;
		}
	}
	return leader;
}
