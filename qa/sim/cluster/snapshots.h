/* The snapshots of a run: the operator takes and removes them, and requests use them. */
#pragma once

#include "qa/sim/checkers/model.h"
#include "qa/sim/sim.h"

struct cluster;
struct error;
struct node;

/* Starts zeroed, which is a run without any. */
struct snapshots {
	struct cluster *cluster;
	bool pool_wide;
	uint64_t pause_ns;
	struct sim_event next;
	unsigned taken; /* or ordered to be */
	/* By id. A rollback that is never answered must not be able to fail. */
	bool doomed[MODEL_SNAPS + 1];
	unsigned open_rollbacks[MODEL_SNAPS + 1];
};

/* They are taken and removed at random for about so long, or until snapshots_stop. */
void snapshots_begin(struct cluster *cluster, bool pool_wide, uint64_t run_ns);
void snapshots_stop(struct cluster *cluster);

/* Perhaps makes a read one at a snapshot, or a write a rollback. */
void snapshots_vary(struct node *client, struct model_request *request);
/* Completes a request that is about to be sent. The list is in the arena. */
snap_context_t snapshots_context(struct node *client, struct model_request *request,
				 struct arena *arena);
/* Returns whether the answer counts, which it does not if the snapshot may have been removed. */
bool snapshots_note_answer(struct cluster *cluster, const struct model_request *request,
			   int result);

/* Has the operator read every object at every snapshot that is left. */
void snapshots_read_all(struct cluster *cluster);
/* As survey_is_at_rest, with nothing left to trim. */
bool snapshots_are_trimmed(struct cluster *cluster, struct error *why);
/* Removes them all, and runs until each PG has been trimmed. */
void snapshots_remove_all(struct cluster *cluster, uint64_t limit_ns);
