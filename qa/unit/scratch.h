/* A folder for the files of one test, which goes when the test ends. */
#pragma once

#include <check.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/file.h"

static inline int scratch_remove_one(const char *path, UNUSED const struct stat *status,
				     UNUSED int type, UNUSED struct FTW *walk)
{
	return remove(path);
}

static char scratch_folder[PATH_MAX];
static pid_t scratch_owner;

static inline void scratch_remove(void)
{
	if (getpid() == scratch_owner)
		nftw(scratch_folder, scratch_remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

/* Makes a new folder the working one. It is under /var/tmp, which unlike /tmp is on a disk. */
static inline const char *scratch_enter(void)
{
	char pattern[] = "/var/tmp/tenure-test-XXXXXX";

	scratch_remove();
	ck_assert(mkdtemp(pattern) && realpath(pattern, scratch_folder));
	ck_assert_int_eq(chdir(scratch_folder), 0);
	scratch_owner = getpid();
	atexit(scratch_remove);
	return scratch_folder;
}

static inline void scratch_write(const char *path, const char *text)
{
	ck_assert_int_eq(file_replace(path, bytes_of_string(text), NULL), 0);
}

static inline void assert_mentions(const char *text, const char *part)
{
	ck_assert_msg(strstr(text, part) != NULL, "\"%s\" does not say \"%s\"", text, part);
}
