/* tenure-mon */
#include <malloc.h>

#include "common/base/file.h"
#include "mon/backup.h"
#include "mon/http/server.h"

struct daemon {
	struct monitor *monitor;
	struct http_server *http;
};

static void destroy(void *context)
{
	struct daemon *daemon = context;

	http_stop(daemon->http);
	if (daemon->monitor)
		monitor_destroy(daemon->monitor);
	free(daemon);
}

static int read_backup(const struct daemon_setup *setup, struct builder *backup,
		       struct error *error)
{
	int err = setup->restore_from
			  ? file_read(setup->restore_from, MAX_BACKUP_BYTES, backup, error)
			  : 0;

	if (err != -EISDIR)
		return err;
	builder_free(backup);
	return backup_store(setup->io, setup->restore_from, backup, error);
}

static int start(const struct daemon_setup *setup, void **daemon, struct error *error)
{
	struct named_key *keys = NULL;

	if (!setup->options->keyring[0])
		return error_set(error, -EINVAL, "keyring is not set");

	int count = keyring_read(setup->options->keyring, &keys, error);

	if (count < 0)
		return count;

	struct daemon *started = NEW(struct daemon);
	struct builder backup = { 0 };
	int err = read_backup(setup, &backup, error);

	if (!err)
		err = monitor_start(setup, keys, count, builder_bytes(&backup), NULL,
				    &started->monitor, error);
	builder_free(&backup);
	free(keys);
	if (!err)
		err = http_start(started->monitor, setup, &started->http, error);
	if (err)
		destroy(started);
	*daemon = err ? NULL : started;
	return err;
}

static void stop(void *daemon)
{
	monitor_stop(((struct daemon *)daemon)->monitor);
}

int main(int argc, char **argv)
{
	static const struct daemon_class class = {
		.type = "mon",
		.summary = "Agrees with the other monitors on the map of a Tenure cluster.",
		.start = start,
		.stop = stop,
		.destroy = destroy,
	};

	/* Small chunks would be merged all at once, long after many jobs have been freed. */
	mallopt(M_MXFAST, 0);
	return daemon_main(&class, argc, argv);
}
