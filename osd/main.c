#include <stdio.h>

#include "osd/map_file.h"
#include "osd/tools/tools.h"

struct process {
	struct osd *osd;
	struct map_file *maps;
	bool has_run;
};

static int start(const struct daemon_setup *setup, void **daemon, struct error *error)
{
	static struct process process;
	struct named_key key;
	char entity[ENTITY_NAME_SIZE];

	snprintf(entity, sizeof(entity), "osd.%s", setup->id);
	int err = keyring_find(setup->options->keyring, entity, &key, error);

	if (!err)
		err = map_file_open(setup->io, setup->options->osd_data, &process.maps, error);
	if (err)
		return err;
	/* If it is starting again, it has had newer settings than the file may hold. */
	if (map_file_newest(process.maps) && !process.has_run)
		daemon_configure(setup->host, map_file_newest(process.maps)->cluster.settings,
				 EFFECT_RESTART);
	err = osd_start(setup, &key, NULL, &process.osd, error);
	if (!err)
		map_file_follow(process.maps, process.osd);
	*daemon = &process;
	return err;
}

static void stop(void *process)
{
	osd_stop(((struct process *)process)->osd);
}

static void destroy(void *daemon)
{
	struct process *process = daemon;

	map_file_close(process->maps);
	osd_destroy(process->osd);
	process->has_run = true;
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
