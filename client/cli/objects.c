/* Commands on single objects, and the listing. */
#include "client/cli/objects.h"

#include "client/cli/files.h"
#include "client/cli/output.h"
#include "client/cli/session.h"
#include "client/cli/transfer.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

static int load(const char *path, struct transfer *transfer)
{
	int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO), err;

	if (fd < 0)
		return -errno;
	err = file_read_all(fd, &transfer->data, &transfer->size);
	close(fd);
	return err;
}

int object_put(struct invocation *call)
{
	struct transfer transfer = { .call = call, .name = call->operands[1] };
	const char *path = call->operands[2];
	int status = 0;

	transfer.result = load(path, &transfer);
	if (transfer.result && transfer.result != -EFBIG) {
		status = fail("cannot read '%s': %s", path, strerror(-transfer.result));
	} else {
		if (!transfer.result)
			upload_start(&transfer);
		if (transfer_finish(&transfer))
			status = transfer_fail(&transfer, "store");
	}
	free(transfer.data);
	return status;
}

int object_get(struct invocation *call)
{
	struct transfer transfer = { .call = call, .name = call->operands[1] };
	const char *path = call->operands[2];
	int status = download_whole(&transfer) ? transfer_fail(&transfer, "fetch") : 0;
	int err = status ? 0 : file_save(path, transfer.data, transfer.size);

	free(transfer.data);
	return err ? fail("cannot write '%s': %s", path, strerror(-err)) : status;
}

bool pool_has_gone(const struct invocation *call)
{
	/* By its id, since a new pool may have taken the name. */
	return rados_pool_lookup(call->cluster, call->operands[0]) !=
	       rados_ioctx_get_id(call->pool);
}

int objects_each(const struct invocation *call, object_visit_fn *visit, void *context,
		 uint64_t *elsewhere)
{
	rados_list_ctx_t listing;
	struct error room;
	const char *name, *locator, *nspace;

	rados_ioctx_set_namespace(call->pool, elsewhere ? LIBRADOS_ALL_NSPACES : NULL);

	int err = rados_nobjects_list_open(call->pool, &listing);

	rados_ioctx_set_namespace(call->pool, NULL);
	if (!err) {
		while (!(err = rados_nobjects_list_next(listing, &name, &locator, &nspace))) {
			if (elsewhere && *nspace)
				++*elsewhere;
			else if (!visit(context, name, locator))
				break;
		}
		rados_nobjects_list_close(listing);
	}
	if (err == -ENOENT && pool_has_gone(call))
		return fail("the pool was removed");
	if (err && err != -ENOENT)
		return fail("cannot list the pool: %s", session_explain(err, &room));
	return 0;
}

static bool print_line(UNUSED void *context, const char *name, UNUSED const char *locator)
{
	print_name(name);
	return putchar('\n') != EOF;
}

static bool print_element(void *context, const char *name, UNUSED const char *locator)
{
	json_t *element = name_to_json(name);
	const char **separator = context;

	printf("%s\n  ", *separator);
	*separator = ",";
	json_dumpf(element, stdout, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
	json_decref(element);
	return !ferror(stdout);
}

int object_ls(struct invocation *call)
{
	const char *separator = "";

	if (!call->flags[FLAG_JSON])
		return objects_each(call, print_line, NULL, NULL);
	putchar('[');
	if (objects_each(call, print_element, &separator, NULL))
		return EXIT_FAILURE;
	printf("\n]\n");
	return 0;
}

int object_stat(struct invocation *call)
{
	const char *name = call->operands[1];
	char when[32] = "";
	struct error room;
	struct tm parts;
	uint64_t size;
	json_t *report;
	time_t mtime;
	int err = rados_stat(call->pool, name, &size, &mtime);

	if (err)
		return fail("cannot stat '%s': %s", name, session_explain(err, &room));
	if (gmtime_r(&mtime, &parts))
		strftime(when, sizeof(when), "%FT%TZ", &parts);
	report = must(json_pack("{so sI ss}", "name", name_to_json(name), "size", (json_int_t)size,
				"mtime", when));
	if (call->flags[FLAG_JSON]) {
		print_json(report);
	} else {
		print_name(name);
		printf(": %" PRIu64 " bytes, changed %s\n", size, when);
	}
	json_decref(report);
	return 0;
}

int object_rm(struct invocation *call)
{
	int status = 0;

	for (char **name = call->operands + 1; *name; name++) {
		int err = rados_remove(call->pool, *name);
		struct error room;

		if (err)
			status = fail("cannot remove '%s': %s", *name, session_explain(err, &room));
	}
	return status;
}
