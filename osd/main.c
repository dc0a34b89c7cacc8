#include <stdio.h>
#include <unistd.h>

#include "osd/osd.h"
#include "osd/tools/tools.h"

static int start(const struct daemon_setup *given, void **daemon, struct error *error)
{
	static struct options options;
	struct daemon_setup setup = *given;
	struct named_key key;
	char entity[ENTITY_NAME_SIZE];

	options = *given->options;
	setup.options = &options;
	if (!options.host[0] && gethostname(options.host, sizeof(options.host)))
		return error_set_errno(error, -errno, "cannot find this machine's name");
	snprintf(entity, sizeof(entity), "osd.%s", setup.id);

	int err = keyring_find(options.keyring, entity, &key, error);

	return err ? err : osd_start(&setup, &key, NULL, (struct osd **)daemon, error);
}

static void stop(void *osd)
{
	osd_stop(osd);
}

static void destroy(void *osd)
{
	osd_destroy(osd);
}

int main(int argc, char **argv)
{
	static const struct daemon_class class = {
		.type = "osd",
		.summary = "Stores and serves a share of a Tenure cluster's objects.",
		.start = start,
		.stop = stop,
		.destroy = destroy,
		.tools = {
			{ "fsck", "", "check the store, and change nothing", 0, tool_fsck, false },
			{ "export", "POOL FILE", "write a dump of the pool with that number", 2, tool_export, false },
			{ "prove-dead", "", "have the monitors end the wait for its leases", 0, tool_prove_dead, false },
			{ "rebuild", "", "set the store aside, and start with a new one", 0, tool_rebuild, true },
		},
	};

	return daemon_main(&class, argc, argv);
}
