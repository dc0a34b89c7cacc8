#include "common/base/buf.h"

#include <malloc.h>
#include <sys/mman.h>

/* A hole of this size in the heap would be broken up before another such buffer came to fill it. */
enum {
	MAPPED_BYTES = 16 << 20
};

static size_t mapped_length(size_t capacity)
{
	return capacity > MAPPED_BYTES ? 2 * (size_t)BLOCK_BYTES + capacity : 0;
}

static void *map(size_t length)
{
	void *memory =
		mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, length, MADV_HUGEPAGE);
	return memory;
}

/* The count and the bytes share one allocation, with `slack` bytes between them to align in. */
static struct buf *allocate(size_t capacity, size_t slack)
{
	if (capacity > UINT32_MAX)
		return NULL;

	size_t mapped = mapped_length(capacity);
	struct buf *buf = mapped ? map(mapped) : malloc(sizeof(*buf) + slack + capacity);

	if (!buf)
		return NULL;
	atomic_init(&buf->refs, 1);
	buf->capacity = (uint32_t)capacity;
	buf->data = (uint8_t *)(buf + 1);
	return buf;
}

struct buf *buf_new(size_t capacity)
{
	return allocate(capacity, 0);
}

/* Not aligned_alloc: glibc splits small chunks off its ends, and then cannot reuse it whole. */
struct buf *buf_new_aligned(size_t capacity)
{
	struct buf *buf = allocate(roundup(capacity, (size_t)BLOCK_BYTES), BLOCK_BYTES);

	if (buf)
		buf->data += -(uintptr_t)buf->data % BLOCK_BYTES;
	return buf;
}

struct buf *buf_ref(struct buf *buf)
{
	if (buf)
		atomic_fetch_add_explicit(&buf->refs, 1, memory_order_relaxed);
	return buf;
}

void buf_unref(struct buf *buf)
{
	if (!buf || atomic_fetch_sub_explicit(&buf->refs, 1, memory_order_acq_rel) != 1)
		return;
	if (mapped_length(buf->capacity))
		munmap(buf, mapped_length(buf->capacity));
	else
		free(buf);
}

/* The heap's end stays where it is, and so keeps the advice to use huge pages. */
void buf_trim_heap(void)
{
	malloc_trim(GIB(2));
}

static struct slice *slices_of(struct chain *chain)
{
	return chain->spilled ? chain->spilled : &chain->first;
}

/* The array's capacity is the next power of two. */
static int make_room(struct chain *chain)
{
	if (!chain->count || (chain->count & (chain->count - 1)))
		return 0;

	struct slice *slices = reallocarray(chain->spilled, 2 * chain->count, sizeof(*slices));

	if (!slices)
		return -ENOMEM;
	if (!chain->spilled)
		slices[0] = chain->first;
	chain->spilled = slices;
	return 0;
}

int chain_append(struct chain *chain, struct slice slice)
{
	struct slice *last = chain->count ? &slices_of(chain)[chain->count - 1] : NULL;

	if (!slice.length)
		return 0;
	if (slice.length > UINT32_MAX - chain->length)
		return -ENOMEM;
	if (last && last->buf == slice.buf && last->data + last->length == slice.data) {
		last->length += slice.length;
	} else {
		if (make_room(chain))
			return -ENOMEM;
		buf_ref(slice.buf);
		slices_of(chain)[chain->count++] = slice;
	}
	chain->length += slice.length;
	return 0;
}

/* The part of `slice` that lies in a range, which is then moved past the slice. */
static struct slice take_overlap(struct slice slice, size_t *offset, size_t *length)
{
	size_t skipped = MIN(*offset, (size_t)slice.length);

	slice.data += skipped;
	slice.length = (uint32_t)MIN(slice.length - skipped, *length);
	*offset -= skipped;
	*length -= slice.length;
	return slice;
}

int chain_append_range(struct chain *chain, const struct chain *from, size_t offset, size_t length)
{
	int err = 0;

	INVARIANT(chain != from && offset + length <= from->length);
	for (const struct slice *slice = chain_slices(from); length && !err; slice++)
		err = chain_append(chain, take_overlap(*slice, &offset, &length));
	return err;
}

int chain_append_copy(struct chain *chain, const void *data, size_t length)
{
	if (!length)
		return 0;

	struct buf *buf = buf_new(length);

	if (!buf)
		return -ENOMEM;
	memcpy(buf->data, data, length);

	int err = chain_append(chain, (struct slice){ buf, buf->data, (uint32_t)length });

	buf_unref(buf);
	return err; /* NOLINT(clang-analyzer-unix.Malloc): the chain holds a reference */
}

int chain_append_zeros(struct chain *chain, size_t length)
{
	static _Alignas(BLOCK_BYTES) uint8_t zeros[1 << 20];
	int err = 0;

	for (size_t step; length && !err; length -= step) {
		step = MIN(length, sizeof(zeros));
		err = chain_append(chain, (struct slice){ NULL, zeros, (uint32_t)step });
	}
	return err;
}

void chain_copy_out(const struct chain *chain, size_t offset, size_t length, void *to)
{
	INVARIANT(offset + length <= chain->length);
	for (const struct slice *slice = chain_slices(chain); length; slice++) {
		struct slice part = take_overlap(*slice, &offset, &length);

		to = mempcpy(to, part.data, part.length);
	}
}

void chain_clear(struct chain *chain)
{
	for (uint32_t i = 0; i < chain->count; i++)
		buf_unref(chain_slices(chain)[i].buf);
	free(chain->spilled);
	*chain = (struct chain){ 0 };
}
