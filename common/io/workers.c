/* A pool of threads for work that blocks. Results return to the loop through a bell. */
#include <signal.h>

#include "common/io/bell.h"
#include "common/io/loop_internal.h"

TAILQ_HEAD(work_queue, io_work);

struct workers {
	struct loop *loop;
	struct bell *bell;
	pthread_mutex_t lock;
	pthread_cond_t arrival;
	struct work_queue waiting, finished;
	int waiting_count, idle, started, most;
	bool ending;
	pthread_t threads[];
};

static void *serve(void *argument)
{
	struct workers *workers = argument;

	pthread_mutex_lock(&workers->lock);
	for (;;) {
		workers->idle++;
		while (!workers->waiting_count && !workers->ending)
			pthread_cond_wait(&workers->arrival, &workers->lock);
		workers->idle--;

		struct io_work *work = TAILQ_FIRST(&workers->waiting);

		if (!work)
			break;
		TAILQ_REMOVE(&workers->waiting, work, link);
		workers->waiting_count--;
		pthread_mutex_unlock(&workers->lock);
		work->run(work);
		pthread_mutex_lock(&workers->lock);

		bool loop_knows = !TAILQ_EMPTY(&workers->finished);

		TAILQ_INSERT_TAIL(&workers->finished, work, link);
		if (!loop_knows) {
			pthread_mutex_unlock(&workers->lock);
			bell_ring(workers->bell);
			pthread_mutex_lock(&workers->lock);
		}
	}
	pthread_mutex_unlock(&workers->lock);
	return NULL;
}

/* The thread inherits a mask that keeps every signal for others. */
static int start_thread(struct workers *workers)
{
	sigset_t all, before;

	affinity_release(&workers->loop->affinity);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int err = -pthread_create(&workers->threads[workers->started], NULL, serve, workers);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!err)
		pthread_setname_np(workers->threads[workers->started++], "worker");
	return err;
}

void workers_add(struct workers *workers, struct io_work *work)
{
	pthread_mutex_lock(&workers->lock);
	TAILQ_INSERT_TAIL(&workers->waiting, work, link);

	bool all_busy = ++workers->waiting_count > workers->idle;

	pthread_mutex_unlock(&workers->lock);
	if (!all_busy)
		pthread_cond_signal(&workers->arrival);
	else if (workers->started < workers->most)
		start_thread(workers); /* failing that, the threads there are will get to it */
}

static void report_finished(void *owner)
{
	struct workers *workers = owner;
	struct work_queue finished = TAILQ_HEAD_INITIALIZER(finished);
	struct io_work *work, *next;

	pthread_mutex_lock(&workers->lock);
	TAILQ_CONCAT(&finished, &workers->finished, link);
	pthread_mutex_unlock(&workers->lock);
	TAILQ_FOREACH_SAFE(work, &finished, link, next)
		work->done(work);
}

int workers_create(struct loop *loop, int most, struct workers **created)
{
	struct workers *workers = must(calloc(1, sizeof(*workers) + most * sizeof(pthread_t)));

	workers->loop = loop;
	workers->most = most;
	pthread_mutex_init(&workers->lock, NULL);
	pthread_cond_init(&workers->arrival, NULL);
	TAILQ_INIT(&workers->waiting);
	TAILQ_INIT(&workers->finished);

	int err = bell_create(&loop->io, report_finished, workers, &workers->bell);

	if (!err)
		err = start_thread(workers);
	if (err) {
		workers_destroy(workers, false);
		return err;
	}
	*created = workers;
	return 0;
}

void workers_destroy(struct workers *workers, bool report)
{
	pthread_mutex_lock(&workers->lock);
	workers->ending = true;
	pthread_mutex_unlock(&workers->lock);
	pthread_cond_broadcast(&workers->arrival);
	for (int i = 0; i < workers->started; i++)
		pthread_join(workers->threads[i], NULL);
	if (report)
		report_finished(workers);
	if (workers->bell)
		bell_destroy(workers->bell);
	pthread_cond_destroy(&workers->arrival);
	pthread_mutex_destroy(&workers->lock);
	free(workers);
}
