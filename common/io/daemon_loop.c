/* Puts a daemon's loop together. */
#include "common/base/log.h"
#include "common/io/daemon.h"
#include "common/io/loop_internal.h"

#define MAX_RING_BYTES MIB(32)

/* Enough that reads find a thread while a write or a probe is stuck. */
enum {
	MAX_WORKERS = 8
};

static void add_work(struct io *io, struct io_work *work)
{
	workers_add(loop_of(io)->workers, work);
}

static void halt(struct loop *loop)
{
	affinity_destroy(&loop->affinity);
	if (loop->injector)
		fault_injector_destroy(loop);
	if (loop->workers)
		workers_destroy(loop->workers, false);
	loop->workers = NULL;
	if (loop->disks)
		disks_destroy(loop);
}

static int create_on_backend(const char *choice, struct loop **loop, struct error *error)
{
	if (strcmp(choice, "epoll") == 0)
		return loop_create_client(loop, error);

	int err = loop_create(uring_backend_open, loop);

	if (!err)
		return 0;
	if (strcmp(choice, "auto") != 0)
		return error_set_errno(error, err,
				       "io_backend is io_uring, which is not available");
	log_warn("io_uring is not available (%s), so epoll and threads take its place",
		 strerror(-err));
	return loop_create_client(loop, error);
}

int loop_create_daemon(const struct options *options, struct loop **created, struct error *error)
{
	struct loop *loop;
	int err = create_on_backend(options->io_backend, &loop, error);

	if (err)
		return err;
	loop->halt = halt;
	loop->ops.work = add_work;
	loop->ops.open_kv = rocksdb_kv_open;
	err = workers_create(loop, MAX_WORKERS, &loop->workers);
	if (!err)
		err = disks_create(loop);
	if (err)
		error_set_errno(error, err, "cannot start threads");
	else if (*options->fault_file)
		err = fault_injector_create(loop, options->fault_file, error);
	if (!err && options->ms_local_channel)
		err = loop_add_local_channel(
			loop, MIN(options->osd_memory_target / 16, MAX_RING_BYTES), error);
	if (err)
		loop_destroy(loop);
	else
		*created = loop;
	return err;
}
