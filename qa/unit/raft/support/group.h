/*
 * Raft members with a disk each and one wire between them, driven by hand. Each entry is a letter,
 * and a member's state is the letters that it has applied. Raft's safety is checked at every step.
 */
#pragma once

#include "mon/raft/raft.h"

#define TIMEOUT_NS SECONDS(1)
#define TICK_NS (TIMEOUT_NS / 20)

enum {
	NO_RANK = -1,
	MAX_LETTERS = 4096,
	MAX_TERMS = 4096
};

struct member {
	member_id_t id; /* its rank, until it is wiped */
	struct raft raft;
	struct raft_log disk;
	bool saving;
	struct raft_output output;
	struct raft_log being_saved;
	uint64_t applied;
	char state[MAX_LETTERS];
};

struct packet {
	member_id_t from;
	struct raft_message message;
};

struct group {
	int count;
	uint64_t now_ns, seed;
	struct member members[MAX_MONS];
	bool cut[MAX_MONS][MAX_MONS]; /* from, to */
	struct {
		struct packet *items;
		uint32_t count;
	} wire;
	char committed[MAX_LETTERS]; /* the longest state that any member has had */
	member_id_t leaders[MAX_TERMS];
	unsigned copies; /* messages with part of a snapshot */
};

struct group *group_new(int count, uint64_t seed);
void group_free(struct group *group);

/* Single steps. Saving takes two: the first takes the output, and the second sends it. */
void group_save_step(struct group *group, int rank);
void group_deliver(struct group *group, uint32_t packet);
void group_drop(struct group *group, uint32_t packet);
void group_tick(struct group *group, int rank);
void group_restart(struct group *group, int rank);
/* A new store, which asks to join. The next rank adds a member. */
void group_wipe(struct group *group, int rank);
void group_compact(struct group *group, int rank);
void group_propose(struct group *group, int rank, const char *letters);

/* Saves and delivers until nothing is left, or until the condition holds. No time passes. */
void group_settle(struct group *group);
void group_settle_until(struct group *group, bool (*holds)(struct group *group));
void group_run_for(struct group *group, uint64_t duration_ns);
/* Lets time pass for this member alone, until it leads. */
void group_elect(struct group *group, int rank);
void group_part(struct group *group, int a, int b);
void group_isolate(struct group *group, int rank);
void group_heal(struct group *group);
/* The leader of the highest term, or NO_RANK. */
int group_leader(const struct group *group);
