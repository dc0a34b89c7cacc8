#include "client/cli/medium.h"

#include <blkid.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "client/cli/files.h"
#include "client/cli/host_layout.h"
#include "client/cli/output.h"
#include "client/cli/systemd.h"
#include "common/base/file.h"

enum {
	BLANK_HEAD_BYTES = 1 << 20,
	FOLDER_PERCENT = 90
};

static int check_signatures(int fd, const char *path)
{
	blkid_probe probe = must(blkid_new_probe());
	const char *kind = "several signatures";
	int status = 0;

	blkid_probe_enable_partitions(probe, true);
	blkid_probe_set_superblocks_flags(probe, BLKID_SUBLKS_TYPE | BLKID_SUBLKS_BADCSUM);
	int found = blkid_probe_set_device(probe, fd, 0, 0) ? -1 : blkid_do_safeprobe(probe);

	if (found == -1)
		status = fail("cannot examine %s", path);
	/* A partition has an entry in its disk's table, which says nothing of its contents. */
	else if (found == -2 || blkid_probe_lookup_value(probe, "TYPE", &kind, NULL) == 0 ||
		 blkid_probe_lookup_value(probe, "PTTYPE", &kind, NULL) == 0)
		status = fail("%s holds data (%s), so it is left alone; `blkdiscard --zeroout` "
			      "destroys that",
			      path, kind);
	blkid_free_probe(probe);
	return status;
}

/* For data that libblkid does not know, an OSD's store among them. */
static int check_head(int fd, const char *path)
{
	uint8_t *head = must(calloc(1, BLANK_HEAD_BYTES));
	ssize_t got = pread(fd, head, BLANK_HEAD_BYTES, 0);
	bool blank = !head[0] && memcmp(head, head + 1, BLANK_HEAD_BYTES - 1) == 0;

	free(head);
	if (got != BLANK_HEAD_BYTES)
		return fail("cannot read %s: %s", path,
			    got < 0 ? strerror(errno) : "it is too small");
	return blank ? 0
		     : fail("%s holds data (its first MiB is not all zeros), so it is left alone; "
			    "`blkdiscard --zeroout` destroys that",
			    path);
}

/* Names such as /dev/sdb change from one boot to the next. */
static void choose_lasting_name(struct medium *medium, dev_t device)
{
	struct stat status;
	glob_t names;

	if (glob("/dev/disk/by-{id,partuuid,path}/*", GLOB_BRACE, NULL, &names) == 0) {
		for (char **name = names.gl_pathv; *name; name++) {
			if (stat(*name, &status) == 0 && status.st_rdev == device) {
				snprintf(medium->path, sizeof(medium->path), "%s", *name);
				break;
			}
		}
	}
	globfree(&names);
}

static int check_device(const char *path, dev_t device, struct medium *medium)
{
	int fd = open(path, O_RDONLY | O_EXCL | O_CLOEXEC);

	if (fd < 0)
		return fail("cannot use %s: %s", path,
			    errno == EBUSY ? "it is mounted, or otherwise in use"
					   : strerror(errno));
	int status = check_signatures(fd, path) || check_head(fd, path);

	close(fd);
	if (!status && access(path, W_OK))
		return fail("cannot write %s: %s", path, strerror(errno));
	medium->is_device = true;
	choose_lasting_name(medium, device);
	return status;
}

static int check_folder(const char *path, struct medium *medium)
{
	int empty = folder_is_empty(path);
	struct statvfs system;

	if (empty < 0 || access(path, W_OK) || statvfs(path, &system))
		return fail("cannot use %s as a folder: %s", path,
			    strerror(empty < 0 ? -empty : errno));
	if (!empty)
		return fail("%s is not empty, so it is left alone", path);
	medium->size_bytes = system.f_bavail * system.f_frsize / 100 * FOLDER_PERCENT;
	return 0;
}

int medium_check(const struct local_cluster *host, const char *given, struct medium *medium)
{
	struct stat status;

	*medium = (struct medium){ 0 };
	if (!given)
		return 0;
	if (stat(given, &status) && strncmp(given, "/dev/", 5) == 0)
		return fail("there is no device %s", given);
	int err = folder_create(given);

	if (err || !realpath(given, medium->path) || stat(medium->path, &status))
		return fail("cannot use %s: %s", given, strerror(err ? -err : errno));
	if (S_ISBLK(status.st_mode) ? check_device(given, status.st_rdev, medium)
				    : check_folder(medium->path, medium))
		return EXIT_FAILURE;
	if (host->under_systemd &&
	    (!local_value_is_plain(medium->path) || strpbrk(medium->path, " %*?[|") ||
	     (medium->is_device && strncmp(medium->path, "/dev/", 5) != 0)))
		return fail(
			"'%s' cannot be written in a unit or a rule of udev; choose a plainer path",
			medium->path);
	return 0;
}

static int attach(const struct local_cluster *host, const struct local_daemon *daemon,
		  const struct medium *medium)
{
	struct local_path store = local_store(host, daemon), link = store;

	if (medium->is_device)
		snprintf(link.text, sizeof(link.text), "%.1000s/block", store.text);
	if ((medium->is_device && mkdir(store.text, 0700)) || symlink(medium->path, link.text) ||
	    file_sync_name(link.text) || file_sync_name(store.text))
		return fail("cannot create %s: %s", link.text, strerror(errno));
	return host->under_systemd ? systemd_allow_store(daemon, medium->path, medium->is_device)
				   : 0;
}

/* `size` counts only where the configuration gives none. */
static int start_sized(const struct local_cluster *host, const struct local_daemon *daemon,
		       const char *mode, uint64_t size_bytes)
{
	struct options options;
	char setting[48];

	if (local_read_options(host, daemon->name, &options))
		return EXIT_FAILURE;
	bool sets = size_bytes && !options.given[OPTION_INDEX_osd_size];

	snprintf(setting, sizeof(setting), "osd_size=%" PRIu64 "M", size_bytes / MIB(1));
	return host_start_new(host, daemon,
			      (const char *[]){ mode, sets ? "--set" : NULL, setting, NULL });
}

int medium_start_osd(const struct local_cluster *host, const struct local_daemon *daemon,
		     const struct medium *medium)
{
	return (medium->path[0] && attach(host, daemon, medium)) ||
	       start_sized(host, daemon, "--mkfs", medium->size_bytes);
}

int medium_rebuild_osd(const struct local_cluster *host, const struct local_daemon *daemon)
{
	char block[PATH_MAX];
	struct stat status;

	snprintf(block, sizeof(block), "%.1000s/block", local_store(host, daemon).text);
	bool has_size = stat(block, &status) == 0 && (uint64_t)status.st_size >= GIB(1);

	return start_sized(host, daemon, "--rebuild", has_size ? status.st_size : 0);
}
