#include "qa/sim/checkers/model.h"

#include <ctype.h>

bool model_writes(const struct model_request *request)
{
	for (uint32_t i = 0; i < request->count; i++) {
		if (step_writes(request->items[i].code))
			return true;
	}
	return request->freezes;
}

void model_see(struct model_answer *answer, const tag_t *values, unsigned count)
{
	INVARIANT(answer->seen_count + 1 + count <= MODEL_SEEN);
	answer->seen[answer->seen_count++] = count;
	for (unsigned i = 0; i < count; i++)
		answer->seen[answer->seen_count++] = values[i];
}

static int compare(tag_t found, const struct model_step *step)
{
	return (found == step->tag) != step->negated ? 0 : -ECANCELED;
}

static int read_step(const struct model_object *object, const struct model_step *step,
		     struct model_answer *answer)
{
	unsigned first = MIN(step->first, object->size), left = object->size - first;

	switch (step->code) {
	case STEP_READ:
		model_see(answer, object->cells + first,
			  step->count ? MIN(step->count, left) : left);
		return 0;
	case STEP_STAT:
		model_see(answer, &object->size, 1);
		return 0;
	case STEP_GET_XATTR:
		model_see(answer, object->xattrs + step->first, 1);
		return object->xattrs[step->first] ? 0 : -ENODATA;
	case STEP_GET_XATTRS:
		model_see(answer, object->xattrs, MODEL_XATTRS);
		return 0;
	case STEP_OMAP_GET_VALUES:
	case STEP_OMAP_GET_BY_KEYS:
		model_see(answer, object->omap + step->first, step->count);
		return 0;
	case STEP_COMPARE_XATTR:
		return compare(object->xattrs[step->first], step);
	case STEP_COMPARE_OMAP:
		return compare(object->omap[step->first], step);
	default:
		INVARIANT(step->code == STEP_ASSERT_EXISTS);
		return 0;
	}
}

static void fill(tag_t *slots, unsigned count, tag_t tag)
{
	for (unsigned i = 0; i < count; i++)
		slots[i] = tag ? tag + i : 0;
}

static void resize(struct model_object *object, unsigned size)
{
	fill(object->cells + size, MODEL_CELLS - size, 0);
	object->size = size;
}

/* An append that would pass the last cell is one that the workload never sends. */
static void write_cells(struct model_object *object, unsigned first, const struct model_step *step)
{
	INVARIANT(first + step->count <= MODEL_CELLS);
	fill(object->cells + first, step->count, step->tag);
	object->size = MAX(object->size, first + step->count);
}

static int change_existing(struct model_object *object, const struct model_step *step)
{
	if (!object->exists)
		return step->code == STEP_ZERO || step->code == STEP_TRUNCATE ? 0 : -ENOENT;
	switch (step->code) {
	case STEP_REMOVE:
		*object = (struct model_object){ 0 };
		return 0;
	case STEP_TRUNCATE:
		resize(object, step->first);
		return 0;
	case STEP_ZERO: /* zeros that reach the end shorten the object */
		fill(object->cells + step->first, step->count, 0);
		if (step->first + step->count >= object->size)
			resize(object, MIN(step->first, object->size));
		return 0;
	case STEP_REMOVE_XATTR:
		object->xattrs[step->first] = 0;
		return 0;
	default: /* each of the three ways to remove omap keys */
		fill(object->omap + step->first, step->count, 0);
		return 0;
	}
}

static int write_step(struct model_object *object, const struct model_step *step)
{
	switch (step->code) {
	case STEP_CREATE:
		if (object->exists && step->negated)
			return -EEXIST;
		break;
	case STEP_WRITE:
		write_cells(object, step->first, step);
		break;
	case STEP_WRITE_FULL:
		resize(object, 0);
		write_cells(object, 0, step);
		break;
	case STEP_APPEND:
		write_cells(object, object->size, step);
		break;
	case STEP_SET_XATTR:
		object->xattrs[step->first] = step->tag;
		break;
	case STEP_OMAP_SET:
		fill(object->omap + step->first, step->count, step->tag);
		break;
	default:
		return change_existing(object, step);
	}
	object->exists = true;
	return 0;
}

void model_run(struct model_object *object, const struct model_request *request,
	       struct model_answer *answer)
{
	struct model_object next = *object;

	answer->result = 0;
	answer->seen_count = 0;
	for (uint32_t i = 0; i < request->count && !answer->result; i++) {
		const struct model_step *step = &request->items[i];

		/* As in librados, a guard sees the object as it was before the request. */
		if (step_writes(step->code))
			answer->result = write_step(&next, step);
		else
			answer->result = next.exists ? read_step(object, step, answer) : -ENOENT;
	}
	if (answer->result) {
		answer->seen_count = 0;
	} else if (model_writes(request)) {
		*object = next;
		object->version = 0;
	}
}

bool model_accepts(struct model_object *object, const struct model_request *request,
		   const struct model_answer *answer)
{
	uint64_t before = object->version;
	struct model_answer right;

	model_run(object, request, &right);
	if (right.result != answer->result || right.seen_count != answer->seen_count ||
	    memcmp(right.seen, answer->seen, right.seen_count * sizeof(tag_t)) != 0)
		return false;
	if (answer->result || !answer->version || !object->exists)
		return true;
	if (!model_writes(request))
		return !before || answer->version == before;
	object->version = answer->version;
	return answer->version >= before;
}

void model_print_request(FILE *out, const struct model_request *request)
{
#define X(name, writes) #name,
	static const char *const names[] = { OP_STEPS(X) };
#undef X

	for (uint32_t i = 0; i < request->count; i++) {
		const struct model_step *step = &request->items[i];

		fputs(i ? ", " : "", out);
		for (const char *letter = names[step->code]; *letter; letter++)
			fputc(tolower(*letter), out);
		if (step->first || step->count)
			fprintf(out, " %u+%u", step->first, step->count);
		if (step->negated)
			fputs(step->code == STEP_CREATE ? " exclusive" : " not", out);
		if (step->tag)
			fprintf(out, " #%u", step->tag);
	}
	if (request->read_at)
		fprintf(out, " at snapshot %u", request->read_at);
	if (request->seq)
		fprintf(out, request->freezes ? "snapshot %u is taken" : " (seq %u)", request->seq);
}

/* A run of zeros is shown as 0*COUNT. */
static void print_values(FILE *out, const tag_t *values, unsigned count)
{
	for (unsigned at = 0, run; at < count; at += run) {
		for (run = 1; !values[at] && at + run < count && !values[at + run];)
			run++;
		fputs(at ? " " : "", out);
		if (values[at] == TAG_GARBAGE)
			fputs("garbage", out);
		else if (run > 1)
			fprintf(out, "0*%u", run);
		else
			fprintf(out, "%u", values[at]);
	}
}

void model_print_answer(FILE *out, const struct model_answer *answer)
{
	fputs(answer->result ? strerror(-answer->result) : "ok", out);
	if (answer->version)
		fprintf(out, " v%" PRIu64, answer->version);
	for (uint32_t at = 0; at < answer->seen_count; at += 1 + answer->seen[at]) {
		fputs(" [", out);
		print_values(out, answer->seen + at + 1, answer->seen[at]);
		fputs("]", out);
	}
}
