/* tenure-mon */
#include <malloc.h>

#include "mon/monitor.h"

static int start(const struct daemon_setup *setup, void **daemon, struct error *error)
{
	struct monitor *monitor = NULL;
	struct named_key *keys = NULL;

	if (!setup->options->keyring[0])
		return error_set(error, -EINVAL, "keyring is not set");

	int count = keyring_read(setup->options->keyring, &keys, error);

	if (count < 0)
		return count;

	int err = monitor_start(setup, keys, count, NULL, &monitor, error);

	free(keys);
	*daemon = monitor;
	return err;
}

static void stop(void *daemon)
{
	monitor_stop(daemon);
}

static void destroy(void *daemon)
{
	monitor_destroy(daemon);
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
