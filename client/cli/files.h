/* Local files, read and replaced whole. Each function returns 0 or a negative errno. */
#pragma once

#include "common/base/error.h"

/* Memory for a file's data, for free(). */
char *file_buffer(size_t size);
/* Reads to the end, into memory for free(). Gives -EFBIG for more than an object can hold. */
int file_read_all(int fd, char **data, size_t *size);
int file_write_all(int fd, const void *data, size_t size);

/*
 * Gives `name` in `folder` new contents, all at once or not at all, and keeps its permissions.
 * It follows no link: -EEXIST says that something other than a regular file has the name.
 */
int file_replace_at(int folder, const char *name, const void *data, size_t size);

/* The same for a relative path, whose folders it creates. It never leaves `root`. */
int file_replace_beneath(int root, const char *path, const void *data, size_t size,
			 struct error *error);

/* Writes where a user says: to a file, which it replaces whole, to a device, or to - . */
int file_save(const char *path, const void *data, size_t size);

/* Creates a folder and those above it, unless they exist. */
int folder_create(const char *path);
/* Removes a file, or a folder with all that is in it. What is absent is no error. */
int folder_remove(const char *path);
