/* Each piece of a dump is one compound write, and many are in flight. */
#include "client/dump/dump.h"
#include "common/dump/stream.h"

enum {
	WINDOW_WRITES = 64,
	WINDOW_BYTES = 32 << 20
};

struct write {
	rados_completion_t completion;
	char *name;
	size_t bytes;
};

struct restorer {
	rados_ioctx_t io;
	struct stream stream;
	struct arena *arena;
	struct write ring[WINDOW_WRITES];
	size_t begun, ended, bytes;
	struct dump_totals object; /* of the pieces since the latest first one */
	int err;
};

static char *c_string(struct restorer *restorer, bytes_t text)
{
	char *copy = must(arena_alloc(restorer->arena, (size_t)text.length + 1));

	bytes_copy(copy, text);
	return copy;
}

static void note_result(struct restorer *restorer, int result, const char *name)
{
	if (result < 0 && !restorer->err)
		restorer->err = error_set_errno(restorer->stream.error, result,
						"cannot write '%.200s'", name);
}

static void finish_oldest(struct restorer *restorer)
{
	struct write *write = &restorer->ring[restorer->ended++ % WINDOW_WRITES];

	rados_aio_wait_for_complete(write->completion);
	note_result(restorer, rados_aio_get_return_value(write->completion), write->name);
	rados_aio_release(write->completion);
	restorer->bytes -= write->bytes;
	free(write->name);
}

static void drain(struct restorer *restorer)
{
	while (restorer->ended < restorer->begun)
		finish_oldest(restorer);
}

static void add_omap(struct restorer *restorer, rados_write_op_t op, dump_entry_list_t omap)
{
	size_t count = omap.count;
	const char **texts = must(arena_alloc(restorer->arena, 2 * count * sizeof(*texts)));
	size_t *lengths = must(arena_alloc(restorer->arena, 2 * count * sizeof(*lengths)));

	for (size_t i = 0; i < count; i++) {
		texts[i] = (const char *)omap.items[i].key.data;
		lengths[i] = omap.items[i].key.length;
		texts[count + i] = (const char *)omap.items[i].value.data;
		lengths[count + i] = omap.items[i].value.length;
	}
	rados_write_op_omap_set2(op, texts, texts + count, lengths, lengths + count, count);
}

static void add_steps(struct restorer *restorer, rados_write_op_t op, const dump_piece_t *piece)
{
	if (piece->first) {
		rados_write_op_remove(op);
		rados_write_op_set_flags(op, LIBRADOS_OP_FLAG_FAILOK);
	}
	if (piece->gone)
		return;
	rados_write_op_create(op, LIBRADOS_CREATE_IDEMPOTENT, NULL);
	if (piece->first && !piece->last)
		rados_write_op_setxattr(op, UNFINISHED_XATTR, "restore", strlen("restore"));
	if (piece->last && !piece->first)
		rados_write_op_rmxattr(op, UNFINISHED_XATTR);
	if (piece->data.length)
		rados_write_op_write(op, (const char *)piece->data.data, piece->data.length,
				     piece->offset);
	if (piece->omap.count)
		add_omap(restorer, op, piece->omap);
	FOR_EACH(xattr, piece->xattrs)
		rados_write_op_setxattr(op, c_string(restorer, xattr->key),
					(const char *)xattr->value.data, xattr->value.length);
}

static void start_write(struct restorer *restorer, const dump_piece_t *piece)
{
	/* The mark goes only once all else of its object is known to be written. */
	if (piece->last && !piece->first)
		drain(restorer);
	while (restorer->begun - restorer->ended == WINDOW_WRITES || restorer->bytes > WINDOW_BYTES)
		finish_oldest(restorer);
	if (restorer->err)
		return;

	struct write write = { .name = must(strdup(c_string(restorer, piece->name))),
			       .bytes = restorer->stream.frame.length };
	rados_write_op_t op = must(rados_create_write_op());
	time_t mtime = piece->mtime;

	add_steps(restorer, op, piece);
	rados_ioctx_set_namespace(restorer->io, c_string(restorer, piece->nspace));
	rados_ioctx_locator_set_key(restorer->io, c_string(restorer, piece->locator));
	if (rados_aio_create_completion2(NULL, NULL, &write.completion))
		out_of_memory();
	note_result(restorer,
		    rados_aio_write_op_operate(op, restorer->io, write.completion, write.name,
					       &mtime, 0),
		    write.name);
	rados_release_write_op(op);
	if (restorer->err) {
		rados_aio_release(write.completion);
		free(write.name);
		return;
	}
	restorer->ring[restorer->begun++ % WINDOW_WRITES] = write;
	restorer->bytes += write.bytes;
}

/* An object may have more xattrs than an operation has steps. */
static void restore_piece(struct restorer *restorer, dump_piece_t piece)
{
	enum {
		XATTRS_AT_ONCE = 512
	};

	while (piece.xattrs.count > XATTRS_AT_ONCE) {
		dump_piece_t part = piece;

		part.last = false;
		part.xattrs.count = XATTRS_AT_ONCE;
		start_write(restorer, &part);
		piece.first = false;
		piece.data.length = piece.omap.count = 0;
		piece.xattrs.items += XATTRS_AT_ONCE;
		piece.xattrs.count -= XATTRS_AT_ONCE;
	}
	start_write(restorer, &piece);
}

static void count_piece(struct dump_totals *object, const dump_piece_t *piece,
			struct dump_totals *totals)
{
	if (piece->first)
		*object = (struct dump_totals){ 0 };
	if (piece->data.length)
		object->bytes = piece->offset + piece->data.length;
	object->omap_keys += piece->omap.count;
	if (piece->last && !piece->gone) {
		totals->objects++;
		totals->bytes += object->bytes;
		totals->omap_keys += object->omap_keys;
	}
}

int restore_pool(rados_ioctx_t io, const char *path, struct dump_totals *totals,
		 struct error *error)
{
	FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");

	if (!file)
		return error_set_errno(error, -errno, "cannot read '%s'", path);

	struct restorer restorer = { .io = io,
				     .stream = { .file = file, .error = error },
				     .arena = must(arena_new()) };
	int read = stream_read_start(&restorer.stream);
	dump_piece_t piece;

	while (!read && !restorer.err &&
	       !(read = stream_read(&restorer.stream, restorer.arena, &piece))) {
		restore_piece(&restorer, piece);
		count_piece(&restorer.object, &piece, totals);
	}
	drain(&restorer);
	builder_free(&restorer.stream.frame);
	arena_free(restorer.arena);
	if (file != stdin)
		fclose(file);
	return restorer.err ? restorer.err : MIN(read, 0);
}
