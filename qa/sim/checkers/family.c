#include "qa/sim/checkers/family.h"

static void freeze(struct family *family, const struct model_object *state, unsigned seq)
{
	for (; family->since < seq; family->since++)
		family->frozen[family->since] = *state;
}

static struct model_object *state_at(struct family *family, unsigned snap)
{
	return snap && snap <= family->since ? &family->frozen[snap - 1] : &family->head;
}

/* Of the steps that succeed on an object, only zeros past its end are no change. */
static bool changes(const struct model_object *before, const struct model_request *request)
{
	for (uint32_t i = 0; i < request->count; i++) {
		const struct model_step *step = &request->items[i];

		if (step_writes(step->code) &&
		    (step->code != STEP_ZERO || step->first < before->size))
			return true;
	}
	return false;
}

/* A new head is shown by all snapshots that its writer does not know of, and no clone has. */
static void follow_write(struct family *family, const struct model_object *before, unsigned seq)
{
	if (before->exists && seq > family->since)
		family->newest_clone = seq;
	freeze(family, before, seq);
	if (!family->head.exists)
		family->since = family->newest_clone;
}

static bool roll_back(struct family *family, unsigned snap, const struct model_answer *answer)
{
	family->head = *state_at(family, snap);
	family->head.version = answer && family->head.exists ? answer->version : 0;
	return !answer || !answer->result;
}

bool family_accepts(struct family *family, const struct model_request *request,
		    const struct model_answer *answer)
{
	struct model_object before = family->head, *subject = state_at(family, request->read_at);
	struct model_answer unheard = { 0 };
	bool fits = true;

	if (answer && (answer->result == -EBLOCKLISTED || answer->result == -ENOSPC))
		return true;
	if (request->freezes) {
		freeze(family, &before, request->seq);
		return true;
	}
	if (request->pool_wide && family->since < request->seq)
		return false;
	if (request->items->code == STEP_ROLLBACK)
		fits = roll_back(family, request->items->first, answer);
	else if (answer)
		fits = model_accepts(subject, request, answer);
	else
		model_run(subject, request, &unheard);
	if (!request->pool_wide && !(answer ? answer : &unheard)->result &&
	    changes(&before, request))
		follow_write(family, &before, request->seq);
	return fits;
}
