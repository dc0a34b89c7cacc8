#include "osd/pg/pg_log.h"

#include "common/base/object_key.h"

bool log_entry_follows(const log_entry_t *entry, eversion_t previous)
{
	return entry->kind < ENTRY_KINDS && entry->object.length &&
	       entry->object.length <= MAX_KEY_BYTES && entry->version.epoch >= previous.epoch &&
	       entry->version.counter && entry->version.counter - 1 == previous.counter;
}

bool log_segment_is_valid(const log_segment_t *segment)
{
	eversion_t previous = segment->base;

	FOR_EACH(entry, segment->entries) {
		if (!log_entry_follows(entry, previous))
			return false;
		previous = entry->version;
	}
	return true;
}

static log_entry_t **slot(const struct pg_log *log, uint64_t counter)
{
	return &log->ring[counter & (log->capacity - 1)];
}

const log_entry_t *pg_log_entry(const struct pg_log *log, uint64_t counter)
{
	INVARIANT(counter > log->tail.counter && counter <= log->head.counter);
	return *slot(log, counter);
}

static eversion_t version_at(const struct pg_log *log, uint64_t counter)
{
	return counter == log->tail.counter ? log->tail : pg_log_entry(log, counter)->version;
}

bool pg_log_has(const struct pg_log *log, eversion_t version)
{
	return version.counter >= log->tail.counter && version.counter <= log->head.counter &&
	       eversion_equal(version_at(log, version.counter), version);
}

log_segment_t pg_log_since(const struct pg_log *log, eversion_t since)
{
	uint64_t base = log->head.counter;

	while (base > log->tail.counter && eversion_compare(version_at(log, base), since) > 0)
		base--;

	log_segment_t segment = { .base = version_at(log, base) };

	while (base < log->head.counter)
		APPEND(segment.entries, *pg_log_entry(log, ++base));
	return segment;
}

static size_t entry_bytes(const log_entry_t *entry)
{
	return sizeof(*entry) + entry->object.length;
}

static void grow(struct pg_log *log)
{
	struct pg_log old = *log;

	log->capacity = MAX(2 * old.capacity, (size_t)16);
	log->ring = must(calloc(log->capacity, sizeof(*log->ring)));
	for (uint64_t counter = log->head.counter; counter > log->tail.counter; counter--)
		*slot(log, counter) = *slot(&old, counter);
	free(old.ring);
}

void pg_log_append(struct pg_log *log, const log_entry_t *entry)
{
	INVARIANT(log_entry_follows(entry, log->head));
	if (pg_log_length(log) == log->capacity)
		grow(log);

	log_entry_t *kept = must(malloc(entry_bytes(entry)));

	*kept = *entry;
	kept->object = bytes_copy(kept + 1, entry->object);
	*slot(log, entry->version.counter) = kept;
	log->head = entry->version;
	log->bytes += entry_bytes(entry);
}

static void release(struct pg_log *log, uint64_t counter)
{
	log->bytes -= entry_bytes(*slot(log, counter));
	free(*slot(log, counter));
}

void pg_log_drop_oldest(struct pg_log *log)
{
	log->tail = version_at(log, log->tail.counter + 1);
	release(log, log->tail.counter);
}

void pg_log_drop_newest(struct pg_log *log)
{
	log->head = version_at(log, log->head.counter - 1);
	release(log, log->head.counter + 1);
}

void pg_log_restart(struct pg_log *log, eversion_t tail)
{
	while (pg_log_length(log))
		pg_log_drop_oldest(log);
	free(log->ring);
	*log = (struct pg_log){ .tail = tail, .head = tail };
}
