/* An object that a primary is using: its place in the store, and the requests that wait for it. */
#pragma once

#include "osd/ops/pg.h"

/* Keeps writes off an object while it is copied. */
struct object_claim {
	/* Called once, when the object is loaded and its last write is stable. */
	void (*granted)(struct object_claim *claim);
	bool is_granted;
};

enum repair_outcome {
	REPAIR_DONE,	   /* on the primary, at least */
	REPAIR_LACKS_ROOM, /* on the primary, for blocks that others have */
	REPAIR_IMPOSSIBLE
};

struct object {
	struct pg_work work;
	bytes_t key;
	struct store_object *stored;
	struct store_waiter loaded;
	uint32_t refs;
	TAILQ_HEAD(, request) queue; /* not executed yet; only the first may be */
	eversion_t last_write;	     /* in this interval */
	struct object_claim *claim;
	struct suspect *suspect;      /* while it awaits repair; see integrity.h */
	enum repair_outcome repaired; /* the last time */
	struct watched *watched;      /* see watches.h */
	bool lacks_room;	      /* a member is too full to be given it */
	struct object *head; /* of a clone, while `borrowers` of that one's requests use it */
	uint32_t borrowers;
	RB_ENTRY(object) node;
};

struct object *object_get(struct pg *pg, bytes_t key);
void object_put(struct object *object);

struct object *object_find(struct pg *pg, bytes_t key);
struct object *object_first(struct pg *pg);
struct object *object_next(struct object *object);

static inline bool object_is_awaited(const struct object *object)
{
	return !TAILQ_EMPTY(&object->queue) || object->borrowers;
}

/* Whether its last write may still be undone, so that nothing may reveal its state yet. */
bool object_is_unstable(const struct object *object);
/* A request waits for it, so its copying starts now, or goes on now if it was waiting for a grant.
 */
void object_hurry(const struct object *object, bool lacking, bool writes);
