#include "common/io/daemon_log.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "common/base/log.h"

static const struct {
	const char *name;
	int priority;
} levels[] = {
	{ "error", LOG_ERR }, { "warn", LOG_WARNING }, { "info", LOG_INFO }, { "debug", LOG_DEBUG }
};

static struct {
	int fd;
	bool open, is_journal;
	option_text_t path;
	_Atomic uint64_t most_bytes;
	pthread_mutex_t rotating;
} output = { .fd = STDERR_FILENO, .rotating = PTHREAD_MUTEX_INITIALIZER };

static int open_file(void)
{
	return open(output.path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0640);
}

static bool is_file(int fd, const struct stat *file)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_dev == file->st_dev &&
	       status.st_ino == file->st_ino;
}

/* What a dying process writes to standard error follows the log, if it went there. */
static void rotate_if_full(void)
{
	char previous[sizeof(output.path) + 2];
	struct stat file;

	if (fstat(output.fd, &file) || !S_ISREG(file.st_mode) ||
	    (uint64_t)file.st_size < output.most_bytes)
		return;
	snprintf(previous, sizeof(previous), "%s.1", output.path);
	int fresh = rename(output.path, previous) == 0 || errno == ENOENT ? open_file() : -1;

	/* Where no file can be made, the limit still holds. */
	if (fresh < 0) {
		(void)!ftruncate(output.fd, 0);
		return;
	}
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
		if (is_file(fd, &file))
			dup2(fresh, fd);
	dup3(fresh, output.fd, O_CLOEXEC);
	close(fresh);
}

/* One write for each line, so that those of several threads or processes do not mix. */
static void write_line(enum log_level level, const char *text)
{
	char stamp[32], line[4200];
	struct timespec now;
	struct tm utc;

	clock_gettime(CLOCK_REALTIME, &now);
	strftime(stamp, sizeof(stamp), "%FT%T", gmtime_r(&now.tv_sec, &utc));

	int length = output.is_journal
			     ? snprintf(line, sizeof(line), "<%d>%.4096s\n", levels[level].priority,
					text)
			     : snprintf(line, sizeof(line), "%s.%06ldZ %-5s %.4096s\n", stamp,
					now.tv_nsec / 1000, levels[level].name, text);

	if (output.path[0] && pthread_mutex_trylock(&output.rotating) == 0) {
		rotate_if_full();
		pthread_mutex_unlock(&output.rotating);
	}
	(void)!write(output.fd, line, length);
}

/* systemd names the stream that it reads, as DEVICE:INODE. */
static bool stderr_is_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat journal = { 0 };
	char *colon;

	if (!stream)
		return false;
	journal.st_dev = strtoull(stream, &colon, 10);
	journal.st_ino = *colon ? strtoull(colon + 1, NULL, 10) : 0;
	return is_file(STDERR_FILENO, &journal);
}

int daemon_log_open(const struct options *options, struct error *error)
{
	memcpy(output.path, options->log_file, sizeof(output.path));
	int fd = output.path[0] ? open_file() : STDERR_FILENO;

	if (fd < 0)
		return error_set_errno(error, -errno, "cannot open %s", output.path);
	output.fd = fd;
	output.open = true;
	output.is_journal = !output.path[0] && stderr_is_journal();
	daemon_log_configure(options);
	log_sink = write_line;
	return 0;
}

void daemon_log_configure(const struct options *options)
{
	output.most_bytes = options->log_max_size;
	for (size_t level = 0; level < ARRAY_SIZE(levels); level++)
		if (strcmp(options->log_level, levels[level].name) == 0)
			log_threshold = level;
}

bool daemon_log_is_open(void)
{
	return output.open;
}

bool daemon_log_is_stderr(void)
{
	return output.open && output.fd == STDERR_FILENO;
}
