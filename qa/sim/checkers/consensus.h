/* Raft's safety, judged from snapshots of its members that are shown in true order. Pure. */
#pragma once

#include "common/base/error.h"
#include "mon/raft/raft.h"

/* An entry that some member has held. */
struct sighting {
	uint64_t term, previous_term;
	uint32_t checksum;
};

struct log_position {
	struct {
		struct sighting *items;
		size_t count;
	} sightings;
	uint64_t committed_term; /* of the entry that is committed here; 0 if none is known */
	uint64_t committed_by;	 /* no later than in this term */
};

/* It starts zeroed. */
struct consensus_checker {
	struct {
		member_id_t *items;
		size_t count;
	} leaders; /* by term */
	struct {
		struct log_position *items;
		size_t count;
	} positions;
	uint64_t checked[MAX_MONS]; /* each member's commit index when it was last shown */
	uint64_t highest_commit;
};

/*
 * Returns -EPROTO if two members led one term, two logs differ in or before an entry of the same
 * index and term, two entries were committed at one index, or a leader lacks a committed entry.
 */
int consensus_check(struct consensus_checker *checker, const struct raft *member,
		    struct error *error);
void consensus_checker_free(struct consensus_checker *checker);
