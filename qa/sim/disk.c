/*
 * Sparse files with their locks, and the jobs that wait for a disk: requests and workers. A file
 * holds what a read would see, and remembers what each unsynced write replaced.
 */
#include <limits.h>

#include "common/base/buf.h"
#include "qa/sim/world.h"

enum {
	SECTOR_BYTES = 512,
	MOST_LAST_CHANGES = 4
};

struct replaced_block {
	uint64_t index, write_number;
	uint8_t *data;
	bool dropped; /* by a failed flush: it shows, but no flush will write it any more */
};

struct disk_file {
	char *path;
	uint64_t size, inode, writes_landed, backed_bytes;
	uint8_t **blocks; /* NULL for zeros, here and in `unsynced` */
	struct {
		struct replaced_block *items;
		size_t count;
	} unsynced;	       /* oldest first */
	unsigned lock_holders; /* the handle, while its process lives, and each orphaned write */
	unsigned handles;
	bool has_dropped;
	LIST_ENTRY(disk_file) link;
};

struct file_handle {
	struct io_file file;
	struct disk_file *contents;
	LIST_ENTRY(file_handle) link;
};

/* A write that the kernel finishes after its process has died. */
struct orphan {
	struct io_request request;
	struct disk_file *contents;
	struct iovec iov;
	uint8_t data[];
};

static const uint8_t zeros[BLOCK_BYTES];

static struct disk_file *contents_of(const struct io_request *request)
{
	return container_of(request->file, struct file_handle, file)->contents;
}

static struct disk_file *find_file(struct sim_machine *machine, bytes_t path)
{
	struct disk_file *file;

	LIST_FOREACH(file, &machine->files, link) {
		if (bytes_equal(bytes_of_string(file->path), path))
			return file;
	}
	return NULL;
}

static const uint8_t *or_zeros(const uint8_t *block)
{
	return block ? block : zeros;
}

static uint8_t *writable_block(struct disk_file *file, uint64_t index)
{
	if (!file->blocks[index])
		file->blocks[index] = must(calloc(1, BLOCK_BYTES));
	return file->blocks[index];
}

/* Makes durable the writes up to `write_number`, within the blocks from `first` up to `end`. */
static void sync_blocks(struct disk_file *file, uint64_t write_number, uint64_t first, uint64_t end)
{
	size_t kept = 0;

	FOR_EACH(old, file->unsynced) {
		if (old->write_number <= write_number && old->index >= first && old->index < end &&
		    !old->dropped)
			free(old->data);
		else
			file->unsynced.items[kept++] = *old;
	}
	file->unsynced.count = kept;
}

static void write_block(struct disk_file *file, uint64_t index, const uint8_t *data)
{
	for (size_t i = 0; file->has_dropped && i < file->unsynced.count; i++)
		file->unsynced.items[i].dropped &= file->unsynced.items[i].index != index;
	APPEND(file->unsynced,
	       (struct replaced_block){ index, file->writes_landed, file->blocks[index], false });
	file->blocks[index] = NULL;
	if (memcmp(data, zeros, BLOCK_BYTES) != 0)
		file->blocks[index] = memcpy(must(malloc(BLOCK_BYTES)), data, BLOCK_BYTES);
}

static void transfer(struct disk_file *file, const struct io_request *request)
{
	uint64_t index = request->offset / BLOCK_BYTES;

	if (request->op != IO_READ)
		file->writes_landed++;
	for (int i = 0; i < request->iov_count; i++) {
		uint8_t *data = request->iov[i].iov_base;

		for (size_t at = 0; at < request->iov[i].iov_len; at += BLOCK_BYTES, index++) {
			if (request->op == IO_READ)
				memcpy(data + at, or_zeros(file->blocks[index]), BLOCK_BYTES);
			else
				write_block(file, index, data + at);
		}
	}
}

static void read_or_write(struct io_request *request)
{
	struct disk_file *file = contents_of(request);

	transfer(file, request);
	if (request->op == IO_WRITE_DURABLE)
		sync_blocks(file, file->writes_landed, request->offset / BLOCK_BYTES,
			    (request->offset + request->length) / BLOCK_BYTES);
}

/* What O_DIRECT would refuse is a bug in the caller. */
static void check_request(const struct io_request *request)
{
	uint64_t length = 0;

	if (request->op == IO_FLUSH)
		return;
	INVARIANT(request->offset % BLOCK_BYTES == 0 && request->length % BLOCK_BYTES == 0);
	INVARIANT(request->offset + request->length <= request->file->size);
	if (request->op == IO_ALLOCATE)
		return;
	INVARIANT(request->iov_count <= IOV_MAX);
	for (int i = 0; i < request->iov_count; i++) {
		INVARIANT((uintptr_t)request->iov[i].iov_base % BLOCK_BYTES == 0);
		INVARIANT(request->iov[i].iov_len % BLOCK_BYTES == 0);
		length += request->iov[i].iov_len;
	}
	INVARIANT(length == request->length);
}

bool disk_admits(struct sim_process *process, unsigned op, int *result)
{
	struct sim_disk_failure *failure = &process->disk_failure;

	INVARIANT(!process->dead);
	*result = 0;
	if (process->dying && op != IO_READ) {
		if (!process->changes_left)
			return false;
		process->changes_left--;
	}
	if (!failure->count || !(failure->ops & 1U << op))
		return true;
	if (failure->after) {
		failure->after--;
		return true;
	}
	failure->count--;
	*result = failure->error;
	return false;
}

/* As Linux does, it marks what it could not write as clean, so that a retry succeeds. */
static void fail_to_sync(struct disk_file *file, const struct io_request *request)
{
	if (request->op == IO_WRITE_DURABLE)
		transfer(file, request);
	FOR_EACH(old, file->unsynced)
		old->dropped |= request->op == IO_FLUSH || old->write_number == file->writes_landed;
	file->has_dropped = true;
}

static void allocate(struct disk_file *file, struct io_request *request)
{
	struct sim_machine *machine = process_of(request->file->io)->machine;
	uint64_t end = request->length ? request->offset + request->length : 0;
	uint64_t cost = MIN(request->length, end - MIN(end, file->backed_bytes));

	if (!machine->has_file_system)
		return;
	if (cost && cost + SIM_RESERVE_BYTES / 4 > machine->free_bytes) {
		request->result = -ENOSPC;
	} else {
		machine->free_bytes -= cost;
		file->backed_bytes = MAX(file->backed_bytes, end);
	}
	request->space =
		(struct io_space){ file->backed_bytes, machine->free_bytes, SIM_RESERVE_BYTES };
}

void sim_set_free_space(struct sim_machine *machine, uint64_t bytes)
{
	machine->has_file_system = true;
	machine->free_bytes = bytes;
}

static void execute(struct io_request *request, uint64_t writes_before)
{
	struct disk_file *file = contents_of(request);
	struct sim_process *process = process_of(request->file->io);

	if (!disk_admits(process, request->op, &request->result)) {
		if (request->result && process->drops_failed_writes)
			fail_to_sync(file, request);
		return;
	}
	switch (request->op) {
	case IO_READ:
	case IO_WRITE:
	case IO_WRITE_DURABLE:
		decay_apply(request, read_or_write);
		break;
	case IO_FLUSH:
		sync_blocks(file, writes_before, 0, UINT64_MAX);
		break;
	case IO_ALLOCATE:
		allocate(file, request);
		break;
	}
}

int disk_perform(struct io_request *request)
{
	check_request(request);
	execute(request, contents_of(request)->writes_landed);
	return request->result;
}

static void job_free(struct jobs *list, struct job *job)
{
	TAILQ_REMOVE(list, job, link);
	sim_unschedule(job->process->sim, &job->event);
	free(job);
}

static void land_orphan(struct job *job)
{
	struct orphan *orphan = container_of(job->request, struct orphan, request);

	transfer(orphan->contents, &orphan->request);
	orphan->contents->lock_holders--;
	free(orphan);
	job_free(&job->process->running, job);
}

static void schedule_job(struct job *job)
{
	struct sim *sim = job->process->sim;

	sim_schedule(sim, &job->event,
		     sim_latency(sim, job->work ? sim->tuning.work_ns : sim->tuning.disk_ns) +
			     job->process->disk_extra_ns);
}

static void run_work(struct job *job)
{
	struct sim *sim = job->process->sim;
	struct sim_process *outer = sim->current;

	sim->current = job->process;
	job->work->run(job->work);
	sim->current = outer;
}

static void finish_job(struct sim_event *event)
{
	struct job *job = container_of(event, struct job, event);

	TAILQ_REMOVE(&job->process->running, job, link);
	TAILQ_INSERT_TAIL(&job->process->finished, job, link);
	process_wake(job->process);
}

/* The effect comes some time before the callback, so that a crash can fall between them. */
static void run_job(struct sim_event *event)
{
	struct job *job = container_of(event, struct job, event);
	struct sim *sim = job->process->sim;

	if (job->process->disk_hung)
		return;
	if (job->orphan) {
		land_orphan(job);
	} else if (job->work) {
		run_work(job);
		event->fire = finish_job;
		sim_schedule(sim, event, sim_latency(sim, sim->tuning.work_ns) / 2);
	} else {
		execute(job->request, job->writes_before);
		finish_job(event);
	}
}

static struct job *start_job(struct io *io, struct io_request *request, struct io_work *work)
{
	struct job *job = NEW(struct job);

	*job = (struct job){
		.event.fire = run_job, .process = process_of(io), .request = request, .work = work
	};
	TAILQ_INSERT_TAIL(&job->process->running, job, link);
	if (!job->process->dead)
		schedule_job(job);
	return job;
}

void disk_submit(struct io_request *request)
{
	check_request(request);
	start_job(request->file->io, request, NULL)->writes_before =
		contents_of(request)->writes_landed;
}

void disk_work(struct io *io, struct io_work *work)
{
	start_job(io, NULL, work);
}

void disk_complete_jobs(struct sim_process *process)
{
	struct job *job, *next;

	TAILQ_FOREACH_SAFE(job, &process->finished, link, next) {
		if (job->work)
			job->work->done(job->work);
		else
			job->request->done(job->request);
		job_free(&process->finished, job);
	}
}

void sim_hang_disk(struct sim_process *process, bool hung)
{
	struct job *job;

	process->disk_hung = hung;
	TAILQ_FOREACH(job, &process->running, link) {
		if (!hung && !job->event.slot && (job->orphan || !process->dead))
			schedule_job(job);
	}
}

void sim_delay_disk(struct sim_process *process, uint64_t extra_ns)
{
	process->disk_extra_ns = extra_ns;
}

void sim_fail_disk(struct sim_process *process, struct sim_disk_failure failure)
{
	process->disk_failure = failure;
	process->drops_failed_writes = false;
}

void sim_fail_flush(struct sim_process *process)
{
	sim_fail_disk(process, (struct sim_disk_failure){ 1 << IO_FLUSH | 1 << IO_WRITE_DURABLE, 0,
							  1, -EIO });
	process->drops_failed_writes = true;
}

static void make_orphan(struct job *job)
{
	const struct io_request *write = job->request;
	struct orphan *orphan = must(malloc(sizeof(*orphan) + write->length));

	orphan->contents = contents_of(write);
	orphan->contents->lock_holders++;
	orphan->iov = (struct iovec){ orphan->data, 0 };
	for (int i = 0; i < write->iov_count; i++) {
		memcpy(orphan->data + orphan->iov.iov_len, write->iov[i].iov_base,
		       write->iov[i].iov_len);
		orphan->iov.iov_len += write->iov[i].iov_len;
	}
	orphan->request = (struct io_request){
		.op = IO_WRITE, .offset = write->offset, .iov = &orphan->iov, .iov_count = 1
	};
	job->request = &orphan->request;
	job->orphan = true;
}

void disk_end_process(struct sim_process *process)
{
	struct sim *sim = process->sim;
	struct file_handle *handle;
	struct job *job, *next;

	process->dying = true;
	TAILQ_FOREACH_SAFE(job, &process->running, link, next) {
		bool begun = job->event.fire == run_job && sim_chance(sim, 60);

		if (begun && job->request &&
		    (job->request->op == IO_WRITE || job->request->op == IO_WRITE_DURABLE)) {
			make_orphan(job);
			continue;
		}
		if (begun && job->work && !process->disk_hung) {
			process->changes_left = sim_below(sim, MOST_LAST_CHANGES);
			run_work(job);
		}
		job_free(&process->running, job);
	}
	TAILQ_FOREACH_SAFE(job, &process->finished, link, next)
		job_free(&process->finished, job);
	LIST_FOREACH(handle, &sim->file_handles, link) {
		if (handle->file.io == &process->io)
			handle->contents->lock_holders--;
	}
}

/* Going from the newest write to the oldest leaves each sector at any one of its versions. */
static void tear(struct sim *sim, struct disk_file *file)
{
	static const unsigned loss_percents[] = { 100, 100, 50, 50, 5, 0 };
	unsigned percent = loss_percents[sim_below(sim, ARRAY_SIZE(loss_percents))];
	size_t unit = sim_chance(sim, 50) ? SECTOR_BYTES : BLOCK_BYTES;

	while (file->unsynced.count) {
		struct replaced_block *old = &file->unsynced.items[--file->unsynced.count];

		for (size_t at = 0; at < BLOCK_BYTES; at += unit) {
			if (sim_chance(sim, percent))
				memcpy(writable_block(file, old->index) + at,
				       or_zeros(old->data) + at, unit);
		}
		free(old->data);
	}
}

void disk_lose_power(struct sim_machine *machine)
{
	struct sim_process *process;
	struct disk_file *file;
	struct job *job, *next;

	TAILQ_FOREACH(process, &machine->sim->dead, link) {
		TAILQ_FOREACH_SAFE(job, &process->running, link, next) {
			if (process->machine == machine && job->orphan)
				land_orphan(job);
		}
	}
	LIST_FOREACH(file, &machine->files, link)
		tear(machine->sim, file);
}

static struct disk_file *create_file(struct sim_machine *machine, const char *path, uint64_t size)
{
	struct disk_file *file = NEW(struct disk_file);

	file->path = must(strdup(path));
	file->size = size;
	file->inode = 1 + sim_below(machine->sim, UINT32_MAX);
	file->blocks = must(calloc(howmany(size, BLOCK_BYTES), sizeof(*file->blocks)));
	LIST_INSERT_HEAD(&machine->files, file, link);
	return file;
}

int disk_open(struct io *io, const char *path, uint64_t create_size, struct io_file **file)
{
	struct sim_process *process = process_of(io);
	struct sim_machine *machine = process->machine;
	struct disk_file *contents = find_file(machine, bytes_of_string(path));

	if (contents && create_size)
		return -EEXIST;
	if (!contents && !create_size)
		return -ENOENT;
	if (!contents)
		contents = create_file(machine, path, create_size);
	if (contents->lock_holders)
		return -EWOULDBLOCK;

	struct file_handle *handle = NEW(struct file_handle);

	handle->contents = contents;
	handle->file = (struct io_file){
		.io = io,
		.size = contents->size,
		.lock = { machine->boot_id, machine->index + 1, contents->inode,
			  bytes_of_string(contents->path) },
	};
	contents->lock_holders++;
	contents->handles++;
	process->open_handles++;
	LIST_INSERT_HEAD(&process->sim->file_handles, handle, link);
	*file = &handle->file;
	return 0;
}

void disk_close(struct io_file *file)
{
	struct file_handle *handle = container_of(file, struct file_handle, file);
	struct sim_process *process = process_of(file->io);
	struct job *job;

	if (!process->dead) {
		TAILQ_FOREACH(job, &process->running, link)
			INVARIANT(!job->request || job->request->file != file);
		handle->contents->lock_holders--;
	}
	handle->contents->handles--;
	process->open_handles--;
	LIST_REMOVE(handle, link);
	free(handle);
}

int disk_probe_lock(struct io *io, const lock_site_t *site)
{
	struct sim_machine *machine = process_of(io)->machine;
	const struct disk_file *file = find_file(machine, site->path);

	if (memcmp(&site->boot_id, &machine->boot_id, sizeof(site->boot_id)) != 0)
		return -EXDEV;
	if (!file)
		return -ENOENT;
	if (site->device != machine->index + 1 || site->inode != file->inode)
		return -ESTALE;
	return file->lock_holders ? -EWOULDBLOCK : 0;
}

static struct disk_file *file_with(struct sim_machine *machine, const char *path, uint64_t end)
{
	struct disk_file *file = find_file(machine, bytes_of_string(path));

	INVARIANT(file && end <= file->size);
	return file;
}

void sim_flip_bytes(struct sim_machine *machine, const char *path, uint64_t offset, size_t length)
{
	struct disk_file *file = file_with(machine, path, offset + length);

	for (uint64_t at = offset; at < offset + length; at++)
		writable_block(file, at / BLOCK_BYTES)[at % BLOCK_BYTES] ^= 0xff;
}

void sim_peek(struct sim_machine *machine, const char *path, uint64_t offset, size_t length,
	      void *to)
{
	const struct disk_file *file = file_with(machine, path, offset + length);
	uint8_t *next = to;

	for (uint64_t at = offset; at < offset + length; at++)
		*next++ = or_zeros(file->blocks[at / BLOCK_BYTES])[at % BLOCK_BYTES];
}

static void remove_files(struct sim_machine *machine, const char *prefix)
{
	struct disk_file *file, *next;

	LIST_FOREACH_SAFE(file, &machine->files, link, next) {
		if (!path_starts_with(file->path, prefix))
			continue;
		FOR_EACH(old, file->unsynced)
			free(old->data);
		for (uint64_t i = 0; i < howmany(file->size, BLOCK_BYTES); i++) {
			if (file->blocks[i])
				free(file->blocks[i]);
		}
		LIST_REMOVE(file, link);
		free(file->unsynced.items);
		free(file->blocks);
		free(file->path);
		free(file);
	}
}

int sim_wipe(struct sim_machine *machine, const char *prefix)
{
	struct disk_file *file;

	LIST_FOREACH(file, &machine->files, link) {
		if (path_starts_with(file->path, prefix) && (file->lock_holders || file->handles))
			return -EBUSY;
	}
	if (memory_kv_in_use(machine, prefix))
		return -EBUSY;
	remove_files(machine, prefix);
	memory_kv_wipe(machine, prefix);
	return 0;
}

/* The agenda may point at events that their owners have freed, so it is left alone. */
void disk_free(struct sim *sim)
{
	struct file_handle *handle, *next_handle;
	struct sim_process *process;
	struct job *job, *next;

	TAILQ_FOREACH(process, &sim->dead, link) {
		TAILQ_CONCAT(&process->running, &process->finished, link);
		TAILQ_FOREACH_SAFE(job, &process->running, link, next) {
			if (job->orphan)
				free(container_of(job->request, struct orphan, request));
			free(job);
		}
	}
	LIST_FOREACH_SAFE(handle, &sim->file_handles, link, next_handle)
		free(handle);
	FOR_EACH(machine, sim->machines)
		remove_files(*machine, "");
}
