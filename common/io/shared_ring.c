#include "common/io/shared_ring.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

enum {
	/* The other end starts on one step while this one copies the next. */
	STEP_BYTES = 32 << 10,
	SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL
};

ssize_t ring_available(const struct ring_end *end)
{
	uint64_t other = atomic_load(&end->ring->ends[!end->role].position);
	uint64_t filled = end->role == RING_WRITER ? end->position - other : other - end->position;

	if (filled > RING_BYTES)
		return -EPROTO;
	return (ssize_t)(end->role == RING_WRITER ? RING_BYTES - filled : filled);
}

ssize_t ring_move(struct ring_end *end, void *data, size_t length)
{
	ssize_t available = ring_available(end);
	size_t offset = end->position % RING_BYTES;

	if (available <= 0)
		return available;
	length = MIN(MIN(length, (size_t)available), MIN(STEP_BYTES, RING_BYTES - offset));
	if (end->role == RING_WRITER)
		memcpy(end->ring->bytes + offset, data, length);
	else
		memcpy(data, end->ring->bytes + offset, length);
	end->position += length;
	atomic_store(&end->ring->ends[end->role].position, end->position);
	return (ssize_t)length;
}

/* These and the positions are sequentially consistent, so one end or the other sees the change. */
void ring_sleep(const struct ring_end *end)
{
	atomic_store(&end->ring->ends[end->role].sleeps, 1);
}

bool ring_take_sleeper(const struct ring_end *end)
{
	atomic_uint *sleeps = &end->ring->ends[!end->role].sleeps;

	return atomic_load(sleeps) && atomic_exchange(sleeps, 0);
}

int ring_pair_create(void)
{
	int fd = memfd_create("tenure-channel", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return -errno;
	if (!ftruncate(fd, sizeof(struct ring_pair)) && !fcntl(fd, F_ADD_SEALS, SEALS))
		return fd;

	int err = -errno;

	close(fd);
	return err;
}

int ring_pair_map(int fd, struct ring_pair **pair)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs file_system;
	struct stat file;

	/* Huge pages can be sealed too, but a hole in them may find no page to fill it. */
	if (seals < 0 || (seals & SEALS) != SEALS || fstat(fd, &file) ||
	    file.st_size != sizeof(**pair) || fstatfs(fd, &file_system) ||
	    file_system.f_type != TMPFS_MAGIC)
		return -EPROTO;

	void *memory = mmap(NULL, sizeof(**pair), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return -errno;
	*pair = memory;
	return 0;
}

void ring_pair_unmap(struct ring_pair *pair)
{
	if (pair)
		munmap(pair, sizeof(*pair));
}
