#include "client/api/errand.h"

#include "client/api/completion.h"

void errand_end(struct errand *errand, int result)
{
	errand->result = result;
	if (errand->completion)
		errand->completion->job = NULL;
	engine_finish(&errand->job);
}

static void start(struct job *job)
{
	struct errand *errand = container_of(job, struct errand, job);

	if (errand->completion)
		errand->completion->job = job;
	if (errand->result || !errand->start)
		errand_end(errand, errand->result);
	else
		errand->start(errand);
}

/* One that does nothing is a mark in the line of callbacks. */
static struct callback *complete(struct job *job)
{
	struct errand *errand = container_of(job, struct errand, job);
	struct callback *callback =
		completion_end(errand->completion, errand->result, 0, !errand->start);

	free(errand);
	return callback;
}

int errand_run(struct errand *errand, struct engine *engine, struct destination to)
{
	int err;

	if (!errand)
		return -ENOMEM;
	errand->job.start = start;
	errand->job.complete = complete;
	errand->job.bulky = true;
	errand->completion = to.completion;
	if (!to.async) {
		err = engine_run(engine, &errand->job);
		err = err ? err : errand->result;
	} else if (!(err = to.completion ? completion_begin(to.completion, engine) : -EINVAL)) {
		if (!(err = engine_submit(engine, &errand->job)))
			return 0;
		completion_abandon(to.completion);
	}
	free(errand);
	return err;
}
