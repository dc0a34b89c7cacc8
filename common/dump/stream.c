#include "common/dump/stream.h"

#include <endian.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/base/crc32c.h"
#include "common/base/file.h"

#define TITLE "tenure pool dump "
#define FIRST_LINE TITLE "1\n"

static int put(struct stream *stream, const void *data, size_t length)
{
	if (length && fwrite(data, length, 1, stream->file) != 1)
		return error_set_errno(stream->error, -errno, "cannot write the dump");
	return 0;
}

static int put_checked(struct stream *stream, const void *data, size_t length)
{
	uint32_t checksum = htole32(stream->checksum = crc32c(stream->checksum, data, length));
	int err = put(stream, data, length);

	return err ? err : put(stream, &checksum, sizeof(checksum));
}

int stream_create(struct stream *stream, const char *path, struct error *error)
{
	*stream = (struct stream){ .file = stdout, .error = error };
	if (strcmp(path, "-") != 0) {
		int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

		if (fd < 0)
			return error_set_errno(error, -errno, "cannot create '%s'", path);
		stream->file = must(fdopen(fd, "w"));
		stream->path = path;
	} else if (isatty(STDOUT_FILENO)) {
		return error_set(error, -EINVAL,
				 "a dump is not for a terminal; name a file, or use a pipe");
	}

	int err = put(stream, FIRST_LINE, strlen(FIRST_LINE));

	return err ? stream_finish(stream, err) : 0;
}

int stream_write(struct stream *stream, const dump_piece_t *piece)
{
	stream->frame.length = 0;
	if (codec_encode(&dump_piece_codec, piece, &stream->frame))
		out_of_memory();
	if (stream->frame.length > MAX_FRAME_BYTES)
		return error_set(stream->error, -EFBIG,
				 "the xattrs or an omap value of '%.*s' are too large",
				 BYTES_ARG(piece->name));

	uint32_t length = htole32((uint32_t)stream->frame.length);
	int err = put_checked(stream, &length, sizeof(length));

	return err ? err : put_checked(stream, stream->frame.data, stream->frame.length);
}

int stream_finish(struct stream *stream, int err)
{
	builder_free(&stream->frame);
	if (!err)
		err = put_checked(stream, &(uint32_t){ 0 }, sizeof(uint32_t));
	if (!err && fflush(stream->file))
		err = error_set_errno(stream->error, -errno, "cannot write the dump");
	if (!stream->path)
		return err;
	if (!err && (err = fsync(fileno(stream->file)) ? -errno : file_sync_name(stream->path)))
		error_set_errno(stream->error, err, "cannot write '%s'", stream->path);
	fclose(stream->file);
	if (err)
		unlink(stream->path);
	return err;
}

static int get(struct stream *stream, void *data, size_t length)
{
	size_t got = fread(data, 1, length, stream->file);

	stream->offset += got;
	if (ferror(stream->file))
		return error_set_errno(stream->error, -errno, "cannot read the dump");
	return got == length ? 0
			     : error_set(stream->error, -EBADMSG,
					 "the dump is cut short at byte %" PRIu64, stream->offset);
}

static int damaged(struct stream *stream)
{
	return error_set(stream->error, -EBADMSG,
			 "the dump is damaged shortly before byte %" PRIu64, stream->offset);
}

static int get_checked(struct stream *stream, void *data, size_t length)
{
	uint32_t checksum = 0;
	int err = get(stream, data, length);

	if (err || (err = get(stream, &checksum, sizeof(checksum))))
		return err;
	stream->checksum = crc32c(stream->checksum, data, length);
	return le32toh(checksum) == stream->checksum ? 0 : damaged(stream);
}

int stream_read_start(struct stream *stream)
{
	char line[sizeof(FIRST_LINE)] = "";
	int err = get(stream, line, strlen(FIRST_LINE));

	if (ferror(stream->file) || strcmp(line, FIRST_LINE) == 0)
		return err;
	if (strncmp(line, TITLE, strlen(TITLE)) == 0)
		return error_set(stream->error, -EBADMSG, "the dump is of another version than 1");
	return error_set(stream->error, -EBADMSG, "this is not a dump of `tenure pool dump`");
}

int stream_read(struct stream *stream, struct arena *arena, dump_piece_t *piece)
{
	uint32_t length = 0;
	int err = get_checked(stream, &length, sizeof(length));

	length = le32toh(length);
	if (err || length > MAX_FRAME_BYTES)
		return err ? err : damaged(stream);
	if (!length)
		return fgetc(stream->file) == EOF
			       ? 1
			       : error_set(stream->error, -EBADMSG,
					   "something follows the dump's end at byte %" PRIu64,
					   stream->offset);
	stream->frame.length = 0;
	err = get_checked(stream, must(builder_extend(&stream->frame, length)), length);
	arena_clear(arena);
	if (!err && codec_decode(&dump_piece_codec, builder_bytes(&stream->frame), arena, piece))
		err = damaged(stream);
	return err;
}

void dump_print_totals(const char *verb, const struct dump_totals *totals)
{
	fprintf(stderr,
		"%s %" PRIu64 " objects with %" PRIu64 " bytes of data and %" PRIu64 " omap keys\n",
		verb, totals->objects, totals->bytes, totals->omap_keys);
}
