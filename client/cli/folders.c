/* `import` and `export`: many transfers at once, in bounded memory. */
#include "client/cli/files.h"
#include "client/cli/objects.h"
#include "client/cli/output.h"
#include "client/cli/transfer.h"

#include <fcntl.h>
#include <fts.h>
#include <unistd.h>

enum {
	WINDOW_TRANSFERS = 64,
	WINDOW_BYTES = 64 << 20,     /* a larger object travels alone */
	FIRST_READ_BYTES = 64 << 10, /* most files fit, and the read tells the size of the others */
};

struct job;

/* Transfers in flight, which are finished in the order in which they began. */
struct window {
	void (*finished)(struct job *job, struct transfer *transfer);
	struct transfer ring[WINDOW_TRANSFERS];
	size_t charged[WINDOW_TRANSFERS];
	size_t begun, ended, bytes;
};

struct job {
	const struct invocation *call;
	struct window window;
	struct window second_reads; /* of an export */
	int root;		    /* likewise */
	struct progress progress;
	uint64_t copied, failed, passed_over, data_only;
	bool abandoned;
};

static void window_finish_oldest(struct job *job, struct window *window)
{
	size_t slot = window->ended++ % WINDOW_TRANSFERS;
	struct transfer *transfer = &window->ring[slot];

	transfer_finish(transfer);
	window->finished(job, transfer);
	window->bytes -= window->charged[slot];
	free((char *)transfer->name);
	free(transfer->data);
}

/* Waits for room. The caller starts the transfer, or gives it a result. */
static struct transfer *window_add(struct job *job, struct window *window, const char *name,
				   size_t bytes)
{
	size_t slot = window->begun % WINDOW_TRANSFERS;

	while (window->begun - window->ended == WINDOW_TRANSFERS ||
	       (window->bytes && window->bytes + bytes > WINDOW_BYTES))
		window_finish_oldest(job, window);
	window->begun++;
	window->bytes += bytes;
	window->charged[slot] = bytes;
	window->ring[slot] = (struct transfer){ .call = job->call, .name = must(strdup(name)) };
	/* What it waited for may have ended the job, and this one would time out as well. */
	if (job->abandoned)
		window->ring[slot].result = -EINTR;
	return &window->ring[slot];
}

static void window_drain(struct job *job, struct window *window)
{
	while (window->ended < window->begun)
		window_finish_oldest(job, window);
}

static void count_success(struct job *job, const struct transfer *transfer)
{
	job->copied++;
	if (job->call->flags[FLAG_VERBOSE]) {
		print_name(transfer->name);
		putchar('\n');
		fflush(stdout);
	}
	progress_step(&job->progress, transfer->size);
}

static void count_failure(struct job *job)
{
	job->failed++;
	progress_step(&job->progress, 0);
}

static void count_failed_transfer(struct job *job, const struct transfer *transfer,
				  const char *verb)
{
	int err = transfer->result;

	transfer_fail(transfer, verb);
	count_failure(job);
	/* Any other error is the cluster's, and all that follows would meet it too. */
	if (err != -ENAMETOOLONG && err != -EFBIG && err != -ECANCELED && err != -EIO)
		job->abandoned = true;
}

static int conclude(const struct job *job, const char *verb, const char *passed_over, int status)
{
	progress_wipe();
	if (job->call->flags[FLAG_JSON]) {
		json_t *summary = must(json_pack(
			"{sI sI sI sI sI sb}", "files", (json_int_t)job->copied, "bytes",
			(json_int_t)job->progress.bytes, "failed", (json_int_t)job->failed,
			"passed_over", (json_int_t)job->passed_over, "data_only",
			(json_int_t)job->data_only, "complete", !status && !job->failed));

		print_json(summary);
		json_decref(summary);
	} else {
		/* With --verbose, standard output is the names and nothing else. */
		FILE *to = job->call->flags[FLAG_VERBOSE] ? stderr : stdout;

		fprintf(to, "%s %" PRIu64 " files, %s, in %.1f s", verb, job->copied,
			format_size(job->progress.bytes).text,
			(double)(clock_ns() - job->progress.started_ns) / 1e9);
		if (job->passed_over)
			fprintf(to, "; passed over %" PRIu64 " %s", job->passed_over, passed_over);
		fputc('\n', to);
	}
	if (job->abandoned)
		return fail("gave up after %" PRIu64 " failures; the rest was not tried",
			    job->failed);
	return job->failed ? fail("%" PRIu64 " could not be copied", job->failed) : status;
}

static int check_flags(const struct invocation *call)
{
	if (call->flags[FLAG_JSON] && call->flags[FLAG_VERBOSE])
		return fail_usage("--json and --verbose cannot share standard output");
	return 0;
}

static void stored(struct job *job, struct transfer *transfer)
{
	if (transfer->result)
		count_failed_transfer(job, transfer, "store");
	else
		count_success(job, transfer);
}

static void count_unreadable(struct job *job, const char *name, int err)
{
	notice("cannot read '%s': %s", name, strerror(-err));
	count_failure(job);
}

static void import_file(struct job *job, const char *name)
{
	/* It may have become a link or a pipe since the walk saw it. */
	int fd = open(name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), err;
	struct transfer *transfer;
	char *data;
	size_t size;

	if (fd < 0) {
		count_unreadable(job, name, -errno);
		return;
	}
	err = file_read_all(fd, &data, &size);
	close(fd);
	if (err && err != -EFBIG) {
		count_unreadable(job, name, err);
		free(data);
		return;
	}
	transfer = window_add(job, &job->window, name, size);
	transfer->data = data;
	transfer->size = size;
	if (err)
		transfer->result = err;
	if (!transfer->result)
		upload_start(transfer);
}

static void import_entry(struct job *job, const FTSENT *entry)
{
	const char *name = entry->fts_path + (entry->fts_level ? strlen("./") : 0);

	if (entry->fts_info == FTS_F)
		import_file(job, name);
	else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
		 entry->fts_info == FTS_NS)
		count_unreadable(job, name, -entry->fts_errno);
	else if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
		job->passed_over++;
}

static void count_entry(struct job *job, const FTSENT *entry)
{
	job->progress.total += entry->fts_info == FTS_F;
}

static int walk_here(struct job *job, void (*visit)(struct job *job, const FTSENT *entry))
{
	FTS *walk = fts_open((char *[]){ ".", NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	const FTSENT *entry;
	int err;

	if (!walk)
		return -errno;
	do {
		errno = 0;
		entry = fts_read(walk);
		err = entry ? 0 : -errno;
		if (entry)
			visit(job, entry);
	} while (entry && !job->abandoned);
	fts_close(walk);
	return err;
}

int folder_import(struct invocation *call)
{
	struct job job = { .call = call, .window.finished = stored };
	const char *folder = call->operands[1];
	int err;

	if (check_flags(call))
		return EXIT_USAGE;
	if (chdir(folder))
		return fail("cannot read '%s': %s", folder, strerror(errno));
	progress_start(&job.progress);
	if (job.progress.visible)
		walk_here(&job, count_entry);
	err = walk_here(&job, import_entry);
	window_drain(&job, &job.window);
	return conclude(&job, "Imported", "links and special files",
			err ? fail("cannot read '%s': %s", folder, strerror(-err)) : 0);
}

static void fetched(struct job *job, struct transfer *transfer)
{
	struct error error;

	if (transfer->result == -EOVERFLOW) /* it has grown since the first read */
		download_whole(transfer);
	if (transfer->result == -ENOENT && !pool_has_gone(job->call)) { /* removed since listed */
		progress_step(&job->progress, 0);
	} else if (transfer->result) {
		count_failed_transfer(job, transfer, "fetch");
	} else if (file_replace_beneath(job->root, transfer->name, transfer->data, transfer->size,
					&error)) {
		notice("cannot write '%s': %s", transfer->name, error.text);
		count_failure(job);
	} else {
		job->data_only += transfer->has_more_than_data;
		count_success(job, transfer);
	}
}

static void start_read(struct job *job, struct window *window, const char *name, size_t room)
{
	struct transfer *transfer = window_add(job, window, name, room);

	transfer->wants_survey = true;
	if (!transfer->result)
		download_start(transfer, room);
}

static void first_read_done(struct job *job, struct transfer *transfer)
{
	/* The second read starts from the beginning, so that it holds one version. */
	if (transfer->result == -EOVERFLOW)
		start_read(job, &job->second_reads, transfer->name, transfer->object_size);
	else
		fetched(job, transfer);
}

static bool export_object(void *context, const char *name, const char *locator)
{
	struct job *job = context;

	if (locator) {
		/* A file could not record it, and several objects may then share one name. */
		notice("cannot write '%s': it has the locator '%s'", name, locator);
		count_failure(job);
	} else {
		start_read(job, &job->window, name, FIRST_READ_BYTES);
	}
	return !job->abandoned;
}

static bool count_object(void *context, UNUSED const char *name, UNUSED const char *locator)
{
	((struct job *)context)->progress.total++;
	return true;
}

int folder_export(struct invocation *call)
{
	struct job job = { .call = call,
			   .window.finished = first_read_done,
			   .second_reads.finished = fetched };
	const char *folder = call->operands[1];
	int err, status;

	if (check_flags(call))
		return EXIT_USAGE;
	err = folder_create(folder);
	job.root = err ? -1 : open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (job.root < 0)
		return fail("cannot write to '%s': %s", folder, strerror(err ? -err : errno));
	progress_start(&job.progress);
	status = job.progress.visible ? objects_each(call, count_object, &job, NULL) : 0;
	if (!status)
		status = objects_each(call, export_object, &job, &job.passed_over);
	window_drain(&job, &job.window);
	window_drain(&job, &job.second_reads);
	close(job.root);
	if (job.data_only)
		notice("left out the xattrs and omap of %" PRIu64
		       " objects; `pool dump` keeps everything",
		       job.data_only);
	return conclude(&job, "Exported", "objects of other namespaces", status);
}
