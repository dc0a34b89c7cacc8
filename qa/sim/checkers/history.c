/*
 * A depth-first search over the orders of concurrent operations, after Wing and Gong, which
 * remembers each pair of (operations placed, state reached) that led nowhere, after Lowe.
 */
#include "qa/sim/checkers/history.h"

#include "qa/sim/checkers/family.h"

struct search {
	const struct history *history;
	bool *placed;
	uint64_t placed_digest;
	size_t culprit;
	uint64_t *visited; /* an open hash set of digests, in which 0 is a free slot */
	size_t visited_count, visited_slots;
};

static uint64_t *slot_for(uint64_t *slots, size_t count, uint64_t digest)
{
	size_t at = digest % count;

	while (slots[at] && slots[at] != digest)
		at = (at + 1) % count;
	return &slots[at];
}

static void grow_visited(struct search *search)
{
	size_t count = MAX(4 * search->visited_slots, (size_t)256);
	uint64_t *slots = must(calloc(count, sizeof(*slots)));

	for (size_t i = 0; i < search->visited_slots; i++)
		*slot_for(slots, count, search->visited[i]) |= search->visited[i];
	free(search->visited);
	search->visited = slots;
	search->visited_slots = count;
}

/* A collision could only make a good history look bad, and at 64 bits it will not happen. */
static bool is_first_visit(struct search *search, const struct family *object)
{
	uint64_t words[sizeof(*object) / sizeof(uint64_t)], digest = search->placed_digest;

	memcpy(words, object, family_bytes(object));
	for (size_t i = 0; i < family_bytes(object) / sizeof(*words); i++)
		digest = mix64(digest ^ words[i]) + 1;
	if (2 * search->visited_count >= search->visited_slots)
		grow_visited(search);

	uint64_t *slot = slot_for(search->visited, search->visited_slots, digest);

	if (*slot)
		return false;
	*slot = digest;
	search->visited_count++;
	return true;
}

static void toggle_placed(struct search *search, size_t index)
{
	search->placed[index] = !search->placed[index];
	search->placed_digest ^= mix64(index + 1);
}

static bool fits(const struct history_op *op, struct family *object)
{
	return family_accepts(object, &op->request,
			      op->answered_ns == NEVER_ANSWERED ? NULL : &op->answer);
}

/* Of the operations not yet placed, the one answered first; or `count` if none was answered. */
static size_t most_urgent(const struct search *search, size_t first)
{
	const struct history *history = search->history;
	uint64_t deadline_ns = NEVER_ANSWERED;
	size_t urgent = history->count;

	for (size_t i = first; i < history->count && history->items[i].sent_ns <= deadline_ns;
	     i++) {
		if (!search->placed[i] && history->items[i].answered_ns < deadline_ns) {
			deadline_ns = history->items[i].answered_ns;
			urgent = i;
		}
	}
	return urgent;
}

static bool changes_nothing(const struct history_op *op)
{
	return !model_writes(&op->request) ||
	       (op->answered_ns != NEVER_ANSWERED && op->answer.result);
}

static bool place_rest(struct search *search, size_t first, const struct family *object);

enum attempt {
	NONE_FITS,
	DEAD_END,
	SOLVED
};

/* Only a guess at the order, which saves most of the search when the product is right. */
static uint64_t likely_place(const struct history_op *op)
{
	if (op->request.freezes)
		return 0;
	return op->answered_ns == NEVER_ANSWERED ? UINT64_MAX : op->answer.version;
}

static int compare_places(const void *left, const void *right)
{
	const struct history_op *a = *(const struct history_op *const *)left;
	const struct history_op *b = *(const struct history_op *const *)right;

	if (likely_place(a) != likely_place(b))
		return likely_place(a) < likely_place(b) ? -1 : 1;
	return (a > b) - (a < b);
}

static enum attempt try_one(struct search *search, size_t first, const struct history_op *op,
			    const struct family *object)
{
	size_t index = (size_t)(op - search->history->items);
	struct family next = *object;

	if (!fits(op, &next))
		return NONE_FITS;
	toggle_placed(search, index);
	if (place_rest(search, first, &next))
		return SOLVED;
	toggle_placed(search, index);
	return DEAD_END;
}

/* Tries as the next in order each operation that could be, among those of one kind. */
static enum attempt try_next(struct search *search, size_t first, uint64_t deadline_ns,
			     const struct family *object, bool harmless)
{
	const struct history *history = search->history;
	uint64_t with_read = 0, with_write = 0; /* the clients that have one yet to be placed */
	const struct history_op *changes[64];	/* one of each client at the most */
	size_t change_count = 0;

	for (size_t i = first; i < history->count && history->items[i].sent_ns <= deadline_ns;
	     i++) {
		const struct history_op *op = &history->items[i];
		uint64_t client = UINT64_C(1) << op->client;

		if (search->placed[i])
			continue;

		bool writes = model_writes(&op->request);
		bool must_wait = client & (with_write | (writes ? with_read : 0));

		*(writes ? &with_write : &with_read) |= client;
		if (must_wait || changes_nothing(op) != harmless)
			continue;
		if (!harmless) {
			changes[change_count++] = op;
			continue;
		}

		/* What changes nothing, and fits now, can gain nothing by waiting. */
		enum attempt attempt = try_one(search, first, op, object);

		if (attempt != NONE_FITS)
			return attempt;
	}
	qsort(changes, change_count, sizeof(*changes), compare_places);
	for (size_t i = 0; i < change_count; i++)
		if (try_one(search, first, changes[i], object) == SOLVED)
			return SOLVED;
	return NONE_FITS;
}

static bool place_rest(struct search *search, size_t first, const struct family *object)
{
	const struct history *history = search->history;

	while (first < history->count && search->placed[first])
		first++;

	size_t urgent = most_urgent(search, first);

	if (urgent == history->count)
		return true;

	uint64_t deadline_ns = history->items[urgent].answered_ns;

	if (search->culprit == history->count ||
	    deadline_ns > history->items[search->culprit].answered_ns)
		search->culprit = urgent;
	if (!is_first_visit(search, object))
		return false;

	enum attempt attempt = try_next(search, first, deadline_ns, object, true);

	if (attempt == NONE_FITS)
		attempt = try_next(search, first, deadline_ns, object, false);
	return attempt == SOLVED;
}

bool history_is_linearizable(const struct history *history, size_t *culprit)
{
	struct search search = {
		.history = history,
		.placed = must(calloc(history->count + 1, sizeof(bool))),
		.culprit = history->count,
	};
	bool solved = place_rest(&search, 0, &(struct family){ 0 });

	*culprit = search.culprit;
	free(search.placed);
	free(search.visited);
	return solved;
}

void history_print_op(FILE *out, const struct history_op *op)
{
	fprintf(out, "%10.6f to ", (double)op->sent_ns / 1e9);
	if (op->answered_ns == NEVER_ANSWERED)
		fprintf(out, "%10s", "never");
	else
		fprintf(out, "%10.6f", (double)op->answered_ns / 1e9);
	fprintf(out, "  session %-2u ", op->client);
	model_print_request(out, &op->request);
	if (op->answered_ns != NEVER_ANSWERED) {
		fputs(" -> ", out);
		model_print_answer(out, &op->answer);
	}
	fputc('\n', out);
}
