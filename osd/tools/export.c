/* --export: one pool's objects as a dump. An object that cannot be read whole is left out. */
#include "common/dump/stream.h"
#include "osd/ops/steps.h"
#include "osd/store/scratch.h"
#include "osd/tools/tools.h"

enum {
	PAGE_ENTRIES = 1024
};

struct exporter {
	struct inspection inspection;
	struct loop *loop;
	struct stream stream;
	struct dump_totals totals;
	uint64_t clones;
	uint8_t *data;
};

/* One pass over an object, a piece at a time. */
struct pass {
	struct store_object *object;
	dump_piece_t piece;
	uint32_t offset;
	struct store_query omap;
	struct builder omap_cursor;
	uint64_t pieces, omap_keys;
};

static void on_loaded(UNUSED struct store_waiter *waiter)
{
}

static void on_answered(struct store_query *query)
{
	query->done = NULL;
}

static int ask(struct exporter *exporter, struct store_object *object, struct store_query *query)
{
	query->done = on_answered;
	if (!store_query(exporter->inspection.service.store, object, query))
		while (query->done)
			loop_turn(exporter->loop, NULL);
	return query->result;
}

static void move_past(struct builder *cursor, bytes_t key)
{
	cursor->length = 0;
	scratch_append(cursor, key);
	scratch_append(cursor, bytes_of("", 1));
}

/* The end of the object is always written, so that it keeps its size. */
static int read_data(struct exporter *exporter, struct pass *pass)
{
	struct store_object *object = pass->object;

	pass->piece.data = (bytes_t){ 0 };
	if (pass->offset == object->size)
		return 0;

	uint32_t start = store_skip_hole(exporter->inspection.service.store, object, pass->offset);
	struct store_query query = { .kind = STORE_READ,
				     .offset = MIN(start, object->size - 1),
				     .length = PIECE_BYTES };
	int err = ask(exporter, object, &query);

	chain_copy_out(&query.data, 0, query.data.length, exporter->data);
	pass->piece.offset = query.offset;
	pass->piece.data = bytes_of(exporter->data, query.data.length);
	pass->offset = query.offset + query.data.length;
	store_query_clear(&query);
	return err;
}

static int read_omap(struct exporter *exporter, struct pass *pass)
{
	pass->piece.omap.count = 0;
	if (pass->pieces && !pass->omap.more)
		return 0;
	if (pass->omap.pairs.count)
		move_past(&pass->omap_cursor,
			  pass->omap.pairs.items[pass->omap.pairs.count - 1].key);
	store_query_clear(&pass->omap);
	pass->omap = (struct store_query){ .kind = STORE_OMAP_SCAN,
					   .start = builder_bytes(&pass->omap_cursor),
					   .max_entries = PAGE_ENTRIES,
					   .max_bytes = PIECE_BYTES };

	int err = ask(exporter, pass->object, &pass->omap);

	FOR_EACH(pair, pass->omap.pairs)
		APPEND(pass->piece.omap, (dump_entry_t){ pair->key, pair->value });
	pass->omap_keys += pass->omap.pairs.count;
	return err;
}

static int read_piece(struct exporter *exporter, struct pass *pass)
{
	dump_piece_t *piece = &pass->piece;
	int err = read_data(exporter, pass);

	if (!err)
		err = read_omap(exporter, pass);
	piece->first = !pass->pieces++;
	piece->last = pass->offset == pass->object->size && !pass->omap.more;
	FOR_EACH(xattr, pass->object->xattrs)
		if (piece->last && !xattr_is_hidden(xattr->key))
			APPEND(piece->xattrs, (dump_entry_t){ xattr->key, xattr->value });
	return err;
}

static void pass_free(struct pass *pass)
{
	store_query_clear(&pass->omap);
	builder_free(&pass->omap_cursor);
	free(pass->piece.omap.items);
	free(pass->piece.xattrs.items);
}

static bool is_readable(struct exporter *exporter, struct store_object *object)
{
	struct pass pass = { .object = object };
	int err = object->error;

	while (!err && !pass.piece.last)
		err = read_piece(exporter, &pass);
	pass_free(&pass);
	return !err;
}

static int write_object(struct exporter *exporter, struct store_object *object,
			const struct object_name *name)
{
	struct pass pass = { .object = object,
			     .piece = { .nspace = name->nspace,
					.locator = name->locator,
					.name = name->name,
					.mtime = (int64_t)(object->mtime_ns / SECONDS(1)) } };
	int err = 0;

	while (!err && !pass.piece.last) {
		err = read_piece(exporter, &pass);
		if (err)
			error_set_errno(exporter->stream.error, err,
					"%s cannot be read a second time",
					object_key_show(object->key).text);
		else
			err = stream_write(&exporter->stream, &pass.piece);
	}
	exporter->totals.objects++;
	exporter->totals.bytes += object->size;
	exporter->totals.omap_keys += pass.omap_keys;
	pass_free(&pass);
	return err;
}

static void leave_out(struct exporter *exporter, bytes_t key, const char *why)
{
	char text[2 * sizeof(struct shown_key)];

	snprintf(text, sizeof(text), "%s %s, and is left out", object_key_show(key).text, why);
	inspection_note(&exporter->inspection, text);
}

/* It is read twice, because restoring a part of it would replace a good object. */
static int export_object(struct exporter *exporter, bytes_t key)
{
	struct store *store = exporter->inspection.service.store;
	struct store_waiter loaded = { .done = on_loaded };
	struct object_name name;
	int err = 0;

	if (object_key_parse(key, &name)) {
		leave_out(exporter, key, "is malformed");
		return 0;
	}
	if (name.snap != SNAP_HEAD) {
		exporter->clones++;
		return 0;
	}

	struct store_object *object = store_hold(store, key, &loaded);

	while (!object->loaded)
		loop_turn(exporter->loop, NULL);
	if (!is_readable(exporter, object))
		leave_out(exporter, key, "cannot be read");
	else if (!object->version.counter)
		leave_out(exporter, key, "was being recovered");
	else
		err = write_object(exporter, object, &name);
	store_release(store, object);
	return err;
}

static int export_pool(struct exporter *exporter, uint32_t pool)
{
	struct key_range range = pg_key_range((pg_id_t){ pool, 0 }, 1);
	struct builder cursor = { 0 };
	int err = 0;

	scratch_append(&cursor, RANGE_START(range));
	for (bool more = true; more && !err;) {
		struct store_query page = { .kind = STORE_LIST,
					    .start = builder_bytes(&cursor),
					    .end = RANGE_END(range),
					    .max_entries = PAGE_ENTRIES };

		if (ask(exporter, NULL, &page))
			inspection_note(
				&exporter->inspection,
				"the index cannot be listed any further, so objects are left out");
		FOR_EACH(listed, page.objects)
			err = err ? err : export_object(exporter, listed->key);
		more = page.more && page.objects.count;
		if (more)
			move_past(&cursor, page.objects.items[page.objects.count - 1].key);
		store_query_clear(&page);
	}
	builder_free(&cursor);
	return err;
}

/* Returns how many PGs of the pool the store has. */
static uint32_t note_unfinished_pgs(struct inspection *inspection, uint32_t pool)
{
	uint32_t count = 0;
	struct error note;

	PG_FOREACH(pg, &inspection->service)
	{
		const struct pg_copy *copy = &pg->peering.copy;

		if (pg->peering.id.pool != pool)
			continue;
		count++;
		if (!copy->missing.count && copy->complete)
			continue;
		error_set(&note, 0,
			  "pg " PG_FORMAT
			  " was being recovered, so objects of it are old or absent",
			  PG_ARG(pg->peering.id));
		inspection_note(inspection, note.text);
	}
	return count;
}

static int write_dump(struct exporter *exporter, uint32_t pool, const char *path,
		      struct error *error)
{
	inspection_load_pgs(&exporter->inspection);
	if (!note_unfinished_pgs(&exporter->inspection, pool) && !exporter->inspection.findings)
		return error_set(error, -ENOENT,
				 "the store has no PG of pool %" PRIu32 "; --fsck lists its pools",
				 pool);

	int err = stream_create(&exporter->stream, path, error);

	if (err)
		return err;
	exporter->data = must(malloc(PIECE_BYTES));
	err = stream_finish(&exporter->stream, export_pool(exporter, pool));
	free(exporter->data);
	return err;
}

int tool_export(const struct daemon_setup *setup, struct loop *loop, char *const *operands,
		struct error *error)
{
	struct exporter exporter = { .inspection.report = stderr, .loop = loop };
	size_t digits = strspn(operands[0], "0123456789");

	if (!digits || digits > 9 || operands[0][digits])
		return error_set(error, -EINVAL,
				 "an OSD knows a pool only by its number, which `tenure pool ls` "
				 "and --fsck show");

	int err = inspection_open(&exporter.inspection, setup, error);

	if (err)
		return err;
	err = write_dump(&exporter, strtoul(operands[0], NULL, 10), operands[1], error);
	inspection_close(&exporter.inspection);
	if (err)
		return err;
	dump_print_totals("exported", &exporter.totals);
	if (exporter.clones)
		fprintf(stderr, "a dump has no snapshots, so %" PRIu64 " clones are left out\n",
			exporter.clones);
	return exporter.inspection.findings
		       ? error_set(error, -EIO,
				   "the dump can be restored, but lacks what is named above")
		       : 0;
}
