#include <linux/filter.h>
#include <linux/seccomp.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "common/base/log.h"
#include "qa/unit/io/support/rig.h"
#include "qa/unit/scratch.h"
#include "qa/unit/unit.h"

static char story[256];

static void tell(char event)
{
	story[strlen(story)] = event;
}

struct actor {
	char name;
	struct io_timer timer;
	struct io_task task;
	struct actor *next; /* whose task it defers */
};

static void actor_fires(struct io_timer *timer)
{
	tell(container_of(timer, struct actor, timer)->name);
}

static void actor_runs(struct io_task *task)
{
	struct actor *actor = container_of(task, struct actor, task);

	tell(actor->name);
	if (actor->next)
		io_defer(io, &actor->next->task);
}

static struct actor actor(char name)
{
	return (struct actor){ .name = name, .timer.fire = actor_fires, .task.run = actor_runs };
}

START_TEST(timers_fire_in_order_and_never_early)
{
	struct actor a = actor('a'), b = actor('b'), c = actor('c'), never = actor('n');

	rig_open(_i, "");

	uint64_t start_ns = io_now(io);

	io_timer_start(io, &c.timer, 0);
	io_timer_start(io, &a.timer, MILLISECONDS(1));
	io_timer_start(io, &b.timer, MILLISECONDS(2));
	io_timer_start(io, &c.timer, MILLISECONDS(3));
	io_timer_start(io, &never.timer, UINT64_MAX);
	io_timer_stop(io, &b.timer);
	while (c.timer.armed)
		loop_turn(loop, NULL);
	ck_assert_str_eq(story, "ac");
	ck_assert_uint_ge(io_now(io) - start_ns, MILLISECONDS(3));
	rig_close();
}
END_TEST

static void fire_again(struct io_timer *timer)
{
	tell('t');
	io_timer_start(io, timer, 0);
}

START_TEST(a_timer_that_restarts_itself_fires_once_a_turn)
{
	struct io_timer timer = { .fire = fire_again };

	rig_open(_i, "");
	io_timer_start(io, &timer, 0);
	loop_turn(loop, NULL);
	loop_turn(loop, NULL);
	ck_assert_str_eq(story, "tt");
	rig_close();
}
END_TEST

static void tell_urgency(struct io_socket *socket, UNUSED unsigned events)
{
	tell(socket->urgent ? 'u' : 'o');
}

START_TEST(a_turn_is_urgent_sockets_then_others_then_timers_then_tasks)
{
	enum {
		URGENT = 50
	};
	struct actor timer = actor('t'), last = actor('2'), first = actor('1'), gone = actor('x');
	struct end listener, senders[1 + URGENT], receivers[1 + URGENT];
	addr_t addr = addr_ipv4(0x7f000001, 0);

	rig_open(_i, "");
	end_listen(&listener, &addr);
	for (int i = 0; i <= URGENT; i++) {
		end_connect(&senders[i], NULL, &addr);
		end_accept(&receivers[i], &listener);
		end_await(&receivers[i], IO_WRITABLE);
		receivers[i].socket->ready = tell_urgency;
		receivers[i].socket->urgent = i > 0;
	}
	first.next = &last;
	io_defer(io, &first.task);
	io_defer(io, &gone.task);
	io_defer(io, &first.task);
	io_cancel(io, &gone.task);
	io_timer_start(io, &timer.timer, 0);
	for (int i = 0; i <= URGENT; i++)
		ck_assert_int_eq(end_send(&senders[i], "x", 1), 1);
	loop_turn(loop, NULL);
	ck_assert_uint_eq(strspn(story, "u"), URGENT);
	ck_assert_str_eq(story + URGENT, "ot12");
	rig_close();
}
END_TEST

struct job {
	struct io_work work;
	sem_t *gate;
	bool ran, done, signals_blocked;
};

static void job_runs(struct io_work *work)
{
	struct job *job = container_of(work, struct job, work);
	sigset_t mask;

	if (job->gate)
		sem_wait(job->gate);
	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	job->signals_blocked = sigismember(&mask, SIGTERM);
	job->ran = true;
}

static void job_done(struct io_work *work)
{
	container_of(work, struct job, work)->done = true;
}

START_TEST(stuck_work_holds_up_no_other_and_a_halt_waits_for_it)
{
	const struct io_work work = { .run = job_runs, .done = job_done };
	sem_t gate;
	struct job stuck = { .work = work, .gate = &gate }, quick[200];

	sem_init(&gate, 0, 0);
	rig_open(_i, "");
	io_work(io, &stuck.work);
	for (size_t i = 0; i < ARRAY_SIZE(quick); i++) {
		quick[i] = (struct job){ .work = work };
		io_work(io, &quick[i].work);
	}
	for (size_t i = 0; i < ARRAY_SIZE(quick); i++) {
		turn_until(&quick[i].done);
		ck_assert(quick[i].signals_blocked);
	}
	sem_post(&gate);
	loop_halt(loop);
	ck_assert(stuck.ran && !stuck.done);
	rig_close();
}
END_TEST

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool woken;

/* Each of these gets the lock only once the main thread is in its wait. */
static void *start_timer_from_afar(void *timer)
{
	pthread_mutex_lock(&lock);
	io_timer_start(io, timer, 0);
	pthread_mutex_unlock(&lock);
	return NULL;
}

static void *wake_from_afar(UNUSED void *unused)
{
	pthread_mutex_lock(&lock);
	woken = true;
	pthread_mutex_unlock(&lock);
	loop_wake(loop);
	return NULL;
}

START_TEST(another_thread_ends_a_clients_wait)
{
	struct actor timer = actor('t');
	pthread_t thread;

	ck_assert_int_eq(loop_create_client(&loop, NULL), 0);
	io = loop_io(loop);
	turn_for(0);
	pthread_mutex_lock(&lock);
	pthread_create(&thread, NULL, _i ? wake_from_afar : start_timer_from_afar, &timer.timer);
	while (!woken && !*story)
		loop_turn(loop, &lock);
	pthread_mutex_unlock(&lock);
	pthread_join(thread, NULL);
	ck_assert_str_eq(story, _i ? "" : "t");
	rig_close();
}
END_TEST

/* As a container's profile does. It lasts for this test's process only. */
static void forbid(unsigned system_call)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, system_call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { ARRAY_SIZE(steps), steps };

	ck_assert_int_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
	ck_assert_int_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

static void count_warning(UNUSED enum log_level level, const char *line)
{
	assert_mentions(line, "io_uring is not available (");
	tell('w');
}

START_TEST(epoll_takes_over_where_io_uring_is_forbidden)
{
	struct options options;
	struct error error;

	forbid(_i ? SYS_io_uring_enter : SYS_io_uring_setup);
	log_threshold = LOG_LEVEL_WARN;
	log_sink = count_warning;
	rig_open(0, "");
	turn_for(0);
	ck_assert_str_eq(io->backend, "epoll");
	ck_assert_str_eq(story, "w");
	rig_close();

	options_init(&options);
	options_set(&options, "io_backend", "io_uring", NULL);
	ck_assert_int_lt(loop_create_daemon(&options, &loop, &error), 0);
	assert_mentions(error.text, "io_uring, which is not available");
}
END_TEST

START_TEST(io_uring_is_used_where_it_is_allowed)
{
	/* Without parameters, a kernel that offers the call gets as far as missing them. */
	bool allowed = syscall(SYS_io_uring_setup, 1, NULL) < 0 && errno == EFAULT;

	rig_open(_i, "");
	ck_assert_str_eq(io->backend, allowed && _i == 0 ? "io_uring" : "epoll");
	rig_close();
}
END_TEST

UNIT_MAIN_ROUNDS(2, timers_fire_in_order_and_never_early,
		 a_timer_that_restarts_itself_fires_once_a_turn,
		 a_turn_is_urgent_sockets_then_others_then_timers_then_tasks,
		 stuck_work_holds_up_no_other_and_a_halt_waits_for_it,
		 another_thread_ends_a_clients_wait, io_uring_is_used_where_it_is_allowed,
		 epoll_takes_over_where_io_uring_is_forbidden)
