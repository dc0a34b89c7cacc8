#include "osd/store/superblock.h"

#include "common/base/crc32c.h"
#include "common/base/error.h"
#include "osd/store/scratch.h"

#define MAGIC "TenureOSDstore\n"
#define MIN_JOURNAL_BYTES KIB(64)

/* Every format version keeps this frame, so that an older program can tell a newer store. */
struct stored_superblock {
	char magic[16];
	uint32_t version, length;
	uint8_t encoded[BLOCK_BYTES - 28];
	uint32_t checksum;
};
_Static_assert(sizeof(struct stored_superblock) == BLOCK_BYTES, "a superblock is one block");

int disk_transfer(struct io_file *file, enum io_disk_op op, uint64_t offset, void *data,
		  size_t length)
{
	struct iovec iov = { data, length };
	struct io_request request = {
		.op = op, .offset = offset, .length = length, .iov = &iov, .iov_count = 1
	};

	return io_perform(file, &request);
}

int disk_flush(struct io_file *file)
{
	return io_perform(file, &(struct io_request){ .op = IO_FLUSH });
}

static bool has_valid_layout(const superblock_t *superblock)
{
	return superblock->journal_bytes >= MIN_JOURNAL_BYTES &&
	       superblock->journal_bytes <= superblock->size_bytes / 2 &&
	       (superblock->journal_bytes | superblock->size_bytes) % BLOCK_BYTES == 0;
}

int superblock_plan(const struct store_config *config, superblock_t *superblock,
		    struct error *error)
{
	uint64_t size = config->size_bytes, journal = config->journal_bytes;

	if (!journal)
		journal = MIN(MAX(size / 64, MIN(size / 8, MIB(16))), MIB(256));
	*superblock = (superblock_t){ .fsid = config->fsid,
				      .osd = config->osd,
				      .size_bytes = size - size % BLOCK_BYTES,
				      .journal_bytes = journal - journal % BLOCK_BYTES };
	io_random(config->io, &superblock->id, sizeof(superblock->id));
	io_random(config->io, &superblock->salt, sizeof(superblock->salt));
	if (has_valid_layout(superblock))
		return 0;
	return error_set(error, -EINVAL,
			 "a journal of %" PRIu64 " bytes does not suit a store of %" PRIu64
			 ": it must be from 64K up to half of the store",
			 journal, size);
}

static uint32_t checksum_of(const struct stored_superblock *stored)
{
	return crc32c(0, stored, offsetof(struct stored_superblock, checksum));
}

static void encode(const superblock_t *superblock, struct stored_superblock *stored)
{
	struct builder encoded = { 0 };

	must_succeed(codec_encode(&superblock_codec, superblock, &encoded));
	*stored = (struct stored_superblock){ .magic = MAGIC,
					      .version = STORE_FORMAT_VERSION,
					      .length = (uint32_t)encoded.length };
	bytes_copy(stored->encoded, builder_bytes(&encoded));
	stored->checksum = checksum_of(stored);
	builder_free(&encoded);
}

int superblock_write(struct io_file *file, const superblock_t *superblock)
{
	uint64_t ring = superblock->journal_bytes, step = MIN(ring, MIB(4));
	struct buf *buf = must(buf_new_aligned(step));
	int err = 0;

	/* Written once now, so that no commit makes the file system allocate. */
	memset(buf->data, 0, step);
	for (uint64_t at = 0; at < ring && !err; at += step)
		err = disk_transfer(file, IO_WRITE, JOURNAL_OFFSET + at, buf->data,
				    MIN(step, ring - at));
	if (!err)
		err = disk_flush(file);
	for (int i = 0; i < SUPERBLOCKS; i++)
		encode(superblock, (struct stored_superblock *)buf->data + i);
	if (!err)
		err = disk_transfer(file, IO_WRITE_DURABLE, 0, buf->data, JOURNAL_OFFSET);
	buf_unref(buf);
	return err;
}

/* From the least telling to the most: the better of the two copies decides. */
enum verdict {
	BLANK,
	FOREIGN,
	DAMAGED,
	VALID,
	NEWER,
};

static enum verdict judge(const struct stored_superblock *stored, superblock_t *superblock)
{
	static const struct stored_superblock blank;

	if (memcmp(stored, &blank, sizeof(blank)) == 0)
		return BLANK;
	if (memcmp(stored->magic, MAGIC, sizeof(stored->magic)) != 0)
		return FOREIGN;
	if (stored->checksum != checksum_of(stored) || stored->length > sizeof(stored->encoded))
		return DAMAGED;
	if (stored->version > STORE_FORMAT_VERSION)
		return NEWER;

	struct arena *arena = must(arena_new());
	int err = codec_decode(&superblock_codec, bytes_of(stored->encoded, stored->length), arena,
			       superblock);

	arena_free(arena);
	return !err && has_valid_layout(superblock) ? VALID : DAMAGED;
}

static enum verdict read_copy(struct io_file *file, uint64_t copy, superblock_t *superblock)
{
	struct buf *buf = must(buf_new_aligned(BLOCK_BYTES));
	enum verdict verdict =
		disk_transfer(file, IO_READ, copy * BLOCK_BYTES, buf->data, BLOCK_BYTES)
			? DAMAGED
			: judge((void *)buf->data, superblock);

	buf_unref(buf);
	return verdict;
}

int superblock_bad_copy(struct io_file *file)
{
	for (int copy = 0; copy < SUPERBLOCKS; copy++)
		if (read_copy(file, copy, &(superblock_t){ 0 }) != VALID)
			return copy;
	return -1;
}

int superblock_rewrite(struct io_file *file, const superblock_t *superblock, uint64_t copy)
{
	struct buf *buf = must(buf_new_aligned(BLOCK_BYTES));

	encode(superblock, (struct stored_superblock *)buf->data);

	int err = disk_transfer(file, IO_WRITE_DURABLE, copy * BLOCK_BYTES, buf->data, BLOCK_BYTES);

	buf_unref(buf);
	return err;
}

static enum verdict read_best(struct io_file *file, superblock_t *superblock)
{
	enum verdict best = BLANK;

	if (file->size < JOURNAL_OFFSET)
		return file->size ? FOREIGN : BLANK;
	for (int i = 0; i < SUPERBLOCKS; i++) {
		superblock_t copy = { 0 };
		enum verdict verdict = read_copy(file, i, &copy);

		if (verdict > best) {
			best = verdict;
			*superblock = copy;
		}
	}
	return best;
}

static int check_identity(const struct io_file *file, const struct store_config *config,
			  const superblock_t *superblock, struct error *error)
{
	char found[GUID_TEXT_SIZE], wanted[GUID_TEXT_SIZE];

	if (memcmp(&superblock->fsid, &config->fsid, sizeof(guid_t)) != 0)
		return error_set(error, -EXDEV, "the store in %s belongs to cluster %s, not to %s",
				 config->path, guid_format(&superblock->fsid, found),
				 guid_format(&config->fsid, wanted));
	if (superblock->osd != config->osd)
		return error_set(error, -EXDEV, "the store in %s belongs to osd.%d, not to osd.%d",
				 config->path, superblock->osd, config->osd);
	if (file->size < superblock->size_bytes)
		return error_set(error, -EIO,
				 "%s/block is damaged: it has %" PRIu64 " of its %" PRIu64 " bytes",
				 config->path, file->size, superblock->size_bytes);
	return 0;
}

int superblock_read(struct io_file *file, const struct store_config *config,
		    superblock_t *superblock, struct error *error)
{
	switch (read_best(file, superblock)) {
	case BLANK:
		return error_set(error, -EINVAL,
				 "%s/block has no superblock: if its creation was interrupted, "
				 "empty the folder and create the store again",
				 config->path);
	case FOREIGN:
		return error_set(error, -EINVAL, "%s/block is not a Tenure store", config->path);
	case DAMAGED:
		return error_set(error, -EIO,
				 "%s/block has no valid superblock: it is damaged, or its creation "
				 "was interrupted",
				 config->path);
	case NEWER:
		return error_set(error, -ENOTSUP,
				 "the store in %s has a newer format than version %d, which this "
				 "program reads",
				 config->path, STORE_FORMAT_VERSION);
	case VALID:
		break;
	}
	return check_identity(file, config, superblock, error);
}
