#include "qa/sim/cluster/requests.h"

#include "common/base/object_key.h"

/* Only appends reach the cells beyond these, and no more of them are sent than fit. */
enum {
	WRITABLE_CELLS = 10
};

#define LARGE_CELL_BYTES 40000

#define PICK(sim, choices) ((choices)[sim_below(sim, ARRAY_SIZE(choices))])

void sim_object_init(struct sim_object *object, struct sim *sim, unsigned index, uint32_t pg_count)
{
	static const uint32_t cell_sizes[] = { 2, 7, 30, 100, 512, 1000, 1500, 4096, 4096, 7000 };
	static const uint32_t value_sizes[] = { 2, 9, 9, 40, 40, 700 };
	struct object_name name = { .pool = 1, .snap = SNAP_HEAD };
	uint8_t room[MAX_KEY_BYTES];
	bytes_t key;

	name.name =
		bytes_of(object->name, snprintf(object->name, sizeof(object->name), "o%u", index));
	INVARIANT(object_key_build(&name, room, &key) == 0 &&
		  key.length <= sizeof(object->key_room));
	object->key = bytes_of(memcpy(object->key_room, room, key.length), key.length);
	object->pg_seed = pg_seed_of_hash(object_key_hash(key), pg_count);
	object->shape.salt = index;
	object->shape.cell_bytes = sim_chance(sim, 2) ? LARGE_CELL_BYTES : PICK(sim, cell_sizes);
	object->shape.value_bytes = PICK(sim, value_sizes);
}

/* Tags come round again only in runs far longer than any that could be checked. */
static tag_t fresh_tags(struct sim_object *object, unsigned count)
{
	INVARIANT(object->last_tag + count < TAG_GARBAGE);
	object->last_tag += count;
	return object->last_tag - count + 1;
}

static void pick_range(struct sim *sim, struct model_step *step, unsigned slots)
{
	step->first = sim_below(sim, slots);
	step->count = sim_between(
		sim, 1, sim_chance(sim, 70) ? MIN(2, slots - step->first) : slots - step->first);
}

static void aim_at_data(struct sim *sim, struct sim_object *object, struct model_step *step)
{
	pick_range(sim, step, WRITABLE_CELLS);
	if (step->code == STEP_APPEND) {
		step->count = 1;
		if (WRITABLE_CELLS + ++object->cells_appended > MODEL_CELLS)
			step->code = STEP_WRITE;
	}
	if (step->code == STEP_APPEND || step->code == STEP_WRITE_FULL)
		step->first = 0;
	if (step->code == STEP_READ && sim_chance(sim, 70))
		step->first = step->count = 0;
	if (step->code == STEP_TRUNCATE)
		step->count = 0;
	else if (step->code != STEP_READ && step->code != STEP_ZERO)
		step->tag = fresh_tags(object, step->count);
}

static void aim_at_xattr(struct sim *sim, struct sim_object *object, struct model_step *step)
{
	step->first = sim_below(sim, MODEL_XATTRS);
	if (step->code == STEP_SET_XATTR)
		step->tag = object->likely_xattrs[step->first] = fresh_tags(object, 1);
	if (step->code == STEP_COMPARE_XATTR) {
		step->tag = MAX(object->likely_xattrs[step->first], 1);
		step->negated = sim_chance(sim, 30);
	}
}

static void aim_at_omap(struct sim *sim, struct sim_object *object, struct model_step *step)
{
	if (step->code == STEP_OMAP_CLEAR || step->code == STEP_OMAP_GET_VALUES) {
		step->count = MODEL_KEYS;
		return;
	}
	pick_range(sim, step, MODEL_KEYS);
	if (step->code == STEP_COMPARE_OMAP)
		step->tag = MAX(object->likely_omap[step->first], 1);
	if (step->code != STEP_OMAP_SET)
		return;
	step->tag = fresh_tags(object, step->count);
	for (int i = 0; i < step->count; i++)
		object->likely_omap[step->first + i] = step->tag + i;
}

static void aim_creation(struct sim *sim, struct sim_object *object UNUSED, struct model_step *step)
{
	step->negated = sim_chance(sim, 70);
}

enum role {
	READS,
	GUARDS,
	WRITES
};

static const struct step_kind {
	enum step_code code;
	enum role role;
	unsigned weight; /* those of each role add up to 100 */
	void (*aim)(struct sim *sim, struct sim_object *object, struct model_step *step);
} step_kinds[] = {
	{ STEP_READ, READS, 50, aim_at_data },
	{ STEP_STAT, READS, 10, NULL },
	{ STEP_GET_XATTR, READS, 5, aim_at_xattr },
	{ STEP_GET_XATTRS, READS, 10, NULL },
	{ STEP_OMAP_GET_VALUES, READS, 20, aim_at_omap },
	{ STEP_OMAP_GET_BY_KEYS, READS, 5, aim_at_omap },
	{ STEP_ASSERT_EXISTS, GUARDS, 30, NULL },
	{ STEP_COMPARE_XATTR, GUARDS, 40, aim_at_xattr },
	{ STEP_COMPARE_OMAP, GUARDS, 30, aim_at_omap },
	{ STEP_CREATE, WRITES, 5, aim_creation },
	{ STEP_WRITE, WRITES, 18, aim_at_data },
	{ STEP_WRITE_FULL, WRITES, 10, aim_at_data },
	{ STEP_APPEND, WRITES, 17, aim_at_data },
	{ STEP_ZERO, WRITES, 4, aim_at_data },
	{ STEP_TRUNCATE, WRITES, 5, aim_at_data },
	{ STEP_REMOVE, WRITES, 9, NULL },
	{ STEP_SET_XATTR, WRITES, 10, aim_at_xattr },
	{ STEP_REMOVE_XATTR, WRITES, 3, aim_at_xattr },
	{ STEP_OMAP_SET, WRITES, 12, aim_at_omap },
	{ STEP_OMAP_REMOVE_KEYS, WRITES, 3, aim_at_omap },
	{ STEP_OMAP_REMOVE_RANGE, WRITES, 2, aim_at_omap },
	{ STEP_OMAP_CLEAR, WRITES, 2, aim_at_omap },
};

static struct model_step random_step(struct sim *sim, struct sim_object *object, enum role role)
{
	const struct step_kind *kind = step_kinds;

	for (unsigned lot = sim_below(sim, 100); kind->role != role || lot >= kind->weight; kind++)
		lot -= kind->role == role ? kind->weight : 0;

	struct model_step step = { .code = kind->code };

	if (kind->aim)
		kind->aim(sim, object, &step);
	return step;
}

static struct model_request random_request(struct sim *sim, struct sim_object *object,
					   enum role role)
{
	struct model_request request = { 0 };

	if (sim_chance(sim, 12))
		request.items[request.count++] = random_step(sim, object, GUARDS);
	request.items[request.count++] = random_step(sim, object, role);
	while (request.count < MODEL_STEPS && sim_chance(sim, 30))
		request.items[request.count++] =
			random_step(sim, object, sim_chance(sim, 15) ? GUARDS : role);
	return request;
}

struct model_request request_random_read(struct sim *sim, struct sim_object *object)
{
	return sim_chance(sim, 40) ? request_read_all() : random_request(sim, object, READS);
}

struct model_request request_random_write(struct sim *sim, struct sim_object *object)
{
	return random_request(sim, object, WRITES);
}

struct model_request request_read_all(void)
{
	return (struct model_request){ .count = 3,
				       .items = { { .code = STEP_READ },
						  { .code = STEP_GET_XATTRS },
						  { .code = STEP_OMAP_GET_VALUES,
						    .count = MODEL_KEYS } } };
}

struct model_request request_write_all(struct sim *sim, struct sim_object *object)
{
	struct model_request request = { .count = 3,
					 .items = { { .code = STEP_WRITE_FULL },
						    { .code = STEP_SET_XATTR },
						    { .code = STEP_OMAP_SET } } };

	aim_at_data(sim, object, &request.items[0]);
	aim_at_xattr(sim, object, &request.items[1]);
	aim_at_omap(sim, object, &request.items[2]);
	return request;
}
