#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/base/buf.h"
#include "qa/unit/io/support/rig.h"
#include "qa/unit/scratch.h"
#include "qa/unit/unit.h"

enum {
	BLOCKS = 1024,
	FILE_BYTES = BLOCKS * BLOCK_BYTES
};

static _Alignas(BLOCK_BYTES) uint8_t written[BLOCKS][BLOCK_BYTES], fetched[BLOCKS][BLOCK_BYTES];
static struct io_file *file;
static struct transfer {
	struct io_request request;
	struct iovec iov;
	bool done;
} transfers[BLOCKS];

static void create_file(int round)
{
	scratch_enter();
	rig_open(round, "");
	ck_assert_int_eq(io_open_file(io, "block", FILE_BYTES, &file), 0);
	io_random(io, written, sizeof(written));
}

static void transfer_done(struct io_request *request)
{
	container_of(request, struct transfer, request)->done = true;
}

static struct io_request *prepare(int block, enum io_disk_op op, int count)
{
	struct transfer *transfer = &transfers[block];

	transfer->done = false;
	transfer->iov = (struct iovec){ op == IO_READ ? fetched : written, count * BLOCK_BYTES };
	if (count == 1)
		transfer->iov.iov_base = op == IO_READ ? fetched[block] : written[block];
	transfer->request = (struct io_request){ .op = op,
						 .offset = block * BLOCK_BYTES,
						 .length = transfer->iov.iov_len,
						 .iov = &transfer->iov,
						 .iov_count = 1,
						 .done = transfer_done };
	return &transfer->request;
}

static int run(int block, enum io_disk_op op, int count)
{
	io_submit(file, prepare(block, op, count));
	ck_assert(!transfers[block].done);
	turn_until(&transfers[block].done);
	return transfers[block].request.result;
}

START_TEST(more_requests_than_the_ring_holds_all_land)
{
	create_file(_i);
	for (int i = 0; i < BLOCKS; i++)
		io_submit(file, prepare(i, i % 100 ? IO_WRITE : IO_WRITE_DURABLE, 1));
	for (int i = 0; i < BLOCKS; i++) {
		turn_until(&transfers[i].done);
		ck_assert_int_eq(transfers[i].request.result, 0);
	}
	ck_assert_int_eq(run(0, IO_FLUSH, 0), 0);
	ck_assert_int_eq(run(0, IO_READ, BLOCKS), 0);
	ck_assert(memcmp(written, fetched, FILE_BYTES) == 0);
	io_close_file(file);
	rig_close();
}
END_TEST

START_TEST(a_read_past_the_end_fails)
{
	create_file(_i);
	ck_assert_int_eq(run(BLOCKS - 1, IO_READ, 2), -EIO);
	ck_assert_int_eq(io_perform(file, prepare(BLOCKS - 1, IO_READ, 2)), -EIO);
	io_close_file(file);
	rig_close();
}
END_TEST

START_TEST(a_file_is_sparse_until_it_is_allocated)
{
	struct stat status;

	create_file(_i);
	ck_assert_uint_eq(file->size, FILE_BYTES);
	ck_assert(!stat("block", &status) && status.st_blocks * 512 < FILE_BYTES / 2);
	ck_assert_int_eq(run(0, IO_ALLOCATE, BLOCKS / 2), 0);
	ck_assert(!stat("block", &status) && status.st_blocks * 512 >= FILE_BYTES / 2);
	io_close_file(file);
	rig_close();
}
END_TEST

START_TEST(a_file_is_made_once_and_opened_by_one)
{
	struct io_file *second;

	create_file(_i);
	ck_assert_int_eq(io_open_file(io, "block", 0, &second), -EWOULDBLOCK);
	io_close_file(file);
	ck_assert_int_eq(io_open_file(io, "block", BLOCK_BYTES, &second), -EEXIST);
	ck_assert_int_eq(io_open_file(io, "absent", 0, &second), -ENOENT);
	ck_assert_int_eq(io_open_file(io, "vast", UINT64_MAX, &second), -EINVAL);
	ck_assert_int_eq(access("vast", F_OK), -1);
	ck_assert_int_eq(io_open_file(io, "block", 0, &file), 0);
	ck_assert_uint_eq(file->size, FILE_BYTES);
	io_close_file(file);
	rig_close();
}
END_TEST

static lock_site_t site_of_file(void)
{
	static char path[PATH_MAX];
	lock_site_t site = file->lock;

	site.path = bytes_copy(path, site.path);
	return site;
}

START_TEST(the_lock_outlasts_a_write_in_flight)
{
	create_file(_i);

	lock_site_t site = site_of_file();

	io_submit(file, prepare(0, IO_WRITE_DURABLE, BLOCKS));
	io_close_file(file);
	ck_assert_int_eq(io_probe_lock(io, &site), -EWOULDBLOCK);
	turn_until(&transfers[0].done);
	while (io_probe_lock(io, &site) == -EWOULDBLOCK)
		turn_for(MILLISECONDS(1));
	ck_assert_int_eq(io_probe_lock(io, &site), 0);
	rig_close();
}
END_TEST

START_TEST(only_the_very_file_on_the_very_boot_proves_a_death)
{
	create_file(_i);

	lock_site_t site = site_of_file(), other_boot = site, relative = site;

	io_close_file(file);
	ck_assert_int_eq(io_probe_lock(io, &site), 0);
	other_boot.boot_id.data[0] ^= 1;
	ck_assert_int_eq(io_probe_lock(io, &other_boot), -EREMOTE);
	relative.path = bytes_of_string("block");
	ck_assert_int_eq(io_probe_lock(io, &relative), -EINVAL);
	ck_assert_int_eq(rename("block", "moved"), 0);
	ck_assert_int_eq(io_probe_lock(io, &site), -ENOENT);
	scratch_write("block", "a copy");
	ck_assert_int_eq(io_probe_lock(io, &site), -ESTALE);
	rig_close();
}
END_TEST

START_TEST(a_frozen_holder_keeps_its_lock_and_a_killed_one_does_not)
{
	int status;

	create_file(_i);

	lock_site_t site = site_of_file();

	io_close_file(file);
	rig_close();

	pid_t holder = fork();

	rig_open(_i, "");
	if (holder == 0)
		_exit(io_open_file(io, "block", 0, &file) || raise(SIGSTOP));
	ck_assert(waitpid(holder, &status, WUNTRACED) == holder && WIFSTOPPED(status));
	ck_assert_int_eq(io_probe_lock(io, &site), -EWOULDBLOCK);
	kill(holder, SIGKILL);
	waitpid(holder, &status, 0);
	ck_assert_int_eq(io_probe_lock(io, &site), 0);
	rig_close();
}
END_TEST

START_TEST(a_halt_waits_for_requests_and_reports_none)
{
	create_file(_i);
	io_submit(file, prepare(0, IO_WRITE, BLOCKS));
	loop_halt(loop);
	ck_assert(!transfers[0].done);
	ck_assert_int_eq(io_perform(file, prepare(0, IO_READ, BLOCKS)), 0);
	ck_assert(memcmp(written, fetched, FILE_BYTES) == 0);
	io_close_file(file);
	rig_close();
}
END_TEST

UNIT_MAIN_ROUNDS(2, more_requests_than_the_ring_holds_all_land, a_read_past_the_end_fails,
		 a_file_is_sparse_until_it_is_allocated, a_file_is_made_once_and_opened_by_one,
		 the_lock_outlasts_a_write_in_flight,
		 only_the_very_file_on_the_very_boot_proves_a_death,
		 a_frozen_holder_keeps_its_lock_and_a_killed_one_does_not,
		 a_halt_waits_for_requests_and_reports_none)
