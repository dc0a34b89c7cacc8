/* `tenure run`: one program gets our library in place of librados, and a cluster's configuration.
 */
#include <unistd.h>

#include "client/cli/command.h"
#include "client/cli/output.h"
#include "client/cli/processes.h"

/* As a shell's. */
enum {
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127
};

/* The loader passes over what it cannot find, and would give the program Ceph's library. */
static int prefer_our_library(void)
{
	const char *others = getenv("LD_LIBRARY_PATH");
	char programs[PATH_MAX], library[PATH_MAX + 32], *paths;

	if (folder_of_programs(programs))
		return EXIT_FAILURE;
	snprintf(library, sizeof(library), "%s/../lib/tenure/librados.so.2", programs);
	if (access(library, R_OK))
		return fail("cannot read %s: %s", library, strerror(errno));
	if (strpbrk(programs, ":;$"))
		return fail("the loader cannot be given a path with : ; or $ in it: %s", library);
	if (asprintf(&paths, "%s/../lib/tenure%s%s", programs, others && *others ? ":" : "",
		     others ? others : "") < 0 ||
	    setenv("LD_LIBRARY_PATH", paths, true))
		out_of_memory();
	free(paths);
	return 0;
}

/* Absolute, since the program may change its folder. */
static int name_configuration(const char *conf)
{
	char path[PATH_MAX];

	if (!realpath(conf, path) || access(path, R_OK))
		return fail("cannot read %s: %s", conf, strerror(errno));
	if (setenv("TENURE_CONF", path, true) || setenv("CEPH_CONF", path, true))
		out_of_memory();
	return 0;
}

int run_program(struct invocation *call)
{
	int cause;

	if (name_configuration(conf_path(call)) || prefer_our_library())
		return EXIT_FAILURE;
	execvp(call->operands[0], call->operands);
	cause = errno;
	fail("cannot run '%s': %s", call->operands[0], strerror(cause));
	return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
