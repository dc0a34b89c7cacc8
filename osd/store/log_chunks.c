#include "osd/store/log_chunks.h"

#include <endian.h>

#include "osd/store/scratch.h"

enum {
	LOG_CHUNK_BYTES = 16 << 10
};

/* Entries lie one after the other, each a counter and a frame. */
static bool take_entry(bytes_t *entries, uint64_t *counter, bytes_t *entry)
{
	bytes_t rest = *entries;

	if (!scratch_take(&rest, sizeof(*counter), entry))
		return false;
	bytes_copy(counter, *entry);
	if (!frame_take(&rest, entry))
		return false;
	*entries = rest;
	return true;
}

/* The length of the entries at the front whose counters are at most `last`. */
static uint32_t length_up_to(bytes_t entries, uint64_t last)
{
	bytes_t rest = entries, entry;
	uint64_t counter = 0;
	uint32_t length = 0;

	while (take_entry(&rest, &counter, &entry) && counter <= last)
		length = entries.length - rest.length;
	return length;
}

static bytes_t new_entries(const struct pg_delta *delta)
{
	return delta->log.data ? bytes_of(delta->log.data + delta->log_start,
					  delta->log.length - delta->log_start)
			       : (bytes_t){ 0 };
}

void log_delta_append(struct pg_delta *delta, uint64_t counter, bytes_t entry)
{
	scratch_append(&delta->log, bytes_of(&counter, sizeof(counter)));
	frame_append(&delta->log, entry);
}

void log_delta_trim(struct pg_delta *delta, uint64_t counter)
{
	delta->trimmed_to = MAX(delta->trimmed_to, counter);
	delta->log_start += length_up_to(new_entries(delta), counter);
	if (delta->log_start > delta->log.length / 2) {
		delta->log.length -= delta->log_start;
		memmove(delta->log.data, delta->log.data + delta->log_start, delta->log.length);
		delta->log_start = 0;
	}
}

void log_delta_rewind(struct pg_delta *delta, uint64_t counter)
{
	delta->rewound_to = MIN(delta->rewound_to, counter);
	delta->log.length = delta->log_start + length_up_to(new_entries(delta), counter);
}

/* The part of an indexed chunk that the delta leaves. */
static bytes_t surviving(const struct pg_delta *delta, bytes_t chunk)
{
	bytes_t trimmed;

	if (delta->rewound_to != UINT64_MAX)
		chunk.length = length_up_to(chunk, delta->rewound_to);
	if (delta->trimmed_to)
		scratch_take(&chunk, length_up_to(chunk, delta->trimmed_to), &trimmed);
	return chunk;
}

struct walk {
	const struct pg_delta *delta;
	struct index *index;
	int (*visit)(void *context, bytes_t entry);
	void *context;
	int result;
};

static int scan_chunks(struct walk *walk, kv_visit_fn *visit)
{
	if (walk->delta->created)
		return 0;
	return index_scan(walk->index, index_section(TABLE_LOGS, walk->delta->pg), NO_KEY, NO_KEY,
			  visit, walk);
}

static void put_chunks(const struct walk *walk, bytes_t entries)
{
	bytes_t rest = entries, entry;
	uint64_t counter = 0;

	while (take_entry(&rest, &counter, &entry)) {
		if (rest.length && entries.length - rest.length < LOG_CHUNK_BYTES)
			continue;
		counter = htobe64(counter);
		index_put(walk->index, index_section(TABLE_LOGS, walk->delta->pg),
			  bytes_of(&counter, sizeof(counter)),
			  bytes_of(entries.data, entries.length - rest.length));
		entries = rest;
	}
}

static bool cut_chunk(void *context, bytes_t key, bytes_t chunk)
{
	const struct walk *walk = context;
	bytes_t kept = surviving(walk->delta, chunk);

	if (kept.length == chunk.length)
		return walk->delta->rewound_to != UINT64_MAX; /* a trim reaches no further */
	index_delete(walk->index, index_section(TABLE_LOGS, walk->delta->pg), key);
	put_chunks(walk, kept);
	return true;
}

int log_delta_fold(const struct pg_delta *delta, struct index *index)
{
	struct walk walk = { .delta = delta, .index = index };
	bool cuts = delta->trimmed_to || delta->rewound_to != UINT64_MAX;
	int err = cuts ? scan_chunks(&walk, cut_chunk) : 0;

	put_chunks(&walk, new_entries(delta));
	return err;
}

static void visit_entries(struct walk *walk, bytes_t entries)
{
	bytes_t entry;
	uint64_t counter;

	while (entries.length && !walk->result)
		walk->result = take_entry(&entries, &counter, &entry)
				       ? walk->visit(walk->context, entry)
				       : -EBADMSG;
}

static bool visit_chunk(void *context, UNUSED bytes_t key, bytes_t chunk)
{
	struct walk *walk = context;

	visit_entries(walk, surviving(walk->delta, chunk));
	return !walk->result;
}

int log_delta_visit(const struct pg_delta *delta, struct index *index,
		    int (*visit)(void *context, bytes_t entry), void *context)
{
	struct walk walk = { delta, index, visit, context, 0 };
	int err = scan_chunks(&walk, visit_chunk);

	if (!err)
		visit_entries(&walk, new_entries(delta));
	return err ? err : walk.result;
}
