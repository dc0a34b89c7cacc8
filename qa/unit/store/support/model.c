#include "qa/unit/store/support/model.h"

bytes_t model_noise(struct sim *sim, uint32_t length)
{
	static uint64_t noise[2 * MODEL_OBJECT_BYTES / sizeof(uint64_t)];

	if (!noise[0])
		for (size_t i = 0; i < ARRAY_SIZE(noise); i++)
			noise[i] = mix64(i + 1);
	return bytes_of((uint8_t *)noise + sim_below(sim, sizeof(noise) - length), length);
}

bytes_t model_key(uint32_t index)
{
	static uint8_t keys[MODEL_KEYS + 1][2];

	keys[index][0] = (uint8_t)(UINT8_MAX - MODEL_KEYS / 2 + (index + 1) / 2);
	return bytes_of(keys[index], index ? 2 - index % 2 : 0);
}

static uint32_t key_index(bytes_t key)
{
	return key.length ? 2 * (key.data[0] - UINT8_MAX + MODEL_KEYS / 2) - 2 + key.length : 0;
}

/* Choosing */

/* Small numbers and the edges of blocks and chunks are far likelier than chance would have them. */
static uint32_t choose_amount(struct sim *sim, uint32_t most)
{
	static const uint32_t scales[] = { 300, 9000, 9000, 70000, MODEL_OBJECT_BYTES };
	uint32_t scale = scales[sim_below(sim, ARRAY_SIZE(scales))];
	uint32_t amount = (uint32_t)sim_between(sim, 0, MIN(scale, most));

	if (sim_chance(sim, 40))
		amount -= amount % (sim_chance(sim, 90) ? BLOCK_BYTES : KIB(256));
	return amount;
}

static uint32_t choose_key(struct sim *sim)
{
	return (uint32_t)sim_below(sim, sim_chance(sim, 70) ? 12 : MODEL_KEYS);
}

static pair_list_t choose_pairs(struct sim *sim, bool may_be_many)
{
	bool many = may_be_many && sim_chance(sim, 10);
	pair_list_t pairs = { 0 };

	for (uint64_t i = many ? MODEL_KEYS : sim_below(sim, 6); i; i--)
		APPEND(pairs, (pair_t){ model_key(many ? (uint32_t)i - 1 : choose_key(sim)),
					model_noise(sim, (uint32_t)sim_below(sim, 200)) });
	return pairs;
}

/* In slices that are aligned, not aligned, or static zeros. */
static void choose_data(struct sim *sim, struct chain *data, uint32_t length)
{
	for (uint32_t part; length; length -= part) {
		part = sim_chance(sim, 70) ? length : choose_amount(sim, length);
		if (sim_chance(sim, 10)) {
			chain_append_zeros(data, part);
			continue;
		}

		struct buf *buf = must(buf_new_aligned(part + 1));
		uint8_t *start = buf->data + sim_chance(sim, 30);

		bytes_copy(start, model_noise(sim, part));
		chain_append(data, (struct slice){ buf, start, part });
		buf_unref(buf);
	}
}

static mutation_t choose_mutation(struct sim *sim, uint32_t size, struct chain *data)
{
	mutation_t mutation = { .kind = sim_chance(sim, 50) ? MUTATION_WRITE
							    : sim_below(sim, MUTATION_KINDS) };

	if (mutation.kind == MUTATION_WRITE || mutation.kind == MUTATION_ZERO ||
	    mutation.kind == MUTATION_TRUNCATE)
		mutation.offset =
			sim_chance(sim, 20) ? size : choose_amount(sim, MODEL_OBJECT_BYTES);
	if (mutation.kind == MUTATION_WRITE || mutation.kind == MUTATION_ZERO)
		mutation.length = choose_amount(sim, MODEL_OBJECT_BYTES - mutation.offset);
	if (mutation.kind == MUTATION_WRITE)
		choose_data(sim, data, mutation.length);
	if (mutation.kind >= MUTATION_SET_XATTRS && mutation.kind <= MUTATION_REMOVE_OMAP)
		mutation.pairs = choose_pairs(sim, mutation.kind >= MUTATION_SET_OMAP);
	if (mutation.kind == MUTATION_REMOVE_OMAP_RANGE)
		APPEND(mutation.pairs,
		       (pair_t){ model_key(choose_key(sim)), model_key(choose_key(sim)) });
	return mutation;
}

static struct step choose_change(struct sim *sim, const struct model *model)
{
	struct step step = { .kind = STEP_CHANGE, .target = sim_below(sim, MODEL_OBJECTS) };

	step.change.version = (eversion_t){ sim_below(sim, 9), sim_below(sim, UINT64_MAX) };
	step.change.mtime_ns = sim_below(sim, UINT64_MAX);
	if (sim_chance(sim, 20)) {
		step.source =
			(step.target + sim_between(sim, 1, MODEL_OBJECTS - 1)) % MODEL_OBJECTS;
		step.change.source = model_key(step.source + 1);
		if (sim_chance(sim, 50))
			return step;
	}
	do {
		mutation_t mutation =
			choose_mutation(sim, model->objects[step.target].size, &step.data);

		APPEND(step.change.mutations, mutation);
	} while (sim_chance(sim, 35) && step.data.length < MODEL_OBJECT_BYTES / 2);
	return step;
}

struct step step_choose(struct sim *sim, const struct model *model)
{
	if (sim_chance(sim, 55))
		return choose_change(sim, model);

	struct step step = { .target = sim_below(sim, MODEL_PGS) };
	const struct model_pg *pg = &model->pgs[step.target];
	uint64_t last = pg->log.count ? pg->log.items[pg->log.count - 1].counter : 0;
	uint64_t roll = sim_below(sim, 100);

	step.key = model_key(1 + choose_key(sim) % (MODEL_KEYS - 1));
	step.value = model_noise(sim, sim_below(sim, sim_chance(sim, 80) ? 100 : 9000));
	step.counter = sim_chance(sim, 10) ? 0 : sim_between(sim, 0, last + 1);
	if (!pg->exists) {
		step.kind = STEP_PG_CREATE;
	} else if (roll < 60) {
		step.kind = STEP_APPEND;
		step.counter = last + sim_between(sim, 1, sim_chance(sim, 90) ? 1 : 300);
	} else if (roll < 75) {
		step.kind = roll < 70 ? STEP_TRIM : STEP_REWIND;
	} else {
		step.kind = roll < 88 ? STEP_PUT : STEP_REMOVE;
		if (roll >= 96 && step.target)
			step.kind = STEP_PG_REMOVE;
	}
	return step;
}

void step_free(struct step *step)
{
	FOR_EACH(mutation, step->change.mutations)
		free(mutation->pairs.items);
	free(step->change.mutations.items);
	chain_clear(&step->data);
}

/* Applying */

static void apply_pairs(struct model_map *map, pair_list_t pairs, bool sets)
{
	FOR_EACH(pair, pairs)
		map->values[key_index(pair->key)] = sets ? pair->value : (bytes_t){ 0 };
}

static void resize(struct model_object *object, uint32_t size)
{
	if (size > object->size)
		memset(object->data + object->size, 0, size - object->size);
	object->size = size;
}

static void apply_mutation(struct model_object *object, const mutation_t *mutation,
			   const struct chain *data, uint32_t *position)
{
	object->exists = true;
	switch (mutation->kind) {
	case MUTATION_REMOVE:
		memset(object, 0, offsetof(struct model_object, data));
		break;
	case MUTATION_WRITE:
		resize(object, MAX(object->size, mutation->offset + mutation->length));
		chain_copy_out(data, *position, mutation->length, object->data + mutation->offset);
		*position += mutation->length;
		break;
	case MUTATION_ZERO:
		memset(object->data + mutation->offset, 0, mutation->length);
		break;
	case MUTATION_TRUNCATE:
		resize(object, mutation->offset);
		break;
	case MUTATION_SET_XATTRS:
	case MUTATION_REMOVE_XATTRS:
		apply_pairs(&object->xattrs, mutation->pairs,
			    mutation->kind == MUTATION_SET_XATTRS);
		break;
	case MUTATION_SET_OMAP:
	case MUTATION_REMOVE_OMAP:
		apply_pairs(&object->omap, mutation->pairs, mutation->kind == MUTATION_SET_OMAP);
		break;
	case MUTATION_REMOVE_OMAP_RANGE:
		for (uint32_t i = key_index(mutation->pairs.items->key);
		     i < key_index(mutation->pairs.items->value); i++)
			object->omap.values[i] = (bytes_t){ 0 };
		break;
	case MUTATION_CLEAR_OMAP:
		memset(&object->omap, 0, sizeof(object->omap));
	}
}

static void copy_object(struct model_object *to, const struct model_object *from)
{
	memcpy(to, from, offsetof(struct model_object, data) + from->size);
}

static void apply_change(struct model *model, const struct step *step)
{
	struct model_object *object = &model->objects[step->target];
	uint32_t position = 0;

	if (step->change.source.length)
		copy_object(object, &model->objects[step->source]);
	FOR_EACH(mutation, step->change.mutations)
		apply_mutation(object, mutation, &step->data, &position);
	if (object->exists) {
		object->version = step->change.version;
		object->mtime_ns = step->change.mtime_ns;
	}
}

static void filter_log(struct model_pg *pg, uint64_t counter, bool keep_later)
{
	uint32_t kept = 0;

	FOR_EACH(entry, pg->log)
		if ((entry->counter > counter) == keep_later)
			pg->log.items[kept++] = *entry;
	pg->log.count = kept;
}

void model_apply(struct model *model, const struct step *step)
{
	struct model_pg *pg = &model->pgs[step->target % MODEL_PGS];

	switch (step->kind) {
	case STEP_CHANGE:
		apply_change(model, step);
		break;
	case STEP_PG_CREATE:
	case STEP_PG_REMOVE:
		free(pg->log.items);
		*pg = (struct model_pg){ .exists = step->kind == STEP_PG_CREATE };
		break;
	case STEP_APPEND:
		APPEND(pg->log, (struct model_entry){ step->counter, step->value });
		break;
	case STEP_TRIM:
	case STEP_REWIND:
		filter_log(pg, step->counter, step->kind == STEP_TRIM);
		break;
	case STEP_PUT:
	case STEP_REMOVE:
		apply_pairs(&pg->records, (pair_list_t){ &(pair_t){ step->key, step->value }, 1 },
			    step->kind == STEP_PUT);
	}
}

void model_copy(struct model *to, const struct model *from)
{
	for (int i = 0; i < MODEL_OBJECTS; i++)
		copy_object(&to->objects[i], &from->objects[i]);
	for (int i = 0; i < MODEL_PGS; i++) {
		free(to->pgs[i].log.items);
		to->pgs[i] = (struct model_pg){ from->pgs[i].exists, from->pgs[i].records, { 0 } };
		FOR_EACH(entry, from->pgs[i].log)
			APPEND(to->pgs[i].log, *entry);
	}
}

void model_free(struct model *model)
{
	for (int i = 0; i < MODEL_PGS; i++)
		free(model->pgs[i].log.items);
	free(model);
}
