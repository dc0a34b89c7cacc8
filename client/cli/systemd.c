#include "client/cli/systemd.h"

#include <libgen.h>
#include <pwd.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/cli/files.h"
#include "client/cli/output.h"
#include "common/base/file.h"

int systemd_check(void)
{
	if (geteuid() != 0)
		return fail("only root can run the daemons of " SYSTEM_CONF_DIR "; to run them as "
			    "yourself, name another place with -c FOLDER/tenure.conf");
	if (!getpwnam(SYSTEM_USER))
		return fail("there is no user '" SYSTEM_USER "'; install Tenure's package");
	/* The daemons' user must be able to reach whatever is made from here on. */
	umask(022);
	if (mkdir(SYSTEM_DATA_DIR, 0755) && errno != EEXIST)
		return fail("cannot create " SYSTEM_DATA_DIR ": %s", strerror(errno));
	return systemd_hand_over(SYSTEM_DATA_DIR "/");
}

static int systemctl(const char *verb, const char *unit, const char *flag)
{
	const char *argv[] = { "systemctl", verb, unit, flag, NULL };
	int status = 0;
	pid_t pid;

	signal(SIGCHLD, SIG_DFL);
	int err = posix_spawnp(&pid, argv[0], NULL, NULL, (char **)argv, environ);

	if (err)
		return fail("cannot run systemctl: %s", strerror(err));
	if (waitpid(pid, &status, 0) < 0 || status)
		return fail("`systemctl %s %s` failed", verb, unit ? unit : "");
	return 0;
}

int systemd_run(const char *verb, const struct local_daemon *daemon)
{
	char unit[64];

	snprintf(unit, sizeof(unit), "tenure-%.3s@%s", daemon->name, DAEMON_ID(daemon));
	return systemctl(verb, unit, strcmp(verb, "stop") == 0 ? NULL : "--now");
}

int systemd_hand_over(const char *path)
{
	const struct passwd *user = getpwnam(SYSTEM_USER);

	if (!user || lchown(path, user->pw_uid, user->pw_gid))
		return fail("cannot give %s to the user " SYSTEM_USER ": %s", path,
			    strerror(errno));
	return 0;
}

static struct local_path permit_of(const struct local_daemon *daemon, bool is_device)
{
	struct local_path path;

	if (is_device)
		snprintf(path.text, sizeof(path.text), "/etc/udev/rules.d/90-tenure-%s.rules",
			 daemon->name);
	else
		snprintf(path.text, sizeof(path.text),
			 "/etc/systemd/system/tenure-osd@%s.service.d/store.conf",
			 DAEMON_ID(daemon));
	return path;
}

int systemd_allow_store(const struct local_daemon *daemon, const char *path, bool is_device)
{
	struct local_path permit = permit_of(daemon, is_device), folder = permit;
	char text[2 * PATH_MAX + 128], real[PATH_MAX];
	struct error error;

	if (!realpath(path, real))
		return fail("cannot find %s: %s", path, strerror(errno));
	if (is_device)
		snprintf(text, sizeof(text),
			 "SUBSYSTEM==\"block\", %s==\"%s\", OWNER=\"" SYSTEM_USER "\"\n",
			 strcmp(real, path) == 0 ? "KERNEL" : "SYMLINK", path + strlen("/dev/"));
	else
		snprintf(text, sizeof(text),
			 "[Unit]\nRequiresMountsFor=%s\n\n[Service]\nReadWritePaths=%s\n", path,
			 path);
	folder_create(dirname(folder.text));
	if (file_replace(permit.text, bytes_of_string(text), &error))
		return fail("%s", error.text);
	return systemd_hand_over(real) || (!is_device && systemctl("daemon-reload", NULL, NULL));
}

void systemd_forget_store(const struct local_daemon *daemon)
{
	unlink(permit_of(daemon, true).text);
	unlink(permit_of(daemon, false).text);
}
