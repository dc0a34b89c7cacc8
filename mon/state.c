#include "mon/state.h"

/* The whole state, as it is stored and copied. The maps are empty at epoch 0. */
#define STATE_IMAGE_FIELDS(F, T)     \
	F(T, bytes, oldest)          \
	F(T, bytes, map)             \
	F(T, bytes_list, increments) \
	F(T, flag, restoring)        \
	F(T, key_record_list, keys)  \
	F(T, secret, salt)           \
	F(T, event_list, events)     \
	F(T, answer_list, answers)   \
	F(T, sched_config_list, queues)
CODEC_STRUCT(state_image, STATE_IMAGE_FIELDS);

void state_init(struct state *state)
{
	*state = (struct state){ .oldest = NEW(osdmap_t),
				 .map = NEW(osdmap_t),
				 .keys = NEW(key_record_list_t) };
}

void state_free(struct state *state)
{
	FOR_EACH(increment, state->increments)
		free((void *)increment->data);
	FOR_EACH(answer, state->answers)
		free(*answer);
	free(state->increments.items);
	free(state->answers.items);
	free(state->oldest);
	free(state->map);
	events_free(&state->events);
	free(state->keys);
	free(state->queues);
}

static void edit_keys(struct state *state, const key_record_list_t *from, key_record_list_t edits)
{
	if (!edits.count)
		return;
	key_record_list_t *edited = keys_edit(from, edits);

	free(state->keys);
	state->keys = edited;
}

static void set_keys(struct state *state, const key_record_list_t *keys)
{
	edit_keys(state, &(key_record_list_t){ 0 }, *keys);
}

static int set_queues(struct state *state, sched_config_list_t queues)
{
	if (!queues.count)
		return 0;
	if (sched_config_check(queues.items, &(struct config_fault){ 0 }, NULL))
		return -EBADMSG;
	free(state->queues);
	state->queues = must(codec_clone(&sched_config_codec, queues.items));
	return 0;
}

static void keep_answers(struct state *state, answer_list_t answers)
{
	FOR_EACH(answer, answers) {
		if (state->answers.count == MAX_ANSWERS) {
			free(state->answers.items[0]);
			memmove(state->answers.items, state->answers.items + 1,
				--state->answers.count * sizeof(answer_t *));
		}
		APPEND(state->answers, must(codec_clone(&answer_codec, answer)));
	}
}

static void keep_increment(struct state *state, bytes_t increment)
{
	APPEND(state->increments, bytes_copy(must(malloc(increment.length + 1)), increment));
}

/* Running out of memory must not pass for a damaged store. */
static int replace_map(osdmap_t **map, osdmap_t *const *next, int err)
{
	if (err == -ENOMEM)
		out_of_memory();
	if (err)
		return err;
	free(*map);
	*map = *next;
	return 0;
}

static int advance(osdmap_t **map, bytes_t increment)
{
	osdmap_t *next = NULL;

	return replace_map(map, &next, osdmap_apply_encoded(*map, increment, &next));
}

static int trim(struct state *state, epoch_t oldest)
{
	uint32_t count = oldest - state->oldest->epoch;

	if (count > state->increments.count)
		return -EBADMSG;
	for (uint32_t i = 0; i < count; i++)
		if (advance(&state->oldest, state->increments.items[i]))
			return -EBADMSG;
	for (uint32_t i = 0; i < count; i++)
		free((void *)state->increments.items[i].data);
	state->increments.count -= count;
	memmove(state->increments.items, state->increments.items + count,
		state->increments.count * sizeof(bytes_t));
	return 0;
}

static int decode_map(bytes_t encoded, osdmap_t **map)
{
	osdmap_t *next = encoded.length ? NULL : NEW(osdmap_t);

	return replace_map(map, &next, encoded.length ? osdmap_decode(encoded, &next) : 0);
}

static int set_history(struct state *state, const mon_maps_t *history)
{
	osdmap_t *newest = NULL;

	if (decode_map(history->full, &state->oldest) ||
	    replace_map(&state->map, &newest, osdmap_replay(history, &newest)))
		return -EBADMSG;
	FOR_EACH(increment, state->increments)
		free((void *)increment->data);
	state->increments.count = 0;
	FOR_EACH(increment, history->increments)
		keep_increment(state, *increment);
	return 0;
}

int state_apply(struct state *state, const state_change_t *change)
{
	if (change->history.count && set_history(state, change->history.items))
		return -EBADMSG;
	state->restoring &= !change->restored;
	if (change->increment.length) {
		if (advance(&state->map, change->increment))
			return -EBADMSG;
		keep_increment(state, change->increment);
	}
	if (set_queues(state, change->queues))
		return -EBADMSG;
	set_keys(state, &change->keys);
	edit_keys(state, state->keys, change->key_edits);
	FOR_EACH(salt, change->salt)
		state->salt = *salt;
	events_add(&state->events, change->events);
	keep_answers(state, change->answers);
	return change->trim_to > state->oldest->epoch ? trim(state, change->trim_to) : 0;
}

static bytes_t encode_map(const osdmap_t *map, struct builder *out)
{
	return map->epoch ? must_encode(&osdmap_codec, map, out) : (bytes_t){ 0 };
}

void state_encode(const struct state *state, struct builder *out)
{
	struct builder oldest = { 0 }, newest = { 0 };
	state_image_t image = { .oldest = encode_map(state->oldest, &oldest),
				.map = encode_map(state->map, &newest),
				.increments = state->increments,
				.restoring = state->restoring,
				.keys = *state->keys,
				.events = state->events.list,
				.salt = state->salt,
				.queues = { state->queues, state->queues != NULL } };

	FOR_EACH(answer, state->answers)
		APPEND(image.answers, **answer);
	must_encode(&state_image_codec, &image, out);
	free(image.answers.items);
	builder_free(&oldest);
	builder_free(&newest);
}

int state_decode(struct state *state, bytes_t encoded)
{
	struct arena *arena = must(arena_new());
	state_image_t image = { 0 };
	struct state next;
	int err = -EBADMSG;

	state_init(&next);
	if (!codec_decode(&state_image_codec, encoded, arena, &image) &&
	    !decode_map(image.oldest, &next.oldest) && !decode_map(image.map, &next.map) &&
	    next.map->epoch - next.oldest->epoch == image.increments.count) {
		FOR_EACH(increment, image.increments)
			keep_increment(&next, *increment);
		set_keys(&next, &image.keys);
		next.salt = image.salt;
		events_add(&next.events, image.events);
		next.restoring = image.restoring;
		keep_answers(&next, image.answers);
		err = set_queues(&next, image.queues);
	}
	state_free(state);
	*state = next;
	arena_free(arena);
	return err;
}

const secret_t *state_key(const struct state *state, bytes_t entity)
{
	const key_record_t *found = keys_find(state->keys, entity);

	return found ? &found->secret : NULL;
}

const answer_t *state_answer(const struct state *state, request_id_t request)
{
	FOR_EACH(answer, state->answers)
		if ((*answer)->request.client == request.client &&
		    (*answer)->request.tid == request.tid)
			return *answer;
	return NULL;
}

bytes_t state_increment(const struct state *state, epoch_t epoch)
{
	if (epoch <= state->oldest->epoch || epoch > state->map->epoch)
		return (bytes_t){ 0 };
	return state->increments.items[epoch - state->oldest->epoch - 1];
}
