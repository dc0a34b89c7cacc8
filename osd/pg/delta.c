#include "osd/pg/delta.h"

#include "common/base/buf.h"

enum {
	GRAINS = 64
};

static void widen(touched_t *touched, uint32_t from, uint32_t to)
{
	touched->from = touched->what & TOUCHED_DATA ? MIN(touched->from, from) : from;
	touched->to = MAX(touched->to, to);
	touched->what |= TOUCHED_DATA;
}

touched_t touched_by(mutation_list_t mutations)
{
	touched_t touched = { .what = TOUCHED_KNOWN };

	FOR_EACH(mutation, mutations) {
		switch (mutation->kind) {
		case MUTATION_CREATE:
		case MUTATION_SET_XATTRS:
			break;
		case MUTATION_WRITE:
		case MUTATION_ZERO:
			widen(&touched, mutation->offset, mutation->offset + mutation->length);
			break;
		case MUTATION_TRUNCATE:
			widen(&touched, mutation->offset, mutation->offset);
			touched.what |= TOUCHED_TAIL;
			break;
		case MUTATION_SET_OMAP:
		case MUTATION_REMOVE_OMAP:
		case MUTATION_REMOVE_OMAP_RANGE:
		case MUTATION_CLEAR_OMAP:
			touched.what |= TOUCHED_OMAP;
			break;
		default:
			return (touched_t){ 0 };
		}
	}
	return touched;
}

/* The entry that gave an object that version, if it says what it touched. */
static const log_entry_t *entry_of(const struct pg_log *log, eversion_t version)
{
	if (version.counter <= log->tail.counter || !pg_log_has(log, version))
		return NULL;

	const log_entry_t *entry = pg_log_entry(log, version.counter);

	return entry->kind == ENTRY_MODIFY && entry->touched.what & TOUCHED_KNOWN &&
			       entry->touched.from <= entry->touched.to &&
			       entry->prior_version.counter < version.counter
		       ? entry
		       : NULL;
}

delta_t delta_between(const struct pg_log *log, eversion_t have, eversion_t need)
{
	delta_t delta = { .base = have, .keep = UINT32_MAX };
	const log_entry_t *entry;
	uint64_t end = 1;

	if (!have.counter || eversion_equal(have, need))
		return (delta_t){ 0 };
	for (eversion_t at = need; !eversion_equal(at, have); at = entry->prior_version) {
		entry = entry_of(log, at);
		if (!entry)
			return (delta_t){ 0 };
		end = MAX(end, entry->touched.to);
	}
	delta.grain = roundup(howmany(end, GRAINS), BLOCK_BYTES);
	for (eversion_t at = need; !eversion_equal(at, have); at = entry->prior_version) {
		entry = entry_of(log, at);

		touched_t touched = entry->touched;

		delta.omap |= !!(touched.what & TOUCHED_OMAP);
		if (touched.what & TOUCHED_TAIL)
			delta.keep = MIN(delta.keep, touched.from);
		for (uint64_t grain = touched.from / delta.grain;
		     touched.from < touched.to && grain * delta.grain < touched.to; grain++)
			delta.changed |= UINT64_C(1) << grain;
	}
	return delta;
}

struct byte_range delta_next(const delta_t *delta, uint32_t offset, uint32_t size)
{
	uint64_t grain = MAX(delta->grain, 1), first = offset / grain;

	while (first < GRAINS && !(delta->changed >> first & 1))
		first++;

	uint64_t last = first;

	while (last < GRAINS && delta->changed >> last & 1)
		last++;
	if (first >= GRAINS || MAX(first * grain, offset) >= size)
		return (struct byte_range){ size, 0 };
	offset = MAX(first * grain, offset);
	return (struct byte_range){ offset, MIN(last * grain, size) - offset };
}
