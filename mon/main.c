/* tenure-mon */
#include <dirent.h>

#include "mon/monitor.h"

/* A folder that holds anything, but for a new file system's own entry, may be somebody else's. */
static int check_empty(const char *path, struct error *error)
{
	DIR *folder = opendir(path);
	int err = 0;

	if (!folder)
		return error_set_errno(error, -errno, "cannot open mon_data '%s'", path);
	for (const struct dirent *entry = readdir(folder); entry && !err; entry = readdir(folder))
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
		    strcmp(entry->d_name, "lost+found") != 0)
			err = error_set(error, -ENOTEMPTY,
					"%s is not empty, so --mkfs leaves it alone", path);
	closedir(folder);
	return err;
}

static int start(const struct daemon_setup *setup, void **daemon, struct error *error)
{
	struct monitor *monitor = NULL;
	struct named_key *keys = NULL;

	if (!setup->options->keyring[0])
		return error_set(error, -EINVAL, "keyring is not set");
	int err = setup->mkfs ? check_empty(setup->options->mon_data, error) : 0;

	if (err)
		return err;
	int count = keyring_read(setup->options->keyring, &keys, error);

	if (count < 0)
		return count;
	err = monitor_start(setup, keys, count, NULL, &monitor, error);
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

	return daemon_main(&class, argc, argv);
}
