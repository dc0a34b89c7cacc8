/* Runs daemon_main in child processes, around a daemon that does little but hold a lock. */
#include "common/io/daemon.h"

#include <signal.h>
#include <sys/wait.h>
#include <sysexits.h>

#include "qa/unit/scratch.h"
#include "qa/unit/unit.h"

struct toy {
	struct daemon_host *host;
	struct io *io;
	struct io_file *file;
	struct io_work hang;
	bool doomed;
};

static void hang_for_ever(UNUSED struct io_work *work)
{
	for (;;)
		pause();
}

static int toy_start(const struct daemon_setup *setup, void **daemon, struct error *error)
{
	static struct toy toy;
	int err = io_open_file(setup->io, "block", setup->mkfs ? MIB(1) : 0, &toy.file);

	if (err)
		return error_set_errno(error, err, "cannot open block");
	toy.host = setup->host;
	toy.io = setup->io;
	toy.doomed = strcmp(setup->options->rack, "doomed") == 0;
	*daemon = &toy;
	setup->host->ready(setup->host);
	return 0;
}

static void toy_stop(void *daemon)
{
	struct toy *toy = daemon;

	toy->hang.run = hang_for_ever;
	if (toy->doomed)
		io_work(toy->io, &toy->hang);
	toy->host->exit(toy->host, toy->doomed ? "the disk hangs" : NULL);
}

static void toy_destroy(void *daemon)
{
	io_close_file(((struct toy *)daemon)->file);
}

static const char *content_of(const char *path)
{
	static struct builder text;

	text.length = 0;
	ck_assert_int_eq(file_read(path, MIB(1), &text, NULL), 0);
	return (char *)text.data;
}

/* Returns once the daemon has closed its descriptor for news. */
static pid_t launch(const char *argument, const char *expected_news)
{
	static const struct daemon_class class = { .type = "osd",
						   .summary = "A toy.",
						   .start = toy_start,
						   .stop = toy_stop,
						   .destroy = toy_destroy };
	char *argv[] = { "toy", "--ready-fd=99", "-c", "conf", "-i", "3", (char *)argument, NULL };
	char news[1024] = "";
	int ends[2];

	ck_assert_int_eq(pipe(ends), 0);

	pid_t child = fork();

	if (child == 0) {
		dup2(ends[1], 99);
		close(ends[1]);
		_exit(daemon_main(&class, ARRAY_SIZE(argv) - 1, argv));
	}
	close(ends[1]);
	ck_assert_int_gt(read(ends[0], news, sizeof(news) - 1), 0);
	close(ends[0]);
	assert_mentions(news, expected_news);
	return child;
}

static int status_of(pid_t child)
{
	int status;

	ck_assert(waitpid(child, &status, 0) == child && WIFEXITED(status));
	return WEXITSTATUS(status);
}

static void configure(int round)
{
	char text[256];

	scratch_enter();
	snprintf(text, sizeof(text),
		 "[osd]\nlog_file = $dir/$name.log\npid_file = $dir/pid\nio_backend = %s\n",
		 round ? "epoll" : "auto");
	scratch_write("conf", text);
}

START_TEST(the_pid_file_names_the_daemon_that_runs_and_no_other)
{
	configure(_i);

	pid_t first = launch("--mkfs", "ready\n");

	ck_assert_int_eq(strtol(content_of("pid"), NULL, 10), first);
	ck_assert_int_eq(status_of(launch("--set=rack=2", "cannot open block")), EX_TEMPFAIL);
	ck_assert_int_eq(strtol(content_of("pid"), NULL, 10), first);
	kill(first, _i ? SIGINT : SIGTERM);
	ck_assert_int_eq(status_of(first), 0);
	ck_assert_int_eq(access("pid", F_OK), -1);
	assert_mentions(content_of("osd.3.log"), "Z info  osd.3 has stopped\n");
}
END_TEST

START_TEST(a_failure_does_not_wait_for_a_hung_disk)
{
	configure(_i);
	scratch_write("block", "");

	pid_t daemon = launch("--set=rack=doomed", "ready\n");

	kill(daemon, SIGTERM);
	ck_assert_int_eq(status_of(daemon), 1);
	assert_mentions(content_of("osd.3.log"), "error the disk hangs\n");
}
END_TEST

START_TEST(the_starter_is_told_what_is_wrong)
{
	configure(_i);
	ck_assert_int_eq(status_of(launch("--mfks", "unknown argument '--mfks'")), 2);
	ck_assert_int_eq(status_of(launch("stray", "unknown argument 'stray'")), 2);
	ck_assert_int_eq(status_of(launch("--set", "--set needs a value")), 2);
	ck_assert_int_eq(status_of(launch("--id=../x", "cannot be an id")), 2);
	ck_assert_int_eq(status_of(launch("--set=rak=1", "did you mean rack?")), 1);
	ck_assert_int_eq(status_of(launch("--conf=a\nb", "cannot read a\\x0ab: No such")), 1);
	ck_assert_int_eq(status_of(launch("--set=log_file=no/log", "cannot open no/log")), 1);
	ck_assert_int_eq(access("pid", F_OK), -1);
}
END_TEST

UNIT_MAIN_ROUNDS(2, the_pid_file_names_the_daemon_that_runs_and_no_other,
		 a_failure_does_not_wait_for_a_hung_disk, the_starter_is_told_what_is_wrong)
