/* Small files that are read or written whole. These block, so they are not for a daemon's logic. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/error.h"

/* Appends to `out`, and keeps a NUL behind it. Returns -EFBIG for more than `most` bytes. */
int file_read(const char *path, size_t most, struct builder *out, struct error *error);
/* Readers see the old content or the new. It need not survive a loss of power. */
int file_replace(const char *path, bytes_t content, struct error *error);
/* Durably makes a file that only its owner can read, whole or not at all. Fails if it exists. */
int file_create_private(const char *path, bytes_t content, struct error *error);
/* The same in place of the file that is there, if any. */
int file_replace_private(const char *path, bytes_t content, struct error *error);
/* Makes the name `path` durable in its folder. */
int file_sync_name(const char *path);
/* 1 if it is absent or holds nothing but a file system's own `lost+found`; 0; or an error. */
int folder_is_empty(const char *path);
/* The same, but it may also hold `name`. */
int folder_holds_only(const char *path, const char *name);
