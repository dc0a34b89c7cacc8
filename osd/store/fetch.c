#include "osd/store/fetch.h"

#include "common/base/crc32c.h"
#include "common/base/log.h"

enum {
	/* To read so many unwanted blocks costs about as much as another request. */
	MAX_GAP_BLOCKS = 4,
	MAX_IOVS = 128,
};

/* Where a block is on the disk, and where it goes in the buffer. */
struct place {
	uint64_t address;
	uint32_t slot;
};

struct disk_read {
	struct io_request request;
	struct fetch *fetch;
	const struct place *next, *end; /* those that are not settled yet */
	struct iovec *iov;
};

static uint8_t *bytes_at(const struct fetch *fetch, const struct place *place)
{
	return fetch->data.data + (size_t)place->slot * BLOCK_BYTES;
}

static void read_done(struct io_request *request);

static void begin_request(struct disk_read *read)
{
	*read->iov = (struct iovec){ bytes_at(read->fetch, read->next), BLOCK_BYTES };
	read->request = (struct io_request){ .op = IO_READ,
					     .offset = read->next->address * BLOCK_BYTES,
					     .length = BLOCK_BYTES,
					     .iov = read->iov,
					     .iov_count = 1,
					     .done = read_done };
}

static void extend_request(struct disk_read *read, uint8_t *bytes, size_t length)
{
	struct iovec *last = &read->iov[read->request.iov_count - 1];

	if ((uint8_t *)last->iov_base + last->iov_len == bytes)
		last->iov_len += length;
	else
		read->iov[read->request.iov_count++] = (struct iovec){ bytes, length };
	read->request.length += length;
}

/* Settles the blocks that the request covered. */
static void verify(struct disk_read *read)
{
	const struct io_request *request = &read->request;
	struct fetch *fetch = read->fetch;
	uint64_t end = (request->offset + request->length) / BLOCK_BYTES;
	bool damaged = false;

	for (; read->next < read->end && read->next->address < end; read->next++) {
		struct fetched_block *block = &fetch->blocks.items[read->next->slot];

		block->damaged = request->result || crc32c(0, bytes_at(fetch, read->next),
							   BLOCK_BYTES) != block->ref.checksum;
		damaged |= block->damaged;
	}
	if (damaged)
		log_warn("%s at offset %" PRIu64 " of the block file, length %" PRIu64,
			 request->result ? "failed read" : "wrong checksum", request->offset,
			 request->length);
	fetch->damaged |= damaged;
}

/* A request that fails is made again block by block, to find those that are to blame. */
static void read_done(struct io_request *request)
{
	struct disk_read *read = container_of(request, struct disk_read, request);
	struct fetch *fetch = read->fetch;

	if (!request->result || request->length == BLOCK_BYTES)
		verify(read);
	if (read->next < read->end) {
		begin_request(read);
		io_submit(fetch->file, request);
	} else if (!--fetch->reading) {
		fetch->done(fetch);
	}
}

static int compare_places(const void *a, const void *b)
{
	const struct place *first = a, *second = b;

	return first->address != second->address ? (first->address > second->address ? 1 : -1)
						 : (int)first->slot - (int)second->slot;
}

static void sort_places(const struct fetch *fetch, struct place *places)
{
	bool sorted = true;

	for (uint32_t i = 0; i < fetch->blocks.count; i++) {
		places[i] = (struct place){ fetch->blocks.items[i].ref.address, i };
		sorted &= !i || places[i - 1].address < places[i].address;
	}
	if (!sorted)
		qsort(places, fetch->blocks.count, sizeof(*places), compare_places);
}

/* Takes in as many of the places up to `end` as are worth it. */
static void plan_request(struct disk_read *read, const struct place *end)
{
	struct fetch *fetch = read->fetch;

	begin_request(read);
	for (read->end = read->next + 1; read->end < end; read->end++) {
		uint64_t gap = read->end->address - read->end[-1].address - 1;

		if (gap > MAX_GAP_BLOCKS || read->request.iov_count + 2 > MAX_IOVS)
			break;
		if (gap && !fetch->gap)
			fetch->gap = must(buf_new_aligned((size_t)MAX_GAP_BLOCKS * BLOCK_BYTES));
		if (gap)
			extend_request(read, fetch->gap->data, gap * BLOCK_BYTES);
		extend_request(read, bytes_at(fetch, read->end), BLOCK_BYTES);
	}
}

void fetch_start(struct fetch *fetch, struct io_file *file, void (*done)(struct fetch *fetch))
{
	size_t count = fetch->blocks.count;
	struct buf *buf = must(buf_new_aligned(count * BLOCK_BYTES));

	fetch->data = (struct slice){ buf, buf->data, buf->capacity };
	fetch->file = file;
	fetch->done = done;
	fetch->reads = must(malloc(count * (sizeof(struct disk_read) + sizeof(struct place) +
					    2 * sizeof(struct iovec))));

	struct place *places = (struct place *)(fetch->reads + count), *end = places + count;
	struct iovec *iov = (struct iovec *)end;

	sort_places(fetch, places);
	for (const struct place *next = places; next < end;) {
		struct disk_read *read = &fetch->reads[fetch->reading++];

		*read = (struct disk_read){ .fetch = fetch, .next = next, .iov = iov };
		plan_request(read, end);
		next = read->end;
		iov += read->request.iov_count;
		io_submit(file, &read->request);
	}
}

void fetch_destroy(struct fetch *fetch)
{
	free(fetch->blocks.items);
	free(fetch->reads);
	buf_unref(fetch->data.buf);
	buf_unref(fetch->gap);
}
