#include "client/dump/dump.h"

#include "common/dump/stream.h"

enum {
	OMAP_PAGE_ENTRIES = 1024,
	MAX_ATTEMPTS = 20
};

struct dumper {
	rados_ioctx_t io;
	struct stream stream;
	char *data;
};

/* One attempt to read an object. */
struct reading {
	const char *name;
	dump_piece_t piece;
	uint64_t version, size, offset, omap_keys;
	dump_entry_list_t xattrs;
	struct arena *arena;
	struct builder last_key; /* and a NUL */
	unsigned char more_omap;
	bool emitted;
};

/* Ceph's iterator of xattrs frees each value at the next call. */
static bytes_t keep(struct reading *reading, bytes_t bytes)
{
	return bytes_copy(must(arena_alloc(reading->arena, (size_t)bytes.length + 1)), bytes);
}

static void keep_xattrs(struct reading *reading, rados_xattrs_iter_t xattrs)
{
	const char *name, *value;
	size_t length;

	while (rados_getxattrs_next(xattrs, &name, &value, &length) == 0 && name)
		APPEND(reading->xattrs, (dump_entry_t){ keep(reading, bytes_of_string(name)),
							keep(reading, bytes_of(value, length)) });
}

/* Pages start after a key, so none has the empty one. */
static void keep_empty_key(struct reading *reading, rados_omap_iter_t found)
{
	char *key, *value;
	size_t length;

	if (rados_omap_get_next(found, &key, &value, &length) != 0 || !key)
		return;
	APPEND(reading->piece.omap,
	       (dump_entry_t){ .value = keep(reading, bytes_of(value, length)) });
	reading->omap_keys++;
}

/* Writes the piece, and empties it. */
static int emit(struct dumper *dumper, struct reading *reading, bool last)
{
	dump_piece_t *piece = &reading->piece;

	piece->first = !reading->emitted;
	piece->last = last;
	piece->xattrs = last ? reading->xattrs : (dump_entry_list_t){ 0 };
	reading->emitted = true;

	int err = stream_write(&dumper->stream, piece);

	piece->data.length = piece->omap.count = 0;
	return err;
}

/* The C API takes the key to go on from as a C string, so one with a NUL makes a page overlap. */
static int take_omap(struct dumper *dumper, struct reading *reading, rados_omap_iter_t page)
{
	bytes_t before = bytes_of(reading->last_key.data, reading->last_key.length - 1),
		newest = { 0 };
	uint64_t known = reading->omap_keys;
	size_t key_length, length, bytes = 0;
	char *key, *value;
	int err = 0;

	while (!err && rados_omap_get_next2(page, &key, &value, &key_length, &length) == 0 && key) {
		if (reading->last_key.length &&
		    bytes_compare(bytes_of(key, key_length), before) <= 0)
			continue;
		if (bytes >= PIECE_BYTES) {
			err = emit(dumper, reading, false);
			bytes = 0;
		}
		newest = bytes_of(key, key_length);
		APPEND(reading->piece.omap, (dump_entry_t){ newest, bytes_of(value, length) });
		bytes += key_length + length;
		reading->omap_keys++;
	}
	if (!err && reading->more_omap && reading->omap_keys == known)
		return error_set(dumper->stream.error, -EOPNOTSUPP,
				 "cannot page through the omap of '%s': over a page of its keys "
				 "are the same up to a NUL",
				 reading->name);
	reading->last_key.length = 0;
	builder_append(&reading->last_key, newest.data, newest.length);
	builder_append(&reading->last_key, "", 1);
	if (reading->last_key.failed)
		out_of_memory();
	return err;
}

/* Zeros before the end need not be kept: the write that follows them leaves a hole. */
static void take_data(struct dumper *dumper, struct reading *reading, size_t length)
{
	bool hole = length && reading->offset + length < reading->size && !dumper->data[0] &&
		    memcmp(dumper->data, dumper->data + 1, length - 1) == 0;

	reading->piece.offset = reading->offset;
	reading->piece.data = bytes_of(dumper->data, hole ? 0 : length);
	reading->offset += length;
}

static bool is_complete(const struct reading *reading)
{
	return reading->offset >= reading->size && !reading->more_omap;
}

/* One request, for the next of the data and of the omap. -EAGAIN if the object has changed. */
static int read_on(struct dumper *dumper, struct reading *reading)
{
	rados_read_op_t op = must(rados_create_read_op());
	bool first = !reading->emitted;
	rados_omap_iter_t page = NULL, empty_key = NULL;
	rados_xattrs_iter_t xattrs = NULL;
	size_t length = 0;
	time_t mtime = 0;

	if (first) {
		rados_read_op_stat(op, &reading->size, &mtime, NULL);
		rados_read_op_getxattrs(op, &xattrs, NULL);
		rados_read_op_omap_get_vals_by_keys(op, (const char *[]){ "" }, 1, &empty_key,
						    NULL);
	} else {
		rados_read_op_assert_version(op, reading->version);
	}
	if (first || reading->offset < reading->size)
		rados_read_op_read(op, reading->offset, PIECE_BYTES, dumper->data, &length, NULL);
	if (first || reading->more_omap)
		rados_read_op_omap_get_vals2(op, first ? "" : (char *)reading->last_key.data, "",
					     OMAP_PAGE_ENTRIES, &page, &reading->more_omap, NULL);

	int err = rados_read_op_operate(op, dumper->io, reading->name, 0);

	if (err >= 0 && first) {
		reading->version = rados_get_last_version(dumper->io);
		reading->piece.mtime = mtime;
		keep_xattrs(reading, xattrs);
		keep_empty_key(reading, empty_key);
	}
	if (err >= 0) {
		take_data(dumper, reading, length);
		err = page ? take_omap(dumper, reading, page) : 0;
	} else if (!first && (err == -ERANGE || err == -EOVERFLOW || err == -ENOENT)) {
		err = -EAGAIN;
	} else {
		error_set_errno(dumper->stream.error, err, "cannot read '%s'", reading->name);
	}
	if (!err)
		err = emit(dumper, reading, is_complete(reading));
	if (page)
		rados_omap_get_end(page);
	if (first) {
		rados_omap_get_end(empty_key);
		rados_getxattrs_end(xattrs);
	}
	rados_release_read_op(op);
	return err;
}

static int read_object(struct dumper *dumper, const char *name, const dump_piece_t *names,
		       struct dump_totals *totals)
{
	struct reading reading = { .name = name, .piece = *names, .arena = must(arena_new()) };
	int err;

	do
		err = read_on(dumper, &reading);
	while (!err && !is_complete(&reading));
	if (!err) {
		totals->objects++;
		totals->bytes += reading.size;
		totals->omap_keys += reading.omap_keys;
	}
	arena_free(reading.arena);
	builder_free(&reading.last_key);
	free(reading.xattrs.items);
	free(reading.piece.omap.items);
	return err;
}

static int dump_object(struct dumper *dumper, const char *nspace, const char *locator,
		       const char *name, struct dump_totals *totals)
{
	dump_piece_t names = { .nspace = bytes_of_string(nspace),
			       .locator = bytes_of_string(locator),
			       .name = bytes_of_string(name) };
	int err = -EAGAIN, attempts = 0;

	rados_ioctx_set_namespace(dumper->io, nspace);
	rados_ioctx_locator_set_key(dumper->io, locator);
	for (; err == -EAGAIN && attempts < MAX_ATTEMPTS; attempts++)
		err = read_object(dumper, name, &names, totals);
	if (err == -EAGAIN)
		return error_set(dumper->stream.error, err,
				 "'%s' changed each of the %d times that it was read", name,
				 attempts);
	if (err != -ENOENT)
		return err;
	names.first = names.last = names.gone = true;
	return attempts > 1 ? stream_write(&dumper->stream, &names) : 0;
}

/* Ceph's C++ API can put a NUL in a name, and the C API would then read another object. */
static int dump_next(struct dumper *dumper, rados_list_ctx_t list, int *listed,
		     struct dump_totals *totals)
{
	const char *name, *locator, *nspace;
	size_t name_length, locator_length, nspace_length;

	*listed = rados_nobjects_list_next2(list, &name, &locator, &nspace, &name_length,
					    &locator_length, &nspace_length);
	if (*listed)
		return 0;
	if (strlen(name) != name_length || strlen(nspace) != nspace_length ||
	    (locator && strlen(locator) != locator_length))
		return error_set(dumper->stream.error, -EINVAL,
				 "the object that begins with '%.200s' has a NUL in its name, "
				 "namespace or locator",
				 name);
	return dump_object(dumper, nspace, locator, name, totals);
}

static int dump_objects(struct dumper *dumper, struct dump_totals *totals)
{
	rados_list_ctx_t list;
	char pool[1024];
	int err = 0;

	rados_ioctx_set_namespace(dumper->io, LIBRADOS_ALL_NSPACES);

	int listed = rados_nobjects_list_open(dumper->io, &list);

	if (!listed) {
		while (!err && !listed)
			err = dump_next(dumper, list, &listed, totals);
		rados_nobjects_list_close(list);
	}
	/* The end of a listing looks the same as a pool that has gone. */
	if (listed == -ENOENT)
		listed = rados_pool_reverse_lookup(rados_ioctx_get_cluster(dumper->io),
						   rados_ioctx_get_id(dumper->io), pool,
						   sizeof(pool));
	return listed < 0 ? error_set_errno(dumper->stream.error, listed, "cannot list the pool")
			  : err;
}

int dump_pool(rados_ioctx_t io, const char *path, struct dump_totals *totals, struct error *error)
{
	struct dumper dumper = { .io = io };
	int err = stream_create(&dumper.stream, path, error);

	if (err)
		return err;
	dumper.data = must(malloc(PIECE_BYTES));
	err = dump_objects(&dumper, totals);
	free(dumper.data);
	return stream_finish(&dumper.stream, err);
}
