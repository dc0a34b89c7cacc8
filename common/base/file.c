#include "common/base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static int read_to_end(int fd, size_t most, struct builder *out)
{
	enum {
		STEP = 16384
	};

	for (size_t total = 0; total <= most;) {
		uint8_t *to = builder_extend(out, STEP);

		if (!to)
			return -ENOMEM;
		out->length -= STEP;

		ssize_t got = TEMP_FAILURE_RETRY(read(fd, to, STEP));

		if (got < 0)
			return -errno;
		if (got == 0) {
			*to = '\0';
			return 0;
		}
		out->length += got;
		total += got;
	}
	return -EFBIG;
}

int file_read(const char *path, size_t most, struct builder *out, struct error *error)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	int err = fd < 0 ? -errno : read_to_end(fd, most, out);

	if (fd >= 0)
		close(fd);
	return err ? error_set_errno(error, err, "cannot read %s", path) : 0;
}

int file_sync_name(const char *path)
{
	char copy[PATH_MAX];

	if (snprintf(copy, sizeof(copy), "%s", path) >= (int)sizeof(copy))
		return -ENAMETOOLONG;

	int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return -errno;

	int err = fsync(fd) ? -errno : 0;

	close(fd);
	return err;
}

static int write_all(int fd, bytes_t content)
{
	for (size_t done = 0; done < content.length;) {
		ssize_t put =
			TEMP_FAILURE_RETRY(write(fd, content.data + done, content.length - done));

		if (put < 0)
			return -errno;
		done += put;
	}
	return 0;
}

/* Writes the content under a name of its own beside `path`, and leaves nothing on failure. */
static int write_draft(const char *path, bytes_t content, mode_t mode, bool durable,
		       char draft[PATH_MAX])
{
	if (snprintf(draft, PATH_MAX, "%s.XXXXXX", path) >= PATH_MAX)
		return -ENAMETOOLONG;

	int fd = mkostemp(draft, O_CLOEXEC);

	if (fd < 0)
		return -errno;

	int err = fchmod(fd, mode) ? -errno : write_all(fd, content);

	if (!err && durable && fsync(fd))
		err = -errno;
	if (close(fd) && !err)
		err = -errno;
	if (err)
		unlink(draft);
	return err;
}

static int replace(const char *path, bytes_t content, mode_t mode, bool durable,
		   struct error *error)
{
	char draft[PATH_MAX];
	int err = write_draft(path, content, mode, durable, draft);

	if (!err && rename(draft, path)) {
		err = -errno;
		unlink(draft);
	}
	if (!err && durable)
		err = file_sync_name(path);
	return err ? error_set_errno(error, err, "cannot write %s", path) : 0;
}

int file_replace(const char *path, bytes_t content, struct error *error)
{
	return replace(path, content, 0644, false, error);
}

int file_replace_private(const char *path, bytes_t content, struct error *error)
{
	return replace(path, content, 0600, true, error);
}

int file_create_private(const char *path, bytes_t content, struct error *error)
{
	char draft[PATH_MAX];
	int err = write_draft(path, content, 0600, true, draft);

	if (!err) {
		err = link(draft, path) ? -errno : 0;
		unlink(draft);
	}
	if (!err)
		err = file_sync_name(path);
	return err ? error_set_errno(error, err, "cannot create %s", path) : 0;
}

int folder_is_empty(const char *path)
{
	return folder_holds_only(path, ".");
}

int folder_holds_only(const char *path, const char *name)
{
	DIR *folder = opendir(path);
	const struct dirent *entry;
	bool empty = true;

	if (!folder)
		return errno == ENOENT ? 1 : -errno;
	while (empty && (entry = readdir(folder)))
		empty = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
			strcmp(entry->d_name, "lost+found") == 0 ||
			strcmp(entry->d_name, name) == 0;
	closedir(folder);
	return empty;
}
