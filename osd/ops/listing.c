/*
 * One page of a PG's objects. The store is wrong about those that the primary is missing, so what
 * the missing set says of them is pinned together with the store's page and overrides it.
 */
#include "common/base/object_key.h"
#include "osd/ops/request.h"

void listing_start(struct request *request)
{
	struct pg *pg = request->work.pg;
	const op_step_t *step = request->op->steps.items;
	struct step_state *state = request->states;
	struct key_range range = pg->peering.copy.range;
	uint32_t most = (uint32_t)MAX(MIN(step->length, MAX_PAGE_ENTRIES), 1);
	bytes_t start = RANGE_START(range), end = RANGE_END(range);
	missing_list_t missing = { 0 };

	if (bytes_compare(step->key, start) > 0)
		start = bytes_compare(step->key, end) < 0 ? step->key : end;

	/* With one more than a page of either, the page ends before what was not looked at. */
	for (struct missing_item *item = missing_seek(&pg->peering.copy.missing, start);
	     item && missing.count <= most; item = missing_next(item))
		APPEND(missing, item->missing);
	request->kept = must(codec_clone(&missing_list_codec, &missing));
	free(missing.items);

	uint8_t *bounds = must(builder_extend(&state->built, (size_t)start.length + end.length));

	state->query = (struct store_query){
		.kind = STORE_LIST,
		.start = bytes_copy(bounds, start),
		.end = bytes_copy(bounds + start.length, end),
		.max_entries = most + 1,
		.max_bytes = UINT32_MAX,
		.keys_only = true,
		.urgent = true,
	};
	request_query(request, 0);
}

static bool is_wanted(const op_step_t *step, bytes_t key)
{
	struct object_name name;

	return !object_key_parse(key, &name) && name.snap == SNAP_HEAD &&
	       ((step->flags & STEP_ALL_NAMESPACES) || bytes_equal(name.nspace, step->value));
}

/*
 * A cursor for going on at `key` that gives away no name from another namespace: the place of the
 * wanted one among the keys with that hash, or the place after them all.
 */
static bytes_t cursor_at(const op_step_t *step, bytes_t key, uint8_t room[MAX_KEY_BYTES])
{
	const uint32_t head = 2 * sizeof(uint32_t);
	struct object_name name;

	if ((step->flags & STEP_ALL_NAMESPACES) || object_key_parse(key, &name) ||
	    bytes_equal(name.nspace, step->value))
		return key;
	memcpy(room, key.data, head);
	if (step->value.length <= MAX_NAMESPACE_BYTES &&
	    bytes_compare(name.nspace, step->value) < 0)
		return bytes_of(room, head + bytes_copy(room + head, step->value).length);
	memset(room + head, UINT8_MAX, MAX_NAMESPACE_BYTES + 1);
	return bytes_of(room, head + MAX_NAMESPACE_BYTES + 1);
}

void listing_answer(struct request *request)
{
	const struct store_query *query = &request->states->query;
	const missing_list_t *missing = request->kept;
	step_result_t page = { .result = query->result };
	pair_list_t keys = { 0 };
	uint8_t room[MAX_KEY_BYTES];

	for (uint32_t s = 0, m = 0, seen = 0;
	     !page.result && (s < query->objects.count || m < missing->count); seen++) {
		int order = s == query->objects.count ? 1
			    : m == missing->count     ? -1
						      : bytes_compare(query->objects.items[s].key,
								      missing->items[m].object);
		bytes_t key = order < 0 ? query->objects.items[s].key : missing->items[m].object;

		if (seen == query->max_entries - 1) {
			page.more = true;
			page.cursor = cursor_at(request->op->steps.items, key, room);
			break;
		}
		if ((order < 0 || missing->items[m].need.counter) &&
		    is_wanted(request->op->steps.items, key))
			APPEND(keys, (pair_t){ .key = key });
		s += order <= 0;
		m += order >= 0;
	}
	page.pairs = keys;

	step_result_t *kept = must(codec_clone(&step_result_codec, &page));

	free(keys.items);
	free(request->kept);
	request->kept = kept;
	request->execution.reply.result = page.result;
	APPEND(request->execution.reply.steps, *kept);
}
