#include "mon/resource_manager.h"

/*
 * A container is this part of its smallest OSD in its dominant resource. Its part of the memory is
 * less, so that jobs with different dominant resources can each have most of theirs.
 */
enum {
	CONTAINERS_PER_OSD = 32,
	MEMORY_PARTS = 2 * CONTAINERS_PER_OSD,
	CONTAINERS_PER_MAXIMUM = 8,
	STEPS_PER_RUN = 1000,
	EXPIRIES_PER_TICK = 1000
};
#define MOST_SLACK 1.5
#define TICK_NS MILLISECONDS(100)
#define RATE_WINDOW_NS SECONDS(1)
/* Longer than the lease, however the clocks drift. */
#define SILENCE_NS (GRANT_LEASE_NS + GRANT_LEASE_NS / 4)

const char *const job_kind_names[JOB_KINDS] = { "recovery", "backfill", "removal", "trim",
						"scrub" };

void manager_init(struct resource_manager *manager, const sched_config_t *config, uint64_t term_ns,
		  uint64_t now_ns)
{
	*manager = (struct resource_manager){ .sched = sched_create(config),
					      .term_ns = term_ns,
					      .then_ns = { now_ns, now_ns } };
	TAILQ_INIT(&manager->owed);
}

static void set_listed(struct job *job, bool listed)
{
	if (listed && !job->listed)
		TAILQ_INSERT_TAIL(&job->node->listed, job, listed_link);
	if (!listed && job->listed)
		TAILQ_REMOVE(&job->node->listed, job, listed_link);
	job->listed = listed;
}

static void end_job(struct resource_manager *manager, struct job *job, uint64_t now_ns)
{
	struct past_job *past = &manager->history[manager->jobs_ended++ % JOB_HISTORY];
	bytes_t queue = job->app.user ? job->app.user->leaf->config.path : (bytes_t){ 0 };

	free(past->queue);
	*past = (struct past_job){ job->report, job->node->who.osd,
				   must(codec_clone(&bytes_codec, &queue)), job->started_ns,
				   now_ns };
	if (job->app.names)
		sched_finish(manager->sched, &job->app);
	set_listed(job, false);
	HASH_DEL(job->node->jobs, job);
	free(job);
}

/* Those that its last report did not name. Returns how many they were. */
static uint32_t end_unseen_jobs(struct resource_manager *manager, struct managed_node *node,
				uint64_t now_ns)
{
	struct job *job, *next;
	uint32_t count = 0;

	HASH_ITER(hh, node->jobs, job, next) {
		if (job->seen == node->reports)
			continue;
		end_job(manager, job, now_ns);
		count++;
	}
	return count;
}

static void begin_report(struct managed_node *node)
{
	node->reports++;
	node->left = (work_t){ 0 };
	memset(node->limited_by, 0, sizeof(node->limited_by));
}

static uint32_t end_all_jobs(struct resource_manager *manager, struct managed_node *node,
			     uint64_t now_ns)
{
	begin_report(node);
	return end_unseen_jobs(manager, node, now_ns);
}

bool manager_drain(struct resource_manager *manager)
{
	uint32_t ended = 0;

	FOR_EACH(node, manager->nodes)
		if (*node && ended < EXPIRIES_PER_TICK)
			ended += end_all_jobs(manager, *node, 0);
	return ended >= EXPIRIES_PER_TICK;
}

void manager_free(struct resource_manager *manager)
{
	FOR_EACH(node, manager->nodes) {
		if (*node)
			end_all_jobs(manager, *node, 0);
		free(*node);
	}
	for (size_t i = 0; i < JOB_HISTORY; i++)
		free(manager->history[i].queue);
	sched_destroy(manager->sched);
	free(manager->nodes.items);
	free(manager->grants.items);
}

static void set_offer(struct resource_manager *manager, struct managed_node *node,
		      const resources_t *capacity, const resources_t *offered)
{
	FOR_EACH_RESOURCE(r) {
		node->capacity.of[r] = MIN(capacity->of[r], MAX_RESOURCE);
		node->offered.of[r] = MIN(offered->of[r], node->capacity.of[r]);
	}
	sched_set_capacity(manager->sched, node->who.osd, &node->offered);
}

void manager_follow_map(struct resource_manager *manager, const osdmap_t *map)
{
	manager->plan.outdated |= manager->plan.moves > 0;
	FOR_EACH(each, manager->nodes) {
		struct managed_node *node = *each;

		if (!node || !node->who.up_from || osdmap_is_current(map, node->who))
			continue;
		set_offer(manager, node, &(resources_t){ 0 }, &(resources_t){ 0 });
		node->who.up_from = 0;
	}
}

static void owe_grants(struct resource_manager *manager, struct managed_node *node)
{
	if (!node->owed)
		TAILQ_INSERT_TAIL(&manager->owed, node, owed_link);
	node->owed = true;
}

struct managed_node *manager_node(const struct resource_manager *manager, osd_id_t osd)
{
	return (uint32_t)osd < manager->nodes.count ? manager->nodes.items[osd] : NULL;
}

uint64_t manager_count_jobs(const struct resource_manager *manager)
{
	uint64_t count = 0;

	FOR_EACH(node, manager->nodes)
		count += *node ? HASH_COUNT((*node)->jobs) : 0;
	return count;
}

static const resources_t *offer_of(const struct resource_manager *manager, osd_id_t osd)
{
	static const resources_t nothing;
	const struct managed_node *node = manager_node(manager, osd);

	return node ? &node->offered : &nothing;
}

/* To four significant bits, so that similar requests become equal and wait together. */
static uint64_t round_amount(double amount)
{
	/* A quotient that should be whole may fall just short. */
	uint64_t whole = (uint64_t)MAX(amount * (1 + 1e-9), 1);
	int spare_bits = MAX(64 - __builtin_clzll(whole) - 4, 0);

	return whole >> spare_bits << spare_bits;
}

/* What every node of the request offers, and at least one of its sources. */
static resources_t common_offer(const struct resource_manager *manager,
				const struct sched_request *request)
{
	resources_t least = { 0 };

	FOR_EACH_RESOURCE(r) {
		for (uint32_t i = 0; i < request->source_count; i++)
			least.of[r] = MAX(least.of[r],
					  offer_of(manager, request->sources[i].node)->of[r]);
		for (uint32_t i = 0; i < request->node_count; i++) {
			uint64_t offer = offer_of(manager, request->nodes[i])->of[r];

			if (offer && (!least.of[r] || offer < least.of[r]))
				least.of[r] = offer;
		}
	}
	return least;
}

/* Slack is free only while it makes the container no larger a share of any of its OSDs. */
static void find_slack(const struct resource_manager *manager, const struct sched_request *request,
		       const resources_t *op, double slack[RESOURCES])
{
	FOR_EACH_RESOURCE(r)
		slack[r] = MOST_SLACK;
	for (uint32_t i = 0; i < request->node_count; i++) {
		const resources_t *offer = offer_of(manager, request->nodes[i]);
		double share[RESOURCES], dominant = 0;

		FOR_EACH_RESOURCE(r) {
			share[r] = resource_share(op, offer, r);
			dominant = MAX(dominant, share[r]);
		}
		FOR_EACH_RESOURCE(r)
			if (share[r] * slack[r] > dominant)
				slack[r] = dominant / share[r];
	}
}

/* The shape is the job's. It gets some slack in what is not dominant, since that is an estimate. */
static resources_t container_size(const struct resource_manager *manager,
				  const struct sched_request *request, const struct sched_app *app,
				  uint32_t bytes_per_op)
{
	resources_t offer = common_offer(manager, request), maximum = sched_maximum_of(app), size;
	uint32_t parts = request->node_count + !!request->source_count;

	/* A queue's maximum is spent in several containers, however small it is. */
	FOR_EACH_RESOURCE(r)
		if (maximum.of[r] < MAX_RESOURCE)
			offer.of[r] = MIN(offer.of[r], MAX(maximum.of[r] * CONTAINERS_PER_OSD /
								   CONTAINERS_PER_MAXIMUM / parts,
							   1));

	/* Rounded first, so that the parts of a size change together and sizes are few. */
	FOR_EACH_RESOURCE(r)
		if (offer.of[r])
			offer.of[r] = round_amount((double)offer.of[r]);

	uint64_t memory = round_amount((double)offer.of[RESOURCE_MEMORY] / MEMORY_PARTS);
	uint64_t bytes = MIN(bytes_per_op, MAX(memory, KIB(64)));
	resources_t op = { { 1, bytes, bytes * MAX(request->node_count - 1, 1) } };
	double dominant = MAX(resources_dominant_share(&op, &offer), 1e-15), slack[RESOURCES];

	find_slack(manager, request, &op, slack);
	FOR_EACH_RESOURCE(r)
		size.of[r] = round_amount(
			MIN(slack[r] * (double)op.of[r] / dominant, (double)offer.of[r]) /
			CONTAINERS_PER_OSD);
	size.of[RESOURCE_MEMORY] = memory;
	return size;
}

static enum distance distance_between(const osd_info_t *a, const osd_info_t *b)
{
	if (bytes_equal(a->host, b->host))
		return DISTANCE_HOST;
	return bytes_equal(a->rack, b->rack) ? DISTANCE_RACK : DISTANCE_ANY;
}

static bool is_named(const struct sched_request *request, osd_id_t osd)
{
	for (uint32_t i = 0; i < request->node_count; i++)
		if (request->nodes[i] == osd)
			return true;
	for (uint32_t i = 0; i < request->source_count; i++)
		if (request->sources[i].node == osd)
			return true;
	return false;
}

bool job_follows_plan(const struct job *job)
{
	return job->report.kind == JOB_BACKFILL ||
	       (job->report.kind < JOB_TRIM && job->report.risk == RISK_MISPLACED);
}

/* Only a copy that no PG is short of ever waits. */
const char *job_held_for(const struct resource_manager *manager, const struct job *job)
{
	if (!manager->plan.begun || job->report.risk != RISK_MISPLACED ||
	    job->report.kind > JOB_BACKFILL)
		return NULL;
	if (manager->plan.adopted < job->first_plan)
		return "its move is being planned";
	return job->waits_for_room && job->planned_in == manager->plan.adopted
		       ? "an OSD that it copies to must first shed data"
		       : NULL;
}

/* What the plan has not met goes last. */
static uint32_t order_of(const struct resource_manager *manager, const struct job *job)
{
	if (!manager->plan.adopted || !job_follows_plan(job))
		return 0;
	return job->planned_in == manager->plan.adopted ? job->order : UINT32_MAX;
}

static void submit(struct resource_manager *manager, const osdmap_t *map, struct job *job,
		   const job_report_t *report)
{
	osd_id_t self = job->node->who.osd;
	const pool_info_t *pool = osdmap_pool(map, report->pg.pool);
	sched_names_t names = { pool ? pool->name : bytes_of_string("removed"),
				bytes_of_string(job_kind_names[report->kind]),
				pool ? pool->queue : (bytes_t){ 0 } };
	struct sched_request request = { .risk = report->risk,
					 .wanted = MIN(report->wanted, 2 * CONTAINERS_PER_OSD),
					 .order = order_of(manager, job),
					 .node_count = 1,
					 .nodes = { self } };

	if (job_held_for(manager, job))
		request.wanted = 0;
	FOR_EACH(osd, report->targets)
		if (osdmap_is_up(map, *osd) && !is_named(&request, *osd) &&
		    request.node_count < MAX_APP_NODES)
			request.nodes[request.node_count++] = *osd;
	FOR_EACH(osd, report->sources)
		if (osdmap_is_up(map, *osd) && !is_named(&request, *osd) &&
		    request.source_count < MAX_APP_SOURCES)
			request.sources[request.source_count++] = (struct sched_source){
				*osd, distance_between(osdmap_osd(map, self), osdmap_osd(map, *osd))
			};
	/* The size depends on the queue, which the first submission finds. */
	for (int round = job->app.names != NULL; round < 2; round++) {
		request.size = container_size(manager, &request, &job->app, report->bytes_per_op);
		sched_submit(manager->sched, &job->app, &names, &request);
	}
}

/* Only when its holder has just been heard, so that the news reaches it at once. */
static void take_back(struct resource_manager *manager, struct job *job, uint64_t obeyed,
		      uint64_t now_ns)
{
	bool knows = !job->app.changed && obeyed >= job->told_in;
	struct sched_container *container, *next;

	TAILQ_FOREACH_SAFE(container, &job->app.containers, link, next)
		if ((container->revoked && knows) || job->app.held > job->app.request.wanted ||
		    now_ns - container->granted_ns >= manager->term_ns)
			sched_release(manager->sched, container);
}

/* Reports mostly name jobs in the order they began, so the likely one spares a cold lookup. */
static struct job *update_job(struct resource_manager *manager, struct managed_node *node,
			      struct job *likely, const job_report_t *report, uint64_t now_ns)
{
	struct job *job = likely;

	if (!job || !pg_id_equal(job->report.pg, report->pg))
		HASH_FIND(hh, node->jobs, &report->pg, sizeof(report->pg), job);
	if (job && (job->report.interval != report->interval ||
		    job->report.done.objects > report->done.objects ||
		    job->report.done.bytes > report->done.bytes)) {
		end_job(manager, job, now_ns);
		job = NULL;
	}
	if (!job) {
		job = NEW(struct job);
		job->report = *report;
		job->node = node;
		job->started_ns = job->fitted_ns = now_ns;
		job->first_plan = manager->plan.begun + 1;
		HASH_ADD(hh, node->jobs, report.pg, sizeof(report->pg), job);
		must(job->hh.tbl);
	}
	manager->done.objects += report->done.objects - job->report.done.objects;
	manager->done.bytes += report->done.bytes - job->report.done.bytes;
	if (report->kind == JOB_RECOVERY || report->kind == JOB_BACKFILL)
		manager->copied_bytes += report->done.bytes - job->report.done.bytes;
	job->report = *report;
	job->report.targets = job->report.sources = (osd_id_list_t){ 0 };
	if (!job_follows_plan(job))
		job->first_plan = manager->plan.begun + 1;
	else if (job->first_plan > manager->plan.begun)
		manager->plan.outdated = true;
	return job;
}

static struct managed_node *node_get(struct resource_manager *manager, osd_id_t osd)
{
	while (manager->nodes.count <= (uint32_t)osd)
		APPEND(manager->nodes, NULL);
	if (!manager->nodes.items[osd]) {
		manager->nodes.items[osd] = NEW(struct managed_node);
		TAILQ_INIT(&manager->nodes.items[osd]->listed);
	}
	return manager->nodes.items[osd];
}

/* A report reads all of its OSD's jobs, and they have left the cache since the last. */
static void prefetch_job(const struct job *job)
{
	for (size_t offset = 0; job && offset < sizeof(*job); offset += 64)
		__builtin_prefetch((const char *)job + offset);
}

int manager_report(struct resource_manager *manager, const osdmap_t *map, osd_id_t osd,
		   const node_report_t *report, uint64_t now_ns)
{
	incarnation_t who = { osd, report->up_from };

	FOR_EACH(job, report->jobs)
		if (job->kind >= JOB_KINDS || job->risk >= RISKS || job->limit >= JOB_LIMITS)
			return -EINVAL;
	if (!osdmap_is_current(map, who))
		return 0;

	struct managed_node *node = node_get(manager, osd);

	node->who = who;
	node->heard_ns = now_ns;
	node->report_sent_ns = report->sent_ns;
	set_offer(manager, node, &report->capacity, &report->offered);
	node->expected = report->expected;
	sched_note_offer(manager->sched);
	begin_report(node);

	struct job *next = node->jobs;

	FOR_EACH(each, report->jobs) {
		struct job *job = update_job(manager, node, next, each, now_ns);

		next = job->hh.next;
		prefetch_job(next);
		submit(manager, map, job, each);
		if (each->finished) {
			end_job(manager, job, now_ns);
			continue;
		}
		job->seen = node->reports;
		set_listed(job, true);
		node->left.objects += each->left.objects;
		node->left.bytes += each->left.bytes;
		node->limited_by[each->limit]++;
		take_back(manager, job, report->obeyed, now_ns);
	}
	end_unseen_jobs(manager, node, now_ns);
	if (node->jobs)
		owe_grants(manager, node);
	return 0;
}

void manager_tick(struct resource_manager *manager, uint64_t now_ns)
{
	uint32_t expired = 0;

	if (now_ns - manager->ticked_ns < TICK_NS)
		return;
	manager->ticked_ns = now_ns;
	FOR_EACH(node, manager->nodes)
		if (*node && (*node)->jobs && expired < EXPIRIES_PER_TICK &&
		    (!(*node)->who.up_from || now_ns - (*node)->heard_ns > SILENCE_NS))
			expired += end_all_jobs(manager, *node, now_ns);
	sched_tick(manager->sched, now_ns);
	if (now_ns - manager->then_ns[0] >= RATE_WINDOW_NS) {
		manager->then_ns[1] = manager->then_ns[0];
		manager->done_then[1] = manager->done_then[0];
		manager->then_ns[0] = now_ns;
		manager->done_then[0] = manager->done;
	}
}

bool manager_run(struct resource_manager *manager, uint64_t now_ns)
{
	bool more = sched_run(manager->sched, now_ns, STEPS_PER_RUN);

	for (struct sched_app *app; (app = sched_next_changed(manager->sched));) {
		struct job *job = container_of(app, struct job, app);

		job->told_in = job->node->sequence + 1;
		set_listed(job, true);
		owe_grants(manager, job->node);
	}
	return more;
}

osd_id_t manager_next_grants(struct resource_manager *manager, node_grants_t *grants)
{
	struct managed_node *node = TAILQ_FIRST(&manager->owed);
	struct job *job, *next;

	if (!node)
		return NO_OSD;
	TAILQ_REMOVE(&manager->owed, node, owed_link);
	node->owed = false;
	*grants = (node_grants_t){ .sequence = ++node->sequence,
				   .report_sent_ns = node->report_sent_ns };
	manager->grants.count = 0;
	TAILQ_FOREACH_SAFE(job, &node->listed, listed_link, next) {
		job_grant_t grant = { job->report.pg, job->report.interval, .source = NO_OSD,
				      .unplaced = sched_is_stranded(&job->app) };
		const struct sched_container *container;

		TAILQ_FOREACH(container, &job->app.containers, link) {
			grants->revokes |= container->revoked;
			if (container->revoked)
				continue;
			resources_add(&grant.amount, &container->size, 1);
			grant.source = container->source;
		}
		set_listed(job, job->app.held || grant.unplaced);
		if (job->listed)
			APPEND(manager->grants, grant);
	}
	grants->grants = manager->grants;
	return node->who.osd;
}
