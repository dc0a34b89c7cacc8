/* The PGs of a store, with their counts, logs and records. */
#include "osd/store/internal.h"
#include "osd/store/log_chunks.h"

struct store_pg *pg_find(struct store *store, uint64_t number)
{
	struct store_pg *pg;

	HASH_FIND(hh, store->pgs, &number, sizeof(number), pg);
	return pg;
}

static struct store_pg *add_pg(struct store *store, uint64_t number)
{
	struct store_pg *pg = NEW(struct store_pg);

	pg->number = number;
	HASH_ADD(hh, store->pgs, number, sizeof(pg->number), pg);
	must(pg->hh.tbl);
	return pg;
}

void pgs_destroy(struct store *store)
{
	struct store_pg *pg = store->pgs;

	HASH_CLEAR(hh, store->pgs);
	for (struct store_pg *next; pg; pg = next) {
		next = pg->hh.next;
		free(pg);
	}
}

static struct pg_delta no_changes(const struct store_pg *pg)
{
	return (struct pg_delta){ .pg = pg->number, .usage = pg->usage, .rewound_to = UINT64_MAX };
}

static struct pg_delta *open_delta(struct store *store, struct store_pg *pg)
{
	struct layer *layer = open_layer(store);

	if (pg->delta_layer != layer->number) {
		pg->delta_layer = layer->number;
		pg->delta = layer_alloc(layer, sizeof(*pg->delta));
		*pg->delta = no_changes(pg);
		STAILQ_INSERT_TAIL(&layer->pgs, pg->delta, link);
	}
	return pg->delta;
}

void pg_count(struct store *store, struct store_pg *pg, int64_t objects, int64_t bytes)
{
	pg->usage.objects += objects;
	pg->usage.bytes += bytes;
	open_delta(store, pg)->usage = pg->usage;
}

struct store_pg_usage store_pg_usage(const struct store_pg *pg)
{
	return (struct store_pg_usage){ MAX((int64_t)pg->usage.objects, 0),
					MAX((int64_t)pg->usage.bytes, 0) };
}

struct store_pg *pg_apply(struct store *store, struct store_pg *pg, const journal_record_t *record)
{
	if (!pg)
		pg = add_pg(store, record->pg);

	struct layer *layer = open_layer(store);
	struct pg_delta *delta = open_delta(store, pg);

	switch (record->kind) {
	case RECORD_PG_CREATE:
		delta->created = true;
		break;
	case RECORD_PG_REMOVE:
		delta->removed = true;
		HASH_DELETE(hh, store->pgs, pg);
		free(pg);
		return NULL;
	case RECORD_PG_USAGE:
		index_decode(&store->index, &pg_record_codec, record->value, &pg->usage);
		delta->usage = pg->usage;
		pg->estimate_layer = layer->number;
		break;
	case RECORD_LOG_APPEND:
		layer->memory_bytes -= delta->log.capacity;
		log_delta_append(delta, record->counter, record->value);
		layer->memory_bytes += delta->log.capacity;
		break;
	case RECORD_LOG_TRIM:
		log_delta_trim(delta, record->counter);
		break;
	case RECORD_LOG_REWIND:
		log_delta_rewind(delta, record->counter);
		break;
	default:
		layer_set(layer, &delta->records, record->key,
			  record->kind == RECORD_PUT ? &record->value : NULL);
	}
	return pg;
}

static void submit(struct store *store, struct store_pg *pg, journal_record_t record)
{
	record.pg = pg->number;
	journal_add(store, &record);
	pg_apply(store, pg, &record);
}

struct store_pg *store_pg_create(struct store *store, pg_id_t id)
{
	uint64_t number = (uint64_t)id.pool << 32 | id.seed;

	INVARIANT(!pg_find(store, number));

	struct store_pg *pg = add_pg(store, number);

	submit(store, pg, (journal_record_t){ .kind = RECORD_PG_CREATE });
	return pg;
}

void store_pg_remove(struct store *store, struct store_pg *pg)
{
	INVARIANT(!pg->usage.objects || pg->usage.end);
	submit(store, pg, (journal_record_t){ .kind = RECORD_PG_REMOVE });
}

void pg_set_usage(struct store *store, struct store_pg *pg, pg_record_t usage)
{
	struct builder encoded = { 0 };

	must_succeed(codec_encode(&pg_record_codec, &usage, &encoded));
	submit(store, pg,
	       (journal_record_t){ .kind = RECORD_PG_USAGE, .value = builder_bytes(&encoded) });
	builder_free(&encoded);
}

void store_pg_estimate(struct store *store, struct store_pg *pg, struct key_range range,
		       struct store_pg_usage estimate)
{
	pg_record_t usage = { .objects = estimate.objects, .bytes = estimate.bytes };

	index_key_number(RANGE_START(range), &usage.start);
	index_key_number(RANGE_END(range), &usage.end);
	pg_set_usage(store, pg, usage);
}

void store_log_append(struct store *store, struct store_pg *pg, uint64_t counter, bytes_t entry)
{
	submit(store, pg,
	       (journal_record_t){ .kind = RECORD_LOG_APPEND, .counter = counter, .value = entry });
}

void store_log_trim(struct store *store, struct store_pg *pg, uint64_t counter)
{
	submit(store, pg, (journal_record_t){ .kind = RECORD_LOG_TRIM, .counter = counter });
}

void store_log_rewind(struct store *store, struct store_pg *pg, uint64_t counter)
{
	submit(store, pg, (journal_record_t){ .kind = RECORD_LOG_REWIND, .counter = counter });
}

void store_record_put(struct store *store, struct store_pg *pg, bytes_t key, bytes_t value)
{
	submit(store, pg, (journal_record_t){ .kind = RECORD_PUT, .key = key, .value = value });
}

void store_record_remove(struct store *store, struct store_pg *pg, bytes_t key)
{
	submit(store, pg, (journal_record_t){ .kind = RECORD_REMOVE, .key = key });
}

/* Loading */

struct loader {
	struct store *store;
	const struct store_pg_visitor *visitor;
	int result;
};

static bool load_pg(void *context, bytes_t key, bytes_t value)
{
	struct loader *loader = context;
	uint64_t number;

	loader->result = index_key_number(key, &number)
				 ? index_decode(&loader->store->index, &pg_record_codec, value,
						&add_pg(loader->store, number)->usage)
				 : -EBADMSG;
	return !loader->result;
}

int pgs_load(struct store *store)
{
	struct loader loader = { .store = store };
	int err =
		index_scan(&store->index, index_table(TABLE_PGS), NO_KEY, NO_KEY, load_pg, &loader);

	return err ? err : loader.result;
}

static bool visit_record(void *context, bytes_t key, bytes_t value)
{
	struct loader *loader = context;

	loader->result = loader->visitor->record(loader->visitor->context, key, value);
	return !loader->result;
}

/* All that the index lacks is in the one layer that replay made. */
static int visit_pg(struct loader *loader, struct index *index, pg_id_t id, struct store_pg *pg)
{
	const struct store_pg_visitor *visitor = loader->visitor;
	struct pg_delta delta = pg->delta ? *pg->delta : no_changes(pg);
	struct overlay_merge merge = overlay_merge_start(&delta.records, visit_record, loader);
	int err = visitor->pg(visitor->context, id, pg);

	if (!err && !delta.created)
		err = index_scan(index, index_section(TABLE_RECORDS, delta.pg), NO_KEY, NO_KEY,
				 overlay_merge_feed, &merge);
	if (err)
		return err;
	overlay_merge_finish(&merge);
	if (loader->result)
		return loader->result;
	return log_delta_visit(&delta, index, visitor->entry, visitor->context);
}

int store_load_pgs(struct store *store, const struct store_pg_visitor *visitor, struct error *error)
{
	struct loader loader = { store, visitor, 0 };
	struct index index = { .kv = store->index.kv };
	struct store_pg *pg, *next;
	int err = 0;

	INVARIANT(!store->checkpoint && !store->journal.committed);
	HASH_ITER(hh, store->pgs, pg, next) {
		pg_id_t id = { (uint32_t)(pg->number >> 32), (uint32_t)pg->number };

		err = visit_pg(&loader, &index, id, pg);
		if (err) {
			error_set_errno(error, err, "cannot load PG " PG_FORMAT, PG_ARG(id));
			break;
		}
	}
	index_destroy(&index);
	return err;
}
