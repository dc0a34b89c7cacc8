/* Random schedules. The group itself checks one leader per term and one committed history. */
#include "qa/unit/raft/support/group.h"
#include "qa/unit/unit.h"

enum {
	SEEDS = 200,
	STEPS = 12000
};

struct chaos {
	struct group *group;
	uint64_t draws;
	bool changes_members;
	struct {
		uint64_t number, term;
		size_t committed; /* letters, when it began */
	} reads[MAX_MONS];
};

static uint32_t below(struct chaos *chaos, uint32_t bound)
{
	return mix64(chaos->draws++) % bound;
}

/* Mostly in order; sometimes any packet, lost, or delivered and kept to come again. */
static void move_packet(struct chaos *chaos)
{
	struct group *group = chaos->group;

	if (!group->wire.count)
		return;
	uint32_t packet = below(chaos, 4) ? 0 : below(chaos, group->wire.count);
	uint32_t fate = below(chaos, 20);

	if (fate != 0)
		group_deliver(group, packet);
	if (fate != 1)
		group_drop(group, packet);
}

static void use_leader(struct chaos *chaos, int rank)
{
	struct group *group = chaos->group;
	struct raft *raft = &group->members[rank].raft;
	__typeof__(&chaos->reads[0]) read = &chaos->reads[rank];

	if (raft->role != RAFT_LEADER)
		return;
	if (read->term == raft->log.ballot.term && raft_read_confirmed(raft, read->number)) {
		ck_assert_uint_ge(strlen(group->members[rank].state), read->committed);
		read->term = 0;
	}
	if (read->term != raft->log.ballot.term) {
		read->number = raft_begin_read(raft);
		read->term = raft->log.ballot.term;
		read->committed = strlen(group->committed);
	}
	group_propose(group, rank, (char[]){ (char)('a' + below(chaos, 26)), '\0' });
}

/* Whether every roster that may yet count keeps a majority of stores if this one is lost. */
static bool may_lose(const struct group *group, int rank)
{
	for (const struct member *each = group->members; each < group->members + group->count;
	     each++) {
		const struct raft_log *logs[] = { &each->raft.log, &each->disk,
						  &each->being_saved };

		for (size_t i = 0; i < ARRAY_SIZE(logs); i++)
			for (uint32_t at = 0; at <= logs[i]->entries.count; at++) {
				raft_member_list_t roster =
					at ? logs[i]->entries.items[at - 1].roster
					   : logs[i]->snapshot.roster;
				int balance = !roster.count;

				FOR_EACH(member, roster) {
					int its = member_rank(member->id);
					bool lives =
						its != rank && group->members[its].id == member->id;

					balance += member->votes * (lives ? 1 : -1);
				}
				if (balance <= 0)
					return false;
			}
	}
	return true;
}

/* Removes a member or adds one; or wipes one, which then comes back as another. */
static void change_members(struct chaos *chaos, int rank)
{
	struct group *group = chaos->group;
	struct raft *raft = &group->members[rank].raft;
	const raft_member_t *other = raft_member_at(raft, below(chaos, group->count));
	int lost = 0;

	FOR_EACH(member, raft->roster)
		lost += group->members[member_rank(member->id)].id != member->id;
	if (raft_is_settled(raft) && other && !lost && raft_can_spare(raft, other->id)) {
		raft_propose_removal(raft, other->id, bytes_of_string("-"));
	} else if (raft->dismissed || (!below(chaos, 4) && may_lose(group, rank))) {
		group_wipe(group, rank);
		chaos->reads[rank].term = 0;
	} else if (group->count < 5 && !below(chaos, 4)) {
		group_wipe(group, group->count);
	}
}

static void inject_fault(struct chaos *chaos, int rank)
{
	struct group *group = chaos->group;
	int other = below(chaos, group->count);

	switch (below(chaos, 10)) {
	case 0:
	case 1:
		group_restart(group, rank);
		chaos->reads[rank].term = 0;
		break;
	case 2:
		group_isolate(group, group_leader(group) == NO_RANK ? rank : group_leader(group));
		break;
	case 3:
		group->cut[rank][other] = true;
		break;
	case 4:
		group->now_ns += TIMEOUT_NS;
		break;
	case 5:
		if (other != rank)
			raft_link_lost(&group->members[rank].raft, group->members[other].id,
				       group->now_ns);
		break;
	case 6:
		group_compact(group, rank);
		break;
	default:
		group_heal(group);
	}
}

static void step(struct chaos *chaos)
{
	struct group *group = chaos->group;
	int rank = below(chaos, group->count);
	uint32_t choice = below(chaos, 100);

	if (choice < 40) {
		move_packet(chaos);
	} else if (choice == 40 && chaos->changes_members) {
		change_members(chaos, rank);
	} else if (choice < 87) {
		group_save_step(group, rank);
	} else if (choice < 95) {
		group->now_ns += TICK_NS / 2;
		group_tick(group, rank);
	} else if (choice < 99) {
		use_leader(chaos, rank);
	} else {
		inject_fault(chaos, rank);
	}
}

START_TEST(safe_under_any_schedule_and_live_once_healed)
{
	struct chaos chaos = { .group = group_new(_i % 10 ? 3 + 2 * (_i % 2) : 1, _i),
			       .draws = (uint64_t)_i << 32,
			       .changes_members = _i % 4 >= 2 };
	struct group *group = chaos.group;

	for (int i = 0; i < STEPS; i++)
		step(&chaos);
	group_heal(group);
	group_run_for(group, 6 * TIMEOUT_NS);
	ck_assert_int_ne(group_leader(group), NO_RANK);
	const struct raft *leader = &group->members[group_leader(group)].raft;

	group_propose(group, group_leader(group), "!");
	group_settle(group);
	ck_assert_ptr_nonnull(strchr(group->committed, '!'));
	for (int rank = 0; rank < group->count; rank++) {
		const struct member *member = &group->members[rank];

		if (member->raft.dismissed) {
			ck_assert(!raft_member(leader, member->id));
			continue;
		}
		ck_assert(raft_votes(leader, member->id));
		ck_assert_str_eq(member->state, group->committed);
	}
	group_free(group);
}
END_TEST

UNIT_MAIN_ROUNDS(SEEDS, safe_under_any_schedule_and_live_once_healed)
