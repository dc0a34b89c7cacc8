/* Files and devices: their locks, and their requests, through the ring or on threads. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/io/loop_internal.h"

enum {
	MAX_DISK_THREADS = 16
};

struct disks {
	struct workers *threads;
	guid_t boot_id; /* zero if the kernel does not tell */
	unsigned in_ring;
	TAILQ_HEAD(request_queue, io_request) completed;
	struct watch completions; /* without a descriptor: it gives them their place in a turn */
};

struct threaded_request {
	struct io_work work;
	struct io_request *request;
};

static ssize_t transfer_once(int fd, enum io_disk_op op, const struct iovec *iov, int count,
			     off_t offset)
{
	if (op == IO_READ)
		return TEMP_FAILURE_RETRY(preadv(fd, iov, count, offset));
	return TEMP_FAILURE_RETRY(
		pwritev2(fd, iov, count, offset, op == IO_WRITE_DURABLE ? RWF_DSYNC : 0));
}

static int transfer(int fd, const struct io_request *request)
{
	const struct iovec *iov = request->iov, *end = iov + request->iov_count;
	size_t within = 0; /* of `*iov`, the bytes that are done */

	for (uint64_t done = 0; done < request->length;) {
		for (; within >= iov->iov_len; iov++)
			within -= iov->iov_len;

		struct iovec rest = { (char *)iov->iov_base + within, iov->iov_len - within };
		ssize_t moved = transfer_once(fd, request->op, within ? &rest : iov,
					      within ? 1 : (int)(end - iov),
					      (off_t)(request->offset + done));

		if (moved <= 0)
			return moved ? -errno : -EIO; /* past the end */
		done += moved;
		within += moved;
	}
	return 0;
}

static struct io_space measure_space(int fd)
{
	struct statvfs system;
	struct stat file;

	if (fstatvfs(fd, &system) || fstat(fd, &file) || !system.f_blocks)
		return (struct io_space){ 0 };
	return (struct io_space){
		.held_bytes = (uint64_t)file.st_blocks * S_BLKSIZE,
		.free_bytes = (uint64_t)system.f_bavail * system.f_frsize,
		.reserve_bytes = MIN((uint64_t)system.f_blocks * system.f_frsize / 4, MIB(512)),
	};
}

/* A device has all of its space, and a file system that cannot reserve any has none to promise. */
static int allocate(const struct disk_file *file, struct io_request *request)
{
	struct io_space *space = &request->space;
	uint64_t end = request->offset + request->length;

	if (file->is_device)
		return 0;
	*space = measure_space(file->fd);
	if (!request->length)
		return 0;

	/* An earlier process may have backed the range already. */
	uint64_t cost = MIN(request->length, end - MIN(end, space->held_bytes));

	if (cost && space->reserve_bytes && cost + space->reserve_bytes / 4 > space->free_bytes)
		return -ENOSPC;
	if (TEMP_FAILURE_RETRY(fallocate(file->fd, FALLOC_FL_KEEP_SIZE, (off_t)request->offset,
					 (off_t)request->length)))
		return errno == EOPNOTSUPP ? 0 : -errno;
	*space = measure_space(file->fd);
	return 0;
}

static int perform(struct io_request *request)
{
	const struct disk_file *file = disk_file_of(request->file);

	if (request->op == IO_FLUSH)
		request->result = fdatasync(file->fd) ? -errno : 0;
	else if (request->op == IO_ALLOCATE)
		request->result = allocate(file, request);
	else
		request->result = transfer(file->fd, request);
	return request->result;
}

/* The descriptor outlives the requests that name it, lest they reach another file. */
static void release_file(struct io_file *base)
{
	struct disk_file *file = disk_file_of(base);

	if (--file->users)
		return;
	close(file->fd);
	free(file);
}

static void finish(struct io_request *request)
{
	bool halted = loop_of(request->file->io)->halted;

	release_file(request->file);
	if (!halted)
		request->done(request);
}

static void run_threaded(struct io_work *work)
{
	perform(container_of(work, struct threaded_request, work)->request);
}

static void finish_threaded(struct io_work *work)
{
	struct threaded_request *threaded = container_of(work, struct threaded_request, work);
	struct io_request *request = threaded->request;

	free(threaded);
	finish(request);
}

static void give_to_thread(struct disks *disks, struct io_request *request)
{
	struct threaded_request *threaded = NEW(struct threaded_request);

	threaded->work = (struct io_work){ .run = run_threaded, .done = finish_threaded };
	threaded->request = request;
	workers_add(disks->threads, &threaded->work);
}

static void submit(struct io_request *request)
{
	struct loop *loop = loop_of(request->file->io);

	INVARIANT(!loop->halted);
	disk_file_of(request->file)->users++;
	if (loop->backend->submit && request->op != IO_ALLOCATE) {
		loop->disks->in_ring++;
		loop->backend->submit(loop, request);
	} else {
		give_to_thread(loop->disks, request);
	}
}

void disks_complete(struct loop *loop, struct io_request *request, int outcome)
{
	struct disks *disks = loop->disks;
	bool is_short =
		outcome >= 0 && request->op != IO_FLUSH && (uint64_t)outcome < request->length;

	disks->in_ring--;
	/* Doing all of it again is harmless, and ends in success or in the true error. */
	if (is_short || outcome == -EAGAIN || outcome == -EINTR) {
		give_to_thread(disks, request);
		return;
	}
	request->result = MIN(outcome, 0);
	TAILQ_INSERT_TAIL(&disks->completed, request, link);
	loop_notify(&disks->completions, IO_READABLE);
}

static void report_completed(struct io_socket *completions, UNUSED unsigned events)
{
	struct disks *disks = completions->owner;
	struct request_queue completed = TAILQ_HEAD_INITIALIZER(completed);
	struct io_request *request, *next;

	TAILQ_CONCAT(&completed, &disks->completed, link);
	TAILQ_FOREACH_SAFE(request, &completed, link, next)
		finish(request);
}

/* A device exists before its store does. It counts as new only if nobody has written its start. */
static int check_blank(int fd)
{
	const size_t length = KIB(128);
	uint8_t *start = must(malloc(length));
	ssize_t got = pread(fd, start, length, 0);
	int err = got < 0 ? -errno : 0;

	for (ssize_t i = 0; i < got && !err; i++)
		err = start[i] ? -EEXIST : 0;
	free(start);
	return err;
}

static int lock_and_describe(struct disk_file *file, const char *path, uint64_t create_size)
{
	struct flock whole = { .l_type = F_WRLCK };
	struct stat status;
	int err = 0;

	if (fcntl(file->fd, F_OFD_SETLK, &whole))
		return errno == EACCES ? -EWOULDBLOCK : -errno;
	if (create_size && file->is_device)
		err = check_blank(file->fd);
	else if (create_size && (ftruncate(file->fd, (off_t)create_size) || fsync(file->fd)))
		err = -errno;
	else if (create_size)
		err = file_sync_name(path);
	if (err)
		return err;
	if (fstat(file->fd, &status) || !realpath(path, file->path))
		return -errno;
	if (!S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode))
		return -ENOTBLK;

	/* Where the file system refuses this, the page cache serves, and writes are as durable. */
	fcntl(file->fd, F_SETFL, O_DIRECT);
	file->file.size = lseek(file->fd, 0, SEEK_END);
	file->file.lock = (lock_site_t){ .boot_id = loop_of(file->file.io)->disks->boot_id,
					 .device = status.st_dev,
					 .inode = status.st_ino,
					 .path = bytes_of_string(file->path) };
	return 0;
}

static int open_file(struct io *io, const char *path, uint64_t create_size, struct io_file **opened)
{
	struct stat status;
	bool is_device = stat(path, &status) == 0 && S_ISBLK(status.st_mode);
	bool creating = create_size && !is_device;
	/* On a device, O_EXCL keeps out a file system that is mounted on it. */
	int flags = creating ? O_CREAT | O_EXCL : is_device ? O_EXCL : 0;
	int fd = open(path, flags | O_RDWR | O_CLOEXEC | O_NOCTTY, 0600);

	if (fd < 0)
		return errno == EBUSY ? -EWOULDBLOCK : -errno;

	struct disk_file *file = must(calloc(1, sizeof(*file) + PATH_MAX));

	file->file.io = io;
	file->fd = fd;
	file->is_device = is_device;
	file->users = 1;

	int err = lock_and_describe(file, path, create_size);

	if (!err) {
		*opened = &file->file;
		return 0;
	}
	if (creating)
		unlink(path);
	release_file(&file->file);
	return err;
}

/* Elsewhere a server may drop a lock whose holder still lives. Device nodes are on tmpfs. */
static bool is_local(int fd)
{
	const uint32_t zfs = 0x2fc12fc1, bcachefs = 0xca451a4e;
	const uint32_t local[] = { EXT4_SUPER_MAGIC,
				   XFS_SUPER_MAGIC,
				   BTRFS_SUPER_MAGIC,
				   F2FS_SUPER_MAGIC,
				   TMPFS_MAGIC,
				   OVERLAYFS_SUPER_MAGIC,
				   zfs,
				   bcachefs };
	struct statfs status;

	if (fstatfs(fd, &status))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(local); i++)
		if ((uint32_t)status.f_type == local[i])
			return true;
	return false;
}

static bool is_site(const struct stat *status, const lock_site_t *site)
{
	return (S_ISREG(status->st_mode) || S_ISBLK(status->st_mode)) &&
	       status->st_dev == site->device && status->st_ino == site->inode;
}

/* Only a query: a prober that took the lock could keep a restarting OSD out. */
static int query_lock(int fd, const lock_site_t *site)
{
	struct flock whole = { .l_type = F_WRLCK };
	struct stat status;

	if (fstat(fd, &status) || !is_site(&status, site))
		return -ESTALE;
	if (!is_local(fd))
		return -EOPNOTSUPP;
	if (fcntl(fd, F_OFD_GETLK, &whole))
		return -errno;
	return whole.l_type == F_UNLCK ? 0 : -EWOULDBLOCK;
}

static int probe_lock(struct io *io, const lock_site_t *site)
{
	const guid_t *boot_id = &loop_of(io)->disks->boot_id, unknown = { 0 };
	char path[PATH_MAX] = "";
	struct stat status;

	if (memcmp(boot_id, &site->boot_id, sizeof(*boot_id)) != 0 ||
	    memcmp(boot_id, &unknown, sizeof(*boot_id)) == 0)
		return -EREMOTE;
	if (site->path.length < sizeof(path))
		bytes_copy(path, site->path);
	if (path[0] != '/' || strlen(path) != site->path.length)
		return -EINVAL;
	/* The path is another process's word, and opening some files has effects. */
	if (stat(path, &status))
		return -errno;
	if (!is_site(&status, site))
		return -ESTALE;

	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);

	if (fd < 0)
		return -errno;

	int err = query_lock(fd, site);

	close(fd);
	return err;
}

static guid_t read_boot_id(void)
{
	struct builder text = { 0 };
	guid_t boot_id = { 0 };

	if (file_read("/proc/sys/kernel/random/boot_id", GUID_TEXT_SIZE, &text, NULL) == 0) {
		text.data[strcspn((char *)text.data, "\n")] = '\0';
		guid_parse((char *)text.data, &boot_id);
	}
	builder_free(&text);
	return boot_id;
}

int disks_create(struct loop *loop)
{
	struct disks *disks = NEW(struct disks);
	int err = workers_create(loop, MAX_DISK_THREADS, &disks->threads);

	if (err) {
		free(disks);
		return err;
	}
	disks->boot_id = read_boot_id();
	TAILQ_INIT(&disks->completed);
	disks->completions.socket =
		(struct io_socket){ .io = &loop->io, .ready = report_completed, .owner = disks };
	loop->disks = disks;
	loop->ops.open_file = open_file;
	loop->ops.submit = submit;
	loop->ops.perform = perform;
	loop->ops.close_file = release_file;
	loop->ops.probe_lock = probe_lock;
	return 0;
}

void disks_destroy(struct loop *loop)
{
	struct disks *disks = loop->disks;

	while (disks->in_ring) {
		loop->backend->wait(loop, UINT64_MAX);
		loop->backend->collect(loop);
	}
	report_completed(&disks->completions.socket, 0);
	if (disks->completions.events)
		TAILQ_REMOVE(disks->completions.queue, &disks->completions, link);
	workers_destroy(disks->threads, true);
	free(disks);
	loop->disks = NULL;
}
