/* --rebuild. The old store is kept, since nothing here can tell that it holds no last copy. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/log.h"
#include "osd/tools/tools.h"

#define ASIDE "set-aside."

/* It refuses the store of another OSD or a newer version, and one that is in use. */
static int check_is_ours(const struct daemon_setup *setup, int folder, struct error *error)
{
	struct inspection inspection = { 0 };
	int err = inspection_open(&inspection, setup, error);

	if (!err)
		inspection_close(&inspection);
	/* Without `block`, the rest shows that this is an OSD's folder. */
	if (err == -ENOENT && (faccessat(folder, "index", F_OK, 0) == 0 ||
			       faccessat(folder, ASIDE "1", F_OK, 0) == 0))
		return 0;
	return store_error_is_damage(err) ? 0 : err;
}

static int move_into(int folder, const char *aside, const char *name)
{
	char target[64];

	snprintf(target, sizeof(target), "%s/%s", aside, name);
	return renameat(folder, name, folder, target) && errno != ENOENT ? -errno : 0;
}

static int set_aside(const char *path, int folder, bool keeps_block, struct error *error)
{
	char aside[32];
	int err = -EEXIST;

	for (unsigned number = 1; err == -EEXIST; number++) {
		snprintf(aside, sizeof(aside), ASIDE "%u", number);
		err = mkdirat(folder, aside, 0700) ? -errno : 0;
	}
	if (!err)
		err = move_into(folder, aside, "index");
	if (!err && !keeps_block)
		err = move_into(folder, aside, "block");
	if (!err && fsync(folder))
		err = -errno;
	if (err)
		return error_set_errno(error, err, "cannot move the store to %s/%s", path, aside);
	log_warn("the old %s is in %s/%s; remove that once no PG is down, incomplete or has "
		 "unfound objects",
		 keeps_block ? "index" : "store", path, aside);
	return 0;
}

/*
 * A service manager may be starting the OSD again and again meanwhile. A device cannot be set
 * aside, and moving the link to it would put the new store on the folder's disk. So it has to be
 * blank.
 */
static int set_aside_locked(struct io *io, const char *path, int folder, struct error *error)
{
	char block[sizeof(option_text_t) + sizeof("/block")];
	struct io_file *file;
	struct stat status;

	snprintf(block, sizeof(block), "%s/block", path);

	bool is_elsewhere = lstat(block, &status) == 0 && !S_ISREG(status.st_mode);
	int opened = io_open_file(io, block, is_elsewhere ? BLOCK_BYTES : 0, &file);

	if (opened == -EEXIST)
		return error_set(
			error, opened,
			"%s leads to a device, whose store cannot be set aside; once no PG "
			"is down or has unfound objects, zero its first 128 KiB, and "
			"rebuild again",
			block);
	if (opened && (opened != -ENOENT || is_elsewhere))
		return error_set_errno(error, opened, "cannot lock %s", block);

	int err = set_aside(path, folder, is_elsewhere, error);

	if (!opened)
		io_close_file(file);
	return err;
}

int tool_rebuild(const struct daemon_setup *setup, UNUSED struct loop *loop,
		 UNUSED char *const *operands, struct error *error)
{
	const char *path = setup->options->osd_data;
	int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0)
		return error_set_errno(error, -errno, "cannot open the folder '%s'", path);

	int err = check_is_ours(setup, folder, error);

	if (!err)
		err = set_aside_locked(setup->io, path, folder, error);
	close(folder);
	return err;
}
