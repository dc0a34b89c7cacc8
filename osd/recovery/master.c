#include "osd/recovery/tasks.h"

/* Tokens come in lumps, so that small objects leave in batches: one send and one journal write. */
#define LEAST_WAIT_NS MILLISECONDS(2)
/* However small it is, an object in flight costs as much time as this many bytes. */
#define LEAST_RESERVED KIB(32)
#define LEAST_CHUNK KIB(64)
#define RECENT_CHUNKS 16

static void on_refilled(struct io_timer *timer)
{
	pg_wake_recovery(container_of(timer, struct master, refilled)->pg, false);
}

struct master *master_get(struct pg *pg)
{
	if (pg->recovery.master)
		return pg->recovery.master;

	struct node_manager *manager = pg->service->node_manager;
	struct store_pg_usage usage = store_pg_usage(pg->stored);
	struct master *master = NEW(struct master);

	*master = (struct master){ .pg = pg,
				   .interval = pg->peering.intervals.same_interval_since,
				   .unanswered_since_ns = io_now(pg->service->io) + 1,
				   .source = NO_OSD,
				   .slow_source = NO_OSD,
				   .kind = job_has_work(pg)	? JOB_RECOVERY
					   : trim_is_wanted(pg) ? JOB_TRIM
								: JOB_SCRUB,
				   .limit = LIMIT_NO_GRANT,
				   .wanted = 1,
				   .bytes_per_op = (double)MIN(
					   usage.bytes / MAX(usage.objects, 1),
					   pg->service->options->osd_recovery_max_chunk),
				   .refilled.fire = on_refilled };
	TAILQ_INIT(&master->waiting);
	TAILQ_INSERT_TAIL(&manager->masters, master, link);
	node_manager_report_soon(manager);
	return pg->recovery.master = master;
}

static void resume_first(struct master *master)
{
	struct paced_step *step = TAILQ_FIRST(&master->waiting);
	resources_t cost = step->cost;

	master_force(master, step, &cost);
	step->resume(step);
}

void master_end(struct pg *pg, bool finished)
{
	struct node_manager *manager = pg->service->node_manager;
	struct master *master = pg->recovery.master;

	if (!master)
		return;
	while (!TAILQ_EMPTY(&master->waiting))
		resume_first(master);
	if (finished)
		APPEND(manager->finished,
		       (job_report_t){ pg->peering.id, master->interval, master->kind, master->risk,
				       .finished = true, .done = master->done });
	io_timer_stop(pg->service->io, &master->refilled);
	TAILQ_REMOVE(&manager->masters, master, link);
	free(master);
	pg->recovery.master = NULL;
	node_manager_report_soon(manager);
}

void master_set_grant(struct master *master, const resources_t *grant)
{
	if (resources_equal(grant, &master->buckets.grant))
		return;
	buckets_set_grant(&master->buckets, grant, io_now(master->pg->service->io));
	pg_wake_recovery(master->pg, false);
}

resources_t master_chunk_cost(const struct master *master, bool first, uint32_t copies)
{
	uint64_t most = MIN(MAX(master->buckets.grant.of[RESOURCE_MEMORY], LEAST_CHUNK),
			    master->pg->service->options->osd_recovery_max_chunk);
	uint64_t bytes = MIN((uint64_t)master->bytes_per_op, most);
	uint64_t memory = first ? MIN(MAX(2 * bytes, LEAST_RESERVED), most) : most;

	return (resources_t){ { 1, bytes, bytes * copies, roundup(memory, BLOCK_BYTES) } };
}

void master_note_chunk(struct master *master, uint32_t bytes)
{
	master->done.bytes += bytes;
	master->chunks += master->chunks < RECENT_CHUNKS;
	master->bytes_per_op += (bytes - master->bytes_per_op) / master->chunks;
	/* Containers of the old shape would hold it back. */
	if (master->bytes_per_op > 2.0 * master->reported_bytes_per_op)
		node_manager_report_soon(master->pg->service->node_manager);
}

uint32_t master_bytes_per_op(const struct master *master)
{
	const struct paced_step *first = TAILQ_FIRST(&master->waiting);
	uint64_t waiting = first ? first->cost.of[RESOURCE_DISK_BYTES] : 0;
	uint64_t bytes = MAX((uint64_t)master->bytes_per_op, waiting);

	return (uint32_t)MAX(bytes, BLOCK_BYTES);
}

bool master_admits(struct master *master, const resources_t *cost)
{
	struct io *io = master->pg->service->io;
	uint64_t wait_ns;
	enum resource lacking = buckets_lacking(&master->buckets, cost, io_now(io), &wait_ns);

	if (!master->buckets.grant.of[RESOURCE_DISK_OPS]) {
		master->limit = LIMIT_NO_GRANT;
		return false;
	}
	if (lacking >= RESOURCE_MEMORY) {
		master->limit = LIMIT_DEVICES;
	} else {
		master->limit = (enum job_limit)lacking;
		io_timer_start(io, &master->refilled, MAX(wait_ns, LEAST_WAIT_NS));
	}
	return lacking == RESOURCES;
}

void master_force(struct master *master, struct paced_step *step, const resources_t *cost)
{
	master_settle(master, step, &(resources_t){ 0 });
	step->state = STEP_IS_RUNNING;
	step->cost = *cost;
	step->began_ns = io_now(master->pg->service->io);
	buckets_charge(&master->buckets, cost, 1);
}

bool master_request(struct master *master, struct paced_step *step, const resources_t *cost)
{
	master_settle(master, step, &(resources_t){ 0 });
	if (TAILQ_EMPTY(&master->waiting) && master_admits(master, cost)) {
		master_force(master, step, cost);
		return true;
	}
	step->state = STEP_IS_WAITING;
	step->cost = *cost;
	TAILQ_INSERT_TAIL(&master->waiting, step, link);
	pg_wake_recovery(master->pg, false);
	return false;
}

void master_settle(struct master *master, struct paced_step *step, const resources_t *used)
{
	if (step->state == STEP_IS_WAITING)
		TAILQ_REMOVE(&master->waiting, step, link);
	if (step->state == STEP_IS_RUNNING) {
		buckets_charge(&master->buckets, &step->cost, -1);
		buckets_charge(&master->buckets, used, 1);
		pg_wake_recovery(master->pg, false);
	}
	step->state = STEP_IS_IDLE;
}

bool master_resume(struct master *master)
{
	while (!TAILQ_EMPTY(&master->waiting) &&
	       master_admits(master, &TAILQ_FIRST(&master->waiting)->cost))
		resume_first(master);
	return TAILQ_EMPTY(&master->waiting);
}
