/* What the scheduler and recovery are doing, as JSON. */
#include <math.h>

#include "mon/sched_command.h"

/* So that no command holds up the monitor, however much work there is. */
enum {
	MAX_ROWS = 256
};

static json_t *text(bytes_t bytes)
{
	return codec_to_json(&bytes_codec, &bytes);
}

static json_t *rounded(double number)
{
	return json_real(round(number * 1000) / 1000);
}

static json_t *seconds(uint64_t ns)
{
	return rounded((double)ns / SECONDS(1));
}

static void add_share(json_t *row, const resources_t *used, const resources_t *total)
{
	double share = resources_dominant_share(used, total);

	json_object_set_new(row, "share", rounded(share));
	json_object_set_new(row, "dominant",
			    share > 0 ? json_string(resource_name(resources_dominant(used, total)))
				      : json_null());
	json_object_set_new(row, "used", codec_to_json(&resources_codec, used));
}

json_t *report_sched_config(const struct cluster_view *view)
{
	return sched_config_to_json(view->manager->sched->config);
}

static void add_queues(json_t *rows, const struct sched_queue *queue, const resources_t *total)
{
	const struct sched_queue *child;
	json_t *row = must(json_pack(
		"{so ss sf si si si so so}", "queue", text(queue->config.path), "policy",
		sched_policy_names[queue->config.policy], "weight", queue->contender.weight, "apps",
		queue->apps, "running", queue->running, "containers", queue->containers,
		"fair_share", rounded(resources_dominant_share(&queue->fair_share, total)),
		"steady_share", rounded(resources_dominant_share(&queue->steady_share, total))));

	add_share(row, &queue->contender.used, total);
	json_array_append_new(rows, row);
	TAILQ_FOREACH(child, &queue->children, link)
		add_queues(rows, child, total);
}

json_t *report_queues(const struct cluster_view *view)
{
	const struct sched *sched = view->manager->sched;
	json_t *rows = must(json_array());

	add_queues(rows, sched->root, &sched->total);
	return json_pack("{so so sI}", "queues", rows, "capacity",
			 codec_to_json(&resources_codec, &sched->total), "preemptions",
			 (json_int_t)sched->preemptions);
}

static json_t *job_row(const job_report_t *report, osd_id_t osd, bytes_t queue, uint64_t age_ns)
{
	return must(json_pack(
		"{so ss si so ss so sI sI}", "pg", json_sprintf(PG_FORMAT, PG_ARG(report->pg)),
		"kind", job_kind_names[report->kind], "osd", osd, "queue",
		queue.length ? text(queue) : json_null(), "risk", risk_names[report->risk],
		"seconds", seconds(age_ns), "objects_done", (json_int_t)report->done.objects,
		"bytes_done", (json_int_t)report->done.bytes));
}

static const char *limit_name(enum job_limit limit)
{
	static const char *const names[JOB_LIMITS] = { [LIMIT_NO_GRANT] = "queues",
						       [LIMIT_DEVICES] = "devices",
						       [LIMIT_ROOM] = "space",
						       [LIMIT_UNFOUND] = "unfound" };

	return limit < LIMIT_NO_GRANT ? resource_name((enum resource)limit) : names[limit];
}

static bool is_waiting(const struct job *job)
{
	return !job->app.held;
}

static json_t *wait_reason(const struct resource_manager *manager, const struct job *job)
{
	struct error reason;

	if (job_held_for(manager, job))
		return json_string(job_held_for(manager, job));
	if (job->report.limit == LIMIT_ROOM)
		return json_string("an OSD that it copies to is full");
	if (job->report.limit == LIMIT_UNFOUND)
		return json_string("the objects that are left are unfound");
	sched_explain(&job->app, &reason);
	return is_waiting(job) ? text(bytes_of_string(reason.text)) : json_null();
}

static void add_app(json_t *rows, const struct job *job, const struct cluster_view *view)
{
	const struct sched_app *app = &job->app;
	json_t *row = job_row(&job->report, job->node->who.osd,
			      app->user ? app->user->leaf->config.path : (bytes_t){ 0 },
			      view->now_ns - job->started_ns);

	json_object_update_new(row, json_pack("{so sI sI si ss so}", "pool", text(app->names->user),
					      "objects_left", (json_int_t)job->report.left.objects,
					      "bytes_left", (json_int_t)job->report.left.bytes,
					      "containers", app->held, "limited_by",
					      limit_name(job->report.limit), "reason",
					      wait_reason(view->manager, job)));
	add_share(row, &app->used, &view->manager->sched->total);
	json_array_append_new(rows, row);
}

static void add_waiting_app(json_t *rows, const struct job *job, const struct cluster_view *view)
{
	if (is_waiting(job))
		add_app(rows, job, view);
}

static void add_containers(json_t *rows, const struct job *job, const struct cluster_view *view)
{
	const struct sched_container *container;

	TAILQ_FOREACH(container, &job->app.containers, link) {
		json_t *osds = json_array();
		json_t *row = must(json_pack("{sI so so so sb}", "id", (json_int_t)container->id,
					     "pg", json_sprintf(PG_FORMAT, PG_ARG(job->report.pg)),
					     "osds", osds, "seconds",
					     seconds(view->now_ns - container->granted_ns),
					     "revoked", container->revoked));

		for (uint32_t i = 0; i < container->part_count; i++)
			json_array_append_new(osds, json_integer(container->parts[i].node->id));
		json_object_update_new(row, codec_to_json(&resources_codec, &container->size));
		json_object_set_new(row, "dominant",
				    json_string(resource_name(resources_dominant(
					    &container->size, &job->node->offered))));
		json_array_append_new(rows, row);
	}
}

static json_t *list_jobs(const struct cluster_view *view,
			 void (*add)(json_t *, const struct job *, const struct cluster_view *))
{
	json_t *rows = must(json_array());
	uint32_t looked_at = 0;

	FOR_EACH(node, view->manager->nodes)
		for (const struct job *job = *node ? (*node)->jobs : NULL;
		     job && json_array_size(rows) < MAX_ROWS && looked_at++ < 64 * MAX_ROWS;
		     job = job->hh.next)
			add(rows, job, view);
	return rows;
}

json_t *report_apps(const struct cluster_view *view)
{
	return json_pack("{so sI}", "apps", list_jobs(view, add_app), "count",
			 (json_int_t)manager_count_jobs(view->manager));
}

json_t *report_containers(const struct cluster_view *view)
{
	return json_pack("{so si}", "containers", list_jobs(view, add_containers), "count",
			 view->manager->sched->root->containers);
}

json_t *report_history(const struct cluster_view *view)
{
	const struct resource_manager *manager = view->manager;
	json_t *rows = must(json_array());

	for (uint64_t back = 1; back <= MIN(manager->jobs_ended, JOB_HISTORY); back++) {
		const struct past_job *past =
			&manager->history[(manager->jobs_ended - back) % JOB_HISTORY];
		json_t *row = job_row(&past->report, past->osd, *past->queue,
				      past->ended_ns - past->started_ns);

		json_object_set_new(
			row, "outcome",
			json_string(past->report.finished ? "finished" : "interrupted"));
		json_object_set_new(row, "seconds_ago", seconds(view->now_ns - past->ended_ns));
		json_array_append_new(rows, row);
	}
	return json_pack("{so sI}", "history", rows, "count", (json_int_t)manager->jobs_ended);
}

static bool is_yielding(const struct managed_node *node)
{
	return !resources_equal(&node->offered, &node->capacity);
}

static bool is_involved(const struct resource_manager *manager, const struct managed_node *node)
{
	return node && node->who.up_from && (uint32_t)node->who.osd < manager->sched->nodes.count &&
	       manager->sched->nodes.items[node->who.osd] &&
	       manager->sched->nodes.items[node->who.osd]->apps;
}

/* What most of the running jobs wait for. Those without a grant count only if none runs. */
static const char *limiting_factor(const struct resource_manager *manager)
{
	uint64_t counts[JOB_LIMITS] = { 0 };
	enum job_limit most = LIMIT_NO_GRANT;
	bool yields = false, at_capacity = false;

	FOR_EACH(node, manager->nodes) {
		if (!is_involved(manager, *node))
			continue;

		const struct sched_node *load = manager->sched->nodes.items[(*node)->who.osd];

		yields |= is_yielding(*node);
		at_capacity |= resources_dominant_share(&load->used, &load->capacity) > 0.8;
		for (int limit = 0; limit < JOB_LIMITS; limit++)
			counts[limit] += limit == LIMIT_NO_GRANT ? 0 : (*node)->limited_by[limit];
	}
	for (int limit = 0; limit < JOB_LIMITS; limit++)
		if (counts[limit] > counts[most])
			most = limit;
	if (most > LIMIT_DEVICES)
		return limit_name(most);
	/* An offer that is cut for clients limits only the work that reaches it. */
	if (yields && at_capacity)
		return "clients";
	return limit_name(most < LIMIT_NO_GRANT && !at_capacity ? LIMIT_NO_GRANT : most);
}

static json_t *list_osds(const struct resource_manager *manager)
{
	json_t *rows = must(json_array());

	FOR_EACH(each, manager->nodes) {
		const struct managed_node *node = *each;

		if (!is_involved(manager, node) || json_array_size(rows) == MAX_ROWS)
			continue;

		json_t *row = must(json_pack(
			"{si so}", "osd", node->who.osd, "offered",
			rounded(resources_dominant_share(&node->offered, &node->capacity))));

		json_object_update_new(row, codec_to_json(&resources_codec, &node->capacity));
		add_share(row, &manager->sched->nodes.items[node->who.osd]->used, &node->offered);
		json_array_append_new(rows, row);
	}
	return rows;
}

static json_t *list_pg(const struct cluster_view *view, const pg_id_t *pg)
{
	json_t *rows = must(json_array());

	FOR_EACH(node, view->manager->nodes) {
		struct job *job = NULL;

		if (*node)
			HASH_FIND(hh, (*node)->jobs, pg, sizeof(*pg), job);
		if (job)
			add_app(rows, job, view);
	}
	return rows;
}

json_t *report_recovery(const struct cluster_view *view, const pg_id_t *pg)
{
	const struct resource_manager *manager = view->manager;
	double window = (double)MAX(view->now_ns - manager->then_ns[1], 1) / SECONDS(1);
	double objects = (double)(manager->done.objects - manager->done_then[1].objects) / window;
	double bytes = (double)(manager->done.bytes - manager->done_then[1].bytes) / window;
	json_int_t jobs = (json_int_t)manager_count_jobs(manager);
	work_t left = { 0 };

	FOR_EACH(node, manager->nodes) {
		left.objects += *node ? (*node)->left.objects : 0;
		left.bytes += *node ? (*node)->left.bytes : 0;
	}

	double time_left = MAX(objects > 0 ? (double)left.objects / objects : 0,
			       bytes > 0 ? (double)left.bytes / bytes : 0);

	return json_pack("{sI so sI sI sI so ss? so so}", "jobs", jobs, "objects_per_second",
			 rounded(objects), "bytes_per_second", (json_int_t)bytes, "objects_left",
			 (json_int_t)left.objects, "bytes_left", (json_int_t)left.bytes,
			 "seconds_left", time_left > 0 || !jobs ? rounded(time_left) : json_null(),
			 "limited_by", jobs ? limiting_factor(manager) : NULL, "osds",
			 list_osds(manager), "pgs",
			 pg ? list_pg(view, pg) : list_jobs(view, add_waiting_app));
}
