/* A disk that goes wrong without stopping, and mostly without saying so. */
#include "common/base/buf.h"
#include "qa/sim/world.h"

enum mishap {
	NO_MISHAP,
	CORRUPTS_MEDIUM, /* before a read, after a write */
	MISDIRECTS,
	DROPS, /* a write is lost, and a read gives EIO */
	BREAKS_SECTOR,
	CORRUPTS_READ,
	MISHAPS
};

enum {
	FARTHEST_BLOCKS = 16
};

void sim_decay_disk(struct sim_process *process, uint64_t from, unsigned percent)
{
	process->decay.from = from;
	process->decay.percent = percent;
}

void sim_break_sector(struct sim_process *process, uint64_t offset)
{
	struct decay *decay = &process->decay;

	decay->bad_sectors[decay->breaks++ % ARRAY_SIZE(decay->bad_sectors)] =
		offset - offset % BLOCK_BYTES;
}

/* A write mends them. */
static bool meets_bad_sector(struct decay *decay, const struct io_request *request)
{
	for (size_t i = 0; decay->breaks && i < ARRAY_SIZE(decay->bad_sectors); i++) {
		if (!decay->bad_sectors[i] ||
		    decay->bad_sectors[i] - request->offset >= request->length)
			continue;
		if (request->op == IO_READ)
			return true;
		decay->bad_sectors[i] = 0;
	}
	return false;
}

static uint64_t wrong_offset(struct sim_process *process, const struct io_request *request)
{
	uint64_t offset = request->offset +
			  sim_between(process->sim, 1, 2 * (uint64_t)FARTHEST_BLOCKS) * BLOCK_BYTES;

	offset = MAX(offset, process->decay.from + (uint64_t)FARTHEST_BLOCKS * BLOCK_BYTES) -
		 (uint64_t)FARTHEST_BLOCKS * BLOCK_BYTES;
	return MIN(offset, request->file->size - request->length);
}

void decay_apply(struct io_request *request, void (*perform)(struct io_request *request))
{
	struct sim_process *process = process_of(request->file->io);
	struct decay *decay = &process->decay;
	bool reads = request->op == IO_READ;
	bool strikes = decay->percent && request->offset >= decay->from &&
		       sim_chance(process->sim, decay->percent);
	enum mishap mishap =
		strikes ? sim_between(process->sim, 1, reads ? MISHAPS - 1 : DROPS) : NO_MISHAP;
	uint64_t asked = request->offset,
		 spot = strikes ? sim_below(process->sim, request->length) : 0;
	const char *path = (const char *)request->file->lock.path.data;

	if (mishap == BREAKS_SECTOR)
		sim_break_sector(process, asked + spot);
	if (meets_bad_sector(decay, request) || mishap == DROPS) {
		request->result = reads ? -EIO : 0;
		return;
	}
	if (mishap == CORRUPTS_MEDIUM && reads)
		sim_flip_bytes(process->machine, path, asked + spot, 1);
	if (mishap == MISDIRECTS)
		request->offset = wrong_offset(process, request);
	perform(request);
	request->offset = asked;
	if (mishap == CORRUPTS_MEDIUM && !reads)
		sim_flip_bytes(process->machine, path, asked + spot, 1);
	if (mishap == CORRUPTS_READ)
		((uint8_t *)request->iov->iov_base)[spot % request->iov->iov_len] ^= 1;
}
