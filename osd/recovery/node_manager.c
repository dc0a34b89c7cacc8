/* Reports this OSD's capacity and jobs to the resource manager, and hands out what it grants. */
#include "osd/recovery/tasks.h"

#define BUSY_PERIOD_NS MILLISECONDS(250)
#define IDLE_PERIOD_NS SECONDS(1)
#define STEER_PERIOD_NS MILLISECONDS(100)
/* A report names every job, so a burst of changes shares one. */
#define GAP_NS MILLISECONDS(2)
#define GAP_PER_JOB_NS MICROSECONDS(100)
/* How long a new job waits for the resource manager, and how long each has the minimum. */
#define PATIENCE_NS MILLISECONDS(500)
#define TURN_NS SECONDS(1)

static bool needs_minimum(const struct node_manager *manager, const struct master *master,
			  uint64_t now_ns)
{
	if (master->unanswered_since_ns)
		return now_ns > master->unanswered_since_ns + PATIENCE_NS;
	return master->unplaced || now_ns >= manager->grants_expire_ns;
}

/* One job at a time has the minimum: the first of those at most risk. */
static void hand_out(struct node_manager *manager)
{
	uint64_t now_ns = io_now(manager->service->io);
	resources_t minimum = capacity_minimum(&manager->capacity);
	struct master *master, *chosen = NULL;

	TAILQ_FOREACH(master, &manager->masters, link) {
		if (now_ns >= manager->grants_expire_ns)
			master->granted = (resources_t){ 0 };
		if (master->wanted && needs_minimum(manager, master, now_ns) &&
		    (!chosen || master->risk > chosen->risk))
			chosen = master;
	}
	TAILQ_FOREACH(master, &manager->masters, link)
		master_set_grant(master, master == chosen ? &minimum : &master->granted);
	if (chosen && now_ns - manager->turned_ns >= TURN_NS) {
		manager->turned_ns = now_ns;
		TAILQ_REMOVE(&manager->masters, chosen, link);
		TAILQ_INSERT_TAIL(&manager->masters, chosen, link);
	}
}

static void send_report(struct io_timer *timer)
{
	struct node_manager *manager = container_of(timer, struct node_manager, report_timer);
	struct pg_service *service = manager->service;
	node_report_t report = { service->self.up_from,
				 io_now(service->io),
				 manager->obeyed,
				 capacity_total(&manager->capacity),
				 capacity_offered(&manager->capacity),
				 manager->finished,
				 capacity_expected(&manager->capacity) };
	struct master *master;

	TAILQ_FOREACH(master, &manager->masters, link)
		APPEND(report.jobs, job_describe(master));
	if (report.up_from)
		service->report_jobs(service, &report);
	FOR_EACH(job, report.jobs) {
		free(job->targets.items);
		free(job->sources.items);
	}
	free(report.jobs.items);
	manager->finished = (job_report_list_t){ 0 };
	manager->report_due = false;
	manager->reported_ns = report.sent_ns;
	manager->reported_jobs = report.jobs.count;
	manager->reported_offer = report.offered;
	hand_out(manager);
}

void node_manager_report_soon(struct node_manager *manager)
{
	struct io *io = manager->service->io;

	if (manager->report_due)
		return;

	uint64_t now_ns = io_now(io);
	uint64_t due_ns = manager->reported_ns + GAP_NS + GAP_PER_JOB_NS * manager->reported_jobs;

	manager->report_due = true;
	io_timer_start(io, &manager->report_timer, due_ns > now_ns ? due_ns - now_ns : 0);
}

void recovery_init(struct pg_service *service)
{
	struct node_manager *manager = NEW(struct node_manager);

	manager->service = service;
	manager->report_timer.fire = send_report;
	capacity_init(&manager->capacity, service->options);
	capacity_steer(&manager->capacity, &service->latency);
	TAILQ_INIT(&manager->masters);
	service->node_manager = manager;
}

void recovery_destroy(struct pg_service *service)
{
	struct node_manager *manager = service->node_manager;
	struct master *master, *next;

	TAILQ_FOREACH_SAFE(master, &manager->masters, link, next)
		free(master);
	free(manager->finished.items);
	free(manager);
}

void recovery_note_manager(struct pg_service *service)
{
	service->node_manager->obeyed = 0;
	node_manager_report_soon(service->node_manager);
}

void recovery_repeat_report(struct pg_service *service)
{
	node_manager_report_soon(service->node_manager);
}

void recovery_take_grants(struct pg_service *service, const node_grants_t *grants)
{
	struct node_manager *manager = service->node_manager;
	struct master *master;

	manager->obeyed = grants->sequence;
	manager->grants_expire_ns =
		MIN(grants->report_sent_ns, manager->reported_ns) + GRANT_LEASE_NS;
	TAILQ_FOREACH(master, &manager->masters, link) {
		master->granted = (resources_t){ 0 };
		master->unplaced = false;
		if (master->unanswered_since_ns <= grants->report_sent_ns + 1)
			master->unanswered_since_ns = 0;
	}
	FOR_EACH(grant, grants->grants) {
		struct pg *pg = pg_lookup(service, grant->pg);

		master = pg ? pg->recovery.master : NULL;
		/* The fence: what was granted to another interval is not this one's. */
		if (!master || master->interval != grant->interval)
			continue;
		master->granted = grant->amount;
		master->unplaced = grant->unplaced;
		master->source = grant->source;
	}
	hand_out(manager);
	if (grants->revokes)
		node_manager_report_soon(manager);
}

static bool offer_has_moved(const struct node_manager *manager)
{
	resources_t offer = capacity_offered(&manager->capacity);

	FOR_EACH_RESOURCE(r)
		if (offer.of[r] * 3 < manager->reported_offer.of[r] * 2 ||
		    offer.of[r] * 2 > manager->reported_offer.of[r] * 3)
			return true;
	return false;
}

void recovery_tick(struct pg_service *service)
{
	struct node_manager *manager = service->node_manager;
	uint64_t now_ns = io_now(service->io);
	bool is_busy = !TAILQ_EMPTY(&manager->masters) || manager->capacity.disk.used;
	struct master *master;

	if (now_ns - manager->steered_ns >= STEER_PERIOD_NS) {
		manager->steered_ns = now_ns;
		capacity_steer(&manager->capacity, &service->latency);
	}
	if (now_ns - manager->reported_ns >= (is_busy ? BUSY_PERIOD_NS : IDLE_PERIOD_NS) ||
	    offer_has_moved(manager))
		node_manager_report_soon(manager);
	hand_out(manager);
	/* A source may have become too slow. */
	TAILQ_FOREACH(master, &manager->masters, link)
		if (master->pg->peering.copy.missing.count &&
		    !LIST_EMPTY(&master->pg->recovery.tasks))
			pg_wake_recovery(master->pg, true);
}
