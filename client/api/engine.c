#include "client/api/engine.h"

#include <semaphore.h>
#include <signal.h>

#include "common/io/loop.h"

#define STANDBY_NS MILLISECONDS(2)
#define LINGER_NS MILLISECONDS(1) /* the longest that a job waits for others to be sent with */

enum {
	FLOWING_JOBS = 8, /* with no more in flight, nothing waits for a batch */
	SLOW_LINGERS = 16 /* a job that has taken so many is not counted as flowing */
};

TAILQ_HEAD(jobs, job);
STAILQ_HEAD(callbacks, callback);

/* A thread in engine_run. */
struct waiter {
	sem_t wake; /* whoever takes it off the list of sleepers posts this, once */
	bool done, asleep;
	bool woken_done; /* and not for a turn, so it has nothing to hand over */
	TAILQ_ENTRY(waiter) link;
};
TAILQ_HEAD(waiters, waiter);

struct engine {
	atomic_uint refs;
	unsigned generation;
	pthread_t threads[2];
	unsigned thread_count;

	pthread_mutex_t io_lock;
	struct loop *loop;
	struct client *client; /* NULL once stopped */
	struct jobs started, finished;
	struct callbacks posted;
	struct spares spares;
	struct io_timer linger;
	uint64_t lingers; /* that have ended */

	pthread_mutex_t lock;
	pthread_cond_t idle; /* library threads wait here */
	pthread_cond_t room; /* submitters wait here, and engine_stop */
	struct jobs inbox;
	struct callbacks callbacks;
	struct waiters waiters;
	unsigned jobs, async_jobs, unsent_jobs, window_jobs;
	unsigned slow_jobs, peak_jobs, former_peak_jobs; /* in this linger, and in the one before */
	size_t window_bytes;
	uint64_t tickets_given, tickets_served; /* the queue for the window */
	uint64_t turns;				/* counts their starts and their ends */
	bool turning;				/* somebody is in the loop */
	bool calling;				/* a library thread is running callbacks */
	bool stuck;				/* and has said that it will block */
	bool watched;				/* the standby is looking */
	bool lingering;				/* the linger timer bounds the loop's wait */
	bool hurried;				/* a job in the inbox is not to linger */
	bool stopping;
};

static _Thread_local struct engine *calling_for;
static atomic_uint forks;

static void count_fork(void)
{
	forks++;
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, count_fork);
}

unsigned fork_generation(void)
{
	return atomic_load_explicit(&forks, memory_order_relaxed);
}

bool engine_is_inherited(const struct engine *engine)
{
	return engine->generation != fork_generation();
}

struct client *engine_client(const struct engine *engine)
{
	return engine->client;
}

struct spares *engine_spares(struct engine *engine)
{
	return &engine->spares;
}

struct io *engine_io(const struct engine *engine)
{
	return loop_io(engine->loop);
}

/* Under the io lock */

static void start_jobs(struct engine *engine)
{
	struct jobs inbox = TAILQ_HEAD_INITIALIZER(inbox);
	struct job *job;

	pthread_mutex_lock(&engine->lock);
	TAILQ_CONCAT(&inbox, &engine->inbox, link);
	engine->unsent_jobs = 0;
	engine->hurried = false;
	pthread_mutex_unlock(&engine->lock);
	while ((job = TAILQ_FIRST(&inbox))) {
		TAILQ_REMOVE(&inbox, job, link);
		TAILQ_INSERT_TAIL(&engine->started, job, link);
		job->lingers_before = engine->lingers;
		job->start(job);
	}
}

void engine_finish(struct job *job)
{
	TAILQ_REMOVE(&job->engine->started, job, link);
	TAILQ_INSERT_TAIL(&job->engine->finished, job, link);
}

void engine_post(struct engine *engine, struct callback *callback)
{
	STAILQ_INSERT_TAIL(&engine->posted, callback, link);
}

static bool has_nothing_to_collect(const struct engine *engine)
{
	return TAILQ_EMPTY(&engine->finished) && STAILQ_EMPTY(&engine->posted);
}

static void end_linger(struct io_timer *timer)
{
	struct engine *engine = container_of(timer, struct engine, linger);
	unsigned slow_jobs = 0;

	engine->lingers++;
	for (const struct job *job = TAILQ_FIRST(&engine->started);
	     job && engine->lingers - job->lingers_before > SLOW_LINGERS;
	     job = TAILQ_NEXT(job, link))
		slow_jobs++;
	pthread_mutex_lock(&engine->lock);
	engine->slow_jobs = slow_jobs;
	engine->former_peak_jobs = engine->peak_jobs;
	engine->peak_jobs = engine->jobs;
	engine->lingering = false;
	pthread_mutex_unlock(&engine->lock);
	start_jobs(engine);
}

/* Under the state lock */

/*
 * Less than half of the program's depth waits, so the OSDs have work meanwhile; and only while a
 * reply is to come. The count of jobs dips below the depth while the program works through replies.
 */
static bool may_linger(const struct engine *engine)
{
	unsigned peak = MAX(engine->peak_jobs, engine->former_peak_jobs);
	unsigned depth = peak - MIN(engine->slow_jobs, peak);

	return engine->lingering && !engine->hurried && depth > FLOWING_JOBS &&
	       2 * engine->unsent_jobs < depth &&
	       engine->unsent_jobs + engine->slow_jobs < engine->jobs;
}

static sem_t *rouse(struct engine *engine, struct waiter *waiter)
{
	TAILQ_REMOVE(&engine->waiters, waiter, link);
	waiter->asleep = false;
	waiter->woken_done = waiter->done;
	return &waiter->wake;
}

/* Without the lock, or each would only wake to wait for it. */
static void wake_served(struct engine *engine, struct waiters *served)
{
	struct waiter *waiter, *next;

	if (TAILQ_EMPTY(served))
		return;
	pthread_mutex_unlock(&engine->lock);
	TAILQ_FOREACH_SAFE(waiter, served, link, next)
		sem_post(&waiter->wake);
	pthread_mutex_lock(&engine->lock);
}

/* Trades the io lock for the state lock, and ends the finished jobs. Was one synchronous? */
static bool collect(struct engine *engine)
{
	struct jobs finished = TAILQ_HEAD_INITIALIZER(finished);
	struct waiters served = TAILQ_HEAD_INITIALIZER(served);
	bool served_waiter = false;
	struct job *job, *next;

	TAILQ_CONCAT(&finished, &engine->finished, link);
	pthread_mutex_lock(&engine->lock);
	if (!TAILQ_EMPTY(&finished) && engine->peak_jobs > FLOWING_JOBS && !engine->linger.armed)
		io_timer_start(engine_io(engine), &engine->linger, LINGER_NS);
	engine->lingering = engine->linger.armed;
	STAILQ_CONCAT(&engine->callbacks, &engine->posted);
	pthread_mutex_unlock(&engine->io_lock);

	if (!TAILQ_EMPTY(&finished) && engine->tickets_served != engine->tickets_given)
		pthread_cond_broadcast(&engine->room);
	TAILQ_FOREACH_SAFE(job, &finished, link, next) {
		engine->jobs--;
		engine->window_jobs -= job->windowed;
		engine->window_bytes -= job->bytes;
		if (job->waiter) {
			served_waiter = job->waiter->done = true;
			if (job->waiter->asleep) {
				rouse(engine, job->waiter);
				TAILQ_INSERT_TAIL(&served, job->waiter, link);
			}
			continue;
		}
		engine->async_jobs--;

		struct callback *callback = job->complete(job);

		if (callback)
			STAILQ_INSERT_TAIL(&engine->callbacks, callback, link);
	}
	wake_served(engine, &served);
	return served_waiter;
}

static bool take_turn(struct engine *engine)
{
	engine->turning = true;
	engine->turns++;

	bool linger = may_linger(engine);

	pthread_mutex_unlock(&engine->lock);
	pthread_mutex_lock(&engine->io_lock);
	if (!linger)
		start_jobs(engine);
	io_run_tasks(engine_io(engine));
	if (has_nothing_to_collect(engine))
		loop_turn(engine->loop, &engine->io_lock);

	bool served_waiter = collect(engine);

	engine->turning = false;
	engine->turns++;
	if (engine->stopping)
		pthread_cond_broadcast(&engine->room);
	return served_waiter;
}

static bool callbacks_want_thread(const struct engine *engine)
{
	return !STAILQ_EMPTY(&engine->callbacks) && !engine->calling;
}

static bool loop_wants_thread(const struct engine *engine)
{
	return engine->async_jobs && !engine->turning && (!engine->calling || engine->stuck);
}

/* Called by whoever turns to other things, so that what it leaves behind is looked after. */
static void hand_over(struct engine *engine)
{
	struct waiter *waiter = TAILQ_FIRST(&engine->waiters);

	if (!engine->turning && waiter && (!engine->calling || engine->stuck))
		sem_post(rouse(engine, waiter));
	else if (!engine->turning && (loop_wants_thread(engine) || !engine->watched))
		pthread_cond_signal(&engine->idle);
	if (callbacks_want_thread(engine))
		pthread_cond_signal(&engine->idle);
}

/* The library's threads */

static void run_callbacks(struct engine *engine)
{
	struct callbacks batch = STAILQ_HEAD_INITIALIZER(batch);
	struct callback *callback, *next;

	STAILQ_CONCAT(&batch, &engine->callbacks);
	engine->calling = true;
	hand_over(engine);
	pthread_mutex_unlock(&engine->lock);
	STAILQ_FOREACH_SAFE(callback, &batch, link, next)
		callback->run(callback);
	pthread_mutex_lock(&engine->lock);
	engine->calling = engine->stuck = false;
}

/* Returns whether the loop was left alone for a whole period. `seen` is its count of turns. */
static bool stand_by(struct engine *engine, uint64_t *seen)
{
	if (engine->watched || (engine->turning && engine->turns == *seen)) {
		pthread_cond_wait(&engine->idle, &engine->lock);
		return false;
	}

	struct timespec until;

	clock_gettime(CLOCK_MONOTONIC, &until);
	until.tv_nsec += STANDBY_NS;
	until.tv_sec += until.tv_nsec / (long)SECONDS(1);
	until.tv_nsec %= (long)SECONDS(1);
	*seen = engine->turns;
	engine->watched = true;

	int timed_out =
		pthread_cond_clockwait(&engine->idle, &engine->lock, CLOCK_MONOTONIC, &until);

	engine->watched = false;
	return timed_out && !engine->turning && engine->turns == *seen;
}

static void *serve(void *argument)
{
	struct engine *engine = calling_for = argument;
	bool attending = false;
	uint64_t seen = 0;

	pthread_mutex_lock(&engine->lock);
	while (!engine->stopping || engine->jobs || callbacks_want_thread(engine)) {
		bool wanted =
			attending || loop_wants_thread(engine) || !TAILQ_EMPTY(&engine->waiters);

		if (callbacks_want_thread(engine)) {
			run_callbacks(engine);
		} else if (wanted && !engine->turning && !engine->stopping) {
			/* After a synchronous call another is likely, so leave the loop to it. */
			attending = !take_turn(engine) || engine->async_jobs;
		} else {
			attending = stand_by(engine, &seen);
		}
	}
	pthread_mutex_unlock(&engine->lock);
	engine_unref(engine);
	return NULL;
}

bool engine_in_callback(void)
{
	return calling_for != NULL;
}

void engine_will_block(void)
{
	struct engine *engine = calling_for;

	if (!engine || engine_is_inherited(engine))
		return;
	pthread_mutex_lock(&engine->lock);
	engine->stuck = true;
	hand_over(engine);
	pthread_mutex_unlock(&engine->lock);
}

/* The program's threads */

int engine_enter(struct engine *engine)
{
	if (!engine || engine_is_inherited(engine))
		return -ENOTCONN;
	pthread_mutex_lock(&engine->io_lock);
	if (!engine->client) {
		pthread_mutex_unlock(&engine->io_lock);
		return -ESHUTDOWN;
	}
	start_jobs(engine);
	return 0;
}

void engine_leave(struct engine *engine)
{
	io_run_tasks(engine_io(engine));
	if (has_nothing_to_collect(engine)) {
		pthread_mutex_unlock(&engine->io_lock);
		return;
	}
	/* The thread in the loop may be waiting there for one of these. */
	if (collect(engine) && engine->turning)
		loop_wake(engine->loop);
	hand_over(engine);
	pthread_mutex_unlock(&engine->lock);
}

static void send_now(struct engine *engine)
{
	if (engine_enter(engine) == 0)
		engine_leave(engine);
}

static bool has_room(const struct engine *engine, const struct job *job)
{
	return !engine->window_jobs || (engine->window_jobs < WINDOW_JOBS &&
					engine->window_bytes + job->bytes <= WINDOW_BYTES);
}

/* First come, first served, or small jobs would starve a large one. */
static void wait_for_room(struct engine *engine, const struct job *job)
{
	uint64_t ticket = engine->tickets_given++;

	while (!engine->stopping && (ticket != engine->tickets_served || !has_room(engine, job)))
		pthread_cond_wait(&engine->room, &engine->lock);
	if (++engine->tickets_served != engine->tickets_given)
		pthread_cond_broadcast(&engine->room);
}

/* On success the state lock is held. */
static int admit(struct engine *engine, struct job *job, struct waiter *waiter)
{
	if (!engine || engine_is_inherited(engine))
		return -ENOTCONN;
	pthread_mutex_lock(&engine->lock);
	if (job->windowed && !engine_in_callback())
		wait_for_room(engine, job);
	if (engine->stopping) {
		pthread_mutex_unlock(&engine->lock);
		return -ESHUTDOWN;
	}
	job->engine = engine;
	job->waiter = waiter;
	TAILQ_INSERT_TAIL(&engine->inbox, job, link);
	engine->jobs++;
	engine->peak_jobs = MAX(engine->peak_jobs, engine->jobs);
	engine->async_jobs += !waiter;
	engine->unsent_jobs++;
	/* A caller that waits gains from a batch only among many like it. */
	engine->hurried |= job->bulky || (waiter && engine->async_jobs >= engine->jobs / 2);
	engine->window_jobs += job->windowed;
	engine->window_bytes += job->bytes;
	return 0;
}

int engine_submit(struct engine *engine, struct job *job)
{
	int err = admit(engine, job, NULL);

	if (err)
		return err;

	bool linger = may_linger(engine);

	if (loop_wants_thread(engine))
		pthread_cond_signal(&engine->idle);
	pthread_mutex_unlock(&engine->lock);
	if (!linger)
		send_now(engine);
	return 0;
}

/* Gives up the state lock. Returns whether the job is done, and takes the lock again if not. */
static bool sleep_until_wanted(struct engine *engine, struct waiter *waiter)
{
	waiter->asleep = true;
	TAILQ_INSERT_TAIL(&engine->waiters, waiter, link);
	pthread_mutex_unlock(&engine->lock);
	TEMP_FAILURE_RETRY(sem_wait(&waiter->wake));
	if (waiter->woken_done)
		return true;
	pthread_mutex_lock(&engine->lock);
	return false;
}

/* Gives up the state lock. */
static void await_job(struct engine *engine, struct waiter *waiter)
{
	if (engine->turning && !may_linger(engine)) {
		pthread_mutex_unlock(&engine->lock);
		send_now(engine);
		pthread_mutex_lock(&engine->lock);
	}
	while (!waiter->done) {
		if (callbacks_want_thread(engine))
			pthread_cond_signal(&engine->idle);
		if (!engine->turning && !engine->stopping)
			take_turn(engine);
		else if (sleep_until_wanted(engine, waiter))
			return;
	}
	hand_over(engine);
	pthread_mutex_unlock(&engine->lock);
}

int engine_run(struct engine *engine, struct job *job)
{
	struct waiter waiter = { 0 };
	int err = admit(engine, job, &waiter);

	if (err)
		return err;
	engine_ref(engine); /* the handle may be shut down meanwhile */
	sem_init(&waiter.wake, 0, 0);
	await_job(engine, &waiter);
	sem_destroy(&waiter.wake);
	job->waiter = NULL;
	engine_unref(engine);
	return 0;
}

/* Beginning and end */

int engine_create(struct client_config config, bool local_channel, struct engine **created,
		  struct error *error)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct engine *engine = malloc(sizeof(*engine));

	if (!engine)
		return error_set_errno(error, -ENOMEM, "cannot connect");
	pthread_once(&once, watch_forks);
	*engine = (struct engine){ .refs = 1,
				   .generation = fork_generation(),
				   .io_lock = PTHREAD_MUTEX_INITIALIZER,
				   .started = TAILQ_HEAD_INITIALIZER(engine->started),
				   .finished = TAILQ_HEAD_INITIALIZER(engine->finished),
				   .posted = STAILQ_HEAD_INITIALIZER(engine->posted),
				   .linger.fire = end_linger,
				   .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
				   .idle = PTHREAD_COND_INITIALIZER,
				   .room = PTHREAD_COND_INITIALIZER,
				   .inbox = TAILQ_HEAD_INITIALIZER(engine->inbox),
				   .callbacks = STAILQ_HEAD_INITIALIZER(engine->callbacks),
				   .waiters = TAILQ_HEAD_INITIALIZER(engine->waiters) };

	int err = loop_create_client(&engine->loop, error);

	if (err)
		goto free_engine;
	config.io = engine_io(engine);
	if (local_channel)
		err = loop_add_local_channel(engine->loop, UINT64_MAX, error);
	if (!err)
		err = client_create(&config, &engine->client, error);
	if (err)
		goto destroy_loop;
	*created = engine;
	return 0;

destroy_loop:
	loop_destroy(engine->loop);
free_engine:
	free(engine);
	return err;
}

/* A thread inherits the mask, so no signal of the program's can reach it even for a moment. */
int engine_start_threads(struct engine *engine, struct error *error)
{
	sigset_t all, old;
	int err = 0;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	while (!err && engine->thread_count < ARRAY_SIZE(engine->threads)) {
		pthread_t *thread = &engine->threads[engine->thread_count];

		err = -pthread_create(thread, NULL, serve, engine_ref(engine));
		if (err) {
			engine->refs--;
		} else {
			pthread_setname_np(*thread, "tenure-client");
			engine->thread_count++;
		}
	}
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return err ? error_set_errno(error, err, "cannot start a thread") : 0;
}

static void end_threads(struct engine *engine)
{
	pthread_mutex_lock(&engine->lock);
	loop_wake(engine->loop);
	while (engine->turning)
		pthread_cond_wait(&engine->room, &engine->lock);
	pthread_cond_broadcast(&engine->idle);
	pthread_mutex_unlock(&engine->lock);
	for (unsigned i = 0; i < engine->thread_count; i++) {
		if (pthread_equal(engine->threads[i], pthread_self()))
			pthread_detach(engine->threads[i]);
		else
			pthread_join(engine->threads[i], NULL);
	}
}

void engine_stop(struct engine *engine)
{
	struct job *job;

	if (engine_is_inherited(engine))
		return;
	pthread_mutex_lock(&engine->lock);
	engine->stopping = true;
	pthread_cond_broadcast(&engine->room);
	pthread_mutex_unlock(&engine->lock);

	if (engine_enter(engine))
		return;
	while ((job = TAILQ_FIRST(&engine->started)))
		job->abort(job, -ESHUTDOWN);
	engine_leave(engine);
	end_threads(engine);

	pthread_mutex_lock(&engine->io_lock);
	io_timer_stop(engine_io(engine), &engine->linger);
	spares_free(&engine->spares, engine_io(engine));
	loop_halt(engine->loop);
	client_destroy(engine->client);
	engine->client = NULL;
	loop_destroy(engine->loop);
	pthread_mutex_unlock(&engine->io_lock);
}

struct engine *engine_ref(struct engine *engine)
{
	atomic_fetch_add_explicit(&engine->refs, 1, memory_order_relaxed);
	return engine;
}

void engine_unref(struct engine *engine)
{
	if (atomic_fetch_sub_explicit(&engine->refs, 1, memory_order_acq_rel) == 1)
		free(engine);
}
