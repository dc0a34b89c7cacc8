/* Where the time of requests goes: the OSD's counters, and its record of slow requests. */
#pragma once

#include "common/msg/mon_messages.h"

struct pg_service;
struct request;

/* A request's own account. */
struct stages {
	enum request_stage now;
	uint64_t arrived_ns, since_ns, spent_ns[STAGE_COUNT];
};

struct slow_requests {
	slow_request_t *ended[MAX_SLOW_REQUESTS]; /* the latest */
	uint64_t count;
};

void stages_enter(struct request *request, enum request_stage stage, uint64_t now_ns);
/* For one that is still queued: finds out what for. */
void stages_note_waiting(struct request *request);
void stages_note_answer(struct request *request, uint64_t now_ns);
/* Its interval has ended. */
void stages_note_dropped(struct request *request);

/* Fills in the activity and the slow requests, which borrow, in an array for free(). */
void stages_report(struct pg_service *service, osd_report_t *report);
void slow_requests_free(struct slow_requests *slow);
