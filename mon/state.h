/* What the monitors replicate, and the change that one Raft entry makes to it. Pure. */
#pragma once

#include "common/map/osdmap.h"
#include "common/sched/config.h"
#include "mon/events.h"
#include "mon/keys.h"

/* So many of the latest commands that changed the map are recognised when they are resent. */
enum {
	MAX_ANSWERS = 4096
};

#define ANSWER_FIELDS(F, T)       \
	F(T, request_id, request) \
	F(T, bytes, status)       \
	F(T, bytes, output)
CODEC_STRUCT(answer, ANSWER_FIELDS);

/* Each part may be empty. */
#define STATE_CHANGE_FIELDS(F, T)                                    \
	F(T, bytes, increment)                                       \
	F(T, epoch, trim_to)	    /* the oldest epoch to keep */   \
	F(T, key_record_list, keys) /* replace all that there are */ \
	F(T, key_record_list, key_edits)                             \
	F(T, secret_list, salt)	     /* one, in the first change */  \
	F(T, mon_maps_list, history) /* one, to replace every map */ \
	F(T, event_list, events)                                     \
	F(T, flag, restored)                                         \
	F(T, answer_list, answers)                                   \
	F(T, sched_config_list, queues) /* one, to replace what there is */
CODEC_STRUCT(state_change, STATE_CHANGE_FIELDS);

struct state {
	osdmap_t *oldest, *map;	 /* both epoch 0 before the first */
	bytes_list_t increments; /* lead from `oldest` to `map` */
	key_record_list_t *keys; /* sorted by entity */
	secret_t salt;		 /* of instances, so that no client can search for another's */
	bool restoring;		 /* see restore.h */
	struct events events;
	sched_config_t *queues; /* NULL for the default */
	struct {
		answer_t **items;
		uint32_t count;
	} answers;
};

void state_init(struct state *state);
void state_free(struct state *state);

/* Both return 0 or -EBADMSG, after which the state can only be freed. */
int state_apply(struct state *state, const state_change_t *change);
int state_decode(struct state *state, bytes_t encoded);
void state_encode(const struct state *state, struct builder *out);

/* These give NULL, or no bytes, if there is no such thing. */
const secret_t *state_key(const struct state *state, bytes_t entity);
const answer_t *state_answer(const struct state *state, request_id_t request);
bytes_t state_increment(const struct state *state, epoch_t epoch);

/* Appends to `out`, and returns all of it. */
static inline bytes_t must_encode(const struct codec *codec, const void *value, struct builder *out)
{
	if (codec_encode(codec, value, out))
		out_of_memory();
	return builder_bytes(out);
}
