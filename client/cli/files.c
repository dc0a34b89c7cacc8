#include "client/cli/files.h"

#include "common/base/object_key.h"

#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Faults on small pages would take much of a large transfer's time. Its start keeps them. */
char *file_buffer(size_t size)
{
	char *buffer = must(malloc(size));
	size_t start = MIB(3) - ((uintptr_t)buffer + MIB(1)) % MIB(2);

	if (size > start + MIB(2))
		madvise(buffer + start, size - start, MADV_HUGEPAGE);
	return buffer;
}

int file_read_all(int fd, char **data, size_t *size)
{
	struct stat status;
	size_t room;

	*data = NULL;
	*size = 0;
	if (fstat(fd, &status))
		return -errno;
	if (status.st_size > MAX_OBJECT_BYTES)
		return -EFBIG;
	/* The size is a hint: a pipe has none, and a file may grow. One more byte shows the end. */
	room = status.st_size + 1;
	*data = file_buffer(room);
	while (*size <= MAX_OBJECT_BYTES) {
		ssize_t got;

		if (*size == room) {
			room = MIN(2 * room + KIB(64), (size_t)MAX_OBJECT_BYTES + 1);
			*data = must(realloc(*data, room));
		}
		got = read(fd, *data + *size, room - *size);
		if (got <= 0)
			return got ? -errno : 0;
		*size += got;
	}
	return -EFBIG;
}

int file_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t put = write(fd, (const char *)data + done, size - done);

		if (put < 0)
			return -errno;
		done += put;
	}
	return 0;
}

static int write_and_rename(int folder, const char *name, const struct stat *old, const void *data,
			    size_t size)
{
	char temporary[32];
	int fd, err;

	snprintf(temporary, sizeof(temporary), ".tenure-%08x%08x", arc4random(), arc4random());
	fd = openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old ? 0600 : 0666);
	if (fd < 0)
		return -errno;
	err = file_write_all(fd, data, size);
	/* Without the sync, a power cut could leave neither the old contents nor the new. */
	if (!err && old && (fchmod(fd, old->st_mode & ACCESSPERMS) || fsync(fd)))
		err = -errno;
	if (close(fd) && !err)
		err = -errno;
	if (!err && renameat(folder, temporary, folder, name))
		err = -errno;
	if (err)
		unlinkat(folder, temporary, 0);
	return err;
}

int file_replace_at(int folder, const char *name, const void *data, size_t size)
{
	struct stat old;
	bool exists = fstatat(folder, name, &old, AT_SYMLINK_NOFOLLOW) == 0;
	sigset_t all, before;
	int err;

	if (!exists && errno != ENOENT)
		return -errno;
	if (exists && !S_ISREG(old.st_mode))
		return -EEXIST;
	/* Ctrl-C takes effect afterwards, and so leaves no temporary file. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	err = write_and_rename(folder, name, exists ? &old : NULL, data, size);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return err;
}

static int check_relative_path(const char *path, struct error *error)
{
	for (const char *part = path;; part++) {
		size_t length = strcspn(part, "/");

		if (length <= 2 && strspn(part, ".") == length)
			return error_set(error, -EINVAL,
					 "a part of the name is empty, '.' or '..'");
		if (length > NAME_MAX)
			return error_set(error, -ENAMETOOLONG,
					 "a part of the name is longer than %d bytes", NAME_MAX);
		part += length;
		if (!*part)
			return 0;
	}
}

static int enter_folder(int parent, const char *name)
{
	const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
	int fd = openat(parent, name, flags);

	if (fd < 0 && errno == ENOENT && (mkdirat(parent, name, 0777) == 0 || errno == EEXIST))
		fd = openat(parent, name, flags);
	return fd < 0 ? -errno : fd;
}

static int replace_beneath(int folder, const char *path, const void *data, size_t size)
{
	const char *slash = strchr(path, '/');
	char *name;
	int inner, err;

	if (!slash)
		return file_replace_at(folder, path, data, size);
	name = must(strndup(path, slash - path));
	inner = enter_folder(folder, name);
	free(name);
	if (inner < 0)
		return inner;
	err = replace_beneath(inner, slash + 1, data, size);
	close(inner);
	return err;
}

static int save_to_stream(int fd, const void *data, size_t size)
{
	int err;

	if (fd < 0)
		return -errno;
	err = file_write_all(fd, data, size);
	return close(fd) && !err ? -errno : err;
}

static int save_to_file(const char *path, const void *data, size_t size)
{
	/* The user named this path, so a link is followed, and its target is what is replaced. */
	char *target = realpath(path, NULL), *copy;
	int folder, err;

	if (!target)
		target = must(strdup(path));
	copy = must(strdup(target));
	folder = open(dirname(copy), O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0) {
		err = -errno;
	} else {
		err = file_replace_at(folder, basename(target), data, size);
		close(folder);
	}
	free(copy);
	free(target);
	return err;
}

/* The descriptor that a path stands for, or -1. */
static int named_descriptor(const char *path)
{
	static const char *const folders[] = { "/dev/fd/", "/proc/self/fd/" };

	if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
		return STDOUT_FILENO;
	if (strcmp(path, "/dev/stderr") == 0)
		return STDERR_FILENO;
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		size_t length = strlen(folders[i]);
		const char *end;
		long fd;

		if (strncmp(path, folders[i], length) != 0)
			continue;
		fd = strtol(path + length, (char **)&end, 10);
		return end > path + length && !*end && fd >= 0 && fd <= INT_MAX ? (int)fd : -1;
	}
	return -1;
}

int file_save(const char *path, const void *data, size_t size)
{
	int given = named_descriptor(path);
	struct stat status;

	/* One that closes on exec was not inherited: it is the library's. */
	if (given >= 0)
		return fcntl(given, F_GETFD) ? -EBADF : save_to_stream(dup(given), data, size);
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return save_to_stream(open(path, O_WRONLY | O_CLOEXEC), data, size);
	return save_to_file(path, data, size);
}

int file_replace_beneath(int root, const char *path, const void *data, size_t size,
			 struct error *error)
{
	int err = check_relative_path(path, error);

	if (err)
		return err;
	err = replace_beneath(root, path, data, size);
	if (err == -EEXIST)
		return error_set(error, err, "a folder, link or special file has that name");
	if (err == -ENOTDIR || err == -ELOOP)
		return error_set(error, err, "a file or link stands where it needs a folder");
	return err ? error_set(error, err, "%s", strerror(-err)) : 0;
}

int folder_create(const char *path)
{
	const char *slash = strrchr(path, '/');
	char *parent;
	int err;

	if (mkdir(path, 0777) == 0 || errno == EEXIST)
		return 0;
	if (errno != ENOENT || !slash)
		return -errno;
	parent = must(strndup(path, slash - path));
	err = folder_create(parent);
	free(parent);
	if (!err && mkdir(path, 0777) && errno != EEXIST)
		err = -errno;
	return err;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *position)
{
	return remove(path);
}

int folder_remove(const char *path)
{
	if (nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) && errno != ENOENT)
		return -errno;
	return 0;
}
