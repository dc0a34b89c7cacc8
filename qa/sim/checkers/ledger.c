#include "qa/sim/checkers/ledger.h"

static const log_entry_t *entry_at(const struct ledger *ledger, uint64_t counter)
{
	return ledger->entries.items[counter - 1];
}

static eversion_t version_in(const struct pg_log *log, uint64_t counter)
{
	return counter == log->tail.counter ? log->tail : pg_log_entry(log, counter)->version;
}

static void cut_to(struct ledger *ledger, uint64_t counter)
{
	while (ledger->entries.count > counter)
		free(ledger->entries.items[--ledger->entries.count]);
}

static int append(struct ledger *ledger, const log_entry_t *entry, struct error *error)
{
	FOR_EACH(slot, ledger->entries) {
		const log_entry_t *earlier = *slot;

		if (entry->kind != ENTRY_LOST && entry->request.tid &&
		    earlier->request.client == entry->request.client &&
		    earlier->request.tid >= entry->request.tid &&
		    bytes_equal(earlier->object, entry->object))
			return error_set(error, -EPROTO,
					 "I4: " EVERSION_FORMAT " runs tid %" PRIu64
					 " after " EVERSION_FORMAT " ran tid %" PRIu64
					 " of that client on that object",
					 EVERSION_ARG(entry->version), entry->request.tid,
					 EVERSION_ARG(earlier->version), earlier->request.tid);
	}
	APPEND(ledger->entries, must(codec_clone(&log_entry_codec, entry)));
	return 0;
}

int ledger_extend(struct ledger *ledger, const struct pg_log *log, struct error *error)
{
	int result = 0;

	if (log->tail.counter > ledger->entries.count)
		return error_set(error, -EPROTO,
				 "I3: a log is trimmed to " EVERSION_FORMAT
				 ", which never committed",
				 EVERSION_ARG(log->tail));
	while (!result && ledger->entries.count < log->head.counter)
		result = append(ledger, pg_log_entry(log, ledger->entries.count + 1), error);
	return result;
}

/* The counter up to which the two agree. What the log has trimmed is taken on trust. */
static uint64_t agreement(const struct ledger *ledger, const struct pg_log *log)
{
	uint64_t counter = MAX(log->tail.counter, 1);

	while (counter <= MIN(ledger->entries.count, log->head.counter) &&
	       eversion_equal(entry_at(ledger, counter)->version, version_in(log, counter)))
		counter++;
	return MIN(counter - 1, ledger->entries.count);
}

int ledger_activate(struct ledger *ledger, epoch_t epoch, const struct pg_log *log,
		    struct error *error)
{
	uint64_t agreed = agreement(ledger, log);

	if (agreed < ledger->fixed_head)
		return error_set(error, -EPROTO,
				 "I3: the activation of epoch %u has lost " EVERSION_FORMAT, epoch,
				 EVERSION_ARG(entry_at(ledger, agreed + 1)->version));
	cut_to(ledger, agreed);

	int result = ledger_extend(ledger, log, error);

	if (result)
		return result;
	for (uint64_t counter = ledger->activated_head + 1; counter <= ledger->entries.count;
	     counter++) {
		eversion_t version = entry_at(ledger, counter)->version;

		if (version.epoch < ledger->activation)
			return error_set(
				error, -EPROTO,
				"I3: the activation of epoch %u brings back " EVERSION_FORMAT
				", which that of epoch %u left out",
				epoch, EVERSION_ARG(version), ledger->activation);
		if (version.epoch < epoch)
			ledger->activated_head = counter;
	}
	ledger->activation = epoch;
	ledger->fixed_head = MAX(ledger->fixed_head, ledger->activated_head);
	return 0;
}

int ledger_acknowledge(struct ledger *ledger, request_id_t request, int result, eversion_t *version,
		       struct error *error)
{
	for (uint64_t counter = ledger->entries.count; counter; counter--) {
		const log_entry_t *entry = entry_at(ledger, counter);

		if (entry->request.client != request.client || entry->request.tid != request.tid)
			continue;
		ledger->fixed_head = MAX(ledger->fixed_head, counter);
		*version = entry->version;
		if (entry->result == result)
			return 0;
		return error_set(error, -EPROTO, "I4: tid %" PRIu64 " is answered %d but logged %d",
				 request.tid, result, entry->result);
	}
	return error_set(error, -EPROTO, "I3: tid %" PRIu64 " is answered but is not in the log",
			 request.tid);
}

int ledger_reveal(struct ledger *ledger, bytes_t object, uint64_t counter, struct error *error)
{
	if (!counter || counter > ledger->entries.count ||
	    !bytes_equal(entry_at(ledger, counter)->object, object))
		return error_set(error, -EPROTO,
				 "I3: a read shows version %" PRIu64 ", which is not in the log",
				 counter);
	ledger->fixed_head = MAX(ledger->fixed_head, counter);
	return 0;
}

eversion_t ledger_expect(const struct ledger *ledger, const struct pg_log *log, bytes_t object)
{
	INVARIANT(log->tail.counter <= ledger->entries.count);
	for (uint64_t counter = log->head.counter; counter; counter--) {
		const log_entry_t *entry = counter > log->tail.counter ? pg_log_entry(log, counter)
								       : entry_at(ledger, counter);

		if (entry->kind != ENTRY_RESULT && bytes_equal(entry->object, object))
			return log_entry_outcome(entry);
	}
	return (eversion_t){ 0 };
}

void ledger_free(struct ledger *ledger)
{
	cut_to(ledger, 0);
	free(ledger->entries.items);
}
