#include "common/base/object_key.h"
#include "osd/ops/step.h"
#include "osd/ops/watchers.h"

enum {
	OMAP_PAGE_BYTES = 32 << 20, /* shared by the steps of a request */
	MISMATCH_AT_ZERO =
		-4095, /* librados reports where an extent differs as this less the index */
};

static void need(int err)
{
	if (err)
		out_of_memory();
}

/* Queries */

static void plan_extent(struct step *s, uint64_t length)
{
	uint32_t size = s->execution->before.size;

	s->state->query.kind = STORE_READ;
	s->state->query.offset = (uint32_t)MIN(s->op->offset, size);
	s->state->query.length = (uint32_t)MIN(length, size - s->state->query.offset);
	if (s->execution->planned_bytes + s->state->query.length > MAX_OBJECT_BYTES)
		s->state->query.result = -EMSGSIZE;
	else
		s->execution->planned_bytes += s->state->query.length;
}

static void plan_read(struct step *s)
{
	plan_extent(s, s->op->length ? s->op->length : UINT64_MAX);
}

static void plan_checksum(struct step *s)
{
	plan_extent(s, s->op->offset || s->op->length ? s->op->length : UINT64_MAX);
}

static void plan_compare_extent(struct step *s)
{
	plan_extent(s, s->op->data_length);
}

static void plan_omap_page(struct step *s)
{
	struct store_query *query = &s->state->query;
	struct builder *bounds = &s->state->built;
	bytes_t prefix = s->op->value, stem = prefix;

	/* The keys after `key`, from the prefix up to the first bytes that no longer have it. */
	while (stem.length && stem.data[stem.length - 1] == UINT8_MAX)
		stem.length--;
	builder_append(bounds, stem.data, stem.length);
	builder_append(bounds, s->op->key.data, s->op->key.length);
	builder_append(bounds, "", 1);
	need(bounds->failed);
	if (stem.length)
		bounds->data[stem.length - 1]++;
	query->kind = STORE_OMAP_SCAN;
	query->end = bytes_of(bounds->data, stem.length);
	query->start = bytes_of(bounds->data + stem.length, s->op->key.length + 1);
	if (bytes_compare(query->start, prefix) < 0)
		query->start = prefix;
	if (stem.length && bytes_compare(query->start, query->end) > 0)
		query->start = query->end;
	query->max_entries = (uint32_t)MAX(MIN(s->op->length, MAX_PAGE_ENTRIES), 1);
	query->max_bytes = OMAP_PAGE_BYTES / s->execution->op->steps.count;
	query->urgent = true;
	query->keys_only = s->op->code == STEP_OMAP_GET_KEYS;
}

/* The queries of a request run at once, so those for given keys get equal parts of the limit. */
static void plan_omap_get(struct step *s, pair_list_t wanted)
{
	uint32_t sharers = 0;

	FOR_EACH(step, s->execution->op->steps)
		sharers += step->code == STEP_OMAP_GET_BY_KEYS || step->code == STEP_COMPARE_OMAP;
	s->state->query.kind = STORE_OMAP_GET;
	s->state->query.wanted = wanted;
	s->state->query.max_bytes = MAX_REPLY_LIST_BYTES / MAX(sharers, 1U);
}

static void plan_omap_by_keys(struct step *s)
{
	plan_omap_get(s, s->op->pairs);
}

static pair_list_t own_pair(struct step *s)
{
	s->state->pair = (pair_t){ s->op->key, s->op->value };
	return (pair_list_t){ &s->state->pair, 1 };
}

static void plan_compare_omap(struct step *s)
{
	plan_omap_get(s, own_pair(s));
}

/* Reading */

static int read_data(struct step *s)
{
	struct chain *output = &s->execution->output, *data = &s->state->query.data;

	s->result.data_length = data->length;
	need(chain_append_range(output, data, 0, data->length));
	return 0;
}

static int stat_object(struct step *s)
{
	s->result.size = s->execution->before.size;
	s->result.mtime_ns = s->execution->before.mtime_ns;
	return 0;
}

static int give_pairs(struct step *s, pair_list_t pairs)
{
	FOR_EACH(pair, pairs)
		s->execution->reply_bytes += sizeof(*pair) + pair->key.length + pair->value.length;
	if (s->execution->reply_bytes > MAX_REPLY_LIST_BYTES)
		return -EMSGSIZE;
	s->result.pairs = pairs;
	return 0;
}

int step_give_built(struct step *s)
{
	need(s->state->built.failed);
	s->state->pair = (pair_t){ .value = builder_bytes(&s->state->built) };
	return give_pairs(s, (pair_list_t){ &s->state->pair, 1 });
}

static int compare_pair_keys(const void *a, const void *b)
{
	return bytes_compare(((const pair_t *)a)->key, ((const pair_t *)b)->key);
}

static pair_t *find_xattr(const struct step *s, bytes_t name)
{
	pair_list_t xattrs = s->execution->before.xattrs;
	pair_t wanted = { .key = name };

	return xattrs.count ? bsearch(&wanted, xattrs.items, xattrs.count, sizeof(wanted),
				      compare_pair_keys)
			    : NULL;
}

static int get_xattr(struct step *s)
{
	pair_t *xattr = find_xattr(s, s->op->key);

	return xattr ? give_pairs(s, (pair_list_t){ xattr, 1 }) : -ENODATA;
}

static int get_xattrs(struct step *s)
{
	struct builder *shown = &s->state->built;

	FOR_EACH(xattr, s->execution->before.xattrs)
		if (!xattr_is_hidden(xattr->key))
			builder_append(shown, xattr, sizeof(*xattr));
	need(shown->failed);
	return give_pairs(s,
			  (pair_list_t){ (pair_t *)shown->data, shown->length / sizeof(pair_t) });
}

static int get_omap_page(struct step *s)
{
	const struct store_query *query = &s->state->query;

	s->result.more = s->op->length ? query->more : query->pairs.count > 0;
	return s->op->length ? give_pairs(s, query->pairs) : 0;
}

static int get_omap_by_keys(struct step *s)
{
	return s->state->query.more ? -EMSGSIZE : give_pairs(s, s->state->query.pairs);
}

/* Guards */

static int assert_exists(UNUSED struct step *s)
{
	return 0;
}

static int assert_version(struct step *s)
{
	uint64_t version = s->execution->reply.version;

	if (!s->op->offset)
		return -EINVAL;
	return s->op->offset < version ? -ERANGE : s->op->offset > version ? -EOVERFLOW : 0;
}

/* Past the end, an object reads as zeros. */
static int compare_extent(struct step *s)
{
	const struct chain *stored = &s->state->query.data;

	for (uint32_t at = 0; at < s->op->data_length; at += BLOCK_BYTES) {
		uint8_t given[BLOCK_BYTES], have[BLOCK_BYTES] = { 0 };
		uint32_t length = MIN(s->op->data_length - at, BLOCK_BYTES);

		chain_copy_out(s->execution->input, s->data_offset + at, length, given);
		if (at < stored->length)
			chain_copy_out(stored, at, MIN(length, stored->length - at), have);
		for (uint32_t i = 0; i < length; i++)
			if (given[i] != have[i])
				return MISMATCH_AT_ZERO - (int)(at + i);
	}
	return 0;
}

static int check_order(enum comparison comparison, int order)
{
	const bool holds[] = {
		[COMPARE_EQ] = order == 0,  [COMPARE_NE] = order != 0, [COMPARE_GT] = order > 0,
		[COMPARE_GTE] = order >= 0, [COMPARE_LT] = order < 0,  [COMPARE_LTE] = order <= 0,
	};

	if (comparison < COMPARE_EQ || comparison > COMPARE_LTE)
		return -EINVAL;
	return holds[comparison] ? 0 : -ECANCELED;
}

/* As in librados, this tests `given OP stored` and gives 1, and the next `stored OP given` and 0.
 */
static int compare_xattr(struct step *s)
{
	const pair_t *xattr = find_xattr(s, s->op->key);
	int err = check_order(s->op->comparison,
			      bytes_compare(s->op->value, xattr ? xattr->value : (bytes_t){ 0 }));

	return err ? err : 1;
}

static int compare_omap(struct step *s)
{
	pair_list_t found = s->state->query.pairs;
	enum comparison comparison = s->op->comparison;

	if (comparison != COMPARE_EQ && comparison != COMPARE_GT && comparison != COMPARE_LT)
		return -EINVAL;
	if (s->state->query.more)
		return -EMSGSIZE;
	return check_order(
		comparison,
		bytes_compare(found.count ? found.items[0].value : (bytes_t){ 0 }, s->op->value));
}

/* Writing */

int step_mutate(struct step *s, mutation_t mutation)
{
	struct execution *e = s->execution;

	APPEND(e->mutations, mutation);
	e->exists = mutation.kind != MUTATION_REMOVE;
	if (mutation.kind == MUTATION_REMOVE)
		e->size = e->xattr_bytes = 0;
	else if (mutation.kind == MUTATION_TRUNCATE)
		e->size = mutation.offset;
	else if (mutation.kind == MUTATION_WRITE)
		e->size = MAX(e->size, mutation.offset + mutation.length);
	return 0;
}

static int mutate_pairs(struct step *s, enum mutation_kind kind, pair_list_t pairs)
{
	return step_mutate(s, (mutation_t){ .kind = kind, .pairs = pairs });
}

static bool is_too_far(uint64_t offset, uint64_t length)
{
	return offset >= MAX_OBJECT_BYTES || length > MAX_OBJECT_BYTES - offset;
}

static int check_write(const struct step *s, uint64_t offset, uint64_t length)
{
	if (is_too_far(offset, length))
		return -EFBIG;
	return s->execution->output.length + length > MAX_OBJECT_BYTES ? -EMSGSIZE : 0;
}

static int write_at(struct step *s, uint64_t offset)
{
	uint32_t length = s->op->data_length;
	int err = check_write(s, offset, length);

	if (err)
		return err;
	need(chain_append_range(&s->execution->output, s->execution->input, s->data_offset,
				length));
	return step_mutate(s, (mutation_t){ MUTATION_WRITE, (uint32_t)offset, length, { 0 } });
}

static int create(struct step *s)
{
	if (s->execution->exists && (s->op->flags & STEP_EXCLUSIVE))
		return -EEXIST;
	return step_mutate(s, (mutation_t){ .kind = MUTATION_CREATE });
}

static int write_data(struct step *s)
{
	return write_at(s, s->op->offset);
}

static int write_full(struct step *s)
{
	int err = check_write(s, 0, s->op->data_length);

	if (!err && s->execution->size)
		step_mutate(s, (mutation_t){ .kind = MUTATION_TRUNCATE });
	return err ? err : write_at(s, 0);
}

static int write_same(struct step *s)
{
	uint64_t length = s->op->length, pattern = s->op->data_length;

	if (!length)
		return 0;
	if (!pattern || length % pattern)
		return -EINVAL;

	int err = check_write(s, s->op->offset, length);

	if (err)
		return err;

	/* One run of whole patterns is referenced as often as it takes. */
	uint64_t run = MIN(length, roundup(MIB(1), pattern));
	struct buf *buf = must(buf_new_aligned(run));

	chain_copy_out(s->execution->input, s->data_offset, pattern, buf->data);
	for (uint64_t filled = pattern; filled < run; filled *= 2)
		memcpy(buf->data + filled, buf->data, MIN(filled, run - filled));
	for (uint64_t at = 0; at < length; at += run)
		need(chain_append(
			&s->execution->output,
			(struct slice){ buf, buf->data, (uint32_t)MIN(run, length - at) }));
	buf_unref(buf);
	return step_mutate(
		s,
		(mutation_t){ MUTATION_WRITE, (uint32_t)s->op->offset, (uint32_t)length, { 0 } });
}

static int append(struct step *s)
{
	return write_at(s, s->execution->size);
}

static int truncate_object(struct step *s)
{
	if (is_too_far(s->op->offset, 0))
		return -EFBIG;
	if (!s->execution->exists)
		return 0;
	return step_mutate(
		s, (mutation_t){ .kind = MUTATION_TRUNCATE, .offset = (uint32_t)s->op->offset });
}

/* Zeros that reach the end shorten the object. */
static int zero(struct step *s)
{
	uint64_t offset = s->op->offset, length = s->op->length;

	if (is_too_far(offset, length))
		return -EFBIG;
	if (!length || offset >= s->execution->size)
		return 0;
	if (offset + length >= s->execution->size)
		return truncate_object(s);
	return step_mutate(
		s, (mutation_t){ MUTATION_ZERO, (uint32_t)offset, (uint32_t)length, { 0 } });
}

static int remove_object(struct step *s)
{
	return step_mutate(s, (mutation_t){ .kind = MUTATION_REMOVE });
}

static uint64_t pair_bytes(const pair_t *pair)
{
	return pair ? (uint64_t)pair->key.length + pair->value.length : 0;
}

const pair_t *step_xattr(const struct step *s, bytes_t name)
{
	for (uint32_t i = s->execution->mutations.count; i-- > 0;) {
		const mutation_t *earlier = &s->execution->mutations.items[i];
		bool sets = earlier->kind == MUTATION_SET_XATTRS;

		if (earlier->kind == MUTATION_REMOVE)
			return NULL;
		if ((sets || earlier->kind == MUTATION_REMOVE_XATTRS) &&
		    bytes_equal(earlier->pairs.items->key, name))
			return sets ? earlier->pairs.items : NULL;
	}
	return find_xattr(s, name);
}

int step_set_xattr(struct step *s, bytes_t name, bytes_t value)
{
	pair_t *pair = &s->state->pair;

	*pair = (pair_t){ name, value };

	uint64_t total =
		s->execution->xattr_bytes - pair_bytes(step_xattr(s, name)) + pair_bytes(pair);

	if (name.length > MAX_XATTR_NAME_BYTES)
		return -ENAMETOOLONG;
	if (total > MAX_XATTR_TOTAL_BYTES)
		return -EFBIG;
	s->execution->xattr_bytes = total;
	return mutate_pairs(s, MUTATION_SET_XATTRS, (pair_list_t){ pair, 1 });
}

static int set_xattr(struct step *s)
{
	return step_set_xattr(s, s->op->key, s->op->value);
}

static int remove_xattr(struct step *s)
{
	const pair_t *xattr = step_xattr(s, s->op->key);

	s->execution->xattr_bytes -= pair_bytes(xattr);
	return xattr ? mutate_pairs(s, MUTATION_REMOVE_XATTRS, own_pair(s)) : create(s);
}

static int change_omap(struct step *s)
{
	FOR_EACH(pair, s->op->pairs)
		if (pair->key.length > MAX_OMAP_KEY_BYTES)
			return -ENAMETOOLONG;
	return mutate_pairs(s,
			    s->op->code == STEP_OMAP_SET ? MUTATION_SET_OMAP : MUTATION_REMOVE_OMAP,
			    s->op->pairs);
}

static int remove_omap_range(struct step *s)
{
	if (MAX(s->op->key.length, s->op->value.length) > MAX_OMAP_KEY_BYTES)
		return -ENAMETOOLONG;
	if (bytes_compare(s->op->key, s->op->value) >= 0)
		return 0;
	return mutate_pairs(s, MUTATION_REMOVE_OMAP_RANGE, own_pair(s));
}

static int clear_omap(struct step *s)
{
	return step_mutate(s, (mutation_t){ .kind = MUTATION_CLEAR_OMAP });
}

/* The caller makes the restored state the source of the change. */
static int roll_back(struct step *s)
{
	const struct store_object *restored = s->execution->restored;

	if (s->execution->op->steps.count > 1)
		return -EINVAL;
	if (!restored)
		return -ENOENT;
	if (restored->exists)
		return step_mutate(s, (mutation_t){ .kind = MUTATION_CREATE });
	return s->execution->exists ? remove_object(s) : 0;
}

enum step_trait {
	NEEDS_OBJECT = 1, /* fails with -ENOENT without it */
	RETURNS = 2,	  /* gives more than a code, which a logged write cannot */
	CALLS = 4,	  /* a method, whose output a write drops */
	NAMES_XATTR = 8,
};

static const struct step_row {
	int (*run)(struct step *s);
	void (*plan)(struct step *s);
	unsigned traits;
} rows[STEP_CODES] = {
	[STEP_READ] = { read_data, plan_read, NEEDS_OBJECT | RETURNS },
	[STEP_STAT] = { stat_object, NULL, NEEDS_OBJECT | RETURNS },
	[STEP_GET_XATTR] = { get_xattr, NULL, NEEDS_OBJECT | RETURNS | NAMES_XATTR },
	[STEP_GET_XATTRS] = { get_xattrs, NULL, NEEDS_OBJECT | RETURNS },
	[STEP_OMAP_GET_VALUES] = { get_omap_page, plan_omap_page, NEEDS_OBJECT | RETURNS },
	[STEP_OMAP_GET_KEYS] = { get_omap_page, plan_omap_page, NEEDS_OBJECT | RETURNS },
	[STEP_OMAP_GET_BY_KEYS] = { get_omap_by_keys, plan_omap_by_keys, NEEDS_OBJECT | RETURNS },
	[STEP_ASSERT_EXISTS] = { assert_exists, NULL, NEEDS_OBJECT },
	[STEP_ASSERT_VERSION] = { assert_version, NULL, 0 },
	[STEP_COMPARE_EXTENT] = { compare_extent, plan_compare_extent, 0 },
	[STEP_COMPARE_XATTR] = { compare_xattr, NULL, NEEDS_OBJECT | NAMES_XATTR },
	[STEP_COMPARE_OMAP] = { compare_omap, plan_compare_omap, NEEDS_OBJECT },
	[STEP_CREATE] = { create, NULL, 0 },
	[STEP_WRITE] = { write_data, NULL, 0 },
	[STEP_WRITE_FULL] = { write_full, NULL, 0 },
	[STEP_WRITE_SAME] = { write_same, NULL, 0 },
	[STEP_APPEND] = { append, NULL, 0 },
	[STEP_ZERO] = { zero, NULL, 0 },
	[STEP_TRUNCATE] = { truncate_object, NULL, 0 },
	[STEP_REMOVE] = { remove_object, NULL, NEEDS_OBJECT },
	[STEP_SET_XATTR] = { set_xattr, NULL, NAMES_XATTR },
	[STEP_REMOVE_XATTR] = { remove_xattr, NULL, NEEDS_OBJECT | NAMES_XATTR },
	[STEP_OMAP_SET] = { change_omap, NULL, 0 },
	[STEP_OMAP_REMOVE_KEYS] = { change_omap, NULL, NEEDS_OBJECT },
	[STEP_OMAP_REMOVE_RANGE] = { remove_omap_range, NULL, NEEDS_OBJECT },
	[STEP_OMAP_CLEAR] = { clear_omap, NULL, NEEDS_OBJECT },
	[STEP_CHECKSUM] = { checksum_run, plan_checksum, NEEDS_OBJECT | RETURNS },
	[STEP_CALL] = { method_run, NULL, NEEDS_OBJECT | CALLS },
	[STEP_CALL_WRITING] = { method_run, NULL, CALLS },
	[STEP_WATCH] = { watchers_add, NULL, NEEDS_OBJECT },
	[STEP_UNWATCH] = { watchers_remove, NULL, NEEDS_OBJECT },
	/* watches.c goes on with these. */
	[STEP_WATCH_POLL] = { assert_exists, NULL, NEEDS_OBJECT },
	[STEP_NOTIFY] = { assert_exists, NULL, NEEDS_OBJECT },
	[STEP_NOTIFY_ACK] = { assert_exists, NULL, NEEDS_OBJECT },
	[STEP_ROLLBACK] = { roll_back, NULL, 0 },
};

static uint64_t listed_bytes(const op_step_t *step)
{
	uint64_t bytes = (uint64_t)step->key.length + step->value.length;

	FOR_EACH(pair, step->pairs)
		bytes += sizeof(*pair) + pair_bytes(pair);
	return bytes;
}

int steps_classify(const osd_op_t *op, uint32_t data_length)
{
	uint64_t declared = 0, listed = 0;
	bool writes = false, returns = false;

	if (op->steps.count > MAX_STEPS)
		return -E2BIG;
	if (op->steps.count == 1 && op->steps.items->code == STEP_PG_LIST)
		return REQUEST_LIST;
	if (op->steps.count == 1 && op->steps.items->code == STEP_PG_COMMAND)
		return REQUEST_COMMAND;
	FOR_EACH(step, op->steps) {
		if (step->code >= STEP_CODES || !rows[step->code].run)
			return -EINVAL;
		if ((rows[step->code].traits & CALLS) && method_check(step))
			return method_check(step);
		if (((rows[step->code].traits & NAMES_XATTR) && xattr_is_hidden(step->key)) ||
		    (step_concerns_watches(step->code) && op->steps.count > 1))
			return -EINVAL;
		declared += step->data_length;
		listed += listed_bytes(step);
		writes |= step_writes(step->code);
		returns |= rows[step->code].traits & RETURNS;
	}
	if (declared != data_length || (writes && returns))
		return -EINVAL;
	if (declared + listed > MAX_REQUEST_BYTES)
		return -EMSGSIZE;
	return writes ? REQUEST_WRITE : REQUEST_READ;
}

uint64_t steps_growth(const osd_op_t *op)
{
	uint64_t growth = 0;

	FOR_EACH(step, op->steps) {
		if (step->code == STEP_WRITE_SAME)
			growth += BLOCK_BYTES + MIN(step->length, MAX_OBJECT_BYTES);
		else if (step->code == STEP_SET_XATTR || step->code == STEP_OMAP_SET ||
			 step->code == STEP_CALL_WRITING)
			growth += BLOCK_BYTES + listed_bytes(step);
		else if (step->code == STEP_CREATE ||
			 (step_writes(step->code) && step->data_length))
			growth += BLOCK_BYTES + step->data_length;
	}
	return growth;
}

uint64_t steps_index_growth(const osd_op_t *op)
{
	uint64_t growth = 0;

	FOR_EACH(step, op->steps)
		if (step->code == STEP_SET_XATTR || step->code == STEP_OMAP_SET)
			growth += listed_bytes(step);
	return growth;
}

bool steps_plan(struct execution *execution, uint32_t index)
{
	struct step s = { .execution = execution,
			  .op = &execution->op->steps.items[index],
			  .state = &execution->states[index] };

	if (!rows[s.op->code].plan || !execution->before.exists)
		return false;
	rows[s.op->code].plan(&s);
	return !s.state->query.result;
}

static int run_step(struct step *s)
{
	const struct step_row *row = &rows[s->op->code];

	if ((row->traits & NEEDS_OBJECT) && !s->execution->exists)
		return -ENOENT;
	/* A method's output, or its whole xattr, can be far larger than the step that asked for it.
	 */
	if (s->execution->built_bytes > MAX_XATTR_TOTAL_BYTES)
		return -EMSGSIZE;

	int result = s->state->query.result ? s->state->query.result : row->run(s);

	s->execution->built_bytes += s->state->built.length;
	return result;
}

static int run_steps(struct execution *e, bool writes)
{
	uint32_t data_offset = 0;
	bool lists_results = !writes;
	int result = 0;

	for (uint32_t i = 0; i < e->op->steps.count; i++)
		lists_results |= (e->op->steps.items[i].flags & STEP_MAY_FAIL) != 0;
	for (uint32_t i = 0; i < e->op->steps.count; i++) {
		struct step s = { e, &e->op->steps.items[i], &e->states[i], data_offset, { 0 } };

		result = s.result.result = run_step(&s);
		data_offset += s.op->data_length;
		if (lists_results)
			APPEND(e->reply.steps, s.result);
		if (result < 0 && !(s.op->flags & STEP_MAY_FAIL)) {
			e->reply.failed_step = i;
			return result;
		}
	}
	return writes ? 0 : MAX(result, 0);
}

void steps_run(struct execution *e, bool writes)
{
	e->exists = e->before.exists;
	if (e->exists) {
		e->size = e->before.size;
		e->reply.version = watchers_visible_version(&e->before);
	}
	if (writes)
		FOR_EACH(xattr, e->before.xattrs)
			e->xattr_bytes += pair_bytes(xattr);
	if (e->blocklisted)
		e->reply.result = -EBLOCKLISTED;
	else if (e->before.error)
		e->reply.result = e->before.error;
	else if (!writes && !e->exists && e->op->steps.count)
		e->reply.result = -ENOENT;
	else
		e->reply.result = run_steps(e, writes);
	if (writes && e->reply.result < 0) {
		e->mutations.count = 0;
		chain_clear(&e->output);
	}
}

void execution_free(struct execution *execution)
{
	for (uint32_t i = 0; i < execution->op->steps.count; i++) {
		store_query_clear(&execution->states[i].query);
		builder_free(&execution->states[i].built);
	}
	free(execution->reply.steps.items);
	free(execution->mutations.items);
	chain_clear(&execution->output);
}
