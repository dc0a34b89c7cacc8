#include "osd/ops/request.h"

void stages_enter(struct request *request, enum request_stage stage, uint64_t now_ns)
{
	struct stages *stages = &request->stages;
	uint64_t spent_ns = now_ns - stages->since_ns;

	stages->spent_ns[stages->now] += spent_ns;
	request->work.pg->service->activity.stage_ns[stages->now] += spent_ns;
	stages->since_ns = now_ns;
	stages->now = stage;
}

static enum request_stage stage_at_object(const struct request *request)
{
	struct peering *p = &request->work.pg->peering;
	const struct object *object = request->object;

	if (request != TAILQ_FIRST(&object->queue))
		return STAGE_ORDER;
	if (missing_find(&p->copy.missing, object->key) || request->damaged ||
	    (request->kind == REQUEST_WRITE &&
	     (object->claim || peering_is_degraded(p, object->key))))
		return STAGE_RECOVERY;
	return request->queries || !object->stored->loaded ? STAGE_DISK : STAGE_COUNT;
}

static enum request_stage stage_of(const struct request *request, uint64_t now_ns)
{
	const struct pg *pg = request->work.pg;
	bool writes = request->kind == REQUEST_WRITE;

	if (pg->peering.state != PEERING_ACTIVE)
		return STAGE_PEERING;
	if (request->object && stage_at_object(request) != STAGE_COUNT)
		return stage_at_object(request);
	if (osdmap_pool(pg->service->map, pg->peering.id.pool)->confirm_reads
		    ? !writes
		    : now_ns >= leases_readable_until(&pg->service->leases,
						      &pg_mapping_of(pg)->acting))
		return STAGE_LAGGY;
	return writes && now_ns < pg->peering.copy.prior_readable_until_ub ? STAGE_WAIT
									   : STAGE_THROTTLE;
}

void stages_note_waiting(struct request *request)
{
	uint64_t now_ns = io_now(request->work.pg->service->io);

	stages_enter(request, stage_of(request, now_ns), now_ns);
}

static bool is_counted(const struct request *request)
{
	return request->kind != REQUEST_COMMAND && request->client->instance;
}

static bool is_slow(const struct request *request, uint64_t now_ns)
{
	return is_counted(request) &&
	       now_ns - request->stages.arrived_ns >=
		       request->work.pg->service->options->osd_slow_request_time;
}

static slow_request_t describe(struct request *request)
{
	return (slow_request_t){ .request = { request->client->instance, request->op->tid },
				 .pg = request->op->pg,
				 .object = request->object ? request->op->object : (bytes_t){ 0 },
				 .writes = request->kind == REQUEST_WRITE,
				 .stage = request->stages.now,
				 .stage_ns = { request->stages.spent_ns, STAGE_COUNT } };
}

static void note_end(struct request *request, uint64_t now_ns)
{
	struct pg_service *service = request->work.pg->service;

	stages_enter(request, request->stages.now, now_ns);
	if (!is_slow(request, now_ns))
		return;

	slow_request_t **oldest = &service->slow.ended[service->slow.count++ % MAX_SLOW_REQUESTS];
	slow_request_t slow = describe(request);

	slow.ended_ns = io_wall_clock(service->io);
	free(*oldest);
	*oldest = must(codec_clone(&slow_request_codec, &slow));
}

void stages_note_answer(struct request *request, uint64_t now_ns)
{
	union activity *activity = &request->work.pg->service->activity;
	bool writes = request->kind == REQUEST_WRITE;
	struct served *served = writes ? &activity->writes : &activity->reads;
	uint64_t took_ns = now_ns - request->stages.arrived_ns;

	if (!is_counted(request))
		return;
	served->by_latency[latency_bucket(took_ns)]++;
	served->latency_ns += took_ns;
	served->bytes += writes ? request->data_bytes : request->execution.output.length;
	note_end(request, now_ns);
}

void stages_note_dropped(struct request *request)
{
	note_end(request, io_now(request->work.pg->service->io));
}

void stages_report(struct pg_service *service, osd_report_t *report)
{
	uint64_t now_ns = io_now(service->io);
	struct pg_work *work;

	/* The oldest come last, and take the places of the others. */
	LIST_FOREACH(work, &service->works, link) {
		struct request *request = request_of_work(work);

		if (!request || !is_slow(request, now_ns))
			continue;
		stages_enter(request, request->stages.now, now_ns);
		if (report->slow.count < MAX_SLOW_REQUESTS)
			APPEND(report->slow, describe(request));
		else
			report->slow.items[report->slow_in_flight % MAX_SLOW_REQUESTS] =
				describe(request);
		report->slow_in_flight++;
	}
	for (uint64_t i = 0; i < MIN(service->slow.count, MAX_SLOW_REQUESTS); i++)
		APPEND(report->slow, *service->slow.ended[i]);
	report->activity =
		(uint64_list_t){ service->activity.all, ARRAY_SIZE(service->activity.all) };
}

void slow_requests_free(struct slow_requests *slow)
{
	for (size_t i = 0; i < MAX_SLOW_REQUESTS; i++)
		free(slow->ended[i]);
}
